//! The case behind each page's example. It is a file in `tests/cases` where one will do. A rule that needs pods, a
//! patch or a history has its case set up here.

use k8s_openapi::api::coordination::v1::Lease;
use serde_json::{Value, json};

use crate::api::journal::RemedyJournal;
use crate::audit::{Audit, PodLabels, audited_kinds};
use crate::check::{Live, ManifestSet};
use crate::kubernetes::well_known::LAST_APPLIED;
use crate::manifests::Source;
use crate::policy::Policy;
use crate::simulation::holds::HOLD;
use crate::simulation::sim::{Answer, NAMESPACE, Sim, key};
use crate::simulation::{
    app, container, failing_probes, fixtures, member, order, remedies, running, shop, stuck_pods, with, yaml,
};

#[derive(Default)]
pub struct Case {
    /// The objects before the last write.
    pub live: Vec<Value>,
    pub sent: Vec<Value>,
    /// The objects after it.
    pub stored: Vec<Value>,
    /// Each warning as kubectl prints it, the denial, and each finding of `check` or `audit`.
    pub said: Vec<String>,
}

pub fn of(rule: &str) -> Case {
    let plain = |name| replay(&mut Sim::new(), name);
    let remedied = |name| replay(&mut with_remedies(Sim::new()), name);
    match rule {
        "service-address" => plain("immutable/svc-ip-changed"),
        "service-node-ports" => plain("immutable/svc-np-renamed"),
        "service-health-check-port" => plain("immutable/svc-hc-changed"),
        "service-class" => plain("immutable/svc-class-dropped"),
        "service-leftovers" => plain("immutable/svc-type-lb-to-np-leftover-class"),
        "service-type" => plain("immutable/svc-type-dropped"),
        "selector" => plain("immutable/dep-sel-renamed"),
        "strategy-leftover" => plain("immutable/dep-recreate-leftover"),
        "service-name" => plain("immutable/sts-service-changed"),
        "pod-management-policy" => plain("immutable/sts-pmp-changed"),
        "claim-metadata" => plain("immutable/sts-vct-label-version"),
        "claim-spec" => plain("immutable/sts-vct-grow"),
        "claim-order" => plain("immutable/sts-vct-reordered"),
        "surge-deadlock" => plain("rules/surge-deadlock-claim"),
        "annotations" => plain("rules/annotations-readiness"),
        "order-spec" => plain("rules/order-spec-listed-twice"),
        "grow-volumes" | "remedy-brake" => remedied("immutable/sts-vct-grow"),
        "recreate-workloads" => remedied("immutable/sts-service-changed"),
        "recreate-jobs" => remedied("rules/job-template"),
        "remedy-request" => {
            let mut sim = with_remedies(Sim::new());
            replay(&mut sim, "immutable/sts-vct-grow").audited(&sim, &[], &[])
        }
        "revision-history" => history_limit(),
        "merge-leftovers" => merged_variable(),
        "lost-ports" => lost_port(),
        "stuck-pod" => send(&mut stuck_pods::rolling("{}", &["1", "2?!"]), member("db", "3")),
        "replace-stuck-pods" => send(&mut with_remedies(stuck_pods::rolling("{}", &["1", "2?!"])), member("db", "3")),
        "order-release" => {
            let mut sim = shop("1.0", HOLD);
            sim.send(member("web", "2.0")).warns("held 2.0");
            send(&mut sim, order("whenEarly: Warn"))
        }
        "upgrade-release" => release(),
        "upgrade-orphans" => {
            let mut sim = shop("1.0", "{}");
            Case::around(&mut sim, member("web", "2.0"), |sim, web| {
                sim.orphan("web");
                sim.send(web)
            })
        }
        "upgrade-recreate" => {
            let mut sim = shop("1.0", "versions: {maxStep: Minor}");
            Case::around(&mut sim, member("db", "1.3"), |sim, db| {
                sim.delete(&db);
                sim.send(db)
            })
        }
        "service-endpoints" => check(["old", "new"].map(|side| read(&format!("examples/selector/{side}.yaml")))),
        "refused-update" => check(["old", "refused"].map(|side| {
            let objects = read(&format!("tests/cases/refusals/{side}.yaml"));
            objects.split("---\n").find(|object| object.contains("\nkind: RoleBinding\n")).unwrap().to_owned()
        })),
        "unknown-allocation" => check_file("immutable/svc-ip-pinned-dropped", |[old, new]| [new, old]),
        "wait-deadlock" => check_file("rules/clients-wait", |[old, new]| {
            let wave = "  name: web\n  annotations:\n    argocd.argoproj.io/sync-wave: \"-1\"\n";
            let (others, _) = old.rsplit_once("---\n").unwrap();
            [old.clone(), format!("{others}---\n{}", new.replace("  name: web\n", wave))]
        }),
        "failing-probe" => {
            let mut sim = failing_probes::start(failing_probes::probed(), "{}");
            sim.pass(60);
            audit(&sim)
        }
        "lease-deadlock" => lease_deadlock(),
        "stuck-partition" => {
            let partition = "spec: {replicas: 5, updateStrategy: {rollingUpdate: {partition: 2}}}";
            audit(&stuck_pods::rolling(partition, &["1", "1", "2", "2", "2"]))
        }
        "small-claim" => small_claim(),
        "out-of-order" => {
            let mut sim = shop("1.0", "{}");
            sim.put(member("web", "2.0"));
            sim.complete("web");
            audit(&sim)
        }
        "stalled-upgrade" => {
            let mut sim = shop("1.0", "stallAfter: 5m");
            let case = send(&mut sim, member("db", "2.0"));
            sim.run("db", &["1.0", "2.0!"]);
            sim.turn();
            sim.pass(300);
            case.audited(&sim, &[], &[])
        }
        "missed-upgrade" => missed_upgrade(),
        "blocked-remedy" => {
            let (sim, [live, sent], journal) = remedies::turned_off_midway();
            Case { live: vec![live], sent: vec![sent], ..Case::default() }.audited(&sim, &[journal], &[])
        }
        _ => plain(&format!("rules/{rule}")),
    }
}

impl Case {
    /// Each live object with its update.
    pub fn updates(&self) -> impl Iterator<Item = (&Value, &Value)> {
        let is_same = |a: &Value, b: &Value| a["kind"] == b["kind"] && a["metadata"]["name"] == b["metadata"]["name"];
        self.sent.iter().filter_map(move |sent| Some((self.live.iter().find(|live| is_same(live, sent))?, sent)))
    }

    fn around(sim: &mut Sim, sent: Value, write: impl FnOnce(&mut Sim, Value) -> Answer) -> Self {
        let live = objects(sim);
        let Answer { warnings, denial, .. } = write(sim, sent.clone());
        let said = warnings.iter().map(|warning| format!("Warning: {warning}")).chain(denial).collect();
        Self { live, sent: vec![sent], stored: objects(sim), said }
    }

    fn audited(self, sim: &Sim, journals: &[RemedyJournal], leases: &[Lease]) -> Self {
        let mut audit = Audit::new(Some(&sim.cluster), &PodLabels::default(), None, &sim.policy, sim.now);
        for kind in audited_kinds() {
            for object in sim.objects.values().filter(|object| key(object).0 == kind) {
                audit.inspect(kind, &object.to_string()).unwrap();
            }
        }
        audit.inspect_journals(journals);
        let mut report = Vec::new();
        audit.finish(leases, true).write_text(&mut report, false).unwrap();
        Self { said: findings(report), ..self }
    }
}

pub fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn documents(text: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(text).unwrap()
}

fn file(name: &str) -> Vec<Value> {
    documents(&read(&format!("tests/cases/{name}.yaml")))
}

fn objects(sim: &Sim) -> Vec<Value> {
    sim.objects.values().cloned().collect()
}

fn findings(report: Vec<u8>) -> Vec<String> {
    let text = anstream::adapter::strip_str(&String::from_utf8(report).unwrap()).to_string();
    text.split("\n\n").map(str::to_owned).collect()
}

fn with_remedies(mut sim: Sim) -> Sim {
    sim.policy = Policy::parse(remedies::ALL_ON).unwrap();
    sim
}

fn send(sim: &mut Sim, object: Value) -> Case {
    Case::around(sim, object, Sim::send)
}

/// Sends the documents of a file. Each member of an order finishes its rollout before the next document is sent.
fn replay(sim: &mut Sim, name: &str) -> Case {
    let mut earlier = file(name);
    let last = earlier.pop().unwrap();
    for mut document in earlier {
        if document["kind"] == "Service" {
            fixtures::allocate(&mut document);
        }
        let (_, name) = key(&document);
        if sim.send(document).rules.contains(&"order-label") {
            sim.run(&name, &[&sim.tag(&name)]);
        }
    }
    send(sim, last)
}

fn audit(sim: &Sim) -> Case {
    Case { live: objects(sim), ..Case::default() }.audited(sim, &[], &[])
}

/// `rollguard check --old old.yaml new.yaml`.
fn check([old, new]: [String; 2]) -> Case {
    let (live, sent) = (documents(&old), documents(&new));
    let [old, new] =
        [("old.yaml", old), ("new.yaml", new)].map(|(name, text)| [Source::new(name, text.into()).unwrap()]);
    let set = ManifestSet::read(Some(&old), &new, Some(NAMESPACE)).unwrap();
    let mut report = Vec::new();
    set.check(Live::default(), &Policy::default(), Sim::new().now).unwrap().write_text(&mut report).unwrap();
    Case { live, sent, said: findings(report), ..Case::default() }
}

/// `manifests` makes the old and the new ones from a file's earlier documents and its last.
fn check_file(name: &str, manifests: impl FnOnce([String; 2]) -> [String; 2]) -> Case {
    let text = read(&format!("tests/cases/{name}.yaml"));
    let (earlier, last) = text[text.find("apiVersion").unwrap()..].rsplit_once("---\n").unwrap();
    check(manifests([earlier.into(), last.into()]))
}

fn history_limit() -> Case {
    let mut sim = Sim::new();
    sim.cluster.server_version = Some((1, 32));
    let limited = |limit| with(app("StatefulSet", "{}"), &format!("spec: {{revisionHistoryLimit: {limit}}}"));
    sim.send(limited(3)).passes();
    send(&mut sim, limited(5))
}

/// The variable was set by hand, and a patch then puts the manifest's source beside that value.
fn merged_variable() -> Case {
    let (mut sim, manifest) = (Sim::new(), file("clients/env-value-to-ref").remove(1));
    let mut live = manifest.clone();
    container(&mut live)["env"][1] = yaml("{name: DB_URL, value: db.example}");
    sim.put(live);
    Case::around(&mut sim, manifest, |sim, mut manifest| {
        let source = container(&mut manifest)["env"][1]["valueFrom"].take();
        sim.edit("heron", |live| container(live)["env"][1]["valueFrom"] = source)
    })
}

/// kubectl records the new manifest, while its merge leaves one of the two ports.
fn lost_port() -> Case {
    let (mut sim, [old, new]) = (Sim::new(), file("clients/port-udp-added").try_into().unwrap());
    let applied = |mut service: Value, manifest: &Value| {
        service["metadata"]["annotations"] = json!({LAST_APPLIED: manifest.to_string()});
        service
    };
    sim.put(applied(old.clone(), &old));
    Case::around(&mut sim, new, |sim, new| sim.send(applied(sim.objects[&key(&new)].clone(), &new)))
}

/// The controller's release of a held Deployment.
fn release() -> Case {
    let mut sim = running(&["db", "web"], "1.0", order(HOLD));
    sim.send(member("web", "2.0")).warns("held 2.0");
    let live = objects(&sim);
    sim.send(member("db", "2.0")).passes();
    sim.complete("db");
    sim.turn();
    assert!(!sim.is_held("web") && sim.get("web")["spec"]["paused"].is_null());
    Case { live, stored: objects(&sim), ..Case::default() }
}

fn lease_deadlock() -> Case {
    let mut sim = Sim::new();
    sim.put(app("Deployment", "{image: 'zoo/app:2.0', readinessProbe: {httpGet: {port: 8081}}}"));
    sim.run("app", &["1.0", "2.0!"]);
    let new_pod = sim.objects[&key(&yaml("{kind: Pod, metadata: {name: app-1}}"))].clone();
    sim.put(with(new_pod, "status: null"));
    sim.pass(600);
    let lease = "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: lock, namespace: zoo}}";
    let lease = with(yaml(lease), "spec: {holderIdentity: app-0_0c5f8a3e}");
    let case = Case { live: vec![lease.clone()], ..Case::default() };
    case.audited(&sim, &[], &[serde_json::from_value(lease).unwrap()])
}

/// A StatefulSet is created again with a larger claim, over a PVC of the old size.
fn small_claim() -> Case {
    let (mut sim, [old, new]) = (Sim::new(), file("immutable/sts-vct-grow").try_into().unwrap());
    let claim = old["spec"]["volumeClaimTemplates"][0].clone();
    sim.put(with(claim, "{kind: PersistentVolumeClaim, metadata: {name: data-sts-vct-grow-0}}"));
    sim.put(new.clone());
    Case { live: vec![old], sent: vec![new], ..Case::default() }.audited(&sim, &[], &[])
}

fn missed_upgrade() -> Case {
    let mut sim = running(&[], "", order("{}"));
    for (instance, tag) in [("east", "2.6"), ("west", "2.5")] {
        let name = format!("db-{instance}");
        let label = format!("metadata: {{labels: {{app.kubernetes.io/instance: {instance}}}}}");
        sim.send(with(member(&name, tag), &label)).passes();
        sim.complete(&name);
    }
    audit(&sim)
}
