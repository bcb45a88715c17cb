//! What can be wrong with a source's connection. No message quotes a secret.

use weir_model::time::TimeError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SettingError {
    /// Trying again cannot mend this one.
    #[error("{env} is not set for the server; set it and start Weir again")]
    Unset { env: String },
    #[error(
        "a secret is never stored; write {{ env = \"WEIR_SECRET_NAME\" }} and set that variable for the server"
    )]
    PlainSecret,
    #[error("it holds a password, and {}", SettingError::PlainSecret)]
    PlainPassword,
    #[error("only variables that begin with WEIR_SECRET_ can be read; rename {env}")]
    ForbiddenVariable { env: String },
    #[error("it is not a web address; write it like https://example.org/path")]
    NotWebAddress,
    #[error(
        "a password or other secret is never stored; take it out of the address, and give it apart as {{ env = \"WEIR_SECRET_NAME\" }}"
    )]
    SecretInAddress,
    #[error("it cannot be the name of a header; use letters, digits and dashes")]
    HeaderName,
    #[error("a header is one line; take out the control characters")]
    HeaderValue,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SinceError {
    #[error("the format is not rfc3339, epoch_s, epoch_ms or a pattern like %Y-%m-%d")]
    UnknownFormat,
    #[error(transparent)]
    Time(#[from] TimeError),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum FeedError {
    #[error(
        "kafka: a source has only one of kafka, mqtt, files, poll, postgres and sql; make a source for each"
    )]
    SeveralFeeds,
    #[error("registry: Avro needs registry = {{ url = \"http://host:8081\" }}, or schemas by id")]
    AvroWithoutSchemas,
    #[error(
        "descriptor: Protobuf needs descriptor = {{ file = \"reading.proto\", message = \"plant.Reading\" }}, or a registry"
    )]
    ProtobufWithoutSchemas,
    #[error("registry: it goes with kafka or mqtt; for posted messages, give schemas by id")]
    RegistryWithoutBroker,
    #[error("descriptor: it is for Protobuf; set format = \"protobuf\"")]
    DescriptorOutsideProtobuf,
    #[error("schemas: they are for Avro and Protobuf; set format to one of those")]
    UnusedSchemas,
    #[error("format: Avro and Protobuf come from kafka, mqtt or posts, and not from files or poll")]
    BinaryFromFiles,
    #[error("format: the rows of a database come as JSON; leave it out")]
    DatabaseFormat,
    #[error(
        "sql: a result is stored as it is, so the source takes no rules; do that work in the statement, and choose tags and fields with columns"
    )]
    RulesForSql,
    #[error("it is a view, which holds no readings of its own; store the result in a dataset")]
    SqlIntoView,
    #[error("it must be longer than zero")]
    ZeroDuration,
    #[error("kafka.brokers: it is empty; write host:port")]
    NoBrokers,
    #[error(
        "kafka.topic: {topic:?} cannot be a topic; use letters, digits, dots, dashes and underscores"
    )]
    KafkaTopic { topic: String },
    #[error("Weir sets this itself; remove it")]
    ReservedProperty,
    #[error("this would run code on the server; remove it")]
    PropertyRunsCode,
    #[error("path: write it from a --source-root down, without .., like \"drop/*.csv\"")]
    PathOutsideRoot,
    #[error("path: it is not a pattern: {cause}")]
    PathPattern { cause: &'static str },
    #[error("broker: write it as host:port, and give user and password apart")]
    MqttBroker,
    #[error(
        "topic: write a filter like \"site/+/temp\" or \"site/#\"; + is a whole level, and # the last"
    )]
    MqttFilter,
    #[error("client_id: it is empty or has spaces around it; mend it, or leave it out")]
    MqttClientId,
    #[error("cert: a client certificate needs its key; give both cert and key")]
    CertificateWithoutKey,
    #[error(
        "key: a key is never stored; give cert and key each as the path of a PEM file on the server"
    )]
    InlineKey,
    #[error("format: Sparkplug comes from mqtt, kafka or posts, and not from files or poll")]
    SparkplugFromFiles,
    #[error("user: it is missing; a password needs one")]
    PasswordWithoutUser,
    #[error("url: write it like postgres://user@host:5432/database")]
    PostgresUrl,
    #[error("query: give a SELECT, and name one of its columns as cursor")]
    PostgresQuery,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PollError {
    #[error(
        "cron: write minute, hour, day, month and weekday, like \"*/15 6-18 * * MON-FRI\", and no every"
    )]
    Cron,
    #[error("method: it is GET or POST, and only POST has a body")]
    Method,
    #[error("auth: give one of bearer, user with password, and login")]
    AuthScheme,
    #[error("auth.login: it has both json and form; keep one")]
    TwoLoginBodies,
    #[error("paging: give one of page, offset, cursor with next, next alone, and link = true")]
    PagingScheme,
    #[error("paging: files to import can be paged only with link = true")]
    PagedImport,
}
