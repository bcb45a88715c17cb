//! The aggregates, and how each fills a column.

use weir_catalog::Kind;
use weir_model::suggest::remedy;
use weir_model::summary::{Measure, Stats, percentile};

use super::gather::Gathered;
use super::groups::SeriesGroup;
use super::pooled::Pooled;
use crate::output::Column;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("agg: {name:?} is not an aggregate; {remedy}")]
pub(super) struct UnknownAggregate {
    name: String,
    remedy: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aggregate {
    Count,
    Sum,
    Min,
    Max,
    Mean,
    Stddev,
    First,
    Last,
    /// From 0 to 100.
    Percentile(f64),
    Curve(Figure),
}

/// An aggregate of the curve between readings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figure {
    TimeMean,
    Integral,
    Consumption,
    Hdd,
    Cdd,
    /// A meter's consumption, less that of its direct sub-meters.
    Balance,
    /// The highest mean rate over a window.
    Peak,
    /// For how long a state was on.
    Hours,
    /// How often a state came on.
    Starts,
}

const NAMES: [(&str, Aggregate); 19] = [
    ("count", Aggregate::Count),
    ("sum", Aggregate::Sum),
    ("min", Aggregate::Min),
    ("max", Aggregate::Max),
    ("mean", Aggregate::Mean),
    ("stddev", Aggregate::Stddev),
    ("first", Aggregate::First),
    ("last", Aggregate::Last),
    ("median", Aggregate::Percentile(50.0)),
    ("p95", Aggregate::Percentile(95.0)),
    ("time_mean", Aggregate::Curve(Figure::TimeMean)),
    ("integral", Aggregate::Curve(Figure::Integral)),
    ("consumption", Aggregate::Curve(Figure::Consumption)),
    ("hdd", Aggregate::Curve(Figure::Hdd)),
    ("cdd", Aggregate::Curve(Figure::Cdd)),
    ("balance", Aggregate::Curve(Figure::Balance)),
    ("peak", Aggregate::Curve(Figure::Peak)),
    ("hours", Aggregate::Curve(Figure::Hours)),
    ("starts", Aggregate::Curve(Figure::Starts)),
];

impl Aggregate {
    pub(super) fn parse(name: &str) -> Result<Aggregate, UnknownAggregate> {
        if let Some((_, aggregate)) = NAMES.iter().find(|known| known.0 == name) {
            return Ok(*aggregate);
        }
        if let Some(digits) = name.strip_prefix('p')
            && let Ok(percent) = digits.parse::<f64>()
            && (0.0..=100.0).contains(&percent)
        {
            return Ok(Aggregate::Percentile(percent));
        }
        let meant = if matches!(name, "avg" | "average") {
            "mean"
        } else {
            name
        };
        Err(UnknownAggregate {
            name: name.to_owned(),
            remedy: remedy(meant, NAMES.iter().map(|known| known.0)),
        })
    }

    pub fn takes_text(self) -> bool {
        matches!(self, Aggregate::Count | Aggregate::First | Aggregate::Last)
    }

    /// Whether it adds amounts up, so that a sub-meter could count twice.
    pub fn is_total(self) -> bool {
        matches!(
            self,
            Aggregate::Sum
                | Aggregate::Curve(
                    Figure::Consumption | Figure::Integral | Figure::Balance | Figure::Peak
                )
        )
    }

    pub fn is_of_state(self) -> bool {
        matches!(self, Aggregate::Curve(Figure::Hours | Figure::Starts))
    }

    pub fn is_curve(self) -> bool {
        matches!(self, Aggregate::Curve(_))
    }

    /// Which figure it is, if it is exact for integers.
    pub(super) fn measure(self) -> Option<Measure> {
        match self {
            Aggregate::Sum => Some(Measure::Sum),
            Aggregate::Min => Some(Measure::Min),
            Aggregate::Max => Some(Measure::Max),
            Aggregate::First => Some(Measure::First),
            Aggregate::Last => Some(Measure::Last),
            _ => None,
        }
    }

    /// `factor` turns a curve's figure into the unit shown.
    pub(super) fn column(
        self,
        group: &SeriesGroup,
        gathered: &mut [Gathered],
        pooled: &[Pooled],
        factor: f64,
    ) -> Column {
        let text = group.text;
        match self {
            Aggregate::Count => Column::Counts(
                gathered
                    .iter()
                    .map(|bucket| bucket.figures.stats.count)
                    .collect(),
            ),
            Aggregate::Curve(figure) => Column::Numbers(
                pooled
                    .iter()
                    .map(|bucket| bucket.figure(figure, group.kind) * factor)
                    .collect(),
            ),
            Aggregate::First | Aggregate::Last if text => {
                let text = |bucket: &Gathered| bucket.figures.text(self.measure()?);
                Column::Texts(gathered.iter().map(text).collect())
            }
            _ if text => Column::Numbers(vec![f64::NAN; gathered.len()]),
            Aggregate::Mean if group.kind == Kind::Direction => {
                let mean = |bucket: &Gathered| bucket.heading.degrees() / group.units.degrees;
                Column::Numbers(gathered.iter().map(mean).collect())
            }
            _ => {
                let numbers = gathered.iter_mut().map(|bucket| self.of(bucket)).collect();
                let large = |bucket: &Gathered| bucket.figures.large(self.measure()?);
                let is_divided = self.is_total() && group.per != 1.0;
                if is_divided || gathered.iter().all(|bucket| large(bucket).is_none()) {
                    return Column::Numbers(numbers);
                }
                let rounded = |bucket: &Gathered| {
                    large(bucket).filter(|exact| exact.unsigned_abs() > 1 << 53)
                };
                Column::Large(numbers, gathered.iter().map(rounded).collect())
            }
        }
    }

    #[inline]
    fn of(self, bucket: &mut Gathered) -> f64 {
        let Stats {
            count,
            m2,
            min,
            max,
            ..
        } = bucket.figures.stats;
        let figure = |measure| bucket.figures.float(measure);
        match self {
            _ if count == 0 => f64::NAN,
            // Rounding in the sum must not put the mean of equal values beside them.
            Aggregate::Mean => (figure(Measure::Sum) / count as f64).max(min).min(max),
            Aggregate::Stddev if count == 1 => f64::NAN,
            Aggregate::Stddev if min == max => 0.0,
            Aggregate::Stddev => (m2 / (count - 1) as f64).sqrt(),
            Aggregate::Percentile(percent) => {
                percentile(&mut bucket.values, percent).unwrap_or(f64::NAN)
            }
            _ => figure(
                self.measure()
                    .expect("the others have columns of their own"),
            ),
        }
    }
}
