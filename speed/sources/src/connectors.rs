//! Checks a catalog's connections, and picks the connector for each kind of feed.

use std::sync::Arc;

use weir_catalog::{Catalog, Error, Feed, Result, Source};
use weir_ingest::{Connector, ConnectorFactory};
use weir_store::Roots;

use crate::fetcher::Retrying;
use crate::files::FolderSource;
use crate::importer::Importer;
use crate::kafka::KafkaConnector;
use crate::mqtt::MqttSource;
use crate::poll::PollSource;
use crate::postgres::PostgresSource;
use crate::sql::SqlSource;

pub struct Connectors {
    /// The folders that sources may read.
    roots: Roots,
    /// A follower has none, and runs no source that needs one.
    importer: Option<Arc<dyn Importer>>,
}

impl Connectors {
    pub fn new(roots: Roots, importer: Arc<dyn Importer>) -> Connectors {
        Connectors {
            roots,
            importer: Some(importer),
        }
    }

    pub fn for_follower() -> Connectors {
        Connectors {
            roots: Roots::default(),
            importer: None,
        }
    }

    /// Refuses a folder that the operator has not allowed, where `next` names it anew.
    fn check_folders(&self, current: &Catalog, next: &Catalog) -> Result<()> {
        for (name, source) in &next.definitions.sources {
            let Some(files) = &source.feed.files else {
                continue;
            };
            let is_unchanged = current
                .source(name)
                .is_ok_and(|before| before.feed == source.feed);
            if !is_unchanged && let Err(fault) = self.roots.check(&files.path) {
                return Err(Error::Invalid(format!(
                    "sources.{name}.files.path: {fault}"
                )));
            }
        }
        Ok(())
    }

    /// Only a new statement is parsed, so that one which an upgrade refuses does not block other changes.
    fn check_statements(&self, current: &Catalog, next: &Catalog) -> Result<()> {
        for (name, source) in &next.definitions.sources {
            let is_unchanged = current
                .source(name)
                .is_ok_and(|before| before.feed.sql == source.feed.sql);
            if !is_unchanged
                && let Some((statement, importer)) =
                    source.feed.sql.as_ref().zip(self.importer.as_ref())
                && let Err(fault) = importer.check_statement(statement)
            {
                return Err(Error::Invalid(format!("sources.{name}.sql: {fault}")));
            }
        }
        Ok(())
    }
}

/// Of the topics that are published to, as well as those that are read.
fn check_kafka_properties(catalog: &Catalog) -> Result<()> {
    for (path, kafka) in catalog.definitions.topics() {
        if let Err(fault) = weir_kafka::check(kafka) {
            return Err(Error::Invalid(format!("{path}.kafka.properties: {fault}")));
        }
    }
    Ok(())
}

/// The catalog holds schemas only as text, since it lies below their parsers.
fn check_schemas(catalog: &Catalog) -> Result<()> {
    for name in catalog.definitions.sources.keys() {
        if let Err(fault) = weir_pipeline::check_schemas(&catalog.rules.sources[name]) {
            return Err(Error::Invalid(format!("sources.{name}.{fault}")));
        }
    }
    Ok(())
}

impl ConnectorFactory for Connectors {
    fn check(&self, current: &Catalog, next: &Catalog) -> Result<()> {
        self.check_folders(current, next)?;
        self.check_statements(current, next)?;
        check_schemas(next)?;
        check_kafka_properties(next)
    }

    fn feed(&self, source: &Source) -> Option<Feed> {
        if source.feed.kafka.is_none() && !source.feed.is_harvested() {
            return None;
        }
        let mut feed = source.feed.clone();
        // A change to a registry that is not used restarts nothing.
        feed.registry = source.registry_in_use().cloned();
        Some(feed)
    }

    fn connector(&self, feed: &Feed) -> Option<Box<dyn Connector>> {
        Some(match feed.clone() {
            Feed {
                kafka: Some(kafka),
                registry,
                ..
            } => Box::new(KafkaConnector { kafka, registry }),
            Feed {
                mqtt: Some(mqtt), ..
            } => Box::new(Retrying(MqttSource::new(mqtt))),
            Feed {
                files: Some(files), ..
            } => {
                let roots = self.roots.clone();
                let importer = self.importer.clone()?;
                Box::new(Retrying(FolderSource {
                    files,
                    roots,
                    importer,
                }))
            }
            Feed {
                poll: Some(poll), ..
            } => {
                let importer = self.importer.clone()?;
                Box::new(Retrying(PollSource {
                    poll: *poll,
                    importer,
                }))
            }
            Feed {
                postgres: Some(postgres),
                ..
            } => Box::new(Retrying(PostgresSource(postgres))),
            Feed { sql: Some(_), .. } => Box::new(Retrying(SqlSource(self.importer.clone()?))),
            _ => return None,
        })
    }
}
