//! A dataset as a table: `time`, a column for each tag, and one for each field.
//!
//! There is a row wherever a set of tags has a reading of any field, whichever columns are asked for.

mod conditions;
mod merge;
mod partials;
mod pieces;
mod rows;
mod selection;
mod summaries;
mod summarise;

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use weir_model::reading::ValueType;
use weir_model::time::Zone;
use weir_query::{Snapshot, table_columns};

use crate::fault::external;

pub use summarise::Summarise;

pub fn time_type(zone: Zone) -> DataType {
    DataType::Timestamp(TimeUnit::Nanosecond, Some(zone.name().into()))
}

#[derive(Clone)]
pub struct DatasetTable(Arc<Layout>);

struct Layout {
    snapshot: Arc<Snapshot>,
    name: String,
    zone: Zone,
    schema: SchemaRef,
    tags: Vec<String>,
    /// In order of field, and then numbers before text.
    fields: Vec<FieldColumn>,
}

struct FieldColumn {
    field: String,
    value_type: ValueType,
    unit: Option<String>,
}

/// What a column holds, with its position among the tags or the fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Time,
    Tag(usize),
    Field(usize),
}

impl DatasetTable {
    pub fn new(snapshot: &Arc<Snapshot>, name: &str, zone: Zone) -> Result<DatasetTable> {
        let tags = Vec::from_iter(snapshot.visible.tag_keys(name).map_err(external)?);
        let named = table_columns(snapshot, name, &tags).map_err(external)?;
        let mut columns = vec![Field::new("time", time_type(zone), false)];
        columns.extend(named.tags);
        let mut fields = Vec::new();
        for own in named.fields {
            columns.push(own.column);
            fields.push(FieldColumn {
                unit: snapshot.unit(name, &own.field).map(str::to_owned),
                field: own.field,
                value_type: own.value_type,
            });
        }
        let schema = Arc::new(Schema::new(columns));
        Ok(DatasetTable(Arc::new(Layout {
            snapshot: snapshot.clone(),
            name: name.to_owned(),
            zone,
            schema,
            tags,
            fields,
        })))
    }
}

impl Layout {
    fn role_at(&self, column: usize) -> Role {
        match column.checked_sub(1) {
            None => Role::Time,
            Some(tag) if tag < self.tags.len() => Role::Tag(tag),
            Some(later) => Role::Field(later - self.tags.len()),
        }
    }

    /// The role of the column that an expression is.
    fn role(&self, expr: &Expr) -> Option<Role> {
        Some(self.role_at(self.schema.column_with_name(&expr.try_as_col()?.name)?.0))
    }

    fn column(&self, role: Role) -> &Field {
        self.schema.field(match role {
            Role::Time => 0,
            Role::Tag(tag) => 1 + tag,
            Role::Field(field) => 1 + self.tags.len() + field,
        })
    }
}

impl fmt::Debug for DatasetTable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0.name)
    }
}

#[async_trait]
impl TableProvider for DatasetTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match conditions::kind(&self.0, filter) {
            Some(_) => TableProviderFilterPushDown::Exact,
            None => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = projection.map_or_else(
            || (0..self.0.schema.fields().len()).collect(),
            <[usize]>::to_vec,
        );
        rows::plan(&self.0, session, &columns, filters)
    }
}
