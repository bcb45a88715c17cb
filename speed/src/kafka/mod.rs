//! Kafka sources. Each has a reader in every member of the group, which assigns itself its share of the partitions.
//!
//! Positions are journaled with the records before them, so nothing is skipped or read twice.
//! Offsets that are committed to the broker are for lag monitors only, and are never read back.

mod client;
mod describe;
mod journal;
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

pub use journal::KafkaJournal;
pub use outlet::Outlet;

use crate::group::Call;
use crate::sequencer::Reply;
use crate::shared::Shared;
use crate::{Result, SourceState};

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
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

    pub fn start_missing(&self, sources: &Sources) {
        for (name, kafka) in sources {
            self.running.lock().entry(name.clone()).or_insert_with(|| {
                let (stop, progress) = (Stop::default(), Arc::new(Mutex::new(Progress::connecting(kafka))));
                let (skips, asked) = crossbeam_channel::bounded(1);
                let reader = reader::Reader::new(
                    self.shared.clone(),
                    name,
                    kafka.clone(),
                    stop.clone(),
                    progress.clone(),
                );
                let thread = self.shared.spawn("kafka", move || reader.run(&asked));
                Feed { kafka: kafka.clone(), stop, skips, progress, thread }
            });
        }
        self.shared.tell_followers(|| Call::StartFeeds(encode(sources)));
    }

    /// Returns once all that the stopped feeds sent is visible.
    pub fn stop_all_but(&self, kept: &Sources) {
        let stopped: Vec<_> =
            self.running.lock().extract_if(.., |name, feed| kept.get(name) != Some(&feed.kafka)).collect();
        stopped.iter().for_each(|(_, feed)| feed.stop.request());
        self.shared.tell_followers(|| Call::StopFeeds(encode(kept)));
        stopped.into_iter().for_each(|(_, feed)| drop(feed.thread.join()));
    }

    pub fn own_progress(&self) -> BTreeMap<String, Progress> {
        self.running.lock().iter().map(|(name, feed)| (name.clone(), feed.progress.lock().clone())).collect()
    }

    /// Of all members together. A source without a feed takes posts, and is always running.
    pub fn progress(&self, name: &str) -> Progress {
        let running = self.running.lock();
        let Some(feed) = running.get(name) else { return Progress::default() };
        let others = self.shared.leading().into_iter().flat_map(|group| group.progress(name));
        let own = feed.progress.lock().clone();
        others.map(|other| other.unwrap_or_else(|| Progress::connecting(&feed.kafka))).fold(
            own,
            |one, other| {
                let lag = one.lag.zip(other.lag).map(|(one, other)| one + other);
                Progress { lag, ..if other.state > one.state { other } else { one } }
            },
        )
    }

    /// `None` if it has not stopped at lost offsets in any member.
    pub fn skip_lost(&self, name: &str) -> Option<Result<String>> {
        let (reply, answer) = oneshot::channel();
        self.running.lock().get(name)?.skips.try_send(reply).ok();
        let others = self
            .shared
            .leading()
            .into_iter()
            .flat_map(|group| group.followers().map(move |member| (group, member)));
        let others = others.filter_map(|(group, member)| group.call(member, &Call::Skip(name.to_owned())));
        let others = others.map(|said: Result<String, String>| said.map_err(crate::Error::Refused));
        let said: Result<Vec<String>> = answer.blocking_recv().into_iter().chain(others).collect();
        said.map(|said| (!said.is_empty()).then(|| said.join("; "))).transpose()
    }
}

impl Progress {
    fn connecting(kafka: &Kafka) -> Progress {
        Progress {
            state: SourceState::Waiting,
            reason: Some(format!("connecting to {}", kafka.brokers)),
            lag: None,
        }
    }
}

pub(crate) type Sources = BTreeMap<String, Kafka>;

pub(crate) fn sources(catalog: &Catalog) -> Sources {
    catalog
        .definitions
        .sources
        .iter()
        .filter_map(|(name, it)| Some((name.clone(), it.kafka.clone()?)))
        .collect()
}

fn encode(sources: &Sources) -> String {
    serde_json::json!(sources).to_string()
}
