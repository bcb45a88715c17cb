//! Imports point only downward: between crates, and between the folders of the pipeline.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use toml::Table;

use crate::support::{files, repository};

/// From the bottom up. A crate may use those on lower floors, but `speed` and `batch` may not use
/// each other.
const FLOORS: &[&[&str]] = &[
    &["engine/model"],
    &["engine/format", "engine/rules"],
    &["engine/store", "engine/pipeline"],
    &["catalog"],
    &["speed/hot", "speed/kafka", "batch/import"],
    &["speed/ingest", "batch/jobs", "batch/grids"],
    &["speed/sources"],
    &["serving/postgres", "serving/query", "serving/tls"],
    &["serving/live"],
    &["serving/http", "serving/sql"],
    &["serving/grids"],
    &["ops"],
];

/// The modules of `engine/pipeline`, from the bottom up. Each may use only those before it.
const PIPELINE: &[&str] = &[
    "read",
    "output",
    "row",
    "clean",
    "map",
    "datasets",
    "piece",
    "decoder",
    "file_message",
    "admission",
    "scratch",
    "survey",
    "order",
];

fn manifest(folder: &str) -> Table {
    let path = repository().join(folder).join("Cargo.toml");
    fs::read_to_string(path).unwrap().parse().unwrap()
}

/// By each member's folder, what these sections of its manifest name: a member's folder, or a
/// library's name.
fn dependencies(sections: &[&str]) -> BTreeMap<String, BTreeSet<String>> {
    let root = manifest(".");
    let workspace = &root["workspace"];
    let mut all = BTreeMap::new();
    for member in workspace["members"].as_array().unwrap() {
        let folder = member.as_str().unwrap();
        let own = manifest(folder);
        assert!(
            !own.contains_key("target"),
            "{folder} has dependencies that this test does not read"
        );
        let mut used = BTreeSet::new();
        for section in sections.iter().filter_map(|section| own.get(*section)) {
            for (name, entry) in section.as_table().unwrap() {
                assert!(
                    entry.get("workspace").is_some(),
                    "{folder} must take {name} from the workspace"
                );
                let path = workspace["dependencies"][name].get("path");
                used.insert(
                    path.map_or(name.as_str(), |path| path.as_str().unwrap())
                        .to_owned(),
                );
            }
        }
        all.insert(folder.to_owned(), used);
    }
    all
}

fn floor(folder: &str) -> usize {
    let found = FLOORS.iter().position(|floor| floor.contains(&folder));
    found.unwrap_or_else(|| panic!("give {folder} its place in FLOORS"))
}

#[test]
fn no_crate_depends_upward() {
    let all = dependencies(&["dependencies", "dev-dependencies", "build-dependencies"]);
    assert_eq!(all.len(), FLOORS.concat().len());
    for (user, used) in &all {
        for used in used.iter().filter(|used| all.contains_key(*used)) {
            assert!(
                floor(used) < floor(user),
                "{user} depends on {used}, which is not below it"
            );
            let layers = [user, used].map(|folder| folder.split('/').next().unwrap());
            let crosses = layers.contains(&"speed") && layers.contains(&"batch");
            assert!(
                !crosses,
                "{user} depends on {used}; have the binary pass in what it needs"
            );
        }
    }
}

#[test]
fn a_change_to_a_reader_does_not_recompile_sql() {
    let all = dependencies(&["dependencies"]);
    let mut reached = BTreeSet::new();
    let mut waiting = vec!["serving/sql"];
    while let Some(next) = waiting.pop() {
        if reached.insert(next) {
            waiting.extend(all.get(next).into_iter().flatten().map(String::as_str));
        }
    }
    assert!(reached.contains("engine/model"));
    for unwanted in [
        "engine/pipeline",
        "timely",
        "calamine",
        "prost-reflect",
        "rdkafka",
        "axum",
    ] {
        assert!(
            !reached.contains(unwanted),
            "serving/sql depends on {unwanted}"
        );
    }
}

/// The first segment of each path in a file that starts at its crate's root.
fn modules_used(file: &Path, depth: usize) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let code = text.split("#[cfg(test)]").next().unwrap();
    let roots = ["crate::".to_owned(), "super::".repeat(depth)];
    let mut used = Vec::new();
    for line in code
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
    {
        for rest in roots
            .iter()
            .flat_map(|root| line.split(root.as_str()).skip(1))
        {
            let name = rest
                .chars()
                .take_while(|letter| letter.is_alphanumeric() || *letter == '_');
            used.push(name.collect());
        }
    }
    used
}

#[test]
fn the_arrows_of_the_pipeline_run_one_way() {
    let source = repository().join("engine/pipeline/src");
    for file in files(&source, "rs") {
        let path = file.strip_prefix(&source).unwrap().with_extension("");
        let modules: Vec<_> = path.iter().filter(|part| *part != "mod").collect();
        if modules[0] == "lib" {
            continue;
        }
        let place = PIPELINE.iter().position(|module| modules[0] == *module);
        let place = place.unwrap_or_else(|| panic!("give {:?} its place in PIPELINE", modules[0]));
        for used in modules_used(&file, modules.len()) {
            let is_below = PIPELINE[..=place].contains(&used.as_str());
            assert!(
                is_below,
                "{} uses crate::{used}, which is not a module below it",
                path.display()
            );
        }
    }
}
