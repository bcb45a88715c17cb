//! One subscription, as the events that bring its reader up to each snapshot.

use std::sync::Arc;

use weir_core::time::{Nanos, Periods, Precision, Span};
use weir_speed::News;

use super::sent::{Delta, Sent};
use super::view::{self, Kept};
use crate::error::{Error, Result};
use crate::output::{self, Output, Shape};
use crate::query::{Format, Params, Purpose, Query, Sheet, Stale, Standing};
use crate::{Engine, Snapshot};

/// More readings than this at once, as in a backfill, are sent as a new snapshot.
const MOST_IN_AN_UPSERT: usize = 100_000;

pub(crate) struct Follower {
    /// The name of the view, if it follows one.
    view: Option<String>,
    epoch: Option<Precision>,
    /// What is run, and the view's parameters that it was made from. None for a view whose totals are shared.
    own: Option<(Vec<(String, String)>, Standing)>,
    shared: Option<(Arc<Kept>, (u64, u64))>,
    /// `None` until a snapshot has been sent.
    sent: Option<Sent>,
    checked: Nanos,
    events: Vec<u8>,
}

impl Follower {
    pub fn new(params: Params) -> Result<Follower> {
        let view = params.text("view")?;
        let query = if view.is_some() {
            Query::of_view(params.only(&["view", "epoch"])?)?
        } else {
            Query::series(params)?
        };
        if query.format != Format::Json || !query.profile.is_empty() {
            return Err(Error::Invalid(
                "a subscription is JSON, of readings or of buckets in time; leave out format and profile"
                    .to_owned(),
            ));
        }
        let epoch = query.epoch;
        let own = view.is_none().then(|| (Vec::new(), Standing::new(query, Purpose::Standing)));
        Ok(Follower { view, epoch, own, shared: None, sent: None, checked: 0, events: Vec::new() })
    }

    /// How many it remembers.
    pub fn buckets(&self) -> usize {
        self.sent.as_ref().map_or(0, Sent::buckets)
    }

    /// Whether [`Follower::advance`] could give any event.
    pub fn is_concerned(&self, engine: &Engine, news: &News) -> bool {
        let (stamp, now) = (engine.stamp(), engine.deep.clock().now());
        let is_news = |sheet: Result<Arc<Sheet>>| {
            sheet.ok().zip(self.sent.as_ref()).is_none_or(|(sheet, sent)| !Arc::ptr_eq(&sheet, &sent.sheet))
        };
        match (&self.own, &self.shared) {
            (Some((_, standing)), _) => standing.is_concerned(news, stamp, now),
            (_, Some((kept, seen))) => {
                *seen != stamp
                    || now > self.checked + weir_core::time::MINUTE
                    || kept.latest(0).is_some_and(is_news)
            }
            _ => true,
        }
    }

    /// `news` must have been taken before `snapshot` was pinned.
    pub fn advance(&mut self, snapshot: &Snapshot, news: &News) -> Result<Vec<u8>> {
        snapshot.check()?;
        self.checked = snapshot.now;
        match self.view.clone() {
            Some(name) if snapshot.shares_views() => self.follow_view(snapshot, &name)?,
            Some(name) => {
                let defined = snapshot.hot.catalog.definitions.views.get(&name).map(|view| view.pairs());
                if self.own.as_ref().is_none_or(|(pairs, _)| Some(pairs) != defined.as_ref()) {
                    let view = snapshot.require_view(&name)?;
                    (self.own, self.shared, self.sent) =
                        (Some((view.pairs(), view::standing(view)?)), None, None);
                }
                self.follow_query(snapshot, news)?;
            }
            None => self.follow_query(snapshot, news)?,
        }
        Ok(std::mem::take(&mut self.events))
    }

    fn event(&mut self, name: &str, write: impl FnOnce(&mut dyn Output) -> Result<()>) -> Result<()> {
        let json = output::json_of(self.epoch, write)?;
        [b"event: ", name.as_bytes(), b"\ndata: ", &json, b"\n"]
            .iter()
            .for_each(|part| self.events.extend(*part));
        Ok(())
    }

    fn send(&mut self, shape: &Shape, delta: Delta) -> Result<()> {
        for (name, pieces) in [("delete", delta.deletes), ("upsert", delta.upserts)] {
            if !pieces.is_empty() {
                self.event(name, |output| Sheet::write_pieces(shape, &pieces, output))?;
            }
        }
        Ok(())
    }

    fn follow_view(&mut self, snapshot: &Snapshot, name: &str) -> Result<()> {
        snapshot.require_view(name)?;
        let kept = view::kept(&snapshot.engine, name);
        self.sent.take_if(|_| self.own.take().is_some());
        let latest = kept.latest(snapshot.hot.catalog.version()).filter(|_| self.sent.is_some());
        let sheet = latest.unwrap_or_else(|| snapshot.view(name))?;
        self.shared = Some((kept, snapshot.stamp()));
        // Other columns make it another answer.
        self.sent.take_if(|sent| sent.sheet.shape.values != sheet.shape.values);
        let first = self.sent.is_none();
        let delta = self.sent.get_or_insert_default().follow(sheet.clone());
        if first {
            self.event("snapshot", |output| sheet.write(output))
        } else {
            self.send(&sheet.shape, delta)
        }
    }

    fn follow_query(&mut self, snapshot: &Snapshot, news: &News) -> Result<()> {
        let (pairs, mut standing) = self.own.take().expect("it has a query of its own");
        let stale = standing.advance(snapshot, news)?;
        self.sent.take_if(|_| news.lost);
        if standing.query.aggregates.is_empty() {
            self.follow_readings(snapshot, &standing, &stale)?;
        } else {
            self.follow_buckets(snapshot, &standing, &stale)?;
        }
        self.own = Some((pairs, standing));
        Ok(())
    }

    fn follow_buckets(&mut self, snapshot: &Snapshot, standing: &Standing, stale: &Stale) -> Result<()> {
        let (first, mut delta) = (self.sent.is_none(), Delta::default());
        let sent = self.sent.get_or_insert_default();
        stale.removed.iter().for_each(|label| sent.remove(label, &mut delta));
        let spans: Vec<(usize, Vec<Span>)> = match first {
            true => (0..standing.groups.len()).map(|group| (group, vec![Span::ALL])).collect(),
            false => stale.groups.iter().map(|(group, stale)| (*group, stale.spans().collect())).collect(),
        };
        for (group, spans) in spans {
            for (span, piece) in standing.pieces(snapshot, group, spans.into_iter())? {
                sent.offer(span, &piece, &mut delta);
            }
        }
        match first {
            true => {
                self.event("snapshot", |output| Sheet::write_pieces(&standing.shape, &delta.upserts, output))
            }
            false => self.send(&standing.shape, delta),
        }
    }

    /// Nothing is remembered of the readings that were sent, so whatever may take some away calls for a snapshot.
    fn follow_readings(&mut self, snapshot: &Snapshot, standing: &Standing, stale: &Stale) -> Result<()> {
        let mut afresh = self.sent.replace(Sent::default()).is_none()
            || !stale.removed.is_empty()
            || stale.groups.values().any(|group| group.renewed && !group.new);
        let (mut changed, mut readings) = (Vec::new(), 0);
        for (group, stale) in &stale.groups {
            if afresh {
                break;
            }
            let scans = standing.readings(snapshot, *group, &Periods::from_iter(stale.spans()))?;
            let count: usize = scans.iter().flat_map(|scan| scan.parts()).map(|part| part.readings()).sum();
            changed.extend((count > 0).then_some((&standing.groups[*group].label, scans)));
            readings += count;
            afresh = readings > MOST_IN_AN_UPSERT;
        }
        if afresh {
            return self.event("snapshot", |output| standing.write(snapshot, output));
        }
        if changed.is_empty() {
            return Ok(());
        }
        self.event("upsert", |output| {
            output.begin(&standing.shape)?;
            for (label, mut scans) in changed {
                scans.reverse();
                let mut next = || {
                    while let Some(scan) = scans.last_mut() {
                        match scan.next_slice()? {
                            None => drop(scans.pop()),
                            slice => return Ok(slice),
                        }
                    }
                    Ok(None)
                };
                output.readings(label.head(), &mut next)?;
            }
            output.end()
        })
    }
}
