//! Polls a web API in rounds. Each page is stored with the way to the next, so a round goes on after a restart.

mod cursor;
mod error;
mod known;
mod page;
mod paging;
mod request;
pub(crate) mod retry;
mod since;

use std::collections::BTreeSet;
use std::sync::Arc;

use weir_catalog::{Paging, Poll, SettingError, Source};
use weir_ingest::SourceState;
use weir_model::time::{DAY, Nanos, SECOND, rfc3339};

use crate::fetcher::{Fetcher, Protocol, Transaction};
use crate::importer::Importer;
use cursor::{Position, Round};
use error::PollError;
use known::Known;
use page::Page;
use paging::Step;
use request::ApiClient;
use retry::Retries;
use since::{Asked, Gave, LookBacks, earlier};

const REPEATED_PAGE: &str =
    "the last round ended at a page that repeats an earlier one; check paging";
const REPEATED_STEP: &str =
    "the last round ended at a page whose next repeats an earlier one; check paging";
const NARROWED: &str = "the API refused to go as far back as asked, so late readings may be missed; set a shorter since.overlap";
const UNTIMED_OVERLAP: &str = "readings without a time are stored again when since.overlap fetches them again; give the source a time, or remove the overlap";
const PARTLY_TIMED: &str = "some readings have no time, so since follows the clock and late readings may be missed; remove time.fallback";

pub(crate) struct PollSource {
    pub poll: Poll,
    pub importer: Arc<dyn Importer>,
}

/// It outlasts faults, so that a token that is still good is kept. Its position does not.
struct Poller<'a> {
    fetcher: &'a Fetcher,
    poll: &'a Poll,
    importer: &'a dyn Importer,
    paging: Paging,
    client: ApiClient<'a>,
    position: Position,
    known: Known,
    look_backs: LookBacks,
    retries: Retries,
}

impl Protocol for PollSource {
    type Error = PollError;

    fn run(&self, fetcher: &Fetcher) -> Result<(), PollError> {
        let poll = &self.poll;
        let (position, mut due) = Position::resume(fetcher, poll)?;
        let mut poller = Poller {
            fetcher,
            poll,
            importer: &*self.importer,
            paging: poll.paging.clone().unwrap_or_default(),
            client: ApiClient::new(fetcher, poll)?,
            look_backs: LookBacks::after(position.cursor.last.unwrap_or(fetcher.now())),
            position,
            known: Known::default(),
            retries: Retries::default(),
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
            let definition = poller.definition();
            match poller.round(now) {
                Ok(remark) => {
                    fetcher.report_running(remark.map(str::to_owned), None);
                    due = poller
                        .position
                        .cursor
                        .last
                        .and_then(|last| poll.due_after(last));
                    fetcher.pause(SECOND / 100);
                }
                Err(error) if Self::is_permanent(&error) || fetcher.is_stopped() => {
                    return Err(error);
                }
                Err(error) => {
                    poller.note_failure(now)?;
                    poller.wait_after(&error, definition);
                }
            }
        }
        Ok(())
    }

    fn is_permanent(error: &PollError) -> bool {
        matches!(error, PollError::Setting(SettingError::Unset { .. }))
    }
}

impl Poller<'_> {
    fn definition(&self) -> Option<Source> {
        let intake = &self.fetcher.intake;
        intake.catalog().source(intake.source()).ok().cloned()
    }

    /// Goes back to the journaled position, and stores that a round is owed. A restart or a new definition then
    /// tries at once, whatever the schedule.
    fn note_failure(&mut self, began: Nanos) -> Result<(), PollError> {
        self.position = Position::resume(self.fetcher, self.poll)?.0;
        if self.position.cursor.round.is_some() {
            return Ok(());
        }
        self.position.cursor.round = Some(self.new_round(began));
        self.position.store(self.fetcher, Transaction::default())
    }

    /// Returns early if the source is stopped, or is no longer as it was when it `failed`.
    fn wait_after(&mut self, error: &PollError, failed: Option<Source>) {
        let now = self.fetcher.now();
        let period = retry::period(self.poll.rounds(), now);
        let mut left = if error.refuses_credentials() {
            self.retries.after_refusal(period)
        } else {
            self.retries.after_fault(period)
        };
        let next = rfc3339((now + left) / SECOND * SECOND);
        let reason = format!("{error}; the next try is at {next}");
        self.fetcher
            .intake
            .report(SourceState::Waiting, Some(reason));
        // A change to the rules alone does not restart the source, so it is looked for.
        while left > 0 && self.definition() == failed {
            let step = left.min(SECOND / 2);
            if !self.fetcher.pause(step) {
                return;
            }
            left -= step;
        }
    }

    fn new_round(&self, began: Nanos) -> Round {
        let asked = match &self.poll.since {
            Some(since) => self
                .position
                .progress
                .ask(since, self.look_backs.is_due(began)),
            None => Asked::default(),
        };
        Round {
            began,
            next: Step::First,
            asked,
        }
    }

    /// Goes on with the stored round, or begins one. Gives a remark if it went oddly.
    fn round(&mut self, now: Nanos) -> Result<Option<&'static str>, PollError> {
        let mut round = match &self.position.cursor.round {
            Some(round) if round.next != Step::First => round.clone(),
            _ => self.new_round(now),
        };
        let mut gave = Gave {
            before_fault: round.asked.laggard,
            ..Gave::default()
        };
        // A round that goes without the overlap would use up the look back, perhaps every time.
        let defers_look_back = round.asked.is_narrow && self.look_backs.is_due(round.began);
        let mut remark = None;
        let mut checksums = BTreeSet::new();
        let mut steps = BTreeSet::new();
        let most = self.paging.most.unwrap_or(10_000) as usize;
        loop {
            steps.insert(round.next.clone());
            let mut page = match self.page(&round) {
                Ok(page) => page,
                Err(error) => {
                    round.asked = self.narrowed(&round, &error).ok_or(error)?;
                    remark = Some(NARROWED);
                    continue;
                }
            };
            let is_repeat = page
                .checksum
                .is_some_and(|checksum| !checksums.insert(checksum));
            if is_repeat {
                page = Page::default();
                remark = Some(REPEATED_PAGE);
            } else if page.next.as_ref().is_some_and(|next| steps.contains(next)) {
                page.next = None;
                remark = Some(REPEATED_STEP);
            }
            remark = remark.or(self.follow(&page, &mut round.asked, &mut gave));
            let Some(next) = page.next.take() else {
                self.position.cursor.round = None;
                self.position.cursor.last = Some(round.began);
                self.position
                    .progress
                    .complete(round.began, round.asked, gave);
                self.store(page)?;
                if !defers_look_back {
                    self.look_backs.complete(round.began);
                }
                return Ok(remark);
            };
            round.next = next;
            self.position.cursor.round = Some(round.clone());
            self.store(page)?;
            self.fetcher.report_running(None, Some(1));
            if steps.len() >= most {
                self.wait_until_due(PollError::TooManyPages { most })?;
                steps.clear();
            }
        }
    }

    /// Some APIs limit the span that may be asked for, and would refuse the same span for ever.
    fn narrowed(&self, round: &Round, error: &PollError) -> Option<Asked> {
        if round.next != Step::First || !error.refuses_request() {
            return None;
        }
        let fallback = self.position.cursor.released_since;
        self.position.progress.narrowed(round.asked, fallback)
    }

    /// Notes how far a page's readings go. Gives a remark if `since` cannot follow them.
    fn follow(&self, page: &Page, asked: &mut Asked, gave: &mut Gave) -> Option<&'static str> {
        let since = self.poll.since.as_ref()?;
        for (series, time) in &page.times {
            gave.newest.add(*series, *time);
        }
        // A limit may be any number of records, bytes or hours, so no reply shows that it is whole.
        gave.may_be_cut = self.poll.paging.is_none();
        asked.laggard = earlier(gave.before_fault, gave.newest.laggard());
        asked.gave_untimed |= page.has_untimed;
        if !page.has_untimed {
            None
        } else if since.overlap.is_some() {
            Some(UNTIMED_OVERLAP)
        } else if page.times.is_empty() {
            None
        } else {
            Some(PARTLY_TIMED)
        }
    }

    /// With the position.
    fn store(&mut self, page: Page) -> Result<(), PollError> {
        self.position.store(self.fetcher, page.transaction)?;
        self.retries = Retries::default();
        if !page.has_untimed {
            self.known.add(page.contents);
        }
        Ok(())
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
}
