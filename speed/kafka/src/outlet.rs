//! Writes records to a topic, and says when the brokers have them all.

use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use weir_catalog::Kafka;

use crate::client::{self, ConfigError, LastFault};

const POLL: Duration = Duration::from_millis(2);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum OutletError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("cannot write to topic {topic:?} at {brokers}: {cause}")]
    Write {
        topic: String,
        brokers: String,
        cause: String,
    },
}

#[derive(Default)]
struct Deliveries {
    connection: LastFault,
    failed: Mutex<Option<KafkaError>>,
}

impl ClientContext for Deliveries {
    fn error(&self, error: KafkaError, reason: &str) {
        self.connection.error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult, (): ()) {
        if let Err((error, _)) = outcome {
            *self.failed.lock() = Some(error.clone());
        }
    }
}

/// After an error, drop it and send again through another.
pub struct Outlet {
    pub kafka: Kafka,
    producer: BaseProducer<Deliveries>,
}

impl Outlet {
    pub fn open(kafka: &Kafka) -> Result<Outlet, OutletError> {
        let defaults = [
            ("enable.idempotence", "true"),
            ("message.timeout.ms", "10000"),
            ("queue.buffering.max.kbytes", "16384"),
            ("compression.type", "lz4"),
        ];
        let producer = client::configure(kafka, &defaults)?
            .create_with_context(Deliveries::default())
            .map_err(|error| ConfigError::new(error, kafka))?;
        Ok(Outlet {
            kafka: kafka.clone(),
            producer,
        })
    }

    /// Without a value, the record is a tombstone.
    pub fn send(&self, key: &[u8], value: Option<&[u8]>) -> Result<(), OutletError> {
        let mut record = BaseRecord::to(&self.kafka.topic).key(key);
        record.payload = value;
        while let Err((error, unsent)) = self.producer.send(record) {
            if error != KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull) {
                return Err(self.write_error(&error));
            }
            self.poll()?;
            record = unsent;
        }
        Ok(())
    }

    /// The time-out on each record bounds the wait.
    pub fn flush(&self) -> Result<(), OutletError> {
        while self.producer.in_flight_count() > 0 {
            self.poll()?;
        }
        Ok(())
    }

    fn poll(&self) -> Result<(), OutletError> {
        self.producer.poll(POLL);
        match &*self.producer.context().failed.lock() {
            Some(error) => Err(self.write_error(error)),
            None => Ok(()),
        }
    }

    fn write_error(&self, error: &KafkaError) -> OutletError {
        let last_fault = self.producer.context().connection.get();
        OutletError::Write {
            topic: self.kafka.topic.clone(),
            brokers: self.kafka.brokers.clone(),
            cause: last_fault.unwrap_or_else(|| error.to_string()),
        }
    }
}
