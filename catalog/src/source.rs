//! A source: where messages come from, and the rules that make readings of them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weir_rules::{Format, Rules};

use crate::error::{Checked, FeedError, Locate};
use crate::{Files, Mqtt, Poll, Postgres, Registry, Rounds, Setting, SqlColumns};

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
    /// Where the schemas of Avro or Protobuf messages from Kafka or MQTT are.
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
    /// A statement whose result is stored. The remaining keys go with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sql: Option<String>,
    /// With neither this nor `cron`, the statement runs once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cron: Option<String>,
    /// The zone of `cron` and of the statement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<SqlColumns>,
}

impl Feed {
    pub(crate) const KEYS: [&str; 7] = [
        "kafka", "registry", "mqtt", "files", "poll", "postgres", "sql",
    ];
    /// Without `sql`, these are unknown.
    pub(crate) const SQL_KEYS: [&str; 4] = ["every", "cron", "timezone", "columns"];

    /// Those of its statement.
    pub fn rounds(&self) -> Rounds<'_> {
        Rounds {
            every: &self.every,
            cron: &self.cron,
            timezone: &self.timezone,
        }
    }

    fn harvests(&self) -> usize {
        [
            self.mqtt.is_some(),
            self.files.is_some(),
            self.poll.is_some(),
            self.postgres.is_some(),
            self.sql.is_some(),
        ]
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
        Source {
            rules,
            feed: Feed::default(),
        }
    }
}

impl Source {
    /// Its registry, unless its format has no use for one.
    pub fn registry_in_use(&self) -> Option<&Registry> {
        let registry = self.feed.registry.as_ref();
        registry.filter(|_| self.rules.format.needs_schema())
    }

    /// Checks that the format, the feed and the origin of the schemas go together.
    fn check_schema_keys(&self) -> Result<(), FeedError> {
        let Source { rules, feed } = self;
        if feed.registry.is_some() && feed.kafka.is_none() && feed.mqtt.is_none() {
            return Err(FeedError::RegistryWithoutBroker);
        }
        if rules.descriptor.is_some() && rules.format != Format::Protobuf {
            return Err(FeedError::DescriptorOutsideProtobuf);
        }
        if !rules.schemas.is_empty() && !rules.format.needs_schema() {
            return Err(FeedError::UnusedSchemas);
        }
        if rules.format.needs_schema() && (feed.files.is_some() || feed.poll.is_some()) {
            return Err(FeedError::BinaryFromFiles);
        }
        let reads_by_id = feed.registry.is_some() || !rules.schemas.is_empty();
        match rules.format {
            Format::Avro if !reads_by_id => Err(FeedError::AvroWithoutSchemas),
            Format::Protobuf if !reads_by_id && rules.descriptor.is_none() => {
                Err(FeedError::ProtobufWithoutSchemas)
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_feed(&self) -> Checked {
        let feed = &self.feed;
        let format = self.rules.format;
        if feed.harvests() + usize::from(feed.kafka.is_some()) > 1 {
            return Err(FeedError::SeveralFeeds.into());
        }
        let of_results = Rules {
            dataset: self.rules.dataset.clone(),
            format: Format::Sql,
            ..Rules::default()
        };
        if (feed.sql.is_some() || format == Format::Sql) && self.rules != of_results {
            return Err(FeedError::RulesForSql.into());
        }
        feed.rounds().check()?;
        self.check_schema_keys()?;
        if format == Format::Sparkplug && (feed.files.is_some() || feed.poll.is_some()) {
            return Err(FeedError::SparkplugFromFiles.into());
        }
        if feed.postgres.is_some() && format != Format::Json {
            return Err(FeedError::DatabaseFormat.into());
        }
        if let Some(kafka) = &feed.kafka {
            kafka.check()?;
        }
        if let Some(registry) = &feed.registry {
            registry.check().within(&["registry"])?;
        }
        if let Some(mqtt) = &feed.mqtt {
            mqtt.check().within(&["mqtt"])?;
        }
        if let Some(files) = &feed.files {
            files.check().within(&["files"])?;
        }
        if let Some(poll) = &feed.poll {
            poll.check().within(&["poll"])?;
        }
        if let Some(postgres) = &feed.postgres {
            postgres.check().within(&["postgres"])?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Kafka {
    /// Comma-separated `host:port` pairs.
    pub brokers: String,
    pub topic: String,
    /// Settings for librdkafka, such as those of TLS and SASL.
    #[serde(
        default,
        deserialize_with = "flatten_properties",
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    pub properties: BTreeMap<String, Setting>,
}

/// TOML reads an unquoted `sasl.username` as nested tables, and librdkafka wants the dots.
fn flatten_properties<'de, D: serde::Deserializer<'de>>(
    reader: D,
) -> Result<BTreeMap<String, Setting>, D::Error> {
    use serde_json::Value;
    let mut pending: Vec<(String, Value)> = BTreeMap::<String, Value>::deserialize(reader)?
        .into_iter()
        .collect();
    let mut properties = BTreeMap::new();
    while let Some((name, value)) = pending.pop() {
        let setting = match value {
            Value::Object(table) => match table.get("env") {
                Some(Value::String(env)) if table.len() == 1 => {
                    Setting::Secret { env: env.clone() }
                }
                _ => {
                    pending.extend(
                        table
                            .into_iter()
                            .map(|(key, value)| (format!("{name}.{key}"), value)),
                    );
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
const RUN_CODE: [&str; 4] = [
    "plugin.library.paths",
    "sasl.kerberos.kinit.cmd",
    "ssl.engine.location",
    "ssl.providers",
];

fn holds_secret(property: &str) -> bool {
    [
        "password",
        "secret",
        "passphrase",
        "key.pem",
        "oauthbearer.config",
        "jaas",
    ]
    .iter()
    .any(|word| property.contains(word))
}

fn check_property(name: &str, setting: &Setting) -> Checked {
    let bare = name.strip_prefix("topic.").unwrap_or(name);
    if OWNED.contains(&bare) {
        return Err(FeedError::ReservedProperty.into());
    }
    if RUN_CODE.contains(&bare) {
        return Err(FeedError::PropertyRunsCode.into());
    }
    Ok(setting.check(holds_secret(name))?)
}

impl Kafka {
    pub(crate) fn check(&self) -> Checked {
        if self.brokers.trim().is_empty() {
            return Err(FeedError::NoBrokers.into());
        }
        let legal = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
        if self.topic.is_empty() || !self.topic.chars().all(legal) {
            let topic = self.topic.clone();
            return Err(FeedError::KafkaTopic { topic }.into());
        }
        for (name, setting) in &self.properties {
            check_property(name, setting).at(&["kafka.properties", name])?;
        }
        Ok(())
    }
}
