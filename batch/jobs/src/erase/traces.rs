//! Takes the selection out of a dataset's deletes and corrections, wherever no remaining reading needs them.

use std::collections::{BTreeMap, BTreeSet};

use weir_model::tags::Tags;
use weir_model::time::Nanos;
use weir_store::history::{Delete, History, JobId};

use super::readers::Seen;
use super::selection::{Cause, Selection, mentions};
use crate::edits::Hidden;

/// What the readings in the archive, selected or not, say of the history.
#[derive(Default)]
pub(super) struct Traces {
    /// The selection's tag values that other readings have too.
    kept_values: BTreeSet<String>,
    /// The deletes that hide a remaining reading which they selected under other rules.
    followed_deletes: BTreeSet<JobId>,
    /// The tag values of deletes that an erased reading had.
    erased_values: ValuesByDelete,
    /// Those by which a delete still hides a reading.
    needed_values: ValuesByDelete,
    /// Those by which it selected, under other rules, a reading whose message stays. Any dataset may come to read that.
    earlier_values: ValuesByDelete,
    kept_corrections: BTreeSet<JobId>,
    erased_corrections: BTreeSet<JobId>,
    /// The earliest remaining reading since this was last taken.
    pub oldest: Option<Nanos>,
}

#[derive(Default)]
struct ValuesByDelete(BTreeMap<JobId, BTreeSet<String>>);

fn values_of(delete: &Delete) -> impl Iterator<Item = &str> {
    let all = delete.filter.tags.values().flatten().map(String::as_str);
    all.filter(|value| !value.is_empty())
}

fn has_value(tags: &Tags, value: &str) -> bool {
    tags.iter().any(|(_, own)| own == value)
}

impl ValuesByDelete {
    fn add(&mut self, delete: &Delete, is_wanted: impl Fn(&str) -> bool) {
        let job = delete.place.job;
        for value in values_of(delete) {
            if is_wanted(value) && !self.has(job, value) {
                self.0.entry(job).or_default().insert(value.to_owned());
            }
        }
    }

    fn has(&self, job: JobId, value: &str) -> bool {
        self.0.get(&job).is_some_and(|own| own.contains(value))
    }
}

impl Traces {
    pub fn note(&mut self, seen: &Seen, selection: &Selection, history: &History) {
        // Only an erase reads all that a delete may hide.
        let deletes: &[Delete] = match selection.cause {
            Cause::Erase => &history.deletes,
            Cause::Drop | Cause::Retention => &[],
        };
        let given = match seen {
            Seen::Reading(given) => given,
            Seen::Hidden(_) => return,
            Seen::Reject { reject, .. } => {
                // Later rules may read it, and the delete must then hide it.
                let text = reject.message.as_bytes();
                if !selection.is_mentioned_in(text) {
                    for delete in deletes {
                        self.needed_values
                            .add(delete, |value| mentions(text, value));
                    }
                }
                return;
            }
        };
        let tags = &given.key.tags;
        if given.is_selected(selection) {
            self.erased_corrections.extend(&given.corrections);
            for delete in deletes {
                self.erased_values
                    .add(delete, |value| has_value(tags, value));
            }
            return;
        }
        let time = given.reading.time;
        self.oldest = Some(self.oldest.map_or(time, |oldest| oldest.min(time)));
        // Another dataset's reading counts only if a reprocess may have moved it out of this one.
        let may_have_moved = given.can_move && given.ruled_by > 0;
        if !given.counts && !may_have_moved {
            return;
        }
        if given.deleted.is_some() {
            for delete in deletes.iter().filter(|one| one.hides(&given.key, time)) {
                self.needed_values
                    .add(delete, |value| has_value(tags, value));
            }
        }
        self.kept_corrections.extend(&given.corrections);
        for value in selection.values_in(&given.key.tags) {
            if !self.kept_values.contains(value) {
                self.kept_values.insert(value.to_owned());
            }
        }
        if let Some(job) = given.deleted
            && let Some(delete) = history.deletes.iter().find(|one| one.place.job == job)
            && !delete.filter.takes_tags(&given.key.tags)
        {
            self.followed_deletes.insert(job);
        }
    }

    pub fn note_hidden(&mut self, hidden: &Hidden, history: &History) {
        let mut deletes = history.deletes.iter();
        if let Some(delete) = deletes.find(|one| one.place.job == hidden.delete) {
            self.earlier_values
                .add(delete, |value| has_value(&hidden.tags, value));
        }
    }

    /// The selection's tag values that no reading has any more.
    pub fn gone(&self, selection: &Selection) -> Vec<String> {
        let values = selection.values();
        let gone = values.filter(|value| !self.kept_values.contains(*value));
        gone.map(str::to_owned).collect()
    }

    pub fn clear(&self, selection: &Selection, history: &mut History) {
        let gone = self.gone(selection);
        let is_gone = |value: &str| gone.iter().any(|gone| gone == value);
        history.corrections.retain(|correction| {
            let job = &correction.place.job;
            let key = &correction.key;
            let is_selected = selection.takes(&selection.dataset, key, correction.time)
                || key.tags.iter().any(|(_, value)| is_gone(value));
            // Retention has not read the newer chunks, where other rules may have moved the reading.
            let is_erased = self.erased_corrections.contains(job)
                || (is_selected && selection.cause != Cause::Retention);
            self.kept_corrections.contains(job) || !is_erased
        });
        let last_change = history.rule_changes().pop();
        history.deletes.retain_mut(|delete| {
            // With any change to its filter, a deleted reading could return.
            if self.followed_deletes.contains(&delete.place.job) {
                return true;
            }
            let job = delete.place.job;
            // An earlier delete may hide what these rules do not give, and a rollback would.
            let has_these_rules = Some(delete.place) > last_change;
            let is_spent = |value: &str| {
                has_these_rules
                    && self.erased_values.has(job, value)
                    && !self.needed_values.has(job, value)
            };
            let tags = &mut delete.filter.tags;
            for values in tags.values_mut() {
                values.retain(|value| {
                    self.earlier_values.has(job, value) || !(is_gone(value) || is_spent(value))
                });
            }
            tags.values().all(|values| !values.is_empty())
        });
    }

    /// The deletes of a cleared history that still name a tag value of the selection or of its readings.
    pub fn still_naming(&self, selection: &Selection, history: &History) -> Vec<JobId> {
        let mut jobs = Vec::new();
        for delete in &history.deletes {
            let job = delete.place.job;
            let is_erased = |value: &str| {
                self.erased_values.has(job, value) || selection.values().any(|own| own == value)
            };
            if values_of(delete).any(is_erased) {
                jobs.push(job);
            }
        }
        jobs
    }
}
