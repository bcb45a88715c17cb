//! `bytea`: its text forms, encodings and digests.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::{bad_value, int};
use crate::{Error, Registry, Result, Row, State, Type, Value};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);
/// These make a line of 76 characters.
const BASE64_LINE_BYTES: usize = 57;
const SPACES: [char; 4] = [' ', '\t', '\n', '\r'];

pub(super) fn register(all: &mut Registry) {
    all.row("||(bytea, bytea) -> bytea", |row| {
        Ok(Value::Bytes([row.bytes(0), row.bytes(1)].concat()))
    });
    for name in ["length", "octet_length"] {
        all.row(&format!("{name}(bytea) -> int4"), |row| {
            Ok(int(row.bytes(0).len()))
        });
    }
    all.row("bit_length(bytea) -> int4", |row| {
        Ok(int(8 * row.bytes(0).len()))
    });
    all.row("position(bytea, bytea) -> int4", position);
    // `position(a IN b)` is bound to this name.
    all.row("strpos(bytea, bytea) -> int4", position)
        .extension();
    for (name, from_start, from_end) in [
        ("btrim", true, true),
        ("ltrim", true, false),
        ("rtrim", false, true),
    ] {
        all.row(&format!("{name}(bytea, bytea) -> bytea"), move |row| {
            Ok(trim(row, from_start, from_end))
        });
    }
    all.row("get_byte(bytea, int4) -> int4", get_byte).partial();
    all.row("md5(text) -> text", |row| {
        Ok(md5_of(row.text(0).as_bytes()))
    });
    all.row("md5(bytea) -> text", |row| Ok(md5_of(row.bytes(0))));
    all.row("sha224(bytea) -> bytea", digest::<Sha224>);
    all.row("sha256(bytea) -> bytea", digest::<Sha256>);
    all.row("sha384(bytea) -> bytea", digest::<Sha384>);
    all.row("sha512(bytea) -> bytea", digest::<Sha512>);
    all.row("encode(bytea, text) -> text", encode);
    all.row("decode(text, text) -> bytea", decode).partial();
    all.row("convert_to(text, text) -> bytea", |row| {
        check_encoding(row.text(1))?;
        Ok(Value::Bytes(row.text(0).into()))
    });
    all.row("convert_from(bytea, text) -> text", convert_from)
        .partial();
    all.row("gen_random_uuid() -> text", random_uuid).volatile();
}

pub fn parse_bytes(text: &str) -> Result<Vec<u8>> {
    match text.strip_prefix("\\x") {
        Some(digits) => read_hex(digits),
        None => read_escaped(text),
    }
}

pub fn print_bytes(bytes: &[u8], out: &mut String) {
    out.push_str("\\x");
    write_hex(bytes, out);
}

pub(super) fn random_uuid(_: &Row) -> Result<Value> {
    Ok(uuid::Uuid::new_v4().to_string().into())
}

fn position(row: &Row) -> Result<Value> {
    let found = memchr::memmem::find(row.bytes(0), row.bytes(1));
    Ok(int(found.map_or(0, |at| at + 1)))
}

fn trim(row: &Row, from_start: bool, from_end: bool) -> Value {
    let mut is_unwanted = [false; 256];
    for &byte in row.bytes(1) {
        is_unwanted[usize::from(byte)] = true;
    }
    let is_kept = |byte: &u8| !is_unwanted[usize::from(*byte)];
    let mut bytes = row.bytes(0);
    if from_start {
        bytes = &bytes[bytes.iter().position(is_kept).unwrap_or(bytes.len())..];
    }
    if from_end {
        bytes = &bytes[..bytes.iter().rposition(is_kept).map_or(0, |last| last + 1)];
    }
    Value::Bytes(bytes.to_vec())
}

fn get_byte(row: &Row) -> Result<Value> {
    let (bytes, index) = (row.bytes(0), row.int(1));
    let Some(&byte) = usize::try_from(index).ok().and_then(|at| bytes.get(at)) else {
        let last = bytes.len() as i64 - 1;
        let message = format!("index {index} out of valid range, 0..{last}");
        return Err(Error::new(State::BadSubscript, message));
    };
    Ok(Value::Int(byte.into()))
}

fn md5_of(bytes: &[u8]) -> Value {
    let mut out = String::new();
    write_hex(&<md5::Md5 as md5::Digest>::digest(bytes), &mut out);
    out.into()
}

fn digest<D: Digest>(row: &Row) -> Result<Value> {
    Ok(Value::Bytes(D::digest(row.bytes(0)).to_vec()))
}

fn encode(row: &Row) -> Result<Value> {
    let bytes = row.bytes(0);
    row.reserve(2 * bytes.len())?;
    let mut out = String::new();
    match row.text(1).to_ascii_lowercase().as_str() {
        "hex" => write_hex(bytes, &mut out),
        "base64" => write_base64(bytes, &mut out),
        "escape" => write_escaped(bytes, &mut out),
        other => return Err(unknown_format(other)),
    }
    Ok(out.into())
}

fn decode(row: &Row) -> Result<Value> {
    let text = row.text(0);
    let bytes = match row.text(1).to_ascii_lowercase().as_str() {
        "hex" => read_hex(text),
        "base64" => BASE64.decode(text.replace(SPACES, "")).map_err(|_| {
            bad_value("invalid base64: write groups of four of A-Z, a-z, 0-9, + and /, and fill the last with =")
        }),
        "escape" => read_escaped(text),
        other => Err(unknown_format(other)),
    };
    bytes.map(Value::Bytes)
}

fn unknown_format(name: &str) -> Error {
    bad_value(format!(
        "unrecognized encoding: \"{name:.100}\"; use hex, base64 or escape"
    ))
}

fn write_hex(bytes: &[u8], out: &mut String) {
    let halves = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    out.extend(halves.filter_map(|half| char::from_digit(half.into(), 16)));
}

fn write_base64(bytes: &[u8], out: &mut String) {
    for line in bytes.chunks(BASE64_LINE_BYTES) {
        BASE64.encode_string(line, out);
        if line.len() == BASE64_LINE_BYTES {
            out.push('\n');
        }
    }
}

fn write_escaped(bytes: &[u8], out: &mut String) {
    for &byte in bytes {
        match byte {
            0 | 128.. => out.push_str(&format!("\\{byte:03o}")),
            b'\\' => out.push_str("\\\\"),
            _ => out.push(byte.into()),
        }
    }
}

fn read_hex(text: &str) -> Result<Vec<u8>> {
    let digit = |letter: char| {
        let value = letter.to_digit(16);
        value.ok_or_else(|| bad_value(format!("invalid hexadecimal digit: \"{letter}\"")))
    };
    let mut bytes = Vec::with_capacity(text.len() / 2);
    let mut letters = text.chars();
    while let Some(first) = letters.find(|letter| !SPACES.contains(letter)) {
        let high = digit(first)?;
        let Some(second) = letters.next() else {
            return Err(bad_value("invalid hexadecimal data: odd number of digits"));
        };
        bytes.push((16 * high + digit(second)?) as u8);
    }
    Ok(bytes)
}

fn read_escaped(text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [] => return Ok(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [
                b'\\',
                high @ b'0'..=b'3',
                middle @ b'0'..=b'7',
                low @ b'0'..=b'7',
                ..,
            ] => (64 * (high - b'0') + 8 * (middle - b'0') + (low - b'0'), 4),
            [b'\\', ..] => return Err(Error::bad_text(&Type::Bytea, text)),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

fn check_encoding(name: &str) -> Result<()> {
    let plain = name.replace(['-', '_'], "").to_ascii_lowercase();
    if plain == "utf8" || plain == "unicode" {
        return Ok(());
    }
    Err(bad_value(format!(
        "invalid encoding name \"{name:.100}\"; Weir converts only to and from UTF8"
    )))
}

fn convert_from(row: &Row) -> Result<Value> {
    check_encoding(row.text(1))?;
    match str::from_utf8(row.bytes(0)) {
        Ok(text) if !text.contains('\0') => Ok(text.into()),
        _ => Err(Error::new(
            State::BadEncoding,
            "invalid byte sequence for encoding \"UTF8\"; encode(x, 'escape') shows any bytes",
        )),
    }
}
