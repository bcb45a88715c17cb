//! Runs a fold for DataFusion: over a group, a growing frame or a sliding one.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, Signature, Volatility};
use weir_postgres::{Type, Value, array_of};

use super::fold::{Fold, Folded};
use crate::fault::carried;

/// Floats in a frame of up to so many rows are added afresh, which gives PostgreSQL's last digit.
const MAX_REFOLDED_ROWS: usize = 32;

pub(super) static ANY_ARGUMENTS: LazyLock<Signature> =
    LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct FoldFunction(pub Arc<Fold>);

impl AggregateUDFImpl for FoldFunction {
    /// DataFusion would rewrite one that was called `sum` or `min` as if it were its own.
    fn name(&self) -> &str {
        "fold"
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.0.returns.arrow())
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let types = self.0.state_types().into_iter().enumerate();
        let fields = types
            .map(|(index, kind)| Field::new(format!("{}[{index}]", call.name), kind.arrow(), true));
        Ok(fields.map(Arc::new).collect())
    }

    fn default_value(&self, _: &DataType) -> Result<ScalarValue> {
        result(&self.0, self.0.finish(&mut Folded::new()))
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Growing {
            fold: self.0.clone(),
            folded: Folded::new(),
        }))
    }

    fn create_sliding_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Sliding::new(self.0.clone())))
    }
}

fn scalar(value: Value, kind: &Type) -> Result<ScalarValue> {
    match (value, kind) {
        (Value::Float(number), Type::Float8) => Ok(number.into()),
        (Value::Int(number), Type::Int8) => Ok(number.into()),
        (value, _) => {
            ScalarValue::try_from_array(&array_of(vec![value], kind).map_err(carried)?, 0)
        }
    }
}

fn result(fold: &Fold, finished: weir_postgres::Result<Value>) -> Result<ScalarValue> {
    scalar(finished.map_err(carried)?, &fold.returns)
}

/// The cells of a row, in as many columns as there are types.
pub(super) fn cells(
    columns: &[ArrayRef],
    types: &[Type],
    row: usize,
) -> impl Iterator<Item = Value> {
    let columns = columns.iter().zip(types);
    columns.map(move |(column, kind)| Value::at(column, row, kind))
}

#[derive(Debug)]
struct Growing {
    fold: Arc<Fold>,
    folded: Folded,
}

impl Accumulator for Growing {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let mut values = Vec::with_capacity(columns.len());
        for row in 0..columns[0].len() {
            values.clear();
            values.extend(cells(columns, &self.fold.types, row));
            self.fold.add(&mut self.folded, &values).map_err(carried)?;
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let types = self.fold.state_types();
        for row in 0..states[0].len() {
            let later = Folded::of_cells(cells(states, &types, row).collect());
            self.fold.merge(&mut self.folded, &later).map_err(carried)?;
        }
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let folded = std::mem::replace(&mut self.folded, Folded::new());
        let cells = folded.into_cells().into_iter().zip(self.fold.state_types());
        cells.map(|(cell, kind)| scalar(cell, &kind)).collect()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        result(&self.fold, self.fold.finish(&mut self.folded))
    }

    fn size(&self) -> usize {
        self.folded.bytes()
    }
}

/// A frame that rows enter at one end and leave at the other.
///
/// Nothing is ever subtracted, since a NaN or a huge value would spoil the frames after it. Instead,
/// once rows begin to leave, each row that stays gets the fold from itself onward.
#[derive(Debug)]
pub(super) struct Sliding {
    fold: Arc<Fold>,
    /// For each of the older rows, the fold from it through the last of them. The oldest comes last.
    older: Vec<Folded>,
    newer: VecDeque<Vec<Value>>,
    /// The fold of the first `added` newer rows.
    folded: Folded,
    added: usize,
    has_lost_newer: bool,
}

impl Sliding {
    pub fn new(fold: Arc<Fold>) -> Sliding {
        Sliding {
            fold,
            older: Vec::new(),
            newer: VecDeque::new(),
            folded: Folded::new(),
            added: 0,
            has_lost_newer: false,
        }
    }

    pub fn enter(&mut self, columns: &[ArrayRef], row: usize) {
        self.newer
            .push_back(cells(columns, &self.fold.types, row).collect());
    }

    pub fn leave(&mut self) {
        if self.older.pop().is_none() {
            self.newer.pop_front();
            self.folded = Folded::new();
            self.added = 0;
            self.has_lost_newer = true;
        }
    }

    pub fn finish(&mut self) -> weir_postgres::Result<Value> {
        let fold = &*self.fold;
        let refolds = fold.keeps_rows() || (fold.rounds() && self.newer.len() <= MAX_REFOLDED_ROWS);
        if std::mem::take(&mut self.has_lost_newer) && !refolds {
            while let Some(row) = self.newer.pop_back() {
                let mut onward = Folded::new();
                fold.add(&mut onward, &row)?;
                if let Some(later) = self.older.last() {
                    fold.merge(&mut onward, later)?;
                }
                self.older.push(onward);
            }
        }
        for row in self.newer.range(self.added..) {
            fold.add(&mut self.folded, row)?;
        }
        self.added = self.newer.len();
        let Some(mut all) = self.older.last().cloned() else {
            return fold.finish(&mut self.folded);
        };
        fold.merge(&mut all, &self.folded)?;
        fold.finish(&mut all)
    }
}

impl Accumulator for Sliding {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        for row in 0..columns[0].len() {
            self.enter(columns, row);
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn retract_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        for _ in 0..columns[0].len() {
            self.leave();
        }
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let finished = self.finish();
        result(&self.fold, finished)
    }

    fn size(&self) -> usize {
        let row = self.fold.types.len() * size_of::<Value>();
        self.folded.bytes() + self.older.len() * size_of::<Folded>() + self.newer.len() * row
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        unreachable!("frames are not merged")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        unreachable!("frames are not merged")
    }
}
