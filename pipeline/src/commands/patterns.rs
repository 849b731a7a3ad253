//! `smart patterns`.

use std::path::PathBuf;
use std::time::Instant;

use smart_dataset::Store;

use smart_patterns::{Guide, describe};

use crate::cli::{PatternsArgs, Switch};
use crate::render::{self, Output};
use crate::{Error, steps};

pub(super) fn patterns(args: &PatternsArgs) -> Result<Output, Error> {
    let (out, traffic) =
        (args.out.as_deref().map(Store::open).transpose()?, steps::traffic(&args.input)?);
    let guide =
        (args.guide == Switch::On).then(|| Guide::for_ranks(traffic.ranks, cache().as_ref()));
    let clock = Instant::now();
    let description = describe(&traffic, guide.as_ref());
    let mut result = serde_json::json!(description);
    result["seconds"] = clock.elapsed().as_secs_f64().into();
    result["description"] = description.summary().description.into();
    result["program_version"] = env!("CARGO_PKG_VERSION").into();
    if args.tree {
        result["tree"] = serde_json::json!(description.tree);
    }
    if let Some(out) = &out {
        super::put_picture(out, "patterns", smart_report::matrices(&description))?;
        out.put_json("patterns.json", &result)?;
    }
    Ok(Output::new(&result, render::patterns::description(&description, args.tree, out.as_ref())))
}

fn cache() -> Option<Store> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))?;
    Store::open(folder.join("smart/guides").to_str()?).ok()
}
