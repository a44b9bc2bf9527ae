//! Getting the rollguard binary into an application's container, which may have no shell.

use serde_json::{Map, Value, json};

use crate::api::leader_probes::DELIVERY;
use crate::json::Edit;
use crate::kubernetes::template::{Container, PodTemplate};
use crate::workload::pointers::{POD_TEMPLATE, container_pointer};

const DIRECTORY: &str = "/.rollguard";
const NON_ROOT_USER: i64 = 65532;

/// The edits that add or update the init container that copies the binary, the volume that it lands in, and the
/// application container's mount of that volume.
pub(super) fn add(template: &PodTemplate<'_>, index: usize, container: &Container<'_>, image: &str) -> Vec<Edit> {
    let Installed { init, volume, mount } = Installed::find(template, Some(container));
    let mut edits = Vec::new();
    if volume.is_none() {
        edits.push(Edit::set(format!("{POD_TEMPLATE}/spec/volumes/-"), json!({"name": DELIVERY, "emptyDir": {}})));
    }
    if mount.is_none() {
        edits.push(Edit::set(
            container_pointer(index, "volumeMounts/-"),
            json!({"name": DELIVERY, "mountPath": DIRECTORY, "readOnly": true}),
        ));
    }
    let user = [&container.security_context, &template.spec.security_context]
        .into_iter()
        .find_map(|context| context.get()?.run_as_user.filter(|user| *user != 0));
    let fields = json!({
        "name": DELIVERY,
        "image": image,
        // The default policy depends on the tag. Stating one keeps it the same after a create and after a later change
        // of image.
        "imagePullPolicy": "IfNotPresent",
        "command": ["/rollguard", "probe", "install", DIRECTORY],
        "resources": resources(container),
        "volumeMounts": [{"name": DELIVERY, "mountPath": DIRECTORY}],
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": user.unwrap_or(NON_ROOT_USER),
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    });
    match (init, fields) {
        (Some(init), Value::Object(fields)) => edits.extend(
            fields
                .into_iter()
                .map(|(field, value)| Edit::set(format!("{POD_TEMPLATE}/spec/initContainers/{init}/{field}"), value)),
        ),
        (_, fields) => edits.push(Edit::set(format!("{POD_TEMPLATE}/spec/initContainers/-"), fields)),
    }
    edits
}

/// The init container's resources, which copy the application's CPU and memory. A pod is charged the larger of its init
/// and its other containers, so this costs nothing, keeps the QoS class, and passes any quota that the application
/// does.
fn resources(container: &Container<'_>) -> Value {
    let own = container.resources.or_default();
    let copy = |side: &str| {
        ["cpu", "memory"]
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), own[side].get(name)?.clone())))
            .collect::<Map<_, _>>()
    };
    ["limits", "requests"]
        .into_iter()
        .map(|side| (side, copy(side)))
        .filter(|(_, amounts)| !amounts.is_empty())
        .collect()
}

pub(super) fn init_container<'t, 'a>(template: &'t PodTemplate<'a>) -> Option<&'t Container<'a>> {
    template.spec.init_containers.iter().find(|init| init.name == DELIVERY)
}

pub(super) fn remove(
    template: &PodTemplate<'_>,
    container: Option<(usize, &Container<'_>)>,
) -> impl Iterator<Item = Edit> {
    let Installed { init, volume, mount } = Installed::find(template, container.map(|(_, container)| container));
    let pointers = [
        init.map(|init| format!("{POD_TEMPLATE}/spec/initContainers/{init}")),
        volume.map(|volume| format!("{POD_TEMPLATE}/spec/volumes/{volume}")),
        container.zip(mount).map(|((index, _), mount)| container_pointer(index, &format!("volumeMounts/{mount}"))),
    ];
    pointers.into_iter().flatten().map(Edit::Remove)
}

/// Where an earlier injection's parts are in their lists.
struct Installed {
    init: Option<usize>,
    volume: Option<usize>,
    mount: Option<usize>,
}

impl Installed {
    fn find(template: &PodTemplate<'_>, container: Option<&Container<'_>>) -> Self {
        Self {
            init: template.spec.init_containers.iter().position(|init| init.name == DELIVERY),
            volume: template.spec.volumes.or_default().iter().position(|volume| volume.name == DELIVERY),
            mount: container.and_then(|container| {
                container.volume_mounts.or_default().iter().position(|mount| mount.name == DELIVERY)
            }),
        }
    }
}
