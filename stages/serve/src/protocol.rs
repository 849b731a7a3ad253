//! The director's requests, and the form of a reply.

use serde::Deserialize;
use serde_json::{Map, Value};
use smart_core::{Error, Nanos};

/// A compute node's index.
pub(crate) type ClientId = u32;

pub(crate) const MAX_REQUEST_BYTES: usize = 16 << 20;
pub(crate) const MAX_CLIENT: ClientId = (1 << 20) - 1;
const MAX_STEPS: u32 = 100_000;
/// Thirty years. Sums of longer durations could overflow.
const MAX_DURATION_NS: Nanos = 1e18;
/// How much of a request's text an error repeats.
const SHOWN: usize = 60;

#[derive(Debug, PartialEq)]
pub(crate) enum Request {
    /// `set-debug`. The simulator sends it as it starts, and `zmqmlctl.py` at any time.
    SetDebug {
        from_simulator: bool,
    },
    Ping,
    Exit,
    Unknown,
    Records {
        client: ClientId,
        durations_ns: Vec<Nanos>,
    },
    Inference {
        client: ClientId,
        steps: u32,
    },
    Train {
        target: Option<ClientId>,
    },
    Status {
        target: Option<ClientId>,
    },
    Save {
        path: String,
    },
    Load {
        path: String,
    },
    LoadRecords {
        path: String,
    },
}

/// A frame's JSON.
#[derive(Deserialize)]
struct Head {
    cmd: String,
    args: Option<Vec<Value>>,
    surrogate_family: Option<String>,
    operation: Option<String>,
}

impl Request {
    /// A frame is a JSON object, a NUL byte, and a payload.
    pub(crate) fn parse(frame: &[u8]) -> Result<Self, Error> {
        if frame.len() > MAX_REQUEST_BYTES {
            return Err(Error::bad_input(format!(
                "the request is over {} MiB long",
                MAX_REQUEST_BYTES >> 20
            )));
        }
        let mut parts = frame.splitn(2, |&byte| byte == 0);
        let head: Head =
            serde_json::from_slice(parts.next().unwrap_or_default()).map_err(|cause| {
                Error::bad_input(format!(
                    "the request is no JSON object with `cmd`: {}",
                    shown(&cause.to_string(), 4 * SHOWN)
                ))
            })?;
        let (args, was_counted) = arguments(head.args.as_deref().unwrap_or_default());

        Ok(match head.cmd.as_str() {
            "set-debug" => Self::SetDebug { from_simulator: was_counted },
            "nothing" => Self::Ping,
            "exit" => Self::Exit,
            "director-request" => {
                Self::of_director(&head, &args, parts.next().unwrap_or_default())?
            }
            _ => Self::Unknown,
        })
    }

    fn of_director(head: &Head, args: &[String], payload: &[u8]) -> Result<Self, Error> {
        let family = head.surrogate_family.as_deref().unwrap_or_default().trim();
        if !["", "iteration", "iteration-time"].contains(&family) {
            return Err(Error::bad_input(format!(
                "the family is {:?}; only iteration-time is served",
                shown(family, SHOWN)
            )));
        }
        let first = |what: &str| {
            args.first().ok_or_else(|| Error::bad_input(format!("the request names no {what}")))
        };
        let client = || whole_number("client", first("client")?, 0, MAX_CLIENT);
        let target = || match args.first().map(String::as_str) {
            None | Some("all" | "dummy" | "") => Ok(None),
            Some(_) => client().map(Some),
        };
        let path = || first("file").cloned();

        Ok(match head.operation.as_deref().unwrap_or_default().trim() {
            "send-records" => Self::Records { client: client()?, durations_ns: durations(payload) },
            "inference" | "do-inference" => {
                let steps = args.get(1).map(|steps| whole_number("steps", steps, 1, MAX_STEPS));
                Self::Inference { client: client()?, steps: steps.unwrap_or(Ok(1))? }
            }
            "train-model" | "train" => Self::Train { target: target()? },
            "model-status" | "status" => Self::Status { target: target()? },
            "save-model" | "save" => Self::Save { path: path()? },
            "load-model" | "load" => Self::Load { path: path()? },
            "load-records-csv" | "load-records" => Self::LoadRecords { path: path()? },
            other => {
                return Err(Error::bad_input(format!(
                    "there is no operation {:?}",
                    shown(other, SHOWN)
                )));
            }
        })
    }
}

/// The arguments as text, and whether their count stood before them, as the simulator has it.
fn arguments(values: &[Value]) -> (Vec<String>, bool) {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let mut args: Vec<String> = values.iter().map(text).collect();
    // A lone "0" is client 0: the simulator sends no arguments as "dummy".
    let is_counted = args.len() > 1 && args[0].trim().parse() == Ok(args.len() - 1);
    args.drain(..usize::from(is_counted));
    (args, is_counted)
}

fn whole_number(what: &str, text: &str, least: u32, most: u32) -> Result<u32, Error> {
    let number = text.trim().parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| {
        Error::bad_input(format!(
            "{what} is {:?}, not a number from {least} to {most}",
            shown(text, SHOWN)
        ))
    })
}

/// What is no duration is passed over, as the stock server does.
fn durations(payload: &[u8]) -> Vec<Nanos> {
    let text = String::from_utf8_lossy(payload);
    text.split_whitespace()
        .filter_map(|word| word.parse().ok())
        .filter(|&ns| is_duration(ns))
        .collect()
}

pub(crate) fn is_duration(ns: Nanos) -> bool {
    ns > 0.0 && ns <= MAX_DURATION_NS
}

fn shown(text: &str, length: usize) -> String {
    text.chars().take(length).collect()
}

/// A reply's fields. The simulator reads every value as a string.
pub(crate) struct Reply(Map<String, Value>);

impl Reply {
    pub(crate) fn done() -> Self {
        Self::with_status("done")
    }

    /// The stock server's answer to `exit`, and to a command that it does not know.
    pub(crate) fn none() -> Self {
        Self::with_status("none")
    }

    pub(crate) fn failed(cause: &str) -> Self {
        Self::with_status("failed").with("error", cause)
    }

    fn with_status(status: &str) -> Self {
        Self(Map::new()).with("status", status)
    }

    pub(crate) fn with(mut self, field: &str, value: impl ToString) -> Self {
        self.0.insert(field.to_owned(), value.to_string().into());
        self
    }

    /// As JSON, with the seconds that it took.
    pub(crate) fn encode(self, seconds: f64) -> String {
        Value::Object(self.with("et", seconds).0).to_string()
    }
}
