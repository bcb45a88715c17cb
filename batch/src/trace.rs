//! Finds the raw messages behind a value, by putting the archive through the pipeline again.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde::Serialize;
use weir_core::pipeline::{self, Admission, Batch as Decoded, Decoder, Origin, Piece};
use weir_core::registry::{Filter, Registry, SeriesLimit};
use weir_core::time::{Span, rfc3339};

use crate::archive::{Archive, Arrival, What};
use crate::job::{Context, Progress};
use crate::{Batch, Error, Result, delete};

const MOST: usize = 1000;

pub struct Wanted {
    pub dataset: String,
    pub filter: Filter,
    pub span: Span,
}

/// One arrival of a reading.
#[derive(Serialize, utoipa::ToSchema)]
pub struct Traced {
    field: String,
    tags: BTreeMap<String, String>,
    time: String,
    #[schema(value_type = Object)]
    value: serde_json::Value,
    unit: Option<String>,
    quality: &'static str,
    /// `served`, `replaced` by a later arrival, or `deleted`.
    status: &'static str,
    arrival: String,
    epoch: u64,
    source: Option<String>,
    /// The import's id, and the file.
    import: Option<u64>,
    file: Option<String>,
    partition: Option<i32>,
    offset: Option<i64>,
    line: u32,
    message: String,
    catalog_version: u64,
    /// The source's rules at that version.
    #[schema(value_type = Option<Object>)]
    rules: Option<serde_json::Value>,
}

/// The text of a row's origin, and its Kafka partition and offset.
type Quote<'a> = &'a dyn Fn(Origin) -> (String, Option<(i32, i64)>);

impl Batch {
    /// Every arrival of the wanted readings, oldest first. It stops early if `abandoned` says so.
    pub fn trace(&self, wanted: &Wanted, abandoned: impl Fn() -> bool) -> Result<Vec<Traced>> {
        let context = Context { batch: self, id: u64::MAX, progress: &Progress::default() };
        let settled = context.look(&wanted.dataset)?;
        let (history, registry) = (&settled.state.history, RefCell::new(Registry::default()));
        let (mut decoder, mut admission, mut found) =
            (Decoder::default(), Admission::new(1, SeriesLimit::NONE), Vec::<Traced>::new());
        let mut search = |arrival: &Arrival, mut batch: Decoded, quote: Quote| {
            let rows = admission.admit(0, &mut batch, || registry.borrow_mut());
            for (row, slot, reading) in rows.within(wanted.span) {
                let registry = registry.borrow();
                let (dataset, series) = registry.describe(slot);
                if **dataset != *wanted.dataset
                    || !wanted.filter.takes_field(&series.key.field)
                    || !wanted.filter.takes_tags(&series.key.tags)
                {
                    continue;
                }
                let hidden = history
                    .deletes_after(arrival.place)
                    .iter()
                    .any(|delete| delete.span.contains(reading.time) && delete::hides(delete, &series.key));
                let (message, place) = quote(batch.origins[row]);
                let traced = Traced {
                    field: series.key.field.to_string(),
                    tags: series
                        .key
                        .tags
                        .iter()
                        .map(|(key, value)| (key.to_owned(), value.to_owned()))
                        .collect(),
                    time: rfc3339(reading.time),
                    value: reading.value.to_json(),
                    unit: arrival.catalog.rules.unit(dataset, &series.key.field).map(str::to_owned),
                    quality: reading.quality.name(),
                    status: if hidden { "deleted" } else { "served" },
                    arrival: rfc3339(arrival.time),
                    epoch: arrival.place.epoch,
                    source: Some(arrival.source.to_owned()).filter(|source| !source.is_empty()),
                    import: Some(arrival.place.job).filter(|job| *job > 0),
                    file: if let What::File { name, .. } = arrival.what {
                        Some(name.to_owned())
                    } else {
                        None
                    },
                    partition: place.map(|place| place.0),
                    offset: place.map(|place| place.1),
                    line: batch.origins[row].line,
                    message,
                    catalog_version: arrival.catalog.version(),
                    rules: arrival
                        .catalog
                        .source(arrival.source)
                        .ok()
                        .map(|source| serde_json::json!(source.rules)),
                };
                let same = |earlier: &&mut Traced| {
                    (&earlier.field, &earlier.tags, &earlier.time, earlier.value.is_string())
                        == (&traced.field, &traced.tags, &traced.time, series.key.text)
                };
                found
                    .iter_mut()
                    .filter(same)
                    .filter(|earlier| earlier.status == "served")
                    .for_each(|earlier| earlier.status = "replaced");
                found.push(traced);
                if found.len() > MOST {
                    return Err(Error::Refused(format!(
                        "over {MOST} readings arrived for that time; narrow it with --where"
                    )));
                }
            }
            if abandoned() { Err(Error::Cancelled) } else { Ok(()) }
        };
        Archive::new(&context, &settled, &wanted.dataset, history, &settled.catalog).walk(
            &mut |arrival| {
                let rules = &arrival.catalog.rules;
                match &arrival.what {
                    What::Input(input) => search(
                        &arrival,
                        decoder.decode(rules, &Piece::whole(input, arrival.time)),
                        &|origin| {
                            let message =
                                input.iter().nth(origin.message as usize).expect("the row came from it");
                            (pipeline::quote(message.payload, origin.line), message.place)
                        },
                    ),
                    What::File { message, content, .. } => {
                        let mut searched = Ok(());
                        message.prepare(rules, *content, &mut decoder, || !abandoned());
                        let read = message.read(rules, *content, &mut |chunk| {
                            searched =
                                search(&arrival, message.decode(rules, &chunk, &mut decoder), &|origin| {
                                    (chunk.quote(origin.line), None)
                                });
                            searched.is_ok()
                        });
                        searched.and(read.map(|_| ()).map_err(Error::Refused))
                    }
                }
            },
        )?;
        Ok(found)
    }
}
