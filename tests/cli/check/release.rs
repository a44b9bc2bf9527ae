//! What only a whole release shows.

use super::{Run, among, example, upgrade};

/// The first rollout's steps, as `name verdict`.
fn steps(run: &Run) -> Vec<String> {
    let report = run.json();
    let steps = report["rollouts"][0]["steps"].as_array().unwrap().iter();
    steps.map(|step| format!("{} {}", step["name"].as_str().unwrap(), step["verdict"].as_str().unwrap())).collect()
}

#[test]
fn an_order_governs_from_either_side() {
    let (old, new) = example("milvus");
    let (order, workloads) = new.split_once("---\n").unwrap();
    let expected = [
        "milvus-mixcoord admitted",
        "milvus-streamingnode held",
        "milvus-querynode held",
        "milvus-datanode held",
        "milvus-proxy held",
    ];
    assert_eq!(steps(&upgrade(&old, &new)), expected);
    assert_eq!(steps(&upgrade(&format!("{order}---\n{old}"), workloads)), expected);
}

#[test]
fn a_downgrade_rolls_in_reverse() {
    let (old, new) = example("milvus");
    let run = upgrade(&old, &new.replace("v2.6.5", "v2.6.3"));
    assert_eq!(steps(&run)[..2], ["milvus-proxy admitted", "milvus-datanode held"]);
}

#[test]
fn under_deny_one_more_stage_passes_each_time() {
    let (old, new) = example("milvus");
    let new = new.replace("whenEarly: Hold", "whenEarly: Deny");
    assert_eq!(upgrade(&old, &new).json()["summary"]["denied"], 4);

    let first_done = old.replace(
        "mixcoord\n          image: registry.example/milvus:v2.6.4",
        "mixcoord\n          image: registry.example/milvus:v2.6.5",
    );
    let run = upgrade(&first_done, &new);
    assert_eq!(run.code, 1);
    assert_eq!(steps(&run)[..2], ["milvus-streamingnode admitted", "milvus-querynode denied"]);
}

#[test]
fn a_job_opens_the_next_stage_only_as_a_hook() {
    let (old, _) = example("jaeger");
    let new = old.replace("1.60.0", "1.61.0").replace("1-60-0", "1-61-0");
    assert_eq!(steps(&upgrade(&old, &new))[1], "jaeger-query denied");

    let hook =
        new.replace("schema-1-61-0\n", "schema-1-61-0\n  annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}\n");
    assert_eq!(steps(&upgrade(&old, &hook))[1], "jaeger-query admitted");
}

#[test]
fn a_service_loses_its_endpoints_only_if_nothing_else_serves_it() {
    let (old, new) = example("selector");
    assert_eq!(upgrade(&old, &new).findings(), ["denied selector shop", "warned service-endpoints shop"]);

    let (_, deployment) = new.split_once("---\n").unwrap();
    let successor = deployment.replace("\n  name: shop", "\n  name: shop-next");
    let succeeded = upgrade(&old, &format!("{new}---\n{successor}")).stdout;
    assert!(succeeded.contains("until a new pod of Deployment/shop-next is Ready"), "{succeeded}");
    let both = upgrade(&format!("{old}---\n{successor}"), &format!("{new}---\n{successor}"));
    assert_eq!(both.findings(), ["denied selector shop"]);

    let meant =
        new.replacen("\n  name: shop\n", "\n  name: shop\n  annotations: {rollguard.dev/skip: service-endpoints}\n", 1);
    assert_eq!(upgrade(&old, &meant).findings(), ["denied selector shop"]);

    let (old_service, _) = old.split_once("---\n").unwrap();
    assert_eq!(upgrade(&old, &format!("{old_service}---\n{deployment}")).findings(), ["denied selector shop"]);
}

#[test]
fn an_unchanged_release_is_silent() {
    for name in ["elasticsearch", "milvus", "jaeger", "navigator", "selector"] {
        let (old, _) = example(name);
        let run = upgrade(&old, &old);
        assert_eq!((run.code, run.findings()), (0, vec![]), "{name}");
    }
}

#[test]
fn the_policy_applies_as_in_the_webhook() {
    let (old, new) = example("selector");
    let files = [("old.yaml", &*old), ("new.yaml", &new), ("policy.yaml", "mode: warn")];
    let relaxed = among(&files, "check --old old.yaml new.yaml --output json --config policy.yaml");
    assert_eq!(
        (relaxed.code, relaxed.findings()),
        (0, vec!["would_deny selector shop".into(), "warned service-endpoints shop".into()])
    );
    assert!(relaxed.stdout.contains("whose update is denied"), "{}", relaxed.stdout);
    let exempt = among(&files, "check --old old.yaml new.yaml --output json -n kube-system");
    // Nothing of rollguard's stops it there, but the API server does.
    assert_eq!(
        (exempt.code, exempt.findings()),
        (1, vec!["denied selector shop".into(), "warned service-endpoints shop".into()])
    );
    assert!(exempt.stdout.contains("the API server will refuse this") && !exempt.stdout.contains("rollguard.dev/skip"));
}

#[test]
fn a_check_that_compares_nothing_says_so() {
    let (old, new) = example("selector");
    let run = upgrade(&old, &new.replace("  name: shop\n", "  name: release-name-shop\n"));
    assert!(run.stderr.contains("Service/shop in default is not Service/release-name-shop"), "{}", run.stderr);
    assert_eq!(upgrade(&old, &new).stderr, "");
    among(&[("new.yaml", &new)], "check --context prod new.yaml").could_not_check("need --live");
}

#[test]
fn a_mistyped_namespace_label_is_told_once_though_both_phases_speak() {
    let (old, _) = example("jaeger");
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {rollguard.dev/mode: of}}}";
    let new = old.replace("1.60.0", "1.61.0").replace("1-60-0", "1-61-0");
    let (head, query) = new.split_once("\n  name: jaeger-query\n").unwrap();
    let skip = "annotations: {rollguard.dev/skip: selecter}";
    let run = upgrade(&old, &format!("{head}\n  name: jaeger-query\n  {skip}\n{query}---\n{namespace}"));

    let findings = run.findings();
    assert!(findings.contains(&"denied upgrade-order jaeger-query".into()), "{findings:?}");
    let told = findings.iter().filter(|finding| *finding == "warned annotations jaeger-query");
    assert_eq!(told.count(), 2, "one for the skip annotation and one for the label: {findings:?}");
}
