//! What answers HTTP while the process neither leads nor follows.

use std::sync::Arc;

use axum::Router;
use axum::http::{Uri, header};
use axum::response::IntoResponse;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use weir_http::Error;
use weir_tls::Tls;

use super::listeners::Listeners;

/// Answers 503 with what is being waited for, until it is dropped.
pub struct StandbyListener {
    reason: Arc<Mutex<String>>,
    _open: oneshot::Sender<()>,
}

impl StandbyListener {
    pub fn open(listeners: &Listeners, tls: Option<Tls>) -> std::io::Result<StandbyListener> {
        let reason = Arc::new(Mutex::new("starting".to_owned()));
        let (open, closed) = oneshot::channel();
        let shown = reason.clone();
        let answer = async move |uri: Uri| {
            let answer = match uri.path() {
                "/health" => axum::Json(serde_json::json!({ "status": "pass" })).into_response(),
                _ => Error::Unavailable(shown.lock().clone()).into_response(),
            };
            ([(header::CONNECTION, "close")], answer)
        };
        listeners.serve(Router::new().fallback(answer), tls, async {
            drop(closed.await)
        })?;
        Ok(StandbyListener {
            reason,
            _open: open,
        })
    }

    pub fn set_reason(&self, reason: String) {
        let mut shown = self.reason.lock();
        if *shown != reason {
            tracing::info!("{reason}");
            *shown = reason;
        }
    }
}
