//! `rollguard init` on files. How it reads labels and images is tested in `src/init/`.

use crate::check::{among, command, read, run};

/// The chart that docs/init.md drafts an order for, rendered at `version`.
fn shop(version: &str) -> String {
    let workload = |kind: &str, component: &str, image: &str, annotations: &str| {
        let group = if kind == "Job" { "batch" } else { "apps" };
        let selector = if kind == "Job" { "" } else { "selector: {matchLabels: *labels}" };
        format!(
            "---
apiVersion: {group}/v1
kind: {kind}
metadata:
  name: shop-{component}
  annotations: {{{annotations}}}
  labels: &labels
    app.kubernetes.io/name: shop
    app.kubernetes.io/instance: shop
    app.kubernetes.io/component: {component}
spec:
  {selector}
  template:
    metadata: {{labels: *labels}}
    spec:
      containers:
        - name: main
          image: registry.example/{image}
          readinessProbe: {{tcpSocket: {{port: 80}}}}
"
        )
    };
    let image = format!("acme/shop:{version}");
    [
        workload("Deployment", "web", &image, ""),
        workload("StatefulSet", "store", &image, ""),
        workload("Job", "schema", &image, "helm.sh/hook: pre-upgrade"),
        workload("Job", "smoke", &image, "helm.sh/hook: post-upgrade"),
    ]
    .concat()
}

#[test]
fn the_draft_is_the_one_in_the_manual_and_orders_an_upgrade_without_a_warning() {
    let (old, new) = (shop("1.4.0"), shop("1.5.0"));
    let draft = run(&mut command("init -"), &old);
    assert_eq!((draft.code, &*draft.stderr), (0, ""));
    assert!(read("docs/init.md").contains(&format!("```yaml\n{}```", draft.stdout)), "{}", draft.stdout);

    let files = [("old.yaml", &*old), ("new.yaml", &*new), ("order.yaml", &*draft.stdout)];
    let check = among(&files, "check --old old.yaml new.yaml order.yaml --fail-on-warning --output json");
    assert_eq!(check.code, 0, "{}", check.stdout);
    assert_eq!(check.json()["summary"]["held"], 1, "{}", check.stdout);
}

#[test]
fn files_give_the_same_draft_however_they_are_saved() {
    let clean = shop("1.4.0");
    let expected = run(&mut command("init -"), &clean).stdout;
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let draft = among(&[("chart/all.yaml", &saved), ("chart/values.yaml", "replicas: 1")], "init chart");
    assert_eq!((draft.code, draft.stdout), (0, expected));
}

#[test]
fn a_preset_is_printed_as_it_is() {
    let printed = among(&[], "init --preset pulsar");
    assert_eq!((printed.code, printed.stdout), (0, read("deploy/presets/pulsar.yaml")));
}

#[test]
fn a_mistake_prints_its_cause_and_no_order() {
    for (args, cause) in [
        ("", "give a PATH"),
        ("-", "no Kubernetes objects"),
        ("- -", "only once"),
        ("missing.yaml", "missing.yaml"),
        ("--preset milvus", "milvus-2.6, mongodb-sharded"),
        ("shop.yaml --live", "cannot be used with"),
        ("shop.yaml --context prod", "need --live"),
        ("shop.yaml -n Prod", "not the name of a namespace"),
        ("shop.yaml -l app", "a label such as app=shop"),
        ("shop.yaml -l app=mail", "that --selector matches"),
        ("shop.yaml --release mail", "the releases are shop"),
    ] {
        let failed = among(&[("shop.yaml", &shop("1.4.0"))], &format!("init {args}"));
        assert_eq!((failed.code, &*failed.stdout), (2, ""), "{args}");
        assert!(failed.stderr.contains(cause), "{cause:?} is missing from: {}", failed.stderr);
    }
}
