//! Window functions that are worked out for a whole partition at once.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{Field, FieldRef};
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{PartitionEvaluator, Signature, WindowUDFImpl};
use weir_postgres::{Type, Value, array_of};

use super::accumulator::{ANY_ARGUMENTS, Sliding};
use super::fold::Fold;
use super::frame::Extent;
use crate::fault::{Fault, Result, carried};

#[derive(Clone, Debug)]
pub(super) enum Work {
    /// Its columns are the fold's, the filter, and the frame's.
    Fold(Arc<Fold>, Extent),
    /// Its columns are the value, the position, and the frame's.
    Nth(Extent),
    /// Its columns are the value, the offset and the default.
    Shift { is_back: bool },
    /// Its column is the number of tiles.
    Tile,
}

#[derive(Clone, Debug)]
pub(super) struct PartitionFunction {
    pub work: Work,
    pub ignores_nulls: bool,
    pub returns: Type,
}

impl PartitionFunction {
    fn values(&self, columns: &[ArrayRef], count: usize) -> Result<Vec<Value>> {
        match &self.work {
            Work::Fold(fold, extent) => fold_frames(fold, extent, columns, count),
            Work::Nth(extent) => self.nth(extent, columns, count),
            Work::Shift { is_back } => Ok(self.shift(*is_back, columns, count)),
            Work::Tile => tiles(&columns[0], count),
        }
    }

    /// The rows that offsets and positions count.
    fn counted(&self, values: &ArrayRef) -> Vec<usize> {
        let rows = 0..values.len();
        rows.filter(|row| !self.ignores_nulls || values.is_valid(*row))
            .collect()
    }

    fn nth(&self, extent: &Extent, columns: &[ArrayRef], count: usize) -> Result<Vec<Value>> {
        let counted = self.counted(&columns[0]);
        let mut results = Vec::with_capacity(count);
        for (row, frame) in extent.rows(&columns[2..], count)?.into_iter().enumerate() {
            let found = match Value::at(&columns[1], row, &Type::Int4) {
                Value::Int(position @ 1..) => {
                    let before = counted.partition_point(|other| *other < frame.start);
                    let found = counted.get(before + position as usize - 1);
                    found.filter(|found| frame.contains(*found))
                }
                Value::Null => None,
                _ => {
                    return Err(Fault::new(
                        "22016",
                        "argument of nth_value must be greater than zero",
                    ));
                }
            };
            results.push(found.map_or(Value::Null, |found| {
                Value::at(&columns[0], *found, &self.returns)
            }));
        }
        Ok(results)
    }

    fn shift(&self, is_back: bool, columns: &[ArrayRef], count: usize) -> Vec<Value> {
        let counted = self.counted(&columns[0]);
        let shifted = |row: usize| {
            let Value::Int(offset) = Value::at(&columns[1], row, &Type::Int4) else {
                return Value::Null;
            };
            let steps = offset.unsigned_abs() as usize;
            let found = if steps == 0 {
                Some(&row)
            } else if is_back == (offset > 0) {
                let before = counted.partition_point(|other| *other < row);
                before.checked_sub(steps).map(|index| &counted[index])
            } else {
                counted.get(counted.partition_point(|other| *other <= row) + steps - 1)
            };
            match found {
                Some(found) => Value::at(&columns[0], *found, &self.returns),
                None => Value::at(&columns[2], row, &self.returns),
            }
        };
        (0..count).map(shifted).collect()
    }
}

fn fold_frames(
    fold: &Arc<Fold>,
    extent: &Extent,
    columns: &[ArrayRef],
    count: usize,
) -> Result<Vec<Value>> {
    let filter = columns[fold.types.len()].as_boolean();
    let passes = |row: &usize| filter.is_valid(*row) && filter.value(*row);
    let mut sliding = Sliding::new(fold.clone());
    let mut held = 0..0;
    let mut results = Vec::with_capacity(count);
    for frame in extent.rows(&columns[fold.types.len() + 1..], count)? {
        for row in (held.end..frame.end).filter(passes) {
            sliding.enter(columns, row);
        }
        for _ in (held.start..frame.start).filter(passes) {
            sliding.leave();
        }
        results.push(sliding.finish()?);
        held = frame;
    }
    Ok(results)
}

/// The first tiles take the rows that are left over, one each.
fn tiles(asked: &ArrayRef, count: usize) -> Result<Vec<Value>> {
    let tiles = match Value::at(asked, 0, &Type::Int4) {
        Value::Int(tiles @ 1..) => count.min(tiles as usize),
        Value::Null => return Ok(vec![Value::Null; count]),
        _ => {
            return Err(Fault::new(
                "22014",
                "argument of ntile must be greater than zero",
            ));
        }
    };
    let mut results = Vec::with_capacity(count);
    for tile in 0..tiles {
        let rows = count / tiles + usize::from(tile < count % tiles);
        results.resize(results.len() + rows, Value::Int(tile as i64 + 1));
    }
    Ok(results)
}

impl PartitionEvaluator for PartitionFunction {
    fn evaluate_all(
        &mut self,
        columns: &[ArrayRef],
        count: usize,
    ) -> datafusion::common::Result<ArrayRef> {
        let values = match count {
            0 => Vec::new(),
            _ => self.values(columns, count).map_err(carried)?,
        };
        array_of(values, &self.returns).map_err(carried)
    }
}

impl WindowUDFImpl for PartitionFunction {
    fn name(&self) -> &str {
        "partition"
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn field(&self, call: WindowUDFFieldArgs) -> datafusion::common::Result<FieldRef> {
        Ok(Arc::new(Field::new(
            call.name(),
            self.returns.arrow(),
            true,
        )))
    }

    fn partition_evaluator(
        &self,
        _: PartitionEvaluatorArgs,
    ) -> datafusion::common::Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(self.clone()))
    }
}

/// A frame's offsets have no equality of their own.
impl PartialEq for PartitionFunction {
    fn eq(&self, other: &PartitionFunction) -> bool {
        format!("{self:?}") == format!("{other:?}")
    }
}

impl Eq for PartitionFunction {}

impl Hash for PartitionFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(&self.work).hash(state);
    }
}
