//! The settings that a statement runs under. One that would change an answer is followed or refused.

use std::collections::BTreeMap;
use std::time::Duration;

use weir_model::time::{TimeError, Zone, parse_duration};
use weir_postgres::times::zones;

use crate::fault::{BAD_VALUE, Fault, NO_OBJECT, Result, UNSUPPORTED};

pub const DATABASE: &str = "weir";

const TIME_ZONE: &str = "TimeZone";
const MAX_SETTINGS: usize = 100;

/// What a client may set a setting to.
#[derive(Clone, Copy)]
enum Takes {
    Anything,
    /// It describes the server, and keeps its value.
    Nothing,
    /// Other spellings of the value that it keeps.
    Only(&'static [&'static str]),
}

const ON: Takes = Takes::Only(&["on", "true", "t", "yes", "1"]);
const OFF: Takes = Takes::Only(&["off", "false", "f", "no", "0"]);
const C_LOCALE: Takes = Takes::Only(&["c", "posix", "c.utf-8", "c.utf8"]);
const ISO_MDY: Takes = Takes::Only(&["iso", "mdy", "us", "noneuro", "noneuropean"]);

/// The settings that every session has, besides its zone, and the values that they begin with.
static KNOWN: [(&str, &str, Takes); 28] = [
    ("application_name", "", Takes::Anything),
    ("array_nulls", "on", ON),
    ("bytea_output", "hex", Takes::Only(&["hex"])),
    ("client_encoding", "UTF8", Takes::Nothing),
    ("DateStyle", "ISO, MDY", ISO_MDY),
    (
        "default_transaction_isolation",
        "read committed",
        Takes::Nothing,
    ),
    ("default_table_access_method", "heap", Takes::Nothing),
    ("extra_float_digits", "1", Takes::Anything),
    ("integer_datetimes", "on", Takes::Nothing),
    ("IntervalStyle", "postgres", Takes::Only(&["postgres"])),
    ("jit", "off", Takes::Anything),
    ("lc_monetary", "C.UTF-8", C_LOCALE),
    ("lc_numeric", "C.UTF-8", C_LOCALE),
    ("lc_time", "C.UTF-8", C_LOCALE),
    ("max_identifier_length", "255", Takes::Nothing),
    ("max_index_keys", "32", Takes::Nothing),
    ("quote_all_identifiers", "off", OFF),
    ("role", "none", Takes::Only(&["none"])),
    ("search_path", "public", Takes::Anything),
    ("server_encoding", "UTF8", Takes::Nothing),
    ("server_version", "15.0", Takes::Nothing),
    ("server_version_num", "150000", Takes::Nothing),
    ("standard_conforming_strings", "on", ON),
    ("statement_timeout", "0", Takes::Anything),
    (
        "timezone_abbreviations",
        "Default",
        Takes::Only(&["default"]),
    ),
    ("transaction_isolation", "read committed", Takes::Nothing),
    ("transaction_read_only", "on", Takes::Nothing),
    ("transform_null_equals", "off", OFF),
];

#[derive(Clone, Default)]
pub struct Session {
    pub user: String,
    pub zone: Zone,
    /// What clients are told that `zone` is, once one was set.
    zone_name: Option<String>,
    /// From `statement_timeout`. It can only shorten the server's limit.
    pub timeout: Option<Duration>,
    /// The other values that the client gave, by their names in lower case.
    given: BTreeMap<String, String>,
}

impl Session {
    /// For one statement that does not come over the wire.
    pub fn of_request(zone: Option<Zone>) -> Session {
        Session {
            zone: zone.unwrap_or_default(),
            zone_name: zone.map(zones::posix_name),
            ..Session::default()
        }
    }

    /// The zone, if the client has set one. The times of `series(...)` and of views are moved to it.
    pub fn imposed_zone(&self) -> Option<Zone> {
        self.zone_name.is_some().then_some(self.zone)
    }

    pub fn zone_name(&self) -> &str {
        self.zone_name.as_deref().unwrap_or(self.zone.name())
    }

    pub fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut all = vec![(TIME_ZONE, self.zone_name())];
        for (name, first, _) in &KNOWN {
            all.push((*name, self.given.get(*name).map_or(*first, String::as_str)));
        }
        for (name, value) in &self.given {
            if known(name).is_none() {
                all.push((name.as_str(), value.as_str()));
            }
        }
        all.into_iter()
    }

    pub fn get(&self, name: &str) -> Result<&str> {
        let found = self
            .settings()
            .find(|(known, _)| known.eq_ignore_ascii_case(name));
        let unknown = || {
            Fault::new(
                NO_OBJECT,
                format!("there is no setting {name:?}; pg_settings lists them"),
            )
        };
        found.map(|(_, value)| value).ok_or_else(unknown)
    }

    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let name = name.to_ascii_lowercase();
        let mut shown = value.to_owned();
        match name.as_str() {
            "timezone" => {
                self.zone = zones::setting(value)?;
                self.zone_name = Some(zones::posix_name(self.zone));
                return Ok(());
            }
            "statement_timeout" => {
                let limit = timeout(value)?;
                self.timeout = (!limit.is_zero()).then_some(limit);
                shown = print_timeout(limit);
            }
            "client_encoding" => check_encoding(value)?,
            "extra_float_digits" if !matches!(value.trim(), "1" | "2" | "3") => {
                return Err(not_followed(&name, value, "1, 2 or 3"));
            }
            "search_path" if !finds_public_first(value) => {
                return Err(not_followed(
                    &name,
                    value,
                    "public, and name any other schema",
                ));
            }
            _ => {}
        }
        match known(&name) {
            Some((name, kept, Takes::Only(spellings))) => {
                let parts = value.to_ascii_lowercase();
                if !parts
                    .split(',')
                    .all(|part| spellings.contains(&part.trim()))
                {
                    return Err(not_followed(name, value, kept));
                }
            }
            Some((_, _, Takes::Nothing)) => {}
            None if self.given.len() >= MAX_SETTINGS && !self.given.contains_key(&name) => {
                return Err(Fault::new(
                    BAD_VALUE,
                    format!("a connection is limited to {MAX_SETTINGS} settings; RESET ALL"),
                ));
            }
            Some((_, _, Takes::Anything)) | None => {
                self.given.insert(name, shown);
            }
        }
        Ok(())
    }

    /// Gives a setting the value that it has in `first`.
    pub fn reset(&mut self, name: &str, first: &Session) {
        let name = name.to_ascii_lowercase();
        if name == "timezone" {
            self.zone = first.zone;
            self.zone_name.clone_from(&first.zone_name);
        }
        if name == "statement_timeout" {
            self.timeout = first.timeout;
        }
        match first.given.get(&name) {
            Some(value) => self.given.insert(name, value.clone()),
            None => self.given.remove(&name),
        };
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let texts = self
            .given
            .iter()
            .map(|(name, value)| name.len() + value.len());
        let entries = self.given.len() * size_of::<(String, String)>();
        size_of::<Session>() + self.user.len() + entries + texts.sum::<usize>()
    }
}

/// A setting's name, with the capitals that PostgreSQL gives it.
pub fn setting_name(name: &str) -> &str {
    if name.eq_ignore_ascii_case(TIME_ZONE) {
        return TIME_ZONE;
    }
    known(name).map_or(name, |(spelled, ..)| spelled)
}

/// Only letters and digits count, as in PostgreSQL. asyncpg asks for `'utf-8'`, with the quotes.
pub fn check_encoding(name: &str) -> Result<()> {
    let mut plain = name.to_ascii_lowercase();
    plain.retain(|letter| letter.is_ascii_alphanumeric());
    if matches!(plain.as_str(), "utf8" | "unicode" | "sqlascii") {
        return Ok(());
    }
    Err(Fault::new(
        BAD_VALUE,
        format!("Weir speaks UTF8, not {name}; set PGCLIENTENCODING=UTF8"),
    ))
}

fn known(name: &str) -> Option<(&'static str, &'static str, Takes)> {
    let mut all = KNOWN.iter().copied();
    all.find(|(known, ..)| known.eq_ignore_ascii_case(name))
}

fn not_followed(name: &str, value: &str, remedy: &str) -> Fault {
    Fault::new(
        UNSUPPORTED,
        format!("Weir does not follow {name} = {value:?}; set it to {remedy}"),
    )
}

/// Schemas that do not exist are passed over, and `pg_catalog` is searched in any case.
fn finds_public_first(search_path: &str) -> bool {
    for schema in search_path.split(',').map(str::trim) {
        let is = |name: &str| schema.eq_ignore_ascii_case(name) || schema == format!("\"{name}\"");
        if is("public") {
            return true;
        }
        if is("weir") || is("information_schema") {
            return false;
        }
    }
    false
}

/// A bare number is milliseconds, and zero is no limit.
fn timeout(value: &str) -> Result<Duration, TimeError> {
    if let Ok(millis) = value.parse() {
        return Ok(Duration::from_millis(millis));
    }
    let spelled = value.replace("min", "m").replace(' ', "");
    Ok(Duration::from_nanos(parse_duration(&spelled)? as u64))
}

/// In the largest unit that leaves no fraction.
fn print_timeout(limit: Duration) -> String {
    let millis = limit.as_millis();
    if millis == 0 {
        return "0".to_owned();
    }
    for (size, unit) in [
        (86_400_000, "d"),
        (3_600_000, "h"),
        (60_000, "min"),
        (1000, "s"),
    ] {
        if millis.is_multiple_of(size) {
            return format!("{}{unit}", millis / size);
        }
    }
    format!("{millis}ms")
}
