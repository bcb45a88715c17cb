//! The syntax of InfluxDB line protocol: `measurement,tag=value field=1.5,count=3i 1700000000`.
//!
//! Each function takes one part off the front of the bytes that remain.

use std::borrow::Cow;

use super::digits;
use crate::reading::Value;
use crate::suggest::excerpt;

pub(super) type Pairs<'a> = Vec<(Cow<'a, str>, Cow<'a, str>)>;

const NAME_ESCAPES: &[u8] = b", =\\";

fn unescape<'a>(raw: &'a [u8], escapable: &[u8]) -> Result<Cow<'a, str>, String> {
    let text = str::from_utf8(raw).map_err(|_| format!("{:?} is not UTF-8; send UTF-8", excerpt(raw, 64)))?;
    if !raw.contains(&b'\\') {
        return Ok(Cow::Borrowed(text));
    }
    let (mut plain, mut letters) = (String::with_capacity(text.len()), text.chars().peekable());
    while let Some(letter) = letters.next() {
        let escaped =
            letters.next_if(|next| letter == '\\' && next.is_ascii() && escapable.contains(&(*next as u8)));
        plain.push(escaped.unwrap_or(letter));
    }
    Ok(Cow::Owned(plain))
}

/// How many bytes come before the first unescaped `stop`, the end of the line or the end.
#[inline]
fn length_before(bytes: &[u8], stop: u8) -> usize {
    let mut at = 0;
    while let Some(found) = memchr::memchr3(stop, b'\\', b'\n', &bytes[at..]) {
        at += found;
        if bytes[at] != b'\\' {
            return at;
        }
        at += if bytes.get(at + 1).is_some_and(|next| *next != b'\n') { 2 } else { 1 };
    }
    bytes.len()
}

/// The first line of `rest`, without its line break.
pub(super) fn first_line(rest: &[u8]) -> &[u8] {
    &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())]
}

/// Passes blank lines and comments, counting them. Says whether a line follows.
#[inline]
pub(super) fn next_line(rest: &mut &[u8], line: &mut u32) -> bool {
    loop {
        match rest.first() {
            None => return false,
            Some(b'#') => *rest = &rest[first_line(rest).len()..],
            Some(byte @ (b'\n' | b'\r' | b' ' | b'\t')) => {
                *line += u32::from(*byte == b'\n');
                *rest = &rest[1..];
            }
            Some(_) => return true,
        }
    }
}

#[inline]
fn skip_spaces(rest: &mut &[u8]) {
    while let [b' ' | b'\t' | b'\r', tail @ ..] = rest {
        *rest = tail;
    }
}

/// The measurement and tags, as they were written.
#[inline]
pub(super) fn take_key<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], String> {
    take_key_of(rest, length_before(rest, b' '))
}

/// The same, where its length is known.
#[inline]
pub(super) fn take_key_of<'a>(rest: &mut &'a [u8], length: usize) -> Result<&'a [u8], String> {
    let key;
    (key, *rest) = rest.split_at(length);
    skip_spaces(rest);
    match rest.first() {
        None | Some(b'\n') => {
            Err("the line has no fields; write MEASUREMENT[,TAG=VALUE] FIELD=VALUE [TIME]".to_owned())
        }
        Some(_) => Ok(key),
    }
}

pub(super) fn measurement(key: &[u8]) -> Result<Cow<'_, str>, String> {
    unescape(&key[..length_before(key, b',')], b", \\")
}

pub(super) fn tags(key: &[u8]) -> Result<Pairs<'_>, String> {
    let (mut rest, mut pairs) = (&key[length_before(key, b',')..], Vec::new());
    while let [b',', tail @ ..] = rest {
        let pair;
        (pair, rest) = tail.split_at(length_before(tail, b','));
        let (name, value) = pair.split_at(length_before(pair, b'='));
        let value = value.get(1..).ok_or_else(|| {
            format!(
                "tag {:?} has no value; write NAME=VALUE, and put \\ before a comma or space in either",
                excerpt(name, 64)
            )
        })?;
        pairs.push((unescape(name, NAME_ESCAPES)?, unescape(value, NAME_ESCAPES)?));
    }
    Ok(pairs)
}

/// A field's name and the equals sign after it.
pub(super) fn take_field_name<'a>(rest: &mut &'a [u8]) -> Result<Cow<'a, str>, String> {
    let name = &rest[..length_before(rest, b'=')];
    let plain = length_before(name, b' ').min(length_before(name, b','));
    if plain < name.len() || rest.get(name.len()) != Some(&b'=') {
        return Err(format!(
            "field {:?} has no value; write NAME=VALUE, and put \\ before a comma or space in a name or tag",
            excerpt(&name[..plain], 64)
        ));
    }
    *rest = &rest[name.len() + 1..];
    unescape(name, NAME_ESCAPES)
}

/// The bytes that [`take_field_name`] reads as `name`.
pub(super) fn spell_field(name: &str) -> Box<[u8]> {
    let escaped =
        name.bytes().flat_map(|byte| NAME_ESCAPES.contains(&byte).then_some(b'\\').into_iter().chain([byte]));
    escaped.chain([b'=']).collect()
}

#[inline]
fn ends_value(byte: Option<&u8>) -> bool {
    matches!(byte, None | Some(b',' | b' ' | b'\n' | b'\r' | b'\t'))
}

/// A value that is a float, as nearly all are. Anything else is left.
#[inline(always)]
pub(super) fn take_float(rest: &mut &[u8]) -> Option<f64> {
    let (number, length) = match digits::short(rest) {
        Some(short) if ends_value(rest.get(short.length)) => (short.value, short.length),
        _ => long_float(rest)?,
    };
    *rest = &rest[length..];
    Some(number)
}

#[inline(never)]
fn long_float(rest: &[u8]) -> Option<(f64, usize)> {
    fast_float2::parse_partial(rest).ok().filter(|(_, length)| ends_value(rest.get(*length)))
}

/// A field's value. Line breaks inside a quoted one are added to `breaks`.
#[inline]
pub(super) fn take_value(rest: &mut &[u8], breaks: &mut u32) -> Result<Value, String> {
    take_float(rest).map_or_else(|| take_other_value(rest, breaks), |number| Ok(Value::Float(number)))
}

fn take_other_value(rest: &mut &[u8], breaks: &mut u32) -> Result<Value, String> {
    if let [b'"', quoted @ ..] = *rest {
        let mut at = 0;
        loop {
            let found = quoted.get(at..).and_then(|more| memchr::memchr2(b'"', b'\\', more));
            at += found.ok_or("a quoted value never ends; close it with \"")?;
            if quoted[at] == b'"' {
                break;
            }
            at += 2;
        }
        *rest = &quoted[at + 1..];
        if !ends_value(rest.first()) {
            return Err(
                "text follows a closing quote; close the value, and write \\\" for a quote inside it"
                    .to_owned(),
            );
        }
        *breaks += memchr::memchr_iter(b'\n', &quoted[..at]).count() as u32;
        return Ok(Value::Text(unescape(&quoted[..at], b"\"\\")?.into()));
    }
    let word;
    (word, *rest) = rest.split_at((0..).find(|at| ends_value(rest.get(*at))).expect("the end ends a value"));
    let digits = |digits| str::from_utf8(digits).unwrap_or("");
    let value = match word {
        b"t" | b"T" | b"true" | b"True" | b"TRUE" => Some(Value::Boolean(true)),
        b"f" | b"F" | b"false" | b"False" | b"FALSE" => Some(Value::Boolean(false)),
        [number @ .., b'i'] => digits(number).parse().ok().map(Value::Integer),
        [number @ .., b'u'] => digits(number).parse().ok().map(Value::Unsigned),
        _ => None,
    };
    value.ok_or_else(|| {
        format!(
            "{:?} is not a value; write 1.5, a 64-bit integer like 15i or 15u, true, or \"quoted text\"",
            excerpt(word, 64)
        )
    })
}

/// Passes the comma before another field, if one follows.
#[inline]
pub(super) fn more_fields(rest: &mut &[u8]) -> bool {
    rest.strip_prefix(b",").map(|tail| *rest = tail).is_some()
}

/// The timestamp, if the line has one. Leaves the line break.
#[inline]
pub(super) fn take_timestamp(rest: &mut &[u8]) -> Result<Option<i64>, String> {
    skip_spaces(rest);
    if matches!(rest.first(), None | Some(b'\n')) {
        return Ok(None);
    }
    let start = *rest;
    let negative = rest.strip_prefix(b"-").map(|tail| *rest = tail).is_some();
    let (before, number) = (rest.len(), digits::take_whole(rest));
    let any = rest.len() < before;
    skip_spaces(rest);
    match i64::try_from(number) {
        Ok(number) if any && matches!(rest.first(), None | Some(b'\n')) => {
            Ok(Some(if negative { -number } else { number }))
        }
        _ => Err(format!(
            "{:?} is not a timestamp; end the line with one 64-bit integer, and join fields with commas",
            excerpt(first_line(start).trim_ascii(), 64)
        )),
    }
}
