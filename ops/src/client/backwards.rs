//! Warns of the registers that an answer flags as `backwards`, whose use it does not count.

use std::collections::BTreeSet;
use std::io::{BufReader, Read};

use serde::Deserialize;
use serde_json::Value;

use super::table::printable;

const FLAG: &str = "backwards";

/// The flagged fields, each as `dataset.field`.
#[derive(Default)]
pub struct Backwards(BTreeSet<String>);

#[derive(Deserialize)]
struct Answer {
    series: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    dataset: String,
    field: String,
    #[serde(default)]
    flags: Vec<Vec<String>>,
}

impl Backwards {
    pub fn in_reply(reply: &Value) -> Backwards {
        Answer::deserialize(reply)
            .map(Backwards::in_answer)
            .unwrap_or_default()
    }

    pub fn in_json(body: &mut dyn Read) -> Backwards {
        serde_json::from_reader(BufReader::new(body))
            .map(Backwards::in_answer)
            .unwrap_or_default()
    }

    fn in_answer(answer: Answer) -> Backwards {
        let mut fields = BTreeSet::new();
        for series in answer.series {
            if series.flags.iter().flatten().any(|flag| flag == FLAG) {
                fields.insert(format!("{}.{}", series.dataset, series.field));
            }
        }
        Backwards(fields)
    }

    pub fn in_csv(body: &mut dyn Read) -> Backwards {
        let mut table = csv::Reader::from_reader(body);
        let headings = table.headers().cloned().unwrap_or_default();
        let column = |name: &str| headings.iter().position(|heading| heading == name);
        let (Some(dataset), Some(field), Some(flags)) =
            (column("dataset"), column("field"), column("flags"))
        else {
            return Backwards::default();
        };
        let mut fields = BTreeSet::new();
        for row in table.records().map_while(Result::ok) {
            if row[flags].split(',').any(|flag| flag == FLAG) {
                fields.insert(format!("{}.{}", &row[dataset], &row[field]));
            }
        }
        Backwards(fields)
    }

    /// One line on standard error, if any field is flagged.
    pub fn warn(self) {
        if self.0.is_empty() {
            return;
        }
        let fields = printable(&Vec::from_iter(self.0).join(", "), false);
        eprintln!(
            "weir: warning: the register of {fields} keeps falling; `net = true` on the field counts that as negative use"
        );
    }
}
