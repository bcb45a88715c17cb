//! Checks a source's rules and compiles them. Whatever can be wrong without a message is found here.

use super::batch::Output;
use super::path::Path;
use super::rules::{FieldRule, Format, QualityRule, Rules, TimeRule};
use super::stamp::TimeFormat;
use super::{Envelope, json, line_rows};
use crate::tags::check_name;
use crate::time::{Precision, Zone, parse_zone};
use crate::unit::Unit;

#[derive(Debug)]
pub struct Mapping {
    pub dataset: Option<String>,
    pub(super) format: Format,
    pub(super) precision: Option<Precision>,
    /// Whether line protocol goes through as it is.
    pub(super) passes_lines: bool,
    pub(super) each: Option<Path>,
    pub(super) filter: Vec<(Path, Vec<String>)>,
    pub(super) time: Time,
    pub(super) tags: Vec<Tag>,
    pub(super) fields: Vec<Field>,
    /// The rule for every value that no other rule uses.
    pub(super) others: Option<Field>,
}

#[derive(Debug)]
pub(super) struct Time {
    pub from: Vec<Path>,
    pub format: TimeFormat,
    pub zone: Option<Zone>,
}

#[derive(Debug)]
pub(super) struct Tag {
    pub name: String,
    pub from: Option<Path>,
    pub value: String,
}

#[derive(Debug)]
pub(super) struct Field {
    pub name: String,
    pub name_from: Option<Path>,
    pub from: Path,
    pub unit: Option<Unit>,
    pub scale: Option<f64>,
    pub offset: Option<f64>,
    pub status: Option<Status>,
}

#[derive(Debug)]
pub(super) struct Status {
    pub from: Path,
    pub bad: Vec<String>,
    pub estimated: Vec<String>,
    pub good: Vec<String>,
}

/// Puts the key that a fault is under in front of it.
fn under<T>(key: &str, outcome: Result<T, String>) -> Result<T, String> {
    outcome.map_err(|fault| format!("{key}: {fault}"))
}

fn optional<T>(
    key: &str,
    text: &Option<String>,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    under(key, text.as_deref().map(parse).transpose())
}

/// Values as a message's own would be spelled, for comparing.
fn texts(values: &[serde_json::Value]) -> Result<Vec<String>, String> {
    let text = |value: &serde_json::Value| match value {
        serde_json::Value::String(text) => Ok(text.clone()),
        serde_json::Value::Number(number) if number.is_f64() => {
            Ok(number.as_f64().unwrap_or_default().to_string())
        }
        serde_json::Value::Number(_) | serde_json::Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("{value} cannot be compared; give a text, a number, a boolean or a list of them")),
    };
    values.iter().map(text).collect()
}

/// Flattens `where`, since TOML reads `device.type = "meter"` as nested tables.
fn filters(
    path: &str,
    wanted: &serde_json::Value,
    found: &mut Vec<(Path, Vec<String>)>,
) -> Result<(), String> {
    match wanted {
        serde_json::Value::Object(inner) => {
            inner.iter().try_for_each(|(key, wanted)| filters(&format!("{path}.{key}"), wanted, found))?
        }
        serde_json::Value::Array(any) => found.push((Path::parse(path)?, texts(any)?)),
        one => found.push((Path::parse(path)?, texts(std::slice::from_ref(one))?)),
    }
    Ok(())
}

impl Time {
    fn compile(rule: &TimeRule) -> Result<Time, String> {
        let time = Time {
            from: under("time.from", rule.from.iter().map(|path| Path::parse(path)).collect())?,
            format: optional("time.format", &rule.format, TimeFormat::parse)?.unwrap_or(TimeFormat::Iso),
            zone: optional("time.timezone", &rule.timezone, parse_zone)?,
        };
        if time.format.needs_zone() && time.zone.is_none() {
            return Err(
                "time: the format names no offset; add timezone, such as \"UTC\" or \"Europe/Dublin\""
                    .to_owned(),
            );
        }
        Ok(time)
    }
}

impl Status {
    fn compile(rule: &QualityRule) -> Result<Status, String> {
        let from = Path::parse(&rule.from)?;
        if rule.bad.is_empty() && rule.estimated.is_empty() && rule.good.is_empty() {
            return Ok(Status {
                from,
                bad: vec!["bad".to_owned()],
                estimated: vec!["estimated".to_owned()],
                good: Vec::new(),
            });
        }
        Ok(Status {
            from,
            bad: texts(&rule.bad)?,
            estimated: texts(&rule.estimated)?,
            good: texts(&rule.good)?,
        })
    }
}

impl Field {
    fn compile(name: &str, rule: &FieldRule, quality: Option<&QualityRule>) -> Result<Field, String> {
        check_name("field", name)?;
        if [rule.scale, rule.offset].iter().flatten().any(|number| !number.is_finite()) {
            return Err("scale and offset must be finite numbers".to_owned());
        }
        let own = || {
            if name == "*" {
                Path::parse("$value")
            } else {
                Ok(Path::parse(name).unwrap_or_else(|_| Path::literal(name)))
            }
        };
        Ok(Field {
            name: name.to_owned(),
            name_from: optional("name", &rule.name, Path::parse)?,
            from: optional("from", &rule.from, Path::parse)?.map_or_else(own, Ok)?,
            unit: optional("unit", &rule.unit, Unit::parse)?,
            scale: rule.scale.filter(|scale| *scale != 1.0),
            offset: rule.offset,
            status: under("quality", rule.quality.as_ref().or(quality).map(Status::compile).transpose())?,
        })
    }
}

impl Mapping {
    /// Fails with the key at fault, the cause and the remedy.
    pub fn compile(rules: &Rules) -> Result<Mapping, String> {
        match &rules.dataset {
            Some(dataset) => under("dataset", check_name("dataset", dataset))?,
            None if rules.format == Format::Line => {}
            None => return Err("dataset: it is missing; name the dataset that the readings go to".to_owned()),
        }
        if rules.precision.is_some() && rules.format != Format::Line {
            return Err("precision: it is for line protocol; here, set time.format".to_owned());
        }
        let mut filter = Vec::new();
        for (path, wanted) in &rules.filter {
            under("where", filters(path, wanted, &mut filter))?;
        }
        let mut tags = Vec::new();
        for (name, rule) in &rules.tags {
            let key = format!("tags.{name}");
            under(&key, check_name("tag", name))?;
            if rule.from.is_none() && rule.value.is_none() {
                return Err(format!("{key}: it has no value; give a path, or {{ value = \"text\" }}"));
            }
            let from = optional(&key, &rule.from, Path::parse)?;
            tags.push(Tag { name: name.clone(), from, value: rule.value.clone().unwrap_or_default() });
        }
        let field = |name: &str, rule| {
            under(&format!("fields.{name}"), Field::compile(name, rule, rules.quality.as_ref()))
        };
        let everything = FieldRule::default();
        let others = rules.fields.get("*").or(rules.fields.is_empty().then_some(&everything));
        let plain = Rules {
            dataset: rules.dataset.clone(),
            format: Format::Line,
            precision: rules.precision.clone(),
            ..Rules::default()
        };
        Ok(Mapping {
            dataset: rules.dataset.clone(),
            format: rules.format,
            precision: optional("precision", &rules.precision, Precision::parse)?,
            passes_lines: *rules == plain,
            each: optional("each", &rules.each, Path::parse)?,
            filter,
            time: Time::compile(&rules.time.clone().unwrap_or_default())?,
            tags,
            fields: (rules.fields.iter().filter(|(name, _)| *name != "*"))
                .map(|(name, rule)| field(name, rule))
                .collect::<Result<_, _>>()?,
            others: others.map(|rule| field("*", rule)).transpose()?,
        })
    }

    /// The fields whose names are fixed and whose rules give a unit.
    pub fn units(&self) -> impl Iterator<Item = (&str, &Unit)> {
        let fixed = self.fields.iter().filter(|field| field.name_from.is_none());
        fixed.filter_map(|field| Some((field.name.as_str(), field.unit.as_ref()?)))
    }

    pub(super) fn decode(&self, payload: &[u8], envelope: &Envelope, out: &mut Output) {
        match self.format {
            Format::Line => line_rows::decode(payload, Some(self), envelope, out),
            Format::Json => json::messages(payload, out.rules.max_json_depth, |lines, text, parsed| {
                out.origin.line = lines + 1;
                match parsed {
                    Ok(document) => self.map(document, envelope, text, out),
                    Err(reason) => out.reject_message(self.dataset.as_deref().unwrap_or(""), reason, text),
                }
            }),
        }
    }
}
