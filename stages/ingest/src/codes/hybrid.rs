//! Which iterations of a hybrid run a surrogate predicted.

use smart_core::Error;

use super::config::Config;
use super::lp_groups;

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
    let is_on = is_switched_on(config, "surrogate_enabled")
        && is_switched_on(config, "inferencing_enabled")
        && lp_groups::has_director(config);
    // Without the first range, CODES switches the second off too.
    let Some(first) = (if is_on { span(config, "")? } else { None }) else { return Ok(Vec::new()) };
    let mut spans = vec![first];
    if is_switched_on(config, "second_surrogate_enabled") {
        spans.extend(span(config, "second_")?);
    }
    Ok(spans)
}

/// CODES reads the director's switches with C's `atoi`, so `true` is off, like a missing one.
pub(crate) fn is_switched_on(config: &Config, key: &str) -> bool {
    let value = config.get("director", key).map_or("", |setting| setting.value.trim());
    let mut digits = value.trim_start_matches(['+', '-']).bytes().take_while(u8::is_ascii_digit);
    digits.any(|digit| digit != b'0')
}

/// None if a bound is missing, which switches the range off.
fn span(config: &Config, prefix: &str) -> Result<Option<(u32, u32)>, Error> {
    let bound = |name: &str| config.get("director", &format!("{prefix}{name}"));
    let Some((start, end)) = bound("start_iter").zip(bound("end_iter")) else { return Ok(None) };
    let start = config.integer(start, 0..u32::MAX)?;
    Ok(Some((start, config.integer(end, start..u32::MAX)?)))
}
