//! The table of units, and the grammar that combines them: `kW.h`, `m³/h`, `L/min`, `W/m2`.

use super::UnitError;

/// Powers of length, mass, time, temperature, current, angle and light.
type Dimension = [i8; 7];

/// A unit's size in base units (metre, gram, second), as `times / over`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Measure {
    pub dimension: Dimension,
    pub times: f64,
    pub over: f64,
    /// On a temperature scale, the value at which water freezes. Otherwise 0.
    pub freezing: f64,
}

const NONE: Dimension = [0; 7];
const LENGTH: Dimension = [1, 0, 0, 0, 0, 0, 0];
const AREA: Dimension = [2, 0, 0, 0, 0, 0, 0];
const VOLUME: Dimension = [3, 0, 0, 0, 0, 0, 0];
const MASS: Dimension = [0, 1, 0, 0, 0, 0, 0];
const TIME: Dimension = [0, 0, 1, 0, 0, 0, 0];
const FREQUENCY: Dimension = [0, 0, -1, 0, 0, 0, 0];
const SPEED: Dimension = [1, 0, -1, 0, 0, 0, 0];
const FLOW: Dimension = [3, 0, -1, 0, 0, 0, 0];
const FORCE: Dimension = [1, 1, -2, 0, 0, 0, 0];
const ENERGY: Dimension = [2, 1, -2, 0, 0, 0, 0];
const POWER: Dimension = [2, 1, -3, 0, 0, 0, 0];
const PRESSURE: Dimension = [-1, 1, -2, 0, 0, 0, 0];
const TEMPERATURE: Dimension = [0, 0, 0, 1, 0, 0, 0];
const CURRENT: Dimension = [0, 0, 0, 0, 1, 0, 0];
const VOLTAGE: Dimension = [2, 1, -3, 0, -1, 0, 0];
const CONDUCTANCE: Dimension = [-2, -1, 3, 0, 2, 0, 0];
const ANGLE: Dimension = [0, 0, 0, 0, 0, 1, 0];
const ILLUMINANCE: Dimension = [-2, 0, 0, 0, 0, 0, 1];

/// Spellings, dimension, `times` and `over` of the units that take a metric prefix.
const METRIC: &[(&str, Dimension, f64, f64)] = &[
    ("m", LENGTH, 1.0, 1.0),
    ("L l", VOLUME, 1.0, 1e3),
    ("g", MASS, 1.0, 1.0),
    ("s", TIME, 1.0, 1.0),
    ("Hz", FREQUENCY, 1.0, 1.0),
    ("N", FORCE, 1e3, 1.0),
    ("J", ENERGY, 1e3, 1.0),
    ("Wh", ENERGY, 3.6e6, 1.0),
    ("cal", ENERGY, 4184.0, 1.0),
    ("W", POWER, 1e3, 1.0),
    ("Pa", PRESSURE, 1e3, 1.0),
    ("bar", PRESSURE, 1e8, 1.0),
    ("A", CURRENT, 1.0, 1.0),
    ("V", VOLTAGE, 1e3, 1.0),
    ("S", CONDUCTANCE, 1.0, 1e3),
    ("lx", ILLUMINANCE, 1.0, 1.0),
];

const PREFIXES: &[(&str, f64, f64)] = &[
    ("G", 1e9, 1.0),
    ("M", 1e6, 1.0),
    ("k", 1e3, 1.0),
    ("h", 1e2, 1.0),
    ("d", 1.0, 1e1),
    ("c", 1.0, 1e2),
    ("m", 1.0, 1e3),
    ("u", 1.0, 1e6),
    ("n", 1.0, 1e9),
];

/// The same for the other units, whose spellings match in any letter case.
const PLAIN: &[(&str, Dimension, f64, f64)] = &[
    ("1 ratio", NONE, 1.0, 1.0),
    ("% percent pct %rh", NONE, 1.0, 1e2),
    ("ppm [ppm]", NONE, 1.0, 1e6),
    ("ppb [ppb]", NONE, 1.0, 1e9),
    ("metre metres meter meters", LENGTH, 1.0, 1.0),
    ("in inch inches [in_i]", LENGTH, 254.0, 1e4),
    ("ft foot feet [ft_i]", LENGTH, 3048.0, 1e4),
    ("mi mile miles [mi_i]", LENGTH, 1_609_344.0, 1e3),
    ("sqm", AREA, 1.0, 1.0),
    ("sqft [sft_i]", AREA, 9_290_304.0, 1e8),
    ("litre litres liter liters ltr", VOLUME, 1.0, 1e3),
    (
        "cubicmetre cubicmetres cubicmeter cubicmeters cbm",
        VOLUME,
        1.0,
        1.0,
    ),
    (
        "[gal_us] gal_us usgal usgallon usgallons",
        VOLUME,
        3_785_411_784.0,
        1e12,
    ),
    (
        "[gal_br] gal_br gal_uk gal_imp ukgal impgal ukgallon ukgallons imperialgallon imperialgallons",
        VOLUME,
        454_609.0,
        1e8,
    ),
    ("cf cuft [cft_i]", VOLUME, 28_316_846_592.0, 1e12),
    ("ccf hcf", VOLUME, 28_316_846_592.0, 1e10),
    ("tonne tonnes", MASS, 1e6, 1.0),
    ("lb lbs [lb_av]", MASS, 45_359_237.0, 1e5),
    ("sec second seconds", TIME, 1.0, 1.0),
    ("min minute minutes", TIME, 60.0, 1.0),
    ("h hr hour hours", TIME, 3600.0, 1.0),
    ("d day days", TIME, 86_400.0, 1.0),
    ("hz", FREQUENCY, 1.0, 1.0),
    ("rpm", FREQUENCY, 1.0, 60.0),
    ("mph", SPEED, 44_704.0, 1e5),
    ("kph kmh", SPEED, 10.0, 36.0),
    ("kn kt knot knots [kn_i]", SPEED, 1852.0, 3600.0),
    ("fpm", SPEED, 508.0, 1e5),
    ("cfm", FLOW, 28_316_846_592.0, 6e13),
    ("gpm usgpm", FLOW, 3_785_411_784.0, 6e13),
    ("lps", FLOW, 1.0, 1e3),
    ("lpm", FLOW, 1.0, 6e4),
    ("cmh", FLOW, 1.0, 3600.0),
    ("wh w-h w-hr", ENERGY, 3.6e6, 1.0),
    ("kwh kw-h kw-hr kwhr", ENERGY, 3.6e9, 1.0),
    ("btu [btu_it] [btu]", ENERGY, 105_505_585_262.0, 1e5),
    ("kbtu", ENERGY, 105_505_585_262.0, 1e2),
    ("therm therms", ENERGY, 105_505_585_262.0, 1.0),
    ("mmbtu", ENERGY, 1_055_055_852_620.0, 1.0),
    ("watt watts", POWER, 1e3, 1.0),
    ("kw", POWER, 1e6, 1.0),
    ("hpa mbar", PRESSURE, 1e5, 1.0),
    ("kpa", PRESSURE, 1e6, 1.0),
    ("atm", PRESSURE, 101_325e3, 1.0),
    ("psi [psi]", PRESSURE, 44_482_216_152_605.0, 6_451_600.0),
    (
        "inh2o inwc in/wc inwg [in_i'h2o]",
        PRESSURE,
        24_908_891.0,
        1e2,
    ),
    ("mh2o m[h2o]", PRESSURE, 9_806_650.0, 1.0),
    ("mmhg mm[hg]", PRESSURE, 133_322.0, 1.0),
    ("inhg [in_i'hg]", PRESSURE, 33_863_788.0, 1e1),
    ("amp amps", CURRENT, 1.0, 1.0),
    ("volt volts", VOLTAGE, 1e3, 1.0),
    ("deg ° degree degrees", ANGLE, 1.0, 1.0),
    ("rad", ANGLE, 180.0, std::f64::consts::PI),
    ("lux", ILLUMINANCE, 1.0, 1.0),
];

/// Spellings, `times`, `over` and the freezing point of the temperature scales.
const SCALES: &[(&str, f64, f64, f64)] = &[
    (
        "cel °c degc deg_c celsius degreesc degreescelsius c ℃",
        1.0,
        1.0,
        0.0,
    ),
    (
        "[degf] °f degf deg_f fahrenheit degreesf degreesfahrenheit f ℉",
        5.0,
        9.0,
        32.0,
    ),
    ("k kelvin degk", 1.0, 1.0, 273.15),
];

fn spelled(spellings: &str, name: &str) -> bool {
    spellings.split(' ').any(|spelling| spelling == name)
}

fn atom(name: &str) -> Option<Measure> {
    let find = |table: &[(&str, Dimension, f64, f64)], name: &str| {
        let &(_, dimension, times, over) = table.iter().find(|row| spelled(row.0, name))?;
        Some(Measure {
            dimension,
            times,
            over,
            freezing: 0.0,
        })
    };
    let prefixed = || {
        PREFIXES.iter().find_map(|&(prefix, times, over)| {
            let base = find(METRIC, name.strip_prefix(prefix)?)?;
            Some(Measure {
                times: base.times * times,
                over: base.over * over,
                ..base
            })
        })
    };
    let lower = name.to_lowercase();
    find(METRIC, name)
        .or_else(prefixed)
        .or_else(|| find(PLAIN, &lower))
        .or_else(|| {
            let &(_, times, over, freezing) = SCALES.iter().find(|row| spelled(row.0, &lower))?;
            Some(Measure {
                dimension: TEMPERATURE,
                times,
                over,
                freezing,
            })
        })
}

/// An atom with an optional power: `m3`, `s-1`.
fn term(text: &str) -> Option<(Measure, i8)> {
    if let Some(whole) = atom(text) {
        return Some((whole, 1));
    }
    let name = text.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '-');
    let power = text[name.len()..]
        .parse()
        .ok()
        .filter(|power: &i8| (-4..=4).contains(power))?;
    Some((atom(if name == "M" { "m" } else { name })?, power))
}

/// `None` for a spelling that is not known, and an error for one with several meanings.
pub(super) fn measure(name: &str) -> Result<Option<Measure>, UnitError> {
    const MOST_TERMS: usize = 6;
    let text: String = name
        .replace(" per ", "/")
        .chars()
        .filter_map(|letter| match letter {
            '^' => None,
            '²' | '₂' => Some('2'),
            '³' => Some('3'),
            'µ' | 'μ' => Some('u'),
            'º' | '˚' => Some('°'),
            '·' | '*' => Some('.'),
            other => Some(other),
        })
        .collect();
    let is_gallons =
        |part: &str| spelled("gal gals gallon gallons kgal", &part.trim().to_lowercase());
    if text.split('/').any(is_gallons) {
        return Err(UnitError::AmbiguousGallons {
            name: name.to_owned(),
        });
    }
    if let Some(whole) = atom(&text.replace(' ', "")) {
        return Ok(Some(whole));
    }
    let mut terms: Vec<(&str, i8)> = Vec::new();
    for (index, part) in text.split('/').enumerate() {
        let sign = if index == 0 { 1 } else { -1 };
        for term in part.split(['.', ' ']) {
            if !term.is_empty() {
                terms.push((term, sign));
            }
        }
    }
    if terms.is_empty() || terms.len() > MOST_TERMS {
        return Ok(None);
    }
    let mut total = Measure {
        dimension: NONE,
        times: 1.0,
        over: 1.0,
        freezing: 0.0,
    };
    for (text, sign) in terms {
        let Some((part, power)) = term(text) else {
            return Ok(None);
        };
        let power = power * sign;
        let (times, over) = if power < 0 {
            (part.over, part.times)
        } else {
            (part.times, part.over)
        };
        total.times *= times.powi(power.abs().into());
        total.over *= over.powi(power.abs().into());
        total.dimension =
            std::array::from_fn(|axis| total.dimension[axis] + part.dimension[axis] * power);
    }
    let in_range = total.times.max(total.over) < 1e100;
    Ok(in_range.then_some(total))
}
