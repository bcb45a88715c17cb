//! Sources that Weir fetches from: MQTT, folders, web APIs and PostgreSQL. Each has a thread in the leader.
//!
//! A harvester's cursor is journaled with the messages before it. After any fault it is begun again from
//! the journaled cursor, so nothing that it held in memory can make it skip or repeat.

mod files;
mod lines;
mod mqtt;
mod poll;
mod postgres;
mod request;
pub(crate) mod web;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use weir_catalog::{Catalog, Feed};
use weir_core::format::record::{Input, Message, Positions};
use weir_core::pipeline::Mapping;
use weir_core::time::Nanos;

use crate::SourceState;
use crate::intake::{INPUT_BYTES, Intake, Progress};
use crate::shared::Shared;

/// Imports a file with this name under a source's rules, and waits for the job.
///
/// The outer error is one that may pass. The inner one is the job's own, which the same file would meet again.
pub type Importer = dyn Fn(&str, &str, &mut dyn Read) -> Result<Result<(), String>, String> + Send + Sync;

#[derive(Default)]
pub(crate) struct BackOff(u32);

impl BackOff {
    pub fn longer(&mut self) -> Duration {
        self.0 = (self.0 + 1).min(8);
        Duration::from_millis(250 << self.0).min(Duration::from_secs(30))
    }
}

pub(crate) struct Harvesters {
    shared: Arc<Shared>,
    pub importer: Arc<OnceLock<Box<Importer>>>,
    running: Mutex<BTreeMap<String, (Feed, Arc<Intake>)>>,
}

/// Refuses a folder that the operator has not allowed, where `next` names it anew.
pub(crate) fn check(shared: &Shared, next: &Catalog) -> weir_catalog::Result<()> {
    let present = shared.hot.catalog();
    for (name, source) in &next.definitions.sources {
        if let Some(files) = source
            .feed
            .files
            .as_ref()
            .filter(|_| !present.source(name).is_ok_and(|it| it.feed == source.feed))
        {
            let invalid = |fault| weir_catalog::Error::Invalid(format!("sources.{name}.files.path: {fault}"));
            shared.options.roots.check(&files.path).map_err(invalid)?;
        }
    }
    Ok(())
}

impl Harvesters {
    pub fn new(shared: Arc<Shared>) -> Harvesters {
        Harvesters { shared, importer: Arc::default(), running: Mutex::default() }
    }

    pub fn start_missing(&self, catalog: &Catalog) {
        for (name, source) in catalog.definitions.sources.iter().filter(|(_, it)| it.feed.is_harvested()) {
            self.running.lock().entry(name.clone()).or_insert_with(|| {
                let intake = Intake::new(&self.shared, name, Progress::connecting("it for the first time"));
                let harvester = Harvester {
                    intake: intake.clone(),
                    importer: self.importer.clone(),
                    back_off: Mutex::default(),
                };
                let feed = source.feed.clone();
                self.shared.spawn("harvest", move || harvester.run(&feed));
                (source.feed.clone(), intake)
            });
        }
    }

    /// Returns once all that the stopped harvesters sent is visible. Their threads end by themselves.
    pub fn stop_all_but(&self, kept: Option<&Catalog>) {
        let stays = |name: &str, feed: &Feed| {
            kept.is_some_and(|kept| kept.source(name).is_ok_and(|it| it.feed == *feed))
        };
        let stopped: Vec<_> =
            self.running.lock().extract_if(.., |name, (feed, _)| !stays(name, feed)).collect();
        stopped.iter().for_each(|(_, (_, intake))| intake.close());
    }

    pub fn progress(&self, name: &str) -> Option<Progress> {
        self.running.lock().get(name).map(|(_, intake)| intake.progress.lock().clone())
    }
}

struct Harvester {
    intake: Arc<Intake>,
    importer: Arc<OnceLock<Box<Importer>>>,
    back_off: Mutex<BackOff>,
}

/// Messages and positions that are stored together or not at all.
#[derive(Default)]
struct Haul {
    /// Runs of messages, each with its topic.
    runs: Vec<(String, Vec<u8>)>,
    positions: Positions,
    notice: String,
}

impl Haul {
    fn add(&mut self, topic: &str, message: &Message) {
        if !self.runs.last().is_some_and(|(last, messages)| last == topic && messages.len() < INPUT_BYTES) {
            self.runs.push((topic.to_owned(), Vec::new()));
        }
        message.append_to(&mut self.runs.last_mut().expect("there is a run").1);
    }

    fn mark(&mut self, stream: &str, position: &impl serde::Serialize) {
        self.positions.insert(stream.to_owned(), serde_json::json!(position).to_string());
    }

    fn forget(&mut self, stream: &str) {
        self.positions.insert(stream.to_owned(), String::new());
    }
}

impl Harvester {
    fn run(&self, feed: &Feed) {
        let harvest = || match feed {
            Feed { mqtt: Some(it), .. } => mqtt::run(self, it),
            Feed { files: Some(it), .. } => files::run(self, it),
            Feed { poll: Some(it), .. } => poll::run(self, it),
            Feed { postgres: Some(it), .. } => postgres::run(self, it),
            _ => Ok(()),
        };
        while let Some(reason) = harvest().err().filter(|_| self.pause(0)) {
            if reason.ends_with(weir_catalog::Setting::UNSET) {
                return self.intake.report(SourceState::Stopped, Some(reason));
            }
            self.intake.report(SourceState::Waiting, Some(reason));
            let wait = self.back_off.lock().longer();
            self.intake.stop.pause(wait);
        }
    }

    /// Waits, and says whether to go on.
    fn pause(&self, nanos: Nanos) -> bool {
        self.intake.stop.pause(Duration::from_nanos(nanos.max(0) as u64))
    }

    fn now(&self) -> Nanos {
        self.intake.shared.deep.clock().now()
    }

    fn is_well(&self, remark: Option<String>, lag: Option<u64>) {
        self.intake.report(SourceState::Running, remark);
        self.intake.progress.lock().lag = lag;
        *self.back_off.lock() = BackOff::default();
    }

    /// Whether the source's rules look at a message's headers, such as its file's name.
    fn reads_headers(&self) -> bool {
        let catalog = self.intake.shared.hot.catalog();
        catalog
            .source(&self.intake.source)
            .is_ok_and(|it| serde_json::json!(it).to_string().contains("$header"))
    }

    fn mapping(&self) -> Result<Arc<Mapping>, String> {
        let catalog = self.intake.shared.hot.catalog();
        catalog
            .rules
            .sources
            .get(&*self.intake.source)
            .cloned()
            .ok_or_else(|| "the source was removed".to_owned())
    }

    /// The journaled positions whose streams begin with `prefix`.
    fn marks<T: DeserializeOwned>(&self, prefix: &str) -> BTreeMap<String, T> {
        let all = self.intake.shared.stored_positions(&self.intake.source).into_iter();
        let own = all.filter(|(stream, _)| stream.starts_with(prefix));
        own.filter_map(|(stream, position)| Some((stream, serde_json::from_str(&position).ok()?))).collect()
    }

    fn mark<T: DeserializeOwned>(&self, stream: &str) -> Option<T> {
        self.marks(stream).remove(stream)
    }

    fn store(&self, Haul { runs, positions, notice }: Haul) -> Result<(), String> {
        let blank = Input { source: self.intake.source.clone(), ..Input::default() };
        let input = |(topic, messages): (String, Vec<u8>)| Input {
            topic: topic.into(),
            messages: messages.into(),
            ..blank.clone()
        };
        let mut inputs: Vec<Input> = runs.into_iter().map(input).collect();
        if inputs.is_empty() && positions.is_empty() && notice.is_empty() {
            return Ok(());
        }
        let last = inputs.pop().unwrap_or(blank);
        inputs.push(Input { positions, notice, ..last });
        self.intake.store(inputs).map_err(|error| error.to_string())
    }

    /// An import commits by itself, and the same content again adds nothing, so its cursor may come after it.
    fn import(&self, name: &str, content: &mut dyn Read) -> Result<Haul, String> {
        let importer = self.importer.get().ok_or("the server is still starting")?;
        let fault = importer(&self.intake.source, name, content)?.err();
        Ok(Haul {
            notice: fault.map_or_else(String::new, |fault| format!("{name} was not imported: {fault}")),
            ..Haul::default()
        })
    }
}

fn checksum(value: &impl serde::Serialize) -> u32 {
    crc32fast::hash(serde_json::json!(value).to_string().as_bytes())
}
