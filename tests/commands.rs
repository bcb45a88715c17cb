//! The client commands and the demo.

use serde_json::{Value, json};

use crate::guarantees::SOURCE;
use crate::support::{Weir, wait_for};

#[test]
fn definitions_are_applied_whole_or_not_at_all_and_outlive_a_crash() {
    let mut weir = Weir::started(&[]);
    weir.file("good.toml", SOURCE);
    weir.file(
        "bad.toml",
        format!("{SOURCE}\n[datasets.d]\ntimezone = 'Mars'"),
    );
    assert!(
        weir.refusal(&["apply", "bad.toml"])
            .contains("datasets.d.timezone")
    );
    assert!(
        weir.command(&["apply", "good.toml", "--dry-run"])
            .contains("created source s")
    );
    assert_eq!(weir.command(&["export"]), "");
    weir.command(&["apply", "good.toml"]);
    weir.crash_and_restart();
    weir.file("exported.toml", weir.command(&["export"]));
    assert_eq!(
        weir.command(&["apply", "exported.toml"]),
        "unchanged source s\ncatalog version 1\n"
    );

    weir.post("/api/v1/sources/s/messages", r#"{"t":1,"v":2}"#);
    assert_eq!(
        weir.apply(&SOURCE.replace("{}", "{ scale = 4 }"))["needs_reprocess"],
        json!(["d"])
    );
    weir.stop();
    weir.start();
    let preview: Value = serde_json::from_str(&weir.command(&["preview", "s", "--json"])).unwrap();
    assert_eq!(
        (
            &preview["series"][0]["value"],
            weir.column("dataset=d", "value")
        ),
        (&json!([8.0]), json!([2.0]))
    );
    weir.command(&["remove", "source", "s"]);
    assert_eq!(
        (
            weir.try_post("/api/v1/sources/s/messages", "{}").0,
            weir.count("d")
        ),
        (404, 1)
    );
}

#[test]
fn a_table_cannot_drive_the_terminal() {
    let weir = Weir::started(&[]);
    weir.write("m,a=\u{1b}[2J v=\"two\nlines\" 0");
    assert_eq!(
        weir.command(&["query", "m"])
            .lines()
            .nth(1)
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>(),
        [
            "1970-01-01T00:00:00Z",
            "m",
            "v",
            "a=\\u{1b}[2J",
            "two\\nlines"
        ]
    );
}

#[test]
fn every_command_that_the_demo_suggests_works_and_shows_what_it_says() {
    let mut weir = Weir::new(&[]);
    weir.spawn("demo");
    weir.listening().unwrap();
    let log = wait_for(|| weir.log(), |log| log.contains("weir status"));
    let commands = log.lines().filter_map(|line| line.strip_prefix("  weir "));
    let shown: Vec<String> = commands
        .map(|line| weir.command(&line.split(' ').collect::<Vec<_>>()))
        .collect();
    let (alerts, tables): (Vec<_>, Vec<_>) =
        shown.iter().partition(|table| table.starts_with("id "));
    assert!(
        tables.len() >= 5 && tables.iter().all(|table| table.lines().count() > 5),
        "{shown:?}"
    );
    assert!(
        alerts[0].lines().count() == 2 && alerts[0].contains("a loss of about 4320 L a day"),
        "{alerts:?}"
    );
    let lowest = weir.column(
        "dataset=water&field=flow&tag.building=library&from=now-10d&every=1d&agg=min",
        "min",
    );
    assert_eq!((&lowest[1], &lowest[9]), (&json!(0.0), &json!(3.0)));
    assert_eq!(
        weir.column(
            "dataset=water&field=total&tag.building=science&agg=min",
            "min"
        ),
        json!([0.0])
    );
    let before = weir.count("rooms");
    wait_for(|| weir.count("rooms"), |count| *count > before);
    weir.stop();
}
