//! Delivers an alert's notices on one channel, in order and at least once.

use std::error::Error as _;
use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::blocking::Client;
use weir_catalog::Notify;
use weir_speed::Outlet;

use super::Desk;
use super::book::{Channel, Notice};
use crate::Engine;
use crate::live::back_off;

const ANSWER_WITHIN: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Courier {
    client: Option<Client>,
    outlet: Option<Outlet>,
}

/// Returns once no stored notice is left.
pub(super) fn run(engine: &Arc<Engine>, desk: &Desk, channel: Channel) {
    let notify = || engine.speed.catalog().definitions.alerts.get(&desk.name)?.notify.clone();
    let next = || {
        let book = desk.book(engine).ok()?;
        let outbox = &book.outbox[channel as usize];
        outbox.front().filter(|_| outbox.len() > book.unstored[channel as usize]).cloned()
    };
    let (mut courier, mut failures) = (Courier::default(), 0);
    while let Some((to, notice)) = notify().zip(next()).filter(|_| !engine.live.stop.is_requested()) {
        let outcome = match channel {
            Channel::Webhook => courier.post(&to, &notice),
            Channel::Kafka => courier.produce(&to, &notice),
        };
        failures = if outcome.is_ok() { 0 } else { failures + 1 };
        desk.condition.lock().delivery[channel as usize] = outcome.err();
        if let Some(mut book) = desk.book(engine).ok().filter(|_| failures == 0) {
            book.outbox[channel as usize].pop_front_if(|first| first.id == notice.id);
            book.edits += 1;
        }
        // A corrected address is tried at once.
        let again = Instant::now() + back_off(failures);
        while failures > 0 && Instant::now() < again && notify().as_ref() == Some(&to) {
            if !engine.live.stop.pause(Duration::from_millis(100)) {
                return;
            }
        }
    }
}

impl Courier {
    fn post(&mut self, to: &Notify, notice: &Notice) -> Result<(), String> {
        // The address may be a secret, so it is in no message, and no redirect takes the headers elsewhere.
        let explain = |error: reqwest::Error| {
            let error = error.without_url();
            let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
            format!(
                "the webhook cannot be reached: {}",
                cause.map_or_else(|| error.to_string(), ToString::to_string)
            )
        };
        let Some(url) = &to.webhook else { return Ok(()) };
        let build =
            || Client::builder().timeout(ANSWER_WITHIN).redirect(reqwest::redirect::Policy::none()).build();
        let client = self.client.take().map_or_else(build, Ok).map_err(explain)?;
        let mut request = self.client.insert(client).post(url.read()?).header("Idempotency-Key", &notice.id);
        for (name, value) in &to.headers {
            request = request.header(name, value.read()?);
        }
        match request.json(&notice.body).send().map_err(explain)?.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("the webhook answered {status}; it must answer with a status of 2xx")),
        }
    }

    fn produce(&mut self, to: &Notify, notice: &Notice) -> Result<(), String> {
        let Some(kafka) = &to.kafka else { return Ok(()) };
        let outlet = self
            .outlet
            .take()
            .filter(|outlet| outlet.kafka == *kafka)
            .map_or_else(|| Outlet::open(kafka), Ok)?;
        outlet.send(notice.episode.as_bytes(), Some(notice.body.to_string().as_bytes()))?;
        outlet.flush()?;
        self.outlet = Some(outlet);
        Ok(())
    }
}
