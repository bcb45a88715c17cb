//! Follows a job to its end, and fails if the job did. Also `weir jobs` and `cancel`.

use anyhow::{Context, bail};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::Value;
use weir_model::suggest::excerpt;

use super::table::{self, items, text};
use super::{Client, zones};

pub(super) fn bar(message: String, length: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {percent}%").expect("the template is valid");
    ProgressBar::new(length)
        .with_style(style)
        .with_message(message)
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
        let request = client.api(Method::GET, &["jobs", &id]);
        job = client
            .fetch(request.query(&[("wait", "250ms")]))
            .with_context(|| {
                format!("lost sight of job {id}, which may still run; see weir jobs {id}")
            })?;
    }
    bar.finish_and_clear();
    let report = job.as_object_mut().and_then(|job| job.remove("report"));
    if let Some(Value::Object(mut report)) = report {
        report.extend(job.as_object().cloned().unwrap_or_default());
        let rejected = ["rejected", "rejected_messages"]
            .iter()
            .filter_map(|key| report.get(*key)?.as_u64())
            .sum::<u64>();
        let mut report = Value::Object(report);
        if !client.json {
            zones::localise_report(client, &mut report);
        }
        client.print(&report, describe)?;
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
    follow(
        client,
        client.api(Method::POST, &["jobs"]).json(request),
        describe,
    )
}

pub fn list(client: &Client, id: Option<u64>) -> anyhow::Result<()> {
    if let Some(id) = id {
        let request = client.api(Method::GET, &["jobs", &id.to_string()]);
        return client.show("asking", request, |job| format!("{job:#}"));
    }
    client.show("asking", client.api(Method::GET, &["jobs"]), |reply| {
        let keys = [
            "id",
            "kind",
            "dataset",
            "state",
            "submitted",
            "by",
            "statement",
            "error",
        ];
        let jobs = items(&reply["jobs"]).iter().map(as_listed).collect();
        let list = table::of_objects(&jobs, &keys);
        if list.is_empty() {
            return "no jobs".to_owned();
        }
        list
    })
}

/// Several jobs may run at once, so the state of each says how far it has come.
fn as_listed(job: &Value) -> Value {
    const STATEMENT_BYTES: usize = 100;
    let mut job = job.clone();
    if let Some(statement) = job["statement"].as_str() {
        let line = statement.split_whitespace().collect::<Vec<_>>().join(" ");
        job["statement"] = excerpt(line.as_bytes(), STATEMENT_BYTES).into();
    }
    if job["state"] == "running" {
        let percent = job["progress"].as_f64().unwrap_or(0.0) * 100.0;
        job["state"] = format!("running {percent:.0}%").into();
    }
    job
}

pub fn cancel(client: &Client, id: u64) -> anyhow::Result<()> {
    client.show(
        "cancelling",
        client.api(Method::DELETE, &["jobs", &id.to_string()]),
        |job| format!("job {id}: {}", text(&job["state"])),
    )
}
