//! Writes records to a topic, and says when the brokers have them all.

use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use weir_catalog::Kafka;

use super::client::{self, LastFault};

const POLL: Duration = Duration::from_millis(2);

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
    pub fn open(kafka: &Kafka) -> Result<Outlet, String> {
        let defaults = [
            ("enable.idempotence", "true"),
            ("message.timeout.ms", "10000"),
            ("queue.buffering.max.kbytes", "16384"),
            ("compression.type", "lz4"),
        ];
        let producer = client::configure(kafka, &defaults)?.create_with_context(Deliveries::default());
        Ok(Outlet {
            kafka: kafka.clone(),
            producer: producer.map_err(|error| client::explain(error, kafka))?,
        })
    }

    /// Without a value, the record is a tombstone.
    pub fn send(&self, key: &[u8], value: Option<&[u8]>) -> Result<(), String> {
        let mut record = BaseRecord::to(&self.kafka.topic).key(key);
        record.payload = value;
        while let Err((error, unsent)) = self.producer.send(record) {
            if error != KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull) {
                return Err(self.explain(&error));
            }
            self.poll()?;
            record = unsent;
        }
        Ok(())
    }

    /// The time-out on each record bounds the wait.
    pub fn flush(&self) -> Result<(), String> {
        while self.producer.in_flight_count() > 0 {
            self.poll()?;
        }
        Ok(())
    }

    fn poll(&self) -> Result<(), String> {
        self.producer.poll(POLL);
        self.producer.context().failed.lock().as_ref().map_or(Ok(()), |error| Err(self.explain(error)))
    }

    fn explain(&self, error: &KafkaError) -> String {
        let cause = self.producer.context().connection.0.lock().clone().unwrap_or_else(|| error.to_string());
        format!("cannot write to topic {:?} at {}: {cause}", self.kafka.topic, self.kafka.brokers)
    }
}
