//! The hot index's reads of other members' shards, as calls in the group.

use weir_hot::RemoteShards;
use weir_model::Epoch;
use weir_model::reading::{Reading, Readings, Types};
use weir_model::registry::Slot;
use weir_model::time::Span;

use crate::group::{Call, Group};

impl RemoteShards for Group {
    fn members(&self) -> usize {
        Group::members(self)
    }

    fn read(
        &self,
        member: usize,
        generation: Epoch,
        slot: Slot,
        epoch: Epoch,
        span: Span,
    ) -> Readings {
        self.call(
            member,
            &Call::Read {
                generation,
                slot,
                epoch,
                span,
            },
        )
    }

    fn latest(
        &self,
        member: usize,
        generation: Epoch,
        slots: Vec<Slot>,
        epoch: Epoch,
    ) -> Vec<Option<Reading>> {
        self.call(
            member,
            &Call::Latest {
                generation,
                slots,
                epoch,
            },
        )
    }

    fn take_new_types(&self, member: usize, generation: Epoch) -> Vec<(Slot, Types)> {
        self.call(member, &Call::NewTypes(generation))
    }
}
