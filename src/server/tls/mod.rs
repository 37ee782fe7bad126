//! Builds rustls's configurations from Redis's `tls-*` settings.

mod sessions;
mod suites;
mod verifier;

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, RootCertStore, ServerConfig, SupportedProtocolVersion};
use suites::named_suites;
use verifier::SignedByAuthority;

use crate::config::{Config, TlsAuthClients};

#[derive(Debug, thiserror::Error)]
#[error("{setting}: {cause}")]
pub struct Error {
    setting: &'static str,
    cause: String,
}

/// Blames `setting` for an error.
fn blame<E: Display>(setting: &'static str) -> impl Fn(E) -> Error {
    move |cause| Error { setting, cause: cause.to_string() }
}

fn blame_file<E: Display>(setting: &'static str, path: &Path) -> impl Fn(E) -> Error {
    move |cause| Error { setting, cause: format!("{}: {cause}", path.display()) }
}

fn blame_identity(chain: &'static str, key: &'static str) -> impl Fn(rustls::Error) -> Error {
    move |cause| match cause {
        rustls::Error::InvalidCertificate(why) => {
            blame(chain)(format!("not a valid X.509 version 3 certificate: {why}"))
        }
        _ => blame(key)(cause),
    }
}

/// For the connections that `tls-port` accepts.
pub fn server_config(config: &Config) -> Result<Arc<ServerConfig>, Error> {
    let provider = provider(config)?;
    let (chain, key) = server_identity(config)?;
    let mut tls = ServerConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions(config)?)
        .map_err(blame("tls-protocols"))?
        .with_client_cert_verifier(client_verifier(config, provider)?)
        .with_single_cert(chain, key)
        .map_err(blame_identity("tls-cert-file", "tls-key-file"))?;
    tls.ignore_client_order = config.tls_prefer_server_ciphers;
    tls.session_storage = sessions::storage(config);
    Ok(Arc::new(tls))
}

/// For a replica's link to its primary.
pub fn client_config(config: &Config) -> Result<Arc<ClientConfig>, Error> {
    let provider = provider(config)?;
    let verifier = SignedByAuthority {
        roots: authorities(config)?,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&versions(config)?)
        .map_err(blame("tls-protocols"))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let (chain, key) = match (&config.tls_client_cert_file, &config.tls_cert_file) {
        (None, None) => return Ok(Arc::new(builder.with_no_client_auth())),
        (None, Some(_)) => server_identity(config)?,
        (chain, _) => {
            identity(("tls-client-cert-file", chain), ("tls-client-key-file", &config.tls_client_key_file))?
        }
    };
    builder
        .with_client_auth_cert(chain, key)
        .map(Arc::new)
        .map_err(blame_identity("tls-client-cert-file", "tls-client-key-file"))
}

type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);
/// A setting's name and the path that it holds.
type FileSetting<'a> = (&'static str, &'a Option<PathBuf>);

fn server_identity(config: &Config) -> Result<Identity, Error> {
    identity(("tls-cert-file", &config.tls_cert_file), ("tls-key-file", &config.tls_key_file))
}

fn identity(chain: FileSetting, key: FileSetting) -> Result<Identity, Error> {
    let [chain_path, key_path] = [chain, key]
        .map(|(setting, path)| path.as_deref().ok_or("TLS needs this file").map_err(blame(setting)));
    let (chain_path, key_path) = (chain_path?, key_path?);
    let private_key = PrivateKeyDer::from_pem_file(key_path).map_err(blame_file(key.0, key_path))?;
    Ok((certificates(chain.0, chain_path)?, private_key))
}

fn certificates(setting: &'static str, path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found: Vec<_> =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(blame_file(setting, path))?;
    if found.is_empty() { Err(blame_file(setting, path)("it holds no PEM certificate")) } else { Ok(found) }
}

fn authorities(config: &Config) -> Result<RootCertStore, Error> {
    let mut roots = RootCertStore::empty();
    if let Some(path) = &config.tls_ca_cert_file {
        roots.add_parsable_certificates(certificates("tls-ca-cert-file", path)?);
    }
    if let Some(folder) = &config.tls_ca_cert_dir {
        for entry in fs::read_dir(folder).map_err(blame_file("tls-ca-cert-dir", folder))?.flatten() {
            // Such a folder holds other files too.
            roots.add_parsable_certificates(
                certificates("tls-ca-cert-dir", &entry.path()).unwrap_or_default(),
            );
        }
    }
    if roots.is_empty() {
        return Err(blame("tls-ca-cert-file")("tls-auth-clients and tls-replication need an authority"));
    }
    Ok(roots)
}

fn client_verifier(
    config: &Config,
    provider: Arc<CryptoProvider>,
) -> Result<Arc<dyn ClientCertVerifier>, Error> {
    if config.tls_auth_clients == TlsAuthClients::No {
        return Ok(WebPkiClientVerifier::no_client_auth());
    }
    let mut builder = WebPkiClientVerifier::builder_with_provider(Arc::new(authorities(config)?), provider);
    if config.tls_auth_clients == TlsAuthClients::Optional {
        builder = builder.allow_unauthenticated();
    }
    builder.build().map_err(blame("tls-ca-cert-file"))
}

fn versions(config: &Config) -> Result<Vec<&'static SupportedProtocolVersion>, Error> {
    let version = |name: &str| match name.to_ascii_lowercase().as_str() {
        "tlsv1.2" => Ok(&TLS12),
        "tlsv1.3" => Ok(&TLS13),
        _ => Err(blame("tls-protocols")(format!("{name:?} is neither TLSv1.2 nor TLSv1.3"))),
    };
    config.tls_protocols.as_deref().unwrap_or("TLSv1.2 TLSv1.3").split_whitespace().map(version).collect()
}

fn provider(config: &Config) -> Result<Arc<CryptoProvider>, Error> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
    let mut provider = crypto::ring::default_provider();
    let (tls13, tls12) = provider.cipher_suites.iter().partition(|suite| suite.tls13().is_some());
    provider.cipher_suites = [
        named_suites(tls13, config.tls_ciphersuites.as_deref()).map_err(blame("tls-ciphersuites"))?,
        named_suites(tls12, config.tls_ciphers.as_deref()).map_err(blame("tls-ciphers"))?,
    ]
    .concat();
    Ok(Arc::new(provider))
}
