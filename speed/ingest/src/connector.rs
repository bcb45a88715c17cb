//! The one interface between ingest and everything that Weir fetches messages from.
//!
//! A connector journals its position in the same write as the messages before it, and after a fault goes on
//! from the journaled position. So nothing that it held in memory can make it skip or repeat.

use std::sync::Arc;

use crossbeam_channel::Receiver;
use weir_catalog::{Catalog, Feed, Source};

use crate::Result;
use crate::intake::Intake;
use crate::sequencer::Reply;

/// Reads one source's feed, on a thread of its own.
pub trait Connector: Send {
    fn properties(&self) -> Properties;

    /// Runs until the intake is stopped, and reports every fault to it. Nothing comes on `skips` unless it
    /// [can skip](Properties::can_skip).
    fn run(self: Box<Self>, intake: &Arc<Intake>, skips: &Receiver<SkipRequest>);
}

/// Knows the kinds of feed. The binary passes one in, so that ingest needs no client library.
pub trait ConnectorFactory: Send + Sync {
    /// Refuses `next` if a connection that it defines could never be made.
    fn check(&self, current: &Catalog, next: &Catalog) -> weir_catalog::Result<()>;

    /// All of a source's definition that its connector is made from: it restarts when this changes, and only then.
    /// `None` for a source whose messages are posted.
    fn feed(&self, source: &Source) -> Option<Feed>;

    /// It must not connect yet. `None` if this process does not run such a feed.
    fn connector(&self, feed: &Feed) -> Option<Box<dyn Connector>>;
}

/// How the supervisor must treat a connector.
pub struct Properties {
    pub thread_name: &'static str,
    /// Until its first report, the source is said to be "connecting to" this.
    pub target: String,
    pub placement: Placement,
    pub shutdown: Shutdown,
    /// Whether it can stop at lost offsets, and go on after them at a [`SkipRequest`].
    pub can_skip: bool,
}

/// Where a connector runs in a group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    Leader,
    /// Each reads its [share](Intake::share) of the partitions.
    EveryMember,
}

/// How it is made sure that nothing of a stopped source comes later.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shutdown {
    /// It notices a stop soon and waits for what it has [sent](Intake::send), so its thread is joined.
    Drain,
    /// It may be stuck in a call to another server, so its intake is closed and its thread ends by itself.
    /// It must write only through [`Intake::store`].
    Close,
}

/// An operator's request to go on after lost offsets. Dropping it says that there is nothing to skip.
pub struct SkipRequest(pub(crate) Reply<String>);

impl SkipRequest {
    /// Gives the operator the notice that was recorded.
    pub fn answer(self, notice: Result<String>) {
        self.0.send(notice).ok();
    }
}
