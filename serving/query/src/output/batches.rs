//! The long table of a series query as Arrow batches. Where series of numbers and of text meet, text
//! has a column of its own.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, TimestampNanosecondArray,
    new_null_array,
};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use weir_model::reading::ValueType;
use weir_model::time::Zone;
use weir_store::scan::Slice;

use super::{Column, Format, Head, Holds, Output, Shape, Spool, Table, Values, flag_text};
use crate::error::Result;

const ROWS: usize = 8192;

impl Shape {
    /// The types of the columns that a value is spread over.
    fn value_types(&self) -> Vec<ValueType> {
        match (self.numbers, self.texts) {
            (Some(numbers), true) => vec![numbers, ValueType::Text],
            (Some(numbers), false) => vec![numbers],
            (None, true) => vec![ValueType::Text],
            (None, false) => vec![ValueType::Float],
        }
    }

    pub fn schema(&self) -> SchemaRef {
        let fields = |(name, holds): &(String, Holds)| {
            let types = match holds {
                Holds::Time => vec![DataType::Timestamp(
                    TimeUnit::Nanosecond,
                    Some(self.zone.name().into()),
                )],
                Holds::Count => vec![DataType::Int64],
                Holds::Number => vec![DataType::Float64],
                Holds::Text => vec![DataType::Utf8],
                Holds::Value => self
                    .value_types()
                    .into_iter()
                    .map(Values::data_type)
                    .collect(),
            };
            let names = [name.clone(), format!("{name}_text")];
            names
                .into_iter()
                .zip(types)
                .map(|(name, data_type)| Field::new(name, data_type, true))
        };
        let labels = self
            .labels()
            .into_iter()
            .map(|name| Field::new(name, DataType::Utf8, true));
        let all = self
            .keys
            .iter()
            .flat_map(fields)
            .chain(labels)
            .chain(self.values.iter().flat_map(fields));
        Arc::new(Schema::new(all.collect::<Vec<_>>()))
    }
}

pub(crate) fn array(column: &Column, rows: Range<usize>, zone: Zone) -> ArrayRef {
    match column {
        Column::Times(times) => Arc::new(
            TimestampNanosecondArray::from(times[rows].to_vec()).with_timezone(zone.name()),
        ),
        Column::Counts(counts) => Arc::new(Int64Array::from_iter_values(
            counts[rows].iter().map(|count| *count as i64),
        )),
        Column::Numbers(numbers) | Column::Large(numbers, _) => Arc::new(Float64Array::from_iter(
            numbers[rows]
                .iter()
                .map(|number| number.is_finite().then_some(*number)),
        )),
        Column::Texts(texts) => Arc::new(StringArray::from_iter(
            texts[rows].iter().map(Option::as_deref),
        )),
        Column::Flags(flags) => Arc::new(StringArray::from_iter_values(
            flags[rows].iter().copied().map(flag_text),
        )),
    }
}

pub(crate) struct Batches<'a> {
    shape: &'a Shape,
    schema: SchemaRef,
    emit: &'a mut dyn FnMut(RecordBatch) -> Result<()>,
}

impl<'a> Batches<'a> {
    pub fn new(
        shape: &'a Shape,
        emit: &'a mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Batches<'a> {
        Batches {
            shape,
            schema: shape.schema(),
            emit,
        }
    }

    fn emit(
        &mut self,
        head: Head,
        mut columns: Vec<ArrayRef>,
        values: Vec<ArrayRef>,
    ) -> Result<()> {
        let rows = columns[0].len();
        columns.extend(self.shape.cells(head).map(|text| match text {
            Some(text) => Arc::new(StringArray::new_repeated(text, rows)),
            None => new_null_array(&DataType::Utf8, rows),
        }));
        columns.extend(values);
        (self.emit)(RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}

impl Output for Batches<'_> {
    fn begin(&mut self, _: &Shape) -> Result<()> {
        Ok(())
    }

    fn readings(
        &mut self,
        head: Head,
        next: &mut dyn FnMut() -> Result<Option<Slice>>,
    ) -> Result<()> {
        let mut builders: Vec<Values> = self
            .shape
            .value_types()
            .into_iter()
            .map(Values::new)
            .collect();
        while let Some(Slice { readings, range }) = next()? {
            let mut start = range.start;
            while start < range.end {
                let rows = start..start + Values::rows_that_fit(&readings, start..range.end, ROWS);
                start = rows.end;
                let times = TimestampNanosecondArray::from(readings.times()[rows.clone()].to_vec());
                for builder in &mut builders {
                    builder.extend(&readings, rows.clone(), true);
                }
                let mut values: Vec<ArrayRef> = builders.iter_mut().map(Values::finish).collect();
                if self.shape.quality {
                    values.push(Arc::new(StringArray::from_iter_values(
                        rows.map(|row| readings.quality(row).name()),
                    )));
                }
                let times = times.with_timezone(self.shape.zone.name());
                self.emit(head, vec![Arc::new(times)], values)?;
            }
        }
        Ok(())
    }

    fn buckets(&mut self, head: Head, keys: &[Column], columns: &[Column]) -> Result<()> {
        let count = keys[0].len();
        let types = self.shape.value_types();
        let zone = self.shape.zone;
        for rows in (0..count)
            .step_by(ROWS)
            .map(|start| start..count.min(start + ROWS))
        {
            let mut values = Vec::new();
            for (column, (_, holds)) in columns.iter().zip(&self.shape.values) {
                let own = array(column, rows.clone(), zone);
                if *holds != Holds::Value {
                    values.push(own);
                    continue;
                }
                for data_type in types.iter().copied().map(Values::data_type) {
                    if *own.data_type() == data_type {
                        values.push(own.clone());
                    } else {
                        values.push(new_null_array(&data_type, rows.len()));
                    }
                }
            }
            self.emit(
                head,
                keys.iter()
                    .map(|key| array(key, rows.clone(), zone))
                    .collect(),
                values,
            )?;
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Writes those batches as Arrow or Parquet.
pub(super) struct Binary<'a> {
    format: Format,
    out: &'a mut Spool,
    begun: Option<(Shape, Table)>,
}

impl<'a> Binary<'a> {
    pub fn new(format: Format, out: &'a mut Spool) -> Binary<'a> {
        Binary {
            format,
            out,
            begun: None,
        }
    }

    fn write(&mut self, work: impl FnOnce(&mut Batches) -> Result<()>) -> Result<()> {
        let (shape, table) = self.begun.as_mut().expect("an answer is begun first");
        work(&mut Batches::new(shape, &mut |batch| {
            table.write(&batch, self.out)
        }))
    }
}

impl Output for Binary<'_> {
    fn begin(&mut self, shape: &Shape) -> Result<()> {
        self.begun = Some((
            shape.clone(),
            Table::begin(self.format, &shape.schema(), self.out)?,
        ));
        Ok(())
    }

    fn readings(
        &mut self,
        head: Head,
        next: &mut dyn FnMut() -> Result<Option<Slice>>,
    ) -> Result<()> {
        self.write(|batches| batches.readings(head, next))
    }

    fn buckets(&mut self, head: Head, keys: &[Column], columns: &[Column]) -> Result<()> {
        self.write(|batches| batches.buckets(head, keys, columns))
    }

    fn end(&mut self) -> Result<()> {
        self.begun
            .take()
            .map_or(Ok(()), |(_, table)| table.end(self.out))
    }
}
