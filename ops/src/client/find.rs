//! `weir search`, `entities`, `points`, `describe` and `run`.

use std::collections::BTreeSet;
use std::io::Write;

use clap::Args;
use reqwest::Method;
use serde_json::Value;

use super::args::{EntityFilter, Paging, pair, repeat};
use super::table::{self, text};
use super::{Client, zones};

#[derive(Args)]
pub struct Search {
    text: Vec<String>,
    /// Keep to a kind, dataset, project, keyword, class, unit, licence or format
    #[arg(long = "where", value_name = "FACET=VALUE", value_parser = pair)]
    facets: Vec<(String, String)>,
    /// In degrees
    #[arg(long, value_name = "W,S,E,N", allow_hyphen_values = true)]
    bbox: Option<String>,
    /// Keep what has readings from this time on
    #[arg(long, value_name = "T")]
    from: Option<String>,
    /// Keep what has readings before this time
    #[arg(long, value_name = "T")]
    to: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

impl Search {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        let once = [
            ("q", Some(self.text.join(" "))),
            ("bbox", self.bbox),
            ("from", self.from),
            ("to", self.to),
        ];
        let request = client
            .api(Method::GET, &["search"])
            .query(&once)
            .query(&self.facets);
        self.paging.show(client, request, "results", of_results)
    }
}

#[derive(Args)]
pub struct Entities {
    #[arg(long = "type")]
    kind: Vec<String>,
    #[command(flatten)]
    entities: EntityFilter,
    #[command(flatten)]
    paging: Paging,
}

impl Entities {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        let request = repeat(
            self.entities.add_to(client.api(Method::GET, &["entities"])),
            "type",
            &self.kind,
        );
        let keys = ["name", "type", "title", "part_of", "submeter_of", "area_m2"];
        self.paging.show(client, request, "entities", |all| {
            table::of_objects(all, &keys)
        })
    }
}

#[derive(Args)]
pub struct Points {
    /// Only the points that lack a series or an entity, and the series that lack a point
    #[arg(long)]
    unbound: bool,
    #[arg(long)]
    dataset: Vec<String>,
    #[arg(long)]
    class: Vec<String>,
    #[command(flatten)]
    entities: EntityFilter,
    #[command(flatten)]
    paging: Paging,
}

impl Points {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        let request = self
            .entities
            .add_to(client.api(Method::GET, &["points"]))
            .query(&[("unbound", self.unbound)]);
        let request = repeat(
            repeat(request, "dataset", &self.dataset),
            "class",
            &self.class,
        );
        let keys = [
            "name", "class", "entity", "dataset", "field", "tags", "lacks",
        ];
        self.paging.show(client, request, "points", |all| {
            table::of_objects(all, &keys)
        })
    }
}

#[derive(Args)]
pub struct Describe {
    /// With --format dcat, by default all of them
    #[arg(
        required_unless_present = "format",
        required_if_eq("format", "iso19139")
    )]
    dataset: Option<String>,
    /// Export it. What is mandatory and missing goes to standard error
    #[arg(long, value_parser = ["dcat", "iso19139"])]
    format: Option<String>,
}

impl Describe {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        let named = self.dataset.iter().flat_map(|name| ["datasets", name]);
        let request = client.api(
            Method::GET,
            &named.chain(self.format.as_deref()).collect::<Vec<_>>(),
        );
        if self.format.is_none() {
            return client.show("measuring", request, describe);
        }
        let request = match self.dataset {
            Some(_) => request,
            None => request.query(&[("limit", 10_000)]),
        };
        let reply = client.send(request)?;
        if let Some(missing) = reply
            .headers()
            .get("weir-missing")
            .filter(|missing| !missing.is_empty())
        {
            eprintln!("mandatory and missing: {}", missing.to_str()?);
        }
        Ok(std::io::stdout().write_all(&reply.bytes()?)?)
    }
}

fn describe(dataset: &Value) -> String {
    let mut dataset = dataset.clone();
    zones::localise_extent(&mut dataset);
    let keys = [
        "name",
        "title",
        "description",
        "project",
        "stage",
        "visibility",
        "licence",
        "price",
        "publisher",
        "contacts",
        "keywords",
        "themes",
        "lineage",
        "tags",
        "series",
        "readings",
        "from",
        "to",
        "bbox",
    ];
    let lines = keys
        .iter()
        .map(|key| (key, text(&dataset[key])))
        .filter(|(_, value)| !value.is_empty());
    let lines: String = lines
        .map(|(key, value)| format!("{key:<13}{value}\n"))
        .collect();
    let columns = [
        "field", "kind", "unit", "series", "readings", "bad", "min", "max", "mean", "stddev",
    ];
    format!(
        "{lines}\n{}",
        table::of_objects(&dataset["profiles"], &columns)
    )
}

#[derive(Args)]
pub struct Run {
    query: String,
    #[arg(value_name = "PARAMETER=VALUE", value_parser = pair)]
    values: Vec<(String, String)>,
    /// json, csv, arrow or parquet. By default, a table
    #[arg(long)]
    format: Option<String>,
}

impl Run {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        let request = client
            .api(Method::GET, &["queries", &self.query, "run"])
            .query(&self.values);
        if self.format.is_some() {
            return client.pass_on(request.query(&[("format", self.format)]));
        }
        client.show("running", request, |reply| match &reply["series"] {
            Value::Array(all) => {
                let lists = all
                    .iter()
                    .filter_map(Value::as_object)
                    .flatten()
                    .filter(|(_, list)| list.is_array());
                let columns: BTreeSet<&str> = lists
                    .map(|(name, _)| name.as_str())
                    .filter(|name| *name != "time")
                    .collect();
                table::of_series(&reply["series"], &Vec::from_iter(columns))
            }
            _ if reply["rows"].is_array() => table::of_rows(reply),
            _ => of_results(&reply["results"]),
        })
    }
}

fn of_results(results: &Value) -> String {
    table::of_objects(results, &["kind", "name", "title", "class", "unit"])
}
