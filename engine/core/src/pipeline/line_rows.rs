//! Line protocol into rows. A bad line is rejected, and the lines around it are kept.
//!
//! Lines that no rule changes take a path that allocates nothing once their series are known. Others
//! become documents for the mapper.

use super::batch::Output;
use super::dictionary::{Dictionary, NO_KEY, NO_SERIES};
use super::document::{Document, Node};
use super::{Envelope, Mapping, line, stamp};
use crate::reading::{Quality, ValueType};
use crate::tags::{Tags, check_name};
use crate::time::{Nanos, Precision};

pub(super) fn decode(payload: &[u8], mapping: Option<&Mapping>, envelope: &Envelope, out: &mut Output) {
    let dataset = mapping.and_then(|mapping| mapping.dataset.as_deref());
    let precision =
        envelope.input.precision.or(mapping.and_then(|mapping| mapping.precision)).unwrap_or_default();
    let scope = dataset.map_or(Dictionary::LINES, |dataset| out.dictionary.dataset(dataset));
    let mut lines = Lines { envelope, dataset, scope, precision, key: NO_KEY };
    let mapping = mapping.filter(|mapping| !mapping.passes_lines);
    let mut rest = payload;
    while line::next_line(&mut rest, &mut out.origin.line) {
        let (start, mut breaks) = (rest, 0);
        let outcome = match mapping {
            None => lines.plain(&mut rest, &mut breaks, out),
            Some(mapping) => lines.mapped(&mut rest, &mut breaks, mapping, out),
        };
        match outcome {
            Ok(()) => out.origin.line += breaks,
            Err(reason) => {
                // Start again at the next line break, since an open quote may have run over good lines.
                let text = line::first_line(start);
                let measurement =
                    line::take_key(&mut { text }).and_then(line::measurement).unwrap_or_default();
                let named = Some(&*measurement).filter(|name| check_name("dataset", name).is_ok());
                out.reject_message(dataset.or(named).unwrap_or(""), reason, text);
                rest = &start[text.len()..];
            }
        }
    }
}

struct Lines<'a> {
    envelope: &'a Envelope<'a>,
    dataset: Option<&'a str>,
    scope: u32,
    precision: Precision,
    /// Of the line before.
    key: u32,
}

impl Lines<'_> {
    #[inline]
    fn take_key(&mut self, rest: &mut &[u8], dictionary: &mut Dictionary) -> Result<u32, String> {
        if let Some((key, length)) = dictionary.guess_key(self.key, rest) {
            self.key = key;
            return line::take_key_of(rest, length).map(|_| key);
        }
        let raw = line::take_key(rest)?;
        let key = match dictionary.find_key(self.scope, raw) {
            Some(key) => key,
            None => {
                let (measurement, tags) = (line::measurement(raw)?, Tags::new(&mut line::tags(raw)?)?);
                dictionary.add_key(self.scope, raw, self.dataset.unwrap_or(&measurement), tags)?
            }
        };
        dictionary.note_order(std::mem::replace(&mut self.key, key), key);
        Ok(key)
    }

    #[inline]
    fn plain(&mut self, rest: &mut &[u8], breaks: &mut u32, out: &mut Output) -> Result<(), String> {
        let (start, key, mut series) = (*rest, self.take_key(rest, out.dictionary)?, NO_SERIES);
        loop {
            let takes_floats;
            (series, takes_floats) = match out.dictionary.guess(key, series) {
                Some((guess, field)) if let Some(value) = field.spelled.strip(rest) => {
                    *rest = value;
                    (guess, matches!(field.declared, None | Some(ValueType::Float)))
                }
                _ => (out.dictionary.series(key, series, &line::take_field_name(rest)?, out.rules)?, false),
            };
            if takes_floats && let Some(number) = line::take_float(rest) {
                out.push_float(series, number);
            } else {
                let value = line::take_value(rest, breaks).map_err(|reason| {
                    format!("field {:?}: {reason}", out.dictionary.field_of(series).name)
                })?;
                if let Err(reason) = out.push(series, value, Quality::Good, 0) {
                    let (dataset, field) = (
                        out.dictionary.dataset_of(key).clone(),
                        out.dictionary.field_of(series).name.clone(),
                    );
                    out.reject_reading(
                        &dataset,
                        &field,
                        reason,
                        line::first_line(&start[..start.len().min(2048)]),
                    );
                }
            }
            if !line::more_fields(rest) {
                break;
            }
        }
        let time = self.take_time(rest)?;
        if time.is_none() && out.memory.in_file {
            return Err("the line has no time; end it with one".to_owned());
        }
        out.batch.counts.untimed_messages += u64::from(time.is_none());
        out.close_row(
            key,
            stamp::plausible(time.unwrap_or(self.envelope.arrival()), self.envelope.received)?,
        );
        out.end_item();
        Ok(())
    }

    #[inline]
    fn take_time(&self, rest: &mut &[u8]) -> Result<Option<Nanos>, String> {
        Ok(line::take_timestamp(rest)?.map(|count| count.saturating_mul(self.precision.nanos())))
    }

    fn mapped(
        &self,
        rest: &mut &[u8],
        breaks: &mut u32,
        mapping: &Mapping,
        out: &mut Output,
    ) -> Result<(), String> {
        let start = *rest;
        let raw = line::take_key(rest)?;
        let mut document = Document::record();
        document.measurement = line::measurement(raw)?;
        for (name, value) in line::tags(raw)? {
            document.push_member(name, Node::Text(value));
            document.tags += 1;
        }
        loop {
            let name = line::take_field_name(rest)?;
            let value =
                line::take_value(rest, breaks).map_err(|reason| format!("field {name:?}: {reason}"))?;
            document.push_member(name, Node::Typed(value));
            if !line::more_fields(rest) {
                break;
            }
        }
        document.time = self.take_time(rest)?;
        mapping.map(&mut document, self.envelope, &start[..start.len() - rest.len()], out);
        Ok(())
    }
}
