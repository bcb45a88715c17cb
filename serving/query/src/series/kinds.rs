//! Which aggregates a kind of series can give.

use weir_catalog::Kind;

use super::aggregate::{Aggregate, Figure};
use super::{Fill, Query};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{dataset}.{field} is of kind {:?}, and {cause}", kind.name())]
pub(super) struct Unfit {
    dataset: String,
    field: String,
    kind: Kind,
    cause: Cause,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
enum Cause {
    #[error("degree days are of a temperature; choose another field")]
    NotTemperature,
    #[error(
        "consumption is of a meter; under [datasets.{dataset}.fields.{field}] declare \
         kind = \"counter\" for a register or kind = \"interval\" for amounts, or use agg=integral for a rate"
    )]
    NotMeter { dataset: String, field: String },
    #[error("a sum of its running totals means nothing; use agg=consumption")]
    SumOfRegisters,
    #[error("hours and starts are of a state that is on or off; choose a field of kind \"step\"")]
    NotState,
    #[error("{name} means nothing on a circle; use agg=mean or time_mean")]
    NotCircular { name: String },
    #[error("fill=linear would turn the long way round; use fill=previous")]
    LinearFill,
}

fn cause(query: &Query, dataset: &str, field: &str, kind: Kind) -> Option<Cause> {
    for (name, aggregate) in &query.aggregates {
        let cause = match aggregate {
            Aggregate::Curve(Figure::Hdd | Figure::Cdd)
                if kind.is_meter() || kind == Kind::Direction =>
            {
                Cause::NotTemperature
            }
            Aggregate::Curve(Figure::Consumption | Figure::Balance) if !kind.is_meter() => {
                Cause::NotMeter {
                    dataset: dataset.to_owned(),
                    field: field.to_owned(),
                }
            }
            Aggregate::Curve(Figure::Hours | Figure::Starts) if kind != Kind::Step => {
                Cause::NotState
            }
            Aggregate::Sum if kind == Kind::Counter => Cause::SumOfRegisters,
            Aggregate::Sum
            | Aggregate::Stddev
            | Aggregate::Percentile(_)
            | Aggregate::Curve(Figure::Integral | Figure::Peak)
                if kind == Kind::Direction =>
            {
                Cause::NotCircular { name: name.clone() }
            }
            _ => continue,
        };
        return Some(cause);
    }
    (kind == Kind::Direction && query.fill == Fill::Linear).then_some(Cause::LinearFill)
}

pub(super) fn check(query: &Query, dataset: &str, field: &str, kind: Kind) -> Result<(), Unfit> {
    match cause(query, dataset, field, kind) {
        Some(cause) => Err(Unfit {
            dataset: dataset.to_owned(),
            field: field.to_owned(),
            kind,
            cause,
        }),
        None => Ok(()),
    }
}
