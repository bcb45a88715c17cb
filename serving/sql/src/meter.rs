//! Reserves the memory that DataFusion's operators take without counting it.
//!
//! A meter sees each batch before its operator does. An operator cannot be stopped in the middle of
//! a batch, so the meter reserves the most that the batch can lead to.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Column, Literal};
use datafusion::physical_expr::window::WindowExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use parking_lot::Mutex;
use weir_model::memory::Reservation;
use weir_query::Snapshot;

use crate::aggregates::gathers;
use crate::fault::external;
use crate::leaf::BATCH_ROWS;

/// About the most text that an operator computes from one batch.
const COMPUTED_BYTES: usize = 8 << 20;
/// What a window function takes for one row's result, beside any text.
const RESULT_BYTES: usize = 32;

pub struct Meter {
    snapshot: Arc<Snapshot>,
    operator: Operator,
    state: Mutex<State>,
}

enum Operator {
    /// It holds the batch that it has read.
    Leaf,
    /// It makes texts of these, for each row.
    Computing(Operands),
    /// It may repeat the widest row of each side through a whole batch.
    Join,
    /// It holds each row until it has that row's results.
    Window(Vec<WindowFunction>),
    /// It holds little, or counts what it holds.
    Other,
}

struct State {
    reservation: Reservation,
    inputs: [Input; 2],
    rows_given: usize,
}

#[derive(Clone, Copy, Default)]
struct Input {
    rows: usize,
    bytes: usize,
    /// The most text in one row. For a window, the most that one row's results are made of.
    widest: usize,
}

/// The texts and lists that expressions use.
#[derive(Default)]
struct Operands {
    /// Once for each use.
    columns: Vec<usize>,
    constant_bytes: usize,
}

struct WindowFunction {
    /// None, unless its result is a text or a list.
    operands: Operands,
    /// Whether each row's result may hold the values of all rows.
    gathers: bool,
}

fn varies_in_length(data_type: &DataType) -> bool {
    !data_type.is_primitive() && !matches!(data_type, DataType::Boolean | DataType::Null)
}

fn bytes_of(column: &ArrayRef) -> usize {
    column.to_data().get_slice_memory_size().unwrap_or(0)
}

/// The bytes of the longest text or list in a column.
fn widest(column: &ArrayRef) -> usize {
    let longest = |offsets: &[i32]| {
        let lengths = offsets.windows(2).map(|ends| ends[1] - ends[0]);
        lengths.max().unwrap_or(0) as usize
    };
    match column.data_type() {
        DataType::Utf8 => longest(column.as_string::<i32>().value_offsets()),
        DataType::Binary => longest(column.as_binary::<i32>().value_offsets()),
        DataType::List(_) => {
            let lists = column.as_list::<i32>();
            longest(lists.value_offsets()) * (8 + widest(lists.values()))
        }
        other if varies_in_length(other) => bytes_of(column) / column.len().max(1),
        _ => 0,
    }
}

impl Operands {
    /// Adds a column or a constant whose length varies. It passes over anything else.
    fn add(&mut self, expr: &Arc<dyn PhysicalExpr>, schema: &Schema) {
        if let Some(column) = expr.downcast_ref::<Column>() {
            let field = schema.fields().get(column.index());
            if field.is_some_and(|field| varies_in_length(field.data_type())) {
                self.columns.push(column.index());
            }
        } else if let Some(constant) = expr.downcast_ref::<Literal>() {
            let text = constant.value().try_as_str().flatten();
            self.constant_bytes += text.map_or(0, str::len);
        }
    }

    /// Adds what an expression makes new texts of. A comparison makes none, and nor does a bare column.
    fn add_copied(&mut self, root: &Arc<dyn PhysicalExpr>, schema: &Schema) -> Result<()> {
        if root.downcast_ref::<Column>().is_none() {
            self.add(root, schema);
        }
        root.apply(|expr| {
            let mut own = Operands::default();
            for child in expr.children() {
                own.add(child, schema);
            }
            if !own.is_empty()
                && expr
                    .data_type(schema)
                    .is_ok_and(|made| varies_in_length(&made))
            {
                self.columns.extend(own.columns);
                self.constant_bytes += own.constant_bytes;
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.columns.is_empty() && self.constant_bytes == 0
    }

    /// For all of a batch's rows.
    fn bytes(&self, batch: &RecordBatch) -> usize {
        let columns = self.columns.iter().map(|index| batch.column(*index));
        columns.map(bytes_of).sum::<usize>() + self.constant_bytes * batch.num_rows()
    }

    /// For one row, at the most.
    fn widest(&self, batch: &RecordBatch) -> usize {
        let columns = self.columns.iter().map(|index| batch.column(*index));
        columns.map(widest).sum::<usize>() + self.constant_bytes
    }
}

impl WindowFunction {
    fn new(function: &Arc<dyn WindowExpr>, schema: &Schema) -> Result<WindowFunction> {
        let mut operands = Operands::default();
        if varies_in_length(function.field()?.data_type()) {
            for argument in function.expressions() {
                argument.apply(|expr| {
                    operands.add(expr, schema);
                    Ok(TreeNodeRecursion::Continue)
                })?;
            }
        }
        Ok(WindowFunction {
            operands,
            gathers: gathers(function),
        })
    }
}

impl Operator {
    fn of(plan: &Arc<dyn ExecutionPlan>) -> Result<Operator> {
        let Some(schema) = plan.children().first().map(|input| input.schema()) else {
            return Ok(Operator::Leaf);
        };
        let whole = plan.downcast_ref::<WindowAggExec>();
        let bounded = plan.downcast_ref::<BoundedWindowAggExec>();
        let functions = whole
            .map(WindowAggExec::window_expr)
            .or(bounded.map(BoundedWindowAggExec::window_expr));
        if let Some(functions) = functions {
            let functions = functions
                .iter()
                .map(|function| WindowFunction::new(function, &schema));
            return Ok(Operator::Window(functions.collect::<Result<_>>()?));
        }
        if plan.name().ends_with("JoinExec") {
            return Ok(Operator::Join);
        }
        let mut operands = Operands::default();
        if plan.children().len() == 1 {
            plan.apply_expressions(&mut |root| {
                operands.add_copied(root, &schema)?;
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        if operands.is_empty() {
            return Ok(Operator::Other);
        }
        Ok(Operator::Computing(operands))
    }
}

impl State {
    fn join_takes(&mut self, side: usize, batch: &RecordBatch) -> usize {
        let input = &mut self.inputs[side];
        input.rows += batch.num_rows();
        input.widest = input.widest.max(batch.columns().iter().map(widest).sum());
        let [left, right] = self.inputs;
        let pairs = left.rows.max(1).saturating_mul(right.rows.max(1));
        pairs.min(BATCH_ROWS) * (left.widest + right.widest)
    }

    fn window_takes(&mut self, functions: &[WindowFunction], batch: &RecordBatch) -> usize {
        let input = &mut self.inputs[0];
        input.rows += batch.num_rows();
        input.bytes += batch.columns().iter().map(bytes_of).sum::<usize>();
        let mut results = 0;
        for function in functions {
            let width = function.operands.widest(batch);
            results += if function.gathers {
                (8 + width) * input.rows
            } else {
                RESULT_BYTES + width
            };
        }
        input.widest = input.widest.max(results);
        // The rows that it holds are copied into one batch.
        let row_bytes = 2 * input.bytes / input.rows.max(1) + input.widest;
        row_bytes.saturating_mul(input.rows.saturating_sub(self.rows_given))
    }
}

impl Meter {
    pub fn new(plan: &Arc<dyn ExecutionPlan>, snapshot: &Arc<Snapshot>) -> Result<Meter> {
        Ok(Meter {
            snapshot: snapshot.clone(),
            operator: Operator::of(plan)?,
            state: Mutex::new(State {
                reservation: snapshot.reservation(),
                inputs: [Input::default(); 2],
                rows_given: 0,
            }),
        })
    }

    /// Cuts a batch of input, so that what the operator computes from each piece is small.
    pub fn cut(&self, batch: RecordBatch) -> Vec<RecordBatch> {
        let Operator::Computing(operands) = &self.operator else {
            return vec![batch];
        };
        let most = COMPUTED_BYTES.min(self.snapshot.limits().query_bytes / 4);
        let pieces = operands.bytes(&batch).div_ceil(most);
        let rows = batch.num_rows();
        if pieces <= 1 || rows <= 1 {
            return vec![batch];
        }
        let each = rows.div_ceil(pieces);
        let starts = (0..rows).step_by(each);
        Vec::from_iter(starts.map(|start| batch.slice(start, each.min(rows - start))))
    }

    /// The operator is about to take a batch from the input with this number.
    pub fn takes(&self, input: usize, batch: &RecordBatch) -> Result<()> {
        let mut state = self.state.lock();
        let bytes = match &self.operator {
            Operator::Leaf | Operator::Other => return Ok(()),
            Operator::Computing(operands) => operands.bytes(batch),
            Operator::Join => state.join_takes(input, batch),
            Operator::Window(functions) => state.window_takes(functions, batch),
        };
        self.snapshot
            .limits()
            .check_bytes(bytes)
            .map_err(external)?;
        state.reservation.resize(bytes).map_err(external)
    }

    /// The operator has given a batch.
    pub fn gave(&self, batch: &RecordBatch) -> Result<()> {
        let mut state = self.state.lock();
        state.rows_given += batch.num_rows();
        if let Operator::Leaf = self.operator {
            let bytes = batch.columns().iter().map(bytes_of).sum();
            state.reservation.resize(bytes).map_err(external)?;
        }
        Ok(())
    }
}
