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
use crate::kafka::client::{self, Client, LastFault};
use crate::kafka::describe::describe;

const PATIENCE: Duration = Duration::from_secs(10);
/// Only Weir may drop the journal's records.
const KEPT: [(&str, &str); 3] =
    [("retention.ms", "-1"), ("retention.bytes", "-1"), ("cleanup.policy", "delete")];

pub(super) struct Topic {
    kafka: Kafka,
    admin: AdminClient<LastFault>,
}

struct Receipts(Sender<Result<i64, KafkaError>>);

impl ClientContext for Receipts {}

impl ProducerContext for Receipts {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult, (): ()) {
        self.0.send(outcome.as_ref().map(Message::offset).map_err(|(error, _)| error.clone())).ok();
    }
}

/// After an error, drop it: what it had sent may still land, and its receipts would be taken for others'.
pub(super) struct Writer(ThreadedProducer<Receipts>, Receiver<Result<i64, KafkaError>>);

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
    AdminOptions::new().request_timeout(Some(PATIENCE / 2))
}

impl Topic {
    /// Makes it if it is missing. Also gives its id, and the offsets that it holds.
    pub fn open(kafka: &Kafka) -> Result<(Topic, String, Range<i64>)> {
        let refused = |fault: String| Error::Refused(format!("--journal: {fault}"));
        let config = client::configure(kafka, &[]).map_err(refused)?;
        let admin = config
            .create_with_context(LastFault::default())
            .map_err(|it| refused(client::explain(it, kafka)))?;
        let (topic, name) = (Topic { kafka: kafka.clone(), admin }, kafka.topic.as_str());
        let asker = client::connect(kafka, None).map_err(refused)?;
        let (began, look) =
            (Instant::now(), || describe(&asker, name, PATIENCE / 2).map_err(|it| topic.fault(it)));
        if look()?.is_none() {
            let new =
                NewTopic { config: KEPT.to_vec(), ..NewTopic::new(name, 1, TopicReplication::Fixed(-1)) };
            match block_on(topic.admin.create_topics([&new], &options()))
                .map_err(|it| topic.fault(it))?
                .remove(0)
            {
                Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
                Err((_, code)) => return Err(topic.fault(format_args!("it cannot be made ({code})"))),
            }
        }
        let ((id, partitions), (start, end)) = loop {
            let found =
                look()?.map(|found| asker.fetch_watermarks(name, 0, PATIENCE / 2).map(|ends| (found, ends)));
            match found {
                Some(Ok(found)) => break found,
                _ if began.elapsed() > PATIENCE => return Err(topic.fault("it has no leader")),
                _ => std::thread::sleep(Duration::from_millis(20)),
            }
        };
        let settings = block_on(topic.admin.describe_configs([&ResourceSpecifier::Topic(name)], &options()));
        let settings = settings.map_err(|it| topic.fault(it))?.remove(0).map_err(|it| topic.fault(it))?;
        let differs = |(name, value): &(&str, &str)| {
            settings.get(name).is_some_and(|it| it.value.as_deref() != Some(value))
        };
        if partitions != 1 || KEPT.iter().any(differs) {
            return Err(refused(format!(
                "topic {name:?} needs one partition, retention.ms=-1, retention.bytes=-1 and cleanup.policy=delete; \
                 set those, or name a topic that does not exist yet"
            )));
        }
        Ok((topic, id, start..end))
    }

    fn fault(&self, cause: impl ToString) -> Error {
        Error::unavailable(
            format!("use the journal, topic {:?} at {}", self.kafka.topic, self.kafka.brokers),
            cause,
        )
    }

    fn writer(&self) -> Result<Writer> {
        let ((sender, receipts), timeout) =
            (crossbeam_channel::unbounded(), PATIENCE.as_millis().to_string());
        let defaults = [("linger.ms", "0"), ("compression.type", "lz4"), ("socket.nagle.disable", "true")];
        let mut config = client::configure(&self.kafka, &defaults).map_err(|it| self.fault(it))?;
        config.set("enable.idempotence", "true").set("acks", "all").set("message.timeout.ms", timeout);
        config.set("queue.buffering.max.kbytes", "2097151").set("allow.auto.create.topics", "false");
        Ok(Writer(config.create_with_context(Receipts(sender)).map_err(|it| self.fault(it))?, receipts))
    }

    /// Returns once every replica has the records, and gives their offsets.
    pub fn write(&self, slot: &mut Option<Writer>, records: &[(Key, &[u8])]) -> Result<Vec<i64>> {
        let writer = slot.take().map_or_else(|| self.writer(), Ok)?;
        for (key, payload) in records {
            let key = key.encode(payload);
            let record = BaseRecord::to(&self.kafka.topic).partition(0).key(&key).payload(*payload);
            writer.0.send(record).map_err(|(error, _)| self.fault(error))?;
        }
        let receipt = |_| {
            writer.1.recv_timeout(2 * PATIENCE).map_err(|it| self.fault(it))?.map_err(|it| self.fault(it))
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
        let client = client::connect(&self.kafka, Some("journal")).map_err(|it| self.fault(it))?;
        client.assign(&self.at(offset)).map_err(|it| self.fault(it))?;
        Ok(Reader { topic: self, client: Some(client) })
    }

    pub fn delete_before(&self, offset: i64) -> Result<()> {
        let done =
            block_on(self.admin.delete_records(&self.at(offset), &options())).map_err(|it| self.fault(it))?;
        done.elements().iter().try_for_each(|partition| partition.error()).map_err(|it| self.fault(it))
    }
}

impl Reader<'_> {
    /// Shows `visit` the next record's offset, key and payload. It must be there.
    pub fn next<T>(&mut self, visit: impl FnOnce(i64, Key, &[u8]) -> T) -> Result<T> {
        let (client, began, name) =
            (self.client.as_ref().expect("not dropped"), Instant::now(), &self.topic.kafka.topic);
        loop {
            match client.poll(Duration::from_millis(100)) {
                Some(Ok(record)) => {
                    let (offset, payload) = (record.offset(), record.payload().unwrap_or_default());
                    let key = Key::decode(record.key().unwrap_or_default(), payload);
                    let key = key.map_err(|cause| {
                        Error::format(format_args!("offset {offset} of journal {name:?}"), cause)
                    })?;
                    return Ok(visit(offset, key, payload));
                }
                Some(Err(KafkaError::MessageConsumption(RDKafkaErrorCode::AutoOffsetReset))) => {
                    return Err(Error::missing(format_args!("a part of journal {name:?}")));
                }
                _ if began.elapsed() > PATIENCE => {
                    return Err(self.topic.fault("the brokers have not answered"));
                }
                _ => {}
            }
        }
    }
}
