//! Finds the text of one message again, for showing where a reading came from.

/// The message that begins on a line of a payload, from 1: that line, with the indented ones after it.
pub fn quote(payload: &[u8], line: u32) -> String {
    const MOST_BYTES: usize = 16 << 10;
    let mut lines = payload
        .split_inclusive(|byte| *byte == b'\n')
        .skip(line.saturating_sub(1) as usize);
    let first = lines.next().unwrap_or_default();
    let indent = |line: &[u8]| line.len() - line.trim_ascii_start().len();
    let inside = lines.take_while(|next| {
        !next.trim_ascii().is_empty()
            && (indent(next) > indent(first) || next.trim_ascii().starts_with(b"}"))
    });
    let text: Vec<u8> = [first]
        .into_iter()
        .chain(inside)
        .flatten()
        .copied()
        .take(MOST_BYTES + 1)
        .collect();
    weir_model::suggest::excerpt(text.trim_ascii(), MOST_BYTES)
}
