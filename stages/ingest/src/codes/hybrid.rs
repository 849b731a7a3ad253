//! Which iterations of a hybrid run a surrogate predicted.

use smart_core::Error;

use super::config::Config;

const ADVICE: &str = "give the span in the run's `predicted_iterations` or `predicted_ns`";

/// The `DIRECTOR` block's ranges of iterations, ends included.
///
/// Predicted marks look like any other, so a surrogate whose span is unknown is an error.
pub(crate) fn predicted_iterations(config: &Config) -> Result<Vec<(u32, u32)>, Error> {
    for block in ["network_surrogate", "surrogate"] {
        let configured = config.settings.iter().find(|setting| setting.block == block);
        let switches = ["enable", "enabled"].map(|key| config.switch(block, key));
        if let Some(setting) = configured.filter(|_| !switches.contains(&Some(false))) {
            let name = block.to_uppercase();
            let cause =
                format!("{name} is enabled, so this hybrid run has predicted iterations; {ADVICE}");
            return Err(config.error(setting, cause));
        }
    }
    director_spans(config)
}

/// Each `start_iter` and `end_iter` of a director that skips iterations.
pub(crate) fn director_spans(config: &Config) -> Result<Vec<(u32, u32)>, Error> {
    let switches =
        ["inferencing_enabled", "surrogate_enabled"].map(|key| config.switch("director", key));
    if switches.contains(&Some(false)) || !switches.contains(&Some(true)) {
        return Ok(Vec::new());
    }
    let mut spans = vec![span(config, "")?];
    let has_second = config.get("director", "second_start_iter").is_some();
    if config.switch("director", "second_surrogate_enabled").unwrap_or(has_second) {
        spans.push(span(config, "second_")?);
    }
    Ok(spans)
}

fn span(config: &Config, prefix: &str) -> Result<(u32, u32), Error> {
    let bound = |name: &str, from: u32| {
        let key = format!("{prefix}{name}");
        let missing = || {
            let cause = format!("DIRECTOR predicts iterations of this hybrid run but has no {key}");
            config.file.error(format!("{cause}; {ADVICE}"))
        };
        config.integer(config.get("director", &key).ok_or_else(missing)?, from..u32::MAX)
    };
    let start = bound("start_iter", 0)?;
    Ok((start, bound("end_iter", start)?))
}
