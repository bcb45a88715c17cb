//! Which days are worked: the week, less the holidays.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_model::tags::SeriesKey;
use weir_model::time::{Buckets, DAY, Every, Nanos, Zone};

use crate::dataset::Dataset;
use crate::entity::Entity;
use crate::error::DateError;
use crate::field::{fixed_instant, matches};
use crate::{Catalog, Relation};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Weekday {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(
    untagged,
    expecting = "a holiday is a date, or a table with from and optionally to and tags"
)]
pub enum Holiday {
    Date(String),
    Days(Days),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Days {
    pub from: String,
    /// The last day off. By default, the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// Where it applies, such as one site. By default, to the whole dataset.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
}

impl Holiday {
    /// As days since 1970-01-01.
    pub(crate) fn days(&self) -> Result<RangeInclusive<i64>, DateError> {
        let day = |text: &str| match fixed_instant(text, Zone::UTC)? {
            midnight if midnight % DAY == 0 => Ok(midnight / DAY),
            _ => Err(DateError::HasTimeOfDay {
                text: text.to_owned(),
            }),
        };
        let (from, to) = match self {
            Holiday::Date(date) => (date, date),
            Holiday::Days(Days { from, to, .. }) => (from, to.as_ref().unwrap_or(from)),
        };
        let days = day(from)?..=day(to)?;
        if days.is_empty() {
            return Err(DateError::Reversed {
                from: from.clone(),
                to: to.clone(),
            });
        }
        Ok(days)
    }
}

/// The working days of one series. A day follows the places that the series was in at noon.
#[derive(Debug)]
pub struct Calendar {
    /// In order, each with its first day. There is at least one, and the first also serves all earlier days.
    stays: Vec<(i64, WorkingDays)>,
}

impl Calendar {
    pub fn of(catalog: &Catalog, name: &str, key: &SeriesKey) -> Calendar {
        let dataset = catalog.definitions.datasets.get(name);
        let bindings = catalog.bindings(name);
        let graph = &bindings.graph;
        let above = graph.above(
            bindings
                .of_series(key)
                .flat_map(|point| point.entities.clone()),
        );
        let mut nearest_first: Vec<_> = above.iter().collect();
        nearest_first.sort_by_cached_key(|(id, _)| {
            let depth = graph.beyond(**id, Relation::PartOf, true).len();
            (Reverse(depth), **id)
        });
        let moves: BTreeSet<Nanos> = above
            .values()
            .flat_map(|periods| periods.spans())
            .flat_map(|span| [span.start, span.end])
            .collect();
        let days = Buckets {
            every: Every::Days(1),
            zone: catalog.zone(name),
        };
        let mut stays = Vec::new();
        for time in moves {
            let places: Vec<&Entity> = nearest_first
                .iter()
                .filter(|(_, periods)| periods.spans().iter().any(|span| span.contains(time)))
                .map(|(id, _)| &catalog.definitions.entities[&**graph.name(**id)])
                .collect();
            // While a series is nowhere, it keeps the calendar of its last place.
            if places.is_empty() {
                continue;
            }
            let first_day = if stays.is_empty() {
                i64::MIN
            } else {
                days.wall(time).saturating_add(DAY / 2 - 1).div_euclid(DAY)
            };
            stays.push((first_day, WorkingDays::of(dataset, &places, key)));
        }
        if stays.is_empty() {
            stays.push((i64::MIN, WorkingDays::of(dataset, &[], key)));
        }
        Calendar { stays }
    }

    /// From 0 for Monday. `day` counts from 1970-01-01, a Thursday.
    pub fn weekday(day: i64) -> usize {
        (day + Weekday::Thu as i64).rem_euclid(7) as usize
    }

    pub fn is_working(&self, day: i64) -> bool {
        let begun = self.stays.partition_point(|(first, _)| *first <= day);
        self.stays[begun.saturating_sub(1)].1.contains(day)
    }
}

/// The week and the holidays of a series while it does not move.
#[derive(Debug)]
struct WorkingDays {
    week: [bool; 7],
    holidays: Vec<RangeInclusive<i64>>,
}

impl WorkingDays {
    /// `places` has the nearest first.
    fn of(dataset: Option<&Dataset>, places: &[&Entity], key: &SeriesKey) -> WorkingDays {
        let week = places
            .iter()
            .find_map(|entity| entity.working_days.as_ref())
            .or(dataset.and_then(|dataset| dataset.working_days.as_ref()));
        let worked = |day: usize| match week {
            Some(days) => days.iter().any(|worked| *worked as usize == day),
            None => day < Weekday::Sat as usize,
        };
        let all = dataset
            .iter()
            .flat_map(|dataset| &dataset.holidays)
            .chain(places.iter().flat_map(|entity| &entity.holidays));
        let own = all.filter(|holiday| match holiday {
            Holiday::Date(_) => true,
            Holiday::Days(days) => matches(&days.tags, &key.tags),
        });
        WorkingDays {
            week: std::array::from_fn(worked),
            holidays: own.filter_map(|holiday| holiday.days().ok()).collect(),
        }
    }

    fn contains(&self, day: i64) -> bool {
        self.week[Calendar::weekday(day)] && !self.holidays.iter().any(|days| days.contains(&day))
    }
}
