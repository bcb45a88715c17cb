//! One request to a polled API, with its log-in, its redirects and its waits. Secrets go only to the API's own origin.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER, SET_COOKIE};
use url::Url;
use weir_catalog::{Login, Poll, Setting, duration_or};
use weir_ingest::SourceState;
use weir_model::time::{DAY, Nanos, SECOND, rfc3339};
use weir_pipeline::json_at;

use super::error::PollError;
use crate::fetcher::Fetcher;
use crate::web::{self, WebError};

const MOST_REDIRECTS: usize = 10;
const FORM: &str = "application/x-www-form-urlencoded";

pub(super) struct ApiClient<'a> {
    fetcher: &'a Fetcher,
    poll: &'a Poll,
    client: Client,
    home: Url,
    /// The header that the last log-in gave.
    session: Option<(String, String)>,
}

fn read_all(settings: &BTreeMap<String, Setting>) -> Result<BTreeMap<&String, String>, PollError> {
    settings
        .iter()
        .map(|(name, value)| Ok((name, value.read()?)))
        .collect()
}

fn is_secret(setting: &Setting) -> bool {
    matches!(setting, Setting::Secret { .. })
}

fn header(reply: &Response, name: impl reqwest::header::AsHeaderName) -> Option<&str> {
    reply.headers().get(name)?.to_str().ok()
}

/// A text or a number, as it goes into a parameter or a header.
pub(super) fn text_at(body: &[u8], path: &str) -> Option<String> {
    let document = serde_json::from_slice(body).ok()?;
    let found = json_at(&document, path).filter(|found| found.is_string() || found.is_number())?;
    let text = found
        .as_str()
        .map_or_else(|| found.to_string(), str::to_owned);
    if text.is_empty() {
        return None;
    }
    Some(text)
}

pub(super) fn set_parameter(url: &mut Url, name: &str, value: Option<&str>) {
    let kept: Vec<_> = url
        .query_pairs()
        .into_owned()
        .filter(|(key, _)| key != name)
        .collect();
    // A signed address must stay as it is, to the letter.
    if kept.len() < url.query_pairs().count() {
        url.query_pairs_mut().clear().extend_pairs(kept);
    }
    if let Some(value) = value {
        url.query_pairs_mut().append_pair(name, value);
    }
    if url.query() == Some("") {
        url.set_query(None);
    }
}

/// How long a reply asks to be left alone.
fn retry_after(reply: &Response, now: Nanos) -> Option<Nanos> {
    let text = header(reply, RETRY_AFTER)?.trim();
    let wait = match text.parse::<f64>() {
        Ok(seconds) => (seconds * 1e9) as Nanos,
        Err(_) => {
            let date = chrono::DateTime::parse_from_rfc2822(text).ok()?;
            date.timestamp_nanos_opt()? - now
        }
    };
    Some(wait.clamp(SECOND, DAY))
}

impl<'a> ApiClient<'a> {
    pub fn new(fetcher: &'a Fetcher, poll: &'a Poll) -> Result<ApiClient<'a>, PollError> {
        let client = web::client(
            &poll.ca,
            Duration::from_nanos(duration_or(&poll.timeout, "60s") as u64),
        )?;
        let home = Url::parse(&poll.url).expect("the catalog has checked it");
        Ok(ApiClient {
            fetcher,
            poll,
            client,
            home,
            session: None,
        })
    }

    /// Servers repeat the query in their links, which are then stored, and may lead elsewhere.
    pub fn without_secrets(&self, mut url: Url) -> Url {
        for (name, value) in &self.poll.query {
            if is_secret(value) {
                set_parameter(&mut url, name, None);
            }
        }
        url
    }

    fn login(&self) -> Option<&'a Login> {
        self.poll.auth.as_ref()?.login.as_ref()
    }

    fn with_headers(
        &self,
        mut request: RequestBuilder,
        at_home: bool,
    ) -> Result<RequestBuilder, PollError> {
        for (name, value) in &self.poll.headers {
            if at_home || !is_secret(value) {
                request = request.header(name, value.read()?);
            }
        }
        Ok(request)
    }

    /// Sends a request again for as long as the server says when to.
    fn send(&self, request: RequestBuilder) -> Result<Response, PollError> {
        let request = request.build().map_err(WebError::http)?;
        let origin = request.url().origin().ascii_serialization();
        loop {
            let again = request.try_clone().expect("the body is in memory");
            let reply = self
                .client
                .execute(again)
                .map_err(|error| PollError::Unreachable {
                    origin: origin.clone(),
                    cause: WebError::http(error),
                })?;
            let status = reply.status();
            if !matches!(status.as_u16(), 429 | 503) {
                return Ok(reply);
            }
            let now = self.fetcher.now();
            let Some(wait) = retry_after(&reply, now) else {
                return Ok(reply);
            };
            let until = rfc3339((now + wait) / SECOND * SECOND);
            let reason = PollError::RetryAfter {
                origin: origin.clone(),
                status,
                until,
            };
            self.fetcher
                .intake
                .report(SourceState::Waiting, Some(reason.to_string()));
            if !self.fetcher.pause(wait) {
                return Err(reason);
            }
        }
    }

    fn log_in(&self, login: &Login) -> Result<(String, String), PollError> {
        let request = self.client.post(&login.url);
        let reply = self.send(if login.form.is_empty() {
            request.json(&read_all(&login.json)?)
        } else {
            let form = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(read_all(&login.form)?)
                .finish();
            request.header(CONTENT_TYPE, FORM).body(form)
        })?;
        let cookies = reply
            .headers()
            .get_all(SET_COOKIE)
            .iter()
            .filter_map(|cookie| cookie.to_str().ok()?.split(';').next());
        let cookies = Vec::from_iter(cookies).join("; ");
        let status = reply.status();
        if status.as_u16() >= 400 {
            return Err(PollError::LoginRefused { status });
        }
        let path = login.token.as_deref().unwrap_or("access_token");
        match (text_at(&web::body(reply)?, path), &login.header) {
            (Some(token), Some(name)) => Ok((name.clone(), token)),
            (Some(token), None) => Ok(("authorization".to_owned(), format!("Bearer {token}"))),
            (None, _) if !cookies.is_empty() => Ok(("cookie".to_owned(), cookies)),
            (None, _) => Err(PollError::NoToken {
                path: path.to_owned(),
            }),
        }
    }

    fn request(&self, url: &Url, body: Option<&str>) -> Result<RequestBuilder, PollError> {
        let at_home = url.origin() == self.home.origin();
        let mut url = self.without_secrets(url.clone());
        for (name, value) in &self.poll.query {
            if at_home && is_secret(value) {
                set_parameter(&mut url, name, Some(&value.read()?));
            }
        }
        let has_content_type = self
            .poll
            .headers
            .keys()
            .any(|name| name.eq_ignore_ascii_case("content-type"));
        let mut request = match body {
            None => self.client.get(url),
            Some(body) if has_content_type => self.client.post(url).body(body.to_owned()),
            Some(body) => {
                let kind = match body.trim_start().chars().next() {
                    Some('{' | '[') => "application/json",
                    Some('<') => "application/xml",
                    _ => FORM,
                };
                self.client
                    .post(url)
                    .header(CONTENT_TYPE, kind)
                    .body(body.to_owned())
            }
        };
        if at_home && let Some(auth) = &self.poll.auth {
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
    pub fn fetch(&mut self, mut url: Url, mut body: Option<&str>) -> Result<Response, PollError> {
        let mut is_fresh = false;
        for _ in 0..=MOST_REDIRECTS {
            if self.session.is_none()
                && let Some(login) = self.login()
            {
                self.session = Some(self.log_in(login)?);
                is_fresh = true;
            }
            let reply = self.send(self.request(&url, body)?)?;
            match (reply.status(), header(&reply, LOCATION)) {
                (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _)
                    if self.session.is_some() && !is_fresh =>
                {
                    self.session = None
                }
                (status, Some(location)) if status.is_redirection() => {
                    url = url
                        .join(location)
                        .map_err(|cause| PollError::BadRedirect { cause })?;
                    if !matches!(status.as_u16(), 307 | 308) {
                        body = None;
                    }
                }
                _ => return Ok(reply),
            }
        }
        Err(PollError::TooManyRedirects {
            most: MOST_REDIRECTS,
        })
    }
}
