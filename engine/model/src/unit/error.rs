//! A unit that cannot be read, or converted to another.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnitError {
    #[error("the unit is empty; name one, or leave the key out")]
    Empty,
    #[error("{name:?} could be US or imperial gallons; write [gal_us] or [gal_br]")]
    AmbiguousGallons { name: String },
    #[error("{from} and {to} measure different things, so neither converts to the other")]
    Incompatible { from: String, to: String },
    #[error(
        "{name:?} is not a unit that Weir can convert; use a UCUM code or a common spelling such as m3, L/s, kWh or degC"
    )]
    Unknown { name: String },
}
