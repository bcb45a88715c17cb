//! Asks everything of every route under every role, and looks for what the role may not know.
//!
//! All that is private holds a marker. Requests misspell the marker too, to draw out suggestions, and
//! what a reply merely repeats of its request does not count.

use std::process::Command;

use reqwest::Method;

use super::{ADMIN, ask, guarded, token};
use crate::support::{Weir, wait_for};

const MARKERS: [&str; 2] = ["zqsecret", "987654"];

const DEFINITIONS: &str = r#"
    projects.zqsecret = { title = "zqsecret" }
    datasets.zqsecret = { title = "zqsecret", project = "zqsecret", keywords = ["zqsecret"], licence = "zqsecret" }
    datasets.open = { visibility = "public", project = "town" }
    datasets.listed = { visibility = "listed", tag_values.id = ["zqsecret"], fields.zqsecret.unit = "m3" }
    datasets.later = { visibility = "embargoed", embargo_until = 2200-01-01 }
    [datasets.water]
    tag_values.meter = ["zqsecret"]
    holidays = [{ from = "2026-01-01", tags.meter = "zqsecret" }]
    fields.total = { kind = "counter", replacements = [{ tags.meter = "zqsecret", at = "2026-01-01", initial = 987654 }] }
    fields.zqsecret.description = "zqsecret"
    [sources]
    zqsecret = { dataset = "zqsecret" }
    inbox = { dataset = "inbox" }
    [entities]
    zqsecret = { type = "zqsecret", zqsecret = 987654, location = { lat = 9.987654, lon = 0 } }
    library = { type = "building", part_of = "zqsecret", area_m2 = 5 }
    zqsecret-meter = { type = "meter", submeter_of = "library", feeds = "library", part_of = "zqsecret" }
    [points]
    main = { dataset = "water", tags.meter = "main", class = "Water", entity = [{ entity = "library", to = 2000-01-01 }, { entity = "zqsecret", from = 2000-01-01 }] }
    zqsecret = { dataset = "water", tags.meter = "zqsecret", class = "zqsecret", entity = "zqsecret-meter", aliases = ["zqsecret-old"] }
    zqsecret-unbound = { class = "zqsecret" }
    [queries]
    zqsecret = { sql = "SELECT * FROM zqsecret" }
    main = { public = true, series = { dataset = "$dataset" }, parameters.dataset = "water" }
    [views]
    zqsecretview = { select.dataset = "zqsecret", every = "1y", agg = "max", horizon = "100y" }
    main = { select = { dataset = "water", field = "total", tags.meter = ["main", "zqsecret"] }, every = "1y", agg = "max", by = "all", horizon = "100y" }
    [alerts]
    zqsecret = { rule = "threshold", select.field = ["zqsecret", "total", "x"], agg = "max", every = "1y", above = 100, horizon = "100y" }
    [users]
    zqsecret = { organisation = "zqsecret" }
    [policies]
    zqsecret = { allow = ["admin"], who.organisation = "zqsecret" }
    tenant = { allow = ["read"], select.entity = "library" }
    manager = { allow = ["admin"], select = { entity = "library", datasets = "water" } }
    project = { allow = ["read"], select.project = "town" }
    writer = { allow = ["write"], select.datasets = ["inbox"] }
    everything = { allow = ["admin"] }
    barred = { deny = ["read", "write"] }
"#;

fn private_world() -> Weir {
    let weir = guarded(&[]);
    weir.apply(DEFINITIONS);
    let lines = "zqsecret,zqsecret=zqsecret zqsecret=987654 1\nopen x=1 1\nlisted,id=zqsecret zqsecret=987654 1\nlater,id=zqsecret x=987654 1\n\
        water,meter=main total=1 1\nwater,meter=main total=2 2\nwater,meter=main total=3 950000000\nwater,meter=main total=987654 1700000000\n\
        water,meter=zqsecret,zqsecret=1 total=987654,zqsecret=\"zqsecret\" 1\nwater,meter=zqsecret total=987654 1";
    weir.write(lines);
    weir.seal();
    weir.try_post(
        "/write?precision=s",
        format!("{lines}\nzqsecret bad\nwater zqsecret"),
    );
    for dataset in ["zqsecret", "water", "listed", "later"] {
        assert_eq!(
            ask(
                &weir,
                ADMIN,
                Method::PUT,
                &format!("/api/v1/datasets/{dataset}/attachments/zqsecret.zqsecret"),
                "zqsecret"
            )
            .0,
            201
        );
    }
    weir.command(&["verify", "zqsecret", "--token", ADMIN]);
    token(&weir, &["zqsecret"]);
    wait_for(
        || {
            weir.get("/api/v1/episodes")["episodes"]
                .as_array()
                .unwrap()
                .len()
        },
        |raised| *raised == 6,
    );
    weir
}

const NAMES: [&str; 11] = [
    "zqsecret",
    "zqsecre",
    "zqsecret-old",
    "water",
    "listed",
    "later",
    "library",
    "main",
    "inbox",
    "1",
    "zqsecretview",
];

fn queries(path: &str) -> Vec<String> {
    let common = match path {
        "/api/v1/series" | "/api/v1/subscribe" => {
            "view=main view=zqsecretview view=zqsecreview view=main&tag.zqsecre=1 agg=max&by=all format=csv format=arrow agg=sum&by=tag.zqsecre agg=sum&by=tag.meter agg=sum&by=entity.zqsecre \
            agg=sum&by=entity.building&per=zqsecre agg=consumption,max&every=1y agg=last&every=1y&fill=linear&to=2025-01-01 agg=p50 \
            agg=balance&entity=library entity=library&follow=feeds unit=kWh max_points=2 bbox=-1,-1,20,20 agg=max&profile=weekday"
        }
        "/api/v1/episodes" => "alert=zqsecre state=open",
        "/api/v1/search" => "bbox=-1,-1,20,20 from=1960-01-01 q=zq q=library q=987",
        "/api/v1/points" => "unbound=true entity=library&follow=feeds bbox=-1,-1,20,20",
        "/api/v1/entities" => "entity=library&follow=feeds bbox=-1,-1,20,20",
        "/api/v1/trace" => "dataset=water&time=1970-01-01T00:00:01Z",
        _ => "",
    };
    let keys = [
        "dataset",
        "entity",
        "class",
        "point",
        "field",
        "tag.meter",
        "q",
        "project",
        "source",
    ];
    let selections = keys
        .iter()
        .flat_map(|key| NAMES[..6].iter().map(move |name| format!("{key}={name}")));
    let mut queries: Vec<String> = common.split_whitespace().map(str::to_owned).collect();
    if !path.contains('{') || path.ends_with("/run") {
        queries.extend(selections);
    }
    queries.push(String::new());
    queries
}

fn statements() -> Vec<String> {
    let tables = "water main zqsecret zqsecre zqsecretview listed later weir.datasets weir.points weir.entities weir.relations information_schema.tables \
        information_schema.columns pg_catalog.pg_class pg_catalog.pg_attribute series('water') series('zqsecre') series(entity=>'zqsecre')";
    let others = [
        "SELECT zqsecre FROM water",
        "SELECT meter, max(total), last(total, time) FROM water GROUP BY 1",
        "SELECT last(total, time), max(time) FROM water",
        "SELECT total FROM water WHERE total > 100",
        "EXPLAIN SELECT * FROM water",
    ];
    tables
        .split_whitespace()
        .map(|table| format!("SELECT * FROM {table}"))
        .chain(others.map(str::to_owned))
        .collect()
}

/// Every request that the role's replies to hold a marker.
fn leaks(weir: &Weir, token: &str, changes: bool) -> Vec<String> {
    let mut found = Vec::new();
    let mut look = |request: String, reply: String| {
        let mut echoes = request
            .split(['/', '=', '?', ' ', '&'])
            .filter(|word| word.contains(MARKERS[0]));
        let refused = reply.contains("\"error\"") || reply.contains("ERROR");
        // A refusal may quote the name that it was given, but only as it quotes any other.
        let reply = if refused && let Some(echo) = echoes.next() {
            reply
                .replace(&format!("{echo}\\\";"), "")
                .replace(&format!("{echo}\";"), "")
        } else {
            reply
        };
        if MARKERS.iter().any(|marker| reply.contains(marker)) {
            found.push(format!("{request}: {reply}"));
        }
    };
    for (path, item) in weir.get("/api/v1/openapi.json")["paths"]
        .as_object()
        .unwrap()
    {
        let methods = item
            .as_object()
            .unwrap()
            .keys()
            .map(|method| method.to_uppercase().parse::<Method>().unwrap());
        for method in methods.filter(|method| changes || method == Method::GET) {
            let mut paths: Vec<String> = NAMES
                .map(|name| {
                    path.replace("{name}", name)
                        .replace("{id}", name)
                        .replace("{file}", "zqsecre.zqsecre")
                })
                .into();
            paths.dedup();
            for target in paths.iter().flat_map(|one| {
                queries(path)
                    .into_iter()
                    .map(move |query| format!("{one}?{query}"))
            }) {
                let (status, reply) = ask(
                    weir,
                    token,
                    method.clone(),
                    &target,
                    if method == Method::GET { "" } else { "{}" },
                );
                assert_ne!(status, 500, "{method} {target}: {reply}");
                look(format!("{method} {target}"), reply);
            }
        }
    }
    let user = if token.is_empty() {
        "anonymous"
    } else {
        "anyone"
    };
    for statement in statements() {
        look(
            format!("SQL {statement}"),
            ask(weir, token, Method::POST, "/api/v1/sql", &statement).1,
        );
    }
    for statement in statements().into_iter().chain([
        "\\dt".to_owned(),
        "\\d water".to_owned(),
        "\\d zq*".to_owned(),
    ]) {
        let address = format!(
            "host=127.0.0.1 port={} dbname=weir user={user} password='{token}'",
            weir.pg_port()
        );
        let output = Command::new("psql")
            .args(["-Xw", &address, "-c", &statement])
            .output()
            .unwrap();
        let reply = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!reply.contains("FATAL"), "{reply}");
        look(format!("psql {statement}"), reply);
    }
    found
}

#[test]
#[ignore = "needs psql: run ops/test"]
fn no_route_under_any_role_gives_away_what_is_private() {
    let weir = private_world();
    let mut roles = ["tenant", "manager", "project", "writer"]
        .map(|role| (role, token(&weir, &[role, "--policy", role])))
        .to_vec();
    roles.push((
        "barred",
        token(
            &weir,
            &["barred", "--policy", "everything", "--policy", "barred"],
        ),
    ));
    roles.push(("nobody", String::new()));
    let version = weir.status()["catalog_version"].clone();
    for (role, token) in &roles {
        assert_eq!(leaks(&weir, token, true), [""; 0], "as {role}");
    }
    assert_eq!(
        weir.status()["catalog_version"].as_u64(),
        version.as_u64().map(|version| version + 1),
        "only the writer's one file"
    );
    // The same search must find the markers where they may be seen.
    let seen = leaks(&weir, ADMIN, false);
    for way in [
        "/series",
        "/latest",
        "/subscribe",
        "/views",
        "/episodes",
        "/search",
        "/datasets",
        "/entities",
        "/points",
        "/rejects",
        "/audit",
        "/dcat",
        "SQL",
        "psql",
    ] {
        assert!(
            seen.iter()
                .any(|leak| leak.split(": ").next().unwrap().contains(way)),
            "{way}"
        );
    }
}
