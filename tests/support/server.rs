//! A `weir serve` process on a port and in a folder of its own.

use std::fmt;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::Duration;

use reqwest::blocking::Client;
use serde_json::Value;

use super::wait_for;

/// The binary, with none of the caller's own Weir settings.
fn binary() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("WEIR_")) {
        command.env_remove(name);
    }
    command.stdin(Stdio::null());
    command
}

/// The process exited before it listened. Its log says why.
#[derive(Debug)]
pub struct ExitedEarly {
    log: String,
}

impl ExitedEarly {
    pub fn contains(&self, text: &str) -> bool {
        self.log.contains(text)
    }
}

impl fmt::Display for ExitedEarly {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.log)
    }
}

pub fn http() -> Client {
    Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(Duration::from_secs(120))
        .build()
        .unwrap()
}

pub struct Weir {
    pub folder: tempfile::TempDir,
    pub url: String,
    pub arguments: Vec<String>,
    pub environment: Vec<(&'static str, String)>,
    pub http: Client,
    /// One that never sends a token of its own.
    pub plain: Client,
    process: Option<Child>,
}

impl Drop for Weir {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("the server's log:\n{}", self.log());
        }
    }
}

impl Weir {
    /// Not yet started.
    pub fn new(arguments: &[&str]) -> Weir {
        let arguments = arguments
            .iter()
            .map(|argument| (*argument).to_owned())
            .collect();
        Weir {
            folder: tempfile::tempdir().unwrap(),
            url: String::new(),
            arguments,
            environment: Vec::new(),
            http: http(),
            plain: http(),
            process: None,
        }
    }

    pub fn started(arguments: &[&str]) -> Weir {
        let mut weir = Weir::new(arguments);
        weir.start();
        weir
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("weir-data")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    pub fn pg_port(&self) -> String {
        let log = self.log();
        log.split_once("PostgreSQL wire on 127.0.0.1:")
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap()
            .to_owned()
    }

    pub fn spawn(&mut self, subcommand: &str) {
        let log = File::create(self.folder.path().join("log")).unwrap();
        let mut command = binary();
        command
            .current_dir(&self.folder)
            .arg(subcommand)
            .env("WEIR_LISTEN", "127.0.0.1:0")
            .env("WEIR_PG_LISTEN", "127.0.0.1:0")
            .args(&self.arguments)
            .envs(self.environment.clone());
        self.process = Some(
            command
                .stdout(log.try_clone().unwrap())
                .stderr(log)
                .spawn()
                .unwrap(),
        );
    }

    /// Waits until the process listens, or gives its log if it exits first.
    pub fn listening(&mut self) -> Result<(), ExitedEarly> {
        let url = |log: &str| {
            Some(
                log.split_once("listening on ")?
                    .1
                    .split_once('\n')?
                    .0
                    .to_owned(),
            )
        };
        let (_, log) = wait_for(
            || {
                (
                    self.process.as_mut().unwrap().try_wait().unwrap(),
                    self.log(),
                )
            },
            |(exit, log)| exit.is_some() || url(log).is_some(),
        );
        self.url = url(&log).ok_or(ExitedEarly { log })?;
        Ok(())
    }

    pub fn try_start(&mut self) -> Result<(), ExitedEarly> {
        self.spawn("serve");
        self.listening()
    }

    pub fn start(&mut self) {
        self.try_start().unwrap();
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().ok();
            process.wait().unwrap();
        }
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        wait_for(
            || self.process.as_mut().unwrap().try_wait().unwrap(),
            Option::is_some,
        )
        .unwrap()
    }

    pub fn signal(&self, name: &str) {
        let id = self.process.as_ref().unwrap().id().to_string();
        assert!(
            Command::new("bash")
                .args(["-c", "kill -$0 $1", name, &id])
                .status()
                .unwrap()
                .success()
        );
    }

    /// SIGTERM, which must end in success.
    pub fn stop(&mut self) {
        self.signal("TERM");
        assert!(self.exit_status().success());
    }

    pub fn crash_and_restart(&mut self) {
        self.kill();
        self.start();
    }

    /// The status and the body, which is null if it is not JSON.
    pub fn try_get(&self, path: &str) -> (u16, Value) {
        let response = self.http.get(format!("{}{path}", self.url)).send().unwrap();
        (
            response.status().as_u16(),
            response.json().unwrap_or_default(),
        )
    }

    pub fn try_post(&self, path: &str, body: impl Into<reqwest::blocking::Body>) -> (u16, Value) {
        let response = self
            .http
            .post(format!("{}{path}", self.url))
            .body(body)
            .send()
            .unwrap();
        (
            response.status().as_u16(),
            response.json().unwrap_or_default(),
        )
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let (status, reply) = self.try_get(path);
        assert_eq!(status, 200, "{path}: {reply}");
        reply
    }

    pub fn text(&self, path: &str) -> String {
        self.http
            .get(format!("{}{path}", self.url))
            .send()
            .unwrap()
            .text()
            .unwrap()
    }

    /// Sends again on 503, as a client should.
    #[track_caller]
    pub fn post(&self, path: &str, body: &str) -> Value {
        let (status, reply) = wait_for(
            || self.try_post(path, body.to_owned()),
            |(status, _)| *status != 503,
        );
        assert!(matches!(status, 200 | 204), "{path}: {status} {reply}");
        reply
    }

    /// Line protocol with times in seconds.
    #[track_caller]
    pub fn write(&self, lines: &str) {
        self.post("/write?precision=s", lines);
    }

    #[track_caller]
    pub fn apply(&self, toml: &str) -> Value {
        self.post("/api/v1/apply", toml)
    }

    pub fn seal(&self) {
        self.post("/api/v1/seal", "");
    }

    pub fn compact(&self) {
        self.post("/api/v1/compact", "");
    }

    pub fn status(&self) -> Value {
        self.get("/api/v1/status")
    }

    #[track_caller]
    pub fn series(&self, query: &str) -> Vec<Value> {
        self.get(&format!("/api/v1/series?{query}"))["series"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// One column of the only series of an answer.
    #[track_caller]
    pub fn column(&self, query: &str, name: &str) -> Value {
        let series = self.series(query);
        assert_eq!(series.len(), 1, "{query}: {series:?}");
        series[0][name].clone()
    }

    /// How many readings a dataset has; 0 if it does not exist yet.
    pub fn count(&self, dataset: &str) -> u64 {
        let (_, reply) = self.try_get(&format!(
            "/api/v1/series?dataset={dataset}&agg=count&by=all"
        ));
        reply["series"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|series| series["count"][0].as_u64().unwrap())
            .sum()
    }

    pub fn try_command(&self, arguments: &[&str]) -> Output {
        let url = (!self.url.is_empty()).then_some(("WEIR_URL", &self.url));
        binary()
            .current_dir(&self.folder)
            .args(arguments)
            .envs(url)
            .output()
            .unwrap()
    }

    /// Runs a client command that must succeed, and gives what it printed.
    #[track_caller]
    pub fn command(&self, arguments: &[&str]) -> String {
        let output = self.try_command(arguments);
        assert!(
            output.status.success(),
            "weir {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a client command that must fail, and gives its error.
    #[track_caller]
    pub fn refusal(&self, arguments: &[&str]) -> String {
        let output = self.try_command(arguments);
        assert!(
            !output.status.success(),
            "weir {arguments:?}: {}",
            String::from_utf8_lossy(&output.stdout)
        );
        String::from_utf8(output.stderr).unwrap()
    }

    /// Puts a file where client commands find it by its name.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.folder.path().join(name), content).unwrap();
    }
}
