//! A connection between two processes. Each proves that it knows the group's secret before anything else is read.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::time::Duration;

use bincode::Options;
use crossbeam_channel::Receiver;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Members exchange memory layouts, so they must be the same program.
const PROGRAM: &str = concat!("weir ", env!("CARGO_PKG_VERSION"), " peers 2");
const GREETING: Duration = Duration::from_secs(2);
const GREETING_BYTES: u64 = 1024;
const GREETERS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Port {
    Http,
    Postgres,
    Flight,
}

/// What a connection is for. `writer` tells one forming of the group from the next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Purpose {
    Join { process: usize },
    Dataflow { writer: u64, from: usize },
    Calls { writer: u64 },
    Tunnel(Port),
}

pub(super) struct Link(pub TcpStream);

type Nonce = [u8; 16];

fn nonce() -> io::Result<Nonce> {
    let mut nonce = [0; 16];
    openssl::rand::rand_bytes(&mut nonce)?;
    Ok(nonce)
}

fn proof(secret: &str, side: &str, said: (Nonce, Nonce, Purpose)) -> io::Result<Vec<u8>> {
    let key = PKey::hmac(format!("{PROGRAM} {side} {secret}").as_bytes())?;
    Ok(Signer::new(MessageDigest::sha256(), &key)?.sign_oneshot_to_vec(&encode(&said))?)
}

fn check(given: &[u8], expected: &[u8]) -> io::Result<()> {
    let same = given.len() == expected.len() && openssl::memcmp::eq(given, expected);
    let cause = "it has another WEIR_PEER_SECRET, or is another version of Weir";
    same.then_some(())
        .ok_or_else(|| io::Error::new(io::ErrorKind::PermissionDenied, cause))
}

fn encode(message: &impl Serialize) -> Vec<u8> {
    bincode::options()
        .serialize(message)
        .expect("messages have known lengths")
}

impl Link {
    pub fn connect(address: &str, secret: &str, purpose: Purpose) -> io::Result<Link> {
        let address = address
            .to_socket_addrs()?
            .next()
            .ok_or(io::ErrorKind::AddrNotAvailable)?;
        let mut link = Link::greeting(TcpStream::connect_timeout(&address, GREETING)?)?;
        let said = (link.receive_up_to(GREETING_BYTES)?, nonce()?, purpose);
        link.send(&(said.1, purpose, proof(secret, "caller", said)?))?;
        check(
            &link.receive_up_to::<Vec<u8>>(GREETING_BYTES)?,
            &proof(secret, "called", said)?,
        )?;
        link.patience(None)?;
        Ok(link)
    }

    fn accept(socket: TcpStream, secret: &str) -> io::Result<(Purpose, Link)> {
        let (mut link, own) = (Link::greeting(socket)?, nonce()?);
        link.send(&own)?;
        let (theirs, purpose, given): (Nonce, Purpose, Vec<u8>) =
            link.receive_up_to(GREETING_BYTES)?;
        let known = check(&given, &proof(secret, "caller", (own, theirs, purpose))?);
        link.send(&if known.is_ok() {
            proof(secret, "called", (own, theirs, purpose))?
        } else {
            Vec::new()
        })?;
        known.and(link.patience(None)).map(|()| (purpose, link))
    }

    fn greeting(socket: TcpStream) -> io::Result<Link> {
        socket.set_nodelay(true)?;
        let link = Link(socket);
        link.patience(Some(GREETING)).map(|()| link)
    }

    pub fn patience(&self, time: Option<Duration>) -> io::Result<()> {
        self.0
            .set_read_timeout(time)
            .and(self.0.set_write_timeout(time))
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let bytes = encode(message);
        self.0
            .write_all(&[&(bytes.len() as u64).to_le_bytes(), &bytes[..]].concat())
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.receive_up_to(u32::MAX.into())
    }

    fn receive_up_to<T: DeserializeOwned>(&mut self, most: u64) -> io::Result<T> {
        let mut length = [0; 8];
        self.0.read_exact(&mut length)?;
        let length = Some(u64::from_le_bytes(length))
            .filter(|it| *it <= most)
            .ok_or(io::ErrorKind::InvalidData)?;
        let mut bytes = vec![0; length as usize];
        self.0.read_exact(&mut bytes)?;
        bincode::options()
            .deserialize(&bytes)
            .map_err(io::Error::other)
    }
}

/// The connections that come to this process and pass the greeting. Those that nobody takes are closed.
pub(super) fn door(listener: &TcpListener, secret: &str) -> io::Result<Receiver<(Purpose, Link)>> {
    let (sender, arrivals) = crossbeam_channel::bounded(1024);
    for _ in 0..GREETERS {
        let (listener, secret, sender) = (listener.try_clone()?, secret.to_owned(), sender.clone());
        std::thread::Builder::new()
            .name("door".to_owned())
            .spawn(move || {
                for socket in listener.incoming() {
                    match socket.map(|socket| Link::accept(socket, &secret)) {
                        Ok(Ok(arrival)) => drop(sender.try_send(arrival)),
                        Ok(Err(_)) => {}
                        // Such as too many open files.
                        Err(_) => std::thread::sleep(GREETING / 10),
                    }
                }
            })?;
    }
    Ok(arrivals)
}
