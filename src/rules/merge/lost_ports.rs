//! A client-side merge pairs ports by their number alone. Where one number serves two protocols, it drops a port or
//! keeps a removed one, and reports success.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use crate::json::{Edit, field_path, lookup};
use crate::kubernetes::meta::Meta;
use crate::kubernetes::service::Service;
use crate::rules::{Change, Check, Finding, Pass, Rule, WorkloadChange};
use crate::snapshot::Kind;
use crate::text::listed;
use crate::workload::pointers::{container_pointer, template_pointer};

pub(crate) static RULE: Rule = Rule::new(
    Pass::Merge,
    "lost-ports",
    Check::ServiceOrWorkload(of_service, of_workload),
    include_str!("lost_ports.md"),
);

const SERVICE_PORTS: &str = "/spec/ports";
const KUBECTL_APPLY: &str = "kubectl-client-side-apply";

/// One list of ports in the four places that a client-side apply involves.
struct Lists<'v> {
    /// The field that has a port's number.
    number: &'static str,
    merged: &'v [Value],
    live: &'v [Value],
    manifest: &'v [Value],
    last_manifest: &'v [Value],
}

fn of_service(change: &Change<'_, Service<'_>>) -> Vec<Finding> {
    let Some(old) = change.old else { return Vec::new() };
    if change.manifest.is_some() {
        return Vec::from_iter(foretell(change));
    }
    // Applying the same manifest again mends a Service that lost its port before rollguard came.
    let is_applied = change.field_manager == KUBECTL_APPLY;
    let Some(manifests) = manifests(Kind::Service, &change.new.metadata, &old.metadata, is_applied) else {
        return Vec::new();
    };
    let [merged, live] =
        [change.new_json, change.old_json].map(|json| json.value_at::<Vec<_>>(SERVICE_PORTS).unwrap_or_default());
    let [manifest, last_manifest] = manifests.each_ref().map(|manifest| slice(lookup(manifest, SERVICE_PORTS)));
    Vec::from_iter(
        Lists { number: "port", merged: &merged, live: &live, manifest, last_manifest }.restore(SERVICE_PORTS),
    )
}

fn of_workload(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let Some(old) = change.old else { return Vec::new() };
    let Some(manifests) = manifests(change.kind.into(), &change.new.metadata, &old.metadata, false) else {
        return Vec::new();
    };
    let rolls_pods = change.rolls_pods();
    let stated = manifests.each_ref().map(|manifest| {
        let containers = slice(lookup(manifest, &template_pointer("spec/containers"))).iter();
        HashMap::<_, _>::from_iter(
            containers.map(|it| (it["name"].as_str().unwrap_or_default(), slice(it.get("ports")))),
        )
    });
    let before: HashMap<_, _> = old.spec.template.spec.containers.iter().map(|it| (&it.name, it)).collect();
    let containers = change.new.spec.template.spec.containers.iter().enumerate();
    let restored = containers.filter_map(|(index, container)| {
        let [manifest, last_manifest] =
            stated.each_ref().map(|ports| ports.get(container.name.as_str()).copied().unwrap_or_default());
        let [merged, live] =
            [container, before.get(&container.name)?].map(|it| it.ports.cast::<Vec<Value>>().or_default());
        let lists = Lists { number: "containerPort", merged: &merged, live: &live, manifest, last_manifest };
        // A port that was lost long ago is no reason to restart the pods.
        lists.restore(&container_pointer(index, "ports")).filter(|_| rolls_pods || manifest != last_manifest)
    });
    restored.collect()
}

/// The manifest that this write applies and the one before it, with their defaults, if a port could be at stake.
fn manifests(kind: Kind, new: &Meta<'_>, old: &Meta<'_>, is_applied: bool) -> Option<[Value; 2]> {
    let texts = [new.last_applied()?, old.last_applied().unwrap_or("{}")];
    let has_other_protocol = |text: &&str| text.contains("\"UDP\"") || text.contains("\"SCTP\"");
    if new.is_sent_whole() || (texts[0] == texts[1] && !is_applied) || !texts.iter().any(has_other_protocol) {
        return None;
    }
    let [manifest, last] = texts.map(|text| {
        let mut manifest: Value = serde_json::from_str(text).ok()?;
        (kind.resource().apply_defaults)(&mut manifest).ok().map(|()| manifest)
    });
    Some([manifest?, last.unwrap_or_default()])
}

/// Helm 3 leaves no trace of its manifest, so only `check` can tell that it is about to lose a port.
fn foretell(change: &Change<'_, Service<'_>>) -> Option<Finding> {
    let [now, before] = [change.new, change.old?]
        .map(|service| service.spec.ports.iter().map(|port| (port.port, port.protocol())).collect::<BTreeSet<_>>());
    let is_shared = |ports: &BTreeSet<(i32, &str)>, number: i32| {
        ports.range((number, "")..).take_while(|(other, _)| *other == number).nth(1).is_some()
    };
    let has =
        |ports: &BTreeSet<(i32, &str)>, number| ports.range((number, "")..).next().is_some_and(|port| port.0 == number);
    let (number, _) = now.symmetric_difference(&before).find(|(number, _)| {
        (is_shared(&now, *number) && has(&before, *number)) || (is_shared(&before, *number) && has(&now, *number))
    })?;
    let message = format!(
        "port {number} gains or loses one of two protocols, which Helm 3 merges wrongly while it reports success"
    );
    let way_out = "upgrade with Helm 4, with Helm 3's --force, or with kubectl apply, whose ports rollguard restores";
    Some(Finding::hint(SERVICE_PORTS, message, way_out))
}

fn slice(list: Option<&Value>) -> &[Value] {
    list.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

impl<'v> Lists<'v> {
    fn key(&self, port: &'v Value) -> (i64, &'v str) {
        (port[self.number].as_i64().unwrap_or_default(), port["protocol"].as_str().unwrap_or("TCP"))
    }

    fn by_key(&self, list: &'v [Value]) -> HashMap<(i64, &'v str), &'v Value> {
        list.iter().map(|port| (self.key(port), port)).collect()
    }

    /// The numbers that serve two protocols in either manifest.
    fn shared_numbers(&self) -> HashSet<i64> {
        let shared = |list: &'v [Value]| {
            let mut seen = HashSet::new();
            list.iter().map(|port| self.key(port).0).filter(move |number| !seen.insert(*number))
        };
        shared(self.manifest).chain(shared(self.last_manifest)).collect()
    }

    /// The list as a correct merge would have left it. Only the ports of the `shared` numbers are touched.
    fn corrected(&self, shared: &HashSet<i64>) -> Vec<Value> {
        let [merged, live, manifest, last] =
            [self.merged, self.live, self.manifest, self.last_manifest].map(|it| self.by_key(it));
        let is_shared = |port: &'v Value| shared.contains(&self.key(port).0);
        let stated = self.manifest.iter().filter_map(|port| {
            let key = self.key(port);
            if !is_shared(port) {
                return merged.get(&key).map(|port| (*port).clone());
            }
            // What the manifest has never stated, such as a node port, stays as it is live.
            let mut fields = live.get(&key).and_then(|port| port.as_object()).cloned().unwrap_or_default();
            fields.retain(|field, _| last.get(&key).is_none_or(|last| last.get(field).is_none()));
            fields.extend(port.as_object()?.clone());
            Some(fields.into())
        });
        let names: HashSet<_> = self.manifest.iter().filter_map(|port| port["name"].as_str()).collect();
        let by_hand = self.live.iter().filter(|port| is_shared(port) && !last.contains_key(&self.key(port)));
        let others = self.merged.iter().filter(|port| !is_shared(port)).chain(by_hand).filter(|port| {
            !manifest.contains_key(&self.key(port)) && port["name"].as_str().is_none_or(|name| !names.contains(name))
        });
        stated.chain(others.cloned()).collect()
    }

    fn restore(&self, pointer: &str) -> Option<Finding> {
        let shared = self.shared_numbers();
        let corrected = self.corrected(&shared);
        let of_shared = |list: &[Value]| {
            let ports =
                list.iter().filter(|port| port[self.number].as_i64().is_some_and(|number| shared.contains(&number)));
            let essence = |port: &Value| {
                ["protocol", "name", "targetPort", "hostPort", self.number].map(|field| port[field].to_string())
            };
            let mut ports: Vec<_> = ports.map(essence).collect();
            ports.sort();
            ports
        };
        (of_shared(&corrected) != of_shared(self.merged)).then(|| {
            let numbers = listed(BTreeSet::from_iter(&shared));
            let message = format!(
                "restored {} as the manifest has them: a client-side apply confuses the protocols of port {numbers}",
                field_path(pointer)
            );
            Finding::repair(
                pointer,
                message,
                "a server-side apply needs no such repair",
                vec![Edit::set(pointer, corrected)],
            )
        })
    }
}
