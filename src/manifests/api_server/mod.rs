//! What a cluster does to an object: defaults before admission, allocations and status after it.

mod defaults;
mod quantity;
mod running;
mod schema;
mod shape;

pub(crate) use self::defaults::apply_defaults;
pub(crate) use self::running::{assume_running, name_stand_ins, trust_pins};

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use crate::manifests::{Side, Source, read};

    /// A cluster test holds `stored.json` against a real API server.
    #[test]
    fn defaults_are_the_api_servers() {
        let case = |name| std::fs::read(format!("{}/tests/cases/defaults/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let stored: Vec<Value> = serde_json::from_slice(&case("stored.json")).unwrap();
        let sources = [Source::new("sent.yaml", case("sent.yaml")).unwrap()];
        let sent = read(&sources, Side::New).unwrap();
        assert_eq!(sent.len(), stored.len());
        for (manifest, stored) in sent.iter().zip(stored) {
            assert_eq!(serde_json::from_str::<Value>(manifest.json()).unwrap()["spec"], stored, "{manifest}");
        }
    }
}
