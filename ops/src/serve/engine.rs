//! The layers of one running Weir. Only this knows them all, and it gives each what it needs of
//! the others.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::bail;
use weir_http::Services;
use weir_ingest::SpeedLayer;
use weir_jobs::{BatchLayer, Members};
use weir_live::Live;
use weir_query::Queries;
use weir_sources::Connectors;
use weir_store::attachments::Attachments;
use weir_store::{DeepStore, Error};

use super::adapters::{BatchRedo, GroupMembers, SpeedIngest};
use super::cluster::HAS_UNSEALED;
use super::handover;
use super::importer::BatchImporter;
use super::startup::Startup;

/// What an operator must know after a stop that did not seal everything.
pub const KEEP_THE_JOURNAL: &str =
    "the journal still holds the writes, so start Weir again with the same --data and --journal";

pub struct Engine {
    deep: Arc<DeepStore>,
    batch: Arc<BatchLayer>,
    attachments: Arc<Attachments>,
    pub speed: Arc<SpeedLayer>,
    pub queries: Arc<Queries>,
    pub live: Arc<Live>,
}

impl Engine {
    /// Starts with the journal in `--data`.
    pub fn start_alone(startup: &Startup) -> anyhow::Result<Engine> {
        let journal = startup.open_journal()?;
        let store = startup.open_store()?;
        let deep = if startup.settings.has_shared_store() {
            handover::claim_alone(startup, &store, &journal)?
        } else {
            DeepStore::open(startup.deep_options(store))?
        };
        let journal = handover::use_folder(startup, &deep, journal)?;
        let options = startup.speed_options();
        let speed = SpeedLayer::lead(
            options,
            deep.clone(),
            Arc::new(journal),
            startup.stop.clone(),
            Some(&BatchRedo::new(startup, &deep)),
            None,
            |_, _| {},
        )?;
        Engine::start(startup, deep, speed)
    }

    /// Starts the layers that stand on a speed layer which has replayed its journal.
    pub fn start(
        startup: &Startup,
        deep: Arc<DeepStore>,
        speed: SpeedLayer,
    ) -> anyhow::Result<Engine> {
        HAS_UNSEALED.store(true, Ordering::SeqCst);
        speed.watch_disk(startup.disk.clone());
        let speed = Arc::new(speed);
        let members = speed
            .group()
            .map(|group| Box::new(GroupMembers(group.clone())) as Box<dyn Members>);
        startup.memory.attach_cache(&deep);
        let ingest = SpeedIngest(speed.clone());
        let batch = BatchLayer::start(deep.clone(), ingest, members, startup.batch_options())?;

        let queries = Queries::new(deep.clone(), speed.hot().clone(), startup.query_options());
        let importer = Arc::new(BatchImporter {
            batch: Arc::downgrade(&batch),
            queries: queries.clone(),
        });
        speed.start_sources(Arc::new(Connectors::new(startup.roots.clone(), importer)));

        let live = Live::new(queries.clone(), speed.clone(), batch.clone(), deep.clone());
        let attachments = super::attachments::start(startup, &deep, &speed)?;
        batch.on_erase(super::erasure::UpperLayers {
            live: Arc::downgrade(&live),
            attachments: attachments.clone(),
        });
        if deep.version().manifest.paused {
            tracing::warn!(
                "this restored copy reads no source and sends nothing until weir resume"
            );
        }
        Ok(Engine {
            attachments,
            deep,
            batch,
            speed,
            queries,
            live,
        })
    }

    pub fn http_services(&self, startup: &Startup) -> Services {
        let settings = startup.settings;
        Services {
            deep: self.deep.clone(),
            speed: self.speed.clone(),
            batch: self.batch.clone(),
            queries: self.queries.clone(),
            live: self.live.clone(),
            run_sql: weir_sql::run,
            write_result: weir_sql::write_result,
            write_backup: crate::backup::write_archive,
            backup_error: Default::default(),
            attachments: self.attachments.clone(),
            grids: startup.grids.service(),
            limits: weir_http::Limits {
                write_bytes: startup.memory.shares.write,
                attachment_bytes: settings.max_attachment as u64,
                attachments_use_disk: match &settings.attachments {
                    Some(place) => std::path::Path::new(place).starts_with(&settings.data),
                    // A shared store's new files have a copy in `--data`.
                    None => true,
                },
                subscribers: settings.max_subscribers,
            },
            public_url: settings.public_url.clone(),
            tls: startup.tls.clone(),
        }
    }

    /// Whether it has failed for a reason that a new start mends from the journal.
    pub fn store_went_back(&self) -> bool {
        self.deep.went_back()
    }

    /// Seals, ends the layers' threads, clears the head's mark and gives up the lease.
    pub fn stop(&self) -> anyhow::Result<()> {
        self.batch.request_stop();
        if let Err(error) = self.speed.stop() {
            bail!("the last seal failed ({error}); {KEEP_THE_JOURNAL}");
        }
        HAS_UNSEALED.store(false, Ordering::SeqCst);
        self.live.stop();
        self.batch.join();
        match self.deep.close() {
            Ok(()) => {}
            Err(error @ Error::WentBack { .. }) => bail!("{error}; {KEEP_THE_JOURNAL}"),
            Err(error) => tracing::warn!(
                "all is sealed, but the store may still name this journal and this lease: {error}"
            ),
        }
        Ok(())
    }
}
