//! MQTT at QoS 1 on a persistent session. The broker keeps each message until it is journaled and acknowledged.
//!
//! A crash between the two has it sent again, marked as a duplicate. Its checksum, which was journaled
//! with it under its packet id, then tells it from one that never reached the journal.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rumqttc::{
    Client, ConnectReturnCode, Connection, ConnectionError, Event, MqttOptions, Packet, Publish,
    QoS, SubAck, SubscribeFilter, SubscribeReasonCode, TlsConfiguration, Transport,
};
use serde::{Deserialize, Serialize};
use weir_catalog::{Mqtt, SettingError};
use weir_format::record::Message;
use weir_model::time::Nanos;

use crate::fetcher::{FetchError, Fetcher, Protocol, Transaction};
use crate::web::{self, WebError};

/// More than a broker keeps in flight, unless it is told otherwise.
const REMEMBERED: u16 = 4096;
const WRITE_MESSAGES: usize = 1000;
const WRITE_BYTES: usize = 2 << 20;
/// The protocol's own limit. A message that was refused would be sent again for ever.
const PACKET_BYTES: usize = 256 << 20;

const SESSION_LOST: &str = "the broker has no session for this source any more, so what was published while it was away is missing; turn on the broker's persistence";

pub(crate) struct MqttSource(pub Mqtt);

#[derive(Debug, thiserror::Error)]
pub(crate) enum MqttError {
    #[error(transparent)]
    Fetch(#[from] FetchError),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Tls(#[from] WebError),
    #[error("the broker at {broker} refuses the connection ({code:?}); check user and password")]
    ConnectionRefused {
        broker: String,
        code: ConnectReturnCode,
    },
    #[error("cannot read from the broker at {broker}: {cause}")]
    Connection { broker: String, cause: String },
    #[error("the connection was closed")]
    Closed,
    #[error("cannot subscribe: {cause}")]
    Subscribe { cause: String },
    #[error("the broker at {broker} refuses the topic {topic:?}; check its access rules")]
    TopicRefused { broker: String, topic: String },
}

#[derive(Serialize, Deserialize)]
struct Session {
    client: String,
    /// What the broker has confirmed.
    topics: Vec<String>,
}

fn options(mqtt: &Mqtt, client: &str) -> Result<MqttOptions, MqttError> {
    let (host, port, tls) = mqtt.address().expect("the catalog has checked it");
    let mut options = MqttOptions::new(client, host, port);
    options
        .set_clean_session(false)
        .set_manual_acks(true)
        .set_keep_alive(Duration::from_secs(15));
    options.set_max_packet_size(PACKET_BYTES, PACKET_BYTES);
    if let Some(user) = &mqtt.user {
        let password = match &mqtt.password {
            Some(password) => password.read()?,
            None => String::new(),
        };
        options.set_credentials(user, password);
    }
    if tls {
        options.set_transport(Transport::Tls(TlsConfiguration::NativeConnector(web::tls(
            &mqtt.ca,
        )?)));
    }
    Ok(options)
}

fn checksum(message: &Publish) -> u32 {
    let mut checksum = crc32fast::Hasher::new_with_initial(message.pkid.into());
    checksum.update(message.topic.as_bytes());
    checksum.update(&message.payload);
    checksum.finalize()
}

impl Protocol for MqttSource {
    type Error = MqttError;

    fn run(&self, fetcher: &Fetcher) -> Result<(), MqttError> {
        let mut subscriber = Subscriber::resume(fetcher, &self.0)?;
        let options = options(&self.0, &subscriber.session.client)?;
        let (client, mut connection) = Client::new(options, WRITE_MESSAGES);
        subscriber.connect(&mut connection)?;
        subscriber.subscribe(&client)?;
        let mut unacknowledged = VecDeque::new();
        while !fetcher.is_stopped() {
            while let Some(message) = unacknowledged.front()
                && client.try_ack(message).is_ok()
            {
                unacknowledged.pop_front();
            }
            let received = subscriber.receive(&mut connection, unacknowledged.is_empty())?;
            if !received.is_empty() {
                subscriber.store(&received)?;
                fetcher.report_running(None, None);
                unacknowledged.extend(received);
            }
        }
        Ok(())
    }

    fn is_permanent(error: &MqttError) -> bool {
        matches!(error, MqttError::Setting(SettingError::Unset { .. }))
    }
}

struct Subscriber<'a> {
    fetcher: &'a Fetcher,
    mqtt: &'a Mqtt,
    session: Session,
    /// The checksum of the last message under each packet id, by stream.
    journaled: BTreeMap<String, u32>,
    /// The time that the last message was given.
    stamp: Nanos,
}

impl<'a> Subscriber<'a> {
    /// With the journaled session, or else a new one, which is journaled before the broker hears of it.
    fn resume(fetcher: &'a Fetcher, mqtt: &'a Mqtt) -> Result<Subscriber<'a>, MqttError> {
        let has_same_id = |session: &Session| {
            mqtt.client_id
                .as_ref()
                .is_none_or(|id| *id == session.client)
        };
        let stored = fetcher.position::<Session>("session").filter(has_same_id);
        let is_new = stored.is_none();
        let session = stored.unwrap_or_else(|| Session {
            // Brokers need not take an id of over 23 letters and digits.
            client: mqtt
                .client_id
                .clone()
                .unwrap_or_else(|| format!("weir{:016x}", fastrand::u64(..))),
            topics: Vec::new(),
        });
        let subscriber = Subscriber {
            fetcher,
            mqtt,
            session,
            journaled: fetcher.positions("packet/"),
            stamp: 0,
        };
        if is_new {
            subscriber.save_session("")?;
        }
        Ok(subscriber)
    }

    fn save_session(&self, notice: &str) -> Result<(), FetchError> {
        let mut transaction = Transaction::with_notice(notice.to_owned());
        transaction.set_position("session", &self.session);
        self.fetcher.store(transaction)
    }

    fn connection_error(&self, fault: ConnectionError) -> MqttError {
        let broker = self.mqtt.broker.clone();
        match fault {
            ConnectionError::ConnectionRefused(code) => {
                MqttError::ConnectionRefused { broker, code }
            }
            fault => MqttError::Connection {
                broker,
                cause: fault.to_string(),
            },
        }
    }

    fn connect(&mut self, connection: &mut Connection) -> Result<(), MqttError> {
        let event = connection.recv().map_err(|_| MqttError::Closed)?;
        let event = event.map_err(|fault| self.connection_error(fault))?;
        let has_session =
            matches!(event, Event::Incoming(Packet::ConnAck(answer)) if answer.session_present);
        if !has_session && !self.session.topics.is_empty() {
            self.session.topics.clear();
            self.save_session(SESSION_LOST)?;
        }
        Ok(())
    }

    fn subscribe(&self, client: &Client) -> Result<(), MqttError> {
        let wanted = &self.mqtt.topic;
        // Subscribing again would only have the retained messages replayed.
        if self.session.topics == *wanted {
            self.fetcher.report_running(None, None);
            return Ok(());
        }
        let failed = |fault: rumqttc::ClientError| MqttError::Subscribe {
            cause: fault.to_string(),
        };
        for topic in &self.session.topics {
            if !wanted.contains(topic) {
                client.try_unsubscribe(topic).map_err(failed)?;
            }
        }
        let filters = wanted
            .iter()
            .map(|topic| SubscribeFilter::new(topic.clone(), QoS::AtLeastOnce));
        client.try_subscribe_many(filters).map_err(failed)
    }

    fn confirm_topics(&mut self, answer: SubAck) -> Result<(), MqttError> {
        for (topic, code) in self.mqtt.topic.iter().zip(answer.return_codes) {
            if code == SubscribeReasonCode::Failure {
                return Err(MqttError::TopicRefused {
                    broker: self.mqtt.broker.clone(),
                    topic: topic.clone(),
                });
            }
        }
        self.session.topics.clone_from(&self.mqtt.topic);
        self.save_session("")?;
        self.fetcher.report_running(None, None);
        Ok(())
    }

    /// Takes the messages that are ready. If `may_wait`, it waits a while for the first.
    fn receive(
        &mut self,
        connection: &mut Connection,
        may_wait: bool,
    ) -> Result<Vec<Publish>, MqttError> {
        let mut received = Vec::new();
        let mut bytes = 0;
        while received.len() < WRITE_MESSAGES && bytes < WRITE_BYTES {
            let is_idle = may_wait && received.is_empty();
            let timeout = Duration::from_millis(if is_idle { 200 } else { 1 });
            let Ok(event) = connection.recv_timeout(timeout) else {
                break;
            };
            match event {
                Ok(Event::Incoming(Packet::Publish(message))) => {
                    bytes += message.payload.len();
                    received.push(message);
                }
                Ok(Event::Incoming(Packet::SubAck(answer))) => self.confirm_topics(answer)?,
                Ok(_) => {}
                Err(fault) => {
                    // What came at QoS 0 will not come again.
                    self.store(&received)?;
                    return Err(self.connection_error(fault));
                }
            }
        }
        Ok(received)
    }

    fn store(&mut self, received: &[Publish]) -> Result<(), FetchError> {
        let mapping = self.fetcher.mapping()?;
        let takes_retained = self.mqtt.retained.unwrap_or(mapping.reads_time());
        let mut transaction = Transaction::default();
        for message in received {
            if message.retain && !takes_retained {
                continue;
            }
            if message.qos != QoS::AtMostOnce {
                let stream = format!("packet/{}", message.pkid % REMEMBERED);
                let checksum = checksum(message);
                transaction.set_position(&stream, &checksum);
                let is_journaled = self.journaled.insert(stream, checksum) == Some(checksum);
                if is_journaled && message.dup {
                    continue;
                }
            }
            // Two messages of a series that have no time of their own must not replace each other.
            self.stamp = self.fetcher.now().max(self.stamp + 1);
            let headers = if message.retain {
                vec![("retained", &b"true"[..])]
            } else {
                Vec::new()
            };
            let stored = Message {
                stamp: Some(self.stamp),
                headers,
                payload: &message.payload,
                ..Message::default()
            };
            transaction.add(&message.topic, &stored);
        }
        self.fetcher.store(transaction)
    }
}
