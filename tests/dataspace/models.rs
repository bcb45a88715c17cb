//! Brick models, and binding their points.

use serde_json::json;

use super::each;
use crate::support::Weir;

const MODEL: &str = r#"
    @prefix brick: <https://brickschema.org/schema/Brick#> .
    @prefix old: <https://brickschema.org/schema/1.0.2/BrickFrame#> .
    @prefix unit: <http://qudt.org/vocab/unit/> .
    @prefix : <http://example.org/hall#> .
    :hall a brick:Building ; brick:hasPart :floor ; brick:area [ brick:value 100 ; brick:hasUnit unit:M2 ] .
    :floor a brick:Floor . :room a brick:Room ; old:isPartOf :floor . :other a brick:Room .
    :zone a brick:HVAC_Zone ; brick:hasPart :room, :other .
    :vav a brick:VAV ; brick:feeds :zone ; brick:hasPoint :air .
    :air a brick:Zone_Air_Temperature_Sensor ; brick:hasUnit unit:DEG_F .
    :lux a brick:Illuminance_Sensor ; brick:hasLocation :other .
"#;

#[test]
fn a_model_is_bound_by_a_list_and_stays_bound_when_applied_again() {
    let weir = Weir::started(&[]);
    weir.write("bms,id=air v=68 1\nbms,id=lux v=5 1\nbms,id=stray v=1 1");
    weir.file("hall.ttl", MODEL);
    weir.command(&["apply", "hall.ttl"]);
    let unbound = || each(&weir.get("/api/v1/points?unbound=true")["points"], "lacks");
    assert_eq!(
        unbound(),
        json!(["series", "series", "point", "point", "point"])
    );
    weir.file(
        "points.csv",
        "name,dataset,field,tags\nair,bms,v,id=air\nlux,bms,v,id=lux\n",
    );
    weir.command(&["apply", "points.csv"]);
    weir.apply(
        "entities.room = { type = 'room', part_of = [{ entity = 'floor', to = 2100-01-01 }, 'zone'] }",
    );
    assert!(!weir.command(&["apply", "hall.ttl"]).contains("updated"));
    assert!(
        weir.command(&["points", "--unbound"]).contains("id=stray")
            && unbound() == json!(["point"])
    );

    let selected = |query: &str| each(&weir.series(query).into(), "tags/id");
    assert_eq!(
        (
            selected("entity=hall"),
            selected("entity=floor&follow=feeds")
        ),
        (json!([]), json!(["air"]))
    );
    assert_eq!(
        weir.column("class=zone air temperature sensor&unit=degC", "value"),
        json!([20.0])
    );
    weir.command(&["apply", "hall.ttl", "--adopt", "hall"]);
    assert_eq!(selected("entity=hall"), json!(["air", "lux"]));
    let sql = "SELECT p.name, area_m2 FROM weir.points p JOIN weir.relations r ON r.subject = p.entity \
        JOIN weir.entities e ON e.name = r.object WHERE relation = 'part_of' AND type = 'building'";
    assert_eq!(
        weir.post("/api/v1/sql", sql)["rows"],
        json!([["air", 100.0]])
    );
}

#[test]
fn a_bad_model_or_list_names_its_cause() {
    let weir = Weir::started(&[]);
    for (name, content, cause) in [
        ("a.ttl", "@prefix : <x:> . :a :b", "not valid Turtle"),
        (
            "a.ttl",
            "<x:a/one> a <x:Room> . <x:b/one> a <x:Room> .",
            "both be called",
        ),
        ("a.csv", "a,b\n1,2", "no header"),
        (
            "a.csv",
            "point,dataset,feild\np,d,f",
            "did you mean \"field\"",
        ),
        (
            "a.csv",
            "point,dataset\np,d\np,e",
            "line 3: point \"p\" is on line 2 too",
        ),
        ("a.csv", "point;modulus\np;100,000", "thousands or decimals"),
        ("a.csv", "point,dataset,tag.id\np,d,", "every series"),
        ("a.csv", "point;modulus\np;99.999", "thousands or decimals"),
        (
            "a.csv",
            "point,dataset\np,d\nTotal,",
            "line 3: \"Total\" has no dataset",
        ),
        ("a.csv", "point,entity\np,nowhere", "there is no entity"),
    ] {
        weir.file(name, content);
        let refusal = weir.refusal(&["apply", name]);
        assert!(refusal.contains(cause), "{content}: {refusal}");
    }
}
