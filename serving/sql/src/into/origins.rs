//! What each column of a result is made of, as far as the outermost SELECT shows that for certain.

use std::sync::Arc;

use arrow::datatypes::Schema;
use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Query, Select, SelectItem,
    SetExpr, TableFactor,
};
use weir_model::registry::Filter;
use weir_model::time::Zone;
use weir_query::{Result, Snapshot, views};

use super::probe::Probe;
use crate::syntax::{folded, last_name, literal};

/// Each gives a value in the unit of its first argument.
const KEEP_THE_UNIT: [&str; 12] = [
    "avg",
    "sum",
    "min",
    "max",
    "first",
    "last",
    "median",
    "round",
    "abs",
    "locf",
    "interpolate",
    "lag",
];

pub(super) struct Origins {
    pub table: Table,
    /// That of the times of `series`, `aligned` or a view, and otherwise UTC.
    pub zone: Zone,
    /// One for each column of the result.
    pub columns: Vec<Origin>,
}

/// What the FROM has, if it has one thing.
#[derive(PartialEq)]
pub(super) enum Table {
    Dataset(String),
    /// Its values need not be in the units of the dataset's fields.
    Aligned(String),
    /// `series(...)` or a view.
    Long,
    Other,
}

#[derive(Clone, Default)]
pub(super) struct Origin {
    /// The column of the FROM that it is, or is a summary of.
    pub column: Option<String>,
    /// Without an alias, the name of the column that it is, or is a cast of.
    pub name: Option<String>,
    /// Whether it is any other expression without an alias.
    pub is_unnamed: bool,
    /// Whether that column is a dataset's field.
    pub is_field: bool,
    pub unit: Option<String>,
    /// The column of the long table that has its unit.
    pub unit_column: Option<String>,
}

impl Origins {
    /// `zone` is the session's.
    pub fn of(
        snapshot: &Arc<Snapshot>,
        query: &Query,
        schema: &Schema,
        zone: Option<Zone>,
    ) -> Result<Origins> {
        let table = match &*query.body {
            // A name in WITH may hide a dataset.
            SetExpr::Select(select) if query.with.is_none() => table_of(snapshot, select),
            _ => Table::Other,
        };
        let items = first_select(&query.body).map_or(&[][..], |select| &select.projection[..]);
        let mut columns = origins_of(items, schema);
        if let Table::Dataset(dataset) | Table::Aligned(dataset) = &table {
            let fields = snapshot.fields(dataset)?;
            let tags = snapshot.visible.tag_keys(dataset)?;
            for origin in &mut columns {
                let Some(column) = origin.column.as_deref() else {
                    continue;
                };
                let spellings = ["", "_text", "_field"].iter();
                let field = spellings
                    .filter_map(|suffix| column.strip_suffix(*suffix))
                    .find(|name| fields.contains_key(*name));
                if let Some(field) = field.filter(|_| !tags.contains(column)) {
                    origin.is_field = true;
                    origin.unit = match table {
                        Table::Dataset(_) => snapshot.unit(dataset, field).map(str::to_owned),
                        _ => unit_of_series(snapshot, dataset, field)?,
                    };
                }
            }
        }
        let mut own_zone = Zone::UTC;
        if let (Table::Long | Table::Aligned(_), Some(select)) = (&table, first_select(&query.body))
        {
            let probe = Probe::new(snapshot, select, zone)?;
            own_zone = probe.zone();
            if table == Table::Long {
                add_long_units(&probe, &mut columns, schema, zone)?;
            }
        }
        Ok(Origins {
            table,
            zone: own_zone,
            columns,
        })
    }
}

/// The one that all of a field's series are in. A point may give its series another than the field's.
fn unit_of_series(snapshot: &Snapshot, dataset: &str, field: &str) -> Result<Option<String>> {
    let all = snapshot.select(dataset, &Filter::default())?;
    let keys = all.iter().map(|series| &series.key);
    let mut units = keys
        .filter(|key| *key.field == *field && !key.text)
        .map(|key| snapshot.unit_of(dataset, key));
    let first = units.next().flatten();
    Ok(first
        .filter(|_| units.all(|unit| unit == first))
        .map(str::to_owned))
}

/// The table is read again only for the units that the statement leaves out.
fn add_long_units(
    probe: &Probe,
    columns: &mut [Origin],
    schema: &Schema,
    zone: Option<Zone>,
) -> Result<()> {
    let mut lacking = Vec::new();
    let mut asked = Vec::new();
    for origin in columns {
        let Some(column) = origin.column.clone() else {
            continue;
        };
        origin.unit_column = probe.unit_column(&column);
        if let Some(label) = origin.unit_column.clone()
            && schema.index_of(&label).is_err()
        {
            asked.push((column, label));
            lacking.push(origin);
        }
    }
    for (origin, unit) in lacking.into_iter().zip(probe.units(&asked, zone)?) {
        origin.unit = unit;
    }
    Ok(())
}

/// The one that names the columns.
fn first_select(mut body: &SetExpr) -> Option<&Select> {
    loop {
        body = match body {
            SetExpr::Select(select) => return Some(select),
            SetExpr::Query(query) => &query.body,
            SetExpr::SetOperation { left, .. } => left,
            _ => return None,
        };
    }
}

fn table_of(snapshot: &Snapshot, select: &Select) -> Table {
    let [from] = &select.from[..] else {
        return Table::Other;
    };
    let TableFactor::Table {
        name, alias, args, ..
    } = &from.relation
    else {
        return Table::Other;
    };
    let renames_columns = alias.iter().any(|alias| !alias.columns.is_empty());
    let schema = name.0.iter().rev().nth(1).and_then(|part| part.as_ident());
    let is_public = schema.is_none_or(|schema| folded(schema) == "public");
    if !from.joins.is_empty() || renames_columns || !is_public {
        return Table::Other;
    }
    let is_dataset = |name: &str| snapshot.visible.require_dataset(name).is_ok();
    let name = last_name(name);
    match args {
        None if is_dataset(&name) => Table::Dataset(name),
        None if views::require(snapshot, &name).is_ok() => Table::Long,
        Some(_) if name == "series" => Table::Long,
        Some(given) if name == "aligned" => match first_of(&given.args).and_then(literal) {
            Some(dataset) if is_dataset(&dataset) => Table::Aligned(dataset),
            _ => Table::Other,
        },
        _ => Table::Other,
    }
}

fn origins_of(items: &[SelectItem], schema: &Schema) -> Vec<Origin> {
    let mut origins = vec![Origin::default(); schema.fields().len()];
    let own: Vec<Option<Origin>> = items.iter().map(origin_of).collect();
    let leading = own.iter().take_while(|own| own.is_some()).count();
    let trailing = own[leading..].iter().rev().take_while(|own| own.is_some());
    let trailing = trailing.count();
    // Between two wildcards, nothing tells which column an expression gave.
    let middle = &own[leading..own.len() - trailing];
    if middle.iter().all(Option::is_none) {
        for (origin, field) in origins.iter_mut().zip(schema.fields().iter()) {
            origin.column = Some(field.name().clone());
        }
    }
    for (origin, own) in origins.iter_mut().zip(own[..leading].iter().flatten()) {
        origin.clone_from(own);
    }
    let last = own.iter().rev().take(trailing).flatten();
    for (origin, own) in origins.iter_mut().rev().zip(last) {
        origin.clone_from(own);
    }
    origins
}

/// `None` for a wildcard.
fn origin_of(item: &SelectItem) -> Option<Origin> {
    let (expr, name, is_unnamed) = match item {
        SelectItem::UnnamedExpr(expr) => {
            let name = name_under_casts(expr);
            let is_unnamed = name.is_none();
            (expr, name, is_unnamed)
        }
        SelectItem::ExprWithAlias { expr, .. } => (expr, None, false),
        _ => return None,
    };
    Some(Origin {
        column: column_of(expr),
        name,
        is_unnamed,
        ..Origin::default()
    })
}

fn name_under_casts(mut expr: &Expr) -> Option<String> {
    while let Expr::Nested(inner) | Expr::Cast { expr: inner, .. } = expr {
        expr = inner;
    }
    let is_name = matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
    column_of(expr).filter(|_| is_name)
}

fn column_of(mut expr: &Expr) -> Option<String> {
    loop {
        expr = match expr {
            Expr::Identifier(name) => return Some(folded(name)),
            Expr::CompoundIdentifier(parts) => return parts.last().map(folded),
            Expr::Nested(inner) | Expr::Cast { expr: inner, .. } => inner,
            Expr::Function(Function {
                name,
                args: FunctionArguments::List(list),
                ..
            }) if KEEP_THE_UNIT.contains(&last_name(name).as_str()) => first_of(&list.args)?,
            _ => return None,
        };
    }
}

fn first_of(arguments: &[FunctionArg]) -> Option<&Expr> {
    match arguments.first()? {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    }
}
