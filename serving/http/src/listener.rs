//! A listener that gives the server only connections whose TLS handshake is done.

use std::io;
use std::net::SocketAddr;

use axum::serve::Listener;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_openssl::SslStream;
use weir_tls::Tls;

pub fn tls_listener(tls: Tls, plain: TcpListener) -> impl Listener<Addr = SocketAddr> {
    TlsListener {
        tls,
        plain,
        handshakes: JoinSet::new(),
    }
}

struct TlsListener {
    tls: Tls,
    plain: TcpListener,
    /// Side by side, so that a silent client holds up nobody.
    handshakes: JoinSet<io::Result<(SslStream<TcpStream>, SocketAddr)>>,
}

impl Listener for TlsListener {
    type Io = SslStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (socket, from) = Listener::accept(&mut self.plain) => {
                    let handshake = self.tls.clone().accept(socket);
                    self.handshakes.spawn(async move { Ok((handshake.await?, from)) });
                }
                Some(outcome) = self.handshakes.join_next() => {
                    if let Ok(Ok(connection)) = outcome {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.plain.local_addr()
    }
}
