//! Reads the rows of a query in the order of its cursor column.
//!
//! Transactions do not commit in that order. So each stretch of the cursor that has been read is
//! remembered for the window, with a hash of each row, and read again if the database has other rows in it.

use std::collections::BTreeMap;
use std::time::Duration;

use openssl::ssl::{SslConnector, SslMethod};
use postgres::{Client, Config};
use serde::{Deserialize, Serialize};
use weir_catalog::{Postgres, SettingError, duration_or};
use weir_format::record::Message;
use weir_model::time::Nanos;

use crate::fetcher::{FetchError, Fetcher, Protocol, Transaction, checksum};
use crate::web::{self, WebError};

const FETCH_ROWS: usize = 5000;
/// Past this many, a stretch keeps only its digest, and is sent whole if that changes.
const REMEMBERED_ROWS: usize = 100_000;
const HASH: &str = "hashtextextended(row_to_json(weir_row)::text, 0) >> 24";

pub(crate) struct PostgresSource(pub Postgres);

#[derive(Debug, thiserror::Error)]
pub(crate) enum PostgresError {
    #[error(transparent)]
    Fetch(#[from] FetchError),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Ca(#[from] WebError),
    #[error(transparent)]
    Tls(#[from] openssl::error::ErrorStack),
    #[error("PostgreSQL says: {message}; check url, password, query and cursor")]
    Refused { message: String },
    #[error("cannot read from PostgreSQL: {cause}")]
    Connection { cause: String },
}

impl From<postgres::Error> for PostgresError {
    fn from(error: postgres::Error) -> PostgresError {
        match error.as_db_error() {
            Some(refusal) => PostgresError::Refused {
                message: refusal.message().to_owned(),
            },
            None => PostgresError::Connection {
                cause: web::with_root_cause(&error),
            },
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    /// A checksum of the query and the column.
    subject: u32,
    through: Option<String>,
    stretches: u64,
}

#[derive(Serialize, Deserialize)]
struct Stretch {
    after: Option<String>,
    through: String,
    read_at: Nanos,
    /// The sum of its rows' hashes, which wraps.
    digest: i64,
    hashes: Vec<i64>,
}

struct Row {
    hash: i64,
    json: String,
    cursor: String,
}

struct Table<'a> {
    fetcher: &'a Fetcher,
    client: Client,
    /// A `FROM` clause.
    query: String,
    column: String,
    column_type: String,
    /// A condition that holds back rows from the future, which would hide all that came before their time.
    present: String,
}

fn connect(postgres: &Postgres) -> Result<Client, PostgresError> {
    // The certificate and the host are verified whenever TLS is required.
    let url = postgres
        .url
        .read()?
        .replace("sslmode=verify-full", "sslmode=require")
        .replace("sslmode=verify-ca", "sslmode=require");
    let mut config: Config = url.parse()?;
    if let Some(password) = &postgres.password {
        config.password(password.read()?);
    }
    config
        .application_name("weir")
        .connect_timeout(Duration::from_secs(10))
        .keepalives_idle(Duration::from_secs(30));
    let mut tls = SslConnector::builder(SslMethod::tls_client())?;
    for certificate in web::trusted(&postgres.ca)? {
        tls.cert_store_mut().add_cert(certificate)?;
        config.ssl_mode(postgres::config::SslMode::Require);
    }
    if config.get_ssl_mode() == postgres::config::SslMode::Prefer {
        tls.set_verify(openssl::ssl::SslVerifyMode::NONE);
    }
    let mut client = config.connect(postgres_openssl::MakeTlsConnector::new(tls.build()))?;
    let settings = "SET default_transaction_read_only = on; SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET statement_timeout = '10min'";
    client.batch_execute(settings)?;
    Ok(client)
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn digest<'a>(hashes: impl IntoIterator<Item = &'a i64>) -> i64 {
    hashes
        .into_iter()
        .fold(0, |sum, hash| sum.wrapping_add(*hash))
}

impl<'a> Table<'a> {
    fn open(fetcher: &'a Fetcher, postgres: &Postgres) -> Result<Table<'a>, PostgresError> {
        let mut client = connect(postgres)?;
        let query = format!(
            "FROM (\n{}\n) AS weir_row",
            postgres.query.trim().trim_end_matches(';')
        );
        let column = format!("weir_row.{}", quoted(&postgres.cursor));
        let statement = client.prepare(&format!("SELECT {column} {query}"))?;
        let own = statement.columns()[0].type_();
        let column_type = format!("{}.{}", quoted(own.schema()), quoted(own.name()));
        let present = match own.name() {
            "timestamptz" => format!("{column} <= now()"),
            // Its zone is not known, and may be the furthest east.
            "timestamp" | "date" => format!("{column} <= localtimestamp + interval '14 hours'"),
            _ => format!("{column} IS NOT NULL"),
        };
        Ok(Table {
            fetcher,
            client,
            query,
            column,
            column_type,
            present,
        })
    }

    fn select(
        &mut self,
        what: &str,
        [after, through]: [Option<&String>; 2],
        tail: &str,
    ) -> Result<Vec<postgres::Row>, PostgresError> {
        let Table {
            query,
            column,
            column_type,
            present,
            ..
        } = self;
        // Each statement is planned with its values, so a bound that is null costs nothing.
        let bound = |number, sign| {
            format!("(${number}::text IS NULL OR {column} {sign} ${number}::text::{column_type})")
        };
        let sql = format!(
            "SELECT {what} {query} WHERE {present} AND {} AND {} {tail}",
            bound(1, ">"),
            bound(2, "<=")
        );
        Ok(self.client.query(&sql, &[&after, &through])?)
    }

    fn rows(
        &mut self,
        bounds: [Option<&String>; 2],
        limit: &str,
    ) -> Result<Vec<Row>, PostgresError> {
        let what = format!("{HASH}, row_to_json(weir_row)::text, {}::text", self.column);
        let rows = self.select(&what, bounds, &format!("ORDER BY {} {limit}", self.column))?;
        Ok(rows
            .iter()
            .map(|row| Row {
                hash: row.get(0),
                json: row.get(1),
                cursor: row.get(2),
            })
            .collect())
    }

    /// A remark if the rows end before the position that has been reached, as after a sequence was reset.
    fn has_gone_back(&mut self, through: Option<&String>) -> Result<Option<String>, PostgresError> {
        let Some(position) = through else {
            return Ok(None);
        };
        let column = &self.column;
        let what = format!("{column} < $2::text::{}", self.column_type);
        let tail = format!("ORDER BY {column} DESC LIMIT 1");
        let behind = self
            .select(&what, [None, through], &tail)?
            .first()
            .is_some_and(|row| row.get(0));
        if !behind {
            return Ok(None);
        }
        Ok(Some(format!(
            "the last row is behind {position}, which was read, so new rows may be missed; change query to read all again"
        )))
    }

    /// Sends the rows that have appeared in these stretches, which follow on from each other.
    fn read_again(&mut self, stretches: &mut [(String, Stretch)]) -> Result<(), PostgresError> {
        let Some(((_, first), (_, last))) = stretches.first().zip(stretches.last()) else {
            return Ok(());
        };
        let bounds = [first.after.as_ref(), Some(&last.through)];
        let sum: String =
            self.select(&format!("coalesce(sum({HASH}), 0)::text"), bounds, "")?[0].get(0);
        let expected = digest(stretches.iter().map(|(_, stretch)| &stretch.digest));
        if sum.parse::<i128>().is_ok_and(|sum| sum as i64 == expected) {
            return Ok(());
        }
        let [(stream, stretch)] = stretches else {
            let (earlier, later) = stretches.split_at_mut(stretches.len() / 2);
            self.read_again(earlier)?;
            return self.read_again(later);
        };
        let rows = self.rows([stretch.after.as_ref(), Some(&stretch.through)], "")?;
        // Rows may be alike, so each hash is counted.
        let mut sent = BTreeMap::<i64, usize>::new();
        for hash in &stretch.hashes {
            *sent.entry(*hash).or_default() += 1;
        }
        let mut transaction = Transaction::default();
        for row in &rows {
            match sent.get_mut(&row.hash) {
                Some(left) if *left > 0 => *left -= 1,
                _ => row.add_to(&mut transaction),
            }
        }
        stretch.hashes = rows.iter().map(|row| row.hash).collect();
        stretch.digest = digest(&stretch.hashes);
        transaction.set_position(stream, stretch);
        Ok(self.fetcher.store(transaction)?)
    }
}

impl Row {
    fn add_to(&self, transaction: &mut Transaction) {
        transaction.add(
            "",
            &Message {
                payload: self.json.as_bytes(),
                ..Message::default()
            },
        );
    }
}

impl Protocol for PostgresSource {
    type Error = PostgresError;

    fn run(&self, fetcher: &Fetcher) -> Result<(), PostgresError> {
        let postgres = &self.0;
        let mut table = Table::open(fetcher, postgres)?;
        let subject = checksum(&(&postgres.query, &postgres.cursor));
        let mut stretches = Vec::from_iter(fetcher.positions::<Stretch>("stretch/"));
        let stored = fetcher
            .position::<Cursor>("cursor")
            .filter(|cursor| cursor.subject == subject);
        let mut transaction = Transaction::default();
        if stored.is_none() {
            for (stream, _) in stretches.drain(..) {
                transaction.remove_position(&stream);
            }
        }
        let mut cursor = stored.unwrap_or(Cursor {
            subject,
            ..Cursor::default()
        });
        let limit = format!("FETCH FIRST {FETCH_ROWS} ROWS WITH TIES");
        while !fetcher.is_stopped() {
            let rows = table.rows([cursor.through.as_ref(), None], &limit)?;
            let is_behind = rows.len() >= FETCH_ROWS;
            if let Some(last) = rows.last() {
                for row in &rows {
                    row.add_to(&mut transaction);
                }
                let hashes = Vec::from_iter(rows.iter().map(|row| row.hash));
                let mut stretch = Stretch {
                    after: cursor.through.replace(last.cursor.clone()),
                    through: last.cursor.clone(),
                    read_at: fetcher.now(),
                    digest: digest(&hashes),
                    hashes,
                };
                // Late rows belong at the head, so it is a backlog's stretches that go without their hashes.
                let remembered: usize = stretches
                    .iter()
                    .map(|(_, earlier)| earlier.hashes.len())
                    .sum();
                if is_behind && remembered >= REMEMBERED_ROWS {
                    stretch.hashes = Vec::new();
                }
                cursor.stretches += 1;
                let stream = format!("stretch/{:016}", cursor.stretches);
                transaction.set_position(&stream, &stretch);
                transaction.set_position("cursor", &cursor);
                stretches.push((stream, stretch));
            }
            fetcher.store(std::mem::take(&mut transaction))?;
            if is_behind {
                fetcher.report_running(None, Some(rows.len() as u64));
                continue;
            }
            // A stretch is let go only after a read that began when its window had ended.
            let ended = fetcher.now() - duration_or(&postgres.window, "5m");
            table.read_again(&mut stretches)?;
            let over = stretches
                .iter()
                .take_while(|(_, stretch)| stretch.read_at < ended)
                .count();
            for (stream, _) in stretches.drain(..over) {
                transaction.remove_position(&stream);
            }
            let remark = table.has_gone_back(cursor.through.as_ref())?;
            fetcher.report_running(remark, Some(0));
            fetcher.pause(duration_or(&postgres.every, "10s"));
        }
        Ok(())
    }

    fn is_permanent(error: &PostgresError) -> bool {
        matches!(error, PostgresError::Setting(SettingError::Unset { .. }))
    }
}
