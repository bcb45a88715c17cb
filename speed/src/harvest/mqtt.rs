//! MQTT at QoS 1 on a persistent session. The broker keeps each message until it is journaled and acknowledged.
//!
//! A crash between the two has it sent again, marked as a duplicate. Its checksum, which was journaled
//! with it under its packet id, then tells it from one that never reached the journal.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rumqttc::{
    Client, ConnectionError, Event, MqttOptions, Packet, Publish, QoS, SubscribeFilter, SubscribeReasonCode,
    TlsConfiguration, Transport,
};
use serde::{Deserialize, Serialize};
use weir_catalog::{Mqtt, Setting};
use weir_core::format::record::Message;

use super::{Harvester, Haul, web};

/// More than a broker keeps in flight, unless it is told otherwise.
const REMEMBERED: u16 = 4096;
const HAUL_MESSAGES: usize = 1000;
const HAUL_BYTES: usize = 2 << 20;
/// The protocol's own limit. A message that was refused would be sent again for ever.
const PACKET_BYTES: usize = 256 << 20;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Session {
    client: String,
    /// What the broker has confirmed.
    topics: Vec<String>,
}

fn options(mqtt: &Mqtt, client: &str) -> Result<MqttOptions, String> {
    let (host, port, tls) = mqtt.address().expect("the catalog has checked it");
    let mut options = MqttOptions::new(client, host, port);
    options.set_clean_session(false).set_manual_acks(true).set_keep_alive(Duration::from_secs(15));
    options.set_max_packet_size(PACKET_BYTES, PACKET_BYTES);
    if let Some(user) = &mqtt.user {
        options.set_credentials(user, mqtt.password.as_ref().map_or(Ok(String::new()), Setting::read)?);
    }
    if tls {
        options.set_transport(Transport::Tls(TlsConfiguration::NativeConnector(web::tls(&mqtt.ca)?)));
    }
    Ok(options)
}

fn checksum(message: &Publish) -> u32 {
    let mut checksum = crc32fast::Hasher::new_with_initial(message.pkid.into());
    checksum.update(message.topic.as_bytes());
    checksum.update(&message.payload);
    checksum.finalize()
}

fn save(harvester: &Harvester, session: &Session, notice: &str) -> Result<(), String> {
    let mut haul = Haul { notice: notice.to_owned(), ..Haul::default() };
    haul.mark("session", session);
    harvester.store(haul)
}

pub(super) fn run(harvester: &Harvester, mqtt: &Mqtt) -> Result<(), String> {
    let broken = |fault: ConnectionError| match fault {
        ConnectionError::ConnectionRefused(code) => format!(
            "the broker at {} refuses the connection ({code:?}); check user and password",
            mqtt.broker
        ),
        fault => format!("cannot read from the broker at {}: {fault}", mqtt.broker),
    };
    let stored = harvester
        .mark::<Session>("session")
        .filter(|it| mqtt.client_id.as_ref().is_none_or(|id| *id == it.client));
    let mut session = stored.clone().unwrap_or_else(|| Session {
        // Brokers need not take an id of over 23 letters and digits.
        client: mqtt.client_id.clone().unwrap_or_else(|| format!("weir{:016x}", fastrand::u64(..))),
        topics: Vec::new(),
    });
    if stored.is_none() {
        save(harvester, &session, "")?;
    }
    let (client, mut connection) = Client::new(options(mqtt, &session.client)?, HAUL_MESSAGES);
    let greeting = connection.recv().map_err(|_| "the connection was closed")?.map_err(broken)?;
    if !matches!(greeting, Event::Incoming(Packet::ConnAck(it)) if it.session_present)
        && !session.topics.is_empty()
    {
        session.topics.clear();
        save(
            harvester,
            &session,
            "the broker has no session for this source any more, so what was published while it was away is missing; turn on the broker's persistence",
        )?;
    }
    // Subscribing again would only have the retained messages replayed.
    if session.topics == mqtt.topic {
        harvester.is_well(None, None);
    } else {
        let mut dropped = session.topics.iter().filter(|topic| !mqtt.topic.contains(topic));
        let filters = mqtt.topic.iter().map(|topic| SubscribeFilter::new(topic.clone(), QoS::AtLeastOnce));
        let asked = dropped
            .try_for_each(|topic| client.try_unsubscribe(topic))
            .and_then(|()| client.try_subscribe_many(filters));
        asked.map_err(|fault| format!("cannot subscribe: {fault}"))?;
    }
    let mut journaled: BTreeMap<String, u32> = harvester.marks("packet/");
    let (mut unacknowledged, mut stamp) = (VecDeque::new(), 0);
    while harvester.pause(0) {
        while unacknowledged.pop_front_if(|message| client.try_ack(message).is_ok()).is_some() {}
        let (mut received, mut bytes) = (Vec::new(), 0);
        while received.len() < HAUL_MESSAGES && bytes < HAUL_BYTES {
            let idle = received.is_empty() && unacknowledged.is_empty();
            let Ok(event) = connection.recv_timeout(Duration::from_millis(if idle { 200 } else { 1 })) else {
                break;
            };
            match event {
                Ok(Event::Incoming(Packet::Publish(message))) => {
                    bytes += message.payload.len();
                    received.push(message);
                }
                Ok(Event::Incoming(Packet::SubAck(answer))) => {
                    let mut answers = mqtt.topic.iter().zip(answer.return_codes);
                    if let Some((topic, _)) = answers.find(|(_, code)| *code == SubscribeReasonCode::Failure)
                    {
                        return Err(format!(
                            "the broker at {} refuses the topic {topic:?}; check its access rules",
                            mqtt.broker
                        ));
                    }
                    session.topics.clone_from(&mqtt.topic);
                    save(harvester, &session, "")?;
                    harvester.is_well(None, None);
                }
                Ok(_) => {}
                Err(fault) => {
                    // What came at QoS 0 will not come again.
                    store(harvester, mqtt, &received, &mut journaled, &mut stamp)?;
                    return Err(broken(fault));
                }
            }
        }
        if !received.is_empty() {
            store(harvester, mqtt, &received, &mut journaled, &mut stamp)?;
            harvester.is_well(None, None);
            unacknowledged.extend(received);
        }
    }
    Ok(())
}

fn store(
    harvester: &Harvester,
    mqtt: &Mqtt,
    received: &[Publish],
    journaled: &mut BTreeMap<String, u32>,
    stamp: &mut i64,
) -> Result<(), String> {
    let (mut haul, takes_retained) =
        (Haul::default(), mqtt.retained.unwrap_or(harvester.mapping()?.reads_time()));
    for message in received.iter().filter(|message| !message.retain || takes_retained) {
        if message.qos != QoS::AtMostOnce {
            let (stream, checksum) = (format!("packet/{}", message.pkid % REMEMBERED), checksum(message));
            haul.mark(&stream, &checksum);
            if journaled.insert(stream, checksum) == Some(checksum) && message.dup {
                continue;
            }
        }
        // Two messages of a series that have no time of their own must not replace each other.
        *stamp = harvester.now().max(*stamp + 1);
        let headers = Vec::from_iter(message.retain.then_some(("retained", &b"true"[..])));
        haul.add(
            &message.topic,
            &Message { stamp: Some(*stamp), headers, payload: &message.payload, ..Message::default() },
        );
    }
    harvester.store(haul)
}
