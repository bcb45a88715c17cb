//! What every journal must do, and the fencing that only a shared one needs.

use weir_catalog::Kafka;
use weir_format::record::{Body, Input, Message, Record};
use weir_kafka::KafkaJournal;
use weir_store::Error;
use weir_store::journal::{FileJournal, Journal};

/// Every third is larger than a record of Kafka may be, even compressed.
fn record(epoch: u64) -> Record {
    let length = if epoch.is_multiple_of(3) {
        3 << 20
    } else {
        100
    };
    let mut payload = vec![0; length];
    fastrand::Rng::with_seed(epoch).fill(&mut payload);
    let input = Input::of(
        "s",
        &Message {
            payload: &payload,
            ..Message::default()
        },
    );
    Record {
        epoch,
        arrival: 0,
        catalog: 0,
        body: Body::Inputs(vec![input]),
    }
}

fn holds(journal: &dyn Journal, epochs: std::ops::RangeInclusive<u64>) -> bool {
    let read = journal
        .read(epochs.clone())
        .map(|bytes| Record::decode(&bytes.unwrap()).unwrap());
    read.eq(epochs.map(record))
}

fn conforms(mut open: impl FnMut() -> Box<dyn Journal>) {
    let journal = open();
    assert_eq!(journal.last(), None);
    for epoch in 1..=4 {
        journal.append(&record(epoch)).unwrap();
    }
    journal.cut();
    for epoch in 5..=7 {
        journal.append(&record(epoch)).unwrap();
    }
    assert!(holds(&*journal, 2..=6));
    journal.release(4).unwrap();

    let id = journal.id().to_owned();
    let journal = open();
    assert_eq!((journal.id(), journal.last()), (id.as_str(), Some(7)));
    journal.append(&record(8)).unwrap();
    assert!(holds(&*journal, 5..=8));
    for missing in [4, 9] {
        assert!(matches!(
            journal.read(missing..=missing).next(),
            Some(Err(Error::Damaged { .. }))
        ));
    }
    journal.release(8).unwrap();
    journal.append(&record(9)).unwrap();
    assert!(holds(&*open(), 9..=9));
}

fn topic() -> Kafka {
    let topic = format!("journal_{}", fastrand::u64(..));
    Kafka {
        brokers: "127.0.0.1:19092".to_owned(),
        topic,
        properties: Default::default(),
    }
}

#[test]
fn files_conform() {
    let folder = tempfile::tempdir().unwrap();
    conforms(|| Box::new(FileJournal::open(folder.path(), "id").unwrap()));
}

#[test]
#[ignore = "needs Kafka: run ops/test"]
fn a_topic_conforms() {
    let topic = topic();
    let mut writers = 1..;
    conforms(|| Box::new(KafkaJournal::open(&topic, (1, writers.next().unwrap())).unwrap()));
}

#[test]
#[ignore = "needs Kafka: run ops/test"]
fn what_a_replaced_writer_appends_is_neither_acknowledged_nor_replayed() {
    let topic = topic();
    let open = |topic, writer| KafkaJournal::open(topic, (1, writer));
    let old = open(&topic, 1).unwrap();
    old.append(&record(1)).unwrap();
    let new = open(&topic, 2).unwrap();
    assert_eq!(
        old.append(&Record {
            epoch: 2,
            ..record(6)
        }),
        Err(Error::Fenced { by: 2 })
    );
    new.append(&record(2)).unwrap();
    assert_eq!(
        old.append(&Record {
            epoch: 2,
            ..record(5)
        }),
        Err(Error::Fenced { by: 2 })
    );
    let next = open(&topic, 3).unwrap();
    assert!(next.last() == Some(2) && holds(&next, 1..=2) && holds(&new, 1..=2));
    assert_eq!(open(&topic, 2).err(), Some(Error::Fenced { by: 3 }));
}
