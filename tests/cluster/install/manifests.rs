//! The other ways in: plain manifests, and Helm 3 with the user's own certificate.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::shop::Shop;
use super::{LogsOnFailure, canary, chart, home, logs};
use crate::harness::{Helm, Namespace, ROLLGUARD_IMAGE, Setup, assert_mentions, eventually, repo_path};

#[test]
fn plain_manifests_work_and_so_does_a_certificate_of_ones_own() {
    let Some(cluster) = Setup::node().start() else {
        return;
    };
    let (home, shop) = (home(&cluster), Shop::prepare(&cluster));
    let _logs = LogsOnFailure(&home);
    let (name, tag) = ROLLGUARD_IMAGE.split_once(':').unwrap();
    let overlay = json!({
        "resources": ["../deploy"],
        "images": [{"name": "rollguard", "newName": name, "newTag": tag}],
    });
    symlink(repo_path("deploy"), cluster.dir().join("deploy")).unwrap();
    fs::create_dir(cluster.dir().join("mine")).unwrap();
    let kustomization = cluster.dir().join("mine/kustomization.yaml");
    fs::write(kustomization, overlay.to_string()).unwrap();

    cluster.kubectl("apply -k mine").ok().silent();
    home.kubectl("rollout status deployment/rollguard").ok();
    shop.see_repair_denial_injection_and_hold();
    shop.see_leader_probes_and_label();
    assert!(!logs(&home).contains("is forbidden"));

    cluster.kubectl("delete -k mine -l app.kubernetes.io/component=webhook").ok();
    cluster.rollguard("release --all -A").ok();
    assert!(!shop.is_held("web"));
    assert!(shop.0.exists("upgradeorder/shop"));

    install_on_the_host_network_with_own_files(&home, &shop);
    one_value_starts_a_trial_without_a_restart(&home, &shop);
}

fn install_on_the_host_network_with_own_files(home: &Namespace, shop: &Shop) {
    let cluster = &home.cluster;
    let dev_cert = cluster.command(repo_path("certs/dev-cert"));
    dev_cert.words("mine rollguard.rollguard-system.svc").ok();
    home.kubectl("create secret tls my-tls --cert mine/tls.crt --key mine/tls.key").ok();
    home.kubectl("label namespace rollguard-system pod-security.kubernetes.io/enforce-").ok();
    eventually("the old pods to end", || home.list("pods").is_empty());
    chart(cluster, Helm::V3, "install")
        .words(
            "--set certificates.source=secret,certificates.secretName=my-tls
             --set-file certificates.caBundle=mine/ca.crt --set policy.rules.selector=off
             --set installCRDs=false,hostNetwork=true,ports.webhook=9443,replicas=1,leaderLabels=false",
        )
        .ok();
    home.kubectl("rollout status deployment/rollguard").ok();
    canary(&shop.0).ok();
    assert!(!logs(home).contains("is forbidden"));
}

fn one_value_starts_a_trial_without_a_restart(home: &Namespace, shop: &Shop) {
    let pod = || {
        let pod = &home.list("pods")[0];
        (pod["metadata"]["uid"].clone(), pod["status"]["containerStatuses"][0]["restartCount"].clone())
    };
    let before = pod();
    let early = || shop.set_version("web", "1.2.0").words("--dry-run=server -o json").ok();
    assert_mentions(&early().stdout, &[r#""paused": true"#]);

    chart(&home.cluster, Helm::V3, "upgrade").words("--reuse-values --set policy.mode=warn").ok();
    // Any change to a pod makes the kubelet refresh its volumes now, not within a minute.
    let mut nudges = 0;
    eventually("the new policy", || {
        nudges += 1;
        home.kubectl(&format!("annotate pods --all --overwrite nudge={nudges}")).ok();
        !early().stdout.contains(r#""paused": true"#)
    });
    assert!(!early().warnings().is_empty());
    assert_eq!(pod(), before);
}
