//! The doubts that go with a figure.

use std::ops::{BitOr, BitOrAssign};

use serde::{Deserialize, Serialize};

/// What a reader should know about a bucket's figure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Flags(u16);

impl Flags {
    pub const NONE: Flags = Flags(0);
    pub const BACKWARDS: Flags = Flags(1);
    pub const ESTIMATED: Flags = Flags(1 << 1);
    pub const GLITCH: Flags = Flags(1 << 2);
    pub const NO_DURATION: Flags = Flags(1 << 3);
    pub const PROVISIONAL: Flags = Flags(1 << 4);
    pub const REBASED: Flags = Flags(1 << 5);
    pub const REPLACED: Flags = Flags(1 << 6);
    pub const RESET: Flags = Flags(1 << 7);
    pub const ROLLOVER: Flags = Flags(1 << 8);
    pub const SUSPECT: Flags = Flags(1 << 9);

    pub fn has(self, other: Flags) -> bool {
        self.0 & other.0 != 0
    }

    pub(super) fn when(self, condition: bool) -> Flags {
        if condition { self } else { Flags::NONE }
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        [
            "backwards",
            "estimated",
            "glitch",
            "no_duration",
            "provisional",
            "rebased",
            "replaced",
            "reset",
            "rollover",
            "suspect",
        ]
        .into_iter()
        .enumerate()
        .filter_map(move |(bit, name)| (self.0 >> bit & 1 == 1).then_some(name))
    }
}

impl BitOr for Flags {
    type Output = Flags;

    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

impl BitOrAssign for Flags {
    fn bitor_assign(&mut self, other: Flags) {
        self.0 |= other.0;
    }
}
