//! The chart as text, with no cluster.

use std::fs;

use serde_json::{Value, json};

use super::tool;
use crate::harness::{Cmd, assert_mentions, repo_path};

const EVERY_OPTION: &str = "--set networkPolicy.enabled=true,certificates.source=cert-manager
    --set monitoring.serviceMonitor=true,monitoring.alerts=true,monitoring.dashboard=true";

fn template(helm: &str, flags: &str) -> Option<Cmd> {
    let helm = Cmd::new(tool(helm, "helm")?).words("template rollguard -n guard");
    let helm = helm.arg(repo_path("charts/rollguard"));
    Some(helm.words("--kube-version 1.34.0").words(flags))
}

fn objects(helm: Cmd) -> Vec<Value> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&helm.ok().stdout).unwrap();
    objects.sort_by_key(Value::to_string);
    objects
}

fn first<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind);
    found.unwrap_or_else(|| panic!("there is no {kind}"))
}

fn chart_file(name: &str) -> String {
    fs::read_to_string(repo_path(&format!("charts/rollguard/{name}"))).unwrap()
}

#[test]
fn the_crds_and_the_plain_manifests_are_up_to_date() {
    if tool("helm4", "helm").is_some() {
        let script = Cmd::new(repo_path("scripts/render-deploy")).arg("--check");
        script.env("ROLLGUARD_BIN", env!("CARGO_BIN_EXE_rollguard")).ok();
    }
    let chart: Value = serde_saphyr::from_str(&chart_file("Chart.yaml")).unwrap();
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn both_helms_render_the_same_objects_and_no_key() {
    for flags in ["", EVERY_OPTION] {
        let (Some(three), Some(four)) = (template("helm3", flags), template("helm4", flags)) else {
            return;
        };
        let rendered = objects(four);
        assert_eq!(objects(three), rendered);
        assert!(rendered.iter().all(|object| object["kind"] != "Secret"));
        assert!(!json!(rendered).to_string().contains("caBundle"));
    }
}

#[test]
fn cert_manager_fills_what_the_pods_mount_and_rollguard_loses_its_permissions() {
    let example = repo_path("certs/cert-manager.yaml");
    let Some(helm) = template("helm4", "--no-hooks -f") else {
        return;
    };
    let rendered = objects(helm.arg(example));
    let certificate = &first(&rendered, "Certificate")["spec"];
    assert_eq!(certificate["dnsNames"], json!(["rollguard.guard.svc"]));
    assert_eq!(certificate["issuerRef"]["name"], "internal-ca");
    let volumes = &first(&rendered, "Deployment")["spec"]["template"]["spec"]["volumes"];
    assert_eq!(volumes[1]["secret"]["secretName"], certificate["secretName"]);
    for kind in ["Mutating", "Validating"] {
        let metadata = &first(&rendered, &format!("{kind}WebhookConfiguration"))["metadata"];
        let source = &metadata["annotations"]["cert-manager.io/inject-ca-from"];
        assert_eq!(source, "guard/rollguard");
    }
    let text = json!(rendered).to_string();
    assert!(!text.contains("\"secrets\"") && !text.contains("webhookconfigurations"));
}

#[test]
fn only_a_remedy_that_is_on_lets_a_role_delete_or_evict() {
    let remedies = [
        ("", ""),
        ("grow-volumes", "remedyjournals statefulsets"),
        ("recreate-workloads", "daemonsets deployments pods/eviction remedyjournals statefulsets"),
        ("recreate-jobs", "jobs remedyjournals"),
        ("replace-stuck-pods", "pods/eviction"),
    ];
    for (remedy, expected) in remedies {
        let Some(helm) = template(
            "helm4",
            &format!("--set-json policy.remedies={}", json!(Vec::from_iter(remedy.split_whitespace()))),
        ) else {
            return;
        };
        let objects = objects(helm);
        for name in ["rollguard", "rollguard-uninstall"] {
            let roles = objects.iter().filter(|it| it["metadata"]["name"] == name && it["rules"].is_array());
            let mut removable = Vec::new();
            for rule in roles.flat_map(|role| role["rules"].as_array().unwrap()) {
                let deletes = ["delete", "*"].iter().any(|verb| rule["verbs"].to_string().contains(verb));
                let resources = rule["resources"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
                removable.extend(resources.filter(|resource| deletes || resource.contains("eviction")));
            }
            removable.sort_unstable();
            assert_eq!(removable.join(" "), expected, "{name} with {remedy:?}");
        }
    }
}

#[test]
fn a_bare_off_is_a_mode_and_one_enforced_rule_fails_closed() {
    let Some(helm) = template("helm4", "-f -") else {
        return;
    };
    let values = "policy: {mode: off, rules: {selector: off, upgrade-path: {mode: enforce, locked: true}}}";
    let rendered = objects(helm.stdin(values));
    let config = first(&rendered, "ConfigMap")["data"]["config.yaml"].as_str();
    let config: Value = serde_saphyr::from_str(config.unwrap()).unwrap();
    assert_eq!(config["mode"], "off");
    let rules = json!({
        "selector": {"mode": "off", "locked": false},
        "upgrade-path": {"mode": "enforce", "locked": true},
    });
    assert_eq!(config["rules"], rules);
    let validating = first(&rendered, "ValidatingWebhookConfiguration");
    assert_eq!(validating["webhooks"][0]["failurePolicy"], "Fail");
}

#[test]
fn a_locked_rule_follows_the_one_value_that_starts_a_trial() {
    let Some(helm) = template("helm4", "--set policy.mode=warn,policy.rules.upgrade-path.locked=true") else {
        return;
    };
    let rendered = objects(helm);
    assert_mentions(&first(&rendered, "ConfigMap")["data"].to_string(), &[r"upgrade-path:\n    locked: true\n"]);
    assert_eq!(first(&rendered, "ValidatingWebhookConfiguration")["webhooks"][0]["failurePolicy"], "Ignore");
}

#[test]
fn awkward_values_reach_the_pod_intact() {
    let Some(helm) = template("helm4", "-f -") else {
        return;
    };
    let ca = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    let values = json!({
        "image": {"tag": 20_260_101}, "listenAddress": "::", "certificates": {"clientCA": ca},
        "podSecurityContext": {"runAsUser": null, "runAsGroup": null},
    });
    let rendered = objects(helm.stdin(&values.to_string()));
    let pod = &first(&rendered, "Deployment")["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["image"], "rollguard:20260101");
    let args = pod["containers"][0]["args"].to_string();
    assert_mentions(&args, &["--listen=[::]:10250", "--client-ca=/etc/rollguard/client-ca.crt"]);
    assert_eq!(first(&rendered, "ConfigMap")["data"]["client-ca.crt"], ca);
    assert_eq!(pod["securityContext"], json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}));
}

#[test]
fn both_registrations_ask_aks_to_leave_them_alone() {
    for flags in ["", EVERY_OPTION] {
        let Some(helm) = template("helm4", flags) else { return };
        let rendered = objects(helm);
        for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
            assert_eq!(first(&rendered, kind)["metadata"]["annotations"]["admissions.enforcer/disabled"], "true");
        }
    }
}

#[test]
fn the_pods_and_the_uninstall_hook_may_look_up_the_api_servers_name() {
    let Some(helm) = template("helm4", EVERY_OPTION) else { return };
    let policies = Vec::from_iter(objects(helm).into_iter().filter(|object| object["kind"] == "NetworkPolicy"));
    let ports = |pairs: &[(&str, u16)]| json!({"ports": Vec::from_iter(pairs.iter().map(|(protocol, port)| json!({"protocol": protocol, "port": port})))});
    let dns = ports(&[("UDP", 53), ("TCP", 53), ("UDP", 5353), ("TCP", 5353)]);
    let egress = json!([ports(&[("TCP", 443), ("TCP", 6443)]), dns]);
    assert_eq!(Vec::from_iter(policies.iter().map(|policy| &policy["spec"]["egress"])), [&egress; 2]);
}

#[test]
fn every_registered_timeout_outlasts_the_live_read() {
    for (value, registered) in [("1", 3), ("2", 3), ("3", 3), ("30", 30), ("null", 10)] {
        let Some(helm) = template("helm4", &format!("--set webhook.timeoutSeconds={value}")) else { return };
        let rendered = objects(helm);
        let webhooks = rendered.iter().filter_map(|object| object["webhooks"].as_array()).flatten();
        assert_eq!(Vec::from_iter(webhooks.map(|webhook| &webhook["timeoutSeconds"])), [registered; 10], "{value}");
    }
}

#[test]
fn values_that_cannot_work_are_refused_by_name() {
    for (value, reason) in [
        ("replicaCount=3", "replicaCount"),
        ("policy.mode=audit", "/policy/mode"),
        ("policy.rules.selectr=warn", "selectr"),
        ("certificates.lifetime=90d", "/certificates/lifetime"),
        ("certificates.source=secret", "needs certificates."),
        ("hostNetwork=true", "the kubelet listens on 10250"),
        ("ports.admin=10250", "ports.admin must differ"),
    ] {
        let Some(helm) = template("helm4", "--set") else {
            return;
        };
        helm.arg(value).fails(&[reason]);
    }
}

#[test]
fn the_schema_knows_exactly_the_rules_that_the_config_file_accepts() {
    let schema: Value = serde_json::from_str(&chart_file("values.schema.json")).unwrap();
    let known = &schema["properties"]["policy"]["properties"]["rules"]["properties"];
    let known: Vec<_> = known.as_object().unwrap().keys().collect();
    let rollguard = || Cmd::new(env!("CARGO_BIN_EXE_rollguard"));
    let listing = rollguard().arg("explain").ok().stdout;
    let has_mode = |rule: &&str| {
        let check = rollguard().words("check --config /dev/stdin").arg(repo_path("examples/selector/old.yaml"));
        check.stdin(&format!("rules: {{{rule}: warn}}")).run().succeeded()
    };
    let mut rules: Vec<_> =
        listing.lines().filter_map(|line| line.split_whitespace().next()).filter(has_mode).collect();
    rules.sort_unstable();
    assert_eq!(known, rules);
}

#[test]
fn the_reference_names_every_value() {
    const GROUPS: [&str; 9] =
        ["image", "policy", "policy.exempt", "webhook", "certificates", "log", "ports", "networkPolicy", "monitoring"];
    let values: Value = serde_saphyr::from_str(&chart_file("values.yaml")).unwrap();
    let reference = chart_file("README.md");
    let mut pending = vec![(String::new(), &values)];
    while let Some((prefix, group)) = pending.pop() {
        for (key, value) in group.as_object().unwrap() {
            let name = format!("{prefix}{key}");
            if GROUPS.contains(&name.as_str()) {
                pending.push((format!("{name}."), value));
            } else {
                assert_mentions(&reference, &[&format!("| `{name}` |")]);
            }
        }
    }
}
