//! The PostgreSQL wire: accepts connections, admits them, and gives each a thread.

mod commands;
mod connection;
mod inbox;
mod outbox;
mod parameters;
mod portal;
mod prepared;
mod values;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use pgwire::messages::response::{GssEncResponse, SslResponse};
use pgwire::messages::startup::{
    Authentication, BackendKeyData, NegotiateProtocolVersion, SecretKey, Startup,
};
use pgwire::messages::{PgWireFrontendMessage as Request, SslNegotiationMetaMessage};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, mpsc};
use weir_serving::{Caller, Engine};

use crate::STACK_BYTES;
use crate::fault::{Fault, PROTOCOL, Result};
use crate::session::{DATABASE, Session};
use connection::Connection;
use inbox::Inbox;
use outbox::Outbox;

const MAX_CONNECTIONS: usize = 200;
/// How many connections may be working on a query at once. The others wait.
const TURNS: usize = 8;
const TIME_TO_LOG_IN: Duration = Duration::from_secs(30);
/// The user who is asked for no password, and reads what is public.
const ANONYMOUS: &str = "anonymous";
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
const GSS_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x30];

struct Server {
    engine: Arc<Engine>,
    turns: Arc<Semaphore>,
    /// By the secret that a request to cancel must give.
    connections: Mutex<HashMap<u64, Arc<Signals>>>,
}

#[derive(Default)]
struct Signals {
    cancelled: AtomicBool,
    gone: AtomicBool,
}

pub async fn serve_wire(listener: TcpListener, engine: Arc<Engine>) {
    let server =
        Arc::new(Server { engine, turns: Arc::new(Semaphore::new(TURNS)), connections: Mutex::default() });
    loop {
        match listener.accept().await {
            Ok((socket, _)) => drop(tokio::spawn(server.clone().attend(socket))),
            Err(error) => {
                tracing::warn!("could not accept a PostgreSQL connection: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

/// A connection's place in the server's list.
struct Seat {
    server: Arc<Server>,
    secret: u64,
    signals: Arc<Signals>,
    caller: Caller,
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.server.connections.lock().remove(&self.secret);
    }
}

impl Server {
    async fn attend(self: Arc<Self>, socket: TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let (mut inbox, mut outbox, sealed) =
            tokio::time::timeout(TIME_TO_LOG_IN, self.open(socket)).await??;
        let (session, seat) =
            match tokio::time::timeout(TIME_TO_LOG_IN, self.admit(&mut inbox, &mut outbox, sealed)).await? {
                Ok(Some(admitted)) => admitted,
                Ok(None) => return Ok(()),
                Err(fault) => {
                    outbox.fault("FATAL", &fault);
                    outbox.send().await.ok();
                    return Ok(());
                }
            };
        // Reading goes on during a query, so that it is noticed when the client leaves.
        let ((sender, requests), signals) = (mpsc::channel(16), seat.signals.clone());
        let work = move || Connection::new(seat, session, outbox).serve(requests);
        std::thread::Builder::new().name("postgres".to_owned()).stack_size(STACK_BYTES).spawn(work)?;
        while let Some(request) =
            tokio::select! { request = inbox.next() => request.transpose(), () = sender.closed() => None }
        {
            let is_last = request.is_err();
            if sender.send(request).await.is_err() || is_last {
                break;
            }
        }
        signals.gone.store(true, Relaxed);
        Ok(())
    }

    /// Goes over to TLS if the server has it and the client asks. Says whether it did.
    async fn open(&self, mut socket: TcpStream) -> io::Result<(Inbox, Outbox, bool)> {
        let mut request = [0; 8];
        loop {
            // No more is read, or bytes sent in the clear could pass for encrypted ones.
            socket.read_exact(&mut request).await?;
            match (request, &self.engine.tls) {
                (GSS_REQUEST, Some(_)) => socket.write_all(b"N").await?,
                (SSL_REQUEST, Some(tls)) => {
                    socket.write_all(b"S").await?;
                    let (reader, writer) = tokio::io::split(tls.clone().accept(socket).await?);
                    return Ok((Inbox::new(reader, &[]), Outbox::new(writer), true));
                }
                _ => {
                    let (reader, writer) = socket.into_split();
                    return Ok((Inbox::new(reader, &request), Outbox::new(writer), false));
                }
            }
        }
    }

    async fn admit(
        self: Arc<Self>,
        inbox: &mut Inbox,
        outbox: &mut Outbox,
        sealed: bool,
    ) -> Result<Option<(Session, Seat)>> {
        let Some(startup) = self.greet(inbox, outbox).await? else { return Ok(None) };
        if self.engine.tls.is_some() && !sealed {
            return Err(Fault::new(
                "28000",
                "this server takes only TLS; connect with sslmode=require or stricter",
            ));
        }
        let extensions: Vec<_> =
            startup.parameters.keys().filter(|name| name.starts_with("_pq_.")).cloned().collect();
        if startup.protocol_number_minor > 0 || !extensions.is_empty() {
            outbox.put(NegotiateProtocolVersion::new(3 << 16, extensions));
        }
        let mut password = None;
        if self.engine.admin_token.is_some()
            && startup.parameters.get("user").is_none_or(|user| user != ANONYMOUS)
        {
            outbox.put(Authentication::CleartextPassword);
            outbox.send().await?;
            let Some(Request::PasswordMessageFamily(reply)) = inbox.next().await? else { return Ok(None) };
            password = Some(reply.into_password().map(|reply| reply.password).unwrap_or_default());
        }
        let refused = |fault: weir_serving::Error| {
            let cause = fault.to_string();
            Fault::new(
                "28P01",
                format!("{}; give a Weir token as the password", cause.split(';').next().unwrap_or("")),
            )
        };
        let caller = self.engine.identify(password.as_deref()).map_err(refused)?;
        let session = session(&startup)?;
        let (secret, signals) = (RandomState::new().hash_one(()), Arc::<Signals>::default());
        let mut connections = self.connections.lock();
        if connections.len() >= MAX_CONNECTIONS {
            return Err(Fault::new(
                "53300",
                format!("there are already {MAX_CONNECTIONS} connections; close idle ones"),
            ));
        }
        connections.insert(secret, signals.clone());
        outbox.put(Authentication::Ok);
        outbox.put(BackendKeyData::new((secret >> 32) as i32, SecretKey::I32(secret as i32)));
        Ok(Some((session, Seat { server: self.clone(), secret, signals, caller })))
    }

    /// Gives the startup message, unless the client came only to cancel a query.
    async fn greet(&self, inbox: &mut Inbox, outbox: &mut Outbox) -> Result<Option<Startup>> {
        loop {
            match inbox.next().await? {
                Some(Request::SslNegotiation(SslNegotiationMetaMessage::PostgresSsl(_))) => {
                    outbox.put(SslResponse::Refuse)
                }
                Some(Request::SslNegotiation(SslNegotiationMetaMessage::PostgresGss(_))) => {
                    outbox.put(GssEncResponse::Refuse)
                }
                Some(Request::SslNegotiation(_)) => {}
                Some(Request::Startup(startup)) => return Ok(Some(startup)),
                Some(Request::CancelRequest(request)) => {
                    let low = request.secret_key.as_i32().unwrap_or_default();
                    let secret = u64::from(request.pid as u32) << 32 | u64::from(low as u32);
                    self.connections
                        .lock()
                        .get(&secret)
                        .inspect(|signals| signals.cancelled.store(true, Relaxed));
                    return Ok(None);
                }
                Some(_) => return Err(Fault::new(PROTOCOL, "a connection begins with a startup message")),
                None => return Ok(None),
            }
            outbox.send().await?;
        }
    }
}

fn session(startup: &Startup) -> Result<Session> {
    let mut session = Session::default();
    for (name, value) in &startup.parameters {
        match name.as_str() {
            "user" => session.user.clone_from(value),
            // A client that is given no database asks for the user's name, or for `postgres`.
            "database"
                if [DATABASE, "postgres"].contains(&&**value)
                    || startup.parameters.get("user") == Some(value) => {}
            "database" => {
                return Err(Fault::new(
                    "3D000",
                    format!("there is no database {value:?}; connect to {DATABASE}"),
                ));
            }
            "options" => {
                for (name, value) in value.split_whitespace().filter_map(|word| word.split_once('=')) {
                    session.set(name.trim_start_matches("-c").trim_start_matches("--"), value)?;
                }
            }
            _ => session.set(name, value)?,
        }
    }
    Ok(session)
}
