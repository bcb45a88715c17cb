//! `weir sql`: one statement, and its rows, which it prints or has stored.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::Args;
use reqwest::Method;

use super::input::read_file;
use super::{Client, import, jobs, table};

const STORING: &str = "Storing the result";

#[derive(Args)]
pub struct Sql {
    /// A SELECT, in which each dataset is a table. With - or nothing, standard input has it
    #[arg(allow_hyphen_values = true)]
    statement: Option<String>,
    /// Read the statement from a file
    #[arg(short, long, conflicts_with = "statement")]
    file: Option<PathBuf>,
    /// The zone of dates and of the times shown, such as Europe/London or +05:30 for India
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    tz: Option<String>,
    /// csv, json, arrow or parquet, in place of a table
    #[arg(long, conflicts_with = "into")]
    format: Option<String>,
    /// Store the rows in this dataset. Text columns are tags, and numbers and booleans are fields
    #[arg(long, value_name = "DATASET", help_heading = STORING)]
    into: Option<String>,
    /// A column to store as a tag, although it is not text
    #[arg(long, value_name = "COLUMN", requires = "into", help_heading = STORING)]
    tag: Vec<String>,
    /// A column to store as a field, although it is text
    #[arg(long, value_name = "COLUMN", requires = "into", help_heading = STORING)]
    field: Vec<String>,
    /// The unit that the result's values are in
    #[arg(long, value_name = "FIELD=UNIT", requires = "into", help_heading = STORING)]
    unit: Vec<String>,
    /// sample, step, counter, interval or direction
    #[arg(long, value_name = "FIELD=KIND", requires = "into", help_heading = STORING)]
    kind: Vec<String>,
    /// Let the result change stored values
    #[arg(long, requires = "into", help_heading = STORING)]
    overwrite: bool,
    /// Show the report, and store nothing
    #[arg(long, requires = "into", help_heading = STORING)]
    dry_run: bool,
}

impl Sql {
    pub fn run(self, client: &Client) -> anyhow::Result<()> {
        let statement = self.read_statement()?;
        if self.into.is_some() {
            return self.store(client, statement);
        }
        let request = client
            .api(Method::POST, &["sql"])
            .query(&[("format", &self.format), ("tz", &self.tz)])
            .body(statement);
        if self.format.is_some() || client.json {
            return client.pass_on(request);
        }
        client.show("querying", request, table::of_rows)
    }

    fn read_statement(&self) -> anyhow::Result<String> {
        let file = match (&self.file, self.statement.as_deref()) {
            (Some(file), _) => file.as_path(),
            (None, None) if io::stdin().is_terminal() => {
                bail!("give a statement, or a file that has one with -f")
            }
            (None, None | Some("-")) => Path::new("-"),
            (None, Some(name)) if is_file_name(name) => {
                bail!("{name:?} is not a statement; to run a file, use weir sql -f {name}")
            }
            (None, Some(statement)) => return Ok(statement.to_owned()),
        };
        let text = decode(&read_file(file)?);
        text.context("the statement is not UTF-8; save it in that encoding")
    }

    fn store(&self, client: &Client, statement: String) -> anyhow::Result<()> {
        let mut request = client
            .api(Method::POST, &["sql", "into"])
            .query(&[("dataset", &self.into), ("tz", &self.tz)])
            .query(&[("overwrite", self.overwrite), ("dry_run", self.dry_run)]);
        let repeated = [
            ("tag", &self.tag),
            ("field", &self.field),
            ("unit", &self.unit),
            ("kind", &self.kind),
        ];
        for (name, values) in repeated {
            for value in values {
                request = request.query(&[(name, value)]);
            }
        }
        jobs::follow(client, request.body(statement), import::describe_result)
    }
}

/// A statement may end in `.sql` too, but is never one word.
fn is_file_name(argument: &str) -> bool {
    let is_one_word = !argument.contains(|own: char| own.is_whitespace() || "(*".contains(own));
    Path::new(argument).is_file() || (is_one_word && argument.to_lowercase().ends_with(".sql"))
}

/// Without its byte order mark. Windows PowerShell writes files in UTF-16.
fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks::<2>();
        let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
        String::from_utf16(&units).ok().filter(|_| rest.is_empty())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    }
}
