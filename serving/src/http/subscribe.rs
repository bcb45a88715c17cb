//! The route that keeps a reader current, as server-sent events.
//!
//! One lot of events is on its way at a time. While a reader is slow its news piles up in the one log that
//! all share, and once that has moved on the reader gets a new snapshot.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use tokio::sync::mpsc;
use weir_speed::{Listener, News};

use super::App;
use super::reply::Failure;
use crate::error::{Error, Result};
use crate::live::Follower;
use crate::query::{Params, SelectionParams, SeriesParams};
use crate::{Engine, Snapshot};

/// Proxies close a connection that has been quiet for long.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// A reader that takes nothing for this long is dropped.
const STALL: Duration = Duration::from_secs(300);
/// An update that takes longer is costly, and no longer keeps others waiting for its turn.
const COSTLY: Duration = Duration::from_millis(20);

/// At about 40 bytes each.
const MOST_BUCKETS: usize = 10_000_000;

/// One of the places that `--max-subscribers` allows, and the buckets that it is charged for.
struct Seat(Arc<Engine>, usize);

impl Seat {
    fn take(engine: &Arc<Engine>) -> Result<Seat> {
        let (taken, seat, limit) = (
            engine.live.subscribers.fetch_add(1, Relaxed),
            Seat(engine.clone(), 0),
            engine.limits.subscribers,
        );
        let full =
            || format!("there are {limit} subscribers already; close some, or raise --max-subscribers");
        (taken < limit).then_some(seat).ok_or_else(|| Error::Unavailable(full()))
    }

    fn charge(&mut self, buckets: usize) -> Result<()> {
        let (all, before) = (&self.0.live.subscribed_buckets, std::mem::replace(&mut self.1, buckets));
        all.fetch_add(buckets.wrapping_sub(before), Relaxed);
        if buckets > before && all.load(Relaxed) > MOST_BUCKETS {
            return Err(Error::Unavailable(format!(
                "all subscriptions together hold at most {MOST_BUCKETS} buckets; choose a shorter range or a wider every"
            )));
        }
        Ok(())
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.live.subscribers.fetch_sub(1, Relaxed);
        self.0.live.subscribed_buckets.fetch_sub(self.1, Relaxed);
    }
}

/// A `snapshot`, and then `upsert` and `delete` events, each in the shape of `/api/v1/series`. A reader that
/// falls behind gets a new `snapshot`. An `error` ends the stream.
#[utoipa::path(get, path = "/api/v1/subscribe", params(SelectionParams, SeriesParams),
    responses((status = 200, body = String, content_type = "text/event-stream"), (status = "default", body = Failure)))]
pub(super) async fn subscribe(app: App, params: Params) -> Result<Response> {
    let (follower, mut seat, listener) =
        (Follower::new(params)?, Seat::take(&app.engine)?, app.engine.speed.listen());
    let (sender, mut events) = mpsc::channel(1);
    let (follower, first) = advance(&app, follower, News::default(), &sender).await?;
    seat.charge(follower.buckets())?;
    sender.try_send(first).ok();
    tokio::spawn(async move {
        if let Err(error) = follow(&app, follower, (seat, listener), &sender).await {
            let event =
                format!("event: error\ndata: {}\n\n", serde_json::json!({ "error": error.to_string() }));
            sender.send_timeout(event.into_bytes(), KEEP_ALIVE).await.ok();
        }
    });
    let body = futures::stream::poll_fn(move |context| {
        events.poll_recv(context).map(|it| it.map(Ok::<_, Infallible>))
    });
    let headers = [(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-store")];
    Ok((headers, [("x-accel-buffering", "no")], Body::from_stream(body)).into_response())
}

async fn advance(
    app: &App,
    mut follower: Follower,
    news: News,
    sender: &mpsc::Sender<Vec<u8>>,
) -> Result<(Follower, Vec<u8>)> {
    let (_turn, reader) = (app.query_turns.acquire().await, sender.clone());
    app.blocking(move |app| {
        let snapshot = Snapshot::pin(&app.engine, &app.caller, move || reader.is_closed()).standing();
        let events = follower.advance(&snapshot, &news)?;
        Ok((follower, events))
    })
    .await
}

async fn follow(
    app: &App,
    mut follower: Follower,
    (mut seat, mut listener): (Seat, Listener),
    sender: &mpsc::Sender<Vec<u8>>,
) -> Result<()> {
    let mut spoke = Instant::now();
    while !app.engine.live.closing.is_requested() {
        listener.woken().await;
        // Room first, so that what is sent is made from the latest state, and under the latest policies.
        let Ok(Ok(room)) = tokio::time::timeout(STALL, sender.reserve()).await else { break };
        let (news, mut took, mut events) = (listener.news(), Duration::ZERO, Vec::new());
        if follower.is_concerned(&app.engine, &news) {
            let (turn, began) = (app.update_turns.acquire().await, Instant::now());
            let mut update = pin!(advance(app, follower, news, sender));
            let quick = tokio::time::timeout(COSTLY, &mut update).await;
            drop(turn);
            (follower, events) = match quick {
                Ok(updated) => updated?,
                Err(_) => update.await?,
            };
            took = began.elapsed();
            seat.charge(follower.buckets())?;
        }
        if events.is_empty() && spoke.elapsed() > KEEP_ALIVE {
            events.extend(b":\n\n");
        }
        if !events.is_empty() {
            room.send(events);
            spoke = Instant::now();
        }
        // A costly subscription is brought up to date less often, and takes at most half a core.
        if took > COSTLY {
            tokio::time::sleep(took).await;
        }
    }
    Ok(())
}
