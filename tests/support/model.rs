//! The naive model: every reading in a map, and every answer worked out from scratch.

use std::collections::BTreeMap;

use chrono::{DateTime, Datelike, Timelike};
use chrono_tz::Tz;
use serde_json::{Value, json};

use super::Weir;

/// A field, tags, and whether the values are text: the order that answers come in.
pub type Key = (String, BTreeMap<String, String>, bool);

/// One dataset. Times are seconds.
#[derive(Clone, Default, Debug, PartialEq)]
pub struct Model(pub BTreeMap<Key, BTreeMap<i64, (Value, &'static str)>>);

const AGGREGATES: [&str; 8] = [
    "count", "sum", "min", "max", "mean", "stddev", "first", "last",
];

impl Model {
    pub fn put(
        &mut self,
        field: &str,
        tags: &[(&str, &str)],
        time: i64,
        value: Value,
        quality: &'static str,
    ) {
        let tags = tags
            .iter()
            .map(|(key, value)| ((*key).to_owned(), (*value).to_owned()))
            .collect();
        self.0
            .entry((field.to_owned(), tags, value.is_string()))
            .or_default()
            .insert(time, (value, quality));
    }

    /// Compares raw readings, the latest ones and some buckets over a random range.
    pub fn check(&self, weir: &Weir, dataset: &str, random: &mut fastrand::Rng, context: &str) {
        let times = || self.0.values().flat_map(BTreeMap::keys).copied();
        let Some((first, last)) = times().min().zip(times().max()) else {
            return assert_eq!(weir.count(dataset), 0, "{context}");
        };
        let from = random.i64(first - 4000..=last);
        let to = random.i64(from + 1..last + 4000);
        let stamp = |time| DateTime::from_timestamp(time, 0).unwrap().format("%FT%TZ");
        let (query, range) = match random.bool() {
            true => (format!("dataset={dataset}&epoch=s"), first..last + 1),
            false => (
                format!(
                    "dataset={dataset}&epoch=s&from={}&to={}",
                    stamp(from),
                    stamp(to)
                ),
                from..to,
            ),
        };
        let raw = |keep: &dyn Fn(&BTreeMap<i64, _>, i64) -> bool| -> Vec<Value> {
            let series = self.0.iter().map(|((field, tags, _), all)| {
                let kept: Vec<_> = all.iter().filter(|(time, _)| keep(all, **time)).collect();
                let quality = kept
                    .iter()
                    .any(|(_, reading)| reading.1 != "good")
                    .then(|| {
                        kept.iter()
                            .map(|(_, reading)| reading.1)
                            .collect::<Vec<_>>()
                    });
                json!([
                    field,
                    tags,
                    kept.iter().map(|(time, _)| time).collect::<Vec<_>>(),
                    kept.iter()
                        .map(|(_, reading)| &reading.0)
                        .collect::<Vec<_>>(),
                    quality
                ])
            });
            series.collect()
        };
        let shape = |series: &[Value]| {
            series
                .iter()
                .map(|one| {
                    json!([
                        one["field"],
                        one["tags"],
                        one["time"],
                        one["value"],
                        one["quality"]
                    ])
                })
                .collect::<Vec<_>>()
        };
        let found = shape(&weir.series(&query));
        let expected = raw(&|_, time| range.contains(&time));
        assert!(
            found == expected,
            "{context}: {query}: {:.2000}",
            format!(
                "{:?}",
                found
                    .iter()
                    .zip(&expected)
                    .find(|(found, expected)| found != expected)
            )
        );
        let latest = weir.get(&format!("/api/v1/latest?dataset={dataset}&epoch=s"));
        assert_eq!(
            shape(latest["series"].as_array().unwrap()),
            raw(&|all, time| all.keys().last() == Some(&time)),
            "{context}"
        );

        let every = *random.choice(&["", "15m", "1h", "1d", "1mo"]).unwrap();
        let zone = *random
            .choice(&[Tz::UTC, Tz::Europe__Dublin, Tz::Asia__Kathmandu])
            .unwrap();
        let by = *random.choice(&["", "all", "tag.site"]).unwrap();
        let percentile = random.u8(..4) == 0;
        let query = format!(
            "{query}&every={every}&tz={zone}&by={by}&agg={}{}",
            AGGREGATES.join(","),
            if percentile { ",p90" } else { "" }
        );
        let found = weir.series(&query);
        let groups = self.groups(by);
        assert_eq!(found.len(), groups.len(), "{context}: {query}");
        let starts = bucket_starts(every, zone, &range);
        for (found, ((field, tags, text), mut readings)) in found.iter().zip(groups) {
            assert_eq!(
                json!([found["field"], found["tags"], found["time"]]),
                json!([field, tags, starts]),
                "{context}: {query}"
            );
            readings.retain(|(time, _)| range.contains(time));
            for (index, start) in starts.iter().enumerate() {
                let before = |edge: &i64| readings.partition_point(|(time, _)| time < edge);
                let inside =
                    &readings[before(start)..starts.get(index + 1).map_or(readings.len(), before)];
                let values: Vec<&Value> = inside.iter().map(|(_, value)| *value).collect();
                for name in AGGREGATES.into_iter().chain(percentile.then_some("p90")) {
                    let found = &found[name][index];
                    let (expected, tolerance) = aggregate(name, &values, text);
                    let close = found
                        .as_f64()
                        .zip(expected.as_f64())
                        .is_some_and(|(found, expected)| (found - expected).abs() <= tolerance);
                    assert!(
                        close || *found == expected,
                        "{context}: {query}: {name} of {field}{tags:?} at {start} is {found}, not {expected}"
                    );
                }
            }
        }
    }

    /// The readings that are not bad, pooled, in order of time and then of series.
    fn groups(&self, by: &str) -> BTreeMap<Key, Vec<(i64, &Value)>> {
        let mut groups: BTreeMap<Key, Vec<_>> = BTreeMap::new();
        for ((field, tags, text), readings) in &self.0 {
            let kept = tags
                .clone()
                .into_iter()
                .filter(|(key, _)| by.is_empty() || by == format!("tag.{key}"))
                .collect();
            let usable = readings
                .iter()
                .filter(|(_, reading)| reading.1 != "bad")
                .map(|(time, reading)| (*time, &reading.0));
            groups
                .entry((field.clone(), kept, *text))
                .or_default()
                .extend(usable);
        }
        for readings in groups.values_mut() {
            readings.sort_by_key(|(time, _)| *time);
        }
        groups
    }
}

fn bucket_starts(every: &str, zone: Tz, range: &std::ops::Range<i64>) -> Vec<i64> {
    let begins = |time: &i64| {
        let wall = DateTime::from_timestamp(*time, 0)
            .unwrap()
            .with_timezone(&zone);
        let zeros = [true, wall.minute() == 0, wall.hour() == 0, wall.day() == 1];
        zeros[..=["15m", "1h", "1d", "1mo"]
            .iter()
            .position(|width| *width == every)
            .unwrap()]
            .iter()
            .all(|zero| *zero)
    };
    if every.is_empty() {
        return vec![range.start];
    }
    let first = (0..)
        .map(|back| range.start / 900 * 900 - back * 900)
        .find(begins)
        .unwrap();
    (first..range.end).step_by(900).filter(begins).collect()
}

/// The value, and how far from it an answer may be.
fn aggregate(name: &str, values: &[&Value], text: bool) -> (Value, f64) {
    let mut numbers: Vec<f64> = values
        .iter()
        .map(|value| {
            value
                .as_f64()
                .unwrap_or(f64::from(u8::from(**value == true)))
        })
        .collect();
    let count = numbers.len() as f64;
    let sum = numbers.iter().sum::<f64>();
    let tolerance = 1e-9 * numbers.iter().map(|number| number.abs()).sum::<f64>();
    match name {
        "count" => (json!(values.len()), 0.0),
        "first" if text => (json!(values.first()), 0.0),
        "last" if text => (json!(values.last()), 0.0),
        _ if text || values.is_empty() => (Value::Null, 0.0),
        "sum" => (json!(sum), tolerance),
        "mean" => (json!(sum / count), tolerance / count),
        "stddev" => (
            json!(
                (numbers
                    .iter()
                    .map(|number| (number - sum / count).powi(2))
                    .sum::<f64>()
                    / (count - 1.0))
                    .sqrt()
            ),
            tolerance / count,
        ),
        "min" => (json!(numbers.into_iter().reduce(f64::min)), 0.0),
        "max" => (json!(numbers.into_iter().reduce(f64::max)), 0.0),
        "first" => (json!(numbers.first()), 0.0),
        "last" => (json!(numbers.last()), 0.0),
        _ => {
            numbers.sort_by(f64::total_cmp);
            let rank = 0.9 * (count - 1.0);
            (
                json!(
                    numbers[rank.floor() as usize] * (1.0 - rank.fract())
                        + numbers[rank.ceil() as usize] * rank.fract()
                ),
                tolerance / count,
            )
        }
    }
}
