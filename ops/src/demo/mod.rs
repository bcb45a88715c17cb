//! `weir demo`: an ordinary server in a folder of its own, and a client that feeds it a simulated campus.

mod campus;

use std::io::Write;
use std::net::SocketAddr;
use std::time::Duration;

use clap::{Args, FromArgMatches};
use reqwest::Method;
use weir_catalog::Definitions;
use weir_model::time::{DAY, MINUTE, Nanos, SECOND, rfc3339};
use weir_store::{Clock, SystemClock};

use crate::client::{Client, Connection};
use crate::serve;
use crate::settings::{Settings, admin_token};
use campus::{Campus, Messages};

const DEFINITIONS: &str = include_str!("../../../configs/campus.toml");
const HISTORY_DAYS: i64 = 120;
const HISTORY_STEP: Nanos = 10 * MINUTE;
const STREAM_STEP: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Demo {
    /// The address of the API
    #[arg(
        long,
        env = "WEIR_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:7171"
    )]
    listen: String,
    /// The address of the PostgreSQL wire, or off
    #[arg(
        long,
        env = "WEIR_PG_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:7432"
    )]
    pg_listen: String,
}

impl Demo {
    pub fn run(self) -> anyhow::Result<()> {
        let folder = tempfile::Builder::new().prefix("weir-demo-").tempdir()?;
        let defaults = Settings::from_arg_matches(
            &Settings::augment_args(clap::Command::new("weir")).try_get_matches_from(["weir"])?,
        )?;
        // Whatever the environment says, simulated readings never go into a real store.
        let settings = Settings {
            data: folder.path().to_owned(),
            listen: self.listen,
            pg_listen: self.pg_listen,
            store: None,
            journal: None,
            attachments: None,
            tls_cert: None,
            ..defaults
        };
        serve::run(&settings, |address| {
            // It ends with the process. A failure after the history is only the server stopping.
            std::thread::spawn(move || {
                simulate(address, &SystemClock)
                    .inspect_err(|error| tracing::error!("the demo could not be loaded: {error:#}"))
            });
        })
    }
}

fn send(client: &Client, messages: Messages) -> anyhow::Result<()> {
    client.send(
        client
            .api(Method::POST, &["sources", "meters", "messages"])
            .body(messages.json),
    )?;
    client.send(
        client
            .request(Method::POST, &["write"])
            .query(&[("precision", "s")])
            .body(messages.lines),
    )?;
    Ok(())
}

/// Loads the history, and then sends new readings until the server stops.
fn simulate(address: SocketAddr, clock: &dyn Clock) -> anyhow::Result<()> {
    let host = if address.ip().is_unspecified() {
        format!("127.0.0.1:{}", address.port())
    } else {
        address.to_string()
    };
    let url = format!("http://{host}");
    let client = Client::new(Connection {
        url: url.clone(),
        token: admin_token(),
        ca_cert: None,
        json: false,
    })?;
    // Alerts come last, so that they are run over the history once.
    let mut definitions = Definitions::from_toml(DEFINITIONS)?;
    let alerts = Definitions {
        alerts: std::mem::take(&mut definitions.alerts),
        ..Definitions::default()
    };
    client.send(client.api(Method::POST, &["apply"]).json(&definitions))?;
    let now = clock.now();
    let start = now - now % DAY - HISTORY_DAYS * DAY;
    let mut campus = Campus::new(start, now);
    for day in 0..=HISTORY_DAYS {
        let mut messages = Messages::default();
        let times =
            (start + day * DAY..now.min(start + (day + 1) * DAY)).step_by(HISTORY_STEP as usize);
        for time in times {
            campus.read(time, &mut messages);
        }
        send(&client, messages)?;
        // The last week stays hot, so that queries cross the seam between the layers.
        if day == HISTORY_DAYS - 7 {
            client.send(client.api(Method::POST, &["seal"]))?;
        }
    }
    client.send(client.api(Method::POST, &["apply"]).json(&alerts))?;
    // The introduction promises a leak, and the alert takes a moment to find it.
    while client.fetch(client.api(Method::GET, &["alerts", "leak"]))?["status"]["open"] == 0 {
        std::thread::sleep(Duration::from_millis(50));
    }
    write!(std::io::stdout(), "{}", introduction(&url, &campus))?;
    loop {
        let mut messages = Messages::default();
        campus.read(clock.now() / SECOND * SECOND, &mut messages);
        if send(&client, messages).is_err() {
            return Ok(());
        }
        std::thread::sleep(STREAM_STEP);
    }
}

fn introduction(url: &str, campus: &Campus) -> String {
    let program = std::env::args().next().unwrap_or_else(|| "weir".to_owned());
    let program = std::path::Path::new(&program);
    let path = program
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .and_then(|folder| std::path::absolute(folder).ok());
    let path = path.map_or(String::new(), |folder| {
        format!(" PATH='{}':$PATH", folder.display())
    });
    let from = rfc3339(campus.glitch.start - 2 * HISTORY_STEP);
    let to = rfc3339(campus.glitch.end + 2 * HISTORY_STEP);
    format!(
        "
A simulated campus is running at {url}: {HISTORY_DAYS} days of water, power and room sensors,
and a live feed. It is deleted when you stop it with Ctrl-C.

Open {url} in a browser for the console. Or in another terminal, try:

  export WEIR_URL={url}{path}

  # The rooms right now
  weir query rooms co2 --latest

  # A leak: the library's lowest flow of the day is no longer zero
  weir query water flow --where building=library --from now-10d --every 1d --agg min,mean --unit L/h

  # The alert that it has raised, and a total that is kept current
  weir alerts
  weir query --view hourly-by-building --where building=library --from now-6h

  # A meter glitch: a register that reads zero for half an hour
  weir query water total --where building=science --from {from} --to {to}

  # Each building's power by month, from deep storage and the hot index as one answer
  weir query power demand --every 1mo --agg mean,max --by tag.building

  # Water in the library, and in each building for its size, without knowing a sensor's id
  weir search library
  weir query --entity library --class Water_Usage_Sensor --from now-7d --every 1d --agg consumption
  weir query water total --by entity.building --per area_m2 --agg consumption --unit L

  # The same through the API, and the state of the layers
  curl '{url}/api/v1/series?dataset=rooms&field=temperature&from=now-1d&every=1h&agg=mean&by=all'
  weir status

"
    )
}
