//! The server's settings. A flag wins over its variable, which wins over the `--config` file.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use weir_model::suggest::remedy;

#[derive(Args, Clone)]
pub struct Settings {
    /// The folder of the journal, and of the deep store unless --store is given
    #[arg(
        long,
        env = "WEIR_DATA",
        value_name = "DIR",
        default_value = "./weir-data"
    )]
    pub data: PathBuf,
    /// The address of the API. Any but loopback needs WEIR_ADMIN_TOKEN
    #[arg(
        long,
        env = "WEIR_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:7171"
    )]
    pub listen: String,
    /// The address of the PostgreSQL wire, or off
    #[arg(
        long,
        env = "WEIR_PG_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:7432"
    )]
    pub pg_listen: String,
    /// The address of Arrow Flight for grids, or off
    #[arg(
        long,
        env = "WEIR_FLIGHT_LISTEN",
        value_name = "ADDR",
        default_value = "off"
    )]
    pub flight_listen: String,
    /// cassandra://[user@]host:9042/keyspace or scylla://...; the password is WEIR_STORE_PASSWORD
    #[arg(long, env = "WEIR_STORE", value_name = "URL", hide_env_values = true)]
    pub store: Option<String>,
    /// kafka://host:9092/topic, in place of files in --data. Another Weir with the same store and journal is a standby
    #[arg(long, env = "WEIR_JOURNAL", value_name = "URL", hide_env_values = true)]
    pub journal: Option<String>,
    /// Start although acknowledged writes are in a journal that is lost or damaged. Give it once
    #[arg(long)]
    pub abandon_journal: bool,
    /// The addresses at which the processes of a group reach each other, the same in all
    #[arg(long, env = "WEIR_PEERS", value_name = "ADDR,ADDR", value_delimiter = ',', requires_all = ["process", "journal", "store"])]
    pub peers: Vec<String>,
    /// This process's place in --peers, from 0
    #[arg(long, env = "WEIR_PROCESS", value_name = "N", requires = "peers")]
    pub process: Option<usize>,
    /// With --store, how long a writer may be silent before another takes over. A peer is lost after half of it
    #[arg(long, env = "WEIR_LEASE", value_name = "DURATION", default_value = "10s", value_parser = lease)]
    pub lease: Duration,
    /// Dataflow workers [default: one for each core, up to 8]
    #[arg(long, env = "WEIR_WORKERS", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub workers: Option<u16>,
    /// Memory for the whole process [default: half of what the machine or its cgroup allows, or more if the other settings need it]
    #[arg(long, env = "WEIR_MEMORY", value_name = "SIZE", value_parser = size)]
    pub memory: Option<usize>,
    /// Memory for unsealed readings. A seal begins at a quarter of it [default: 1/8 of --memory, up to 256MiB]
    #[arg(long, env = "WEIR_HOT_MEMORY", value_name = "SIZE", value_parser = size)]
    pub hot_memory: Option<usize>,
    /// The age at which readings are sealed
    #[arg(long, env = "WEIR_SEAL_EVERY", value_name = "DURATION", default_value = "10m", value_parser = duration)]
    pub seal_every: Duration,
    /// A TOML file of these settings, such as hot_memory = "1GiB"
    #[arg(long, env = "WEIR_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where attached files go: a folder, or s3://bucket/prefix with the AWS_* variables [default: in the deep store]
    #[arg(long, env = "WEIR_ATTACHMENTS", value_name = "PLACE")]
    pub attachments: Option<String>,
    /// A folder whose files sources and collections may read. Repeat it for several
    #[arg(
        long,
        env = "WEIR_SOURCE_ROOT",
        value_name = "DIR",
        value_delimiter = ','
    )]
    pub source_root: Vec<PathBuf>,
    /// A PEM certificate chain. Every listener then takes only TLS
    #[arg(long, env = "WEIR_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, env = "WEIR_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// The address that exported metadata gives for this server [default: the request's]
    #[arg(long, env = "WEIR_PUBLIC_URL", value_name = "URL")]
    pub public_url: Option<String>,

    /// The size of one attached file
    #[arg(long, env = "WEIR_MAX_ATTACHMENT", value_name = "SIZE", default_value = "3GiB", value_parser = size, help_heading = "Limits")]
    pub max_attachment: usize,
    /// Memory for decoded blocks [default: 1/16 of --memory, up to 128MiB]
    #[arg(long, env = "WEIR_CACHE_MEMORY", value_name = "SIZE", value_parser = size, help_heading = "Limits")]
    pub cache_memory: Option<usize>,
    /// The size of one write, after decompression [default: 1/32 of --memory, up to 64MiB]
    #[arg(long, env = "WEIR_MAX_WRITE", value_name = "SIZE", value_parser = write_size, help_heading = "Limits")]
    pub max_write: Option<usize>,
    /// The size of one import, once unpacked
    #[arg(long, env = "WEIR_MAX_IMPORT", value_name = "SIZE", default_value = "16GiB", value_parser = size, help_heading = "Limits")]
    pub max_import: usize,
    /// How deeply a JSON message may nest
    #[arg(long, env = "WEIR_MAX_JSON_DEPTH", value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u8).range(1..=120), help_heading = "Limits")]
    pub max_json_depth: u8,
    /// Past this many series, new ones are rejected
    #[arg(
        long,
        env = "WEIR_MAX_SERIES",
        value_name = "N",
        default_value_t = 5_000_000,
        help_heading = "Limits"
    )]
    pub max_series: usize,
    /// Past this many datasets, new ones are rejected
    #[arg(
        long,
        env = "WEIR_MAX_DATASETS",
        value_name = "N",
        default_value_t = 10_000,
        help_heading = "Limits"
    )]
    pub max_datasets: usize,
    /// Memory for the keys of the series being written; past it, each is looked up again [default: 1/8 of --memory]
    #[arg(long, env = "WEIR_KEY_MEMORY", value_name = "SIZE", value_parser = size, help_heading = "Limits")]
    pub key_memory: Option<usize>,
    /// Buckets or readings in one JSON reply
    #[arg(
        long,
        env = "WEIR_MAX_POINTS",
        value_name = "N",
        default_value_t = 10_000_000,
        help_heading = "Limits"
    )]
    pub max_points: usize,
    /// Open subscriptions
    #[arg(
        long,
        env = "WEIR_MAX_SUBSCRIBERS",
        value_name = "N",
        default_value_t = 1000,
        help_heading = "Limits"
    )]
    pub max_subscribers: usize,
    /// The time that one query may take, its download included
    #[arg(long, env = "WEIR_QUERY_TIMEOUT", value_name = "DURATION", default_value = "5m", value_parser = duration, help_heading = "Limits")]
    pub query_timeout: Duration,
    /// The memory that one query may hold [default: 1/4 of --memory, up to 512MiB]
    #[arg(long, env = "WEIR_QUERY_MEMORY", value_name = "SIZE", value_parser = size, help_heading = "Limits")]
    pub query_memory: Option<usize>,
}

impl Settings {
    /// Whether a process with another `--data` can reach the store.
    pub fn has_shared_store(&self) -> bool {
        self.store.as_deref().is_some_and(|url| !url.is_empty())
    }
}

/// A variable that has no flag, since a command line is there for all users to see.
pub fn secret(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn admin_token() -> Option<String> {
    secret("WEIR_ADMIN_TOKEN")
}

fn size(text: &str) -> anyhow::Result<usize> {
    let size = text.parse::<bytesize::ByteSize>().ok();
    size.and_then(|size| usize::try_from(size.0).ok())
        .filter(|bytes| *bytes >= 1000)
        .context("write a size of at least 1kB, such as 256MiB or 2GiB")
}

fn write_size(text: &str) -> anyhow::Result<usize> {
    let bytes = size(text)?;
    ensure!(bytes <= 1 << 30, "the most is 1GiB");
    Ok(bytes)
}

fn lease(text: &str) -> anyhow::Result<Duration> {
    let term = duration(text)?;
    ensure!(term.as_secs() >= 1, "the least is 1s");
    Ok(term)
}

fn duration(text: &str) -> anyhow::Result<Duration> {
    let nanos = weir_model::time::parse_duration(text)?;
    ensure!(nanos != 0, "it must be longer than zero");
    Ok(Duration::from_nanos(nanos as u64))
}

/// A value of the file, as a flag would have it.
fn flag_text(value: &toml::Value) -> String {
    let text = |value: &toml::Value| match value.as_str() {
        Some(text) => text.to_owned(),
        None => value.to_string(),
    };
    match value.as_array() {
        Some(items) => Vec::from_iter(items.iter().map(text)).join(","),
        None => text(value),
    }
}

/// Parses the command line, and again with the settings that only the file gives.
pub fn with_config_file(command: clap::Command) -> anyhow::Result<ArgMatches> {
    let matches = command.clone().get_matches();
    let Some(serve) = matches.subcommand_matches("serve") else {
        return Ok(matches);
    };
    let Some(path) = serve.get_one::<PathBuf>("config") else {
        return Ok(matches);
    };
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read --config {}", path.display()))?;
    let table: toml::Table =
        toml::from_str(&text).with_context(|| format!("{} is not valid TOML", path.display()))?;
    let known = command
        .find_subcommand("serve")
        .expect("just parsed")
        .get_arguments()
        .map(|argument| argument.get_id().as_str());
    let known: Vec<&str> = known.filter(|id| *id != "config").collect();
    let mut arguments: Vec<_> = std::env::args_os().collect();
    for (key, value) in table {
        let id = key.replace('-', "_");
        if !known.contains(&id.as_str()) {
            let definitions = if value.is_table() {
                " (definitions go in with weir apply)"
            } else {
                ""
            };
            bail!(
                "{}: unknown setting {key:?}{definitions}; {}",
                path.display(),
                remedy(&key, known)
            );
        }
        let is_given = serve
            .value_source(&id)
            .is_some_and(|source| source != ValueSource::DefaultValue);
        if !is_given {
            arguments.push(format!("--{}={}", id.replace('_', "-"), flag_text(&value)).into());
        }
    }
    Ok(command.get_matches_from(arguments))
}
