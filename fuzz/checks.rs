//! What each fuzz target asserts. It is part of the library only under `--cfg fuzzing`.

use std::cmp::Ordering;
use std::sync::LazyLock;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::crd::OrderKind;
use crate::api::names;
use crate::api::remedy::Remedy;
use crate::check::{Live, ManifestSet};
use crate::engine::{self, Verdict};
use crate::init::{self, Choice};
use crate::json::{Json, pointer_to_key};
use crate::kubernetes::image::ImageRef;
use crate::kubernetes::quantity::Quantity;
use crate::kubernetes::version::Version;
use crate::manifests::{self, InputError, Side, Source};
use crate::policy::Policy;
use crate::rules::{Phase, World};
use crate::snapshot::{Cluster, Kind, ObjectSummary};
use crate::webhook::review::{Head, Review};
use crate::workload::DEPLOYMENT;

/// An order that holds, and an instance whose first stage is still on 1.0.0.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let order = json!({"metadata": {"name": "shop", "namespace": "shop"}, "spec": {
        "selector": {"matchLabels": {"app.kubernetes.io/name": "shop"}}, "whenEarly": "Hold",
        "stages": [{"components": ["store"]}, {"components": ["web"]}],
        "versions": {"maxStep": "Minor", "waypoints": [{"before": "1.5", "reach": "1.4.2"}]},
    }});
    let mut cluster = Cluster::default();
    let members = ["store", "web"].map(|component| (Kind::Workload(DEPLOYMENT), member(component)));
    for (kind, object) in members.into_iter().chain([(Kind::Order(OrderKind::Namespaced), order)]) {
        cluster.apply(ObjectSummary::read(kind, &object.to_string()).unwrap(), None);
    }
    cluster
});

/// The default policy, and a pilot with every remedy.
static POLICIES: LazyLock<[Policy; 2]> = LazyLock::new(|| {
    let pilot = json!({"mode": "warn", "namespaces": {"shop": "enforce"}, "remedies": Remedy::ALL.map(Remedy::name)});
    [Policy::default(), Policy::parse(&pilot.to_string()).unwrap()]
});

fn member(component: &str) -> Value {
    let labels = json!({"app.kubernetes.io/name": "shop", "app.kubernetes.io/component": component});
    let container = json!({
        "name": "main", "image": "registry.example/shop:1.0.0", "ports": [{"name": "http", "containerPort": 8080}],
    });
    json!({
        "metadata": {"name": component, "namespace": "shop", "resourceVersion": "7", "generation": 1, "labels": labels},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
        "status": {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1},
    })
}

/// The mutating verdict. What either phase says must be printable.
fn judge(body: &[u8], policy: &Policy) -> Option<Verdict> {
    let request = Review::read(body).ok()?.request?;
    let world =
        World { probe_image: Some("registry.example/rollguard:1"), ..World::of(&CLUSTER, Timestamp::UNIX_EPOCH) };
    let [_, mutating] = [Phase::Validate, Phase::Mutate].map(|phase| {
        let verdict = engine::decide(phase, &request, policy, world);
        for line in verdict.warnings().into_iter().chain(verdict.denial()) {
            assert!(!line.contains(char::is_control), "{line:?}");
        }
        verdict
    });
    Some(mutating)
}

/// Applies the review's patch to its object, as the API server would, and says whether there was one.
fn repair(review: &mut Value, policy: &Policy) -> bool {
    let patch = judge(review.to_string().as_bytes(), policy).map(|verdict| verdict.patch).unwrap_or_default();
    if !patch.is_empty() {
        json_patch::patch(&mut review["request"]["object"], &patch).expect("a patch that applies");
    }
    !patch.is_empty()
}

/// Any bytes are survived, and a patch applies.
pub fn review(body: &[u8]) {
    Head::salvage(body);
    for policy in &*POLICIES {
        // Written out again, it has no repeated keys, which is all that an API server can send.
        if judge(body, policy).is_some()
            && let Ok(mut review) = serde_json::from_slice(body)
        {
            repair(&mut review, policy);
        }
    }
}

/// Each line is a letter that picks an annotation, then its value. A capital puts it on the old object.
/// The repairs must settle in one pass.
pub fn annotations(lines: &str) {
    let own = [names::HELD, names::RELEASE, names::OVERRIDE, names::SKIP, names::REPAIRED, names::DEADLOCK_GUARD];
    let pods = [
        names::VERSION,
        names::READINESS,
        names::LEADER_GATED,
        names::LEADER_LOCK,
        names::INJECTED_READINESS,
        names::INJECTED_LEADER_PROBES,
    ];
    let mut request = json!({
        "uid": "1", "kind": {"group": "apps", "version": "v1", "kind": "Deployment"}, "namespace": "shop",
        "operation": "UPDATE", "object": member("web"), "oldObject": member("web"),
    });
    for (letter, value) in lines.lines().filter_map(|line| line.split_at_checked(1)) {
        let letter = letter.as_bytes()[0];
        let object = &mut request[if letter.is_ascii_uppercase() { "oldObject" } else { "object" }];
        let index = usize::from(letter.to_ascii_lowercase().wrapping_sub(b'a'));
        if let Some(key) = own.get(index) {
            object["metadata"]["annotations"][key] = value.into();
        } else if let Some(key) = pods.get(index - own.len()) {
            object["spec"]["template"]["metadata"]["annotations"][key] = value.into();
        }
    }
    let (mut review, policy) = (json!({"request": request}), &POLICIES[0]);
    // The API server applies its defaults before admission, and again after a patch.
    let mut pass = || {
        for side in ["object", "oldObject"] {
            (DEPLOYMENT.resource().apply_defaults)(&mut review["request"][side]).expect("a Deployment");
        }
        repair(&mut review, policy)
    };
    assert!(!(pass() && pass()), "a second pass repairs again: {review}");
}

/// On valid JSON, the reader agrees with serde_json on every value, and on where it ends.
pub fn json(text: &str) {
    fn compare(json: Json<'_>, pointer: &str, value: &Value) {
        assert_eq!(serde_json::from_str::<Value>(json.at(pointer).unwrap_or("null")).unwrap(), *value, "{pointer}");
        for (key, child) in value.as_object().into_iter().flatten() {
            compare(json, &pointer_to_key(pointer, key), child);
        }
        for (index, child) in value.as_array().into_iter().flatten().enumerate() {
            compare(json, &format!("{pointer}/{index}"), child);
        }
    }
    let (read, whole) = (crate::json::read::<Value>(text), Json::new(text).at(""));
    let Ok(value) = serde_json::from_str::<Value>(text) else { return };
    assert_eq!(read.unwrap(), value);
    assert_eq!(whole.unwrap_or("null"), text.trim());
    let canonical = format!("{value:#}");
    compare(Json::new(&canonical), "", &serde_json::from_str(&canonical).unwrap());
}

/// Any bytes are read or refused. A field can be located in what is read, and it reads the same again as JSON.
pub fn yaml(bytes: &[u8]) {
    fn objects(bytes: &[u8]) -> Result<Vec<String>, InputError> {
        let sources = [Source::new("in.yaml", bytes.to_vec())?];
        let read = manifests::read(&sources, Side::New)?;
        for manifest in &read {
            for pointer in ["/metadata/name", "/spec/template/spec/containers/0/image"] {
                let span = manifest.locate(pointer);
                assert!(sources[0].text.get(span.clone()).is_some(), "{pointer} is at {span:?}, outside the text");
            }
        }
        Ok(read.iter().filter(|manifest| manifest.kind.is_some()).map(|manifest| manifest.json().to_owned()).collect())
    }
    let value = |json: &String| serde_json::from_str::<Value>(json).expect("JSON");
    let Ok(first) = objects(bytes) else { return };
    let second = objects(first.join("\n").as_bytes()).expect("what it wrote itself");
    assert!(first.iter().map(value).eq(second.iter().map(value)), "{first:?} became {second:?}");
}

/// Whatever `init` drafts is a valid order, and `check` finds no mistake in it.
pub fn draft(bytes: &[u8]) {
    let Ok(workloads) = Source::new("in.yaml", bytes.to_vec()) else { return };
    let mut sources = vec![workloads];
    let choice = Choice { namespace: Some("shop"), ..Choice::default() };
    let Ok(draft) = init::from_manifests(&sources, &choice) else { return };
    let check = |sources: &[Source]| {
        let report = ManifestSet::read(None, sources, Some("shop"))
            .ok()?
            .check(Live::default(), &POLICIES[0], Timestamp::UNIX_EPOCH)
            .ok()?;
        let is_about_order = report.objects.iter().any(|object| json!(object)["kind"] == "UpgradeOrder");
        let mistakes = report.findings.iter().filter(|it| ["order-spec", "order-mismatch"].contains(&&*it.rule_name));
        Some((is_about_order, Vec::from_iter(mistakes.map(|it| it.message.clone()))))
    };
    if check(&sources) == Some((false, Vec::new())) {
        sources.push(Source::new("order.yaml", draft.clone().into()).unwrap());
        assert_eq!(check(&sources), Some((true, Vec::new())), "{draft}");
    }
}

/// Precedence among up to four words is an order.
pub fn version(words: &str) {
    let versions: Vec<_> = words.split(' ').take(4).map(Version::parse).collect();
    for a in &versions {
        assert_eq!(a.precedence(a), a.is_ordered().then_some(Ordering::Equal));
        assert_eq!(Version::parse(&a.to_string()), *a);
        assert!(Version::parse_numeric(&a.to_string()).is_none_or(|numeric| a.is_in(&numeric)));
        for b in &versions {
            assert_eq!(a.precedence(b), b.precedence(a).map(Ordering::reverse));
            assert!(a != b || a.precedence(b) == a.precedence(a));
            assert!(versions.iter().all(|c| !(a.is_above(b) && b.is_above(c)) || a.is_above(c)));
        }
    }
}

/// The parts make up the whole.
pub fn image(reference: &str) {
    let image = ImageRef::parse(reference);
    let part = |mark: char, part: Option<&str>| part.map(|part| format!("{mark}{part}")).unwrap_or_default();
    assert_eq!(format!("{}{}{}", image.repository, part(':', image.tag), part('@', image.digest)), reference);
    assert!(image.repository.ends_with(image.path()) && image.path().ends_with(image.base_name()));
}

/// It keeps its value when written in billionths, and agrees with a float where it is one.
pub fn quantity(text: &str) {
    let Some(quantity) = Quantity::parse(text) else { return };
    assert_eq!(Quantity::parse(&format!("{}n", quantity.billionths())), Some(quantity));
    if let Ok(float) = text.parse::<f64>() {
        assert!((quantity.billionths() as f64 - float * 1e9).abs() <= 1.0 + float * 1e-3, "{quantity:?}");
    }
}
