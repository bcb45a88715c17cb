//! The words that equipment sends in place of 1 and 0.

const ON: [&str; 14] = [
    "on", "true", "yes", "open", "opened", "active", "running", "run", "enabled", "occupied",
    "detected", "alarm", "wet", "1",
];
const OFF: [&str; 14] = [
    "off",
    "false",
    "no",
    "closed",
    "shut",
    "inactive",
    "stopped",
    "stop",
    "disabled",
    "unoccupied",
    "clear",
    "normal",
    "dry",
    "0",
];
const UNKNOWN: [&str; 2] = ["unavailable", "unknown"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    On,
    Off,
    /// The sender says that it does not know.
    Unknown,
}

impl State {
    /// In any letter case. `None` for any other text.
    pub fn parse(text: &str) -> Option<State> {
        let is_among = |words: &[&str]| {
            words
                .iter()
                .any(|word| word.eq_ignore_ascii_case(text.trim()))
        };
        if is_among(&ON) {
            Some(State::On)
        } else if is_among(&OFF) {
            Some(State::Off)
        } else {
            is_among(&UNKNOWN).then_some(State::Unknown)
        }
    }

    pub fn level(self) -> Option<f64> {
        match self {
            State::On => Some(1.0),
            State::Off => Some(0.0),
            State::Unknown => None,
        }
    }
}
