//! `weir import`: finds the files, streams them to the server, and shows the report.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::Args;
use reqwest::Method;
use reqwest::blocking::Body;
use serde_json::{Value, json};

use super::table::{self, items, text};
use super::{Client, jobs};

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
    /// sample, step, counter or interval
    #[arg(long, value_name = "FIELD=KIND")]
    kind: Vec<String>,
    /// The unit that the file's values are in
    #[arg(long, value_name = "FIELD=UNIT")]
    unit: Vec<String>,
    /// A variable to store as a field
    #[arg(long, value_name = "NAME", help_heading = "Grids")]
    variable: Vec<String>,
    /// Keep the cells in this box, in degrees
    #[arg(long, value_name = "W,S,E,N", allow_hyphen_values = true, help_heading = "Grids")]
    bbox: Option<String>,
    /// Keep the values where this holds, such as "quality_level >= 4"
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true, help_heading = "Grids")]
    quality: Option<String>,
    /// The time of a variable that has none
    #[arg(long, value_name = "TIME", help_heading = "Grids")]
    at: Option<String>,
    /// Make a series for each entity that has a location, from its nearest cell
    #[arg(long, help_heading = "Grids")]
    at_entities: bool,
}

/// Adds the files at a path, in order of name. A folder's hidden files are left out.
fn find(path: &Path, found: &mut Vec<PathBuf>) -> anyhow::Result<()> {
    if path.is_dir() {
        let mut entries = path
            .read_dir()
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .with_context(|| format!("cannot read {}", path.display()))?;
        entries.sort_by_key(|entry| entry.file_name());
        // A link to a folder could lead round in a circle.
        entries.retain(|entry| {
            !(entry.file_name().to_string_lossy().starts_with('.')
                || (entry.path().is_symlink() && entry.path().is_dir()))
        });
        return entries.iter().try_for_each(|entry| find(&entry.path(), found));
    }
    if path.exists() || path == "-" {
        found.push(path.to_owned());
        return Ok(());
    }
    let matches: Vec<PathBuf> = glob::glob(&path.to_string_lossy())
        .into_iter()
        .flatten()
        .flatten()
        .filter(|path| path.exists())
        .collect();
    if matches.is_empty() {
        bail!("there is no file {}; check the path", path.display());
    }
    matches.iter().try_for_each(|path| find(path, found))
}

/// The upload's name and body. Several files go as one tar, so that they are one job.
fn upload(files: Vec<PathBuf>) -> anyhow::Result<(String, Body)> {
    let open = |path: &Path| File::open(path).with_context(|| format!("cannot read {}", path.display()));
    let bar = jobs::bar(
        "uploading".to_owned(),
        files.iter().filter_map(|path| path.metadata().ok()).map(|about| about.len()).sum(),
    );
    let bar = bar.with_finish(indicatif::ProgressFinish::AndClear);
    match &files[..] {
        [] => bail!("there are no files to import; check the folder"),
        [only] if only == "-" => return Ok(("standard input".to_owned(), Body::new(std::io::stdin()))),
        [only] => {
            return Ok((
                only.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                Body::new(bar.wrap_read(open(only)?)),
            ));
        }
        all => all.iter().try_for_each(|path| open(path).map(drop))?,
    }
    let (reader, writer) = std::io::pipe()?;
    let mut shared = files[0].parent().unwrap_or(Path::new("")).to_owned();
    while !files.iter().all(|path| path.starts_with(&shared)) && shared.pop() {}
    std::thread::spawn(move || {
        let mut archive = tar::Builder::new(writer);
        for path in files {
            let name: PathBuf = path
                .strip_prefix(&shared)
                .unwrap_or(&path)
                .components()
                .filter(|part| matches!(part, std::path::Component::Normal(_)))
                .collect();
            match archive.append_path_with_name(&path, name) {
                Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => return,
                // Ending the archive here would import the files before this one as if they were all.
                Err(cause) => {
                    eprintln!("weir: cannot read {}: {cause}", path.display());
                    std::process::exit(1);
                }
                Ok(()) => {}
            }
        }
    });
    Ok((String::new(), Body::new(bar.wrap_read(reader))))
}

impl Import {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        if let Some(import) = self.undo {
            return jobs::submit(
                client,
                &json!({ "kind": "undo", "import": import }),
                jobs::describe_changes,
            );
        }
        let mut files = Vec::new();
        self.files.iter().try_for_each(|path| find(path, &mut files))?;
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
            client.api(Method::POST, &["import"]).query(&once).query(&repeated).body(body),
            describe,
        )
    }
}

fn describe_file(file: &Value) -> String {
    let mut parts = vec![format!("source {}", text(&file["source"]))];
    parts.extend(file["already_in"].as_u64().map(|id| format!("unchanged since import {id}")));
    parts.extend(file["delimiter"].as_str().map(|mark| format!("separator {mark:?}")));
    parts.extend(file["decimal"].as_str().map(|mark| format!("decimal mark {mark:?}")));
    parts.extend(
        file["header_row"]
            .as_u64()
            .map(|line| if line == 0 { "no header".to_owned() } else { format!("header on line {line}") }),
    );
    parts.extend(file["offset"].as_f64().map(|seconds| format!("times at UTC{:+}", seconds / 3600.0)));
    parts.extend(items(&file["remarks"]).iter().map(text));
    format!("{}: {}", text(&file["name"]), parts.join(", "))
}

fn describe_grid(grid: &Value) -> String {
    let stages = |what: &str, stages: &[&str]| {
        let parts: Vec<_> =
            stages.iter().map(|it| format!("{} {}", grid[what][it], it.replace('_', " "))).collect();
        format!("{what}: {} read = {}", grid[what]["read"], parts.join(" + "))
    };
    let others =
        items(&grid["passed_over"]).iter().map(|name| format!("{}: not a grid, so passed over", text(name)));
    let sums = [
        stages("files", &["kept", "outside"]),
        stages("bytes", &["kept", "outside"]),
        stages("values", &["kept", "outside", "missing", "low_quality"]),
    ];
    others.chain(sums).collect::<Vec<_>>().join("\n")
}

fn describe(report: &Value) -> String {
    let (rows, id) = (&report["rows"], &report["id"]);
    let titled =
        |title: &str, table: String| if table.is_empty() { table } else { format!("{title}\n{table}") };
    let mut summary = vec![
        format!(
            "rows: {} read = {} stored + {} empty + {} rejected",
            rows["read"], rows["stored"], rows["empty"], rows["rejected"]
        ),
        format!("readings: {} accepted, {} rejected", report["accepted"], report["rejected"]),
    ];
    summary.extend(report["replaced"].as_u64().filter(|count| *count > 0).map(|count| {
        format!("{count} of them share a series and a time with a later one, which wins; if they are of different meters, undo and add --tag")
    }));
    summary.push(match () {
        () if report["dry_run"] == true => "this was a dry run: nothing was stored".to_owned(),
        () if rows["read"] == 0 => "nothing was changed".to_owned(),
        () => format!(
            "imported into {} as import {id}; to take it back: weir import --undo {id}",
            text(&report["dataset"])
        ),
    });
    jobs::paragraphs([
        report["mapping"].as_str().unwrap_or("").to_owned(),
        items(&report["files"]).iter().map(describe_file).collect::<Vec<_>>().join("\n"),
        jobs::by_name("field", &report["fields"], &["series", "readings", "first", "last", "unit"]),
        titled(
            "these columns look like known fields; to use one, add --field FIELD=COLUMN:",
            table::of_objects(&report["suggestions"], &["column", "field", "unit", "confidence", "model"]),
        ),
        jobs::by_name("cleaning rule", &report["by_rule"], &["broken"]),
        titled(
            "the first rejects (weir rejects has more):",
            table::of_rejects(&items(&report["rejects"]).iter().take(20).cloned().collect()),
        ),
        report.get("grid").map(describe_grid).unwrap_or_default(),
        summary.join("\n"),
    ])
}
