//! A function of `weir_postgres` in a plan.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};
use weir_model::time::Zone;
use weir_postgres::{Call, Context, Function, Rows, Type, cast};

use super::Typed;
use crate::fault::carried;

static STEADY: LazyLock<Signature> =
    LazyLock::new(|| Signature::user_defined(Volatility::Immutable));
static VOLATILE: LazyLock<Signature> =
    LazyLock::new(|| Signature::user_defined(Volatility::Volatile));

#[derive(Clone)]
pub struct Called {
    pub function: &'static Function,
    pub types: Vec<Type>,
    pub returns: Type,
    pub zone: Zone,
    context: Context,
}

impl Called {
    /// A call on constants becomes its result. If it fails it stays, since no row may ever reach it.
    pub(super) fn build(
        function: &'static Function,
        arguments: Vec<Typed>,
        returns: Type,
        zone: Zone,
        context: &Context,
    ) -> Typed {
        let (arguments, types): (Vec<Expr>, Vec<Type>) = arguments
            .into_iter()
            .map(|argument| (argument.expr, argument.kind))
            .unzip();
        let called = Called {
            function,
            types,
            returns: returns.clone(),
            zone,
            context: context.clone(),
        };
        let expr = match called.result_of_constants(&arguments) {
            Some(result) => lit(result),
            None => ScalarUDF::from(called).call(arguments),
        };
        Typed::new(expr, returns)
    }

    /// The call that an expression is, with its arguments.
    pub fn of(expr: &Expr) -> Option<(&Called, &[Expr])> {
        let Expr::ScalarFunction(call) = expr else {
            return None;
        };
        Some((call.func.inner().downcast_ref()?, &call.args))
    }

    pub fn is_partial(&self) -> bool {
        let reads_text =
            self.name() == cast::ANY && matches!(self.types[0], Type::Text | Type::Jsonb);
        self.function.is_partial || reads_text
    }

    /// The rows of a set, for arguments of one row.
    pub fn rows(&self, arguments: &[ArrayRef]) -> weir_postgres::Result<Rows> {
        self.call(arguments, 1).rows_of(self.function)
    }

    fn result_of_constants(&self, arguments: &[Expr]) -> Option<ScalarValue> {
        if self.function.is_volatile || self.function.returns_set() {
            return None;
        }
        let cells = arguments
            .iter()
            .map(|argument| argument.as_literal()?.to_array().ok());
        let cells = cells.collect::<Option<Vec<_>>>()?;
        let result = self.call(&cells, 1).run(self.function).ok()?;
        ScalarValue::try_from_array(&result, 0).ok()
    }

    fn call<'a>(&'a self, arguments: &'a [ArrayRef], rows: usize) -> Call<'a> {
        Call {
            arguments,
            types: &self.types,
            returns: &self.returns,
            rows,
            zone: self.zone,
            context: &self.context,
        }
    }
}

/// The optimiser tries conditions on a column of no type, and learns nothing from one that fails.
pub fn require_types(arguments: &[ColumnarValue]) -> Result<()> {
    if arguments
        .iter()
        .any(|argument| argument.data_type() == DataType::Null)
    {
        return plan_err!("an argument has no type");
    }
    Ok(())
}

impl fmt::Debug for Called {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl PartialEq for Called {
    fn eq(&self, other: &Called) -> bool {
        std::ptr::eq(self.function, other.function)
            && self.types == other.types
            && self.returns == other.returns
    }
}

impl Eq for Called {}

impl Hash for Called {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl ScalarUDFImpl for Called {
    fn name(&self) -> &str {
        &self.function.signature.name
    }

    fn signature(&self) -> &Signature {
        if self.function.is_volatile {
            &VOLATILE
        } else {
            &STEADY
        }
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        Ok(given.to_vec())
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.arrow())
    }

    fn invoke_with_args(&self, given: ScalarFunctionArgs) -> Result<ColumnarValue> {
        require_types(&given.args)?;
        if given.number_rows == 0 {
            return Ok(ColumnarValue::Array(new_empty_array(&self.returns.arrow())));
        }
        let mut is_constant = !self.function.is_volatile;
        let mut arguments = Vec::with_capacity(given.args.len());
        for argument in given.args {
            arguments.push(match argument {
                ColumnarValue::Scalar(constant) => constant.to_array()?,
                ColumnarValue::Array(column) => {
                    is_constant = false;
                    column
                }
            });
        }
        let rows = if is_constant { 1 } else { given.number_rows };
        let result = self
            .call(&arguments, rows)
            .run(self.function)
            .map_err(carried)?;
        if is_constant {
            return Ok(ColumnarValue::Scalar(ScalarValue::try_from_array(
                &result, 0,
            )?));
        }
        Ok(ColumnarValue::Array(result))
    }
}
