//! Loads the TLS settings for the connection between orc and a job.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use orc_model::error::{Code, Error, Result};
use orc_sys::tls::crypto;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore, ServerConfig};

/// What orc needs in order to verify a node's certificate.
#[derive(Clone)]
pub struct ClientTls {
    pub(super) config: Arc<ClientConfig>,
    pub(super) server_name: ServerName<'static>,
}

/// Trusts only certificates for `name` that are signed by the CA in the file `authority`.
pub(super) fn client(authority: &Path, name: &str) -> Result<ClientTls> {
    let mut roots = RootCertStore::empty();
    for root in read_certificates(authority)? {
        roots.add(root).map_err(|error| bad_pem(authority, error))?;
    }
    let config = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .map_err(|error| bad_pem(authority, error))?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let server_name = ServerName::try_from(name.to_owned()).map_err(|_| {
        Error::usage(
            Code::Config,
            format!("`nomad.tls_name` is `{name}`, which is not a valid host name"),
        )
    })?;
    Ok(ClientTls {
        config: Arc::new(config),
        server_name,
    })
}

/// Loads the certificate and the key with which a job identifies itself. It asks for no certificate
/// from orc, which shows the job's secret instead.
pub(super) fn server(certificate: &Path, key: &Path) -> Result<Arc<ServerConfig>> {
    let chain = read_certificates(certificate)?;
    let private_key = PrivateKeyDer::from_pem_file(key).map_err(|error| bad_pem(key, error))?;
    let config = ServerConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .map_err(|error| bad_pem(certificate, error))?
        .with_no_client_auth()
        .with_single_cert(chain, private_key)
        .map_err(|error| bad_pem(certificate, error))?;
    Ok(Arc::new(config))
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| bad_pem(path, error))
}

fn bad_pem(path: &Path, error: impl Display) -> Error {
    Error::usage(Code::Tls, format!("cannot use {}: {error}", path.display()))
        .hint("name a file in PEM format")
}
