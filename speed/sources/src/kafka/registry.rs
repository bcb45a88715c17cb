//! Fetches the schemas of messages in Avro, and puts them in the inputs that need them.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use reqwest::StatusCode;
use reqwest::blocking::Client;
use serde::Deserialize;
use weir_catalog::{Registry, Setting, SettingError};
use weir_format::record::Input;
use weir_ingest::{Intake, SourceState};
use weir_pipeline::{schema_stream, unframe};

use crate::back_off::BackOff;
use crate::web::{self, WebError};

const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(5);
const MOST_REFERENCES: usize = 256;

#[derive(Debug, thiserror::Error)]
enum RegistryError {
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Web(#[from] WebError),
    #[error("it answers {status}; check registry's url, user and password")]
    Status { status: StatusCode },
    #[error("its reply is not a schema: {cause}")]
    NotSchema { cause: serde_json::Error },
}

pub(super) struct Schemas {
    registry: Registry,
    known: Mutex<BTreeMap<u32, String>>,
}

#[derive(Deserialize)]
struct Registered {
    schema: String,
    #[serde(default)]
    references: Vec<Reference>,
}

#[derive(Deserialize)]
struct Reference {
    subject: String,
    version: i64,
}

fn has_not_found_code(body: &[u8]) -> bool {
    serde_json::from_slice::<serde_json::Value>(body)
        .is_ok_and(|reply| reply["error_code"].as_u64() > Some(40400))
}

impl Schemas {
    pub fn new(registry: Registry) -> Schemas {
        Schemas {
            registry,
            known: Mutex::default(),
        }
    }

    /// Waits for a registry that is down. False if the source was stopped meanwhile.
    pub fn attach(&self, intake: &Intake, inputs: &mut [Input]) -> bool {
        let mut back_off = BackOff::default();
        let mut unknown = BTreeSet::new();
        while let Err(reason) = inputs
            .iter_mut()
            .try_for_each(|input| self.attach_to(input, &mut unknown))
        {
            intake.report(
                SourceState::Waiting,
                Some(format!(
                    "cannot read the schema registry at {}: {reason}",
                    self.registry.url
                )),
            );
            if !intake.pause(back_off.longer()) {
                return false;
            }
        }
        true
    }

    fn attach_to(
        &self,
        input: &mut Input,
        unknown: &mut BTreeSet<u32>,
    ) -> Result<(), RegistryError> {
        let framed = input
            .iter()
            .flat_map(|message| [message.key, message.payload])
            .filter_map(unframe);
        let mut known = self.known.lock();
        for id in BTreeSet::from_iter(framed.map(|(id, _)| id)) {
            if !known.contains_key(&id) && !unknown.contains(&id) {
                let client = web::client(&self.registry.ca, TIMEOUT)?;
                let mut texts = Vec::new();
                let exists = self.fetch(
                    &client,
                    &["schemas", "ids", &id.to_string()],
                    &mut texts,
                    &mut BTreeSet::new(),
                )?;
                if exists {
                    known.insert(id, serde_json::json!(texts).to_string());
                } else {
                    unknown.insert(id);
                }
            }
            if let Some(texts) = known.get(&id) {
                input.positions.insert(schema_stream(id), texts.clone());
            }
        }
        Ok(())
    }

    /// Adds a schema to `texts`, after those that it refers to. False if the registry does not have it.
    fn fetch(
        &self,
        client: &Client,
        path: &[&str],
        texts: &mut Vec<String>,
        asked: &mut BTreeSet<(String, i64)>,
    ) -> Result<bool, RegistryError> {
        let mut url = url::Url::parse(&self.registry.url).expect("the catalog has checked it");
        url.path_segments_mut()
            .expect("it is a web address")
            .pop_if_empty()
            .extend(path);
        let mut request = client.get(url);
        if let Some(user) = &self.registry.user {
            let password = self
                .registry
                .password
                .as_ref()
                .map(Setting::read)
                .transpose()?;
            request = request.basic_auth(user, password);
        }
        let reply = request.send().map_err(WebError::http)?;
        let status = reply.status();
        let body = web::body(reply)?;
        // A 404 without the registry's own code comes from a wrong address, and must not cost any message.
        if status == StatusCode::NOT_FOUND && has_not_found_code(&body) {
            return Ok(false);
        }
        if !status.is_success() {
            return Err(RegistryError::Status { status });
        }
        let found: Registered =
            serde_json::from_slice(&body).map_err(|cause| RegistryError::NotSchema { cause })?;
        for Reference { subject, version } in found.references {
            if asked.len() < MOST_REFERENCES && asked.insert((subject.clone(), version)) {
                self.fetch(
                    client,
                    &["subjects", &subject, "versions", &version.to_string()],
                    texts,
                    asked,
                )?;
            }
        }
        texts.push(found.schema);
        Ok(true)
    }
}
