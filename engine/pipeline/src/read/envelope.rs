//! What is known of a message besides its payload.

use weir_format::record::{Input, Message};
use weir_model::time::Nanos;

/// A message and how it came.
pub(crate) struct Envelope<'a> {
    pub input: &'a Input,
    pub message: &'a Message<'a>,
    /// When Weir received it, which bounds the times that it may carry.
    pub received: Nanos,
}

impl Envelope<'_> {
    /// The time of a message that has none of its own.
    #[inline]
    pub fn arrival(&self) -> Nanos {
        self.message.stamp.unwrap_or(self.received)
    }
}
