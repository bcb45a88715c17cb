//! The series engine as tables: `series(...)`, `aligned(...)`, and each view.
//!
//! Their times are in the zone of their buckets, unless the session has set one.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{self, TableProvider};
use datafusion::common::{self, ScalarValue};
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{
    BinaryExpr, Expr, Operator, TableProviderFilterPushDown, TableType,
};
use datafusion::physical_plan::ExecutionPlan;
use weir_model::registry::Filter;
use weir_model::time::{Every, Span, Zone};
use weir_postgres::{Context, Type, Value, text};
use weir_query::{AlignedTable, SeriesTable, Snapshot, views};

use crate::dataset::time_type;
use crate::fault::{Result, external};
use crate::host;
use crate::leaf::IteratorExec;
use crate::listing::Listing;
use crate::session::Session;
use crate::tables::Table;

/// `name` is `series` or `aligned`, and `params` are those of `/api/v1/series`.
pub fn function(
    snapshot: &Arc<Snapshot>,
    session: &Session,
    name: &str,
    mut params: Vec<(String, String)>,
) -> Result<Table> {
    let context = host::context(snapshot, session);
    for (parameter, value) in &mut params {
        if matches!(parameter.as_str(), "every" | "window")
            && Every::parse(value).is_err()
            && let Some(width) = interval_width(value, &context)
        {
            *value = width;
        }
    }
    let zone = session.imposed_zone();
    if name == "aligned" {
        let table = AlignedTable::new(snapshot, params, zone)?;
        return Table::of(Arc::new(Aligned(Arc::new(table))));
    }
    series(snapshot, params, zone)
}

/// A view is a table, unless a dataset has its name.
pub fn view(snapshot: &Arc<Snapshot>, session: &Session, name: &str) -> Result<Option<Table>> {
    let is_dataset = snapshot.visible.require_dataset(name).is_ok();
    if is_dataset || views::require(snapshot, name).is_err() {
        return Ok(None);
    }
    let params = vec![("view".to_owned(), name.to_owned())];
    series(snapshot, params, session.imposed_zone()).map(Some)
}

/// An interval, such as `5 minutes`, as the series API spells a width.
fn interval_width(given: &str, context: &Context) -> Option<String> {
    // A bare number is more likely minutes than the seconds that an interval takes it for.
    if given.trim().parse::<f64>().is_ok() {
        return None;
    }
    let Ok(Value::Interval(interval)) = text::parse(given, &Type::Interval, context) else {
        return None;
    };
    Some(
        match (interval.months, interval.days, interval.nanoseconds) {
            (months @ 1.., 0, 0) => format!("{months}mo"),
            (0, days @ 1.., 0) if days % 7 == 0 => format!("{}w", days / 7),
            (0, days @ 1.., 0) => format!("{days}d"),
            (0, 0, nanos @ 1..) => format!("{nanos}ns"),
            _ => return None,
        },
    )
}

fn series(
    snapshot: &Arc<Snapshot>,
    params: Vec<(String, String)>,
    zone: Option<Zone>,
) -> Result<Table> {
    let table = Arc::new(SeriesTable::new(snapshot, params)?);
    let mut fields = table.schema().fields().to_vec();
    let time = fields
        .iter()
        .position(|field| matches!(field.data_type(), DataType::Timestamp(..)));
    if let Some((time, zone)) = time.zip(zone) {
        let zoned = Field::clone(&fields[time]).with_data_type(time_type(zone));
        fields[time] = Arc::new(zoned);
    }
    let schema = Arc::new(Schema::new(fields));
    Table::of(Arc::new(Listing::new(schema.clone(), move || {
        let schema = schema.clone();
        Box::new(table.clone().batches().map(move |batch| {
            let mut columns = batch.map_err(external)?.columns().to_vec();
            if let Some(time) = time {
                columns[time] = cast(&columns[time], schema.field(time).data_type())?;
            }
            Ok(RecordBatch::try_new(schema.clone(), columns)?)
        }))
    })))
}

/// It works out only the columns that are used, and passes over steps and tags that `WHERE` rules out.
struct Aligned(Arc<AlignedTable>);

impl Aligned {
    fn column(&self, expr: &Expr) -> Option<usize> {
        self.0.schema().index_of(&expr.try_as_col()?.name).ok()
    }

    /// Takes apart `column < constant` and the like.
    fn comparison<'a>(&self, condition: &'a Expr) -> Option<(usize, Operator, &'a ScalarValue)> {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else {
            return None;
        };
        match right.as_literal() {
            Some(value) => Some((self.column(left)?, *op, value)),
            None => Some((self.column(right)?, op.swap()?, left.as_literal()?)),
        }
    }

    /// A span outside which no time passes.
    fn times(&self, condition: &Expr) -> Option<Span> {
        let (0, op, &ScalarValue::TimestampNanosecond(Some(time), _)) =
            self.comparison(condition)?
        else {
            return None;
        };
        let start = time;
        let end = time.saturating_add(1);
        match op {
            Operator::Gt | Operator::GtEq => Some(Span { start, ..Span::ALL }),
            Operator::Lt | Operator::LtEq => Some(Span { end, ..Span::ALL }),
            Operator::Eq => Some(Span { start, end }),
            _ => None,
        }
    }

    /// A tag, and the only values of it that pass.
    fn tag_values(&self, condition: &Expr) -> Option<(String, Vec<String>)> {
        let mut only = None;
        let mut values = Vec::new();
        for choice in split_binary(condition, Operator::Or) {
            let (column, given) = match (choice, self.comparison(choice)) {
                (Expr::InList(list), _) if !list.negated => {
                    let given: Option<Vec<_>> = list.list.iter().map(Expr::as_literal).collect();
                    (self.column(&list.expr)?, given?)
                }
                (_, Some((column, Operator::Eq, value))) => (column, vec![value]),
                _ => return None,
            };
            if *only.get_or_insert(column) != column {
                return None;
            }
            for value in given {
                values.push(value.try_as_str()??.to_owned());
            }
        }
        Some((self.0.tag_at(only?)?.to_owned(), values))
    }
}

impl fmt::Debug for Aligned {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Aligned")
    }
}

#[async_trait]
impl TableProvider for Aligned {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> common::Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| {
            if self.times(filter).is_some() || self.tag_values(filter).is_some() {
                TableProviderFilterPushDown::Inexact
            } else {
                TableProviderFilterPushDown::Unsupported
            }
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        _: &dyn catalog::Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> common::Result<Arc<dyn ExecutionPlan>> {
        let table = self.0.clone();
        let columns = projection.map_or_else(
            || (0..table.schema().fields().len()).collect(),
            <[usize]>::to_vec,
        );
        let mut span = Span::ALL;
        let mut filter = Filter::default();
        for condition in filters {
            if let Some(times) = self.times(condition) {
                span.start = span.start.max(times.start);
                span.end = span.end.min(times.end);
            }
            filter.tags.extend(self.tag_values(condition));
        }
        let schema = Arc::new(table.schema().project(&columns)?);
        let label = format!("Aligned: columns={}", columns.len());
        let rows = table.rows();
        Ok(IteratorExec::plan(label, schema, None, rows, move || {
            let batches = table.clone().batches(columns.clone(), span, filter.clone());
            Box::new(batches.map(|batch| batch.map_err(external)))
        }))
    }
}
