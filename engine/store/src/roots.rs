//! The folders that the operator lets definitions read, and the files in them that a pattern names.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RootError {
    #[error("cannot use --source-root {}: {cause}", .folder.display())]
    Unusable { folder: PathBuf, cause: String },
    #[error("the server may read no folder; start it with --source-root DIR")]
    NoRoots,
    #[error("{pattern} is not under a --source-root; move it there, or add a --source-root for it")]
    Outside { pattern: String },
    #[error("{cause}")]
    BadPattern { cause: String },
}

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
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    name.starts_with(['.', '~'])
        || [".tmp", ".part", ".filepart", ".crdownload"]
            .iter()
            .any(|end| name.ends_with(end))
}

impl Roots {
    pub fn new(folders: &[PathBuf]) -> Result<Roots, RootError> {
        let mut roots = Vec::new();
        for folder in folders {
            let unusable = |cause: std::io::Error| RootError::Unusable {
                folder: folder.clone(),
                cause: cause.to_string(),
            };
            let real = folder.canonicalize().map_err(unusable)?;
            real.read_dir().map_err(unusable)?;
            roots.push(real);
        }
        Ok(Roots(roots))
    }

    /// Refuses a pattern that could match nothing that is allowed.
    pub fn check(&self, pattern: &str) -> Result<(), RootError> {
        if self.0.is_empty() {
            return Err(RootError::NoRoots);
        }
        let real = Path::new(pattern)
            .ancestors()
            .find_map(|folder| folder.canonicalize().ok());
        if Path::new(pattern).is_absolute() && !real.is_some_and(|real| self.allow(&real)) {
            return Err(RootError::Outside {
                pattern: pattern.to_owned(),
            });
        }
        Ok(())
    }

    pub fn allow(&self, real: &Path) -> bool {
        self.0.iter().any(|root| real.starts_with(root))
    }

    /// A path as users are shown it: from its root.
    pub fn shorten(&self, path: &Path) -> String {
        self.0
            .iter()
            .find_map(|root| path.strip_prefix(root).ok())
            .unwrap_or(path)
            .display()
            .to_string()
    }

    /// A pattern that is a folder stands for all the files below it.
    pub fn list(&self, pattern: &str) -> Result<Listing, RootError> {
        self.check(pattern)?;
        let mut listing = Listing::default();
        for root in &self.0 {
            let mut whole =
                Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(pattern);
            if root.join(pattern).is_dir() {
                whole.push("**/*");
            }
            let options = glob::MatchOptions {
                require_literal_leading_dot: true,
                ..glob::MatchOptions::new()
            };
            let matches = glob::glob_with(&whole.to_string_lossy(), options).map_err(|fault| {
                RootError::BadPattern {
                    cause: fault.to_string(),
                }
            })?;
            for found in matches {
                match found {
                    Ok(path) if is_unfinished(&path) => {}
                    Ok(path) => self.add_match(path, &mut listing),
                    Err(fault) => listing
                        .problems
                        .push((fault.path().to_owned(), fault.error().to_string())),
                }
            }
        }
        listing.files.sort_by(|one, other| one.0.cmp(&other.0));
        listing.files.dedup_by(|one, other| one.0 == other.0);
        Ok(listing)
    }

    fn add_match(&self, path: PathBuf, listing: &mut Listing) {
        let resolved = path
            .canonicalize()
            .and_then(|real| Ok((real.metadata()?, real)));
        match resolved {
            Ok((about, _)) if !about.is_file() => {}
            Ok((about, real)) if self.allow(&real) => listing.files.push((real, about)),
            Ok(_) => {
                let problem = "it is a link that leads outside every --source-root";
                listing.problems.push((path, problem.to_owned()));
            }
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {}
            Err(cause) => listing.problems.push((path, cause.to_string())),
        }
    }
}
