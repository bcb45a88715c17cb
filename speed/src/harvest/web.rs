//! What the sources that reach other servers have in common: trust, bounded replies, and errors without secrets.

use std::io::Read;
use std::time::Duration;

use reqwest::blocking::{Client, Response};

const REPLY_BYTES: u64 = 64 << 20;

/// The certificates in a source's `ca` file.
pub fn trusted(ca: &Option<String>) -> Result<Vec<openssl::x509::X509>, String> {
    let Some(path) = ca else { return Ok(Vec::new()) };
    let pem = std::fs::read(path).map_err(|cause| format!("cannot read ca {path:?}: {cause}"))?;
    let all = openssl::x509::X509::stack_from_pem(&pem).ok().filter(|all| !all.is_empty());
    all.ok_or_else(|| format!("ca {path:?} holds no certificate; give a PEM file"))
}

pub fn tls(ca: &Option<String>) -> Result<native_tls::TlsConnector, String> {
    let mut builder = native_tls::TlsConnector::builder();
    for certificate in trusted(ca)? {
        let der = certificate.to_der().map_err(|fault| causes(&fault))?;
        builder
            .add_root_certificate(native_tls::Certificate::from_der(&der).map_err(|fault| causes(&fault))?);
    }
    builder.build().map_err(|fault| causes(&fault))
}

/// It follows no redirect, since only its caller knows which headers are secret.
pub fn client(ca: &Option<String>, timeout: Duration) -> Result<Client, String> {
    let builder = Client::builder().user_agent(concat!("Weir/", env!("CARGO_PKG_VERSION"))).timeout(timeout);
    builder
        .redirect(reqwest::redirect::Policy::none())
        .tls_backend_preconfigured(tls(ca)?)
        .build()
        .map_err(explain)
}

pub fn causes(error: &dyn std::error::Error) -> String {
    let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    root.map_or_else(|| error.to_string(), |root| format!("{error}: {root}"))
}

/// The address is left out, since its query may hold a secret.
pub fn explain(error: reqwest::Error) -> String {
    causes(&error.without_url())
}

pub fn body(reply: Response) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    reply
        .take(REPLY_BYTES + 1)
        .read_to_end(&mut body)
        .map_err(|cause| format!("the reply broke off ({})", cause.kind()))?;
    if body.len() as u64 > REPLY_BYTES {
        return Err(format!("the reply is over {} MiB; page it, or set import = true", REPLY_BYTES >> 20));
    }
    Ok(body)
}
