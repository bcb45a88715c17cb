//! Talks to a server, and turns its error replies into errors.

use std::io::{self, IsTerminal, Read, Write};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use clap::Args;
use indicatif::ProgressBar;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::{Method, Url};
use serde_json::Value;

use super::input::read_file;
use super::table::printable;
use super::zones;

const BROKEN_OFF: &str = "the answer was broken off; the server's log has the cause";

#[derive(Args)]
#[command(next_help_heading = "Client options")]
pub struct Connection {
    /// The server
    #[arg(
        long,
        global = true,
        env = "WEIR_URL",
        default_value = "http://127.0.0.1:7171"
    )]
    pub url: String,
    #[arg(long, global = true, env = "WEIR_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// A PEM certificate to trust for https, in place of the system's
    #[arg(long, global = true, env = "WEIR_CA_CERT", value_name = "FILE")]
    pub ca_cert: Option<std::path::PathBuf>,
    /// Print JSON in place of a table
    #[arg(long, global = true)]
    pub json: bool,
}

pub struct Client {
    http: reqwest::blocking::Client,
    url: Url,
    token: Option<String>,
    pub json: bool,
}

impl Client {
    pub fn new(connection: Connection) -> anyhow::Result<Client> {
        let Connection {
            url,
            token,
            ca_cert,
            json,
        } = connection;
        let whole = if url.contains("://") {
            url.clone()
        } else {
            format!("http://{url}")
        };
        let parsed = Url::parse(&whole).ok().filter(|parsed| parsed.has_host());
        let url = parsed.with_context(|| {
            format!("--url {url:?} is not a URL; write it like http://127.0.0.1:7171")
        })?;
        let mut http = reqwest::blocking::Client::builder()
            .timeout(None)
            .connect_timeout(Duration::from_secs(10));
        if matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            http = http.no_proxy();
        }
        // Loading the system's certificates takes longer than most queries.
        if url.scheme() == "http" {
            http = http.tls_certs_only([]);
        } else if let Some(file) = ca_cert {
            let trusted = reqwest::Certificate::from_pem_bundle(&read_file(&file)?);
            http = http.tls_certs_only(
                trusted.with_context(|| format!("--ca-cert {} is not PEM", file.display()))?,
            );
        }
        Ok(Client {
            http: http.build()?,
            url,
            token: token.filter(|token| !token.is_empty()),
            json,
        })
    }

    /// A request for `/api/v1/` and then `path`, whose parts are escaped.
    pub fn api(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.request(method, &[&["api", "v1"], path].concat())
    }

    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut()
            .expect("the URL has a host")
            .pop_if_empty()
            .extend(path);
        let request = self.http.request(method, url);
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    pub fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let response = request.send().map_err(|error| {
            let cause = anyhow!(error).root_cause().to_string();
            let remedy = if cause.contains("certificate") {
                "give --ca-cert"
            } else {
                "start it with `weir serve`, or set --url"
            };
            anyhow!("cannot reach Weir at {} ({cause}); {remedy}", self.url)
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let reply = response.json::<Value>().unwrap_or_default();
        match reply["error"].as_str() {
            Some(error) => bail!("{error}"),
            None => bail!(
                "{} answered {status}; check that --url is a Weir server",
                self.url
            ),
        }
    }

    pub fn fetch(&self, request: RequestBuilder) -> anyhow::Result<Value> {
        self.send(request)?.json().context(BROKEN_OFF)
    }

    /// For a table, with the times of readings on the local clock.
    fn fetch_to_show(&self, mut request: RequestBuilder) -> anyhow::Result<Value> {
        if !self.json {
            request = request.header("weir-cells", "text");
        }
        let response = self.send(request)?;
        let headers = response.headers().clone();
        let mut reply: Value = response.json().context(BROKEN_OFF)?;
        if !self.json {
            zones::localise_reply(self, &mut reply, &headers);
        }
        Ok(reply)
    }

    /// Copies a reply to standard output as it arrives.
    pub fn pass_on(&self, request: RequestBuilder) -> anyhow::Result<()> {
        self.pass_on_through(request, |_| ())
    }

    /// The same, while `inspect` reads as much of the reply as it likes.
    pub fn pass_on_through<T>(
        &self,
        request: RequestBuilder,
        inspect: impl FnOnce(&mut dyn Read) -> T,
    ) -> anyhow::Result<T> {
        let reply = self.send(request)?;
        let kind = reply
            .headers()
            .get("content-type")
            .and_then(|kind| kind.to_str().ok());
        if kind.is_some_and(|kind| kind.contains("vnd.apache")) && io::stdout().is_terminal() {
            anyhow::bail!("this format is binary; send it to a file, as in `> readings.parquet`");
        }
        let mut echo = Echo { reply, fault: None };
        let found = inspect(&mut echo);
        echo.finish().context(BROKEN_OFF)?;
        Ok(found)
    }

    /// Prints a reply as JSON, or as `describe` puts it. On a terminal, `doing` shows meanwhile.
    pub fn show(
        &self,
        doing: &'static str,
        request: RequestBuilder,
        describe: impl FnOnce(&Value) -> String,
    ) -> anyhow::Result<()> {
        let spinner = ProgressBar::new_spinner().with_message(doing);
        spinner.enable_steady_tick(Duration::from_millis(100));
        let reply = self.fetch_to_show(request);
        spinner.finish_and_clear();
        self.print(&reply?, describe)
    }

    pub fn print(
        &self,
        reply: &Value,
        describe: impl FnOnce(&Value) -> String,
    ) -> anyhow::Result<()> {
        let text = if self.json {
            serde_json::to_string_pretty(reply)?
        } else {
            printable(&describe(reply), true)
        };
        Ok(writeln!(io::stdout(), "{}", text.trim_end())?)
    }
}

/// A reply that goes to standard output as it is read.
struct Echo {
    reply: Response,
    /// Kept here, so that a reader who passes over faults cannot make a broken download look whole.
    fault: Option<io::Error>,
}

impl Echo {
    fn pass(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reply.read(buffer)?;
        io::stdout().write_all(&buffer[..count])?;
        Ok(count)
    }

    /// Passes on what has not been read.
    fn finish(mut self) -> io::Result<()> {
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        io::copy(&mut self.reply, &mut io::stdout().lock())?;
        Ok(())
    }
}

impl Read for Echo {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.fault.is_none() {
            match self.pass(buffer) {
                Ok(count) => return Ok(count),
                Err(fault) => self.fault = Some(fault),
            }
        }
        Ok(0)
    }
}
