//! Fetches the schemas of messages in Avro, and puts them in the inputs that need them.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use reqwest::StatusCode;
use reqwest::blocking::Client;
use serde::Deserialize;
use weir_catalog::{Registry, Setting};
use weir_core::format::record::Input;
use weir_core::pipeline::{schema_stream, unframe};

use crate::SourceState;
use crate::harvest::{BackOff, web};
use crate::intake::Intake;

const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(5);
const MOST_REFERENCES: usize = 256;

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

impl Schemas {
    pub fn new(registry: Registry) -> Schemas {
        Schemas { registry, known: Mutex::default() }
    }

    /// Waits for a registry that is down. False if the source was stopped meanwhile.
    pub fn attach(&self, intake: &Intake, inputs: &mut [Input]) -> bool {
        let (mut back_off, mut unknown) = (BackOff::default(), BTreeSet::new());
        while let Err(reason) = inputs.iter_mut().try_for_each(|input| self.attach_to(input, &mut unknown)) {
            intake.report(
                SourceState::Waiting,
                Some(format!("cannot read the schema registry at {}: {reason}", self.registry.url)),
            );
            if !intake.stop.pause(back_off.longer()) {
                return false;
            }
        }
        true
    }

    fn attach_to(&self, input: &mut Input, unknown: &mut BTreeSet<u32>) -> Result<(), String> {
        let framed = input.iter().flat_map(|message| [message.key, message.payload]).filter_map(unframe);
        let mut known = self.known.lock();
        for id in BTreeSet::from_iter(framed.map(|(id, _)| id)) {
            if !known.contains_key(&id) && !unknown.contains(&id) {
                let (client, mut texts) = (web::client(&self.registry.ca, TIMEOUT)?, Vec::new());
                match self.fetch(
                    &client,
                    &["schemas", "ids", &id.to_string()],
                    &mut texts,
                    &mut BTreeSet::new(),
                )? {
                    true => _ = known.insert(id, serde_json::json!(texts).to_string()),
                    false => _ = unknown.insert(id),
                }
            }
            input.positions.extend(known.get(&id).map(|texts| (schema_stream(id), texts.clone())));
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
    ) -> Result<bool, String> {
        let mut url = url::Url::parse(&self.registry.url).expect("the catalog has checked it");
        url.path_segments_mut().expect("it is a web address").pop_if_empty().extend(path);
        let mut request = client.get(url);
        if let Some(user) = &self.registry.user {
            request =
                request.basic_auth(user, self.registry.password.as_ref().map(Setting::read).transpose()?);
        }
        let reply = request.send().map_err(web::explain)?;
        let (status, body) = (reply.status(), web::body(reply)?);
        // A 404 without the registry's own code comes from a wrong address, and must not cost any message.
        let coded = || {
            serde_json::from_slice::<serde_json::Value>(&body)
                .is_ok_and(|it| it["error_code"].as_u64() > Some(40400))
        };
        match status {
            StatusCode::NOT_FOUND if coded() => return Ok(false),
            _ if !status.is_success() => {
                return Err(format!("it answers {status}; check registry's url, user and password"));
            }
            _ => {}
        }
        let found: Registered =
            serde_json::from_slice(&body).map_err(|fault| format!("its reply is not a schema: {fault}"))?;
        for Reference { subject, version } in found.references {
            if asked.len() < MOST_REFERENCES && asked.insert((subject.clone(), version)) {
                self.fetch(client, &["subjects", &subject, "versions", &version.to_string()], texts, asked)?;
            }
        }
        texts.push(found.schema);
        Ok(true)
    }
}
