//! Everything that Weir keeps: the journal, the deep store, and the commit protocol over it.
//!
//! All calls block. Call them from threads, not from async tasks.

mod chain;
mod clock;
mod deep;
mod error;
pub mod history;
pub mod journal;
mod lease;
pub mod logs;
pub mod manifest;
mod roots;
pub mod scan;
mod segment;
mod sift;
pub mod store;
mod upload;
mod view;

pub use chain::{found, peek_manifest};
pub use clock::{Clock, Stop, SystemClock, give_way};
pub use deep::{Deep, DeepOptions, Pin};
pub use error::{Error, Result};
pub use lease::{Lease, Tenure, Vigil};
pub use roots::{Listing, Roots};
pub use segment::{Cursor, Keep, Segment};
pub use sift::sift;
pub use upload::{SegmentUpload, Staged};
pub use view::{DatasetView, View};
