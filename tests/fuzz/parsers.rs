//! Each line of the input is tried as line protocol, and all of them as the JSON messages of one batch.

#![no_main]

#[path = "../../engine/pipeline/tests/agreement.rs"]
mod agreement;

use std::sync::LazyLock;

use weir_rules::Rulebook;

static RULES: LazyLock<Rulebook> = LazyLock::new(agreement::sources);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let lines: Vec<&[u8]> = bytes.split(|byte| *byte == b'\n').take(6).collect();
    if bytes.starts_with(b"{") {
        agreement::json_is_read_alike_alone_and_together(&RULES, &lines);
    } else {
        for line in lines {
            agreement::a_line_has_the_numbers_that_the_reference_finds(&RULES, line);
        }
    }
});
