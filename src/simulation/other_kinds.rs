//! PersistentVolumeClaims and Jobs.

use serde_json::{Value, json};

use super::sim::Answer;
use super::{Sim, app, with, yaml};
use crate::snapshot::Kind;

fn claim(patch: &str) -> Value {
    let spec = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}";
    with(yaml(&format!("{{kind: PersistentVolumeClaim, metadata: {{name: data}}, spec: {spec}}}")), patch)
}

const BOUND: &str = "
metadata:
  annotations: {pv.kubernetes.io/bind-completed: 'yes', note: old}
  finalizers: [kubernetes.io/pvc-protection]
spec: {volumeName: pv-1, storageClassName: standard}
status: {phase: Bound, capacity: {storage: 1Gi}}
";

/// Replaces a bound claim that has been changed by `live`.
fn replace(live: &str, manifest: &str) -> (Answer, Value) {
    let mut sim = Sim::new();
    sim.put(with(claim(BOUND), live));
    (sim.send(claim(manifest)), sim.objects[&(Kind::Claim, "data".into())].clone())
}

#[test]
fn a_replaced_claim_keeps_its_binding() {
    let (answer, stored) = replace("{}", "{}");
    answer.passes();
    assert_eq!(
        (&stored["spec"], &stored["metadata"]["finalizers"]),
        (&claim(BOUND)["spec"], &json!(["kubernetes.io/pvc-protection"]))
    );
    let annotations = json!({"pv.kubernetes.io/bind-completed": "yes", "rollguard.dev/repaired": "volume-claim"});
    assert_eq!(stored["metadata"]["annotations"], annotations);
}

#[test]
fn a_class_that_a_server_side_apply_may_have_set_to_null_is_kept_with_a_warning() {
    let fields = "{'f:spec': {'f:accessModes': {}, 'f:storageClassName': {}}}";
    let (answer, stored) =
        replace(&format!("metadata: {{managedFields: [{{operation: Apply, fieldsV1: {fields}}}]}}"), "{}");
    answer.warns("kept spec.storageClassName standard, which the update leaves unset");
    assert_eq!(stored["spec"], claim(BOUND)["spec"]);
}

#[test]
fn a_claim_changes_only_as_the_api_server_would_let_it() {
    let size = |size| format!("spec: {{resources: {{requests: {{storage: {size}}}}}}}");
    let stated = "metadata: {managedFields: [{manager: helm, fieldsV1: {'f:spec': {'f:storageClassName': {}}}}]}";
    let attributes = "{spec: {volumeAttributesClassName: fast}, status: {currentVolumeAttributesClassName: fast}}";
    let clone = "dataSource: {kind: PersistentVolumeClaim, name: seed}";
    let cloned = format!("spec: {{{clone}, dataSourceRef: {{kind: PersistentVolumeClaim, name: seed}}}}");
    let annotated =
        "{metadata: {annotations: {volume.beta.kubernetes.io/storage-class: fast}}, spec: {storageClassName: null}}";
    for (live, manifest, denial) in [
        ("{}", &*size("3Gi"), None),
        ("{}", &size("2048Mi"), None),
        ("{}", &size("1536Mi"), None),
        ("{}", &size("1Gi"), Some("cannot shrink from 2Gi to 1Gi")),
        ("status: {phase: Pending}", &size("3Gi"), Some("it is not bound yet")),
        ("{}", "spec: {storageClassName: ''}", Some(r#"storageClassName cannot change from standard to """#)),
        ("spec: {storageClassName: null}", "spec: {storageClassName: fast}", None),
        (stated, "{}", Some("storageClassName cannot change from standard to unset")),
        ("{}", "spec: {volumeName: pv-2}", Some("which loses its data")),
        ("{}", "spec: {accessModes: [ReadWriteMany]}", Some("spec.accessModes cannot change")),
        (&cloned, &format!("spec: {{{clone}}}"), None),
        (&cloned, "{}", None),
        (&stated.replace("helm", "velero"), "{}", None),
        ("{}", &cloned, Some("dataSource cannot change from unset to PersistentVolumeClaim/seed")),
        (attributes, "spec: {volumeAttributesClassName: slow}", None),
        (
            attributes,
            "spec: {volumeAttributesClassName: ''}",
            Some("volumeAttributesClassName cannot change from fast"),
        ),
        (annotated, "spec: {storageClassName: fast}", None),
        (annotated, "{}", Some("storage-class] cannot change from fast to unset")),
    ] {
        let (answer, _) = replace(live, manifest);
        denial.map_or_else(|| answer.passes(), |denial| answer.is_denied(denial));
    }
}

#[test]
fn a_claim_without_a_class_is_told_that_it_cannot_grow() {
    let grown = "spec: {storageClassName: '', resources: {requests: {storage: 3Gi}}}";
    replace("spec: {storageClassName: ''}", grown).0.warns("has no StorageClass cannot grow");
}

fn job(patch: &str) -> Value {
    with(with(app("Job", "{}"), "spec: {selector: null}"), patch)
}

const GENERATED: &str = "spec: {selector: {matchLabels: {controller-uid: u}}, template: {metadata: {labels: {controller-uid: u, job-name: app}}}}";

#[test]
fn a_replaced_job_keeps_what_was_generated() {
    let mut sim = Sim::new();
    sim.put(job(GENERATED));
    sim.send(job("{}")).passes();
    assert_eq!(sim.get("app")["spec"], job(GENERATED)["spec"]);
}

#[test]
fn a_job_is_warned_only_of_what_the_api_server_refuses() {
    let scheduled = "spec: {template: {spec: {nodeSelector: {pool: a}}, metadata: {labels: {chart: app-2}}}}";
    let owned = "metadata: {ownerReferences: [{kind: CronJob, name: app, controller: true}]}";
    for (live, update, warning) in [
        ("{}", "spec: {parallelism: 3, backoffLimit: 1, suspend: true}", None),
        ("spec: {completions: 1}", "spec: {completions: 2}", Some("spec.completions cannot change from 1 to 2")),
        ("spec: {completions: 1, completionMode: Indexed}", "spec: {completions: 2}", None),
        ("spec: {completions: 1}", "spec: {completions: null, parallelism: 3}", None),
        ("{}", scheduled, Some("spec.template.spec.nodeSelector cannot change")),
        ("spec: {suspend: true}", scheduled, None),
        ("{}", "spec: {template: {metadata: {labels: {tier: a}}}}", Some("labels.tier cannot change from unset to a")),
        (owned, scheduled, None),
    ] {
        let mut sim = Sim::new();
        sim.put(with(job(GENERATED), live));
        let answer = sim.merge("app", update);
        answer.warns_of(warning.as_slice());
        assert!(answer.patch.is_empty(), "{update}: {answer:?}");
    }
}

#[test]
fn a_suspended_jobs_resources_are_fixed_on_older_servers() {
    for (version, warning) in [(Some((1, 34)), Some("resources")), (Some((1, 35)), None), (None, None)] {
        let mut sim = Sim::new();
        sim.cluster.server_version = version;
        sim.put(with(job(GENERATED), "spec: {suspend: true}"));
        let mut resized = sim.get("app");
        super::container(&mut resized)["resources"] = json!({"limits": {"cpu": "1"}});
        sim.send(resized).warns_of(warning.as_slice());
    }
}

#[test]
fn what_a_queue_controller_has_patched_in_is_no_part_of_a_jobs_manifest() {
    let owning = |fields| format!("{{fieldsV1: {{'f:spec': {{'f:template': {{'f:spec': {{{fields}}}}}}}}}}}");
    let (containers, pool) = ("'f:containers': {}", "'f:nodeSelector': {'f:pool': {}}");
    let together = format!("{containers}, {pool}");
    for (managers, warning) in [(vec![containers, pool], None), (vec![&together], Some("nodeSelector cannot change"))] {
        let managers = Vec::from_iter(managers.into_iter().map(owning)).join(", ");
        let live = with(job(GENERATED), "spec: {template: {spec: {nodeSelector: {pool: a}}}}");
        let mut sim = Sim::new();
        sim.put(with(live, &format!("metadata: {{uid: u, managedFields: [{managers}]}}")));
        sim.send(job("{}")).warns_of(warning.as_slice());
    }
}
