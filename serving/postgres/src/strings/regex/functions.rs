//! The operators and functions that take a text and a regular expression.

use std::ops::Range;
use std::rc::Rc;

use super::automaton::Subject;
use super::pattern::Pattern;
use crate::strings::like::similar_to_regex;
use crate::strings::{ELEMENT_BYTES, bad_value, int, offset, position, unsigned};
use crate::{Registry, Result, Row, Value};

pub(crate) fn register(all: &mut Registry) {
    for (symbol, flags) in [("~", ""), ("~*", "i")] {
        all.row(&format!("{symbol}(text, text) -> bool"), move |row| {
            // The flags are the same for every row, so the key needs none.
            let pattern = row.cached(row.text(1), || Pattern::new(row.text(1), flags))?;
            Ok(pattern.is_match(&subject(row))?.into())
        });
    }
    all.row("substring(text, text) -> text", |row| {
        substring(row, row.text(1))
    });
    all.row("substring(text, text, text) -> text", |row| {
        substring(row, &similar_to_regex(row.text(1), row.text(2))?)
    });
    for given in forms(&["text"]) {
        all.row(&format!("regexp_like({given}) -> bool"), |row| {
            Ok(without_g(row, 2)?.is_match(&subject(row))?.into())
        });
        all.row(&format!("regexp_match({given}) -> text[]"), |row| {
            let pattern = without_g(row, 2)?;
            Ok(matches(row, &pattern, 1)?.pop().unwrap_or(Value::Null))
        });
        all.set(&format!("regexp_matches({given}) -> text[]"), |row| {
            let flags = text_or_empty(row, 2);
            let pattern = compiled(row, row.text(1), flags)?;
            let limit = if flags.contains('g') { usize::MAX } else { 1 };
            Ok(Box::new(matches(row, &pattern, limit)?.into_iter().map(Ok)))
        });
        all.row(
            &format!("regexp_split_to_array({given}) -> text[]"),
            |row| split(row).map(Value::Array),
        );
        all.set(&format!("regexp_split_to_table({given}) -> text"), |row| {
            Ok(Box::new(split(row)?.into_iter().map(Ok)))
        });
    }
    for given in forms(&["int4", "text"]) {
        all.row(&format!("regexp_count({given}) -> int4"), count);
    }
    for given in forms(&["int4", "int4", "int4", "text", "int4"]) {
        all.row(&format!("regexp_instr({given}) -> int4"), instr);
    }
    for given in forms(&["int4", "int4", "text", "int4"]) {
        all.row(&format!("regexp_substr({given}) -> text"), |row| {
            Ok(part(row, nth_group(row, 4)?))
        });
    }
    all.row("regexp_replace(text, text, text, text) -> text", |row| {
        let flags = row.text(3);
        replace(row, flags, 0, usize::from(!flags.contains('g')))
    });
    for given in forms(&["text", "int4", "int4", "text"]).skip(1) {
        all.row(&format!("regexp_replace({given}) -> text"), |row| {
            replace(
                row,
                text_or_empty(row, 5),
                start(row, 3)?,
                at_least(row, 4, "n", 0)?.unwrap_or(1),
            )
        });
    }
}

/// A text and a pattern, followed by none, some or all of `optional`.
fn forms(optional: &[&str]) -> impl Iterator<Item = String> {
    (0..=optional.len()).map(move |count| {
        [&["text", "text"][..], &optional[..count]]
            .concat()
            .join(", ")
    })
}

fn subject<'a>(row: &Row<'a>) -> Subject<'a> {
    Subject::new(row.text(0), row.context().host.as_ref())
}

fn part(row: &Row, span: Option<Range<usize>>) -> Value {
    span.map(|span| &row.text(0)[span]).into()
}

fn text_or_empty<'a>(row: &Row<'a>, argument: usize) -> &'a str {
    if argument < row.count() {
        row.text(argument)
    } else {
        ""
    }
}

fn at_least(row: &Row, argument: usize, name: &str, min: i64) -> Result<Option<usize>> {
    if argument >= row.count() {
        return Ok(None);
    }
    let given = row.int(argument);
    if given < min {
        return Err(bad_value(format!(
            "invalid value for parameter \"{name}\": {given}; the least is {min}"
        )));
    }
    Ok(Some(unsigned(given)))
}

/// The byte to search from. Past the end, not even an empty match is found.
fn start(row: &Row, argument: usize) -> Result<usize> {
    let text = row.text(0);
    let skipped = at_least(row, argument, "start", 1)?.unwrap_or(1) - 1;
    if skipped > text.chars().count() {
        return Ok(usize::MAX);
    }
    Ok(offset(text, skipped))
}

fn compiled(row: &Row, pattern: &str, flags: &str) -> Result<Rc<Pattern>> {
    row.cached(&format!("{flags}\0{pattern}"), || {
        Pattern::new(pattern, flags)
    })
}

/// The pattern of a function that has no use for the flag `g`.
fn without_g(row: &Row, flags_argument: usize) -> Result<Rc<Pattern>> {
    let flags = text_or_empty(row, flags_argument);
    if flags.contains('g') {
        return Err(bad_value(
            "this function does not support the \"global\" option; only regexp_matches and regexp_replace take g",
        ));
    }
    compiled(row, row.text(1), flags)
}

fn substring(row: &Row, pattern: &str) -> Result<Value> {
    let (pattern, subject) = (compiled(row, pattern, "")?, subject(row));
    let Some(found) = pattern.find(&subject, 0)? else {
        return Ok(Value::Null);
    };
    Ok(part(row, pattern.group(&subject, found, 1)?))
}

/// For each match an array of its groups, or of itself if there are none.
fn matches(row: &Row, pattern: &Pattern, limit: usize) -> Result<Vec<Value>> {
    let subject = subject(row);
    let mut all = Vec::new();
    let mut bytes = 0;
    for found in pattern.find_all(&subject, 0).take(limit) {
        let spans = pattern.spans(&subject, found?)?;
        bytes += spans.len() * ELEMENT_BYTES;
        bytes += spans.iter().flatten().map(|span| span.len()).sum::<usize>();
        row.reserve(bytes)?;
        let groups = spans.into_iter().skip(usize::from(pattern.groups > 0));
        all.push(Value::Array(groups.map(|span| part(row, span)).collect()));
    }
    Ok(all)
}

fn split(row: &Row) -> Result<Vec<Value>> {
    let (pattern, subject) = (without_g(row, 2)?, subject(row));
    let text = subject.text;
    let mut fields = Vec::new();
    let mut start = 0;
    for found in pattern.find_all(&subject, 0) {
        let found = found?;
        // An empty match at either end, or straight after another match, divides nothing.
        if found.start < text.len() && found.end > start {
            row.reserve(found.end + fields.len() * ELEMENT_BYTES)?;
            fields.push(text[start..found.start].into());
            start = found.end;
        }
    }
    fields.push(text[start..].into());
    Ok(fields)
}

fn count(row: &Row) -> Result<Value> {
    let (pattern, subject) = (without_g(row, 3)?, subject(row));
    let mut count = 0;
    for found in pattern.find_all(&subject, start(row, 2)?) {
        found?;
        count += 1;
    }
    Ok(int(count))
}

/// Takes a start and the number of a match after the pattern, and the number of a group after the flags.
fn nth_group(row: &Row, flags_argument: usize) -> Result<Option<Range<usize>>> {
    let (pattern, subject) = (without_g(row, flags_argument)?, subject(row));
    let wanted = at_least(row, 3, "n", 1)?.unwrap_or(1);
    let group = at_least(row, flags_argument + 1, "subexpr", 0)?.unwrap_or(0);
    for (index, found) in pattern.find_all(&subject, start(row, 2)?).enumerate() {
        let found = found?;
        if index + 1 == wanted {
            return pattern.group(&subject, found, group);
        }
    }
    Ok(None)
}

fn instr(row: &Row) -> Result<Value> {
    let wants_end = match at_least(row, 4, "endoption", 0)? {
        None | Some(0) => false,
        Some(1) => true,
        Some(other) => {
            return Err(bad_value(format!(
                "invalid value for parameter \"endoption\": {other}; give 0 or 1"
            )));
        }
    };
    let at = nth_group(row, 5)?.map(|span| if wants_end { span.end } else { span.start });
    Ok(int(at.map_or(0, |at| position(row.text(0), at))))
}

/// Replaces the match numbered `wanted` from the byte `from` on, or with 0 all of them.
fn replace(row: &Row, flags: &str, from: usize, wanted: usize) -> Result<Value> {
    let (pattern, subject) = (compiled(row, row.text(1), flags)?, subject(row));
    let text = subject.text;
    let limit = if wanted == 0 { usize::MAX } else { wanted };
    let mut out = String::new();
    let mut copied = 0;
    for (index, found) in pattern.find_all(&subject, from).take(limit).enumerate() {
        let found = found?;
        if index + 1 >= wanted {
            out.push_str(&text[copied..found.start]);
            copied = found.end;
            write_replacement(row, &pattern, &subject, found, &mut out)?;
        }
    }
    out.push_str(&text[copied..]);
    Ok(out.into())
}

/// `\1` to `\9` are groups, `\&` is the match and `\\` a backslash. Any other backslash stays.
fn write_replacement(
    row: &Row,
    pattern: &Pattern,
    subject: &Subject,
    found: Range<usize>,
    out: &mut String,
) -> Result<()> {
    let mut rest = row.text(2);
    subject.spend(rest.len())?;
    let mut spans = Vec::new();
    while let Some((plain, escaped)) = rest.split_once('\\') {
        out.push_str(plain);
        let (inserted, length) = match escaped.bytes().next() {
            Some(b'&') => (&subject.text[found.clone()], 1),
            Some(b'\\') => ("\\", 1),
            Some(digit @ b'1'..=b'9') => {
                if spans.is_empty() {
                    spans = pattern.spans(subject, found.clone())?;
                }
                let span = spans.get(usize::from(digit - b'0')).cloned().flatten();
                (span.map_or("", |span| &subject.text[span]), 1)
            }
            _ => ("\\", 0),
        };
        row.reserve(out.len() + inserted.len())?;
        out.push_str(inserted);
        rest = &escaped[length..];
    }
    row.reserve(out.len() + rest.len())?;
    out.push_str(rest);
    Ok(())
}
