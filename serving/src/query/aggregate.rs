//! The aggregates over the readings in a bucket, and the columns that they fill.

use std::sync::Arc;

use weir_core::suggest::remedy;
use weir_core::summary::Stats;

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
}

const NAMES: [(&str, Aggregate); 10] = [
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
];

/// One aggregate for every bucket.
#[derive(Debug)]
pub(crate) enum Column {
    Counts(Vec<u64>),
    /// NaN stands for null.
    Numbers(Vec<f64>),
    Texts(Vec<Option<Arc<str>>>),
}

/// What has been gathered of one bucket.
#[derive(Clone, Default)]
pub(super) struct Gathered {
    pub stats: Stats,
    /// Every value, if a percentile is asked for.
    pub values: Vec<f64>,
    /// For text, the first and last values.
    pub texts: [Option<Arc<str>>; 2],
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

    pub(super) fn column(self, text: bool) -> Column {
        match self {
            Aggregate::Count => Column::Counts(Vec::new()),
            _ if text => Column::Texts(Vec::new()),
            _ => Column::Numbers(Vec::new()),
        }
    }

    pub(super) fn finish(self, bucket: &mut Gathered, column: &mut Column) {
        let Stats { count, sum, m2, min, max, first, last } = bucket.stats;
        match column {
            Column::Counts(counts) => counts.push(count),
            Column::Texts(texts) => texts.push(
                bucket.texts[usize::from(self == Aggregate::Last)].clone().filter(|_| self.takes_text()),
            ),
            Column::Numbers(numbers) => numbers.push(match self {
                _ if count == 0 => f64::NAN,
                Aggregate::Count => count as f64,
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
                Aggregate::Percentile(percent) => percentile(&mut bucket.values, percent),
            }),
        }
    }
}

/// Exact, with linear interpolation between the two nearest ranks.
fn percentile(values: &mut [f64], percent: f64) -> f64 {
    let rank = (values.len() - 1) as f64 * percent / 100.0;
    let (_, below, above) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let next = above.iter().copied().reduce(f64::min).unwrap_or(*below);
    *below + (next - *below) * rank.fract()
}
