//! Conversions are exact where they can be, and refused where they mean nothing.

use weir_model::unit::{Unit, conversion};

fn convert(value: f64, from: &str, to: &str) -> f64 {
    conversion(from, to)
        .unwrap()
        .map_or(value, |conversion| conversion.apply(value))
}

#[test]
fn decimal_conversions_are_exact() {
    for (value, from, to, expected) in [
        (41_200.0, "L", "m3", 41.2),
        (2.0, "L/s", "m³/h", 7.2),
        (1500.0, "Wh", "kWh", 1.5),
        (1.0, "kW.h", "MJ", 3.6),
        (212.0, "°F", "Cel", 100.0),
        (-40.0, "degC", "[degF]", -40.0),
        (0.0, "°C", "K", 273.15),
        (1013.0, "hPa", "bar", 1.013),
        (1.0, "[gal_us]", "L", 3.785411784),
        (36.0, "km/h", "m s-1", 10.0),
        (50.0, "%", "1", 0.5),
        (3.0, "mg/L", "g/m3", 3.0),
        (7.0, "pulses", "pulses", 7.0),
    ] {
        assert_eq!(convert(value, from, to), expected, "{value} {from} in {to}");
    }
    assert!((convert(100.0, "cfm", "L/s") - 47.194_744_32).abs() < 1e-9);
    assert!((convert(1.0, "psi", "kPa") - 6.894_757).abs() < 1e-6);
    assert!((convert(1.0, "inH₂O", "Pa") - 249.088_91).abs() < 1e-6);
}

#[test]
fn what_cannot_be_converted_is_refused() {
    assert!(
        conversion("kW", "kWh")
            .unwrap_err()
            .to_string()
            .contains("different things")
    );
    assert!(
        conversion("pulses", "L")
            .unwrap_err()
            .to_string()
            .contains("\"pulses\"")
    );
    for gallons in ["gallon", "Gal", "gal/min"] {
        assert!(
            Unit::parse(gallons)
                .unwrap_err()
                .to_string()
                .contains("US or imperial")
        );
    }
}
