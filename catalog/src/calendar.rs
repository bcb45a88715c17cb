//! Which days are worked: the week, less the holidays.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_model::tags::SeriesKey;
use weir_model::time::{DAY, Zone};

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

/// The working days of one series.
#[derive(Debug)]
pub struct Calendar {
    week: [bool; 7],
    holidays: Vec<RangeInclusive<i64>>,
}

impl Calendar {
    pub fn of(catalog: &Catalog, name: &str, key: &SeriesKey) -> Calendar {
        let dataset = catalog.definitions.datasets.get(name);
        let bindings = catalog.bindings(name);
        let above = bindings.graph.above(
            bindings
                .of_series(key)
                .flat_map(|point| point.entities.clone()),
        );
        // Where it is now, or was last, and the nearest first.
        let mut places: Vec<_> = above
            .iter()
            .map(|(id, periods)| (*id, periods.spans().last().map(|last| last.end)))
            .collect();
        let end = places.iter().map(|(_, end)| *end).max();
        places.retain(|place| Some(place.1) == end);
        places.sort_by_cached_key(|(id, _)| {
            (
                Reverse(bindings.graph.beyond(*id, Relation::PartOf, true).len()),
                *id,
            )
        });
        let entities = places
            .iter()
            .map(|(id, _)| &catalog.definitions.entities[&**bindings.graph.name(*id)]);
        let week = entities
            .clone()
            .find_map(|entity| entity.working_days.as_ref());
        let worked =
            |day: usize| match week.or(dataset.and_then(|dataset| dataset.working_days.as_ref())) {
                Some(days) => days.iter().any(|worked| *worked as usize == day),
                None => day < Weekday::Sat as usize,
            };
        let all = dataset
            .iter()
            .flat_map(|dataset| &dataset.holidays)
            .chain(entities.flat_map(|entity| &entity.holidays));
        let own = all.filter(|holiday| match holiday {
            Holiday::Date(_) => true,
            Holiday::Days(days) => matches(&days.tags, &key.tags),
        });
        Calendar {
            week: std::array::from_fn(worked),
            holidays: own.filter_map(|holiday| holiday.days().ok()).collect(),
        }
    }

    /// From 0 for Monday. `day` counts from 1970-01-01, a Thursday.
    pub fn weekday(day: i64) -> usize {
        (day + Weekday::Thu as i64).rem_euclid(7) as usize
    }

    pub fn is_working(&self, day: i64) -> bool {
        self.week[Calendar::weekday(day)] && !self.holidays.iter().any(|days| days.contains(&day))
    }
}
