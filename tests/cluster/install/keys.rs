//! The managed certificates, as seen from outside.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::{HOME, replicas};
use crate::harness::Namespace;

const REGISTRATIONS: &str = "mutatingwebhookconfigurations,validatingwebhookconfigurations";

fn decode(value: &Value) -> String {
    let bytes = BASE64_STANDARD.decode(value.as_str().unwrap_or_default());
    String::from_utf8(bytes.unwrap()).unwrap()
}

/// One entry of the Secret; empty if either is missing.
pub(super) fn stored(home: &Namespace, key: &str) -> String {
    let secrets = home.list("secrets --field-selector metadata.name=rollguard-keys");
    let secret = secrets.first().unwrap_or(&Value::Null);
    decode(&secret["data"][key])
}

/// Whether all the webhooks trust the Secret's CA and no other.
pub(super) fn only_the_stored_ca_is_trusted(home: &Namespace) -> bool {
    let ca = stored(home, "ca.crt");
    let registrations = home.list(REGISTRATIONS);
    let bundles: Vec<_> = registrations
        .iter()
        .flat_map(|registration| registration["webhooks"].as_array().unwrap())
        .map(|webhook| decode(&webhook["clientConfig"]["caBundle"]))
        .collect();
    ca.matches("BEGIN CERTIFICATE").count() == 1 && bundles == [ca.as_str(); 10]
}

/// Whether both replicas show the Secret's certificate, and curl can verify it by the Secret's CA.
pub(super) fn both_replicas_serve_the_stored_leaf(home: &Namespace) -> bool {
    let (ca, leaf) = (stored(home, "ca.crt"), stored(home, "tls.crt"));
    std::fs::write(home.cluster.dir().join("stored-ca.crt"), ca).unwrap();
    let host = format!("rollguard.{HOME}.svc:10250");
    let serves = |pod: &&Value| {
        let address = pod["status"]["podIP"].as_str().unwrap();
        let curl = home.cluster.command("curl").words(&format!(
            "--silent --max-time 10 --cacert stored-ca.crt --write-out %{{certs}}
             --resolve {host}:{address} https://{host}/"
        ));
        curl.run().stdout.contains(leaf.trim())
    };
    !leaf.is_empty() && replicas(home).iter().filter(serves).count() == 2
}

pub(super) fn wipe_ca_bundles(home: &Namespace) {
    for kind in REGISTRATIONS.split(',') {
        let patch = r#"[{"op":"remove","path":"/webhooks/0/clientConfig/caBundle"}]"#;
        home.kubectl(&format!("patch {kind} rollguard --type json -p {patch}")).ok();
    }
}
