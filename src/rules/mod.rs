//! The rules, and the table that lists them, [`RULES`].
//!
//! A [`Rule`] is a pure function from a [`Change`] (one create or update, with the [`World`] around it) to
//! [`Finding`]s. Each finding has an [`Action`]: deny the write, advise, repair it or hold it. A rule never reads its
//! own [`Mode`]; the engine applies that afterwards. Each rule has a file in the folder for its subject, and beside it
//! the page that `rollguard explain` prints.

mod change;
mod claims;
mod finding;
mod merge;
mod namespace_labels;
mod order;
mod probes;
pub(crate) mod remedies;
pub(crate) mod reports;
mod rule;
mod service;
mod shell;
mod values;
mod workload;

pub(crate) use change::{Change, ClaimChange, Objects, OrderChange, WorkloadChange, World};
pub(crate) use finding::{Action, Cure, Finding};
pub(crate) use namespace_labels::idle_labels;
pub(crate) use order::order_mismatch::RULE as ORDER_MISMATCH;
pub(crate) use order::order_spec::RULE as ORDER_SPEC;
pub(crate) use probes::annotations::RULE as ANNOTATIONS;
pub(crate) use probes::failing::FailingProbeReport;
pub(crate) use probes::readiness_probe::{RULE as READINESS_PROBE, infers_probe};
pub(crate) use rule::{Check, Control, InAudit, Kinds, Mode, Pass, Phase, Reliance, Rule};
pub(crate) use service::service_endpoints::{RULE as SERVICE_ENDPOINTS, selectors_to_compare};
pub(crate) use shell::object as kubectl_object;
pub(crate) use values::{cannot_change, shown};
pub(crate) use workload::on_delete::{RULE as ON_DELETE, left_behind};
pub(crate) use workload::recreate::ending_reliance;
pub(crate) use workload::selector_rollback::loses_labels;
pub(crate) use workload::stuck_pod::{RULE as STUCK_POD, stuck_now};

/// Every rule. Within a pass, their edits apply in this order.
pub(crate) static RULES: &[&Rule] = &[
    &merge::merge_leftovers::RULE,
    &merge::lost_ports::RULE,
    &service::service_address::RULE,
    &service::service_node_ports::RULE,
    &service::service_health_check_port::RULE,
    &service::service_class::RULE,
    &service::service_leftovers::RULE,
    &service::service_type::RULE,
    &service::service_endpoints::RULE,
    &workload::selector::RULE,
    &workload::strategy_leftover::RULE,
    &workload::replicas_reset::RULE,
    &workload::service_name::RULE,
    &workload::pod_management_policy::RULE,
    &workload::revision_history::RULE,
    &claims::claim_metadata::RULE,
    &claims::claim_spec::RULE,
    &claims::claim_order::RULE,
    &claims::volume_claim::RULE,
    &workload::job_template::RULE,
    &workload::version_labels::RULE,
    &probes::annotations::RULE,
    &probes::readiness_probe::RULE,
    &probes::leader_probes::RULE,
    &probes::leader_deadlock::RULE,
    &probes::surge_deadlock::RULE,
    &probes::peer_deadlock::RULE,
    &probes::probe_port::RULE,
    &workload::stuck_pod::RULE,
    &workload::on_delete::RULE,
    &order::order_spec::RULE,
    &order::order_mismatch::RULE,
    &order::order_release::RULE,
    &order::order_label::RULE,
    &order::upgrade_path::RULE,
    &order::upgrade_recreate::RULE,
    &order::upgrade_order::RULE,
    &order::upgrade_release::RULE,
    &order::upgrade_hold::RULE,
    &order::upgrade_orphans::RULE,
    &order::upgrade_template::RULE,
    &order::clients_wait::RULE,
    &remedies::GROW_VOLUMES,
    &remedies::RECREATE_WORKLOADS,
    &remedies::RECREATE_JOBS,
    &remedies::REPLACE_STUCK_PODS,
    &remedies::remedy_request::RULE,
    &remedies::remedy_brake::RULE,
    &reports::REFUSED_UPDATE,
    &reports::UNKNOWN_ALLOCATION,
    &reports::LEASE_DEADLOCK,
    &reports::FAILING_PROBE,
    &reports::STUCK_PARTITION,
    &reports::SMALL_CLAIM,
    &reports::OUT_OF_ORDER,
    &reports::STALLED_UPGRADE,
    &reports::MISSED_UPGRADE,
    &reports::WAIT_DEADLOCK,
    &reports::BLOCKED_REMEDY,
];
