//! `weir token` and `audit`.

use clap::Subcommand;
use reqwest::Method;
use serde_json::{Value, json};

use super::Client;
use super::args::Paging;
use super::catalog::{describe_changes, list_changes};
use super::table::{self, items, text};

#[derive(Subcommand)]
pub enum Token {
    /// Make a token, and print it this once
    Create {
        name: String,
        /// A policy that applies to it, whoever holds it. Repeat for several
        #[arg(long)]
        policy: Vec<String>,
        /// The user whose attributes it has [default: the one of the same name, if any]
        #[arg(long)]
        user: Option<String>,
        /// A duration such as 90d, or a date [default: never]
        #[arg(long, value_name = "D")]
        expires: Option<String>,
    },
    List(Paging),
    /// Stop a token at once
    Revoke {
        name: String,
    },
}

impl Token {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        match self {
            Token::Create {
                name,
                policy,
                user,
                expires,
            } => {
                let asked =
                    json!({ "name": name, "policies": policy, "user": user, "expires": expires });
                client.show(
                    "making",
                    client.api(Method::POST, &["tokens"]).json(&asked),
                    |made| text(&made["token"]),
                )
            }
            Token::List(paging) => paging.show(
                client,
                client.api(Method::GET, &["tokens"]),
                "tokens",
                |all| table::of_objects(all, &["name", "user", "policies", "created", "expires"]),
            ),
            Token::Revoke { name } => client.show(
                "revoking",
                client.api(Method::DELETE, &["tokens", &name]),
                describe_changes,
            ),
        }
    }
}

pub fn audit(client: &Client, paging: &Paging) -> anyhow::Result<()> {
    let request = client.api(Method::GET, &["audit"]);
    paging.show(client, request, "entries", |all| {
        let rows: Vec<_> = items(all).iter().map(audit_row).collect();
        table::table(&["version", "time", "by", "changes"], &rows)
    })
}

fn audit_row(entry: &Value) -> Vec<Value> {
    vec![
        entry["version"].clone(),
        entry["time"].clone(),
        entry["by"].clone(),
        list_changes(&entry["changes"], 3).into(),
    ]
}
