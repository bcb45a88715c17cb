//! When a source that works in rounds begins the next.

use chrono::DateTime;
use croner::Cron;
use weir_model::time::{Nanos, SECOND, Zone, parse_zone};

use crate::error::{Checked, Locate, PollError};
use crate::harvest::{check_duration, duration_or};

/// With neither `every` nor `cron`, there is one round.
#[derive(Clone, Copy)]
pub struct Rounds<'a> {
    pub(crate) every: &'a Option<String>,
    pub(crate) cron: &'a Option<String>,
    pub(crate) timezone: &'a Option<String>,
}

impl Rounds<'_> {
    pub fn zone(self) -> Option<Zone> {
        parse_zone(self.timezone.as_deref()?).ok()
    }

    /// When the round after one that began at `last` is due, if ever.
    pub fn due_after(self, last: Nanos) -> Option<Nanos> {
        let Some(cron) = self.cron else {
            return self
                .every
                .as_ref()
                .map(|_| last.saturating_add(duration_or(self.every, "")));
        };
        let last = DateTime::from_timestamp_nanos(last - last.rem_euclid(SECOND))
            .with_timezone(&self.zone().unwrap_or(Zone::UTC));
        cron.parse::<Cron>()
            .ok()?
            .find_next_occurrence(&last, false)
            .ok()?
            .timestamp_nanos_opt()
    }

    pub(crate) fn check(self) -> Checked {
        check_duration("every", self.every)?;
        if let Some(name) = self.timezone {
            parse_zone(name).at(&["timezone"])?;
        }
        if self.cron.is_some() && (self.every.is_some() || self.due_after(0).is_none()) {
            return Err(PollError::Cron.into());
        }
        Ok(())
    }
}
