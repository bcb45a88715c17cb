//! An aggregate as a fold over rows of values: add rows, merge what two runs have, and finish.

use std::fmt;
use std::hash::{Hash, Hasher};

use weir_postgres::{Context, Error, Numeric, Result, Type, Value, key, times};

use super::listed::Listed;
use super::statistics::{Moments, Pair, Spread, add_floats, overflow, with_plain_nan};

/// `DISTINCT` drops its repeats once it has gained more rows than this, and than it had.
const MIN_NEW_ROWS: usize = 1024;

#[derive(Clone, Debug)]
pub(super) enum Function {
    Count,
    Sum,
    Mean,
    /// Of truths or of bits, as are the next two.
    And,
    Or,
    Xor,
    Min,
    Max,
    /// The value of the first or the last row.
    End {
        is_last: bool,
    },
    Spread(Spread),
    Pair(Pair),
    Listed(Listed),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Order {
    pub column: usize,
    pub is_ascending: bool,
    pub nulls_first: bool,
}

impl Order {
    /// Adds bytes that sort as the value does.
    pub fn write(self, value: &Value, kind: &Type, out: &mut Vec<u8>) {
        out.push(u8::from(value.is_null() != self.nulls_first));
        let start = out.len();
        key::write(value, kind, out);
        if !self.is_ascending {
            for byte in &mut out[start..] {
                *byte = !*byte;
            }
        }
    }
}

pub(super) struct Fold {
    pub function: Function,
    /// Of a row's columns, which start with the arguments.
    pub types: Vec<Type>,
    pub order: Vec<Order>,
    pub is_distinct: bool,
    pub skips_nulls: bool,
    pub returns: Type,
    pub context: Context,
}

/// What a fold has made of its rows so far. Each function uses only some of it.
#[derive(Clone, Debug)]
pub(super) struct Folded {
    /// Where rows are kept, how many there were when repeats were last dropped.
    count: i64,
    /// The total, or the value that leads.
    value: Value,
    squares: Value,
    /// What the leading value is ranked by.
    key: Vec<u8>,
    moments: Moments,
    floats: Vec<f64>,
    rows: Vec<Vec<Value>>,
    row_bytes: usize,
}

fn bytes_of(row: &[Value]) -> usize {
    row.iter().map(Value::bytes).sum()
}

impl Folded {
    pub const fn new() -> Folded {
        Folded {
            count: 0,
            value: Value::Null,
            squares: Value::Null,
            key: Vec::new(),
            moments: Moments([0.0; 5]),
            floats: Vec::new(),
            rows: Vec::new(),
            row_bytes: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        let lists = self.key.capacity()
            + self.floats.capacity() * size_of::<f64>()
            + self.rows.capacity() * size_of::<Vec<Value>>();
        size_of::<Folded>() + self.value.bytes() + self.squares.bytes() + lists + self.row_bytes
    }

    /// As cells of [`Fold::state_types`].
    pub fn into_cells(self) -> Vec<Value> {
        let floats = self.moments.0.iter().chain(&self.floats);
        vec![
            Value::Int(self.count),
            self.value,
            self.squares,
            Value::Bytes(self.key),
            Value::Bytes(floats.flat_map(|float| float.to_le_bytes()).collect()),
            Value::Array(self.rows.into_iter().map(Value::Record).collect()),
        ]
    }

    pub fn of_cells(cells: Vec<Value>) -> Folded {
        use Value::{Array, Bytes, Int};
        let Ok(
            [
                Int(count),
                value,
                squares,
                Bytes(key),
                Bytes(floats),
                Array(rows),
            ],
        ) = <[Value; 6]>::try_from(cells)
        else {
            unreachable!("into_cells made them");
        };
        let floats = floats.as_chunks::<8>().0.iter();
        let mut floats = floats.map(|bytes| f64::from_le_bytes(*bytes));
        let rows = Vec::from_iter(rows.into_iter().map(|row| match row {
            Value::Record(cells) => cells,
            _ => unreachable!("into_cells made them"),
        }));
        Folded {
            count,
            value,
            squares,
            key,
            moments: Moments(std::array::from_fn(|_| floats.next().unwrap_or(0.0))),
            floats: floats.collect(),
            row_bytes: rows.iter().map(|row| bytes_of(row)).sum(),
            rows,
        }
    }
}

impl Fold {
    pub fn state_types(&self) -> Vec<Type> {
        let columns = self.types.iter().map(|kind| (String::new(), kind.clone()));
        let rows = Type::array(Type::Record(columns.collect()));
        vec![
            Type::Int8,
            self.types[0].clone(),
            Type::Numeric,
            Type::Bytea,
            Type::Bytea,
            rows,
        ]
    }

    /// Whether it can do nothing until it has all the rows.
    pub fn keeps_rows(&self) -> bool {
        match self.function {
            Function::Listed(_) => true,
            Function::End { .. } => false,
            _ => self.is_distinct || !self.order.is_empty(),
        }
    }

    /// Floats take a tenth of the memory that rows do.
    fn keeps_floats(&self) -> bool {
        matches!(self.function, Function::Listed(Listed::Percentile { .. }))
            && matches!(self.types[..], [Type::Float8])
            && !self.is_distinct
    }

    /// Whether the last digits of its result depend on how runs of rows are merged.
    pub fn rounds(&self) -> bool {
        use Function::{Mean, Pair, Spread, Sum};
        matches!(self.function, Sum | Mean | Spread(_) | Pair(_)) && self.types[0].is_float()
    }

    /// Whether its result grows with its rows.
    pub fn gathers(&self) -> bool {
        use Listed::{Array, Joined, Json, JsonObject};
        matches!(
            self.function,
            Function::Listed(Array | Joined | Json | JsonObject)
        )
    }

    pub fn add(&self, folded: &mut Folded, row: &[Value]) -> Result<()> {
        let is_pair = matches!(self.function, Function::Pair(_));
        if self.skips_nulls && (row[0].is_null() || (is_pair && row[1].is_null())) {
            return Ok(());
        }
        if !self.keeps_rows() {
            return self.step(folded, row);
        }
        if let (true, Value::Float(float)) = (self.keeps_floats(), &row[0]) {
            folded.floats.push(*float);
            return Ok(());
        }
        folded.row_bytes += bytes_of(row);
        folded.rows.push(row.to_vec());
        if self.is_distinct && folded.rows.len() > 2 * folded.count as usize + MIN_NEW_ROWS {
            self.arrange(folded);
        }
        Ok(())
    }

    fn step(&self, folded: &mut Folded, row: &[Value]) -> Result<()> {
        match (&self.function, row) {
            (Function::Count, _) => {}
            (Function::Min | Function::Max, _) => {
                self.offer(folded, key::of(&row[0], &self.types[0]), &row[0]);
            }
            (Function::End { .. }, _) => self.offer(folded, self.sort_key(row), &row[0]),
            (Function::Pair(_), [Value::Float(y), Value::Float(x), ..]) => {
                folded.moments.add(folded.count, *x, Some(*y))?;
            }
            (Function::Spread(_), [Value::Float(x), ..]) => {
                folded.moments.add(folded.count, *x, None)?
            }
            (Function::Spread(_), [Value::Numeric(x), ..]) => {
                folded.value = self.combine(&folded.value, &row[0])?;
                folded.squares = self.combine(&folded.squares, &Value::Numeric(x.times(x)?))?;
            }
            _ => folded.value = self.combine(&folded.value, &row[0])?,
        }
        folded.count += 1;
        Ok(())
    }

    /// The rows of `later` come after those of `folded`.
    pub fn merge(&self, folded: &mut Folded, later: &Folded) -> Result<()> {
        if self.keeps_rows() {
            folded.floats.extend(&later.floats);
            folded.rows.extend_from_slice(&later.rows);
            folded.row_bytes += later.row_bytes;
            return Ok(());
        }
        match self.function {
            _ if later.count == 0 => {}
            Function::Min | Function::Max | Function::End { .. } => {
                self.offer(folded, later.key.clone(), &later.value);
            }
            _ => {
                folded.value = self.combine(&folded.value, &later.value)?;
                folded.squares = self.combine(&folded.squares, &later.squares)?;
                match folded.count {
                    0 => folded.moments = later.moments,
                    count => folded.moments.merge(count, &later.moments, later.count)?,
                }
            }
        }
        folded.count += later.count;
        Ok(())
    }

    /// More rows can be added afterwards.
    pub fn finish(&self, folded: &mut Folded) -> Result<Value> {
        let result = if self.keeps_rows() {
            self.context.host.reserve(folded.bytes())?;
            self.of_kept(folded)?
        } else {
            self.of_steps(folded)?
        };
        Ok(match result {
            Value::Float(number) => Value::Float(with_plain_nan(number)),
            other => other,
        })
    }

    fn of_kept(&self, folded: &mut Folded) -> Result<Value> {
        self.arrange(folded);
        match &self.function {
            Function::Listed(listed) if self.keeps_floats() => {
                listed.of_floats(&mut folded.floats, self.order[0].is_ascending)
            }
            Function::Listed(listed) => listed.of_rows(self, &folded.rows),
            _ => {
                let mut stepped = Folded::new();
                for row in &folded.rows {
                    self.step(&mut stepped, row)?;
                }
                self.of_steps(&stepped)
            }
        }
    }

    fn of_steps(&self, folded: &Folded) -> Result<Value> {
        let count = folded.count;
        Ok(match (&self.function, &folded.value, &folded.squares) {
            (Function::Count, ..) => Value::Int(count),
            (Function::Pair(pair), ..) => pair.of(count, &folded.moments),
            (Function::Spread(spread), Value::Numeric(sum), Value::Numeric(squares)) => {
                spread.of_numerics(count, sum, squares)?.into()
            }
            (Function::Spread(spread), ..) => spread.of_floats(count, &folded.moments).into(),
            (Function::Mean, Value::Float(sum), _) => Value::Float((sum + 0.0) / count as f64),
            (Function::Mean, Value::Numeric(sum), _) => {
                sum.divided_by(&Numeric::from(count))?.into()
            }
            (Function::Mean, Value::Interval(sum), _) => {
                times::divide_interval(*sum, count as f64)?.into()
            }
            (_, value, _) => value.clone(),
        })
    }

    /// Of equal values, `min` and `max` give the last, as PostgreSQL's do.
    fn offer(&self, folded: &mut Folded, key: Vec<u8>, value: &Value) {
        let leads = match self.function {
            Function::Min => key <= folded.key,
            Function::End { is_last: false } => key < folded.key,
            _ => key >= folded.key,
        };
        if leads || folded.count == 0 {
            folded.key = key;
            folded.value = value.clone();
        }
    }

    /// Adds two values, or joins their bits.
    fn combine(&self, one: &Value, other: &Value) -> Result<Value> {
        use Value::{Bool, Float, Int, Interval, Null};
        Ok(match (&self.function, one, other) {
            (_, Null, only) | (_, only, Null) => only.clone(),
            (Function::And, Bool(one), Bool(other)) => Bool(one & other),
            (Function::Or, Bool(one), Bool(other)) => Bool(one | other),
            (Function::And, Int(one), Int(other)) => Int(one & other),
            (Function::Or, Int(one), Int(other)) => Int(one | other),
            (Function::Xor, Int(one), Int(other)) => Int(one ^ other),
            (_, Int(one), Int(other)) => Int(one
                .checked_add(*other)
                .ok_or_else(|| Error::out_of_range(&Type::Int8))?),
            (_, Float(one), Float(other)) if self.returns == Type::Float4 => {
                let sum = *one as f32 + *other as f32;
                if sum.is_infinite() && (one + other).is_finite() {
                    return Err(overflow());
                }
                Float(sum.into())
            }
            (_, Float(one), Float(other)) => Float(add_floats(*one, *other)?),
            (_, Value::Numeric(one), Value::Numeric(other)) => one.plus(other)?.into(),
            (_, Interval(one), Interval(other)) => times::add_intervals(*one, *other)?.into(),
            _ => unreachable!("{self:?} cannot take {one:?} and {other:?}"),
        })
    }

    pub fn sort_key(&self, row: &[Value]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for order in &self.order {
            order.write(&row[order.column], &self.types[order.column], &mut bytes);
        }
        if self.is_distinct {
            for (cell, kind) in row.iter().zip(&self.types) {
                key::write(cell, kind, &mut bytes);
            }
        }
        bytes
    }

    /// Sorts the kept rows, and drops any repeats that are not wanted.
    fn arrange(&self, folded: &mut Folded) {
        if self.is_distinct || !self.order.is_empty() {
            folded.rows.sort_by_cached_key(|row| self.sort_key(row));
        }
        if self.is_distinct {
            folded.rows.dedup_by_key(|row| self.sort_key(row));
            folded.row_bytes = folded.rows.iter().map(|row| bytes_of(row)).sum();
            folded.count = folded.rows.len() as i64;
        }
    }
}

impl fmt::Debug for Fold {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Fold {
            function,
            types,
            order,
            is_distinct,
            skips_nulls,
            returns,
            context: _,
        } = self;
        write!(
            out,
            "{:?}",
            (function, types, order, is_distinct, skips_nulls, returns)
        )
    }
}

/// Constants among its parts have no equality of their own.
impl PartialEq for Fold {
    fn eq(&self, other: &Fold) -> bool {
        format!("{self:?}") == format!("{other:?}")
    }
}

impl Eq for Fold {}

impl Hash for Fold {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(&self.function).hash(state);
    }
}
