//! No start abandons acknowledged writes, and a store that went back is mended from the journal.

use std::collections::BTreeSet;
use std::fs;

use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::response::query_result::QueryResult;
use scylla::serialize::row::SerializeRow;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::broker::{BROKER, Topic};
use crate::support::{Weir, unique, wait_for};

/// A keyspace that a test can put back as a power cut would.
struct Keyspace {
    name: String,
    session: Session,
    runtime: Runtime,
}

impl Keyspace {
    fn new() -> Keyspace {
        let runtime = Runtime::new().unwrap();
        let builder = SessionBuilder::new().known_node("127.0.0.1:19042");
        Keyspace {
            name: unique("test"),
            session: runtime.block_on(builder.build()).unwrap(),
            runtime,
        }
    }

    /// Not yet started, and with a `--data` of its own.
    fn weir(&self, more: &[&str]) -> Weir {
        let url = format!("cassandra://127.0.0.1:19042/{}", self.name);
        let own = ["--store", &url, "--lease", "4s"];
        Weir::new(&[&own, more].concat())
    }

    fn started(&self, more: &[&str]) -> Weir {
        let mut weir = self.weir(more);
        weir.start();
        weir
    }

    fn run(&self, statement: &str, values: impl SerializeRow) -> QueryResult {
        let statement = statement.replace('$', &format!("{}.", self.name));
        let outcome = self.session.query_unpaged(statement, values);
        self.runtime.block_on(outcome).unwrap()
    }

    fn head(&self) -> (i64, Vec<u8>) {
        let result = self.run("SELECT version, data FROM $head", ());
        result.into_rows_result().unwrap().first_row().unwrap()
    }

    fn put_back(&self, head: &(i64, Vec<u8>)) {
        let statement = "UPDATE $head SET version = ?, data = ? WHERE id = 0 IF EXISTS";
        self.run(statement, (head.0, &head.1));
    }

    fn objects(&self) -> BTreeSet<String> {
        let result = self.run("SELECT DISTINCT name FROM $parts", ());
        let rows = result.into_rows_result().unwrap();
        let names = rows.rows::<(String,)>().unwrap();
        names.map(|row| row.unwrap().0).collect()
    }
}

fn values(weir: &Weir) -> Value {
    weir.column("dataset=m", "value")
}

#[track_caller]
fn is_refused(weir: &mut Weir, reason: &str) {
    let refusal = weir.try_start().unwrap_err();
    assert!(refusal.contains(reason), "{refusal}");
}

fn start_abandoning(weir: &mut Weir) {
    weir.arguments.push("--abandon-journal".to_owned());
    weir.start();
    weir.arguments.pop();
}

#[test]
fn a_deleted_journal_is_refused_until_it_is_abandoned() {
    let mut weir = Weir::started(&[]);
    weir.write("m v=1 1");
    weir.seal();
    weir.write("m v=2 2");
    weir.kill();
    fs::remove_dir_all(weir.data().join("journal")).unwrap();
    is_refused(&mut weir, "weir-data/journal");
    is_refused(&mut weir, "--abandon-journal");
    start_abandoning(&mut weir);
    weir.write("m v=3 3");
    weir.crash_and_restart();
    assert_eq!(values(&weir), json!([1.0, 3.0]));
}

#[test]
fn an_abandoned_journal_of_another_store_is_kept_aside() {
    let mut weir = Weir::started(&[]);
    weir.write("m v=1 1");
    weir.kill();
    fs::remove_dir_all(weir.data().join("store")).unwrap();
    start_abandoning(&mut weir);
    weir.write("m v=2 2");
    assert_eq!(values(&weir), json!([2.0]));
    let journals = crate::support::files(&weir.data(), "journal");
    let aside = journals
        .iter()
        .filter(|path| path.to_str().unwrap().contains("journal-abandoned-"));
    assert_eq!(aside.count(), 1);
}

#[test]
fn a_store_folder_that_is_missing_or_older_is_refused() {
    let mut weir = Weir::started(&[]);
    weir.write("m v=1 1");
    weir.stop();
    let [store, older, newer] = ["store", "older", "newer"].map(|name| weir.data().join(name));
    let mut copy = std::process::Command::new("cp");
    assert!(
        copy.arg("-r")
            .args([&store, &older])
            .status()
            .unwrap()
            .success()
    );
    weir.start();
    weir.write("m v=2 2");
    weir.stop();
    fs::rename(&store, &newer).unwrap();
    is_refused(&mut weir, "is not the store that this --data last had");
    fs::remove_dir_all(&store).unwrap();
    fs::rename(&older, &store).unwrap();
    is_refused(&mut weir, "put back a newer copy");
    fs::remove_dir_all(&store).unwrap();
    fs::rename(&newer, &store).unwrap();
    weir.start();
    assert_eq!(values(&weir), json!([1.0, 2.0]));
}

#[test]
fn a_second_process_on_one_store_folder_disturbs_nobody() {
    let first = Weir::started(&[]);
    let mut second = Weir::new(&[]);
    fs::create_dir(second.data()).unwrap();
    std::os::unix::fs::symlink(first.data().join("store"), second.data().join("store")).unwrap();
    is_refused(&mut second, "is locked by another Weir");
    first.write("m v=1 1");
    first.seal();
    assert_eq!(values(&first), json!([1.0]));
}

#[test]
fn a_failed_last_seal_is_an_error_and_loses_nothing() {
    let mut weir = Weir::started(&[]);
    weir.write("m v=1 1");
    let objects = weir.data().join("store/objects");
    let away = weir.data().join("away");
    fs::rename(&objects, &away).unwrap();
    weir.signal("TERM");
    assert_eq!(weir.exit_status().code(), Some(1));
    assert!(weir.log().contains("the journal still holds the writes"));
    fs::rename(&away, &objects).unwrap();
    weir.start();
    assert_eq!(values(&weir), json!([1.0]));
}

#[test]
#[ignore = "needs Cassandra: run ops/test"]
fn another_data_folder_gets_the_store_only_after_a_clean_stop() {
    let keyspace = Keyspace::new();
    let mut first = keyspace.started(&[]);
    first.write("m v=1 1");
    let mut second = keyspace.weir(&[]);
    is_refused(&mut second, "another Weir is using this --store");
    first.write("m v=2 2");
    first.kill();
    let folder = first.folder.path().file_name().unwrap().to_str().unwrap();
    is_refused(&mut second, &format!("{folder}/weir-data/journal"));
    first.start();
    first.crash_and_restart();
    assert!(!first.log().contains("waiting"));
    first.stop();
    second.start();
    assert!(!second.log().contains("waiting"));
    assert_eq!(values(&second), json!([1.0, 2.0]));
    assert_eq!(second.status()["replicas"], json!({ "datacenter1": 1 }));
}

#[test]
#[ignore = "needs Kafka and Cassandra: run ops/test"]
fn a_server_that_took_only_kafka_records_starts_on_an_empty_folder() {
    let keyspace = Keyspace::new();
    let topic = Topic::created(1);
    let mut first = keyspace.started(&[]);
    first.apply(&topic.source());
    first.seal();
    topic.send(0, 0..10);
    wait_for(|| first.count("m"), |count| *count == 10);
    first.crash_and_restart();
    first.kill();
    let second = keyspace.started(&[]);
    wait_for(|| second.count("m"), |count| *count == 10);
}

#[test]
#[ignore = "needs Kafka and Cassandra: run ops/test"]
fn another_topic_is_refused_and_the_right_one_is_named() {
    let keyspace = Keyspace::new();
    let [right, wrong] = [(); 2].map(|()| format!("kafka://{BROKER}/{}", unique("journal")));
    let mut first = keyspace.started(&["--journal", &right]);
    first.write("m v=1 1");
    first.kill();
    is_refused(&mut keyspace.weir(&["--journal", &wrong]), &right);
    let second = keyspace.started(&["--journal", &right]);
    assert_eq!(values(&second), json!([1.0]));
}

#[test]
#[ignore = "needs Kafka and Cassandra: run ops/test"]
fn a_head_that_goes_back_loses_no_write_and_doubles_none() {
    let topic = format!("kafka://{BROKER}/{}", unique("journal"));
    for journal in [&[][..], &["--journal", &topic][..]] {
        let keyspace = Keyspace::new();
        let mut weir = keyspace.started(journal);
        // With no time, a line that was taken twice would be two readings.
        weir.write("m v=1");
        weir.seal();
        let old = keyspace.head();
        weir.write("m v=2");
        weir.command(&["reprocess", "m"]);
        weir.compact();
        weir.write("m v=3");
        weir.kill();
        keyspace.put_back(&old);
        weir.start();
        assert_eq!(values(&weir), json!([1.0, 2.0, 3.0]));
        let warnings = weir.status()["warnings"].to_string();
        assert!(warnings.contains("run them again"), "{warnings}");

        // Again, under the running server, and to before it took the lease.
        weir.write("m v=4");
        weir.seal();
        keyspace.put_back(&old);
        let log = wait_for(
            || weir.log(),
            |log| log.matches("listening on ").count() == 2 && log.ends_with('\n'),
        );
        let (_, address) = log.rsplit_once("listening on ").unwrap();
        weir.url = address.lines().next().unwrap().to_owned();
        weir.write("m v=5");
        weir.crash_and_restart();
        assert_eq!(values(&weir), json!([1.0, 2.0, 3.0, 4.0, 5.0]));
    }
}

/// Runs a command as job 3. Gives a head under which that job is accepted and has not ended.
fn head_while_accepted(keyspace: &Keyspace, weir: &Weir, command: &[&str]) -> (i64, Vec<u8>) {
    // Job 1 opens a pipe that nobody writes to. Job 2 waits for it, and keeps later jobs back.
    let mut attached = fs::read_dir(weir.folder.path().join("files")).unwrap();
    let attached = attached.next().unwrap().unwrap().path();
    fs::remove_file(&attached).unwrap();
    let made = std::process::Command::new("mkfifo").arg(&attached).status();
    assert!(made.unwrap().success());
    for _ in 0..2 {
        assert_eq!(
            weir.try_post("/api/v1/jobs", r#"{"kind": "verify"}"#).0,
            202
        );
    }
    std::thread::scope(|scope| {
        scope.spawn(|| weir.command(command));
        wait_for(|| weir.try_get("/api/v1/jobs/3").0, |status| *status == 200);
        let head = keyspace.head();
        weir.command(&["cancel", "2"]);
        head
    })
}

#[test]
#[ignore = "needs Cassandra: run ops/test"]
fn a_delete_whose_end_was_lost_spares_what_was_written_since() {
    // Without the file, as in another process, only the journal says that the delete had ended.
    for (keeps_reached, lost) in [(true, "jobs 2 to 3"), (false, "job 3")] {
        let keyspace = Keyspace::new();
        let mut weir = keyspace.weir(&[]);
        let files = weir.folder.path().join("files");
        fs::create_dir(&files).unwrap();
        let flag = ["--attachments".to_owned(), files.display().to_string()];
        weir.arguments.extend(flag);
        weir.start();
        weir.apply("datasets.m.timezone = 'UTC'");
        weir.write("m v=1 1");
        weir.file("notes.txt", "notes");
        weir.command(&["attachment", "add", "m", "notes.txt"]);
        let old = head_while_accepted(&keyspace, &weir, &["delete", "m", "v"]);
        weir.write("m v=2 1");
        weir.kill();
        keyspace.put_back(&old);
        let pipe = fs::read_dir(&files)
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path();
        fs::remove_file(&pipe).unwrap();
        fs::write(&pipe, "notes").unwrap();
        if !keeps_reached {
            fs::remove_file(weir.data().join("reached")).unwrap();
        }
        weir.start();
        let job = weir.get("/api/v1/jobs/3?wait=1m");
        assert_eq!(job["state"], "failed");
        assert!(job["error"].to_string().contains("the store went back"));
        assert_eq!(values(&weir), json!([2.0]));
        let warnings = weir.status()["warnings"].to_string();
        assert!(
            warnings.contains(&format!("lost what {lost} did")),
            "{warnings}"
        );
    }
}

/// Not yet started. It takes Cassandra to sync as it does by default, which that of the tests does not.
fn waiting_for_sync(keyspace: &Keyspace) -> Weir {
    let mut weir = keyspace.weir(&[]);
    weir.arguments[1].push_str("?wait_for_sync=true");
    weir
}

#[test]
#[ignore = "needs Cassandra: run ops/test"]
fn a_job_succeeds_only_once_it_is_synced_and_holds_up_no_other() {
    let keyspace = Keyspace::new();
    let mut weir = waiting_for_sync(&keyspace);
    weir.start();
    for day in [1, 2] {
        let file = format!("time,v\n2026-01-0{day}T00:00:00Z,{day}\n");
        assert_eq!(weir.try_post("/api/v1/import?dataset=m", file).0, 202);
    }
    wait_for(|| weir.count("m"), |count| *count == 2);
    assert_eq!(weir.get("/api/v1/jobs/1")["state"], "running");
    weir.crash_and_restart();
    assert_eq!(weir.get("/api/v1/jobs/1")["state"], "running");
    assert_eq!(weir.get("/api/v1/jobs/2?wait=1m")["state"], "succeeded");
    assert_eq!(weir.get("/api/v1/jobs/1")["state"], "succeeded");
    assert_eq!(values(&weir), json!([1.0, 2.0]));
}

#[test]
#[ignore = "needs Cassandra: run ops/test"]
fn a_source_imports_again_the_files_whose_imports_were_lost() {
    let keyspace = Keyspace::new();
    let mut weir = waiting_for_sync(&keyspace);
    let folder = weir.folder.path().join("exports");
    fs::create_dir(&folder).unwrap();
    let root = folder.display().to_string();
    weir.arguments
        .extend(["--source-root".to_owned(), root.clone()]);
    weir.start();
    weir.apply(&format!(
        "[sources.s]
         dataset = 'm'
         time = {{ from = 't', format = 'epoch_s' }}
         fields.v = {{ type = 'float' }}
         files.path = '{root}/*.json'"
    ));
    weir.seal();
    let old = keyspace.head();
    for number in 1..=3 {
        // JSON that spans lines is imported whole.
        let export = format!("[\n{{\"t\": {number}, \"v\": {number}}}\n]\n");
        fs::write(folder.join(format!("{number}.json")), export).unwrap();
    }
    wait_for(|| weir.count("m"), |count| *count == 3);
    weir.kill();
    keyspace.put_back(&old);
    weir.start();
    wait_for(|| weir.count("m"), |count| *count == 3);
    assert_eq!(values(&weir), json!([1.0, 2.0, 3.0]));
}

#[test]
#[ignore = "needs Cassandra: run ops/test"]
fn a_lost_drop_and_rename_are_done_again_at_their_own_places() {
    let keyspace = Keyspace::new();
    let mut weir = keyspace.started(&[]);
    weir.write("new t=2 2\nother v=1 1");
    weir.seal();
    let old = keyspace.head();
    weir.write("new t=3 3");
    weir.command(&["rename", "new", "--field", "t=v"]);
    weir.command(&["rename", "new", "--to", "m"]);
    weir.write("m v=4 4\nnew t=5 5");
    // The command would wait until the commit has settled.
    weir.try_post("/api/v1/jobs", r#"{"kind": "drop", "dataset": "other"}"#);
    let other = || weir.try_get("/api/v1/series?dataset=other").0;
    wait_for(other, |status| *status == 404);
    weir.write("other v=6 6");
    weir.kill();
    keyspace.put_back(&old);
    weir.start();
    assert!(!weir.status()["warnings"].to_string().contains("went back"));
    for _ in 0..2 {
        assert_eq!(values(&weir), json!([2.0, 3.0, 4.0, 5.0]));
        assert_eq!(weir.column("dataset=other", "value"), json!([6.0]));
        assert_eq!(weir.try_get("/api/v1/series?dataset=new").0, 404);
        assert_eq!(weir.get("/api/v1/jobs/3")["state"], "succeeded");
        weir.command(&["verify"]);
        weir.crash_and_restart();
    }
}

#[test]
#[ignore = "needs Cassandra: run ops/test"]
fn a_seal_whose_objects_were_lost_is_made_again() {
    let keyspace = Keyspace::new();
    let mut weir = keyspace.started(&[]);
    weir.write("m v=1");
    weir.seal();
    let before = keyspace.objects();
    weir.write("m v=2");
    weir.stop();
    for name in keyspace.objects().difference(&before) {
        keyspace.run("DELETE FROM $chunks WHERE name = ? AND part = 0", (name,));
    }
    is_refused(&mut keyspace.weir(&[]), "does not reach epoch 2");
    weir.start();
    assert_eq!(values(&weir), json!([1.0, 2.0]));
    weir.command(&["verify"]);
}

#[test]
#[ignore = "needs Cassandra: run ops/test"]
fn a_store_that_went_back_past_the_journal_is_refused() {
    let keyspace = Keyspace::new();
    let mut weir = keyspace.started(&[]);
    weir.write("m v=1 1");
    weir.stop();
    let old = keyspace.head();
    weir.start();
    weir.write("m v=2 2");
    weir.stop();
    keyspace.put_back(&old);
    fs::remove_dir_all(weir.data().join("journal")).unwrap();
    for _ in 0..2 {
        is_refused(&mut weir, "does not reach epoch 2");
    }
    start_abandoning(&mut weir);
    weir.crash_and_restart();
    assert_eq!(values(&weir), json!([1.0]));
}
