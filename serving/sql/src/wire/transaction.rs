//! A connection's transaction. Nothing is written, so all that it can undo is a change of settings.
//!
//! Outside `BEGIN`, the statements up to the next "ready for query" are one transaction.

use std::sync::Arc;

use pgwire::messages::response::TransactionStatus;

use crate::fault::{Fault, Result, TOO_MUCH};
use crate::session::Session;

const MAX_SAVEPOINT_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Change {
    pub name: String,
    /// None for the value that the connection began with.
    pub value: Option<String>,
    /// Whether it ends with the transaction.
    pub is_local: bool,
}

#[derive(Clone)]
struct Settings {
    current: Arc<Session>,
    /// Without the local changes.
    lasting: Arc<Session>,
}

impl Settings {
    fn of(session: &Arc<Session>) -> Settings {
        Settings {
            current: session.clone(),
            lasting: session.clone(),
        }
    }
}

struct Savepoint {
    name: String,
    settings: Settings,
    /// What it and the savepoints before it hold.
    bytes: usize,
}

pub struct Transaction {
    status: TransactionStatus,
    /// As it was on connecting.
    first: Arc<Session>,
    /// As it was when the last transaction ended.
    committed: Arc<Session>,
    settings: Settings,
    savepoints: Vec<Savepoint>,
}

impl Transaction {
    pub fn new(session: Session) -> Transaction {
        let first = Arc::new(session);
        Transaction {
            status: TransactionStatus::Idle,
            committed: first.clone(),
            settings: Settings::of(&first),
            first,
            savepoints: Vec::new(),
        }
    }

    pub fn status(&self) -> TransactionStatus {
        self.status
    }

    pub fn session(&self) -> &Arc<Session> {
        &self.settings.current
    }

    pub fn begin(&mut self) {
        self.status = TransactionStatus::Transaction;
    }

    /// Rolls back a transaction that has failed. Gives the tag for what it did.
    pub fn commit(&mut self) -> &'static str {
        let has_failed = self.status == TransactionStatus::Error;
        if !has_failed {
            self.committed = self.settings.lasting.clone();
        }
        self.roll_back();
        if has_failed { "ROLLBACK" } else { "COMMIT" }
    }

    pub fn roll_back(&mut self) {
        self.settings = Settings::of(&self.committed);
        self.savepoints = Vec::new();
        self.status = TransactionStatus::Idle;
    }

    pub fn fail(&mut self) {
        if self.status == TransactionStatus::Idle {
            self.roll_back();
        } else {
            self.status = TransactionStatus::Error;
        }
    }

    pub fn change(&mut self, change: &Change) -> Result<()> {
        let changed = |session: &Session| -> Result<Arc<Session>> {
            let mut session = session.clone();
            match &change.value {
                Some(value) => session.set(&change.name, value)?,
                None => session.reset(&change.name, &self.first),
            }
            Ok(Arc::new(session))
        };
        let mut settings = self.settings.clone();
        settings.current = changed(&settings.current)?;
        if !change.is_local {
            settings.lasting = changed(&settings.lasting)?;
        }
        self.settings = settings;
        Ok(())
    }

    pub fn reset_all(&mut self) {
        self.settings = Settings::of(&self.first);
    }

    pub fn save(&mut self, name: String) -> Result<()> {
        if self.status == TransactionStatus::Idle {
            return Err(Fault::new(
                "25P01",
                "SAVEPOINT can only be used in transaction blocks; send BEGIN first",
            ));
        }
        let Settings { current, lasting } = &self.settings;
        let last = self.savepoints.last();
        let mut bytes = last.map_or(0, |last| last.bytes) + size_of::<Savepoint>() + name.len();
        if last.is_some_and(|last| !Arc::ptr_eq(&last.settings.current, current)) {
            bytes += current.bytes() + lasting.bytes();
        }
        if bytes > MAX_SAVEPOINT_BYTES {
            return Err(Fault::new(
                TOO_MUCH,
                "the transaction has too many savepoints; RELEASE some, or end it",
            ));
        }
        self.savepoints.push(Savepoint {
            name,
            settings: self.settings.clone(),
            bytes,
        });
        Ok(())
    }

    pub fn release(&mut self, name: &str) -> Result<()> {
        let index = self.find(name)?;
        self.savepoints.truncate(index);
        Ok(())
    }

    pub fn roll_back_to(&mut self, name: &str) -> Result<()> {
        let index = self.find(name)?;
        self.savepoints.truncate(index + 1);
        self.settings = self.savepoints[index].settings.clone();
        self.status = TransactionStatus::Transaction;
        Ok(())
    }

    fn find(&self, name: &str) -> Result<usize> {
        let found = self.savepoints.iter().rposition(|saved| saved.name == name);
        found.ok_or_else(|| Fault::new("3B001", format!("savepoint {name:?} does not exist")))
    }
}
