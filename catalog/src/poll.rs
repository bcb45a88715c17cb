//! A web API that Weir asks for messages: when, as whom, and how to page through the answer.

use std::collections::BTreeMap;

use chrono::format::StrftimeItems;
use chrono::{DateTime, SecondsFormat};
use croner::Cron;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_core::format::record::is_credential;
use weir_core::time::{Nanos, Precision, SECOND, Zone, parse_instant, parse_zone};

use crate::Setting;
use crate::harvest::{check_duration, check_secret, duration_or, under};
use crate::setting::web_address;

type Settings = BTreeMap<String, Setting>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Poll {
    pub url: String,
    /// With neither this nor `cron`, it is asked once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cron: Option<String>,
    /// The zone of `cron` and of `since`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    /// GET, or POST, which is the default with a body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: Settings,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub query: Settings,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
    /// Whether each reply is a file to import, and not a message.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub import: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<Auth>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paging: Option<Paging>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Since>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Auth {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bearer: Option<Setting>,
    #[serde(alias = "username", skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Setting>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login: Option<Login>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub url: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub json: Settings,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub form: Settings,
    /// The path of the token in the reply. By default, `access_token`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// The header that carries the token. By default it is a bearer token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<String>,
}

/// `page`, `offset` and `cursor` name a parameter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    /// The path in the reply of the next cursor or, without `cursor`, of the next address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// Whether to follow the Link header.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub link: bool,
    /// The most pages in one round.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub most: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Since {
    pub name: String,
    /// `rfc3339` (the default), `epoch_s`, `epoch_ms` or a strftime pattern.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// For the first round.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overlap: Option<String>,
}

pub(crate) fn check_address(text: &str) -> Result<(), String> {
    let url = web_address(text)?;
    if url.password().is_some()
        || url.query_pairs().any(|(key, value)| is_credential(&key) && !value.starts_with('{'))
    {
        return Err("a password or other secret is never stored; take it out of the address, and give it apart as { env = \"WEIR_SECRET_NAME\" }".to_owned());
    }
    Ok(())
}

fn check_values(key: &str, all: &Settings) -> Result<(), String> {
    all.iter().try_for_each(|(name, it)| under(&format!("{key}.{name}"), it.check(is_credential(name))))
}

impl Since {
    /// For a round that begins at `now`, after a complete one that began at `last`.
    pub fn text(&self, last: Option<Nanos>, zone: Zone, now: Nanos) -> Result<Option<String>, String> {
        let first = self.first.as_ref().map(|first| parse_instant(first, zone, now)).transpose()?;
        let Some(time) = last.map(|last| last - duration_or(&self.overlap, "0s")).or(first) else {
            return Ok(None);
        };
        let local = DateTime::from_timestamp_nanos(time).with_timezone(&zone);
        Ok(Some(match self.format.as_deref().unwrap_or("rfc3339") {
            "rfc3339" => local.to_rfc3339_opts(SecondsFormat::Secs, true),
            format if let Some(unit) = format.strip_prefix("epoch_") => {
                time.div_euclid(Precision::parse(unit)?.nanos()).to_string()
            }
            format => {
                let items = StrftimeItems::new(format).parse().ok().filter(|_| format.contains('%'));
                let items =
                    items.ok_or("the format is not rfc3339, epoch_s, epoch_ms or a pattern like %Y-%m-%d")?;
                local.format_with_items(items.iter()).to_string()
            }
        }))
    }
}

impl Poll {
    pub fn zone(&self) -> Zone {
        self.timezone.as_deref().and_then(|name| parse_zone(name).ok()).unwrap_or(Zone::UTC)
    }

    pub fn posts(&self) -> bool {
        self.method.as_ref().map_or(self.body.is_some(), |method| method.eq_ignore_ascii_case("POST"))
    }

    /// When the round after one that began at `last` is due, if ever.
    pub fn due_after(&self, last: Nanos) -> Option<Nanos> {
        let Some(cron) = &self.cron else {
            return self.every.as_ref().map(|_| last.saturating_add(duration_or(&self.every, "")));
        };
        let last = DateTime::from_timestamp_nanos(last - last.rem_euclid(SECOND)).with_timezone(&self.zone());
        cron.parse::<Cron>().ok()?.find_next_occurrence(&last, false).ok()?.timestamp_nanos_opt()
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        under("url", check_address(&self.url))?;
        check_duration("every", &self.every).and(check_duration("timeout", &self.timeout))?;
        under("timezone", self.timezone.iter().try_for_each(|name| parse_zone(name).map(drop)))?;
        if self.cron.is_some() && (self.every.is_some() || self.due_after(0).is_none()) {
            return Err("cron: write minute, hour, day, month and weekday, like \"*/15 6-18 * * MON-FRI\", and no every".to_owned());
        }
        if !self.posts()
            && (self.body.is_some() || self.method.as_ref().is_some_and(|it| !it.eq_ignore_ascii_case("GET")))
        {
            return Err("method: it is GET or POST, and only POST has a body".to_owned());
        }
        self.headers
            .iter()
            .try_for_each(|(name, it)| under(&format!("headers.{name}"), it.check_header(name)))?;
        check_values("query", &self.query)?;
        if let Some(auth) = &self.auth {
            let ways =
                [auth.bearer.is_some(), auth.user.is_some() || auth.password.is_some(), auth.login.is_some()];
            if ways.iter().filter(|given| **given).count() != 1 {
                return Err("auth: give one of bearer, user with password, and login".to_owned());
            }
            check_secret("auth.bearer", &auth.bearer).and(check_secret("auth.password", &auth.password))?;
        }
        if let Some(login) = self.auth.as_ref().and_then(|auth| auth.login.as_ref()) {
            under("auth.login.url", check_address(&login.url))?;
            check_values("auth.login.json", &login.json).and(check_values("auth.login.form", &login.form))?;
            if !login.json.is_empty() && !login.form.is_empty() {
                return Err("auth.login: it has both json and form; keep one".to_owned());
            }
        }
        if let Some(paging) = &self.paging {
            let ways = [paging.page.is_some(), paging.offset.is_some(), paging.next.is_some(), paging.link];
            if ways.iter().filter(|given| **given).count() != 1
                || (paging.cursor.is_some() && paging.next.is_none())
            {
                return Err(
                    "paging: give one of page, offset, cursor with next, next alone, and link = true"
                        .to_owned(),
                );
            }
            if self.import && !paging.link {
                return Err("paging: files to import can be paged only with link = true".to_owned());
            }
        }
        let Some(since) = &self.since else { return Ok(()) };
        check_duration("since.overlap", &since.overlap)?;
        under("since", since.text(Some(0), self.zone(), 0).map(drop))
    }
}
