//! BUFR: reports from stations, each a list of keys and values.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use weir_model::time::Nanos;

use super::handle::Handle;
use super::{instant, messages};
use crate::model::{Inventory, Variable};
use crate::read::{FileError, unit};

const MISSING: f64 = -1e100;
const CLOCK: [&str; 6] = ["year", "month", "day", "hour", "minute", "second"];
const CONTEXT: [&str; 6] = [
    "latitude",
    "longitude",
    "pressure",
    "blockNumber",
    "stationNumber",
    "ensembleMemberNumber",
];
/// What names a station that has no WMO number, best first.
const NAMES: [&str; 9] = [
    "aircraftRegistrationNumberOrOtherIdentification",
    "aircraftFlightNumber",
    "shipOrMobileLandStationIdentifier",
    "stationOrSiteName",
    "longStationName",
    "shortStationName",
    "wigosLocalIdentifierCharacter",
    "marineObservingPlatformIdentifier",
    "buoyOrPlatformIdentifier",
];
const SATELLITE: &str = "satelliteIdentifier";
/// The categories of vertical soundings.
const SOUNDINGS: [i64; 2] = [2, 3];

pub struct Bufr(PathBuf);

/// One value, with what its report says around it.
pub struct Report<'a> {
    /// The variable's index among those asked for.
    pub variable: usize,
    pub value: f64,
    pub time: Option<Nanos>,
    pub lon: f64,
    pub lat: f64,
    pub station: String,
    /// Many of a satellite's reports share an instant.
    pub from_satellite: bool,
    pub pressure: Option<f64>,
    /// From 1, among the values of this key in the report, or at this pressure.
    pub occurrence: usize,
    pub others: &'a HashMap<&'a str, f64>,
}

#[derive(Default)]
struct Subset<'a> {
    numbers: Vec<(&'a str, f64)>,
    names: HashMap<&'a str, String>,
}

/// The name in a key such as `#2#airTemperature`. Headers and attributes have none.
fn element(key: &str) -> Option<&str> {
    key.strip_prefix('#')?
        .split_once('#')
        .map(|(_, name)| name)
        .filter(|name| !name.contains("->"))
}

/// ecCodes multiplies by a power of ten, and so gives 283.40000000000003 for 283.4.
fn tidy(value: f64) -> f64 {
    if value == MISSING {
        f64::NAN
    } else {
        format!("{value:.13e}").parse().unwrap_or(value)
    }
}

fn subsets<'a>(
    message: &Handle,
    keys: &'a [String],
    wanted: &[&str],
) -> Result<Vec<Subset<'a>>, FileError> {
    let compressed = message.integer("compressedData")? == 1;
    let count = if compressed {
        message.integer("numberOfSubsets")?
    } else {
        1
    };
    let mut subsets: Vec<Subset> = (0..count).map(|_| Subset::default()).collect();
    for key in keys {
        if key == "subsetNumber" && !compressed {
            subsets.push(Subset::default());
        }
        let Some(name) = element(key) else { continue };
        // A compressed message has one value for each subset, or one for all.
        let from = if compressed { 0 } else { subsets.len() - 1 };
        let is_needed = |names: &[&str]| names.contains(&name);
        if NAMES.contains(&name) {
            let texts = message.texts(key).unwrap_or_default();
            for (subset, text) in subsets[from..].iter_mut().zip(texts.iter().cycle()) {
                let text = text.trim();
                let is_missing =
                    matches!(text, "" | "MISSING" | "2147483647") || text.contains('\u{fffd}');
                if !is_missing {
                    subset.names.entry(name).or_insert_with(|| text.to_owned());
                }
            }
        } else if name == SATELLITE || is_needed(&CLOCK) || is_needed(&CONTEXT) || is_needed(wanted)
        {
            let values = message.numbers(key)?;
            for (subset, value) in subsets[from..].iter_mut().zip(values.iter().cycle()) {
                subset.numbers.push((name, tidy(*value)));
            }
        }
    }
    Ok(subsets)
}

impl Subset<'_> {
    fn reports(&self, variables: &[String], is_sounding: bool, each: &mut dyn FnMut(Report)) {
        // What has not yet been said is taken from later in the report.
        let mut known: HashMap<&str, f64> = self
            .numbers
            .iter()
            .rev()
            .copied()
            .filter(|(_, value)| !value.is_nan())
            .collect();
        let mut occurrences = HashMap::default();
        for &(name, value) in &self.numbers {
            if !value.is_nan() || !(CLOCK.contains(&name) || CONTEXT[..2].contains(&name)) {
                known.insert(name, value);
            }
            let Some(variable) = variables.iter().position(|wanted| wanted == name) else {
                continue;
            };
            let get = |name| known.get(name).copied().filter(|value| !value.is_nan());
            let lon = get("longitude").unwrap_or(f64::NAN);
            let lat = get("latitude").unwrap_or(f64::NAN);
            let clock = CLOCK.map(|name| get(name).map(|part| part as i64));
            // `None` where the report gives no time, and `Some(None)` where it gives an impossible one.
            let has_hour = clock[..4].iter().all(Option::is_some);
            let time = has_hour.then(|| instant(clock.map(|part| part.unwrap_or(0))));
            let numbered = get("blockNumber")
                .zip(get("stationNumber"))
                .map(|(block, station)| format!("{block:02}{station:03}"));
            let named =
                numbered.or_else(|| NAMES.iter().find_map(|name| self.names.get(name).cloned()));
            let satellite = match named {
                Some(_) => None,
                None => get(SATELLITE).map(|number| format!("satellite {number}")),
            };
            let from_satellite = satellite.is_some();
            let station = named
                .or(satellite)
                .unwrap_or_else(|| format!("{lat},{lon}"));
            let pressure = if is_sounding && !from_satellite {
                get("pressure")
            } else {
                None
            };
            let occurrence = occurrences
                .entry((variable, time, pressure.map(f64::to_bits)))
                .or_insert(0);
            *occurrence += 1;
            each(Report {
                variable,
                value,
                time: time.flatten(),
                lon,
                lat,
                station,
                from_satellite,
                pressure,
                occurrence: *occurrence,
                others: &known,
            });
        }
    }
}

impl Bufr {
    pub fn new(path: &Path) -> Bufr {
        Bufr(path.to_owned())
    }

    fn each_message(
        &self,
        mut each: impl FnMut(&Handle, &[String]) -> Result<(), FileError>,
    ) -> Result<(), FileError> {
        messages::scan(&self.0, b"BUFR", |offset, message| {
            let mut message = Handle::new(message)?;
            message
                .set_integer("unpack", 1)
                .map_err(|cause| FileError::CannotUnpack {
                    offset,
                    cause: Box::new(cause),
                })?;
            each(&message, &message.keys()).map_err(FileError::into_damage)
        })
    }

    /// The variables have no planes.
    pub fn survey(&self) -> Result<Inventory, FileError> {
        let mut units = std::collections::BTreeMap::new();
        self.each_message(|message, keys| {
            for (key, name) in keys.iter().filter_map(|key| Some((key, element(key)?))) {
                if !units.contains_key(name) {
                    units.insert(
                        name.to_owned(),
                        message.text(&format!("{key}->units")).unwrap_or_default(),
                    );
                }
            }
            Ok(())
        })?;
        let numeric = units
            .into_iter()
            .filter(|(_, written)| written != "CCITT IA5");
        let variables = numeric.map(|(name, written)| Variable {
            name,
            unit: unit(&written),
            ..Variable::default()
        });
        Ok(Inventory {
            variables: variables.collect(),
            ..Inventory::default()
        })
    }

    /// `others` are the further keys that each report should know.
    pub fn reports(
        &self,
        variables: &[String],
        others: &[String],
        each: &mut dyn FnMut(Report),
    ) -> Result<(), FileError> {
        let wanted: Vec<&str> = variables.iter().chain(others).map(String::as_str).collect();
        self.each_message(|message, keys| {
            let is_sounding = SOUNDINGS.contains(&message.integer("dataCategory")?);
            for subset in subsets(message, keys, &wanted)? {
                subset.reports(variables, is_sounding, each);
            }
            Ok(())
        })
    }
}
