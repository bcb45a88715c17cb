//! Ordinary situations give the right figure with no settings, or a flag or an error that says why not.

mod answers;
mod brick;
mod caveats;
mod counters;
mod definitions;
mod groups;
mod states;
mod watching;
