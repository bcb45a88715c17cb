//! A query that is kept current. From the news of the speed layer, the catalog and the clock, it works out
//! which buckets of which series may have changed. It may name too many, and never too few.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use weir_catalog::{Calendar, Kind};
use weir_core::curve::Behaviour;
use weir_core::time::{Buckets, DAY, MINUTE, Nanos, Periods, SECOND, Span, parse_instant};
use weir_speed::{News, Tick, Touch};

use super::buckets::Task;
use super::fill::{Fill, usable_time};
use super::plan::{self, Plan};
use super::select::Member;
use super::sheet::{Label, Piece};
use super::{Format, Purpose, Query, balance, curves, raw, shape};
use crate::error::{Error, Result};
use crate::output::{Output, Shape};
use crate::position::Positions;
use crate::snapshot::{Snapshot, Wanted};

/// Readings or buckets in all of one standing answer.
const MOST_POINTS: usize = 1_000_000;
/// An embargo's end and a token's are announced by nothing.
const REPLAN_EVERY: Nanos = MINUTE;

pub(crate) struct Standing {
    pub query: Query,
    pub shape: Shape,
    /// In the order of the answer.
    pub groups: Vec<Tracked>,
    pub(super) plans: Vec<Plan>,
    pub(super) edges: Vec<Vec<Nanos>>,
    /// By table of the registry.
    inputs: HashMap<u32, Vec<Input>>,
    /// The catalog version and the revisions that it was planned under.
    stamp: (u64, u64),
    /// When the clock alone calls for a new plan.
    expires: Nanos,
    /// Whether its members depend on their readings, as those selected by position do.
    restless: bool,
    /// Up to when steps have been held, if it has any.
    held_until: Option<Nanos>,
}

pub(crate) struct Tracked {
    pub label: Arc<Label>,
    pub(super) plan: usize,
    group: usize,
    /// For each member, a hash of all but its readings that its figures depend on.
    pub recipes: Vec<u64>,
    per: u64,
}

/// A series whose readings bear on a member.
struct Input {
    column: u32,
    group: usize,
    member: usize,
    /// With its dataset, unless it is the member itself.
    submeter: Option<Box<(String, Member)>>,
}

#[derive(Default)]
pub(crate) struct Stale {
    pub replanned: bool,
    pub removed: Vec<Arc<Label>>,
    pub groups: BTreeMap<usize, StaleGroup>,
}

#[derive(Default)]
pub(crate) struct StaleGroup {
    /// It was not in the answer before.
    pub new: bool,
    /// Its members or their settings have changed, or it is new.
    pub renewed: bool,
    /// Where the range has moved, and readings may have come unannounced.
    pub moved: Vec<Span>,
    pub members: BTreeMap<usize, Vec<Span>>,
}

impl StaleGroup {
    pub fn spans(&self) -> impl Iterator<Item = Span> {
        let all = self.renewed.then_some(Span::ALL).into_iter();
        all.chain(self.moved.iter().chain(self.members.values().flatten()).copied())
    }
}

impl Snapshot {
    pub(crate) fn stamp(&self) -> (u64, u64) {
        (self.hot.catalog.version(), self.deep.manifest.revisions())
    }
}

impl Standing {
    /// It has no groups until it is first advanced.
    pub fn new(mut query: Query, purpose: Purpose) -> Standing {
        query.purpose = purpose;
        query.to.take_if(|to| to.trim() == "now");
        // The shape of a table has all that any format needs.
        query.format = Format::Arrow;
        let (shape, groups, plans, edges, inputs, stamp) = Default::default();
        Standing {
            query,
            shape,
            groups,
            plans,
            edges,
            inputs,
            stamp,
            expires: 0,
            restless: false,
            held_until: None,
        }
    }

    pub(super) fn task<'a>(&'a self, snapshot: &'a Snapshot, group: usize) -> Task<'a> {
        let Tracked { plan, group, .. } = self.groups[group];
        Task { snapshot, query: &self.query, plan: &self.plans[plan], group: &self.plans[plan].groups[group] }
    }

    pub fn buckets(&self, group: usize) -> Option<Buckets> {
        self.plans[self.groups[group].plan].buckets
    }

    /// The inputs that a tick has readings for, at the cost of the smaller of the two.
    fn touched<'a>(&'a self, tick: &'a Tick) -> impl Iterator<Item = (&'a Input, &'a Touch)> {
        let fewer = self.inputs.len() < tick.touched.len();
        let tables = self
            .inputs
            .keys()
            .take_while(move |_| fewer)
            .chain(tick.touched.keys().take_while(move |_| !fewer));
        let both = tables.filter_map(|table| self.inputs.get(table).zip(tick.touched.get(table)));
        both.flat_map(|(inputs, touch)| {
            inputs
                .iter()
                .filter(|input| touch.columns.binary_search(&input.column).is_ok())
                .map(move |it| (it, touch))
        })
    }

    fn must_replan(&self, news: &News, stamp: (u64, u64), now: Nanos) -> bool {
        let Query { datasets, filter, .. } = &self.query;
        let joins = |(dataset, series): &(Arc<str>, weir_core::registry::Series)| {
            let known = self.inputs.get(&series.slot.table);
            // A series that it was renamed from, or a sub-meter, need not pass the filter.
            let passes = !self.query.selector.is_empty()
                || self.query.by.is_some()
                || filter.takes_tags(&series.key.tags);
            let selected = (datasets.is_empty() || datasets.iter().any(|name| *name == **dataset)) && passes;
            (selected || self.query.asks_balance())
                && !known.is_some_and(|inputs| inputs.iter().any(|input| input.column == series.slot.column))
        };
        news.lost
            || stamp != self.stamp
            || now >= self.expires
            || (self.restless && !news.ticks.is_empty())
            || news.ticks.iter().any(|tick| tick.fresh.iter().any(joins))
    }

    /// Whether [`Standing::advance`] could find anything. It reads nothing.
    pub fn is_concerned(&self, news: &News, stamp: (u64, u64), now: Nanos) -> bool {
        self.must_replan(news, stamp, now)
            || self.held_until.is_some_and(|until| now >= until + SECOND)
            || news.ticks.iter().any(|tick| self.touched(tick).next().is_some())
    }

    /// Whether a reading may have moved an open end of the range.
    fn outgrown(&self, input: &Input, touch: &Touch) -> bool {
        let (Tracked { plan, label, .. }, query) = (&self.groups[input.group], &self.query);
        let (span, first, last) =
            (self.plans[*plan].span, touch.spans[0], touch.spans[touch.spans.len() - 1]);
        (query.from.is_none() && first.start < span.start)
            || (query.to.is_none()
                && span.end < Nanos::MAX
                && (last.end > span.end || label.kind == Kind::Interval))
    }

    /// `news` must have been taken before `snapshot` was pinned. After an error, begin again with another.
    pub fn advance(&mut self, snapshot: &Snapshot, news: &News) -> Result<Stale> {
        snapshot.check()?;
        let replan = self.must_replan(news, snapshot.stamp(), snapshot.now)
            || news
                .ticks
                .iter()
                .flat_map(|tick| self.touched(tick))
                .any(|(input, touch)| self.outgrown(input, touch));
        let mut stale = if replan { self.replan(snapshot, news.lost)? } else { Stale::default() };
        let mut touched: BTreeMap<_, (&Input, Vec<Span>)> = BTreeMap::new();
        for (input, touch) in news.ticks.iter().flat_map(|tick| self.touched(tick)) {
            touched.entry(std::ptr::from_ref(input)).or_insert((input, Vec::new())).1.extend(&touch.spans);
        }
        for (input, spans) in touched.into_values() {
            let reached = self.reach(snapshot, input, spans)?;
            stale
                .groups
                .entry(input.group)
                .or_default()
                .members
                .entry(input.member)
                .or_default()
                .extend(reached);
        }
        if let Some(start) = self.held_until.filter(|until| snapshot.now >= until + SECOND) {
            for (group, _) in self.groups.iter().enumerate().filter(|(_, it)| it.label.kind == Kind::Step) {
                stale.groups.entry(group).or_default().moved.push(Span { start, end: snapshot.now });
            }
            self.held_until = Some(snapshot.now);
        }
        Ok(stale)
    }

    /// The times whose figures can depend on readings in `spans`.
    fn reach(&self, snapshot: &Snapshot, input: &Input, spans: Vec<Span>) -> Result<Vec<Span>> {
        let Task { plan, group, .. } = self.task(snapshot, input.group);
        let (wanted, kind) = match input.submeter.as_deref() {
            Some((dataset, meter)) => (meter.wanted(dataset, None), snapshot.kind_of(dataset, &meter.series)),
            None => (group.members[input.member].wanted(&plan.dataset, None), group.kind),
        };
        let first = spans.iter().map(|span| span.start).min().unwrap_or(Nanos::MAX);
        let from = |start| vec![Span { start, end: Nanos::MAX }];
        Ok(match self.query.asks_curve().then(|| curves::behaviour(snapshot, wanted, kind)) {
            _ if self.query.fill != Fill::Null => vec![Span::ALL],
            None => spans,
            Some(Behaviour::Sample { max_gap }) => {
                let widen = |it: Span| Span {
                    start: it.start.saturating_sub(max_gap),
                    end: it.end.saturating_add(max_gap),
                };
                spans.into_iter().map(widen).collect()
            }
            Some(Behaviour::Step { .. } | Behaviour::Interval { .. }) => from(first),
            // However much later it is, it ends the wait for what could explain a fall in the day before the
            // last reading. That fall can have taken back a peak of a day before.
            Some(Behaviour::Counter(_)) => {
                let before = |end| {
                    usable_time(snapshot, Wanted { during: None, ..wanted }, Span { end, ..Span::ALL }, true)
                };
                let settled = before(first)?.map(|last| before(last.saturating_sub(2 * DAY))).transpose()?;
                from(settled.flatten().unwrap_or(Nanos::MIN))
            }
        })
    }

    fn replan(&mut self, snapshot: &Snapshot, lost: bool) -> Result<Stale> {
        let plans = Plan::all(snapshot, &self.query)?;
        self.check_size(&plans)?;
        let ranged = !self.query.aggregates.is_empty() && self.query.purpose != Purpose::Alert;
        self.edges = plans.iter().map(|plan| if ranged { plan.edges() } else { Vec::new() }).collect();
        self.shape = shape::of(snapshot, &self.query, &plans, false);
        self.restless = self.query.selector.bbox.is_some()
            && plans.iter().any(|plan| Positions::of(snapshot, &plan.dataset).is_some());
        (self.stamp, self.expires) = (snapshot.stamp(), self.expiry(&plans, snapshot.now));
        let old_plans = std::mem::replace(&mut self.plans, plans).into_iter();
        let old_spans: HashMap<_, _> = old_plans.map(|plan| (plan.dataset, plan.span)).collect();
        let mut old: BTreeMap<_, _> = self.groups.drain(..).map(|it| (it.label.clone(), it)).collect();
        self.track(snapshot)?;
        let steps = self.groups.iter().any(|it| it.label.kind == Kind::Step);
        self.held_until = self.held_until.or(Some(snapshot.now)).filter(|_| steps);
        let mut stale = Stale { replanned: true, ..Stale::default() };
        for (index, Tracked { label, plan, recipes, per, .. }) in self.groups.iter().enumerate() {
            let was = old.remove(label);
            let same = was.as_ref().is_some_and(|was| (&was.recipes, was.per) == (recipes, *per));
            let mut moved = Vec::from_iter(lost.then_some(Span::ALL));
            if let Some((was, is)) = old_spans.get(&label.dataset).map(|was| (was, self.plans[*plan].span)) {
                let (start, end) = (was.start.max(is.start), was.end.min(is.end));
                moved.extend((was.start != is.start).then_some(Span { start: Nanos::MIN, end: start + 1 }));
                moved.extend((was.end != is.end).then_some(Span { start: end - 1, end: Nanos::MAX }));
            }
            if !same || !moved.is_empty() {
                stale.groups.insert(
                    index,
                    StaleGroup { new: was.is_none(), renewed: !same, moved, ..Default::default() },
                );
            }
        }
        stale.removed = old.into_keys().collect();
        Ok(stale)
    }

    fn check_size(&self, plans: &[Plan]) -> Result<()> {
        let points =
            |plan: &Plan| plan.groups.len() as f64 * plan.buckets.map_or(1.0, |it| it.estimate(plan.span));
        if self.query.purpose == Purpose::Standing
            && plans.iter().map(points).sum::<f64>() > MOST_POINTS as f64
        {
            return Err(too_many("buckets", "a wider every"));
        }
        Ok(())
    }

    fn expiry(&self, plans: &[Plan], now: Nanos) -> Nanos {
        let slides = |plan: &Plan| match (plan.buckets, &self.query.from) {
            (Some(buckets), Some(from)) => {
                parse_instant(from, buckets.zone, now).map_or(SECOND, |from| buckets.around(from).end - from)
            }
            _ if self.query.aggregates.is_empty() => REPLAN_EVERY,
            _ => SECOND,
        };
        let sliding = plans.iter().filter(|_| plan::moves(&self.query.from)).map(slides);
        now + sliding.chain(plan::moves(&self.query.to).then_some(SECOND)).fold(REPLAN_EVERY, Nanos::min)
    }

    fn track(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.inputs.clear();
        for (plan_index, plan) in self.plans.iter().enumerate() {
            for (group_index, group) in plan.groups.iter().enumerate() {
                let (task, mut recipes) = (Task { snapshot, query: &self.query, plan, group }, Vec::new());
                for (index, member) in group.members.iter().enumerate() {
                    let mut hasher = DefaultHasher::new();
                    let submeters = if self.query.asks_balance() {
                        balance::submeters(task, member)?
                    } else {
                        Vec::new()
                    };
                    for other in [None].into_iter().chain(submeters.into_iter().map(Some)) {
                        let (dataset, own) =
                            other.as_ref().map_or((&plan.dataset, member), |it| (&it.0, &it.1));
                        recipe(task, dataset, own).hash(&mut hasher);
                        for slot in own.former.iter().chain([&own.series]).map(|series| series.slot) {
                            let (group, submeter) = (self.groups.len(), other.clone().map(Box::new));
                            let input = Input { column: slot.column, group, member: index, submeter };
                            self.inputs.entry(slot.table).or_default().push(input);
                        }
                    }
                    recipes.push(hasher.finish());
                }
                let (key, units) = (&group.members[0].series.key, &group.units);
                let label = Arc::new(Label {
                    dataset: plan.dataset.clone(),
                    field: key.field.clone(),
                    tags: group.tags.clone(),
                    text: key.text,
                    unit: units.shown.clone(),
                    other_units: units.others.clone(),
                    kind: group.kind,
                });
                self.groups.push(Tracked {
                    label,
                    plan: plan_index,
                    group: group_index,
                    recipes,
                    per: group.per.to_bits(),
                });
            }
        }
        Ok(())
    }

    /// The whole answer, as `/series` gives it.
    pub fn write(&self, snapshot: &Snapshot, output: &mut dyn Output) -> Result<()> {
        if self.query.aggregates.is_empty()
            && raw::more_than(snapshot, &self.plans, self.query.max_points, MOST_POINTS)?
        {
            return Err(too_many("readings", "add max_points"));
        }
        super::write(snapshot, &self.query, &self.plans, &self.shape, output)
    }

    /// For each stretch of these spans, the edges of the group's buckets that meet it. There may be none.
    pub(super) fn edges_meeting(
        &self,
        group: usize,
        spans: impl Iterator<Item = Span>,
    ) -> Vec<(Span, &[Nanos])> {
        let edges = &self.edges[self.groups[group].plan][..];
        let before = |time: Nanos| edges.partition_point(|edge| *edge <= time).checked_sub(1);
        let after = |time: Nanos| edges.partition_point(|edge| *edge < time);
        let widen = |span: Span| Span {
            start: before(span.start).map_or(span.start, |index| edges[index]),
            end: edges.get(after(span.end)).copied().unwrap_or(span.end),
        };
        let within =
            |span: &Span| (*span, &edges[after(span.start)..before(span.end).map_or(0, |index| index + 1)]);
        Periods::from_iter(spans.map(widen)).spans().iter().map(within).collect()
    }

    /// The buckets that meet these spans. Each piece has all the buckets that start in the span beside it.
    pub fn pieces(
        &self,
        snapshot: &Snapshot,
        group: usize,
        spans: impl Iterator<Item = Span>,
    ) -> Result<Vec<(Span, Piece)>> {
        let (task, label) = (self.task(snapshot, group), &self.groups[group].label);
        let piece = |(span, edges): (Span, &[Nanos])| {
            let columns = if edges.len() > 1 { task.columns(edges)? } else { task.finish(&mut [], &[]) };
            Ok((
                span,
                Piece { label: label.clone(), times: edges[..edges.len().max(1) - 1].to_vec(), columns },
            ))
        };
        // Filling takes its neighbours from all of the range.
        let spans = spans.map(|span| if self.query.fill == Fill::Null { span } else { Span::ALL });
        self.edges_meeting(group, spans).into_iter().map(piece).collect()
    }

    /// A series' readings in these spans, as far as the range and the caller's policies go.
    pub fn readings(
        &self,
        snapshot: &Snapshot,
        group: usize,
        spans: &Periods,
    ) -> Result<Vec<weir_store::scan::Scan>> {
        let Task { plan, group, .. } = self.task(snapshot, group);
        spans
            .and(&plan.span.into())
            .spans()
            .iter()
            .map(|span| snapshot.scan(plan.wanted(group, 0), *span))
            .collect()
    }
}

fn too_many(what: &str, remedy: &str) -> Error {
    Error::Invalid(format!(
        "a subscription or a view holds at most {MOST_POINTS} {what}; choose fewer series, a shorter range, or {remedy}"
    ))
}

fn recipe(Task { snapshot, query, plan, group }: Task, dataset: &str, member: &Member) -> String {
    let (catalog, series) = (&snapshot.hot.catalog, &member.series);
    let slots: Vec<_> = member.former.iter().chain([series]).map(|series| series.slot).collect();
    let curve = query.asks_curve().then(|| {
        let kind = if query.asks_balance() { snapshot.kind_of(dataset, series) } else { group.kind };
        curves::behaviour(snapshot, member.wanted(dataset, None), kind)
    });
    let units = (&group.units.readings, &group.units.walked, snapshot.unit_of(dataset, &series.key));
    let stored =
        (catalog.first_unit(dataset, &series.key.field), snapshot.deep.manifest.datasets.get(dataset));
    let stored = (stored.0, stored.1.map_or(0, |state| state.revision));
    let graph = query.asks_balance().then(|| catalog.version());
    let calendar = (query.purpose == Purpose::Alert)
        .then(|| (Calendar::of(catalog, dataset, &series.key), snapshot.kind_of(dataset, series)));
    format!("{:?}", (slots, &member.during, curve, units, stored, plan.buckets, graph, calendar))
}
