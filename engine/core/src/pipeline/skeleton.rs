//! A JSON message with its values cut out. Another that has the same bytes around its values has the
//! same tree, and is read by comparing those bytes. Whatever is unusual is left to the full parser.

use super::digits;
use super::literal::Literal;

#[derive(Clone, Copy)]
pub(super) enum Leaf {
    Null,
    Truth(bool),
    Whole(i64),
    Float(f64),
    /// Where it lies in the message. It has no escapes.
    Text(usize, usize),
}

pub(super) struct Skeleton {
    /// What comes before each value.
    bones: Vec<Literal>,
    end: Box<[u8]>,
}

impl Skeleton {
    /// `text` must be valid JSON.
    pub fn of(text: &[u8]) -> Skeleton {
        let (mut bones, mut cut, mut at) = (Vec::new(), 0, 0);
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
                    at += text[at..].iter().take_while(|byte| !b",]} \t\r\n".contains(byte)).count();
                }
                _ => continue,
            }
            bones.push(Literal::new(&text[cut..start]));
            cut = at;
        }
        Skeleton { bones, end: text[cut..].into() }
    }

    /// Puts the values of `text` in `leaves`, if it has this skeleton.
    #[inline]
    pub fn read(&self, text: &[u8], leaves: &mut Vec<Leaf>) -> Option<()> {
        let mut rest = text;
        leaves.clear();
        for bone in &self.bones {
            rest = bone.strip(rest)?;
            let (leaf, length) = match rest.first()? {
                b'"' => {
                    let (start, length) = (text.len() - rest.len() + 1, plain_text(&rest[1..])?);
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
    let length = quoted.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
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
        let whole = short.whole == short.length;
        return Some((
            if whole { Leaf::Whole(short.value as i64) } else { Leaf::Float(short.value) },
            short.length,
        ));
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
        _ => i64::try_from(whole)
            .ok()
            .filter(|whole| sign == 0 || *whole > 0)
            .map(|whole| (Leaf::Whole(if sign == 0 { whole } else { -whole }), bytes.len() - rest.len())),
    }
}
