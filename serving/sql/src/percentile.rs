//! `percentile_cont` as the series API computes it. DataFusion's rounds the weight between two
//! neighbours to a millionth.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr::expressions::Literal;

pub fn function() -> Arc<AggregateUDF> {
    Arc::new(
        Percentile(Signature::exact(
            vec![DataType::Float64; 2],
            Volatility::Immutable,
        ))
        .into(),
    )
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Percentile(Signature);

impl AggregateUDFImpl for Percentile {
    fn name(&self) -> &str {
        "percentile_cont"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Float64)
    }

    fn supports_within_group_clause(&self) -> bool {
        true
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(vec![
            Field::new(call.name, DataType::new_list(DataType::Float64, true), true).into(),
        ])
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let given = call.exprs[1].downcast_ref::<Literal>().map(Literal::value);
        let (Some(&ScalarValue::Float64(Some(fraction @ 0.0..=1.0))), false) =
            (given, call.is_distinct)
        else {
            return plan_err!(
                "write percentile_cont(0.95) WITHIN GROUP (ORDER BY value), with a constant from 0 to 1"
            );
        };
        let descends = call
            .order_bys
            .first()
            .is_some_and(|order| order.options.descending);
        Ok(Box::new(PercentileAccumulator {
            fraction: if descends { 1.0 - fraction } else { fraction },
            values: Vec::new(),
        }))
    }
}

#[derive(Debug)]
struct PercentileAccumulator {
    fraction: f64,
    values: Vec<f64>,
}

impl Accumulator for PercentileAccumulator {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        self.values
            .extend(columns[0].as_primitive::<Float64Type>().iter().flatten());
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        for values in states[0].as_list::<i32>().iter().flatten() {
            self.update_batch(&[values])?;
        }
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let values = Arc::new(Float64Array::from(std::mem::take(&mut self.values)));
        Ok(vec![
            SingleRowListArrayBuilder::new(values).build_list_scalar(),
        ])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(weir_model::summary::percentile(&mut self.values, self.fraction * 100.0).into())
    }

    fn size(&self) -> usize {
        size_of::<PercentileAccumulator>() + self.values.capacity() * size_of::<f64>()
    }
}
