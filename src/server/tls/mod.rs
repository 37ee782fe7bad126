//! Builds rustls's configurations from Redis's `tls-*` settings.

mod certificate;
mod p521;
mod sessions;
mod suites;
mod verifier;

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use certificate::Certificate;
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ServerConfig, SupportedProtocolVersion};
use suites::named_suites;
use verifier::{Authorities, ClientVerifier, ServerVerifier};

use crate::config::{Config, TlsAuthClients};
use crate::text::without_bom;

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

/// What the settings come to, for those uses of TLS that are on.
pub struct Configs {
    pub accepting: Option<Arc<ServerConfig>>,
    pub migrating: Option<Arc<ClientConfig>>,
}

impl Configs {
    pub fn new(config: &Config) -> Result<Self, Error> {
        expected_names(config)?;
        // A replica reads its files as it dials, which is too late to refuse them.
        config.tls_replication.then(|| client_config(config)).transpose()?;
        Ok(Self {
            accepting: (config.tls_port != 0)
                .then(|| server_config(config, client_verifier(config)?))
                .transpose()?,
            migrating: config.tls_cluster.then(|| client_config(config)).transpose()?,
        })
    }
}

/// The common name in the certificate that the peer has shown.
pub fn peer_name(connection: &rustls::Connection) -> Option<&[u8]> {
    Certificate::parse(connection.peer_certificates()?.first()?).ok()?.common_name()
}

/// Whatever clients may do, a node has to show a certificate, with an expected name: nothing else guards the bus.
pub fn bus_config(config: &Config) -> Result<Arc<ServerConfig>, Error> {
    let (authorities, names) = (authorities(config)?, expected_names(config)?);
    server_config(config, Arc::new(ClientVerifier { authorities, is_mandatory: true, names }))
}

fn server_config(config: &Config, verifier: Arc<dyn ClientCertVerifier>) -> Result<Arc<ServerConfig>, Error> {
    let identity = server_identity(config)?;
    let mut tls = ServerConfig::builder_with_provider(provider(config)?)
        .with_protocol_versions(&versions(config)?)
        .map_err(blame("tls-protocols"))?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(identity);
    tls.ignore_client_order = config.tls_prefer_server_ciphers;
    tls.session_storage = sessions::storage(config);
    Ok(Arc::new(tls))
}

/// For a link to another server: a primary, a node of the cluster, or the target of MIGRATE.
pub fn client_config(config: &Config) -> Result<Arc<ClientConfig>, Error> {
    let verifier = ServerVerifier { authorities: authorities(config)?, names: expected_names(config)? };
    let builder = ClientConfig::builder_with_provider(provider(config)?)
        .with_protocol_versions(&versions(config)?)
        .map_err(blame("tls-protocols"))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let identity = match (&config.tls_client_cert_file, &config.tls_cert_file) {
        (None, None) => return Ok(Arc::new(builder.with_no_client_auth())),
        (None, Some(_)) => server_identity(config)?,
        (chain, _) => {
            identity(("tls-client-cert-file", chain), ("tls-client-key-file", &config.tls_client_key_file))?
        }
    };
    Ok(Arc::new(builder.with_client_cert_resolver(identity)))
}

fn expected_names(config: &Config) -> Result<Vec<ServerName<'static>>, Error> {
    let Some(text) = &config.tls_expected_peer_name else { return Ok(Vec::new()) };
    let names: Result<Vec<_>, _> = text.split_whitespace().map(|name| name.to_owned().try_into()).collect();
    let names = names.ok().filter(|names| !names.is_empty());
    names.ok_or("it takes host names or IP addresses").map_err(blame("tls-expected-peer-name"))
}

type Identity = Arc<SingleCertAndKey>;
/// A setting's name and the path that it holds.
type FileSetting<'a> = (&'static str, &'a Option<PathBuf>);

fn server_identity(config: &Config) -> Result<Identity, Error> {
    identity(("tls-cert-file", &config.tls_cert_file), ("tls-key-file", &config.tls_key_file))
}

fn identity(chain: FileSetting, key: FileSetting) -> Result<Identity, Error> {
    let [chain_path, key_path] = [chain, key]
        .map(|(setting, path)| path.as_deref().ok_or("TLS needs this file").map_err(blame(setting)));
    let (chain_path, key_path) = (chain_path?, key_path?);
    let private_key =
        PrivateKeyDer::from_pem_slice(&read(key.0, key_path)?).map_err(blame_file(key.0, key_path))?;
    let signer = (stock_provider().key_provider.load_private_key(private_key.clone_key()))
        .or_else(|error| p521::load_key(&private_key).ok_or(error))
        .map_err(blame_file(key.0, key_path))?;
    let certificates = certificates(chain.0, chain_path)?;
    let public_key =
        Certificate::parse(&certificates[0]).map_err(blame_file(chain.0, chain_path))?.public_key();
    if signer.public_key().is_some_and(|own| *own != *public_key) {
        return Err(blame_file(key.0, key_path)(format!(
            "it is not the key of the certificate in {}",
            chain.0
        )));
    }
    Ok(Arc::new(CertifiedKey::new(certificates, signer).into()))
}

/// A byte order mark would hide the file's first item.
fn read(setting: &'static str, path: &Path) -> Result<Vec<u8>, Error> {
    let text = fs::read(path).map_err(blame_file(setting, path))?;
    Ok(without_bom(&text).into())
}

fn certificates(setting: &'static str, path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(setting, path)?).collect();
    let found = found.map_err(blame_file(setting, path))?;
    if found.is_empty() { Err(blame_file(setting, path)("it holds no PEM certificate")) } else { Ok(found) }
}

fn authorities(config: &Config) -> Result<Authorities, Error> {
    let mut all = Vec::new();
    if let Some(path) = &config.tls_ca_cert_file {
        all.extend(certificates("tls-ca-cert-file", path)?);
    }
    if let Some(folder) = &config.tls_ca_cert_dir {
        for entry in fs::read_dir(folder).map_err(blame_file("tls-ca-cert-dir", folder))?.flatten() {
            // Such a folder holds other files too.
            all.extend(certificates("tls-ca-cert-dir", &entry.path()).unwrap_or_default());
        }
    }
    let complaint = "tls-auth-clients, tls-replication and tls-cluster need an authority";
    Authorities::new(all).ok_or(complaint).map_err(blame("tls-ca-cert-file"))
}

fn client_verifier(config: &Config) -> Result<Arc<dyn ClientCertVerifier>, Error> {
    Ok(match config.tls_auth_clients {
        TlsAuthClients::No => WebPkiClientVerifier::no_client_auth(),
        wanted => {
            let is_mandatory = wanted == TlsAuthClients::Yes;
            Arc::new(ClientVerifier { authorities: authorities(config)?, is_mandatory, names: Vec::new() })
        }
    })
}

fn versions(config: &Config) -> Result<Vec<&'static SupportedProtocolVersion>, Error> {
    let version = |name: &str| match name.to_ascii_lowercase().as_str() {
        "tlsv1.2" => Ok(&TLS12),
        "tlsv1.3" => Ok(&TLS13),
        _ => Err(blame("tls-protocols")(format!("{name:?} is neither TLSv1.2 nor TLSv1.3"))),
    };
    config.tls_protocols.as_deref().unwrap_or("TLSv1.2 TLSv1.3").split_whitespace().map(version).collect()
}

fn stock_provider() -> CryptoProvider {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
    crypto::ring::default_provider()
}

fn full_provider() -> CryptoProvider {
    CryptoProvider { signature_verification_algorithms: *p521::ALL_ALGORITHMS, ..stock_provider() }
}

fn provider(config: &Config) -> Result<Arc<CryptoProvider>, Error> {
    let mut provider = full_provider();
    let (tls13, tls12) = provider.cipher_suites.iter().partition(|suite| suite.tls13().is_some());
    provider.cipher_suites = [
        named_suites(tls13, config.tls_ciphersuites.as_deref()).map_err(blame("tls-ciphersuites"))?,
        named_suites(tls12, config.tls_ciphers.as_deref()).map_err(blame("tls-ciphers"))?,
    ]
    .concat();
    Ok(Arc::new(provider))
}
