//! The folders that the operator lets definitions read, and the files in them that a pattern names.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
pub struct Roots(Vec<PathBuf>);

#[derive(Default)]
pub struct Listing {
    /// In the order of their paths, which have no links left in them.
    pub files: Vec<(PathBuf, Metadata)>,
    /// What matched and cannot be read, and why.
    pub problems: Vec<(PathBuf, String)>,
}

/// What programs write while a file is not ready, or beside one that is.
fn is_unfinished(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.starts_with(['.', '~'])
        || [".tmp", ".part", ".filepart", ".crdownload"].iter().any(|end| name.ends_with(end))
}

impl Roots {
    pub fn new(folders: &[PathBuf]) -> Result<Roots, String> {
        let open = |folder: &PathBuf| {
            let real = folder.canonicalize().and_then(|real| real.read_dir().map(|_| real));
            real.map_err(|cause| format!("cannot use --source-root {}: {cause}", folder.display()))
        };
        folders.iter().map(open).collect::<Result<_, _>>().map(Roots)
    }

    /// Refuses a pattern that could match nothing that is allowed.
    pub fn check(&self, pattern: &str) -> Result<(), String> {
        if self.0.is_empty() {
            return Err("the server may read no folder; start it with --source-root DIR".to_owned());
        }
        let real = Path::new(pattern).ancestors().find_map(|folder| folder.canonicalize().ok());
        if Path::new(pattern).is_absolute() && !real.is_some_and(|real| self.allow(&real)) {
            return Err(format!(
                "{pattern} is not under a --source-root; move it there, or add a --source-root for it"
            ));
        }
        Ok(())
    }

    pub fn allow(&self, real: &Path) -> bool {
        self.0.iter().any(|root| real.starts_with(root))
    }

    /// A path as users are shown it: from its root.
    pub fn shorten(&self, path: &Path) -> String {
        self.0.iter().find_map(|root| path.strip_prefix(root).ok()).unwrap_or(path).display().to_string()
    }

    /// A pattern that is a folder stands for all the files below it.
    pub fn list(&self, pattern: &str) -> Result<Listing, String> {
        self.check(pattern)?;
        let mut listing = Listing::default();
        for root in &self.0 {
            let mut whole = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(pattern);
            whole.extend(root.join(pattern).is_dir().then_some("**/*"));
            let options =
                glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
            for found in
                glob::glob_with(&whole.to_string_lossy(), options).map_err(|fault| fault.to_string())?
            {
                match found {
                    Ok(path) if is_unfinished(&path) => {}
                    Ok(path) => match path.canonicalize().and_then(|real| Ok((real.metadata()?, real))) {
                        Ok((about, _)) if !about.is_file() => {}
                        Ok((about, real)) if self.allow(&real) => listing.files.push((real, about)),
                        Ok(_) => listing
                            .problems
                            .push((path, "it is a link that leads outside every --source-root".to_owned())),
                        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {}
                        Err(cause) => listing.problems.push((path, cause.to_string())),
                    },
                    Err(fault) => listing.problems.push((fault.path().to_owned(), fault.error().to_string())),
                }
            }
        }
        listing.files.sort_by(|one, other| one.0.cmp(&other.0));
        listing.files.dedup_by(|one, other| one.0 == other.0);
        Ok(listing)
    }
}
