//! `check` says beforehand, word for word, what the webhook then says.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::{findings, read, text};
use crate::harness::{Namespace, Output, Rollguard, Setup, eventually, eventually_some, repo_path, shared};

/// The findings of a check, as the webhook words them.
fn foreseen(check: &Output) -> BTreeSet<String> {
    let line = |finding: &Value| {
        let [kind, name, message, way_out, rule] =
            ["kind", "name", "message", "wayOut", "rule"].map(|field| text(finding, field));
        format!("{kind}/{name}: {message}; {way_out} [{rule}]")
    };
    findings(check).iter().map(line).collect()
}

/// The webhook's warnings and denials in kubectl's output, which must hold no other error.
fn said(kubectl: &Output) -> BTreeSet<String> {
    let warnings = kubectl.warnings().into_iter().filter(|warning| warning.ends_with(']'));
    let errors = kubectl.stderr.lines().filter(|line| !line.starts_with("Warning: "));
    let denials = errors.map(|error| error.split_once("denied the request: ").map_or(error, |(_, denial)| denial));
    let lines = denials.flat_map(|denial| denial.split_inclusive("]. ")).map(|line| line.trim_end_matches(". "));
    warnings.chain(lines).map(str::to_owned).collect()
}

fn check_live(ns: &Namespace, manifests: &str) -> Output {
    ns.rollguard("check --live --output json -").stdin(manifests).run()
}

/// On a cluster of its own, since the cases pin addresses.
fn replay(setup: Setup, wanted: fn(&str) -> bool) {
    let Some(cluster) = setup.start() else { return };
    let _rollguard = Rollguard::on(&cluster).start();
    let ns = cluster.namespace();
    let files = fs::read_dir(repo_path("tests/cases/immutable")).unwrap().flatten();
    let files =
        files.filter(|file| file.file_name().to_str().is_some_and(|name| name.ends_with(".yaml") && wanted(name)));
    let cases: Vec<_> = files.map(|file| fs::read_to_string(file.path()).unwrap()).collect();
    // Before 1.23 a StatefulSet's minReadySeconds is the server's own to refuse too.
    let is_old = cluster.minor_version() < 23;
    let is_invalid = |case: &str| case.starts_with("# Expect: invalid") || (is_old && case.contains("sts-minready"));
    let cases = cases.iter().filter(|case| !is_invalid(case));
    let (mut old, new): (Vec<_>, Vec<_>) = cases.map(|case| case.split_once("\n---\n").unwrap()).unzip();
    assert!(new.len() > 5);

    // Pinned addresses and ports first, before an allocation can take one.
    old.sort_by_key(|object| !["clusterIP: 10.", "odePort: 3"].iter().any(|pin| object.contains(pin)));
    ns.kubectl("create --validate=false -f -").stdin(&old.join("\n---\n")).ok();
    let new = new.join("\n---\n");
    let mut said = eventually_some("replaces without a conflict", || {
        let sent = ns.kubectl("replace --dry-run=server --validate=false -f -").stdin(&new).run();
        (!sent.is_conflict()).then(|| said(&sent))
    });
    assert!(!said.is_empty());
    // This manifest states `type: ClusterIP`, which `check` can see and a replace does not show.
    said.retain(|line| {
        !(line.starts_with("Service/svc-type-lb-to-cip-leftover-etp:") && line.ends_with("[service-type]"))
    });
    // The cases share their labels. `check` counts the overlaps as the earlier updates leave them, which a dry run does not.
    let uncounted = |lines: BTreeSet<String>| -> BTreeSet<_> {
        let is_overlap = |line: &str| line.contains("also matches the pods of");
        lines
            .into_iter()
            .map(|line| if is_overlap(&line) { line.replace(|c: char| c.is_ascii_digit(), "") } else { line })
            .collect()
    };
    let [foreseen, said] = [foreseen(&check_live(&ns, &new)), said].map(uncounted);
    assert_eq!(foreseen.symmetric_difference(&said).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn single_stack_cases_are_foreseen() {
    replay(Setup::control_plane(), |name| !name.starts_with("svc-dual-"));
}

#[test]
fn dual_stack_cases_are_foreseen() {
    replay(Setup::control_plane().dual_stack(), |name| name.starts_with("svc-dual-"));
}

fn identity(document: &str) -> [Option<&str>; 2] {
    ["kind: ", "  name: "].map(|key| document.lines().find(|line| line.starts_with(key)))
}

#[test]
fn rule_cases_are_foreseen() {
    let files = fs::read_dir(repo_path("tests/cases/rules")).unwrap().flatten();
    let cases = files.map(|file| fs::read_to_string(file.path()).unwrap());
    for case in cases.filter(|case| case.starts_with("# Expect: ")) {
        let Some(ns) = shared::control_plane() else { return };
        let documents: Vec<_> = case.split("\n---\n").collect();
        let send = |index: usize, flags: &str| {
            let exists = documents[..index].iter().any(|earlier| identity(earlier) == identity(documents[index]));
            let verb = if exists { "replace" } else { "create" };
            ns.kubectl(&format!("{verb} {flags} --validate=false -f -")).stdin(documents[index]).run()
        };
        let last = documents.len() - 1;
        for index in 0..last {
            eventually("a write without a conflict", || send(index, "").succeeded());
        }
        // Until the webhook's cache has caught up with the writes above.
        eventually(&format!("check and the webhook to agree on:\n{case}"), || {
            let (check, sent) = (check_live(&ns, documents[last]), send(last, "--dry-run=server"));
            let (foreseen, said) = (foreseen(&check), said(&sent));
            // Only `check` gives hints.
            let agree = if case.starts_with("# Expect: hint") {
                foreseen.len() == 1 && said.is_empty()
            } else if case.starts_with("# Expect: refused") {
                foreseen.len() == 1 && foreseen.is_subset(&said) && sent.stderr.contains("is invalid")
            } else {
                foreseen == said
            };
            check.succeeded() == sent.succeeded() && agree
        });
    }
}

#[test]
fn the_recorded_defaults_are_the_api_servers() {
    let Some(ns) = shared::control_plane() else { return };
    if ns.cluster.minor_version() < 34 {
        return;
    }
    let ns = ns.cluster.unguarded_namespace();
    let sent = read("tests/cases/defaults/sent.yaml");
    let created = ns.kubectl("create --dry-run=server --validate=false -o json -f -").stdin(&sent).ok();
    let objects = serde_json::Deserializer::from_str(&created.stdout).into_iter::<Value>();
    let specs: Value = objects.map(|object| without_allocations(object.unwrap()["spec"].take())).collect();
    let recorded: Value = serde_json::from_str(&read("tests/cases/defaults/stored.json")).unwrap_or_default();
    assert!(specs == recorded, "stored.json should be:\n{specs:#}");
}

fn without_allocations(mut spec: Value) -> Value {
    json_patch::merge(
        &mut spec,
        &json!({"clusterIP": null, "clusterIPs": null, "ipFamilies": null, "ipFamilyPolicy": null}),
    );
    for port in spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten() {
        json_patch::merge(port, &json!({"nodePort": null}));
    }
    spec
}

#[test]
fn a_release_is_checked_against_the_cluster_and_nothing_is_written() {
    let Some(ns) = shared::control_plane() else { return };
    let ns = ns.cluster.unguarded_namespace();
    ns.apply(&read("examples/selector/old.yaml")).ok();
    let generation = || ns.get("deployment/shop")["metadata"]["generation"].clone();
    eventually("the controller's annotation", || ns.get("deployment/shop")["status"]["observedGeneration"] == 1);

    assert_eq!(findings(&check_live(&ns, &read("examples/selector/old.yaml")).ok()), [json!(null); 0]);
    let check = check_live(&ns, &read("examples/selector/new.yaml"));
    let rules: Vec<_> = findings(&check).iter().map(|finding| text(finding, "rule").to_owned()).collect();
    assert_eq!((check.succeeded(), rules), (false, vec!["selector".into(), "service-endpoints".into()]));
    assert_eq!((generation(), &ns.get("service/shop")["spec"]["selector"]), (json!(1), &json!({"app": "shop"})));
}

#[test]
fn kubectl_runs_it_as_a_plugin() {
    let Some(ns) = shared::control_plane() else { return };
    ns.apply(&read("examples/selector/old.yaml")).ok();
    let plugins = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_rollguard"), plugins.path().join("kubectl-rollguard")).unwrap();
    let audit = ns.cluster.kubectl(&format!("rollguard audit -n {}", ns.name)).env("PATH", plugins.path());
    assert_eq!(audit.ok().stdout, "Audited 2 objects: 0 hazards, 0 relying on rollguard.\n");
}
