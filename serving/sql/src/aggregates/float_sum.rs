//! The sum of floats. DataFusion's adds them out of order, and overflows to infinity.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature,
};

use super::accumulator::ANY_ARGUMENTS;
use super::statistics::{add_floats, with_plain_nan};
use crate::fault::carried;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct FloatSum;

impl FloatSum {
    pub const NAME: &str = "float_sum";
}

impl AggregateUDFImpl for FloatSum {
    fn name(&self) -> &str {
        FloatSum::NAME
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Float64)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Sum(None)))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Sums(Vec::new())))
    }
}

#[inline]
fn add(sum: &mut Option<f64>, value: f64) -> Result<()> {
    *sum = Some(add_floats(sum.unwrap_or(-0.0), value).map_err(carried)?);
    Ok(())
}

/// The values, with NULL in the rows that do not pass.
fn passing(values: &ArrayRef, filter: Option<&BooleanArray>) -> Float64Array {
    let values = values.as_primitive::<Float64Type>();
    let Some(filter) = filter else {
        return values.clone();
    };
    let rows = values.iter().zip(filter);
    rows.map(|(value, passes)| value.filter(|_| passes == Some(true)))
        .collect()
}

#[derive(Debug)]
struct Sum(Option<f64>);

impl Accumulator for Sum {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let mut sum = self.0;
        for value in columns[0].as_primitive::<Float64Type>().iter().flatten() {
            add(&mut sum, value)?;
        }
        self.0 = sum;
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(states)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(ScalarValue::Float64(self.0.map(with_plain_nan)))
    }

    fn size(&self) -> usize {
        size_of::<Sum>()
    }
}

struct Sums(Vec<Option<f64>>);

impl GroupsAccumulator for Sums {
    fn update_batch(
        &mut self,
        columns: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.0.resize(group_count, None);
        let values = passing(&columns[0], filter);
        let has_nulls = values.null_count() > 0;
        for (row, (value, group)) in values.values().iter().zip(groups).enumerate() {
            if !has_nulls || values.is_valid(row) {
                add(&mut self.0[*group], *value)?;
            }
        }
        Ok(())
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        group_count: usize,
    ) -> Result<()> {
        self.update_batch(states, groups, None, group_count)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.evaluate(emit_to)?])
    }

    fn convert_to_state(
        &self,
        columns: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        Ok(vec![Arc::new(passing(&columns[0], filter))])
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let sums = emit_to.take_needed(&mut self.0).into_iter();
        let sums: Float64Array = sums.map(|sum| sum.map(with_plain_nan)).collect();
        Ok(Arc::new(sums))
    }

    fn size(&self) -> usize {
        self.0.capacity() * size_of::<Option<f64>>()
    }
}
