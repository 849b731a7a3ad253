//! How many messages a pattern is made of, and how large they are.

use serde::Serialize;

/// The messages of one pattern.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MessageSizes {
    /// How many there are. A collective counts one for each pair of ranks in each call.
    pub messages: f64,
    /// Their mean size.
    pub message_bytes: f64,
    /// The mean size of a message by strand, as the pattern's `volumes` are.
    pub strand_message_bytes: Vec<f64>,
}

/// Bytes, and the messages that carried them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) bytes: f64,
    pub(crate) messages: f64,
}

impl MessageSizes {
    /// None where no message was counted.
    pub(crate) fn of(bytes: f64, messages: f64, strands: &[Tally]) -> Option<Self> {
        (messages > 0.0).then(|| Self {
            messages,
            message_bytes: bytes / messages,
            strand_message_bytes: strands
                .iter()
                .map(|strand| strand.bytes / strand.messages)
                .collect(),
        })
    }
}
