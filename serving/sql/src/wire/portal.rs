//! Statements that have their parameters, and cursors, by name.

use std::collections::HashMap;

use weir_model::time::Zone;

use super::commands::{Command, Reply};
use super::parameters::Argument;
use super::results::{Formats, Results};
use super::writer::MessageWriter;
use crate::execute::Column;
use crate::fault::{Fault, Result, TOO_MUCH};

const MAX_PORTALS: usize = 16;

pub enum Task {
    Results(Box<Results>, Reply),
    Command(Command, Vec<Argument>),
}

pub struct Portal {
    pub task: Task,
    pub formats: Formats,
}

#[derive(Default)]
pub struct Portals(HashMap<String, Portal>);

impl Portals {
    /// Closes the portal of this name first, so that the two never hold memory at once.
    pub fn make_room(&mut self, name: &str) -> Result<()> {
        self.close(Some(name));
        if self.0.len() >= MAX_PORTALS && !name.is_empty() {
            return Err(Fault::new(
                TOO_MUCH,
                format!("a connection has at most {MAX_PORTALS} open results; close some"),
            ));
        }
        Ok(())
    }

    pub fn insert(&mut self, name: &str, portal: Portal) {
        self.0.insert(name.to_owned(), portal);
    }

    /// Without a name, all of them.
    pub fn close(&mut self, name: Option<&str>) {
        self.0
            .retain(|other, _| name.is_some_and(|name| name != other));
    }

    pub fn get(&self, name: &str) -> Result<&Portal> {
        self.0.get(name).ok_or_else(|| no_portal(name))
    }

    pub fn get_mut(&mut self, name: &str) -> Result<&mut Portal> {
        self.0.get_mut(name).ok_or_else(|| no_portal(name))
    }

    /// The columns of the rows that a portal gives, if it gives any.
    pub fn columns(&self, name: &str) -> Result<Option<&[Column]>> {
        match &self.get(name)?.task {
            Task::Results(_, Reply::Copy(_)) => Ok(None),
            Task::Results(results, _) => Ok(Some(&results.columns)),
            Task::Command(Command::Fetch(cursor, _), _) => self.cursor_columns(cursor).map(Some),
            Task::Command(..) => Ok(None),
        }
    }

    pub fn cursor_columns(&self, cursor: &str) -> Result<&[Column]> {
        match &self.get(cursor)?.task {
            Task::Results(results, _) => Ok(&results.columns),
            Task::Command(..) => Err(no_portal(cursor)),
        }
    }

    /// Sends at most `limit` rows of a cursor, and gives how many.
    pub fn fetch(
        &mut self,
        cursor: &str,
        limit: usize,
        formats: &Formats,
        zone: Zone,
        writer: &mut MessageWriter,
    ) -> Result<usize> {
        match &mut self.get_mut(cursor)?.task {
            Task::Results(results, _) => results.send(limit, formats, zone, writer),
            Task::Command(..) => Err(no_portal(cursor)),
        }
    }
}

fn no_portal(name: &str) -> Fault {
    Fault::new(
        "34000",
        format!("there is no cursor {name:?}; one lasts only until its transaction ends"),
    )
}
