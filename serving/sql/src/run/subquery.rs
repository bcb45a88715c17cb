//! A subquery as a function of the outer columns that it reads.
//!
//! It is planned anew for each set of their values, with those as constants. So it may have any shape,
//! and its scans read only the series and times that the outer row selects. Answers are remembered.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use parking_lot::Mutex;
use weir_model::memory::Reservation;
use weir_postgres::{Type, Value, array_of, key};

use super::Runner;
use crate::expr::require_types;
use crate::fault::{Fault, TOO_MANY_ROWS, carried, external};

/// Past this, remembered answers are forgotten before the next is worked out.
const REMEMBERED_BYTES: usize = 16 << 20;
/// What an entry of a hash table takes, beside its key's bytes.
const ENTRY_BYTES: usize = 48;
/// A row with a NULL is held against every member of an `IN`, so a batch of them can take long.
const CHECK_ROWS: usize = 16;

static STABLE: LazyLock<Signature> = LazyLock::new(|| Signature::user_defined(Volatility::Stable));
static VOLATILE: LazyLock<Signature> =
    LazyLock::new(|| Signature::user_defined(Volatility::Volatile));

/// An outer column, inside a subquery. It is a constant while the subquery runs.
#[derive(Clone, Debug)]
pub struct Outer(Arc<Mutex<ScalarValue>>);

impl Outer {
    pub fn new(kind: &Type) -> Result<Outer> {
        Ok(Outer(Arc::new(Mutex::new(ScalarValue::try_from(
            &kind.arrow(),
        )?))))
    }

    pub fn expr(&self) -> Expr {
        ScalarUDF::from(self.clone()).call(Vec::new())
    }

    pub fn of(expr: &Expr) -> Option<&Outer> {
        let Expr::ScalarFunction(call) = expr else {
            return None;
        };
        call.func.inner().downcast_ref()
    }
}

impl PartialEq for Outer {
    fn eq(&self, other: &Outer) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Outer {}

impl Hash for Outer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl ScalarUDFImpl for Outer {
    fn name(&self) -> &str {
        "outer"
    }

    fn signature(&self) -> &Signature {
        &STABLE
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        Ok(given.to_vec())
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.0.lock().data_type())
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(ColumnarValue::Scalar(self.0.lock().clone()))
    }
}

/// What is wanted of a subquery's rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Exists,
    /// The value of its only row.
    Scalar,
    /// The values of its only column.
    Array,
    /// An array of records.
    Rows,
    /// Whether it has the row that is given after the outer columns.
    Contains,
}

pub struct Subquery {
    pub runner: Arc<Runner>,
    pub plan: LogicalPlan,
    /// The types of the plan's columns.
    pub columns: Vec<Type>,
    pub outer: Vec<Outer>,
    pub answer: Answer,
    /// Whether it has to run for each outer row, even one that it has met.
    pub is_volatile: bool,
}

impl Subquery {
    pub fn is(expr: &Expr) -> bool {
        matches!(expr, Expr::ScalarFunction(call) if call.func.inner().downcast_ref::<Function>().is_some())
    }

    /// `arguments` are the outer columns, and then any row that is looked for.
    pub fn call(self, arguments: Vec<Expr>, returns: Type) -> Expr {
        let memory = Memory {
            answers: HashMap::new(),
            bytes: 0,
            reservation: self.runner.snapshot.reservation(),
        };
        let function = Function {
            subquery: self,
            returns,
            memory: Mutex::new(memory),
        };
        ScalarUDF::from(function).call(arguments)
    }

    fn row(&self, batch: &RecordBatch, row: usize) -> Vec<Value> {
        let columns = batch.columns().iter().zip(&self.columns);
        columns
            .map(|(column, kind)| Value::at(column, row, kind))
            .collect()
    }

    fn run(&self, memory: &mut Memory) -> Result<Found> {
        let mut values = Vec::new();
        let mut members = Members::default();
        for batch in self.runner.batches(&self.plan) {
            let batch = batch?;
            for index in 0..batch.num_rows() {
                let mut row = self.row(&batch, index);
                let value = match self.answer {
                    Answer::Exists => return Ok(Found::Value(true.into())),
                    Answer::Contains => {
                        memory.bytes += members.add(row, &self.columns);
                        continue;
                    }
                    Answer::Scalar if !values.is_empty() => return Err(too_many_rows()),
                    Answer::Scalar | Answer::Array => row.remove(0),
                    Answer::Rows => Value::Record(row),
                };
                memory.bytes += value.bytes();
                values.push(value);
            }
            self.runner
                .snapshot
                .limits()
                .check_bytes(memory.bytes)
                .map_err(external)?;
            memory.reservation.resize(memory.bytes).map_err(external)?;
        }
        Ok(match self.answer {
            Answer::Exists => Found::Value(false.into()),
            Answer::Scalar => Found::Value(values.pop().into()),
            Answer::Array | Answer::Rows => Found::Value(Value::Array(values)),
            Answer::Contains => Found::Members(members),
        })
    }
}

fn too_many_rows() -> datafusion::common::DataFusionError {
    let message = "more than one row returned by a subquery used as an expression; add LIMIT 1, or aggregate its rows";
    carried(Fault::new(TOO_MANY_ROWS, message))
}

enum Found {
    Value(Value),
    Members(Members),
}

/// The rows of a subquery after `IN`.
#[derive(Default)]
struct Members {
    keys: HashSet<Box<[u8]>>,
    /// Those with a NULL, which match nothing but make the answer unknown.
    with_nulls: Vec<Vec<Value>>,
    /// The others, for a row with a NULL to be held against. For one column, one will do.
    without_nulls: Vec<Vec<Value>>,
}

impl Members {
    /// Gives the bytes that the row takes.
    fn add(&mut self, row: Vec<Value>, kinds: &[Type]) -> usize {
        let key = row_key(&row, kinds);
        let mut bytes = ENTRY_BYTES + key.len();
        if !self.keys.insert(key.into()) {
            return 0;
        }
        let list = if row.iter().any(Value::is_null) {
            &mut self.with_nulls
        } else {
            &mut self.without_nulls
        };
        if row.len() > 1 || list.is_empty() {
            bytes += row.iter().map(Value::bytes).sum::<usize>();
            list.push(row);
        }
        bytes
    }

    fn contains(&self, row: &[Value], kinds: &[Type]) -> Value {
        let has_null = row.iter().any(Value::is_null);
        if !has_null && self.keys.contains(&row_key(row, kinds)[..]) {
            return true.into();
        }
        let may_match = |member: &Vec<Value>| {
            let mut cells = row.iter().zip(member).zip(kinds);
            cells.all(|((one, other), kind)| {
                one.is_null() || other.is_null() || key::compare(one, other, kind).is_eq()
            })
        };
        let is_unknown = self.with_nulls.iter().any(may_match)
            || (has_null && self.without_nulls.iter().any(may_match));
        (!is_unknown).then_some(false).into()
    }
}

fn row_key(row: &[Value], kinds: &[Type]) -> Vec<u8> {
    let mut key = Vec::new();
    for (cell, kind) in row.iter().zip(kinds) {
        key::write(cell, kind, &mut key);
    }
    key
}

struct Memory {
    /// Failures too, since the optimiser tries a constant again and again.
    answers: HashMap<Vec<ScalarValue>, Result<Found, Fault>>,
    bytes: usize,
    reservation: Reservation,
}

struct Function {
    subquery: Subquery,
    returns: Type,
    /// Held while the subquery runs, so that no other thread changes its outer columns.
    memory: Mutex<Memory>,
}

impl Function {
    fn answer(&self, arguments: &[ArrayRef], row: usize, memory: &mut Memory) -> Result<Value> {
        let subquery = &self.subquery;
        let (outer, sought) = arguments.split_at(subquery.outer.len());
        let given = outer
            .iter()
            .map(|column| ScalarValue::try_from_array(column, row));
        let given = given.collect::<Result<Vec<_>>>()?;
        if subquery.is_volatile || !memory.answers.contains_key(&given) {
            if memory.bytes > REMEMBERED_BYTES {
                memory.answers.clear();
                memory.bytes = 0;
            }
            for (slot, value) in subquery.outer.iter().zip(&given) {
                *slot.0.lock() = value.clone();
                memory.bytes += value.size();
            }
            subquery.runner.snapshot.check().map_err(external)?;
            let found = subquery.run(memory).map_err(Fault::from);
            memory.bytes += ENTRY_BYTES + size_of::<Found>();
            memory.answers.insert(given.clone(), found);
        }
        match &memory.answers[&given] {
            Ok(Found::Value(value)) => Ok(value.clone()),
            Ok(Found::Members(members)) => {
                let cells = sought.iter().zip(&subquery.columns);
                let cells: Vec<Value> = cells
                    .map(|(column, kind)| Value::at(column, row, kind))
                    .collect();
                Ok(members.contains(&cells, &subquery.columns))
            }
            Err(fault) => Err(carried(fault.clone())),
        }
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Function) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        "subquery"
    }

    fn signature(&self) -> &Signature {
        if self.subquery.is_volatile {
            &VOLATILE
        } else {
            &STABLE
        }
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        Ok(given.to_vec())
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.arrow())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        require_types(&call.args)?;
        let is_scalar = |argument: &ColumnarValue| matches!(argument, ColumnarValue::Scalar(_));
        let is_constant =
            call.number_rows > 0 && !self.subquery.is_volatile && call.args.iter().all(is_scalar);
        let rows = if is_constant { 1 } else { call.number_rows };
        let arguments = call.args.iter().map(|argument| argument.to_array(rows));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;

        let mut memory = self.memory.lock();
        let mut answers = Vec::with_capacity(rows);
        let mut bytes = 0;
        for row in 0..rows {
            if row % CHECK_ROWS == 0 {
                self.subquery.runner.snapshot.check().map_err(external)?;
            }
            let answer = self.answer(&arguments, row, &mut memory)?;
            if answer.bytes() > size_of::<Value>() {
                bytes += answer.bytes();
                self.subquery
                    .runner
                    .snapshot
                    .check_memory(2.0 * bytes as f64)
                    .map_err(external)?;
            }
            answers.push(answer);
        }
        let answers = array_of(answers, &self.returns).map_err(carried)?;
        if is_constant {
            return Ok(ColumnarValue::Scalar(ScalarValue::try_from_array(
                &answers, 0,
            )?));
        }
        Ok(ColumnarValue::Array(answers))
    }
}
