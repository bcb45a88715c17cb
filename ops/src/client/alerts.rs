//! `weir alerts`, `acknowledge`, `resolve` and `backtest`.

use std::path::PathBuf;

use clap::Args;
use reqwest::Method;
use serde_json::{Value, json};

use super::table::{self, items, text};
use super::{Client, catalog};

#[derive(Args)]
pub struct Alerts {
    /// Repeat for any-of
    #[arg(long)]
    alert: Vec<String>,
    /// open, acknowledged, resolved, ended or withdrawn
    #[arg(long, value_delimiter = ',')]
    state: Vec<String>,
    #[arg(long)]
    dataset: Vec<String>,
    /// Only those that lasted beyond this time
    #[arg(long, value_name = "T")]
    from: Option<String>,
    #[arg(long, value_name = "T")]
    to: Option<String>,
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
    /// How many of the newest to pass over
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: usize,
}

impl Alerts {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        let mut request =
            client.api(Method::GET, &["episodes"]).query(&[("from", self.from), ("to", self.to)]);
        for (name, values) in [("alert", &self.alert), ("state", &self.state), ("dataset", &self.dataset)] {
            request = values.iter().fold(request, |request, value| request.query(&[(name, value)]));
        }
        // An alert that cannot run must not pass for one that has found nothing. Only admins may ask.
        let defined = client
            .fetch(client.api(Method::GET, &["alerts"]).query(&[("limit", 10_000)]))
            .unwrap_or_default();
        for (alert, key) in
            items(&defined["alerts"]).iter().flat_map(|it| [(it, "error"), (it, "delivery_error")])
        {
            if let Some(error) = alert["status"][key].as_str() {
                eprintln!("{}", table::printable(&format!("alert {}: {error}", text(&alert["name"])), false));
            }
        }
        client.show("reading", request.query(&[("limit", self.limit), ("offset", self.offset)]), |reply| {
            let list =
                table::of_objects(&reply["episodes"], &["id", "alert", "state", "start", "end", "summary"]);
            match reply["next_offset"].as_u64() {
                _ if items(&reply["episodes"]).is_empty() => "no episodes".to_owned(),
                Some(next) => format!("{list}\nthere are more: add --offset {next}"),
                None => list,
            }
        })
    }
}

#[derive(Args)]
pub struct Mark {
    /// The episode, as weir alerts lists it
    id: String,
    /// What was found or done
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

impl Mark {
    pub fn run(self, client: &Client, verb: &str) -> anyhow::Result<()> {
        let request =
            client.api(Method::POST, &["episodes", &self.id, verb]).json(&json!({ "note": self.note }));
        client.show("recording", request, |episode| format!("{verb}d {}", text(&episode["summary"])))
    }
}

#[derive(Args)]
pub struct Backtest {
    alert: String,
    /// RFC 3339, a date, or now-90d. By default, the first reading
    #[arg(long, value_name = "T")]
    from: Option<String>,
    /// The end, which is not included. By default, now
    #[arg(long, value_name = "T")]
    to: Option<String>,
    /// Definitions to take as if they had been applied
    #[arg(long, value_name = "FILE")]
    with: Option<PathBuf>,
}

impl Backtest {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        let request = client.api(Method::POST, &["alerts", &self.alert, "backtest"]);
        let body = self.with.as_deref().map(catalog::read).transpose()?.unwrap_or_default();
        client.show(
            "backtesting",
            request.query(&[("from", self.from), ("to", self.to)]).body(body),
            |reply: &Value| {
                let (episodes, series) = (&reply["episodes"], &reply["series"]);
                let (count, list) = (
                    items(episodes).len(),
                    table::of_objects(episodes, &["start", "raised", "end", "summary"]),
                );
                let found = match count {
                    0 => format!("no episodes in {series} series"),
                    _ => format!(
                        "{list}\n{count} episode{} in {series} series",
                        if count == 1 { "" } else { "s" }
                    ),
                };
                match reply["unjudged"].as_u64() {
                    Some(0) | None => found,
                    Some(unjudged) => {
                        format!("{found}\n{unjudged} had only gaps, and could not be judged; see max_gap")
                    }
                }
            },
        )
    }
}
