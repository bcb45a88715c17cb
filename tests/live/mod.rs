//! What is kept current: subscriptions, views, alerts and published topics.

mod alerts;
mod delivery;
mod property;
mod publishing;
mod real_data;
mod replay;
pub mod subscriber;
mod subscriptions;

use serde_json::Value;

use crate::support::{Weir, wait_for};

const HOUR: i64 = 3600;
const DAY: i64 = 86_400;
/// 2025-01-06T00:00:00Z, a Monday.
const START: i64 = 1_736_121_600;

fn now() -> i64 {
    chrono::Utc::now().timestamp()
}

fn episodes(weir: &Weir, query: &str) -> Vec<Value> {
    weir.get(&format!("/api/v1/episodes?limit=10000&{query}"))["episodes"]
        .as_array()
        .unwrap()
        .clone()
}

/// Waits until the episodes, the latest first, are in these states.
#[track_caller]
fn in_states(weir: &Weir, states: &[&str]) -> Vec<Value> {
    wait_for(
        || episodes(weir, ""),
        |all| {
            all.iter()
                .map(|episode| episode["state"].as_str().unwrap())
                .eq(states.iter().copied())
        },
    )
}

/// The episodes that stand must come to be those of a backtest over everything. Gives how many they are.
#[track_caller]
fn as_backtested(weir: &Weir, alert: &str) -> usize {
    let essence = |all: &[Value]| {
        let keys = ["start", "tags", "raised", "end", "summary"];
        let mut all: Vec<String> = all
            .iter()
            .map(|episode| keys.map(|key| episode[key].to_string()).join(" "))
            .collect();
        all.sort();
        all
    };
    let backtest: Value =
        serde_json::from_str(&weir.command(&["backtest", alert, "--json"])).unwrap();
    let expected = essence(backtest["episodes"].as_array().unwrap());
    let differences = || {
        let live = essence(&episodes(
            weir,
            &format!("alert={alert}&state=open&state=ended"),
        ));
        let only = |one: &[String], other: &[String]| {
            Vec::from_iter(
                one.iter()
                    .filter(|episode| !other.contains(episode))
                    .cloned(),
            )
        };
        (alert, only(&live, &expected), only(&expected, &live))
    };
    wait_for(differences, |(_, only_live, only_backtest)| {
        only_live.is_empty() && only_backtest.is_empty()
    });
    expected.len()
}
