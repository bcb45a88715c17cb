//! A NetCDF variable's description, and what its attributes make of the numbers that it stores.

use std::collections::BTreeMap;

use netcdf::AttributeValue;
use netcdf::types::{FloatType, IntType, NcVariableType};

pub enum Attribute {
    Text(String),
    Integers(Vec<f64>),
    Singles(Vec<f64>),
    Doubles(Vec<f64>),
}

#[derive(Default)]
pub struct Attributes(BTreeMap<String, Attribute>);

pub struct Array {
    /// With its groups.
    pub path: String,
    pub dimensions: Vec<(String, usize)>,
    pub kind: NcVariableType,
    pub attributes: Attributes,
}

/// The decimal that a writer meant by a number in single precision: 0.01, not 0.009999999776.
pub fn as_written(single: f64) -> f64 {
    (single as f32).to_string().parse().unwrap_or(single)
}

impl Attributes {
    pub fn of<'a>(all: impl Iterator<Item = netcdf::Attribute<'a>>) -> Attributes {
        use AttributeValue::*;
        fn widen<T: Into<f64>>(values: impl IntoIterator<Item = T>) -> Vec<f64> {
            values.into_iter().map(Into::into).collect()
        }
        let read = |attribute: netcdf::Attribute| {
            let value = match attribute.value().ok()? {
                Str(text) => Attribute::Text(text),
                Strs(texts) => Attribute::Text(texts.join(" ")),
                Float(value) => Attribute::Singles(widen([value])),
                Floats(values) => Attribute::Singles(widen(values)),
                Double(value) => Attribute::Doubles(vec![value]),
                Doubles(values) => Attribute::Doubles(values),
                Uchars(values) => Attribute::Integers(widen(values)),
                Schars(values) => Attribute::Integers(widen(values)),
                Ushorts(values) => Attribute::Integers(widen(values)),
                Shorts(values) => Attribute::Integers(widen(values)),
                Uints(values) => Attribute::Integers(widen(values)),
                Ints(values) => Attribute::Integers(widen(values)),
                Ulonglongs(values) => {
                    Attribute::Integers(values.iter().map(|value| *value as f64).collect())
                }
                Longlongs(values) => {
                    Attribute::Integers(values.iter().map(|value| *value as f64).collect())
                }
                integer => Attribute::Integers(vec![integer.try_into().ok()?]),
            };
            Some((attribute.name().to_owned(), value))
        };
        Attributes(all.filter_map(read).collect())
    }

    /// Empty if there is none.
    pub fn text(&self, name: &str) -> &str {
        match self.0.get(name) {
            Some(Attribute::Text(text)) => text.trim_matches([' ', '\0']),
            _ => "",
        }
    }

    fn numbers(&self, name: &str) -> &[f64] {
        match self.0.get(name) {
            Some(Attribute::Integers(all) | Attribute::Singles(all) | Attribute::Doubles(all)) => {
                all
            }
            _ => &[],
        }
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        let first = self.numbers(name).first().copied();
        if let Some(Attribute::Singles(_)) = self.0.get(name) {
            first.map(as_written)
        } else {
            first
        }
    }
}

impl Array {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn text(&self, attribute: &str) -> &str {
        self.attributes.text(attribute)
    }

    pub fn is_numeric(&self) -> bool {
        matches!(self.kind, NcVariableType::Int(_) | NcVariableType::Float(_))
    }

    pub fn is_single(&self) -> bool {
        self.kind == NcVariableType::Float(FloatType::F32)
    }

    /// What the library fills in where nothing was written. Bytes have no number to spare for it.
    fn default_fill(&self) -> Option<f64> {
        Some(match self.kind {
            NcVariableType::Float(_) => 9.969_209_968_386_869e36,
            NcVariableType::Int(IntType::I16) => -32_767.0,
            NcVariableType::Int(IntType::U16) => 65_535.0,
            NcVariableType::Int(IntType::I32) => -2_147_483_647.0,
            NcVariableType::Int(IntType::U32) => 4_294_967_295.0,
            _ => return None,
        })
    }

    pub fn unpack(&self, values: &mut [f64]) {
        let attributes = &self.attributes;
        let scale = attributes.number("scale_factor");
        let offset = attributes.number("add_offset");
        let is_integer = matches!(self.kind, NcVariableType::Int(_));
        let is_packed = is_integer && scale.or(offset).is_some();
        let unsigned = is_integer && self.text("_Unsigned").eq_ignore_ascii_case("true");
        let wrap = if unsigned {
            256f64.powi(self.kind.size() as i32)
        } else {
            0.0
        };
        let stored = |number: &f64| match *number {
            number if self.is_single() => f64::from(number as f32),
            number if number < 0.0 => number + wrap,
            number => number,
        };
        let mut fills: Vec<f64> = ["_FillValue", "missing_value"]
            .iter()
            .flat_map(|name| attributes.numbers(name))
            .map(stored)
            .collect();
        let uses_default = attributes.numbers("_FillValue").is_empty() && !is_packed && !unsigned;
        if uses_default && let Some(fill) = self.default_fill() {
            fills.push(fill);
        }
        // Producers leave the range of a word of flags behind when they add a bit.
        let has_range = attributes.numbers("flag_masks").is_empty();
        let mut of_stored = [f64::MIN, f64::MAX];
        let mut of_unpacked = [f64::MIN, f64::MAX];
        for (end, name, at) in [
            (0, "valid_range", 0),
            (1, "valid_range", 1),
            (0, "valid_min", 0),
            (1, "valid_max", 0),
        ] {
            let limit = match attributes.numbers(name).get(at) {
                Some(limit) if has_range => limit,
                _ => continue,
            };
            let is_float = matches!(
                attributes.0.get(name),
                Some(Attribute::Singles(_) | Attribute::Doubles(_))
            );
            if is_packed && is_float {
                of_unpacked[end] = limit + limit.abs() * [-1e-6, 1e-6][end];
            } else {
                of_stored[end] = stored(limit);
            }
        }
        let scale = scale.unwrap_or(1.0);
        let offset = offset.unwrap_or(0.0);
        for value in values {
            let number = if *value < 0.0 { *value + wrap } else { *value };
            let unpacked = number * scale + offset;
            let valid = (of_stored[0]..=of_stored[1]).contains(&number)
                && (of_unpacked[0]..=of_unpacked[1]).contains(&unpacked);
            *value = if valid && !fills.contains(&number) {
                unpacked
            } else {
                f64::NAN
            };
        }
    }
}
