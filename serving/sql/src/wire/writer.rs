//! Collects messages for a client, and sends them.

use std::time::Duration;

use bytes::BytesMut;
use pgwire::messages::Message;
use pgwire::messages::response::{CommandComplete, ErrorResponse};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::runtime::Handle;

use crate::fault::{Fault, Result};

const CHUNK_BYTES: usize = 64 << 10;
const STALL: Duration = Duration::from_secs(60);

pub struct MessageWriter {
    socket: Box<dyn AsyncWrite + Send + Sync + Unpin>,
    pub bytes: BytesMut,
    pub runtime: Handle,
    /// A message may have been sent in part, so nothing can follow.
    pub broken: bool,
}

impl MessageWriter {
    pub fn new(socket: impl AsyncWrite + Send + Sync + Unpin + 'static) -> MessageWriter {
        MessageWriter {
            socket: Box::new(socket),
            bytes: BytesMut::new(),
            runtime: Handle::current(),
            broken: false,
        }
    }

    pub fn put(&mut self, message: impl Message) {
        self.broken |= message.encode(&mut self.bytes).is_err();
    }

    pub fn complete(&mut self, tag: impl Into<String>) {
        self.put(CommandComplete::new(tag.into()));
    }

    pub fn fault(&mut self, severity: &str, fault: &Fault) {
        let message = fault.error.to_string().replace('\0', "");
        let fields = [
            (b'S', severity),
            (b'V', severity),
            (b'C', fault.state),
            (b'M', &message),
        ];
        self.put(ErrorResponse::new(
            fields.map(|(code, text)| (code, text.to_owned())).into(),
        ));
    }

    pub async fn send(&mut self) -> Result<()> {
        let sending = tokio::time::timeout(STALL, self.socket.write_all_buf(&mut self.bytes));
        self.broken = self.broken || !matches!(sending.await, Ok(Ok(())));
        if self.broken {
            Err(Fault::new("08006", "the client has stopped reading"))
        } else {
            Ok(())
        }
    }

    /// Sends from a thread that may block.
    pub fn flush(&mut self) -> Result<()> {
        self.runtime.clone().block_on(self.send())
    }

    pub fn flush_if_full(&mut self) -> Result<()> {
        if self.bytes.len() >= CHUNK_BYTES {
            self.flush()
        } else {
            Ok(())
        }
    }
}
