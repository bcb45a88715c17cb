//! Why no rules can be worked out for a file. A message says what to give instead.

use weir_pipeline::ReadError;
use weir_rules::RuleError;
use weir_rules::timestamp::SET_ZONE;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum InferError {
    #[error("it is empty")]
    Empty,
    #[error(
        "XML needs a source that names its records; see configs/sources/green-button.toml, and pass --source"
    )]
    XmlNeedsSource,
    #[error(
        "its first message is not JSON, or is over 1 MiB long; mend it, or write a source with each"
    )]
    NoJsonMessage,
    #[error(
        "no key of its messages holds a time that Weir recognises; name one with --time, and its form with --time-format"
    )]
    NoTimeKey,
    #[error("its times have no offset; {SET_ZONE}")]
    NoZone,
    #[error(
        "many rows share a time and differ in {column:?}, so they would replace each other; name the column of the meter with --tag"
    )]
    MixedSeries { column: String },
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Rule(#[from] RuleError),
}
