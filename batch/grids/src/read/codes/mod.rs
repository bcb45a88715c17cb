//! The WMO's formats, through ecCodes.

mod bufr;
mod grib;
mod handle;
mod messages;

pub use bufr::{Bufr, Report};
pub use grib::Grib;

use weir_model::time::Nanos;

/// From a year, a month, a day, an hour, a minute and a second.
fn instant([year, month, day, hour, minute, second]: [i64; 6]) -> Option<Nanos> {
    let date = chrono::NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32)?;
    let clock = chrono::TimeDelta::try_seconds((hour * 60 + minute) * 60 + second)?;
    date.and_hms_opt(0, 0, 0)?
        .checked_add_signed(clock)?
        .and_utc()
        .timestamp_nanos_opt()
}
