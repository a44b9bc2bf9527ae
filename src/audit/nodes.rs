//! Whether a cluster has room for one more pod that cannot share a node or a zone.

use std::collections::{BTreeMap, HashSet};

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

/// The labels of each node.
pub(crate) struct Nodes(Vec<BTreeMap<String, String>>);

impl Nodes {
    /// Control-plane nodes take no workloads, unless there are no others.
    pub fn new(all: impl Iterator<Item = BTreeMap<String, String>>) -> Self {
        let (control_plane, workers): (Vec<_>, Vec<_>) = all.partition(|labels| labels.contains_key(CONTROL_PLANE));
        Self(if workers.is_empty() { control_plane } else { workers })
    }

    /// How many pods fit, at one for each node or for each value of `topology_key`.
    pub(super) fn places(&self, topology_key: Option<&str>) -> usize {
        match topology_key {
            Some(key) => self.0.iter().filter_map(|labels| labels.get(key)).collect::<HashSet<_>>().len(),
            None => self.0.len(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_workers_or_their_zones() {
        let nodes = |labels: &[(&str, &str)]| {
            Nodes::new(labels.iter().map(|(key, value)| BTreeMap::from([(key.to_string(), value.to_string())])))
        };
        let cluster = nodes(&[(CONTROL_PLANE, ""), ("zone", "a"), ("zone", "a"), ("zone", "b")]);
        assert_eq!([cluster.places(None), cluster.places(Some("zone"))], [3, 2]);
        assert_eq!(nodes(&[(CONTROL_PLANE, "")]).places(None), 1);
    }
}
