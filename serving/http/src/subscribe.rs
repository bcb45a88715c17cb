//! The route that keeps a reader current, as server-sent events.
//!
//! One lot of events is on its way at a time. While a reader is slow its changes pile up in the one log that
//! all share, and once that has moved on the reader gets a new snapshot.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use tokio::sync::mpsc;
use weir_hot::{ChangeSet, Listener};
use weir_live::{SubscriberPermit, Subscription};
use weir_query::series::{SelectionParams, SeriesParams};

use crate::app::{App, UrlParams};
use crate::error::{Failure, Result};

/// Proxies close a connection that has been quiet for long.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// A reader that takes nothing for this long is dropped.
const STALL: Duration = Duration::from_secs(300);
/// An update that takes longer is costly, and no longer keeps others waiting for a permit.
const COSTLY: Duration = Duration::from_millis(20);

/// A `snapshot`, and then `upsert` and `delete` events, each in the shape of `/api/v1/series`. A reader that
/// falls behind gets a new `snapshot`. An `error` ends the stream.
#[utoipa::path(get, path = "/api/v1/subscribe", params(SelectionParams, SeriesParams),
    responses((status = 200, body = String, content_type = "text/event-stream"), (status = "default", body = Failure)))]
pub(crate) async fn subscribe(app: App, UrlParams(params): UrlParams) -> Result<Response> {
    let services = &app.services;
    let subscription = Subscription::new(&services.live, params)?;
    let mut permit = services
        .live
        .admit_subscriber(services.limits.subscribers)?;
    let listener = services.speed.listen();
    let (sender, mut events) = mpsc::channel(1);
    let (subscription, first) = advance(&app, subscription, ChangeSet::default(), &sender).await?;
    permit.charge(subscription.buckets())?;
    sender.try_send(first).ok();
    tokio::spawn(async move {
        if let Err(error) = follow(&app, subscription, permit, listener, &sender).await {
            let event = format!(
                "event: error\ndata: {}\n\n",
                serde_json::json!({ "error": error.to_string() })
            );
            sender
                .send_timeout(event.into_bytes(), KEEP_ALIVE)
                .await
                .ok();
        }
    });
    let body = futures::stream::poll_fn(move |context| {
        events
            .poll_recv(context)
            .map(|event| event.map(Ok::<_, Infallible>))
    });
    let headers = [
        (header::CONTENT_TYPE, "text/event-stream"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    Ok((
        headers,
        [("x-accel-buffering", "no")],
        Body::from_stream(body),
    )
        .into_response())
}

async fn advance(
    app: &App,
    mut subscription: Subscription,
    changes: ChangeSet,
    sender: &mpsc::Sender<Vec<u8>>,
) -> Result<(Subscription, Vec<u8>)> {
    let _permit = app.query_permits.acquire().await;
    let reader = sender.clone();
    app.blocking(move |app| {
        let snapshot = app.pin_until(move || reader.is_closed()).continuous();
        let events = subscription.advance(&snapshot, &changes)?;
        Ok((subscription, events))
    })
    .await
}

async fn follow(
    app: &App,
    mut subscription: Subscription,
    mut permit: SubscriberPermit,
    mut listener: Listener,
    sender: &mpsc::Sender<Vec<u8>>,
) -> Result<()> {
    let mut last_sent = app.instant();
    while !app.services.live.is_closing() {
        listener.woken().await;
        // Room first, so that what is sent is made from the latest state, and under the latest policies.
        let Ok(Ok(room)) = tokio::time::timeout(STALL, sender.reserve()).await else {
            break;
        };
        let changes = listener.changes();
        let mut took = Duration::ZERO;
        let mut events = Vec::new();
        if subscription.is_concerned(&changes) {
            let update_permit = app.update_permits.acquire().await;
            let began = app.instant();
            let mut update = pin!(advance(app, subscription, changes, sender));
            let quick = tokio::time::timeout(COSTLY, &mut update).await;
            drop(update_permit);
            (subscription, events) = match quick {
                Ok(updated) => updated?,
                Err(_) => update.await?,
            };
            took = app.instant() - began;
            permit.charge(subscription.buckets())?;
        }
        if events.is_empty() && app.instant() - last_sent > KEEP_ALIVE {
            events.extend(b":\n\n");
        }
        if !events.is_empty() {
            room.send(events);
            last_sent = app.instant();
        }
        // A costly subscription is brought up to date less often, and takes at most half a core.
        if took > COSTLY {
            tokio::time::sleep(took).await;
        }
    }
    Ok(())
}
