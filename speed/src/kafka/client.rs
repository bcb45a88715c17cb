//! Makes librdkafka clients from a source's definition. Secrets are read here and go nowhere else.

use std::sync::Arc;

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};
use weir_catalog::{Kafka, Setting};

/// Keeps librdkafka's own words for its last fault, which say more than its error codes.
#[derive(Clone, Default)]
pub(super) struct LastFault(pub Arc<Mutex<Option<String>>>);

impl ClientContext for LastFault {
    fn error(&self, _: KafkaError, reason: &str) {
        // This one follows the real cause, and would hide it.
        if !reason.contains("brokers are down") {
            *self.0.lock() = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for LastFault {}

pub(super) type Client = BaseConsumer<LastFault>;

pub(super) fn check(kafka: &Kafka) -> Result<(), String> {
    let mut config = ClientConfig::new();
    for (name, setting) in &kafka.properties {
        if let Setting::Plain(value) = setting {
            config.set(name, value);
        }
    }
    config.create_native_config().map(drop).map_err(|error| explain(error, kafka))
}

pub(super) fn explain(error: KafkaError, kafka: &Kafka) -> String {
    match error {
        KafkaError::ClientConfig(_, _, name, _)
            if matches!(kafka.properties.get(&name), Some(Setting::Secret { .. })) =>
        {
            format!("librdkafka does not take the secret given for {name}; check its name and value")
        }
        KafkaError::ClientConfig(_, fault, ..) => {
            format!("{}; see librdkafka's list of properties", fault.trim_end_matches('\0'))
        }
        other => format!("{other}; mend kafka.properties"),
    }
}

/// The definition's properties win over `defaults`.
pub(super) fn configure(kafka: &Kafka, defaults: &[(&str, &str)]) -> Result<ClientConfig, String> {
    let mut config = ClientConfig::new();
    for (name, value) in [("client.id", "weir"), ("reconnect.backoff.max.ms", "2000")].iter().chain(defaults)
    {
        config.set(*name, *value);
    }
    for (name, setting) in &kafka.properties {
        config.set(name, setting.read()?);
    }
    config.set("bootstrap.servers", &kafka.brokers);
    Ok(config)
}

/// A client that reads records, or with no `source` one that only asks about the topic.
pub(super) fn connect(kafka: &Kafka, source: Option<&str>) -> Result<Client, String> {
    let group = format!("weir-{}", source.unwrap_or_default());
    let defaults = [
        ("check.crcs", "true"),
        // A fetch for every few records would keep a broker busier than its producers do.
        ("fetch.min.bytes", "65536"),
        ("fetch.wait.max.ms", "10"),
        ("queued.max.messages.kbytes", "16384"),
        // The default leaves a full queue idle for a second, which cuts the rate of a backlog to a third.
        ("fetch.queue.backoff.ms", "10"),
        ("group.id", &group),
    ];
    let mut config = configure(kafka, &defaults)?;
    config
        .set("isolation.level", "read_committed")
        .set("auto.offset.reset", "error")
        .set("enable.auto.commit", "false");
    if source.is_none() {
        config.remove("group.id");
    }
    config.create_with_context(LastFault::default()).map_err(|error| explain(error, kafka))
}
