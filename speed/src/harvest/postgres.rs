//! Reads the rows of a query in the order of its cursor column.
//!
//! Transactions do not commit in that order. So each stretch of the cursor that has been read is
//! remembered for the window, with a hash of each row, and read again if the database has other rows in it.

use std::collections::BTreeMap;
use std::time::Duration;

use openssl::ssl::{SslConnector, SslMethod};
use postgres::{Client, Config};
use serde::{Deserialize, Serialize};
use weir_catalog::{Postgres, duration_or};
use weir_core::format::record::Message;
use weir_core::time::Nanos;

use super::{Harvester, Haul, checksum, web};

const HAUL_ROWS: usize = 5000;
/// Past this many, a stretch keeps only its digest, and is sent whole if that changes.
const REMEMBERED_ROWS: usize = 100_000;
const HASH: &str = "hashtextextended(row_to_json(weir_row)::text, 0) >> 24";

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

struct Table<'a> {
    harvester: &'a Harvester,
    client: Client,
    /// A `FROM` clause.
    query: String,
    column: String,
    column_type: String,
    /// A condition that holds back rows from the future, which would hide all that came before their time.
    present: String,
}

fn explain(error: postgres::Error) -> String {
    match error.as_db_error() {
        Some(said) => format!("PostgreSQL says: {}; check url, password, query and cursor", said.message()),
        None => format!("cannot read from PostgreSQL: {}", web::causes(&error)),
    }
}

fn connect(postgres: &Postgres) -> Result<Client, String> {
    // The certificate and the host are verified whenever TLS is required.
    let url = postgres
        .url
        .read()?
        .replace("sslmode=verify-full", "sslmode=require")
        .replace("sslmode=verify-ca", "sslmode=require");
    let mut config: Config = url.parse().map_err(explain)?;
    if let Some(password) = &postgres.password {
        config.password(password.read()?);
    }
    config
        .application_name("weir")
        .connect_timeout(Duration::from_secs(10))
        .keepalives_idle(Duration::from_secs(30));
    let mut tls = SslConnector::builder(SslMethod::tls_client()).map_err(|fault| fault.to_string())?;
    for certificate in web::trusted(&postgres.ca)? {
        tls.cert_store_mut().add_cert(certificate).map_err(|fault| fault.to_string())?;
        config.ssl_mode(postgres::config::SslMode::Require);
    }
    if config.get_ssl_mode() == postgres::config::SslMode::Prefer {
        tls.set_verify(openssl::ssl::SslVerifyMode::NONE);
    }
    let mut client = config.connect(postgres_openssl::MakeTlsConnector::new(tls.build())).map_err(explain)?;
    let settings = "SET default_transaction_read_only = on; SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET statement_timeout = '10min'";
    client.batch_execute(settings).map_err(explain)?;
    Ok(client)
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn digest<'a>(hashes: impl IntoIterator<Item = &'a i64>) -> i64 {
    hashes.into_iter().fold(0, |sum, hash| sum.wrapping_add(*hash))
}

impl<'a> Table<'a> {
    fn open(harvester: &'a Harvester, postgres: &Postgres) -> Result<Table<'a>, String> {
        let mut client = connect(postgres)?;
        let query = format!("FROM (\n{}\n) AS weir_row", postgres.query.trim().trim_end_matches(';'));
        let column = format!("weir_row.{}", quoted(&postgres.cursor));
        let statement = client.prepare(&format!("SELECT {column} {query}")).map_err(explain)?;
        let own = statement.columns()[0].type_();
        let column_type = format!("{}.{}", quoted(own.schema()), quoted(own.name()));
        let present = match own.name() {
            "timestamptz" => format!("{column} <= now()"),
            // Its zone is not known, and may be the furthest east.
            "timestamp" | "date" => format!("{column} <= localtimestamp + interval '14 hours'"),
            _ => format!("{column} IS NOT NULL"),
        };
        Ok(Table { harvester, client, query, column, column_type, present })
    }

    fn select(
        &mut self,
        what: &str,
        [after, through]: [Option<&String>; 2],
        tail: &str,
    ) -> Result<Vec<postgres::Row>, String> {
        let Table { query, column, column_type, present, .. } = self;
        // Each statement is planned with its values, so a bound that is null costs nothing.
        let bound = |number, sign| {
            format!("(${number}::text IS NULL OR {column} {sign} ${number}::text::{column_type})")
        };
        let sql = format!(
            "SELECT {what} {query} WHERE {present} AND {} AND {} {tail}",
            bound(1, ">"),
            bound(2, "<=")
        );
        self.client.query(&sql, &[&after, &through]).map_err(explain)
    }

    /// Each row's hash, JSON and cursor.
    fn rows(
        &mut self,
        bounds: [Option<&String>; 2],
        limit: &str,
    ) -> Result<Vec<(i64, String, String)>, String> {
        let what = format!("{HASH}, row_to_json(weir_row)::text, {}::text", self.column);
        let rows = self.select(&what, bounds, &format!("ORDER BY {} {limit}", self.column))?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1), row.get(2))).collect())
    }

    /// A remark if the rows end before the place that has been reached, as after a sequence was reset.
    fn has_gone_back(&mut self, through: Option<&String>) -> Result<Option<String>, String> {
        let Some(place) = through else { return Ok(None) };
        let (column, column_type) = (&self.column, &self.column_type);
        let (what, tail) =
            (format!("{column} < $2::text::{column_type}"), format!("ORDER BY {column} DESC LIMIT 1"));
        let behind = self.select(&what, [None, through], &tail)?.first().is_some_and(|row| row.get(0));
        Ok(behind.then(|| {
            format!("the last row is behind {place}, which was read, so new rows may be missed; change query to read all again")
        }))
    }

    /// Sends the rows that have appeared in these stretches, which follow on from each other.
    fn look_again(&mut self, stretches: &mut [(String, Stretch)]) -> Result<(), String> {
        let Some(((_, first), (_, last))) = stretches.first().zip(stretches.last()) else { return Ok(()) };
        let bounds = [first.after.as_ref(), Some(&last.through)];
        let sum: String = self.select(&format!("coalesce(sum({HASH}), 0)::text"), bounds, "")?[0].get(0);
        if sum
            .parse::<i128>()
            .is_ok_and(|sum| sum as i64 == digest(stretches.iter().map(|(_, it)| &it.digest)))
        {
            return Ok(());
        }
        let [(stream, stretch)] = stretches else {
            let (earlier, later) = stretches.split_at_mut(stretches.len() / 2);
            return self.look_again(earlier).and_then(|()| self.look_again(later));
        };
        let (rows, mut haul) =
            (self.rows([stretch.after.as_ref(), Some(&stretch.through)], "")?, Haul::default());
        let mut sent = BTreeMap::<i64, i64>::new();
        stretch.hashes.iter().for_each(|hash| *sent.entry(*hash).or_default() += 1);
        for (hash, json, _) in &rows {
            if *sent.entry(*hash).and_modify(|left| *left -= 1).or_insert(-1) < 0 {
                haul.add("", &Message { payload: json.as_bytes(), ..Message::default() });
            }
        }
        stretch.hashes = rows.iter().map(|row| row.0).collect();
        stretch.digest = digest(&stretch.hashes);
        haul.mark(stream, stretch);
        self.harvester.store(haul)
    }
}

pub(super) fn run(harvester: &Harvester, postgres: &Postgres) -> Result<(), String> {
    let (mut table, subject) =
        (Table::open(harvester, postgres)?, checksum(&(&postgres.query, &postgres.cursor)));
    let mut stretches = Vec::from_iter(harvester.marks::<Stretch>("stretch/"));
    let stored = harvester.mark::<Cursor>("cursor").filter(|it| it.subject == subject);
    let mut haul = Haul::default();
    if stored.is_none() {
        stretches.drain(..).for_each(|(stream, _)| haul.forget(&stream));
    }
    let mut cursor = stored.unwrap_or(Cursor { subject, ..Cursor::default() });
    while harvester.pause(0) {
        let rows = table
            .rows([cursor.through.as_ref(), None], &format!("FETCH FIRST {HAUL_ROWS} ROWS WITH TIES"))?;
        if let Some((_, _, through)) = rows.last() {
            rows.iter().for_each(|(_, json, _)| {
                haul.add("", &Message { payload: json.as_bytes(), ..Message::default() })
            });
            let (after, hashes) =
                (cursor.through.replace(through.clone()), Vec::from_iter(rows.iter().map(|row| row.0)));
            let mut stretch = Stretch {
                after,
                through: through.clone(),
                read_at: harvester.now(),
                digest: digest(&hashes),
                hashes,
            };
            // Late rows belong at the head, so it is a backlog's stretches that go without their hashes.
            if rows.len() >= HAUL_ROWS
                && stretches.iter().map(|(_, it)| it.hashes.len()).sum::<usize>() >= REMEMBERED_ROWS
            {
                stretch.hashes = Vec::new();
            }
            cursor.stretches += 1;
            let stream = format!("stretch/{:016}", cursor.stretches);
            haul.mark(&stream, &stretch);
            haul.mark("cursor", &cursor);
            stretches.push((stream, stretch));
        }
        harvester.store(std::mem::take(&mut haul))?;
        if rows.len() >= HAUL_ROWS {
            harvester.is_well(None, Some(rows.len() as u64));
            continue;
        }
        // A stretch is let go only after a look that began when its window had ended.
        let ended = harvester.now() - duration_or(&postgres.window, "5m");
        table.look_again(&mut stretches)?;
        let over = stretches.iter().take_while(|(_, stretch)| stretch.read_at < ended).count();
        stretches.drain(..over).for_each(|(stream, _)| haul.forget(&stream));
        harvester.is_well(table.has_gone_back(cursor.through.as_ref())?, Some(0));
        harvester.pause(duration_or(&postgres.every, "10s"));
    }
    Ok(())
}
