//! Reads PostgreSQL's syntax of regular expressions. What needs backtracking is refused.

use std::rc::Rc;
use std::sync::LazyLock;

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use super::flags::Flags;
use super::tree::{Greed, Look, Node, Quantifier};
use super::{invalid, too_complex, unsupported};
use crate::Result;
use crate::strings::letters::{ALPHANUMERIC, class, is_in, lower, upper};

const MAX_PATTERN_BYTES: usize = 100_000;
const MAX_DEPTH: usize = 50;
const MAX_REPEATS: u32 = 255;
/// Of characters, in all of a pattern's classes. `\w` alone has several hundred.
const MAX_RANGES: usize = 200_000;

/// Spaces that forbid a line break are not among these.
const SPACE: &str =
    r"\t-\r\x20\x{1680}\x{2000}-\x{2006}\x{2008}-\x{200A}\x{2028}\x{2029}\x{205F}\x{3000}";
const UNPRINTABLE: &str = r"\p{Cc}\p{Cn}\p{Zl}\p{Zp}";

const LOOKS: [(&str, Look); 8] = [
    (r"\A", Look::TextStart),
    (r"\Z", Look::TextEnd),
    (r"\m", Look::WordStart),
    (r"\M", Look::WordEnd),
    (r"\y", Look::WordEdge),
    (r"\Y", Look::NotWordEdge),
    ("[[:<:]]", Look::WordStart),
    ("[[:>:]]", Look::WordEnd),
];

/// Gives the tree, and how many groups capture.
pub fn parse(pattern: &str, mut flags: Flags) -> Result<(Node, usize)> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(too_complex());
    }
    let rest = flags.read_embedded(pattern)?;
    let mut parser = Parser {
        rest,
        flags,
        groups: 0,
        ranges: 0,
    };
    if flags.is_literal {
        let letters = rest
            .chars()
            .map(|letter| Node::Letter(Rc::new(parser.cases(letter))));
        return Ok((Node::Sequence(letters.collect()), 0));
    }
    let node = parser.choice(0)?;
    if !parser.rest.is_empty() {
        return Err(invalid("parentheses () not balanced"));
    }
    Ok((node, parser.groups))
}

/// What an escape, or one item in brackets, stands for.
enum Member {
    One(char),
    Class(ClassUnicode),
}

struct Parser<'a> {
    rest: &'a str,
    flags: Flags,
    groups: usize,
    ranges: usize,
}

impl Parser<'_> {
    fn eat(&mut self, start: &str) -> bool {
        let rest = self.rest.strip_prefix(start);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn letter(&mut self) -> Option<char> {
        let letter = self.rest.chars().next()?;
        self.rest = &self.rest[letter.len_utf8()..];
        Some(letter)
    }

    /// Reads at least `min` digits, and no more than `max`.
    fn number(&mut self, radix: u32, min: usize, max: usize) -> Option<u32> {
        let digits = self
            .rest
            .chars()
            .take(max)
            .take_while(|letter| letter.is_digit(radix));
        let (digits, rest) = self.rest.split_at(digits.count());
        self.rest = rest;
        u32::from_str_radix(digits, radix)
            .ok()
            .filter(|_| digits.len() >= min)
    }

    fn skip_comments(&mut self) {
        static SPACES: LazyLock<ClassUnicode> = LazyLock::new(|| class(SPACE));
        if !self.flags.is_expanded {
            return;
        }
        loop {
            self.rest = self
                .rest
                .trim_start_matches(|letter: char| is_in(&SPACES, letter));
            if !self.eat("#") {
                return;
            }
            self.rest = self.rest.trim_start_matches(|letter: char| letter != '\n');
        }
    }

    fn choice(&mut self, depth: usize) -> Result<Node> {
        if depth > MAX_DEPTH {
            return Err(too_complex());
        }
        let mut branches = vec![self.sequence(depth)?];
        while self.eat("|") {
            branches.push(self.sequence(depth)?);
        }
        if branches.len() == 1 {
            return Ok(branches.remove(0));
        }
        Ok(Node::Choice(branches))
    }

    fn sequence(&mut self, depth: usize) -> Result<Node> {
        let mut nodes = Vec::new();
        loop {
            self.skip_comments();
            if self.rest.is_empty() || self.rest.starts_with(['|', ')']) {
                return Ok(Node::Sequence(nodes));
            }
            if let Some(look) = self.look() {
                nodes.push(Node::Look(look));
                continue;
            }
            let atom = self.atom(depth)?;
            match self.quantifier()? {
                None => nodes.push(atom),
                Some(Quantifier { max: Some(0), .. }) => {}
                Some(quantifier) => nodes.push(Node::Repeat(Rc::new(atom), quantifier)),
            }
        }
    }

    fn look(&mut self) -> Option<Look> {
        let anchors = if self.flags.anchors_at_lines {
            [("^", Look::LineStart), ("$", Look::LineEnd)]
        } else {
            [("^", Look::TextStart), ("$", Look::TextEnd)]
        };
        let found = anchors
            .into_iter()
            .chain(LOOKS)
            .find(|(written, _)| self.eat(written));
        found.map(|(_, look)| look)
    }

    fn atom(&mut self, depth: usize) -> Result<Node> {
        if self.quantifier()?.is_some() {
            return Err(invalid("quantifier operand invalid"));
        }
        let class = match self.letter() {
            Some('(') => return self.group(depth),
            Some('.') => self.negated(ClassUnicode::empty()),
            Some('[') => self.brackets()?,
            Some('\\') => match self.escape()? {
                Member::One(letter) => self.cases(letter),
                Member::Class(class) => class,
            },
            Some(letter) => self.cases(letter),
            None => unreachable!("a sequence stops at the end"),
        };
        self.spend(class.ranges().len())?;
        Ok(Node::Letter(Rc::new(class)))
    }

    fn group(&mut self, depth: usize) -> Result<Node> {
        if ["?=", "?!", "?<=", "?<!"]
            .iter()
            .any(|start| self.eat(start))
        {
            return Err(unsupported(
                "lookahead and lookbehind",
                "capture the wanted part in a group, or add a second condition",
            ));
        }
        if self.eat("?#") {
            return Err(unsupported("(?#...) comments", "use the flag x and #"));
        }
        let captures = !self.eat("?:");
        self.groups += usize::from(captures);
        let number = self.groups;
        let inside = self.choice(depth + 1)?;
        if !self.eat(")") {
            return Err(invalid("parentheses () not balanced"));
        }
        Ok(if captures {
            Node::Group(Rc::new(inside), number)
        } else {
            inside
        })
    }

    fn quantifier(&mut self) -> Result<Option<Quantifier>> {
        self.skip_comments();
        let before = self.rest;
        let (min, max, is_fixed) = match self.letter() {
            Some('*') => (0, None, false),
            Some('+') => (1, None, false),
            Some('?') => (0, Some(1), false),
            Some('{') if self.has_count() => {
                let min = self.count()?;
                let is_fixed = !self.eat(",");
                let max = if is_fixed {
                    Some(min)
                } else if self.has_count() {
                    Some(self.count()?)
                } else {
                    None
                };
                if !self.eat("}") || max.is_some_and(|max| max < min) {
                    return Err(invalid(
                        "invalid repetition count(s); write {m}, {m,} or {m,n}",
                    ));
                }
                (min, max, is_fixed)
            }
            _ => {
                self.rest = before;
                return Ok(None);
            }
        };
        let greed = if self.eat("?") {
            Greed::Shortest
        } else {
            Greed::Longest
        };
        Ok(Some(Quantifier {
            min,
            max,
            greed: (!is_fixed).then_some(greed),
        }))
    }

    fn has_count(&mut self) -> bool {
        self.skip_comments();
        self.rest
            .starts_with(|letter: char| letter.is_ascii_digit())
    }

    fn count(&mut self) -> Result<u32> {
        let count = self
            .number(10, 1, usize::MAX)
            .filter(|count| *count <= MAX_REPEATS);
        self.skip_comments();
        count.ok_or_else(|| {
            invalid(&format!(
                "invalid repetition count(s); the most is {MAX_REPEATS}"
            ))
        })
    }

    fn escape(&mut self) -> Result<Member> {
        let bad_escape = || invalid("invalid escape \\ sequence");
        let letter = self.letter().ok_or_else(bad_escape)?;
        let code = match letter {
            'd' | 'D' | 's' | 'S' | 'w' | 'W' => {
                let mut class = self.named(match letter {
                    'd' | 'D' => "digit",
                    's' | 'S' => "space",
                    _ => "word",
                })?;
                if letter.is_ascii_uppercase() {
                    class.negate();
                }
                return Ok(Member::Class(class));
            }
            '0'..='9' => {
                return Err(unsupported(
                    "back-references and octal escapes",
                    "compare the groups of regexp_match, or write \\xhh",
                ));
            }
            'a' => Some(7),
            'b' => Some(8),
            't' => Some(9),
            'n' => Some(10),
            'v' => Some(11),
            'f' => Some(12),
            'r' => Some(13),
            'e' => Some(27),
            'B' => Some('\\'.into()),
            'c' => self.letter().map(|control| u32::from(control) & 31),
            'u' => self.number(16, 4, 4),
            'U' => self.number(16, 8, 8),
            'x' => self.number(16, 1, 255),
            _ if letter.is_ascii_alphabetic() => None,
            _ => Some(letter.into()),
        };
        code.and_then(char::from_u32)
            .map(Member::One)
            .ok_or_else(bad_escape)
    }

    fn brackets(&mut self) -> Result<ClassUnicode> {
        let is_negated = self.eat("^");
        let mut ranges = Vec::new();
        while ranges.is_empty() || !self.eat("]") {
            if !ranges.is_empty() && self.has_range_dash() {
                return Err(invalid("invalid character range"));
            }
            let members = match self.member()? {
                Member::One(first) if self.has_range_dash() => self.range(first)?,
                Member::One(letter) => self.cases(letter),
                Member::Class(class) => class,
            };
            self.spend(members.ranges().len())?;
            ranges.extend_from_slice(members.ranges());
        }
        let class = ClassUnicode::new(ranges);
        Ok(if is_negated {
            self.negated(class)
        } else {
            class
        })
    }

    fn has_range_dash(&self) -> bool {
        self.rest.starts_with('-') && !self.rest.starts_with("-]")
    }

    fn member(&mut self) -> Result<Member> {
        let unbalanced = || invalid("brackets [] not balanced");
        if self.eat("[.") || self.eat("[=") {
            return Err(unsupported("[.x.] and [=x=]", "write the character itself"));
        }
        if self.eat("[:") {
            let (name, rest) = self.rest.split_once(":]").ok_or_else(unbalanced)?;
            self.rest = rest;
            return self.named(name).map(Member::Class);
        }
        match self.letter().ok_or_else(unbalanced)? {
            '\\' => self.escape(),
            letter => Ok(Member::One(letter)),
        }
    }

    fn range(&mut self, first: char) -> Result<ClassUnicode> {
        self.eat("-");
        let last = match self.member()? {
            Member::One(last) if first <= last => last,
            _ => return Err(invalid("invalid character range")),
        };
        let mut ranges = vec![ClassUnicodeRange::new(first, last)];
        if self.flags.ignores_case {
            self.spend(last as usize - first as usize)?;
            let cases = (first..=last).flat_map(|letter| [lower(letter), upper(letter)]);
            ranges.extend(
                cases
                    .filter(|case| !(first..=last).contains(case))
                    .map(only),
            );
        }
        Ok(ClassUnicode::new(ranges))
    }

    fn named(&self, name: &str) -> Result<ClassUnicode> {
        Ok(match name {
            "upper" | "lower" if self.flags.ignores_case => return self.named("alpha"),
            "upper" => class(r"\p{Uppercase}\p{Lt}"),
            "lower" => class(r"\p{Lowercase}\x{1C5}\x{1C8}\x{1CB}\x{1F2}"),
            "alpha" => class(&format!("{ALPHANUMERIC}--0-9")),
            "alnum" => class(ALPHANUMERIC),
            "word" => class(&format!("{ALPHANUMERIC}_")),
            "digit" => class("0-9"),
            "xdigit" => class("0-9A-Fa-f"),
            "space" => class(SPACE),
            "blank" => class(r"\t\x20"),
            "cntrl" => class(r"\p{Cc}"),
            "ascii" => class(r"\x00-\x7F"),
            "print" => class(&format!("^{UNPRINTABLE}")),
            "graph" => class(&format!("^{UNPRINTABLE}{SPACE}")),
            "punct" => class(&format!("^{UNPRINTABLE}{SPACE}{ALPHANUMERIC}")),
            _ => return Err(invalid("invalid character class")),
        })
    }

    fn cases(&self, letter: char) -> ClassUnicode {
        if self.flags.ignores_case {
            return ClassUnicode::new([only(lower(letter)), only(upper(letter))]);
        }
        ClassUnicode::new([only(letter)])
    }

    fn negated(&self, mut class: ClassUnicode) -> ClassUnicode {
        if self.flags.stops_at_lines {
            class.push(only('\n'));
        }
        class.negate();
        class
    }

    fn spend(&mut self, ranges: usize) -> Result<()> {
        self.ranges += ranges;
        if self.ranges > MAX_RANGES {
            return Err(too_complex());
        }
        Ok(())
    }
}

fn only(letter: char) -> ClassUnicodeRange {
    ClassUnicodeRange::new(letter, letter)
}
