//! The layers of one running Weir. Only this knows them all, and it gives each what it needs of
//! the others.

use std::sync::Arc;

use weir_http::Services;
use weir_ingest::SpeedLayer;
use weir_jobs::{BatchLayer, Members};
use weir_live::Live;
use weir_query::Queries;
use weir_sources::Connectors;
use weir_store::DeepStore;

use super::adapters::{BatchImporter, GroupMembers, SpeedIngest};
use super::startup::Startup;

pub struct Engine {
    deep: Arc<DeepStore>,
    batch: Arc<BatchLayer>,
    pub speed: Arc<SpeedLayer>,
    pub queries: Arc<Queries>,
    pub live: Arc<Live>,
}

impl Engine {
    /// Starts with the journal in `--data`.
    pub fn start_alone(startup: &Startup) -> anyhow::Result<Engine> {
        let journal = startup.open_journal()?;
        let store = startup.open_store()?;
        // Looked at before the claim too, so that a start that will be refused fences nobody.
        if let Ok(manifest) = weir_store::peek_manifest(&*store) {
            weir_ingest::unsealed(&manifest, &journal)?;
        }
        let deep = DeepStore::open(startup.deep_options(store))?;
        let options = startup.speed_options();
        let speed = SpeedLayer::start(
            options,
            deep.clone(),
            Arc::new(journal),
            startup.stop.clone(),
        )?;
        Engine::start(startup, deep, speed)
    }

    /// Starts the layers that stand on a speed layer which has replayed its journal.
    pub fn start(
        startup: &Startup,
        deep: Arc<DeepStore>,
        speed: SpeedLayer,
    ) -> anyhow::Result<Engine> {
        let speed = Arc::new(speed);
        let members = speed
            .group()
            .map(|group| Box::new(GroupMembers(group.clone())) as Box<dyn Members>);
        let ingest = SpeedIngest(speed.clone());
        let batch = BatchLayer::start(deep.clone(), ingest, members, startup.batch_options())?;

        let importer = Arc::new(BatchImporter(Arc::downgrade(&batch)));
        speed.start_sources(Arc::new(Connectors::new(startup.roots.clone(), importer)));

        let queries = Queries::new(deep.clone(), speed.hot().clone(), startup.query_options());
        let live = Live::new(queries.clone(), speed.clone(), batch.clone(), deep.clone());
        Ok(Engine {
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
            write_backup: crate::backup::write_archive,
            attachments: startup.attachments.clone(),
            grids: startup.grids.service(),
            limits: weir_http::Limits {
                write_bytes: settings.max_write,
                attachment_bytes: settings.max_attachment as u64,
                subscribers: settings.max_subscribers,
            },
            public_url: settings.public_url.clone(),
            tls: startup.tls.clone(),
        }
    }

    /// Seals, ends the layers' threads, and gives up the lease.
    pub fn stop(&self) {
        self.batch.request_stop();
        if let Err(error) = self.speed.stop() {
            tracing::warn!("the last seal failed, so keep the journal for the next start: {error}");
            return;
        }
        self.live.stop();
        self.batch.join();
        if let Err(error) = self.deep.resign() {
            tracing::warn!("the lease could not be given up, and will run out: {error}");
        }
    }
}
