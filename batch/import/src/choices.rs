//! What the user says about an import. It wins over a source's rules and over any guess.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_catalog::{Catalog, Kind, SqlResult};
use weir_rules::{CsvRule, FieldRule, GridRule, Rules, TagRule};

use crate::{Error, Result};

/// It is stored with an accepted import, so a new field needs a default that keeps today's meaning.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    pub dataset: Option<String>,
    /// The source whose rules to use, or if there is none, the name to save them under.
    pub source: Option<String>,
    pub dry_run: bool,
    /// Where readings differ at one series and instant, the later may replace the earlier.
    pub overwrite: bool,
    /// A source found the file. Nobody reads the report at once, so the file changes no definition.
    pub fetched: bool,
    /// The user named the upload's files one by one, and so expects readings of each.
    pub listed: bool,
    pub time: Vec<String>,
    pub time_format: Option<String>,
    pub timezone: Option<String>,
    pub year: Option<i32>,
    pub encoding: Option<String>,
    pub csv: CsvRule,
    pub sheet: Option<String>,
    /// Columns, each perhaps with the name that it gets.
    pub tags: Vec<(Option<String>, String)>,
    pub fields: Vec<(Option<String>, String)>,
    /// Tags with fixed values.
    pub set: Vec<(String, String)>,
    /// By a pattern of field names.
    pub kinds: Vec<(String, Kind)>,
    pub units: Vec<(String, String)>,
    pub grid: GridRule,
    pub at_entities: bool,
    /// The file is a SQL statement's result, whose rules are fixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<SqlResult>,
    /// For a result, the store's last drop and last erase before the statement began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_erasures: Option<(u64, u64)>,
}

/// The name that a `[NAME=]COLUMN` gives.
pub(crate) fn name_of((name, column): &(Option<String>, String)) -> &String {
    name.as_ref().unwrap_or(column)
}

impl Choices {
    /// Of two flags that give one name, only the later would count.
    pub(crate) fn check_names(&self) -> Result<()> {
        let fields = self.fields.iter();
        let fields = fields.map(|field| ("field", "--field", name_of(field), &field.1));
        let tags = self.tags.iter();
        let tags = tags.map(|tag| ("tag", "--tag", name_of(tag), &tag.1));
        let fixed = self.set.iter();
        let fixed = fixed.map(|(name, value)| ("tag", "--set", name, value));
        let mut given = BTreeMap::new();
        for (what, flag, name, value) in fields.chain(tags).chain(fixed) {
            let spelled = format!("{flag} {name}={value}");
            if let Some(first) = given.insert((what, name), spelled.clone())
                && first != spelled
            {
                return Err(Error::OneName {
                    what,
                    first,
                    second: spelled,
                });
            }
        }
        Ok(())
    }

    pub(crate) fn names_columns(&self) -> bool {
        !(self.time.is_empty() && self.tags.is_empty() && self.fields.is_empty())
    }

    /// Whether anything has been said of how to read a file that is no grid.
    pub(crate) fn sets_rules(&self) -> bool {
        !self.units.is_empty() || self.lay_over(Rules::default(), None) != Rules::default()
    }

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
    pub(crate) fn lay_over(&self, mut rules: Rules, dataset: Option<&str>) -> Rules {
        let mut time = rules.time.take().unwrap_or_default();
        if !self.time.is_empty() {
            time.from.clone_from(&self.time);
        }
        time.format = self.time_format.clone().or(time.format);
        time.timezone = self.timezone.clone().or(time.timezone);
        time.year = self.year.or(time.year);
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
            dataset: dataset.map(str::to_owned),
            time: Some(time).filter(|time| *time != Default::default()),
            csv: Some(csv).filter(|csv| *csv != Default::default()),
            encoding: self.encoding.clone().or(rules.encoding),
            sheet: self.sheet.clone().or(rules.sheet),
            ..rules
        }
    }
}
