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
    /// By default, the source's. Line protocol gives a dataset for each measurement
    #[arg(long, value_name = "NAME")]
    dataset: Option<String>,
    /// The source whose rules to use, or the name to save them under
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Show the mapping and the report, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// Let the import change stored values, and its later rows and files replace the earlier
    #[arg(long)]
    overwrite: bool,
    /// The column of the time. Give it twice for a date and a time of day
    #[arg(long, value_name = "COLUMN")]
    time: Vec<String>,
    /// dmy, mdy, ymd, excel, epoch_s, epoch_ms, epoch_us, epoch_ns or a strftime pattern
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,
    /// The zone of times that name no offset, and of a new dataset
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<String>,
    /// The year of dates that have none
    #[arg(long, value_name = "N")]
    year: Option<String>,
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
    /// sample, step, counter, interval or direction. FIELD may have * and ?
    #[arg(long, value_name = "FIELD=KIND")]
    kind: Vec<String>,
    /// The unit that the file's values are in. FIELD may have * and ?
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
                describe_undone,
            );
        }
        let mut files = Vec::new();
        for path in &self.files {
            find(path, &mut files)?;
        }
        let listed = files == self.files;
        let (name, body) = upload(files)?;
        // A refusal that comes while the upload is still being sent can be lost.
        client.send(client.api(Method::GET, &["jobs"]).query(&[("limit", 1)]))?;
        let once = [
            ("name", Some(name)),
            ("dataset", self.dataset),
            ("source", self.source),
            ("dry_run", Some(self.dry_run.to_string())),
            ("overwrite", self.overwrite.then(|| "true".to_owned())),
            ("listed", listed.then(|| "true".to_owned())),
            ("year", self.year),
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

fn describe_undone(report: &Value) -> String {
    match report["datasets"].as_array() {
        Some(several) => table::paragraphs(several.iter().map(repair::describe_changes)),
        None => repair::describe_changes(report),
    }
}

fn describe_file(file: &Value) -> String {
    let source = text(&file["source"]);
    let joined = text(&file["joined"]);
    let mut parts = vec![if joined.is_empty() {
        format!("source {source}")
    } else if joined == source {
        format!("joins source {source}")
    } else {
        format!("joins source {joined}, with changes that are saved as {source}")
    }];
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

fn counted(count: u64, thing: &str) -> String {
    match count {
        1 => format!("1 {thing}"),
        _ => format!("{count} {thing}s"),
    }
}

fn describe_files(report: &Value) -> String {
    let mut lines: Vec<String> = items(&report["files"]).iter().map(describe_file).collect();
    for file in items(&report["passed_over"]) {
        let name = text(&file["name"]);
        lines.push(format!(
            "{name}: passed over, since {}",
            text(&file["reason"])
        ));
    }
    lines.join("\n")
}

fn describe_rising(report: &Value) -> String {
    let advice = |field: &Value| {
        let field = text(field);
        let is_plain = field
            .chars()
            .all(|letter| letter.is_alphanumeric() || letter == '_');
        let setting = if is_plain {
            format!("{field}=counter")
        } else {
            format!("'{}=counter'", field.replace('\'', r"'\''"))
        };
        format!(
            "{field} only ever rises; if it is a running total, run the import again with --kind {setting}"
        )
    };
    let lines: Vec<String> = items(&report["rising"]).iter().map(advice).collect();
    lines.join("\n")
}

fn describe_rows(report: &Value) -> String {
    let rows = &report["rows"];
    format!(
        "rows: {} read = {} stored + {} empty + {} rejected",
        rows["read"], rows["stored"], rows["empty"], rows["rejected"]
    )
}

fn summary(report: &Value) -> String {
    let id = &report["id"];
    let is_dry_run = report["dry_run"] == true;
    let mut lines = vec![format!(
        "readings: {} accepted, {} rejected",
        report["accepted"], report["rejected"]
    )];
    if let Some(count @ 1..) = report["duplicates"].as_u64() {
        lines.push(format!(
            "duplicates: {} came again with the same value",
            counted(count, "reading")
        ));
    }
    if let Some(count @ 1..) = report["replaced"].as_u64() {
        lines.push(format!("replaced: {} gave way to a later one of the same series and time; if they are of different meters, undo and add --tag", counted(count, "reading")));
    }
    if let Some(count @ 1..) = report["changed"].as_u64() {
        let values = counted(count, "stored value");
        lines.push(if is_dry_run {
            format!("changed: {values} would be overwritten, which takes --overwrite")
        } else {
            format!("changed: {values} overwritten")
        });
    }
    if let count @ 1.. = items(&report["passed_over"]).len() {
        lines.push(format!(
            "passed over: {}, named above",
            counted(count as u64, "file")
        ));
    }
    if is_dry_run {
        lines.push("this was a dry run: nothing was stored".to_owned());
    } else if report["rows"]["read"] == 0 || report["unchanged"] == true {
        lines.push("no reading was changed".to_owned());
    } else {
        let into = match report["datasets"].as_object() {
            Some(all) if all.len() > 1 => format!("{} datasets", all.len()),
            _ => text(&report["dataset"]),
        };
        lines.push(format!(
            "imported into {into} as import {id}; to take it back: weir import --undo {id}"
        ));
    }
    lines.join("\n")
}

fn describe_fields(report: &Value) -> String {
    table::by_name(
        "field",
        &report["fields"],
        &["series", "readings", "first", "last", "unit"],
    )
}

fn describe_changed(report: &Value) -> String {
    titled(
        "stored values that differ from the import's:",
        table::of_objects(
            &report["examples"],
            &["time", "field", "tags", "before", "after"],
        ),
    )
}

/// The import of a SQL result, whose file and rules are not the user's.
pub(super) fn describe_result(report: &Value) -> String {
    table::paragraphs([
        describe_fields(report),
        describe_changed(report),
        summary(report),
    ])
}

fn describe(report: &Value) -> String {
    table::paragraphs([
        report["mapping"].as_str().unwrap_or("").to_owned(),
        describe_files(report),
        describe_fields(report),
        titled(
            "these columns look like known fields; to use one, add --field FIELD=COLUMN:",
            table::of_objects(
                &report["suggestions"],
                &["column", "field", "unit", "confidence", "model"],
            ),
        ),
        describe_rising(report),
        describe_changed(report),
        table::by_name("cleaning rule", &report["by_rule"], &["broken"]),
        titled(
            "the first rejects (weir rejects has more):",
            table::of_rejects(&items(&report["rejects"]).iter().take(20).cloned().collect()),
        ),
        report.get("grid").map(describe_grid).unwrap_or_default(),
        format!("{}\n{}", describe_rows(report), summary(report)),
    ])
}
