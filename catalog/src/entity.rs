//! An entity, as users define it: a site, building, floor, space, piece of equipment or meter.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use utoipa::ToSchema;
use weir_core::suggest::{explain, slip_for};
use weir_core::time::{Span, Zone};

use crate::field::fixed_instant;
use crate::{Holiday, Weekday};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Entity {
    /// Any word, such as `building`. `by=entity.TYPE` groups by it.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Links::is_empty")]
    pub part_of: Links,
    #[serde(default, skip_serializing_if = "Links::is_empty")]
    pub feeds: Links,
    #[serde(default, skip_serializing_if = "Links::is_empty")]
    pub submeter_of: Links,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    /// For the profiles of all that is part of it, in place of the dataset's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub working_days: Option<Vec<Weekday>>,
    /// For the same, as well as the dataset's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holidays: Vec<Holiday>,
    /// Any other key, such as `area_m2`.
    #[serde(flatten)]
    pub attributes: BTreeMap<String, Value>,
}

const KEYS: [&str; 9] = [
    "type",
    "title",
    "description",
    "part_of",
    "feeds",
    "submeter_of",
    "location",
    "working_days",
    "holidays",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    PartOf,
    Feeds,
    SubmeterOf,
}

impl Relation {
    pub const ALL: [Relation; 3] = [Relation::PartOf, Relation::Feeds, Relation::SubmeterOf];

    pub fn name(self) -> &'static str {
        ["part_of", "feeds", "submeter_of"][self as usize]
    }
}

impl Entity {
    pub fn links(&self, relation: Relation) -> &Links {
        [&self.part_of, &self.feeds, &self.submeter_of][relation as usize]
    }

    pub fn links_mut(&mut self, relation: Relation) -> &mut Links {
        match relation {
            Relation::PartOf => &mut self.part_of,
            Relation::Feeds => &mut self.feeds,
            Relation::SubmeterOf => &mut self.submeter_of,
        }
    }

    pub fn is_a(&self, kind: &str) -> bool {
        self.kind.as_ref().is_some_and(|own| same_word(own, kind))
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        check_attributes(&self.attributes, &KEYS)?;
        for (name, value) in &self.attributes {
            let remedy = match name.as_str() {
                "lat" | "lon" | "latitude" | "longitude" => "write location = { lat = 53.3, lon = -9.1 }",
                "parent" | "is_part_of" => "write part_of",
                "fed_by" | "is_fed_by" => "give the other entity feeds",
                "area_m2" if !value.is_number() => "write a number, without quotes",
                _ => continue,
            };
            return Err(format!("{name}: as it is, it would do nothing; {remedy}"));
        }
        if let Some(Location { lat, lon }) =
            self.location.filter(|at| at.lat.abs() > 90.0 || at.lon.abs() > 180.0)
        {
            return Err(format!(
                "location: {lat}, {lon} is not on Earth; give degrees, with lat within 90 and lon within 180"
            ));
        }
        self.holidays
            .iter()
            .try_for_each(|day| day.days().map(drop).map_err(|fault| format!("holidays: {fault}")))
    }
}

/// Whether two names of a type or class differ only in case and in what parts their words.
pub fn same_word(one: &str, other: &str) -> bool {
    let letters =
        |word| str::chars(word).filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase);
    letters(one).eq(letters(other))
}

/// A free attribute may not be a misspelt key, which would silently do nothing.
pub(crate) fn check_attributes(attributes: &BTreeMap<String, Value>, keys: &[&str]) -> Result<(), String> {
    let plain = |value: &Value| value.is_string() || value.is_number() || value.is_boolean();
    for (name, value) in attributes {
        if let Some(key) = slip_for(name, keys) {
            return Err(format!("{name}: unknown key {name:?}; did you mean {key:?}?"));
        }
        if !plain(value) && !value.as_array().is_some_and(|items| items.iter().all(plain)) {
            return Err(format!("{name}: an attribute is a text, a number, a boolean or a list of them"));
        }
    }
    Ok(())
}

/// In degrees, on WGS 84.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Location {
    pub lat: f64,
    pub lon: f64,
}

/// With `west` beyond `east`, it lies across the 180th meridian.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BoundingBox {
    pub west: f64,
    pub south: f64,
    pub east: f64,
    pub north: f64,
}

impl BoundingBox {
    pub fn parse(text: &str) -> Result<BoundingBox, String> {
        let numbers: Option<Vec<f64>> = text.split(',').map(|part| part.trim().parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[west, south, east, north])
                if [west, east].iter().all(|lon| lon.abs() <= 180.0)
                    && -90.0 <= south
                    && south <= north
                    && north <= 90.0 =>
            {
                Ok(BoundingBox { west, south, east, north })
            }
            _ => Err(format!(
                "{text:?} is not a box; write west,south,east,north in degrees, such as -9.1,53.2,-9,53.3"
            )),
        }
    }

    pub fn contains(self, Location { lat, lon }: Location) -> bool {
        let (east_of_west, west_of_east) = (lon >= self.west, lon <= self.east);
        let between =
            if self.west <= self.east { east_of_west && west_of_east } else { east_of_west || west_of_east };
        between && (self.south..=self.north).contains(&lat)
    }

    /// In degrees of longitude.
    pub fn width(self) -> f64 {
        self.east - self.west + if self.west > self.east { 360.0 } else { 0.0 }
    }

    pub fn meets(self, other: BoundingBox) -> bool {
        let begins_in = |a: BoundingBox, b: BoundingBox| (a.west - b.west).rem_euclid(360.0) <= b.width();
        self.south <= other.north
            && other.south <= self.north
            && (begins_in(self, other) || begins_in(other, self))
    }

    /// The least box that holds `around`, if there is one, and a location.
    pub fn grown(around: Option<BoundingBox>, Location { lat, lon }: Location) -> Option<BoundingBox> {
        let BoundingBox { west, south, east, north } =
            around.unwrap_or(BoundingBox { west: lon, south: lat, east: lon, north: lat });
        Some(BoundingBox {
            west: west.min(lon),
            south: south.min(lat),
            east: east.max(lon),
            north: north.max(lat),
        })
    }
}

/// A relation to an entity, for all time or for a while.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub entity: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The end, which is not included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
}

impl Link {
    pub fn always(entity: &str) -> Link {
        Link { entity: entity.to_owned(), from: None, to: None }
    }

    pub fn span(&self, zone: Zone) -> Result<Span, String> {
        let instant =
            |text: &Option<String>, open| text.as_ref().map_or(Ok(open), |text| fixed_instant(text, zone));
        Ok(Span { start: instant(&self.from, Span::ALL.start)?, end: instant(&self.to, Span::ALL.end)? })
    }
}

/// Written as one item or a list, where an item is a name or a [`Link`].
#[derive(Clone, Debug, Default, PartialEq, ToSchema)]
#[schema(value_type = Value)]
pub struct Links(pub Vec<Link>);

impl Links {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'de> Deserialize<'de> for Links {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Links, D::Error> {
        let link = |item: Value| match item {
            Value::String(name) => Ok(Link::always(&name)),
            Value::Object(_) => Link::deserialize(item).map_err(|fault| explain(&fault.to_string(), &[])),
            _ => Err("give an entity's name, { entity, from, to }, or a list of them".to_owned()),
        };
        let links = items(Value::deserialize(reader)?).into_iter().map(link);
        links.collect::<Result<_, _>>().map(Links).map_err(serde::de::Error::custom)
    }
}

impl Serialize for Links {
    fn serialize<S: Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
        let item = |link: &Link| match link {
            Link { entity, from: None, to: None } => entity.as_str().into(),
            dated => serde_json::json!(dated),
        };
        match &self.0.iter().map(item).collect::<Vec<Value>>()[..] {
            [name @ Value::String(_)] => name.serialize(writer),
            all => all.serialize(writer),
        }
    }
}

/// A list as it is, and anything else as a list of one.
pub(crate) fn items(value: Value) -> Vec<Value> {
    if let Value::Array(items) = value { items } else { vec![value] }
}
