//! The use from one accepted reading to the next, and what a reader should know about it.

use super::pace::{Belief, Pace};
use super::{Counter, Register, Replacement, SMALL_FALL};
use crate::curve::Flags;
use crate::time::DAY;

/// A `net` register that `resets` has done so if it is left with this share of its value, or less.
const NEAR_ZERO: f64 = 0.1;

/// Two accepted readings that follow one another, with the values that they are taken to have.
pub(super) struct Step<'a> {
    pub from: Register,
    pub to: Register,
    /// What `from` really showed: less than its value, after a fall that was ignored.
    pub shown: f64,
    /// The readings after `to` in the neighbourhood.
    pub later: &'a [Register],
    /// If `to` is zero or below, the next step in the neighbourhood that leaves its value.
    pub resumes: Option<[Register; 2]>,
    pub pace: &'a Pace,
}

pub(super) struct Use {
    /// `None` where it is not known.
    pub amount: Option<f64>,
    pub flags: Flags,
}

impl Use {
    fn known(amount: f64, flags: Flags) -> Use {
        Use {
            amount: Some(amount),
            flags,
        }
    }

    fn unknown(flags: Flags) -> Use {
        Use {
            amount: None,
            flags,
        }
    }
}

impl Step<'_> {
    #[inline]
    pub fn measure(&self, counter: &Counter) -> Use {
        let Step { from, to, .. } = *self;
        let replaced = counter.replaced(from.time, to.time);
        if !replaced.is_empty() {
            self.across(counter, replaced)
        } else if to.folded || counter.is_plain(from, to) {
            Use::known(to.value - from.value, Flags::NONE)
        } else if counter.net {
            self.net(counter)
        } else if counter.is_dark(from, to) {
            self.dark()
        } else if to.value >= from.value {
            self.rise(counter)
        } else {
            self.fall(counter)
        }
    }

    /// The use over all the meters that were in service between the two readings.
    fn across(&self, counter: &Counter, replacements: &[Replacement]) -> Use {
        let mut legs = Vec::new();
        let mut register = self.from.value;
        for replacement in replacements {
            legs.push((register, replacement.old_final.unwrap_or(register)));
            register = replacement.new_initial;
        }
        legs.push((register, self.to.value));
        let mut used = 0.0;
        let mut flags = Flags::REPLACED;
        for (first, last) in legs {
            let from = Register {
                value: first,
                ..self.from
            };
            let to = Register {
                value: last,
                ..self.to
            };
            // A dropout just before the swap, or a time that is a little off, would book a whole register.
            match self.belief(counter, from, to) {
                Belief::Usual => {}
                Belief::Suspect => flags |= Flags::SUSPECT,
                Belief::Unbelieved => return Use::unknown(Flags::REPLACED | Flags::REBASED),
            }
            used += last - first;
        }
        Use::known(used, flags)
    }

    /// Of what one meter passed, on one side of a replacement.
    fn belief(&self, counter: &Counter, from: Register, to: Register) -> Belief {
        if from.value == to.value || counter.is_plain(from, to) {
            return Belief::Usual;
        }
        let fall = from.value - to.value;
        if !counter.net && fall > 0.0 {
            // A reading that was noted by hand may be rounded down.
            let is_rounded = fall <= (SMALL_FALL * from.value).max(1.0);
            return if is_rounded {
                Belief::Usual
            } else {
                Belief::Unbelieved
            };
        }
        if !counter.net && counter.max_rate.is_some() {
            return Belief::Unbelieved;
        }
        self.pace.judge(from, to)
    }

    fn by_belief(&self, belief: Belief) -> Use {
        let change = self.to.value - self.from.value;
        match belief {
            Belief::Usual => Use::known(change, Flags::NONE),
            Belief::Suspect => Use::known(change, Flags::SUSPECT),
            Belief::Unbelieved => {
                let goes_on = self.later.iter().any(|later| later.value != self.to.value);
                let is_newest = self.later.len() < Counter::WINDOW_READINGS || self.is_recent();
                if is_newest && !goes_on {
                    Use::unknown(Flags::PROVISIONAL)
                } else {
                    Use::unknown(Flags::REBASED)
                }
            }
        }
    }

    /// Whether the newest reading is under a day later.
    fn is_recent(&self) -> bool {
        let newest = self.later.last().unwrap_or(&self.to);
        newest.time.saturating_sub(self.to.time) < DAY
    }

    /// Only a meter that then counts up from zero is known to have stood still.
    fn dark(&self) -> Use {
        let counts_up = self.resumes.is_some_and(|[from, to]| {
            from.value == 0.0 && to.value > 0.0 && self.pace.judge(from, to) == Belief::Usual
        });
        Use::known(0.0, Flags::SUSPECT.when(!counts_up))
    }

    fn rise(&self, counter: &Counter) -> Use {
        let leaves_marker = self.from.value < 0.0 && self.to.value >= 0.0;
        if leaves_marker || counter.max_rate.is_some() {
            return self.by_belief(Belief::Unbelieved);
        }
        self.by_belief(self.pace.judge(self.from, self.to))
    }

    fn fall(&self, counter: &Counter) -> Use {
        let Step { from, to, .. } = *self;
        if to.value >= self.shown {
            // An ignored fall has outlasted the window. Taking it back keeps the total that of the register.
            return Use::known(to.value - from.value, Flags::GLITCH);
        }
        let zero = Register { value: 0.0, ..from };
        let is_reachable = match counter.max_rate {
            Some(_) => counter.rises(zero, to),
            None => to.value >= 0.0 && self.pace.judge(zero, to) != Belief::Unbelieved,
        };
        if counter.resets && is_reachable {
            return Use::known(to.value, Flags::RESET);
        }
        let provisional = Flags::PROVISIONAL.when(self.is_recent());
        match counter.turnover(from.value, to.value) {
            Some(amount) => Use::known(amount, Flags::ROLLOVER | provisional),
            None if counter.max_rate.is_some() && is_reachable => {
                Use::known(to.value, Flags::RESET | provisional)
            }
            None => Use::unknown(Flags::REBASED | provisional),
        }
    }

    /// A net register runs both ways, and can turn over in either.
    fn net(&self, counter: &Counter) -> Use {
        let Step { from, to, .. } = *self;
        if counter.resets && to.value.abs() <= NEAR_ZERO * from.value.abs() {
            return Use::known(to.value, Flags::RESET);
        }
        if let Some(amount) = counter.turnover(from.value, to.value) {
            return Use::known(amount, Flags::ROLLOVER);
        }
        if let Some(amount) = counter.turnover(to.value, from.value) {
            return Use::known(-amount, Flags::ROLLOVER);
        }
        self.by_belief(self.pace.judge(from, to))
    }
}
