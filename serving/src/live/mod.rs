//! What is kept current: subscriptions, views, topics that are published to, and the threads behind them.

mod crew;
mod follower;
mod publish;
mod sent;
mod view;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use weir_catalog::Catalog;
use weir_core::time::Nanos;
use weir_store::Stop;

use crate::alerts::{self, Desk};
use crate::query::{Params, Query};
use crate::{Caller, Engine, Snapshot};

pub(crate) use crew::Crew;
pub(crate) use follower::Follower;
pub(crate) use publish::Publisher;
pub(crate) use view::Kept;

/// How long publishers and alerts get to store what they remember.
const LAST_WORDS: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Live {
    pub(crate) views: Crew<Kept>,
    pub(crate) view_publishers: Crew<Publisher>,
    pub(crate) dataset_publishers: Crew<Publisher>,
    pub(crate) alerts: Crew<Desk>,
    pub(crate) subscribers: AtomicUsize,
    /// What all of them remember.
    pub(crate) subscribed_buckets: AtomicUsize,
    /// Ends subscriptions, which would otherwise hold up the end of the listener.
    pub closing: Stop,
    pub(crate) stop: Stop,
    started: OnceLock<Nanos>,
}

impl Live {
    /// Starts a thread for each definition that needs one and has none. Each ends when its definition goes.
    pub fn staff(engine: &Arc<Engine>) {
        let (catalog, stored) = (engine.speed.catalog(), engine.deep.view());
        engine.live.started.get_or_init(|| engine.deep.clock().now());
        let definitions = &catalog.definitions;
        // A crash can leave the state of what has been removed, and its thread forgets it.
        let remembered =
            |prefix| stored.manifest.states.keys().filter_map(move |name| name.strip_prefix(prefix));
        for (name, definition) in &definitions.views {
            view::kept(engine, name);
            if definition.publish.is_some() {
                publish::view(engine, name);
            }
        }
        let published = definitions.datasets.iter().filter(|(_, dataset)| dataset.publish.is_some());
        for name in published.map(|(name, _)| name.as_str()).chain(remembered(publish::STATE)) {
            publish::dataset(engine, name);
        }
        for name in definitions.alerts.keys().map(String::as_str).chain(remembered(alerts::STATE)) {
            alerts::desk(engine, name);
        }
    }

    pub(crate) fn started(&self) -> Nanos {
        self.started.get().copied().unwrap_or(0)
    }

    pub(crate) fn is_alive(&self) -> bool {
        let crews = [
            self.views.ended(),
            self.view_publishers.ended(),
            self.dataset_publishers.ended(),
            self.alerts.ended(),
        ];
        crews.iter().all(|(ended, _)| *ended == 0)
    }

    pub fn stop(&self) {
        self.stop.request();
        let (began, all_ended) = (Instant::now(), |(ended, all): (usize, usize)| ended == all);
        while !(all_ended(self.dataset_publishers.ended()) && all_ended(self.alerts.ended()))
            && began.elapsed() < LAST_WORDS
        {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Engine {
    /// The catalog version and the revisions that a snapshot would have now.
    pub(crate) fn stamp(&self) -> (u64, u64) {
        (self.speed.catalog().version(), self.deep.view().manifest.revisions())
    }
}

impl Snapshot {
    /// For Weir's own standing work, which reads everything and has no client to keep waiting.
    pub(crate) fn for_upkeep(engine: &Arc<Engine>) -> Snapshot {
        let stop = engine.live.stop.clone();
        Snapshot::pin_for(engine, &Caller::Admin, Duration::from_secs(6 * 3600), move || stop.is_requested())
            .standing()
    }
}

/// Refuses a view or an alert whose query could never be run.
pub(crate) fn check(catalog: &Catalog) -> Result<(), String> {
    let views = catalog.definitions.views.iter().map(|(name, view)| ("views", name, view.pairs()));
    let alerts = catalog.definitions.alerts.iter().map(|(name, alert)| ("alerts", name, alert.pairs()));
    views.chain(alerts).try_for_each(|(section, name, pairs)| {
        Query::series(Params::from_pairs(pairs))
            .map(drop)
            .map_err(|fault| format!("{section}.{name}: {fault}"))
    })
}

/// Waits twice as long after each failure, up to five minutes.
pub(crate) fn back_off(failures: u32) -> Duration {
    Duration::from_millis(500 << failures.min(10)).min(Duration::from_secs(300))
}
