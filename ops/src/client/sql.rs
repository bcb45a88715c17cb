//! `weir sql`: one statement, and its rows.

use clap::Args;
use reqwest::Method;

use super::{Client, table};

#[derive(Args)]
pub struct Sql {
    /// A SELECT. Each dataset is a table
    #[arg(allow_hyphen_values = true)]
    statement: String,
    /// csv, json, arrow or parquet, in place of a table
    #[arg(long)]
    format: Option<String>,
}

impl Sql {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        let request = client
            .api(Method::POST, &["sql"])
            .query(&[("format", &self.format)])
            .body(self.statement);
        if self.format.is_some() || client.json {
            return client.pass_on(request);
        }
        client.show("querying", request, table::of_rows)
    }
}
