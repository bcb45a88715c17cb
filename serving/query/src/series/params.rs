//! The one list of the parameters that a series query takes.

use utoipa::IntoParams;

/// These two describe the parameters to OpenAPI, and are the list that unknown ones are refused by.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "only the description is used")]
pub struct SelectionParams {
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
    /// A class of points, with its subclasses. Repeat for any-of.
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
pub struct SeriesParams {
    /// RFC 3339, a date in `tz`, or `now-6h`. By default, the first reading.
    from: Option<String>,
    /// The end, which is not included. By default, just after the last reading.
    to: Option<String>,
    /// The width of a bucket: `15m`, `1h`, `1d`, `1w`, `1mo`, `1y`.
    every: Option<String>,
    /// The zone of buckets and dates. By default the dataset's, or else UTC.
    tz: Option<String>,
    /// Comma-separated: count, sum, min, max, mean, stddev, first, last, a percentile such as p95,
    /// time_mean, integral, consumption, balance, peak, hours, starts, hdd or cdd.
    agg: Option<String>,
    /// The base temperature of hdd and cdd, in the unit shown.
    base: Option<f64>,
    /// The time over which a peak is the mean rate. By default 30m.
    window: Option<String>,
    /// Groups by `hour`, `weekday` or `day_type` (comma-separated) in place of time.
    profile: Option<String>,
    /// Comma-separated `tag.KEY`, `entity.TYPE` and `class`, or `all` for one group per field.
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
