//! Whether a series of numbers is a state or a level. A declared kind decides. Without one, it is a
//! state for as long as it has only ever been 0 or 1.

use weir_catalog::Kind;
use weir_model::summary::Stats;
use weir_model::time::{Nanos, Span};
use weir_store::scan::Part;

use crate::error::Result;
use crate::series::Member;
use crate::snapshot::{Snapshot, Wanted};

#[derive(Clone, Copy)]
pub(super) struct Sampling {
    /// The steps that end by then give the value that held, and later ones the mean of a sample.
    pub held_until: Nanos,
    /// Whether nothing that is declared says what becomes of that sample in a silence.
    pub judges_silences: bool,
}

impl Sampling {
    pub const STEP: Sampling = Sampling {
        held_until: Nanos::MAX,
        judges_silences: false,
    };

    pub fn of(snapshot: &Snapshot, member: &Member) -> Result<Sampling> {
        let Member {
            dataset, series, ..
        } = member;
        if snapshot.kind_of(dataset, series) == Kind::Step {
            return Ok(Sampling::STEP);
        }
        let settings = snapshot.hot.catalog.settings(dataset, &series.key);
        let is_level = settings.kind.is_some() || snapshot.unit_of(dataset, &series.key).is_some();
        let wanted = Wanted {
            during: None,
            ..member.wanted(None)
        };
        Ok(Sampling {
            held_until: if is_level {
                Nanos::MIN
            } else {
                first_other_value(snapshot, wanted)?
            },
            judges_silences: settings.kind.is_none() && settings.max_gap.is_none(),
        })
    }

    pub fn is_step(&self) -> bool {
        self.held_until == Nanos::MAX
    }
}

/// The time of the first reading that is neither 0 nor 1, or else the end of time.
fn first_other_value(snapshot: &Snapshot, wanted: Wanted) -> Result<Nanos> {
    let mut scan = snapshot.scan(wanted, Span::ALL)?;
    while let Some(part) = scan.next_part()? {
        if matches!(&part, Part::Stored(stored) if has_only_bits(&stored.stats())) {
            continue;
        }
        let slice = part.load()?;
        let is_other = |value: f64| !is_bit(value);
        for index in slice.range {
            if slice.readings.usable(index).is_some_and(is_other) {
                return Ok(slice.readings.times()[index]);
            }
        }
    }
    Ok(Nanos::MAX)
}

fn is_bit(value: f64) -> bool {
    value == 0.0 || value == 1.0
}

/// Between 0 and 1, only those two are their own squares.
fn has_only_bits(stats: &Stats) -> bool {
    let squares = stats.m2 + stats.sum * stats.sum / stats.count as f64;
    is_bit(stats.min) && is_bit(stats.max) && (stats.sum - squares).abs() < 1e-9
}
