//! A JSON message with its values cut out. Another that has the same bytes around its values has the
//! same tree, and is read by comparing those bytes. Whatever is unusual is left to the full parser.

use crate::read::digits;
use crate::read::literal::Literal;

#[derive(Clone, Copy)]
pub(crate) enum Leaf {
    Null,
    Truth(bool),
    Whole(i64),
    Float(f64),
    /// Where it lies in the message. It has no escapes.
    Text(usize, usize),
}

pub(crate) struct Shape {
    /// What comes before each value.
    prefixes: Vec<Literal>,
    end: Box<[u8]>,
}

impl Shape {
    /// `text` must be valid JSON.
    pub fn of(text: &[u8]) -> Shape {
        let mut prefixes = Vec::new();
        let mut cut = 0;
        let mut at = 0;
        while let Some(first) = text.get(at) {
            let start = at;
            at += 1;
            match first {
                b'"' => {
                    while text[at] != b'"' {
                        at += 1 + usize::from(text[at] == b'\\');
                    }
                    at += 1;
                    if text[at..].trim_ascii_start().starts_with(b":") {
                        continue;
                    }
                }
                b'-' | b'0'..=b'9' | b't' | b'f' | b'n' => {
                    at += text[at..]
                        .iter()
                        .take_while(|byte| !b",]} \t\r\n".contains(byte))
                        .count();
                }
                _ => continue,
            }
            prefixes.push(Literal::new(&text[cut..start]));
            cut = at;
        }
        Shape {
            prefixes,
            end: text[cut..].into(),
        }
    }

    /// Puts the values of `text` in `leaves`, if it has this shape.
    #[inline]
    pub fn read(&self, text: &[u8], leaves: &mut Vec<Leaf>) -> Option<()> {
        let mut rest = text;
        leaves.clear();
        for prefix in &self.prefixes {
            rest = prefix.strip(rest)?;
            let (leaf, length) = match rest.first()? {
                b'"' => {
                    let start = text.len() - rest.len() + 1;
                    let length = plain_text(&rest[1..])?;
                    (Leaf::Text(start, start + length), length + 2)
                }
                b't' if rest.starts_with(b"true") => (Leaf::Truth(true), 4),
                b'f' if rest.starts_with(b"false") => (Leaf::Truth(false), 5),
                b'n' if rest.starts_with(b"null") => (Leaf::Null, 4),
                _ => number(rest)?,
            };
            leaves.push(leaf);
            rest = &rest[length..];
        }
        (*rest == *self.end).then_some(())
    }
}

#[inline]
fn plain_text(quoted: &[u8]) -> Option<usize> {
    let length = quoted
        .iter()
        .position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
    let text = &quoted[..length];
    (quoted[length] == b'"' && (text.is_ascii() || str::from_utf8(text).is_ok())).then_some(length)
}

/// JSON's grammar is narrower than a float parser's: no `01`, `1.`, `.5`, `+1` or `NaN`.
#[inline]
fn number(bytes: &[u8]) -> Option<(Leaf, usize)> {
    let unsigned = bytes.strip_prefix(b"-").unwrap_or(bytes);
    let sign = bytes.len() - unsigned.len();
    if matches!(unsigned, [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    if let Some(short) = digits::short(bytes).filter(|short| bytes[short.length] | 0x20 != b'e') {
        let leaf = if short.whole == short.length {
            Leaf::Whole(short.value as i64)
        } else {
            Leaf::Float(short.value)
        };
        return Some((leaf, short.length));
    }
    let mut rest = unsigned;
    let whole = digits::take_whole(&mut rest);
    match rest {
        _ if rest.len() == unsigned.len() => None,
        [b'.', b'0'..=b'9', ..] | [b'e' | b'E', ..] => {
            let (number, length) = fast_float2::parse_partial::<f64, _>(bytes).ok()?;
            number.is_finite().then_some((Leaf::Float(number), length))
        }
        // Minus zero is a float.
        _ if sign > 0 && whole == 0 => None,
        _ => {
            let whole = i64::try_from(whole).ok()?;
            let signed = if sign == 0 { whole } else { -whole };
            Some((Leaf::Whole(signed), bytes.len() - rest.len()))
        }
    }
}
