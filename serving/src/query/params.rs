//! The parameters of a request, and those of a series query checked into a [`Query`].

use std::sync::LazyLock;

use utoipa::IntoParams;
use utoipa::openapi::path::ParameterIn;
use weir_core::registry::Filter;
use weir_core::suggest::remedy;
use weir_core::time::{Every, Precision, Zone, parse_instant, parse_zone};
use weir_core::unit::Unit;

use super::aggregate::{Aggregate, Figure};
use super::fill::Fill;
use super::profile::Key;
use super::select::Selector;
use crate::error::{Error, Result};

/// The pairs of a query string.
pub struct Params(Vec<(String, String)>);

impl Params {
    pub fn new(query: Option<&str>) -> Params {
        Params(form_urlencoded::parse(query.unwrap_or("").as_bytes()).into_owned().collect())
    }

    pub fn from_pairs(pairs: Vec<(String, String)>) -> Params {
        Params(pairs)
    }

    pub fn pairs(&self) -> &[(String, String)] {
        &self.0
    }

    pub(crate) fn format(&self) -> Result<Format> {
        let formats = [
            ("json", Format::Json),
            ("csv", Format::Csv),
            ("arrow", Format::Arrow),
            ("parquet", Format::Parquet),
        ];
        Ok(self.choice("format", &formats)?.unwrap_or_default())
    }

    /// Refuses a parameter that is not among `known`, where `tag.KEY` and `dim.NAME` stand for any of their kind.
    pub fn only(self, known: &[&str]) -> Result<Params> {
        let is_known = |name: &str| {
            let is_of = |any: &&str| name.len() > 4 && name.starts_with(&any[..4]) && known.contains(any);
            known.contains(&name) || ["tag.KEY", "dim.NAME"].iter().any(is_of)
        };
        match self.0.iter().find(|(name, _)| !is_known(name)) {
            Some((name, _)) => Err(Error::Invalid(format!(
                "unknown parameter {name:?}; {}",
                remedy(name, known.iter().copied())
            ))),
            None => Ok(self),
        }
    }

    pub fn all(&self, name: &str) -> Vec<String> {
        self.0.iter().filter(|pair| pair.0 == name).map(|pair| pair.1.clone()).collect()
    }

    /// All the values of a parameter that is repeated or comma-separated.
    pub(crate) fn list(&self, name: &str) -> Vec<String> {
        let mut items: Vec<String> = Vec::new();
        for item in self.all(name).iter().flat_map(|value| value.split(',')).map(str::trim) {
            if !item.is_empty() && !items.iter().any(|seen| seen == item) {
                items.push(item.to_owned());
            }
        }
        items
    }

    /// A parameter that may be given once. An empty value is the same as none.
    pub fn one<T>(&self, name: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>> {
        let mut values = self.0.iter().filter(|pair| pair.0 == name && !pair.1.is_empty());
        match (values.next(), values.next()) {
            (value, None) => value
                .map(|pair| parse(&pair.1))
                .transpose()
                .map_err(|fault| Error::Invalid(format!("{name}: {fault}"))),
            _ => Err(Error::Invalid(format!("{name} is given twice; give it once"))),
        }
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        self.one(name, |text| Ok(text.to_owned()))
    }

    pub fn number(&self, name: &str, range: std::ops::RangeInclusive<usize>) -> Result<Option<usize>> {
        let wrong =
            |text: &str| format!("{text:?} is not a whole number from {} to {}", range.start(), range.end());
        self.one(name, |text| {
            text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| wrong(text))
        })
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let unknown = |text: &str| {
            format!("{text:?} is not known; {}", remedy(text, choices.iter().map(|choice| choice.0)))
        };
        self.one(name, |text| {
            choices.iter().find(|choice| choice.0 == text).map(|choice| choice.1).ok_or_else(|| unknown(text))
        })
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self
            .choice(name, &[("true", true), ("1", true), ("false", false), ("0", false)])?
            .unwrap_or(false))
    }

    pub fn filter(&self) -> Filter {
        let mut filter = Filter { fields: self.all("field"), ..Filter::default() };
        for (key, value) in
            self.0.iter().filter_map(|(name, value)| Some((name.strip_prefix("tag.")?, value)))
        {
            filter.tags.entry(key.to_owned()).or_default().push(value.clone());
        }
        filter
    }
}

/// These two describe the parameters to OpenAPI, and are the list that unknown ones are refused by.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "only the description is used")]
pub(crate) struct SelectionParams {
    /// Repeat for any-of. By default, every dataset.
    dataset: Option<Vec<String>>,
    /// Repeat for any-of. By default, every field.
    field: Option<Vec<String>>,
    /// Selects by the tag KEY. Repeat for any-of. An empty value selects series without the tag.
    #[param(rename = "tag.KEY")]
    tag: Option<Vec<String>>,
    /// An entity, with all that is part of it. Repeat for any-of.
    entity: Option<Vec<String>>,
    /// `feeds` also takes in what feeds the entities.
    follow: Option<String>,
    /// A class of points. Repeat for any-of.
    class: Option<Vec<String>>,
    /// A point, by its name or an earlier one. Repeat for any-of.
    point: Option<Vec<String>>,
    /// west,south,east,north in degrees.
    bbox: Option<String>,
    /// The unit to convert to.
    unit: Option<String>,
    /// `s`, `ms`, `us` or `ns` gives times as integers.
    epoch: Option<String>,
    /// `json`, or one long table as `csv`, `arrow` or `parquet`.
    format: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "only the description is used")]
pub(crate) struct SeriesParams {
    /// RFC 3339, a date in `tz`, or `now-6h`. By default, the first reading.
    from: Option<String>,
    /// The end, which is not included. By default, just after the last reading.
    to: Option<String>,
    /// The width of a bucket: `15m`, `1h`, `1d`, `1w`, `1mo`, `1y`.
    every: Option<String>,
    /// The zone of buckets and dates. By default the dataset's, or else UTC.
    tz: Option<String>,
    /// Comma-separated: count, sum, min, max, mean, stddev, first, last, a percentile such as p95,
    /// time_mean, integral, consumption, balance, hdd or cdd.
    agg: Option<String>,
    /// The base temperature of hdd and cdd, in the unit shown.
    base: Option<f64>,
    /// Groups by `hour`, `weekday` or `day_type` (comma-separated) in place of time.
    profile: Option<String>,
    /// Comma-separated `tag.KEY` and `entity.TYPE`, or `all` for one group per field.
    by: Option<String>,
    /// Divides totals by an attribute of the entity, such as `area_m2`.
    per: Option<String>,
    /// `null`, `previous` or `linear`.
    fill: Option<String>,
    /// Thins raw readings for a chart, keeping each pixel's extremes.
    max_points: Option<usize>,
    /// Reads a view in place of a selection. `from`, `to` and `tag.KEY` then choose among its buckets.
    view: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Format {
    #[default]
    Json,
    Csv,
    Arrow,
    Parquet,
}

#[derive(Debug, Default)]
pub(crate) struct Query {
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
    pub profile: Vec<Key>,
    /// The tags that groups keep. `None` leaves each series alone.
    pub by: Option<Vec<String>>,
    /// The types of entity that groups are split by.
    pub by_entity: Vec<String>,
    pub per: Option<String>,
    pub unit: Option<Unit>,
    pub fill: Fill,
    pub max_points: Option<usize>,
    pub epoch: Option<Precision>,
    pub format: Format,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Purpose {
    #[default]
    Answer,
    /// It is kept current, so a `from` that moves with the clock moves by whole buckets.
    Standing,
    /// A rule chooses its own ranges, so the plan has none.
    Alert,
}

pub(crate) fn names<P: IntoParams>() -> impl Iterator<Item = String> {
    P::into_params(|| Some(ParameterIn::Query)).into_iter().map(|parameter| parameter.name)
}

impl Query {
    pub fn series(params: Params) -> Result<Query> {
        static KNOWN: LazyLock<Vec<String>> =
            LazyLock::new(|| names::<SelectionParams>().chain(names::<SeriesParams>()).collect());
        Query::parse(params, &KNOWN)
    }

    /// What chooses among the buckets of a view, and says how they are written.
    pub fn of_view(params: Params) -> Result<Query> {
        Query::parse(params, &["view", "from", "to", "tag.KEY", "epoch", "format"].map(str::to_owned))
    }

    pub fn latest(params: Params) -> Result<Query> {
        static KNOWN: LazyLock<Vec<String>> = LazyLock::new(|| names::<SelectionParams>().collect());
        Query::parse(params, &KNOWN)
    }

    fn parse(params: Params, known: &[String]) -> Result<Query> {
        let params = params.only(&known.iter().map(String::as_str).collect::<Vec<_>>())?;
        let instant =
            |name| params.one(name, |text| parse_instant(text, Zone::UTC, 0).map(|_| text.to_owned()));
        let aggregate =
            |name: String| Aggregate::parse(&name).map(|aggregate| (name, aggregate)).map_err(Error::Invalid);
        let (by_entity, by): (Vec<_>, Vec<_>) =
            params.list("by").into_iter().partition(|by| by.starts_with("entity."));
        let query = Query {
            datasets: params.all("dataset"),
            filter: params.filter(),
            from: instant("from")?,
            to: instant("to")?,
            every: params.one("every", Every::parse)?,
            zone: params.one("tz", parse_zone)?,
            aggregates: params.list("agg").into_iter().map(aggregate).collect::<Result<_>>()?,
            base: params.one("base", |text| {
                let number = text.parse().ok().filter(|base: &f64| base.is_finite());
                number.ok_or_else(|| format!("{text:?} is not a number; write it like 15.5"))
            })?,
            profile: params.list("profile").iter().map(|name| Key::parse(name)).collect::<Result<_>>()?,
            by: groups(&by)?.or((!by_entity.is_empty()).then(Vec::new)),
            by_entity: by_entity.iter().map(|by| by["entity.".len()..].to_owned()).collect(),
            per: params.text("per")?.map(|per| if per == "m2" { "area_m2".to_owned() } else { per }),
            selector: Selector::parse(&params)?,
            unit: params.one("unit", Unit::parse)?,
            fill: params
                .choice(
                    "fill",
                    &[("null", Fill::Null), ("previous", Fill::Previous), ("linear", Fill::Linear)],
                )?
                .unwrap_or_default(),
            max_points: params.number("max_points", 2..=10_000_000)?,
            epoch: params.one("epoch", Precision::parse)?,
            format: params.format()?,
            purpose: Purpose::Answer,
        };
        query.fault().map_or(Ok(query), |fault| Err(Error::Invalid(fault)))
    }

    /// What is wrong with parameters that are each right alone.
    fn fault(&self) -> Option<String> {
        let (filled, profiled) = (self.fill != Fill::Null, !self.profile.is_empty());
        let for_buckets = [
            ("every", self.every.is_some()),
            ("by", self.by.is_some()),
            ("fill", filled),
            ("profile", profiled),
        ];
        let degree_days =
            self.asks(|aggregate| matches!(aggregate, Aggregate::Curve(Figure::Hdd | Figure::Cdd)));
        Some(match for_buckets.iter().find(|(_, given)| *given) {
            Some((name, _)) if self.aggregates.is_empty() => {
                format!("{name} needs an aggregate; add one, such as agg=mean")
            }
            _ if self.max_points.is_some() && !self.aggregates.is_empty() => {
                "max_points thins raw readings; leave out agg, or choose a wider every".to_owned()
            }
            _ if profiled && (self.every.is_some() || filled) => {
                "a profile has its own buckets; leave out every and fill".to_owned()
            }
            _ if profiled && self.asks_balance() => "a balance has no profile; use every".to_owned(),
            _ if self.per.is_some() && !self.asks(Aggregate::is_total) => {
                "per divides totals; add agg=consumption, integral, sum or balance".to_owned()
            }
            _ if self.per.is_some() && self.by_entity.is_empty() && self.selector.entities.len() != 1 => {
                "per needs the entity to divide by; give one entity, or by=entity.TYPE".to_owned()
            }
            _ if self.selector.follow_feeds
                && self.selector.entities.is_empty()
                && self.by_entity.is_empty() =>
            {
                "follow starts from an entity; add entity, or by=entity.TYPE".to_owned()
            }
            _ if degree_days && self.base.is_none() => {
                "hdd and cdd need a base temperature; add one, such as base=15.5".to_owned()
            }
            _ if !degree_days && self.base.is_some() => {
                "base is for degree days; add agg=hdd or cdd".to_owned()
            }
            _ => return None,
        })
    }

    pub fn asks(&self, for_one: impl Fn(Aggregate) -> bool) -> bool {
        self.aggregates.iter().any(|(_, aggregate)| for_one(*aggregate))
    }

    pub fn asks_balance(&self) -> bool {
        self.asks(|aggregate| aggregate == Aggregate::Curve(Figure::Balance))
    }

    pub fn asks_curve(&self) -> bool {
        self.asks(Aggregate::is_curve)
    }
}

fn groups(by: &[String]) -> Result<Option<Vec<String>>> {
    let key = |item: &String| match item.strip_prefix("tag.") {
        Some(key) if !key.is_empty() => Ok(key.to_owned()),
        _ => Err(Error::Invalid(format!(
            "by: {item:?} is not a grouping; write tag.{item} or entity.{item}, or all on its own"
        ))),
    };
    match by {
        [] => Ok(None),
        [only] if only == "all" => Ok(Some(Vec::new())),
        _ => by.iter().map(key).collect::<Result<_>>().map(Some),
    }
}
