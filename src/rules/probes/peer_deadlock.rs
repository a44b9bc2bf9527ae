use super::election::standby_cure;
use super::side::{Hazard, due};
use crate::kubernetes::template::Container;
use crate::rules::{Check, Finding, InAudit, Kinds, Pass, Rule, WorkloadChange};
use crate::workload::STATEFUL_SET;
use crate::workload::pointers::container_pointer;

pub(crate) static RULE: Rule = Rule::new(
    Pass::Deadlock,
    "peer-deadlock",
    Check::Workload(Kinds::Only(STATEFUL_SET), check),
    include_str!("peer_deadlock.md"),
)
.audited_as(InAudit::Hazard);

/// Text that marks a readiness check which passes only with a quorum, and the check's name for a message.
const QUORUM_CHECKS: [(&str, &str); 7] = [
    ("_cluster/health", "Elasticsearch's cluster health"),
    ("endpoint health", "etcd's endpoint health"),
    ("/v1/status/leader", "Consul's leader check"),
    ("/health?ready=1", "CockroachDB's readiness"),
    ("cluster_state", "Redis Cluster's state"),
    ("wsrep_ready", "Galera's readiness"),
    ("check_running", "RabbitMQ's check_running"),
];

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    due(change, |side| {
        let (spec, template) = (&side.written.spec, &side.written.spec.template);
        if spec.pod_management_policy() != "OrderedReady" || spec.replicas() < 2 {
            return Vec::new();
        }
        let way_out = "create it with podManagementPolicy: Parallel";
        let needs_peers = template.spec.containers.iter().enumerate().find_map(|(index, container)| {
            let check = quorum_check(container)?;
            let cause = format!("under OrderedReady the first pod starts alone, and {check} needs its peers");
            let pointer = container_pointer(index, "readinessProbe");
            Some(Hazard::possible(Finding::advise(
                pointer,
                format!("it can deadlock at a cold start: {cause}"),
                way_out,
            )))
        });
        let needs_to_lead = || {
            let evidence = side.gated_by()?;
            let cause = format!("OrderedReady waits for each pod, and only the leader is Ready ({evidence})");
            let message = format!("it will deadlock at its first standby: {cause}");
            Some(Hazard::certain(Finding::advise("/spec/podManagementPolicy", message, standby_cure(evidence))))
        };
        needs_peers.or_else(needs_to_lead).into_iter().collect()
    })
}

fn quorum_check(container: &Container<'_>) -> Option<&'static str> {
    let probe = container.readiness_probe.as_ref()?;
    let command = probe.exec.or_default().command.iter().map(|word| word.as_str()).collect::<Vec<_>>().join(" ");
    let text = probe.http_get.get().map_or(command, |http| http.path.to_string());
    // With `local=true` and nothing to wait for, Elasticsearch answers from the node's own state and needs no peers.
    let is_local = text.contains("local=true") && !text.contains("wait_for");
    QUORUM_CHECKS.into_iter().find(|(part, _)| text.contains(part) && !is_local).map(|(_, whose)| whose)
}
