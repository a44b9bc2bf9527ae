//! A cluster's throw-away keys.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

use super::sandbox::Sandbox;

/// One certificate serves for the API server and for rollguard.
const NAMES: [&str; 5] =
    ["127.0.0.1", "10.77.0.1", "10.96.0.1", "kubernetes.default.svc", "rollguard-under-test.default.svc"];

/// Writes the keys and an administrator's kubeconfig, and returns the CA as a `caBundle`.
pub(super) fn write(sandbox: &Sandbox, api_port: u16) -> String {
    let new_key = || KeyPair::generate().unwrap();

    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "test CA");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let ca = CertifiedIssuer::self_signed(params, new_key()).unwrap();
    let ca_bundle = BASE64_STANDARD.encode(ca.pem());
    sandbox.write("ca.crt", &ca.pem());

    let key = new_key();
    let params = CertificateParams::new(NAMES.map(String::from)).unwrap();
    sandbox.write("tls.crt", &params.signed_by(&key, &ca).unwrap().pem());
    sandbox.write("tls.key", &key.serialize_pem());

    let key = new_key();
    sandbox.write("service-account.key", &key.serialize_pem());
    sandbox.write("service-account.pub", &key.public_key_pem());

    let token = BASE64_URL_SAFE_NO_PAD.encode(new_key().public_key_raw());
    sandbox.write("tokens.csv", &format!("{token},admin,admin,system:masters\n"));
    sandbox.write("curl.conf", &format!("cacert = ca.crt\noauth2-bearer = {token}\n"));
    let server = format!("https://127.0.0.1:{api_port}");
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority-data": ca_bundle}}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin", "namespace": "default"}}],
    });
    sandbox.write("kubeconfig", &kubeconfig.to_string());
    ca_bundle
}
