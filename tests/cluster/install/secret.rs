//! The managed Secret's harder days. Replicas are local processes here, so that they start at the same moment.

use serde_json::json;

use super::keys::{only_the_stored_ca_is_trusted, stored};
use super::{HOME, chart, home};
use crate::harness::{Helm, Setup, eventually};

#[test]
fn replicas_share_one_ca_rotate_it_when_due_and_spare_a_foreign_secret() {
    let Some(cluster) = Setup::control_plane().start() else {
        return;
    };
    let home = home(&cluster);
    chart(&cluster, Helm::V3, "install").ok();
    cluster.kubectl(&format!("config set-context --current --namespace {HOME}")).ok();
    let serve = || {
        cluster.rollguard(
            "serve --kubeconfig kubeconfig --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0
             --tls-secret rollguard-keys --cert-lifetime 30s --ca-lifetime 30s --ca-overlap 2s",
        )
    };

    home.kubectl("create secret generic rollguard-keys --from-literal tls.key=theirs").ok();
    serve().fails(&["Secret/rollguard-keys", "did not write it"]);
    assert_eq!(stored(&home, "tls.key"), "theirs");
    home.kubectl("delete secret rollguard-keys").ok();

    let mut replicas = [(); 3].map(|()| serve().spawn());
    let await_a_ca_other_than = |earlier: &str| {
        eventually("a new CA to be the only trusted one", || {
            stored(&home, "ca.crt") != earlier && only_the_stored_ca_is_trusted(&home)
        });
        stored(&home, "ca.crt")
    };
    let first = await_a_ca_other_than("");
    let second = await_a_ca_other_than(&first);

    let damage = json!({"stringData": {"ca.key": "damaged", "note": "kept"}});
    home.patch("secret/rollguard-keys", damage).ok();
    await_a_ca_other_than(&second);
    assert!(stored(&home, "ca.key").contains("PRIVATE KEY"));
    assert_eq!(stored(&home, "note"), "kept");
    assert!(!replicas.iter_mut().any(|replica| replica.has_ended()));
}
