//! Takes a message, or a chunk of a file, to the reader of its format, and maps what that gives.

use super::grid::map_cells;
use super::lines::map_lines;
use super::mapper::map_document;
use super::table::map_rows;
use super::template::Templates;
use crate::output::Output;
use crate::read::envelope::Envelope;
use crate::read::file::{self, Body};
use crate::read::{Chunk, Content, json, senml};
use weir_rules::{Format, Mapping};

pub(crate) fn map_message(
    mapping: &Mapping,
    payload: &[u8],
    envelope: &Envelope,
    templates: &mut Templates,
    out: &mut Output,
) {
    let is_file = mapping.format.is_table() || matches!(mapping.format, Format::Xml | Format::Grid);
    if !is_file && mapping.encoding.is_none() {
        map_text(mapping, payload, envelope, templates, out);
        return;
    }
    let mut emit = |chunk: Chunk| {
        map_chunk(mapping, &chunk, envelope, templates, out);
        true
    };
    let read = file::chunks(
        Content::Bytes(&payload),
        mapping,
        envelope.received,
        &mut emit,
    );
    if let Err(fault) = read {
        out.reject_message(mapping.dataset_or_empty(), fault, payload);
    }
}

pub(crate) fn map_chunk(
    mapping: &Mapping,
    chunk: &Chunk,
    envelope: &Envelope,
    templates: &mut Templates,
    out: &mut Output,
) {
    match &chunk.0 {
        Body::Text { text, first_line } => {
            out.origin.line = *first_line;
            map_text(mapping, text, envelope, templates, out);
        }
        Body::Rows(rows) => map_rows(rows, envelope, out),
        Body::Cells { cells, first_line } => {
            out.origin.line = *first_line;
            map_cells(mapping, cells, envelope, out);
        }
    }
}

/// Maps UTF-8 text that begins on the output's present line. XML has been turned into JSON.
fn map_text(
    mapping: &Mapping,
    payload: &[u8],
    envelope: &Envelope,
    templates: &mut Templates,
    out: &mut Output,
) {
    match mapping.format {
        Format::Line => map_lines(Some(mapping), payload, envelope, out),
        Format::Senml => map_senml(mapping, payload, envelope, out),
        _ => map_json(mapping, payload, envelope, templates, out),
    }
}

fn map_json(
    mapping: &Mapping,
    payload: &[u8],
    envelope: &Envelope,
    templates: &mut Templates,
    out: &mut Output,
) {
    if templates.store(mapping, payload, envelope, out) {
        return;
    }
    let first_line = out.origin.line;
    json::messages(payload, out.rules.max_json_depth, |lines, text, parsed| {
        out.origin.line = first_line + lines;
        let document = match parsed {
            Ok(document) => document,
            Err(fault) => {
                out.reject_message(mapping.dataset_or_empty(), fault, text);
                return;
            }
        };
        document.untyped = mapping.format == Format::Xml;
        let is_plain_object =
            !document.untyped && text.starts_with(b"{") && document.connect_payload().is_none();
        if is_plain_object && text.len() == payload.trim_ascii().len() {
            templates.learn(mapping, document, payload, envelope, out);
        }
        map_document(mapping, document, envelope, text, out);
    });
}

fn map_senml(mapping: &Mapping, payload: &[u8], envelope: &Envelope, out: &mut Output) {
    for pack in senml::packs(payload) {
        match pack {
            Ok(pack) => {
                for mut document in pack.documents(envelope.arrival()) {
                    map_document(mapping, &mut document, envelope, payload, out);
                }
            }
            Err(fault) => out.reject_message(mapping.dataset_or_empty(), fault, payload),
        }
    }
}
