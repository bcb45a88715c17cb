//! Finds the table that a statement names. Nothing here can name a file.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use weir_model::suggest::nearest;
use weir_postgres::Type;
use weir_query::{Error, Snapshot};

use crate::catalog::catalog_table;
use crate::dataset::DatasetTable;
use crate::execute::Column;
use crate::fault::Result;
use crate::postgres::{self, Catalog};
use crate::series;
use crate::session::Session;

/// The provider's fields are in the order of `columns`, and have their types.
#[derive(Clone)]
pub struct Table {
    pub provider: Arc<dyn TableProvider>,
    pub columns: Vec<Column>,
}

impl Table {
    pub fn of(provider: Arc<dyn TableProvider>) -> Result<Table> {
        let mut columns = Vec::new();
        for field in provider.schema().fields() {
            let name = field.name().clone();
            let Some(kind) = Type::of_arrow(field.data_type()) else {
                return Err(Error::Internal(format!("the column {name:?} has no SQL type")).into());
            };
            columns.push(Column { name, kind });
        }
        Ok(Table { provider, columns })
    }
}

pub fn find(
    snapshot: &Arc<Snapshot>,
    session: &Session,
    schema: Option<&str>,
    name: &str,
) -> Result<Table> {
    let schema = schema.unwrap_or_else(|| postgres::schema_of_bare(snapshot, name));
    let found = match schema {
        "public" => return view_or_dataset(snapshot, session, name),
        "weir" => catalog_table(snapshot, name)
            .map(|listing| Table::of(Arc::new(listing)))
            .transpose()?,
        _ => postgres::table(snapshot, session, schema, name),
    };
    found.ok_or_else(|| no_table(&Catalog::new(snapshot, session), schema, name).into())
}

fn view_or_dataset(snapshot: &Arc<Snapshot>, session: &Session, name: &str) -> Result<Table> {
    if let Some(view) = series::view(snapshot, session, name)? {
        return Ok(view);
    }
    snapshot.visible.require_dataset(name)?;
    Table::of(Arc::new(DatasetTable::new(snapshot, name, session.zone)?))
}

fn no_table(catalog: &Catalog, schema: &str, name: &str) -> Error {
    let relations = catalog.relations().iter();
    let siblings = relations.filter(|relation| relation.schema == schema);
    let remedy = match nearest(name, siblings.map(|relation| relation.name.as_str())) {
        Some(near) => format!("did you mean {schema}.{near}?"),
        None => "information_schema.tables lists them, and a name with a dot needs double quotes"
            .to_owned(),
    };
    Error::NotFound(format!("there is no table {schema}.{name}; {remedy}"))
}
