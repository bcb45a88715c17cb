//! The decoder: takes each message to the reader of its source's format.

use super::batch::Output;
use super::dictionary::Dictionary;
use super::file::{self, Chunk, Content};
use super::framing::Framing;
use super::memory::Memory;
use super::rules::Format;
use super::stencil::Stencils;
use super::{Batch, Envelope, Mapping, Piece, Rulebook, json, line_rows, senml};
use crate::format::record::Message;

/// The batches of one decoder must reach [`Admission`](super::Admission) in the order they were made.
#[derive(Default)]
pub struct Decoder {
    pub(super) dictionary: Dictionary,
    pub(super) memory: Memory,
}

impl Decoder {
    pub fn decode(&mut self, rules: &Rulebook, piece: &Piece) -> Batch {
        let input = &piece.input;
        let mapping = rules.sources.get(&*input.source);
        let bytes = piece.lines.as_ref().map_or(input.messages.len(), |(range, _)| range.len());
        self.memory = Memory::default();
        let mut out = Output::new(rules, self, piece, bytes);
        let dataset = mapping.and_then(|mapping| mapping.dataset.as_deref()).unwrap_or("");
        if !input.notice.is_empty() {
            out.keep_reject(dataset, input.notice.clone(), &[]);
        }
        let mut framing = Framing::new(input, rules.max_json_depth);
        for (index, message) in input.iter().enumerate() {
            let envelope = Envelope { input, message: &message, received: piece.arrival };
            let (range, lines_before) = piece.lines.clone().unwrap_or((0..message.payload.len(), 0));
            let payload = &message.payload[range];
            let payload =
                payload.strip_prefix("\u{feff}".as_bytes()).filter(|_| lines_before == 0).unwrap_or(payload);
            out.begin_message(index as u32, message.place, lines_before + 1);
            out.guarded(dataset, payload, |out| {
                match mapping.map(|mapping| mapping.at(envelope.arrival())) {
                    _ if payload.is_empty() => out.skip_message(),
                    Some(mapping) => {
                        let payload = &match framing.open(mapping, payload) {
                            Ok(payload) => payload,
                            Err(reason) => return out.reject_message(dataset, reason, payload),
                        };
                        let key = framing.key(mapping, message.key);
                        let rekeyed = key.as_ref().map(|key| Message { key, ..message.clone() });
                        let envelope = Envelope { message: rekeyed.as_ref().unwrap_or(&message), ..envelope };
                        if mapping.looks_back() {
                            *out.memory = Decoder::memory_for(mapping, false, |first| {
                                mapping.decode(payload, &envelope, &mut Output::new(rules, first, piece, 0))
                            });
                        }
                        mapping.decode(payload, &envelope, out);
                    }
                    None if input.source.is_empty() => line_rows::decode(payload, None, &envelope, out),
                    None => {
                        let reason =
                            format!("source {:?} is not defined; apply it and reprocess", input.source);
                        out.reject_message("", reason, payload);
                    }
                }
            });
            out.end_message();
        }
        out.finish()
    }

    /// The memory that a file begins with. If the rules need its statistics, `read` reads it once for them.
    pub(super) fn memory_for(mapping: &Mapping, in_file: bool, read: impl FnOnce(&mut Decoder)) -> Memory {
        let mut first = Decoder::default();
        (first.memory.in_file, first.memory.gathering) = (in_file, true);
        if mapping.looks_ahead() {
            read(&mut first);
        }
        first.memory.rewind()
    }
}

impl Mapping {
    fn decode(&self, payload: &[u8], envelope: &Envelope, out: &mut Output) {
        let is_file = self.format.is_table() || matches!(self.format, Format::Xml | Format::Grid);
        if !is_file && self.encoding.is_none() {
            return self.decode_text(payload, envelope, out);
        }
        let read = file::chunks(Content::Bytes(&payload), self, envelope.received, &mut |chunk: Chunk| {
            chunk.decode(self, envelope, out);
            true
        });
        if let Err(reason) = read {
            out.reject_message(self.dataset.as_deref().unwrap_or(""), reason, payload);
        }
    }

    /// Decodes UTF-8 text that begins on the output's present line. XML has been turned into JSON.
    pub(super) fn decode_text(&self, payload: &[u8], envelope: &Envelope, out: &mut Output) {
        let first_line = out.origin.line;
        match self.format {
            Format::Line => line_rows::decode(payload, Some(self), envelope, out),
            Format::Senml => senml::decode(payload, self, envelope, out),
            _ if Stencils::store(self, payload, envelope, out) => {}
            _ => json::messages(payload, out.rules.max_json_depth, |lines, text, parsed| {
                out.origin.line = first_line + lines;
                match parsed {
                    Ok(document) => {
                        document.untyped = self.format == Format::Xml;
                        if !document.untyped
                            && text.starts_with(b"{")
                            && document.connect_payload().is_none()
                            && text.len() == payload.trim_ascii().len()
                        {
                            Stencils::learn(self, document, payload, envelope, out);
                        }
                        self.map(document, envelope, text, out);
                    }
                    Err(reason) => out.reject_message(self.dataset.as_deref().unwrap_or(""), reason, text),
                }
            }),
        }
    }
}
