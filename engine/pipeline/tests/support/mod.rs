//! Runs the pipeline as a test wants it: rules as JSON in, lines of text out.

mod files;
mod messages;

pub use files::*;
pub use messages::*;
