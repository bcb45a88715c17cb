//! Reads one source's topic into the sequencer.
//!
//! One write is on its way at a time, while the next is gathered. If it fails, the consumer is
//! dropped and begun again from the journaled positions, so a later write can never overtake it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedHeaders, BorrowedMessage, Headers};
use rdkafka::{Message as _, Offset, TopicPartitionList};
use tokio::sync::oneshot;
use weir_catalog::Kafka;
use weir_core::format::record::{Input, Message};

use super::client::{self, Client};
use super::position::{self, Resumption};
use super::registry::Schemas;
use super::watcher::{self, Sighting, Topic};
use crate::intake::{INPUT_BYTES, Intake};
use crate::sequencer::Reply;
use crate::{Outcome, Result, SourceState, stopping};

const WRITE_INPUTS: usize = 16;
const IDLE: Duration = Duration::from_millis(50);

pub(super) struct Reader {
    pub intake: Arc<Intake>,
    pub kafka: Kafka,
    pub schemas: Option<Schemas>,
}

/// A consumer on one incarnation of the topic.
struct Session {
    /// `None` only while dropping.
    client: Option<Client>,
    topic: Topic,
    /// For each partition: where it has been read to, sent to, and made visible to.
    read: Vec<i64>,
    sent: Vec<i64>,
    visible: Vec<i64>,
    committed: Vec<i64>,
    under_way: Option<oneshot::Receiver<Result<Outcome>>>,
}

impl Drop for Session {
    fn drop(&mut self) {
        // Closing waits for a broker that may be down, and nothing of Weir's depends on it.
        let client = self.client.take();
        std::thread::spawn(move || drop(client));
    }
}

impl Reader {
    pub fn run(self, skips: &Receiver<Reply<String>>) {
        let (sender, sightings) = crossbeam_channel::bounded(0);
        match client::connect(&self.kafka, None) {
            Ok(client) => {
                let (kafka, share) = (self.kafka.clone(), self.intake.shared.share());
                // It ends by itself, at most one time-out after this reader does.
                self.intake
                    .shared
                    .spawn("kafka-watch", move || watcher::run(&client, &kafka, share, &sender));
            }
            Err(reason) => self.intake.report(SourceState::Stopped, Some(reason)),
        }
        let (mut ended, mut blocked) = (Instant::now() - IDLE, None);
        while self.intake.stop.pause(IDLE / 5) {
            if let Ok(reply) = skips.try_recv()
                && let Some((topic, plan)) = blocked.take()
            {
                reply.send(self.skip(&topic, &plan)).ok();
            }
            // An older sighting might not have the offsets that the last session reached.
            let Some(sighting) = sightings.try_recv().ok().filter(|sighting| sighting.began >= ended) else {
                continue;
            };
            let topic = match sighting.topic {
                Ok(topic) => topic,
                Err(reason) => {
                    self.intake.report(SourceState::Waiting, Some(reason));
                    continue;
                }
            };
            let mut stored = self.intake.shared.stored_positions(&self.intake.source);
            for other in
                (0..topic.partitions.len()).filter(|partition| !self.intake.shared.share().has(*partition))
            {
                stored.remove(&position::encode(&self.kafka.topic, other, "", 0).0);
            }
            let plan = position::resume(&self.kafka.topic, &topic, &stored);
            self.intake.progress.lock().lag = Some(lag(&topic, &plan.next));
            blocked = None;
            if plan.lost.is_empty() {
                if let Err(reason) = self.follow(topic, plan, &sightings, skips) {
                    self.intake.report(SourceState::Waiting, Some(reason));
                }
                ended = Instant::now();
            } else {
                let remedy = format!("run `weir skip {}` to go on without them", self.intake.source);
                self.intake.report(SourceState::Stopped, Some(format!("{}; {remedy}", self.loss(&plan))));
                blocked = Some((topic, plan));
            }
        }
    }

    fn loss(&self, plan: &Resumption) -> String {
        format!(
            "{} of topic {:?} expired before they were read, and are lost",
            plan.lost.join(" and "),
            self.kafka.topic
        )
    }

    fn skip(&self, topic: &Topic, plan: &Resumption) -> Result<String> {
        let notice = format!("skipped by an operator: {}", self.loss(plan));
        self.record(topic, &plan.next, notice.clone())?;
        self.intake.report(SourceState::Running, None);
        Ok(notice)
    }

    fn input(&self, messages: Vec<u8>) -> Input {
        Input {
            source: self.intake.source.clone(),
            topic: self.kafka.topic.as_str().into(),
            messages: messages.into(),
            ..Input::default()
        }
    }

    /// Journals where every partition stands, so that records that expire from here on are missed.
    fn record(&self, topic: &Topic, next: &[i64], notice: String) -> Result<()> {
        let positions = next
            .iter()
            .enumerate()
            .filter(|(partition, _)| self.intake.shared.share().has(*partition))
            .map(|(partition, next)| position::encode(&self.kafka.topic, partition, &topic.id, *next));
        let input = Input { notice, positions: positions.collect(), ..self.input(Vec::new()) };
        let stored = self.intake.shared.stored_positions(&self.intake.source);
        if input.positions.iter().any(|(stream, position)| stored.get(stream) != Some(position)) {
            self.intake.store(vec![input])?;
        }
        Ok(())
    }

    fn offsets(&self, next: &[i64]) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (next, partition) in
            next.iter().zip(0..).filter(|(_, partition)| self.intake.shared.share().has(*partition as usize))
        {
            list.add_partition_offset(&self.kafka.topic, partition, Offset::Offset(*next))
                .expect("offsets are not negative");
        }
        list
    }

    /// Reads until told to stop, or until the topic or the positions must be looked at again.
    fn follow(
        &self,
        topic: Topic,
        plan: Resumption,
        sightings: &Receiver<Sighting>,
        skips: &Receiver<Reply<String>>,
    ) -> Result<(), String> {
        self.record(&topic, &plan.next, plan.notices.join("; ")).map_err(|error| error.to_string())?;
        let client = client::connect(&self.kafka, Some(&self.intake.source))?;
        client.assign(&self.offsets(&plan.next)).map_err(|error| error.to_string())?;
        let next = plan.next;
        let mut session = Session {
            client: Some(client),
            topic,
            read: next.clone(),
            sent: next.clone(),
            visible: next,
            committed: Vec::new(),
            under_way: None,
        };
        self.intake.report(SourceState::Running, None);
        let outcome = self.pump(&mut session, sightings, skips);
        outcome.and(self.settle(&mut session))
    }

    fn pump(
        &self,
        session: &mut Session,
        sightings: &Receiver<Sighting>,
        skips: &Receiver<Reply<String>>,
    ) -> Result<(), String> {
        let mut last_fault: Option<(Instant, String)> = None;
        while !self.intake.stop.is_requested() {
            skips.try_iter().for_each(drop);
            match sightings.try_recv().map(|sighting| sighting.topic) {
                Ok(Ok(topic))
                    if topic.id != session.topic.id || topic.partitions.len() != session.read.len() =>
                {
                    return Ok(());
                }
                Ok(Ok(topic)) => {
                    session.topic = topic;
                    // A fault that keeps coming back while records wait is a stall, whatever the brokers say.
                    last_fault.take_if(|(when, _)| {
                        when.elapsed() > Duration::from_secs(10) || lag(&session.topic, &session.read) == 0
                    });
                    let state =
                        if last_fault.is_some() { SourceState::Waiting } else { SourceState::Running };
                    self.intake.report(state, last_fault.as_ref().map(|(_, reason)| reason.clone()));
                    if session.committed != session.visible {
                        session.committed = session.visible.clone();
                        session.client().commit(&self.offsets(&session.committed), CommitMode::Async).ok();
                    }
                }
                Ok(Err(reason)) => return Err(reason),
                Err(_) => {}
            }
            let (mut inputs, fault) = self.gather(session);
            if !inputs.is_empty() {
                last_fault = None;
            }
            self.settle(session)?;
            if session.read != session.sent {
                let moved = session
                    .read
                    .iter()
                    .enumerate()
                    .filter(|(partition, next)| **next != session.sent[*partition]);
                let positions = moved.map(|(partition, next)| {
                    position::encode(&self.kafka.topic, partition, &session.topic.id, *next)
                });
                let last = inputs.pop().unwrap_or_else(|| self.input(Vec::new()));
                inputs.push(Input { positions: positions.collect(), ..last });
                if self.schemas.as_ref().is_some_and(|schemas| !schemas.attach(&self.intake, &mut inputs)) {
                    return Ok(());
                }
                session.under_way = Some(self.intake.send(inputs).map_err(|error| error.to_string())?);
                session.sent = session.read.clone();
            }
            match fault {
                Some(KafkaError::MessageConsumption(RDKafkaErrorCode::AutoOffsetReset)) => return Ok(()),
                Some(fatal @ KafkaError::MessageConsumptionFatal(_)) => return Err(fatal.to_string()),
                Some(fault) => last_fault = Some((Instant::now(), fault.to_string())),
                None => {}
            }
        }
        Ok(())
    }

    /// Takes the records that are ready, up to the first fault.
    fn gather(&self, session: &mut Session) -> (Vec<Input>, Option<KafkaError>) {
        let client = session.client.as_ref().expect("not dropped");
        let (mut inputs, mut messages, mut fault) = (Vec::new(), Vec::new(), None);
        let mut wait = if session.under_way.is_some() { Duration::ZERO } else { IDLE };
        while let Some(polled) =
            (inputs.len() < WRITE_INPUTS && fault.is_none()).then(|| client.poll(wait)).flatten()
        {
            wait = Duration::ZERO;
            match polled {
                Ok(record) => {
                    append(&record, &mut messages);
                    session.read[record.partition() as usize] = record.offset() + 1;
                }
                Err(error) => fault = Some(error),
            }
            if messages.len() >= INPUT_BYTES {
                inputs.push(self.input(std::mem::take(&mut messages)));
            }
        }
        inputs.extend((!messages.is_empty()).then(|| self.input(messages)));
        // Transaction markers take offsets but are never delivered. Left behind, they would look lost.
        if inputs.is_empty()
            && let Ok(positions) = client.position()
        {
            for found in positions.elements() {
                if let (Offset::Offset(next), Some(read)) =
                    (found.offset(), session.read.get_mut(found.partition() as usize))
                {
                    *read = next.max(*read);
                }
            }
        }
        (inputs, fault)
    }

    /// Waits for the write that is on its way.
    fn settle(&self, session: &mut Session) -> Result<(), String> {
        if let Some(answer) = session.under_way.take() {
            answer.blocking_recv().map_err(stopping).flatten().map_err(|error| error.to_string())?;
            session.visible = session.sent.clone();
        }
        self.intake.progress.lock().lag = Some(lag(&session.topic, &session.visible));
        Ok(())
    }
}

impl Session {
    fn client(&self) -> &Client {
        self.client.as_ref().expect("not dropped")
    }
}

fn lag(topic: &Topic, next: &[i64]) -> u64 {
    topic.partitions.iter().zip(next).map(|(readable, next)| (readable.end - next).max(0) as u64).sum()
}

fn append<'a>(record: &'a BorrowedMessage, messages: &mut Vec<u8>) {
    // rdkafka panics on a header name that is not UTF-8, and no message may stall its feed.
    let header = |headers: &'a BorrowedHeaders, index| {
        catch_unwind(AssertUnwindSafe(|| headers.try_get(index))).ok().flatten()
    };
    let headers = record
        .headers()
        .into_iter()
        .flat_map(|all| (0..all.count()).filter_map(move |index| header(all, index)));
    let message = Message {
        stamp: record.timestamp().to_millis().map(|millis| millis.saturating_mul(1_000_000)),
        place: Some((record.partition(), record.offset())),
        key: record.key().unwrap_or_default(),
        headers: headers.map(|header| (header.key, header.value.unwrap_or_default())).collect(),
        payload: record.payload().unwrap_or_default(),
    };
    message.append_to(messages);
}
