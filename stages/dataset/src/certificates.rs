//! A site's own certificate authority, and a server whose certificate is not trusted.

use std::error::Error as _;
use std::io;

use object_store::Certificate;
use object_store::client::{HttpError, HttpErrorKind};
use smart_core::Error;

/// The server's certificate was rejected.
#[derive(Debug, thiserror::Error)]
#[error(
    "the server's certificate is not trusted ({0}); if the site has a certificate authority of its \
     own, name its PEM file in AWS_CA_BUNDLE or SSL_CERT_FILE"
)]
pub(crate) struct Untrusted(String);

/// The authorities in a PEM file, as AWS's own tools take them.
pub(crate) fn authorities(path: &str) -> Result<Vec<Certificate>, Error> {
    let refuse = |cause: String| Error::bad_input(format!("the CA bundle {path} {cause}"));
    let content =
        std::fs::read(path).map_err(|error| refuse(format!("cannot be read: {error}")))?;
    match Certificate::from_pem_bundle(&content) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(refuse("holds no certificate in PEM format".to_owned())),
    }
}

/// Keeps the client from repeating a request whose server has shown a bad certificate.
pub(crate) fn final_if_untrusted(error: HttpError) -> HttpError {
    let mut next = error.source();
    while let Some(cause) = next {
        if let Some(rustls::Error::InvalidCertificate(fault)) = cause.downcast_ref() {
            return HttpError::new(HttpErrorKind::Unknown, Untrusted(fault.to_string()));
        }
        // An I/O error does not count the error within it among its sources.
        next = match cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
            Some(inner) => Some(inner),
            None => cause.source(),
        };
    }
    error
}
