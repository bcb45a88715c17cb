//! Polls a web API in rounds. Each page is stored with the way to the next, so a round goes on after a restart.

use std::collections::BTreeSet;

use reqwest::StatusCode;
use reqwest::blocking::Response;
use serde::{Deserialize, Serialize};
use url::Url;
use weir_catalog::{Paging, Poll, Setting};
use weir_core::format::record::Message;
use weir_core::time::{Nanos, SECOND};

use super::request::{Caller, set_parameter, text_at};
use super::{Harvester, Haul, checksum, web};

const STREAM: &str = "poll";

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    /// Checksums of what is asked for, and of the whole definition.
    subject: u32,
    definition: u32,
    /// When the last complete round began.
    last: Option<Nanos>,
    /// The same, of one that gave records. An API may answer a fault with an empty page.
    since: Option<Nanos>,
    round: Option<Round>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Round {
    began: Nanos,
    gave_records: bool,
    next: Step,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Step {
    First,
    /// A page or an offset.
    Number(u64),
    Token(String),
    Address(String),
}

struct Poller<'a> {
    harvester: &'a Harvester,
    poll: &'a Poll,
    paging: Paging,
    caller: Caller<'a>,
    cursor: Cursor,
}

pub(super) fn run(harvester: &Harvester, poll: &Poll) -> Result<(), String> {
    let (subject, definition) =
        (checksum(&(&poll.url, &poll.query, &poll.body, &poll.since)), checksum(poll));
    let stored = harvester.mark::<Cursor>(STREAM).filter(|it| it.subject == subject).unwrap_or_default();
    let mut due = match (&stored.round, stored.last) {
        (Some(_), _) if stored.definition == definition => Some(0),
        (_, Some(last)) if stored.definition == definition => poll.due_after(last),
        _ if poll.cron.is_some() && harvester.back_off.lock().0 == 0 => poll.due_after(harvester.now()),
        _ => Some(0),
    };
    let round = stored.round.filter(|_| stored.definition == definition);
    let cursor = Cursor { subject, definition, round, ..stored };
    let (paging, caller) = (poll.paging.clone().unwrap_or_default(), Caller::new(harvester, poll)?);
    let mut poller = Poller { harvester, poll, paging, caller, cursor };
    if due.is_none_or(|due| due > harvester.now()) {
        harvester.is_well(None, None);
    }
    while due.is_some_and(|due| harvester.pause(due - harvester.now())) {
        // The clock may have been set back meanwhile.
        if due.is_some_and(|due| due > harvester.now()) {
            continue;
        }
        let remark = poller.round()?;
        harvester.is_well(remark, None);
        due = poller
            .cursor
            .last
            .and_then(|last| poll.due_after(last))
            .filter(|_| harvester.pause(SECOND / 100));
    }
    Ok(())
}

/// The address that a Link header marks as the next.
fn next_link(reply: &Response) -> Option<String> {
    let headers = reply.headers().get_all("link").iter().filter_map(|value| value.to_str().ok());
    let is_next = |parameter: &str| {
        let relations = parameter.split_once('=').filter(|(name, _)| name.trim().eq_ignore_ascii_case("rel"));
        relations.is_some_and(|(_, all)| all.split(['"', ' ', ',']).any(|it| it.eq_ignore_ascii_case("next")))
    };
    let mut links = headers.flat_map(|value| value.split('<').filter_map(|link| link.split_once('>')));
    links.find(|(_, parameters)| parameters.split(';').any(is_next)).map(|(address, _)| address.to_owned())
}

impl Poller<'_> {
    fn number(&self, step: &Step) -> u64 {
        match step {
            Step::Number(number) => *number,
            _ => self.paging.first.map_or(self.paging.page.is_some().into(), u64::from),
        }
    }

    /// The address and the body that ask for a step.
    fn question(&self, round: &Round) -> Result<(Url, Option<String>), String> {
        let (poll, paging) = (self.poll, &self.paging);
        let mut values = Vec::new();
        if let Some(since) = &poll.since {
            values.push((&since.name, since.text(self.cursor.since, poll.zone(), round.began)?));
        }
        values.extend(
            paging
                .page
                .iter()
                .chain(&paging.offset)
                .map(|name| (name, Some(self.number(&round.next).to_string()))),
        );
        values.extend(
            paging
                .cursor
                .iter()
                .map(|name| (name, if let Step::Token(it) = &round.next { Some(it.clone()) } else { None })),
        );
        let (mut address, mut body) =
            (poll.url.clone(), poll.posts().then(|| poll.body.clone().unwrap_or_default()));
        values.retain(|(name, value)| {
            let (slot, value) = (format!("{{{name}}}"), value.as_deref().unwrap_or(""));
            let has_slot = address.contains(&slot) || body.as_ref().is_some_and(|body| body.contains(&slot));
            let encoded =
                percent_encoding::utf8_percent_encode(value, percent_encoding::NON_ALPHANUMERIC).to_string();
            let encoded = encoded.replace("%2D", "-");
            address = address.replace(&slot, &encoded);
            if let Some(body) = &mut body {
                let quoted = serde_json::json!(value).to_string();
                *body = body.replace(
                    &slot,
                    &match body.trim_start().chars().next() {
                        Some('{' | '[') => quoted[1..quoted.len() - 1].to_owned(),
                        Some('<') => value.replace('&', "&amp;").replace('<', "&lt;"),
                        _ => encoded,
                    },
                );
            }
            !has_slot
        });
        let nowhere = |fault| format!("the next page's address is not one: {fault}");
        if let Step::Address(next) = &round.next {
            return Ok((Url::parse(next).map_err(nowhere)?, body));
        }
        let mut url = Url::parse(&address).map_err(nowhere)?;
        for (name, value) in &poll.query {
            if let Setting::Plain(value) = value {
                set_parameter(&mut url, name, Some(value));
            }
        }
        for (name, value) in values.iter().filter(|(_, value)| value.is_some()) {
            set_parameter(&mut url, name, value.as_deref());
        }
        Ok((url, body))
    }

    /// Fetches a page. Gives what to store, a checksum of its records if it has any, and the step after it.
    fn page(&mut self, round: &Round) -> Result<(Haul, Option<u32>, Option<Step>), String> {
        let (url, body) = self.question(round)?;
        let mut reply = self.caller.fetch(url, body.as_deref())?;
        let (status, url) = (reply.status(), reply.url().clone());
        if status == StatusCode::NOT_FOUND && matches!(round.next, Step::Number(_)) {
            return Ok((Haul::default(), None, None));
        }
        let origin = url.origin().ascii_serialization();
        if matches!(status.as_u16(), 400 | 404 | 410)
            && matches!(round.next, Step::Token(_) | Step::Address(_))
        {
            let mut haul = Haul::default();
            self.cursor.round = Some(Round { next: Step::First, ..*round });
            haul.mark(STREAM, &self.cursor);
            self.harvester.store(haul)?;
            return Err(format!("{origin} answers {status} for the next page, so the round begins again"));
        }
        if !status.is_success() {
            let remedy = if matches!(status.as_u16(), 401 | 403) {
                "; check auth, and whether the token has expired"
            } else {
                ""
            };
            return Err(format!("{origin} answers {status} for {}{remedy}", url.path()));
        }
        let address =
            |next: String| Some(Step::Address(self.caller.without_secrets(url.join(&next).ok()?).into()));
        let link = next_link(&reply).filter(|_| self.paging.link).and_then(address);
        let name = url.path_segments().and_then(|mut all| all.rfind(|it| !it.is_empty())).unwrap_or("reply");
        if self.poll.import {
            let haul = if status == StatusCode::NO_CONTENT {
                Haul::default()
            } else {
                self.harvester.import(name, &mut reply)?
            };
            return Ok((haul, None, link));
        }
        let (page, mut haul) = (web::body(reply)?, Haul::default());
        let survey = self.harvester.mapping()?.survey(&page);
        let survey = survey.map_err(|fault| {
            format!("the reply from {origin} cannot be read: {fault}; check url and format")
        })?;
        // JSON is kept even so, since a mistyped `each` makes every page look empty.
        if survey.records > 0 || page.trim_ascii_start().starts_with(b"{") {
            haul.add(
                "",
                &Message { headers: vec![("file", name.as_bytes())], payload: &page, ..Message::default() },
            );
        }
        let (paging, number) = (&self.paging, self.number(&round.next));
        let next = match (&paging.next, &paging.cursor) {
            (Some(path), Some(_)) => text_at(&page, path).map(Step::Token),
            (Some(path), None) => text_at(&page, path).and_then(address),
            _ if paging.link || survey.records == 0 => link,
            _ if paging.offset.is_some() => Some(Step::Number(number + survey.records as u64)),
            _ => paging.page.as_ref().map(|_| Step::Number(number + 1)),
        };
        Ok((haul, (survey.records > 0).then_some(survey.checksum), next))
    }

    /// Gives a remark if the round ended oddly.
    fn round(&mut self) -> Result<Option<String>, String> {
        let began = self.harvester.now();
        let mut round =
            self.cursor.round.clone().unwrap_or(Round { began, gave_records: false, next: Step::First });
        let (mut contents, mut steps, most) =
            (BTreeSet::new(), BTreeSet::new(), self.paging.most.unwrap_or(10_000) as usize);
        loop {
            steps.insert(round.next.clone());
            let (mut haul, content, mut next) = self.page(&round)?;
            let mut remark = None;
            if content.is_some_and(|content| !contents.insert(content)) {
                (haul, next) = (Haul::default(), None);
                remark = Some(
                    "the last round ended at a page that repeats an earlier one; check paging".to_owned(),
                );
            } else if next.take_if(|next| steps.contains(next)).is_some() {
                remark = Some(
                    "the last round ended at a page whose next repeats an earlier one; check paging"
                        .to_owned(),
                );
            }
            round.gave_records |= content.is_some() || self.poll.import;
            self.cursor.round = next.map(|next| Round { next, ..round });
            if self.cursor.round.is_none() {
                self.cursor.last = Some(round.began);
                self.cursor.since = self.cursor.last.filter(|_| round.gave_records).or(self.cursor.since);
            }
            haul.mark(STREAM, &self.cursor);
            self.harvester.store(haul)?;
            let Some(following) = self.cursor.round.clone() else { return Ok(remark) };
            self.harvester.is_well(None, Some(1));
            round = following;
            if steps.len() >= most {
                let reason = format!(
                    "it has given {most} pages without an end, and will be asked for the rest later; check paging, or raise paging.most"
                );
                self.harvester.is_well(Some(reason.clone()), Some(1));
                let due = self.poll.due_after(self.harvester.now());
                if !self.harvester.pause(due.map_or(weir_core::time::DAY, |due| due - self.harvester.now())) {
                    return Err(reason);
                }
                steps.clear();
            }
        }
    }
}
