//! A year of real household meters, with their faults, against the registers in the file.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{answer, assert_close, list};
use crate::real_data::{path, text};
use crate::support::Weir;

const METERS: &str = "meters/daiad_swm_trialA.csv.gz";

/// Each meter's name and its last register less its first. A meter's rows are in order of time.
fn register_differences() -> Vec<Value> {
    let content = text(METERS);
    let mut registers = BTreeMap::new();
    for line in content.lines().skip(1) {
        let cells: Vec<&str> = line.split(';').collect();
        let register: f64 = cells[2].parse().unwrap();
        registers.entry(cells[0]).or_insert((register, register)).1 = register;
    }
    registers
        .into_iter()
        .map(|(meter, (first, last))| json!([meter, last - first]))
        .collect()
}

#[test]
#[ignore = "needs WEIR_TEST_DATA: run ops/test"]
fn monthly_consumption_adds_up_to_the_register_difference_of_all_92_meters() {
    let expected = register_differences();
    assert_eq!(expected.len(), 92);
    let expected = json!(expected);
    let weir = Weir::started(&[]);
    weir.command(&[
        "import",
        path(METERS).to_str().unwrap(),
        "--dataset=water",
        "--timezone=Europe/Madrid",
        "--tag=meter=1",
        "--field=total=3",
        "--kind=total=counter",
    ]);
    let year = |series: &Value| {
        let total: f64 = list(&series["consumption"])
            .iter()
            .filter_map(Value::as_f64)
            .sum();
        json!([series["tags"]["meter"], total])
    };
    for layer in ["imported", "compacted"] {
        let months = weir.series("dataset=water&field=total&every=1mo&agg=consumption");
        assert_close(
            &months.iter().map(year).collect::<Value>(),
            &expected,
            layer,
        );
        let statement = "SELECT meter, sum(consumption)
                         FROM series('water', 'total', every => '1mo', agg => 'consumption') GROUP BY 1 ORDER BY 1";
        assert_close(&answer(&weir, statement)["rows"], &expected, layer);
        weir.seal();
        weir.compact();
    }
}
