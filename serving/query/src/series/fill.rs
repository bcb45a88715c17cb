//! Fills empty buckets from their neighbours. Counts stay 0.
//!
//! The neighbours may lie outside the range, since a bucket must not depend on the range asked for.

use weir_model::summary::Stats;
use weir_model::time::{Nanos, Span};
use weir_store::scan::Part;

use super::Column;
use super::buckets::Task;
use crate::error::Result;
use crate::snapshot::{Snapshot, Wanted};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fill {
    #[default]
    Null,
    Previous,
    Linear,
}

pub(super) fn apply(task: Task, edges: &[Nanos], columns: &mut [Column]) -> Result<()> {
    let unfilled = |edges: &[Nanos], span: Span| task.unfilled(edges, span);
    apply_with(task, edges, columns, &unfilled)
}

/// `unfilled` works out the same columns for other buckets, as [`Task::unfilled`] does.
pub(super) fn apply_with(
    task: Task,
    edges: &[Nanos],
    columns: &mut [Column],
    unfilled: &impl Fn(&[Nanos], Span) -> Result<Vec<Column>>,
) -> Result<()> {
    let Task {
        snapshot,
        query,
        plan,
        group,
    } = task;
    if query.fill == Fill::Null || edges.len() < 2 {
        return Ok(());
    }
    let Some(calendar) = plan.buckets else {
        return Ok(());
    };
    let starts = &edges[..edges.len() - 1];
    let end = edges[edges.len() - 1];
    // A cut bucket is another bucket than the whole one, so where the range cuts one, the whole one is the neighbour.
    let whole = |bucket: Span| {
        unfilled(&[bucket.start, bucket.end], bucket).map(|columns| (bucket.start, columns))
    };
    let members = || plan.members(group);
    let cut_start = plan.span.start > edges[0];
    let search_from = if cut_start { edges[1] } else { edges[0] };
    let before = members()
        .map(|wanted| {
            usable_time(
                snapshot,
                wanted,
                Span {
                    end: search_from,
                    ..Span::ALL
                },
                true,
            )
        })
        .collect::<Result<Vec<_>>>()?;
    let before = before
        .into_iter()
        .flatten()
        .max()
        .map(|time| whole(calendar.around(time)))
        .transpose()?;
    let mut after = None;
    if query.fill == Fill::Linear {
        let start = if plan.span.end < end {
            starts[starts.len() - 1]
        } else {
            end
        };
        let times = members()
            .map(|wanted| usable_time(snapshot, wanted, Span { start, ..Span::ALL }, false))
            .collect::<Result<Vec<_>>>()?;
        after = times
            .into_iter()
            .flatten()
            .min()
            .map(|time| whole(calendar.around(time)))
            .transpose()?;
    }
    for (index, column) in columns.iter_mut().enumerate() {
        let anchor = |side: &Option<(Nanos, Vec<Column>)>| match side
            .as_ref()
            .map(|(time, columns)| (*time, &columns[index]))
        {
            Some((time, Column::Numbers(value) | Column::Large(value, _)))
                if !value[0].is_nan() =>
            {
                Some((time, value[0]))
            }
            _ => None,
        };
        if query.fill == Fill::Previous {
            let exact = before
                .as_ref()
                .and_then(|(_, columns)| columns[index].exact(0));
            let is_first_whole = before.as_ref().is_some_and(|(time, _)| *time == starts[0]);
            carry_exact(column, exact, is_first_whole);
        }
        match column {
            Column::Counts(_) | Column::Times(_) | Column::Flags(_) => {}
            Column::Numbers(values) | Column::Large(values, _) => {
                fill_numbers(query.fill, starts, values, anchor(&before), anchor(&after))
            }
            Column::Texts(_) if query.fill == Fill::Linear => {}
            Column::Texts(texts) => {
                let mut previous = match before.as_ref().map(|(_, columns)| &columns[index]) {
                    Some(Column::Texts(text)) => text[0].clone(),
                    _ => None,
                };
                for text in texts {
                    previous = text.take().or(previous);
                    text.clone_from(&previous);
                }
            }
        }
    }
    Ok(())
}

/// Gives empty buckets the exact integer that goes with the previous figure.
///
/// With `is_first_whole`, `previous` is of the whole of the first bucket, which the range cuts.
fn carry_exact(column: &mut Column, mut previous: Option<i128>, is_first_whole: bool) {
    if previous.is_some() {
        column.widen();
    }
    let Column::Large(numbers, exact) = column else {
        return;
    };
    for (row, (number, exact)) in numbers.iter().zip(exact).enumerate() {
        if number.is_nan() {
            *exact = previous;
        } else if row > 0 || !is_first_whole {
            previous = *exact;
        }
    }
}

type Anchor = Option<(Nanos, f64)>;

fn fill_numbers(fill: Fill, starts: &[Nanos], values: &mut [f64], before: Anchor, after: Anchor) {
    let mut index = 0;
    let count = values.len();
    while let Some(start) = values[index..]
        .iter()
        .position(|value| value.is_nan())
        .map(|found| index + found)
    {
        index = values[start..]
            .iter()
            .position(|value| !value.is_nan())
            .map_or(count, |found| start + found);
        let own = |index: usize| Some((starts[index], values[index]));
        // An anchor at the first or last bucket is the whole of one that the range cuts.
        let left =
            if start == 0 || (start == 1 && before.is_some_and(|(time, _)| time == starts[0])) {
                before
            } else {
                own(start - 1)
            };
        let right = if index == count
            || (index == count - 1 && after.is_some_and(|(time, _)| time == starts[index]))
        {
            after
        } else {
            own(index)
        };
        for gap in start..index {
            values[gap] = match (fill, left, right) {
                (Fill::Previous, Some((_, value)), _) => value,
                (Fill::Linear, Some((from, low)), Some((to, high))) if from < to => {
                    low + (high - low)
                        * (starts[gap].abs_diff(from) as f64 / to.abs_diff(from) as f64)
                }
                _ => f64::NAN,
            };
        }
    }
}

/// The time of the first or last reading in `span` that is not bad.
pub(super) fn usable_time(
    snapshot: &Snapshot,
    wanted: Wanted,
    span: Span,
    last: bool,
) -> Result<Option<Nanos>> {
    let mut found = None;
    // Searching back, begin at the last part's start and step back a part at a time.
    let mut starts: Vec<Nanos> = if last {
        snapshot
            .scan(wanted, span)?
            .parts()
            .map(|part| part.span().start.max(span.start))
            .collect()
    } else {
        vec![span.start]
    };
    starts.sort_unstable();
    let mut end = span.end;
    while found.is_none()
        && let Some(start) = starts.pop()
    {
        let mut scan = snapshot.scan(wanted, Span { start, end })?;
        while let Some(part) = scan.next_part()? {
            let stats = match part {
                Part::Stored(stored) => stored.stats(),
                Part::Loaded(slice) => Stats::of(&slice.readings, slice.range),
            };
            if stats.count == 0 {
                continue;
            }
            if !last {
                return Ok(Some(stats.first.time));
            }
            found = Some(stats.last.time);
        }
        end = start;
    }
    Ok(found)
}
