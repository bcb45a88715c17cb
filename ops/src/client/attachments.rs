//! `weir attachment`. A file's checksum is compared on its way up and on its way down.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Subcommand;
use indicatif::ProgressBar;
use reqwest::Method;
use reqwest::blocking::Body;

use super::Client;
use super::args::Paging;
use super::catalog::describe_changes;
use super::table::{self, size, text};

#[derive(Subcommand)]
pub enum Command {
    Add {
        dataset: String,
        file: PathBuf,
        /// [default: the file's own]
        #[arg(long)]
        name: Option<String>,
        /// Put it in place of one of the same name
        #[arg(long)]
        replace: bool,
    },
    List {
        dataset: String,
        #[command(flatten)]
        paging: Paging,
    },
    Get {
        dataset: String,
        name: String,
        /// A file that does not exist yet [default: its name, in this folder]
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    Remove {
        dataset: String,
        name: String,
    },
}

/// Leaves the file at its start.
fn sha256(file: &mut File) -> std::io::Result<String> {
    let mut hash = openssl::sha::Sha256::new();
    let mut piece = vec![0; 1 << 20];
    file.rewind()?;
    while let length @ 1.. = file.read(&mut piece)? {
        hash.update(&piece[..length]);
    }
    file.rewind()?;
    Ok(hash
        .finish()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect())
}

fn add(
    client: &Client,
    dataset: &str,
    path: &Path,
    name: Option<String>,
    replace: bool,
) -> anyhow::Result<()> {
    let name = name.unwrap_or_else(|| {
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    });
    let route = ["datasets", dataset, "attachments", &name];
    // The server refuses it too, but only once the upload is under way.
    ensure!(
        replace || client.send(client.api(Method::HEAD, &route)).is_err(),
        "{dataset:?} already has a file {name:?}; give another --name, or --replace"
    );
    let read = || {
        File::open(path).and_then(|mut file| Ok((sha256(&mut file)?, file.metadata()?.len(), file)))
    };
    let (sha256, length, file) =
        read().with_context(|| format!("cannot read {}", path.display()))?;
    let bar = ProgressBar::new(length);
    let request = client
        .api(Method::PUT, &route)
        .query(&(("replace", replace), ("sha256", sha256)));
    let reply = client.fetch(request.body(Body::sized(bar.wrap_read(file), length)));
    bar.finish_and_clear();
    client.print(&reply?, |made| {
        format!(
            "attached {}, {}, sha256 {}",
            text(&made["name"]),
            size(&made["bytes"]),
            text(&made["sha256"])
        )
    })
}

fn get(client: &Client, dataset: &str, name: &str, output: &Path) -> anyhow::Result<()> {
    ensure!(
        !output.exists(),
        "{} exists already; move it, or give another --output",
        output.display()
    );
    let reply =
        client.send(client.api(Method::GET, &["datasets", dataset, "attachments", name]))?;
    let expected = reply
        .headers()
        .get("etag")
        .and_then(|tag| tag.to_str().ok())
        .unwrap_or("")
        .trim_matches('"')
        .to_owned();
    let folder = std::path::absolute(output)?.with_file_name("");
    let bar = ProgressBar::new(reply.content_length().unwrap_or(0));
    let mut draft = tempfile::NamedTempFile::new_in(&folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let copied = std::io::copy(&mut bar.wrap_read(reply), &mut draft);
    bar.finish_and_clear();
    copied.context("the download was broken off; the server's log has the cause")?;
    ensure!(
        sha256(draft.as_file_mut())? == expected,
        "what arrived does not have the file's checksum; try again"
    );
    draft.persist_noclobber(output)?;
    client.print(
        &serde_json::json!({ "file": output, "sha256": expected }),
        |_| format!("saved {}", output.display()),
    )
}

impl Command {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        match self {
            Command::Add {
                dataset,
                file,
                name,
                replace,
            } => add(client, &dataset, &file, name, replace),
            Command::Get {
                dataset,
                name,
                output,
            } => get(
                client,
                &dataset,
                &name,
                &output.unwrap_or_else(|| name.clone().into()),
            ),
            Command::List { dataset, paging } => {
                let request = client.api(Method::GET, &["datasets", &dataset, "attachments"]);
                paging.show(client, request, "attachments", |all| {
                    table::of_objects(all, &["name", "bytes", "added", "sha256"])
                })
            }
            Command::Remove { dataset, name } => client.show(
                "removing",
                client.api(
                    Method::DELETE,
                    &["datasets", &dataset, "attachments", &name],
                ),
                describe_changes,
            ),
        }
    }
}
