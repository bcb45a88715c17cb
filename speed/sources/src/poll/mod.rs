//! Polls a web API in rounds. Each page is stored with the way to the next, so a round goes on after a restart.

mod error;
mod paging;
mod request;

use std::collections::BTreeSet;
use std::sync::Arc;

use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use url::Url;
use weir_catalog::{Paging, Poll, SettingError};
use weir_model::time::{DAY, Nanos, SECOND};

use crate::fetcher::{Fetcher, Protocol, Transaction, checksum};
use crate::importer::Importer;
use crate::web;
use error::PollError;
use paging::{PageRequest, Step, next_link};
use request::{ApiClient, text_at};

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

#[derive(Default)]
struct Page {
    transaction: Transaction,
    /// Of its records, if it has any.
    checksum: Option<u32>,
    next: Option<Step>,
}

pub(crate) struct PollSource {
    pub poll: Poll,
    pub importer: Arc<dyn Importer>,
}

struct Poller<'a> {
    fetcher: &'a Fetcher,
    poll: &'a Poll,
    importer: &'a dyn Importer,
    paging: Paging,
    client: ApiClient<'a>,
    cursor: Cursor,
}

impl Protocol for PollSource {
    type Error = PollError;

    fn run(&self, fetcher: &Fetcher) -> Result<(), PollError> {
        let poll = &self.poll;
        let subject = checksum(&(&poll.url, &poll.query, &poll.body, &poll.since));
        let definition = checksum(poll);
        let stored = fetcher.position::<Cursor>(STREAM);
        let mut cursor = stored
            .filter(|cursor| cursor.subject == subject)
            .unwrap_or_default();
        let is_same_definition = cursor.definition == definition;
        let mut due = match (&cursor.round, cursor.last) {
            (Some(_), _) if is_same_definition => Some(0),
            (_, Some(last)) if is_same_definition => poll.due_after(last),
            _ if poll.cron.is_some() && !fetcher.is_retrying() => poll.due_after(fetcher.now()),
            _ => Some(0),
        };
        if !is_same_definition {
            cursor.round = None;
        }
        cursor.subject = subject;
        cursor.definition = definition;
        let mut poller = Poller {
            fetcher,
            poll,
            importer: &*self.importer,
            paging: poll.paging.clone().unwrap_or_default(),
            client: ApiClient::new(fetcher, poll)?,
            cursor,
        };
        if due.is_none_or(|due| due > fetcher.now()) {
            fetcher.report_running(None, None);
        }
        while let Some(time) = due
            && fetcher.pause(time - fetcher.now())
        {
            let now = fetcher.now();
            // The clock may have been set back meanwhile.
            if time > now {
                continue;
            }
            let remark = poller.round(now)?;
            fetcher.report_running(remark, None);
            if !fetcher.pause(SECOND / 100) {
                break;
            }
            due = poller.cursor.last.and_then(|last| poll.due_after(last));
        }
        Ok(())
    }

    fn is_permanent(error: &PollError) -> bool {
        matches!(error, PollError::Setting(SettingError::Unset { .. }))
    }
}

impl Poller<'_> {
    /// Goes on with the stored round, or begins one. Gives a remark if it ended oddly.
    fn round(&mut self, now: Nanos) -> Result<Option<String>, PollError> {
        let mut round = self.cursor.round.clone().unwrap_or(Round {
            began: now,
            gave_records: false,
            next: Step::First,
        });
        let mut checksums = BTreeSet::new();
        let mut steps = BTreeSet::new();
        let most = self.paging.most.unwrap_or(10_000) as usize;
        loop {
            steps.insert(round.next.clone());
            let mut page = self.page(&round)?;
            let mut remark = None;
            if page
                .checksum
                .is_some_and(|checksum| !checksums.insert(checksum))
            {
                page.transaction = Transaction::default();
                page.next = None;
                remark = Some(
                    "the last round ended at a page that repeats an earlier one; check paging",
                );
            } else if page.next.as_ref().is_some_and(|next| steps.contains(next)) {
                page.next = None;
                remark = Some(
                    "the last round ended at a page whose next repeats an earlier one; check paging",
                );
            }
            round.gave_records |= page.checksum.is_some() || self.poll.import;
            self.cursor.round = page.next.map(|next| Round { next, ..round });
            if self.cursor.round.is_none() {
                self.cursor.last = Some(round.began);
                if round.gave_records {
                    self.cursor.since = Some(round.began);
                }
            }
            self.store(page.transaction)?;
            let Some(following) = self.cursor.round.clone() else {
                return Ok(remark.map(str::to_owned));
            };
            self.fetcher.report_running(None, Some(1));
            round = following;
            if steps.len() >= most {
                self.wait_until_due(PollError::TooManyPages { most })?;
                steps.clear();
            }
        }
    }

    /// With the cursor.
    fn store(&self, mut transaction: Transaction) -> Result<(), PollError> {
        transaction.set_position(STREAM, &self.cursor);
        Ok(self.fetcher.store(transaction)?)
    }

    /// Fails with the reason for the wait if the source is stopped meanwhile.
    fn wait_until_due(&self, reason: PollError) -> Result<(), PollError> {
        self.fetcher
            .report_running(Some(reason.to_string()), Some(1));
        let now = self.fetcher.now();
        let wait = self.poll.due_after(now).map_or(DAY, |due| due - now);
        if !self.fetcher.pause(wait) {
            return Err(reason);
        }
        Ok(())
    }

    fn page(&mut self, round: &Round) -> Result<Page, PollError> {
        let since = match &self.poll.since {
            Some(since) => since.text(self.cursor.since, self.poll.zone(), round.began)?,
            None => None,
        };
        let request = PageRequest::new(self.poll, &self.paging, &round.next, since)?;
        let mut reply = self.client.fetch(request.url, request.body.as_deref())?;
        let status = reply.status();
        let url = reply.url().clone();
        if status == StatusCode::NOT_FOUND && matches!(round.next, Step::Number(_)) {
            return Ok(Page::default());
        }
        self.check_status(round, status, &url)?;
        let link = match next_link(&reply) {
            Some(next) if self.paging.link => self.step_to(&url, &next),
            _ => None,
        };
        let name = url
            .path_segments()
            .and_then(|mut segments| segments.rfind(|segment| !segment.is_empty()))
            .unwrap_or("reply");
        let mut transaction = Transaction::default();
        if self.poll.import {
            if status != StatusCode::NO_CONTENT {
                transaction = self.fetcher.import(self.importer, name, &mut reply)?;
            }
            return Ok(Page {
                transaction,
                checksum: None,
                next: link,
            });
        }
        let body = web::body(reply)?;
        let mapping = self.fetcher.mapping()?;
        let survey =
            weir_pipeline::survey(&mapping, &body).map_err(|cause| PollError::Unreadable {
                origin: url.origin().ascii_serialization(),
                cause: Box::new(cause),
            })?;
        let has_records = survey.records > 0;
        // JSON is kept even so, since a mistyped `each` makes every page look empty.
        if has_records || body.trim_ascii_start().starts_with(b"{") {
            transaction.add_from_file(name, &body);
        }
        let paging = &self.paging;
        let number = round.next.number(paging);
        let next = match (&paging.next, &paging.cursor) {
            (Some(path), Some(_)) => text_at(&body, path).map(Step::Token),
            (Some(path), None) => text_at(&body, path).and_then(|next| self.step_to(&url, &next)),
            _ if paging.link || !has_records => link,
            _ if paging.offset.is_some() => Some(Step::Number(number + survey.records as u64)),
            _ if paging.page.is_some() => Some(Step::Number(number + 1)),
            _ => None,
        };
        Ok(Page {
            transaction,
            checksum: has_records.then_some(survey.checksum),
            next,
        })
    }

    /// A token or a link that has expired would fail for ever, so the round is then stored as beginning again.
    fn check_status(
        &mut self,
        round: &Round,
        status: StatusCode,
        url: &Url,
    ) -> Result<(), PollError> {
        if status.is_success() {
            return Ok(());
        }
        let origin = url.origin().ascii_serialization();
        let path = url.path().to_owned();
        let can_expire = matches!(round.next, Step::Token(_) | Step::Address(_));
        match status.as_u16() {
            400 | 404 | 410 if can_expire => {
                self.cursor.round = Some(Round {
                    next: Step::First,
                    ..*round
                });
                self.store(Transaction::default())?;
                Err(PollError::NextPageGone { origin, status })
            }
            401 | 403 => Err(PollError::Unauthorized {
                origin,
                status,
                path,
            }),
            _ => Err(PollError::Status {
                origin,
                status,
                path,
            }),
        }
    }

    /// The step to an address that the page at `url` gave.
    fn step_to(&self, url: &Url, next: &str) -> Option<Step> {
        let next = self.client.without_secrets(url.join(next).ok()?);
        Some(Step::Address(next.into()))
    }
}
