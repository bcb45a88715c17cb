//! How a leader reads the shards that its followers hold.

use weir_model::Epoch;
use weir_model::reading::{Reading, Readings, Types};
use weir_model::registry::Slot;
use weir_model::time::Span;

/// The leader is member 0, and a generation goes by its first epoch.
///
/// No call fails: a partial answer would be a wrong one, so a call to a member that is lost never returns.
pub trait RemoteShards: Send + Sync {
    /// With the leader.
    fn members(&self) -> usize;

    /// A series' settled readings inside `span`, as of `epoch`.
    fn read(
        &self,
        member: usize,
        generation: Epoch,
        slot: Slot,
        epoch: Epoch,
        span: Span,
    ) -> Readings;

    /// The newest reading of each series, as of `epoch`.
    fn latest(
        &self,
        member: usize,
        generation: Epoch,
        slots: Vec<Slot>,
        epoch: Epoch,
    ) -> Vec<Option<Reading>>;

    /// The types that series have gained since the last call.
    fn take_new_types(&self, member: usize, generation: Epoch) -> Vec<(Slot, Types)>;
}
