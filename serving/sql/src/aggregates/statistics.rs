//! The arithmetic of variances, correlations and regressions.

use weir_postgres::{Error, Numeric, Result, State, Value};

#[cold]
pub(super) fn overflow() -> Error {
    Error::new(
        State::OutOfRange,
        "value out of range: overflow; cast to numeric first",
    )
}

#[inline]
pub(super) fn add_floats(one: f64, other: f64) -> Result<f64> {
    let sum = one + other;
    if sum.is_infinite() && one.is_finite() && other.is_finite() {
        return Err(overflow());
    }
    Ok(sum)
}

/// Arithmetic may give a NaN with a minus sign, which Arrow would sort first.
pub(super) fn with_plain_nan(number: f64) -> f64 {
    if number.is_nan() { f64::NAN } else { number }
}

/// The sums of x and y, and those of x², y² and xy about their means. One variable is x alone.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moments(pub [f64; 5]);

impl Moments {
    /// `before` is how many rows it has so far.
    pub fn add(&mut self, before: i64, x: f64, y: Option<f64>) -> Result<()> {
        let before = before as f64;
        let count = before + 1.0;
        // They differ only in how they round, as PostgreSQL's do.
        let share = |product: f64| match y {
            Some(_) => product * (1.0 / (count * before)),
            None => product / (count * before),
        };
        let y = y.unwrap_or(0.0);
        let [sum_x, sum_y, xx, yy, xy] = &mut self.0;
        *sum_x = add_floats(*sum_x, x)?;
        *sum_y = add_floats(*sum_y, y)?;
        if before > 0.0 {
            let off_x = x * count - *sum_x;
            let off_y = y * count - *sum_y;
            *xx += share(off_x * off_x);
            *yy += share(off_y * off_y);
            *xy += share(off_x * off_y);
        }
        for (value, squares) in [(x, xx), (y, yy)] {
            if !value.is_finite() {
                *squares = f64::NAN;
                *xy = f64::NAN;
            }
        }
        self.check()
    }

    /// Both have rows.
    pub fn merge(&mut self, count: i64, other: &Moments, other_count: i64) -> Result<()> {
        let (mine, theirs) = (count as f64, other_count as f64);
        let [off_x, off_y] = [0, 1].map(|sum| self.0[sum] / mine - other.0[sum] / theirs);
        let weight = mine * theirs / (mine + theirs);
        for (own, more) in self.0.iter_mut().zip(other.0) {
            *own = add_floats(*own, more)?;
        }
        for (own, product) in
            self.0[2..]
                .iter_mut()
                .zip([off_x * off_x, off_y * off_y, off_x * off_y])
        {
            *own += weight * product;
        }
        self.check()
    }

    fn check(&self) -> Result<()> {
        if self.0[2..].iter().any(|moment| moment.is_infinite()) {
            return Err(overflow());
        }
        Ok(())
    }
}

/// A variance, or its root.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spread {
    is_of_sample: bool,
    is_root: bool,
}

impl Spread {
    pub fn named(name: &str) -> Option<Spread> {
        let (is_of_sample, is_root) = match name {
            "stddev" | "stddev_samp" => (true, true),
            "stddev_pop" => (false, true),
            "variance" | "var_samp" | "var" | "var_sample" => (true, false),
            "var_pop" | "var_population" => (false, false),
            _ => return None,
        };
        Some(Spread {
            is_of_sample,
            is_root,
        })
    }

    fn degrees_of_freedom(self, count: i64) -> Option<i64> {
        Some(count - i64::from(self.is_of_sample)).filter(|degrees| *degrees > 0)
    }

    pub fn of_floats(self, count: i64, moments: &Moments) -> Option<f64> {
        let variance = moments.0[2] / self.degrees_of_freedom(count)? as f64;
        Some(if self.is_root {
            variance.sqrt()
        } else {
            variance
        })
    }

    pub fn of_numerics(
        self,
        count: i64,
        sum: &Numeric,
        squares: &Numeric,
    ) -> Result<Option<Numeric>> {
        let Some(degrees) = self.degrees_of_freedom(count) else {
            return Ok(None);
        };
        if !sum.is_finite() {
            return Numeric::parse("NaN").map(Some);
        }
        let count = Numeric::from(count);
        let excess = count.times(squares)?.minus(&sum.times(sum)?)?;
        if excess.is_zero() || excess.is_negative() {
            return Ok(Some(Numeric::from(0i64)));
        }
        let variance = excess.divided_by(&count.times(&Numeric::from(degrees))?)?;
        if self.is_root {
            return variance.sqrt_to_scale(variance.scale()).map(Some);
        }
        Ok(Some(variance))
    }
}

/// A function of y and x, given in that order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pair {
    Count,
    MeanX,
    MeanY,
    SquaresX,
    SquaresY,
    Products,
    PopulationCovariance,
    SampleCovariance,
    Correlation,
    Determination,
    Slope,
    Intercept,
}

impl Pair {
    pub fn named(name: &str) -> Option<Pair> {
        Some(match name {
            "regr_count" => Pair::Count,
            "regr_avgx" => Pair::MeanX,
            "regr_avgy" => Pair::MeanY,
            "regr_sxx" => Pair::SquaresX,
            "regr_syy" => Pair::SquaresY,
            "regr_sxy" => Pair::Products,
            "covar_pop" => Pair::PopulationCovariance,
            "covar_samp" | "covar" => Pair::SampleCovariance,
            "corr" => Pair::Correlation,
            "regr_r2" => Pair::Determination,
            "regr_slope" => Pair::Slope,
            "regr_intercept" => Pair::Intercept,
            _ => return None,
        })
    }

    pub fn of(self, rows: i64, moments: &Moments) -> Value {
        let [sum_x, sum_y, xx, yy, xy] = moments.0;
        let count = rows as f64;
        Value::Float(match self {
            Pair::Count => return Value::Int(rows),
            _ if rows == 0 => return Value::Null,
            Pair::MeanX => sum_x / count,
            Pair::MeanY => sum_y / count,
            Pair::SquaresX => xx,
            Pair::SquaresY => yy,
            Pair::Products => xy,
            Pair::PopulationCovariance => xy / count,
            Pair::SampleCovariance if rows == 1 => return Value::Null,
            Pair::SampleCovariance => xy / (count - 1.0),
            _ if xx == 0.0 => return Value::Null,
            Pair::Correlation if yy == 0.0 => return Value::Null,
            Pair::Correlation => xy / (xx * yy).sqrt(),
            Pair::Determination if yy == 0.0 => 1.0,
            Pair::Determination => xy * xy / (xx * yy),
            Pair::Slope => xy / xx,
            Pair::Intercept => (sum_y - sum_x * xy / xx) / count,
        })
    }
}
