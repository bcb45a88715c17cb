//! Bucket boundaries follow the calendar, and times are read as people write them.

use chrono::{DateTime, Datelike, Timelike};
use weir_model::time::{
    Buckets, DAY, Every, HOUR, MINUTE, Nanos, Span, Zone, parse_duration, parse_instant,
    parse_zone, rfc3339,
};

fn at(text: &str) -> Nanos {
    parse_instant(text, Zone::UTC, 0).unwrap()
}

fn buckets(every: &str, zone: &str) -> Buckets {
    Buckets {
        every: Every::parse(every).unwrap(),
        zone: parse_zone(zone).unwrap(),
    }
}

#[test]
fn days_have_23_or_25_hours_when_clocks_change() {
    for (date, hours) in [
        ("2026-03-29T12:00:00Z", 23),
        ("2026-10-25T12:00:00Z", 25),
        ("2026-06-01T12:00:00Z", 24),
    ] {
        let day = buckets("1d", "Europe/Dublin").around(at(date));
        assert_eq!(day.end - day.start, hours * HOUR);
        assert_eq!(
            buckets("1h", "Europe/Dublin").boundaries(day).len() as i64,
            hours + 1
        );
    }
}

#[test]
fn buckets_follow_the_local_calendar() {
    for (every, zone, time, start, end) in [
        (
            "1h",
            "Asia/Kathmandu",
            "2026-01-01T00:00:00Z",
            "2025-12-31T23:15:00Z",
            "2026-01-01T00:15:00Z",
        ),
        (
            "6h",
            "Europe/Dublin",
            "2026-10-25T03:00:00Z",
            "2026-10-24T23:00:00Z",
            "2026-10-25T06:00:00Z",
        ),
        (
            "7h",
            "UTC",
            "2026-01-01T23:00:00Z",
            "2026-01-01T21:00:00Z",
            "2026-01-02T00:00:00Z",
        ),
        (
            "1d",
            "America/Sao_Paulo",
            "2018-11-04T12:00:00Z",
            "2018-11-04T03:00:00Z",
            "2018-11-05T02:00:00Z",
        ),
        (
            "1w",
            "UTC",
            "1969-12-31T00:00:00Z",
            "1969-12-29T00:00:00Z",
            "1970-01-05T00:00:00Z",
        ),
        (
            "3mo",
            "Europe/Dublin",
            "2026-05-10T00:00:00Z",
            "2026-03-31T23:00:00Z",
            "2026-06-30T23:00:00Z",
        ),
        (
            "1y",
            "America/New_York",
            "2026-01-01T04:00:00Z",
            "2025-01-01T05:00:00Z",
            "2026-01-01T05:00:00Z",
        ),
    ] {
        let found = buckets(every, zone).around(at(time));
        assert_eq!(
            (rfc3339(found.start), rfc3339(found.end)),
            (start.to_owned(), end.to_owned()),
            "{every} in {zone}"
        );
    }
}

/// The model steps through the quarter-hours and watches the wall clock.
#[test]
fn boundaries_equal_a_walk_along_the_wall_clock() {
    for (zone, year) in [
        ("Europe/Berlin", 2026),
        ("Australia/Lord_Howe", 2026),
        ("America/Havana", 2026),
        ("America/Sao_Paulo", 2018),
        ("Pacific/Apia", 2011),
    ] {
        let start = at(&format!("{year}-01-05"));
        let tz = parse_zone(zone).unwrap();
        let span = Span {
            start,
            end: start + 365 * DAY,
        };
        let wall = |time| {
            DateTime::from_timestamp_nanos(time)
                .with_timezone(&tz)
                .naive_local()
        };
        for every in ["15m", "1h", "2h", "1d", "1w", "1mo"] {
            let buckets = buckets(every, zone);
            let begins = |time: &Nanos| {
                let before = wall(time - 1);
                let now = wall(*time);
                let slot = |wall: chrono::NaiveDateTime, width: Nanos| {
                    (
                        wall.date(),
                        i64::from(wall.num_seconds_from_midnight()) * 1_000_000_000 / width,
                    )
                };
                match buckets.every {
                    Every::Clock(width) => {
                        (i64::from(now.num_seconds_from_midnight()) * 1_000_000_000 % width == 0)
                            || slot(now, width) > slot(before, width)
                    }
                    Every::Days(_) => now.date() > before.date(),
                    Every::Weeks(_) => now.iso_week() > before.iso_week(),
                    Every::Months(_) => now.month() != before.month(),
                }
            };
            let expected: Vec<Nanos> = (span.start..span.end)
                .step_by(15 * MINUTE as usize)
                .filter(begins)
                .collect();
            let edges = buckets.boundaries(span);
            assert_eq!(
                edges
                    .iter()
                    .copied()
                    .filter(|edge| span.contains(*edge))
                    .collect::<Vec<_>>(),
                expected,
                "{every} in {zone}"
            );
            for pair in edges.windows(2) {
                assert_eq!(
                    buckets.around(pair[1] - 1),
                    Span {
                        start: pair[0],
                        end: pair[1]
                    },
                    "{every} in {zone}"
                );
            }
        }
    }
}

#[test]
fn times_and_durations_are_read_as_people_write_them() {
    let dublin = |text| {
        rfc3339(
            parse_instant(text, parse_zone("europe/dublin").unwrap(), at("2026-07-01")).unwrap(),
        )
    };
    assert_eq!(dublin("2026-07-01"), "2026-06-30T23:00:00Z");
    assert_eq!(dublin("2026-07-01 09:30"), "2026-07-01T08:30:00Z");
    assert_eq!(dublin("2026-07-01T09:30:00 02:00"), "2026-07-01T07:30:00Z");
    assert_eq!(dublin("now-1h30m"), "2026-06-30T22:30:00Z");
    assert_eq!(dublin("9999-01-01"), "2250-01-01T00:00:00Z");
    assert_eq!(parse_duration("1.5h"), Ok(90 * MINUTE));
    for wrong in ["", "5", "h", "1x", "-1h", "1..h", "999999y"] {
        assert!(parse_duration(wrong).is_err(), "{wrong}");
    }
    assert!(
        parse_zone("Dublin")
            .unwrap_err()
            .to_string()
            .contains("Europe/Dublin")
    );
}
