//! A dataset as partial results: a row for each piece of a series that lies in one bucket.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::logical_expr::Expr;
use weir_model::reading::ValueType;
use weir_postgres::Type;
use weir_query::Values;

use super::{Layout, Role, time_type};
use crate::buckets::Bucketing;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Figure {
    Count,
    Sum,
    Min,
    Max,
    First,
    FirstTime,
    Last,
    LastTime,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Partial {
    /// Without a field, the figure is of the rows' times.
    pub field: Option<usize>,
    pub figure: Figure,
}

pub(super) const ROW_COUNT: Partial = Partial {
    field: None,
    figure: Figure::Count,
};

#[derive(Clone)]
pub(super) struct Summaries {
    pub layout: Arc<Layout>,
    pub conditions: Vec<Expr>,
    pub bucketings: Vec<Bucketing>,
    pub tags: BTreeSet<usize>,
    pub partials: Vec<Partial>,
}

impl Summaries {
    pub fn new(layout: Arc<Layout>, conditions: Vec<Expr>) -> Summaries {
        Summaries {
            layout,
            conditions,
            bucketings: Vec::new(),
            tags: BTreeSet::new(),
            partials: Vec::new(),
        }
    }

    /// Asks for a partial result, and gives the name of its column.
    pub fn column(&mut self, partial: Partial) -> String {
        if !self.partials.contains(&partial) {
            self.partials.push(partial);
        }
        self.field(partial).name().clone()
    }

    fn is_time(partial: Partial) -> bool {
        matches!(partial.figure, Figure::FirstTime | Figure::LastTime)
            || (partial.field.is_none() && partial != ROW_COUNT)
    }

    pub fn value_type(&self, partial: Partial) -> ValueType {
        let is_of_values = partial.figure != Figure::Count && !Self::is_time(partial);
        match partial.field {
            Some(field) if is_of_values => self.layout.fields[field].value_type,
            _ => ValueType::Integer,
        }
    }

    /// The time, the tags, and then the partial results.
    pub fn table_schema(&self) -> SchemaRef {
        let mut fields = vec![self.layout.column(Role::Time).clone()];
        for tag in &self.tags {
            fields.push(self.layout.column(Role::Tag(*tag)).clone());
        }
        for partial in &self.partials {
            fields.push(self.field(*partial));
        }
        Arc::new(Schema::new(fields))
    }

    fn field(&self, partial: Partial) -> Field {
        let of = self
            .layout
            .column(partial.field.map_or(Role::Time, Role::Field))
            .name();
        Field::new(
            format!("{:?} of {of}", partial.figure),
            self.data_type(partial),
            true,
        )
    }

    pub fn data_type(&self, partial: Partial) -> DataType {
        match (partial.figure, self.value_type(partial)) {
            _ if Self::is_time(partial) => time_type(self.layout.zone),
            (Figure::Sum, ValueType::Integer | ValueType::Unsigned) => Type::Whole.arrow(),
            (_, value_type) => Values::data_type(value_type),
        }
    }

    pub fn figures(&self, field: Option<usize>) -> impl Iterator<Item = Figure> {
        self.partials
            .iter()
            .filter(move |partial| partial.field == field)
            .map(|partial| partial.figure)
    }

    /// Whether the newest reading of each series is all that is asked for.
    pub fn wants_newest(&self) -> bool {
        let is_newest = |partial: &Partial| {
            matches!(
                (partial.field, partial.figure),
                (_, Figure::Last | Figure::LastTime) | (None, Figure::Max)
            )
        };
        self.bucketings.is_empty() && self.partials.iter().all(is_newest)
    }
}

impl fmt::Debug for Summaries {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Summaries: {}", self.layout.name)
    }
}
