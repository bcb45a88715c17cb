//! The definitions that follow from the user's choices and from the files. No existing source is changed.

use weir_catalog::{Catalog, Definitions, Source};
use weir_model::suggest::remedy;
use weir_model::time::Nanos;
use weir_pipeline::read::Content;
use weir_pipeline::read::grid::GridFile;
use weir_rules::{FieldRule, Format, GridRule, Rules};

use crate::infer::{self, Findings};
use crate::{Choices, Error, FileError, Result};

/// The definitions of one import, gathered file by file.
pub struct Planner<'a> {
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
        let of_source = || {
            catalog
                .source(choices.source.as_ref()?)
                .ok()?
                .rules
                .dataset
                .clone()
        };
        let dataset = choices
            .dataset
            .clone()
            .or_else(of_source)
            .ok_or(Error::NoDataset)?;
        let present = catalog.definitions.datasets.get(&dataset);
        let mut definition = present.cloned().unwrap_or_default();
        if present.is_none() && !exists(&dataset) {
            definition.timezone.clone_from(&choices.timezone);
        }
        for (field, kind) in &choices.kinds {
            definition.fields.entry(field.clone()).or_default().kind = Some(*kind);
        }
        let mut definitions = Definitions::default();
        if present != Some(&definition) {
            definitions.datasets.insert(dataset.clone(), definition);
        }
        Ok(Planner {
            choices,
            catalog,
            dataset,
            definitions,
            grid: choices.grid_rule(catalog)?,
        })
    }

    fn grid_rules(
        &self,
        file: &dyn GridFile,
        source: Option<&Source>,
    ) -> Result<(Rules, Findings), FileError> {
        let Some(grid) = self.grid.as_ref().filter(|grid| !grid.variables.is_empty()) else {
            return Err(FileError::NoVariableChosen {
                variables: file.variables(),
            });
        };
        grid.check()?;
        let saved = source.map(|source| source.rules.clone());
        let rules = self
            .choices
            .lay_over(saved.unwrap_or_default(), &self.dataset);
        let rules = Rules {
            format: Format::Grid,
            grid: Some(grid.clone()),
            ..rules
        };
        let mut findings = Findings::default();
        for name in grid
            .variables
            .iter()
            .filter(|name| self.choices.units.iter().all(|(field, _)| field != *name))
        {
            let named = rules
                .fields
                .iter()
                .find(|(field, rule)| rule.from.as_ref().unwrap_or(field) == name);
            let is_raw = named.is_none_or(|(_, rule)| rule.unit.is_none() && rule.expr.is_none());
            if is_raw && let Ok(Some(unit)) = file.unit(name) {
                let field = named.map_or(name, |(field, _)| field);
                findings.units.insert(field.clone(), unit);
            }
        }
        Ok((rules, findings))
    }

    /// The rules for one file.
    pub fn rules(
        &mut self,
        content: Content,
        arrival: Nanos,
    ) -> Result<(Rules, Findings), FileError> {
        let source = self
            .choices
            .source
            .as_ref()
            .and_then(|name| self.catalog.source(name).ok());
        let (mut rules, findings) = match (content, source) {
            (Content::Grid(file), _) => self.grid_rules(file, source)?,
            _ if self.grid.is_some() => return Err(FileError::NotGrid),
            (_, Some(source)) => {
                let rules = self.choices.lay_over(source.rules.clone(), &self.dataset);
                (rules, Findings::default())
            }
            (_, None) => infer::rules(content, &self.rules_before_inference(), arrival)?,
        };
        self.define_found_units(&findings);
        self.check_named_fields(&rules)?;
        for (field, unit) in &self.choices.units {
            // Naming one field must not shut out the others.
            if rules.fields.is_empty() {
                rules.fields.insert("*".to_owned(), FieldRule::default());
            }
            rules.fields.entry(field.clone()).or_default().unit = Some(unit.clone());
        }
        Ok((rules, findings))
    }

    fn rules_before_inference(&self) -> Rules {
        let mut rules = self.choices.lay_over(Rules::default(), &self.dataset);
        let dataset = self.catalog.definitions.datasets.get(&self.dataset);
        if let Some(zone) = dataset.and_then(|dataset| dataset.timezone.clone()) {
            let time = rules.time.get_or_insert_default();
            time.timezone.get_or_insert(zone);
        }
        rules
    }

    /// Gives each field that has no unit the one that the file names.
    fn define_found_units(&mut self, findings: &Findings) {
        let present = self.catalog.definitions.datasets.get(&self.dataset);
        for (name, unit) in &findings.units {
            if self.catalog.rules.unit(&self.dataset, name).is_some() {
                continue;
            }
            let dataset = self.definitions.datasets.entry(self.dataset.clone());
            let dataset = dataset.or_insert_with(|| present.cloned().unwrap_or_default());
            let field = dataset.fields.entry(name.clone()).or_default();
            field.unit.get_or_insert_with(|| unit.clone());
        }
    }

    /// A unit or a kind for a field that the rules do not give would silently do nothing.
    fn check_named_fields(&self, rules: &Rules) -> Result<(), FileError> {
        if rules.fields.is_empty() || rules.fields.contains_key("*") {
            return Ok(());
        }
        let with_unit = self.choices.units.iter().map(|(field, _)| field);
        let with_kind = self.choices.kinds.iter().map(|(field, _)| field);
        for field in with_unit.chain(with_kind) {
            if !rules.fields.contains_key(field) {
                return Err(FileError::UnknownField {
                    field: field.clone(),
                    remedy: remedy(field, rules.fields.keys().map(String::as_str)),
                });
            }
        }
        Ok(())
    }

    /// The name of the source that has these rules, which is added if there is none.
    pub fn source_for(&mut self, rules: &Rules) -> String {
        let all = || {
            self.catalog
                .definitions
                .sources
                .iter()
                .chain(&self.definitions.sources)
        };
        let stem = self.choices.source.as_ref().unwrap_or(&self.dataset);
        let names =
            std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
        let usable = names
            .map(|name| (all().find(|(taken, _)| **taken == name), name))
            .find(|(holder, _)| holder.is_none_or(|(_, source)| source.rules == *rules));
        let (holder, name) = usable.expect("there is always another name");
        if holder.is_none() {
            self.definitions
                .sources
                .insert(name.clone(), Source::from(rules.clone()));
        }
        name
    }
}
