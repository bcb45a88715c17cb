//! The commands that are clients of the HTTP API. Each prints a table, or the reply itself with `--json`.

mod access;
mod alerts;
mod args;
mod attachments;
mod backwards;
mod catalog;
mod edit;
mod erase;
mod find;
mod http;
mod import;
mod input;
mod jobs;
mod operate;
mod query;
mod repair;
mod schema_files;
mod sql;
mod table;
mod upload;
mod zones;

use std::path::PathBuf;

use clap::Subcommand;

pub use http::{Client, Connection};
pub use table::printable;

#[derive(Subcommand)]
pub enum Command {
    /// Apply a file of definitions as one catalog version
    Apply {
        /// TOML or JSON, a Brick model as .ttl, or points as .csv or .xlsx; - is standard input
        file: PathBuf,
        /// Check the file and say what would change
        #[arg(long)]
        dry_run: bool,
        /// Replace each dataset whole, so that the keys that the file leaves out go
        #[arg(long)]
        replace: bool,
        /// Make the entities of a Brick model that are part of nothing part of this one
        #[arg(long, value_name = "ENTITY")]
        adopt: Option<String>,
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
    /// Import files, working out their mapping or using a source's
    Import(Box<import::Import>),
    /// Rebuild a dataset from its raw archive under today's rules
    Reprocess(repair::Reprocess),
    /// Go back to the rules and results from before the last reprocess
    Rollback { dataset: String },
    /// Recompute from the raw archive, and compare with what is served
    Verify { dataset: Option<String> },
    /// Show the raw message and the rules behind a value
    Trace(repair::Trace),
    /// Give one reading another value, which every rebuild keeps
    Correct(edit::Correct),
    /// Rename a dataset, a field or a tag, in readings and in definitions
    Rename(edit::Rename),
    /// Hide the selected readings that have arrived so far. Their raw messages stay
    Delete(erase::Selection),
    /// Remove the selected readings from every stored byte
    Erase(erase::Erase),
    /// Erase a whole dataset, with its definition
    Drop { dataset: String },
    /// List the latest jobs, or show one with its report
    Jobs { id: Option<u64> },
    /// Stop a job. Nothing of it is stored
    Cancel { id: u64 },
    /// Read readings or buckets
    Query(Box<query::Query>),
    /// Run a SQL statement, and print its rows or store them as a dataset
    Sql(Box<sql::Sql>),
    /// List the episodes that alerts have raised, the latest first
    Alerts(alerts::Alerts),
    /// Record that someone is seeing to an episode
    Acknowledge(alerts::Mark),
    /// Record that an episode has been dealt with
    Resolve(alerts::Mark),
    /// Run an alert's rule over history. Nothing is stored or sent
    Backtest(alerts::Backtest),
    /// Find datasets, entities, points and series
    Search(Box<find::Search>),
    /// List entities
    Entities(find::Entities),
    /// List points, or what is left to bind
    Points(find::Points),
    /// Show a dataset with its extent and field profiles, or export its metadata
    Describe(find::Describe),
    /// Run a saved query
    Run(find::Run),
    /// Attach files to a dataset, and list, fetch or remove them
    #[command(subcommand)]
    Attachment(attachments::Command),
    /// Make, list and revoke tokens
    #[command(subcommand)]
    Token(access::Token),
    /// List who changed the catalog and how, newest first
    Audit(args::Paging),
    /// Show the layers and the sources
    Status,
    /// Move all that is hot into the deep store
    Seal,
    /// Let a restored server read its sources, send notices and publish
    Resume,
    /// Merge the deep store's objects as far as they go
    Compact,
    /// List what could not be used, and why, newest first
    Rejects(operate::Rejects),
    /// Let a source that stopped at expired or corrupt Kafka offsets go on after them
    Skip { source: String },
}

impl Command {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        match self {
            Command::Apply {
                file,
                dry_run,
                replace,
                adopt,
            } => catalog::apply(client, &file, dry_run, replace, adopt),
            Command::Export => catalog::export(client),
            Command::Remove { kind, name } => catalog::remove(client, kind, &name),
            Command::Preview { source, file } => catalog::preview(client, &source, file.as_deref()),
            Command::Import(import) => import.run(client),
            Command::Reprocess(reprocess) => reprocess.run(client),
            Command::Rollback { dataset } => repair::rollback(client, &dataset),
            Command::Verify { dataset } => repair::verify(client, dataset),
            Command::Trace(trace) => trace.run(client),
            Command::Correct(correct) => correct.run(client),
            Command::Rename(rename) => rename.run(client),
            Command::Delete(selection) => erase::delete(client, &selection),
            Command::Erase(erase) => erase.run(client),
            Command::Drop { dataset } => erase::drop_dataset(client, &dataset),
            Command::Jobs { id } => jobs::list(client, id),
            Command::Cancel { id } => jobs::cancel(client, id),
            Command::Query(query) => query.run(client),
            Command::Sql(sql) => sql.run(client),
            Command::Alerts(alerts) => alerts.run(client),
            Command::Acknowledge(mark) => mark.run(client, "acknowledge"),
            Command::Resolve(mark) => mark.run(client, "resolve"),
            Command::Backtest(backtest) => backtest.run(client),
            Command::Search(search) => search.run(client),
            Command::Entities(entities) => entities.run(client),
            Command::Points(points) => points.run(client),
            Command::Describe(describe) => describe.run(client),
            Command::Run(run) => run.run(client),
            Command::Attachment(command) => command.run(client),
            Command::Token(command) => command.run(client),
            Command::Audit(paging) => access::audit(client, &paging),
            Command::Status => operate::status(client),
            Command::Seal => operate::seal(client),
            Command::Resume => operate::resume(client),
            Command::Compact => operate::compact(client),
            Command::Rejects(rejects) => rejects.run(client),
            Command::Skip { source } => operate::skip(client, &source),
        }
    }
}
