//! ECDSA on the curve P-521, which ring lacks.

use std::sync::{Arc, LazyLock};

use p521::ecdsa::signature::Signer as _;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{self, Signature, VerifyingKey};
use p521::pkcs8::{DecodePrivateKey, EncodePublicKey};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm,
    SubjectPublicKeyInfoDer, alg_id,
};
use rustls::sign::{Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};
use sha2::{Digest, Sha256, Sha384, Sha512};

use super::certificate::Algorithms;

const SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP521_SHA512;
const SCALAR_BYTES: usize = 66;
const WITH_SHA512: Verifier = Verifier(alg_id::ECDSA_SHA512, |message| Sha512::digest(message).to_vec());
const VERIFIERS: Algorithms = &[
    &WITH_SHA512,
    &Verifier(alg_id::ECDSA_SHA384, |message| Sha384::digest(message).to_vec()),
    &Verifier(alg_id::ECDSA_SHA256, |message| Sha256::digest(message).to_vec()),
];

/// Those of ring, and these.
pub static ALL_ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> = LazyLock::new(|| {
    let stock = super::stock_provider().signature_verification_algorithms;
    WebPkiSupportedAlgorithms {
        all: [stock.all, VERIFIERS].concat().leak(),
        mapping: [stock.mapping, &[(SCHEME, &VERIFIERS[..1])]].concat().leak(),
    }
});

#[derive(Debug)]
struct Verifier(AlgorithmIdentifier, fn(&[u8]) -> Vec<u8>);

impl SignatureVerificationAlgorithm for Verifier {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        // A digest counts as a number, and the library takes none that is under half a scalar long.
        let digest = self.1(message);
        let digest = [vec![0; SCALAR_BYTES - 2 - digest.len()], digest].concat();
        let verify =
            || VerifyingKey::from_sec1_bytes(key)?.verify_prehash(&digest, &Signature::from_der(signature)?);
        verify().map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.0
    }
}

#[derive(Clone, Debug)]
struct Key(ecdsa::SigningKey);

/// None if the key is of another kind.
pub fn load_key(key: &PrivateKeyDer) -> Option<Arc<dyn SigningKey>> {
    let secret = match key {
        PrivateKeyDer::Sec1(key) => p521::SecretKey::from_sec1_der(key.secret_sec1_der()).ok()?,
        _ => p521::SecretKey::from_pkcs8_der(key.secret_der()).ok()?,
    };
    Some(Arc::new(Key(secret.into())))
}

impl SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&SCHEME).then(|| Box::new(self.clone()) as _)
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(p521::PublicKey::from(self.0.verifying_key()).to_public_key_der().ok()?.into_vec().into())
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let signature: Signature =
            self.0.try_sign(message).map_err(|error| rustls::Error::General(error.to_string()))?;
        Ok(signature.to_der().as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SCHEME
    }
}
