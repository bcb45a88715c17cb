//! Profiles over a fortnight that holds a clock change, a public holiday and one site's own holiday.

use std::collections::BTreeSet;

use chrono::{DateTime, Datelike, Timelike};
use chrono_tz::Tz;
use serde_json::{Value, json};

use super::{DAY, HOUR, START, assert_series, at, in_every_layer, lines, refused};
use crate::support::Weir;

const ENERGY: &str = "
[datasets.energy]
timezone = 'Europe/Dublin'
holidays = ['2025-10-27', { from = '2025-10-29', to = '2025-10-31', tags = { site = 'school' } }]
fields.use = { kind = 'interval', duration = '1h' }
";

/// The start and the amount of each hour from Monday 20 October to Sunday 2 November.
fn fortnight() -> Vec<(i64, f64)> {
    let mut random = fastrand::Rng::with_seed(1);
    let hours = (at("2025-10-19T23:00:00Z")..at("2025-11-03T00:00:00Z")).step_by(3600);
    hours.map(|time| (time, f64::from(random.u8(..)))).collect()
}

fn local(time: i64) -> DateTime<Tz> {
    DateTime::from_timestamp(time, 0)
        .unwrap()
        .with_timezone(&Tz::Europe__Dublin)
}

fn key_of(key: &str, site: &str, time: i64) -> Value {
    let wall = local(time);
    let weekday = local(time).weekday().number_from_monday();
    let holiday = wall.day() == 27 || (site == "school" && (29..=31).contains(&wall.day()));
    match key {
        "hour" => json!(wall.hour()),
        "weekday" => json!(weekday),
        _ if holiday || weekday > 5 => json!("non_working"),
        _ => json!("working"),
    }
}

/// Every combination of the keys' values, with the last key changing fastest.
fn cells(keys: &[&str]) -> Vec<Vec<Value>> {
    let mut cells = vec![Vec::new()];
    for key in keys {
        let values: Vec<Value> = match *key {
            "hour" => (0..24).map(|hour| json!(hour)).collect(),
            "weekday" => (1..=7).map(|weekday| json!(weekday)).collect(),
            _ => vec![json!("working"), json!("non_working")],
        };
        let mut longer = Vec::new();
        for cell in &cells {
            longer.extend(
                values
                    .iter()
                    .map(|value| [cell.clone(), vec![value.clone()]].concat()),
            );
        }
        cells = longer;
    }
    cells
}

/// The columns of a profile, worked out reading by reading.
fn model(keys: &[&str], site: &str) -> Value {
    let keyed = |(time, amount): (i64, f64)| {
        (
            keys.iter()
                .map(|key| key_of(key, site, time))
                .collect::<Vec<_>>(),
            local(time).ordinal(),
            amount,
        )
    };
    let readings: Vec<(Vec<Value>, u32, f64)> = fortnight().into_iter().map(keyed).collect();
    let cells = cells(keys);
    let mut days = Vec::new();
    let mut counts = Vec::new();
    let mut totals = Vec::new();
    let mut means = Vec::new();
    for cell in &cells {
        let inside: Vec<_> = readings
            .iter()
            .filter(|reading| reading.0 == *cell)
            .collect();
        let total = inside
            .iter()
            .map(|reading| reading.2)
            .reduce(|sum, amount| sum + amount);
        days.push(
            inside
                .iter()
                .map(|reading| reading.1)
                .collect::<BTreeSet<_>>()
                .len(),
        );
        counts.push(inside.len());
        totals.push(total);
        means.push(total.map(|total| total / inside.len() as f64));
    }
    let mut columns = json!({ "time": null, "days": days, "count": counts, "consumption": totals, "mean": means });
    for (index, key) in keys.iter().enumerate() {
        columns[*key] = cells.iter().map(|cell| cell[index].clone()).collect();
    }
    columns
}

#[test]
fn a_profile_follows_the_local_clock_and_each_sites_holidays() {
    let both = |(time, amount): (i64, f64)| {
        format!("energy,site=office use={amount} {time}\nenergy,site=school use={amount} {time}\n")
    };
    in_every_layer(
        ENERGY,
        &fortnight().into_iter().map(both).collect::<String>(),
        |weir, layer| {
            for profile in [
                "hour",
                "weekday",
                "day_type",
                "hour,day_type",
                "hour,weekday,day_type",
            ] {
                for site in ["office", "school"] {
                    let query = format!(
                        "dataset=energy&tag.site={site}&agg=count,mean,consumption&profile={profile}\
                     &from=2025-10-20&to=2025-11-03"
                    );
                    assert_series(
                        weir,
                        &query,
                        model(&profile.split(',').collect::<Vec<_>>(), site),
                        layer,
                    );
                }
            }
        },
    );
}

#[test]
fn a_counters_use_is_shared_among_the_hours_between_its_readings() {
    let registers = [0.0, 12.0, 36.0, 48.0, 72.0];
    in_every_layer(
        "datasets.water.fields.total.kind = 'counter'",
        &lines("water total", 12 * HOUR, &registers),
        |weir, layer| {
            let totals = [[2; 12], [4; 12]].concat();
            let days = [2; 24];
            let query = "dataset=water&agg=consumption&profile=hour&from=2025-01-01&to=2025-01-03";
            assert_series(
                weir,
                query,
                json!({ "consumption": totals, "days": days }),
                layer,
            );
        },
    );
}

#[test]
fn a_changed_working_week_applies_at_once() {
    let weir = Weir::started(&[]);
    // From a Wednesday to a Tuesday.
    weir.write(&lines(
        "shop visits",
        DAY,
        &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0],
    ));
    weir.seal();
    let query = "dataset=shop&agg=sum,median&profile=day_type";
    let usual = json!({ "day_type": ["working", "non_working"], "sum": [103, 24], "median": [4, 12], "days": [5, 2] });
    assert_series(&weir, query, usual, "Monday to Friday");
    weir.apply("datasets.shop.working_days = ['sun', 'mon', 'tue', 'wed', 'thu']");
    assert_series(
        &weir,
        query,
        json!({ "sum": [115, 12], "median": [16, 6], "days": [5, 2] }),
        "Sunday to Thursday",
    );
}

#[test]
fn a_profile_takes_neither_every_nor_fill_nor_an_unknown_key() {
    let weir = Weir::started(&[]);
    weir.write(&format!("shop visits=1 {START}"));
    for (query, cause) in [
        ("profile=hour&every=1h", "every"),
        ("profile=hour&fill=previous", "fill"),
        ("profile=weekdy", "weekday"),
    ] {
        let error = refused(&weir, &format!("dataset=shop&agg=mean&{query}"));
        assert!(error.contains(cause), "{query}: {error}");
    }
}
