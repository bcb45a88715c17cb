//! One pinned state of everything: a version of the deep store, an epoch, and the hot generations
//! between them. The seam is an epoch, so each reading is on exactly one side of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use weir_catalog::Kind;
use weir_core::format::segment::encode_key;
use weir_core::reading::{Reading, Types, ValueType};
use weir_core::registry::{Filter, Series};
use weir_core::suggest::remedy;
use weir_core::time::{Nanos, Span};
use weir_core::unit::{Conversion, conversion};
use weir_speed::HotPin;
use weir_store::Pin;
use weir_store::scan::{Layer, Part, Scan, Slice};

use crate::Engine;
use crate::error::{Error, Result};

pub struct Snapshot {
    pub engine: Arc<Engine>,
    pub hot: HotPin,
    pub deep: Pin,
    pub now: Nanos,
    deadline: Instant,
    /// Says whether the caller has gone away.
    abandoned: Box<dyn Fn() -> bool + Send + Sync>,
}

/// A series, and the unit it is wanted in.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub dataset: &'a str,
    pub series: &'a Series,
    pub unit: Option<&'a str>,
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.engine.queries_running.fetch_sub(1, Relaxed);
    }
}

impl Snapshot {
    pub fn pin(engine: &Arc<Engine>, abandoned: impl Fn() -> bool + Send + Sync + 'static) -> Snapshot {
        // Hot first: the other way round, a generation sealed in between would be in neither.
        let mut hot = engine.speed.pin();
        let deep = engine.deep.pin((engine.limits.query_time.as_nanos() as Nanos).saturating_mul(2));
        hot.generations.retain(|generation| generation.first > deep.manifest.sealed);
        let (now, deadline) = (engine.deep.clock().now(), Instant::now() + engine.limits.query_time);
        engine.queries_running.fetch_add(1, Relaxed);
        Snapshot { engine: engine.clone(), hot, deep, now, deadline, abandoned: Box::new(abandoned) }
    }

    /// Fails once the work should stop.
    pub fn check(&self) -> Result<()> {
        if (self.abandoned)() {
            return Err(Error::Unavailable("the client has gone away".to_owned()));
        }
        if Instant::now() > self.deadline {
            let limit = self.engine.limits.query_time;
            return Err(Error::Invalid(format!(
                "the query ran past its limit of {limit:?}; ask for less, or raise --query-timeout"
            )));
        }
        Ok(())
    }

    /// Fails if a query would hold more than it may.
    pub fn check_memory(&self, bytes: f64) -> Result<()> {
        let limit = self.engine.limits.query_bytes;
        if bytes > limit as f64 {
            return Err(Error::Invalid(format!(
                "the query needs more than its {limit} bytes of memory; ask for less, or raise --query-memory"
            )));
        }
        self.check()
    }

    /// The datasets that are defined or have been written to.
    pub fn datasets(&self) -> BTreeSet<String> {
        self.engine
            .deep
            .registry()
            .read()
            .datasets()
            .chain(self.hot.catalog.datasets())
            .map(str::to_owned)
            .collect()
    }

    pub fn require_dataset(&self, name: &str) -> Result<()> {
        if self.engine.deep.registry().read().series_in(name) > 0
            || self.hot.catalog.datasets().any(|known| known == name)
        {
            return Ok(());
        }
        Err(Error::NotFound(format!(
            "there is no dataset {name:?}; {}",
            remedy(name, self.datasets().iter().map(String::as_str))
        )))
    }

    /// The series that pass `filter` and have a reading here, in order of their keys.
    pub fn select(&self, dataset: &str, filter: &Filter) -> Vec<Series> {
        let mut selected = self.engine.deep.registry().read().select(dataset, filter);
        selected.retain(|series| self.newest(dataset, series).is_some());
        selected
    }

    /// The unit that a field is shown in: the catalog's, or else the last that it was stored in.
    pub fn unit(&self, dataset: &str, field: &str) -> Option<&str> {
        let mut catalogs = self
            .hot
            .generations
            .iter()
            .map(|generation| &generation.catalog)
            .chain([&self.hot.catalog])
            .rev();
        let stored =
            || self.deep.dataset(dataset)?.segments.iter().rev().find_map(|segment| segment.unit(field));
        catalogs.find_map(|catalog| catalog.rules.unit(dataset, field)).or_else(stored)
    }

    /// The kind that is declared. Without one, readings that have durations are intervals.
    pub fn kind<'a>(&self, dataset: &str, field: &str, series: impl IntoIterator<Item = &'a Series>) -> Kind {
        let lasts = |series| self.newest(dataset, series).is_some_and(|(reading, _)| reading.duration > 0);
        let declared = self.hot.catalog.field(dataset, field).and_then(|field| field.kind);
        declared.unwrap_or_else(|| if series.into_iter().any(lasts) { Kind::Interval } else { Kind::Sample })
    }

    /// A dataset's fields, with the types of their values once those are in the unit shown.
    pub fn fields(&self, dataset: &str) -> BTreeMap<String, Types> {
        let mut fields: BTreeMap<String, Types> = BTreeMap::new();
        let mut add = |field: &str, mut types: Types, stored: Option<&str>| {
            let stored = stored.or_else(|| self.hot.catalog.first_unit(dataset, field));
            if types.for_numbers().is_some() && stored.is_some() && stored != self.unit(dataset, field) {
                types.add(Types::of(ValueType::Float));
            }
            fields.entry(field.to_owned()).or_default().add(types);
        };
        for segment in self.deep.dataset(dataset).iter().flat_map(|dataset| &dataset.segments) {
            segment
                .footer
                .fields
                .iter()
                .for_each(|(name, field)| add(name, field.types, field.unit.as_deref()));
        }
        for generation in &self.hot.generations {
            for (field, types) in generation.types(dataset, self.engine.deep.registry()) {
                add(&field, types, generation.catalog.rules.unit(dataset, &field));
            }
        }
        for (name, target) in self.hot.catalog.rules.targets.get(dataset).into_iter().flatten() {
            fields.entry(name.clone()).or_insert(Types::of(target.value_type.unwrap_or(ValueType::Float)));
        }
        fields
    }

    /// Readings that were stored without a unit are taken to be in the first that the field was given.
    fn conversion(&self, wanted: Wanted, stored: Option<&str>) -> Result<Option<Conversion>> {
        let Wanted { dataset, series: Series { key, .. }, unit: Some(unit) } = wanted else {
            return Ok(None);
        };
        let first =
            || self.hot.catalog.first_unit(dataset, &key.field).or_else(|| self.unit(dataset, &key.field));
        let Some(stored) = stored.or_else(first).filter(|_| !key.text) else {
            return Ok(None);
        };
        conversion(stored, unit).map_err(|fault| {
            Error::Invalid(format!(
                "{dataset}.{}{} has readings stored in {stored}, and {fault}; change the unit back, or reprocess the dataset",
                key.field, key.tags
            ))
        })
    }

    pub fn scan(&self, wanted: Wanted, span: Span) -> Result<Scan> {
        self.check()?;
        let (Wanted { dataset, series, .. }, mut layers) = (wanted, Vec::new());
        let key = encode_key(&series.key);
        for segment in self.deep.dataset(dataset).iter().flat_map(|dataset| &dataset.segments) {
            if segment.footer.span.meets(span) && segment.footer.fields.contains_key(&*series.key.field) {
                layers.push(segment.layer(
                    &key,
                    span,
                    self.conversion(wanted, segment.unit(&series.key.field))?,
                )?);
            }
        }
        for generation in &self.hot.generations {
            let readings = generation.read(series.slot, self.hot.epoch, span);
            if !readings.is_empty() {
                let conversion =
                    self.conversion(wanted, generation.catalog.rules.unit(dataset, &series.key.field))?;
                layers.push(Layer::from_iter(Slice::of(readings, conversion).map(Part::Loaded)));
            }
        }
        Ok(Scan::new(layers, span))
    }

    /// The newest reading and the unit it is stored in, from the last-value indexes alone.
    pub fn newest(&self, dataset: &str, series: &Series) -> Option<(Reading, Option<&str>)> {
        let sealed = self
            .deep
            .dataset(dataset)
            .and_then(|dataset| dataset.last(series))
            .map(|(reading, unit)| (reading.clone(), unit));
        let hot = self.hot.generations.iter().filter_map(|generation| {
            Some((
                generation.latest(series.slot, self.hot.epoch)?,
                generation.catalog.rules.unit(dataset, &series.key.field),
            ))
        });
        // Of equal times this takes the last, which arrived later.
        sealed.into_iter().chain(hot).max_by_key(|(reading, _)| reading.time)
    }

    pub fn latest(&self, wanted: Wanted) -> Result<Option<Reading>> {
        let converted =
            |(reading, stored): (Reading, _)| Ok(reading.converted(self.conversion(wanted, stored)?));
        self.newest(wanted.dataset, wanted.series).map(converted).transpose()
    }
}
