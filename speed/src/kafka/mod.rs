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
mod registry;
mod watcher;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam_channel::Sender;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use weir_catalog::{Catalog, Kafka, Registry};
use weir_core::pipeline::rules::Format;

pub use journal::KafkaJournal;
pub use outlet::Outlet;

use crate::Result;
use crate::group::Call;
use crate::intake::{Intake, Progress};
use crate::sequencer::Reply;
use crate::shared::Shared;

struct Feed {
    topic: (Kafka, Option<Registry>),
    intake: Arc<Intake>,
    skips: Sender<Reply<String>>,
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
        for (name, topic @ (kafka, registry)) in sources {
            self.running.lock().entry(name.clone()).or_insert_with(|| {
                let intake = Intake::new(&self.shared, name, Progress::connecting(&kafka.brokers));
                let (skips, asked) = crossbeam_channel::bounded(1);
                let schemas = registry.clone().map(registry::Schemas::new);
                let reader = reader::Reader { intake: intake.clone(), kafka: kafka.clone(), schemas };
                let thread = self.shared.spawn("kafka", move || reader.run(&asked));
                Feed { topic: topic.clone(), intake, skips, thread }
            });
        }
        self.shared.tell_followers(|| Call::StartFeeds(encode(sources)));
    }

    /// Returns once all that the stopped feeds sent is visible.
    pub fn stop_all_but(&self, kept: &Sources) {
        let stopped: Vec<_> =
            self.running.lock().extract_if(.., |name, feed| kept.get(name) != Some(&feed.topic)).collect();
        stopped.iter().for_each(|(_, feed)| feed.intake.stop.request());
        self.shared.tell_followers(|| Call::StopFeeds(encode(kept)));
        stopped.into_iter().for_each(|(_, feed)| drop(feed.thread.join()));
    }

    pub fn own_progress(&self) -> BTreeMap<String, Progress> {
        self.running
            .lock()
            .iter()
            .map(|(name, feed)| (name.clone(), feed.intake.progress.lock().clone()))
            .collect()
    }

    /// Of all members together. A source without a feed takes posts, and is always running.
    pub fn progress(&self, name: &str) -> Progress {
        let running = self.running.lock();
        let Some(feed) = running.get(name) else { return Progress::default() };
        let others = self.shared.leading().into_iter().flat_map(|group| group.progress(name));
        let own = feed.intake.progress.lock().clone();
        others.map(|other| other.unwrap_or_else(|| Progress::connecting(&feed.topic.0.brokers))).fold(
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

pub(crate) type Sources = BTreeMap<String, (Kafka, Option<Registry>)>;

pub(crate) fn sources(catalog: &Catalog) -> Sources {
    catalog
        .definitions
        .sources
        .iter()
        .filter_map(|(name, it)| {
            let registry = it.feed.registry.clone().filter(|_| it.rules.format == Format::Avro);
            Some((name.clone(), (it.feed.kafka.clone()?, registry)))
        })
        .collect()
}

fn encode(sources: &Sources) -> String {
    serde_json::json!(sources).to_string()
}
