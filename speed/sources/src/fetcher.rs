//! What the sources that run in the leader alone have in common.
//!
//! A source's cursor is journaled with the messages before it. After any fault it is begun again from
//! the journaled cursor, so nothing that it held in memory can make it skip or repeat.
//!
//! An import is not in the journal, so a cursor that passes one is held back until the store has synced
//! it. If a power cut takes the import back, the source thus finds the file again.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Receiver;
use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_format::record::{Input, Message, Positions};
use weir_ingest::{
    Connector, INPUT_BYTES, Intake, Placement, Properties, Shutdown, SkipRequest, SourceState,
};
use weir_model::time::Nanos;
use weir_rules::Mapping;

use crate::NewestByField;
use crate::back_off::BackOff;
use crate::importer::{ImportError, Importer};
use crate::registry::Schemas;

const LOOK_FOR_SYNC_EVERY: Duration = Duration::from_millis(100);

/// One way to fetch messages.
pub(crate) trait Protocol: Send {
    type Error: std::error::Error;

    /// Goes on from the journaled cursor, until the source is stopped or meets a fault.
    fn run(&self, fetcher: &Fetcher) -> Result<(), Self::Error>;

    /// Whether trying again cannot mend it.
    fn is_permanent(error: &Self::Error) -> bool;
}

/// The connector that runs a protocol again after each fault.
pub(crate) struct Retrying<P>(pub P);

impl<P: Protocol> Connector for Retrying<P> {
    fn properties(&self) -> Properties {
        Properties {
            thread_name: "harvest",
            target: "it for the first time".to_owned(),
            placement: Placement::Leader,
            shutdown: Shutdown::Close,
            can_skip: false,
        }
    }

    fn run(self: Box<Self>, intake: &Arc<Intake>, _: &Receiver<SkipRequest>) {
        let fetcher = Fetcher {
            schemas: Schemas::for_source(intake),
            intake: intake.clone(),
            back_off: RefCell::default(),
            held: RefCell::default(),
        };
        while let Err(error) = self.0.run(&fetcher) {
            if intake.is_stopped() {
                return;
            }
            if P::is_permanent(&error) {
                intake.report(SourceState::Stopped, Some(error.to_string()));
                return;
            }
            intake.report(SourceState::Waiting, Some(error.to_string()));
            let wait = fetcher.back_off.borrow_mut().longer();
            fetcher.pause_for(wait);
        }
    }
}

/// A fault on Weir's side of a source.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error(transparent)]
    Write(#[from] weir_ingest::Error),
    #[error(transparent)]
    Import(ImportError),
    #[error("the source was removed")]
    Removed,
    #[error("the source was stopped")]
    Stopped,
}

/// Messages and positions that are stored together or not at all.
#[derive(Default)]
pub(crate) struct Transaction {
    /// Runs of messages, each with its topic.
    runs: Vec<(String, Vec<u8>)>,
    positions: Positions,
    notice: String,
}

impl Transaction {
    pub fn with_notice(notice: String) -> Transaction {
        Transaction {
            notice,
            ..Transaction::default()
        }
    }

    pub fn add(&mut self, topic: &str, message: &Message) {
        let joins_last_run = self
            .runs
            .last()
            .is_some_and(|(last, messages)| last == topic && messages.len() < INPUT_BYTES);
        if !joins_last_run {
            self.runs.push((topic.to_owned(), Vec::new()));
        }
        message.append_to(&mut self.runs.last_mut().expect("there is a run").1);
    }

    /// A message with no topic, whose header names the file that it is from.
    pub fn add_from_file(&mut self, name: &str, payload: &[u8]) {
        let headers = vec![("file", name.as_bytes())];
        self.add(
            "",
            &Message {
                headers,
                payload,
                ..Message::default()
            },
        );
    }

    pub fn set_position(&mut self, stream: &str, position: &impl Serialize) {
        self.positions
            .insert(stream.to_owned(), serde_json::json!(position).to_string());
    }

    pub fn remove_position(&mut self, stream: &str) {
        self.positions.insert(stream.to_owned(), String::new());
    }
}

/// A protocol's side of the intake. It outlasts the protocol's faults.
pub(crate) struct Fetcher {
    pub intake: Arc<Intake>,
    schemas: Option<Schemas>,
    back_off: RefCell<BackOff>,
    /// Oldest first.
    held: RefCell<VecDeque<HeldPositions>>,
}

/// The positions that were stored after an import, and before the next.
struct HeldPositions {
    /// The version of the store that has the import.
    version: u64,
    positions: Positions,
}

impl Fetcher {
    pub fn is_stopped(&self) -> bool {
        self.intake.is_stopped()
    }

    /// Waits, and says whether to go on.
    pub fn pause(&self, nanos: Nanos) -> bool {
        self.pause_for(Duration::from_nanos(nanos.max(0) as u64))
    }

    fn pause_for(&self, mut left: Duration) -> bool {
        // What cannot be journaled stays held, and the next store reports why.
        while self.release_synced().is_ok() && self.is_holding() && left > LOOK_FOR_SYNC_EVERY {
            if !self.intake.pause(LOOK_FOR_SYNC_EVERY) {
                return false;
            }
            left -= LOOK_FOR_SYNC_EVERY;
        }
        self.intake.pause(left)
    }

    /// Follows an import. The positions that are stored from now on wait until the store has synced it.
    pub fn hold_positions(&self) {
        self.held.borrow_mut().push_back(HeldPositions {
            version: self.intake.store_version(),
            positions: Positions::new(),
        });
    }

    fn is_holding(&self) -> bool {
        !self.held.borrow().is_empty()
    }

    /// Journals the held positions whose imports can no longer be lost.
    fn release_synced(&self) -> Result<(), FetchError> {
        let mut held = self.held.borrow_mut();
        let synced = held.partition_point(|one| self.intake.has_synced(one.version));
        let mut transaction = Transaction::default();
        for one in held.range(..synced) {
            transaction.positions.extend(one.positions.clone());
        }
        self.journal(transaction)?;
        held.drain(..synced);
        Ok(())
    }

    pub fn now(&self) -> Nanos {
        self.intake.now()
    }

    pub fn report_running(&self, remark: Option<String>, lag: Option<u64>) {
        self.intake.report(SourceState::Running, remark);
        self.intake.report_lag(lag);
        *self.back_off.borrow_mut() = BackOff::default();
    }

    /// Whether the source's rules look at a message's headers, such as its file's name.
    pub fn reads_headers(&self) -> bool {
        let catalog = self.intake.catalog();
        catalog
            .source(self.intake.source())
            .is_ok_and(|source| serde_json::json!(source).to_string().contains("$header"))
    }

    pub fn mapping(&self) -> Result<Arc<Mapping>, FetchError> {
        let catalog = self.intake.catalog();
        let source: &str = self.intake.source();
        catalog
            .rules
            .sources
            .get(source)
            .cloned()
            .ok_or(FetchError::Removed)
    }

    /// Whether every reading has a time of its own, so that one which is fetched twice replaces itself.
    pub fn requires_times(&self) -> bool {
        self.mapping()
            .is_ok_and(|mapping| mapping.time.is_required || mapping.format.is_table())
    }

    /// The stored positions whose streams begin with `prefix`.
    pub fn positions<T: DeserializeOwned>(&self, prefix: &str) -> BTreeMap<String, T> {
        let mut stored = self.intake.stored_positions();
        for one in self.held.borrow().iter() {
            stored.extend(one.positions.clone());
        }
        let mut positions = BTreeMap::new();
        for (stream, json) in stored {
            if stream.starts_with(prefix)
                && let Ok(position) = serde_json::from_str(&json)
            {
                positions.insert(stream, position);
            }
        }
        positions
    }

    pub fn position<T: DeserializeOwned>(&self, stream: &str) -> Option<T> {
        self.positions(stream).remove(stream)
    }

    /// Returns once it is durable and visible, unless it is only positions and those are held back.
    pub fn store(&self, transaction: Transaction) -> Result<(), FetchError> {
        self.release_synced()?;
        let has_only_positions = transaction.runs.is_empty() && transaction.notice.is_empty();
        if has_only_positions && let Some(last) = self.held.borrow_mut().back_mut() {
            last.positions.extend(transaction.positions);
            return Ok(());
        }
        // Messages must go with their positions, and those would pass the imports.
        while self.is_holding() {
            if !self.intake.pause(LOOK_FOR_SYNC_EVERY) {
                return Err(FetchError::Stopped);
            }
            self.release_synced()?;
        }
        self.journal(transaction)
    }

    fn journal(&self, transaction: Transaction) -> Result<(), FetchError> {
        let Transaction {
            runs,
            positions,
            notice,
        } = transaction;
        if runs.is_empty() && positions.is_empty() && notice.is_empty() {
            return Ok(());
        }
        let blank = Input {
            source: self.intake.source().clone(),
            ..Input::default()
        };
        let mut inputs = Vec::with_capacity(runs.len());
        for (topic, messages) in runs {
            inputs.push(Input {
                topic: topic.into(),
                messages: messages.into(),
                ..blank.clone()
            });
        }
        let last = inputs.pop().unwrap_or(blank);
        inputs.push(Input {
            positions,
            notice,
            ..last
        });
        if let Some(schemas) = &self.schemas {
            // It gives up only once the source is stopped, and then the intake stores nothing.
            schemas.attach(&self.intake, &mut inputs);
        }
        Ok(self.intake.store(inputs)?)
    }

    /// An import commits by itself, and the same content again adds nothing, so its cursor may come after it.
    pub fn import(
        &self,
        importer: &dyn Importer,
        name: &str,
        content: &mut dyn Read,
    ) -> Result<Transaction, FetchError> {
        Ok(self.import_with_times(importer, name, content)?.0)
    }

    /// The same, with how far the readings that it added go.
    pub fn import_with_times(
        &self,
        importer: &dyn Importer,
        name: &str,
        content: &mut dyn Read,
    ) -> Result<(Transaction, NewestByField), FetchError> {
        match importer.import(self.intake.source(), name, content) {
            Ok(newest) => {
                self.hold_positions();
                Ok((Transaction::default(), newest))
            }
            Err(ImportError::Refused { cause }) => {
                let notice = format!("{name} was not imported: {cause}");
                Ok((Transaction::with_notice(notice), NewestByField::new()))
            }
            Err(transient) => Err(FetchError::Import(transient)),
        }
    }
}

/// Kept in a cursor, to tell whether the definition that it was made under has changed.
pub(crate) fn checksum(definition: &impl Serialize) -> u32 {
    crc32fast::hash(serde_json::json!(definition).to_string().as_bytes())
}
