//! A dataset as outside catalogues want it: what its definition says, and what its readings show.

mod dcat;
mod iso;
mod measured;

use serde::Serialize;
use utoipa::ToSchema;
use weir_catalog::{Attachment, Dataset, Visibility};
use weir_core::time::{Zone, parse_instant, rfc3339};

use crate::error::Result;
use crate::snapshot::Snapshot;

pub(crate) use dcat::catalogue;
pub(crate) use measured::Measured;

pub(crate) struct Record<'a> {
    name: &'a str,
    /// With what its project gives.
    dataset: Dataset,
    /// `None` for a caller who may only find the dataset.
    pub measured: Option<Measured>,
    files: Vec<(&'a String, &'a Attachment)>,
    visibility: Visibility,
    /// The server's public address.
    base: &'a str,
    made: String,
}

/// What each profile demands and the dataset lacks, by the key that would give it.
#[derive(Serialize, ToSchema)]
pub(crate) struct Missing {
    pub dcat: Vec<&'static str>,
    pub inspire: Vec<&'static str>,
}

fn escaped(name: &str) -> String {
    const KEPT: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encoding::utf8_percent_encode(name, KEPT).to_string()
}

/// The name and the address of `Name <address>`, either of which may be missing.
fn contact(text: &str) -> (Option<&str>, Option<&str>) {
    match text.split_once('<') {
        Some((name, rest)) => {
            (Some(name.trim()).filter(|name| !name.is_empty()), Some(rest.trim_end_matches('>').trim()))
        }
        None if text.contains('@') && !text.contains(' ') => (None, Some(text)),
        None => (Some(text), None),
    }
}

impl<'a> Record<'a> {
    pub fn of(snapshot: &'a Snapshot, name: &'a str, base: &'a str) -> Result<Record<'a>> {
        snapshot.require_findable(name)?;
        let (catalog, mut dataset) = (&snapshot.hot.catalog, snapshot.dataset(name));
        if let Some(project) =
            dataset.project.as_ref().and_then(|name| catalog.definitions.projects.get(name)).cloned()
        {
            (dataset.publisher, dataset.licence) =
                (dataset.publisher.or(project.publisher), dataset.licence.or(project.licence));
            if dataset.contacts.is_empty() {
                dataset.contacts = project.contacts;
            }
        }
        let files = catalog.holdings.attachments.get(name).filter(|_| snapshot.reads_whole(name));
        Ok(Record {
            measured: snapshot.share(name).map(|_| Measured::of(snapshot, name)).transpose()?,
            files: files.into_iter().flatten().collect(),
            visibility: dataset.visibility_at(snapshot.now),
            made: rfc3339(snapshot.now)[.."2026-01-01".len()].to_owned(),
            name,
            dataset,
            base,
        })
    }

    fn url(&self) -> String {
        format!("{}/api/v1/datasets/{}", self.base, escaped(self.name))
    }

    fn download_url(&self, format: &str) -> String {
        format!("{}/api/v1/series?dataset={}&format={format}", self.base, escaped(self.name))
    }

    fn issued(&self) -> Option<String> {
        Some(
            rfc3339(parse_instant(self.dataset.issued.as_ref()?, Zone::UTC, 0).ok()?)[.."2026-01-01".len()]
                .to_owned(),
        )
    }

    fn period(&self) -> Option<(&str, &str)> {
        let measured = self.measured.as_ref()?;
        measured.from.as_deref().zip(measured.to.as_deref())
    }

    fn bbox(&self) -> Option<weir_catalog::BoundingBox> {
        self.measured.as_ref()?.bbox
    }

    pub fn missing(&self) -> Missing {
        let it = &self.dataset;
        let lacking =
            |all: &[(&'static str, bool)]| all.iter().filter(|(_, has)| !has).map(|(key, _)| *key).collect();
        let both = [
            ("title", it.title.is_some()),
            ("description", it.description.is_some()),
            ("publisher", it.publisher.is_some()),
        ];
        let inspire = [
            ("contacts", it.contacts.iter().any(|text| contact(text).1.is_some())),
            ("language", it.language.is_some()),
            ("issued", it.issued.is_some()),
            ("themes", it.themes.iter().any(|theme| iso::is_inspire_theme(theme))),
            ("topic", it.topic.is_some()),
            ("bbox", self.bbox().is_some()),
            ("licence", it.licence.is_some()),
            ("lineage", it.lineage.is_some()),
        ];
        Missing { dcat: lacking(&both), inspire: lacking(&[&both[..], &inspire].concat()) }
    }
}
