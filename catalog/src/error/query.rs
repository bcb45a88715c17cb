//! What can be wrong with an alert, a saved query or a policy.

use weir_model::unit::UnitError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum AmountError {
    #[error("{text:?} is not an amount; write it like \"2.5 L\"")]
    NotAmount { text: String },
    #[error("it is not a share; write it like 0.1 or \"10%\"")]
    NotShare,
    #[error(transparent)]
    Unit(#[from] UnitError),
}

/// A `rule` is held as JSON, with its quotes.
#[derive(Debug, thiserror::Error)]
pub(crate) enum AlertError {
    #[error("rule {rule} needs it; add it")]
    MissingKey { rule: String },
    #[error("rule {rule} has no such setting; it takes {keys}")]
    UnknownKey { rule: String, keys: String },
    #[error("{cause}")]
    UnreadableAmount { cause: String },
    #[error("make it longer than zero")]
    ZeroDuration,
    #[error("it is negative; give zero or more")]
    Negative,
    #[error("give more than zero")]
    Zero,
    #[error("above: give exactly one of above and below; a band takes two alerts")]
    NotOneLimit,
    #[error("agg: give one aggregate")]
    SeveralAggregates,
    #[error("clear: give it in the same unit as the limit")]
    ClearUnit,
    #[error("clear: {clear} is beyond the limit of {limit}; give a level on the safe side of it")]
    ClearBeyondLimit { clear: f64, limit: f64 },
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SavedQueryError {
    #[error("sql: give exactly one of sql, series and search")]
    NotOneQuery,
    #[error("parameters.{name}: use letters, digits and underscores, and not the name format")]
    ParameterName { name: String },
    #[error("parameters.{name}: its default is a text, a number or a boolean")]
    ParameterDefault { name: String },
    #[error("parameters: {key} uses ${name}, which is not there; {remedy}")]
    UnknownParameter {
        key: String,
        name: String,
        remedy: String,
    },
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PolicyError {
    #[error("allow: the policy does nothing; add allow = [\"read\"], or deny")]
    NoRights,
    #[error(
        "select: it is empty; name datasets, a project or an entity, or leave it out for everything"
    )]
    EmptyScope,
}
