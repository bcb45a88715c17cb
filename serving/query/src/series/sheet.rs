//! An answer of buckets that is held in memory, as a view's is.

use std::cmp::Ordering;
use std::sync::Arc;

use weir_catalog::Kind;
use weir_model::suggest::remedy;
use weir_model::tags::Tags;
use weir_model::time::{Buckets, Nanos, Span, Zone, parse_instant};

use super::{Column, Query};
use crate::error::{Error, Result};
use crate::output::{Head, Output, Shape};

/// What tells one series of an answer from the others. It sorts as they do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub dataset: String,
    pub field: Arc<str>,
    pub tags: Tags,
    pub text: bool,
    pub unit: Option<String>,
    pub other_units: Vec<(String, String)>,
    pub kind: Kind,
    pub zone: Zone,
}

impl Ord for Label {
    fn cmp(&self, other: &Label) -> Ordering {
        self.sort_key().cmp(&other.sort_key())
    }
}

impl PartialOrd for Label {
    fn partial_cmp(&self, other: &Label) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Label {
    /// Zones have no order of their own, so their names stand in.
    fn sort_key(&self) -> impl Ord {
        (
            &self.dataset,
            &self.field,
            &self.tags,
            self.text,
            &self.unit,
            &self.other_units,
            self.kind,
            self.zone.name(),
        )
    }

    pub fn head(&self) -> Head<'_> {
        let Label {
            dataset,
            field,
            tags,
            unit,
            other_units,
            zone,
            ..
        } = self;
        Head {
            dataset,
            field,
            tags,
            unit: unit.as_deref(),
            other_units,
            zone: *zone,
        }
    }
}

/// Some buckets of one series.
#[derive(Clone)]
pub struct Piece {
    pub label: Arc<Label>,
    pub times: Vec<Nanos>,
    pub columns: Vec<Column>,
}

impl Piece {
    pub fn pick(&self, rows: &[usize]) -> Piece {
        Piece {
            label: self.label.clone(),
            times: rows.iter().map(|row| self.times[*row]).collect(),
            columns: self
                .columns
                .iter()
                .map(|column| column.pick(rows))
                .collect(),
        }
    }
}

#[derive(Clone, Default)]
pub struct Sheet {
    pub shape: Shape,
    /// In order of their labels, each with its calendar.
    pub series: Vec<(Arc<Piece>, Buckets)>,
}

impl Sheet {
    /// The series that have the tags of `choice`, and the whole buckets that meet its range.
    pub fn only(&self, choice: &Query, now: Nanos) -> Result<Sheet> {
        let known = &self.shape.tag_keys;
        let unknown = choice.filter.tags.keys().find(|key| !known.contains(key));
        // A view that waits for its first series cannot tell which tags it will have.
        if let Some(key) = unknown
            && !self.series.is_empty()
        {
            return Err(Error::NotFound(format!(
                "the view has no tag {key:?}; {}",
                remedy(key, known.iter().map(String::as_str))
            )));
        }
        let mut series = Vec::new();
        for (piece, buckets) in self
            .series
            .iter()
            .filter(|(piece, _)| choice.filter.takes_tags(&piece.label.tags))
        {
            let instant = |text: &Option<String>| {
                text.as_ref()
                    .map(|text| parse_instant(text, buckets.zone, now))
                    .transpose()
                    .map_err(Error::invalid)
            };
            let start =
                instant(&choice.from)?.map_or(Nanos::MIN, |from| buckets.around(from).start);
            let span = Span {
                start,
                end: instant(&choice.to)?.unwrap_or(Nanos::MAX),
            };
            if span.start > span.end {
                return Err(Error::Invalid("from is after to; swap them".to_owned()));
            }
            let rows: Vec<usize> = (0..piece.times.len())
                .filter(|row| span.contains(piece.times[*row]))
                .collect();
            let whole = rows.len() == piece.times.len();
            series.push((
                if whole {
                    piece.clone()
                } else {
                    Arc::new(piece.pick(&rows))
                },
                *buckets,
            ));
        }
        Ok(Sheet {
            shape: self.shape.clone(),
            series,
        })
    }

    pub fn write(&self, output: &mut dyn Output) -> Result<()> {
        Sheet::write_pieces(
            &self.shape,
            self.series.iter().map(|(piece, _)| &**piece),
            output,
        )
    }

    pub fn write_pieces<'a>(
        shape: &Shape,
        pieces: impl IntoIterator<Item = &'a Piece>,
        output: &mut dyn Output,
    ) -> Result<()> {
        output.begin(shape)?;
        for Piece {
            label,
            times,
            columns,
        } in pieces
        {
            output.buckets(label.head(), &[Column::Times(times.clone())], columns)?;
        }
        output.end()
    }
}
