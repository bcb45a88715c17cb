//! Words what a rule has found, and gives the query that shows what it looked at.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use weir_catalog::{Alert, RuleKind, is_class};
use weir_query::output::local_time;
use weir_query::series::{ContinuousQuery, Label};

use crate::rules::{Finding, MISSING_SERIES};

/// The parameters that shape an alert's buckets, and do not select its series.
const SHAPING: [&str; 6] = ["agg", "every", "tz", "unit", "base", "window"];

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
        _ => format!(
            "sent nothing after {}",
            local_time(finding.start, label.zone)
        ),
    };
    let summary = format!("{}.{}{} {said}", label.dataset, label.field, label.tags);
    let missing = figure(MISSING_SERIES);
    if missing.is_nan() {
        return summary;
    }
    format!("{summary}, with {missing} of its series missing")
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
pub(super) fn narrowed_query(
    alert: &Alert,
    continuous: &ContinuousQuery,
    group: usize,
) -> Vec<(String, String)> {
    let query = &continuous.query;
    let label = &continuous.groups[group].label;
    let mut datasets = BTreeSet::new();
    let mut fields = BTreeSet::new();
    for member in continuous.members(group) {
        datasets.insert(&*member.dataset);
        fields.insert(&*member.series.key.field);
    }
    let mut pairs = Vec::new();
    for dataset in datasets {
        pairs.push(("dataset".to_owned(), dataset.to_owned()));
    }
    for field in fields {
        pairs.push(("field".to_owned(), field.to_owned()));
    }
    for (key, value) in label.tags.iter() {
        let kind = key.strip_prefix("entity.").unwrap_or(key);
        let is_entity = query.by_entity.iter().any(|grouped| grouped == kind);
        let name = match key {
            // Naming a class would pool the groups of its subclasses with it.
            "class" if query.by_class && has_subclass(continuous, value) => continue,
            "class" if query.by_class => "class".to_owned(),
            _ if is_entity => "entity".to_owned(),
            _ => format!("tag.{key}"),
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

/// Whether another group is of a subclass of this class.
fn has_subclass(continuous: &ContinuousQuery, class: &str) -> bool {
    let groups = continuous.groups.iter();
    let mut classes = groups.filter_map(|group| group.label.tags.get("class"));
    classes.any(|other| other != class && is_class(other, class))
}

/// To three significant figures, or a whole number.
fn rounded(number: f64) -> String {
    let decimals = (2.0 - number.abs().log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{number:.decimals$}")
        .parse::<f64>()
        .unwrap_or(number)
        .to_string()
}
