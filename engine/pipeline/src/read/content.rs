//! A file in one of the forms that the readers take.

use super::grid::GridFile;
use super::sheet::Sheet;
use super::text::Reopen;

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Bytes(&'a dyn Reopen),
    /// A table that the caller has opened itself.
    Sheet(&'a dyn Sheet),
    Grid(&'a dyn GridFile),
}
