//! The PostgreSQL wire: accepts connections, logs them in, and gives each a thread.

mod cells;
mod commands;
mod connection;
mod copy;
mod copy_options;
mod login;
mod parameters;
mod portal;
mod prepared;
mod reader;
mod results;
mod script;
mod server;
mod set_config;
mod transaction;
mod writer;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::timeout;
use weir_query::Queries;
use weir_tls::{Listener, Socket, Tls};

use crate::STACK_BYTES;
use connection::Connection;
use login::Transport;
use server::Server;

const TIME_TO_LOG_IN: Duration = Duration::from_secs(30);

/// With `tls`, a client that does not ask for it is refused.
pub async fn serve_wire(listener: Listener, queries: Arc<Queries>, tls: Option<Tls>) {
    let server = Arc::new(Server::new(queries, tls));
    loop {
        let socket = listener.accept().await;
        tokio::spawn(serve_client(server.clone(), socket));
    }
}

async fn serve_client(server: Arc<Server>, socket: Socket) -> io::Result<()> {
    let client = socket.client().clone();
    let mut transport = timeout(TIME_TO_LOG_IN, login::open(&server, socket)).await??;
    let logging_in = login::log_in(server, client, &mut transport);
    let outcome = timeout(TIME_TO_LOG_IN, logging_in).await?;
    let Transport {
        mut reader,
        mut writer,
        ..
    } = transport;
    let (session, registration) = match outcome {
        Ok(Some(logged_in)) => logged_in,
        Ok(None) => return Ok(()),
        Err(fault) => {
            writer.fault("FATAL", &fault);
            writer.send().await.ok();
            return Ok(());
        }
    };
    let (sender, requests) = mpsc::channel(16);
    let signals = registration.signals.clone();
    let work = move || Connection::new(registration, session, writer).serve(requests);
    std::thread::Builder::new()
        .name("postgres".to_owned())
        .stack_size(STACK_BYTES)
        .spawn(work)?;
    // Reading goes on during a query, so that it is noticed when the client leaves.
    loop {
        let next = tokio::select! {
            request = reader.next() => request.transpose(),
            () = sender.closed() => None,
        };
        let Some(request) = next else { break };
        let is_last = request.is_err();
        if sender.send(request).await.is_err() || is_last {
            break;
        }
    }
    signals.gone.store(true, Relaxed);
    Ok(())
}
