//! The start of a connection: TLS, the startup message and the password. No query runs before these.

use std::io;
use std::sync::Arc;

use pgwire::messages::response::{GssEncResponse, SslResponse};
use pgwire::messages::startup::{
    Authentication, BackendKeyData, NegotiateProtocolVersion, SecretKey, Startup,
};
use pgwire::messages::{PgWireFrontendMessage as Request, SslNegotiationMetaMessage};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use weir_tls::{Client, Socket};

use super::reader::MessageReader;
use super::server::{Registration, Server};
use super::writer::MessageWriter;
use crate::fault::{Fault, PROTOCOL, Result};
use crate::session::{DATABASE, Session};

/// The user who is asked for no password, and reads what is public.
const ANONYMOUS: &str = "anonymous";
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
const GSS_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x30];

pub struct Transport {
    pub reader: MessageReader,
    pub writer: MessageWriter,
    pub encrypted: bool,
}

/// Goes over to TLS if the server has it and the client asks.
pub async fn open(server: &Server, mut socket: Socket) -> io::Result<Transport> {
    let mut request = [0; 8];
    loop {
        // No more is read, or bytes sent in the clear could pass for encrypted ones.
        socket.read_exact(&mut request).await?;
        match (request, &server.tls) {
            (GSS_REQUEST, Some(_)) => socket.write_all(b"N").await?,
            (SSL_REQUEST, Some(tls)) => {
                socket.write_all(b"S").await?;
                let (reader, writer) = tokio::io::split(tls.clone().accept(socket).await?);
                return Ok(Transport {
                    reader: MessageReader::new(reader, &[]),
                    writer: MessageWriter::new(writer),
                    encrypted: true,
                });
            }
            _ => {
                let (reader, writer) = tokio::io::split(socket);
                return Ok(Transport {
                    reader: MessageReader::new(reader, &request),
                    writer: MessageWriter::new(writer),
                    encrypted: false,
                });
            }
        }
    }
}

/// None if the client has left, or came only to cancel a query.
pub async fn log_in(
    server: Arc<Server>,
    client: Client,
    transport: &mut Transport,
) -> Result<Option<(Session, Registration)>> {
    let Transport {
        reader,
        writer,
        encrypted,
    } = transport;
    let Some(startup) = read_startup(&server, reader, writer).await? else {
        return Ok(None);
    };
    if server.tls.is_some() && !*encrypted {
        return Err(Fault::new(
            "28000",
            "this server takes only TLS; connect with sslmode=require or stricter",
        ));
    }
    let names = startup.parameters.keys();
    let extensions: Vec<_> = names
        .filter(|name| name.starts_with("_pq_."))
        .cloned()
        .collect();
    if startup.protocol_number_minor > 0 || !extensions.is_empty() {
        writer.put(NegotiateProtocolVersion::new(3 << 16, extensions));
    }
    let is_anonymous = startup
        .parameters
        .get("user")
        .is_some_and(|user| user == ANONYMOUS);
    let mut password = None;
    if server.queries.has_admin_token() && !is_anonymous {
        writer.put(Authentication::CleartextPassword);
        writer.send().await?;
        let Some(Request::PasswordMessageFamily(reply)) = reader.next().await? else {
            return Ok(None);
        };
        let given = reply.into_password().map(|reply| reply.password);
        password = Some(given.unwrap_or_default());
    }
    let caller = server
        .queries
        .identify(password.as_deref())
        .map_err(|_| bad_password(password.is_some()))?;
    let session = session(&startup)?;
    let registration = server.register(caller, client)?;
    let secret = registration.secret;
    writer.put(Authentication::Ok);
    writer.put(BackendKeyData::new(
        (secret >> 32) as i32,
        SecretKey::I32(secret as i32),
    ));
    Ok(Some((session, registration)))
}

fn bad_password(was_given: bool) -> Fault {
    let cause = if was_given {
        "the token is not valid, has expired or has been revoked"
    } else {
        "this needs a token"
    };
    Fault::new(
        "28P01",
        format!("{cause}; give a Weir token as the password"),
    )
}

/// Gives the startup message, unless the client came only to cancel a query.
async fn read_startup(
    server: &Server,
    reader: &mut MessageReader,
    writer: &mut MessageWriter,
) -> Result<Option<Startup>> {
    loop {
        match reader.next().await? {
            Some(Request::SslNegotiation(SslNegotiationMetaMessage::PostgresSsl(_))) => {
                writer.put(SslResponse::Refuse)
            }
            Some(Request::SslNegotiation(SslNegotiationMetaMessage::PostgresGss(_))) => {
                writer.put(GssEncResponse::Refuse)
            }
            Some(Request::SslNegotiation(_)) => {}
            Some(Request::Startup(startup)) => return Ok(Some(startup)),
            Some(Request::CancelRequest(request)) => {
                let low = request.secret_key.as_i32().unwrap_or_default();
                let secret = u64::from(request.pid as u32) << 32 | u64::from(low as u32);
                server.cancel(secret);
                return Ok(None);
            }
            Some(_) => {
                return Err(Fault::new(
                    PROTOCOL,
                    "a connection begins with a startup message",
                ));
            }
            None => return Ok(None),
        }
        writer.send().await?;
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
            "options" => set_options(&mut session, value)?,
            _ => session.set(name, value)?,
        }
    }
    Ok(session)
}

/// Takes `-c name=value` and `--name=value`, with a backslash before any space in a value.
fn set_options(session: &mut Session, options: &str) -> Result<()> {
    // No startup message holds a zero byte, so one can stand for such a space.
    for word in options.replace("\\ ", "\0").split_whitespace() {
        if let Some((name, value)) = word.split_once('=') {
            let name = name.trim_start_matches("-c").trim_start_matches("--");
            session.set(&name.replace('-', "_"), &value.replace('\0', " "))?;
        }
    }
    Ok(())
}
