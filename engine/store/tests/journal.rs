//! The journal keeps every acknowledged epoch, and tells a torn tail from damage.

use std::fs;
use std::path::{Path, PathBuf};

use weir_format::record::{Body, Input, Message, Record};
use weir_store::journal::{FileJournal, Journal};

fn record(epoch: u64) -> Record {
    let message = Message {
        stamp: Some(-5),
        place: Some((1, 2)),
        key: b"k",
        headers: vec![("h", b"v")],
        payload: b"m x=1",
        ..Message::default()
    };
    let input = Input {
        positions: [("t/1".to_owned(), "3".to_owned())].into(),
        ..Input::of("s", &message)
    };
    Record {
        epoch,
        arrival: 9,
        catalog: 1,
        body: Body::Inputs(vec![input]),
    }
}

/// Epochs 1 and 2 in one file and 3 to 5 in the next. Gives the files and the length of an entry.
fn filled(folder: &Path) -> ([PathBuf; 2], usize) {
    let journal = FileJournal::open(folder, "id").unwrap();
    for epoch in 1..=5 {
        journal.append(&record(epoch)).unwrap();
        if epoch == 2 {
            journal.cut();
        }
    }
    let files = [1, 3].map(|first| folder.join(format!("{first:020}.journal")));
    let entry = fs::read(&files[1]).unwrap().len() - fs::read(&files[0]).unwrap().len();
    (files, entry)
}

fn holds(journal: &dyn Journal, first: u64, last: u64) -> bool {
    journal.last() == Some(last)
        && journal
            .read(first..=last)
            .map(|bytes| Record::decode(&bytes.unwrap()).unwrap())
            .eq((first..=last).map(record))
}

#[test]
fn epochs_stay_until_they_are_released() {
    let folder = tempfile::tempdir().unwrap();
    filled(folder.path());
    let journal = FileJournal::open(folder.path(), "other").unwrap();
    assert!(journal.id() == "id" && holds(&journal, 2, 5));
    journal.release(4).unwrap();
    assert!(holds(&journal, 4, 5) && journal.read(2..=2).all(|bytes| bytes.is_err()));
    journal.release(5).unwrap();
    journal.append(&record(9)).unwrap();
    assert!(holds(
        &FileJournal::open(folder.path(), "id").unwrap(),
        9,
        9
    ));
}

#[test]
fn a_torn_last_entry_is_cut_off_wherever_it_was_torn() {
    let entry = filled(tempfile::tempdir().unwrap().path()).1;
    for (kept, zeros) in (0..entry).flat_map(|kept| [(kept, 0), (kept, entry - kept)]) {
        let folder = tempfile::tempdir().unwrap();
        let ([_, last], _) = filled(folder.path());
        let bytes = fs::read(&last).unwrap();
        fs::write(
            &last,
            [&bytes[..bytes.len() - entry + kept], &vec![0; zeros]].concat(),
        )
        .unwrap();
        let journal = FileJournal::open(folder.path(), "id").unwrap();
        assert!(holds(&journal, 1, 4), "{kept} bytes and {zeros} zeros");
        journal.append(&record(5)).unwrap();
        assert!(holds(&journal, 1, 5));
    }
}

#[test]
fn earlier_damage_stops_start_up_and_names_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let (files, entry) = filled(folder.path());
    for (file, spared) in files.iter().zip([0, entry]) {
        let bytes = fs::read(file).unwrap();
        for at in 0..bytes.len() - spared {
            let mut damaged = bytes.clone();
            damaged[at] ^= 0x10;
            fs::write(file, &damaged).unwrap();
            let error = FileJournal::open(folder.path(), "id")
                .err()
                .unwrap_or_else(|| panic!("byte {at} of {file:?}"));
            assert!(
                error.to_string().contains(file.to_str().unwrap()),
                "{error}"
            );
            assert_eq!(fs::read(file).unwrap(), damaged);
        }
        fs::write(file, bytes).unwrap();
    }
}
