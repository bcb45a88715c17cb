//! Search, saved queries and what a dataset's readings say about it.

use serde_json::{Value, json};

use super::{MARCH, each};
use crate::support::Weir;

fn site() -> Weir {
    let weir = Weir::started(&[]);
    weir.write(&format!("bms,point=AHU_7_DA-T value=1 {MARCH}\nbms,point=AHU_70_DA-T value=3 100\nwater,meter=m7 total=5 {MARCH}"));
    weir.apply(
        r#"
        projects.estates.licence = "CC-BY-4.0"
        datasets.water = { title = "Campus water meters", project = "estates", keywords = ["billing"], fields.total.unit = "m3" }
        entities.library = { type = "building", title = "Hardiman Library", location = { lat = 53.2, lon = -9.0 } }
        points.main = { dataset = "water", tags.meter = "m7", entity = "library", class = "Water_Usage_Sensor" }
        "#,
    );
    weir
}

fn found(weir: &Weir, query: &str) -> Value {
    each(
        &weir.get(&format!("/api/v1/search?{query}"))["results"],
        "name",
    )
}

#[test]
fn search_forgives_typos_prefixes_and_the_spelling_of_point_names() {
    let weir = site();
    let unit_7 = "bms.value{point=AHU_7_DA-T}";
    for (query, first) in [
        ("AHU_7_DA-T", unit_7),
        ("ahu7 dat", unit_7),
        ("AHU-07", unit_7),
        ("libary", "library"),
        ("hardi", "library"),
        ("watre meters", "water"),
        ("water in the library", "main"),
        ("hardiman xylophone", "library"),
        ("\"billing\" (", "water"),
    ] {
        assert_eq!(found(&weir, &format!("q={query}"))[0], first, "{query}");
    }
    assert_eq!(
        (found(&weir, "q=ahu 7"), found(&weir, "q=xylophone")),
        (json!([unit_7]), json!([]))
    );
    assert!(
        weir.command(&["search", "hardiman"])
            .contains("Hardiman Library")
    );
}

#[test]
fn a_change_is_found_at_once_and_results_page_without_overlap() {
    let weir = site();
    for round in 0..9 {
        assert_eq!(weir.get("/api/v1/search?q=pump")["total"], 2 * round);
        weir.write(&format!("bms,point=pump{round} value=1 1"));
        weir.apply(&format!("entities.pump-{round}.type = 'equipment'"));
    }
    let pages = [0, 7, 14].map(|offset| {
        found(&weir, &format!("q=pump&limit=7&offset={offset}"))
            .as_array()
            .unwrap()
            .clone()
    });
    assert_eq!(Value::from(pages.concat()), found(&weir, "q=pump"));
    weir.command(&["remove", "entity", "pump-0"]);
    assert_eq!(weir.get("/api/v1/search?q=pump")["total"], 17);
}

#[test]
fn facets_box_and_time_narrow_the_results() {
    let weir = site();
    let facets = weir.get("/api/v1/search?project=estates")["facets"].clone();
    assert_eq!(
        (&facets["licence"], each(&facets["unit"], "count")),
        (&json!([{ "value": "CC-BY-4.0", "count": 3 }]), json!([2]))
    );
    assert_eq!(found(&weir, "class=water_usage_sensor"), json!(["main"]));
    assert_eq!(
        found(&weir, "bbox=-10,53,-8,54"),
        json!(["water", "library", "main", "water.total{meter=m7}"])
    );
    assert_eq!(found(&weir, "bbox=0,0,1,1"), json!([]));
    assert_eq!(
        found(&weir, "to=2000-01-01"),
        json!(["bms", "bms.value{point=AHU_70_DA-T}"])
    );
    assert_eq!(
        found(&weir, "from=2026-01-01&kind=dataset"),
        json!(["bms", "water"])
    );
}

#[test]
fn a_saved_query_takes_parameters_as_values_only() {
    let weir = site();
    weir.apply(
        r#"
        queries.one = { sql = "SELECT value FROM bms WHERE point = $point AND value > 0 -$least", parameters = { point = "AHU_7_DA-T", least = 0 } }
        queries.total = { series = { dataset = "bms", agg = "$how", by = "all", tag.point = ["AHU_7_DA-T", "AHU_70_DA-T"] }, parameters.how = "sum" }
        queries.near = { search = { q = "$q", kind = "entity" }, parameters.q = "library" }
        "#,
    );
    let run = |query: &str| weir.get(&format!("/api/v1/queries/{query}"));
    assert_eq!(
        (
            &run("one/run")["rows"],
            &run("one/run?point=AHU_70_DA-T&least=-2")["rows"]
        ),
        (&json!([[1.0]]), &json!([[3.0]]))
    );
    assert_eq!(run("one/run?point=x' OR ''='")["rows"], json!([]));
    assert_eq!(
        weir.try_get("/api/v1/queries/one/run?least=0 OR true").0,
        400
    );
    assert_eq!(
        (
            &run("total/run")["series"][0]["sum"],
            &run("near/run")["total"]
        ),
        (&json!([4.0]), &json!(1))
    );
    assert!(
        weir.command(&["run", "total", "how=max", "--format", "csv"])
            .ends_with(",3.0\n")
    );
    assert!(
        weir.refusal(&["run", "total", "hows=max"])
            .contains("\"how\"")
    );
}

#[test]
fn a_datasets_extent_and_profiles_come_from_its_readings() {
    let weir = site();
    weir.seal();
    let bms = weir.get("/api/v1/datasets/bms");
    let water = weir.get("/api/v1/datasets/water");
    assert_eq!(
        json!([bms["readings"], bms["from"], bms["to"], bms["bbox"]]),
        json!([2, "1970-01-01T00:01:40Z", "2026-03-01T00:00:00Z", null])
    );
    assert_eq!(
        ["min", "max", "mean", "stddev"].map(|key| bms["profiles"][0][key].as_f64().unwrap()),
        [1.0, 3.0, 2.0, 2_f64.sqrt()]
    );
    assert_eq!(
        water["bbox"],
        json!({ "west": -9.0, "south": 53.2, "east": -9.0, "north": 53.2 })
    );
    assert_eq!(
        water["missing"]["dcat"],
        json!(["description", "publisher"])
    );
    let exported = weir.try_command(&["describe", "water", "--format", "iso19139"]);
    assert!(
        String::from_utf8_lossy(&exported.stderr)
            .ends_with("contacts, language, issued, themes, topic, lineage\n")
    );
    assert_eq!(
        weir.get("/api/v1/projects/estates")["datasets"],
        json!(["water"])
    );
}
