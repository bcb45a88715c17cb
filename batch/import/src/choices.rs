//! What the user says about an import. It wins over a source's rules and over any guess.

use weir_catalog::{Catalog, Kind};
use weir_rules::{CsvRule, FieldRule, GridRule, Rules, TagRule};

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
    pub(crate) fn grid_rule(&self, catalog: &Catalog) -> Result<Option<GridRule>> {
        let saved = self
            .source
            .as_ref()
            .and_then(|name| catalog.source(name).ok()?.rules.grid.clone());
        if saved.is_none() && self.grid == GridRule::default() && !self.at_entities {
            return Ok(None);
        }
        let said = self.grid.clone();
        let mut rule = saved.unwrap_or_default();
        if self.at_entities {
            let located = catalog
                .definitions
                .entities
                .iter()
                .filter_map(|(name, entity)| Some((name, entity.location?)));
            rule.places = located
                .map(|(name, at)| (name.clone(), [at.lon, at.lat]))
                .collect();
            if rule.places.is_empty() {
                return Err(Error::NoLocatedEntity);
            }
        }
        let variables = if said.variables.is_empty() {
            rule.variables
        } else {
            said.variables
        };
        Ok(Some(GridRule {
            variables,
            bbox: said.bbox.or(rule.bbox),
            quality: said.quality.or(rule.quality),
            at: said.at.or(rule.at),
            places: rule.places,
        }))
    }

    /// `rules`, with what has been said laid over them.
    pub(crate) fn lay_over(&self, mut rules: Rules, dataset: &str) -> Rules {
        let mut time = rules.time.take().unwrap_or_default();
        if !self.time.is_empty() {
            time.from.clone_from(&self.time);
        }
        time.format = self.time_format.clone().or(time.format);
        time.timezone = self.timezone.clone().or(time.timezone);
        let csv = rules.csv.take().unwrap_or_default();
        let csv = CsvRule {
            delimiter: self.csv.delimiter.or(csv.delimiter),
            decimal: self.csv.decimal.or(csv.decimal),
            header_row: self.csv.header_row.or(csv.header_row),
        };
        for (name, column) in &self.tags {
            let rule = TagRule {
                from: Some(column.clone()),
                value: None,
            };
            rules
                .tags
                .insert(name.as_ref().unwrap_or(column).clone(), rule);
        }
        for (name, value) in &self.set {
            let rule = TagRule {
                from: None,
                value: Some(value.clone()),
            };
            rules.tags.insert(name.clone(), rule);
        }
        for (name, column) in &self.fields {
            // A source's own rule for the column goes under the new name.
            let reads_column = |own: &String, rule: &mut FieldRule| {
                self.source.is_some() && rule.from.as_ref().unwrap_or(own) == column
            };
            let own = rules.fields.extract_if(.., reads_column).last();
            let rule = FieldRule {
                from: name.as_ref().map(|_| column.clone()),
                ..own.map(|(_, rule)| rule).unwrap_or_default()
            };
            rules
                .fields
                .insert(name.as_ref().unwrap_or(column).clone(), rule);
        }
        Rules {
            dataset: Some(dataset.to_owned()),
            time: Some(time).filter(|time| *time != Default::default()),
            csv: Some(csv).filter(|csv| *csv != Default::default()),
            encoding: self.encoding.clone().or(rules.encoding),
            sheet: self.sheet.clone().or(rules.sheet),
            ..rules
        }
    }
}
