//! TLS for every listener.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::pin::Pin;
use std::time::Duration;

use openssl::ssl::{AlpnError, Ssl, SslAcceptor, SslFiletype, SslMethod, select_next_proto};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_openssl::SslStream;

const HANDSHAKE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Tls {
    acceptor: SslAcceptor,
    /// gRPC clients hang up unless HTTP/2 is agreed in the handshake.
    grpc: SslAcceptor,
}

impl Tls {
    /// Both are PEM files. The certificate may be followed by its chain.
    pub fn load(certificate: &Path, key: &Path) -> Result<Tls, openssl::error::ErrorStack> {
        let builder = || {
            let mut builder = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server())?;
            builder.set_certificate_chain_file(certificate)?;
            builder.set_private_key_file(key, SslFiletype::PEM)?;
            builder.check_private_key().map(|()| builder)
        };
        let mut grpc = builder()?;
        grpc.set_alpn_select_callback(|_, offered| {
            select_next_proto(b"\x02h2", offered).ok_or(AlpnError::NOACK)
        });
        Ok(Tls { acceptor: builder()?.build(), grpc: grpc.build() })
    }

    pub fn for_grpc(self) -> Tls {
        Tls { acceptor: self.grpc.clone(), ..self }
    }

    pub async fn accept(self, socket: TcpStream) -> io::Result<SslStream<TcpStream>> {
        socket.set_nodelay(true)?;
        let mut stream = SslStream::new(Ssl::new(self.acceptor.context())?, socket)?;
        tokio::time::timeout(HANDSHAKE, Pin::new(&mut stream).accept()).await?.map_err(io::Error::other)?;
        Ok(stream)
    }

    pub fn listener(self, plain: TcpListener) -> impl axum::serve::Listener<Addr = SocketAddr> {
        Listener { tls: self, plain, greeting: JoinSet::new() }
    }
}

struct Listener {
    tls: Tls,
    plain: TcpListener,
    /// Side by side, so that a silent client holds up nobody.
    greeting: JoinSet<io::Result<(SslStream<TcpStream>, SocketAddr)>>,
}

impl axum::serve::Listener for Listener {
    type Io = SslStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (socket, from) = axum::serve::Listener::accept(&mut self.plain) => {
                    let greeted = self.tls.clone().accept(socket);
                    self.greeting.spawn(async move { Ok((greeted.await?, from)) });
                }
                Some(greeted) = self.greeting.join_next() => {
                    if let Ok(Ok(connection)) = greeted {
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
