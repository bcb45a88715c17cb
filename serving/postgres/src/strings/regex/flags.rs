//! The letters that change how a pattern is read, given to a function or in `(?i)` at its start.

use super::{invalid, unsupported};
use crate::Result;
use crate::strings::bad_value;

#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub ignores_case: bool,
    /// `.` and `[^x]` do not match a newline.
    pub stops_at_lines: bool,
    /// `^` and `$` match at each line.
    pub anchors_at_lines: bool,
    /// Spaces and `#` comments are skipped.
    pub is_expanded: bool,
    pub is_literal: bool,
}

impl Flags {
    /// Passes over `g`, which is the function's concern.
    pub fn parse(letters: &str) -> Result<Flags> {
        let mut flags = Flags::default();
        for letter in letters.chars().filter(|letter| *letter != 'g') {
            flags.set(letter)?;
        }
        if flags.is_literal && (flags.is_expanded || flags.stops_at_lines || flags.anchors_at_lines)
        {
            return Err(invalid("the flag q does not go with m, n, p, w or x"));
        }
        Ok(flags)
    }

    /// Applies the options at the start of a pattern, and gives the rest of it.
    pub fn read_embedded<'a>(&mut self, pattern: &'a str) -> Result<&'a str> {
        if self.is_literal {
            return Ok(pattern);
        }
        if let Some(rest) = pattern.strip_prefix("***=") {
            self.is_literal = true;
            return Ok(rest);
        }
        let pattern = pattern.strip_prefix("***:").unwrap_or(pattern);
        let options = pattern
            .strip_prefix("(?")
            .filter(|rest| rest.starts_with(char::is_alphabetic));
        let Some((letters, rest)) = options.and_then(|rest| rest.split_once(')')) else {
            return Ok(pattern);
        };
        for letter in letters.chars() {
            self.set(letter).map_err(|_| {
                invalid("invalid embedded option; use c, i, m, n, p, q, s, t, w or x")
            })?;
        }
        Ok(rest)
    }

    fn set(&mut self, letter: char) -> Result<()> {
        match letter {
            'c' | 'i' => self.ignores_case = letter == 'i',
            't' | 'x' => self.is_expanded = letter == 'x',
            'm' | 'n' | 'p' | 's' | 'w' => {
                self.stops_at_lines = matches!(letter, 'm' | 'n' | 'p');
                self.anchors_at_lines = matches!(letter, 'm' | 'n' | 'w');
            }
            'q' => self.is_literal = true,
            'b' | 'e' => {
                return Err(unsupported(
                    "the flags b and e",
                    "write the pattern in the usual syntax",
                ));
            }
            _ => {
                return Err(bad_value(format!(
                    "invalid regular expression option: \"{letter}\""
                )));
            }
        }
        Ok(())
    }
}
