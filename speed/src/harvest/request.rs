//! One request to a polled API, with its log-in, its redirects and its waits. Secrets go only to the API's own origin.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER, SET_COOKIE};
use url::Url;
use weir_catalog::{Login, Poll, Setting, duration_or};
use weir_core::pipeline::json_at;
use weir_core::time::{DAY, Nanos, SECOND, rfc3339};

use super::{Harvester, web};
use crate::SourceState;

const MOST_REDIRECTS: usize = 10;
const FORM: &str = "application/x-www-form-urlencoded";

pub(super) struct Caller<'a> {
    harvester: &'a Harvester,
    poll: &'a Poll,
    client: Client,
    home: Url,
    /// The header that the last log-in gave.
    session: Option<(String, String)>,
}

fn read_all(settings: &BTreeMap<String, Setting>) -> Result<BTreeMap<&String, String>, String> {
    settings.iter().map(|(name, value)| Ok((name, value.read()?))).collect()
}

fn is_secret(setting: &Setting) -> bool {
    matches!(setting, Setting::Secret { .. })
}

pub(super) fn header(reply: &Response, name: impl reqwest::header::AsHeaderName) -> Option<&str> {
    reply.headers().get(name)?.to_str().ok()
}

/// A text or a number, as it goes into a parameter or a header.
pub(super) fn text_at(body: &[u8], path: &str) -> Option<String> {
    let document = serde_json::from_slice(body).ok()?;
    let found = json_at(&document, path).filter(|found| found.is_string() || found.is_number())?;
    Some(found.as_str().map_or_else(|| found.to_string(), str::to_owned)).filter(|text| !text.is_empty())
}

pub(super) fn set_parameter(url: &mut Url, name: &str, value: Option<&str>) {
    let kept: Vec<_> = url.query_pairs().into_owned().filter(|(key, _)| key != name).collect();
    // A signed address must stay as it is, to the letter.
    if kept.len() < url.query_pairs().count() {
        url.query_pairs_mut().clear().extend_pairs(kept);
    }
    url.query_pairs_mut().extend_pairs(value.map(|value| (name, value)));
    if url.query() == Some("") {
        url.set_query(None);
    }
}

/// How long a reply asks to be left alone.
fn retry_after(reply: &Response, now: Nanos) -> Option<Nanos> {
    let text = header(reply, RETRY_AFTER)?.trim();
    let date = || Some(chrono::DateTime::parse_from_rfc2822(text).ok()?.timestamp_nanos_opt()? - now);
    Some(text.parse::<f64>().ok().map(|seconds| (seconds * 1e9) as Nanos).or_else(date)?.clamp(SECOND, DAY))
}

impl<'a> Caller<'a> {
    pub fn new(harvester: &'a Harvester, poll: &'a Poll) -> Result<Caller<'a>, String> {
        let client = web::client(&poll.ca, Duration::from_nanos(duration_or(&poll.timeout, "60s") as u64))?;
        let home = Url::parse(&poll.url).expect("the catalog has checked it");
        Ok(Caller { harvester, poll, client, home, session: None })
    }

    /// Servers repeat the query in their links, which are then stored, and may lead elsewhere.
    pub fn without_secrets(&self, mut url: Url) -> Url {
        self.poll
            .query
            .iter()
            .filter(|(_, value)| is_secret(value))
            .for_each(|(name, _)| set_parameter(&mut url, name, None));
        url
    }

    fn login(&self) -> Option<&'a Login> {
        self.poll.auth.as_ref()?.login.as_ref()
    }

    fn with_headers(&self, request: RequestBuilder, at_home: bool) -> Result<RequestBuilder, String> {
        let mut allowed = self.poll.headers.iter().filter(|(_, value)| at_home || !is_secret(value));
        allowed.try_fold(request, |request, (name, value)| Ok(request.header(name, value.read()?)))
    }

    /// Sends a request again for as long as the server says when to.
    fn patiently(&self, request: RequestBuilder) -> Result<Response, String> {
        let request = request.build().map_err(web::explain)?;
        let origin = request.url().origin().ascii_serialization();
        loop {
            let again = request.try_clone().expect("the body is in memory");
            let reply = self
                .client
                .execute(again)
                .map_err(|error| format!("cannot reach {origin}: {}", web::explain(error)))?;
            let (status, now) = (reply.status(), self.harvester.now());
            let Some(wait) = retry_after(&reply, now).filter(|_| matches!(status.as_u16(), 429 | 503)) else {
                return Ok(reply);
            };
            let reason = format!(
                "{origin} answers {status}, with Retry-After; waiting until {}",
                rfc3339((now + wait) / SECOND * SECOND)
            );
            self.harvester.intake.report(SourceState::Waiting, Some(reason.clone()));
            if !self.harvester.pause(wait) {
                return Err(reason);
            }
        }
    }

    fn log_in(&self, login: &Login) -> Result<(String, String), String> {
        let request = self.client.post(&login.url);
        let reply = self.patiently(if login.form.is_empty() {
            request.json(&read_all(&login.json)?)
        } else {
            let form = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(read_all(&login.form)?)
                .finish();
            request.header(CONTENT_TYPE, FORM).body(form)
        })?;
        let cookies =
            reply.headers().get_all(SET_COOKIE).iter().filter_map(|it| it.to_str().ok()?.split(';').next());
        let (status, cookies) = (reply.status(), Vec::from_iter(cookies).join("; "));
        if status.as_u16() >= 400 {
            return Err(format!("the log-in was answered with {status}; check auth.login"));
        }
        let path = login.token.as_deref().unwrap_or("access_token");
        match (text_at(&web::body(reply)?, path), &login.header) {
            (Some(token), Some(name)) => Ok((name.clone(), token)),
            (Some(token), None) => Ok(("authorization".to_owned(), format!("Bearer {token}"))),
            (None, _) if !cookies.is_empty() => Ok(("cookie".to_owned(), cookies)),
            (None, _) => Err(format!(
                "the log-in's reply has no {path:?} and sets no cookie; give its path as auth.login.token"
            )),
        }
    }

    fn request(&self, url: &Url, body: Option<&str>) -> Result<RequestBuilder, String> {
        let (mut url, at_home) = (self.without_secrets(url.clone()), url.origin() == self.home.origin());
        for (name, value) in self.poll.query.iter().filter(|(_, value)| at_home && is_secret(value)) {
            set_parameter(&mut url, name, Some(&value.read()?));
        }
        let mut request = match body {
            None => self.client.get(url),
            Some(body) if self.poll.headers.keys().any(|name| name.eq_ignore_ascii_case("content-type")) => {
                self.client.post(url).body(body.to_owned())
            }
            Some(body) => {
                let kind = match body.trim_start().chars().next() {
                    Some('{' | '[') => "application/json",
                    Some('<') => "application/xml",
                    _ => FORM,
                };
                self.client.post(url).header(CONTENT_TYPE, kind).body(body.to_owned())
            }
        };
        if let Some(auth) = self.poll.auth.as_ref().filter(|_| at_home) {
            let password = auth.password.as_ref().map(Setting::read).transpose()?;
            request = match (&auth.bearer, &self.session) {
                (Some(token), _) => request.bearer_auth(token.read()?),
                (_, Some((name, value))) => request.header(name, value),
                _ => request.basic_auth(auth.user.as_deref().unwrap_or(""), password),
            };
        }
        self.with_headers(request, at_home)
    }

    /// POSTs the body if there is one. The reply is the first that is not a redirect, whatever its status.
    pub fn fetch(&mut self, mut url: Url, mut body: Option<&str>) -> Result<Response, String> {
        let mut is_fresh = false;
        for _ in 0..=MOST_REDIRECTS {
            if let Some(login) = self.login().filter(|_| self.session.is_none()) {
                (self.session, is_fresh) = (Some(self.log_in(login)?), true);
            }
            let reply = self.patiently(self.request(&url, body)?)?;
            match (reply.status(), header(&reply, LOCATION)) {
                (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _)
                    if self.session.is_some() && !is_fresh =>
                {
                    self.session = None
                }
                (status, Some(location)) if status.is_redirection() => {
                    url = url.join(location).map_err(|fault| format!("a redirect leads nowhere: {fault}"))?;
                    body = body.filter(|_| matches!(status.as_u16(), 307 | 308));
                }
                _ => return Ok(reply),
            }
        }
        Err(format!("it redirects over {MOST_REDIRECTS} times; check url"))
    }
}
