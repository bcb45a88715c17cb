//! Brick: a class selects its subclasses, the narrowest class wins, and a meter counts for what it meters.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::dataspace::{ADMIN, guarded, read, token};
use crate::support::Weir;

const PREFIXES: &str = "
    @prefix brick: <https://brickschema.org/schema/Brick#> .
    @prefix owl: <http://www.w3.org/2002/07/owl#> .
    @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
    @prefix rec: <https://w3id.org/rec#> .
    @prefix ex: <urn:example#> .
";

const SENSORS: &str = "
    entities.hall.type = 'building'
    entities.ahu = { type = 'AHU', part_of = 'hall' }
    points.supply = { dataset = 'bms', tags.id = 'supply', entity = 'ahu', class = 'Discharge_Air_Temperature_Sensor' }
    points.water = { dataset = 'bms', tags.id = 'water', entity = 'ahu', class = 'Water_Temperature_Sensor' }
    points.zone = { dataset = 'bms', tags.id = 'zone', entity = 'hall', class = 'zone air temperature sensor' }
    points.wish = { dataset = 'bms', tags.id = 'wish', entity = 'hall', class = 'Zone_Air_Temperature_Setpoint' }
";

/// The gym's meter hangs in the hall's plant room. The model does not say what the hall's meter meters.
const METERS: &str = "
    ex:hall a brick:Building .
    ex:gym a brick:Building .
    ex:gym_meter a brick:Water_Meter ; brick:hasLocation ex:hall ; brick:meters ex:gym ; brick:hasPoint ex:gym_total .
    ex:gym_total a brick:Water_Usage_Sensor .
    ex:hall_meter a brick:Water_Meter ; brick:hasLocation ex:hall ; brick:hasPoint ex:hall_total .
    ex:hall_total a brick:Water_Usage_Sensor .
";

fn apply_model(weir: &Weir, statements: &str) -> String {
    weir.file("model.ttl", format!("{PREFIXES}{statements}"));
    weir.command(&["apply", "model.ttl", "--token", ADMIN])
}

/// What each item of a list has at a JSON pointer.
fn each(list: &Value, pointer: &str) -> Value {
    let items = list.as_array().unwrap().iter();
    items
        .map(|item| item.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

fn of_series(weir: &Weir, query: &str, pointer: &str) -> Value {
    each(&weir.series(query).into(), pointer)
}

fn listed(weir: &Weir, section: &str, query: &str, pointer: &str) -> Value {
    each(
        &weir.get(&format!("/api/v1/{section}?{query}"))[section],
        pointer,
    )
}

/// The start of the hour that began two to three hours ago, in seconds.
fn recent_hour() -> u64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    (now.as_secs() / 3600 - 2) * 3600
}

fn with_sensors() -> Weir {
    let weir = guarded(&[]);
    weir.apply(SENSORS);
    let time = recent_hour();
    for (id, value) in [("supply", 14), ("water", 60), ("zone", 22), ("wish", 90)] {
        weir.write(&format!("bms,id={id} v={value} {time}"));
    }
    weir
}

/// The gym uses 7, and the hall 100.
fn with_meters(statements: &str) -> Weir {
    let weir = guarded(&[]);
    weir.apply("datasets.water.fields.total.kind = 'counter'");
    weir.write("water,id=gym total=0 0\nwater,id=gym total=7 3600");
    weir.write("water,id=hall total=1000 0\nwater,id=hall total=1100 3600");
    apply_model(&weir, statements);
    weir.file(
        "points.csv",
        "point,dataset,tag.id\ngym_total,water,gym\nhall_total,water,hall\n",
    );
    weir.command(&["apply", "points.csv", "--token", ADMIN]);
    weir
}

fn episodes(weir: &Weir, alert: &str) -> Value {
    let backtest = weir.command(&["backtest", alert, "--json", "--token", ADMIN]);
    serde_json::from_str::<Value>(&backtest).unwrap()["episodes"].clone()
}

/// A view's values of an aggregate, in the buckets that have one.
fn viewed(weir: &Weir, view: &str, aggregate: &str) -> Vec<f64> {
    let buckets = weir.column(&format!("view={view}"), aggregate);
    buckets
        .as_array()
        .unwrap()
        .iter()
        .filter_map(Value::as_f64)
        .collect()
}

#[test]
fn a_class_selects_its_subclasses_and_aliases_in_queries_lists_and_search() {
    let weir = with_sensors();
    for (class, expected) in [
        ("Temperature_Sensor", json!(["supply", "water", "zone"])),
        ("air_temperature_sensor", json!(["supply", "zone"])),
        ("Supply_Air_Temperature_Sensor", json!(["supply"])),
        ("Setpoint", json!(["wish"])),
    ] {
        let query = format!("class={class}");
        assert_eq!(of_series(&weir, &query, "/tags/id"), expected, "{class}");
        assert_eq!(
            listed(&weir, "points", &query, "/name"),
            expected,
            "{class}"
        );
        let found = weir.get(&format!("/api/v1/search?{query}"));
        assert_eq!(each(&found["results"], "/name"), expected, "{class}");
    }
    let (status, _) = weir.try_get("/api/v1/series?class=Warmest_Zone_Air_Temperature_Sensor");
    assert_eq!(status, 404);
}

#[test]
fn a_class_selects_its_subclasses_in_views_and_alerts() {
    let weir = with_sensors();
    weir.apply(
        "views.air = { select.class = 'Air_Temperature_Sensor', every = '1h', agg = 'mean', by = 'all' }
        alerts.hot = { rule = 'threshold', select.class = 'Temperature_Sensor', above = 50 }",
    );
    assert_eq!(viewed(&weir, "air", "mean"), [18.0]);
    assert_eq!(each(&episodes(&weir, "hot"), "/tags/id"), json!(["water"]));
}

#[test]
fn a_type_selects_its_subclasses() {
    let weir = with_meters(METERS);
    let meters = json!(["gym_meter", "hall_meter"]);
    assert_eq!(listed(&weir, "entities", "type=meter", "/name"), meters);
    let found = weir.get("/api/v1/search?class=equipment");
    assert_eq!(each(&found["results"], "/name"), meters);
    let query = "dataset=water&agg=consumption&by=entity.meter";
    assert_eq!(of_series(&weir, query, "/tags/meter"), meters);
    assert_eq!(
        of_series(&weir, query, "/consumption/0"),
        json!([7.0, 100.0])
    );
}

#[test]
fn the_narrowest_class_wins_in_a_model_that_lists_superclasses() {
    let weir = guarded(&[]);
    apply_model(
        &weir,
        "ex:library a brick:Building, brick:Location .
        ex:floor1 a brick:Floor, brick:Storey, brick:Location ; brick:isPartOf ex:library .
        ex:floor2 a rec:Level, rec:Architecture, rec:Space, [ a owl:Restriction ] .
        ex:co2 a brick:CO2_Sensor, brick:Air_Quality_Sensor, brick:Sensor, brick:Point ; brick:isPointOf ex:floor1 .",
    );
    assert_eq!(
        listed(&weir, "entities", "", "/type"),
        json!(["floor", "level", "building"])
    );
    assert_eq!(
        listed(&weir, "entities", "", "/other_types"),
        json!([null, null, null])
    );
    assert_eq!(
        listed(&weir, "entities", "type=floor", "/name"),
        json!(["floor1", "floor2"])
    );
    assert_eq!(listed(&weir, "points", "", "/class"), json!(["CO2_Sensor"]));
}

#[test]
fn a_models_own_subclass_wins_and_is_selected_by_the_classes_above_it() {
    let weir = guarded(&[]);
    let model = "
        ex:Probe a owl:Class ; rdfs:subClassOf brick:CO2_Sensor .
        ex:X1 a owl:Class ; rdfs:subClassOf ex:Probe, ex:X1 .
        ex:Barn rdfs:subClassOf brick:Building .
        ex:barn a ex:Barn, brick:Location .
        ex:a a ex:X1, ex:Probe, brick:Air_Quality_Sensor ; brick:isPointOf ex:barn .
        ex:b a ex:Probe .";
    apply_model(&weir, model);
    weir.write("air,id=a v=400 1\nair,id=b v=500 1");
    weir.file("points.csv", "point,dataset,tag.id\na,air,a\nb,air,b\n");
    weir.command(&["apply", "points.csv", "--token", ADMIN]);
    assert!(!apply_model(&weir, model).contains("updated"));

    assert_eq!(
        listed(&weir, "points", "", "/class"),
        json!(["X1", "Probe"])
    );
    assert_eq!(
        listed(&weir, "entities", "type=building", "/type"),
        json!(["barn"])
    );
    for (class, expected) in [
        ("X1", json!(["a"])),
        ("Probe", json!(["a", "b"])),
        ("Air_Quality_Sensor", json!(["a", "b"])),
    ] {
        let query = format!("class={class}");
        assert_eq!(of_series(&weir, &query, "/tags/id"), expected, "{class}");
        assert_eq!(
            listed(&weir, "points", &query, "/name"),
            expected,
            "{class}"
        );
    }
}

#[test]
fn a_meter_counts_for_what_it_meters_and_not_for_where_it_hangs() {
    let in_a_panel = METERS.replace("brick:hasLocation ex:hall ; brick:meters ex:gym ;", "")
        + "ex:panel brick:hasLocation ex:hall ; brick:hasPart ex:gym_meter .
        ex:gym brick:isMeteredBy ex:gym_meter .";
    for model in [METERS, in_a_panel.as_str()] {
        let weir = with_meters(model);
        let query = "dataset=water&agg=consumption&by=entity.building";
        assert_eq!(
            of_series(&weir, query, "/tags/building"),
            json!(["gym", "hall"])
        );
        assert_eq!(
            of_series(&weir, query, "/consumption/0"),
            json!([7.0, 100.0])
        );
    }
}

#[test]
fn applying_a_model_again_takes_a_meter_out_of_where_it_hangs() {
    let weir = with_meters(METERS);
    weir.apply("entities.gym_meter = { type = 'water_meter', part_of = ['gym', 'hall'] }");
    assert_eq!(
        of_series(&weir, "entity=hall", "/tags/id"),
        json!(["gym", "hall"])
    );
    apply_model(&weir, METERS);
    assert_eq!(of_series(&weir, "entity=hall", "/tags/id"), json!(["hall"]));
}

#[test]
fn a_broad_class_finds_only_what_policies_allow() {
    let weir = with_meters(METERS);
    weir.apply(
        "policies.hall = { allow = ['read'], select.entity = 'hall' }
        policies.all.allow = ['read']
        policies.no-gym = { deny = ['read'], select.entity = 'gym' }",
    );
    let tenant = token(&weir, &["tenant", "--policy", "hall"]);
    let barred = token(&weir, &["barred", "--policy", "all", "--policy", "no-gym"]);
    for reader in [tenant, barred] {
        let series = read(&weir, &reader, "/api/v1/series?class=Sensor");
        assert_eq!(each(&series["series"], "/tags/id"), json!(["hall"]));
        let points = read(&weir, &reader, "/api/v1/points?class=Point");
        assert_eq!(each(&points["points"], "/name"), json!(["hall_total"]));
        let meters = read(&weir, &reader, "/api/v1/search?class=Meter");
        assert_eq!(each(&meters["results"], "/name"), json!(["hall_meter"]));
    }
}

#[test]
fn a_view_and_a_threshold_take_the_window_of_a_peak() {
    let weir = guarded(&[]);
    weir.apply(
        "datasets.power.fields.total = { kind = 'counter', unit = 'kWh' }
        points.all = { dataset = 'power', class = 'Energy_Sensor' }",
    );
    let start = recent_hour();
    for (step, a, b) in [(0, 100, 200), (1, 101, 204), (2, 106, 205)] {
        let time = start + step * 1800;
        weir.write(&format!(
            "power,id=a total={a} {time}\npower,id=b total={b} {time}"
        ));
    }
    for (window, peak, raised) in [("30m", 12.0, 1), ("1h", 11.0, 0)] {
        let keys =
            format!("select.dataset = 'power', agg = 'peak', by = 'class', window = '{window}'");
        weir.apply(&format!(
            "views.demand = {{ {keys}, every = '1h' }}
            alerts.demand = {{ {keys}, rule = 'threshold', above = 11.5 }}"
        ));
        assert_eq!(viewed(&weir, "demand", "peak"), [peak], "{window}");
        assert_eq!(
            episodes(&weir, "demand").as_array().unwrap().len(),
            raised,
            "{window}"
        );
    }
}
