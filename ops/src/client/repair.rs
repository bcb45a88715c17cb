//! The commands that check and repair history: `weir reprocess`, `rollback`, `verify` and `trace`.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use reqwest::Method;
use serde_json::{Value, json};

use super::Client;
use super::args::tag_filter;
use super::edit::describe_correction;
use super::jobs::submit;
use super::schema_files::read_definitions;
use super::table::{self, by_name, items, paragraphs, text, titled};

pub(super) fn describe_changes(report: &Value) -> String {
    let counts = [
        "added",
        "removed",
        "changed",
        "unchanged",
        "total_before",
        "total_after",
        "unit",
    ];
    let deletes = table::of_objects(&report["deletes"], &["job", "fields", "tags", "from", "to"]);
    let remarks: Vec<String> = items(&report["remarks"]).iter().map(text).collect();
    let mut summary = format!(
        "{}: {} added, {} removed, {} changed, {} unchanged; rejects went from {} to {}",
        text(&report["dataset"]),
        report["added"],
        report["removed"],
        report["changed"],
        report["unchanged"],
        report["rejects_before"],
        report["rejects_after"],
    );
    if report["dry_run"] == true {
        summary.push_str("\nthis was a preview: nothing was stored");
    }
    paragraphs([
        by_name("field", &report["fields"], &counts),
        table::of_objects(
            &report["examples"],
            &["time", "field", "tags", "before", "after"],
        ),
        by_name("cleaning rule", &report["by_rule"], &["broken"]),
        titled("these deletes stay in force:", deletes),
        remarks.join("\n"),
        summary,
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
                String::from_utf8(read_definitions(&file)?)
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
    submit(
        client,
        &json!({ "kind": "rollback", "dataset": dataset }),
        describe_changes,
    )
}

pub fn verify(client: &Client, dataset: Option<String>) -> anyhow::Result<()> {
    let request = json!({ "kind": "verify", "dataset": dataset });
    submit(client, &request, |report| {
        let datasets = items(&report["datasets"]);
        if datasets.is_empty() {
            return "nothing is stored yet".to_owned();
        }
        let parts: Vec<String> = datasets.iter().map(describe_verified).collect();
        parts.join("\n")
    })
}

fn describe_verified(report: &Value) -> String {
    if let Some(found) = report["outdated"].as_str() {
        return found.to_owned();
    }
    if !items(&report["examples"]).is_empty() {
        return describe_changes(report);
    }
    format!(
        "{}: all {} readings agree with the raw archive",
        text(&report["dataset"]),
        report["unchanged"]
    )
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
            paragraphs(items(&reply["arrivals"]).iter().map(describe_arrival))
        })
    }
}

fn describe_arrival(arrival: &Value) -> String {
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
        "statement",
        "by",
        "partition",
        "offset",
        "line",
        "message",
        "catalog_version",
    ];
    let mut lines = Vec::new();
    for key in keys {
        let value = text(&arrival[key]);
        if !value.is_empty() {
            lines.push(format!("{key:16} {value}"));
        }
    }
    if arrival["rules"].is_object() {
        lines.push(format!("{:16} {}", "rules", arrival["rules"]));
    }
    lines.extend(items(&arrival["edits"]).iter().map(describe_edit));
    lines.join("\n")
}

/// A job that changed the reading after it arrived.
fn describe_edit(edit: &Value) -> String {
    let mut parts = vec![text(&edit["detail"])];
    if !edit["value"].is_null() {
        parts.push(describe_correction(edit));
    }
    parts.push(format!("job {}", edit["job"]));
    for key in ["by", "at", "note"] {
        if !edit[key].is_null() {
            parts.push(format!("{key} {}", text(&edit[key])));
        }
    }
    parts.retain(|part| !part.is_empty());
    format!("{:16} {}", text(&edit["kind"]), parts.join("; "))
}
