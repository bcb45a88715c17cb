//! All that one alert remembers: its episodes, and the notices that have not been delivered.
//!
//! It is stored as one document, so an episode and its notice are kept together or not at all.

use std::collections::{BTreeMap, HashSet, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use weir_catalog::{Notify, RuleKind};
use weir_core::time::{DAY, Nanos};

use super::episode::{Entry, Episode, Event, State, Subject, Time};
use crate::caller::hex;

/// Finished episodes. Past this the oldest are forgotten.
const MOST_FINISHED: usize = 10_000;
const MOST_WAITING: usize = 10_000;
/// A notice that could not be delivered for this long is given up.
const PATIENCE: Nanos = 3 * DAY;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Channel {
    Webhook,
    Kafka,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Notice {
    pub id: String,
    pub episode: String,
    made: Nanos,
    pub body: Value,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Held {
    pub episode: Episode,
    /// Whether it was news, and not history when it was found.
    told: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Book {
    #[serde(with = "as_pairs")]
    pub subjects: BTreeMap<Subject, Vec<Held>>,
    /// By channel, oldest first.
    pub(super) outbox: [VecDeque<Notice>; 2],
    /// An episode that had ended before this is history: the alert did not exist, or has forgotten it.
    pub(super) since: Nanos,
    pub(super) last_job: u64,
    pub(super) given_up: u64,
    /// Counts the changes that must be stored.
    #[serde(skip)]
    pub(super) edits: u64,
    /// How many of the newest notices are not yet stored. They wait, or a crash could take back what they say.
    #[serde(skip)]
    pub(super) unstored: [usize; 2],
}

mod as_pairs {
    use super::*;

    type Subjects = BTreeMap<Subject, Vec<Held>>;

    pub fn serialize<S: serde::Serializer>(subjects: &Subjects, writer: S) -> Result<S::Ok, S::Error> {
        writer.collect_seq(subjects)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(reader: D) -> Result<Subjects, D::Error> {
        Ok(Vec::deserialize(reader)?.into_iter().collect())
    }
}

/// The circumstances of one change.
#[derive(Clone, Copy)]
pub(crate) struct Occasion<'a> {
    pub now: Nanos,
    pub notify: Option<&'a Notify>,
    /// Whether readings have just come, so that even an episode of long ago is news.
    pub arrived: bool,
    /// Why an episode would be withdrawn.
    pub cause: &'a str,
}

impl Book {
    fn standing(&self, subject: &Subject) -> impl Iterator<Item = &Episode> {
        let all = self.subjects.get(subject).into_iter().flatten().map(|held| &held.episode);
        all.filter(|episode| episode.state != State::Withdrawn)
    }

    /// The start of the episode that `time` lies in, or else `time`. A rule can begin again from there.
    pub(super) fn rest_before(&self, subject: &Subject, time: Nanos) -> Nanos {
        let open_then = self.standing(subject).filter(|episode| episode.span().end > time);
        open_then.map(|episode| episode.start.0).fold(time, Nanos::min)
    }

    pub(super) fn open(&self, subject: &Subject) -> Option<&Episode> {
        self.standing(subject).find(|episode| episode.end.is_none())
    }

    /// Makes `found` the subject's episodes from `from` on. One that overlaps an earlier one goes on under its id.
    pub(super) fn settle(&mut self, subject: &Subject, from: Nanos, found: Vec<Episode>, occasion: Occasion) {
        let mut kept = self.subjects.remove(subject).unwrap_or_default();
        let mut ids: HashSet<String> = kept.iter().map(|held| held.episode.id.clone()).collect();
        let mut old: BTreeMap<Nanos, Held> = BTreeMap::new();
        let mut withdrawn: BTreeMap<String, Held> = BTreeMap::new();
        for held in kept.extract_if(.., |held| held.episode.start.0 >= from) {
            match held.episode.state {
                State::Withdrawn => withdrawn.insert(held.episode.id.clone(), held),
                _ => old.insert(held.episode.start.0, held),
            };
        }
        let entry = |event, note| Entry { event, time: Time(occasion.now), by: None, note };
        let mut gone = Vec::new();
        for mut episode in found {
            while let Some(before) =
                old.first_entry().filter(|it| it.get().episode.span().end <= episode.start.0)
            {
                gone.push(before.remove());
            }
            let same = old.first_entry().filter(|it| *it.key() < episode.span().end).map(|it| it.remove());
            let was = same.or_else(|| withdrawn.remove(&episode.id));
            // A gap that has closed by the time it is seen may yet be filled by a backlog.
            let recent =
                |end: Time| episode.rule != RuleKind::Silence && (occasion.arrived || end.0 >= self.since);
            let news = episode.end.is_none_or(recent);
            let (ended, known) =
                (episode.end.is_some(), was.as_ref().map(|it| (it.episode.state, it.episode.end.is_some())));
            let mut held = match was {
                Some(Held { episode: was, told }) => {
                    self.edits += u64::from((was.start, was.end) != (episode.start, episode.end));
                    Held {
                        episode: Episode { id: was.id, history: was.history, state: was.state, ..episode },
                        told,
                    }
                }
                None => {
                    // An episode keeps its id when a late reading moves its start, and another may then start there.
                    while !ids.insert(episode.id.clone()) {
                        episode.id = hex(&openssl::sha::sha256(episode.id.as_bytes())[..8]);
                    }
                    Held { episode, told: false }
                }
            };
            let raised =
                known.is_none_or(|(state, had_ended)| state == State::Withdrawn || (had_ended && !ended));
            if raised {
                held.told |= news;
                self.record(&mut held, entry(Event::Raised, None), occasion);
            }
            if ended && (raised || known.is_some_and(|(_, had_ended)| !had_ended)) {
                self.record(&mut held, entry(Event::Ended, None), occasion);
            }
            kept.push(held);
        }
        for mut held in gone.into_iter().chain(old.into_values()) {
            // A new limit can take back hundreds that are long over, and that is no news.
            let notify = occasion.notify.filter(|_| occasion.arrived || held.episode.end.is_none());
            let withdrawal = entry(Event::Withdrawn, Some(occasion.cause.to_owned()));
            self.record(&mut held, withdrawal, Occasion { notify, ..occasion });
            // What nobody was told of, and nobody has looked at, leaves no trace.
            if held.told || held.episode.history.iter().any(|entry| entry.by.is_some()) {
                kept.push(held);
            }
        }
        kept.extend(withdrawn.into_values());
        if !kept.is_empty() {
            self.subjects.insert(subject.clone(), kept);
        }
    }

    pub(super) fn withdraw_open(&mut self, which: impl Fn(&Subject, &Episode) -> bool, occasion: Occasion) {
        let open = self.subjects.keys().filter_map(|subject| Some((subject, self.open(subject)?)));
        let doomed: Vec<_> = open
            .filter(|(subject, it)| which(subject, it))
            .map(|(subject, it)| (subject.clone(), it.start.0))
            .collect();
        doomed.into_iter().for_each(|(subject, start)| self.settle(&subject, start, Vec::new(), occasion));
    }

    /// Records what a person did, and gives the episode as it then is.
    pub(super) fn note(
        &mut self,
        subject: &Subject,
        id: &str,
        entry: Entry,
        occasion: Occasion,
    ) -> Option<Episode> {
        let mut all = self.subjects.remove(subject)?;
        let episode = all.iter_mut().find(|held| held.episode.id == id).map(|held| {
            self.record(held, entry, occasion);
            held.episode.clone()
        });
        self.subjects.insert(subject.clone(), all);
        episode
    }

    /// Adds to an episode's history, and makes the notices of that.
    fn record(&mut self, held: &mut Held, entry: Entry, Occasion { now, notify, .. }: Occasion) {
        let event = entry.event;
        held.episode.record(entry);
        self.edits += 1;
        let Some(notify) = notify.filter(|_| held.told) else { return };
        let Episode { id: episode, alert, summary, history, .. } = &held.episode;
        let (id, event) = (format!("{episode}-{}", history.len()), json!(event));
        let text = format!("{alert} {}: {summary}", event.as_str().unwrap_or(""));
        let body = json!({ "id": id, "event": event, "text": text, "episode": held.episode });
        for (channel, wanted) in [notify.webhook.is_some(), notify.kafka.is_some()].into_iter().enumerate() {
            if wanted {
                self.outbox[channel].push_back(Notice {
                    id: id.clone(),
                    episode: episode.clone(),
                    made: now,
                    body: body.clone(),
                });
                self.unstored[channel] += 1;
            }
        }
    }

    /// Keeps it within its bounds.
    pub(super) fn prune(&mut self, Occasion { now, notify, .. }: Occasion) {
        let wanted =
            [notify.is_some_and(|it| it.webhook.is_some()), notify.is_some_and(|it| it.kafka.is_some())];
        for (outbox, wanted) in self.outbox.iter_mut().zip(wanted) {
            while outbox
                .front()
                .is_some_and(|it| !wanted || outbox.len() > MOST_WAITING || it.made < now - PATIENCE)
            {
                outbox.pop_front();
                (self.given_up, self.edits) = (self.given_up + 1, self.edits + 1);
            }
        }
        let finished = |held: &Held| match held.episode.state {
            State::Open | State::Acknowledged => None,
            State::Resolved if held.episode.end.is_none() && held.episode.rule != RuleKind::JobFailed => None,
            _ => Some(held.episode.end.unwrap_or(held.episode.raised).0),
        };
        let mut ends: Vec<Nanos> = self.subjects.values().flatten().filter_map(finished).collect();
        if let Some(excess) = ends.len().checked_sub(MOST_FINISHED + 1) {
            let floor = *ends.select_nth_unstable(excess).1;
            self.subjects
                .values_mut()
                .for_each(|all| all.retain(|held| finished(held).is_none_or(|end| end > floor)));
            self.subjects.retain(|_, all| !all.is_empty());
            (self.since, self.edits) = (self.since.max(floor + 1), self.edits + 1);
        }
    }
}
