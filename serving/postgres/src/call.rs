//! Runs a function on a batch of rows.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::take;
use weir_model::time::{Nanos, Zone};

use crate::function::Body;
use crate::{Context, Function, Interval, Numeric, Result, Rows, Type, Value, array_of};

/// The host is asked again when the results have grown by this much, or so many rows were done.
const CHECK_BYTES: usize = 256 << 10;
const CHECK_ROWS: usize = 256;

pub struct Call<'a> {
    /// Each has `rows` cells, or one cell that stands for every row.
    pub arguments: &'a [ArrayRef],
    pub types: &'a [Type],
    pub returns: &'a Type,
    pub rows: usize,
    /// The zone of its `timestamptz` arguments and result: their own, or else the session's.
    pub zone: Zone,
    pub context: &'a Context,
}

impl Call<'_> {
    /// A function that gives a set gives an array of its rows.
    pub fn run(&self, function: &Function) -> Result<ArrayRef> {
        match &function.body {
            Body::Columns(body) => body(self),
            Body::Row(body) => self.each_row(function.takes_nulls, body),
            Body::Set(body) => self.each_row(function.takes_nulls, &|row| self.gather(body(row)?)),
        }
    }

    /// The rows of a set, for arguments of one row.
    pub fn rows_of(&self, function: &Function) -> Result<Rows> {
        let Body::Set(body) = &function.body else {
            unreachable!("{} gives no set", function.signature.name);
        };
        let cache = Cache::default();
        let row = self.row(0, &cache);
        if !function.takes_nulls && row.has_null() {
            return Ok(Box::new(std::iter::empty()));
        }
        body(&row)
    }

    /// An argument with a cell for every row.
    pub fn column(&self, index: usize) -> Result<ArrayRef> {
        let argument = &self.arguments[index];
        if argument.len() == self.rows {
            return Ok(argument.clone());
        }
        Ok(take(
            argument,
            &UInt32Array::from(vec![0; self.rows]),
            None,
        )?)
    }

    /// An argument's value, if it is the same for every row.
    pub fn constant(&self, index: usize) -> Option<Value> {
        let argument = &self.arguments[index];
        (argument.len() == 1).then(|| Value::at(argument, 0, &self.types[index]))
    }

    /// Also for a function of columns that has no quicker way for some arguments.
    pub fn each_row(
        &self,
        takes_nulls: bool,
        body: &dyn Fn(&Row) -> Result<Value>,
    ) -> Result<ArrayRef> {
        let cache = Cache::default();
        let mut results = Vec::with_capacity(self.rows);
        let mut bytes = 0;
        let mut reserved = 0;
        for index in 0..self.rows {
            let row = self.row(index, &cache);
            let result = if takes_nulls || !row.has_null() {
                body(&row)?
            } else {
                Value::Null
            };
            bytes += result.bytes() - size_of::<Value>();
            if bytes - reserved > CHECK_BYTES || (index + 1) % CHECK_ROWS == 0 {
                // The results are held twice while their array is built.
                self.context.host.reserve(2 * bytes)?;
                reserved = bytes;
            }
            results.push(result);
        }
        array_of(results, self.returns)
    }

    fn gather(&self, rows: Rows) -> Result<Value> {
        let mut all = Vec::new();
        let mut bytes = 0;
        let mut reserved = 0;
        for row in rows {
            let row = row?;
            bytes += row.bytes();
            if bytes - reserved > CHECK_BYTES {
                self.context.host.reserve(2 * bytes)?;
                reserved = bytes;
            }
            all.push(row);
        }
        Ok(Value::Array(all))
    }

    fn row<'a>(&'a self, index: usize, cache: &'a Cache) -> Row<'a> {
        Row {
            call: self,
            index,
            cache,
        }
    }
}

type Cache = RefCell<Option<(String, Rc<dyn Any>)>>;

/// The arguments for one row. Reading one as another type than its own is a bug, and panics.
pub struct Row<'a> {
    pub call: &'a Call<'a>,
    index: usize,
    cache: &'a Cache,
}

macro_rules! readers {
    ($($name:ident -> $native:ty: $pattern:pat => $cell:ident;)*) => {$(
        pub fn $name(&self, argument: usize) -> $native {
            match self.value(argument) {
                $pattern => $cell,
                other => unreachable!("{other:?} was read with {}", stringify!($name)),
            }
        }
    )*};
}

impl<'a> Row<'a> {
    readers! {
        bool -> bool: Value::Bool(cell) => cell;
        int -> i64: Value::Int(cell) => cell;
        float -> f64: Value::Float(cell) => cell;
        numeric -> Numeric: Value::Numeric(cell) => cell;
        date -> i32: Value::Date(cell) => cell;
        nanos -> Nanos: Value::Time(cell) | Value::Timestamp(cell) => cell;
        interval -> Interval: Value::Interval(cell) => cell;
        array -> Vec<Value>: Value::Array(cell) => cell;
    }

    /// Of text or JSON.
    pub fn text(&self, argument: usize) -> &'a str {
        let (array, index) = self.cell(argument);
        array.as_string::<i32>().value(index)
    }

    pub fn bytes(&self, argument: usize) -> &'a [u8] {
        let (array, index) = self.cell(argument);
        array.as_binary::<i32>().value(index)
    }

    pub fn value(&self, argument: usize) -> Value {
        let (array, index) = self.cell(argument);
        Value::at(array, index, self.kind(argument))
    }

    pub fn is_null(&self, argument: usize) -> bool {
        let (array, index) = self.cell(argument);
        array.is_null(index)
    }

    pub fn kind(&self, argument: usize) -> &'a Type {
        &self.call.types[argument]
    }

    /// How many arguments there are.
    pub fn count(&self) -> usize {
        self.call.arguments.len()
    }

    pub fn zone(&self) -> Zone {
        self.call.zone
    }

    pub fn context(&self) -> &'a Context {
        self.call.context
    }

    /// Call this before making a result that can be much larger than the arguments.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        if bytes < CHECK_BYTES {
            return Ok(());
        }
        self.call.context.host.reserve(bytes.saturating_mul(2))
    }

    /// Keeps a compiled pattern or the like for as long as the following rows have the same `key`.
    pub fn cached<T: Any>(&self, key: &str, make: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
        if let Some((known, made)) = &*self.cache.borrow()
            && known == key
            && let Ok(made) = made.clone().downcast()
        {
            return Ok(made);
        }
        let made = Rc::new(make()?);
        self.cache.replace(Some((key.to_owned(), made.clone())));
        Ok(made)
    }

    fn has_null(&self) -> bool {
        (0..self.count()).any(|argument| self.is_null(argument))
    }

    fn cell(&self, argument: usize) -> (&'a dyn Array, usize) {
        let array = self.call.arguments[argument].as_ref();
        (array, if array.len() == 1 { 0 } else { self.index })
    }
}
