//! Kafka sources. Each has a reader that assigns itself every partition of its topic.
//!
//! Positions are journaled with the records before them, so nothing is skipped or read twice.
//! Offsets that are committed to the broker are for lag monitors only, and are never read back.

mod client;
mod describe;
mod outlet;
mod position;
mod reader;
mod watcher;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam_channel::Sender;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use weir_catalog::{Catalog, Kafka};
use weir_store::Stop;

pub use outlet::Outlet;

use crate::sequencer::Reply;
use crate::shared::Shared;
use crate::{Error, Result, SourceState};

#[derive(Clone, Debug, Default)]
pub(crate) struct Progress {
    pub state: SourceState,
    pub reason: Option<String>,
    pub lag: Option<u64>,
}

struct Feed {
    kafka: Kafka,
    stop: Stop,
    skips: Sender<Reply<String>>,
    progress: Arc<Mutex<Progress>>,
    thread: JoinHandle<()>,
}

pub(crate) struct Feeds {
    shared: Arc<Shared>,
    running: Mutex<BTreeMap<String, Feed>>,
}

/// Refuses properties that librdkafka does not take.
pub(crate) fn check(catalog: &Catalog) -> Result<()> {
    for (place, kafka) in catalog.definitions.topics() {
        client::check(kafka)
            .map_err(|fault| weir_catalog::Error::Invalid(format!("{place}.kafka.properties: {fault}")))?;
    }
    Ok(())
}

impl Feeds {
    pub fn new(shared: Arc<Shared>) -> Feeds {
        Feeds { shared, running: Mutex::default() }
    }

    pub fn start_missing(&self, catalog: &Catalog) {
        for (name, source) in &catalog.definitions.sources {
            let Some(kafka) = &source.kafka else { continue };
            self.running.lock().entry(name.clone()).or_insert_with(|| {
                let waiting = Progress {
                    state: SourceState::Waiting,
                    reason: Some(format!("connecting to {}", kafka.brokers)),
                    lag: None,
                };
                let (stop, progress, (skips, asked)) =
                    (Stop::default(), Arc::new(Mutex::new(waiting)), crossbeam_channel::bounded(1));
                let reader = reader::Reader::new(
                    self.shared.clone(),
                    name,
                    kafka.clone(),
                    stop.clone(),
                    progress.clone(),
                );
                Feed {
                    kafka: kafka.clone(),
                    stop,
                    skips,
                    progress,
                    thread: self.shared.spawn("kafka", move || reader.run(&asked)),
                }
            });
        }
    }

    /// Returns once all that the stopped feeds sent is visible.
    pub fn stop_unless(&self, keep: impl Fn(&str, &Kafka) -> bool) {
        let stopped: Vec<_> =
            self.running.lock().extract_if(.., |name, feed| !keep(name, &feed.kafka)).collect();
        stopped.iter().for_each(|(_, feed)| feed.stop.request());
        stopped.into_iter().for_each(|(_, feed)| drop(feed.thread.join()));
    }

    /// A source without a feed takes posts, and is always running.
    pub fn progress(&self, name: &str) -> Progress {
        self.running.lock().get(name).map(|feed| feed.progress.lock().clone()).unwrap_or_default()
    }

    pub fn skip_lost(&self, name: &str) -> Result<String> {
        let (reply, answer) = oneshot::channel();
        if let Some(feed) = self.running.lock().get(name) {
            feed.skips.try_send(reply).ok();
        } else {
            drop(reply);
        }
        let nothing = || {
            Error::Refused(format!(
                "source {name:?} has not stopped at lost offsets, so there is nothing to skip; see weir status"
            ))
        };
        answer.blocking_recv().map_err(|_| nothing())?
    }
}
