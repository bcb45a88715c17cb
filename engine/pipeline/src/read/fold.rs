//! Tells the two showings of the repeated autumn hour apart, by the order of a series' rows.
//!
//! Oldest first, the second showing begins where the clock stops rising. Newest first, it ends where
//! the clock stops falling.

use weir_model::time::{DAY, Local, Nanos};

/// Where one series stands.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fold {
    /// The last row's time. Inside the repeated hour, its first showing.
    last: Option<Nanos>,
    inside: Option<Inside>,
}

#[derive(Clone, Copy)]
struct Inside {
    rising: bool,
    second: bool,
}

impl Fold {
    /// `rising` says which way the file runs, for a series that gives no sign of its own.
    pub fn pick(&mut self, local: Local, rising: bool) -> Nanos {
        let before = self.last.replace(local.earliest());
        let Local::Twice(first, second) = local else {
            self.inside = None;
            return local.earliest();
        };
        let inside = match (self.inside, before) {
            (Some(inside), Some(before)) if before.abs_diff(first) < second.abs_diff(first) => {
                let second = if inside.rising {
                    inside.second || first <= before
                } else {
                    inside.second && first < before
                };
                Inside { second, ..inside }
            }
            _ => {
                let rising = match before {
                    Some(before) if before.abs_diff(first) < DAY as u64 => before < first,
                    _ => rising,
                };
                Inside {
                    rising,
                    second: !rising,
                }
            }
        };
        self.inside = Some(inside);
        if inside.second { second } else { first }
    }

    /// Newest first, rows are provisionally put in the second showing. If no first showing follows them,
    /// they belong there instead, as they would in the same file the other way up.
    pub fn is_provisional(&self) -> bool {
        self.inside
            .is_some_and(|inside| !inside.rising && inside.second)
    }
}
