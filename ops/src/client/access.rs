//! `weir token` and `audit`.

use clap::Subcommand;
use reqwest::Method;
use serde_json::json;

use super::Client;
use super::catalog::{describe_changes, list_changes};
use super::find::Paging;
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
            Token::Create { name, policy, user, expires } => {
                let asked = json!({ "name": name, "policies": policy, "user": user, "expires": expires });
                client.show("making", client.api(Method::POST, &["tokens"]).json(&asked), |made| {
                    text(&made["token"])
                })
            }
            Token::List(paging) => {
                paging.show(client, client.api(Method::GET, &["tokens"]), "tokens", |all| {
                    table::of_objects(all, &["name", "user", "policies", "created", "expires"])
                })
            }
            Token::Revoke { name } => {
                client.show("revoking", client.api(Method::DELETE, &["tokens", &name]), describe_changes)
            }
        }
    }
}

pub fn audit(client: &Client, paging: &Paging) -> anyhow::Result<()> {
    paging.show(client, client.api(Method::GET, &["audit"]), "entries", |all| {
        let row = |it: &serde_json::Value| {
            vec![
                it["version"].clone(),
                it["time"].clone(),
                it["by"].clone(),
                list_changes(&it["changes"], 3).into(),
            ]
        };
        table::table(&["version", "time", "by", "changes"], &items(all).iter().map(row).collect::<Vec<_>>())
    })
}
