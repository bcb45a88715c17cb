//! The series that a query selects and cannot use. The first few are named, and the rest counted.

use std::fmt::Display;

use super::select::Member;

const MOST_NAMED: usize = 5;

#[derive(Default)]
pub struct LeftOut {
    pub named: Vec<Omission>,
    pub unnamed: usize,
}

pub struct Omission {
    pub series: String,
    pub reason: String,
}

impl LeftOut {
    pub fn add(&mut self, series: impl Display, reason: impl Display) {
        if self.named.len() == MOST_NAMED {
            self.unnamed += 1;
            return;
        }
        let series = series.to_string();
        // A meter that has moved is a member of two groups.
        if self.named.iter().all(|other| other.series != series) {
            let reason = reason.to_string();
            self.named.push(Omission { series, reason });
        }
    }

    pub(super) fn add_member(&mut self, member: &Member, reason: impl Display) {
        let key = &member.series.key;
        self.add(
            format_args!("{}.{}{}", member.dataset, key.field, key.tags),
            reason,
        );
    }
}
