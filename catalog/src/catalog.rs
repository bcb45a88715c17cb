//! One checked version of the catalog, and the plan that leads from it to the next.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_core::pipeline::{Mapping, Rulebook};
use weir_core::tags::{SeriesKey, check_name};
use weir_core::time::{Nanos, Zone};
use weir_core::unit::conversion;

use crate::bindings::Bindings;
use crate::definitions::{known, remove};
use crate::graph::Graph;
use crate::{
    Attachment, Dataset, DefinitionKind, Definitions, Error, Field, Point, Policy, Result, Source, Token,
};

#[derive(Debug)]
pub struct Catalog {
    pub definitions: Definitions,
    pub holdings: Holdings,
    /// How this version came to be.
    pub change: Change,
    pub rules: Rulebook,
    first_units: Units,
    bindings: BTreeMap<String, Arc<Bindings>>,
    /// For the datasets without points.
    unbound: Arc<Bindings>,
}

/// What is versioned with the definitions, and is in no definitions file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Holdings {
    pub tokens: BTreeMap<String, Token>,
    /// By dataset and file name.
    pub attachments: BTreeMap<String, BTreeMap<String, Attachment>>,
}

/// An entry of the audit log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Change {
    pub time: Nanos,
    pub by: String,
    pub edits: Vec<Edit>,
}

/// By dataset and field.
type Units = BTreeMap<String, BTreeMap<String, String>>;

#[derive(Serialize, Deserialize)]
struct Stored<D> {
    definitions: D,
    holdings: Holdings,
    change: Change,
    first_units: Units,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Created,
    Updated,
    Unchanged,
    Removed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Edit {
    pub kind: DefinitionKind,
    pub name: String,
    pub action: Action,
}

#[derive(Debug)]
pub struct Plan {
    /// `None` if nothing changes.
    pub next: Option<Catalog>,
    pub edits: Vec<Edit>,
}

impl Catalog {
    /// Version 0.
    pub fn empty(max_json_depth: usize) -> Catalog {
        Catalog {
            definitions: Definitions::default(),
            rules: Rulebook { max_json_depth, ..Rulebook::default() },
            first_units: Units::new(),
            holdings: Holdings::default(),
            change: Change::default(),
            bindings: BTreeMap::new(),
            unbound: Arc::default(),
        }
    }

    fn new(version: u64, stored: Stored<Definitions>, max_json_depth: usize) -> Result<Catalog> {
        let Stored { definitions, holdings, change, first_units: earlier_units } = stored;
        check_the_rest(&definitions, &holdings).map_err(Error::Invalid)?;
        let mut rules = Rulebook { version, max_json_depth, ..Rulebook::default() };
        for (name, dataset) in &definitions.datasets {
            let targets =
                dataset.targets().map_err(|fault| Error::Invalid(format!("datasets.{name}.{fault}")))?;
            rules.targets.insert(name.clone(), targets.into_iter().collect());
            let listed = dataset
                .tag_values
                .iter()
                .map(|(tag, values)| (tag.clone(), values.iter().cloned().collect()));
            rules.tag_values.insert(name.clone(), listed.collect());
        }
        let first_unit = |dataset: &str, field: &str| earlier_units.get(dataset)?.get(field).cloned();
        // A source that gives a field the unit it began with goes first, so that adding another changes nothing.
        let mut sources: Vec<_> = definitions.sources.iter().collect();
        sources.sort_by_key(|(_, Source { rules, .. })| {
            let dataset = rules.dataset.as_deref().unwrap_or("");
            !rules
                .fields
                .iter()
                .any(|(field, rule)| rule.unit.is_some() && rule.unit == first_unit(dataset, field))
        });
        for (name, source) in sources {
            add_source(&mut rules, name, source)
                .map_err(|fault| Error::Invalid(format!("sources.{name}.{fault}")))?;
        }
        let mut first_units = Units::new();
        for (dataset, fields) in &rules.targets {
            for (field, unit) in
                fields.iter().filter_map(|(field, target)| Some((field, target.unit.as_ref()?)))
            {
                let first = first_unit(dataset, field).filter(|first| conversion(first, unit.name()).is_ok());
                first_units
                    .entry(dataset.clone())
                    .or_default()
                    .insert(field.clone(), first.unwrap_or_else(|| unit.name().to_owned()));
            }
        }
        let (bindings, unbound) = bind(&definitions, &rules).map_err(Error::Invalid)?;
        Ok(Catalog {
            definitions,
            holdings,
            change,
            rules,
            first_units,
            bindings,
            unbound: Arc::new(unbound),
        })
    }

    pub fn to_stored(&self) -> serde_json::Value {
        let (holdings, change, first_units) =
            (self.holdings.clone(), self.change.clone(), self.first_units.clone());
        serde_json::json!(Stored { definitions: &self.definitions, holdings, change, first_units })
    }

    pub fn from_stored(version: u64, json: serde_json::Value, max_json_depth: usize) -> Result<Catalog> {
        let unknown = |fault| Error::Invalid(format!("catalog version {version} cannot be read: {fault}"));
        let Stored { definitions, holdings, change, first_units } =
            serde_json::from_value(json).map_err(unknown)?;
        let definitions = Definitions::from_json(definitions)?;
        Catalog::new(version, Stored { definitions, holdings, change, first_units }, max_json_depth)
    }

    /// The unit that a field was first given, which readings from before then are taken to be in.
    pub fn first_unit(&self, dataset: &str, field: &str) -> Option<&str> {
        self.first_units.get(dataset)?.get(field).map(String::as_str)
    }

    pub fn version(&self) -> u64 {
        self.rules.version
    }

    pub fn field(&self, dataset: &str, field: &str) -> Option<&Field> {
        self.definitions.datasets.get(dataset)?.fields.get(field)
    }

    pub fn zone(&self, dataset: &str) -> Zone {
        self.definitions.datasets.get(dataset).and_then(Dataset::zone).unwrap_or(Zone::UTC)
    }

    /// The datasets that a definition names, as its own or as a source's.
    pub fn datasets(&self) -> impl Iterator<Item = &str> {
        let fed = self.definitions.sources.values().filter_map(|source| source.rules.dataset.as_deref());
        self.definitions.datasets.keys().map(String::as_str).chain(fed)
    }

    pub fn alert(&self, name: &str) -> Result<&crate::Alert> {
        known("alert", name, &self.definitions.alerts).map_err(Error::NotFound)
    }

    pub fn source(&self, name: &str) -> Result<&Source> {
        known("source", name, &self.definitions.sources).map_err(Error::NotFound)
    }

    /// With dates read in UTC. Each dataset's bindings have it in that dataset's zone.
    pub fn graph(&self) -> &Graph {
        &self.unbound.graph
    }

    pub fn bindings(&self, dataset: &str) -> &Arc<Bindings> {
        self.bindings.get(dataset).unwrap_or(&self.unbound)
    }

    pub(crate) fn bound_datasets(&self) -> impl Iterator<Item = &str> {
        self.bindings.keys().map(String::as_str)
    }

    /// What is declared of a series, by its field and its points.
    pub fn settings(&self, dataset: &str, key: &SeriesKey) -> Cow<'_, Field> {
        self.bindings(dataset)
            .settings(key, self.field(dataset, &key.field).map_or_else(Cow::default, Cow::Borrowed))
    }

    /// Replaces each definition that `given` names, and removes nothing.
    pub fn apply(&self, given: Definitions) -> Result<Plan> {
        let mut next = self.definitions.clone();
        let edits = next.merge(given);
        self.plan(next, self.holdings.clone(), edits)
    }

    /// Removes a definition or a token. Stored readings stay.
    pub fn remove(&self, kind: DefinitionKind, name: &str) -> Result<Plan> {
        let (mut next, mut holdings) = (self.definitions.clone(), self.holdings.clone());
        match kind {
            DefinitionKind::Token => remove("token", name, &mut holdings.tokens),
            _ => next.remove(kind, name),
        }
        .map_err(Error::NotFound)?;
        let project = self
            .definitions
            .datasets
            .get(name)
            .filter(|_| kind == DefinitionKind::Dataset)
            .and_then(|it| it.project.as_ref());
        let guards = |(_, policy): &(_, &Policy)| {
            !policy.deny.is_empty()
                && policy.select.as_ref().zip(project).is_some_and(|(scope, it)| scope.project.contains(it))
        };
        if let Some((policy, _)) = next.policies.iter().find(guards) {
            return Err(Error::Invalid(format!(
                "its readings would stay, outside the project that policy {policy:?} denies; take it out of that project first"
            )));
        }
        let feeds = |(_, source): &(_, &Source)| source.rules.dataset.as_deref() == Some(name);
        if let Some((source, _)) = next.sources.iter().find(feeds).filter(|_| kind == DefinitionKind::Dataset)
        {
            return Err(Error::Invalid(format!(
                "source {source:?} feeds dataset {name:?}; remove the source first"
            )));
        }
        self.plan(next, holdings, vec![Edit { kind, name: name.to_owned(), action: Action::Removed }])
            .map_err(|fault| {
                let user = fault.to_string();
                Error::Invalid(format!(
                    "{name:?} is still named by {}; change that first",
                    user.split(": ").next().unwrap_or("")
                ))
            })
    }

    pub fn add_token(&self, name: &str, token: Token) -> Result<Plan> {
        let mut holdings = self.holdings.clone();
        check_name("token", name).map_err(Error::Invalid)?;
        if holdings.tokens.insert(name.to_owned(), token).is_some() {
            return Err(Error::Conflict(format!(
                "there is already a token {name:?}; revoke it, or choose another name"
            )));
        }
        let edit = Edit { kind: DefinitionKind::Token, name: name.to_owned(), action: Action::Created };
        self.plan(self.definitions.clone(), holdings, vec![edit])
    }

    pub fn attachment(&self, dataset: &str, file: &str) -> Option<&Attachment> {
        self.holdings.attachments.get(dataset)?.get(file)
    }

    /// Puts `new`, or nothing, in place of the file whose object is `old`.
    pub fn swap_attachment(
        &self,
        dataset: &str,
        file: &str,
        old: Option<&str>,
        new: Option<Attachment>,
    ) -> Result<Plan> {
        if self.attachment(dataset, file).map(|found| found.object.as_str()) != old {
            return Err(Error::Conflict(format!(
                "{file:?} has been changed by someone else meanwhile; look at it, and try again"
            )));
        }
        let mut holdings = self.holdings.clone();
        let files = holdings.attachments.entry(dataset.to_owned()).or_default();
        let action = match new {
            Some(new) => files.insert(file.to_owned(), new).map_or(Action::Created, |_| Action::Updated),
            None => files.remove(file).map_or(Action::Unchanged, |_| Action::Removed),
        };
        holdings.attachments.retain(|_, files| !files.is_empty());
        let edit = Edit { kind: DefinitionKind::Attachment, name: format!("{dataset}/{file}"), action };
        self.plan(self.definitions.clone(), holdings, vec![edit])
    }

    fn plan(&self, next: Definitions, holdings: Holdings, edits: Vec<Edit>) -> Result<Plan> {
        let next = (next != self.definitions || holdings != self.holdings).then(|| {
            let edits = edits.iter().filter(|edit| edit.action != Action::Unchanged).cloned().collect();
            let change = Change { edits, ..Change::default() };
            let stored =
                Stored { definitions: next, holdings, change, first_units: self.first_units.clone() };
            Catalog::new(self.version() + 1, stored, self.rules.max_json_depth)
        });
        Ok(Plan { next: next.transpose()?, edits })
    }

    /// The datasets whose past messages `next` would turn into other readings than this version did.
    ///
    /// `None` stands for any dataset: a source whose measurements name its datasets has changed.
    pub fn remapped_by(&self, next: &Catalog) -> BTreeSet<Option<String>> {
        let mut datasets = BTreeSet::new();
        for (name, new) in &next.definitions.sources {
            if let Some(old) = self.definitions.sources.get(name).filter(|old| old.rules != new.rules) {
                datasets.extend([old.rules.dataset.clone(), new.rules.dataset.clone()]);
            }
        }
        for (one, other) in [(self, next), (next, self)] {
            for (dataset, fields) in &one.rules.targets {
                let retyped = fields.iter().any(|(field, target)| {
                    let counterpart = other.rules.target(dataset, field).cloned().unwrap_or_default();
                    let clash = target
                        .unit
                        .as_ref()
                        .zip(counterpart.unit)
                        .is_some_and(|(a, b)| a.conversion_to(&b).is_err());
                    clash || target.value_type != counterpart.value_type
                });
                datasets.extend(retyped.then(|| Some(dataset.clone())));
            }
        }
        datasets
    }
}

/// Checks what has no part in the pipeline.
fn check_the_rest(definitions: &Definitions, holdings: &Holdings) -> Result<(), String> {
    fn each<T>(
        section: &str,
        all: &BTreeMap<String, T>,
        check: impl Fn(&T) -> Result<(), String>,
    ) -> Result<(), String> {
        all.iter().try_for_each(|(name, one)| check(one).map_err(|fault| format!("{section}.{name}.{fault}")))
    }
    definitions.names().try_for_each(|(what, name)| check_name(&what.to_lowercase(), name))?;
    each("entities", &definitions.entities, |entity| entity.check())?;
    each("datasets", &definitions.datasets, |dataset| crate::Publish::check(&dataset.publish))?;
    each("views", &definitions.views, |view| view.check())?;
    if let Some(name) = definitions.views.keys().find(|name| definitions.datasets.contains_key(*name)) {
        return Err(format!(
            "views.{name}: a dataset has this name, and both would be tables in SQL; rename the view"
        ));
    }
    each("collections", &definitions.collections, |collection| collection.check())?;
    each("alerts", &definitions.alerts, |alert| alert.check())?;
    each("queries", &definitions.queries, |query| query.check())?;
    each("users", &definitions.users, |user| user.check())?;
    each("policies", &definitions.policies, |policy| policy.check(definitions))?;
    holdings.tokens.iter().try_for_each(|(name, token)| {
        token.check(definitions).map_err(|fault| format!("token {name}: {fault}"))
    })
}

/// The bindings of each dataset that has points, and those of any other.
fn bind(
    definitions: &Definitions,
    rules: &Rulebook,
) -> Result<(BTreeMap<String, Arc<Bindings>>, Bindings), String> {
    let utc = Arc::new(Graph::new(&definitions.entities, Zone::UTC)?);
    let mut points: BTreeMap<&String, Vec<(&String, &Point)>> = BTreeMap::new();
    for (name, point) in &definitions.points {
        utc.edges(&point.entity, Zone::UTC).map_err(|fault| format!("points.{name}.entity: {fault}"))?;
        match &point.dataset {
            Some(dataset) => points.entry(dataset).or_default().push((name, point)),
            None if point.field.is_some() || !point.tags.is_empty() => {
                return Err(format!("points.{name}: it has a field or tags and no dataset; add dataset"));
            }
            None => {}
        }
    }
    let (mut graphs, mut bindings) = (HashMap::from([(Zone::UTC, utc.clone())]), BTreeMap::new());
    for (name, points) in points {
        let dataset = definitions.datasets.get(name);
        let graph = match graphs.entry(dataset.and_then(Dataset::zone).unwrap_or(Zone::UTC)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => {
                let graph = Graph::new(&definitions.entities, *new.key())?;
                new.insert(Arc::new(graph)).clone()
            }
        };
        bindings.insert(name.clone(), Arc::new(Bindings::new(graph, (name, dataset), &points, rules)?));
    }
    Ok((bindings, Bindings::unbound(utc)))
}

fn add_source(rules: &mut Rulebook, name: &str, source: &Source) -> Result<(), String> {
    source.check_feed()?;
    let mapping = Mapping::compile(&source.rules)?;
    if let Some(dataset) = &mapping.dataset {
        for (field, unit) in mapping.units() {
            // A field without a unit of its own takes that of the first source to give one.
            let target =
                rules.targets.entry(dataset.clone()).or_default().entry(field.to_owned()).or_default();
            let stored = target.unit.get_or_insert_with(|| unit.clone());
            unit.conversion_to(stored).map_err(|fault| {
                format!(
                    "fields.{field}.unit: dataset {dataset:?} keeps this field in {}, and {fault}",
                    stored.name()
                )
            })?;
        }
    }
    rules.sources.insert(name.to_owned(), Arc::new(mapping));
    Ok(())
}
