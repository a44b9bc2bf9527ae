//! Rules that add probes to a pod template, and rules that find rollouts which would deadlock.
//!
//! `readiness-probe` adds a readiness probe that a `ProbeSelector` chooses, and `leader-probes` makes probes aware of a
//! leader election. Each leaves a *record*, an annotation on the pod template that says what it added, so that a later
//! write can update or remove exactly that. The deadlock rules run afterwards, and read the new and the old workload as
//! a `Side` each.
//!
//! A wrong probe causes an outage, so a rule changes an object only on firm evidence. A mere hint is for `check` and
//! `audit`.

pub(super) mod annotations;
pub(super) mod as_written;
mod containers;
mod delivery;
mod election;
pub(super) mod failing;
pub(super) mod leader_deadlock;
mod leader_injection;
pub(super) mod leader_probes;
mod objections;
pub(super) mod peer_deadlock;
mod ports;
pub(super) mod probe_port;
mod readiness_evidence;
pub(super) mod readiness_probe;
mod rollout;
mod side;
pub(super) mod surge_deadlock;
mod volumes;
mod wrapper;
