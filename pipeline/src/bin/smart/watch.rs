//! Printing a run's status as it changes.

use std::io::{IsTerminal, Write};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use serde_json::json;
use smart::ends::{Status, Watched};
use smart::{Error, ErrorKind, Pipeline};

use crate::cli::WatchArgs;
use crate::render::{self, Output};

/// How often a table is printed on a terminal, and how often into a log.
const ON_TERMINAL: Duration = Duration::from_secs(2);
const IN_LOG: Duration = Duration::from_secs(30);

/// With `as_json` every update is a line. People get a table now and then, and the last one.
pub(crate) fn perform(
    pipeline: Pipeline<'_>,
    args: &WatchArgs,
    as_json: bool,
) -> Result<Output, Error> {
    let period = if std::io::stdout().is_terminal() { ON_TERMINAL } else { IN_LOG };
    let mut printed: Option<(Instant, Status)> = None;
    let mut withheld = None;
    let print = |text: String| match writeln!(std::io::stdout(), "{text}") {
        Ok(()) => ControlFlow::Continue(()),
        // Nobody reads any more.
        Err(_) => ControlFlow::Break(()),
    };

    let watched = pipeline.watch(&args.ends.request(), args.watching(), |status, cost| {
        if as_json {
            let mut value = json!(status);
            if args.timed {
                value["seconds"] = cost.as_secs_f64().into();
            }
            return print(value.to_string());
        }
        let is_new = printed.as_ref().is_none_or(|(_, shown)| shown != status);
        withheld = is_new.then(|| status.clone());
        match withheld.take_if(|_| {
            status.ended || printed.as_ref().is_none_or(|(when, _)| when.elapsed() >= period)
        }) {
            Some(status) => {
                print(render::ends::status(&printed.insert((Instant::now(), status)).1).text + "\n")
            }
            None => ControlFlow::Continue(()),
        }
    })?;
    if let Some(status) = withheld {
        let _ = print(render::ends::status(&status).text);
    }

    let idle = args.watching().idle.as_secs_f64();
    match watched {
        Watched::Ended => {}
        Watched::Known => log::info!("every job's end is known as well as --within asks"),
        Watched::Quiet => {
            log::info!("nothing has been written for {idle} s, so the run is taken to be over")
        }
        Watched::Stalled => {
            log::error!("nothing has been written for {idle} s, though iterations remain")
        }
    }
    Ok(Output::printed().failing((watched == Watched::Stalled).then_some(ErrorKind::Machine)))
}
