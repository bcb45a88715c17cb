//! Looks at a topic twice a second on a connection of its own, so that waiting never holds up reading.

use std::ops::Range;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use rdkafka::consumer::Consumer;
use rdkafka::{Offset, TopicPartitionList};
use weir_catalog::Kafka;

use super::client::Client;
use super::describe::describe;
use crate::group::Share;

const EVERY: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Topic {
    pub id: String,
    /// For each partition, the offsets that can be read. Another member's has none.
    pub partitions: Vec<Range<i64>>,
}

pub(super) struct Sighting {
    pub began: Instant,
    /// The topic, or what is being waited for.
    pub topic: Result<Topic, String>,
}

/// Runs until nobody listens.
pub(super) fn run(client: &Client, kafka: &Kafka, share: Share, sightings: &Sender<Sighting>) {
    loop {
        let began = Instant::now();
        let topic = match look(client, &kafka.topic) {
            Ok(Some(mut topic)) => {
                let others =
                    topic.partitions.iter_mut().enumerate().filter(|(partition, _)| !share.has(*partition));
                others.for_each(|(_, readable)| *readable = 0..0);
                Ok(topic)
            }
            Ok(None) => Err(format!("topic {:?} does not exist yet on {}", kafka.topic, kafka.brokers)),
            Err(cause) => {
                // Faults reach the context only when the client is polled.
                (0..100).map_while(|_| client.poll(Duration::from_millis(5))).for_each(drop);
                let cause = client.context().0.lock().clone().unwrap_or(cause);
                Err(format!(
                    "cannot read topic {:?} from the brokers at {}: {cause}",
                    kafka.topic, kafka.brokers
                ))
            }
        };
        if topic.is_ok() {
            (0..100).map_while(|_| client.poll(Duration::ZERO)).for_each(drop);
            client.context().0.lock().take();
        }
        if sightings.send(Sighting { began, topic }).is_err() {
            return;
        }
        std::thread::sleep(EVERY);
    }
}

fn look(client: &Client, name: &str) -> Result<Option<Topic>, String> {
    let Some((id, count)) = describe(client, name, TIMEOUT)? else { return Ok(None) };
    let edge = |edge: Offset| {
        let mut asked = TopicPartitionList::new();
        (0..count)
            .try_for_each(|partition| asked.add_partition_offset(name, partition, edge))
            .map_err(|error| error.to_string())?;
        let answered = client.offsets_for_times(asked, TIMEOUT).map_err(|error| error.to_string())?;
        (0..count)
            .map(|partition| {
                match answered.find_partition(name, partition).map(|found| (found.error(), found.offset())) {
                    Some((Ok(()), Offset::Offset(offset))) => Ok(offset),
                    _ => Err(format!("partition {partition} has no leader")),
                }
            })
            .collect::<Result<Vec<i64>, String>>()
    };
    let partitions =
        edge(Offset::Beginning)?.into_iter().zip(edge(Offset::End)?).map(|(start, end)| start..end).collect();
    // Offsets of a new topic under the old one's id would look like lost records.
    if describe(client, name, TIMEOUT)?.is_none_or(|(again, _)| again != id) {
        return Ok(None);
    }
    Ok(Some(Topic { id, partitions }))
}
