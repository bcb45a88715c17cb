//! `{"series": [{"dataset", "field", "tags", "unit", "timezone", "time": [...], COLUMN: [...]}]}`
//!
//! Times are in UTC, whatever `timezone` is.

use weir_model::reading::{Quality, Reading, Readings, Value};
use weir_model::time::Zone;
use weir_store::scan::Slice;

use super::{Column, Head, Output, Shape, Spool, Times};
use crate::error::Result;

pub(super) struct Json<'a> {
    out: &'a mut Spool,
    times: Times,
    /// Of the keys and then the values.
    names: Vec<String>,
    separator: &'static str,
    opening: Opening,
}

/// The last dataset and field, and how a series of theirs begins.
#[derive(Default)]
struct Opening {
    dataset: String,
    field: String,
    text: String,
}

#[inline]
pub(super) fn put_text(out: &mut Spool, text: Option<&str>) {
    serde_json::to_writer(&mut out.bytes, &text).expect("writing to memory cannot fail");
}

#[inline]
fn put_value(out: &mut Spool, value: Value) {
    match value {
        Value::Float(number) => out.put_float(number, "null"),
        Value::Integer(number) => out.put_integer(number),
        Value::Unsigned(number) => out.put_integer(number),
        Value::Boolean(truth) => out.put(if truth { "true" } else { "false" }),
        Value::Text(text) => put_text(out, Some(&text)),
    }
}

fn put_list<T>(
    out: &mut Spool,
    name: &str,
    items: impl Iterator<Item = T>,
    mut put: impl FnMut(&mut Spool, T),
) -> Result<()> {
    out.put(",");
    put_text(out, Some(name));
    out.put(":[");
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.put(",");
        }
        put(out, item);
        out.pass_on()?;
    }
    out.put("]");
    Ok(())
}

impl<'a> Json<'a> {
    pub fn new(out: &'a mut Spool, times: Times) -> Json<'a> {
        Json {
            out,
            times,
            names: Vec::new(),
            separator: "",
            opening: Opening::default(),
        }
    }

    fn open(&mut self, head: Head) {
        let out = &mut *self.out;
        out.put(std::mem::replace(&mut self.separator, ","));
        if head.dataset != self.opening.dataset || head.field != self.opening.field {
            let dataset = serde_json::Value::from(head.dataset);
            let field = serde_json::Value::from(head.field);
            let text = format!("{{\"dataset\":{dataset},\"field\":{field},\"tags\":{{");
            self.opening = Opening {
                dataset: head.dataset.to_owned(),
                field: head.field.to_owned(),
                text,
            };
        }
        out.put(&self.opening.text);
        for (index, (key, value)) in head.tags.iter().enumerate() {
            out.put(if index > 0 { "," } else { "" });
            put_text(out, Some(key));
            out.put(":");
            put_text(out, Some(value));
        }
        out.put("},\"unit\":");
        put_text(out, head.unit);
        for (index, (name, unit)) in head.other_units.iter().enumerate() {
            out.put(if index > 0 { "," } else { ",\"units\":{" });
            put_text(out, Some(name));
            out.put(":");
            put_text(out, Some(unit));
        }
        out.put(if head.other_units.is_empty() { "" } else { "}" });
        out.put(",\"timezone\":\"");
        out.put(head.zone.name());
        out.put("\"");
    }
}

impl Output for Json<'_> {
    fn begin(&mut self, shape: &Shape) -> Result<()> {
        self.names = shape
            .keys
            .iter()
            .chain(&shape.values)
            .map(|(name, _)| name.clone())
            .collect();
        self.out.put("{\"series\":[");
        Ok(())
    }

    fn readings(
        &mut self,
        head: Head,
        next: &mut dyn FnMut() -> Result<Option<Slice>>,
    ) -> Result<()> {
        // The columns follow one another, so the series is held whole.
        let slices: Vec<Slice> =
            std::iter::from_fn(|| next().transpose()).collect::<Result<_>>()?;
        let all = || {
            slices
                .iter()
                .flat_map(|slice| slice.range.clone().map(|index| (&*slice.readings, index)))
        };
        self.open(head);
        put_list(self.out, "time", all(), |out, (readings, index)| {
            self.times
                .put(out, readings.times()[index], Zone::UTC, "\"")
        })?;
        put_list(
            self.out,
            "value",
            all(),
            |out, (readings, index): (&Readings, usize)| put_value(out, readings.value(index)),
        )?;
        if !slices
            .iter()
            .all(|slice| slice.readings.all_good(slice.range.clone()))
        {
            put_list(self.out, "quality", all(), |out, (readings, index)| {
                put_text(out, Some(readings.quality(index).name()))
            })?;
        }
        self.out.put("}");
        Ok(())
    }

    fn reading(&mut self, head: Head, reading: Reading) -> Result<()> {
        self.open(head);
        self.out.put(",\"time\":[");
        self.times.put(self.out, reading.time, Zone::UTC, "\"");
        self.out.put("],\"value\":[");
        put_value(self.out, reading.value);
        if reading.quality != Quality::Good {
            self.out.put("],\"quality\":[");
            put_text(self.out, Some(reading.quality.name()));
        }
        self.out.put("]}");
        self.out.pass_on()
    }

    fn buckets(&mut self, head: Head, keys: &[Column], columns: &[Column]) -> Result<()> {
        self.open(head);
        for (name, column) in self.names.iter().zip(keys.iter().chain(columns)) {
            match column {
                Column::Times(times) => put_list(self.out, name, times.iter(), |out, time| {
                    self.times.put(out, *time, Zone::UTC, "\"")
                }),
                Column::Flags(flags) => put_list(self.out, name, flags.iter(), |out, flags| {
                    out.put("[");
                    for (index, flag) in flags.names().enumerate() {
                        out.put(if index > 0 { "," } else { "" });
                        put_text(out, Some(flag));
                    }
                    out.put("]");
                }),
                Column::Counts(counts) => put_list(self.out, name, counts.iter(), |out, count| {
                    out.put_integer(*count)
                }),
                Column::Large(numbers, exact) => {
                    let cells = numbers.iter().zip(exact);
                    put_list(self.out, name, cells, |out, (number, exact)| match exact {
                        Some(exact) => out.put_integer(*exact),
                        None => out.put_float(*number, "null"),
                    })
                }
                Column::Numbers(numbers) => {
                    put_list(self.out, name, numbers.iter(), |out, number| {
                        out.put_float(*number, "null")
                    })
                }
                Column::Texts(texts) => put_list(self.out, name, texts.iter(), |out, text| {
                    put_text(out, text.as_deref())
                }),
            }?;
        }
        self.out.put("}");
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        self.out.put("]}\n");
        Ok(())
    }
}
