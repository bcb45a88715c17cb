//! One pinned state of everything: a version of the deep store, an epoch, and the hot generations
//! between them. The seam is an epoch, so each reading is on exactly one side of it.
//!
//! It is pinned for one caller, and gives nothing that the caller may not read.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_catalog::{Grant, Kind, Share};
use weir_core::Epoch;
use weir_core::format::segment::encode_key;
use weir_core::reading::{Reading, Types, ValueType};
use weir_core::registry::{Filter, Series};
use weir_core::tags::SeriesKey;
use weir_core::time::{Nanos, Periods, Span};
use weir_core::unit::{Conversion, conversion};
use weir_speed::HotPin;
use weir_store::scan::{Layer, Part, Scan, Slice};
use weir_store::{Keep, Pin};

use crate::Engine;
use crate::caller::Caller;
use crate::error::{Error, Result};

pub struct Snapshot {
    pub engine: Arc<Engine>,
    pub hot: HotPin,
    pub deep: Pin,
    pub now: Nanos,
    pub(crate) caller: Caller,
    pub(crate) grant: Grant,
    pub(crate) shares: Mutex<HashMap<String, Option<Arc<Share>>>>,
    deadline: Instant,
    keep: Keep,
    /// Says whether the caller has gone away.
    abandoned: Box<dyn Fn() -> bool + Send + Sync>,
}

/// A series, and the unit it is wanted in.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub dataset: &'a str,
    pub series: &'a Series,
    pub unit: Option<&'a str>,
    /// The series that it was before it was renamed.
    pub(crate) former: &'a [Series],
    pub(crate) during: Option<&'a Periods>,
}

impl<'a> Wanted<'a> {
    pub fn new(dataset: &'a str, series: &'a Series, unit: Option<&'a str>) -> Wanted<'a> {
        Wanted { dataset, series, unit, former: &[], during: None }
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.engine.queries_running.fetch_sub(1, Relaxed);
    }
}

impl Snapshot {
    pub fn pin(
        engine: &Arc<Engine>,
        caller: &Caller,
        abandoned: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Snapshot {
        Snapshot::pin_for(engine, caller, engine.limits.query_time, abandoned)
    }

    pub(crate) fn pin_for(
        engine: &Arc<Engine>,
        caller: &Caller,
        time: Duration,
        abandoned: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Snapshot {
        // Hot first: the other way round, a generation sealed in between would be in neither.
        let mut hot = engine.speed.pin();
        let deep = engine.deep.pin((time.as_nanos() as Nanos).saturating_mul(2));
        hot.generations.retain(|generation| generation.first > deep.manifest.sealed);
        let (now, deadline) = (engine.deep.clock().now(), Instant::now() + time);
        engine.queries_running.fetch_add(1, Relaxed);
        let (caller, grant, shares) = (caller.clone(), caller.grant(&hot.catalog, now), Mutex::default());
        Snapshot {
            engine: engine.clone(),
            hot,
            deep,
            now,
            caller,
            grant,
            shares,
            deadline,
            keep: Keep::WhileThereIsRoom,
            abandoned: Box::new(abandoned),
        }
    }

    /// For a query that is kept current.
    pub(crate) fn standing(mut self) -> Snapshot {
        self.keep = Keep::Briefly;
        self
    }

    /// Fails once the work should stop.
    pub fn check(&self) -> Result<()> {
        if (self.abandoned)() {
            return Err(Error::Unavailable("the client has gone away".to_owned()));
        }
        self.engine.deep.check_lease()?;
        if let Caller::Holder { .. } = self.caller {
            self.caller.token(&self.engine.speed.catalog(), self.engine.deep.clock().now())?;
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

    /// The series that pass `filter` and have a reading here, in order of their keys.
    pub fn select(&self, dataset: &str, filter: &Filter) -> Vec<Series> {
        let mut selected = self.series(dataset, filter);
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

    /// The same for one series, whose point may give it its own.
    pub fn unit_of(&self, dataset: &str, key: &SeriesKey) -> Option<&str> {
        self.hot.catalog.bindings(dataset).unit(key).or_else(|| self.unit(dataset, &key.field))
    }

    pub fn kind_of(&self, dataset: &str, series: &Series) -> Kind {
        let declared = self.hot.catalog.settings(dataset, &series.key).kind;
        declared.unwrap_or_else(|| self.kind(dataset, &series.key.field, [series]))
    }

    /// The kind that a field declares. Without one, readings that have durations are intervals.
    pub(crate) fn kind<'a>(
        &self,
        dataset: &str,
        field: &str,
        series: impl IntoIterator<Item = &'a Series>,
    ) -> Kind {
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
        if !self.reads_whole(dataset) {
            let own: BTreeSet<_> =
                self.series(dataset, &Filter::default()).into_iter().map(|it| it.key.field).collect();
            fields.retain(|field, _| own.contains(field.as_str()));
        }
        fields
    }

    /// Readings that were stored without a unit are taken to be in the first that the field was given.
    fn conversion(&self, wanted: Wanted, stored: Option<&str>) -> Result<Option<Conversion>> {
        let Wanted { dataset, series: Series { key, .. }, unit: Some(unit), .. } = wanted else {
            return Ok(None);
        };
        let first =
            || self.hot.catalog.first_unit(dataset, &key.field).or_else(|| self.unit_of(dataset, key));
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
        let permitted = self.permitted(wanted.dataset, &wanted.series.key);
        Ok(permitted.iter().chain(wanted.during).fold(self.scan_for_curve(wanted, span)?, Scan::during))
    }

    /// With the readings outside the periods that are wanted and permitted, since those shape the curve inside.
    pub(crate) fn scan_for_curve(&self, wanted: Wanted, span: Span) -> Result<Scan> {
        self.check()?;
        let mut layers = Vec::new();
        for series in wanted.former.iter().chain([wanted.series]) {
            self.add_layers(Wanted { series, ..wanted }, span, None, &mut layers)?;
        }
        Ok(Scan::new(layers, span))
    }

    /// The readings that arrived after an epoch, with any that share a segment or a generation with those.
    pub(crate) fn scan_after(&self, wanted: Wanted, span: Span, epoch: Epoch) -> Result<Scan> {
        let mut layers = Vec::new();
        self.add_layers(wanted, span, Some(epoch), &mut layers)?;
        Ok(Scan::new(layers, span))
    }

    fn add_layers(
        &self,
        wanted: Wanted,
        span: Span,
        after: Option<Epoch>,
        layers: &mut Vec<Layer>,
    ) -> Result<()> {
        let Wanted { dataset, series, .. } = wanted;
        let key = encode_key(&series.key);
        let runs =
            after.and(self.deep.manifest.datasets.get(dataset)).map_or(&[][..], |state| &state.segments);
        let earlier = runs.partition_point(|run| Some(run.last) <= after);
        for segment in self.deep.dataset(dataset).iter().flat_map(|dataset| &dataset.segments).skip(earlier) {
            if segment.footer.span.meets(span) && segment.footer.fields.contains_key(&*series.key.field) {
                layers.push(segment.layer(
                    &key,
                    span,
                    self.conversion(wanted, segment.unit(&series.key.field))?,
                    self.keep,
                )?);
            }
        }
        for generation in
            self.hot.generations.iter().filter(|it| after.is_none_or(|epoch| it.goes_past(epoch)))
        {
            let readings = self.hot.read(generation, series.slot, span);
            if !readings.is_empty() {
                let conversion =
                    self.conversion(wanted, generation.catalog.rules.unit(dataset, &series.key.field))?;
                layers.push(Layer::from_iter(Slice::of(readings, conversion).map(Part::Loaded)));
            }
        }
        Ok(())
    }

    /// The newest reading and the unit it is stored in, from the last-value indexes alone. It is not for showing.
    pub(crate) fn newest(&self, dataset: &str, series: &Series) -> Option<(Reading, Option<&str>)> {
        let sealed = self
            .deep
            .dataset(dataset)
            .and_then(|dataset| dataset.last(series))
            .map(|(reading, unit)| (reading.clone(), unit));
        let hot = self.hot.generations.iter().filter_map(|generation| {
            Some((
                self.hot.latest(generation, series.slot)?,
                generation.catalog.rules.unit(dataset, &series.key.field),
            ))
        });
        // Of equal times this takes the last, which arrived later.
        sealed.into_iter().chain(hot).max_by_key(|(reading, _)| reading.time)
    }

    pub fn latest(&self, wanted: Wanted) -> Result<Option<Reading>> {
        let Some((reading, stored)) = self.newest(wanted.dataset, wanted.series) else { return Ok(None) };
        let permitted = self.permitted(wanted.dataset, &wanted.series.key);
        if wanted.former.is_empty()
            && permitted.iter().chain(wanted.during).all(|it| it.contains(reading.time))
        {
            return Ok(Some(reading.converted(self.conversion(wanted, stored)?)));
        }
        let (mut scan, mut last) = (self.scan(wanted, Span::ALL)?, None);
        while let Some(part) = scan.next_part()? {
            last = Some(part);
        }
        Ok(last.map(Part::load).transpose()?.map(|slice| slice.readings.get(slice.range.end - 1)))
    }
}
