//! Whether to trust the certificate of a client or of another server.
//!
//! rustls's own checks decide, but for two kinds that it refuses outright and OpenSSL takes: an authority's own
//! certificate, as when one self-signed file serves for everything, and one of version 1, as `openssl x509 -req` makes.
//! And where rustls lets any trusted certificate vouch for others, here it has to be an authority's, and in date.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::verify_tls13_signature_with_raw_key;
use rustls::pki_types::{CertificateDer, ServerName, TrustAnchor, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme,
};

use super::certificate::{CLIENT_AUTH, Certificate, Purpose, SERVER_AUTH, Validity};
use super::p521::ALL_ALGORITHMS;

#[derive(Debug)]
pub struct Authorities {
    certificates: Vec<CertificateDer<'static>>,
    subjects: Vec<DistinguishedName>,
    /// Those that may vouch for others.
    issuers: Vec<(TrustAnchor<'static>, Validity)>,
}

impl Authorities {
    /// None if no certificate can be read.
    pub fn new(certificates: Vec<CertificateDer<'static>>) -> Option<Self> {
        let (mut all, mut issuers) = (RootCertStore::empty(), Vec::new());
        for bytes in &certificates {
            if all.add(bytes.clone()).is_ok()
                && let Ok(certificate) = Certificate::parse(bytes)
                && certificate.is_authority()
            {
                issuers.extend(all.roots.last().cloned().zip(Some(certificate.validity)));
            }
        }
        (!all.is_empty()).then(|| Self { certificates, subjects: all.subjects(), issuers })
    }

    /// `usual` is rustls's check.
    fn verify(
        &self,
        bytes: &CertificateDer,
        purpose: Purpose,
        now: UnixTime,
        usual: impl FnOnce(&Arc<RootCertStore>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let in_date = self.issuers.iter().filter(|(_, validity)| validity.check(now).is_ok());
        let roots = Arc::new(in_date.map(|(root, _)| root.clone()).collect());
        let Err(refusal) = usual(&roots) else { return Ok(()) };
        let (certificate, is_listed) = (Certificate::parse(bytes)?, self.certificates.contains(bytes));
        let has_issued = |root: &TrustAnchor| {
            *root.subject == *certificate.issuer
                && root.name_constraints.is_none()
                && certificate.is_signed_by(&root.subject_public_key_info, ALL_ALGORITHMS.all)
        };
        if !certificate.is_version_1 && !is_listed {
            Err(refusal)
        } else if !certificate.serves(purpose) {
            Err(CertificateError::InvalidPurpose.into())
        } else if (is_listed && certificate.is_self_issued()) || roots.roots.iter().any(has_issued) {
            Ok(certificate.validity.check(now)?)
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }
}

/// The methods that both of rustls's traits ask for.
macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            signer: &CertificateDer,
            signed: &DigitallySignedStruct,
        ) -> Verdict {
            verify_tls12(message, signer, signed)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            signer: &CertificateDer,
            signed: &DigitallySignedStruct,
        ) -> Verdict {
            verify_tls13(message, signer, signed)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            ALL_ALGORITHMS.supported_schemes()
        }
    };
}

/// As in Redis, the host that was dialled does not count: Sentinel points replicas at bare IP addresses.
#[derive(Debug)]
pub struct ServerVerifier {
    pub authorities: Authorities,
    /// The certificate has to have one of them, if there are any.
    pub names: Vec<ServerName<'static>>,
}

impl ServerCertVerifier for ServerVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        _host: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.authorities.verify(certificate, SERVER_AUTH, now, |roots| {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, ALL_ALGORITHMS.all)
        })?;
        check_names(certificate, &self.names).map(|()| ServerCertVerified::assertion())
    }

    signature_checks!();
}

fn check_names(certificate: &CertificateDer, names: &[ServerName]) -> Result<(), Error> {
    if names.is_empty() || names.iter().any(|name| has_name(certificate, name)) {
        Ok(())
    } else {
        Err(Error::General("the certificate has none of the names in tls-expected-peer-name".into()))
    }
}

fn has_name(bytes: &CertificateDer, name: &ServerName) -> bool {
    match Certificate::parse(bytes) {
        Ok(certificate) if !certificate.has_alternative_names() => {
            certificate.common_name().is_some_and(|own| own.eq_ignore_ascii_case(name.to_str().as_bytes()))
        }
        _ => ParsedCertificate::try_from(bytes).and_then(|parsed| verify_server_name(&parsed, name)).is_ok(),
    }
}

#[derive(Debug)]
pub struct ClientVerifier {
    pub authorities: Authorities,
    pub is_mandatory: bool,
    pub names: Vec<ServerName<'static>>,
}

impl ClientCertVerifier for ClientVerifier {
    fn client_auth_mandatory(&self) -> bool {
        self.is_mandatory
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.authorities.subjects
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.authorities.verify(certificate, CLIENT_AUTH, now, |roots| {
            let usual =
                WebPkiClientVerifier::builder_with_provider(roots.clone(), super::full_provider().into());
            let usual = usual.build().or(Err(CertificateError::UnknownIssuer))?;
            usual.verify_client_cert(certificate, intermediates, now).map(drop)
        })?;
        check_names(certificate, &self.names).map(|()| ClientCertVerified::assertion())
    }

    signature_checks!();
}

type Verdict = Result<HandshakeSignatureValid, Error>;

fn verify_tls12(message: &[u8], signer: &CertificateDer, signed: &DigitallySignedStruct) -> Verdict {
    // Here a scheme names only the hash, and leaves the curve to the key.
    let of_scheme = ALL_ALGORITHMS.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
    let kind = of_scheme.and_then(|(_, algorithms)| algorithms.first()).map(|first| first.signature_alg_id());
    let mut algorithms = ALL_ALGORITHMS.all.to_vec();
    algorithms.retain(|algorithm| Some(algorithm.signature_alg_id()) == kind);
    match Certificate::parse(signer)?.has_signed(message, signed.signature(), &algorithms) {
        true => Ok(HandshakeSignatureValid::assertion()),
        false => Err(CertificateError::BadSignature.into()),
    }
}

fn verify_tls13(message: &[u8], signer: &CertificateDer, signed: &DigitallySignedStruct) -> Verdict {
    let key = Certificate::parse(signer)?.public_key();
    verify_tls13_signature_with_raw_key(message, &key.into(), signed, &ALL_ALGORITHMS)
}
