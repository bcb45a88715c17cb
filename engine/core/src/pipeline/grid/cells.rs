//! Rows of numbers from a grid, and their way through a source's rules.

use serde::{Deserialize, Serialize};

use crate::pipeline::batch::Output;
use crate::pipeline::dictionary::NO_SERIES;
use crate::pipeline::document::{Document, Node};
use crate::pipeline::mapper::add_tag;
use crate::pipeline::mapping::Field;
use crate::pipeline::path::Path;
use crate::pipeline::{Envelope, Mapping, stamp};
use crate::reading::Value;
use crate::time::{Nanos, rfc3339};
use crate::unit::{Conversion, Unit};

type Tags = Vec<(String, String)>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cells {
    /// With the units that the file gives them.
    pub fields: Vec<(String, Option<String>)>,
    /// The tags of each run of rows, and the row that it ends before.
    pub runs: Vec<(Tags, usize)>,
    pub times: Vec<Nanos>,
    /// Row by row, one for each field. NaN is none.
    pub values: Vec<f64>,
}

impl Cells {
    fn each_run(&self) -> impl Iterator<Item = (&Tags, std::ops::Range<usize>)> {
        let starts = std::iter::once(0).chain(self.runs.iter().map(|run| run.1));
        self.runs.iter().zip(starts).map(|((tags, end), start)| (tags, start..*end))
    }

    fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.fields.len()..][..self.fields.len()]
    }

    /// A row as a person would read it, for a reject.
    fn text(&self, tags: &Tags, row: usize) -> String {
        let tags = tags.iter().map(|(name, value)| format!(" {name}={value}"));
        let values =
            self.fields.iter().zip(self.row(row)).map(|((name, _), value)| format!(" {name}={value}"));
        std::iter::once(rfc3339(self.times[row])).chain(tags).chain(values).collect()
    }

    /// Lines count a file's rows from 1.
    pub(in crate::pipeline) fn quote(&self, row: usize) -> String {
        let run = self.each_run().find(|(_, rows)| rows.contains(&row));
        run.map(|(tags, _)| self.text(tags, row)).unwrap_or_default()
    }

    /// The mapping with a rule for each field. The file's unit holds where the rule gives none.
    fn bind(&self, mapping: &Mapping) -> Mapping {
        let mut bound = mapping.clone();
        let others = bound.others.take();
        for (name, unit) in &self.fields {
            let reads = |rule: &Field| rule.expression.is_none() && rule.from.text == *name;
            if let Some(others) = others.as_ref().filter(|_| !bound.fields.iter().any(reads)) {
                bound
                    .fields
                    .insert(0, Field { name: name.clone(), from: Path::literal(name), ..others.clone() });
            }
            for rule in bound.fields.iter_mut().filter(|rule| reads(rule)) {
                rule.from = Path::literal(name);
                rule.unit = rule.unit.take().or_else(|| Unit::parse(unit.as_ref()?).ok());
            }
        }
        bound
    }

    /// Each field's name, column and conversion, if that is all that the rules ask for.
    fn plain<'m>(
        &self,
        mapping: &'m Mapping,
        out: &Output,
    ) -> Option<Vec<(&'m str, usize, Option<Conversion>)>> {
        let (dataset, has_paths) =
            (mapping.dataset.as_ref()?, mapping.tags.iter().any(|tag| tag.from.is_some()));
        if has_paths
            || !(mapping.clean.is_empty() && mapping.filter.is_empty() && mapping.time.from.is_empty())
        {
            return None;
        }
        let plain = |rule: &'m Field| {
            let target = out.rules.target(dataset, &rule.name).cloned().unwrap_or_default();
            let paths = rule.name_from.is_some() || rule.unit_from.is_some() || rule.status.is_some();
            let sums = rule.expression.is_some() || rule.scale.or(rule.offset).is_some();
            if paths || sums || rule.interval.is_some() || rule.value_type.or(target.value_type).is_some() {
                return None;
            }
            let conversion =
                rule.unit.as_ref().zip(target.unit).map_or(Ok(None), |(from, to)| from.conversion_to(&to));
            let column = self.fields.iter().position(|(name, _)| *name == rule.from.text)?;
            Some((rule.name.as_str(), column, conversion.ok()?))
        };
        mapping.fields.iter().map(plain).collect()
    }

    pub(in crate::pipeline) fn decode(&self, mapping: &Mapping, envelope: &Envelope, out: &mut Output) {
        let (mapping, first_line) = (&self.bind(mapping), out.origin.line);
        let (plain, dataset) = (self.plain(mapping, out), mapping.dataset.as_deref().unwrap_or(""));
        let (mut raw, mut series) = (Vec::new(), Vec::new());
        for (tags, rows) in self.each_run() {
            raw.splice(.., dataset.bytes());
            let own = tags
                .iter()
                .filter(|(name, _)| !mapping.replaces_tag(name))
                .map(|(name, value)| (name, value));
            own.chain(mapping.tags.iter().map(|tag| (&tag.name, &tag.value)))
                .for_each(|(name, value)| add_tag(&mut raw, name, value));
            // Whatever fails here fails again, with its reason, on the long way.
            let short = plain.as_ref().and_then(|fields| {
                let key = Mapping::key_number(&raw, dataset, out).ok()?;
                series.clear();
                for (name, ..) in fields {
                    let before = series.last().copied().unwrap_or(NO_SERIES);
                    series.push(out.dictionary.series(key, before, name, out.rules).ok()?);
                }
                Some((key, fields))
            });
            for row in rows {
                out.origin.line = first_line.saturating_add(row as u32);
                let (time, values) = (self.times[row], self.row(row));
                match short.filter(|_| stamp::plausible(time, envelope.received).is_ok()) {
                    Some((key, fields)) => {
                        for ((_, column, conversion), series) in fields.iter().zip(&series) {
                            out.push_float(
                                *series,
                                conversion.map_or(values[*column], |it| it.apply(values[*column])),
                            );
                        }
                        out.close_row(key, time);
                        out.end_item();
                    }
                    None => mapping.map(
                        &mut self.document(tags, row),
                        envelope,
                        self.text(tags, row).as_bytes(),
                        out,
                    ),
                }
            }
        }
    }

    fn document<'a>(&'a self, tags: &'a Tags, row: usize) -> Document<'a> {
        let mut document = Document { time: Some(self.times[row]), tags: tags.len(), ..Document::record() };
        tags.iter().for_each(|(name, value)| document.push_member(name.into(), Node::Text(value.into())));
        for ((name, _), value) in self.fields.iter().zip(self.row(row)) {
            let node = if value.is_nan() { Node::Null } else { Node::Typed(Value::Float(*value)) };
            document.push_member(name.into(), node);
        }
        document
    }
}
