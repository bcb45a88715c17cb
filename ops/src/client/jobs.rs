//! Following a job to its end, and the commands that repair history.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use super::Client;
use super::query::tag_filter;
use super::table::{self, items, text};

pub(super) fn bar(message: String, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%").expect("the template is valid");
    ProgressBar::new(length).with_style(style).with_message(message)
}

/// Starts a job and waits. `describe` gets the report with the job's own keys added.
pub(super) fn follow(
    client: &Client,
    start: RequestBuilder,
    describe: impl FnOnce(&Value) -> String,
) -> anyhow::Result<()> {
    let mut job = client.fetch(start)?;
    let id = job["id"].to_string();
    let bar = bar(format!("job {id} (to stop it: weir cancel {id})"), 1000);
    while matches!(job["state"].as_str(), Some("queued" | "running")) {
        bar.set_position((job["progress"].as_f64().unwrap_or(0.0) * 1000.0) as u64);
        job = client.fetch(client.api(Method::GET, &["jobs", &id]).query(&[("wait", "250ms")]))?;
    }
    bar.finish_and_clear();
    if let Some(Value::Object(mut report)) = job.as_object_mut().and_then(|job| job.remove("report")) {
        report.extend(job.as_object().cloned().unwrap_or_default());
        let rejected = ["rejected", "rejected_messages"]
            .iter()
            .filter_map(|key| report.get(*key)?.as_u64())
            .sum::<u64>();
        client.print(&report.into(), describe)?;
        if rejected > 0 {
            eprintln!(
                "weir: warning: rows or readings were rejected ({rejected}); the report has their lines"
            );
        }
    }
    match job["error"].as_str() {
        Some(error) => bail!("{error}"),
        None => Ok(()),
    }
}

pub(super) fn submit(
    client: &Client,
    request: &Value,
    describe: impl FnOnce(&Value) -> String,
) -> anyhow::Result<()> {
    follow(client, client.api(Method::POST, &["jobs"]).json(request), describe)
}

/// An object of objects as a table, whose first column is their keys.
pub(super) fn by_name(what: &str, all: &Value, keys: &[&str]) -> String {
    let row = |(name, item): (&String, &Value)| {
        [name.as_str().into()]
            .into_iter()
            .chain(keys.iter().map(|key| item.get(key).unwrap_or(item).clone()))
            .collect()
    };
    table::table(
        &[&[what], keys].concat(),
        &all.as_object().into_iter().flatten().map(row).collect::<Vec<_>>(),
    )
}

pub(super) fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts
        .into_iter()
        .map(|part| part.trim_end().to_owned())
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

pub(super) fn describe_changes(report: &Value) -> String {
    let deletes = Some(table::of_objects(&report["deletes"], &["job", "fields", "tags", "from", "to"]))
        .filter(|table| !table.is_empty());
    paragraphs([
        by_name(
            "field",
            &report["fields"],
            &["added", "removed", "changed", "unchanged", "total_before", "total_after", "unit"],
        ),
        table::of_objects(&report["examples"], &["time", "field", "tags", "before", "after"]),
        by_name("cleaning rule", &report["by_rule"], &["broken"]),
        deletes.map(|table| format!("these deletes stay in force:\n{table}")).unwrap_or_default(),
        items(&report["remarks"]).iter().map(text).collect::<Vec<_>>().join("\n"),
        format!(
            "{}: {} added, {} removed, {} changed, {} unchanged; rejects went from {} to {}{}",
            text(&report["dataset"]),
            report["added"],
            report["removed"],
            report["changed"],
            report["unchanged"],
            report["rejects_before"],
            report["rejects_after"],
            if report["dry_run"] == true { "\nthis was a preview: nothing was stored" } else { "" }
        ),
    ])
}

#[derive(Args)]
pub struct Reprocess {
    dataset: String,
    /// Say what would change, and store nothing
    #[arg(long)]
    preview: bool,
    /// Preview as if this file of definitions had been applied
    #[arg(long, value_name = "FILE", requires = "preview")]
    with: Option<PathBuf>,
}

impl Reprocess {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        let with = self
            .with
            .map(|file| {
                String::from_utf8(super::catalog::read(&file)?)
                    .context("the definitions are not UTF-8; save them as UTF-8")
            })
            .transpose()?;
        submit(
            client,
            &json!({ "kind": "reprocess", "dataset": self.dataset, "preview": self.preview, "with": with }),
            describe_changes,
        )
    }
}

pub fn rollback(client: &Client, dataset: &str) -> anyhow::Result<()> {
    submit(client, &json!({ "kind": "rollback", "dataset": dataset }), describe_changes)
}

pub fn verify(client: &Client, dataset: Option<String>) -> anyhow::Result<()> {
    submit(client, &json!({ "kind": "verify", "dataset": dataset }), |report| {
        let one = |one: &Value| match items(&one["examples"]) {
            [] => format!(
                "{}: all {} readings agree with the raw archive",
                text(&one["dataset"]),
                one["unchanged"]
            ),
            _ => describe_changes(one),
        };
        Some(items(&report["datasets"]).iter().map(one).collect::<Vec<_>>().join("\n"))
            .filter(|all| !all.is_empty())
            .unwrap_or_else(|| "nothing is stored yet".to_owned())
    })
}

#[derive(Args)]
pub struct Delete {
    dataset: String,
    /// By default, every field
    field: Vec<String>,
    #[arg(long, value_name = "T")]
    from: String,
    /// The end, which is not included
    #[arg(long, value_name = "T")]
    to: String,
    /// Select by a tag. Repeat one for any-of
    #[arg(long = "where", value_name = "TAG=VALUE", value_parser = tag_filter)]
    filter: Vec<(String, String)>,
}

impl Delete {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        let mut tags: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        self.filter
            .iter()
            .for_each(|(parameter, value)| tags.entry(&parameter["tag.".len()..]).or_default().push(value));
        let request = json!({ "kind": "delete", "dataset": self.dataset, "fields": self.field, "tags": tags, "from": self.from, "to": self.to });
        submit(client, &request, |report| format!("readings deleted: {}", report["deleted"]))
    }
}

#[derive(Args)]
pub struct Trace {
    dataset: String,
    field: String,
    /// The reading's exact time
    time: String,
    /// Select by a tag. Repeat one for any-of
    #[arg(long = "where", value_name = "TAG=VALUE", value_parser = tag_filter)]
    filter: Vec<(String, String)>,
}

impl Trace {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        let request = client.api(Method::GET, &["trace"]).query(&[
            ("dataset", self.dataset),
            ("field", self.field),
            ("time", self.time),
        ]);
        client.show("tracing", request.query(&self.filter), |reply| {
            paragraphs(items(&reply["arrivals"]).iter().map(|one| {
                let keys = [
                    "status",
                    "value",
                    "unit",
                    "quality",
                    "tags",
                    "arrival",
                    "source",
                    "import",
                    "file",
                    "partition",
                    "offset",
                    "line",
                    "message",
                    "catalog_version",
                ];
                let lines = keys
                    .iter()
                    .filter(|key| !text(&one[key]).is_empty())
                    .map(|key| format!("{key:16} {}\n", text(&one[key])));
                lines
                    .chain(one["rules"].as_object().map(|_| format!("{:16} {}", "rules", one["rules"])))
                    .collect::<String>()
            }))
        })
    }
}

pub fn list(client: &Client, id: Option<u64>) -> anyhow::Result<()> {
    match id {
        Some(id) => client
            .show("asking", client.api(Method::GET, &["jobs", &id.to_string()]), |job| format!("{job:#}")),
        None => client.show("asking", client.api(Method::GET, &["jobs"]), |reply| {
            Some(table::of_objects(&reply["jobs"], &["id", "kind", "dataset", "state", "submitted", "error"]))
                .filter(|table| !table.is_empty())
                .unwrap_or_else(|| "no jobs".to_owned())
        }),
    }
}

pub fn cancel(client: &Client, id: u64) -> anyhow::Result<()> {
    client.show("cancelling", client.api(Method::DELETE, &["jobs", &id.to_string()]), |job| {
        format!("job {id}: {}", text(&job["state"]))
    })
}
