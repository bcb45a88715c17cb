use std::collections::{BTreeMap, BTreeSet};

use weir_core::time::Span;
use weir_live::{Membership, Rollup, Summary};

/// Order shows in it, as it does in `first` and `last`.
fn concatenate(summaries: &mut dyn Iterator<Item = &[u8]>) -> Summary {
    summaries.flatten().copied().collect()
}

#[test]
fn accumulated_changes_equal_a_naive_join() {
    for seed in 0..20 {
        let (mut random, mut rollup) = (fastrand::Rng::with_seed(seed), Rollup::new(concatenate));
        let (mut members, mut summaries, mut totals) = (BTreeSet::new(), BTreeMap::new(), BTreeMap::new());
        for _ in 0..40 {
            if random.u8(..4) == 0 {
                let all = (0..6).flat_map(|stint| (0..3).map(move |group| (stint, group)));
                let some = all.filter(|_| random.u8(..3) == 0);
                members = some
                    .map(|(stint, group)| Membership { stint, group, rank: 9 - stint as usize })
                    .collect();
                summaries.retain(|(stint, _), _| members.iter().any(|member| member.stint == *stint));
                rollup.regroup(members.clone());
            }
            let (stint, start) = (random.u64(..6), random.i64(0..8));
            let span = Span { start, end: start + 3 };
            let new: Vec<_> =
                (start..start + random.i64(0..4)).map(|at| (at, Summary::from([random.u8(..3)]))).collect();
            summaries.retain(|(own, bucket), _| *own != stint || !span.contains(*bucket));
            summaries.extend(new.iter().map(|(bucket, summary)| ((stint, *bucket), summary[0])));
            rollup.replace(stint, span, new);

            for (place, total) in rollup.settle() {
                let before = match total {
                    Some(total) => totals.insert(place, total.to_vec()),
                    None => totals.remove(&place),
                };
                assert_ne!(before.as_ref(), totals.get(&place), "seed {seed}: nothing changed at {place:?}");
            }
            let mut naive = BTreeMap::<_, Vec<u8>>::new();
            for ((stint, bucket), value) in summaries.iter().rev() {
                for member in members.iter().filter(|member| member.stint == *stint) {
                    naive.entry((member.group, *bucket)).or_default().push(*value);
                }
            }
            assert_eq!(totals, naive, "seed {seed}");
        }
    }
}
