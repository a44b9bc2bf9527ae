//! Probes and the deadlocks around them. A careless probe causes outages, so only evidence mutates;
//! a hint gets a warning at most.

pub(super) mod annotations;
mod containers;
mod delivery;
mod election;
pub(super) mod leader_deadlock;
pub(super) mod leader_probes;
pub(super) mod peer_deadlock;
pub(super) mod probe_port;
mod readiness_evidence;
pub(super) mod readiness_probe;
mod rollout;
mod side;
pub(super) mod surge_deadlock;
