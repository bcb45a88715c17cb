//! How one file is to be read, and the units that the user gives its fields.

use weir_catalog::{Catalog, SqlResult};
use weir_pipeline::read::grid::GridFile;
use weir_rules::{FieldRule, Format, GridRule, Rules};

use crate::FileError;
use crate::infer::Findings;
use crate::patterns::{self, FileField};

pub struct Plan {
    pub rules: Rules,
    pub findings: Findings,
    /// The saved source that the rules come from, where the user named none.
    pub joined: Option<String>,
}

impl Plan {
    pub(crate) fn new(rules: Rules, findings: Findings) -> Plan {
        Plan {
            rules,
            findings,
            joined: None,
        }
    }

    pub(crate) fn of_result(result: &SqlResult, dataset: &str) -> Plan {
        let rules = Rules {
            dataset: Some(dataset.to_owned()),
            format: Format::Sql,
            ..Rules::default()
        };
        let findings = Findings {
            units: result.units.clone(),
            ..Findings::default()
        };
        Plan::new(rules, findings)
    }

    pub(crate) fn of_grid(
        file: &dyn GridFile,
        given: Rules,
        grid: Option<&GridRule>,
    ) -> Result<Plan, FileError> {
        let Some(grid) = grid.filter(|grid| !grid.variables.is_empty()) else {
            return Err(FileError::NoVariableChosen {
                variables: file.variables(),
            });
        };
        grid.check()?;
        let rules = Rules {
            format: Format::Grid,
            grid: Some(grid.clone()),
            ..given
        };
        let mut findings = Findings::default();
        for name in &grid.variables {
            let named = rules
                .fields
                .iter()
                .find(|(field, rule)| rule.from.as_ref().unwrap_or(field) == name);
            let field = named.map_or(name, |(field, _)| field);
            findings.fields.push(field.clone());
            let is_raw = named.is_none_or(|(_, rule)| rule.unit.is_none() && rule.expr.is_none());
            if is_raw && let Ok(Some(unit)) = file.unit(name) {
                findings.units.insert(field.clone(), unit);
            }
        }
        Ok(Plan::new(rules, findings))
    }

    /// The fields that the file is known to give.
    pub(crate) fn fields(&self) -> Vec<FileField> {
        patterns::fields_of(&self.rules, &self.findings.fields)
    }

    /// Each field that one of the patterns is about, with what that says.
    pub(crate) fn settings<'c, T>(&self, given: &'c [(String, T)]) -> Vec<(String, &'c T)> {
        let all = self.fields();
        let mut settings = Vec::new();
        for field in &all {
            if let Some(value) = field.setting(given, &all) {
                settings.push((field.name.clone(), value));
            }
        }
        // Only the start of the file has been seen. A name that never comes fails the import later.
        if patterns::is_open(&self.rules) {
            for (pattern, value) in given {
                if !patterns::has_wildcard(pattern) && !patterns::matches_any(pattern, &all) {
                    settings.push((pattern.clone(), value));
                }
            }
        }
        settings
    }

    pub(crate) fn set_units(
        &mut self,
        units: &[(String, String)],
        catalog: &Catalog,
    ) -> Result<(), FileError> {
        for (field, unit) in self.settings(units) {
            if let Some(rule) = self.rule_for(&field) {
                rule.unit = Some(unit.clone());
                // The user's word comes before the unit that the file gives.
                rule.unit_from.take_if(|_| rule.name.is_none());
                self.findings.units.remove(&field);
                continue;
            }
            // With no rule of its own, a field's values are taken to be in the dataset's unit.
            let dataset = self.rules.dataset.as_deref().unwrap_or_default();
            let found = self.findings.units.get(&field).map(String::as_str);
            if let Some(fixed) = found.or(catalog.sent_unit(dataset, &field))
                && fixed != unit.as_str()
            {
                let unit = fixed.to_owned();
                return Err(FileError::UnitIsFixed { field, unit });
            }
            self.findings.units.insert(field, unit.clone());
        }
        Ok(())
    }

    /// A field's own rule, which is added if need be. A field whose name is read from the file has none.
    fn rule_for(&mut self, field: &str) -> Option<&mut FieldRule> {
        let names_own_fields = matches!(
            self.rules.format,
            Format::Senml | Format::Udmi | Format::Nem12 | Format::Epw | Format::GreenButton
        );
        let fields = &mut self.rules.fields;
        if !fields.contains_key(field) {
            if fields.is_empty() && !names_own_fields {
                // Naming one field must not shut out the others.
                fields.insert("*".to_owned(), FieldRule::default());
            }
            let others = fields.get("*").filter(|rule| rule.name.is_none())?;
            let parent = others.from.as_ref().filter(|path| *path != "$value");
            let rule = FieldRule {
                from: parent.map(|path| format!("{path}.{field}")),
                ..others.clone()
            };
            fields.insert(field.to_owned(), rule);
        }
        fields.get_mut(field)
    }
}
