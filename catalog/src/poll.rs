//! A web API that Weir asks for messages: when, as whom, and how to page through the answer.

use std::collections::BTreeMap;

use chrono::format::StrftimeItems;
use chrono::{DateTime, SecondsFormat};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_format::record::is_credential;
use weir_model::time::{HOUR, Nanos, Precision, Zone, parse_duration, parse_instant};

use crate::Rounds;
use crate::error::{Checked, Locate, PollError, SinceError};
use crate::harvest::{check_duration, check_secret};
use crate::setting::{Setting, check_address};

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
    /// How long before the readings' newest time to ask from. By default an hour, and now and then two days.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overlap: Option<String>,
}

fn check_values(key: &str, all: &Settings) -> Checked {
    for (name, setting) in all {
        setting.check(is_credential(name)).at(&[key, name])?;
    }
    Ok(())
}

/// Whether exactly one of several alternatives is given.
fn exactly_one(given: &[bool]) -> bool {
    given.iter().filter(|given| **given).count() == 1
}

impl Since {
    /// The time that the first round asks from, if it begins at `now`.
    pub fn first(&self, zone: Zone, now: Nanos) -> Result<Option<Nanos>, SinceError> {
        match &self.first {
            Some(first) => Ok(Some(parse_instant(first, zone, now)?)),
            None => Ok(None),
        }
    }

    pub fn overlap(&self) -> Option<Nanos> {
        parse_duration(self.overlap.as_deref()?).ok()
    }

    /// Whether the format leaves out the time of day.
    pub fn is_date_only(&self) -> bool {
        self.text(0, Zone::UTC) == self.text(HOUR, Zone::UTC)
    }

    /// A time as the API wants it.
    pub fn text(&self, time: Nanos, zone: Zone) -> Result<String, SinceError> {
        let local = DateTime::from_timestamp_nanos(time).with_timezone(&zone);
        Ok(match self.format.as_deref().unwrap_or("rfc3339") {
            "rfc3339" => local.to_rfc3339_opts(SecondsFormat::Secs, true),
            format if let Some(unit) = format.strip_prefix("epoch_") => {
                time.div_euclid(Precision::parse(unit)?.nanos()).to_string()
            }
            format => {
                let items = match StrftimeItems::new(format).parse() {
                    Ok(items) if format.contains('%') => items,
                    _ => return Err(SinceError::UnknownFormat),
                };
                local.format_with_items(items.iter()).to_string()
            }
        })
    }
}

impl Poll {
    pub fn rounds(&self) -> Rounds<'_> {
        Rounds {
            every: &self.every,
            cron: &self.cron,
            timezone: &self.timezone,
        }
    }

    pub fn zone(&self) -> Zone {
        self.rounds().zone().unwrap_or(Zone::UTC)
    }

    pub fn posts(&self) -> bool {
        self.method.as_ref().map_or(self.body.is_some(), |method| {
            method.eq_ignore_ascii_case("POST")
        })
    }

    /// When the round after one that began at `last` is due, if ever.
    pub fn due_after(&self, last: Nanos) -> Option<Nanos> {
        self.rounds().due_after(last)
    }

    pub(crate) fn check(&self) -> Checked {
        check_address(&self.url).at(&["url"])?;
        self.rounds().check()?;
        check_duration("timeout", &self.timeout)?;
        let gets = self
            .method
            .as_ref()
            .is_none_or(|method| method.eq_ignore_ascii_case("GET"));
        if !self.posts() && (self.body.is_some() || !gets) {
            return Err(PollError::Method.into());
        }
        for (name, value) in &self.headers {
            value.check_header(name).at(&["headers", name])?;
        }
        check_values("query", &self.query)?;
        if let Some(auth) = &self.auth {
            auth.check()?;
        }
        if let Some(paging) = &self.paging {
            paging.check()?;
            if self.import && !paging.link {
                return Err(PollError::PagedImport.into());
            }
        }
        if let Some(since) = &self.since {
            check_duration("since.overlap", &since.overlap)?;
            since.first(self.zone(), 0).at(&["since"])?;
            since.text(0, self.zone()).at(&["since"])?;
        }
        Ok(())
    }
}

impl Auth {
    fn check(&self) -> Checked {
        let is_basic = self.user.is_some() || self.password.is_some();
        if !exactly_one(&[self.bearer.is_some(), is_basic, self.login.is_some()]) {
            return Err(PollError::AuthScheme.into());
        }
        check_secret("auth.bearer", &self.bearer)?;
        check_secret("auth.password", &self.password)?;
        let Some(login) = &self.login else {
            return Ok(());
        };
        check_address(&login.url).at(&["auth.login.url"])?;
        check_values("auth.login.json", &login.json)?;
        check_values("auth.login.form", &login.form)?;
        if !login.json.is_empty() && !login.form.is_empty() {
            return Err(PollError::TwoLoginBodies.into());
        }
        Ok(())
    }
}

impl Paging {
    fn check(&self) -> Result<(), PollError> {
        let schemes = [
            self.page.is_some(),
            self.offset.is_some(),
            self.next.is_some(),
            self.link,
        ];
        if !exactly_one(&schemes) || (self.cursor.is_some() && self.next.is_none()) {
            return Err(PollError::PagingScheme);
        }
        Ok(())
    }
}
