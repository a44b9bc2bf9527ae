//! Volumes that an old and a new pod share, and in which one may hold a lock that the other waits for.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::kubernetes::template::PodTemplate;

/// The kinds of volume that belong to one pod, or that no pod can write to.
const PRIVATE_VOLUMES: [&str; 8] =
    ["emptyDir", "ephemeral", "configMap", "secret", "projected", "downwardAPI", "image", "gitRepo"];

/// The name of a volume that outlives the pod, and that a container can write to.
pub(super) fn shared_volume(template: &PodTemplate<'_>) -> Option<String> {
    let containers = template.spec.containers.iter().chain(template.spec.init_containers.iter());
    let mut written = HashSet::new();
    for mounts in containers.flat_map(|container| [&container.volume_mounts, &container.volume_devices]) {
        written.extend(
            mounts
                .or_default()
                .iter()
                .filter(|mount| mount.read_only != Some(true))
                .map(|mount| mount.name.to_string()),
        );
    }
    let volumes = template.spec.volumes.cast::<Vec<Map<String, Value>>>().or_default();
    volumes.into_iter().find_map(|mut volume| {
        let name = written.take(volume.remove("name")?.as_str()?)?;
        let is_shared = |(kind, source): (&String, &Value)| {
            source.is_object() && !PRIVATE_VOLUMES.contains(&kind.as_str()) && source["readOnly"] != true
        };
        volume.iter().any(is_shared).then_some(name)
    })
}
