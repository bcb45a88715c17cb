//! The parameters of a search.

use utoipa::IntoParams;
use weir_catalog::BoundingBox;
use weir_model::suggest::remedy;
use weir_model::time::{Nanos, Span, Zone, parse_instant};

use crate::error::{Error, Result};
use crate::params::{Params, names};

const FACETS: [&str; 8] = [
    "kind", "dataset", "project", "keyword", "class", "unit", "licence", "format",
];
const KINDS: [&str; 5] = ["dataset", "collection", "entity", "point", "series"];

/// Repeat a facet for any-of.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "only the description is used")]
pub struct SearchParams {
    /// The words. Without any, everything matches.
    q: Option<String>,
    /// `dataset`, `collection`, `entity`, `point` or `series`.
    kind: Option<Vec<String>>,
    dataset: Option<Vec<String>>,
    project: Option<Vec<String>>,
    keyword: Option<Vec<String>>,
    class: Option<Vec<String>>,
    unit: Option<Vec<String>>,
    licence: Option<Vec<String>>,
    /// Of a dataset's sources and attached files.
    format: Option<Vec<String>>,
    /// west,south,east,north in degrees.
    bbox: Option<String>,
    /// Keeps what has readings from this time on.
    from: Option<String>,
    /// Keeps what has readings before this time.
    to: Option<String>,
    offset: Option<usize>,
    /// 20 unless set, and at most 1,000.
    limit: Option<usize>,
}

pub struct SearchRequest {
    pub text: String,
    pub facets: Vec<(&'static str, Vec<String>)>,
    pub bbox: Option<BoundingBox>,
    pub span: Option<Span>,
    pub offset: usize,
    pub limit: usize,
}

impl SearchRequest {
    pub fn parse(params: Params, now: Nanos) -> Result<SearchRequest> {
        let known: Vec<String> = names::<SearchParams>().collect();
        let params = params.only(&known.iter().map(String::as_str).collect::<Vec<_>>())?;
        if let Some(kind) = params
            .all("kind")
            .iter()
            .find(|kind| !KINDS.contains(&kind.as_str()))
        {
            return Err(Error::Invalid(format!(
                "kind: {kind:?} is not known; {}",
                remedy(kind, KINDS)
            )));
        }
        let instant = |name| params.one(name, |text| parse_instant(text, Zone::UTC, now));
        let span = Span {
            start: instant("from")?.unwrap_or(Nanos::MIN),
            end: instant("to")?.unwrap_or(Nanos::MAX),
        };
        if span.start > span.end {
            return Err(Error::Invalid("from is after to; swap them".to_owned()));
        }
        Ok(SearchRequest {
            text: params.text("q")?.unwrap_or_default(),
            facets: FACETS
                .into_iter()
                .map(|facet| (facet, params.all(facet)))
                .filter(|(_, values)| !values.is_empty())
                .collect(),
            bbox: params.one("bbox", BoundingBox::parse)?,
            span: Some(span).filter(|span| *span != Span::ALL),
            offset: params.number("offset", 0..=100_000)?.unwrap_or(0),
            limit: params.number("limit", 1..=1000)?.unwrap_or(20),
        })
    }
}
