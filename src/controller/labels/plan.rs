//! Which pods must lose or gain the label.

use std::collections::{BTreeMap, BTreeSet};

use crate::kubernetes::lock::{Holder, Lock};
use crate::snapshot::Cluster;

/// One lock that pods compete for. Pods that have the label but name no lock form an election with no `lock`, which
/// nobody wins, so they lose the label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Election {
    pub(super) namespace: String,
    pub(super) lock: Option<Lock>,
}

/// Each pod's name, and whether it carries the label.
pub(super) type Candidates = BTreeMap<String, bool>;

pub(super) fn elections(cluster: &Cluster) -> BTreeMap<Election, Candidates> {
    let mut elections = BTreeMap::<_, Candidates>::new();
    for (namespace, contents) in cluster.namespaces() {
        for pod in contents.pods() {
            let lock = pod.leader_lock.as_ref().and_then(|lock| lock.parse().ok());
            if lock.is_some() || pod.labelled_leader {
                let namespace = namespace.to_owned();
                let candidates = elections.entry(Election { namespace, lock }).or_default();
                candidates.insert(pod.name.to_string(), pod.labelled_leader);
            }
        }
    }
    elections
}

/// The writes to make, in this order.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Plan {
    pub(super) unlabel: BTreeSet<String>,
    pub(super) label: Option<String>,
}

/// The writes that leave only the holder labelled. `last_labelled` is the pod that this replica labelled last, which
/// the snapshot may not show yet.
pub(super) fn plan(candidates: &Candidates, holder: Option<&Holder>, last_labelled: Option<&str>) -> Plan {
    // The longest name that fits wins: the holder `db-1-a_UUID` could be pod `db-1` with a suffix, but is more likely
    // pod `db-1-a`.
    let named = candidates.iter().filter(|(pod, _)| holder.is_some_and(|holder| holder.is(pod)));
    let leader = named.max_by_key(|(pod, _)| pod.len());
    let labelled = candidates.iter().filter(|(_, labelled)| **labelled);
    Plan {
        unlabel: (labelled.map(|(pod, _)| pod.as_str()).chain(last_labelled))
            .filter(|pod| leader.is_none_or(|(leader, _)| leader != pod))
            .map(str::to_owned)
            .collect(),
        label: leader.filter(|(_, labelled)| !**labelled).map(|(pod, _)| pod.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A `*` marks a pod that carries the label. The result reads like `-old +new`.
    fn writes(pods: &str, holder: Option<&str>, last_labelled: Option<&str>) -> String {
        let candidate = |pod: &str| (pod.trim_end_matches('*').to_owned(), pod.ends_with('*'));
        let candidates = pods.split(' ').map(candidate).collect();
        let holder = holder.map(|identity| Holder { identity: identity.to_owned(), term: None });
        let Plan { unlabel, label } = plan(&candidates, holder.as_ref(), last_labelled);
        let unlabel = unlabel.iter().map(|pod| format!("-{pod}"));
        Vec::from_iter(unlabel.chain(label.map(|pod| format!("+{pod}")))).join(" ")
    }

    #[test]
    fn only_the_holder_ends_up_labelled() {
        assert_eq!(writes("a b", Some("b_1"), None), "+b");
        assert_eq!(writes("a b*", Some("b_1"), Some("b")), "");
        assert_eq!(writes("a* b c*", Some("b_1"), None), "-a -c +b");
        assert_eq!(writes("a* b", None, None), "-a");
        assert_eq!(writes("a* b", Some("stranger"), None), "-a");
    }

    #[test]
    fn a_label_that_the_snapshot_has_not_seen_comes_off_first() {
        assert_eq!(writes("a b", Some("b"), Some("a")), "-a +b");
    }

    #[test]
    fn the_longest_name_that_fits_is_the_holder() {
        assert_eq!(writes("db-1 db-1-a db-10", Some("db-1-a_1"), None), "+db-1-a");
        assert_eq!(writes("db-1 db-1-a db-10", Some("db-1_1"), None), "+db-1");
    }
}
