//! A snapshot has each reading exactly once, wherever it is stored.

use serde_json::json;

use crate::support::Fixture;
use crate::{START, answer, lines};

#[test]
fn a_snapshot_does_not_see_later_writes() {
    let fixture = Fixture::new();
    fixture.write(&lines("air,room=a", "t", &[(0, 1.0)]));
    let before = fixture.snapshot();
    fixture.write(&lines("air,room=a", "t", &[(0, 5.0), (60, 2.0)]));
    fixture.write(&lines("air,room=b", "t", &[(0, 3.0)]));

    let expected = json!([{"dataset": "air", "field": "t", "tags": {"room": "a"}, "unit": null, "timezone": "UTC", "time": [START], "value": [1.0]}]);
    assert_eq!(answer(&before, "dataset=air"), expected);
    fixture.seal();
    assert_eq!(answer(&before, "dataset=air"), expected);

    let after = answer(&fixture.snapshot(), "dataset=air");
    assert_eq!(after[0]["value"], json!([5.0, 2.0]));
    assert_eq!(after[1]["value"], json!([3.0]));
}

#[test]
fn an_answer_is_the_same_hot_sealed_and_mixed() {
    let first = lines("air", "t", &[(0, 1.0), (3600, 4.0)]);
    let second = lines("air", "t", &[(1800, 3.0), (5400, 8.0)]);
    let query = "dataset=air&every=1h&agg=count,mean,last";
    let expected = json!([{
        "dataset": "air", "field": "t", "tags": {}, "unit": null, "timezone": "UTC",
        "time": [START, START + 3600], "count": [2, 2], "mean": [2.0, 6.0], "last": [3.0, 8.0],
    }]);

    let hot = Fixture::new();
    hot.write(&first);
    hot.write(&second);
    assert_eq!(answer(&hot.snapshot(), query), expected);

    let mixed = Fixture::new();
    mixed.write(&first);
    mixed.seal();
    mixed.write(&second);
    assert_eq!(answer(&mixed.snapshot(), query), expected);

    mixed.seal();
    assert_eq!(answer(&mixed.snapshot(), query), expected);
}

#[test]
fn the_later_arrival_wins() {
    let fixture = Fixture::new();
    let values = || answer(&fixture.snapshot(), "dataset=air")[0]["value"].clone();
    fixture.write(&lines("air", "t", &[(0, 1.0), (60, 9.0)]));
    fixture.write(&lines("air", "t", &[(0, 2.0)]));
    assert_eq!(values(), json!([2.0, 9.0]));
    fixture.seal();
    fixture.write(&lines("air", "t", &[(0, 3.0)]));
    assert_eq!(values(), json!([3.0, 9.0]));
    fixture.seal();
    assert_eq!(values(), json!([3.0, 9.0]));
}

#[test]
fn a_query_is_running_until_its_snapshot_is_dropped() {
    let fixture = Fixture::new();
    let snapshot = fixture.snapshot();
    assert_eq!(fixture.queries.running(), 1);
    assert_eq!(snapshot.stamp(), fixture.queries.stamp());
    drop(snapshot);
    assert_eq!(fixture.queries.running(), 0);
}
