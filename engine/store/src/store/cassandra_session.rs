//! Connecting to Cassandra or ScyllaDB, so that no request waits long for one silent node.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use openssl::ssl::{SslConnector, SslFiletype, SslMethod};
use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session::{OpenSsl010Config, Session};
use scylla::client::session_builder::SessionBuilder;
use scylla::policies::speculative_execution::SimpleSpeculativeExecutionPolicy;
use scylla::policies::timestamp_generator::MonotonicTimestampGenerator;
use scylla::statement::{Consistency, SerialConsistency};
use weir_model::suggest::remedy;

use super::cassandra_schema::make_schema;
use crate::{Error, Result};

const EXAMPLE: &str = "cassandra://host:9042/keyspace";

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// A request with no answer by now goes to the next node as well.
const ASK_ANOTHER_AFTER: Duration = Duration::from_millis(500);
/// The driver sends to a silent node until a keep-alive fails, which by default takes up to a minute.
const KEEPALIVE_EVERY: Duration = Duration::from_secs(2);
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(5);

/// Not `Debug`, since it holds a password.
#[derive(Clone, Default)]
pub struct CassandraOptions {
    pub nodes: Vec<String>,
    pub keyspace: String,
    /// For a new keyspace, in each data centre. By default 3, or its number of nodes if that is less.
    pub replicas: Option<usize>,
    /// Whether a job must wait until its commit is synced. By default the nodes are asked.
    pub wait_for_sync: Option<bool>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub tls: bool,
    /// PEM files: who may sign the servers' certificates, and Weir's own certificate and key.
    pub ca: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl CassandraOptions {
    /// Reads `cassandra://[user[:password]@]host[:port][,host...]/keyspace[?option=value&...]`.
    ///
    /// An error never repeats the URL, which may hold a password.
    pub fn parse(text: &str) -> Result<CassandraOptions> {
        let wrong = |fault: String| Error::Refused(format!("--store: {fault}"));
        let rest = text
            .strip_prefix("cassandra://")
            .or(text.strip_prefix("scylla://"));
        let rest = rest.ok_or_else(|| {
            wrong(format!(
                "write {EXAMPLE} or scylla://..., or leave it out for a local folder"
            ))
        })?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (nodes, keyspace) = rest.split_once('/').unwrap_or((rest, ""));
        let plain = keyspace
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if nodes.is_empty() || !plain || !(1..=48).contains(&keyspace.len()) {
            return Err(wrong(format!(
                "write {EXAMPLE}, with a keyspace of up to 48 letters, digits and underscores"
            )));
        }
        let decoded = |part: &str| {
            let text = percent_encoding::percent_decode_str(part).decode_utf8_lossy();
            if text.is_empty() {
                None
            } else {
                Some(text.into_owned())
            }
        };
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let mut options = CassandraOptions {
            nodes: nodes.split(',').map(str::to_owned).collect(),
            keyspace: keyspace.to_lowercase(),
            user: decoded(user),
            password: decoded(password),
            ..CassandraOptions::default()
        };
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            match &*name {
                "tls" => {
                    options.tls = value
                        .parse()
                        .map_err(|_| wrong("tls is true or false".to_owned()))?
                }
                "ca" => options.ca = Some((*value).into()),
                "cert" => options.certificate = Some((*value).into()),
                "key" => options.key = Some((*value).into()),
                "replicas" => {
                    options.replicas = Some(
                        value
                            .parse()
                            .map_err(|_| wrong("replicas is a number".to_owned()))?,
                    )
                }
                "wait_for_sync" => {
                    let fault = |_| wrong("wait_for_sync is true or false".to_owned());
                    options.wait_for_sync = Some(value.parse::<bool>().map_err(fault)?);
                }
                _ => {
                    return Err(wrong(format!(
                        "{name:?} is not an option; {}",
                        remedy(
                            &name,
                            ["tls", "ca", "cert", "key", "replicas", "wait_for_sync"]
                        )
                    )));
                }
            }
        }
        options.tls |= options.ca.is_some() || options.certificate.is_some();
        Ok(options)
    }

    fn tls(&self) -> Result<OpenSsl010Config, openssl::error::ErrorStack> {
        let mut tls = SslConnector::builder(SslMethod::tls_client())?;
        if let Some(ca) = &self.ca {
            tls.set_cert_store(openssl::x509::store::X509StoreBuilder::new()?.build());
            tls.set_ca_file(ca)?;
        }
        if let Some(certificate) = &self.certificate {
            tls.set_certificate_chain_file(certificate)?;
            tls.set_private_key_file(self.key.as_ref().unwrap_or(certificate), SslFiletype::PEM)?;
        }
        Ok(OpenSsl010Config::new(tls))
    }

    /// A session on the keyspace, which is made if it is missing.
    pub(super) async fn connect(&self) -> Result<Session> {
        let speculation = SimpleSpeculativeExecutionPolicy {
            max_retry_count: 2,
            retry_interval: ASK_ANOTHER_AFTER,
        };
        // With the local levels, two data centres that lose each other could both grant the lease.
        let profile = ExecutionProfile::builder()
            .consistency(Consistency::Quorum)
            .serial_consistency(Some(SerialConsistency::Serial))
            .speculative_execution_policy(Some(Arc::new(speculation)))
            .request_timeout(Some(REQUEST_TIMEOUT));
        // Stamped by a node that wakes from a pause, an old write would undo its object's deletion.
        let timestamps = MonotonicTimestampGenerator::new();
        let mut builder = SessionBuilder::new()
            .known_nodes(&self.nodes)
            .keepalive_interval(KEEPALIVE_EVERY)
            .keepalive_timeout(KEEPALIVE_TIMEOUT)
            .timestamp_generator(Arc::new(timestamps))
            .default_execution_profile_handle(profile.build().into_handle());
        match (&self.user, &self.password) {
            (Some(user), Some(password)) => builder = builder.user(user, password),
            (None, None) => {}
            _ => {
                return Err(Error::Refused(
                    "--store: a login needs both a user in the URL and WEIR_STORE_PASSWORD"
                        .to_owned(),
                ));
            }
        }
        if self.tls {
            let unusable = |cause| {
                Error::Refused(format!(
                    "--store: cannot use the ca, cert or key file ({cause}); give PEM files"
                ))
            };
            builder = builder.tls_context(Some(self.tls().map_err(unusable)?));
        }
        let session = builder.build().await.map_err(|cause| {
            let cause = format!(
                "{cause}; check that it is up, and the address, login and TLS options of --store"
            );
            Error::unavailable(format!("connect to {}", self.nodes.join(",")), cause)
        })?;
        make_schema(self, &session).await?;
        Ok(session)
    }
}
