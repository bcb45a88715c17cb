//! XML records as JSON, so that the same paths lead into both.
//!
//! Attributes and child elements are members under their local names, and an element with only text
//! is that text. A record also sees what each ancestor held before it, under the ancestor's name.

use std::io::BufRead;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use serde_json::{Map, Value};

use super::cut::{CHUNK_BYTES, Emit};

const MOST_DEPTH: usize = 48;
/// What an ancestor keeps for its records, and the most that one record may hold.
const CONTEXT_MEMBERS: usize = 64;
const RECORD_BYTES: u64 = 16 << 20;

#[derive(Default)]
struct Element {
    name: String,
    members: Map<String, Value>,
    text: String,
    line: u32,
    start: u64,
    holds_records: bool,
}

impl Element {
    fn open(tag: &BytesStart, line: u32, start: u64) -> Result<Element, String> {
        let mut members = Map::new();
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|fault| fault.to_string())?;
            if attribute.key.as_namespace_binding().is_none() {
                let value =
                    quick_xml::escape::unescape(&attribute.value).map_err(|fault| fault.to_string())?;
                members.insert(attribute.key.local_name().as_ref().to_owned(), value.into());
            }
        }
        Ok(Element { name: tag.local_name().as_ref().to_owned(), members, line, start, ..Element::default() })
    }

    fn value(mut self) -> Value {
        match (self.members.is_empty(), self.text.trim()) {
            (true, "") => Value::Null,
            (true, text) => text.into(),
            (false, text) => {
                self.members.extend((!text.is_empty()).then(|| ("text".to_owned(), text.into())));
                self.members.into()
            }
        }
    }

    fn adopt(&mut self, child: Element, in_record: bool) {
        self.holds_records |= child.holds_records;
        let (name, full) = (child.name.clone(), self.members.len() >= CONTEXT_MEMBERS);
        match self.members.get_mut(&name) {
            Some(Value::Array(all)) if in_record => all.push(child.value()),
            Some(first) if in_record => *first = Value::Array(vec![first.take(), child.value()]),
            _ if child.holds_records || (!in_record && full) => {}
            _ => _ = self.members.insert(name, child.value()),
        }
    }
}

/// Says whether there were any.
pub fn records(text: impl BufRead, record: &str, emit: Emit) -> Result<bool, String> {
    let mut reader = Reader::from_reader(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut buffer, mut open, mut any) = (Vec::new(), Vec::<Element>::new(), false);
    // The chunk's lines are kept level with the file's, so that a reject names the right one.
    let (mut line, mut chunk, mut chunk_first, mut chunk_line) = (1, Vec::new(), 1, 1);
    loop {
        let broken = |fault: String| {
            format!("line {line} is not XML that Weir can read ({fault}); mend the file, or set its encoding")
        };
        let in_record = open.iter().find(|element| element.name == record).map(|element| element.start);
        if open.len() > MOST_DEPTH
            || in_record.is_some_and(|start| reader.buffer_position() - start > RECORD_BYTES)
        {
            return Err(format!(
                "line {line} is nested too deeply, or in too long a record; set each to the element of one reading"
            ));
        }
        buffer.clear();
        let mut text = |more: &str| {
            open.last_mut()
                .into_iter()
                .for_each(|element| element.text.push_str(if element.holds_records { "" } else { more }))
        };
        match reader.read_event_into(&mut buffer).map_err(|fault| broken(fault.to_string()))? {
            Event::Start(tag) => {
                open.push(Element::open(&tag, line, reader.buffer_position()).map_err(broken)?)
            }
            Event::Text(more) => text(&more),
            Event::CData(more) => text(&more),
            Event::GeneralRef(name) => text(
                &quick_xml::escape::unescape(&format!("&{};", &*name))
                    .map_err(|fault| broken(fault.to_string()))?,
            ),
            Event::End(_) => {
                let mut element = open.pop().expect("the reader checks that tags match");
                let in_record = open.iter().any(|ancestor| ancestor.name == record);
                if element.name == record && !in_record {
                    for ancestor in open.iter().rev().filter(|ancestor| !ancestor.members.is_empty()) {
                        element
                            .members
                            .entry(&ancestor.name)
                            .or_insert_with(|| ancestor.members.clone().into());
                    }
                    chunk.extend(std::iter::repeat_n(b'\n', (element.line - chunk_line) as usize));
                    chunk_line = element.line;
                    chunk.extend(element.value().to_string().bytes());
                    (element, any) = (Element { holds_records: true, ..Element::default() }, true);
                }
                if let Some(parent) = open.last_mut() {
                    parent.adopt(element, in_record);
                }
            }
            Event::Eof if !open.is_empty() => return Err(broken("it ends inside an element".to_owned())),
            Event::Eof if !any => return Ok(false),
            Event::Eof => {
                emit(chunk, chunk_first);
                return Ok(true);
            }
            _ => {}
        }
        line += memchr::memchr_iter(b'\n', &buffer).count() as u32;
        if chunk.len() >= CHUNK_BYTES
            && !emit(std::mem::take(&mut chunk), std::mem::replace(&mut chunk_first, chunk_line))
        {
            return Ok(true);
        }
    }
}
