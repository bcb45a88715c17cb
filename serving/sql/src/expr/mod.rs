//! Builds expressions whose types are PostgreSQL's.
//!
//! DataFusion is given only comparisons, logic and casts that lose nothing. Every other operator and
//! function is one of `weir_postgres`, so DataFusion never chooses a type or an answer.

mod called;
mod compare;
mod logic;

use std::cell::{Cell, RefCell};

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{Expr, cast as native_cast, lit};
use weir_postgres::{Context, Type, Value, array_of, cast, registry, resolve, text};

use crate::fault::{Fault, Result, TOO_MUCH, TYPE_MISMATCH, UNSUPPORTED};
use crate::walk::{copy, search};

pub use called::{Called, require_types};
pub use logic::in_safe_order;

/// Each level of `BETWEEN` or the like doubles what is under it, so a short statement could fill memory.
const MAX_REPEATED_PARTS: usize = 200_000;

#[derive(Clone, Debug)]
pub struct Typed {
    /// Its Arrow type is exactly `kind.arrow()`.
    pub expr: Expr,
    pub kind: Type,
}

impl Typed {
    pub fn new(expr: Expr, kind: Type) -> Typed {
        Typed { expr, kind }
    }

    pub fn constant(value: Value, kind: Type) -> Result<Typed> {
        let cell = array_of(vec![value], &kind)?;
        Ok(Typed::new(
            lit(ScalarValue::try_from_array(&cell, 0)?),
            kind,
        ))
    }

    pub fn null(kind: Type) -> Typed {
        Typed::constant(Value::Null, kind).expect("every type has NULL")
    }

    pub fn text(text: &str) -> Typed {
        Typed::new(lit(text), Type::Text)
    }

    pub fn int(number: i32) -> Typed {
        Typed::new(lit(number), Type::Int4)
    }

    pub fn boolean(condition: Expr) -> Typed {
        Typed::new(condition, Type::Bool)
    }

    /// Its value, if it is a constant. Calls on constants are worked out as they are built.
    pub fn value(&self) -> Option<Value> {
        let cell = self.expr.as_literal()?.to_array().ok()?;
        Some(Value::at(&cell, 0, &self.kind))
    }

    /// Its text, if it is constant text.
    pub fn as_str(&self) -> Option<&str> {
        self.expr.as_literal()?.try_as_str()?
    }
}

pub struct Exprs {
    pub context: Context,
    /// The type of each parameter, which one that has none takes from its first cast.
    parameter_types: RefCell<Vec<Type>>,
    repeated_parts: Cell<usize>,
}

impl Exprs {
    pub fn new(context: Context, parameter_types: Vec<Type>) -> Exprs {
        Exprs {
            context,
            parameter_types: RefCell::new(parameter_types),
            repeated_parts: Cell::new(0),
        }
    }

    pub fn parameter_types(&self) -> Vec<Type> {
        self.parameter_types.borrow().clone()
    }

    pub fn parameter_type(&self, index: usize) -> Type {
        self.parameter_types.borrow()[index].clone()
    }

    /// Calls a function or an operator. One that gives a set gives an array of its rows.
    pub fn call(&self, name: &str, arguments: Vec<Typed>) -> Result<Typed> {
        self.call_named(name, arguments, &[])
    }

    /// `names` are those of the last arguments.
    pub fn call_named(&self, name: &str, arguments: Vec<Typed>, names: &[String]) -> Result<Typed> {
        let given: Vec<Type> = arguments
            .iter()
            .map(|argument| argument.kind.clone())
            .collect();
        let resolved = resolve(name, &given, names, self.context.zone)?;
        let function = resolved.function;

        let mut arguments: Vec<Option<Typed>> = arguments.into_iter().map(Some).collect();
        let mut passed = Vec::new();
        for (index, kind) in resolved.types.iter().enumerate() {
            let given = resolved.sources[index].and_then(|source| arguments[source].take());
            let argument = given.unwrap_or_else(|| {
                match function.signature.parameters[index].default.as_deref() {
                    Some("NULL") | None => Typed::null(Type::Unknown),
                    Some(default) => Typed::new(lit(default.trim_matches('\'')), Type::Unknown),
                }
            });
            passed.push(self.cast(argument, kind)?);
        }
        let returns = if function.returns_set() {
            Type::array(resolved.returns)
        } else {
            resolved.returns
        };
        Ok(Called::build(
            function,
            passed,
            returns,
            resolved.zone,
            &self.context,
        ))
    }

    /// Calls a function that has one form, takes its arguments as they are, and gives any type.
    pub fn construct(&self, name: &str, arguments: Vec<Typed>, returns: Type) -> Typed {
        let function = &registry().forms(name)[0];
        let mut zones = arguments.iter().filter_map(|argument| argument.kind.zone());
        let zone = zones.next().or(returns.zone()).unwrap_or(self.context.zone);
        Called::build(function, arguments, returns, zone, &self.context)
    }

    /// As `CAST` does.
    pub fn cast(&self, from: Typed, to: &Type) -> Result<Typed> {
        if from.kind == *to {
            return Ok(from);
        }
        cast::check(&from.kind, to)?;
        if from.kind == Type::Unknown {
            return self.read_unknown(from, to);
        }
        let is_lossless = match (&from.kind, to) {
            (Type::TimestampTz(_), Type::TimestampTz(_)) => true,
            (_, Type::Numeric | Type::Float4) => false,
            (_, Type::Oid | Type::Reg(_)) => false,
            (Type::Numeric, _) => false,
            _ => from.kind.is_number() && cast::is_implicit(&from.kind, to),
        };
        if is_lossless && from.expr.as_literal().is_none() {
            return Ok(Typed::new(native_cast(from.expr, to.arrow()), to.clone()));
        }
        Ok(self.construct(cast::ANY, vec![from], to.clone()))
    }

    fn read_unknown(&self, from: Typed, to: &Type) -> Result<Typed> {
        if let Expr::Placeholder(parameter) = &from.expr {
            if let Ok(index) = parameter.id.parse::<usize>() {
                let mut types = self.parameter_types.borrow_mut();
                if types[index] == Type::Unknown {
                    types[index] = to.plain();
                }
            }
            return Ok(Typed::null(to.clone()));
        }
        match from.value() {
            Some(Value::Text(given)) => {
                Typed::constant(text::parse(&given, to, &self.context)?, to.clone())
            }
            Some(_) => Ok(Typed::null(to.clone())),
            None => Ok(self.construct(cast::ANY, vec![from], to.clone())),
        }
    }

    /// Makes only a cast that PostgreSQL makes unasked. `place` is like `the argument of WHERE`.
    pub fn coerce(&self, from: Typed, to: &Type, place: &str) -> Result<Typed> {
        if !cast::is_implicit(&from.kind, to) {
            let given = &from.kind;
            return Err(Fault::new(
                TYPE_MISMATCH,
                format!("{place} must be of type {to}, not {given}"),
            ));
        }
        self.cast(from, to)
    }

    /// Quoted text that nothing has given a type is text.
    pub fn settle(&self, value: Typed) -> Result<Typed> {
        match value.kind {
            Type::Unknown => self.cast(value, &Type::Text),
            _ => Ok(value),
        }
    }

    /// The type that values of these types take together. `place` is like `CASE`.
    pub fn common_type<'a>(
        &self,
        kinds: impl IntoIterator<Item = &'a Type>,
        place: &str,
    ) -> Result<Type> {
        let mut common = Type::Unknown;
        for kind in kinds {
            common = cast::common(&common, kind, self.context.zone).ok_or_else(|| {
                let message = format!(
                    "{place} types {common} and {kind} cannot be matched; cast one of them"
                );
                Fault::new(TYPE_MISMATCH, message)
            })?;
        }
        Ok(if common == Type::Unknown {
            Type::Text
        } else {
            common
        })
    }

    /// Casts values to their common type.
    pub fn unify(&self, values: Vec<Typed>, place: &str) -> Result<(Vec<Typed>, Type)> {
        let common = self.common_type(values.iter().map(|value| &value.kind), place)?;
        let values = values.into_iter().map(|value| self.cast(value, &common));
        Ok((values.collect::<Result<_>>()?, common))
    }

    /// A copy, for a construct that works its operand out twice.
    pub fn again(&self, value: &Typed) -> Result<Typed> {
        if value.expr.is_volatile() {
            let message = "random() cannot stand here; give it a name in a subquery, and use that";
            return Err(Fault::new(UNSUPPORTED, message));
        }
        search(&value.expr, &mut |_| {
            self.repeated_parts.update(|parts| parts + 1);
            TreeNodeRecursion::Continue
        });
        if self.repeated_parts.get() > MAX_REPEATED_PARTS {
            let message =
                "the statement's expressions are nested too deeply; name their parts in a subquery";
            return Err(Fault::new(TOO_MUCH, message));
        }
        Ok(copy(value))
    }

    /// The key for a sort, a window, `CASE` or a distinct count. Those tell `-0` from `0`, unless zero is added.
    pub fn sort_key(&self, value: &Typed) -> Result<Expr> {
        let key = self.key(value)?;
        Ok(match value.kind {
            Type::Float4 => key + lit(0f32),
            Type::Float8 => key + lit(0f64),
            _ => key,
        })
    }

    /// What to compare, group or join a value by.
    pub fn key(&self, value: &Typed) -> Result<Expr> {
        let value = self.settle(copy(value))?;
        if !weir_postgres::key::is_needed(&value.kind)? {
            return Ok(value.expr);
        }
        Ok(self.construct("key of", vec![value], Type::Bytea).expr)
    }
}
