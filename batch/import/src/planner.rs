//! The definitions that follow from the user's choices and from the files. No existing source is changed.

use std::collections::BTreeSet;

use serde_json::Value;
use weir_catalog::{Catalog, Dataset, Definitions, Feed, Field, Kind, Source};
use weir_model::suggest::remedy;
use weir_model::time::Nanos;
use weir_pipeline::ReadError;
use weir_pipeline::read::Content;
use weir_rules::{CleanRule, Format, GridRule, Rules};

use crate::infer::{self, Findings, InferError, lines};
use crate::join::{Candidate, join_or_infer};
use crate::overlay::{Overlay, Unnamed};
use crate::patterns::{self, FileField};
use crate::{Choices, Error, FileError, Plan, Result};

/// What the source of line protocol is called when it feeds a dataset for each measurement.
const LINES_SOURCE: &str = "lines";

/// The definitions of one import, gathered file by file.
pub struct Planner<'a> {
    choices: &'a Choices,
    catalog: &'a Catalog,
    /// `None` if each measurement is a dataset.
    pub dataset: Option<String>,
    /// The sources of the dataset's imports, the most recently used first.
    pub used_sources: Vec<String>,
    pub definitions: Definitions,
    pub grid: Option<GridRule>,
    /// The fields that the files are known to give, and whether they may give others.
    fields: BTreeSet<String>,
    is_open: bool,
    /// The patterns of `--kind` and `--unit` that some field has matched.
    matched: BTreeSet<&'a str>,
}

impl<'a> Planner<'a> {
    /// `exists` says whether a dataset has readings already.
    pub fn new(
        choices: &'a Choices,
        catalog: &'a Catalog,
        exists: impl Fn(&str) -> bool,
    ) -> Result<Planner<'a>> {
        choices.check_names()?;
        let mut planner = Planner {
            choices,
            catalog,
            dataset: choices.dataset.clone(),
            used_sources: Vec::new(),
            definitions: Definitions::default(),
            grid: choices.grid_rule(catalog)?,
            fields: BTreeSet::new(),
            is_open: false,
            matched: BTreeSet::new(),
        };
        if let (None, Some(source)) = (&choices.dataset, planner.named_source()) {
            planner.dataset.clone_from(&source.rules.dataset);
        }
        if let Some(dataset) = planner.dataset.clone() {
            planner.define_dataset(&dataset, exists(&dataset));
        }
        Ok(planner)
    }

    /// Defines a dataset that has no definition. A new one takes the zone that the user gave.
    pub fn define_dataset(&mut self, name: &str, exists: bool) {
        if !self.catalog.definitions.datasets.contains_key(name) {
            let definitions = &mut self.definitions.datasets;
            definitions.entry(name.to_owned()).or_insert(Dataset {
                timezone: self.choices.timezone.clone().filter(|_| !exists),
                ..Dataset::default()
            });
        }
    }

    fn named_source(&self) -> Option<&'a Source> {
        self.catalog.source(self.choices.source.as_ref()?).ok()
    }

    fn overlay<'f>(&'f self, content: Content<'f>, arrival: Nanos) -> Overlay<'f> {
        let dataset = self.dataset.as_deref();
        let defined = dataset.and_then(|name| self.catalog.definitions.datasets.get(name));
        let of_dataset = defined.and_then(|dataset| dataset.timezone.as_deref());
        Overlay {
            choices: self.choices,
            dataset,
            zone: self.choices.timezone.as_deref().or(of_dataset),
            content,
            arrival,
        }
    }

    /// The sources that a file may join, in the order to try them.
    fn candidates(&self) -> Vec<Candidate<'_>> {
        if self.choices.source.is_some() {
            return Vec::new();
        }
        let sources = &self.catalog.definitions.sources;
        let used = self.used_sources.iter();
        let used = used.filter_map(|name| sources.get_key_value(name));
        let others = sources.iter().filter(|(name, source)| {
            let is_plain = source.feed == Feed::default() && source.rules.dataset.is_some();
            is_plain && !self.used_sources.contains(name)
        });
        let mut candidates = Vec::new();
        for (name, source) in used.chain(others) {
            let may_be_joined = !matches!(source.rules.format, Format::Grid | Format::Sql);
            if source.rules.dataset == self.dataset && may_be_joined {
                candidates.push(Candidate {
                    name,
                    saved: &source.rules,
                    is_used: self.used_sources.contains(name),
                });
            }
        }
        candidates
    }

    /// How to read one file. With `is_optional`, it fails if it holds no readings, whatever its source.
    pub fn plan(
        &self,
        content: Content,
        arrival: Nanos,
        is_optional: bool,
    ) -> Result<Plan, FileError> {
        if let Some(result) = &self.choices.result {
            let dataset = self.dataset.as_deref().ok_or(FileError::NoDataset)?;
            return Ok(Plan::of_result(result, dataset));
        }
        let file = self.overlay(content, arrival);
        let source = self.named_source();
        let mut plan = match (content, source) {
            (Content::Grid(_), _) if self.dataset.is_none() => return Err(FileError::NoDataset),
            (Content::Grid(grid), _) => {
                let saved = source.map(|source| source.rules.clone());
                let given = self
                    .choices
                    .lay_over(saved.unwrap_or_default(), file.dataset);
                Plan::of_grid(grid, given, self.grid.as_ref())?
            }
            _ if self.grid.is_some() => return Err(FileError::NotGrid),
            (_, Some(source)) => self.under_source(file, &source.rules, is_optional)?,
            (_, None) => join_or_infer(file, &self.candidates())?,
        };
        if plan.rules.format == Format::Line && !self.choices.units.is_empty() {
            plan.findings.fields = lines::fields(content);
        }
        plan.set_units(&self.choices.units, self.catalog)?;
        Ok(plan)
    }

    fn under_source(
        &self,
        file: Overlay,
        saved: &Rules,
        is_optional: bool,
    ) -> Result<Plan, FileError> {
        let rules = Overlay { zone: None, ..file }.over(saved, Unnamed::Kept);
        if self.choices.fetched || self.dataset.is_none() {
            return Ok(Plan::new(rules, Findings::default()));
        }
        let examined = infer::examine(file.content, &rules, file.arrival);
        let mut findings = match examined.map_err(FileError::from) {
            Err(fault) if is_optional && fault.holds_no_readings() => return Err(fault),
            Err(fault @ FileError::Infer(InferError::Read(ReadError::AmbiguousPoint { .. }))) => {
                return Err(fault);
            }
            // The reader has the last word on whether the source can read the file.
            other => other.unwrap_or_default(),
        };
        let year = saved.time.as_ref().and_then(|time| time.year);
        if let (None, Some(year)) = (self.choices.year, year) {
            findings.remarks.push(format!(
                "the source puts dates without a year in {year} (for another, give --year)"
            ));
        }
        Ok(Plan::new(rules, findings))
    }

    /// The plan of a file that `source` has read under `saved`, if the user says nothing else of it now.
    pub fn repeated(
        &self,
        source: &str,
        saved: &Rules,
        content: Content,
        arrival: Nanos,
    ) -> Option<Plan> {
        let is_other_source = self.choices.source.iter().any(|named| named != source);
        if is_other_source || self.grid.is_some() || saved.dataset != self.dataset {
            return None;
        }
        let mut plan = Plan::new(saved.clone(), Findings::default());
        if self.choices.sets_rules() {
            plan.rules = self.overlay(content, arrival).over(saved, Unnamed::LeftOut);
            plan.set_units(&self.choices.units, self.catalog).ok()?;
        }
        (plan.rules == *saved).then_some(plan)
    }

    /// Takes a file into the import, and gives its fields the kinds that the user named.
    pub fn accept(&mut self, plan: &Plan) {
        let fields = plan.fields();
        self.note_matches(&fields);
        self.fields
            .extend(fields.into_iter().map(|field| field.name));
        self.is_open |= patterns::is_open(&plan.rules);
        let choices = self.choices;
        if let Some(dataset) = self.dataset.clone() {
            for (field, kind) in plan.settings(&choices.kinds) {
                self.set_kind(&dataset, &field, *kind);
            }
        }
    }

    /// Defines what a new file shows of its fields, where the dataset does not say it yet.
    pub fn define_findings(&mut self, plan: &mut Plan) {
        let Some(dataset) = self.dataset.clone() else {
            return;
        };
        let given: BTreeSet<String> = plan.fields().into_iter().map(|field| field.name).collect();
        let is_open = patterns::is_open(&plan.rules);
        let is_stored = |name: &String| is_open || given.contains(name);
        let findings = &mut plan.findings;
        for (name, unit) in &findings.units {
            if is_stored(name) && self.catalog.rules.unit(&dataset, name).is_none() {
                let field = self.field_mut(&dataset, name);
                field.unit.get_or_insert_with(|| unit.clone());
            }
        }
        for (name, kind) in &findings.kinds {
            if is_stored(name) && self.kind(&dataset, name).is_none() {
                self.set_kind(&dataset, name, *kind);
            }
        }
        findings
            .rising
            .retain(|name| is_stored(name) && self.kind(&dataset, name).is_none());
        let clean = &plan.rules.clean;
        findings.markers.retain(|name, markers| {
            markers.retain(|marker| !clean.iter().any(|rule| catches(rule, name, *marker)));
            is_stored(name) && !markers.is_empty()
        });
        for (name, markers) in &findings.markers {
            for marker in markers {
                let defined = self.field(&dataset, name);
                if !defined.is_some_and(|field| lists(&field.missing, *marker)) {
                    self.field_mut(&dataset, name).missing.push(number(*marker));
                }
                findings.remarks.push(format!(
                    "{marker} in {name} marks a missing value and is stored as bad"
                ));
            }
        }
    }

    /// Whether the files may give fields that only reading them through will show.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Takes in the fields that a dataset turns out to get, each with whether it is text.
    pub fn accept_stored(&mut self, dataset: &str, stored: &[(String, bool)]) {
        let choices = self.choices;
        let all = stored.iter();
        let all: Vec<_> = all
            .map(|(name, is_text)| FileField::named(name, *is_text))
            .collect();
        self.note_matches(&all);
        for field in &all {
            let is_new = self.fields.insert(field.name.clone()) || self.dataset.is_none();
            if is_new && let Some(kind) = field.setting(&choices.kinds, &all) {
                self.set_kind(dataset, &field.name, *kind);
            }
        }
    }

    /// Each pattern, with its flag.
    fn patterns(&self) -> Vec<(&'static str, &'a str)> {
        let choices = self.choices;
        let units = choices
            .units
            .iter()
            .map(|(own, _)| ("--unit", own.as_str()));
        let kinds = choices
            .kinds
            .iter()
            .map(|(own, _)| ("--kind", own.as_str()));
        units.chain(kinds).collect()
    }

    fn note_matches(&mut self, fields: &[FileField]) {
        for (_, pattern) in self.patterns() {
            if patterns::matches_any(pattern, fields) {
                self.matched.insert(pattern);
            }
        }
    }

    /// A unit or a kind for a field that no file gives would silently do nothing.
    pub fn check_patterns(&self) -> Result<()> {
        for (flag, pattern) in self.patterns() {
            if !self.matched.contains(pattern) {
                return Err(Error::UnknownField {
                    flag,
                    pattern: pattern.to_owned(),
                    remedy: remedy(pattern, self.fields.iter().map(String::as_str)),
                });
            }
        }
        Ok(())
    }

    /// A field as it is defined so far.
    fn field(&self, dataset: &str, name: &str) -> Option<&Field> {
        let planned = self.definitions.datasets.get(dataset);
        let present = self.catalog.definitions.datasets.get(dataset);
        let name = self.catalog.rules.former.field(dataset, name);
        planned.or(present)?.fields.get(name)
    }

    fn field_mut(&mut self, dataset: &str, name: &str) -> &mut Field {
        let present = self.catalog.definitions.datasets.get(dataset);
        let planned = self.definitions.datasets.entry(dataset.to_owned());
        let planned = planned.or_insert_with(|| present.cloned().unwrap_or_default());
        let name = self.catalog.rules.former.field(dataset, name);
        planned.fields.entry(name.to_owned()).or_default()
    }

    fn kind(&self, dataset: &str, name: &str) -> Option<Kind> {
        self.field(dataset, name)?.kind
    }

    fn set_kind(&mut self, dataset: &str, name: &str, kind: Kind) {
        if self.kind(dataset, name) != Some(kind) {
            self.field_mut(dataset, name).kind = Some(kind);
        }
    }

    /// The name of the source that has the plan's rules, which is added if there is none.
    pub fn source_for(&mut self, plan: &Plan) -> String {
        let holder = |name: &str| {
            let present = self.catalog.definitions.sources.get(name);
            present.or(self.definitions.sources.get(name))
        };
        if let Some(joined) = &plan.joined
            && holder(joined).is_some_and(|source| source.rules == plan.rules)
        {
            return joined.clone();
        }
        let stem = self.choices.source.as_deref().or(self.dataset.as_deref());
        let stem = stem.unwrap_or(LINES_SOURCE);
        let name = std::iter::once(stem.to_owned())
            .chain((2..).map(|number| format!("{stem}-{number}")))
            .find(|name| holder(name).is_none_or(|source| source.rules == plan.rules))
            .expect("there is always another name");
        if holder(&name).is_none() {
            let source = Source::from(plan.rules.clone());
            self.definitions.sources.insert(name.clone(), source);
        }
        name
    }
}

fn lists(values: &[Value], marker: f64) -> bool {
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    values.iter().any(|value| number(value) == Some(marker))
}

/// Whether a cleaning rule deals with a field's marker already.
fn catches(rule: &CleanRule, field: &str, marker: f64) -> bool {
    let is_about_field = rule.tag.is_none() && rule.field.as_ref().is_none_or(|own| own == field);
    let is_outside =
        rule.min.is_some_and(|min| marker < min) || rule.max.is_some_and(|max| marker > max);
    is_about_field && (is_outside || lists(&rule.missing, marker))
}

/// A whole number is written as one.
fn number(marker: f64) -> Value {
    let whole = marker as i64;
    if whole as f64 == marker {
        return whole.into();
    }
    marker.into()
}
