//! Starting with `--journal`: wait as a standby, then lead or follow.
//!
//! Whatever breaks, the remedy is to begin again from the head and the journal. The process executes
//! itself for that, which ends every thread however it is stuck, and keeps its process id.

use std::net::ToSocketAddrs;
use std::os::unix::process::CommandExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, bail};
use weir_catalog::{Kafka, Setting};
use weir_serving::Engine;
use weir_speed::{Group, KafkaJournal, Peer, Speed};
use weir_store::journal::{FileJournal, Journal};
use weir_store::store::Store;
use weir_store::{Deep, Error, Lease, Tenure, Vigil};

use super::layers::{Prepared, open_store};
use super::relay::{Listeners, Lobby};
use super::secret;
use crate::settings::Settings;

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Each process leaves a free lease this much longer than the one before it in `--peers`.
const DEFERENCE: Duration = Duration::from_millis(400);

/// Set at a signal, after which a broken group is no reason to begin again.
pub static STOPPING: AtomicBool = AtomicBool::new(false);

pub enum Role {
    Leader(Box<Engine>),
    Follower(Arc<Group>),
}

pub fn begin_again(reason: &str) -> ! {
    if STOPPING.load(Ordering::SeqCst) {
        tracing::info!("stopped, and the journal has what was not sealed: {reason}");
        std::process::exit(0);
    }
    tracing::warn!("beginning again: {reason}");
    let mut arguments = std::env::args_os();
    // The file may have been replaced since, and this is the program that is running.
    let fault = std::process::Command::new("/proc/self/exe")
        .arg0(arguments.next().unwrap_or_default())
        .args(arguments)
        .exec();
    tracing::error!("cannot begin again ({fault}); start Weir again");
    std::process::exit(1)
}

fn topic(address: &str) -> anyhow::Result<Kafka> {
    let wrong = "write --journal like kafka://host:9092/topic, with any properties of librdkafka after a ?";
    let (brokers, rest) =
        address.strip_prefix("kafka://").and_then(|rest| rest.split_once('/')).context(wrong)?;
    let url = reqwest::Url::parse(&format!("kafka://brokers/{rest}")).context(wrong)?;
    let mut kafka = Kafka {
        brokers: brokers.to_owned(),
        topic: url.path()[1..].to_owned(),
        properties: Default::default(),
    };
    if kafka.brokers.is_empty() || kafka.topic.is_empty() {
        bail!(wrong);
    }
    kafka
        .properties
        .extend(url.query_pairs().map(|(name, value)| (name.into(), Setting::Plain(value.into()))));
    let password =
        secret("WEIR_JOURNAL_PASSWORD").map(|_| Setting::Secret { env: "WEIR_JOURNAL_PASSWORD".to_owned() });
    kafka.properties.extend(password.map(|password| ("sasl.password".to_owned(), password)));
    Ok(kafka)
}

fn peer(settings: &Settings, lobby: &Lobby) -> anyhow::Result<Option<Arc<Peer>>> {
    let (peers, Some(process)) = (&settings.peers, settings.process) else { return Ok(None) };
    let own = peers.get(process).with_context(|| {
        format!(
            "--process counts from 0, and --peers has {} addresses; give this process's place in it",
            peers.len()
        )
    })?;
    if peers.iter().enumerate().any(|(place, address)| peers[..place].contains(address)) {
        bail!("--peers has an address twice; give each process its own");
    }
    let is_local =
        |address: &String| address.to_socket_addrs().is_ok_and(|mut all| all.all(|it| it.ip().is_loopback()));
    let secret = secret("WEIR_PEER_SECRET")
        .or_else(|| peers.iter().all(is_local).then(|| super::admin_token().unwrap_or_default()));
    let secret = secret.context(
        "--peers can be reached from other machines; set WEIR_PEER_SECRET to one long secret in all",
    )?;
    // A pod's own name may not resolve for its first seconds.
    while let Err(fault) = own.to_socket_addrs() {
        if fault.kind() == std::io::ErrorKind::InvalidInput {
            bail!("--peers {own:?} is not an address; write it like 10.0.0.1:7100");
        }
        lobby.say(format!("looking up {own}: {fault}"));
        std::thread::sleep(10 * LOOK_EVERY);
    }
    let peer = Peer::listen(peers.clone(), process, secret, settings.lease / 2);
    let peer = peer.with_context(|| format!("cannot listen on {own} of --peers"))?;
    let failure = peer.failure.clone();
    std::thread::spawn(move || begin_again(&futures::executor::block_on(failure.happened())));
    Ok(Some(peer))
}

/// Whether the same thing may work later.
fn is_passing(error: &anyhow::Error) -> bool {
    let store = match error.downcast_ref() {
        Some(weir_speed::Error::Store(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    matches!(store, Some(Error::Unavailable { .. } | Error::Fenced { .. } | Error::Stale))
}

/// Returns once this process has a part to play.
pub fn start(
    prepared: &Prepared,
    journal: &str,
    listeners: &Listeners,
    lobby: &Lobby,
) -> anyhow::Result<Role> {
    let (settings, kafka) = (prepared.settings, topic(journal)?);
    let peer = peer(settings, lobby)?;
    // Its id outlasts the process, and the folder's lock keeps any other from having it.
    let local = FileJournal::open(&settings.data.join("journal"), &format!("{:032x}", fastrand::u128(..)))?;
    let address = peer.as_ref().map(|peer| peer.addresses[peer.process].clone());
    let lease = Lease { holder: local.id().to_owned(), address, term: settings.lease };
    let (mut store, mut vigil) = (None::<Arc<dyn Store>>, Vigil::default());
    let mut attempt = || {
        let store = match &store {
            Some(store) => store.clone(),
            None => store.insert(open_store(&settings.data, settings.store.as_deref())?).clone(),
        };
        match (vigil.look(&*store, &lease.holder)?, &peer) {
            (Tenure::Free { version, since }, _)
                if since >= DEFERENCE * settings.process.unwrap_or(0) as u32 =>
            {
                if local.last().is_some()
                    && weir_speed::unsealed(&weir_store::peek_manifest(&*store)?, &local)?.is_some()
                {
                    bail!("--data holds unsealed writes; first start without --journal, and stop cleanly");
                }
                lobby.say("taking the lease, and reading the store and the journal".to_owned());
                let deep = Deep::claim(prepared.deep_options(store), Some((lease.clone(), version)))?;
                match lead(prepared, &deep, &kafka, peer.as_ref(), listeners) {
                    Err(error) if is_passing(&error) || error.is::<std::io::Error>() => {
                        lobby.say(format!("{error:#}"));
                        std::thread::sleep(10 * LOOK_EVERY);
                        begin_again(&format!("{error:#}"))
                    }
                    engine => return engine.map(|engine| Some(Role::Leader(engine.into()))),
                }
            }
            (Tenure::Held(Lease { address: Some(leader), .. }), Some(peer))
                if peer.addresses.contains(&leader) =>
            {
                match peer.join(&leader) {
                    Ok(group) => {
                        return follow(prepared, store, &group).map(|()| Some(Role::Follower(group)));
                    }
                    Err(fault) if fault.kind() == std::io::ErrorKind::PermissionDenied => {
                        lobby.say(format!("cannot join the leader at {leader}: {fault}"));
                        std::thread::sleep(10 * LOOK_EVERY);
                    }
                    Err(_) => lobby.say(format!("waiting to join the leader at {leader}")),
                }
            }
            (Tenure::Held(_), _) => lobby.say("this is a standby: another Weir holds the lease".to_owned()),
            (Tenure::Free { .. }, _) => {}
        }
        Ok(None)
    };
    loop {
        match attempt() {
            Ok(Some(role)) => return Ok(role),
            Ok(None) => {}
            Err(error) if is_passing(&error) => lobby.say(format!("{error:#}")),
            Err(error) => return Err(error),
        }
        std::thread::sleep(LOOK_EVERY);
    }
}

fn lead(
    prepared: &Prepared,
    deep: &Arc<Deep>,
    kafka: &Kafka,
    peer: Option<&Arc<Peer>>,
    listeners: &Listeners,
) -> anyhow::Result<Engine> {
    let (journal, options) = (Arc::new(KafkaJournal::open(kafka, deep.writer())?), prepared.speed_options());
    let group = peer
        .map(|peer| peer.lead(deep.writer().1, &options))
        .transpose()
        .context("the group did not form")?;
    let speed =
        Speed::lead(options, deep.clone(), journal, prepared.stop.clone(), group, listeners.tunnel_end()?)?;
    prepared.engine(deep.clone(), speed)
}

fn follow(prepared: &Prepared, store: Arc<dyn Store>, group: &Arc<Group>) -> anyhow::Result<()> {
    let deep = Deep::helping(prepared.deep_options(store), group.writer(), group.member());
    let helper = weir_batch::Helper::new(deep.clone(), prepared.batch_options(), group.max_json_depth())?;
    group.follow(prepared.speed_options(), deep, move |errand| helper.run(errand));
    Ok(())
}
