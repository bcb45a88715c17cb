//! A series query, whose parameters are right alone and together.

use std::sync::LazyLock;

use weir_model::registry::Filter;
use weir_model::time::{Every, Precision, Zone, parse_instant, parse_zone};
use weir_model::unit::Unit;

use super::aggregate::{Aggregate, Figure};
use super::fill::Fill;
use super::params::{SelectionParams, SeriesParams};
use super::profile::Key;
use super::select::Selector;
use crate::error::{Error, Result};
use crate::output::{self, Format, Output, Spool};
use crate::params::{Params, ValueError, names};

/// What is wrong with parameters that are each right alone.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
enum CombinationError {
    #[error("{parameter} needs an aggregate; add one, such as agg=mean")]
    NeedsAggregate { parameter: &'static str },
    #[error("max_points thins raw readings; leave out agg, or choose a wider every")]
    ThinnedAggregate,
    #[error("a profile has its own buckets; leave out every and fill")]
    ProfileWithBuckets,
    #[error("a balance has no profile; use every")]
    ProfileOfBalance,
    #[error("per divides totals; add agg=consumption, integral, sum or balance")]
    PerWithoutTotal,
    #[error("per needs the entity to divide by; give one entity, or by=entity.TYPE")]
    PerWithoutEntity,
    #[error("follow starts from an entity; add entity, or by=entity.TYPE")]
    FollowWithoutEntity,
    #[error("hdd and cdd need a base temperature; add one, such as base=15.5")]
    NeedsBase,
    #[error("base is for degree days; add agg=hdd or cdd")]
    UnusedBase,
    #[error("window is for a peak; add agg=peak")]
    UnusedWindow,
    #[error("a peak has no profile; use every")]
    ProfileOfPeak,
}

const FILLS: [(&str, Fill); 3] = [
    ("null", Fill::Null),
    ("previous", Fill::Previous),
    ("linear", Fill::Linear),
];

#[derive(Debug, Default)]
pub struct Query {
    pub datasets: Vec<String>,
    pub filter: Filter,
    pub selector: Selector,
    /// As they were written, since a date means another instant in each dataset's zone.
    pub from: Option<String>,
    pub to: Option<String>,
    pub every: Option<Every>,
    pub zone: Option<Zone>,
    pub aggregates: Vec<(String, Aggregate)>,
    pub base: Option<f64>,
    pub window: Option<Every>,
    pub profile: Vec<Key>,
    /// The tags that groups keep. `None` leaves each series alone.
    pub by: Option<Vec<String>>,
    /// The types of entity that groups are split by.
    pub by_entity: Vec<String>,
    pub by_class: bool,
    pub per: Option<String>,
    pub unit: Option<Unit>,
    pub fill: Fill,
    pub max_points: Option<usize>,
    pub epoch: Option<Precision>,
    pub format: Format,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Purpose {
    #[default]
    Answer,
    /// It is kept current.
    ContinuousQuery,
    /// A rule chooses its own ranges, so the plan has none.
    Alert,
}

impl Query {
    pub fn series(params: Params) -> Result<Query> {
        static KNOWN: LazyLock<Vec<String>> = LazyLock::new(|| {
            names::<SelectionParams>()
                .chain(names::<SeriesParams>())
                .collect()
        });
        Query::parse(params, &KNOWN)
    }

    /// What chooses among the buckets of a view, and says how they are written.
    pub fn of_view(params: Params) -> Result<Query> {
        Query::parse(
            params,
            &["view", "from", "to", "tag.KEY", "epoch", "format"].map(str::to_owned),
        )
    }

    pub fn latest(params: Params) -> Result<Query> {
        static KNOWN: LazyLock<Vec<String>> =
            LazyLock::new(|| names::<SelectionParams>().collect());
        Query::parse(params, &KNOWN)
    }

    fn parse(params: Params, known: &[String]) -> Result<Query> {
        let params = params.only(&known.iter().map(String::as_str).collect::<Vec<_>>())?;
        let instant = |name| {
            params.one(name, |text| {
                parse_instant(text, Zone::UTC, 0).map(|_| text.to_owned())
            })
        };
        let aggregate = |name: String| {
            Aggregate::parse(&name)
                .map(|aggregate| (name, aggregate))
                .map_err(Error::invalid)
        };
        let (by_entity, mut by): (Vec<_>, Vec<_>) = params
            .list("by")
            .into_iter()
            .partition(|by| by.starts_with("entity."));
        let by_class = by.iter().any(|by| by == "class");
        by.retain(|by| by != "class");
        let query = Query {
            datasets: params.all("dataset"),
            filter: params.filter(),
            from: instant("from")?,
            to: instant("to")?,
            every: params.one("every", Every::parse)?,
            zone: params.one("tz", parse_zone)?,
            aggregates: params
                .list("agg")
                .into_iter()
                .map(aggregate)
                .collect::<Result<_>>()?,
            base: params.one("base", finite_number)?,
            profile: params
                .list("profile")
                .iter()
                .map(|name| Key::parse(name))
                .collect::<Result<_>>()?,
            by: match tag_groups(&by)? {
                None if by_class || !by_entity.is_empty() => Some(Vec::new()),
                tags => tags,
            },
            by_entity: by_entity
                .iter()
                .map(|by| by["entity.".len()..].to_owned())
                .collect(),
            by_class,
            window: params.one("window", Every::parse)?,
            per: params.text("per")?.map(|per| {
                if per == "m2" {
                    "area_m2".to_owned()
                } else {
                    per
                }
            }),
            selector: Selector::parse(&params)?,
            unit: params.one("unit", Unit::parse)?,
            fill: params.choice("fill", &FILLS)?.unwrap_or_default(),
            max_points: params.number("max_points", 2..=10_000_000)?,
            epoch: params.one("epoch", Precision::parse)?,
            format: params.format()?,
            purpose: Purpose::Answer,
        };
        query.check().map_err(Error::invalid)?;
        Ok(query)
    }

    fn check(&self) -> Result<(), CombinationError> {
        let filled = self.fill != Fill::Null;
        let profiled = !self.profile.is_empty();
        let for_buckets = [
            ("every", self.every.is_some()),
            ("by", self.by.is_some()),
            ("fill", filled),
            ("profile", profiled),
        ];
        if self.aggregates.is_empty() {
            for (parameter, given) in for_buckets {
                if given {
                    return Err(CombinationError::NeedsAggregate { parameter });
                }
            }
        } else if self.max_points.is_some() {
            return Err(CombinationError::ThinnedAggregate);
        }
        if profiled && (self.every.is_some() || filled) {
            return Err(CombinationError::ProfileWithBuckets);
        }
        if profiled && self.asks_balance() {
            return Err(CombinationError::ProfileOfBalance);
        }
        if profiled && self.asks_peak() {
            return Err(CombinationError::ProfileOfPeak);
        }
        if self.window.is_some() && !self.asks_peak() {
            return Err(CombinationError::UnusedWindow);
        }
        if self.per.is_some() && !self.asks(Aggregate::is_total) {
            return Err(CombinationError::PerWithoutTotal);
        }
        let entities = self.selector.entities.len();
        if self.per.is_some() && self.by_entity.is_empty() && entities != 1 {
            return Err(CombinationError::PerWithoutEntity);
        }
        if self.selector.follow_feeds && self.by_entity.is_empty() && entities == 0 {
            return Err(CombinationError::FollowWithoutEntity);
        }
        let degree_days =
            self.asks(|aggregate| matches!(aggregate, Aggregate::Curve(Figure::Hdd | Figure::Cdd)));
        match (degree_days, self.base) {
            (true, None) => Err(CombinationError::NeedsBase),
            (false, Some(_)) => Err(CombinationError::UnusedBase),
            _ => Ok(()),
        }
    }

    /// What writes an answer in the format that is asked for.
    pub fn output<'a>(&self, spool: &'a mut Spool) -> Box<dyn Output + 'a> {
        output::for_format(self.format, self.epoch, spool)
    }

    /// The tag that names a group's entity of one type.
    pub(super) fn entity_tag(&self, kind: &str) -> String {
        if self.by.iter().flatten().any(|tag| tag == kind) {
            return format!("entity.{kind}");
        }
        kind.to_owned()
    }

    pub fn asks(&self, for_one: impl Fn(Aggregate) -> bool) -> bool {
        self.aggregates
            .iter()
            .any(|(_, aggregate)| for_one(*aggregate))
    }

    pub fn asks_balance(&self) -> bool {
        self.asks(|aggregate| aggregate == Aggregate::Curve(Figure::Balance))
    }

    pub fn asks_peak(&self) -> bool {
        self.asks(|aggregate| aggregate == Aggregate::Curve(Figure::Peak))
    }

    pub fn asks_states(&self) -> bool {
        self.asks(Aggregate::is_of_state)
    }

    pub fn asks_curve(&self) -> bool {
        self.asks(Aggregate::is_curve)
    }
}

fn finite_number(text: &str) -> Result<f64, ValueError> {
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(number),
        _ => Err(ValueError::NotNumber {
            text: text.to_owned(),
        }),
    }
}

/// The tags that `by` keeps. `None` if it names none and is not `all`.
fn tag_groups(by: &[String]) -> Result<Option<Vec<String>>> {
    let key = |item: &String| match item.strip_prefix("tag.") {
        Some(key) if !key.is_empty() => Ok(key.to_owned()),
        _ => Err(Error::Invalid(format!(
            "by: {item:?} is not a grouping; write tag.{item} or entity.{item}, or class, or all on its own"
        ))),
    };
    match by {
        [] => Ok(None),
        [only] if only == "all" => Ok(Some(Vec::new())),
        _ => by.iter().map(key).collect::<Result<_>>().map(Some),
    }
}
