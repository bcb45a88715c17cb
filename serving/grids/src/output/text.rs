//! JSON and CSV.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use weir_query::put_cell;

use super::{indexes, plain};
use crate::request::Answer;

struct Nested<'a> {
    shape: &'a [usize],
    values: &'a [f64],
}

impl Serialize for Nested<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some((length, shape)) = self.shape.split_first() else {
            return self.values[0].serialize(serializer);
        };
        serializer.collect_seq(
            self.values
                .chunks(self.values.len() / length)
                .map(|values| Nested { shape, values }),
        )
    }
}

#[derive(Serialize)]
struct Document<'a> {
    name: &'a str,
    unit: Option<&'a str>,
    crs: &'a str,
    dims: Vec<&'a str>,
    shape: &'a [usize],
    coords: Map<String, Value>,
    values: Nested<'a>,
}

pub fn json(answer: &Answer) -> serde_json::Result<Vec<u8>> {
    let coordinates = answer.coordinates();
    let (dims, shape): (_, Vec<usize>) = coordinates
        .iter()
        .map(|(name, all)| (*name, all.len()))
        .unzip();
    serde_json::to_vec(&Document {
        name: &answer.name,
        unit: answer.unit.as_deref(),
        crs: answer.crs(),
        dims,
        shape: &shape,
        coords: coordinates
            .into_iter()
            .map(|(name, all)| (name.to_owned(), all.into()))
            .collect(),
        values: Nested {
            shape: &shape,
            values: &answer.values,
        },
    })
}

pub fn csv(answer: &Answer) -> Vec<u8> {
    let cell = |text: &str| {
        let mut cell = Vec::new();
        put_cell(&mut cell, text);
        cell.push(b',');
        cell
    };
    let coordinates = answer.coordinates();
    let mut out: Vec<u8> = coordinates
        .iter()
        .flat_map(|(name, _)| cell(name))
        .collect();
    put_cell(&mut out, &answer.name);
    out.push(b'\n');
    let cells = coordinates
        .iter()
        .map(|(_, all)| all.iter().map(|value| cell(&plain(value))).collect());
    let cells: Vec<Vec<Vec<u8>>> = cells.collect();
    let shape: Vec<usize> = cells.iter().map(Vec::len).collect();
    for (offset, value) in answer.values.iter().enumerate() {
        for (cells, at) in cells.iter().zip(indexes(offset, &shape)) {
            out.extend(&cells[at]);
        }
        if !value.is_nan() {
            out.extend(value.to_string().bytes());
        }
        out.push(b'\n');
    }
    out
}
