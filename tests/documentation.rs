//! Runs the examples in the docs, and applies the files in `configs`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Weir, files, repository};

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    files(&repository().join("docs"), "md")
        .into_iter()
        .chain([repository().join("README.md")])
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn every_definitions_file_is_accepted() {
    let weir = Weir::started(&["--source-root", "."]);
    let mut all: Vec<String> = files(&repository().join("configs"), "toml")
        .iter()
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    for (_, page) in pages() {
        all.extend(blocks(&page, "toml").map(str::to_owned));
    }
    assert!(all.len() > 4);
    for definitions in all {
        let (status, reply) = weir.try_post("/api/v1/apply?dry_run=true", definitions.clone());
        if definitions.contains("[collections.") && !cfg!(feature = "grids") {
            assert_eq!(status, 400, "{reply}");
            assert!(reply.to_string().contains("--features grids"), "{reply}");
        } else {
            assert_eq!(status, 200, "{reply}\n{definitions}");
        }
    }
}

/// The `console` blocks of a page run in order against a new server. `$ ` begins a command.
#[test]
fn every_console_example_prints_what_it_shows() {
    let path = format!(
        "{}:{}",
        Path::new(env!("CARGO_BIN_EXE_weir"))
            .parent()
            .unwrap()
            .display(),
        std::env::var("PATH").unwrap()
    );
    let mut commands = 0;
    for (name, page) in pages() {
        let weir = Weir::started(&["--source-root", "."]);
        let script = format!("\n{}", blocks(&page, "console").collect::<String>());
        for example in script.split("\n$ ").skip(1) {
            let (command, expected) = example.split_once('\n').unwrap_or((example, ""));
            let mut shell = Command::new("bash");
            let output = shell
                .current_dir(&weir.folder)
                .env("PATH", &path)
                .env("WEIR_URL", &weir.url)
                .args(["-c", &format!("exec 2>&1; {command}")])
                .output()
                .unwrap();
            assert_eq!(
                String::from_utf8_lossy(&output.stdout).trim_end(),
                expected.trim_end(),
                "{}: {command}",
                name.display()
            );
            commands += 1;
        }
    }
    assert!(commands > 5);
}
