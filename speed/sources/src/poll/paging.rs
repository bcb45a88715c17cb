//! The way from one page to the next, and the address and body that ask for a page.

use reqwest::blocking::Response;
use serde::{Deserialize, Serialize};
use url::Url;
use weir_catalog::{Paging, Poll, Setting};

use super::error::PollError;
use super::request::set_parameter;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Step {
    First,
    /// A page or an offset.
    Number(u64),
    Token(String),
    Address(String),
}

impl Step {
    pub fn number(&self, paging: &Paging) -> u64 {
        match self {
            Step::Number(number) => *number,
            _ => paging.first.map_or(paging.page.is_some().into(), u64::from),
        }
    }
}

pub(super) struct PageRequest {
    pub url: Url,
    pub body: Option<String>,
}

impl PageRequest {
    /// A value goes where the address or the body has its `{name}`, and otherwise into the query.
    pub fn new(
        poll: &Poll,
        paging: &Paging,
        step: &Step,
        since: Option<String>,
    ) -> Result<PageRequest, PollError> {
        let mut values = Vec::new();
        if let Some(parameter) = &poll.since {
            values.push((&parameter.name, since));
        }
        for name in paging.page.iter().chain(&paging.offset) {
            values.push((name, Some(step.number(paging).to_string())));
        }
        if let Some(name) = &paging.cursor {
            let token = match step {
                Step::Token(token) => Some(token.clone()),
                _ => None,
            };
            values.push((name, token));
        }

        let mut address = poll.url.clone();
        let mut body = if poll.posts() {
            Some(poll.body.clone().unwrap_or_default())
        } else {
            None
        };
        let mut parameters = Vec::new();
        for (name, value) in values {
            let placeholder = format!("{{{name}}}");
            let has_placeholder = address.contains(&placeholder)
                || body
                    .as_ref()
                    .is_some_and(|body| body.contains(&placeholder));
            if has_placeholder {
                let value = value.unwrap_or_default();
                address = address.replace(&placeholder, &percent_encode(&value));
                if let Some(body) = &mut body {
                    *body = body.replace(&placeholder, &escape_for(body, &value));
                }
            } else if let Some(value) = value {
                parameters.push((name, value));
            }
        }

        let parse =
            |address: &str| Url::parse(address).map_err(|cause| PollError::BadNextPage { cause });
        if let Step::Address(next) = step {
            return Ok(PageRequest {
                url: parse(next)?,
                body,
            });
        }
        let mut url = parse(&address)?;
        for (name, value) in &poll.query {
            if let Setting::Plain(value) = value {
                set_parameter(&mut url, name, Some(value));
            }
        }
        for (name, value) in parameters {
            set_parameter(&mut url, name, Some(&value));
        }
        Ok(PageRequest { url, body })
    }
}

fn percent_encode(value: &str) -> String {
    let encoded = percent_encoding::utf8_percent_encode(value, percent_encoding::NON_ALPHANUMERIC);
    encoded.to_string().replace("%2D", "-")
}

/// As the body's own syntax needs it: JSON, XML or a form.
fn escape_for(body: &str, value: &str) -> String {
    match body.trim_start().chars().next() {
        Some('{' | '[') => {
            let quoted = serde_json::json!(value).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        }
        Some('<') => value.replace('&', "&amp;").replace('<', "&lt;"),
        _ => percent_encode(value),
    }
}

/// The address that a Link header marks as the next.
pub(super) fn next_link(reply: &Response) -> Option<String> {
    for header in reply.headers().get_all("link") {
        let Ok(links) = header.to_str() else {
            continue;
        };
        for link in links.split('<') {
            if let Some((address, parameters)) = link.split_once('>')
                && parameters.split(';').any(is_rel_next)
            {
                return Some(address.to_owned());
            }
        }
    }
    None
}

fn is_rel_next(parameter: &str) -> bool {
    let Some((name, relations)) = parameter.split_once('=') else {
        return false;
    };
    name.trim().eq_ignore_ascii_case("rel")
        && relations
            .split(['"', ' ', ','])
            .any(|relation| relation.eq_ignore_ascii_case("next"))
}
