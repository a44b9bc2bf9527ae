//! Names the keys and certificates that Kubernetes' own programs accept and rustls does not.
//!
//! rustls reports these as unparsable or badly signed, which sends the user looking for a damaged file. An
//! [`Unsupported`] says what to replace. It never quotes a key.

use std::error::Error;
use std::ops::RangeInclusive;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{AlertDescription, CertificateError};
use x509_parser::prelude::{X509Certificate, X509Version, parse_x509_certificate};
use x509_parser::public_key::PublicKey;

const SUPPORTED: &str = "RSA of 2048, 3072 or 4096 bits, ECDSA on P-256 or P-384, or Ed25519";
const RSA_BITS_TO_SIGN: [usize; 3] = [2048, 3072, 4096];
const RSA_BITS_TO_VERIFY: RangeInclusive<usize> = 2048..=8192;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unsupported {
    #[error("an encrypted private key is unsupported; decrypt it, as `openssl pkey` does")]
    Encrypted,
    #[error("an X.509 v1 certificate is unsupported; issue it again as v3, which any extension makes it")]
    Version1,
    #[error("{0} is unsupported; use {SUPPORTED}")]
    Key(String),
}

/// Why a PEM chain and its key cannot be used, if the reason is their kind.
pub(crate) fn unsupported_pair(chain: &[u8], key: &[u8]) -> Option<Unsupported> {
    let key_text = String::from_utf8_lossy(key);
    if key_text.contains("BEGIN ENCRYPTED PRIVATE KEY") || key_text.contains("Proc-Type: 4,ENCRYPTED") {
        return Some(Unsupported::Encrypted);
    }
    let leaf = CertificateDer::from_pem_slice(chain).ok()?;
    let (_, leaf) = parse_x509_certificate(&leaf).ok()?;
    let other_key = || {
        let loaded = rustls::crypto::ring::sign::any_supported_type(&PrivateKeyDer::from_pem_slice(key).ok()?);
        loaded.is_err().then(|| Unsupported::Key("the private key's type or encoding".into()))
    };
    unsupported_key(&leaf, |bits| RSA_BITS_TO_SIGN.contains(&bits))
        .or_else(|| (leaf.version() == X509Version::V1).then_some(Unsupported::Version1))
        .or_else(other_key)
}

/// Why none of these DER certificates can vouch for a peer, if the reason is their keys. One usable CA is enough.
pub(crate) fn unsupported_authorities(authorities: &[impl AsRef<[u8]>]) -> Option<Unsupported> {
    let each = authorities.iter().map(|der| {
        let (_, authority) = parse_x509_certificate(der.as_ref()).ok()?;
        unsupported_key(&authority, |bits| RSA_BITS_TO_VERIFY.contains(&bits))
    });
    each.collect::<Option<Vec<_>>>()?.into_iter().next()
}

/// Advice for a failed handshake that a server's unsupported key would cause. The handshake does not show the key.
pub(crate) fn handshake_advice(mut cause: &(dyn Error + 'static)) -> Option<String> {
    while let Some(wrapper) = cause.downcast_ref::<std::io::Error>() {
        cause = wrapper.get_ref()?;
    }
    let fits = matches!(
        cause.downcast_ref()?,
        rustls::Error::AlertReceived(AlertDescription::HandshakeFailure)
            | rustls::Error::InvalidCertificate(
                CertificateError::UnsupportedSignatureAlgorithmContext { .. }
                    | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. }
                    | CertificateError::BadSignature
            )
    );
    let other_causes = "its certificate may be from another CA, or have an unsupported key or signature";
    fits.then(|| format!("{other_causes}; rollguard supports {SUPPORTED}"))
}

fn unsupported_key(certificate: &X509Certificate<'_>, is_rsa_size: impl Fn(usize) -> bool) -> Option<Unsupported> {
    let key = certificate.public_key();
    let curve = key.algorithm.parameters.as_ref().and_then(|parameters| parameters.as_oid().ok());
    let curve = curve.map(|curve| curve.to_id_string());
    let name = match (key.algorithm.algorithm.to_id_string().as_str(), curve.as_deref()) {
        ("1.2.840.113549.1.1.1", _) => {
            let Ok(PublicKey::RSA(rsa)) = key.parsed() else { return None };
            let bits = rsa.modulus.iter().skip_while(|byte| **byte == 0).count() * 8;
            (!is_rsa_size(bits)).then(|| format!("an RSA key of {bits} bits"))?
        }
        // These are P-256, P-384 and Ed25519.
        ("1.2.840.10045.2.1", Some("1.2.840.10045.3.1.7" | "1.3.132.0.34")) | ("1.3.101.112", _) => return None,
        ("1.2.840.10045.2.1", Some("1.3.132.0.35")) => "an ECDSA key on P-521".into(),
        ("1.2.840.10045.2.1", Some("1.3.132.0.33")) => "an ECDSA key on P-224".into(),
        ("1.2.840.10045.2.1", Some(curve)) => format!("an ECDSA key on the curve {curve}"),
        ("1.2.840.10045.2.1", None) => "an ECDSA key with explicit curve parameters".into(),
        ("1.3.101.113", _) => "an Ed448 key".into(),
        (algorithm, _) => format!("a key of the algorithm {algorithm}"),
    };
    Some(Unsupported::Key(name))
}
