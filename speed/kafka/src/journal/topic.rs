//! The journal's topic: making it, writing to it, reading a range of it, and cutting its start.

use std::ops::Range;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use futures::executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, DeliveryResult, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};
use weir_catalog::Kafka;
use weir_store::{Error, Result};

use super::index::Key;
use crate::client::{self, Client, ConfigError, LastFault};
use crate::describe::{Description, describe};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Only Weir may drop the journal's records.
const REQUIRED_CONFIG: [(&str, &str); 3] = [
    ("retention.ms", "-1"),
    ("retention.bytes", "-1"),
    ("cleanup.policy", "delete"),
];

pub(super) struct Topic {
    kafka: Kafka,
    admin: AdminClient<LastFault>,
}

struct Receipts(Sender<Result<i64, KafkaError>>);

impl ClientContext for Receipts {}

impl ProducerContext for Receipts {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult, (): ()) {
        let receipt = match outcome {
            Ok(record) => Ok(record.offset()),
            Err((error, _)) => Err(error.clone()),
        };
        self.0.send(receipt).ok();
    }
}

/// After an error, drop it: what it had sent may still land, and its receipts would be taken for others'.
pub(super) struct Writer {
    producer: ThreadedProducer<Receipts>,
    receipts: Receiver<Result<i64, KafkaError>>,
}

pub(super) struct Reader<'a> {
    topic: &'a Topic,
    client: Option<Client>,
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        // Closing waits for a broker that may be down.
        let client = self.client.take();
        std::thread::spawn(move || drop(client));
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(TIMEOUT / 2))
}

fn refused(cause: impl std::fmt::Display) -> Error {
    Error::Refused(format!("--journal: {cause}"))
}

impl Topic {
    /// Makes it if it is missing. Also gives its id, and the offsets that it holds.
    pub fn open(kafka: &Kafka) -> Result<(Topic, String, Range<i64>)> {
        let config = client::configure(kafka, &[]).map_err(refused)?;
        let admin = config
            .create_with_context(LastFault::default())
            .map_err(|error| refused(ConfigError::new(error, kafka)))?;
        let topic = Topic {
            kafka: kafka.clone(),
            admin,
        };
        let client = client::connect(kafka, None).map_err(refused)?;
        let began = Instant::now();
        if topic.describe(&client)?.is_none() {
            topic.create()?;
        }
        let (description, held) = topic.wait_for_leader(&client, began)?;
        let has_required_config = topic.has_required_config()?;
        if description.partitions != 1 || !has_required_config {
            return Err(refused(format_args!(
                "topic {:?} needs one partition, retention.ms=-1, retention.bytes=-1 and cleanup.policy=delete; \
                 set those, or name a topic that does not exist yet",
                kafka.topic
            )));
        }
        Ok((topic, description.id, held))
    }

    fn describe(&self, client: &Client) -> Result<Option<Description>> {
        describe(client, &self.kafka.topic, TIMEOUT / 2).map_err(|error| self.fault(error))
    }

    fn create(&self) -> Result<()> {
        let new = NewTopic {
            config: REQUIRED_CONFIG.to_vec(),
            ..NewTopic::new(&self.kafka.topic, 1, TopicReplication::Fixed(-1))
        };
        let mut outcomes = block_on(self.admin.create_topics([&new], &options()))
            .map_err(|error| self.fault(error))?;
        match outcomes.remove(0) {
            Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => Ok(()),
            Err((_, code)) => Err(self.fault(format_args!("it cannot be made ({code})"))),
        }
    }

    /// Also gives the offsets that the topic holds.
    fn wait_for_leader(
        &self,
        client: &Client,
        began: Instant,
    ) -> Result<(Description, Range<i64>)> {
        loop {
            if let Some(description) = self.describe(client)?
                && let Ok((start, end)) = client.fetch_watermarks(&self.kafka.topic, 0, TIMEOUT / 2)
            {
                return Ok((description, start..end));
            }
            if began.elapsed() > TIMEOUT {
                return Err(self.fault("it has no leader"));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn has_required_config(&self) -> Result<bool> {
        let resource = ResourceSpecifier::Topic(&self.kafka.topic);
        let mut outcomes = block_on(self.admin.describe_configs([&resource], &options()))
            .map_err(|error| self.fault(error))?;
        let config = outcomes.remove(0).map_err(|error| self.fault(error))?;
        Ok(REQUIRED_CONFIG.into_iter().all(|(name, value)| {
            config
                .get(name)
                .is_none_or(|entry| entry.value.as_deref() == Some(value))
        }))
    }

    fn fault(&self, cause: impl ToString) -> Error {
        Error::unavailable(
            format!(
                "use the journal, topic {:?} at {}",
                self.kafka.topic, self.kafka.brokers
            ),
            cause,
        )
    }

    fn writer(&self) -> Result<Writer> {
        let (sender, receipts) = crossbeam_channel::unbounded();
        let timeout = TIMEOUT.as_millis().to_string();
        let defaults = [
            ("linger.ms", "0"),
            ("compression.type", "lz4"),
            ("socket.nagle.disable", "true"),
        ];
        let mut config =
            client::configure(&self.kafka, &defaults).map_err(|error| self.fault(error))?;
        config
            .set("enable.idempotence", "true")
            .set("acks", "all")
            .set("message.timeout.ms", timeout);
        config
            .set("queue.buffering.max.kbytes", "2097151")
            .set("allow.auto.create.topics", "false");
        let producer = config
            .create_with_context(Receipts(sender))
            .map_err(|error| self.fault(error))?;
        Ok(Writer { producer, receipts })
    }

    /// Returns once every replica has the records, and gives their offsets.
    pub fn write(&self, slot: &mut Option<Writer>, records: &[(Key, &[u8])]) -> Result<Vec<i64>> {
        let writer = slot.take().map_or_else(|| self.writer(), Ok)?;
        for (key, payload) in records {
            let key = key.encode(payload);
            let record = BaseRecord::to(&self.kafka.topic)
                .partition(0)
                .key(&key)
                .payload(*payload);
            writer
                .producer
                .send(record)
                .map_err(|(error, _)| self.fault(error))?;
        }
        let receipt = |_| {
            writer
                .receipts
                .recv_timeout(2 * TIMEOUT)
                .map_err(|error| self.fault(error))?
                .map_err(|error| self.fault(error))
        };
        let offsets = records.iter().map(receipt).collect::<Result<_>>()?;
        *slot = Some(writer);
        Ok(offsets)
    }

    fn at(&self, offset: i64) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.kafka.topic, 0, Offset::Offset(offset))
            .expect("offsets are not negative");
        list
    }

    pub fn read_from(&self, offset: i64) -> Result<Reader<'_>> {
        let client =
            client::connect(&self.kafka, Some("journal")).map_err(|error| self.fault(error))?;
        client
            .assign(&self.at(offset))
            .map_err(|error| self.fault(error))?;
        Ok(Reader {
            topic: self,
            client: Some(client),
        })
    }

    pub fn delete_before(&self, offset: i64) -> Result<()> {
        let done = block_on(self.admin.delete_records(&self.at(offset), &options()))
            .map_err(|error| self.fault(error))?;
        for partition in done.elements() {
            partition.error().map_err(|error| self.fault(error))?;
        }
        Ok(())
    }
}

impl Reader<'_> {
    /// Shows `visit` the next record's offset, key and payload. It must be there.
    pub fn next<T>(&mut self, visit: impl FnOnce(i64, Key, &[u8]) -> T) -> Result<T> {
        let client = self.client.as_ref().expect("not dropped");
        let began = Instant::now();
        let name = &self.topic.kafka.topic;
        loop {
            match client.poll(Duration::from_millis(100)) {
                Some(Ok(record)) => {
                    let offset = record.offset();
                    let payload = record.payload().unwrap_or_default();
                    let key = Key::decode(record.key().unwrap_or_default(), payload);
                    let key = key.map_err(|cause| {
                        Error::format(format_args!("offset {offset} of journal {name:?}"), cause)
                    })?;
                    return Ok(visit(offset, key, payload));
                }
                Some(Err(KafkaError::MessageConsumption(RDKafkaErrorCode::AutoOffsetReset))) => {
                    return Err(Error::missing(format_args!("a part of journal {name:?}")));
                }
                _ if began.elapsed() > TIMEOUT => {
                    return Err(self.topic.fault("the brokers have not answered"));
                }
                _ => {}
            }
        }
    }
}
