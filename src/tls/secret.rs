//! The keyring as a Secret's data. Later releases must open what this writes: see `certs/README.md`.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;

use super::issue::Pair;
use super::rotation::Keyring;

pub(super) type Data = BTreeMap<String, ByteString>;

const FORMAT: &[u8] = b"1";

pub(super) enum Stored {
    Keyring(Box<Keyring>),
    /// Empty, or ours and damaged: free to overwrite.
    Nothing,
    /// Someone else's, or a later release's: never overwritten.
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

/// Keys that this release does not know are left as they are.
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
    use time::{Duration, OffsetDateTime};

    use super::*;
    use crate::tls::issue;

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
