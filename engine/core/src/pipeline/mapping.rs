//! Checks a source's rules and compiles them. Whatever can be wrong without a message is found here.

use std::ops::Range;

use encoding_rs::Encoding;

use super::clean::Clean;
use super::expression::Expression;
use super::intervals::Interval;
use super::path::Path;
use super::presets;
use super::rules::{CsvRule, FieldRule, Fill, Format, QualityRule, Rules, TimeRule};
use super::stamp::{Locale, TimeFormat};
use crate::reading::ValueType;
use crate::suggest::explain;
use crate::tags::check_name;
use crate::time::{Local, Nanos, Precision, Span, Zone, parse_instant, parse_zone};
use crate::unit::Unit;

#[derive(Clone, Debug)]
pub struct Mapping {
    pub dataset: Option<String>,
    /// Where a message names its dataset, if the source does not.
    pub(super) dataset_from: Path,
    pub format: Format,
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) csv: CsvRule,
    pub(super) sheet: Option<String>,
    pub(super) grid: Option<super::grid::GridRule>,
    /// In XML, the element that is a record.
    pub(super) element: Option<String>,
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
    pub(super) clean: Vec<Clean>,
    periods: Vec<(Span, Mapping)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Time {
    pub(super) from: Vec<Path>,
    pub format: TimeFormat,
    pub locale: Locale,
}

#[derive(Clone, Debug)]
pub(super) struct Tag {
    pub name: String,
    pub from: Option<Path>,
    pub value: String,
    pub is_eui: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Field {
    pub name: String,
    pub name_from: Option<Path>,
    pub from: Path,
    pub expression: Option<Expression>,
    pub interval: Option<Interval>,
    pub across: Vec<String>,
    /// Once bound to a table: the columns of `across`, and when after midnight the first one starts.
    pub slots: Option<(Range<usize>, Nanos)>,
    pub value_type: Option<ValueType>,
    pub unit: Option<Unit>,
    pub unit_from: Option<Path>,
    pub scale: Option<f64>,
    pub offset: Option<f64>,
    pub status: Option<Status>,
}

#[derive(Clone, Debug)]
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
pub(super) fn texts(values: &[serde_json::Value]) -> Result<Vec<String>, String> {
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
    /// Reads a time from its parts, or from the first of several that are each a whole time.
    pub fn read<T: std::borrow::Borrow<str>>(&self, parts: &[T]) -> Result<Local, String> {
        let read = |text: &str| self.format.read(text, self.locale);
        match parts {
            [only] => read(only.borrow()),
            [first, second, ..] if read(second.borrow()).is_ok() => read(first.borrow()),
            // A spreadsheet gives a date its own midnight, even beside a column of times.
            _ => read(
                &parts
                    .iter()
                    .map(|part| part.borrow().trim().trim_end_matches(" 00:00:00"))
                    .collect::<Vec<_>>()
                    .join(" "),
            ),
        }
    }

    /// A table's header may name the zone, so there the lack of one is found with the file.
    fn compile(rule: &TimeRule, is_table: bool) -> Result<Time, String> {
        let time = Time {
            from: under("time.from", rule.from.iter().map(|path| Path::parse(path)).collect())?,
            format: optional("time.format", &rule.format, TimeFormat::parse)?
                .unwrap_or(TimeFormat::Spelled(None)),
            locale: Locale { zone: optional("time.timezone", &rule.timezone, parse_zone)?, offset: None },
        };
        if time.format.needs_zone() && time.locale.zone.is_none() && !is_table {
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
    /// The rule that takes a value as it is.
    pub fn plain(name: &str) -> Field {
        let rule = Field::compile("*", &FieldRule::default(), None).expect("the default rule is valid");
        Field { name: name.to_owned(), from: Path::literal(name), ..rule }
    }

    fn compile(name: &str, rule: &FieldRule, quality: Option<&QualityRule>) -> Result<Field, String> {
        check_name("field", name)?;
        if [rule.scale, rule.offset].iter().flatten().any(|number| !number.is_finite()) {
            return Err("scale and offset must be finite numbers".to_owned());
        }
        if [rule.from.is_some(), rule.expr.is_some(), !rule.across.is_empty()]
            .iter()
            .filter(|given| **given)
            .count()
            > 1
        {
            return Err("from, expr and across each say where the value is; keep one".to_owned());
        }
        if !matches!(rule.across.len(), 0 | 2) {
            return Err(
                "across: give the first and the last column, such as [\"00:00\", \"23:30\"]".to_owned()
            );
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
            expression: optional("expr", &rule.expr, Expression::parse)?,
            interval: Interval::compile(rule)?,
            across: rule.across.clone(),
            slots: None,
            value_type: rule.value_type,
            unit_from: optional("unit_from", &rule.unit_from, Path::parse)?,
            unit: optional("unit", &rule.unit, Unit::parse)?,
            scale: rule.scale.filter(|scale| *scale != 1.0),
            offset: rule.offset,
            status: under("quality", rule.quality.as_ref().or(quality).map(Status::compile).transpose())?,
        })
    }
}

/// Puts each computed field after the fields that it reads.
fn in_order_of_use(mut waiting: Vec<Field>) -> Result<Vec<Field>, String> {
    let mut ordered: Vec<Field> = waiting.extract_if(.., |field| field.expression.is_none()).collect();
    while let Some(first) = waiting.first() {
        let reads = |field: &Field, other: &Field| {
            other.name != field.name
                && field
                    .expression
                    .iter()
                    .flat_map(|expression| &expression.variables)
                    .any(|path| path.text == other.name)
        };
        let ready = waiting.iter().position(|field| !waiting.iter().any(|other| reads(field, other)));
        let ready = ready.ok_or_else(|| {
            format!("fields.{}.expr: computed fields read each other in a circle; break it", first.name)
        })?;
        ordered.push(waiting.remove(ready));
    }
    Ok(ordered)
}

impl Mapping {
    /// Fails with the key at fault, the cause and the remedy.
    pub fn compile(given: &Rules) -> Result<Mapping, String> {
        let rules = &presets::complete(given);
        match &rules.dataset {
            Some(dataset) => under("dataset", check_name("dataset", dataset))?,
            None if matches!(rules.format, Format::Line | Format::Telegraf) => {}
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
            let is_eui = !given.tags.contains_key(name)
                && rule.from.as_ref().is_some_and(|path| path.ends_with("devEUI"));
            tags.push(Tag {
                name: name.clone(),
                from,
                is_eui,
                value: rule.value.clone().unwrap_or_default(),
            });
        }
        let field = |name: &str, rule| {
            under(&format!("fields.{name}"), Field::compile(name, rule, rules.quality.as_ref()))
        };
        let fields =
            rules.fields.iter().filter(|(name, _)| *name != "*").map(|(name, rule)| field(name, rule));
        let fields = in_order_of_use(fields.collect::<Result<_, _>>()?)?;
        if let Some(field) = fields.iter().find(|field| !field.across.is_empty() && !rules.format.is_table())
        {
            return Err(format!("fields.{}.across: it is for tables; set format = \"csv\"", field.name));
        }
        let csv = rules.csv.clone().unwrap_or_default();
        if csv.delimiter.is_some_and(|mark| !mark.is_ascii())
            || csv.decimal.is_some_and(|mark| !".,".contains(mark))
        {
            return Err("csv: the delimiter is one ASCII character, and the decimal mark a point or a comma"
                .to_owned());
        }
        if rules.format == Format::Xml && rules.each.is_none() {
            return Err(
                "each: it is missing; name the element that holds one record, such as \"IntervalReading\""
                    .to_owned(),
            );
        }
        match (&rules.grid, rules.format) {
            (Some(grid), Format::Grid) => grid.check().map_err(|fault| format!("grid.{fault}"))?,
            (None, Format::Grid) => return Err("grid: it is missing; add grid.variables".to_owned()),
            (Some(_), _) => return Err("grid: it is for grid files; set format = \"grid\"".to_owned()),
            (None, _) => {}
        }
        let encoding = |name: &str| {
            Encoding::for_label(name.as_bytes())
                .ok_or(format!("{name:?} is not known; use a name such as windows-1252 or utf-16le"))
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
            dataset_from: Path::parse(if rules.format == Format::Telegraf {
                "name"
            } else {
                "$measurement"
            })?,
            format: rules.format,
            encoding: optional("encoding", &rules.encoding, encoding)?,
            csv,
            sheet: rules.sheet.clone(),
            grid: rules.grid.clone(),
            element: rules.each.clone().filter(|_| rules.format == Format::Xml),
            clean: (rules.clean.iter().enumerate())
                .map(|(index, rule)| under(&format!("clean[{index}]"), Clean::compile(rule, index)))
                .collect::<Result<_, _>>()?,
            periods: (given.periods.iter().enumerate())
                .map(|(index, overrides)| under(&format!("periods[{index}]"), period(given, overrides)))
                .collect::<Result<_, _>>()?,
            precision: optional("precision", &rules.precision, Precision::parse)?,
            passes_lines: *rules == plain,
            each: optional("each", &rules.each, Path::parse)?.filter(|_| rules.format != Format::Xml),
            filter,
            time: Time::compile(&rules.time.clone().unwrap_or_default(), rules.format.is_table())?,
            tags,
            fields,
            others: others.map(|rule| field("*", rule)).transpose()?,
        })
    }

    /// The fields whose names are fixed and whose rules give a unit.
    pub fn units(&self) -> impl Iterator<Item = (&str, &Unit)> {
        let all = self.fields.iter().chain(self.periods.iter().flat_map(|(_, period)| &period.fields));
        let fixed = all.filter(|field| field.name_from.is_none());
        fixed.filter_map(|field| Some((field.name.as_str(), field.unit.as_ref()?)))
    }

    /// The mapping for messages that arrive at this time.
    pub(super) fn at(&self, arrival: Nanos) -> &Mapping {
        self.periods.iter().rfind(|(span, _)| span.contains(arrival)).map_or(self, |(_, mapping)| mapping)
    }

    /// Whether a message can be cut at any line without changing what it gives.
    pub(super) fn is_plain_lines(&self) -> bool {
        self.format == Format::Line
            && self.encoding.is_none()
            && !self.looks_back()
            && self.periods.iter().all(|(_, period)| period.is_plain_lines())
    }

    /// Every path that a named rule reads.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        let extras = self.fields.iter().chain(&self.others).flat_map(|field| {
            let length = field.interval.as_ref().and_then(|interval| interval.length.path());
            [
                field.name_from.as_ref(),
                field.unit_from.as_ref(),
                field.status.as_ref().map(|status| &status.from),
                length,
            ]
        });
        (self.time.from.iter().chain(self.filter.iter().map(|(path, _)| path)))
            .chain(self.tags.iter().filter_map(|tag| tag.from.as_ref()))
            .chain(self.fields.iter().filter(|field| field.expression.is_none()).map(|field| &field.from))
            .chain(extras.flatten())
    }

    /// Whether a cleaning rule needs the rows before this one.
    pub(super) fn looks_back(&self) -> bool {
        self.clean.iter().any(|clean| clean.rule.unique || clean.rule.fill.is_some())
    }

    /// Whether one needs the rows after it too, so that the file is read twice.
    pub(super) fn looks_ahead(&self) -> bool {
        self.clean.iter().any(|clean| clean.rule.fill.is_some_and(|fill| fill != Fill::Previous))
    }

    /// Whether the mapper may meet the repeated hour. A table's reader has settled that beforehand.
    pub(super) fn reads_local_times(&self) -> bool {
        !self.format.is_table()
            && self.time.locale.zone.is_some_and(|zone| zone != Zone::UTC)
            && !matches!(self.time.format, TimeFormat::Count(_))
    }
}

/// The source's rules with a period's keys laid over them, and when that holds.
fn period(
    rules: &Rules,
    overrides: &serde_json::Map<String, serde_json::Value>,
) -> Result<(Span, Mapping), String> {
    let (mut merged, mut span) =
        (serde_json::json!(Rules { periods: Vec::new(), ..rules.clone() }), Span::ALL);
    for (key, value) in overrides {
        let instant = || {
            under(
                key,
                parse_instant(
                    value.as_str().filter(|text| !text.contains("now")).unwrap_or(&value.to_string()),
                    Zone::UTC,
                    0,
                ),
            )
        };
        match (key.as_str(), value.as_object(), &mut merged[key]) {
            ("arrived_from", ..) => span.start = instant()?,
            ("arrived_to", ..) => span.end = instant()?,
            ("dataset" | "periods", ..) => {
                return Err(format!("{key}: a period cannot change it; use another source"));
            }
            ("fields" | "tags", Some(some), serde_json::Value::Object(all)) => all.extend(some.clone()),
            (.., slot) => *slot = value.clone(),
        }
    }
    if span == Span::ALL || span.start >= span.end {
        return Err("it holds at no particular time; give arrived_from, or an arrived_to after it".to_owned());
    }
    merged.as_object_mut().expect("rules are a table").retain(|_, value| !value.is_null());
    let rules = serde_json::from_value(merged)
        .map_err(|fault| explain(&fault.to_string(), &["arrived_from", "arrived_to"]))?;
    Ok((span, Mapping::compile(&rules)?))
}
