use std::collections::{BTreeMap, BTreeSet};

use weir_live::{Membership, Rollup};
use weir_model::time::Span;
use weir_query::series::EncodedSummary;

/// Order shows in it, as it does in `first` and `last`.
fn concatenate(summaries: &mut dyn Iterator<Item = &[u8]>) -> EncodedSummary {
    summaries.flatten().copied().collect()
}

#[test]
fn accumulated_changes_equal_a_naive_join() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rollup = Rollup::new(concatenate);
        let mut members = BTreeSet::new();
        let mut summaries = BTreeMap::new();
        let mut totals = BTreeMap::new();
        for _ in 0..40 {
            if random.u8(..4) == 0 {
                let all = (0..6).flat_map(|id| (0..3).map(move |group| (id, group)));
                let some = all.filter(|_| random.u8(..3) == 0);
                members = some
                    .map(|(id, group)| Membership {
                        id,
                        group,
                        rank: 9 - id as usize,
                    })
                    .collect();
                summaries.retain(|(id, _), _| members.iter().any(|member| member.id == *id));
                rollup.regroup(members.clone());
            }
            let id = random.u64(..6);
            let start = random.i64(0..8);
            let span = Span {
                start,
                end: start + 3,
            };
            let new: Vec<_> = (start..start + random.i64(0..4))
                .map(|at| (at, EncodedSummary::from([random.u8(..3)])))
                .collect();
            summaries.retain(|(own, bucket), _| *own != id || !span.contains(*bucket));
            summaries.extend(
                new.iter()
                    .map(|(bucket, summary)| ((id, *bucket), summary[0])),
            );
            rollup.replace(id, span, new);

            for (key, total) in rollup.settle() {
                let before = match total {
                    Some(total) => totals.insert(key, total.to_vec()),
                    None => totals.remove(&key),
                };
                assert_ne!(
                    before.as_ref(),
                    totals.get(&key),
                    "seed {seed}: nothing changed at {key:?}"
                );
            }
            let mut naive = BTreeMap::<_, Vec<u8>>::new();
            for ((id, bucket), value) in summaries.iter().rev() {
                for member in members.iter().filter(|member| member.id == *id) {
                    naive
                        .entry((member.group, *bucket))
                        .or_default()
                        .push(*value);
                }
            }
            assert_eq!(totals, naive, "seed {seed}");
        }
    }
}
