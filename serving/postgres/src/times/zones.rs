//! Zones as PostgreSQL reads them. An offset in a zone's name has POSIX's sign, so `UTC+1` and
//! `+01:00` are an hour *west* of Greenwich. Everywhere else in Weir they are east.

use weir_model::time::{TimeError, Zone, parse_zone};

use crate::{Error, Result, State};

/// Minutes east of UTC, with what PostgreSQL calls them. Abbreviations whose offset has changed are left out.
const ABBREVIATIONS: [(i32, &str); 26] = [
    (-600, "HST"),
    (-540, "AKST"),
    (-480, "PST AKDT"),
    (-420, "MST PDT"),
    (-360, "CST MDT"),
    (-300, "EST CDT"),
    (-240, "AST EDT"),
    (-210, "NST"),
    (-180, "ADT BRT"),
    (-150, "NDT"),
    (0, "UTC UT UCT GMT Z ZULU WET"),
    (60, "CET MET MEZ BST WAT"),
    (120, "CEST MEST MESZ EET SAST IST"),
    (180, "EEST EAT IDT"),
    (300, "PKT"),
    (345, "NPT"),
    (420, "ICT"),
    (480, "HKT AWST PHT MYT"),
    (540, "JST KST"),
    (570, "ACST"),
    (600, "AEST"),
    (630, "ACDT"),
    (660, "AEDT"),
    (720, "NZST"),
    (765, "CHAST"),
    (780, "NZDT"),
];

/// Reads the zone of `date_trunc`, `time_bucket` or `AT TIME ZONE`, where `CET` has no summer time.
pub fn named(name: &str) -> Result<Zone, TimeError> {
    abbreviated(name).map_or_else(|| spelled_out(name), Ok)
}

pub(super) fn of_argument(name: &str) -> Result<Zone> {
    named(name).map_err(|error| Error::new(State::BadValue, error.to_string()))
}

pub(super) fn abbreviated(name: &str) -> Option<Zone> {
    let (minutes, _) = ABBREVIATIONS.iter().find(|(_, names)| {
        names
            .split(' ')
            .any(|known| known.eq_ignore_ascii_case(name))
    })?;
    east(*minutes)
}

fn spelled_out(name: &str) -> Result<Zone, TimeError> {
    let zone = parse_zone(name)?;
    let Some(minutes_west) = zone.minutes_east() else {
        return Ok(zone);
    };
    // PostgreSQL refuses `-0500` and `UTC 1`, and whoever writes them does not mean POSIX's sign.
    let has_long_number = name
        .split(|letter: char| !letter.is_ascii_digit())
        .any(|digits| digits.len() > 2);
    if has_long_number || !name.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(not_posix(name));
    }
    east(-minutes_west).ok_or_else(|| not_posix(name))
}

/// Reads the setting `TimeZone`, where a bare number alone counts hours to the east.
pub fn setting(value: &str) -> Result<Zone, TimeError> {
    let Ok(hours) = value.parse::<f64>() else {
        return spelled_out(value);
    };
    let minutes = hours * 60.0;
    if minutes.fract() != 0.0 {
        return Err(not_posix(value));
    }
    east(minutes as i32).ok_or_else(|| not_posix(value))
}

/// The name that PostgreSQL and its drivers take for this zone.
pub fn posix_name(zone: Zone) -> String {
    match zone.minutes_east().and_then(|minutes| Zone::east(-minutes)) {
        Some(mirrored) => format!("GMT{mirrored}"),
        None => zone.name().to_owned(),
    }
}

/// Whole hours get their IANA name, which every driver knows.
fn east(minutes: i32) -> Option<Zone> {
    let fixed = Zone::east(minutes)?;
    if minutes == 0 || minutes % 60 != 0 {
        return Some(fixed);
    }
    Some(parse_zone(&format!("Etc/GMT{:+}", -minutes / 60)).unwrap_or(fixed))
}

fn not_posix(text: &str) -> TimeError {
    TimeError::NotPosixOffset {
        text: text.to_owned(),
    }
}
