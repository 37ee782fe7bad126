//! The fields of an X.509 certificate of any version. rustls reads only version 3, and shows little of that.

use p521::pkcs8::der::asn1::{AnyRef, BitStringRef, GeneralizedTime, UtcTime};
use p521::pkcs8::der::{self, Decode, Encode, Reader, SliceReader, Tag, Tagged};
use rustls::CertificateError;
use rustls::pki_types::{SignatureVerificationAlgorithm, UnixTime};

const VERSION_TAG: u32 = 0;
const EXTENSIONS_TAG: u32 = 3;
const COMMON_NAME: &[u8] = &[0x55, 4, 3];
const ALTERNATIVE_NAMES: &[u8] = &[0x55, 29, 17];

pub type Algorithms<'a> = &'a [&'static dyn SignatureVerificationAlgorithm];

pub struct Certificate<'a> {
    /// Such a certificate has no extensions, and so no limits on its use.
    pub is_version_1: bool,
    pub issuer: &'a [u8],
    subject: AnyRef<'a>,
    key: AnyRef<'a>,
    validity: [u64; 2],
    extensions: Vec<AnyRef<'a>>,
    signed: AnyRef<'a>,
    signature_algorithm: &'a [u8],
    signature: &'a [u8],
}

impl<'a> Certificate<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, CertificateError> {
        Self::read(bytes).ok_or(CertificateError::BadEncoding)
    }

    fn read(bytes: &'a [u8]) -> Option<Self> {
        let [signed, algorithm, signature] = exactly(AnyRef::from_der(bytes).ok()?.value())?;
        let fields = parts(signed.value())?;
        let has_version = is_field(fields.first()?, VERSION_TAG);
        let [_serial, _algorithm, issuer, validity, subject, key, ref rest @ ..] =
            fields[has_version.into()..]
        else {
            return None;
        };
        let extensions = match rest.iter().find(|field| is_field(field, EXTENSIONS_TAG)) {
            Some(field) => parts(parts(field.value())?.first()?.value())?,
            None => Vec::new(),
        };
        let [from, until] = exactly(validity.value())?.map(unix_seconds);
        Some(Self {
            is_version_1: !has_version && rest.is_empty(),
            issuer: issuer.value(),
            subject,
            key,
            validity: [from.ok()?, until.ok()?],
            extensions,
            signed,
            signature_algorithm: algorithm.value(),
            signature: bits(signature)?,
        })
    }

    /// Its SubjectPublicKeyInfo.
    pub fn public_key(&self) -> Vec<u8> {
        self.key.to_der().unwrap_or_default()
    }

    pub fn common_name(&self) -> Option<&'a [u8]> {
        let attributes =
            parts(self.subject.value())?.into_iter().flat_map(|set| parts(set.value())).flatten();
        let mut pairs = attributes.filter_map(|attribute| exactly(attribute.value()));
        pairs.find(|[kind, _]| kind.value() == COMMON_NAME).map(|[_, name]| name.value())
    }

    pub fn has_alternative_names(&self) -> bool {
        let mut kinds =
            self.extensions.iter().filter_map(|extension| parts(extension.value())?.first().copied());
        kinds.any(|kind| kind.value() == ALTERNATIVE_NAMES)
    }

    pub fn check_dates(&self, now: UnixTime) -> Result<(), CertificateError> {
        match self.validity {
            [from, _] if now.as_secs() < from => Err(CertificateError::NotValidYet),
            [_, until] if now.as_secs() > until => Err(CertificateError::Expired),
            _ => Ok(()),
        }
    }

    /// `issuer_key` is the content of a SubjectPublicKeyInfo.
    pub fn is_signed_by(&self, issuer_key: &[u8], algorithms: Algorithms) -> bool {
        let mut named = algorithms.to_vec();
        named.retain(|algorithm| *algorithm.signature_alg_id() == *self.signature_algorithm);
        self.signed.to_der().is_ok_and(|signed| verifies(issuer_key, &named, &signed, self.signature))
    }

    /// Whether the holder of its key has signed `message`.
    pub fn has_signed(&self, message: &[u8], signature: &[u8], algorithms: Algorithms) -> bool {
        verifies(self.key.value(), algorithms, message, signature)
    }
}

fn verifies(key: &[u8], algorithms: Algorithms, message: &[u8], signature: &[u8]) -> bool {
    let Some((kind, Some(key))) = exactly(key).map(|[kind, key]| (kind.value(), bits(key))) else {
        return false;
    };
    let mut fitting = algorithms.iter().filter(|algorithm| *algorithm.public_key_alg_id() == *kind);
    fitting.any(|algorithm| algorithm.verify_signature(key, message, signature).is_ok())
}

/// The values that lie end to end in `content`.
fn parts(content: &[u8]) -> Option<Vec<AnyRef<'_>>> {
    let mut reader = SliceReader::new(content).ok()?;
    let mut parts = Vec::new();
    while !reader.is_finished() {
        parts.push(AnyRef::decode(&mut reader).ok()?);
    }
    Some(parts)
}

fn exactly<const N: usize>(content: &[u8]) -> Option<[AnyRef<'_>; N]> {
    parts(content)?.try_into().ok()
}

fn is_field(field: &AnyRef, number: u32) -> bool {
    field.tag().is_context_specific() && field.tag().number().value() == number
}

fn bits(field: AnyRef<'_>) -> Option<&[u8]> {
    field.decode_as::<BitStringRef>().ok()?.as_bytes()
}

fn unix_seconds(time: AnyRef) -> der::Result<u64> {
    Ok(match time.tag() {
        Tag::UtcTime => time.decode_as::<UtcTime>()?.to_unix_duration(),
        _ => time.decode_as::<GeneralizedTime>()?.to_unix_duration(),
    }
    .as_secs())
}
