//! SQL's exact numbers, intervals, arrays and JSON in each format, and the zone of its times.

use std::io::Cursor;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float64Type, Int64Type, IntervalUnit};
use arrow::ipc::reader::StreamReader;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use reqwest::blocking::Response;
use serde_json::json;

use super::{assert_rows, at};
use crate::support::Weir;

const TYPES: &str = "SELECT 450.000 AS n, 0.12345678901234567890 AS long, sum(x) AS whole,
    interval '1 day 2 hours' AS span, ARRAY[1.50, NULL] AS list, '{\"a\":1}'::jsonb AS doc,
    ROW(1, 'b') AS pair, 'ab'::bytea AS bytes, 1.1::real AS single, NULL::numeric AS absent
    FROM (VALUES (2::int8), (3)) AS given (x)";

fn post(weir: &Weir, parameters: &str, statement: &str) -> Response {
    let url = format!("{}/api/v1/sql?{parameters}", weir.url);
    weir.http
        .post(url)
        .body(statement.to_owned())
        .send()
        .unwrap()
}

fn text(weir: &Weir, parameters: &str, statement: &str) -> String {
    post(weir, parameters, statement).text().unwrap()
}

fn first_batch(weir: &Weir, format: &str) -> RecordBatch {
    let body = post(weir, &format!("format={format}"), TYPES)
        .bytes()
        .unwrap();
    let batch = if format == "arrow" {
        StreamReader::try_new(Cursor::new(body), None)
            .unwrap()
            .next()
    } else {
        let builder = ParquetRecordBatchReaderBuilder::try_new(body).unwrap();
        builder.build().unwrap().next()
    };
    batch.unwrap().unwrap()
}

#[test]
fn text_formats_keep_every_digit_and_spell_as_postgresql_does() {
    let weir = Weir::started(&[]);
    assert_eq!(
        text(&weir, "", TYPES)
            .split_once("\"rows\":")
            .unwrap()
            .1
            .trim_end(),
        r#"[[450,0.1234567890123456789,5,"1 day 02:00:00",[1.5,null],{"a": 1},"(1,b)","\\x6162",1.1,null]]}"#
    );
    assert_eq!(
        text(&weir, "format=csv", TYPES).lines().nth(1).unwrap(),
        r#"450,0.1234567890123456789,5,1 day 02:00:00,"{1.50,NULL}","{""a"": 1}","(1,b)",\x6162,1.1,"#
    );
    let table = weir.command(&["sql", TYPES]);
    let row: Vec<&str> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(
        row.join(" "),
        r#"450 0.1234567890123456789 5 1 day 02:00:00 {1.50,NULL} {"a": 1} (1,b) \x6162 1.1"#
    );
    let aligned = weir.command(&["sql", "SELECT 1.5 AS number"]);
    assert_eq!(aligned.trim_end(), "number\n   1.5");
}

#[test]
fn arrow_and_parquet_have_plain_numbers_and_lists() {
    let weir = Weir::started(&[]);
    let interval = DataType::Interval(IntervalUnit::MonthDayNano);
    for (format, span) in [("arrow", interval), ("parquet", DataType::Utf8)] {
        let batch = first_batch(&weir, format);
        assert_eq!(batch["n"].as_primitive::<Float64Type>().value(0), 450.0);
        assert_eq!(batch["whole"].as_primitive::<Int64Type>().value(0), 5);
        assert_eq!(*batch["span"].data_type(), span);
        let list = batch["list"].as_list::<i32>().value(0);
        let items = Vec::from_iter(list.as_primitive::<Float64Type>());
        assert_eq!(items, [Some(1.5), None]);
        assert_eq!(batch["doc"].as_string::<i32>().value(0), r#"{"a": 1}"#);
        assert_eq!(batch["pair"].as_string::<i32>().value(0), "(1,b)");
        assert_eq!(batch["bytes"].as_binary::<i32>().value(0), b"ab");
        assert_eq!(batch["absent"].null_count(), 1);
    }
}

#[test]
fn a_sum_beyond_64_bits_is_exact_or_refused() {
    let weir = Weir::started(&[]);
    let sum = "SELECT sum(x) AS total FROM (VALUES (9223372036854775807), (9223372036854775807), (3)) AS given (x)";
    let exact = "18446744073709551617";
    assert!(text(&weir, "", sum).contains(&format!("[[{exact}]]")));
    assert_eq!(text(&weir, "format=csv", sum), format!("total\n{exact}\n"));
    assert!(weir.command(&["sql", sum]).contains(exact));
    for format in ["format=arrow", "format=parquet"] {
        let reply = post(&weir, format, sum);
        assert_eq!(reply.status(), 400);
        assert!(reply.text().unwrap().contains("::float8"));
    }
}

#[test]
fn buckets_keep_their_own_zone_until_the_request_names_one() {
    let weir = Weir::started(&[]);
    weir.apply(
        "datasets.garden.timezone = 'Europe/London'
         queries.midnight.sql = \"SELECT '2025-07-01'::timestamptz\"
         queries.own = { parameters.tz = 'none', sql = 'SELECT $tz' }",
    );
    weir.write(&format!("garden rain=4 {}", at("2025-07-15T12:00:00Z")));
    for table in [
        "series('garden', every => '1mo', agg => 'sum')",
        "aligned('garden', every => '1mo')",
    ] {
        let statement = format!("SELECT time, to_char(time, 'YYYY-MM') AS month FROM {table}");
        assert_rows(
            &weir,
            &statement,
            json!([["2025-06-30T23:00:00Z", "2025-07"]]),
            table,
        );
        for (zone, row) in [
            ("", "2025-07-01T00:00:00+01:00,2025-07"),
            ("UTC", "2025-06-30T23:00:00Z,2025-06"),
            ("%2B05:30", "2025-07-01T04:30:00+05:30,2025-07"),
        ] {
            let found = text(&weir, &format!("format=csv&tz={zone}"), &statement);
            assert_eq!(found, format!("time,month\n{row}\n"), "{table} in {zone}");
        }
    }
    let saved = weir.get("/api/v1/queries/midnight/run?tz=Asia/Tokyo");
    assert_eq!(saved["rows"], json!([["2025-06-30T15:00:00Z"]]));
    let own = weir.get("/api/v1/queries/own/run?tz=kept");
    assert_eq!(own["rows"], json!([["kept"]]));
    assert!(text(&weir, "tz=Tokio", "SELECT 1").contains("tz: "));
}
