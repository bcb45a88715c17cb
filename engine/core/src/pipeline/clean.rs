//! Cleaning rules, applied in order to a row's values once they are in the dataset's unit.
//!
//! A flagged reading is kept as bad. One that is clamped or replaced is estimated.

use std::sync::Arc;

use regex::Regex;

use super::batch::Output;
use super::cells::{Cell, Row};
use super::expression::Expression;
use super::mapping::Field;
use super::path::Cursor;
use super::rules::{Action, CleanRule, Fill};
use crate::reading::{Quality, Value};

#[derive(Clone, Debug)]
pub(super) struct Clean {
    pub rule: CleanRule,
    name: Arc<str>,
    markers: Vec<String>,
    pattern: Option<Regex>,
    pub check: Option<Expression>,
    value: Option<Value>,
    /// `None` empties the value without a reject, as markers do by default.
    action: Option<Action>,
}

impl Clean {
    pub fn compile(rule: &CleanRule, index: usize) -> Result<Clean, String> {
        let tests = [
            ("range", rule.min.is_some() || rule.max.is_some()),
            ("missing", !rule.missing.is_empty()),
            ("required", rule.required),
            ("pattern", rule.pattern.is_some()),
            ("check", rule.check.is_some()),
            ("known", rule.known),
            ("unique", rule.unique),
        ];
        let mut tests: Vec<&str> = tests.into_iter().filter(|test| test.1).map(|test| test.0).collect();
        let replaces = rule.value.is_some() || rule.fill.is_some();
        let action = rule
            .action
            .or(replaces.then_some(Action::Replace))
            .or((tests != ["missing"]).then_some(Action::Reject));
        let mut rule = rule.clone();
        if tests.is_empty() && replaces {
            (rule.required, tests) = (true, vec!["fill"]);
        }
        let faults = [
            (
                tests.is_empty(),
                "it tests nothing; give min, max, missing, required, pattern, check, known, unique or fill",
            ),
            (
                rule.field.is_some() && rule.tag.is_some(),
                "it names both a field and a tag; make it two rules",
            ),
            (rule.min.zip(rule.max).is_some_and(|(min, max)| min > max), "min is above max; swap them"),
            (
                action == Some(Action::Clamp) && (tests != ["range"] || rule.tag.is_some()),
                "only a field's range can clamp; give just min or max",
            ),
            (
                (action == Some(Action::Replace)) != replaces,
                "replace goes with value or fill, and no other action does",
            ),
            (rule.value.is_some() && rule.fill.is_some(), "it has both value and fill; keep one"),
            (
                rule.tag.is_some() && (rule.fill.is_some() || rule.check.is_some()),
                "fill and check are for fields; name a field",
            ),
        ];
        if let Some((_, fault)) = faults.iter().find(|fault| fault.0) {
            return Err((*fault).to_owned());
        }
        let value = rule.value.as_ref().map(|value| match value {
            serde_json::Value::String(text) => Ok(Value::Text(text.as_str().into())),
            serde_json::Value::Bool(truth) => Ok(Value::Boolean(*truth)),
            other => other.as_f64().map(Value::Float).ok_or("value: give a number, a text or a boolean"),
        });
        let whole = |pattern: &String| {
            Regex::new(pattern)
                .and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
                .map_err(|fault| format!("pattern: {fault}"))
        };
        let subject = rule.field.as_ref().or(rule.tag.as_ref()).map_or("all", String::as_str);
        Ok(Clean {
            name: rule
                .name
                .clone()
                .unwrap_or_else(|| format!("{}: {subject} {}", index + 1, tests.join(" ")))
                .into(),
            markers: super::mapping::texts(&rule.missing)?,
            pattern: rule.pattern.as_ref().map(whole).transpose()?,
            check: rule
                .check
                .as_deref()
                .map(Expression::parse)
                .transpose()
                .map_err(|fault| format!("check: {fault}"))?,
            value: value.transpose()?,
            action,
            rule,
        })
    }

    fn is_marker(&self, raw: &Value) -> bool {
        let number = super::convert::to_number(raw).ok();
        self.markers.iter().any(|marker| {
            marker.eq_ignore_ascii_case(raw.to_string().trim())
                || (number.is_some() && marker.parse().ok() == number)
        })
    }

    /// What is wrong with a value, by the tests that need nothing else. `raw` is the value as it came.
    fn fault(&self, value: Option<&Value>, raw: Option<&Value>) -> Option<String> {
        if let Some(marker) = raw.filter(|raw| self.is_marker(raw)) {
            return Some(format!("{marker} marks a missing value"));
        }
        let Some(value) = value else { return self.rule.required.then(|| "it is missing".to_owned()) };
        match (value.number(), self.rule.min, self.rule.max) {
            (Some(number), Some(min), _) if number < min => Some(format!("{number} is below {min}")),
            (Some(number), _, Some(max)) if number > max => Some(format!("{number} is above {max}")),
            _ => self
                .pattern
                .as_ref()
                .filter(|pattern| !pattern.is_match(&value.to_string()))
                .map(|_| format!("{:?} does not match the pattern", value.to_string())),
        }
    }

    fn broke(&self, fault: &str, out: &mut Output) -> String {
        *out.batch.by_rule.entry(self.name.clone()).or_default() += 1;
        format!("{fault} (cleaning rule {:?})", self.name)
    }

    /// Cleans the tag that the rule names, where an empty value is a missing one. Says whether to flag the row.
    pub fn apply_to_tag(
        &self,
        dataset: &str,
        tag: &str,
        text: &mut String,
        out: &mut Output,
    ) -> Result<bool, String> {
        let value = (!text.is_empty()).then(|| {
            text.parse()
                .ok()
                .filter(|_| self.pattern.is_none())
                .map_or_else(|| Value::Text(text.as_str().into()), Value::Float)
        });
        let unlisted = self.rule.known && !out.rules.lists_tag_value(dataset, tag, text);
        let repeated = self.rule.unique && !out.memory.is_new((&self.name, &*text))?;
        let fault = self
            .fault(value.as_ref(), value.as_ref())
            .or_else(|| unlisted.then(|| format!("{text:?} is not among the dataset's tag_values")));
        let Some(fault) = fault.or_else(|| repeated.then(|| format!("{text:?} is repeated"))) else {
            return Ok(false);
        };
        let reason = self.broke(&format!("tag {tag:?}: {fault}"), out);
        match self.action {
            Some(Action::Reject) => return Err(reason),
            Some(Action::Flag) => return Ok(true),
            _ => *text = self.value.as_ref().map(Value::to_string).unwrap_or_default(),
        }
        Ok(false)
    }

    /// Cleans a row's cells from the index `first` on. An error rejects the whole row.
    pub fn apply<'r>(
        &'r self,
        row: &mut Row<'r>,
        first: usize,
        cursor: &mut Cursor,
        out: &mut Output,
    ) -> Result<(), String> {
        if let Some(name) = self
            .rule
            .field
            .as_deref()
            .filter(|name| self.rule.required && row.cells.iter().all(|cell| cell.name != *name))
        {
            row.cells.push(row.cell(&Field::plain(name), name.into(), None, cursor, out));
        }
        let failed = match &self.check {
            Some(check) => row.evaluate(check, cursor)?.is_some_and(|holds| holds.number() == Some(0.0)),
            None => false,
        };
        let mut flag_row = false;
        for cell in row.cells[first..]
            .iter_mut()
            .filter(|cell| self.rule.field.as_ref().is_none_or(|field| *field == cell.name))
        {
            let mut fault = self.fault(cell.value.as_ref(), cell.raw.as_ref());
            if let (None, Some(value)) = (&fault, &cell.value) {
                // With a field named it is the value that must not come again, and otherwise the time.
                let identity = || {
                    (
                        &self.name,
                        &row.key,
                        &*cell.name,
                        self.rule.field.as_ref().map(|_| value.to_string()).ok_or(cell.time),
                    )
                };
                fault = if failed {
                    self.rule.check.as_ref().map(|check| format!("{check} does not hold"))
                } else if self.rule.known
                    && !out.rules.target(row.dataset, &cell.name).is_some_and(|target| target.defined)
                {
                    Some("the dataset does not define it".to_owned())
                } else {
                    (self.rule.unique && !out.memory.is_new(identity())?).then(|| "it is repeated".to_owned())
                };
            }
            let Some(fault) = fault else { continue };
            let (reason, absent) = (self.broke(&fault, out), cell.raw.is_none() && cell.value.is_none());
            match self.action {
                // There is no reading to reject or flag, so it falls on the row.
                Some(Action::Reject) if absent => return Err(format!("field {:?}: {reason}", cell.name)),
                Some(Action::Flag) if absent => flag_row = true,
                Some(Action::Reject) => (cell.value, cell.raw, cell.fault) = (None, None, Some(reason)),
                Some(Action::Flag) => cell.quality = Quality::Bad,
                Some(Action::Clamp | Action::Replace) => self.mend(&row.key, cell, out),
                None => (cell.value, cell.raw, cell.fault) = (None, None, None),
            }
        }
        row.cells.iter_mut().filter(|_| flag_row).for_each(|cell| cell.quality = Quality::Bad);
        Ok(())
    }

    fn mend(&self, key: &[u8], cell: &mut Cell, out: &mut Output) {
        cell.value = match (self.rule.fill, &self.value) {
            (Some(fill), _) => {
                let past = out.memory.of(key, &cell.name);
                let gathered = |number| (past.count > 0).then_some(Value::Float(number));
                match fill {
                    Fill::Previous => past.previous.clone(),
                    Fill::Min => gathered(past.min),
                    Fill::Max => gathered(past.max),
                    Fill::Mean => gathered(past.sum / past.count as f64),
                }
            }
            (None, Some(value)) => Some(value.clone()),
            (None, None) => {
                let (min, max) = (self.rule.min.unwrap_or(f64::MIN), self.rule.max.unwrap_or(f64::MAX));
                cell.value.as_ref().and_then(Value::number).map(|number| Value::Float(number.clamp(min, max)))
            }
        };
        (cell.quality, cell.raw, cell.fault) = (cell.quality.max(Quality::Estimated), None, None);
    }
}
