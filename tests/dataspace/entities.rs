//! Totals over entities: moves, sub-meters, balances, renames and places.

use serde_json::{Value, json};

use super::{HOUR, MARCH, each, register};
use crate::support::Weir;

const MONTH: &str = "from=2026-03-01&to=2026-04-01";

/// Meters by name, each with its rate and the rest of its entity.
fn campus(meters: &[(&str, i64, &str)]) -> Weir {
    let weir = Weir::started(&[]);
    let mut definitions = r#"
        datasets.water.fields.total = { kind = "counter", unit = "L" }
        entities.campus = { type = "site" }
        entities.library = { type = "building", part_of = "campus", area_m2 = 744, location = { lat = 53.2, lon = -9.0 } }
        entities.gym = { type = "building", part_of = "campus", location = { lat = 53.4, lon = -9.0 } }
    "#
    .to_owned();
    for (name, rate, rest) in meters {
        weir.write(&register(&format!("water,meter={name} total"), *rate));
        definitions += &format!("entities.{name} = {{ type = 'meter', {rest} }}\n");
        definitions += &format!(
            "points.{name} = {{ dataset = 'water', field = 'total', tags = {{ meter = '{name}' }}, entity = '{name}' }}\n"
        );
    }
    weir.apply(&definitions);
    weir
}

fn totals(weir: &Weir, query: &str) -> Value {
    each(
        &weir
            .series(&format!("{MONTH}&agg=consumption&{query}"))
            .into(),
        "consumption/0",
    )
}

#[test]
fn a_meter_moved_in_mid_month_is_totalled_rightly_on_both_sides() {
    let moved = r#"part_of = [{ entity = "library", to = 2026-03-16T00:30:00Z }, { entity = "gym", from = 2026-03-16T00:30:00Z }]"#;
    let mut weir = campus(&[("moved", 10, moved), ("fixed", 1, "part_of = 'gym'")]);
    for _ in 0..2 {
        assert_eq!(
            totals(&weir, "by=entity.building"),
            json!([3835.0 + 744.0, 3605.0])
        );
        assert_eq!(totals(&weir, "entity=library"), json!([3605.0]));
        assert_eq!(
            totals(&weir, "entity=campus&by=all"),
            json!([7440.0 + 744.0])
        );
        assert_eq!(totals(&weir, "bbox=-10,53,-8,53.3"), json!([3605.0]));
        let days = weir
            .series("entity=library&agg=consumption,count&every=1d&from=2026-03-15&to=2026-03-18");
        let expected = json!([[240.0, 5.0, null], [24, 1, 0], [1.0, 1.0, 0.0]]);
        assert_eq!(
            json!([
                days[0]["consumption"],
                days[0]["count"],
                days[0]["coverage"]
            ]),
            expected
        );
        assert_eq!(
            weir.column("entity=library&agg=consumption", "consumption"),
            json!([3605.0])
        );
        assert_eq!(
            weir.get("/api/v1/latest?entity=library")["series"][0]["time"],
            json!(["2026-03-16T00:00:00Z"])
        );
        assert_eq!(
            weir.column("entity=library", "value")
                .as_array()
                .unwrap()
                .len(),
            15 * 24 + 1
        );
        weir.seal();
        weir.crash_and_restart();
    }
}

#[test]
fn a_date_in_a_relation_is_midnight_in_the_datasets_zone() {
    let weir = campus(&[(
        "m",
        1,
        "part_of = { entity = 'library', from = 2026-03-31 }",
    )]);
    weir.apply("[datasets.water]\ntimezone = 'Europe/Dublin'\nfields.total.kind = 'counter'");
    assert_eq!(
        weir.column("entity=library&agg=consumption", "consumption"),
        json!([25.0])
    );
}

#[test]
fn sub_meters_never_count_twice_and_give_a_balance() {
    let weir = campus(&[
        ("main", 100, "part_of = 'campus'"),
        ("a", 40, "part_of = 'library', submeter_of = 'main'"),
        ("b", 35, "part_of = 'gym', submeter_of = 'main'"),
        ("c", 10, "part_of = 'library', submeter_of = 'a'"),
    ]);
    assert_eq!(totals(&weir, "entity=campus&by=all"), json!([74400.0]));
    assert_eq!(totals(&weir, "dataset=water&by=all"), json!([74400.0]));
    assert_eq!(
        totals(&weir, "entity=main&entity=c&by=all"),
        json!([74400.0])
    );
    assert_eq!(
        totals(&weir, "by=entity.building&per=area_m2"),
        json!([null, 40.0])
    );
    assert_eq!(
        weir.column(
            "entity=library&by=all&per=m2&agg=consumption&unit=m3",
            "unit"
        ),
        "m3/m2"
    );
    let balance = || {
        let hours = weir.series(
            "entity=main&agg=balance&every=1h&from=2026-03-31T23:00:00Z&to=2026-04-01T01:00:00Z",
        );
        json!([hours[0]["balance"], hours[0]["missing"]])
    };
    let later = |meter: &str, rise: i64, rate: i64| {
        weir.write(&format!(
            "water,meter={meter} total={} {}",
            1000 + 744 * rate + rise,
            MARCH + 745 * HOUR
        ));
    };
    later("main", 100, 100);
    later("a", 40, 40);
    assert_eq!(balance(), json!([[25.0, null], [null, "b"]]));
    later("b", 70, 35);
    assert_eq!(balance(), json!([[25.0, -10.0], [null, null]]));
    let sql = "SELECT balance FROM series('water', 'total', entity => 'a', agg => 'balance', \"to\" => '2026-04-01')";
    assert_eq!(
        weir.post("/api/v1/sql", sql)["rows"],
        json!([[30.0 * 744.0]])
    );
}

#[test]
fn a_sub_meter_in_another_unit_or_with_a_longer_record_still_counts_rightly() {
    let weir = Weir::started(&[]);
    weir.write(
        "bms,id=main v=0 500\nbms,id=main v=80 1000\nbms,id=sub v=0 0\nbms,id=sub v=100000 1000",
    );
    weir.apply(
        "entities = { main = {}, sub.submeter_of = 'main' }\n\
         points.main = { dataset = 'bms', field = 'v', tags.id = 'main', entity = 'main', kind = 'counter', unit = 'kWh' }\n\
         points.sub = { dataset = 'bms', field = 'v', tags.id = 'sub', entity = 'sub', kind = 'counter', unit = 'Wh' }",
    );
    assert_eq!(
        weir.column("dataset=bms&by=all&agg=consumption", "consumption"),
        json!([80.0])
    );
    assert_eq!(
        weir.column("entity=main&agg=balance&from=1970-01-01", "balance"),
        json!([30.0])
    );
}

/// A meter counts in an hour if it is in the building then, and no meter above it is.
#[test]
fn totals_by_building_equal_a_naive_walk_of_each_hour() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut link = |choices: Vec<String>| {
            let links = (0..random.usize(..3)).filter_map(|_| {
                let from = random.i64(0..600);
                Some((
                    random.choice(&choices)?.clone(),
                    from..from + random.i64(1..500),
                ))
            });
            links.collect::<Vec<_>>()
        };
        let places = || vec!["library".to_owned(), "gym".to_owned()];
        let meters: Vec<_> = (0..7)
            .map(|at| {
                (
                    link(places()),
                    link((0..at).map(|at| format!("m{at}")).collect()),
                )
            })
            .collect();
        let spelled = |links: &[(String, std::ops::Range<i64>)]| {
            let time = |hour| weir_model::time::rfc3339((MARCH + hour * HOUR) * 1_000_000_000);
            let each = links.iter().map(|(to, hours)| {
                format!(
                    "{{ entity = '{to}', from = {}, to = {} }}",
                    time(hours.start),
                    time(hours.end)
                )
            });
            each.collect::<Vec<_>>().join(", ")
        };
        let texts: Vec<_> = (meters.iter().enumerate())
            .map(|(at, (parts, subs))| {
                (
                    format!("m{at}"),
                    format!(
                        "part_of = [{}], submeter_of = [{}]",
                        spelled(parts),
                        spelled(subs)
                    ),
                )
            })
            .collect();
        let weir = campus(&Vec::from_iter(
            texts
                .iter()
                .zip(0..)
                .map(|((name, rest), at)| (&**name, 1 << at, &**rest)),
        ));
        for building in places() {
            let mut expected = 0;
            for hour in 0..744 {
                let holds = |links: &[(String, std::ops::Range<i64>)], to: &str| {
                    links
                        .iter()
                        .any(|(target, hours)| target == to && hours.contains(&hour))
                };
                let mut under_one_inside = Vec::new();
                for (at, (parts, subs)) in meters.iter().enumerate() {
                    let under = |up: usize| {
                        holds(subs, &format!("m{up}"))
                            && (holds(&meters[up].0, &building) || under_one_inside[up])
                    };
                    under_one_inside.push((0..at).any(under));
                    expected += i64::from(holds(parts, &building) && !under_one_inside[at]) << at;
                }
            }
            let grouped = weir.series(&format!("{MONTH}&agg=consumption&by=entity.building"));
            let grouped = grouped
                .iter()
                .find(|series| series["tags"]["building"] == building);
            let found = [
                grouped.map_or(&Value::Null, |series| &series["consumption"][0]),
                &totals(&weir, &format!("entity={building}&by=all"))[0],
            ]
            .map(Value::as_f64);
            assert_eq!(
                found.map(|total| total.unwrap_or(0.0).round()),
                [expected as f64; 2],
                "seed {seed}, {building}"
            );
        }
    }
}

#[test]
fn a_renamed_point_is_one_meter_with_settings_of_its_own() {
    let weir = Weir::started(&[]);
    let readings = [
        ("old", 0, 90),
        ("old", 1, 95),
        ("new", 2, 3),
        ("new", 3, 10),
        ("cubic", 0, 1),
        ("cubic", 3, 3),
        ("temp", 0, 20),
    ];
    weir.write(
        &readings
            .map(|(name, hour, value)| {
                format!("bms,point={name} value={value} {}\n", MARCH + hour * HOUR)
            })
            .concat(),
    );
    weir.apply("entities.library.type = 'building'");
    let list = "Our points\n\nPoint;Dataset;Field;Tag.point;Entity;Kind;Unit;Modulus;Aliases\n\
        new;bms;value;new;library;Counter;L;100;old\ncubic;bms;value;cubic;library;counter;m3;;\n;;;\ntemp;bms;value;temp;library;;°C;;\n";
    weir.file("points.csv", list);
    weir.command(&["apply", "points.csv"]);
    assert_eq!(
        weir.column("point=old&agg=consumption", "consumption"),
        json!([20.0])
    );
    assert_eq!(
        each(
            &weir.series("entity=library&by=all&agg=consumption").into(),
            "unit"
        ),
        json!(["m3", "L"])
    );
    assert_eq!(
        weir.column(
            "entity=library&by=all&agg=consumption&unit=L",
            "consumption"
        ),
        json!([2020.0])
    );
    assert_eq!(
        each(&weir.get("/api/v1/latest?entity=library")["series"], "unit"),
        json!(["m3", "L", "°C"])
    );
    assert_eq!(
        weir.column("dataset=bms&by=all&agg=consumption&unit=L", "consumption"),
        json!([2020.0])
    );
    weir.file("all.toml", weir.command(&["export"]));
    assert!(!weir.command(&["apply", "all.toml"]).contains("updated"));
}

#[test]
fn a_box_keeps_the_readings_that_a_moving_sensor_took_inside_it() {
    let weir = Weir::started(&[]);
    weir.write("boats,id=a lat=1,lon=179,t=1 1\nboats,id=a lat=1,lon=170,t=2 2\nboats,id=a lat=1,lon=-179,t=3 3\nboats,id=b t=9 1");
    assert_eq!(
        weir.column("dataset=boats&field=t&bbox=175,0,-175,2", "value"),
        json!([1.0, 3.0])
    );
}

#[test]
fn a_sites_holidays_shape_its_profile() {
    let weir = campus(&[("a", 1, "part_of = 'library'"), ("b", 1, "part_of = 'gym'")]);
    weir.apply("entities.gym = { type = 'building', holidays = ['2026-03-17'] }");
    let days = each(
        &weir
            .series(&format!(
                "{MONTH}&dataset=water&agg=consumption&profile=day_type"
            ))
            .into(),
        "days",
    );
    assert_eq!(days, json!([[22, 9], [21, 10]]));
}

#[test]
fn what_cannot_be_right_is_refused_with_its_cause() {
    let weir = campus(&[("m", 1, "part_of = 'library'")]);
    let point = "dataset = 'water', field = 'total', tags.meter = 'm'";
    for (definitions, cause) in [
        ("entities.campus.part_of = 'm'".to_owned(), "cycle"),
        ("entities.m.submeter_of = 'm'".to_owned(), "cycle"),
        (
            "entities.x.part_of = 'libary'".to_owned(),
            "did you mean \"library\"",
        ),
        (
            "queries.q.series.datset = 'water'".to_owned(),
            "did you mean \"dataset\"",
        ),
        ("entities.x.lat = 53.2".to_owned(), "write location"),
        (
            "entities.x.partof = 'library'".to_owned(),
            "did you mean \"part_of\"",
        ),
        (
            "entities.x.part_of = { entity = 'gym', from = 'now' }".to_owned(),
            "move with the clock",
        ),
        (
            "entities.x.location = { lat = 91, lon = 0 }".to_owned(),
            "not on Earth",
        ),
        (
            format!("points.p = {{ {point}, kind = 'sample' }}"),
            "its kind conflicts with that of datasets.water",
        ),
        (
            format!("points.p = {{ {point}, unit = 'm3' }}"),
            "its unit conflicts",
        ),
        (
            format!(
                "points.p = {{ {point}, modulus = 5 }}\npoints.q = {{ {point}, tags.x = 'y', modulus = 6 }}"
            ),
            "binds the same series",
        ),
        (
            "policies.p = { allow = ['read'], select = { datasets = [] } }".to_owned(),
            "give a name",
        ),
    ] {
        let (status, reply) = weir.try_post("/api/v1/apply", definitions.clone());
        assert!(
            status == 400 && reply["error"].as_str().unwrap().contains(cause),
            "{definitions}: {reply}"
        );
    }
    for (query, cause) in [
        ("entity=libary", "did you mean \"library\""),
        ("agg=sum&by=entity.bilding", "did you mean \"building\""),
        (
            "agg=sum&entity=library&per=aera_m2",
            "did you mean \"area_m2\"",
        ),
        ("class=Anything", "no point of class"),
        ("bbox=1,2,3", "west,south,east,north"),
    ] {
        let (_, reply) = weir.try_get(&format!("/api/v1/series?{query}"));
        assert!(
            reply["error"]
                .as_str()
                .is_some_and(|error| error.contains(cause)),
            "{query}: {reply}"
        );
    }
    assert!(
        weir.refusal(&["remove", "entity", "library"])
            .contains("still named by entities.m.part_of")
    );
    weir.apply("entities.a.part_of = { entity = 'b', to = 2020-01-01 }\nentities.b.part_of = { entity = 'a', from = 2020-01-01 }");
}
