//! Reads a client's messages.

use bytes::BytesMut;
use pgwire::messages::{
    DecodeContext, PgWireFrontendMessage as Request, ProtocolVersion, SslNegotiationMetaMessage,
};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::fault::{Fault, PROTOCOL, Result, TOO_MUCH};

const MAX_BYTES: usize = 4 * crate::syntax::MAX_BYTES;

pub struct MessageReader {
    socket: Box<dyn AsyncRead + Send + Sync + Unpin>,
    bytes: BytesMut,
    context: DecodeContext,
}

impl MessageReader {
    pub fn new(
        socket: impl AsyncRead + Send + Sync + Unpin + 'static,
        begun: &[u8],
    ) -> MessageReader {
        MessageReader {
            socket: Box::new(socket),
            bytes: begun.into(),
            context: DecodeContext::new(ProtocolVersion::PROTOCOL3_0),
        }
    }

    /// None once the client has left.
    pub async fn next(&mut self) -> Result<Option<Request>> {
        loop {
            let request = Request::decode(&mut self.bytes, &self.context).map_err(|fault| {
                Fault::new(
                    PROTOCOL,
                    format!(
                        "this port speaks the PostgreSQL protocol, and that was not it: {fault}"
                    ),
                )
            })?;
            match &request {
                Some(Request::SslNegotiation(SslNegotiationMetaMessage::None)) => {
                    self.context.awaiting_frontend_ssl = false
                }
                Some(Request::Startup(_)) => self.context.awaiting_frontend_startup = false,
                Some(_) => {}
                None if self.bytes.len() > MAX_BYTES => {
                    return Err(Fault::new(
                        TOO_MUCH,
                        format!("a message is limited to {MAX_BYTES} bytes; send less at once"),
                    ));
                }
                None => {
                    self.bytes.reserve(4096);
                    match self.socket.read_buf(&mut self.bytes).await {
                        Ok(1..) => continue,
                        _ => return Ok(None),
                    }
                }
            }
            return Ok(request);
        }
    }
}
