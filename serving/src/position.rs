//! Where series are that carry their own position, in two fields or two tags.

use weir_catalog::{BoundingBox, Location};
use weir_core::tags::{SeriesKey, Tags};
use weir_core::time::{Nanos, Periods, Span};

use crate::error::Result;
use crate::snapshot::{Snapshot, Wanted};

const USUAL: [&[&str]; 2] = [&["lat", "latitude"], &["lon", "lng", "long", "longitude"]];

pub(crate) struct Positions<'a> {
    snapshot: &'a Snapshot,
    dataset: &'a str,
    /// Of the latitude and the longitude.
    names: [String; 2],
}

impl<'a> Positions<'a> {
    /// `None` if the dataset has no positions.
    pub fn of(snapshot: &'a Snapshot, dataset: &'a str) -> Option<Positions<'a>> {
        let declared =
            snapshot.hot.catalog.definitions.datasets.get(dataset).and_then(|it| it.position.clone());
        let registry = snapshot.engine.deep.registry().read();
        let usual = |names: &[&str]| {
            let mut own = registry.fields(dataset).chain(registry.tag_keys(dataset));
            own.find(|own| names.iter().any(|name| own.eq_ignore_ascii_case(name))).map(str::to_owned)
        };
        let names =
            declared.map(|it| [it.lat, it.lon]).or_else(|| Some([usual(USUAL[0])?, usual(USUAL[1])?]))?;
        Some(Positions { snapshot, dataset, names })
    }

    /// Shows `visit` each position of the series with these tags, in order, with when it began to hold.
    pub fn each(&self, tags: &Tags, mut visit: impl FnMut(Nanos, Location)) -> Result<()> {
        if let [Some(lat), Some(lon)] = self.names.each_ref().map(|name| tags.get(name)?.parse().ok()) {
            visit(Nanos::MIN, Location { lat, lon });
            return Ok(());
        }
        let mut tracks = [Vec::new(), Vec::new()];
        for (name, track) in self.names.iter().zip(&mut tracks) {
            let key = SeriesKey { tags: tags.clone(), field: name.as_str().into(), text: false };
            let Some(series) = self.snapshot.engine.deep.registry().read().find(self.dataset, &key) else {
                return Ok(());
            };
            let mut scan = self.snapshot.scan(Wanted::new(self.dataset, &series, None), Span::ALL)?;
            while let Some(slice) = scan.next_slice()? {
                let all = slice.range.clone().zip(slice.times());
                for (time, value) in
                    all.filter_map(|(index, time)| Some((*time, slice.readings.usable(index)?)))
                {
                    track
                        .extend(track.last().is_none_or(|(_, last)| *last != value).then_some((time, value)));
                }
                self.snapshot.check_memory(track.len() as f64 * 96.0)?;
            }
        }
        let mut moves: Vec<(Nanos, usize, f64)> = (0..2)
            .flat_map(|axis| tracks[axis].iter().map(move |(time, value)| (*time, axis, *value)))
            .collect();
        moves.sort_by_key(|step| step.0);
        let (mut at, mut first) = ([None; 2], true);
        for together in moves.chunk_by(|a, b| a.0 == b.0) {
            together.iter().for_each(|(_, axis, value)| at[*axis] = Some(*value));
            if let [Some(lat), Some(lon)] = at {
                visit(
                    if std::mem::take(&mut first) { Nanos::MIN } else { together[0].0 },
                    Location { lat, lon },
                );
            }
        }
        Ok(())
    }

    /// When they were in a box. `None` if they have no position.
    pub fn inside(&self, tags: &Tags, area: BoundingBox) -> Result<Option<Periods>> {
        let mut spans: Option<Vec<Span>> = None;
        self.each(tags, |time, location| {
            let spans = spans.get_or_insert_default();
            match (spans.last_mut().filter(|last| last.end == Nanos::MAX), area.contains(location)) {
                (Some(open), false) => open.end = time,
                (None, true) => spans.push(Span { start: time, end: Nanos::MAX }),
                _ => {}
            }
        })?;
        Ok(spans.map(Periods::from_iter))
    }
}
