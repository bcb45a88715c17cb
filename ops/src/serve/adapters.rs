//! What the speed and batch layers need of each other. Neither knows the other by name.

use std::collections::BTreeSet;
use std::sync::Arc;

use weir_catalog::{Catalog, Registry};
use weir_ingest::{Group, Redo, SpeedLayer};
use weir_jobs::{Held, Ingest, Members};
use weir_store::manifest::Change;
use weir_store::{DeepStore, Staged};

use super::handover::ABANDON_FLAG;
use super::startup::Startup;

/// Lets a replay do a lost rename or drop again.
pub struct BatchRedo {
    deep: Arc<DeepStore>,
    options: weir_jobs::Options,
    may_abandon: bool,
}

impl BatchRedo {
    pub fn new(startup: &Startup, deep: &Arc<DeepStore>) -> BatchRedo {
        BatchRedo {
            deep: deep.clone(),
            options: startup.batch_options(),
            may_abandon: startup.settings.abandon_journal,
        }
    }
}

impl Redo for BatchRedo {
    fn redo(
        &self,
        before: Arc<Catalog>,
        first_units: weir_jobs::FirstUnits,
        change: &weir_catalog::Change,
    ) -> weir_ingest::Result<Option<(Vec<Change>, Vec<Staged>)>> {
        let (deep, options) = (self.deep.clone(), self.options.clone());
        let fault = match weir_jobs::redo(deep, options, before, first_units, change) {
            Ok(redone) => return Ok(redone),
            Err(weir_jobs::Error::Store(error))
                if !matches!(error, weir_store::Error::Damaged { .. }) =>
            {
                return Err(error.into());
            }
            Err(fault) => fault,
        };
        let loss = format!(
            "the store went back and lost a rename or a drop, which cannot be done again ({fault}), so \
             policies may miss the readings that keep the old name"
        );
        if !self.may_abandon {
            return Err(weir_ingest::Error::Refused(format!(
                "{loss}; put back a newer copy of the store, or start once with {ABANDON_FLAG}"
            )));
        }
        tracing::warn!("{ABANDON_FLAG} overrides this: {loss}");
        Ok(None)
    }
}

/// Lets jobs seal, and hold ingest while they change definitions.
pub struct SpeedIngest(pub Arc<SpeedLayer>);

fn job_error(error: weir_ingest::Error) -> weir_jobs::Error {
    match error {
        weir_ingest::Error::Store(error) => error.into(),
        weir_ingest::Error::Catalog(error) => error.into(),
        other => weir_jobs::Error::Refused(other.to_string()),
    }
}

impl Ingest for SpeedIngest {
    fn catalog(&self) -> Arc<Catalog> {
        self.0.catalog()
    }

    fn hold(&self) -> weir_jobs::Result<Box<dyn Held>> {
        let held = self.0.hold().map_err(job_error)?;
        Ok(Box::new(HeldIngest(held)))
    }

    fn hot_fields(&self, dataset: &str) -> BTreeSet<String> {
        let pin = self.0.pin();
        pin.names(|registry| registry.fields(dataset).collect())
    }

    fn first_units(&self) -> weir_jobs::FirstUnits {
        self.0.first_units()
    }

    fn fetch_schema(&self, registry: &Registry, id: u32) -> weir_jobs::Result<Option<String>> {
        weir_sources::fetch_schema(registry, id)
            .map_err(|fault| weir_jobs::Error::Refused(fault.to_string()))
    }

    fn seal(&self) -> weir_jobs::Result<()> {
        self.0.seal().map_err(job_error)?;
        Ok(())
    }
}

struct HeldIngest(weir_ingest::Held);

impl Held for HeldIngest {
    fn catalog(&self) -> Arc<Catalog> {
        self.0.catalog()
    }

    fn commit(
        self: Box<Self>,
        next: Option<Catalog>,
        changes: Vec<Change>,
    ) -> weir_jobs::Result<()> {
        self.0.commit(next, changes).map_err(job_error)
    }
}

/// Lets jobs share their work among the followers.
pub struct GroupMembers(pub Arc<Group>);

impl Members for GroupMembers {
    fn count(&self) -> usize {
        self.0.members() - 1
    }

    fn run_task(&self, follower: usize, task: Vec<u8>) -> Vec<u8> {
        self.0.errand(follower, task)
    }
}
