//! Looks at a topic twice a second on a connection of its own, so that waiting never holds up reading.

use std::ops::Range;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use rdkafka::{Offset, TopicPartitionList};
use weir_catalog::Kafka;
use weir_ingest::{Intake, Share};
use weir_kafka::{Client, DescribeError, describe};

const EVERY: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Topic {
    pub id: String,
    /// For each partition, the offsets that can be read. Another member's has none.
    pub partitions: Vec<Range<i64>>,
}

pub(super) struct Observation {
    pub began: Instant,
    pub topic: Result<Topic, TopicError>,
}

/// What a source waits for.
#[derive(Debug, thiserror::Error)]
pub(super) enum TopicError {
    #[error("topic {topic:?} does not exist yet on {brokers}")]
    Missing { topic: String, brokers: String },
    #[error("cannot read topic {topic:?} from the brokers at {brokers}: {cause}")]
    Unreadable {
        topic: String,
        brokers: String,
        cause: String,
    },
}

#[derive(Debug, thiserror::Error)]
enum MetadataError {
    #[error(transparent)]
    Describe(#[from] DescribeError),
    #[error(transparent)]
    Client(#[from] KafkaError),
    #[error("partition {partition} has no leader")]
    NoLeader { partition: i32 },
}

/// Runs until nobody listens.
pub(super) fn run(
    client: &Client,
    kafka: &Kafka,
    intake: &Intake,
    observations: &Sender<Observation>,
) {
    loop {
        let began = intake.instant();
        let topic = observe(client, kafka, intake.share());
        if observations.send(Observation { began, topic }).is_err() {
            return;
        }
        std::thread::sleep(EVERY);
    }
}

fn observe(client: &Client, kafka: &Kafka, share: Share) -> Result<Topic, TopicError> {
    let mut topic = match fetch_topic(client, &kafka.topic) {
        Ok(Some(topic)) => topic,
        Ok(None) => {
            return Err(TopicError::Missing {
                topic: kafka.topic.clone(),
                brokers: kafka.brokers.clone(),
            });
        }
        Err(error) => {
            poll_faults(client, Duration::from_millis(5));
            return Err(TopicError::Unreadable {
                topic: kafka.topic.clone(),
                brokers: kafka.brokers.clone(),
                cause: client.context().get().unwrap_or_else(|| error.to_string()),
            });
        }
    };
    for (partition, readable) in topic.partitions.iter_mut().enumerate() {
        if !share.has(partition) {
            *readable = 0..0;
        }
    }
    poll_faults(client, Duration::ZERO);
    client.context().clear();
    Ok(topic)
}

/// Faults reach the context only when the client is polled.
fn poll_faults(client: &Client, wait: Duration) {
    for _ in 0..100 {
        if client.poll(wait).is_none() {
            break;
        }
    }
}

fn fetch_topic(client: &Client, name: &str) -> Result<Option<Topic>, MetadataError> {
    let Some(description) = describe(client, name, TIMEOUT)? else {
        return Ok(None);
    };
    let starts = fetch_offsets(client, name, description.partitions, Offset::Beginning)?;
    let ends = fetch_offsets(client, name, description.partitions, Offset::End)?;
    // Offsets of a new topic under the old one's id would look like lost records.
    if describe(client, name, TIMEOUT)?.is_none_or(|again| again.id != description.id) {
        return Ok(None);
    }
    let partitions = starts
        .into_iter()
        .zip(ends)
        .map(|(start, end)| start..end)
        .collect();
    Ok(Some(Topic {
        id: description.id,
        partitions,
    }))
}

/// The offset at one edge of each partition.
fn fetch_offsets(
    client: &Client,
    name: &str,
    partitions: i32,
    edge: Offset,
) -> Result<Vec<i64>, MetadataError> {
    let mut asked = TopicPartitionList::new();
    for partition in 0..partitions {
        asked.add_partition_offset(name, partition, edge)?;
    }
    let answered = client.offsets_for_times(asked, TIMEOUT)?;
    let mut offsets = Vec::new();
    for partition in 0..partitions {
        let found = answered.find_partition(name, partition);
        match found.map(|found| (found.error(), found.offset())) {
            Some((Ok(()), Offset::Offset(offset))) => offsets.push(offset),
            _ => return Err(MetadataError::NoLeader { partition }),
        }
    }
    Ok(offsets)
}
