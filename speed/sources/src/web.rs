//! What the sources that reach other servers have in common: trust, bounded replies, and errors without secrets.

use std::io::{self, Read};
use std::time::Duration;

use openssl::x509::X509;
use reqwest::blocking::{Client, Response};

const REPLY_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum WebError {
    #[error("cannot read ca {path:?}: {cause}")]
    UnreadableCa { path: String, cause: io::Error },
    #[error("ca {path:?} holds no certificate; give a PEM file")]
    EmptyCa { path: String },
    #[error("{cause}")]
    Tls { cause: String },
    #[error("{cause}")]
    Http { cause: String },
    #[error("the reply broke off ({kind})")]
    BrokeOff { kind: io::ErrorKind },
    #[error("the reply is over {mebibytes} MiB; page it, or set import = true")]
    TooLarge { mebibytes: u64 },
}

impl WebError {
    fn tls(error: impl std::error::Error) -> WebError {
        WebError::Tls {
            cause: with_root_cause(&error),
        }
    }

    /// The address is left out, since its query may hold a secret.
    pub fn http(error: reqwest::Error) -> WebError {
        WebError::Http {
            cause: with_root_cause(&error.without_url()),
        }
    }
}

pub(crate) fn with_root_cause(error: &dyn std::error::Error) -> String {
    match std::iter::successors(error.source(), |cause| (*cause).source()).last() {
        Some(root) => format!("{error}: {root}"),
        None => error.to_string(),
    }
}

/// The certificates in a source's `ca` file.
pub(crate) fn trusted(ca: &Option<String>) -> Result<Vec<X509>, WebError> {
    let Some(path) = ca else {
        return Ok(Vec::new());
    };
    let pem = std::fs::read(path).map_err(|cause| WebError::UnreadableCa {
        path: path.clone(),
        cause,
    })?;
    match X509::stack_from_pem(&pem) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(WebError::EmptyCa { path: path.clone() }),
    }
}

pub(crate) fn tls(ca: &Option<String>) -> Result<native_tls::TlsConnector, WebError> {
    let mut builder = native_tls::TlsConnector::builder();
    for certificate in trusted(ca)? {
        let der = certificate.to_der().map_err(WebError::tls)?;
        let certificate = native_tls::Certificate::from_der(&der).map_err(WebError::tls)?;
        builder.add_root_certificate(certificate);
    }
    builder.build().map_err(WebError::tls)
}

/// It follows no redirect, since only its caller knows which headers are secret.
pub(crate) fn client(ca: &Option<String>, timeout: Duration) -> Result<Client, WebError> {
    Client::builder()
        .user_agent(concat!("Weir/", env!("CARGO_PKG_VERSION")))
        .timeout(timeout)
        .redirect(reqwest::redirect::Policy::none())
        .tls_backend_preconfigured(tls(ca)?)
        .build()
        .map_err(WebError::http)
}

pub(crate) fn body(reply: Response) -> Result<Vec<u8>, WebError> {
    let mut body = Vec::new();
    reply
        .take(REPLY_BYTES + 1)
        .read_to_end(&mut body)
        .map_err(|cause| WebError::BrokeOff { kind: cause.kind() })?;
    if body.len() as u64 > REPLY_BYTES {
        return Err(WebError::TooLarge {
            mebibytes: REPLY_BYTES >> 20,
        });
    }
    Ok(body)
}
