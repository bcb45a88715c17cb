//! Words what a rule has found, and gives the query that shows what it looked at.

use std::collections::BTreeMap;

use serde_json::Value;
use weir_catalog::{Alert, RuleKind};
use weir_model::time::rfc3339;
use weir_query::series::{Label, Query};

use crate::rules::Finding;

/// The parameters that shape an alert's buckets, and do not select its series.
const SHAPING: [&str; 5] = ["agg", "every", "tz", "unit", "base"];

/// The unit of the evidence. That of a silence is about time alone.
fn unit<'a>(alert: &Alert, label: &'a Label) -> Option<&'a str> {
    if alert.rule == RuleKind::Silence {
        return None;
    }
    label.unit.as_deref()
}

pub(super) fn summary(alert: &Alert, label: &Label, finding: &Finding) -> String {
    let unit = unit(alert, label).unwrap_or("");
    let figure = |name: &str| {
        let found = finding.evidence.iter().find(|figure| figure.0 == name);
        found.map_or(f64::NAN, |figure| figure.1)
    };
    let amount = |name: &str| {
        format!("{} {unit}", rounded(figure(name)))
            .trim_end()
            .to_owned()
    };
    let loss = format!("about {} a day", amount("loss_per_day"));
    let said = match alert.rule {
        RuleKind::Threshold => {
            let side = if alert.above.is_some() {
                "above"
            } else {
                "below"
            };
            format!(
                "went {side} {}, and reached {}",
                amount("limit"),
                amount("peak")
            )
        }
        RuleKind::ContinuousFlow => format!(
            "had no quiet hour in {} hours, a loss of {loss}",
            figure("hours")
        ),
        RuleKind::NightFlow => format!(
            "used {} in the quietest hour of the night against a usual {}, a loss of {loss}",
            amount("night_flow"),
            amount("baseline")
        ),
        RuleKind::Stagnation => format!(
            "passed only {} in {} days",
            amount("passed"),
            figure("days")
        ),
        RuleKind::Balance => format!(
            "had {:.0}% that its sub-meters do not account for, {loss}",
            100.0 * figure("share")
        ),
        RuleKind::UnusualDay => format!(
            "used {} in a day against a usual {}",
            amount("use"),
            amount("usual")
        ),
        _ => format!("sent nothing after {}", rfc3339(finding.start)),
    };
    format!("{}.{}{} {said}", label.dataset, label.field, label.tags)
}

pub(super) fn evidence(alert: &Alert, label: &Label, finding: &Finding) -> BTreeMap<String, Value> {
    let mut evidence = BTreeMap::new();
    for (name, figure) in &finding.evidence {
        evidence.insert((*name).to_owned(), Value::from(*figure));
    }
    if let Some(unit) = unit(alert, label) {
        evidence.insert("unit".to_owned(), unit.into());
    }
    evidence
}

/// The alert's query, narrowed to one group.
pub(super) fn narrowed_query(alert: &Alert, query: &Query, label: &Label) -> Vec<(String, String)> {
    let mut pairs = vec![
        ("dataset".to_owned(), label.dataset.clone()),
        ("field".to_owned(), label.field.to_string()),
    ];
    for (key, value) in label.tags.iter() {
        let kind = key.strip_prefix("entity.").unwrap_or(key);
        let is_entity = query.by_entity.iter().any(|grouped| grouped == kind);
        let name = if is_entity {
            "entity".to_owned()
        } else {
            format!("tag.{key}")
        };
        pairs.push((name, value.to_owned()));
    }
    let narrowing = pairs.len();
    for (name, mut value) in alert.pairs() {
        let matters = alert.by.is_some() || SHAPING.contains(&name.as_str());
        if !matters || pairs[..narrowing].iter().any(|(other, _)| *other == name) {
            continue;
        }
        if name == "agg" && value == "integral" && label.kind.is_meter() {
            value = "consumption".to_owned();
        }
        pairs.push((name, value));
    }
    pairs
}

/// To three significant figures, or a whole number.
fn rounded(number: f64) -> String {
    let decimals = (2.0 - number.abs().log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{number:.decimals$}")
        .parse::<f64>()
        .unwrap_or(number)
        .to_string()
}
