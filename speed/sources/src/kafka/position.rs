//! Where to go on in each partition, given the stored positions and the topic as it is.

use weir_format::record::Positions;

use super::watcher::Topic;

pub(super) fn stream(name: &str, partition: usize) -> String {
    format!("{name}/{partition}")
}

/// The first offset not yet stored, with the id of the topic it is in. Resume here, without adding one.
pub(super) fn encode(name: &str, partition: usize, id: &str, next: i64) -> (String, String) {
    (stream(name, partition), format!("{id}:{next}"))
}

/// The topic's id and the offset.
fn decode(position: &str) -> Option<(&str, i64)> {
    let (id, next) = position.split_once(':')?;
    Some((id, next.parse().ok()?))
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Resumption {
    /// For each partition, where to read next. Lost offsets are passed over.
    pub next: Vec<i64>,
    /// The ranges that expired unread. Reading must not begin while there are any.
    pub lost: Vec<String>,
    /// Why some partitions begin again, to be kept on the record.
    pub notices: Vec<String>,
}

pub(super) fn resume(name: &str, topic: &Topic, stored: &Positions) -> Resumption {
    let mut plan = Resumption::default();
    for (partition, readable) in topic.partitions.iter().enumerate() {
        let position = stored
            .get(&stream(name, partition))
            .and_then(|position| decode(position));
        let next = match position {
            None => readable.start,
            Some((id, _)) if id != topic.id => {
                plan.notices = vec![format!(
                    "topic {name:?} was deleted and made again, and is being read from its start"
                )];
                readable.start
            }
            Some((_, next)) if next < readable.start => {
                plan.lost.push(format!(
                    "offsets {next} to {} of partition {partition}",
                    readable.start - 1
                ));
                readable.start
            }
            Some((_, next)) if next > readable.end => {
                plan.notices.push(format!(
                    "partition {partition} of topic {name:?} now ends at offset {}, before {next}, and is being read again from its start",
                    readable.end
                ));
                readable.start
            }
            Some((_, next)) => next,
        };
        plan.next.push(next);
    }
    plan
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_offsets_that_expired_unread_are_lost() {
        let topic = Topic {
            id: "new".to_owned(),
            partitions: vec![10..20; 5],
        };
        let stored = [(0, 10), (1, 20), (2, 7), (3, 21)]
            .map(|(partition, next)| encode("t", partition, "new", next));
        let plan = resume("t", &topic, &stored.into());
        assert_eq!(plan.next, [10, 20, 10, 10, 10]);
        assert_eq!(plan.lost, ["offsets 7 to 9 of partition 2"]);
        assert_eq!(plan.notices.len(), 1);

        let remade = resume(
            "t",
            &topic,
            &[encode("t", 0, "old", 15), encode("t", 1, "old", 3)].into(),
        );
        assert_eq!(
            (remade.next, remade.lost.len(), remade.notices.len()),
            (vec![10; 5], 0, 1)
        );
    }
}
