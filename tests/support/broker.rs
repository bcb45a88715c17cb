//! A topic on a real Kafka broker.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use futures::executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::{unique, wait_for};

pub const BROKER: &str = "127.0.0.1:19092";
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Topic {
    pub brokers: &'static str,
    pub name: String,
}

impl Topic {
    /// A name only. Nothing is made yet.
    pub fn named(brokers: &'static str) -> Topic {
        Topic {
            brokers,
            name: unique("topic"),
        }
    }

    pub fn created(partitions: i32) -> Topic {
        let topic = Topic::named(BROKER);
        topic.create(partitions, &[]);
        topic
    }

    fn config(&self) -> ClientConfig {
        ClientConfig::new()
            .set("bootstrap.servers", self.brokers)
            .clone()
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    pub fn create(&self, partitions: i32, settings: &[(&str, &str)]) {
        let topic = NewTopic {
            config: settings.to_vec(),
            ..NewTopic::new(&self.name, partitions, TopicReplication::Fixed(1))
        };
        wait_for(
            || {
                block_on(self.admin().create_topics([&topic], &AdminOptions::new()))
                    .unwrap()
                    .remove(0)
            },
            Result::is_ok,
        )
        .unwrap();
        self.await_leader(partitions - 1);
    }

    fn await_leader(&self, partition: i32) {
        wait_for(|| self.watermarks(partition), Option::is_some);
    }

    pub fn watermarks(&self, partition: i32) -> Option<(i64, i64)> {
        self.config()
            .create::<BaseConsumer>()
            .unwrap()
            .fetch_watermarks(&self.name, partition, Duration::from_secs(2))
            .ok()
    }

    pub fn delete(&self) {
        block_on(
            self.admin()
                .delete_topics(&[&self.name], &AdminOptions::new()),
        )
        .unwrap()
        .remove(0)
        .unwrap();
    }

    pub fn grow_to(&self, partitions: i32) {
        let wanted = NewPartitions::new(&self.name, partitions as usize);
        block_on(
            self.admin()
                .create_partitions([&wanted], &AdminOptions::new()),
        )
        .unwrap()
        .remove(0)
        .unwrap();
        self.await_leader(partitions - 1);
    }

    /// Drops partition 0's records before `offset`, as retention would.
    pub fn expire_before(&self, offset: Offset) {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(&self.name, 0, offset).unwrap();
        block_on(self.admin().delete_records(&offsets, &AdminOptions::new()))
            .unwrap()
            .elements()[0]
            .error()
            .unwrap();
    }

    pub fn producer(&self, settings: &[(&str, &str)]) -> BaseProducer {
        let mut config = self.config();
        config.set("enable.idempotence", "true").extend(
            settings
                .iter()
                .map(|(name, value)| ((*name).to_owned(), (*value).to_owned())),
        );
        config.create().unwrap()
    }

    /// One record for each second, as a line whose value is that second too.
    pub fn send_with(
        &self,
        producer: &BaseProducer,
        partition: i32,
        seconds: std::ops::Range<i64>,
    ) {
        for second in seconds {
            let line = format!("m v={second} {second}");
            producer
                .send(
                    BaseRecord::to(&self.name)
                        .key("key")
                        .partition(partition)
                        .payload(&line),
                )
                .unwrap();
        }
        producer.flush(PATIENCE).unwrap();
    }

    pub fn send(&self, partition: i32, seconds: std::ops::Range<i64>) {
        self.send_with(&self.producer(&[]), partition, seconds);
    }

    /// One record for each line, through the kcat program.
    pub fn kcat(&self, arguments: &[&str], lines: &[u8]) {
        let mut kcat = Command::new("kcat")
            .args(["-P", "-b", self.brokers, "-t", &self.name])
            .args(arguments)
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        kcat.stdin.take().unwrap().write_all(lines).unwrap();
        assert!(kcat.wait().unwrap().success());
    }

    /// Each record's key, and its value as JSON. A tombstone's is null.
    pub fn records(&self) -> Vec<(String, serde_json::Value)> {
        let arguments = [
            "-C",
            "-e",
            "-q",
            "-b",
            self.brokers,
            "-t",
            &self.name,
            "-f",
            "%k\\t%s\\n",
        ];
        let output = String::from_utf8(
            Command::new("kcat")
                .args(arguments)
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap();
        let records = output.lines().map(|line| line.split_once('\t').unwrap());
        records
            .map(|(key, value)| {
                (
                    key.to_owned(),
                    serde_json::from_str(value).unwrap_or_default(),
                )
            })
            .collect()
    }

    /// The source `k`, for the lines of [`Topic::send`].
    pub fn source(&self) -> String {
        format!(
            "[sources.k]\nformat = 'line'\nprecision = 's'\nkafka = {{ brokers = '{}', topic = '{}' }}\n",
            self.brokers, self.name
        )
    }
}
