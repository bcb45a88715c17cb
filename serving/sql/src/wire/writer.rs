//! Collects messages for a client, and sends them.

use bytes::{BufMut, BytesMut};
use futures::FutureExt;
use pgwire::messages::Message;
use pgwire::messages::response::{CommandComplete, ErrorResponse};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::runtime::Handle;
use tokio::sync::OwnedSemaphorePermit;

use crate::fault::{Fault, Result};

const CHUNK_BYTES: usize = 64 << 10;

pub struct MessageWriter {
    socket: Box<dyn AsyncWrite + Send + Sync + Unpin>,
    bytes: BytesMut,
    pub runtime: Handle,
    /// A message may have been sent in part, so nothing can follow.
    pub broken: bool,
    /// Held while the connection works on a query, but never while it waits for its client.
    pub work_permit: Option<OwnedSemaphorePermit>,
}

impl MessageWriter {
    pub fn new(socket: impl AsyncWrite + Send + Sync + Unpin + 'static) -> MessageWriter {
        MessageWriter {
            socket: Box::new(socket),
            bytes: BytesMut::new(),
            runtime: Handle::current(),
            broken: false,
            work_permit: None,
        }
    }

    pub fn put(&mut self, message: impl Message) {
        self.broken |= message.encode(&mut self.bytes).is_err();
    }

    /// Puts a message whose body `write` adds, and sends if enough is waiting.
    pub fn put_with(
        &mut self,
        code: u8,
        write: impl FnOnce(&mut BytesMut) -> Result<()>,
    ) -> Result<()> {
        let start = self.bytes.len();
        self.bytes.put_u8(code);
        self.bytes.put_i32(0);
        if let Err(fault) = write(&mut self.bytes) {
            // Half a message would hide the error that follows it.
            self.bytes.truncate(start);
            return Err(fault);
        }
        let length = (self.bytes.len() - start - 1) as i32;
        self.bytes[start + 1..start + 5].copy_from_slice(&length.to_be_bytes());
        self.flush_if_full()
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
        self.broken = self.broken || self.socket.write_all_buf(&mut self.bytes).await.is_err();
        if self.broken {
            Err(Fault::new("08006", "the client has stopped reading"))
        } else {
            Ok(())
        }
    }

    /// Sends from a thread that may block.
    pub fn flush(&mut self) -> Result<()> {
        let runtime = self.runtime.clone();
        runtime.block_on(async {
            // What this sends before it would have to wait is taken off `bytes`, so nothing is sent twice.
            if let Some(outcome) = self.send().now_or_never() {
                return outcome;
            }
            let permit = self.work_permit.take();
            let permits = permit.map(|permit| permit.semaphore().clone());
            self.send().await?;
            if let Some(permits) = permits {
                self.work_permit = permits.acquire_owned().await.ok();
            }
            Ok(())
        })
    }

    pub fn flush_if_full(&mut self) -> Result<()> {
        if self.bytes.len() >= CHUNK_BYTES {
            self.flush()
        } else {
            Ok(())
        }
    }
}
