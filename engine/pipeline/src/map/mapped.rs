//! Gives the readings that an erase stored in place of a message. No source's rules apply to them, but a
//! field's present unit, type and range do.

use std::fmt::Display;

use crate::output::Output;
use crate::output::dictionary::NO_SERIES;
use crate::output::raw_key::{add_tag, key_number};
use weir_format::mapped::{self, MappedReading};
use weir_model::reading::Value;
use weir_model::tags::Tags;
use weir_model::unit::conversion;

/// Each reading is an item, numbered through the whole payload.
pub(crate) fn map_stored(payload: &[u8], out: &mut Output) {
    let mut item = 0;
    let read = mapped::read(payload, |one| {
        out.origin.line = one.line;
        out.origin.item = item;
        item += 1;
        store(&one, out);
    });
    if let Err(fault) = read {
        out.reject_message("", fault, &[]);
    }
}

fn store(one: &MappedReading, out: &mut Output) {
    let rules = out.rules;
    let dataset = rules.former.dataset(one.dataset);
    let reject = |out: &mut Output, fault: &dyn Display| {
        out.reject_reading(dataset, one.field, fault, &[]);
    };
    let mut raw = dataset.as_bytes().to_vec();
    for (name, value) in Tags::from_canonical(one.tags).iter() {
        add_tag(&mut raw, name, value);
    }
    let numbers = key_number(out.dictionary, &raw, dataset).and_then(|key| {
        let series = out.dictionary.series(key, NO_SERIES, one.field, rules)?;
        Ok((key, series))
    });
    let (key, series) = match numbers {
        Ok(numbers) => numbers,
        Err(fault) => return reject(out, &fault),
    };
    let target = rules.target(dataset, &out.dictionary.field_of(series).name);
    let unit = target.and_then(|target| target.unit.as_ref());
    let reading = one.reading.clone();
    let (quality, duration) = (reading.quality, reading.duration);
    let value = match target.zip(unit) {
        _ if matches!(reading.value, Value::Text(_) | Value::Boolean(_)) => Ok(reading.value),
        None => Ok(reading.value),
        // The field had no unit then, so the value is still as it was sent.
        Some((target, _)) if one.unit.is_empty() => target.convert_sent(reading.value),
        Some((_, unit)) => match conversion(one.unit, unit.name()) {
            Ok(conversion) => Ok(reading.converted(conversion).value),
            Err(fault) => return reject(out, &fault),
        },
    };
    if let Err(fault) = value.and_then(|value| out.push(series, value, quality, duration)) {
        reject(out, &fault);
    }
    out.close_row(key, one.reading.time);
    out.end_item();
}
