//! A client of `/api/v1/subscribe` that accumulates its events.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};

use serde_json::{Map, Value};

use crate::support::{Weir, wait_for};

/// By series and time, the other columns.
pub type Rows = BTreeMap<(String, String), Map<String, Value>>;

pub fn rows(answer: &Value) -> Rows {
    let mut rows = Rows::new();
    for series in answer["series"].as_array().unwrap() {
        let name = ["dataset", "field", "tags", "unit"]
            .map(|key| series[key].to_string())
            .join(" ");
        for (index, time) in series["time"].as_array().unwrap().iter().enumerate() {
            let columns = series
                .as_object()
                .unwrap()
                .iter()
                .filter(|(key, column)| column.is_array() && *key != "time");
            let cells = columns.map(|(key, column)| (key.clone(), column[index].clone()));
            rows.insert(
                (name.clone(), time.to_string()),
                cells.filter(|(_, cell)| cell != "good").collect(),
            );
        }
    }
    rows
}

/// The first row that differs by more than the rounding of sums.
pub fn difference(one: &Rows, other: &Rows) -> Option<String> {
    let close = |a: &Value, b: &Value| match (a.as_f64(), b.as_f64()) {
        (Some(a), Some(b)) => (a - b).abs() <= 1e-7 * (1.0 + a.abs()),
        _ => a == b,
    };
    let differs = |key: &&(String, String)| match (one.get(*key), other.get(*key)) {
        (Some(a), Some(b)) => {
            !a.keys().eq(b.keys()) || !a.values().zip(b.values()).all(|(a, b)| close(a, b))
        }
        _ => true,
    };
    let key = one.keys().chain(other.keys()).find(differs)?;
    Some(format!(
        "{key:?}: {:?} against {:?}",
        one.get(key),
        other.get(key)
    ))
}

pub struct Subscriber {
    events: Receiver<(String, Value)>,
    /// Nothing is read until this is dropped.
    gate: Option<Sender<()>>,
    pub state: Rows,
    pub seen: Vec<(String, Value)>,
}

impl Subscriber {
    /// An empty token is none. It reads from the connection only as fast as its events are taken.
    pub fn open(weir: &Weir, query: &str, token: &str) -> Subscriber {
        let client = reqwest::blocking::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(None)
            .build()
            .unwrap();
        let request = client.get(format!("{}/api/v1/subscribe?{query}", weir.url));
        let reply = if token.is_empty() {
            request
        } else {
            request.bearer_auth(token)
        }
        .send()
        .unwrap();
        assert_eq!(
            reply.headers()["content-type"],
            "text/event-stream",
            "{query}: {}",
            reply.status()
        );
        let (sender, events) = sync_channel(4);
        let (gate, opened) = channel();
        std::thread::spawn(move || {
            opened.recv().ok();
            let mut name = String::new();
            for line in BufReader::new(reply).lines().map_while(Result::ok) {
                match line.split_once(": ") {
                    Some(("event", said)) => name = said.to_owned(),
                    Some(("data", json))
                        if sender
                            .send((name.clone(), serde_json::from_str(json).unwrap()))
                            .is_err() =>
                    {
                        return;
                    }
                    _ => {}
                }
            }
        });
        Subscriber {
            events,
            gate: Some(gate),
            state: Rows::new(),
            seen: Vec::new(),
        }
    }

    fn take(&mut self) {
        self.gate = None;
        while let Ok((name, data)) = self.events.try_recv() {
            match name.as_str() {
                "snapshot" => self.state = rows(&data),
                "upsert" => self.state.extend(rows(&data)),
                "delete" => {
                    for key in rows(&data).keys() {
                        assert!(self.state.remove(key).is_some(), "{key:?}");
                    }
                }
                _ => assert_eq!(name, "error"),
            }
            self.seen.push((name, data));
        }
    }

    pub fn names(&self) -> Vec<&str> {
        self.seen.iter().map(|(name, _)| name.as_str()).collect()
    }

    #[track_caller]
    pub fn comes_to(&mut self, context: &str, fresh: impl Fn() -> Value) {
        let look = || {
            self.take();
            let last = self
                .seen
                .last()
                .filter(|(name, _)| name == "error")
                .map(|(_, error)| error.to_string());
            assert_eq!(last, None, "{context}");
            (
                context,
                difference(&self.state, &rows(&fresh())).or(self.seen.is_empty().then(String::new)),
            )
        };
        wait_for(look, |(_, difference)| difference.is_none());
    }

    pub fn error(&mut self) -> String {
        let look = || {
            self.take();
            self.seen
                .last()
                .and_then(|(_, data)| data["error"].as_str().map(str::to_owned))
        };
        wait_for(look, Option::is_some).unwrap()
    }
}
