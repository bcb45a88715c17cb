//! `count_kafka BROKERS TOPIC MESSAGES` prints the seconds that it took to read that many messages.
//!
//! It does nothing with them, so its rate is the ceiling for any reader that uses rdkafka. The clock
//! includes connecting, as Weir's does.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

const PATIENCE: Duration = Duration::from_secs(60);

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic, messages] = arguments.as_slice() else {
        bail!("usage: count_kafka BROKERS TOPIC MESSAGES");
    };
    let messages: u64 = messages
        .parse()
        .with_context(|| format!("{messages:?} is not a count"))?;

    let started = Instant::now();
    let consumer = from_beginning(brokers, topic)?;
    for count in 0..messages {
        consumer
            .poll(PATIENCE)
            .with_context(|| format!("{topic} gave {count} messages of {messages}"))??;
    }
    println!("{}", started.elapsed().as_secs_f64());
    Ok(())
}

/// Assigns the partitions itself, since joining a group would add a wait that Weir does not have.
fn from_beginning(brokers: &str, topic: &str) -> Result<BaseConsumer> {
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .set("group.id", "count_kafka")
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        .set("fetch.wait.max.ms", "100")
        // The default leaves a full queue idle for a second, which cuts the rate of a backlog to a third.
        .set("fetch.queue.backoff.ms", "10")
        .create()?;

    let metadata = consumer.fetch_metadata(Some(topic), PATIENCE)?;
    let mut partitions = TopicPartitionList::new();
    for partition in metadata
        .topics()
        .iter()
        .flat_map(|found| found.partitions())
    {
        partitions.add_partition_offset(topic, partition.id(), Offset::Beginning)?;
    }
    ensure!(partitions.count() > 0, "{brokers} has no topic {topic}");
    consumer.assign(&partitions)?;
    Ok(consumer)
}
