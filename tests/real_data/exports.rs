//! Real exports that are not plain tables, imported unedited and compared by their counts, times and totals.

use std::collections::BTreeMap;

use chrono::{NaiveDate, TimeZone};
use chrono_tz::Tz;
use serde_json::json;

use super::{path, text};
use crate::imports::import;
use crate::support::{Weir, repository};

pub fn rows(file: &str, skip: usize, separator: u8) -> Vec<csv::StringRecord> {
    let content = text(file);
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(content.as_bytes())
        .records()
        .skip(skip)
        .map(Result::unwrap)
        .collect()
}

#[test]
#[ignore = "needs WEIR_TEST_DATA: run ops/test"]
fn files_with_a_day_per_row_keep_every_amount_on_its_day() {
    let weir = Weir::started(&[]);
    weir.apply(
        &std::fs::read_to_string(repository().join("configs/sources/half-hourly.toml")).unwrap(),
    );
    for (file, twin, date, pattern, slots, field, flags) in [
        (
            "halfhour_three_schools.csv.gz",
            None,
            3,
            "%d/%m/%Y",
            5,
            "use",
            "--source=half-hourly",
        ),
        (
            "halfhour_banes.csv",
            None,
            1,
            "%b %d %Y 12:00AM",
            7,
            "value",
            "--tag=ID --timezone=Europe/London",
        ),
        (
            "halfhour_banes.xlsx",
            Some("halfhour_banes.csv"),
            1,
            "%b %d %Y 12:00AM",
            7,
            "value",
            "--tag=ID --timezone=Europe/London",
        ),
        (
            "halfhour_sheffield.csv",
            None,
            2,
            "%d/%m/%Y",
            3,
            "kWh",
            "--tag=MPAN --timezone=Europe/London --time-format=dmy",
        ),
    ] {
        import(
            &weir,
            &[
                &[
                    path(&format!("exports/{file}")).to_str().unwrap(),
                    "--dataset",
                    file,
                ][..],
                &flags.split(' ').collect::<Vec<_>>(),
            ]
            .concat(),
        );
        let mut expected = BTreeMap::<i64, [f64; 2]>::new();
        for row in rows(&format!("exports/{}", twin.unwrap_or(file)), 1, b',') {
            let midnight = NaiveDate::parse_from_str(&row[date], pattern)
                .unwrap()
                .and_hms_opt(0, 0, 0)
                .unwrap();
            let day = expected
                .entry(
                    Tz::Europe__London
                        .from_local_datetime(&midnight)
                        .unwrap()
                        .timestamp(),
                )
                .or_default();
            let amounts: Vec<f64> = row
                .iter()
                .skip(slots)
                .take(48)
                .map(|cell| cell.parse().unwrap_or(0.0))
                .collect();
            *day = [day[0] + amounts.iter().sum::<f64>(), day[1] + amounts[0]];
        }
        for (index, every) in ["1d", "30m"].into_iter().enumerate() {
            let series = &weir.series(&format!(
                "dataset={file}&field={field}&every={every}&tz=Europe/London&agg=sum&by=all&epoch=s"
            ))[0];
            let found: BTreeMap<i64, f64> = series["time"]
                .as_array()
                .unwrap()
                .iter()
                .zip(series["sum"].as_array().unwrap())
                .map(|(time, sum)| (time.as_i64().unwrap(), sum.as_f64().unwrap_or(0.0)))
                .collect();
            for (day, sums) in &expected {
                assert!(
                    (found[day] - sums[index]).abs() < 1e-6,
                    "{file} at {day}: {} for {}",
                    found[day],
                    sums[index]
                );
            }
        }
    }
}

#[test]
#[ignore = "needs WEIR_TEST_DATA: run ops/test"]
fn the_other_exports_give_the_right_counts_times_and_totals() {
    let weir = Weir::started(&[]);
    for source in ["green-button", "tomst"] {
        weir.apply(
            &std::fs::read_to_string(repository().join(format!("configs/sources/{source}.toml")))
                .unwrap(),
        );
    }
    let cells = |file, skip, separator, column: usize| {
        rows(file, skip, separator)
            .iter()
            .map(|row| row[column].replace(',', ".").parse().unwrap())
            .collect::<Vec<f64>>()
    };
    let after = |text: &str, mark: &str| {
        text.split_once(mark)
            .and_then(|(_, rest)| rest.split(['<', ',', ' ', '}']).next()?.parse::<f64>().ok())
    };
    let each = |file, between: &str, mark: &str| {
        text(file)
            .split(between)
            .filter_map(|part| after(part, mark))
            .collect::<Vec<f64>>()
    };
    let xml = text("exports/greenbutton_espi_sample.xml")
        .split("<IntervalReading>")
        .skip(1)
        .map(|part| after(part, "<value>").unwrap() / 1000.0)
        .collect();
    let sheet =
        zip::ZipArchive::new(std::fs::File::open(path("meters/battledim_leak_p523.xlsx")).unwrap())
            .unwrap()
            .by_name("xl/worksheets/sheet2.xml")
            .map(std::io::read_to_string)
            .unwrap()
            .unwrap();
    let leak = sheet
        .split("<c r=\"B")
        .skip(2)
        .map(|part| after(part, "<v>").unwrap())
        .collect();
    let door = "messages/chirpstack_v3_sainteynard_door.ndjson.gz";
    let station = "messages/chirpstack_v3_sainteynard_station.ndjson.gz";
    for (file, flags, field, first, values) in [
        (
            "exports/greenbutton_espi_sample.xml",
            "--source=green-button",
            "energy&unit=kWh",
            "2012-03-01T05:00:00Z",
            xml,
        ),
        (
            "exports/tomst_91212414_decimal_comma.csv",
            "--source=tomst",
            "soil_temperature",
            "2021-06-15T00:00:00Z",
            cells("exports/tomst_91212414_decimal_comma.csv", 0, b';', 3),
        ),
        (
            "exports/halfhour_highlands_rows.csv",
            "--tag=MPR --timezone=Europe/London",
            "kWh",
            "2019-08-25T23:30:00Z",
            cells("exports/halfhour_highlands_rows.csv", 2, b',', 2),
        ),
        (
            "meters/battledim_leak_p523.xlsx",
            "--timezone=UTC",
            "p523",
            "2019-01-01T00:00:00Z",
            leak,
        ),
        (
            "messages/bay-area-weather.lp",
            "",
            "temp_max",
            "2020-01-01T00:00:00Z",
            each("messages/bay-area-weather.lp", "\n", "temp_max="),
        ),
        (
            "messages/home-sensor-data.lp",
            "",
            "hum",
            "2024-07-21T08:00:00Z",
            each("messages/home-sensor-data.lp", "\n", "hum="),
        ),
        (
            door,
            "",
            "temperature",
            "2023-06-23T09:10:28.896Z",
            each(door, "\n", "\"temperature\":"),
        ),
        (
            station,
            "",
            "temperature",
            "2023-06-23T10:01:57.004Z",
            each(station, "\n", "\"temperature\":"),
        ),
        (
            "messages/chirpstack_v4_em300di_decoded.json",
            "",
            "temperature",
            "2022-10-12T08:02:38Z",
            vec![30.8, 27.2],
        ),
        (
            "messages/senml_pack.json",
            "",
            "current",
            "2010-06-08T18:01:12Z",
            vec![1.3, 1.0, 1.7],
        ),
        (
            "messages/udmi_events_fcu.json",
            "",
            "space_temperature_sensor",
            "2019-01-17T14:02:29.364Z",
            vec![21.30108642578125],
        ),
    ] {
        import(
            &weir,
            &[
                &[path(file).to_str().unwrap(), "--dataset", file][..],
                &flags.split_whitespace().collect::<Vec<_>>(),
            ]
            .concat(),
        );
        let found = &weir.series(&format!(
            "dataset={file}&field={field}&agg=count,sum&by=all"
        ))[0];
        assert_eq!(
            json!([found["time"][0], found["count"][0]]),
            json!([first, values.len()]),
            "{file}"
        );
        assert!(
            (found["sum"][0].as_f64().unwrap() - values.iter().sum::<f64>()).abs() < 1e-6,
            "{file}"
        );
    }
    let qualities =
        weir.text("/api/v1/series?dataset=exports/halfhour_highlands_rows.csv&format=csv");
    assert_eq!(qualities.matches("estimated").count(), 48);
}
