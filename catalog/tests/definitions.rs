use weir_catalog::{Action, Catalog, DefinitionKind, Definitions, Result};

const WATER: &str = r#"
[datasets.water]
timezone = "Europe/Dublin"
fields.total = { kind = "counter", unit = "m3", modulus = 100000 }

[sources.bms]
dataset = "water"
kafka = { brokers = "b:9092", topic = "t", properties = { sasl.username = "u", "sasl.password" = { env = "WEIR_SECRET_K" } } }
where = { event = "reading", device.kind = [1, 2] }
time = { from = ["d", "t"], format = "%F %T", timezone = "UTC" }
tags = { meter = "device.id" }
fields.total = { from = "reading", unit = "L" }
quality = { from = "status", bad = ["fault"] }
"#;

fn catalog(toml: &str) -> Result<Catalog> {
    Ok(Catalog::empty(64)
        .apply(Definitions::from_toml(toml)?)?
        .next
        .unwrap())
}

#[test]
fn what_is_exported_or_stored_reads_back_the_same() {
    let definitions = catalog(WATER).unwrap().definitions;
    assert_eq!(
        Definitions::from_toml(&definitions.to_toml()).unwrap(),
        definitions
    );
    assert_eq!(
        Definitions::from_json(serde_json::to_value(&definitions).unwrap()).unwrap(),
        definitions
    );
}

#[test]
fn a_mistake_is_named_with_its_place_and_remedy() {
    for (right, wrong, expected) in [
        (
            "timezone = \"Europe",
            "timezon = \"Europe",
            "datasets.water.timezon: unknown key \"timezon\"; did you mean \"timezone\"?",
        ),
        ("[sources.bms]", "[source.bms]", "did you mean \"sources\"?"),
        ("kafka =", "kafak =", "did you mean \"kafka\"?"),
        (
            "from = \"reading\"",
            "form = \"reading\"",
            "sources.bms.fields.total.form: unknown key \"form\"; did you mean \"from\"?",
        ),
        ("\"counter\"", "\"countr\"", "did you mean \"counter\"?"),
        ("Europe/Dublin", "Europe/Dubln", "\"Europe/Dublin\""),
        (
            "unit = \"L\"",
            "unit = \"kWh\"",
            "sources.bms.fields.total.unit: dataset \"water\" keeps this field in m3",
        ),
        ("unit = \"L\"", "unit = \"gallons\"", "US or imperial"),
        (", timezone = \"UTC\"", "", "add timezone"),
        ("device.id", "$kye", "did you mean \"$key\"?"),
        (
            "{ env = \"WEIR_SECRET_K\" }",
            "\"hunter2\"",
            "a secret is never stored",
        ),
        (
            "WEIR_SECRET_K",
            "HOME",
            "only variables that begin with WEIR_SECRET_",
        ),
        ("sasl.username", "plugin.library.paths", "would run code"),
        ("sasl.username", "isolation.level", "Weir sets this itself"),
    ] {
        let error = catalog(&WATER.replacen(right, wrong, 1))
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(expected) && !error.contains("hunter2"),
            "{wrong}: {error}"
        );
    }
}

#[test]
fn apply_replaces_what_it_names_and_says_what_needs_reprocessing() {
    let first = catalog(WATER).unwrap();
    let apply = |toml: &str| first.apply(Definitions::from_toml(toml).unwrap()).unwrap();
    assert!(apply(WATER).next.is_none());
    let added = apply("[datasets.air]").next.unwrap();
    assert_eq!(
        (
            added.version(),
            added.definitions.datasets.len(),
            added.definitions.sources.len()
        ),
        (2, 2, 1)
    );

    let rescaled = apply(&WATER.replace("unit = \"L\"", "unit = \"m3\""));
    assert_eq!(
        rescaled
            .edits
            .iter()
            .map(|edit| edit.action)
            .collect::<Vec<_>>(),
        [Action::Unchanged, Action::Updated]
    );
    assert_eq!(
        first.remapped_by(&rescaled.next.unwrap()),
        [Some("water".to_owned())].into()
    );
    assert!(
        first
            .remapped_by(
                &apply(&WATER.replace("unit = \"m3\"", "unit = \"L\""))
                    .next
                    .unwrap()
            )
            .is_empty()
    );
    assert!(
        first
            .remove(DefinitionKind::Dataset, "water")
            .unwrap_err()
            .to_string()
            .contains("remove the source first")
    );
}

#[test]
fn another_source_does_not_change_the_unit_that_a_field_took_from_the_first() {
    let source = |name: &str, unit: &str| {
        format!("sources.{name} = {{ dataset = 'd', fields.v.unit = '{unit}' }}")
    };
    let both = catalog(&source("b", "L"))
        .unwrap()
        .apply(Definitions::from_toml(&source("a", "m3")).unwrap())
        .unwrap()
        .next
        .unwrap();
    let stored = Catalog::from_stored(2, both.to_stored(), 64).unwrap();
    assert_eq!(
        (both.rules.unit("d", "v"), stored.rules.unit("d", "v")),
        (Some("L"), Some("L"))
    );
}

#[test]
fn a_unit_that_an_earlier_release_changed_stays_the_one_that_is_sent() {
    let stored = serde_json::json!({
        "definitions": { "datasets": { "d": { "fields": { "v": { "unit": "m3" } } } } },
        "first_units": { "d": { "v": "L" } },
        "change": { "time": 0, "by": "local", "edits": [] },
        "holdings": { "tokens": {}, "attachments": {} },
    });
    let old = Catalog::from_stored(2, stored, 64).unwrap();
    let apply = |toml: &str| {
        let plan = old.apply(Definitions::from_toml(toml).unwrap()).unwrap();
        plan.next.unwrap()
    };
    let unrelated = apply("[datasets.other]");
    for catalog in [&old, &unrelated] {
        assert_eq!(catalog.sent_unit("d", "v"), Some("m3"));
        assert_eq!(catalog.fields_without_sent_unit("d"), ["v"]);
    }
    let corrected = apply("datasets.d.fields.v = { unit = 'm3', sent_unit = 'L' }");
    assert_eq!(corrected.sent_unit("d", "v"), Some("L"));
    assert!(corrected.fields_without_sent_unit("d").is_empty());
}

#[test]
fn expressions_read_a_field_in_its_own_unit_while_its_history_keeps_another() {
    let defined = catalog("datasets.d.fields.total.unit = 'm3'").unwrap();
    let kept = [("total".to_owned(), "L".to_owned())];
    let variant = defined.with_sent_units("d", &kept).unwrap();
    let target = variant.rules.target("d", "total").unwrap();
    let sent = target.sent.as_ref().unwrap();
    assert_eq!(sent.conversion.apply(2000.0), 2.0);
    assert!(sent.for_expressions.is_none());
}
