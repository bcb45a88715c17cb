//! SenML (RFC 8428): resolves a pack's base fields, and makes a document of each record.
//!
//! The base name becomes the device and the name the field. A record without a name of its own is
//! told from its neighbours only by its unit, so that names it.

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::document::{Document, Node};
use weir_model::reading::Value;
use weir_model::tags::MAX_KEY_BYTES;
use weir_model::time::{Nanos, Precision, SECOND};
use weir_rules::timestamp::decimal_count;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum SenmlError {
    #[error("this is not a SenML pack ({cause}); send an array of records")]
    Malformed { cause: String },
    #[error("the key {key:?} must be understood, and Weir does not know it; remove it")]
    MandatoryKey { key: String },
    #[error("a base name or unit is over {MAX_KEY_BYTES} bytes long; shorten it")]
    BaseTooLong,
    #[error("SenML version {version} is later than Weir reads; send version 10")]
    LaterVersion { version: u32 },
}

/// A time below this is counted from now.
const ABSOLUTE_FROM: Nanos = (1 << 28) * SECOND;

#[derive(Deserialize)]
struct Record {
    bn: Option<String>,
    bt: Option<f64>,
    bu: Option<String>,
    bv: Option<f64>,
    bs: Option<f64>,
    bver: Option<u32>,
    n: Option<String>,
    u: Option<String>,
    t: Option<f64>,
    v: Option<f64>,
    vs: Option<String>,
    vb: Option<bool>,
    vd: Option<String>,
    s: Option<f64>,
    #[serde(flatten)]
    others: Map<String, Json>,
}

/// SenML's percent sign is a ratio from 0 to 1.
pub fn unit(name: &str) -> &str {
    if matches!(name, "%" | "/") { "1" } else { name }
}

/// Records that have been checked.
pub(crate) struct Pack(Vec<Record>);

/// The packs of a payload, in order.
pub(crate) fn packs(payload: &[u8]) -> impl Iterator<Item = Result<Pack, SenmlError>> {
    let parsed = serde_json::Deserializer::from_slice(payload).into_iter::<Vec<Record>>();
    parsed.map(|records| match records {
        Ok(records) => Pack::check(records),
        Err(fault) => Err(SenmlError::Malformed {
            cause: fault.to_string(),
        }),
    })
}

impl Pack {
    fn check(records: Vec<Record>) -> Result<Pack, SenmlError> {
        for key in records.iter().flat_map(|record| record.others.keys()) {
            if key.ends_with('_') {
                return Err(SenmlError::MandatoryKey { key: key.clone() });
            }
        }
        let bases = records.iter().flat_map(|record| [&record.bn, &record.bu]);
        if bases.flatten().any(|base| base.len() > MAX_KEY_BYTES) {
            return Err(SenmlError::BaseTooLong);
        }
        for version in records.iter().filter_map(|record| record.bver) {
            if version > 10 && version != 26 {
                return Err(SenmlError::LaterVersion { version });
            }
        }
        Ok(Pack(records))
    }

    /// One for each record that has a value or a sum. Relative times count from `arrival`.
    pub fn documents(self, arrival: Nanos) -> impl Iterator<Item = Document<'static>> {
        let mut base = Base::default();
        self.0
            .into_iter()
            .filter_map(move |record| base.resolve(record, arrival))
    }
}

/// The base fields in force, each until a later record replaces it.
#[derive(Default)]
struct Base {
    name: Option<String>,
    time: Option<f64>,
    unit: Option<String>,
    value: Option<f64>,
    sum: Option<f64>,
}

impl Base {
    fn resolve(&mut self, record: Record, arrival: Nanos) -> Option<Document<'static>> {
        self.name = record.bn.or(self.name.take());
        self.time = record.bt.or(self.time);
        self.unit = record.bu.or(self.unit.take());
        self.value = record.bv.or(self.value);
        self.sum = record.bs.or(self.sum);
        let based = |own: Option<f64>, base: Option<f64>| {
            own.map(|own| Value::Float(own + base.unwrap_or(-0.0)))
        };
        let value = based(record.v, self.value)
            .or(record.vb.map(Value::Boolean))
            .or(record.vs.or(record.vd).map(|text| Value::Text(text.into())));
        let sum = based(record.s, self.sum);
        if value.is_none() && sum.is_none() {
            return None;
        }
        let unit_name = record.u.or(self.unit.clone());
        let own_name = record.n.as_deref().unwrap_or("");
        let field = match own_name {
            "" => unit_name.as_deref().unwrap_or("value").to_owned(),
            name => name.to_owned(),
        };
        let full_name = format!("{}{own_name}", self.name.as_deref().unwrap_or(""));
        let value_unit = match (&unit_name, record.v) {
            (Some(name), Some(_)) => Some(unit(name).to_owned()),
            _ => None,
        };
        let text =
            |text: Option<String>| -> Option<Node<'static>> { Some(Node::Text(text?.into())) };
        let members = [
            ("bn", text(self.name.clone())),
            ("n", text(record.n)),
            ("name", text(Some(full_name))),
            ("sum_field", text(Some(format!("{field}_sum")))),
            ("field", text(Some(field))),
            ("u", text(value_unit)),
            ("v", value.map(Node::Typed)),
            ("s", sum.map(Node::Typed)),
        ];
        let mut document = Document::record();
        for (key, node) in members {
            if let Some(node) = node {
                document.push_member(key.into(), node);
            }
        }
        document.time = match nanos(self.time).saturating_add(nanos(record.t)) {
            0 => None,
            time if time < ABSOLUTE_FROM => Some(arrival.saturating_add(time)),
            time => Some(time),
        };
        Some(document)
    }
}

fn nanos(seconds: Option<f64>) -> Nanos {
    let Some(seconds) = seconds else { return 0 };
    decimal_count(&seconds.to_string(), Precision::SECONDS).unwrap_or(Nanos::MAX)
}
