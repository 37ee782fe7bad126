//! The fields of an X.509 certificate of any version. rustls reads only version 3, and shows little of that.

use p521::pkcs8::der::asn1::{AnyRef, BitStringRef, GeneralizedTime, UtcTime};
use p521::pkcs8::der::{self, Decode, Encode, Reader, SliceReader, Tag, Tagged};
use rustls::CertificateError;
use rustls::pki_types::{SignatureVerificationAlgorithm, UnixTime};

const VERSION_TAG: u32 = 0;
const EXTENSIONS_TAG: u32 = 3;
const COMMON_NAME: &[u8] = &[0x55, 4, 3];
const KEY_USAGE: &[u8] = &[0x55, 29, 15];
const ALTERNATIVE_NAMES: &[u8] = &[0x55, 29, 17];
const BASIC_CONSTRAINTS: &[u8] = &[0x55, 29, 19];
const PURPOSES: &[u8] = &[0x55, 29, 37];
/// The bit `keyCertSign`, in the first byte of a key's usage.
const SIGNS_CERTIFICATES: u8 = 4;

/// An extended key usage.
pub type Purpose = &'static [u8];
pub const SERVER_AUTH: Purpose = &[0x2b, 6, 1, 5, 5, 7, 3, 1];
pub const CLIENT_AUTH: Purpose = &[0x2b, 6, 1, 5, 5, 7, 3, 2];

pub type Algorithms<'a> = &'a [&'static dyn SignatureVerificationAlgorithm];

pub struct Certificate<'a> {
    /// Such a certificate has no extensions, and so no limits on its use.
    pub is_version_1: bool,
    pub issuer: &'a [u8],
    subject: AnyRef<'a>,
    key: AnyRef<'a>,
    pub validity: Validity,
    extensions: Vec<AnyRef<'a>>,
    signed: AnyRef<'a>,
    signature_algorithm: &'a [u8],
    signature: &'a [u8],
}

/// The first and the last Unix second.
#[derive(Debug)]
pub struct Validity(u64, u64);

impl Validity {
    pub fn check(&self, now: UnixTime) -> Result<(), CertificateError> {
        match *self {
            Self(from, _) if now.as_secs() < from => Err(CertificateError::NotValidYet),
            Self(_, until) if now.as_secs() > until => Err(CertificateError::Expired),
            _ => Ok(()),
        }
    }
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
            // Some tools begin it in the year 1.
            validity: Validity(from.unwrap_or(0), until.ok()?),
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
        self.extension(ALTERNATIVE_NAMES).is_some()
    }

    pub fn is_self_issued(&self) -> bool {
        self.issuer == self.subject.value()
    }

    /// Whether it may vouch for other certificates, by OpenSSL's rules for a root.
    pub fn is_authority(&self) -> bool {
        let may_sign = self
            .extension(KEY_USAGE)
            .map(|bits| matches!(bits, [_, first, ..] if first & SIGNS_CERTIFICATES != 0));
        let is_true = |field: &AnyRef| field.tag() == Tag::Boolean && field.value() != [0];
        match self.extension(BASIC_CONSTRAINTS) {
            Some(limits) => may_sign != Some(false) && parts(limits).iter().flatten().any(is_true),
            None => may_sign.unwrap_or(self.is_version_1 && self.is_self_issued()),
        }
    }

    pub fn serves(&self, purpose: Purpose) -> bool {
        self.extension(PURPOSES).is_none_or(|all| parts(all).iter().flatten().any(|it| it.value() == purpose))
    }

    /// The content of an extension's value, which is empty if that is malformed.
    fn extension(&self, kind: &[u8]) -> Option<&'a [u8]> {
        self.extensions.iter().find_map(|extension| match parts(extension.value())?[..] {
            [own, .., wrapped] if own.value() == kind => {
                Some(AnyRef::from_der(wrapped.value()).map_or(&[][..], AnyRef::value))
            }
            _ => None,
        })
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
