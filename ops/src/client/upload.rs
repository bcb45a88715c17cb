//! Finds the files of an import, and streams them as one body, so that all are imported or none.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use reqwest::blocking::Body;

use super::jobs;

/// Adds the files at a path, in order of name. A folder's hidden files are left out.
pub fn find(path: &Path, found: &mut Vec<PathBuf>) -> anyhow::Result<()> {
    if path.is_dir() {
        let mut entries = path
            .read_dir()
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .with_context(|| format!("cannot read {}", path.display()))?;
        entries.sort_by_key(|entry| entry.file_name());
        for entry in entries {
            let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
            // A link to a folder could lead round in a circle.
            let is_folder_link = entry.path().is_symlink() && entry.path().is_dir();
            if !is_hidden && !is_folder_link {
                find(&entry.path(), found)?;
            }
        }
        return Ok(());
    }
    if path.exists() || path == "-" {
        found.push(path.to_owned());
        return Ok(());
    }
    let matches: Vec<PathBuf> = glob::glob(&path.to_string_lossy())
        .into_iter()
        .flatten()
        .flatten()
        .filter(|path| path.exists())
        .collect();
    if matches.is_empty() {
        bail!("there is no file {}; check the path", path.display());
    }
    for path in &matches {
        find(path, found)?;
    }
    Ok(())
}

/// The upload's name and body. Several files go as one tar, so that they are one job.
pub fn upload(files: Vec<PathBuf>) -> anyhow::Result<(String, Body)> {
    let open =
        |path: &Path| File::open(path).with_context(|| format!("cannot read {}", path.display()));
    let sizes = files.iter().filter_map(|path| path.metadata().ok());
    let bar = jobs::bar("uploading".to_owned(), sizes.map(|about| about.len()).sum());
    let bar = bar.with_finish(indicatif::ProgressFinish::AndClear);
    match &files[..] {
        [] => bail!("there are no files to import; check the folder"),
        [only] if only == "-" => {
            return Ok(("standard input".to_owned(), Body::new(std::io::stdin())));
        }
        [only] => {
            let name = only.file_name().unwrap_or_default().to_string_lossy();
            return Ok((name.into_owned(), Body::new(bar.wrap_read(open(only)?))));
        }
        all => {
            for path in all {
                open(path)?;
            }
        }
    }
    let (reader, writer) = std::io::pipe()?;
    let mut shared = files[0].parent().unwrap_or(Path::new("")).to_owned();
    while !files.iter().all(|path| path.starts_with(&shared)) && shared.pop() {}
    std::thread::spawn(move || {
        let mut archive = tar::Builder::new(writer);
        for path in files {
            let name: PathBuf = path
                .strip_prefix(&shared)
                .unwrap_or(&path)
                .components()
                .filter(|part| matches!(part, std::path::Component::Normal(_)))
                .collect();
            match archive.append_path_with_name(&path, name) {
                Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => return,
                // Ending the archive here would import the files before this one as if they were all.
                Err(cause) => {
                    eprintln!("weir: cannot read {}: {cause}", path.display());
                    std::process::exit(1);
                }
                Ok(()) => {}
            }
        }
    });
    Ok((String::new(), Body::new(bar.wrap_read(reader))))
}
