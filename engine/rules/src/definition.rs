//! A source's rules as users write them. [`Mapping`](crate::Mapping) is what they compile to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::grid::GridRule;
use crate::schema::SchemaRule;
use crate::shorthand::{one_or_many, short_map, short_option};
use weir_model::reading::ValueType;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Line,
    #[default]
    Json,
    #[serde(alias = "tsv")]
    Csv,
    /// Any workbook.
    #[serde(alias = "xls", alias = "xlsb", alias = "ods")]
    Xlsx,
    Parquet,
    Xml,
    /// In Confluent's framing.
    Avro,
    /// Bare with a descriptor, or in Confluent's framing.
    Protobuf,
    /// Sparkplug B.
    Sparkplug,
    /// Australia's interval meter data.
    #[serde(alias = "nem13")]
    Nem12,
    /// EnergyPlus weather.
    Epw,
    /// The XML of the Energy Services Provider Interface.
    #[serde(alias = "espi")]
    GreenButton,
    Senml,
    #[serde(alias = "telegraf_json")]
    Telegraf,
    /// Either version.
    Chirpstack,
    #[serde(rename = "chirpstack_v3", alias = "chirpstack3")]
    ChirpstackV3,
    #[serde(rename = "chirpstack_v4", alias = "chirpstack4")]
    ChirpstackV4,
    /// The Things Stack.
    #[serde(alias = "ttn", alias = "things_stack")]
    Tts,
    Udmi,
    /// The result of a SQL statement, as Weir writes it.
    Sql,
    /// NetCDF, HDF5, GRIB, BUFR or GeoTIFF.
    Grid,
}

impl Format {
    /// Whether it is rows and columns. A source for one such format reads the others too.
    #[inline]
    pub fn is_table(self) -> bool {
        matches!(self, Format::Csv | Format::Xlsx | Format::Parquet)
    }

    /// Whether it is a published standard whose records say their own times, series and units.
    #[inline]
    pub fn is_standard(self) -> bool {
        matches!(self, Format::Nem12 | Format::Epw | Format::GreenButton)
    }

    #[inline]
    pub fn is_json(self) -> bool {
        !self.is_table()
            && !self.is_standard()
            && !matches!(
                self,
                Format::Line
                    | Format::Xml
                    | Format::Avro
                    | Format::Protobuf
                    | Format::Grid
                    | Format::Sparkplug
            )
    }
}

/// How a source's messages become readings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    /// Where the readings go. Line protocol may leave it out, and the measurement is the dataset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dataset: Option<String>,
    #[serde(default)]
    pub format: Format,
    /// The unit of line protocol's timestamps: s, ms, us or ns. By default, their size tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precision: Option<String>,
    /// The character set of text that is neither UTF-8 nor marked, such as `windows-1252`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub csv: Option<CsvRule>,
    /// The name of a workbook's sheet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grid: Option<GridRule>,
    /// The type of Protobuf messages that do not name their own, with its schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub descriptor: Option<Box<SchemaRule>>,
    /// Avro or Protobuf schemas by the id in a record's frame. They win over a registry's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub schemas: BTreeMap<String, SchemaRule>,
    /// The path of an array or object, each of whose items is mapped as a message. In XML, an element's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub each: Option<String>,
    /// By path, the value or values that a message must have. Other messages are skipped.
    #[serde(default, rename = "where", skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Object)]
    pub filter: BTreeMap<String, serde_json::Value>,
    #[serde(
        default,
        deserialize_with = "short_option",
        skip_serializing_if = "Option::is_none"
    )]
    pub time: Option<TimeRule>,
    #[serde(
        default,
        deserialize_with = "short_map",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    pub tags: BTreeMap<String, TagRule>,
    /// The field `*` takes every other value under its path. With no fields, that is the default.
    #[serde(
        default,
        deserialize_with = "short_map",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    pub fields: BTreeMap<String, FieldRule>,
    #[serde(
        default,
        deserialize_with = "short_option",
        skip_serializing_if = "Option::is_none"
    )]
    pub quality: Option<QualityRule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clean: Vec<CleanRule>,
    /// Each has `arrived_from`, `arrived_to` or both, and the keys that it overrides in that time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>)]
    pub periods: Vec<serde_json::Map<String, serde_json::Value>>,
}

/// What is worked out from each file unless it is given here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CsvRule {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<char>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decimal: Option<char>,
    /// The line of the header, from 1; or 0 for a file without one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header_row: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TimeRule {
    /// One path, or several: the parts of a time, or alternatives.
    #[serde(default, with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub from: Vec<String>,
    /// Where an item's interval ends: a path, or a table's column or columns.
    #[serde(default, with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub to: Vec<String>,
    /// `rfc3339` (the default), `epoch_s`, `epoch_ms`, `epoch_us`, `epoch_ns`, `dmy`, `mdy`, `ymd`,
    /// `excel` or a strftime pattern.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// The zone of times that name no offset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    /// The year of dates that name none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub year: Option<i32>,
    /// The path of the offset from UTC, for messages that carry it apart from their times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset_from: Option<String>,
    /// The time of a message that has none at `from`. By default, such a message is rejected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Fallback>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fallback {
    /// The broker's timestamp, or else when Weir received the message.
    Arrival,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TagRule {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// A fixed value; with `from`, the value where the message has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FieldRule {
    /// The path of the value. By default, the field's own name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The path of the field's name, for messages that carry it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Computes the value from other fields and paths.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expr: Option<String>,
    /// The first and last of a day's columns, in a table with a day per row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub across: Vec<String>,
    /// For an amount, the length of its interval: `30m`, the path of a number of seconds, or `$end` for `time.to`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration: Option<String>,
    /// Which instant of the interval the time names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stamp: Option<Stamp>,
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub value_type: Option<ValueType>,
    /// Whether a string that spells a number is that number.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub quoted: bool,
    /// The path of the unit, for messages that carry it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit_from: Option<String>,
    /// The unit of `value * scale + offset`, which is converted to the dataset's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<f64>,
    /// Replaces the source's `quality` for this field.
    #[serde(
        default,
        deserialize_with = "short_option",
        skip_serializing_if = "Option::is_none"
    )]
    pub quality: Option<QualityRule>,
}

/// With no list given, the words `bad` and `estimated` mean themselves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct QualityRule {
    pub from: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>)]
    pub bad: Vec<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>)]
    pub estimated: Vec<serde_json::Value>,
    /// If given, a status in no list is bad.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>)]
    pub good: Vec<serde_json::Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stamp {
    Start,
    Middle,
    End,
}

/// Tests on one field, one tag, or with neither on every field; and what to do with a value that fails.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CleanRule {
    /// What reports call it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    /// Values that stand for no reading, as the message spells them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Object>)]
    pub missing: Vec<serde_json::Value>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
    /// A regular expression that the whole value must match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    /// An expression that must hold, such as `supply >= ret`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// The field must be defined in the dataset, or the tag's value be among its `tag_values`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub known: bool,
    /// Within a file, the value must not come again. With no field or tag, the time must not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unique: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub value: Option<serde_json::Value>,
    /// Replaces from the same series in the same file. With no test, it fills empty values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fill: Option<Fill>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = CleanAction)]
pub enum Action {
    Reject,
    Flag,
    Clamp,
    Replace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fill {
    Previous,
    #[serde(alias = "minimum")]
    Min,
    #[serde(alias = "maximum")]
    Max,
    Mean,
}
