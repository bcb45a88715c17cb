use std::ops::Range;

use weir_live::{Finding, Rule};
use weir_model::time::{DAY, HOUR, MINUTE, Nanos, Span};
use weir_query::series::{Missing, Sample};

/// NaN is a bucket without data, and a negative value one that was spread over a gap.
fn samples(width: Nanos, values: impl IntoIterator<Item = f64>) -> Vec<Sample> {
    let sample = |(value, index): (f64, Nanos)| Sample {
        span: Span {
            start: index * width,
            end: (index + 1) * width,
        },
        value: value.abs(),
        whole: 100.0,
        full: !value.is_nan(),
        measured: value >= 0.0,
        missing: Missing::default(),
        wall: index * width,
        working_day: index * width / DAY % 7 < 5,
    };
    values.into_iter().zip(0..).map(sample).collect()
}

fn repeated(parts: &[(usize, f64)]) -> Vec<f64> {
    parts
        .iter()
        .flat_map(|(count, value)| vec![*value; *count])
        .collect()
}

/// Each episode's start, raising and end, in units of `width`.
fn times(findings: &[Finding], width: Nanos) -> Vec<(Nanos, Nanos, Option<Nanos>)> {
    findings
        .iter()
        .map(|finding| {
            (
                finding.start / width,
                finding.raised / width,
                finding.end.map(|end| end / width),
            )
        })
        .collect()
}

fn figure(finding: &Finding, name: &str) -> f64 {
    finding
        .evidence
        .iter()
        .find(|figure| figure.0 == name)
        .unwrap()
        .1
}

#[test]
fn a_threshold_waits_for_its_duration_and_clears_with_hysteresis() {
    let rule = Rule::Threshold {
        above: true,
        grows: true,
        limit: 25.0,
        clear: 23.0,
        lasting: 3 * MINUTE,
        max_gap: 2 * MINUTE,
    };
    let gap = f64::NAN;
    let values = [
        26., 26., 24., 26., gap, gap, gap, 26., gap, 30., 24., gap, 26., 23., 26.,
    ];
    let found = rule.episodes(&samples(MINUTE, values), 0);
    assert_eq!(times(&found, MINUTE), [(7, 10, Some(13))]);
    assert_eq!(figure(&found[0], "peak"), 30.0);

    let frost = Rule::Threshold {
        above: false,
        grows: true,
        limit: 5.0,
        clear: 7.0,
        lasting: 0,
        max_gap: 0,
    };
    assert_eq!(
        times(
            &frost.episodes(&samples(MINUTE, [5., 4., 6., 7., 3.]), 0),
            MINUTE
        ),
        [(1, 1, Some(3)), (4, 4, None)]
    );
}

#[test]
fn a_day_without_a_quiet_hour_is_a_leak_unless_a_gap_made_it() {
    let rule = Rule::ContinuousFlow {
        quiet: 2.0,
        lasting: DAY,
    };
    let found = |parts: &[(usize, f64)]| rule.episodes(&samples(HOUR, repeated(parts)), 0);
    assert_eq!(found(&[(23, 9.0), (1, 2.0), (23, 9.0)]), []);
    assert_eq!(found(&[(20, 9.0), (30, -9.0), (20, 9.0)]), []);
    let leak = found(&[
        (1, 0.0),
        (20, 50.0),
        (4, 6.0),
        (5, f64::NAN),
        (3, 80.0),
        (1, 0.0),
    ]);
    assert_eq!(times(&leak, HOUR), [(1, 25, Some(33))]);
    assert_eq!(figure(&leak[0], "loss_per_day"), 144.0);
}

#[test]
fn a_leaks_lowest_hour_is_a_whole_hour_of_it() {
    let rule = Rule::ContinuousFlow {
        quiet: 2.0,
        lasting: DAY,
    };
    let hours = repeated(&[(1, 0.0), (1, 3.0), (30, 12.0), (1, 5.0), (1, 0.0)]);
    let leak = rule.episodes(&samples(HOUR, hours), 0);
    assert_eq!(
        ["hours", "lowest_hour", "loss_per_day"].map(|name| figure(&leak[0], name)),
        [32.0, 12.0, 288.0]
    );
}

fn without_a_member(mut all: Vec<Sample>, buckets: Range<usize>) -> Vec<Sample> {
    for sample in &mut all[buckets] {
        sample.missing.insert(1);
    }
    all
}

#[test]
fn an_episode_waits_a_day_for_a_member_that_goes_missing() {
    let rule = Rule::ContinuousFlow {
        quiet: 2.0,
        lasting: DAY,
    };
    let ends = |hours: &[(usize, f64)], missing| {
        let all = without_a_member(samples(HOUR, repeated(hours)), missing);
        Vec::from_iter(times(&rule.episodes(&all, 0), HOUR).iter().map(|one| one.2))
    };
    assert_eq!(ends(&[(30, 9.0), (5, 0.0), (30, 9.0)], 30..35), [None]);
    assert_eq!(ends(&[(30, 9.0), (40, 0.0)], 30..70), [Some(54)]);
    assert_eq!(ends(&[(30, 9.0), (40, 0.0)], 0..70), [Some(30)]);
}

#[test]
fn a_member_that_goes_or_comes_back_makes_no_day_or_night_unusual() {
    let unusual = Rule::UnusualDay {
        deviations: 4.0,
        share: 0.3,
        floor: 0.0,
    };
    let days = samples(DAY, repeated(&[(28, 100.0), (70, 40.0), (7, 100.0)]));
    assert_eq!(unusual.episodes(&without_a_member(days, 28..98), 0), []);

    let night_flow = Rule::NightFlow {
        share: 0.25,
        floor: 0.0,
        nights: 3,
    };
    let quarters = nights(&[(28, [20.0; 12]), (5, [50.0; 12])]);
    let joined = without_a_member(quarters.clone(), 0..28 * 96);
    assert_eq!(night_flow.episodes(&joined, 0), []);
    let leak = night_flow.episodes(&without_a_member(quarters, 0..33 * 96), 0);
    assert_eq!(figure(&leak[0], "missing_series"), 1.0);
}

fn nights(quarters: &[(usize, [f64; 12])]) -> Vec<Sample> {
    let day = |night: &[f64; 12]| [&[500.0; 8][..], night, &[500.0; 76]].concat();
    samples(
        15 * MINUTE,
        quarters
            .iter()
            .flat_map(|(count, night)| day(night).repeat(*count)),
    )
}

#[test]
fn night_flow_takes_the_lowest_rolling_hour_and_freezes_its_baseline() {
    let usual = [50.0; 12];
    let high = [
        150., 140., 100., 110., 90., 100., 130., 160., 200., 200., 200., 200.,
    ];
    let rule = Rule::NightFlow {
        share: 0.25,
        floor: 10.0,
        nights: 3,
    };
    let found = rule.episodes(
        &nights(&[(28, usual), (2, high), (1, usual), (60, high), (1, usual)]),
        0,
    );
    assert_eq!(
        times(&found, HOUR),
        [(31 * 24 + 2, 33 * 24 + 5, Some(91 * 24 + 2))]
    );
    assert_eq!(
        ["night_flow", "baseline", "loss_per_day"].map(|name| figure(&found[0], name)),
        [400., 200., 4800.]
    );

    for (share, floor) in [(1.0, 10.0), (0.25, 200.0)] {
        assert_eq!(
            Rule::NightFlow {
                share,
                floor,
                nights: 3
            }
            .episodes(&nights(&[(28, usual), (5, high)]), 0),
            []
        );
    }
    assert_eq!(
        rule.episodes(&nights(&[(28, usual), (5, [-300.0; 12])]), 0),
        []
    );
}

#[test]
fn stagnation_needs_covered_days() {
    let rule = Rule::Stagnation {
        volume: 50.0,
        days: 3,
    };
    let values = [
        100.,
        1.,
        f64::NAN,
        1.,
        1.,
        100.,
        10.,
        10.,
        10.,
        20.,
        30.,
        100.,
    ];
    assert_eq!(
        times(&rule.episodes(&samples(DAY, values), 0), DAY),
        [(6, 9, Some(10))]
    );
}

#[test]
fn a_weekend_is_compared_with_weekends() {
    let mut values = [100., 104., 98., 101., 97., 10., 11.].repeat(6);
    values[33] = 100.0;
    let found = Rule::UnusualDay {
        deviations: 4.0,
        share: 0.3,
        floor: 0.0,
    }
    .episodes(&samples(DAY, values), 0);
    assert_eq!(times(&found, DAY), [(33, 34, Some(34))]);
    assert_eq!(figure(&found[0], "usual"), 10.5);
}

#[test]
fn a_balance_is_raised_by_its_share() {
    let rule = Rule::Balance {
        share: 0.1,
        floor: 0.0,
        lasting: 2 * DAY,
    };
    let found = rule.episodes(&samples(DAY, [25., 10., 25., 35., f64::NAN, 5.]), 0);
    assert_eq!(times(&found, DAY), [(2, 4, Some(5))]);
    assert_eq!(
        ["share", "loss_per_day"].map(|name| figure(&found[0], name)),
        [0.3, 30.0]
    );
}

/// Live alerts rest on this: they look again only from a little before what has changed.
#[test]
fn from_any_time_outside_an_episode_a_rule_finds_what_it_finds_over_all() {
    let rules = [
        (
            MINUTE,
            3,
            Rule::Threshold {
                above: true,
                grows: true,
                limit: 5.0,
                clear: 2.0,
                lasting: 5 * MINUTE,
                max_gap: 2 * MINUTE,
            },
        ),
        (
            HOUR,
            9,
            Rule::ContinuousFlow {
                quiet: 2.0,
                lasting: DAY,
            },
        ),
        (
            15 * MINUTE,
            150,
            Rule::NightFlow {
                share: 0.25,
                floor: 1.0,
                nights: 3,
            },
        ),
        (
            DAY,
            2,
            Rule::Stagnation {
                volume: 9.0,
                days: 3,
            },
        ),
        (
            DAY,
            1,
            Rule::UnusualDay {
                deviations: 0.9,
                share: 0.3,
                floor: 0.0,
            },
        ),
        (
            DAY,
            2,
            Rule::Balance {
                share: 0.04,
                floor: 0.0,
                lasting: 2 * DAY,
            },
        ),
    ];
    for (width, steady, rule) in rules {
        let mut episodes = 0;
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let level = |_| {
                (
                    random.usize(1..=2 * steady),
                    random.choice([0., 1., 3., 6., 9., 9., -9.]).unwrap(),
                )
            };
            let all = samples(width, repeated(&Vec::from_iter((0..80).map(level))));
            let whole = rule.episodes(&all, 0);
            episodes += whole.len();
            for from in (0..10).map(|_| random.i64(0..all.len() as i64) * width) {
                if whole.iter().all(|finding| {
                    from <= finding.start || finding.end.is_some_and(|end| end <= from)
                }) {
                    let window = &all[((from - rule.lookback()).max(0) / width) as usize..];
                    let later = whole
                        .iter()
                        .filter(|finding| finding.start >= from)
                        .cloned();
                    assert_eq!(
                        rule.episodes(window, from),
                        Vec::from_iter(later),
                        "seed {seed}, {rule:?}"
                    );
                }
            }
        }
        assert!(episodes > 20, "{rule:?}");
    }
}
