//! Arrow: a row for each time and layer, with its cells as a tensor.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, FixedSizeListArray, Float64Array, RecordBatch, StringArray, TimestampNanosecondArray,
};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::error::Result;
use arrow::ipc::writer::StreamWriter;
use serde_json::json;

use super::{indexes, numeric};
use crate::request::Answer;

/// About two megabytes, unless one row is larger.
const BATCH_VALUES: usize = 1 << 18;

fn values(answer: &Answer) -> Result<(Field, ArrayRef)> {
    let values = Arc::new(Float64Array::from(answer.values.clone()));
    let Some(frame) = &answer.frame else {
        return Ok((Field::new("values", DataType::Float64, true), values));
    };
    let item = Arc::new(Field::new_list_field(DataType::Float64, true));
    let size = frame
        .cells()
        .try_into()
        .map_err(|fault| arrow::error::ArrowError::ExternalError(Box::new(fault)))?;
    let tensors: ArrayRef = Arc::new(FixedSizeListArray::try_new(item, size, values, None)?);
    let about = json!({ "shape": [frame.y.centres.len(), frame.width()], "dim_names": ["y", "x"] });
    let extension = HashMap::from([
        (
            "ARROW:extension:name".to_owned(),
            "arrow.fixed_shape_tensor".to_owned(),
        ),
        ("ARROW:extension:metadata".to_owned(), about.to_string()),
    ]);
    Ok((
        Field::new("values", tensors.data_type().clone(), true).with_metadata(extension),
        tensors,
    ))
}

fn metadata(answer: &Answer) -> HashMap<String, String> {
    let coordinates = answer.coordinates();
    let (dims, shape): (Vec<_>, Vec<_>) = coordinates
        .iter()
        .map(|(name, all)| (*name, all.len()))
        .unzip();
    let mut about = vec![
        ("name", answer.name.clone()),
        ("crs", answer.crs().to_owned()),
        ("dims", json!(dims).to_string()),
        ("shape", json!(shape).to_string()),
    ];
    if let Some(unit) = &answer.unit {
        about.push(("unit", unit.clone()));
    }
    if let Some(frame) = &answer.frame {
        about.push(("x", json!(frame.x.centres).to_string()));
        about.push(("y", json!(frame.y.centres).to_string()));
    }
    about
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value))
        .collect()
}

/// There is at least one.
pub fn batches(answer: &Answer) -> Result<Vec<RecordBatch>> {
    let rows = answer.values.len() / answer.cells();
    let shape: Vec<usize> = answer
        .times
        .iter()
        .map(Vec::len)
        .chain(answer.dimensions.iter().map(|(_, labels)| labels.len()))
        .collect();
    let along = |axis: usize| {
        (0..rows).map({
            let shape = &shape;
            move |row| indexes(row, shape)[axis]
        })
    };
    let mut columns: Vec<(&str, ArrayRef)> = Vec::new();
    if let Some(times) = &answer.times {
        let times = TimestampNanosecondArray::from_iter_values(along(0).map(|at| times[at]));
        columns.push(("time", Arc::new(times.with_timezone("UTC"))));
    }
    for (name, labels) in &answer.dimensions {
        let offsets = along(columns.len());
        columns.push(match numeric(labels) {
            Some(numbers) => (
                name,
                Arc::new(Float64Array::from_iter_values(
                    offsets.map(|at| numbers[at]),
                )),
            ),
            None => (
                name,
                Arc::new(StringArray::from_iter_values(offsets.map(|at| &labels[at]))),
            ),
        });
    }
    let described = columns
        .into_iter()
        .map(|(name, column)| (Field::new(name, column.data_type().clone(), false), column));
    let (fields, columns): (Vec<_>, Vec<_>) = described.chain([values(answer)?]).unzip();
    let whole = RecordBatch::try_new(
        Arc::new(Schema::new_with_metadata(fields, metadata(answer))),
        columns,
    )?;
    let at_once = (BATCH_VALUES / answer.cells()).max(1);
    Ok((0..rows)
        .step_by(at_once)
        .map(|first| whole.slice(first, at_once.min(rows - first)))
        .collect())
}

pub fn stream(answer: &Answer) -> Result<Vec<u8>> {
    let batches = batches(answer)?;
    let mut writer = StreamWriter::try_new(Vec::new(), &batches[0].schema())?;
    for batch in &batches {
        writer.write(batch)?;
    }
    writer.into_inner()
}
