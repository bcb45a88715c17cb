//! The step from one catalog version to the next. A plan holds a version that has passed every check.

use std::collections::BTreeSet;

use weir_model::tags::check_name;
use weir_rules::Target;

use crate::definitions::remove;
use crate::error::Checked;
use crate::{
    Action, Attachment, Catalog, Change, DefinitionKind, Definitions, Edit, Error, Holdings,
    Result, Token,
};

#[derive(Debug)]
pub struct Plan {
    /// `None` if nothing changes.
    pub next: Option<Catalog>,
    pub edits: Vec<Edit>,
}

impl Catalog {
    /// Replaces each definition that `given` names, and removes nothing.
    pub fn apply(&self, given: Definitions) -> Result<Plan> {
        let mut next = self.definitions.clone();
        let edits = next.merge(given);
        Ok(self.plan(next, self.holdings.clone(), edits)?)
    }

    /// Removes a definition or a token. Stored readings stay.
    pub fn remove(&self, kind: DefinitionKind, name: &str) -> Result<Plan> {
        let mut next = self.definitions.clone();
        let mut holdings = self.holdings.clone();
        match kind {
            DefinitionKind::Token => remove("token", name, &mut holdings.tokens)?,
            _ => next.remove(kind, name)?,
        }
        if kind == DefinitionKind::Dataset {
            self.check_dataset_removal(name)?;
        }
        let edit = Edit {
            kind,
            name: name.to_owned(),
            action: Action::Removed,
        };
        self.plan(next, holdings, vec![edit]).map_err(|fault| {
            let path = fault.path();
            Error::Invalid(format!(
                "{name:?} is still named by {path}; change that first"
            ))
        })
    }

    fn check_dataset_removal(&self, name: &str) -> Result<()> {
        if let Some(project) = &self.definitions.datasets[name].project {
            for (policy_name, policy) in &self.definitions.policies {
                let selects_project = policy
                    .select
                    .as_ref()
                    .is_some_and(|scope| scope.project.contains(project));
                if selects_project && !policy.deny.is_empty() {
                    return Err(Error::Invalid(format!(
                        "its readings would stay, outside the project that policy {policy_name:?} denies; take it out of that project first"
                    )));
                }
            }
        }
        for (source_name, source) in &self.definitions.sources {
            if source.rules.dataset.as_deref() == Some(name) {
                return Err(Error::Invalid(format!(
                    "source {source_name:?} feeds dataset {name:?}; remove the source first"
                )));
            }
        }
        Ok(())
    }

    pub fn add_token(&self, name: &str, token: Token) -> Result<Plan> {
        let mut holdings = self.holdings.clone();
        check_name("token", name).map_err(|fault| Error::Invalid(fault.to_string()))?;
        if holdings.tokens.insert(name.to_owned(), token).is_some() {
            return Err(Error::Conflict(format!(
                "there is already a token {name:?}; revoke it, or choose another name"
            )));
        }
        let edit = Edit {
            kind: DefinitionKind::Token,
            name: name.to_owned(),
            action: Action::Created,
        };
        Ok(self.plan(self.definitions.clone(), holdings, vec![edit])?)
    }

    /// Puts `new`, or nothing, in place of the file whose object is `old`.
    pub fn swap_attachment(
        &self,
        dataset: &str,
        file: &str,
        old: Option<&str>,
        new: Option<Attachment>,
    ) -> Result<Plan> {
        let present = self.attachment(dataset, file);
        if present.map(|found| found.object.as_str()) != old {
            return Err(Error::Conflict(format!(
                "{file:?} has been changed by someone else meanwhile; look at it, and try again"
            )));
        }
        let mut holdings = self.holdings.clone();
        let files = holdings.attachments.entry(dataset.to_owned()).or_default();
        let action = match new {
            Some(new) => files
                .insert(file.to_owned(), new)
                .map_or(Action::Created, |_| Action::Updated),
            None => files
                .remove(file)
                .map_or(Action::Unchanged, |_| Action::Removed),
        };
        holdings.attachments.retain(|_, files| !files.is_empty());
        let edit = Edit {
            kind: DefinitionKind::Attachment,
            name: format!("{dataset}/{file}"),
            action,
        };
        Ok(self.plan(self.definitions.clone(), holdings, vec![edit])?)
    }

    fn plan(&self, next: Definitions, holdings: Holdings, edits: Vec<Edit>) -> Checked<Plan> {
        if next == self.definitions && holdings == self.holdings {
            return Ok(Plan { next: None, edits });
        }
        let changed = edits.iter().filter(|edit| edit.action != Action::Unchanged);
        let change = Change {
            edits: changed.cloned().collect(),
            ..Change::default()
        };
        let next = Some(self.successor(next, holdings, change)?);
        Ok(Plan { next, edits })
    }

    /// The datasets whose past messages `next` would turn into other readings than this version did.
    ///
    /// `None` stands for any dataset: a source whose measurements name its datasets has changed.
    pub fn remapped_by(&self, next: &Catalog) -> BTreeSet<Option<String>> {
        let mut datasets = BTreeSet::new();
        for (name, new) in &next.definitions.sources {
            if let Some(old) = self.definitions.sources.get(name)
                && old.rules != new.rules
            {
                datasets.extend([old.rules.dataset.clone(), new.rules.dataset.clone()]);
            }
        }
        for (one, other) in [(self, next), (next, self)] {
            for (dataset, fields) in &one.rules.targets {
                let retyped = fields.iter().any(|(field, target)| {
                    let counterpart = other.rules.target(dataset, field).cloned();
                    is_retyped(target, &counterpart.unwrap_or_default())
                });
                if retyped {
                    datasets.insert(Some(dataset.clone()));
                }
            }
        }
        datasets
    }
}

/// Whether readings that were stored for one target cannot be converted to the other.
fn is_retyped(one: &Target, other: &Target) -> bool {
    let units = one.unit.as_ref().zip(other.unit.as_ref());
    let units_clash = units.is_some_and(|(from, to)| from.conversion_to(to).is_err());
    units_clash || one.value_type != other.value_type
}
