//! Puts the times of readings on the local clock, before a reply is shown as a table. JSON has them in UTC.
//!
//! What Weir's own clock stamps, such as a message's arrival, stays in UTC.

use std::cell::OnceCell;
use std::collections::HashMap;

use chrono::DateTime;
use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::Value;
use weir_model::time::{Zone, parse_zone};
use weir_query::output::local_time;

use super::Client;
use super::table::items;

/// A list of series, or the rows of a SQL answer that came with these headers.
pub fn localise_reply(client: &Client, reply: &mut Value, headers: &HeaderMap) {
    let zones = DatasetZones::new(client);
    for series in list(reply, "series") {
        let zone = zones.of(series);
        for time in list(series, "time") {
            localise(time, zone);
        }
    }
    for (column, zone) in column_zones(headers) {
        for time in list(reply, "rows").filter_map(|row| row.get_mut(column)) {
            localise(time, zone);
        }
    }
}

/// The report of an import or a rebuild.
pub fn localise_report(client: &Client, report: &mut Value) {
    let zones = DatasetZones::new(client);
    for verified in list(report, "datasets") {
        localise_changes(&zones, verified);
    }
    localise_changes(&zones, report);
}

fn localise_changes(zones: &DatasetZones, report: &mut Value) {
    // The dataset of an import's dry run need not exist. It would take the zone that its file is read in.
    let sources = report["definitions"]["sources"].as_object();
    let of_file = sources
        .into_iter()
        .flatten()
        .find_map(|(_, source)| named(&source["time"]["timezone"]));
    let name = report["dataset"].as_str().unwrap_or_default();
    let defined = named(&report["definitions"]["datasets"][name]["timezone"]);
    let zone = defined
        .or_else(|| zones.of_dataset(name))
        .or(of_file)
        .unwrap_or(Zone::UTC);
    for example in list(report, "examples") {
        localise_keys(example, &["time"], zone);
    }
    for delete in list(report, "deletes") {
        localise_keys(delete, &["from", "to"], zone);
    }
    if let Some(Value::Object(fields)) = report.get_mut("fields") {
        for field in fields.values_mut() {
            localise_keys(field, &["first", "last"], zone);
        }
    }
}

/// A dataset as it is described.
pub fn localise_extent(dataset: &mut Value) {
    let zone = named(&dataset["timezone"]).unwrap_or(Zone::UTC);
    localise_keys(dataset, &["from", "to"], zone);
}

/// Asks the server at most once. Where it will not say, times stay in UTC.
struct DatasetZones<'a> {
    client: &'a Client,
    by_name: OnceCell<HashMap<String, Zone>>,
}

impl<'a> DatasetZones<'a> {
    fn new(client: &'a Client) -> DatasetZones<'a> {
        DatasetZones {
            client,
            by_name: OnceCell::new(),
        }
    }

    /// The zone that a part of a reply names, or else its dataset's.
    fn of(&self, part: &Value) -> Zone {
        named(&part["timezone"])
            .or_else(|| self.of_dataset(part["dataset"].as_str()?))
            .unwrap_or(Zone::UTC)
    }

    fn of_dataset(&self, name: &str) -> Option<Zone> {
        self.by_name.get_or_init(|| self.fetch()).get(name).copied()
    }

    /// From the list, since describing one dataset would measure all its readings.
    fn fetch(&self) -> HashMap<String, Zone> {
        let request = self
            .client
            .api(Method::GET, &["datasets"])
            .query(&[("limit", 10_000)]);
        let reply = self.client.fetch(request).unwrap_or_default();
        let mut zones = HashMap::new();
        for dataset in items(&reply["datasets"]) {
            if let Some(name) = dataset["name"].as_str()
                && let Some(zone) = named(&dataset["timezone"])
            {
                zones.insert(name.to_owned(), zone);
            }
        }
        zones
    }
}

fn named(zone: &Value) -> Option<Zone> {
    parse_zone(zone.as_str()?).ok()
}

/// Reads `Weir-Timezones: 0=Europe/London,3=Asia/Tokyo`.
fn column_zones(headers: &HeaderMap) -> Vec<(usize, Zone)> {
    let header = headers.get("weir-timezones");
    let text = header.and_then(|header| header.to_str().ok());
    let pairs = text.unwrap_or_default().split(',');
    pairs
        .filter_map(|pair| {
            let (column, zone) = pair.split_once('=')?;
            Some((column.parse().ok()?, parse_zone(zone).ok()?))
        })
        .collect()
}

fn list<'a>(object: &'a mut Value, key: &str) -> std::slice::IterMut<'a, Value> {
    let items = object.get_mut(key).and_then(Value::as_array_mut);
    items.map(|items| items.iter_mut()).unwrap_or_default()
}

fn localise_keys(object: &mut Value, keys: &[&str], zone: Zone) {
    for key in keys {
        if let Some(time) = object.get_mut(*key) {
            localise(time, zone);
        }
    }
}

/// Leaves alone what is not RFC 3339, such as the integers of `epoch`.
fn localise(time: &mut Value, zone: Zone) {
    if let Some(text) = time.as_str()
        && let Ok(instant) = DateTime::parse_from_rfc3339(text)
        && let Some(nanos) = instant.timestamp_nanos_opt()
    {
        *time = local_time(nanos, zone).into();
    }
}
