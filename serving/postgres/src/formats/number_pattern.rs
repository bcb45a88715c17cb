//! Compiles a pattern for numbers, such as `FM9,990.00`.

use super::tokens::{Case, Keyword, Tokens, unsupported};
use crate::{Error, Result, State};

/// Past these, PostgreSQL's own limits change its answers.
const MAX_DIGITS: usize = 300;
pub(super) const MAX_SHIFT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Part {
    Digit,
    Point,
    Group,
    /// A space, in the C locale.
    Currency,
    Minus,
    Plus,
    Sign,
    Ordinal(Case),
    Literal(char),
}

/// The sign that moves with the digits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Anchor {
    /// A minus or a space.
    #[default]
    Plain,
    Leading,
    Trailing,
    Brackets,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Notation {
    #[default]
    Positional,
    Scientific,
    Roman(Case),
}

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Part(Part),
    Zero,
    Ordinal,
    Anchored,
    Brackets,
    Compact,
    Shift,
    Scientific,
    Roman,
    Ignored,
}

/// A keyword comes before those that it starts with.
const KEYWORDS: &[(&str, Word)] = &[
    ("9", Word::Part(Part::Digit)),
    ("0", Word::Zero),
    (".", Word::Part(Part::Point)),
    (",", Word::Part(Part::Group)),
    ("B", Word::Ignored),
    ("C", Word::Ignored),
    ("D", Word::Part(Part::Point)),
    ("EEEE", Word::Scientific),
    ("FM", Word::Compact),
    ("G", Word::Part(Part::Group)),
    ("L", Word::Part(Part::Currency)),
    ("MI", Word::Part(Part::Minus)),
    ("PL", Word::Part(Part::Plus)),
    ("PR", Word::Brackets),
    ("RN", Word::Roman),
    ("SG", Word::Part(Part::Sign)),
    ("SP", Word::Ignored),
    ("S", Word::Anchored),
    ("TH", Word::Ordinal),
    ("V", Word::Shift),
];

#[derive(Default)]
pub(super) struct NumberPattern {
    pub parts: Vec<Part>,
    /// The digits before the point, with those of the shift.
    pub whole: usize,
    pub fraction: usize,
    /// The digits after `V`.
    pub shift: Option<usize>,
    /// From this digit on, the whole part is padded with zeros.
    pub first_zero: Option<usize>,
    /// The digits of the fraction that even `FM` keeps.
    pub kept_fraction: usize,
    pub has_point: bool,
    /// `FM`
    pub is_compact: bool,
    pub anchor: Anchor,
    pub notation: Notation,
}

impl NumberPattern {
    pub fn compile(source: &str) -> Result<NumberPattern> {
        let mut tokens = Tokens::new(source)?;
        let mut pattern = NumberPattern::default();
        let mut words = Vec::new();
        while !tokens.rest.is_empty() {
            if let Some(keyword) = tokens.keyword(KEYWORDS) {
                pattern.add(&keyword)?;
                words.push(keyword.meaning);
            } else if let Some(text) = tokens.quoted() {
                pattern.parts.extend(text.chars().map(Part::Literal));
            } else {
                pattern.parts.extend(tokens.literal().map(Part::Literal));
            }
        }
        if pattern.anchor == Anchor::Trailing && pattern.shift > Some(0) {
            pattern.anchor = Anchor::Leading;
        }
        if !source.is_empty() {
            pattern.check(&words)?;
        }
        Ok(pattern)
    }

    pub fn has(&self, wanted: &[Part]) -> bool {
        self.parts.iter().any(|part| wanted.contains(part))
    }

    fn add(&mut self, keyword: &Keyword<Word>) -> Result<()> {
        if self.notation == Notation::Scientific {
            return Err(mistake("\"EEEE\" must be the last pattern used"));
        }
        match keyword.meaning {
            Word::Part(Part::Digit) => self.add_digit(false)?,
            Word::Zero => self.add_digit(true)?,
            Word::Part(Part::Point) if self.has_point => {
                return Err(mistake("multiple decimal points"));
            }
            Word::Part(Part::Point) if self.ends_with_group() => {
                return Err(mistake("a group separator needs a digit before the point"));
            }
            Word::Part(part) => {
                self.has_point |= part == Part::Point;
                self.parts.push(part);
            }
            Word::Ordinal => self.parts.push(Part::Ordinal(keyword.case)),
            Word::Anchored | Word::Brackets if self.anchor != Anchor::Plain => {
                return Err(mistake("cannot use \"S\" or \"PR\" twice, or together"));
            }
            Word::Anchored => self.anchor = Anchor::Trailing,
            Word::Brackets => self.anchor = Anchor::Brackets,
            Word::Compact => self.is_compact = true,
            Word::Shift => self.shift = self.shift.or(Some(0)),
            Word::Scientific => self.notation = Notation::Scientific,
            Word::Roman => self.notation = Notation::Roman(keyword.case),
            Word::Ignored => {}
        }
        Ok(())
    }

    fn ends_with_group(&self) -> bool {
        let mut parts = self.parts.iter();
        parts.rfind(|part| matches!(part, Part::Digit | Part::Group)) == Some(&Part::Group)
    }

    fn add_digit(&mut self, is_zero: bool) -> Result<()> {
        if self.anchor == Anchor::Brackets {
            return Err(mistake("digits must be ahead of \"PR\""));
        }
        self.parts.push(Part::Digit);
        if self.has_point {
            self.fraction += 1;
            if is_zero {
                self.kept_fraction = self.fraction;
            }
            return Ok(());
        }
        if let Some(shift) = &mut self.shift {
            if is_zero {
                return Err(unsupported("write the digits after \"V\" as 9, not as 0"));
            }
            *shift += 1;
        }
        if is_zero && self.first_zero.is_none() {
            self.first_zero = Some(self.whole);
        }
        if self.anchor == Anchor::Trailing {
            self.anchor = Anchor::Leading;
        }
        self.whole += 1;
        Ok(())
    }

    fn check(&self, words: &[Word]) -> Result<()> {
        let digits = self.whole + self.fraction;
        if digits > MAX_DIGITS || self.shift > Some(MAX_SHIFT) {
            return Err(unsupported(format!(
                "a pattern has at most {MAX_DIGITS} digits, and {MAX_SHIFT} after \"V\""
            )));
        }
        let only = |allowed: &[Word]| words.iter().all(|word| allowed.contains(word));
        let [digit, point] = [Part::Digit, Part::Point].map(Word::Part);
        let has_signs = self.has(&[Part::Minus, Part::Plus, Part::Sign]);
        let problem = match self.notation {
            Notation::Scientific if only(&[digit, Word::Zero, point, Word::Scientific]) => {
                return Ok(());
            }
            Notation::Scientific => "\"EEEE\" goes only with digits and a decimal point",
            Notation::Roman(_)
                if self.parts.is_empty()
                    && matches!(words, [Word::Roman] | [Word::Compact, Word::Roman]) =>
            {
                return Ok(());
            }
            Notation::Roman(_) => "\"RN\" goes only with \"FM\"",
            _ if digits == 0 => "a pattern for a number needs a digit, 9 or 0",
            _ if self.has_point && self.shift.is_some() => {
                "cannot use \"V\" and decimal point together"
            }
            _ if self.has_point && self.fraction == 0 => {
                "a decimal point, \".\" or \"D\", needs a digit after it"
            }
            _ if has_signs && self.anchor != Anchor::Plain => {
                "cannot use \"S\" or \"PR\" together with \"PL\", \"MI\" or \"SG\""
            }
            _ => return Ok(()),
        };
        Err(mistake(problem))
    }
}

fn mistake(problem: &str) -> Error {
    let message = format!("{problem}; put plain text in double quotes, as in '990.0 \"degrees\"'");
    Error::new(State::BadNumberPattern, message)
}
