//! Reads a file that a command names. A failure names the file.

use std::io::Read;
use std::path::Path;

use anyhow::Context;

/// The bytes of a file, where `-` is standard input.
pub fn read_file(file: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let outcome = if file == "-" {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        std::fs::File::open(file).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    outcome.with_context(|| format!("cannot read {}", file.display()))?;
    Ok(bytes)
}
