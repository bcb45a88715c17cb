//! One client's conversation, in the simple and the extended protocol.

mod run;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, CloseComplete, Parse, ParseComplete, TARGET_TYPE_BYTE_STATEMENT,
};
use pgwire::messages::response::{EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use tokio::sync::mpsc::Receiver;

use super::commands::Command;
use super::parameters::{Argument, is_open};
use super::portal::Portals;
use super::prepared::Prepared;
use super::results::{Formats, description, oids};
use super::script;
use super::server::Registration;
use super::transaction::Transaction;
use super::writer::MessageWriter;
use crate::execute::{Column, Planned};
use crate::fault::{Fault, PROTOCOL, Result, TOO_MUCH, UNSUPPORTED};
use crate::names::Naming;
use crate::session::Session;
use crate::walk::copy;

const MAX_STATEMENTS: usize = 1000;
/// The settings that a client is told on connecting, and when they change.
const REPORTED: [&str; 9] = [
    "application_name",
    "client_encoding",
    "DateStyle",
    "integer_datetimes",
    "IntervalStyle",
    "server_encoding",
    "server_version",
    "standard_conforming_strings",
    "TimeZone",
];

pub struct Connection {
    registration: Registration,
    transaction: Transaction,
    /// The settings that the client was last told.
    reported: Option<Arc<Session>>,
    writer: MessageWriter,
    statements: HashMap<String, Prepared>,
    portals: Portals,
    /// After an error in the extended protocol, messages are skipped until the next Sync.
    skipping: bool,
    started: Instant,
}

impl Connection {
    pub fn new(registration: Registration, session: Session, writer: MessageWriter) -> Connection {
        let started = registration.server.queries.clock().instant();
        Connection {
            registration,
            transaction: Transaction::new(session),
            reported: None,
            writer,
            statements: HashMap::new(),
            portals: Portals::default(),
            skipping: false,
            started,
        }
    }

    fn now(&self) -> Instant {
        self.registration.server.queries.clock().instant()
    }

    pub fn serve(mut self, mut requests: Receiver<Result<Request>>) -> Result<()> {
        self.ready()?;
        while let Some(request) = requests.blocking_recv() {
            if self.writer.broken {
                break;
            }
            match request {
                Ok(Request::Terminate(_)) => break,
                Ok(Request::Sync(_)) => self.ready()?,
                Ok(Request::Flush(_)) => self.writer.flush()?,
                Ok(_) if self.skipping => {}
                Ok(request) => {
                    let is_simple = matches!(request, Request::Query(_));
                    if let Err(fault) = self.handle(request) {
                        self.fail(fault)?;
                    }
                    if is_simple {
                        self.ready()?
                    } else {
                        self.writer.flush_if_full()?
                    }
                }
                Err(fault) => {
                    self.writer.fault("FATAL", &fault);
                    self.writer.flush()?;
                }
            }
        }
        Ok(())
    }

    fn ready(&mut self) -> Result<()> {
        if self.transaction.status() == TransactionStatus::Idle {
            self.portals.close(None);
            self.transaction.commit();
        }
        self.report_settings()?;
        self.skipping = false;
        self.registration.signals.cancelled.store(false, Relaxed);
        self.writer
            .put(ReadyForQuery::new(self.transaction.status()));
        self.writer.flush()
    }

    fn report_settings(&mut self) -> Result<()> {
        let session = self.transaction.session();
        let before = self.reported.replace(session.clone());
        if before.as_ref().is_some_and(|old| Arc::ptr_eq(old, session)) {
            return Ok(());
        }
        for name in REPORTED {
            let value = session.get(name)?;
            if before.as_ref().and_then(|old| old.get(name).ok()) != Some(value) {
                let status = ParameterStatus::new(name.to_owned(), value.replace('\0', ""));
                self.writer.put(status);
            }
        }
        Ok(())
    }

    fn fail(&mut self, mut fault: Fault) -> Result<()> {
        let elapsed = self.now().saturating_duration_since(self.started);
        let timeout = self.transaction.session().timeout;
        if self.registration.signals.cancelled.load(Relaxed) {
            fault = Fault::new("57014", "the query was cancelled");
        } else if timeout.is_some_and(|limit| elapsed > limit) {
            fault = Fault::new(
                "57014",
                "the query ran past statement_timeout; ask for less, or raise it",
            );
        }
        self.transaction.fail();
        self.skipping = true;
        self.writer.fault("ERROR", &fault);
        self.writer.flush()
    }

    fn handle(&mut self, request: Request) -> Result<()> {
        let _open = self.registration.signals.client.begin_request();
        let permits = self.registration.server.work_permits.clone();
        self.writer.work_permit = self.writer.runtime.block_on(permits.acquire_owned()).ok();
        let outcome = self.answer(request);
        self.writer.work_permit = None;
        outcome
    }

    fn answer(&mut self, request: Request) -> Result<()> {
        if !matches!(request, Request::Execute(_)) {
            self.started = self.now();
        }
        match request {
            Request::Query(query) => self.simple(&query.query)?,
            Request::Parse(parse) => self.prepare(parse)?,
            Request::Bind(bind) => self.bind(bind)?,
            Request::Describe(describe) => {
                let name = describe.name.unwrap_or_default();
                if describe.target_type == TARGET_TYPE_BYTE_STATEMENT {
                    self.describe_statement(&name)?;
                } else if !self.describe_portal(&name)? {
                    self.writer.put(NoData::new());
                }
            }
            Request::Execute(execute) => {
                let limit = match usize::try_from(execute.max_rows) {
                    Ok(rows @ 1..) => rows,
                    _ => usize::MAX,
                };
                self.execute(&execute.name.unwrap_or_default(), limit)?;
            }
            Request::Close(close) => {
                let name = close.name.unwrap_or_default();
                if close.target_type == TARGET_TYPE_BYTE_STATEMENT {
                    self.statements.remove(&name);
                } else {
                    self.portals.close(Some(&name));
                }
                self.writer.put(CloseComplete::new());
            }
            _ => {
                return Err(Fault::new(
                    PROTOCOL,
                    "this message has no place after logging in",
                ));
            }
        }
        Ok(())
    }

    fn simple(&mut self, text: &str) -> Result<()> {
        let commands = script::commands(text)?;
        if commands.is_empty() {
            self.writer.put(EmptyQueryResponse::new());
        }
        for command in commands {
            self.open("", command, Vec::new(), Formats::default())?;
            self.describe_portal("")?;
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
        self.statements
            .insert(name, Prepared::new(&parse.query, &parse.type_oids)?);
        self.writer.put(ParseComplete::new());
        Ok(())
    }

    fn statement(&self, name: &str) -> Result<&Prepared> {
        self.statements
            .get(name)
            .ok_or_else(|| Fault::new("26000", format!("there is no prepared statement {name:?}")))
    }

    /// Settles the types of a statement's parameters, and gives its columns if it has any.
    fn settle(&mut self, name: &str) -> Result<Option<Vec<Column>>> {
        let mut prepared = copy(self.statement(name)?);
        if let Command::Fetch(cursor, _) = &prepared.command {
            return Ok(self
                .portals
                .cursor_columns(cursor)
                .ok()
                .map(<[Column]>::to_vec));
        }
        let session = self.transaction.session();
        let columns = prepared.describe(session.zone, |statement, parameters| {
            Planned::new(
                &self.pin()?,
                session,
                statement,
                Naming::Postgres,
                parameters,
            )
        })?;
        prepared.promised = columns.as_deref().map(oids);
        self.statements.insert(name.to_owned(), prepared);
        Ok(columns)
    }

    fn describe_statement(&mut self, name: &str) -> Result<()> {
        let columns = self.settle(name)?;
        let parameters = self.statement(name)?.oids.clone();
        self.writer.put(ParameterDescription::new(parameters));
        match columns {
            Some(columns) => self.writer.put(description(&columns, &Formats::default())),
            None => self.writer.put(NoData::new()),
        }
        Ok(())
    }

    fn bind(&mut self, bind: Bind) -> Result<()> {
        let name = bind.statement_name.unwrap_or_default();
        let portal = bind.portal_name.unwrap_or_default();
        let formats = Formats(bind.parameter_format_codes);
        let mut arguments = self
            .statement(&name)?
            .arguments(&bind.parameters, &formats)?;
        // Unlike text, binary cannot wait to take its type from where it stands.
        let needs_type =
            |given: &Argument| given.is_binary && given.bytes.is_some() && is_open(given.oid);
        if arguments.iter().any(needs_type) {
            self.settle(&name)?;
            arguments = self
                .statement(&name)?
                .arguments(&bind.parameters, &formats)?;
        }
        let Prepared {
            command, promised, ..
        } = copy(self.statement(&name)?);
        self.open(
            &portal,
            command,
            arguments,
            Formats(bind.result_column_format_codes),
        )?;
        if promised.is_some() && promised != self.portals.columns(&portal)?.map(oids) {
            return Err(Fault::new(
                UNSUPPORTED,
                "cached plan must not change result type: the columns have changed; prepare it again",
            ));
        }
        self.writer.put(BindComplete::new());
        Ok(())
    }

    /// Says whether it has rows to describe.
    fn describe_portal(&mut self, name: &str) -> Result<bool> {
        let Some(columns) = self.portals.columns(name)? else {
            return Ok(false);
        };
        let formats = &self.portals.get(name)?.formats;
        self.writer.put(description(columns, formats));
        Ok(true)
    }
}
