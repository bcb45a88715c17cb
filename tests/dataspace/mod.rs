//! The catalog as a dataspace: entities, search, metadata, attached files and access.

mod access;
mod attachments;
mod entities;
mod leaks;
mod models;
mod search;

use reqwest::Method;
use serde_json::Value;

use crate::support::Weir;

/// 2026-03-01T00:00:00Z.
const MARCH: i64 = 1_772_323_200;
const HOUR: i64 = 3600;
pub const ADMIN: &str = "sesame";

/// Hourly readings through March of a register that rises by `rate` an hour.
fn register(key: &str, rate: i64) -> String {
    (0..=31 * 24)
        .map(|hour| format!("{key}={} {}\n", 1000 + rate * hour, MARCH + hour * HOUR))
        .collect()
}

/// With an admin token, which its own client sends.
pub fn guarded(arguments: &[&str]) -> Weir {
    let mut weir = Weir::new(arguments);
    weir.environment
        .push(("WEIR_ADMIN_TOKEN", ADMIN.to_owned()));
    let headers = [(
        reqwest::header::AUTHORIZATION,
        format!("Bearer {ADMIN}").parse().unwrap(),
    )];
    let client = reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_certs_only([]);
    weir.http = client
        .default_headers(headers.into_iter().collect())
        .build()
        .unwrap();
    weir.start();
    weir
}

pub fn token(weir: &Weir, arguments: &[&str]) -> String {
    let made =
        weir.command(&[&["token", "create", "--json", "--token", ADMIN], arguments].concat());
    serde_json::from_str::<Value>(&made).unwrap()["token"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// The status, and the headers and body as text. An empty token is none.
pub fn ask(weir: &Weir, token: &str, method: Method, path: &str, body: &str) -> (u16, String) {
    let request = weir
        .plain
        .request(method, format!("{}{path}", weir.url))
        .body(body.to_owned());
    let reply = if token.is_empty() {
        request
    } else {
        request.bearer_auth(token)
    }
    .send()
    .unwrap();
    let status = reply.status().as_u16();
    let headers = format!("{:?}", reply.headers());
    let mut body = Vec::new();
    if headers.contains("text/event-stream") {
        // It has no end, so this is its snapshot.
        let lines = std::io::BufRead::lines(std::io::BufReader::new(reply));
        body.extend(lines.take(2).flat_map(|line| line.unwrap().into_bytes()));
    } else {
        body.extend(reply.bytes().unwrap());
    }
    (
        status,
        format!("{headers}\n{}", String::from_utf8_lossy(&body)),
    )
}

pub fn read(weir: &Weir, token: &str, path: &str) -> Value {
    let (status, reply) = ask(weir, token, Method::GET, path, "");
    assert_eq!(status, 200, "{path}: {reply}");
    serde_json::from_str(reply.split_once('\n').unwrap().1).unwrap()
}

/// One key of each item of a list.
fn each(list: &Value, key: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| {
            item.pointer(&format!("/{key}"))
                .cloned()
                .unwrap_or_default()
        })
        .collect()
}
