//! Making certificates, and reading back what rotation needs of them.

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PublicKeyData,
};
use time::{Duration, OffsetDateTime};
use x509_parser::extensions::GeneralName;

/// Validity starts this early, for an API server whose clock is behind ours.
const BACKDATE: Duration = Duration::HOUR;

/// A certificate and its private key, as PEM. It has no `Debug`, so that no key reaches a log.
#[derive(Clone, PartialEq)]
pub(super) struct Pair {
    pub cert: String,
    pub key: String,
    pub issued: OffsetDateTime,
    pub expires: OffsetDateTime,
    pub names: Vec<String>,
}

impl Pair {
    /// Fails unless the key belongs to the certificate.
    pub fn parse(cert: String, key: String) -> Result<Self, rcgen::Error> {
        let unreadable = || rcgen::Error::CouldNotParseCertificate;
        let (_, pem) = x509_parser::pem::parse_x509_pem(cert.as_bytes()).map_err(|_| unreadable())?;
        let x509 = pem.parse_x509().map_err(|_| unreadable())?;
        if KeyPair::from_pem(&key)?.subject_public_key_info() != x509.public_key().raw {
            return Err(rcgen::Error::CouldNotParseKeyPair);
        }
        let alternatives = x509.subject_alternative_name().ok().flatten();
        let names =
            alternatives.iter().flat_map(|extension| &extension.value.general_names).filter_map(|name| match name {
                GeneralName::DNSName(name) => Some(name.to_string()),
                _ => None,
            });
        let validity = x509.validity();
        Ok(Self {
            issued: validity.not_before.to_datetime().saturating_add(BACKDATE),
            expires: validity.not_after.to_datetime(),
            names: names.collect(),
            cert,
            key,
        })
    }

    /// Whether two thirds of the certificate's own life have passed. The lifetime flags play no part, so replicas with
    /// different flags agree on when to renew.
    pub fn is_due(&self, now: OffsetDateTime) -> bool {
        (self.expires - now) * 3 <= self.expires - self.issued
    }
}

pub(super) fn ca(now: OffsetDateTime, lifetime: Duration) -> Result<Pair, rcgen::Error> {
    let mut params = params("rollguard CA", Vec::new(), now, now + lifetime)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    self_signed(&params)
}

/// A serving certificate for `name`. It never outlives `ca`, so its expiry is the whole chain's.
pub(super) fn leaf(ca: &Pair, name: &str, now: OffsetDateTime, lifetime: Duration) -> Result<Pair, rcgen::Error> {
    let expires = ca.expires.min(now + lifetime);
    let mut params = params("rollguard", vec![name.to_owned()], now, expires)?;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    // Two CAs with the same name are trusted during a rotation, and this extension says which one signed.
    params.use_authority_key_identifier_extension = true;
    let issuer = Issuer::from_ca_cert_pem(&ca.cert, KeyPair::from_pem(&ca.key)?)?;
    let key = KeyPair::generate()?;
    Pair::parse(params.signed_by(&key, &issuer)?.pem(), key.serialize_pem())
}

pub(super) fn for_loopback(now: OffsetDateTime) -> Result<Pair, rcgen::Error> {
    let names = ["localhost", "127.0.0.1", "::1"].map(String::from).into();
    self_signed(&params("rollguard", names, now, now + Duration::days(365))?)
}

fn params(
    common_name: &str,
    names: Vec<String>,
    now: OffsetDateTime,
    expires: OffsetDateTime,
) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = now - BACKDATE;
    params.not_after = expires;
    Ok(params)
}

fn self_signed(params: &CertificateParams) -> Result<Pair, rcgen::Error> {
    let key = KeyPair::generate()?;
    Pair::parse(params.self_signed(&key)?.pem(), key.serialize_pem())
}
