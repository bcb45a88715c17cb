//! CSV, Arrow and Parquet from both APIs, read back as a client would.

use std::io::Cursor;

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, TimeUnit, TimestampNanosecondType};
use arrow::ipc::reader::StreamReader;
use arrow::record_batch::RecordBatchReader;
use chrono::{DateTime, SecondsFormat};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use reqwest::blocking::Response;
use serde_json::{Value, json};

use super::{HOUR, START, answer, assert_close, lines, refused, stamp};
use crate::support::Weir;

const FORMATS: [&str; 3] = ["csv", "arrow", "parquet"];

/// A table as the SQL API's JSON has it, but with null for empty text, which CSV cannot tell apart.
fn table(response: Response, format: &str) -> Value {
    let status = response.status().as_u16();
    let body = response.bytes().unwrap();
    assert_eq!(status, 200, "{format}: {}", String::from_utf8_lossy(&body));
    let reader: Box<dyn RecordBatchReader> = match format {
        "csv" => return csv_table(&body),
        "arrow" => Box::new(StreamReader::try_new(Cursor::new(body), None).unwrap()),
        _ => Box::new(
            ParquetRecordBatchReaderBuilder::try_new(body)
                .unwrap()
                .build()
                .unwrap(),
        ),
    };
    let schema = reader.schema();
    if let Ok(time) = schema.field_with_name("time") {
        assert!(
            matches!(
                time.data_type(),
                DataType::Timestamp(TimeUnit::Nanosecond, _)
            ),
            "{format}: {time:?}"
        );
    }
    let mut rows: Vec<Value> = Vec::new();
    for batch in reader.map(Result::unwrap) {
        let columns: Vec<Vec<Value>> = batch
            .columns()
            .iter()
            .map(|column| cells(column.as_ref()))
            .collect();
        let row = |index: usize| {
            columns
                .iter()
                .map(|column| column[index].clone())
                .collect::<Value>()
        };
        rows.extend((0..batch.num_rows()).map(row));
    }
    let names: Vec<&String> = schema.fields().iter().map(|field| field.name()).collect();
    json!({ "columns": names, "rows": rows })
}

fn cells(column: &dyn Array) -> Vec<Value> {
    if let Some(times) = column.as_primitive_opt::<TimestampNanosecondType>() {
        let text = |nanos: i64| {
            DateTime::from_timestamp_nanos(nanos).to_rfc3339_opts(SecondsFormat::AutoSi, true)
        };
        times.iter().map(|time| json!(time.map(text))).collect()
    } else if column.data_type().is_numeric() {
        let numbers = cast(column, &DataType::Float64).unwrap();
        numbers
            .as_primitive::<Float64Type>()
            .iter()
            .map(|number| json!(number))
            .collect()
    } else {
        let texts = cast(column, &DataType::Utf8).unwrap();
        texts
            .as_string::<i32>()
            .iter()
            .map(|text| json!(text.filter(|text| !text.is_empty())))
            .collect()
    }
}

fn csv_table(body: &[u8]) -> Value {
    let cell = |text: &str| match text.parse::<f64>() {
        Ok(number) => json!(number),
        Err(_) if text.is_empty() => Value::Null,
        Err(_) => json!(text),
    };
    let mut reader = csv::Reader::from_reader(body);
    let names: Vec<String> = reader
        .headers()
        .unwrap()
        .iter()
        .map(str::to_owned)
        .collect();
    let rows: Vec<Value> = reader
        .records()
        .map(|row| row.unwrap().iter().map(cell).collect())
        .collect();
    json!({ "columns": names, "rows": rows })
}

fn from_series(weir: &Weir, query: &str, format: &str) -> Value {
    let url = format!("{}/api/v1/series?{query}&format={format}", weir.url);
    table(weir.http.get(url).send().unwrap(), format)
}

fn from_sql(weir: &Weir, statement: &str, format: &str) -> Value {
    let url = format!("{}/api/v1/sql?format={format}", weir.url);
    table(
        weir.http
            .post(url)
            .body(statement.to_owned())
            .send()
            .unwrap(),
        format,
    )
}

#[test]
fn buckets_are_the_same_long_table_in_every_format() {
    let weir = Weir::started(&[]);
    weir.apply("datasets.water.fields.total = { kind = 'counter', unit = 'm3' }");
    weir.write(&lines(
        "water,meter=a,site=x total",
        HOUR,
        &[10.0, 0.0, 13.0],
    ));
    weir.write(&lines("water,meter=b total", HOUR, &[5.0, 7.0]));
    let first = stamp(START);
    let second = stamp(START + HOUR);
    let expected = json!({
        "columns": ["time", "dataset", "field", "meter", "site", "unit", "consumption", "max", "coverage", "flags"],
        "rows": [
            [first, "water", "total", "a", "x", "m3", 1.5, 10, 1, "glitch"],
            [second, "water", "total", "a", "x", "m3", 1.5, 0, 1, "glitch"],
            [first, "water", "total", "b", null, "m3", 2, 5, 1, null],
            [second, "water", "total", "b", null, "m3", null, 7, 0, null],
        ],
    });
    let statement = r#"SELECT * FROM series('water', 'total', every => '1h', agg => 'consumption,max',
        "to" => '2025-01-01T02:00:00Z') ORDER BY meter, time"#;
    for format in FORMATS {
        let query = "dataset=water&every=1h&agg=consumption,max&to=2025-01-01T02:00:00Z";
        assert_close(&from_series(&weir, query, format), &expected, format);
        assert_close(&from_sql(&weir, statement, format), &expected, format);
    }
}

#[test]
fn raw_readings_keep_their_nanoseconds_in_every_format() {
    let weir = Weir::started(&[]);
    weir.post(
        "/write",
        "rooms,room=lab temp=-1.5,note=\"a, \\\"b\\\"\" 1735689600123456789",
    );
    let time = "2025-01-01T00:00:00.123456789Z";
    let long = json!({
        "columns": ["time", "dataset", "field", "room", "unit", "value"],
        "rows": [[time, "rooms", "temp", "lab", null, -1.5]],
    });
    let wide = json!({ "columns": ["time", "room", "note", "temp"], "rows": [[time, "lab", "a, \"b\"", -1.5]] });
    assert_close(&answer(&weir, "SELECT * FROM rooms"), &wide, "json");
    for format in FORMATS {
        assert_close(
            &from_series(&weir, "dataset=rooms&field=temp", format),
            &long,
            format,
        );
        assert_close(
            &from_sql(&weir, "SELECT * FROM rooms", format),
            &wide,
            format,
        );
    }
}

#[test]
fn a_profile_has_its_keys_in_place_of_time_in_every_format() {
    let weir = Weir::started(&[]);
    weir.write(&lines("shop visits", HOUR, &[3.0, 4.0]));
    let query = "dataset=shop&agg=sum&profile=day_type";
    let csv = from_series(&weir, query, "csv");
    assert_eq!(
        json!([csv["columns"][0], csv["rows"][0][0], csv["rows"][1][0]]),
        json!(["day_type", "working", "non_working"])
    );
    for format in ["arrow", "parquet"] {
        assert_close(&from_series(&weir, query, format), &csv, format);
    }
}

#[test]
fn an_empty_answer_still_has_its_columns() {
    let weir = Weir::started(&[]);
    weir.write(&format!("rooms,room=lab temp=20 {START}"));
    for format in FORMATS {
        let found = from_sql(&weir, "SELECT * FROM rooms WHERE room = 'attic'", format);
        assert_eq!(
            found,
            json!({ "columns": ["time", "room", "temp"], "rows": [] }),
            "{format}"
        );
        let found = from_series(&weir, "dataset=rooms&from=2025-02-01", format);
        assert_eq!(
            json!([found["columns"][0], found["rows"]]),
            json!(["time", []]),
            "{format}"
        );
    }
}

#[test]
fn an_export_of_many_batches_is_whole_and_not_bound_by_max_points() {
    let weir = Weir::started(&["--max-points", "1000"]);
    let values: Vec<f64> = (0..20_000).map(f64::from).collect();
    weir.write(&lines("ticks v", 1, &values[..12_000]));
    weir.seal();
    weir.write(
        &(12_000..20_000)
            .map(|tick| format!("ticks v={tick} {}\n", START + tick))
            .collect::<String>(),
    );
    let long: Value = (0..20_000)
        .map(|tick| json!([stamp(START + tick), "ticks", "v", null, tick]))
        .collect();
    let wide: Value = values.iter().map(|value| json!([value])).collect();
    for format in FORMATS {
        assert_close(
            &from_series(&weir, "dataset=ticks", format)["rows"],
            &long,
            format,
        );
        assert_close(
            &from_sql(&weir, "SELECT v FROM ticks ORDER BY time", format)["rows"],
            &wide,
            format,
        );
    }
}

#[test]
fn text_in_a_csv_does_not_run_as_a_formula() {
    let weir = Weir::started(&[]);
    weir.apply(
        "sources.log = { dataset = 'log', time = 'at', tags.who = 'who', fields.note = {} }",
    );
    let notes = ["=1+1", "+A1", "-A1", "@SUM(A1,A2)", "\tx", "\rx", "a=b"];
    let message =
        |(second, note): (i64, &str)| json!({ "at": stamp(second), "who": "=me", "note": note });
    weir.post(
        "/api/v1/sources/log/messages",
        &(START..)
            .zip(notes)
            .map(message)
            .collect::<Value>()
            .to_string(),
    );
    for format in FORMATS {
        let shown = |text: &str| {
            if format == "csv" && text != "a=b" {
                format!("'{text}")
            } else {
                text.to_owned()
            }
        };
        let row = |(second, note): (i64, &str)| {
            json!([
                stamp(second),
                "log",
                "note",
                shown("=me"),
                null,
                shown(note)
            ])
        };
        let long: Value = (START..).zip(notes).map(row).collect();
        assert_close(
            &from_series(&weir, "dataset=log", format)["rows"],
            &long,
            format,
        );

        let rows = notes.map(|note| json!([shown("=me"), shown(note), -1.5]));
        let wide = json!({ "columns": ["who", "note", shown("=n")], "rows": rows });
        let statement = r#"SELECT who, note, -1.5 AS "=n" FROM log ORDER BY time"#;
        assert_close(&from_sql(&weir, statement, format), &wide, format);
    }
}

#[test]
fn an_unknown_format_is_refused_with_the_nearest() {
    let weir = Weir::started(&[]);
    assert!(refused(&weir, "format=parqet").contains("parquet"));
    let (status, reply) = weir.try_post("/api/v1/sql?format=parqet", "SELECT 1");
    assert!(
        status == 400 && reply["error"].as_str().unwrap().contains("parquet"),
        "{reply}"
    );
}
