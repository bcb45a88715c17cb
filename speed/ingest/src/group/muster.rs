//! Forms a group: the holder of the lease gathers the processes that are there, and all connect to all.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Group;
use super::link::{self, Link, Purpose};
use crate::Options;
use crate::shared::Failure;

/// How long the leader waits for those that are missing.
const MUSTER: Duration = Duration::from_secs(3);
/// How long a process waits to be welcomed before it looks at the lease again.
const KNOCK: Duration = Duration::from_millis(500);

/// One process of `--peers`, before it is in a group.
pub struct Peer {
    pub addresses: Vec<String>,
    pub process: usize,
    /// A member that is silent for this long is lost.
    pub patience: Duration,
    pub failure: Failure,
    pub(super) secret: String,
    pub(super) arrivals: Receiver<(Purpose, Link)>,
}

/// What the leader tells each member.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Roll {
    pub writer: u64,
    /// Their places in `--peers`, the leader's first.
    pub members: Vec<usize>,
    pub addresses: Vec<String>,
    pub workers: usize,
    pub max_json_depth: usize,
}

/// Whether the process that knocked is still there.
pub(super) fn welcome(link: &mut Link) -> bool {
    link.patience(Some(2 * KNOCK))
        .and_then(|()| link.send(&()))
        .and_then(|()| link.receive::<()>())
        .is_ok()
}

impl Peer {
    pub fn listen(
        addresses: Vec<String>,
        process: usize,
        secret: String,
        patience: Duration,
    ) -> io::Result<Arc<Peer>> {
        let arrivals = link::door(&TcpListener::bind(&addresses[process])?, &secret)?;
        Ok(Arc::new(Peer {
            addresses,
            process,
            patience,
            failure: Failure::default(),
            secret,
            arrivals,
        }))
    }

    /// For the holder of the lease.
    pub fn lead(self: &Arc<Self>, writer: u64, options: &Options) -> io::Result<Arc<Group>> {
        let (deadline, mut joined) = (Instant::now() + MUSTER, std::collections::BTreeMap::new());
        while joined.len() + 1 < self.addresses.len()
            && let Ok((purpose, mut link)) = self.arrivals.recv_deadline(deadline)
        {
            if let Purpose::Join { process } = purpose
                && self.expects(process)
                && welcome(&mut link)
            {
                joined.insert(process, link);
            }
        }
        let members = [self.process]
            .into_iter()
            .chain(joined.keys().copied())
            .collect();
        let Options {
            workers,
            max_json_depth,
            ..
        } = *options;
        let roll = Roll {
            writer,
            members,
            addresses: self.addresses.clone(),
            workers,
            max_json_depth,
        };
        joined.values_mut().try_for_each(|link| link.send(&roll))?;
        self.form(roll, joined.into_values().collect())
    }

    pub(super) fn expects(&self, process: usize) -> bool {
        process < self.addresses.len() && process != self.process
    }

    /// Joins the leader at an address, if it is gathering.
    pub fn join(self: &Arc<Self>, leader: &str) -> io::Result<Arc<Group>> {
        let mut link = Link::connect(
            leader,
            &self.secret,
            Purpose::Join {
                process: self.process,
            },
        )?;
        link.patience(Some(KNOCK))?;
        link.receive::<()>()?;
        link.send(&())?;
        link.patience(Some(MUSTER + self.patience))?;
        let roll: Roll = link.receive()?;
        if roll.addresses != self.addresses {
            return Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                "it has other --peers",
            ));
        }
        self.form(roll, vec![link])
    }

    fn form(self: &Arc<Self>, roll: Roll, pulses: Vec<Link>) -> io::Result<Arc<Group>> {
        let me = roll
            .members
            .iter()
            .position(|process| *process == self.process)
            .ok_or(io::ErrorKind::InvalidData)?;
        let mut sockets: Vec<Option<TcpStream>> = roll.members.iter().map(|_| None).collect();
        for (socket, process) in sockets.iter_mut().zip(&roll.members).take(me) {
            let purpose = Purpose::Dataflow {
                writer: roll.writer,
                from: me,
            };
            *socket = Some(Link::connect(&self.addresses[*process], &self.secret, purpose)?.0);
        }
        let (deadline, mut early) = (Instant::now() + self.patience, Vec::new());
        while sockets[me + 1..].iter().any(Option::is_none) {
            match self
                .arrivals
                .recv_deadline(deadline)
                .map_err(|_| io::ErrorKind::TimedOut)?
            {
                (Purpose::Dataflow { writer, from }, link) if writer == roll.writer => {
                    sockets[from] = Some(link.0)
                }
                other => early.push(other),
            }
        }
        pulses
            .iter()
            .try_for_each(|link| link.patience(Some(self.patience)))?;
        Ok(Arc::new(Group {
            idle: roll.members.iter().map(|_| Mutex::default()).collect(),
            reported: roll.members.iter().map(|_| Mutex::default()).collect(),
            opened: Mutex::default(),
            setup: Mutex::new(super::Setup {
                sockets,
                pulses,
                early,
            }),
            formed: Instant::now(),
            peer: self.clone(),
            me,
            roll,
        }))
    }
}
