//! A leftover is one of two halves that exclude each other, such as `value` beside `valueFrom`. The patch brings one,
//! and the other is only carried over from the live object.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::{Value, json};

use crate::api::leader_probes::runs_rollguard;
use crate::api::readiness::InjectedReadiness;
use crate::json::{Edit, Json, Lazy, field_path, segments};
use crate::kubernetes::difference::Stated;
use crate::kubernetes::meta::Meta;
use crate::kubernetes::service::Service;
use crate::kubernetes::template::{Container, Probe};
use crate::rules::{Change, Check, Finding, Pass, Rule, WorkloadChange};
use crate::workload::pointers::template_pointer;

pub(crate) static RULE: Rule = Rule::new(
    Pass::Merge,
    "merge-leftovers",
    Check::ServiceOrWorkload(of_service, of_workload),
    include_str!("merge_leftovers.md"),
);

// The halves are listed, so that a field which a later Kubernetes adds beside them is never taken for one.
const VALUES: &[&str] = &["value", "valueFrom"];
const VALUE_SOURCES: &[&str] = &["fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"];
const HANDLERS: &[&str] = &["exec", "httpGet", "tcpSocket", "grpc", "sleep"];
const POD_STORAGE: &[&str] = &["emptyDir", "secret", "configMap", "projected", "downwardAPI", "ephemeral", "image"];
/// The volume sources whose data outlives a pod.
#[rustfmt::skip]
const LASTING_STORAGE: &[&str] = &[
    "persistentVolumeClaim", "hostPath", "csi", "nfs", "iscsi", "fc", "cephfs", "rbd", "awsElasticBlockStore",
    "gcePersistentDisk", "azureDisk", "azureFile",
];

/// Each leftover is looked for in the manifest, so their number bounds the work. No edit by hand leaves this many.
const MOST_LEFTOVERS: usize = 100;

/// The pointers to the two halves, and how a message names them.
struct Leftover {
    carried: String,
    brought: String,
    description: String,
    /// The carried half mounts data that the pods would start without.
    holds_data: bool,
}

fn of_service(change: &Change<'_, Service<'_>>) -> Vec<Finding> {
    let mut names: Vec<_> = change.new.spec.ports.iter().map(|port| &port.name).collect();
    names.sort_unstable();
    let Some(old) = change.old.filter(|_| names.windows(2).any(|pair| pair[0] == pair[1])) else { return Vec::new() };
    let [new_ports, old_ports] =
        [change.new_json, change.old_json].map(|json| json.value_at("/spec/ports").unwrap_or_default());
    // A patch by hand that adds a port and forgets its name does not mean to replace the only one.
    let with_unnamed = change.new.metadata.reapplied_since(&old.metadata);
    let leftovers = same_name("/spec/ports", "port", [&new_ports, &old_ports], with_unnamed);
    findings(&change.new.metadata, change.new_json, leftovers)
}

fn of_workload(change: &WorkloadChange<'_>) -> Vec<Finding> {
    let Some(old) = change.old.filter(|_| !change.new.metadata.is_sent_whole()) else { return Vec::new() };
    let (now, before) = (&change.new.spec.template.spec, &old.spec.template.spec);
    let mut leftovers = Vec::new();
    if let Some([new, old]) = changed(&now.volumes, &before.volumes) {
        let sources = [POD_STORAGE, LASTING_STORAGE].concat();
        for (index, new, old) in by_name(&new, &old) {
            let pointer = template_pointer(&format!("spec/volumes/{index}"));
            leftovers.extend(exclusive(&pointer, &format!("the volume {}", new["name"]), [new, old], &sources));
        }
    }
    let lists = [
        ("initContainers", &now.init_containers, &before.init_containers),
        ("containers", &now.containers, &before.containers),
    ];
    for (list, now, before) in lists {
        let before: HashMap<_, _> = before.iter().map(|container| (&container.name, container)).collect();
        for (index, new) in now.iter().enumerate() {
            let Some(&old) = before.get(&new.name) else { continue };
            leftovers.extend(in_container(change, [new, old], || template_pointer(&format!("spec/{list}/{index}"))));
        }
    }
    findings(&change.new.metadata, change.new_json, leftovers)
}

/// `pointer` gives the container's place in the new object.
fn in_container(
    change: &WorkloadChange<'_>,
    [new, old]: [&Container<'_>; 2],
    pointer: impl Fn() -> String,
) -> Vec<Leftover> {
    let mut leftovers = Vec::new();
    let of_container = |what: &str| format!("{what} of {}", new.name);
    if let Some([new, old]) = changed(&new.env, &old.env) {
        for (index, new, old) in by_name(&new, &old) {
            let at = format!("{}/env/{index}", pointer());
            let variable = of_container(&format!("the variable {}", new["name"]));
            leftovers.extend(exclusive(&at, &variable, [new, old], VALUES));
            let sources = [&new["valueFrom"], &old["valueFrom"]];
            leftovers.extend(exclusive(&format!("{at}/valueFrom"), &variable, sources, VALUE_SOURCES));
        }
    }
    if let Some([new, old]) = changed(&new.ports, &old.ports) {
        leftovers.extend(same_name(&format!("{}/ports", pointer()), "containerPort", [&new, &old], false));
    }
    if let Some([new, old]) = changed(&new.lifecycle, &old.lifecycle) {
        for hook in ["postStart", "preStop"] {
            let pointer = format!("{}/lifecycle/{hook}", pointer());
            leftovers.extend(exclusive(
                &pointer,
                &of_container(&format!("the {hook} hook")),
                [&new[hook], &old[hook]],
                HANDLERS,
            ));
        }
    }
    // The rules that add and wrap probes clear up after themselves.
    let is_injected = || {
        let record = change.old.and_then(|old| InjectedReadiness::on(&old.spec.template));
        record.is_some_and(|record| new.name == record.container.as_str())
    };
    let probes = [
        ("readinessProbe", &new.readiness_probe, &old.readiness_probe),
        ("livenessProbe", &new.liveness_probe, &old.liveness_probe),
        ("startupProbe", &new.startup_probe, &old.startup_probe),
    ];
    for (field, new, old) in probes {
        let (Some(new), Some(old)) = (new, old) else { continue };
        if new.handler_count() > 1 && !runs_rollguard(new) && !(field == "readinessProbe" && is_injected()) {
            let (pointer, probe) = (format!("{}/{field}", pointer()), of_container(&format!("the {field}")));
            leftovers.extend(exclusive(&pointer, &probe, [&handlers(new), &handlers(old)], HANDLERS));
        }
    }
    leftovers
}

fn handlers(probe: &Probe<'_>) -> Value {
    let [exec, http_get, tcp_socket, grpc] =
        [probe.exec.cast(), probe.http_get.cast(), probe.tcp_socket.cast(), probe.grpc.cast()]
            .map(|it: Lazy<'_, Value>| it.get());
    json!({"exec": exec, "httpGet": http_get, "tcpSocket": tcp_socket, "grpc": grpc})
}

fn changed<T>(new: &Lazy<'_, T>, old: &Lazy<'_, T>) -> Option<[Value; 2]> {
    (new != old).then(|| Some([new.cast().get()?, old.cast().get()?]))?
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn name(item: &Value) -> &str {
    item["name"].as_str().unwrap_or_default()
}

/// Each changed item of the `new` list, after its index and before its namesake in the `old` one.
fn by_name<'v>(new: &'v Value, old: &'v Value) -> impl Iterator<Item = (usize, &'v Value, &'v Value)> {
    let old: HashMap<_, _> = items(old).map(|item| (name(item), item)).collect();
    items(new)
        .enumerate()
        .filter_map(move |(index, item)| Some((index, item, *old.get(name(item)).filter(|old| **old != item)?)))
}

/// The leftover in an object that may have only one of the fields `halves`.
fn exclusive(pointer: &str, subject: &str, [new, old]: [&Value; 2], halves: &[&str]) -> Option<Leftover> {
    let present: Vec<_> = halves.iter().filter(|half| !new[half].is_null()).collect();
    let [first, second] = present[..] else { return None };
    let (carried, brought) = if old[first].is_null() { (second, first) } else { (first, second) };
    (old[carried] == new[carried] && old[brought].is_null()).then(|| Leftover {
        carried: format!("{pointer}/{carried}"),
        brought: format!("{pointer}/{brought}"),
        description: format!("the live {carried} from {subject}, since the update brings {brought}"),
        holds_data: LASTING_STORAGE.contains(carried),
    })
}

/// The leftovers in a list of ports, which a patch merges by their `number` and not by their names.
fn same_name(pointer: &str, number: &str, [new, old]: [&Value; 2], with_unnamed: bool) -> Vec<Leftover> {
    let mut named = HashMap::<_, Vec<_>>::new();
    items(new).enumerate().for_each(|(index, port)| named.entry(name(port)).or_default().push((index, port)));
    let mut found: Vec<_> = (items(old).filter(|live| with_unnamed || !name(live).is_empty()))
        .filter_map(|live| {
            let [first, second] = named.get(name(live))?[..] else { return None };
            let (carried, brought) = if first.1 == live { (first, second) } else { (second, first) };
            (carried.1 == live && brought.1 != live).then_some((carried, brought))
        })
        .collect();
    // Removing an item renumbers those after it.
    found.sort_by_key(|((index, _), _)| std::cmp::Reverse(*index));
    let leftover = |((index, live), (other, port)): ((usize, &Value), (usize, &Value))| Leftover {
        carried: format!("{pointer}/{index}"),
        brought: format!("{pointer}/{other}"),
        description: format!(
            "the live port {} from {}, since the update gives its name {:?} to port {}",
            live[number],
            field_path(pointer),
            name(live),
            port[number]
        ),
        holds_data: false,
    };
    found.into_iter().map(leftover).collect()
}

/// Repairs the leftovers, unless the sender's own manifest has both halves. That is a mistake in the manifest, and
/// keeping the newer half would switch between the two at every apply.
fn findings(meta: &Meta<'_>, object: Json<'_>, leftovers: Vec<Leftover>) -> Vec<Finding> {
    if leftovers.is_empty() || leftovers.len() > MOST_LEFTOVERS || meta.is_sent_whole() {
        return Vec::new();
    }
    let object = json!({"spec": object.value_at::<Value>("/spec")});
    let manifest: Value = meta.last_applied().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let sets = meta.field_sets();
    let is_meant = |leftover: &Leftover| {
        let halves = [&leftover.carried, &leftover.brought];
        halves.iter().all(|half| is_in(&manifest, &object, half))
            || sets.iter().any(|set| halves.iter().all(|half| owns(set, &object, half)))
    };
    if leftovers.iter().any(is_meant) {
        return Vec::new();
    }
    match leftovers.iter().find(|leftover| leftover.holds_data) {
        Some(leftover) => vec![explain(leftover)],
        None => leftovers.iter().map(repair).collect(),
    }
}

fn repair(Leftover { carried, description, .. }: &Leftover) -> Finding {
    let way_out = "if the live setting was the right one, put it in the manifest";
    Finding::repair(carried, format!("dropped {description}"), way_out, vec![Edit::remove(carried)])
}

fn explain(Leftover { carried, description, .. }: &Leftover) -> Finding {
    let message = format!("the API server will refuse this: it would have to drop {description}");
    Finding::explain(
        carried,
        message,
        "put the live source in the manifest; to do without its data, use `kubectl edit`",
    )
}

/// The steps of `pointer` through `object`: each segment, with the item that it names if it is an index.
fn steps<'v>(object: &'v Value, pointer: &'v str) -> impl Iterator<Item = (Cow<'v, str>, Option<&'v Value>)> {
    segments(pointer).scan(object, |parent, segment| {
        let item = parent.as_array().and_then(|list| list.get(segment.parse::<usize>().ok()?));
        *parent = item.unwrap_or(&parent[&*segment]);
        Some((segment, item))
    })
}

/// Whether one manager's field `set` has what `pointer` names in `object`.
fn owns(set: &Value, object: &Value, pointer: &str) -> bool {
    let mut stated = Stated::Owned(vec![set]);
    for (field, item) in steps(object, pointer) {
        stated = item.map_or_else(|| stated.field(&field), |item| stated.item(item));
    }
    stated.is_any()
}

/// Whether `manifest` has what `pointer` names in `object`. The lists of the two may be in different orders.
fn is_in(manifest: &Value, object: &Value, pointer: &str) -> bool {
    let is_same = |a: &Value, b: &Value| ["name", "port", "containerPort"].iter().all(|key| a[key] == b[key]);
    let found = steps(object, pointer).try_fold(manifest, |parent, (field, item)| match item {
        Some(item) => items(parent).find(|other| is_same(other, item)),
        None => parent.get(&*field),
    });
    found.is_some_and(|value| !value.is_null() && value != "")
}
