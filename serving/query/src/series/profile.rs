//! Profiles: hours or days, pooled by hour of the day, day of the week and type of day.

use weir_catalog::Calendar;
use weir_model::curve::Tally;
use weir_model::suggest::remedy;
use weir_model::time::{DAY, Every, HOUR, Nanos};

use super::Column;
use super::buckets::{Task, cut};
use super::curves;
use super::gather::{Gathered, gather};
use super::pooled::Pooled;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Hour,
    Weekday,
    DayType,
}

const KEYS: [Key; 3] = [Key::Hour, Key::Weekday, Key::DayType];

impl Key {
    pub fn name(self) -> &'static str {
        ["hour", "weekday", "day_type"][self as usize]
    }

    pub fn parse(name: &str) -> Result<Key> {
        KEYS.into_iter()
            .find(|key| key.name() == name)
            .ok_or_else(|| {
                Error::Invalid(format!(
                    "profile: {name:?} is not known; {}",
                    remedy(name, KEYS.map(Key::name))
                ))
            })
    }

    fn values(self) -> usize {
        [24, 7, 2][self as usize]
    }
}

/// The buckets that a profile is pooled from.
pub(super) fn width(keys: &[Key]) -> Option<Every> {
    if keys.is_empty() {
        None
    } else if keys.contains(&Key::Hour) {
        Some(Every::Clock(HOUR))
    } else {
        Some(Every::Days(1))
    }
}

pub(super) fn cells(keys: &[Key]) -> usize {
    keys.iter().map(|key| key.values()).product()
}

/// Every combination of the keys, with the last changing fastest.
pub(super) fn key_columns(keys: &[Key]) -> Vec<Column> {
    let column = |(index, key): (usize, &Key)| {
        let values = (0..cells(keys)).map(|cell| cell / cells(&keys[index + 1..]) % key.values());
        match key {
            Key::Hour => Column::Counts(values.map(|hour| hour as u64).collect()),
            Key::Weekday => Column::Counts(values.map(|day| day as u64 + 1).collect()),
            Key::DayType => Column::Texts(
                values
                    .map(|off| Some(["working", "non_working"][off].into()))
                    .collect(),
            ),
        }
    };
    keys.iter().enumerate().map(column).collect()
}

fn cell(keys: &[Key], wall: Nanos, off: bool) -> usize {
    keys.iter().fold(0, |cell, key| {
        cell * key.values()
            + match key {
                Key::Hour => (wall.rem_euclid(DAY) / HOUR) as usize,
                Key::Weekday => Calendar::weekday(wall.div_euclid(DAY)),
                Key::DayType => usize::from(off),
            }
    })
}

/// The group's columns, and then on how many days each cell has data.
pub(super) fn columns(task: Task, edges: &[Nanos]) -> Result<Vec<Column>> {
    let Task {
        snapshot,
        query,
        plan,
        group,
    } = task;
    let keys = &query.profile[..];
    let buckets = plan.buckets.expect("a profile has buckets");
    let walls: Vec<Nanos> = edges[..edges.len() - 1]
        .iter()
        .map(|start| buckets.wall(*start))
        .collect();
    let edges = cut(edges, plan.span);
    let mut gathered = vec![Gathered::default(); cells(keys)];
    let mut pooled = vec![Pooled::default(); cells(keys)];
    // By bucket, whether it has data as a working day and as a day off: sites differ in their holidays.
    let mut seen = vec![[false; 2]; walls.len()];
    for (wanted, member) in plan.members(group).zip(&group.members) {
        let calendar = Calendar::of(&snapshot.hot.catalog, wanted.dataset, &wanted.series.key);
        let off: Vec<bool> = walls
            .iter()
            .map(|wall| !calendar.is_working(wall.div_euclid(DAY)))
            .collect();
        if let Some(detail) = task.detail() {
            for (index, bucket) in gather(task, [wanted], &edges, detail)?
                .into_iter()
                .enumerate()
            {
                seen[index][usize::from(off[index])] |= bucket.figures.stats.count > 0;
                gathered[cell(keys, walls[index], off[index])].merge(bucket);
            }
            snapshot.check_memory(
                gathered
                    .iter()
                    .map(|cell| cell.values.len() as f64 * 16.0)
                    .sum(),
            )?;
        }
        if query.asks_curve() {
            let mut own = vec![(Tally::default(), 0.0, 0.0); cells(keys)];
            for (index, (tally, member_for)) in
                curves::walk(task, member, &edges)?.iter().enumerate()
            {
                seen[index][usize::from(off[index])] |= tally.is_known();
                let (sum, width, length) = &mut own[cell(keys, walls[index], off[index])];
                sum.add(tally);
                *width += member_for;
                *length += edges[index + 1].abs_diff(edges[index]) as f64;
            }
            for (pooled, (tally, width, length)) in pooled.iter_mut().zip(own) {
                pooled.add(&tally, width, length);
            }
        }
    }
    let mut days = vec![0; cells(keys)];
    let mut counted = vec![None; cells(keys)];
    for (wall, seen) in walls.into_iter().zip(seen) {
        for cell in [false, true]
            .into_iter()
            .filter(|off| seen[usize::from(*off)])
            .map(|off| cell(keys, wall, off))
        {
            let day = wall.div_euclid(DAY);
            days[cell] += u64::from(counted[cell].replace(day) != Some(day));
        }
    }
    let mut columns = task.finish(&mut gathered, &pooled);
    columns.push(Column::Counts(days));
    Ok(columns)
}
