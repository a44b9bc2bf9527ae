//! The keyring as a Secret's data. Later rollguard releases must be able to read what this writes: see
//! `certs/README.md`.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;

use super::issue::Pair;
use super::rotation::Keyring;
use crate::keys::{self, Unsupported};

pub(super) type Data = BTreeMap<String, ByteString>;

const FORMAT: &[u8] = b"1";

pub(super) enum Stored {
    Keyring(Box<Keyring>),
    /// The Secret is empty, or is rollguard's and damaged. It may be overwritten.
    Nothing,
    /// The Secret is someone else's, or a later rollguard release wrote it. It is never overwritten.
    Foreign,
}

pub(super) fn read(data: &Data) -> Stored {
    match data.get("format") {
        Some(format) if format.0 == FORMAT => {
            keyring(data).map_or(Stored::Nothing, |found| Stored::Keyring(Box::new(found)))
        }
        None if data.values().all(|value| value.0.is_empty()) => Stored::Nothing,
        _ => Stored::Foreign,
    }
}

/// What is unsupported about a pair that someone else put into the Secret.
pub(super) fn unsupported(data: &Data) -> Option<Unsupported> {
    ["tls", "ca"].into_iter().find_map(|stem| {
        keys::unsupported_pair(&data.get(&format!("{stem}.crt"))?.0, &data.get(&format!("{stem}.key"))?.0)
    })
}

fn keyring(data: &Data) -> Option<Keyring> {
    let text = |key: &str| String::from_utf8(data.get(key)?.0.clone()).ok();
    let pair = |stem: &str| Pair::parse(text(&format!("{stem}.crt"))?, text(&format!("{stem}.key"))?).ok();
    Some(Keyring {
        leaf: pair("tls")?,
        ca: pair("ca")?,
        next_ca: pair("next-ca"),
        previous_ca: text("previous-ca.crt"),
    })
}

/// Writes `keyring` into `data`. Keys that this version of rollguard does not know are left as they are.
pub(super) fn write(keyring: &Keyring, data: &mut Data) {
    let next = keyring.next_ca.as_ref();
    data.insert("format".into(), ByteString(FORMAT.into()));
    for (key, value) in [
        ("tls.crt", Some(&keyring.leaf.cert)),
        ("tls.key", Some(&keyring.leaf.key)),
        ("ca.crt", Some(&keyring.ca.cert)),
        ("ca.key", Some(&keyring.ca.key)),
        ("next-ca.crt", next.map(|next| &next.cert)),
        ("next-ca.key", next.map(|next| &next.key)),
        ("previous-ca.crt", keyring.previous_ca.as_ref()),
    ] {
        match value {
            Some(pem) => data.insert(key.into(), ByteString(pem.clone().into())),
            None => data.remove(key),
        };
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use k8s_openapi::api::core::v1::Secret;
    use rcgen::{KeyPair, PublicKeyData};
    use time::{Duration, OffsetDateTime};

    use super::*;
    use crate::tls::issue;
    use crate::tls::rotation::{Rotation, Schedule, Step};

    fn data(entries: &[(&str, &str)]) -> Data {
        let entry = |&(key, value): &(&str, &str)| (key.into(), ByteString(value.into()));
        entries.iter().map(entry).collect()
    }

    fn pair() -> Pair {
        issue::ca(OffsetDateTime::now_utc(), Duration::DAY).unwrap()
    }

    #[test]
    fn format_1_opens_and_is_written_back_the_same() {
        let [leaf, ca, next, previous] = [pair(), pair(), pair(), pair()];
        let stored = data(&[
            ("format", "1"),
            ("tls.crt", &leaf.cert),
            ("tls.key", &leaf.key),
            ("ca.crt", &ca.cert),
            ("ca.key", &ca.key),
            ("next-ca.crt", &next.cert),
            ("next-ca.key", &next.key),
            ("previous-ca.crt", &previous.cert),
            ("added-later", "kept"),
        ]);
        let Stored::Keyring(keyring) = read(&stored) else {
            panic!("format 1 did not open");
        };
        assert!(keyring.leaf == leaf);
        assert_eq!(keyring.bundle(), previous.cert + &ca.cert + &next.cert);
        let mut written = data(&[("added-later", "kept")]);
        write(&keyring, &mut written);
        assert!(written == stored);
    }

    /// A golden Secret has no private keys. This gives each certificate the public half of a new key, and changes
    /// nothing else in it.
    fn with_new_keys(mut data: Data) -> Data {
        for stem in ["tls", "ca", "next-ca"] {
            let Some(certificate) = data.get_mut(&format!("{stem}.crt")) else { continue };
            let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
            let (_, pem) = x509_parser::pem::parse_x509_pem(&certificate.0).unwrap();
            let (mut der, released) = (pem.contents.clone(), pem.parse_x509().unwrap().public_key().raw.to_vec());
            let at = der.windows(released.len()).position(|window| window == released).unwrap();
            der[at..at + released.len()].copy_from_slice(&key.subject_public_key_info());
            certificate.0 =
                format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", STANDARD.encode(der)).into();
            data.insert(format!("{stem}.key"), ByteString(key.serialize_pem().into()));
        }
        data
    }

    #[test]
    fn a_released_secret_opens_and_its_rotation_goes_on() {
        let schedule = Schedule { leaf: Duration::days(90), ca: Duration::days(730), overlap: Duration::minutes(5) };
        for (file, next_step) in [
            ("secret-at-rest", None),
            ("secret-next-ca", Some(Step::SwitchCa)),
            ("secret-previous-ca", Some(Step::DropPreviousCa)),
            ("secret", Some(Step::SwitchCa)),
        ] {
            let path = format!("{}/tests/released/1/{file}.json", env!("CARGO_MANIFEST_DIR"));
            let secret: Secret = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
            let stored = with_new_keys(secret.data.unwrap());
            let Stored::Keyring(keyring) = read(&stored) else { panic!("{file} did not open") };
            let mut written = Data::new();
            write(&keyring, &mut written);
            assert!(written == stored, "{file}");

            let rotation = Rotation { name: keyring.leaf.names[0].clone(), schedule };
            assert_eq!(rotation.next_step(&keyring, keyring.leaf.issued, schedule.overlap), next_step, "{file}");
        }
    }

    #[test]
    fn an_unsupported_key_is_named() {
        let own = pair();
        assert_eq!(unsupported(&data(&[("tls.crt", &own.cert), ("tls.key", &own.key)])), None);
        let encrypted = own.key.replace("PRIVATE", "ENCRYPTED PRIVATE");
        assert_eq!(unsupported(&data(&[("ca.crt", &own.cert), ("ca.key", &encrypted)])), Some(Unsupported::Encrypted));
    }

    #[test]
    fn only_an_empty_or_damaged_secret_may_be_overwritten() {
        let (one, other) = (pair(), pair());
        let mismatched = data(&[
            ("format", "1"),
            ("tls.crt", &one.cert),
            ("tls.key", &other.key),
            ("ca.crt", &one.cert),
            ("ca.key", &one.key),
        ]);
        for free in [data(&[]), data(&[("tls.crt", "")]), mismatched] {
            assert!(matches!(read(&free), Stored::Nothing));
        }
        for foreign in [data(&[("format", "2")]), data(&[("tls.crt", &one.cert)])] {
            assert!(matches!(read(&foreign), Stored::Foreign));
        }
    }
}
