//! One field of one set of tags, for each step: a meter's use, a level's mean, or the state in force.

use std::sync::Arc;

use weir_catalog::Kind;
use weir_model::time::{Nanos, SECOND, Span};

use super::sampling::Sampling;
use super::silences::{self, Mean};
use super::{AlignedTable, held};
use crate::error::Result;
use crate::output::Column;
use crate::series::buckets::{Task, cut};
use crate::series::{Figure, Fill, Member, curves, fill};

pub(super) struct FieldCurve {
    /// Its position in the plan.
    group: usize,
    nature: Nature,
}

/// What the series of a group are taken for.
enum Nature {
    Text,
    Boolean,
    Meter,
    Direction,
    /// With an entry for each member.
    Levels(Vec<Sampling>),
}

impl FieldCurve {
    pub fn new(table: &AlignedTable, group: usize, is_boolean: bool) -> Result<FieldCurve> {
        let own = &table.plan.groups[group];
        let nature = match own.kind {
            _ if own.text => Nature::Text,
            _ if is_boolean => Nature::Boolean,
            Kind::Counter | Kind::Interval => Nature::Meter,
            Kind::Direction => Nature::Direction,
            Kind::Sample | Kind::Step => {
                let members = own.members.iter();
                let each = members.map(|member| Sampling::of(&table.snapshot, member));
                Nature::Levels(each.collect::<Result<_>>()?)
            }
        };
        Ok(FieldCurve { group, nature })
    }

    /// A boolean is 1 or 0.
    pub fn cells(&self, table: &AlignedTable, edges: &[Nanos]) -> Result<Column> {
        let task = Task {
            snapshot: &table.snapshot,
            query: &table.query,
            plan: &table.plan,
            group: &table.plan.groups[self.group],
        };
        let unfilled = |edges: &[Nanos], span: Span| -> Result<Vec<Column>> {
            Ok(vec![self.unfilled(table, task, &cut(edges, span))?])
        };
        let mut columns = unfilled(edges, table.plan.span)?;
        if self.takes(table.query.fill) {
            fill::apply_with(task, edges, &mut columns, &unfilled)?;
        }
        Ok(columns.remove(0))
    }

    /// Filling must not make up a meter's use, or a value halfway between two states.
    fn takes(&self, fill: Fill) -> bool {
        match &self.nature {
            Nature::Meter => false,
            Nature::Levels(all) if !all.iter().any(Sampling::is_step) => true,
            _ => fill == Fill::Previous,
        }
    }

    fn unfilled(&self, table: &AlignedTable, task: Task, edges: &[Nanos]) -> Result<Column> {
        let group = task.group;
        let figures = |figure: Figure, factor: f64| -> Result<Vec<f64>> {
            let pooled = task.pool(&group.members, edges)?;
            let each = pooled.iter().map(|step| step.figure(figure, group.kind));
            Ok(each.map(|value| value * factor).collect())
        };
        Ok(Column::Numbers(match &self.nature {
            Nature::Text => return Ok(Column::Texts(texts(task, edges)?)),
            Nature::Boolean => {
                let shares = levels(task, &vec![Sampling::STEP; group.members.len()], edges)?;
                shares.into_iter().map(f64::round).collect()
            }
            Nature::Meter => figures(Figure::Consumption, 1.0)?,
            Nature::Direction => {
                let means = figures(Figure::TimeMean, 1.0 / group.units.degrees)?;
                or_readings(table, task, edges, means)?
            }
            Nature::Levels(all) if all.iter().any(Sampling::is_step) => levels(task, all, edges)?,
            Nature::Levels(all) => or_readings(table, task, edges, levels(task, all, edges)?)?,
        }))
    }
}

/// The mean of the members that have a value.
fn levels(task: Task, samplings: &[Sampling], edges: &[Nanos]) -> Result<Vec<f64>> {
    let mut sums = vec![(0.0, 0.0); edges.len() - 1];
    for (member, sampling) in task.group.members.iter().zip(samplings) {
        let states = edges[1..].partition_point(|end| *end <= sampling.held_until);
        let mut values = Vec::new();
        if states > 0 {
            let wanted = member.wanted(task.group.units.walked.as_deref());
            values = held::numbers(task.snapshot, wanted, &edges[..=states])?;
        }
        if states < sums.len() {
            let means = means(task, member, sampling, &edges[states..])?;
            values.extend(
                means
                    .iter()
                    .map(|mean| (mean.length > 0.0).then_some(mean.value)),
            );
        }
        for ((sum, count), value) in sums.iter_mut().zip(values) {
            if let Some(value) = value {
                *sum += value;
                *count += 1.0;
            }
        }
    }
    Ok(sums.into_iter().map(|(sum, count)| sum / count).collect())
}

fn means(task: Task, member: &Member, sampling: &Sampling, edges: &[Nanos]) -> Result<Vec<Mean>> {
    let wanted = member.wanted(task.group.units.walked.as_deref());
    let extras = curves::Extras::default();
    let tallies = curves::tallies(task.snapshot, wanted, Kind::Sample, extras, edges)?;
    let mut means = vec![Mean::default(); tallies.len()];
    for (mean, (tally, _)) in means.iter_mut().zip(tallies) {
        let length = tally.covered as f64;
        if length > 0.0 {
            mean.add(tally.amount / (length / SECOND as f64), length);
        }
    }
    if sampling.judges_silences {
        silences::add(task.snapshot, wanted, edges, &mut means)?;
    }
    Ok(means)
}

/// The text on which all the members that have one agree.
fn texts(task: Task, edges: &[Nanos]) -> Result<Vec<Option<Arc<str>>>> {
    let mut agreed: Vec<Option<Arc<str>>> = vec![None; edges.len() - 1];
    let mut disputed = vec![false; agreed.len()];
    for member in &task.group.members {
        let own = held::texts(task.snapshot, member.wanted(None), edges)?;
        for (step, text) in own.into_iter().enumerate() {
            disputed[step] |= text.is_some() && agreed[step].is_some() && agreed[step] != text;
            agreed[step] = text.or(agreed[step].take()).filter(|_| !disputed[step]);
        }
    }
    Ok(agreed)
}

/// A reading that is joined to no other has no curve, but its step must still show it.
fn or_readings(
    table: &AlignedTable,
    task: Task,
    edges: &[Nanos],
    mut values: Vec<f64>,
) -> Result<Vec<f64>> {
    let first = values.iter().position(|value| value.is_nan());
    let last = values.iter().rposition(|value| value.is_nan());
    let Some((first, last)) = first.zip(last) else {
        return Ok(values);
    };
    let task = Task {
        query: &table.means,
        ..task
    };
    if let Column::Numbers(means) = &task.unfilled(&edges[first..=last + 1], Span::ALL)?[0] {
        for (value, mean) in values[first..].iter_mut().zip(means) {
            if value.is_nan() {
                *value = *mean;
            }
        }
    }
    Ok(values)
}
