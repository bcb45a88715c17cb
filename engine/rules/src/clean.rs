//! A compiled cleaning rule, with those of its tests that need nothing but the value.

use std::fmt;
use std::sync::Arc;

use regex::Regex;
use serde_json::Value as Json;

use crate::convert::to_number;
use crate::definition::{Action, CleanRule};
use crate::error::{CleanRuleError, RuleError, optional};
use crate::expression::Expression;
use crate::filter::texts;
use weir_model::reading::Value;

#[derive(Clone, Debug)]
pub struct Clean {
    pub rule: CleanRule,
    pub name: Arc<str>,
    markers: Vec<String>,
    pattern: Option<Regex>,
    pub check: Option<Expression>,
    /// What replaces a value that fails.
    pub value: Option<Value>,
    /// `None` empties the value without a reject, as markers do by default.
    pub action: Option<Action>,
}

/// The test of a cleaning rule that a value failed.
#[derive(Clone, Debug, PartialEq)]
pub enum Violation {
    Marker { marker: String },
    Missing,
    Below { number: f64, min: f64 },
    Above { number: f64, max: f64 },
    Mismatch { text: String },
    CheckFailed { check: String },
    UndefinedField,
    RepeatedReading,
    UnlistedTagValue { text: String },
    RepeatedTagValue { text: String },
}

impl fmt::Display for Violation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Violation::Marker { marker } => write!(out, "{marker} marks a missing value"),
            Violation::Missing => write!(out, "it is missing"),
            Violation::Below { number, min } => write!(out, "{number} is below {min}"),
            Violation::Above { number, max } => write!(out, "{number} is above {max}"),
            Violation::Mismatch { text } => write!(out, "{text:?} does not match the pattern"),
            Violation::CheckFailed { check } => write!(out, "{check} does not hold"),
            Violation::UndefinedField => write!(out, "the dataset does not define it"),
            Violation::RepeatedReading => write!(out, "it is repeated"),
            Violation::UnlistedTagValue { text } => {
                write!(out, "{text:?} is not among the dataset's tag_values")
            }
            Violation::RepeatedTagValue { text } => write!(out, "{text:?} is repeated"),
        }
    }
}

impl Clean {
    pub(crate) fn compile(rule: &CleanRule, index: usize) -> Result<Clean, RuleError> {
        let mut rule = rule.clone();
        let mut tests = test_names(&rule);
        let action = match rule.action {
            Some(action) => Some(action),
            None if replaces(&rule) => Some(Action::Replace),
            None if tests == ["missing"] => None,
            None => Some(Action::Reject),
        };
        if tests.is_empty() && replaces(&rule) {
            rule.required = true;
            tests.push("fill");
        }
        check_keys(&rule, &tests, action)?;
        let subject = rule
            .field
            .as_deref()
            .or(rule.tag.as_deref())
            .unwrap_or("all");
        let name = match &rule.name {
            Some(name) => name.clone(),
            None => format!("{}: {subject} {}", index + 1, tests.join(" ")),
        };
        Ok(Clean {
            name: name.into(),
            markers: texts(&rule.missing)?,
            pattern: rule.pattern.as_deref().map(whole_match).transpose()?,
            check: optional("check", &rule.check, Expression::parse)?,
            value: rule.value.as_ref().map(replacement).transpose()?,
            action,
            rule,
        })
    }

    fn is_marker(&self, raw: &Value) -> bool {
        let number = to_number(raw).ok();
        self.markers.iter().any(|marker| {
            marker.eq_ignore_ascii_case(raw.to_string().trim())
                || (number.is_some() && marker.parse::<f64>().ok() == number)
        })
    }

    /// What is wrong with a value, by the tests that need nothing else. `raw` is the value as it came.
    pub fn violation(&self, value: Option<&Value>, raw: Option<&Value>) -> Option<Violation> {
        if let Some(raw) = raw
            && self.is_marker(raw)
        {
            return Some(Violation::Marker {
                marker: raw.to_string(),
            });
        }
        let Some(value) = value else {
            return self.rule.required.then_some(Violation::Missing);
        };
        match (value.number(), self.rule.min, self.rule.max) {
            (Some(number), Some(min), _) if number < min => {
                return Some(Violation::Below { number, min });
            }
            (Some(number), _, Some(max)) if number > max => {
                return Some(Violation::Above { number, max });
            }
            _ => {}
        }
        let pattern = self.pattern.as_ref()?;
        let text = value.to_string();
        if pattern.is_match(&text) {
            return None;
        }
        Some(Violation::Mismatch { text })
    }
}

fn replaces(rule: &CleanRule) -> bool {
    rule.value.is_some() || rule.fill.is_some()
}

fn test_names(rule: &CleanRule) -> Vec<&'static str> {
    let tests = [
        ("range", rule.min.is_some() || rule.max.is_some()),
        ("missing", !rule.missing.is_empty()),
        ("required", rule.required),
        ("pattern", rule.pattern.is_some()),
        ("check", rule.check.is_some()),
        ("known", rule.known),
        ("unique", rule.unique),
    ];
    tests
        .into_iter()
        .filter(|(_, is_given)| *is_given)
        .map(|(name, _)| name)
        .collect()
}

/// Refuses keys that do not go together.
fn check_keys(
    rule: &CleanRule,
    tests: &[&str],
    action: Option<Action>,
) -> Result<(), CleanRuleError> {
    if tests.is_empty() {
        return Err(CleanRuleError::NoTest);
    }
    if rule.field.is_some() && rule.tag.is_some() {
        return Err(CleanRuleError::FieldAndTag);
    }
    if rule.min.zip(rule.max).is_some_and(|(min, max)| min > max) {
        return Err(CleanRuleError::MinAboveMax);
    }
    if action == Some(Action::Clamp) && (tests != ["range"] || rule.tag.is_some()) {
        return Err(CleanRuleError::ClampWithoutRange);
    }
    if (action == Some(Action::Replace)) != replaces(rule) {
        return Err(CleanRuleError::ReplacementMismatch);
    }
    if rule.value.is_some() && rule.fill.is_some() {
        return Err(CleanRuleError::ValueAndFill);
    }
    if rule.tag.is_some() && (rule.fill.is_some() || rule.check.is_some()) {
        return Err(CleanRuleError::FillOrCheckOnTag);
    }
    Ok(())
}

/// The pattern is compiled alone first, so that a fault is shown in the user's own text.
fn whole_match(pattern: &str) -> Result<Regex, CleanRuleError> {
    Regex::new(pattern)
        .and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
        .map_err(|fault| CleanRuleError::BadPattern {
            cause: fault.to_string(),
        })
}

fn replacement(value: &Json) -> Result<Value, CleanRuleError> {
    match value {
        Json::String(text) => Ok(Value::Text(text.as_str().into())),
        Json::Bool(truth) => Ok(Value::Boolean(*truth)),
        other => other
            .as_f64()
            .map(Value::Float)
            .ok_or(CleanRuleError::BadValue),
    }
}
