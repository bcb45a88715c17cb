//! What the call of an aggregate means, and which types it takes and gives.

use datafusion::logical_expr::Expr;
use weir_postgres::{State, Type, Value, cast, key};

use super::fold::{Fold, Function, Order};
use super::listed::{Listed, Rank};
use super::statistics::{Pair, Spread};
use super::{AggregateCall, SortKey, WINDOW_FUNCTIONS, WRONG_KIND, guarded, no_such_form};
use crate::expr::{Exprs, Typed};
use crate::fault::{BAD_REFERENCE, Fault, Result, SYNTAX, TYPE_MISMATCH, UNSUPPORTED};
use crate::walk::copy;

pub(super) struct Resolved {
    pub function: Function,
    /// Cast to the types that the function works in.
    pub arguments: Vec<Typed>,
    pub order: Vec<SortKey>,
    pub is_distinct: bool,
    pub skips_nulls: bool,
    /// Whether an estimate will do.
    pub is_approximate: bool,
    pub returns: Type,
}

impl Resolved {
    fn new(function: Function, arguments: Vec<Typed>, order: Vec<SortKey>, returns: Type) -> Self {
        let keeps_nulls = matches!(
            function,
            Function::Listed(
                Listed::Array
                    | Listed::Json
                    | Listed::JsonObject
                    | Listed::Nth(_)
                    | Listed::Rank(..)
            )
        );
        Resolved {
            function,
            arguments,
            order,
            is_distinct: false,
            skips_nulls: !keeps_nulls,
            is_approximate: false,
            returns,
        }
    }

    /// Also gives the columns of the fold's rows: the arguments, and whatever else orders them.
    pub fn into_fold(self, exprs: &Exprs) -> Result<(Fold, Vec<Expr>)> {
        let mut inputs = self.arguments;
        let mut order = Vec::new();
        for sort in self.order {
            key::is_needed(&sort.value.kind)?;
            let same = inputs.iter().position(|input| is_same(input, &sort.value));
            order.push(Order {
                column: same.unwrap_or(inputs.len()),
                is_ascending: sort.is_ascending,
                nulls_first: sort.nulls_first,
            });
            if same.is_none() {
                inputs.push(sort.value);
            }
        }
        let (inputs, types): (Vec<Expr>, Vec<Type>) = inputs
            .into_iter()
            .map(|input| (input.expr, input.kind))
            .unzip();
        if self.is_distinct {
            for kind in &types {
                key::is_needed(kind)?;
            }
        }
        let fold = Fold {
            function: self.function,
            types,
            order,
            is_distinct: self.is_distinct,
            skips_nulls: self.skips_nulls,
            returns: self.returns,
            context: exprs.context.clone(),
        };
        Ok((fold, inputs))
    }
}

fn is_same(one: &Typed, other: &Typed) -> bool {
    one.kind == other.kind && one.expr == other.expr
}

pub(super) fn resolve(
    exprs: &Exprs,
    call: AggregateCall,
    filter: Option<&Expr>,
) -> Result<Resolved> {
    let name = call.name.clone();
    let is_argument = |sort: &SortKey| {
        call.arguments
            .iter()
            .any(|given| is_same(given, &sort.value))
    };
    if call.is_distinct && !call.order.iter().all(is_argument) {
        let message =
            "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list";
        return Err(Fault::new(BAD_REFERENCE, message));
    }
    let may_keep_nulls = matches!(
        &*name,
        "first_value" | "last_value" | "nth_value" | "array_agg"
    );
    if call.ignores_nulls.is_some() && !may_keep_nulls {
        let message = format!("{name} takes neither IGNORE NULLS nor RESPECT NULLS");
        return Err(Fault::new(SYNTAX, message));
    }
    let is_distinct = call.is_distinct;
    let ignores_nulls = call.ignores_nulls == Some(true);

    let mut resolved = if call.is_within_group {
        within_group(exprs, call)?
    } else {
        without_within_group(exprs, call)?
    };
    resolved.is_distinct |= is_distinct;
    resolved.is_approximate = name.starts_with("approx_");
    if may_keep_nulls {
        resolved.skips_nulls = ignores_nulls;
    }
    for argument in &mut resolved.arguments {
        *argument = guarded(copy(argument), filter)?;
    }
    for sort in &mut resolved.order {
        sort.value = guarded(exprs.settle(copy(&sort.value))?, filter)?;
    }
    Ok(resolved)
}

fn without_within_group(exprs: &Exprs, call: AggregateCall) -> Result<Resolved> {
    let AggregateCall {
        name,
        mut arguments,
        mut order,
        ..
    } = call;
    let ascending = |value: &Typed, nulls_first| SortKey {
        value: copy(value),
        is_ascending: true,
        nulls_first,
    };
    match (name.as_str(), &arguments[..]) {
        ("count", []) => arguments.push(Typed::int(1)),
        ("first" | "arg_min" | "last" | "arg_max", [value, by]) => {
            let is_last = matches!(&*name, "last" | "arg_max");
            let value = exprs.settle(copy(value))?;
            let returns = value.kind.clone();
            let order = vec![ascending(by, is_last)];
            return Ok(Resolved::new(
                Function::End { is_last },
                vec![value],
                order,
                returns,
            ));
        }
        ("nth_value", [value, position]) if position.kind.is_integer() => {
            let value = exprs.settle(copy(value))?;
            let returns = value.kind.clone();
            let position = constant(exprs, copy(position), &Type::Int8, "the position")?;
            let function = Function::Listed(Listed::Nth(position));
            return Ok(Resolved::new(function, vec![value], order, returns));
        }
        ("median" | "approx_median", [value]) => {
            let half = Typed::constant(Value::Float(0.5), Type::Float8)?;
            return percentile(exprs, &name, half, ascending(value, false));
        }
        ("percentile_cont" | "quantile_cont", [value, fraction])
        | ("approx_percentile_cont", [value, fraction] | [value, fraction, _]) => {
            return percentile(exprs, &name, copy(fraction), ascending(value, false));
        }
        ("percentile_cont" | "percentile_disc" | "mode", _) => {
            let message = format!("{name} needs WITHIN GROUP (ORDER BY value) after it");
            return Err(Fault::new(WRONG_KIND, message));
        }
        _ if WINDOW_FUNCTIONS.contains(&&*name) || Rank::named(&name).is_some() => {
            let message = format!("window function {name} requires an OVER clause");
            return Err(Fault::new(WRONG_KIND, message));
        }
        ("array_agg", [value]) if value.kind.element().is_some() => {
            let message = "array_agg of arrays would have two dimensions; use json_agg";
            return Err(Fault::new(UNSUPPORTED, message));
        }
        ("array_agg" | "json_agg" | "jsonb_agg", [value]) => check_known(&name, value)?,
        _ => {}
    }

    let given = Vec::from_iter(arguments.iter().map(|argument| argument.kind.clone()));
    let Some((function, wanted, returns)) = form(&name, &given) else {
        return Err(no_such_form(&name, &arguments));
    };
    if matches!(function, Function::Count | Function::Min | Function::Max) {
        order.clear();
    }
    let arguments = arguments.into_iter().zip(&wanted);
    let arguments = arguments.map(|(argument, kind)| exprs.cast(argument, kind));
    let mut resolved = Resolved::new(function, arguments.collect::<Result<_>>()?, order, returns);
    resolved.is_distinct = name == "approx_distinct";
    Ok(resolved)
}

/// The function, the types that its arguments are cast to, and the type of its result.
fn form(name: &str, given: &[Type]) -> Option<(Function, Vec<Type>, Type)> {
    use Type::*;
    let known = |kind: &Type| if *kind == Unknown { Text } else { kind.clone() };
    let all_fit = |wanted: Type| given.iter().all(|kind| cast::is_implicit(kind, &wanted));
    let within = |function: Function, kind: Type| (function, vec![kind.clone()], kind);
    let listed = |listed: Listed, returns: Type| {
        (
            Function::Listed(listed),
            Vec::from_iter(given.iter().map(known)),
            returns,
        )
    };
    if let Some(pair) = Pair::named(name) {
        let returns = if pair == Pair::Count { Int8 } else { Float8 };
        let fits = given.len() == 2 && all_fit(Float8);
        return fits.then(|| (Function::Pair(pair), vec![Float8; 2], returns));
    }
    if let Some(spread) = Spread::named(name) {
        return match given {
            [Float4 | Float8 | Unknown] => Some(within(Function::Spread(spread), Float8)),
            [kind] if kind.is_number() => Some(within(Function::Spread(spread), Numeric)),
            _ => None,
        };
    }
    Some(match (name, given) {
        ("count" | "approx_distinct", [kind]) => (Function::Count, vec![known(kind)], Int8),
        ("sum", [Int2 | Int4]) => within(Function::Sum, Int8),
        ("sum", [Int8 | Unsigned]) => within(Function::Sum, Whole),
        ("sum", [Whole | Numeric]) => within(Function::Sum, Numeric),
        ("sum", [kind @ (Float4 | Float8)]) => within(Function::Sum, kind.clone()),
        ("sum", [Interval | Time]) => within(Function::Sum, Interval),
        ("avg" | "mean", [Int2 | Int4 | Int8 | Unsigned]) => (Function::Mean, vec![Whole], Numeric),
        ("avg" | "mean", [Whole | Numeric]) => within(Function::Mean, Numeric),
        ("avg" | "mean", [Float4 | Float8]) => within(Function::Mean, Float8),
        ("avg" | "mean", [Interval | Time]) => within(Function::Mean, Interval),
        ("min" | "max", [Bytea | Json | Jsonb | Record(_)]) => return None,
        ("min" | "max", [kind]) if key::is_needed(kind).is_ok() => {
            let function = if name == "min" {
                Function::Min
            } else {
                Function::Max
            };
            within(
                function,
                if matches!(kind, Reg(_)) {
                    Oid
                } else {
                    known(kind)
                },
            )
        }
        ("bool_and" | "every", [Bool | Unknown]) => within(Function::And, Bool),
        ("bool_or", [Bool | Unknown]) => within(Function::Or, Bool),
        ("bit_and" | "bit_or" | "bit_xor", [kind @ (Int2 | Int4 | Int8 | Unsigned)]) => {
            let function = match name {
                "bit_and" => Function::And,
                "bit_or" => Function::Or,
                _ => Function::Xor,
            };
            within(function, kind.plain())
        }
        ("first_value" | "last_value" | "any_value", [kind]) => {
            let is_last = name == "last_value";
            within(Function::End { is_last }, known(kind))
        }
        ("string_agg", [_, _]) if all_fit(Text) => listed(Listed::Joined, Text),
        ("string_agg", [_, _]) if all_fit(Bytea) => {
            (Function::Listed(Listed::Joined), vec![Bytea; 2], Bytea)
        }
        ("array_agg", [kind]) => listed(Listed::Array, Type::array(kind.clone())),
        ("json_agg", [_]) => listed(Listed::Json, Json),
        ("jsonb_agg", [_]) => listed(Listed::Json, Jsonb),
        ("json_object_agg", [_, _]) => listed(Listed::JsonObject, Json),
        ("jsonb_object_agg", [_, _]) => listed(Listed::JsonObject, Jsonb),
        _ => return None,
    })
}

fn within_group(exprs: &Exprs, call: AggregateCall) -> Result<Resolved> {
    let AggregateCall {
        name,
        arguments,
        order,
        is_distinct,
        ..
    } = call;
    if is_distinct {
        return Err(Fault::new(SYNTAX, "cannot use DISTINCT with WITHIN GROUP"));
    }
    if let Some(rank) = Rank::named(&name)
        && arguments.len() == order.len()
    {
        return hypothetical(exprs, rank, arguments, order);
    }
    match (name.as_str(), &arguments[..], &order[..]) {
        ("mode", [], [sort]) => {
            check_known(&name, &sort.value)?;
            let value = copy(&sort.value);
            let returns = value.kind.clone();
            Ok(Resolved::new(
                Function::Listed(Listed::Mode),
                vec![value],
                order,
                returns,
            ))
        }
        ("percentile_cont" | "percentile_disc" | "quantile_cont", [fraction], [sort])
        | ("approx_percentile_cont", [fraction] | [fraction, _], [sort]) => {
            percentile(exprs, &name, copy(fraction), sort.clone())
        }
        _ => {
            let message = format!(
                "{name} cannot have WITHIN GROUP with these arguments; write as in percentile_cont(0.5) WITHIN GROUP (ORDER BY value)"
            );
            Err(Fault::new(WRONG_KIND, message))
        }
    }
}

fn percentile(exprs: &Exprs, name: &str, fractions: Typed, mut sort: SortKey) -> Result<Resolved> {
    let is_continuous = name != "percentile_disc";
    let kind = match &sort.value.kind {
        kind if !is_continuous => {
            check_known(name, &sort.value)?;
            kind.clone()
        }
        Type::Interval | Type::Time => Type::Interval,
        kind if kind.is_number() => Type::Float8,
        _ => return Err(no_such_form(name, &[fractions, sort.value])),
    };
    let (wanted, returns) = match (fractions.kind.element(), kind.element()) {
        (None, _) => (Type::Float8, kind.clone()),
        (Some(_), None) => (Type::array(Type::Float8), Type::array(kind.clone())),
        (Some(_), Some(_)) => return Err(no_such_form(name, &[fractions, sort.value])),
    };
    let fractions = constant(exprs, fractions, &wanted, "the fraction")?;
    let all = match &fractions {
        Value::Array(all) => &all[..],
        one => std::slice::from_ref(one),
    };
    for fraction in all {
        if let Value::Float(fraction) = fraction
            && !(0.0..=1.0).contains(fraction)
        {
            let message = format!("percentile value {fraction} is not between 0 and 1");
            return Err(Fault::new(State::OutOfRange.code(), message));
        }
    }
    sort.value = exprs.cast(sort.value, &kind)?;
    let function = Function::Listed(Listed::Percentile {
        fractions,
        is_continuous,
    });
    Ok(Resolved::new(
        function,
        vec![copy(&sort.value)],
        vec![sort],
        returns,
    ))
}

fn hypothetical(
    exprs: &Exprs,
    rank: Rank,
    given: Vec<Typed>,
    mut order: Vec<SortKey>,
) -> Result<Resolved> {
    let mut row = Vec::new();
    for (given, sort) in given.into_iter().zip(&mut order) {
        let kind = exprs.common_type([&sort.value.kind, &given.kind], "WITHIN GROUP")?;
        sort.value = exprs.cast(copy(&sort.value), &kind)?;
        row.push(constant(exprs, given, &kind, "the value to rank")?);
    }
    let function = Function::Listed(Listed::Rank(rank, row));
    Ok(Resolved::new(function, Vec::new(), order, rank.returns()))
}

/// `what` is like `the fraction`.
pub(super) fn constant(exprs: &Exprs, given: Typed, kind: &Type, what: &str) -> Result<Value> {
    exprs.coerce(given, kind, what)?.value().ok_or_else(|| {
        Fault::new(
            UNSUPPORTED,
            format!("{what} must be a constant of type {kind}"),
        )
    })
}

pub(super) fn check_known(name: &str, value: &Typed) -> Result<()> {
    if value.kind != Type::Unknown {
        return Ok(());
    }
    let message =
        format!("could not determine the type of the argument of {name}; cast it, as in 'a'::text");
    Err(Fault::new(TYPE_MISMATCH, message))
}
