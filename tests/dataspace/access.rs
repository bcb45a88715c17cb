//! Tokens, policies, visibilities, TLS and the audit log.

use std::io::Read;
use std::process::Command;

use reqwest::Method;
use serde_json::json;

use super::{ADMIN, MARCH, ask, each, guarded, read, register, token};
use crate::support::{Weir, setting, wait_for};

fn tenants() -> Weir {
    let weir = guarded(&[]);
    weir.write(&(register("water,meter=a total", 10) + &register("water,meter=b total", 1)));
    weir.apply(
        r#"
        datasets.water.fields.total.kind = "counter"
        entities = { library.type = "building", gym.type = "building" }
        points.a = { dataset = "water", tags.meter = "a", entity = [{ entity = "library", to = 2026-03-11 }, { entity = "gym", from = 2026-03-11 }] }
        points.b = { dataset = "water", tags.meter = "b", entity = "library" }
        organisations.acme.sector = "retail"
        users = { anna.organisation = "acme", ben.organisation = "other" }
        policies.tenant = { allow = ["read", "write"], who.sector = "retail", select.entity = "library" }
        policies.all = { allow = ["admin"] }
        policies.not-library = { deny = ["read"], select.entity = "library" }
        "#,
    );
    weir
}

#[test]
fn a_policy_filters_series_and_their_time_before_any_aggregation() {
    let weir = tenants();
    let anna = token(&weir, &["anna"]);
    let ben = token(&weir, &["ben"]);
    let outsider = token(
        &weir,
        &["outsider", "--policy", "all", "--policy", "not-library"],
    );
    let total = |token: &str| {
        read(
            &weir,
            token,
            "/api/v1/series?dataset=water&by=all&agg=consumption",
        )["series"][0]["consumption"]
            .clone()
    };
    let sql = |token: &str| {
        ask(
            &weir,
            token,
            Method::POST,
            "/api/v1/sql",
            "SELECT count(*), max(total) FROM water",
        )
        .1
    };
    for _ in 0..2 {
        assert_eq!(
            [total(&anna), total(&outsider), total(ADMIN)],
            [json!([2400.0 + 744.0]), json!([5040.0]), json!([8184.0])]
        );
        assert!(sql(&anna).contains("[[985,3390.0]]") && sql(&outsider).contains("[[505,8440.0]]"));
        assert_eq!(
            each(&read(&weir, &anna, "/api/v1/latest")["series"], "value/0"),
            json!([3390.0, 1744.0])
        );
        weir.seal();
    }
    weir.apply(
        "entities.estate = { title = 'Zanzibar', location = { lat = 1, lon = 1 } }\nentities.library.part_of = 'estate'\n\
         datasets.hr.project = 'staff'\npolicies.no-hr = { deny = ['read'], select.project = 'staff' }",
    );
    for query in ["q=zanzibar", "bbox=0,0,2,2"] {
        let totals = [&anna, ADMIN]
            .map(|token| read(&weir, token, &format!("/api/v1/search?{query}"))["total"] != 0);
        assert_eq!(totals, [false, true], "{query}");
    }
    assert!(
        weir.refusal(&["remove", "dataset", "hr", "--token", ADMIN])
            .contains("no-hr")
    );
    assert_eq!(
        ask(&weir, &ben, Method::GET, "/api/v1/series?dataset=water", "").0,
        404
    );
    assert_eq!(
        ask(&weir, &outsider, Method::GET, "/api/v1/rejects", "").0,
        403,
        "a deny wins over admin"
    );
}

#[test]
fn a_write_that_reaches_beyond_its_policy_stores_nothing() {
    let weir = tenants();
    weir.apply("points.gym = { dataset = 'water', tags.serial = '7', entity = 'gym' }");
    let anna = token(&weir, &["anna"]);
    let before = weir.count("water");
    let write = |lines: &str| {
        ask(
            &weir,
            &anna,
            Method::POST,
            "/write?precision=s",
            &format!("water,meter=b total=1 1\n{lines}"),
        )
        .0
    };
    let beyond = [
        "other x=1 1".to_owned(),
        "water,meter=z total=1 1".to_owned(),
        format!("water,meter=a total=1 {}", MARCH * 2 - 1_770_000_000),
        "water,meter=b,serial=7 total=1 1".to_owned(),
    ];
    assert_eq!(
        (beyond.map(|lines| write(&lines)), weir.count("water")),
        ([403; 4], before)
    );
    assert_eq!(
        (write("water,meter=a total=1 1"), weir.count("water")),
        (204, before + 2)
    );
    assert_eq!(
        (
            write("water,meter=a total=1 2\ngarbage"),
            weir.count("water")
        ),
        (400, before + 3)
    );
}

#[test]
fn visibility_decides_for_those_without_a_token_and_an_embargo_ends_by_itself() {
    let weir = guarded(&[]);
    weir.write("closed x=1 1\nlisted x=1 1\nopen x=1 1\nlater x=1 1\nsoon x=1 1");
    let soon = (chrono::Utc::now() + chrono::Duration::seconds(2)).to_rfc3339();
    weir.apply(&format!(
        "[datasets]\nlisted.visibility = 'listed'\nopen.visibility = 'public'\n\
         later = {{ visibility = 'embargoed', embargo_until = 2200-01-01 }}\nsoon = {{ visibility = 'embargoed', embargo_until = '{soon}' }}"
    ));
    let status = |name: &str| {
        ask(
            &weir,
            "",
            Method::GET,
            &format!("/api/v1/series?dataset={name}"),
            "",
        )
        .0
    };
    assert_eq!(
        ["closed", "absent", "listed", "later", "open"].map(status),
        [401, 401, 401, 401, 200]
    );
    assert_eq!(
        each(&read(&weir, "", "/api/v1/datasets")["datasets"], "name"),
        json!(["later", "listed", "open", "soon"])
    );
    wait_for(|| status("soon"), |status| *status == 200);
}

#[test]
fn a_token_is_stored_hashed_and_stops_when_revoked_or_expired() {
    let mut weir = tenants();
    let anna = token(&weir, &["anna"]);
    let brief = token(&weir, &["brief", "--policy", "all", "--expires", "1s"]);
    let journal = std::fs::read_dir(weir.data().join("journal"))
        .unwrap()
        .flat_map(|file| std::fs::read(file.unwrap().path()));
    let shown = weir.text("/api/v1/tokens")
        + &weir.text("/api/v1/export")
        + &weir.text("/api/v1/audit")
        + &weir.log();
    assert!(
        !journal
            .chain([shown.into_bytes()])
            .any(|bytes| String::from_utf8_lossy(&bytes).contains(&anna))
    );
    weir.crash_and_restart();

    let endless = weir
        .plain
        .post(format!("{}/api/v1/sql?format=csv", weir.url))
        .bearer_auth(&anna);
    let mut download = endless
        .body("SELECT * FROM generate_series(1, 100000000000)")
        .send()
        .unwrap();
    download.read_exact(&mut [0; 10]).unwrap();
    weir.command(&["token", "revoke", "anna", "--token", ADMIN]);
    assert_eq!(ask(&weir, &anna, Method::GET, "/api/v1/latest", "").0, 401);
    assert!(std::io::copy(&mut download.take(100 << 20), &mut std::io::sink()).is_err());
    wait_for(
        || ask(&weir, &brief, Method::GET, "/api/v1/status", ""),
        |(status, reply)| *status == 401 && reply.contains("expired"),
    );
}

#[test]
fn the_audit_log_says_who_changed_what() {
    let mut weir = tenants();
    let deputy = token(&weir, &["deputy", "--policy", "all"]);
    weir.command(&["remove", "point", "b", "--token", &deputy]);
    for _ in 0..2 {
        let entries = weir.get("/api/v1/audit")["entries"].clone();
        assert_eq!(
            each(&entries, "by"),
            json!(["token deputy", "admin", "admin"])
        );
        assert_eq!(
            entries[0]["changes"],
            json!([{ "kind": "point", "name": "b", "action": "removed" }])
        );
        weir.seal();
        weir.crash_and_restart();
    }
}

#[test]
#[ignore = "needs psql and the test certificates: run ops/test"]
fn with_a_certificate_both_listeners_take_only_tls() {
    let ca = setting("WEIR_TEST_CA");
    let weir = guarded(&[
        "--tls-cert",
        &ca.replace("ca.pem", "server.pem"),
        "--tls-key",
        &ca.replace("ca.pem", "server.key"),
    ]);
    let _silent = std::net::TcpStream::connect(weir.url.trim_start_matches("https://")).unwrap();
    assert!(
        weir.command(&["status", "--token", ADMIN, "--ca-cert", &ca])
            .contains("workers")
    );
    assert!(
        weir.refusal(&["status", "--token", ADMIN])
            .contains("--ca-cert")
    );
    assert!(
        weir.plain
            .get(weir.url.replace("https", "http") + "/health")
            .send()
            .is_err()
    );
    let psql = |mode: &str| {
        let address = format!(
            "host=127.0.0.1 port={} dbname=weir password={ADMIN} sslmode={mode} sslrootcert={ca}",
            weir.pg_port()
        );
        let output = Command::new("psql")
            .args(["-XAtw", &address, "-c", "SELECT 6 * 7"])
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert_eq!(psql("verify-full"), "42\n");
    assert!(psql("disable").contains("only TLS"));
}
