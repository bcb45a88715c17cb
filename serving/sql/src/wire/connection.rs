//! One client's conversation, in the simple and the extended protocol.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use datafusion::sql::sqlparser::ast::Statement;
use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, CloseComplete, Parse, ParseComplete, PortalSuspended, TARGET_TYPE_BYTE_STATEMENT,
};
use pgwire::messages::response::{EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use postgres_types::Type;
use tokio::sync::mpsc::Receiver;
use weir_serving::Snapshot;

use super::Seat;
use super::commands::Command;
use super::outbox::Outbox;
use super::portal::{Formats, Results, description};
use super::prepared::Prepared;
use crate::execute::Planned;
use crate::fault::{Fault, PROTOCOL, Result, TOO_MUCH, UNSUPPORTED};
use crate::names::Naming;
use crate::session::Session;
use crate::syntax::parse;

const MAX_STATEMENTS: usize = 1000;
const MAX_PORTALS: usize = 16;

enum Portal {
    Rows(Box<Results>),
    Command(Command),
}

pub struct Connection {
    seat: Seat,
    session: Session,
    /// As it was on connecting.
    first_session: Session,
    outbox: Outbox,
    status: TransactionStatus,
    statements: HashMap<String, Prepared>,
    /// Cursors too.
    portals: HashMap<String, Portal>,
    /// After an error in the extended protocol, messages are skipped until the next Sync.
    skipping: bool,
    started: Instant,
}

impl Connection {
    pub(super) fn new(seat: Seat, session: Session, outbox: Outbox) -> Connection {
        Connection {
            seat,
            first_session: session.clone(),
            session,
            outbox,
            status: TransactionStatus::Idle,
            statements: HashMap::new(),
            portals: HashMap::new(),
            skipping: false,
            started: Instant::now(),
        }
    }

    pub fn serve(mut self, mut requests: Receiver<Result<Request>>) -> Result<()> {
        for (name, value) in self.session.settings() {
            self.outbox.put(ParameterStatus::new(name.to_owned(), value.to_owned()));
        }
        self.ready()?;
        while let Some(request) = requests.blocking_recv().filter(|_| !self.outbox.broken) {
            match request {
                Ok(Request::Terminate(_)) => break,
                Ok(Request::Sync(_)) => self.ready()?,
                Ok(Request::Flush(_)) => self.outbox.flush()?,
                Ok(_) if self.skipping => {}
                Ok(request) => {
                    let is_simple = matches!(request, Request::Query(_));
                    if let Err(fault) = self.answer(request) {
                        self.fail(fault)?;
                    }
                    if is_simple { self.ready()? } else { self.outbox.flush_if_full()? }
                }
                Err(fault) => {
                    self.outbox.fault("FATAL", &fault);
                    self.outbox.flush()?;
                }
            }
        }
        Ok(())
    }

    fn ready(&mut self) -> Result<()> {
        if self.status == TransactionStatus::Idle {
            self.portals.clear();
        }
        self.skipping = false;
        self.seat.signals.cancelled.store(false, Relaxed);
        self.outbox.put(ReadyForQuery::new(self.status));
        self.outbox.flush()
    }

    fn fail(&mut self, mut fault: Fault) -> Result<()> {
        if self.seat.signals.cancelled.load(Relaxed) {
            fault = Fault::new("57014", "the query was cancelled");
        } else if self.session.timeout.is_some_and(|limit| self.started.elapsed() > limit) {
            fault = Fault::new("57014", "the query ran past statement_timeout; ask for less, or raise it");
        }
        if self.status == TransactionStatus::Transaction {
            self.status = TransactionStatus::Error;
        }
        self.skipping = true;
        self.outbox.fault("ERROR", &fault);
        self.outbox.flush()
    }

    fn answer(&mut self, request: Request) -> Result<()> {
        let _turn = self.outbox.runtime.block_on(self.seat.server.turns.clone().acquire_owned());
        if !matches!(request, Request::Execute(_)) {
            self.started = Instant::now();
        }
        match request {
            Request::Query(query) => self.simple(&query.query)?,
            Request::Parse(parse) => self.prepare(parse)?,
            Request::Bind(bind) => self.bind(bind)?,
            Request::Describe(it) if it.target_type == TARGET_TYPE_BYTE_STATEMENT => {
                self.describe_statement(&it.name.unwrap_or_default())?;
            }
            Request::Describe(it) => self.describe_portal(&it.name.unwrap_or_default())?,
            Request::Execute(it) => {
                let limit = usize::try_from(it.max_rows).ok().filter(|rows| *rows > 0).unwrap_or(usize::MAX);
                self.execute(&it.name.unwrap_or_default(), limit)?;
            }
            Request::Close(it) => {
                match it.target_type {
                    TARGET_TYPE_BYTE_STATEMENT => drop(self.statements.remove(&it.name.unwrap_or_default())),
                    _ => drop(self.portals.remove(&it.name.unwrap_or_default())),
                }
                self.outbox.put(CloseComplete::new());
            }
            _ => return Err(Fault::new(PROTOCOL, "this message has no place after logging in")),
        }
        Ok(())
    }

    fn simple(&mut self, text: &str) -> Result<()> {
        let statements = parse(text)?;
        if statements.is_empty() {
            self.outbox.put(EmptyQueryResponse::new());
        }
        for statement in statements {
            self.open("", Command::of(statement)?, Formats::default())?;
            if let Some(results) = results(&self.portals, "")? {
                results.describe(&mut self.outbox);
            }
            self.execute("", usize::MAX)?;
        }
        Ok(())
    }

    fn prepare(&mut self, parse: Parse) -> Result<()> {
        let name = parse.name.unwrap_or_default();
        if self.statements.len() >= MAX_STATEMENTS && !self.statements.contains_key(&name) {
            return Err(Fault::new(
                TOO_MUCH,
                format!("a connection keeps at most {MAX_STATEMENTS} statements; DEALLOCATE some"),
            ));
        }
        self.statements.insert(name, Prepared::new(&parse.query, &parse.type_oids)?);
        self.outbox.put(ParseComplete::new());
        Ok(())
    }

    fn statement(&self, name: &str) -> Result<&Prepared> {
        self.statements
            .get(name)
            .ok_or_else(|| Fault::new("26000", format!("there is no prepared statement {name:?}")))
    }

    fn describe_statement(&mut self, name: &str) -> Result<()> {
        let mut prepared = self.statement(name)?.clone();
        let schema = prepared.describe(|statement| self.plan(statement))?;
        self.outbox.put(ParameterDescription::new(prepared.types.iter().map(Type::oid).collect()));
        match schema {
            Some(schema) => self.outbox.put(description(&schema, &Formats::default())),
            None => self.outbox.put(NoData::new()),
        }
        self.statements.insert(name.to_owned(), prepared);
        Ok(())
    }

    fn bind(&mut self, bind: Bind) -> Result<()> {
        let (prepared, portal) = (
            self.statement(bind.statement_name.as_deref().unwrap_or(""))?,
            bind.portal_name.unwrap_or_default(),
        );
        let promised = prepared.promised.clone();
        let command = prepared.with(&bind.parameters, &Formats(bind.parameter_format_codes))?;
        self.open(&portal, command, Formats(bind.result_column_format_codes))?;
        if let (Some(promised), Some(results)) = (promised, results(&self.portals, &portal)?)
            && !results.description.fields.iter().map(|field| field.type_id).eq(promised)
        {
            return Err(Fault::new(
                UNSUPPORTED,
                "cached plan must not change result type: the columns have changed; prepare it again",
            ));
        }
        self.outbox.put(BindComplete::new());
        Ok(())
    }

    fn describe_portal(&mut self, name: &str) -> Result<()> {
        match results(&self.portals, name)? {
            Some(results) => results.describe(&mut self.outbox),
            None => self.outbox.put(NoData::new()),
        }
        Ok(())
    }

    fn plan(&self, statement: Statement) -> Result<Planned> {
        let (signals, deadline) = (
            self.seat.signals.clone(),
            self.session.timeout.and_then(|limit| self.started.checked_add(limit)),
        );
        let abandoned = move || {
            signals.gone.load(Relaxed)
                || signals.cancelled.load(Relaxed)
                || deadline.is_some_and(|end| Instant::now() > end)
        };
        let snapshot = Arc::new(Snapshot::pin(&self.seat.server.engine, &self.seat.caller, abandoned));
        snapshot.check()?;
        Planned::new(&snapshot, &self.session, statement, Naming::Postgres)
    }

    fn open(&mut self, name: &str, command: Command, formats: Formats) -> Result<()> {
        let recovers = matches!(
            command,
            Command::Commit | Command::Rollback | Command::RollbackToSavepoint | Command::Empty
        );
        if self.status == TransactionStatus::Error && !recovers {
            return Err(Fault::new(
                "25P02",
                "an earlier statement of this transaction failed; send ROLLBACK",
            ));
        }
        self.portals.remove(name);
        if self.portals.len() >= MAX_PORTALS && !name.is_empty() {
            return Err(Fault::new(
                TOO_MUCH,
                format!("a connection has at most {MAX_PORTALS} open results; close some"),
            ));
        }
        let portal = match command {
            Command::Query(statement) => Portal::Rows(Box::new(Results::new(
                self.plan(*statement)?.start()?,
                formats,
                self.session.zone,
            ))),
            other => Portal::Command(other),
        };
        self.portals.insert(name.to_owned(), portal);
        Ok(())
    }

    fn execute(&mut self, name: &str, limit: usize) -> Result<()> {
        match self.portals.get_mut(name).ok_or_else(|| no_portal(name))? {
            Portal::Rows(results) => match results.send(limit, &mut self.outbox)? {
                sent if sent == limit => self.outbox.put(PortalSuspended::new()),
                sent => self.outbox.complete(format!("SELECT {sent}")),
            },
            Portal::Command(Command::Empty) => self.outbox.put(EmptyQueryResponse::new()),
            Portal::Command(command) => {
                let command = command.clone();
                let tag = self.obey(command)?;
                self.outbox.complete(tag);
            }
        }
        Ok(())
    }

    /// Gives the command's tag.
    fn obey(&mut self, command: Command) -> Result<String> {
        let zone = self.session.zone;
        let tag = match command {
            Command::Begin | Command::RollbackToSavepoint => {
                self.status = TransactionStatus::Transaction;
                if matches!(command, Command::Begin) { "BEGIN" } else { "ROLLBACK" }
            }
            Command::Commit | Command::Rollback => {
                self.portals.clear();
                let failed =
                    std::mem::replace(&mut self.status, TransactionStatus::Idle) == TransactionStatus::Error;
                if failed || matches!(command, Command::Rollback) { "ROLLBACK" } else { "COMMIT" }
            }
            Command::Set(name, value) => self.session.set(&name, &value).map(|()| "SET")?,
            Command::Reset(tag) => {
                self.session = self.first_session.clone();
                tag
            }
            Command::Deallocate(name) => {
                self.statements.retain(|other, _| name.as_ref().is_some_and(|name| name != other));
                if name.is_some() { "DEALLOCATE" } else { "DEALLOCATE ALL" }
            }
            Command::Declare(name, query) => {
                self.open(&name, Command::Query(query), Formats::default()).map(|()| "DECLARE CURSOR")?
            }
            Command::Fetch(name, rows) => {
                let Some(Portal::Rows(results)) = self.portals.get_mut(&name) else {
                    return Err(no_portal(&name));
                };
                return Ok(format!("FETCH {}", results.send(rows, &mut self.outbox)?));
            }
            Command::Close(name) => {
                self.portals.retain(|other, _| name.as_ref().is_some_and(|name| name != other));
                "CLOSE CURSOR"
            }
            Command::Inert(tag) => tag,
            Command::Empty | Command::Query(_) => unreachable!("these have portals of their own"),
        };
        if self.session.zone != zone {
            self.outbox.put(ParameterStatus::new("TimeZone".to_owned(), self.session.zone.name().to_owned()));
        }
        Ok(tag.to_owned())
    }
}

fn no_portal(name: &str) -> Fault {
    Fault::new("34000", format!("there is no cursor {name:?}; one lasts only until its transaction ends"))
}

/// The rows that a portal gives, if it gives any.
fn results<'a>(portals: &'a HashMap<String, Portal>, name: &str) -> Result<Option<&'a Results>> {
    match portals.get(name).ok_or_else(|| no_portal(name))? {
        Portal::Rows(results) => Ok(Some(results)),
        Portal::Command(Command::Fetch(cursor, _)) => match portals.get(cursor) {
            Some(Portal::Rows(results)) => Ok(Some(results)),
            _ => Err(no_portal(cursor)),
        },
        Portal::Command(_) => Ok(None),
    }
}
