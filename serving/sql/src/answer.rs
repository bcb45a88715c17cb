//! One statement's answer as a table that any format can be written from.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Builder, ListArray, RecordBatch, RecordBatchOptions,
    StringBuilder, new_empty_array,
};
use arrow::datatypes::{Field, Schema};
use weir_model::time::Zone;
use weir_postgres::{Context, Numeric, Type, Value, text};
use weir_query::output::{Spelling, spelled};
use weir_query::{Error, Parameters, Result, ResultTable, Snapshot};

use crate::execute::{Column, Planned};
use crate::fault::Fault;
use crate::names::Naming;
use crate::session::Session;
use crate::syntax;

/// Runs the one statement in `text`, with `zone` as the session's. It blocks, and so does reading the rows.
pub fn run(
    snapshot: &Arc<Snapshot>,
    text: &str,
    values: &Parameters,
    zone: Option<Zone>,
) -> Result<ResultTable> {
    let mut statements = syntax::parse(text)?;
    if statements.len() != 1 {
        return Err(Error::Invalid(format!(
            "send one statement in a request; this one has {}",
            statements.len()
        )));
    }
    let mut statement = statements.remove(0);
    syntax::bind_names(&mut statement, values)?;
    let session = Session::of_request(zone);
    let results = Planned::new(snapshot, &session, &statement, Naming::AsWritten, &[])?.start()?;
    let columns = results.columns.clone();
    let context = results.context.clone();

    let mut fields = Vec::new();
    for Column { name, kind } in &columns {
        let empty = shown(&new_empty_array(&kind.arrow()), kind, &context)?;
        fields.push(Field::new(name, empty.data_type().clone(), true));
    }
    let schema = Arc::new(Schema::new(fields));
    Ok(ResultTable {
        schema: schema.clone(),
        batches: Box::new(results.map(move |batch| {
            let batch = batch?;
            let arrays = batch.columns().iter().zip(&columns);
            let arrays = arrays.map(|(array, column)| shown(array, &column.kind, &context));
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            Ok(RecordBatch::try_new_with_options(
                schema.clone(),
                arrays.collect::<Result<_>>()?,
                &options,
            )?)
        })),
    })
}

fn shown(array: &ArrayRef, kind: &Type, context: &Context) -> Result<ArrayRef> {
    Ok(match kind {
        Type::Numeric => numbers(array, context)?,
        Type::Json | Type::Jsonb => spelled(array.clone(), array.clone(), Spelling::Json),
        Type::Interval | Type::Bytea => {
            spelled(array.clone(), texts(array, kind, context)?, Spelling::Text)
        }
        Type::Record(_) | Type::Reg(_) => texts(array, kind, context)?,
        Type::Array(element) => {
            let (_, offsets, items, nulls) = array.as_list::<i32>().clone().into_parts();
            let items = shown(&items, element, context)?;
            let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
            let lists = Arc::new(ListArray::try_new(item, offsets, items, nulls)?);
            spelled(lists, texts(array, kind, context)?, Spelling::Text)
        }
        _ => array.clone(),
    })
}

fn texts(array: &ArrayRef, kind: &Type, context: &Context) -> Result<ArrayRef> {
    let mut texts = StringBuilder::with_capacity(array.len(), 0);
    for row in 0..array.len() {
        let value = Value::at(array, row, kind);
        let printed = (!value.is_null()).then(|| text::printed(&value, kind, context));
        append(&mut texts, printed.as_deref(), context)?;
    }
    Ok(Arc::new(texts.finish()))
}

/// NaN and the infinities have no text, as those of a float have none.
fn numbers(array: &ArrayRef, context: &Context) -> Result<ArrayRef> {
    let mut floats = Float64Builder::with_capacity(array.len());
    let mut texts = StringBuilder::with_capacity(array.len(), 0);
    for cell in array.as_binary::<i32>() {
        let number = cell.map(Numeric::read);
        floats.append_option(number.as_ref().map(|number| number.to_f64()));
        let finite = number.filter(|number| number.is_finite());
        let digits = finite.map(|number| number.to_string());
        append(&mut texts, digits.as_deref().map(without_zeros), context)?;
    }
    Ok(spelled(
        Arc::new(floats.finish()),
        Arc::new(texts.finish()),
        Spelling::Number,
    ))
}

fn without_zeros(digits: &str) -> &str {
    if !digits.contains('.') {
        return digits;
    }
    digits.trim_end_matches('0').trim_end_matches('.')
}

/// A value's text can be many times as long as the value.
fn append(texts: &mut StringBuilder, text: Option<&str>, context: &Context) -> Result<()> {
    let before = texts.values_slice().len();
    let after = before + text.map_or(0, str::len);
    if after > i32::MAX as usize {
        return Err(Error::Invalid(
            "the values of a few rows pass 2 GiB; make shorter ones".to_owned(),
        ));
    }
    if after >> 20 > before >> 20 {
        context.host.reserve(after).map_err(Fault::from)?;
    }
    texts.append_option(text);
    Ok(())
}
