//! What the user says about an import, and the definitions that follow from that and from the files.

use weir_catalog::{Catalog, Definitions, Kind, Source};
use weir_core::pipeline::file::Content;
use weir_core::pipeline::grid::{GridFile, GridRule, NOT_A_GRID};
use weir_core::pipeline::infer::{self, Findings};
use weir_core::pipeline::rules::{CsvRule, FieldRule, Format, Rules, TagRule};
use weir_core::suggest::remedy;
use weir_core::time::Nanos;

use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub dataset: Option<String>,
    /// The source whose rules to use, or if there is none, the name to save them under.
    pub source: Option<String>,
    pub dry_run: bool,
    pub time: Vec<String>,
    pub time_format: Option<String>,
    pub timezone: Option<String>,
    pub encoding: Option<String>,
    pub csv: CsvRule,
    pub sheet: Option<String>,
    /// Columns, each perhaps with the name that it gets.
    pub tags: Vec<(Option<String>, String)>,
    pub fields: Vec<(Option<String>, String)>,
    /// Tags with fixed values.
    pub set: Vec<(String, String)>,
    pub kinds: Vec<(String, Kind)>,
    pub units: Vec<(String, String)>,
    pub grid: GridRule,
    pub at_entities: bool,
}

impl Choices {
    /// What to take from grids: the source's rule, with what has been said laid over it.
    fn grid_rule(&self, catalog: &Catalog) -> Result<Option<GridRule>> {
        let saved = self.source.as_ref().and_then(|name| catalog.source(name).ok()?.rules.grid.clone());
        if saved.is_none() && self.grid == GridRule::default() && !self.at_entities {
            return Ok(None);
        }
        let (said, mut rule) = (self.grid.clone(), saved.unwrap_or_default());
        if self.at_entities {
            let located =
                catalog.definitions.entities.iter().filter_map(|(name, it)| Some((name, it.location?)));
            rule.places = located.map(|(name, at)| (name.clone(), [at.lon, at.lat])).collect();
            if rule.places.is_empty() {
                return Err(Error::Refused(
                    "no entity has a location; give one location = { lat = 53.3, lon = -9.1 }".to_owned(),
                ));
            }
        }
        let variables = if said.variables.is_empty() { rule.variables } else { said.variables };
        let (bbox, quality, at) =
            (said.bbox.or(rule.bbox), said.quality.or(rule.quality), said.at.or(rule.at));
        Ok(Some(GridRule { variables, bbox, quality, at, places: rule.places }))
    }
}

/// The definitions of one import, gathered file by file.
pub(super) struct Planner<'a> {
    choices: &'a Choices,
    catalog: &'a Catalog,
    pub dataset: String,
    pub definitions: Definitions,
    pub grid: Option<GridRule>,
}

impl<'a> Planner<'a> {
    /// `exists` says whether a dataset has readings already.
    pub fn new(
        choices: &'a Choices,
        catalog: &'a Catalog,
        exists: impl Fn(&str) -> bool,
    ) -> Result<Planner<'a>> {
        let of_source = || catalog.source(choices.source.as_ref()?).ok()?.rules.dataset.clone();
        let dataset = choices
            .dataset
            .clone()
            .or_else(of_source)
            .ok_or_else(|| Error::Refused("name the dataset to import into with --dataset".to_owned()))?;
        let present = catalog.definitions.datasets.get(&dataset);
        let mut definition = present.cloned().unwrap_or_default();
        if present.is_none() && !exists(&dataset) {
            definition.timezone.clone_from(&choices.timezone);
        }
        for (field, kind) in &choices.kinds {
            definition.fields.entry(field.clone()).or_default().kind = Some(*kind);
        }
        let mut definitions = Definitions::default();
        definitions.datasets.extend((present != Some(&definition)).then(|| (dataset.clone(), definition)));
        Ok(Planner { choices, catalog, dataset, definitions, grid: choices.grid_rule(catalog)? })
    }

    fn chosen(&self, mut rules: Rules) -> Rules {
        let choices = self.choices;
        let mut time = rules.time.take().unwrap_or_default();
        if !choices.time.is_empty() {
            time.from.clone_from(&choices.time);
        }
        (time.format, time.timezone) =
            (choices.time_format.clone().or(time.format), choices.timezone.clone().or(time.timezone));
        let (own, csv) = (&choices.csv, rules.csv.take().unwrap_or_default());
        let csv = CsvRule {
            delimiter: own.delimiter.or(csv.delimiter),
            decimal: own.decimal.or(csv.decimal),
            header_row: own.header_row.or(csv.header_row),
        };
        for (name, column) in &choices.tags {
            rules.tags.insert(
                name.as_ref().unwrap_or(column).clone(),
                TagRule { from: Some(column.clone()), value: None },
            );
        }
        rules.tags.extend(
            choices
                .set
                .iter()
                .map(|(name, value)| (name.clone(), TagRule { from: None, value: Some(value.clone()) })),
        );
        for (name, column) in &choices.fields {
            // A source's own rule for the column goes under the new name.
            let own = rules
                .fields
                .extract_if(.., |own, rule| {
                    rule.from.as_ref().unwrap_or(own) == column && choices.source.is_some()
                })
                .last();
            let rule = own.map(|(_, rule)| rule).unwrap_or_default();
            rules.fields.insert(
                name.as_ref().unwrap_or(column).clone(),
                FieldRule { from: name.as_ref().map(|_| column.clone()), ..rule },
            );
        }
        Rules {
            dataset: Some(self.dataset.clone()),
            time: Some(time).filter(|time| *time != Default::default()),
            csv: Some(csv).filter(|csv| *csv != Default::default()),
            encoding: choices.encoding.clone().or(rules.encoding),
            sheet: choices.sheet.clone().or(rules.sheet),
            ..rules
        }
    }

    fn grid_rules(&self, file: &dyn GridFile, source: Option<&Source>) -> Result<(Rules, Findings), String> {
        let Some(grid) = self.grid.as_ref().filter(|grid| !grid.variables.is_empty()) else {
            return Err(format!(
                "it is a grid; name what to take with --variable: {}",
                file.variables().join(", ")
            ));
        };
        grid.check()?;
        let rules = self.chosen(source.map(|source| source.rules.clone()).unwrap_or_default());
        let rules = Rules { format: Format::Grid, grid: Some(grid.clone()), ..rules };
        let mut findings = Findings::default();
        for name in
            grid.variables.iter().filter(|name| self.choices.units.iter().all(|(field, _)| field != *name))
        {
            let named = rules.fields.iter().find(|(field, rule)| rule.from.as_ref().unwrap_or(field) == name);
            let is_raw = named.is_none_or(|(_, rule)| rule.unit.is_none() && rule.expr.is_none());
            let unit = file.unit(name).ok().flatten().filter(|_| is_raw);
            findings.units.extend(unit.map(|unit| (named.map_or(name, |(field, _)| field).clone(), unit)));
        }
        Ok((rules, findings))
    }

    /// The rules for one file.
    pub fn rules(&mut self, content: Content, arrival: Nanos) -> Result<(Rules, Findings), String> {
        let (mut rules, findings) =
            match (content, self.choices.source.as_ref().and_then(|name| self.catalog.source(name).ok())) {
                (Content::Grid(file), source) => self.grid_rules(file, source)?,
                _ if self.grid.is_some() => {
                    return Err(format!("{NOT_A_GRID}; leave out --variable and the other flags for grids"));
                }
                (_, Some(source)) => (self.chosen(source.rules.clone()), Findings::default()),
                (_, None) => {
                    let mut rules = self.chosen(Rules::default());
                    if let Some(zone) = self
                        .catalog
                        .definitions
                        .datasets
                        .get(&self.dataset)
                        .and_then(|dataset| dataset.timezone.clone())
                    {
                        rules.time.get_or_insert_default().timezone.get_or_insert(zone);
                    }
                    infer::rules(content, &rules, arrival)?
                }
            };
        for (field, unit) in
            findings.units.iter().filter(|(field, _)| self.catalog.rules.unit(&self.dataset, field).is_none())
        {
            let present =
                || self.catalog.definitions.datasets.get(&self.dataset).cloned().unwrap_or_default();
            let dataset = self.definitions.datasets.entry(self.dataset.clone()).or_insert_with(present);
            dataset.fields.entry(field.clone()).or_default().unit.get_or_insert_with(|| unit.clone());
        }
        let is_open = rules.fields.is_empty() || rules.fields.contains_key("*");
        for field in
            self.choices.units.iter().map(|pair| &pair.0).chain(self.choices.kinds.iter().map(|pair| &pair.0))
        {
            if !is_open && !rules.fields.contains_key(field) {
                return Err(format!(
                    "it gives no field {field:?}; {}",
                    remedy(field, rules.fields.keys().map(String::as_str))
                ));
            }
        }
        for (field, unit) in &self.choices.units {
            rules.fields.extend(rules.fields.is_empty().then(|| ("*".to_owned(), FieldRule::default())));
            rules.fields.entry(field.clone()).or_default().unit = Some(unit.clone());
        }
        Ok((rules, findings))
    }

    /// The name of the source that has these rules, which is added if there is none.
    pub fn source_for(&mut self, rules: &Rules) -> String {
        let all = || self.catalog.definitions.sources.iter().chain(&self.definitions.sources);
        let stem = self.choices.source.as_ref().unwrap_or(&self.dataset);
        let names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
        let usable = names
            .map(|name| (all().find(|(taken, _)| **taken == name), name))
            .find(|(holder, _)| holder.is_none_or(|(_, source)| source.rules == *rules));
        let (holder, name) = usable.expect("there is always another name");
        if holder.is_none() {
            self.definitions.sources.insert(name.clone(), Source::from(rules.clone()));
        }
        name
    }
}
