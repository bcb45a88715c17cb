//! A source: where messages come from, and the rules that make readings of them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_core::pipeline::rules::{Format, Rules};

use crate::{Files, Mqtt, Poll, Postgres, Registry, Setting};

#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Source {
    #[serde(flatten)]
    pub rules: Rules,
    #[serde(flatten)]
    pub feed: Feed,
}

/// Where a source's messages come from. With none of these, they are posted over HTTP.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Feed {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kafka: Option<Kafka>,
    /// Where the schemas of Kafka's messages in Avro are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry: Option<Registry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mqtt: Option<Mqtt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Files>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub poll: Option<Box<Poll>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub postgres: Option<Postgres>,
}

impl Feed {
    pub(crate) const KEYS: [&str; 6] = ["kafka", "registry", "mqtt", "files", "poll", "postgres"];

    fn harvests(&self) -> usize {
        [self.mqtt.is_some(), self.files.is_some(), self.poll.is_some(), self.postgres.is_some()]
            .map(usize::from)
            .iter()
            .sum()
    }

    /// Whether Weir fetches the messages from somewhere other than Kafka.
    pub fn is_harvested(&self) -> bool {
        self.harvests() > 0
    }
}

impl From<Rules> for Source {
    fn from(rules: Rules) -> Source {
        Source { rules, feed: Feed::default() }
    }
}

impl Source {
    pub(crate) fn check_feed(&self) -> Result<(), String> {
        let (feed, format) = (&self.feed, self.rules.format);
        if feed.harvests() + usize::from(feed.kafka.is_some()) > 1 {
            return Err("kafka: a source has only one of kafka, mqtt, files, poll and postgres; make a source for each".to_owned());
        }
        if (format == Format::Avro && feed.registry.is_none())
            || (feed.registry.is_some() && feed.kafka.is_none())
        {
            return Err(
                "registry: Avro needs both kafka and registry = { url = \"http://host:8081\" }".to_owned()
            );
        }
        if feed.postgres.is_some() && format != Format::Json {
            return Err("format: the rows of a database come as JSON; leave it out".to_owned());
        }
        feed.kafka.iter().try_for_each(Kafka::check)?;
        let checks = [
            ("registry", feed.registry.as_ref().map(Registry::check)),
            ("mqtt", feed.mqtt.as_ref().map(Mqtt::check)),
            ("files", feed.files.as_ref().map(Files::check)),
            ("poll", feed.poll.as_deref().map(Poll::check)),
            ("postgres", feed.postgres.as_ref().map(Postgres::check)),
        ];
        checks
            .into_iter()
            .try_for_each(|(key, it)| it.unwrap_or(Ok(())).map_err(|fault| format!("{key}.{fault}")))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Kafka {
    /// Comma-separated `host:port` pairs.
    pub brokers: String,
    pub topic: String,
    /// Settings for librdkafka, such as those of TLS and SASL.
    #[serde(default, deserialize_with = "flatten_properties", skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, Setting>,
}

/// TOML reads an unquoted `sasl.username` as nested tables, and librdkafka wants the dots.
fn flatten_properties<'de, D: serde::Deserializer<'de>>(
    reader: D,
) -> Result<BTreeMap<String, Setting>, D::Error> {
    use serde_json::Value;
    let mut pending: Vec<(String, Value)> =
        BTreeMap::<String, Value>::deserialize(reader)?.into_iter().collect();
    let mut properties = BTreeMap::new();
    while let Some((name, value)) = pending.pop() {
        let setting = match value {
            Value::Object(table) => match table.get("env") {
                Some(Value::String(env)) if table.len() == 1 => Setting::Secret { env: env.clone() },
                _ => {
                    pending.extend(table.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)));
                    continue;
                }
            },
            Value::String(text) => Setting::Plain(text),
            Value::Number(_) | Value::Bool(_) => Setting::Plain(value.to_string()),
            _ => {
                return Err(serde::de::Error::custom(format!(
                    "{name} must be a text, a number, a boolean or a secret"
                )));
            }
        };
        properties.insert(name, setting);
    }
    Ok(properties)
}

/// Weir's guarantees rest on its own values for these.
const OWNED: [&str; 8] = [
    "bootstrap.servers",
    "metadata.broker.list",
    "auto.offset.reset",
    "enable.auto.commit",
    "auto.commit.enable",
    "enable.auto.offset.store",
    "enable.partition.eof",
    "isolation.level",
];

/// These would let a definition load or run code on the server.
const RUN_CODE: [&str; 4] =
    ["plugin.library.paths", "sasl.kerberos.kinit.cmd", "ssl.engine.location", "ssl.providers"];

fn holds_secret(property: &str) -> bool {
    ["password", "secret", "passphrase", "key.pem", "oauthbearer.config", "jaas"]
        .iter()
        .any(|word| property.contains(word))
}

impl Kafka {
    pub(crate) fn check(&self) -> Result<(), String> {
        if self.brokers.trim().is_empty() {
            return Err("kafka.brokers: it is empty; write host:port".to_owned());
        }
        let legal = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
        if self.topic.is_empty() || !self.topic.chars().all(legal) {
            return Err(format!(
                "kafka.topic: {:?} cannot be a topic; use letters, digits, dots, dashes and underscores",
                self.topic
            ));
        }
        for (name, setting) in &self.properties {
            let bare = name.strip_prefix("topic.").unwrap_or(name);
            let checked = match bare {
                _ if OWNED.contains(&bare) => Err("Weir sets this itself; remove it".to_owned()),
                _ if RUN_CODE.contains(&bare) => {
                    Err("this would run code on the server; remove it".to_owned())
                }
                _ => setting.check(holds_secret(name)),
            };
            checked.map_err(|fault| format!("kafka.properties.{name}: {fault}"))?;
        }
        Ok(())
    }
}
