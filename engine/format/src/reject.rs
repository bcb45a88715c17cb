//! What the pipeline could not use, and why. The whole message stays in the raw archive.

use serde::{Deserialize, Serialize};

use super::{FormatError, Result};
use weir_model::Epoch;
use weir_model::time::Nanos;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reject {
    pub epoch: Epoch,
    pub arrival: Nanos,
    pub source: String,
    /// Empty if the message was too broken to tell.
    pub dataset: String,
    /// The Kafka partition and offset.
    pub place: Option<(i32, i64)>,
    /// The name of the imported file, if it is from one.
    pub file: Option<String>,
    /// The line of the message, from 1; or 0 for a reject that is about no line.
    pub line: u64,
    pub reason: String,
    /// The start of the message or line.
    pub message: String,
}

impl Reject {
    pub fn heap_bytes(&self) -> usize {
        size_of::<Reject>()
            + self.source.len()
            + self.dataset.len()
            + self.reason.len()
            + self.message.len()
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a reject is plain data")
    }

    pub fn decode(item: &[u8]) -> Result<Reject> {
        serde_json::from_slice(item)
            .map_err(|_| FormatError::Damaged("a reject has an unknown shape"))
    }
}
