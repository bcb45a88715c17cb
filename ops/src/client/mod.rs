//! The commands that are clients of the HTTP API. Each prints a table, or the reply itself with `--json`.

mod catalog;
mod http;
mod operate;
mod query;
mod table;

use std::path::PathBuf;

use clap::Subcommand;

pub use http::{Client, Connection};
pub use table::printable;

#[derive(Subcommand)]
pub enum Command {
    /// Apply a file of definitions as one catalog version
    Apply {
        /// TOML or JSON; - is standard input
        file: PathBuf,
        /// Check the file and say what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Print every definition, as a file that apply accepts
    Export,
    /// Remove a definition. Stored readings stay
    Remove { kind: catalog::Kind, name: String },
    /// Decode and map messages without storing them
    Preview {
        source: String,
        /// By default standard input, or else the source's latest messages
        file: Option<PathBuf>,
    },
    /// Read readings or buckets
    Query(Box<query::Query>),
    /// Show the layers and the sources
    Status,
    /// Move all that is hot into the deep store
    Seal,
    /// Merge the deep store's objects as far as they go
    Compact,
    /// List what could not be used, and why, newest first
    Rejects(operate::Rejects),
    /// Let a source that stopped at expired Kafka offsets go on after them
    Skip { source: String },
}

impl Command {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        match self {
            Command::Apply { file, dry_run } => catalog::apply(client, &file, dry_run),
            Command::Export => catalog::export(client),
            Command::Remove { kind, name } => catalog::remove(client, kind, &name),
            Command::Preview { source, file } => catalog::preview(client, &source, file.as_deref()),
            Command::Query(query) => query.run(client),
            Command::Status => operate::status(client),
            Command::Seal => operate::seal(client),
            Command::Compact => operate::compact(client),
            Command::Rejects(rejects) => rejects.run(client),
            Command::Skip { source } => operate::skip(client, &source),
        }
    }
}
