//! Opens a portal for a command, and runs it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pgwire::messages::extendedquery::PortalSuspended;
use pgwire::messages::response::{EmptyQueryResponse, TransactionStatus};
use sqlparser::ast::Statement;
use weir_query::Snapshot;

use super::Connection;
use crate::execute::Planned;
use crate::fault::{Fault, Result};
use crate::host;
use crate::names::Naming;
use crate::walk::copy;
use crate::wire::commands::{Command, Reply};
use crate::wire::parameters::{self, Argument};
use crate::wire::portal::{Portal, Task};
use crate::wire::results::{Formats, Results};
use crate::wire::{self, set_config};

impl Connection {
    pub(super) fn pin(&self) -> Result<Arc<Snapshot>> {
        let queries = &self.registration.server.queries;
        let signals = self.registration.signals.clone();
        let timeout = self.transaction.session().timeout;
        let deadline = timeout.and_then(|limit| self.started.checked_add(limit));
        let timer = queries.clone();
        let abandoned = move || {
            signals.gone.load(Relaxed)
                || signals.cancelled.load(Relaxed)
                || deadline.is_some_and(|end| timer.clock().instant() > end)
        };
        let snapshot = Arc::new(queries.pin(&self.registration.caller, abandoned));
        snapshot.check()?;
        Ok(snapshot)
    }

    fn start(&mut self, statement: &mut Statement, arguments: &[Argument]) -> Result<Results> {
        let snapshot = self.pin()?;
        let context = host::context(&snapshot, self.transaction.session());
        let parameters = parameters::read_all(arguments, &context)?;
        set_config::apply(statement, &parameters, &mut self.transaction)?;
        let session = self.transaction.session();
        let planned = Planned::new(&snapshot, session, statement, Naming::Postgres, &parameters)?;
        Ok(Results::new(planned.start()?))
    }

    pub(super) fn open(
        &mut self,
        name: &str,
        command: Command,
        arguments: Vec<Argument>,
        formats: Formats,
    ) -> Result<()> {
        let recovers = matches!(
            command,
            Command::Commit | Command::Rollback | Command::RollbackTo(_) | Command::Empty
        );
        if self.transaction.status() == TransactionStatus::Error && !recovers {
            return Err(Fault::new(
                "25P02",
                "an earlier statement of this transaction failed; send ROLLBACK",
            ));
        }
        self.portals.make_room(name)?;
        let task = match command {
            Command::Query(mut statement, reply) => {
                Task::Results(Box::new(self.start(&mut statement, &arguments)?), reply)
            }
            other => Task::Command(other, arguments),
        };
        self.portals.insert(name, Portal { task, formats });
        Ok(())
    }

    pub(super) fn execute(&mut self, name: &str, limit: usize) -> Result<()> {
        let zone = self.transaction.session().zone;
        let Portal { task, formats } = self.portals.get_mut(name)?;
        match task {
            Task::Results(results, Reply::Copy(options)) => {
                let sent = wire::copy::send(results, options, zone, &mut self.writer)?;
                self.writer.complete(format!("COPY {sent}"));
            }
            Task::Results(results, reply) => {
                match results.send(limit, formats, zone, &mut self.writer)? {
                    sent if sent == limit => self.writer.put(PortalSuspended::new()),
                    _ if matches!(reply, Reply::Show) => self.writer.complete("SHOW"),
                    sent => self.writer.complete(format!("SELECT {sent}")),
                }
            }
            Task::Command(Command::Empty, _) => self.writer.put(EmptyQueryResponse::new()),
            Task::Command(command, arguments) => {
                let command = copy::<Command>(command);
                let arguments = arguments.clone();
                let formats = formats.clone();
                let tag = self.run_command(command, arguments, &formats)?;
                self.writer.complete(tag);
            }
        }
        Ok(())
    }

    /// Gives the command's tag.
    fn run_command(
        &mut self,
        command: Command,
        arguments: Vec<Argument>,
        formats: &Formats,
    ) -> Result<String> {
        let tag = match command {
            Command::Begin => {
                self.transaction.begin();
                "BEGIN"
            }
            Command::Commit => {
                self.portals.close(None);
                self.transaction.commit()
            }
            Command::Rollback => {
                self.portals.close(None);
                self.transaction.roll_back();
                "ROLLBACK"
            }
            Command::Savepoint(name) => {
                self.transaction.save(name)?;
                "SAVEPOINT"
            }
            Command::Release(name) => {
                self.transaction.release(&name)?;
                "RELEASE"
            }
            Command::RollbackTo(name) => {
                self.transaction.roll_back_to(&name)?;
                "ROLLBACK"
            }
            Command::Set(change, tag) => {
                self.transaction.change(&change)?;
                tag
            }
            Command::ResetAll => {
                self.transaction.reset_all();
                "RESET"
            }
            Command::DiscardAll => {
                self.transaction.reset_all();
                self.statements.retain(|name, _| name.is_empty());
                self.portals.close(None);
                "DISCARD ALL"
            }
            Command::Deallocate(Some(name)) => {
                self.statements.remove(&name);
                "DEALLOCATE"
            }
            Command::Deallocate(None) => {
                self.statements.clear();
                "DEALLOCATE ALL"
            }
            Command::Declare(name, query) => {
                let query = Command::Query(query, Reply::Select);
                self.open(&name, query, arguments, Formats::default())?;
                "DECLARE CURSOR"
            }
            Command::Fetch(cursor, limit) => {
                let zone = self.transaction.session().zone;
                let sent = self
                    .portals
                    .fetch(&cursor, limit, formats, zone, &mut self.writer)?;
                return Ok(format!("FETCH {sent}"));
            }
            Command::Close(name) => {
                self.portals.close(name.as_deref());
                "CLOSE CURSOR"
            }
            Command::Inert(tag) => tag,
            Command::Empty | Command::Query(..) => unreachable!("these have portals of their own"),
        };
        Ok(tag.to_owned())
    }
}
