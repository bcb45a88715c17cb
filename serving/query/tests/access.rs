//! A caller learns only of what it may read, in answers and in refusals alike.

use serde_json::json;
use weir_catalog::Token;
use weir_query::caller::new_secret;
use weir_query::{Error, Snapshot};

use crate::support::Fixture;
use crate::{answer, lines, try_answer};

const DEFINITIONS: &str = r#"
[entities.library]
type = "building"

[points.library-temperature]
dataset = "air"
field = "t"
tags = { room = "a" }
entity = "library"

[policies.tenant]
allow = ["read"]
select = { entity = "library" }
"#;

/// One series in the library, one beside it, and one in another dataset.
fn campus() -> Fixture {
    let fixture = Fixture::new();
    fixture.apply(DEFINITIONS);
    fixture.write(&lines("air,room=a", "t", &[(0, 1.0)]));
    fixture.write(&lines("air,room=b", "t", &[(0, 10.0)]));
    fixture.write(&lines("water", "total", &[(0, 100.0)]));
    fixture
}

fn as_tenant(fixture: &Fixture) -> Snapshot {
    let (secret, sha256) = new_secret();
    let token = Token {
        sha256,
        user: None,
        policies: vec!["tenant".to_owned()],
        created: 0,
        expires: None,
    };
    fixture
        .speed
        .change_catalog("test", |catalog| catalog.add_token("tenant", token))
        .unwrap();
    let caller = fixture.queries.identify(Some(&secret)).unwrap();
    fixture.queries.pin(&caller, || false)
}

#[test]
fn a_policy_hides_series() {
    let fixture = campus();
    let pooled = "dataset=air&agg=sum&by=all";
    assert_eq!(answer(&fixture.snapshot(), pooled)[0]["sum"], json!([11.0]));

    let tenant = as_tenant(&fixture);
    assert_eq!(answer(&tenant, pooled)[0]["sum"], json!([1.0]));
    let readable = answer(&tenant, "dataset=air");
    assert_eq!(readable.as_array().unwrap().len(), 1);
    assert_eq!(readable[0]["tags"], json!({"room": "a"}));
}

#[test]
fn an_unknown_dataset_suggests_the_nearest() {
    let fixture = campus();
    let refusal = try_answer(&fixture.snapshot(), "dataset=watr").unwrap_err();
    let expected = r#"there is no dataset "watr"; did you mean "water"?"#;
    assert_eq!(refusal, Error::NotFound(expected.to_owned()));
}

#[test]
fn a_hidden_dataset_is_refused_as_if_it_did_not_exist() {
    let fixture = campus();
    let refusal = try_answer(&as_tenant(&fixture), "dataset=water").unwrap_err();
    let expected = r#"there is no dataset "water"; use one of air"#;
    assert_eq!(refusal, Error::NotFound(expected.to_owned()));
}
