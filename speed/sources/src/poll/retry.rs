//! How long a poll waits after a fault. The less often it is meant to ask, the less often it tries.

use weir_catalog::Rounds;
use weir_model::time::{DAY, HOUR, Nanos, SECOND};

/// The faults since a page was last stored.
#[derive(Default)]
pub(crate) struct Retries {
    faults: u32,
    refusals: u32,
}

impl Retries {
    /// Counts a fault, and gives the wait after it.
    pub fn after_fault(&mut self, period: Nanos) -> Nanos {
        let first = (period / 7200).max(SECOND / 2);
        let longest = (period / 8).clamp(30 * SECOND, 6 * HOUR);
        let wait = first.saturating_mul(2_i64.saturating_pow(self.faults));
        self.faults = self.faults.saturating_add(1);
        wait.min(longest)
    }

    /// The same for credentials that were refused. A few wrong passwords in a row may lock an account.
    pub fn after_refusal(&mut self, period: Nanos) -> Nanos {
        let first = period.saturating_mul(5).clamp(5 * SECOND, HOUR);
        let longest = period.clamp(6 * HOUR, DAY);
        let wait = first.saturating_mul(4_i64.saturating_pow(self.refusals));
        self.refusals = self.refusals.saturating_add(1);
        wait.min(longest)
    }
}

/// The time between the next two rounds. A poll that asks once counts as hourly.
pub(crate) fn period(rounds: Rounds, now: Nanos) -> Nanos {
    let next = rounds.due_after(now);
    let after = next.and_then(|next| rounds.due_after(next));
    next.zip(after).map_or(HOUR, |(next, after)| after - next)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(after: fn(&mut Retries, Nanos) -> Nanos, period: Nanos) -> Vec<i64> {
        let mut retries = Retries::default();
        Vec::from_iter((0..100).map(|_| after(&mut retries, period) / SECOND))
    }

    #[test]
    fn waits_are_in_proportion_to_the_schedule() {
        let daily = seconds(Retries::after_fault, DAY);
        assert_eq!((&daily[..4], daily[99]), (&[12, 24, 48, 96][..], 3 * 3600));
        let often = seconds(Retries::after_fault, SECOND);
        assert_eq!((&often[..4], often[99]), (&[0, 1, 2, 4][..], 30));
    }

    #[test]
    fn refused_credentials_are_seldom_tried_again() {
        let daily = seconds(Retries::after_refusal, DAY);
        assert_eq!(daily[..4], [1, 4, 16, 24].map(|hours| hours * 3600));
        let often = seconds(Retries::after_refusal, 60 * SECOND);
        assert_eq!(
            often[..5],
            [5, 20, 80, 320, 360].map(|minutes| minutes * 60)
        );
    }
}
