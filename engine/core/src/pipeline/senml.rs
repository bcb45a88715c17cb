//! SenML (RFC 8428): resolves a pack's base fields, and hands each record to the mapper.
//!
//! The base name becomes the device and the name the field. A record without a name of its own is
//! told from its neighbours only by its unit, so that names it.

use serde::Deserialize;
use serde_json::{Map, Value as Json};

use super::batch::Output;
use super::document::{Document, Node};
use super::{Envelope, Mapping, stamp};
use crate::reading::Value;
use crate::tags::MAX_KEY_BYTES;
use crate::time::{Nanos, Precision, SECOND};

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
pub(super) fn unit(name: &str) -> &str {
    if matches!(name, "%" | "/") { "1" } else { name }
}

fn check(pack: &[Record]) -> Result<(), String> {
    if let Some(key) = pack.iter().flat_map(|record| record.others.keys()).find(|key| key.ends_with('_')) {
        return Err(format!("the key {key:?} must be understood, and Weir does not know it; remove it"));
    }
    if pack
        .iter()
        .flat_map(|record| [&record.bn, &record.bu])
        .flatten()
        .any(|base| base.len() > MAX_KEY_BYTES)
    {
        return Err(format!("a base name or unit is over {MAX_KEY_BYTES} bytes long; shorten it"));
    }
    match pack.iter().filter_map(|record| record.bver).find(|version| *version > 10 && *version != 26) {
        Some(version) => Err(format!("SenML version {version} is later than Weir reads; send version 10")),
        None => Ok(()),
    }
}

pub(super) fn decode(payload: &[u8], mapping: &Mapping, envelope: &Envelope, out: &mut Output) {
    for pack in serde_json::Deserializer::from_slice(payload).into_iter::<Vec<Record>>() {
        let pack =
            pack.map_err(|fault| format!("this is not a SenML pack ({fault}); send an array of records"));
        match pack.and_then(|pack| check(&pack).map(|()| pack)) {
            Ok(pack) => map_pack(pack, payload, mapping, envelope, out),
            Err(reason) => out.reject_message(mapping.dataset.as_deref().unwrap_or(""), reason, payload),
        }
    }
}

fn map_pack(pack: Vec<Record>, text: &[u8], mapping: &Mapping, envelope: &Envelope, out: &mut Output) {
    let nanos = |seconds: Option<f64>| {
        seconds.map_or(0, |seconds| {
            stamp::decimal_count(&seconds.to_string(), Precision::SECONDS).unwrap_or(Nanos::MAX)
        })
    };
    let (mut bn, mut bt, mut bu, mut bv, mut bs) = (None, None, None, None, None);
    for record in pack {
        (bn, bt, bu, bv, bs) =
            (record.bn.or(bn), record.bt.or(bt), record.bu.or(bu), record.bv.or(bv), record.bs.or(bs));
        let based =
            |own: Option<f64>, base: Option<f64>| own.map(|own| Value::Float(own + base.unwrap_or(-0.0)));
        let value = based(record.v, bv)
            .or(record.vb.map(Value::Boolean))
            .or(record.vs.or(record.vd).map(|text| Value::Text(text.into())));
        let sum = based(record.s, bs);
        if value.is_none() && sum.is_none() {
            continue;
        }
        let unit = record.u.or(bu.clone());
        let field = record
            .n
            .clone()
            .filter(|name| !name.is_empty())
            .or(unit.clone())
            .unwrap_or_else(|| "value".to_owned());
        let unit = unit.map(|name| self::unit(&name).to_owned());
        let name = format!("{}{}", bn.as_deref().unwrap_or(""), record.n.as_deref().unwrap_or(""));
        let mut document = Document::record();
        let texts = [
            ("bn", bn.clone()),
            ("n", record.n),
            ("name", Some(name)),
            ("sum_field", Some(format!("{field}_sum"))),
            ("field", Some(field)),
        ];
        let texts = texts
            .into_iter()
            .chain([("u", unit.filter(|_| record.v.is_some()))])
            .map(|(key, text)| (key, text.map(|text| Node::Text(text.into()))));
        for (key, node) in texts.chain([("v", value.map(Node::Typed)), ("s", sum.map(Node::Typed))]) {
            node.into_iter().for_each(|node| document.push_member(key.into(), node));
        }
        let time = nanos(bt).saturating_add(nanos(record.t));
        document.time = (time != 0)
            .then(|| if time < ABSOLUTE_FROM { envelope.arrival().saturating_add(time) } else { time });
        mapping.map(&mut document, envelope, text, out);
    }
}
