//! `helm rollguard upgrade`, installed as a user would install it.

use std::path::Path;
use std::{env, fs};

use serde_json::{Value, json};

use super::{findings, text};
use crate::harness::{Helm, Output, assert_mentions, repo_path, shared};

/// Helm 4 takes a post-renderer only as a plugin.
const SED_PLUGIN: &str = "{apiVersion: v1, type: postrenderer/v1, name: sed, version: 1.0.0, runtime: subprocess,
    runtimeConfig: {platformCommand: [{command: sed}]}}";

/// Each checked object, as `OPERATION NAME`.
#[track_caller]
fn objects(check: &Output) -> Vec<String> {
    let line = |object: &Value| format!("{} {}", text(object, "operation"), text(object, "name"));
    let mut lines: Vec<_> = check.json()["objects"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

fn checks_what_helm_would_send(helm: Helm) {
    let Some(ns) = shared::control_plane() else { return };
    let folder = tempfile::tempdir().unwrap();
    let (data, chart) = (folder.path().join("helm data"), repo_path("tests/charts/counter"));
    ns.cluster.helm(helm, "plugin install").arg(repo_path("helm-plugin")).env("HELM_DATA_HOME", &data).ok();
    let binaries = Path::new(env!("CARGO_BIN_EXE_rollguard")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), env::var("PATH").unwrap());
    let plugin = |flags: &str| {
        let upgrade = ns.cluster.helm(helm, "rollguard upgrade counter").arg(&chart).words(flags);
        upgrade.env("HELM_DATA_HOME", &data).env("PATH", &path)
    };
    let check = |flags: &str| plugin(&format!("-n {} {flags}", ns.name));

    let install = check("--install --dry-run=none -o json").ok();
    assert_eq!(objects(&install), ["create default", "create pre-install", "create token"]);
    assert_eq!(check("").run().fails(&["has no deployed releases", "nothing was checked"]).code, Some(2));
    ns.helm(helm, "install counter --no-hooks --set service=web").arg(&chart).ok();

    // Only the named context reaches a cluster, and only that context names the namespace.
    let mut kubeconfig: Value =
        serde_json::from_slice(&fs::read(ns.cluster.dir().join("kubeconfig")).unwrap()).unwrap();
    kubeconfig["current-context"] = json!("gone");
    kubeconfig["contexts"][0]["context"]["namespace"] = json!(ns.name);
    let [named, policy] = ["kubeconfig", "policy.yaml"].map(|name| folder.path().join(name));
    fs::write(&named, kubeconfig.to_string()).unwrap();
    let upgrade = plugin("--reuse-values --description x --debug -o=json --kube-context test --kubeconfig").arg(named);
    let upgrade = upgrade.env("KUBECONFIG", folder.path().join("missing")).ok();
    assert_eq!(objects(&upgrade), ["create looked-up", "create pre-upgrade", "update token", "update web"]);

    if let Helm::V4 = helm {
        fs::create_dir(data.join("plugins/sed")).unwrap();
        fs::write(data.join("plugins/sed/plugin.yaml"), SED_PLUGIN).unwrap();
    }
    let denied = check("--no-hooks --hide-secret --output=json --reuse-values -f -");
    let denied = denied.words("--post-renderer sed --post-renderer-args --expression=s/looked-up/renamed/");
    let denied = denied.stdin("{headless: true, secretType: shop.example/token}").run();
    assert_eq!(objects(&denied), ["create renamed", "update token", "update web"]);
    let mut rules: Vec<_> = findings(&denied).iter().map(|finding| text(finding, "rule").to_owned()).collect();
    rules.sort();
    assert_eq!((denied.code, rules.join(" ").as_str()), (Some(1), "refused-update service-address"));
    assert!(!denied.to_string().contains("never-printed"), "{denied}");

    fs::write(&policy, "mode: warn").unwrap();
    let warned = check("--reuse-values --set headless=true --fail-on-warning --config").arg(policy).run();
    assert_eq!(warned.code, Some(1), "{warned}");
    assert_mentions(&warned.stdout, &["<manifest>:", "0 denied"]);

    for (command, reason) in [
        (check("--kube-as-user admin"), "cannot follow --kube-as-user"),
        (check("").env("PATH", folder.path()), "rollguard is not on PATH"),
        (check("-ojson"), "with a space"),
        (check("--version"), "flag needs an argument"),
    ] {
        assert_eq!(command.fails(&[reason]).code, Some(2));
    }
    assert_eq!(ns.list("secrets -l owner=helm").len(), 1, "Helm has stored another revision");
}

#[test]
fn it_checks_what_helm_3_would_send() {
    checks_what_helm_would_send(Helm::V3);
}

#[test]
fn it_checks_what_helm_4_would_send() {
    checks_what_helm_would_send(Helm::V4);
}
