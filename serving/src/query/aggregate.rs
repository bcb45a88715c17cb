//! The aggregates, and the columns that they fill.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use weir_core::curve::Flags;
use weir_core::suggest::remedy;
use weir_core::summary::Stats;
use weir_core::summary::percentile;
use weir_core::time::{Nanos, rfc3339};

use super::curves::Pooled;
use super::gather::Gathered;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Aggregate {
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
pub(crate) enum Figure {
    TimeMean,
    Integral,
    Consumption,
    Hdd,
    Cdd,
    /// A meter's consumption, less that of its direct sub-meters.
    Balance,
}

const NAMES: [(&str, Aggregate); 16] = [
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
];

/// One aggregate for every bucket.
#[derive(Clone, Debug)]
pub(crate) enum Column {
    Times(Vec<Nanos>),
    Counts(Vec<u64>),
    /// NaN stands for null.
    Numbers(Vec<f64>),
    Texts(Vec<Option<Arc<str>>>),
    Flags(Vec<Flags>),
}

impl Column {
    pub fn len(&self) -> usize {
        match self {
            Column::Times(cells) => cells.len(),
            Column::Counts(cells) => cells.len(),
            Column::Numbers(cells) => cells.len(),
            Column::Texts(cells) => cells.len(),
            Column::Flags(cells) => cells.len(),
        }
    }

    pub fn pick(&self, rows: &[usize]) -> Column {
        fn of<T: Clone>(cells: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().map(|row| cells[*row].clone()).collect()
        }
        match self {
            Column::Times(cells) => Column::Times(of(cells, rows)),
            Column::Counts(cells) => Column::Counts(of(cells, rows)),
            Column::Numbers(cells) => Column::Numbers(of(cells, rows)),
            Column::Texts(cells) => Column::Texts(of(cells, rows)),
            Column::Flags(cells) => Column::Flags(of(cells, rows)),
        }
    }

    pub fn hash_cell(&self, row: usize, hasher: &mut impl Hasher) {
        match self {
            Column::Times(cells) => cells[row].hash(hasher),
            Column::Counts(cells) => cells[row].hash(hasher),
            Column::Numbers(cells) => cells[row].to_bits().hash(hasher),
            Column::Texts(cells) => cells[row].hash(hasher),
            Column::Flags(cells) => cells[row].hash(hasher),
        }
    }

    pub fn json(&self, row: usize) -> serde_json::Value {
        match self {
            Column::Times(cells) => rfc3339(cells[row]).into(),
            Column::Counts(cells) => cells[row].into(),
            Column::Numbers(cells) => cells[row].into(),
            Column::Texts(cells) => cells[row].as_deref().into(),
            Column::Flags(cells) => cells[row].names().collect(),
        }
    }

    pub(super) fn append(&mut self, more: Column) {
        match (self, more) {
            (Column::Counts(cells), Column::Counts(more)) => cells.extend(more),
            (Column::Numbers(cells), Column::Numbers(more)) => cells.extend(more),
            (Column::Texts(cells), Column::Texts(more)) => cells.extend(more),
            (Column::Flags(cells), Column::Flags(more)) => cells.extend(more),
            _ => unreachable!("an aggregate of one group has one type"),
        }
    }
}

impl Aggregate {
    pub fn parse(name: &str) -> Result<Aggregate, String> {
        let percent = name
            .strip_prefix('p')
            .and_then(|percent| percent.parse().ok())
            .filter(|percent| (0.0..=100.0).contains(percent));
        let named = NAMES.iter().find(|known| known.0 == name).map(|known| known.1);
        named.or(percent.map(Aggregate::Percentile)).ok_or_else(|| {
            let meant = if matches!(name, "avg" | "average") { "mean" } else { name };
            format!("agg: {name:?} is not an aggregate; {}", remedy(meant, NAMES.iter().map(|known| known.0)))
        })
    }

    pub fn takes_text(self) -> bool {
        matches!(self, Aggregate::Count | Aggregate::First | Aggregate::Last)
    }

    /// Whether it adds amounts up, so that a sub-meter could count twice.
    pub fn is_total(self) -> bool {
        matches!(
            self,
            Aggregate::Sum | Aggregate::Curve(Figure::Consumption | Figure::Integral | Figure::Balance)
        )
    }

    pub fn is_curve(self) -> bool {
        matches!(self, Aggregate::Curve(_))
    }

    /// `factor` turns a curve's figure into the unit shown.
    pub(super) fn column(
        self,
        text: bool,
        gathered: &mut [Gathered],
        pooled: &[Pooled],
        factor: f64,
    ) -> Column {
        match self {
            Aggregate::Count => Column::Counts(gathered.iter().map(|bucket| bucket.stats.count).collect()),
            Aggregate::Curve(figure) => {
                Column::Numbers(pooled.iter().map(|bucket| bucket.figure(figure) * factor).collect())
            }
            Aggregate::First | Aggregate::Last if text => {
                let end = usize::from(self == Aggregate::Last);
                Column::Texts(gathered.iter().map(|bucket| bucket.texts[end].clone()).collect())
            }
            _ if text => Column::Numbers(vec![f64::NAN; gathered.len()]),
            _ => Column::Numbers(gathered.iter_mut().map(|bucket| self.of(bucket)).collect()),
        }
    }

    #[inline]
    fn of(self, bucket: &mut Gathered) -> f64 {
        let Stats { count, sum, m2, min, max, first, last } = bucket.stats;
        match self {
            _ if count == 0 => f64::NAN,
            Aggregate::Count | Aggregate::Curve(_) => unreachable!("these have columns of their own"),
            Aggregate::Sum => sum,
            Aggregate::Min => min,
            Aggregate::Max => max,
            // Rounding in the sum must not put the mean of equal values beside them.
            Aggregate::Mean => (sum / count as f64).max(min).min(max),
            Aggregate::Stddev if count == 1 => f64::NAN,
            Aggregate::Stddev if min == max => 0.0,
            Aggregate::Stddev => (m2 / (count - 1) as f64).sqrt(),
            Aggregate::First => first.value,
            Aggregate::Last => last.value,
            Aggregate::Percentile(percent) => percentile(&mut bucket.values, percent).unwrap_or(f64::NAN),
        }
    }
}
