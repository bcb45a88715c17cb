//! Binds TimescaleDB's `time_bucket_gapfill`, `locf` and `interpolate`.
//!
//! Each group is repeated for the empty buckets that follow it, and the first for those before it too.
//! So a filled row has the last values at hand, and a window gives it the next ones.

use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, Operator, WindowFrameUnits};
use weir_postgres::times::zones;
use weir_postgres::{Interval, Type, Value};

use super::call::Arguments;
use super::join::joined;
use super::lift::{Lifted, is_call, is_column, replace, with_columns};
use super::scope::{Relation, filtered};
use super::select::Outputs;
use super::{Binder, unsupported};
use crate::aggregates::{self, AggregateCall, Bound, Frame, Over, SortKey};
use crate::expr::{Called, Typed};
use crate::fault::{BAD_VALUE, Fault, GROUPING, Result};
use crate::walk::{any_part, copy};

const LOCF: &str = "locf gaps";
const INTERPOLATE: &str = "interpolate gaps";

/// A call of `time_bucket_gapfill`.
pub struct Gapfill {
    bucket: Expr,
    width: Typed,
    time: Typed,
    zone: Option<Typed>,
    start: Option<Typed>,
    finish: Option<Typed>,
}

impl Gapfill {
    /// Its place among the keys of the `GROUP BY`.
    pub fn position(&self, keys: &[Typed], sets: usize) -> Result<usize> {
        let position = keys.iter().position(|key| key.expr == self.bucket);
        let message = "time_bucket_gapfill must be an item of GROUP BY, with no ROLLUP or CUBE";
        position
            .filter(|_| sets == 1)
            .ok_or_else(|| Fault::new(GROUPING, message))
    }
}

/// The columns that the rows of each group are filled from.
struct Groups {
    bucket: Typed,
    others: Vec<Typed>,
    /// Values of the groups before and after, which are worked out before any group is repeated.
    neighbours: Lifted,
}

fn is_zone(value: &Typed) -> bool {
    value.kind == Type::Text
        || value
            .as_str()
            .is_some_and(|name| zones::named(name).is_ok())
}

impl Binder<'_> {
    /// A parameter for a bucket's width is an interval, and the times of `series` are cut in their own zone.
    pub(super) fn complete_bucket(&self, arguments: &mut Arguments) -> Result<()> {
        let positional = arguments.values.len() - arguments.names.len();
        let [width, time, rest @ ..] = &mut arguments.values[..positional] else {
            return Ok(());
        };
        if matches!(width.expr, Expr::Placeholder(_)) && !time.kind.is_number() {
            *width = self.exprs.cast(copy(width), &Type::Interval)?;
        }
        let has_zone = rest.first().is_some_and(is_zone)
            || arguments.names.iter().any(|name| name == "timezone");
        let Some(zone) = time
            .kind
            .zone()
            .filter(|zone| *zone != self.session.zone && !has_zone)
        else {
            return Ok(());
        };
        if matches!(rest, [offset] if offset.kind == Type::Interval) {
            arguments.names.insert(0, "offset".to_owned());
        }
        arguments
            .values
            .insert(2, Typed::text(&zones::posix_name(zone)));
        Ok(())
    }

    pub(super) fn gapfill_bucket(&mut self, mut arguments: Arguments) -> Result<Typed> {
        let [mut zone, mut start, mut finish] =
            ["timezone", "start", "finish"].map(|name| arguments.take_named(name));
        let usage = || {
            Fault::new(
                BAD_VALUE,
                "write time_bucket_gapfill(width, time [, zone] [, start, finish])",
            )
        };
        let mut given = arguments.values.into_iter().peekable();
        let (Some(width), Some(time), true) =
            (given.next(), given.next(), arguments.names.is_empty())
        else {
            return Err(usage());
        };
        zone = given.next_if(is_zone).or(zone);
        start = given.next().or(start);
        finish = given.next().or(finish);
        if given.next().is_some() || !matches!(time.kind, Type::Timestamp | Type::TimestampTz(_)) {
            return Err(usage());
        }
        let zone = zone
            .map(|zone| self.exprs.coerce(zone, &Type::Text, "the zone"))
            .transpose()?;
        let bucketed = [copy(&width), copy(&time)].into_iter().chain(zone.clone());
        let bucket = self.exprs.call("time_bucket", bucketed.collect())?;
        if self
            .clauses
            .gapfill
            .as_ref()
            .is_some_and(|other| other.bucket != bucket.expr)
        {
            return Err(unsupported("a second time_bucket_gapfill in one query"));
        }
        self.clauses.gapfill = Some(Gapfill {
            bucket: copy(&bucket.expr),
            width,
            time,
            zone,
            start,
            finish,
        });
        Ok(bucket)
    }

    /// `locf(value [, prev] [, treat_null_as_missing])` or `interpolate(value)`
    pub(super) fn gap_filler(&mut self, name: &str, mut arguments: Arguments) -> Result<Typed> {
        let named = ["prev", "treat_null_as_missing"].map(|name| arguments.take_named(name));
        let mut given = arguments.values.into_iter();
        let value = given.next().filter(|_| arguments.names.is_empty());
        let [before, skips_nulls] = named.map(|named| given.next().or(named));
        let is_locf = name == "locf";
        let (Some(value), None, true) = (value, given.next(), is_locf || before.is_none()) else {
            return Err(Fault::new(
                BAD_VALUE,
                "write locf(value [, prev] [, treat_null_as_missing]) or interpolate(value)",
            ));
        };
        let value = self.exprs.settle(value)?;
        let kind = value.kind.clone();
        let before = self
            .exprs
            .cast(before.unwrap_or_else(|| Typed::null(Type::Unknown)), &kind)?;
        let skips_nulls = skips_nulls.unwrap_or_else(|| Typed::null(Type::Bool));
        let skips_nulls = self
            .exprs
            .coerce(skips_nulls, &Type::Bool, "treat_null_as_missing")?;
        Ok(self.exprs.construct(
            if is_locf { LOCF } else { INTERPOLATE },
            vec![value, before, skips_nulls],
            kind,
        ))
    }

    /// `plan` gives the groups. Their keys are `bucket` and `others`.
    pub(super) fn fill_gaps(
        &mut self,
        plan: LogicalPlan,
        gapfill: Gapfill,
        bucket: Typed,
        others: Vec<Typed>,
        conditions: &[Expr],
        outputs: &mut Outputs,
    ) -> Result<LogicalPlan> {
        let (start, finish) = self.range(&gapfill, conditions)?;
        let mut plan = filtered(plan, Some(copy(&bucket.expr).is_not_null()))?;
        if others.is_empty() {
            // With no reading at all, there are still the buckets.
            plan = joined(Relation::one_row()?.plan, plan, None, JoinType::Left)?;
        }
        let mut groups = Groups {
            bucket,
            others,
            neighbours: Lifted::default(),
        };
        let next = self.neighbour("lead", copy(&groups.bucket), &groups)?;
        let buckets = self.buckets(&gapfill, &groups, copy(&start), copy(&finish), copy(&next))?;
        let mut sets = Lifted::default();
        let filled = Typed::new(sets.column(buckets.expr, self), groups.bucket.kind.clone());

        for expr in outputs.exprs() {
            replace(expr, &mut |part| match part {
                _ if is_call(part, LOCF) || is_call(part, INTERPOLATE) => {
                    self.filled(part, &mut groups, &filled, &next).map(Some)
                }
                _ if *part == groups.bucket.expr => Ok(Some(copy(&filled.expr))),
                _ if !is_column(part) || groups.others.iter().any(|key| key.expr == *part) => {
                    Ok(None)
                }
                _ => {
                    let is_own = copy(&filled.expr).eq(copy(&groups.bucket.expr));
                    Ok(Some(
                        datafusion::logical_expr::when(is_own, copy(part)).end()?,
                    ))
                }
            })?;
        }
        let windows = groups
            .neighbours
            .exprs
            .iter_mut()
            .chain(&mut sets.exprs)
            .map(|(expr, _)| expr);
        let plan = self.lift_windows(plan, windows)?;
        let plan = with_columns(plan, &groups.neighbours)?;
        let plan = self.expand_sets(plan, &sets, false)?;

        let exprs = &self.exprs;
        let first = exprs.call(
            "time_bucket",
            [gapfill.width, start]
                .into_iter()
                .chain(gapfill.zone)
                .collect(),
        )?;
        let is_own = exprs.compare(copy(&filled), Operator::Eq, groups.bucket)?;
        let is_in_range = exprs
            .compare(copy(&filled), Operator::GtEq, first)?
            .and(exprs.compare(filled, Operator::Lt, finish)?);
        filtered(plan, Some(is_own.or(is_in_range)))
    }

    /// The range to fill: as given, or else that of the `WHERE`.
    fn range(&self, gapfill: &Gapfill, conditions: &[Expr]) -> Result<(Typed, Typed)> {
        let kind = &gapfill.time.kind;
        let mut starts = Vec::new();
        let mut finishes = Vec::new();
        for condition in conditions.iter().flat_map(split_conjunction) {
            let Expr::BinaryExpr(pair) = condition else {
                continue;
            };
            let (operator, bound) = match pair.op.swap() {
                _ if *pair.left == gapfill.time.expr => (pair.op, &pair.right),
                Some(swapped) if *pair.right == gapfill.time.expr => (swapped, &pair.left),
                _ => continue,
            };
            if any_part(bound, is_column) {
                continue;
            }
            let bound = Typed::new(copy(bound), kind.clone());
            match operator {
                Operator::GtEq => starts.push(bound),
                Operator::Gt => starts.push(self.just_after(bound)?),
                Operator::Lt => finishes.push(bound),
                Operator::LtEq => finishes.push(self.just_after(bound)?),
                _ => {}
            }
        }
        let end = |given: &Option<Typed>, found: Vec<Typed>, tightest: &str| match given {
            Some(given)
                if !(given.kind == Type::Unknown
                    && given.value().is_some_and(|value| value.is_null())) =>
            {
                if any_part(&given.expr, is_column) {
                    return Err(Fault::new(
                        BAD_VALUE,
                        "the start and finish of time_bucket_gapfill cannot read a column",
                    ));
                }
                self.exprs.cast(copy(given), kind)
            }
            _ if found.is_empty() => Err(Fault::new(
                BAD_VALUE,
                "time_bucket_gapfill needs a range; bound the time at both ends in WHERE, or give it start and finish",
            )),
            _ => Ok(self.exprs.construct(tightest, found, kind.clone())),
        };
        Ok((
            end(&gapfill.start, starts, "greatest of")?,
            end(&gapfill.finish, finishes, "least of")?,
        ))
    }

    fn just_after(&self, time: Typed) -> Result<Typed> {
        let microsecond = Typed::constant(Interval::new(0, 0, 1000).into(), Type::Interval)?;
        self.exprs.call("+", vec![time, microsecond])
    }

    /// The buckets that a group's row stands for.
    fn buckets(
        &self,
        gapfill: &Gapfill,
        groups: &Groups,
        start: Typed,
        finish: Typed,
        next: Typed,
    ) -> Result<Typed> {
        let exprs = &self.exprs;
        let bucket = &groups.bucket;
        let is_first = self.neighbour("lag", copy(bucket), groups)?.expr.is_null();
        let from = vec![copy(bucket), exprs.only_where(is_first, start)?];
        let last = exprs.construct(
            "greatest of",
            vec![finish, self.just_after(copy(bucket))?],
            bucket.kind.clone(),
        );
        let mut arguments = vec![
            copy(&gapfill.width),
            exprs.construct("least of", from, bucket.kind.clone()),
            exprs.coalesce(vec![next, last])?,
        ];
        if bucket.kind != Type::Timestamp {
            arguments.push(gapfill.zone.clone().unwrap_or_else(|| Typed::text("UTC")));
        }
        exprs.call("buckets from", arguments)
    }

    /// What a call of `locf` or `interpolate` gives in the bucket `filled`.
    fn filled(
        &mut self,
        call: &Expr,
        groups: &mut Groups,
        filled: &Typed,
        next: &Typed,
    ) -> Result<Expr> {
        let (called, arguments) = Called::of(call).expect("it is a call");
        let [value, before, skips_nulls] =
            [0, 1, 2].map(|index| Typed::new(copy(&arguments[index]), called.types[index].clone()));
        let is_after = copy(&filled.expr).gt_eq(copy(&groups.bucket.expr));
        if is_call(call, INTERPOLATE) {
            let following = self.neighbour("lead", copy(&value), groups)?;
            let (following, next) = (
                self.before_filling(following, groups),
                self.before_filling(copy(next), groups),
            );
            let between = vec![
                copy(&value),
                following,
                copy(&groups.bucket),
                next,
                copy(filled),
            ];
            let between = self.exprs.call("interpolate between", between)?;
            let is_own = copy(&filled.expr).eq(copy(&groups.bucket.expr));
            let branches = vec![(is_own, value), (is_after, between)];
            return Ok(self
                .exprs
                .case(None, branches, Typed::null(Type::Unknown))?
                .expr);
        }
        if !matches!(
            self.constant(&skips_nulls, "treat_null_as_missing")?,
            Value::Bool(true)
        ) {
            return Ok(self.exprs.case(None, vec![(is_after, value)], before)?.expr);
        }
        let last = self.neighbour("last_value", value, groups)?;
        let last = self.before_filling(last, groups);
        let last = self.exprs.only_where(is_after, last)?;
        Ok(self.exprs.coalesce(vec![last, before])?.expr)
    }

    fn before_filling(&mut self, value: Typed, groups: &mut Groups) -> Typed {
        Typed::new(groups.neighbours.column(value.expr, self), value.kind)
    }

    /// A value of the group before or after, or the last one that is not NULL.
    fn neighbour(&self, function: &str, value: Typed, groups: &Groups) -> Result<Typed> {
        let is_last = function == "last_value";
        let call = AggregateCall {
            ignores_nulls: is_last.then_some(true),
            ..AggregateCall::new(function, vec![value])
        };
        let over = Over {
            partition: groups.others.clone(),
            order: vec![SortKey {
                value: copy(&groups.bucket),
                is_ascending: true,
                nulls_first: false,
            }],
            frame: is_last.then_some(Frame {
                units: WindowFrameUnits::Rows,
                start: Bound::Preceding(None),
                end: Bound::CurrentRow,
            }),
        };
        aggregates::window(&self.exprs, call, over)
    }
}
