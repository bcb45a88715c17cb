//! `weir import`: finds the files, streams them to the server, and shows the report.

use std::path::PathBuf;

use clap::Args;
use reqwest::Method;
use serde_json::{Value, json};

use super::table::{self, items, text, titled};
use super::upload::{find, upload};
use super::{Client, jobs, repair};

#[derive(Args)]
pub struct Import {
    /// Files, folders or globs; - is standard input
    #[arg(value_name = "FILE", required_unless_present = "undo")]
    files: Vec<PathBuf>,
    /// Take an earlier import back out
    #[arg(long, value_name = "ID", conflicts_with_all = ["files", "dry_run"])]
    undo: Option<u64>,
    #[arg(long, value_name = "NAME", required_unless_present_any = ["undo", "source"])]
    dataset: Option<String>,
    /// The source whose rules to use, or the name to save them under
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Show the mapping and the report, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// The column of the time. Give it twice for a date and a time of day
    #[arg(long, value_name = "COLUMN")]
    time: Vec<String>,
    /// dmy, mdy, ymd, excel, epoch_s, epoch_ms, epoch_us, epoch_ns or a strftime pattern
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,
    /// The zone of times that name no offset, and of a new dataset
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// For text that is neither UTF-8 nor marked, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<String>,
    #[arg(long, value_name = "CHARACTER")]
    decimal: Option<String>,
    /// The header's line, or 0 for none
    #[arg(long, value_name = "LINE")]
    header_row: Option<String>,
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// A column that tells series apart, such as the meter's
    #[arg(long, value_name = "[NAME=]COLUMN")]
    tag: Vec<String>,
    /// By default, every other column
    #[arg(long, value_name = "[NAME=]COLUMN")]
    field: Vec<String>,
    /// A tag for every reading
    #[arg(long, value_name = "TAG=VALUE")]
    set: Vec<String>,
    /// sample, step, counter, interval or direction
    #[arg(long, value_name = "FIELD=KIND")]
    kind: Vec<String>,
    /// The unit that the file's values are in
    #[arg(long, value_name = "FIELD=UNIT")]
    unit: Vec<String>,
    /// A variable to store as a field
    #[arg(long, value_name = "NAME", help_heading = "Grids")]
    variable: Vec<String>,
    /// Keep the cells in this box, in degrees
    #[arg(
        long,
        value_name = "W,S,E,N",
        allow_hyphen_values = true,
        help_heading = "Grids"
    )]
    bbox: Option<String>,
    /// Keep the values where this holds, such as "quality_level >= 4"
    #[arg(
        long,
        value_name = "EXPR",
        allow_hyphen_values = true,
        help_heading = "Grids"
    )]
    quality: Option<String>,
    /// The time of a variable that has none
    #[arg(long, value_name = "TIME", help_heading = "Grids")]
    at: Option<String>,
    /// Make a series for each entity that has a location, from its nearest cell
    #[arg(long, help_heading = "Grids")]
    at_entities: bool,
}

impl Import {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        if let Some(import) = self.undo {
            return jobs::submit(
                client,
                &json!({ "kind": "undo", "import": import }),
                repair::describe_changes,
            );
        }
        let mut files = Vec::new();
        for path in &self.files {
            find(path, &mut files)?;
        }
        let (name, body) = upload(files)?;
        // A refusal that comes while the upload is still being sent can be lost.
        client.send(client.api(Method::GET, &["jobs"]).query(&[("limit", 1)]))?;
        let once = [
            ("name", Some(name)),
            ("dataset", self.dataset),
            ("source", self.source),
            ("dry_run", Some(self.dry_run.to_string())),
            ("time_format", self.time_format),
            ("timezone", self.timezone),
            ("encoding", self.encoding),
            ("delimiter", self.delimiter),
            ("decimal", self.decimal),
            ("header_row", self.header_row),
            ("sheet", self.sheet),
            ("bbox", self.bbox),
            ("quality", self.quality),
            ("at", self.at),
            ("at_entities", Some(self.at_entities.to_string())),
        ];
        let repeated = [
            ("time", self.time),
            ("tag", self.tag),
            ("field", self.field),
            ("set", self.set),
            ("kind", self.kind),
            ("unit", self.unit),
            ("variable", self.variable),
        ];
        let repeated: Vec<_> = repeated
            .iter()
            .flat_map(|(name, values)| values.iter().map(move |value| (name, value)))
            .collect();
        jobs::follow(
            client,
            client
                .api(Method::POST, &["import"])
                .query(&once)
                .query(&repeated)
                .body(body),
            describe,
        )
    }
}

fn describe_file(file: &Value) -> String {
    let mut parts = vec![format!("source {}", text(&file["source"]))];
    if let Some(id) = file["already_in"].as_u64() {
        parts.push(format!("unchanged since import {id}"));
    }
    if let Some(mark) = file["delimiter"].as_str() {
        parts.push(format!("separator {mark:?}"));
    }
    if let Some(mark) = file["decimal"].as_str() {
        parts.push(format!("decimal mark {mark:?}"));
    }
    match file["header_row"].as_u64() {
        Some(0) => parts.push("no header".to_owned()),
        Some(line) => parts.push(format!("header on line {line}")),
        None => {}
    }
    if let Some(seconds) = file["offset"].as_f64() {
        parts.push(format!("times at UTC{:+}", seconds / 3600.0));
    }
    parts.extend(items(&file["remarks"]).iter().map(text));
    format!("{}: {}", text(&file["name"]), parts.join(", "))
}

fn describe_grid(grid: &Value) -> String {
    let stages = |what: &str, stages: &[&str]| {
        let parts: Vec<_> = stages
            .iter()
            .map(|stage| format!("{} {}", grid[what][stage], stage.replace('_', " ")))
            .collect();
        format!(
            "{what}: {} read = {}",
            grid[what]["read"],
            parts.join(" + ")
        )
    };
    let others = items(&grid["passed_over"])
        .iter()
        .map(|name| format!("{}: not a grid, so passed over", text(name)));
    let sums = [
        stages("files", &["kept", "outside"]),
        stages("bytes", &["kept", "outside"]),
        stages("values", &["kept", "outside", "missing", "low_quality"]),
    ];
    others.chain(sums).collect::<Vec<_>>().join("\n")
}

fn describe(report: &Value) -> String {
    let rows = &report["rows"];
    let id = &report["id"];
    let mut summary = vec![
        format!(
            "rows: {} read = {} stored + {} empty + {} rejected",
            rows["read"], rows["stored"], rows["empty"], rows["rejected"]
        ),
        format!(
            "readings: {} accepted, {} rejected",
            report["accepted"], report["rejected"]
        ),
    ];
    if let Some(count @ 1..) = report["replaced"].as_u64() {
        summary.push(format!("{count} of them share a series and a time with a later one, which wins; if they are of different meters, undo and add --tag"));
    }
    if report["dry_run"] == true {
        summary.push("this was a dry run: nothing was stored".to_owned());
    } else if rows["read"] == 0 {
        summary.push("nothing was changed".to_owned());
    } else {
        summary.push(format!(
            "imported into {} as import {id}; to take it back: weir import --undo {id}",
            text(&report["dataset"])
        ));
    }
    table::paragraphs([
        report["mapping"].as_str().unwrap_or("").to_owned(),
        items(&report["files"])
            .iter()
            .map(describe_file)
            .collect::<Vec<_>>()
            .join("\n"),
        table::by_name(
            "field",
            &report["fields"],
            &["series", "readings", "first", "last", "unit"],
        ),
        titled(
            "these columns look like known fields; to use one, add --field FIELD=COLUMN:",
            table::of_objects(
                &report["suggestions"],
                &["column", "field", "unit", "confidence", "model"],
            ),
        ),
        table::by_name("cleaning rule", &report["by_rule"], &["broken"]),
        titled(
            "the first rejects (weir rejects has more):",
            table::of_rejects(&items(&report["rejects"]).iter().take(20).cloned().collect()),
        ),
        report.get("grid").map(describe_grid).unwrap_or_default(),
        summary.join("\n"),
    ])
}
