//! The labels and annotations that rollguard reads and writes. All of them are stored data.

/// Namespace label: relaxes every rule that is not locked to `warn` or `off`.
pub(crate) const MODE: &str = "rollguard.dev/mode";
/// Object annotation: rules to skip, separated by commas.
pub(crate) const SKIP: &str = "rollguard.dev/skip";
/// Object annotation: the rules whose repairs its manifest still needs.
pub(crate) const REPAIRED: &str = "rollguard.dev/repaired";
/// Workload annotation: the labels of a requested selector that the kept one lacks, which every pod is to have.
pub(crate) const SELECTOR_LABELS: &str = "rollguard.dev/selector-labels";
/// Pod annotation: those of [`SELECTOR_LABELS`] that the controller has put on this pod.
pub(crate) const ADDED_LABELS: &str = "rollguard.dev/added-labels";

/// Workload annotation: the requested values that a remedy has yet to bring in. It is also the name of the finalizer that
/// keeps a deleted workload until its dependents are safe.
pub(crate) const REMEDY: &str = "rollguard.dev/remedy";
/// Workload annotation: the UID of the object that a remedy has replaced by this one. It stays until clients may go.
pub(crate) const RECREATED_FROM: &str = "rollguard.dev/recreated-from";
/// StatefulSet annotation: the claim templates that a remedy has grown, separated by commas.
pub(crate) const GROWN: &str = "rollguard.dev/grown";
/// The name under which rollguard writes objects.
pub(crate) const FIELD_MANAGER: &str = "rollguard";

/// Workload label that makes the API server call the validating webhook.
pub(crate) const ORDERED: &str = "rollguard.dev/ordered";
/// Pod-template annotation that stands in for the image tag.
pub(crate) const VERSION: &str = "rollguard.dev/version";
/// Workload annotation that admits one version out of order.
pub(crate) const OVERRIDE: &str = "rollguard.dev/override";
/// Workload annotation: the record of a hold.
pub(crate) const HELD: &str = "rollguard.dev/held";
/// Workload annotation: a request to end a hold, good for one write.
pub(crate) const RELEASE: &str = "rollguard.dev/release";
/// Workload annotation: the mutating webhook let a version start. It is good for the one write that brings it.
pub(crate) const TURN: &str = "rollguard.dev/turn";
/// Workload label that makes the API server send its status writes to the mutating webhook, so that clients wait.
pub(crate) const UPGRADING: &str = "rollguard.dev/upgrading";
/// Workload label that the controller changes to have a late status written. It goes with [`UPGRADING`].
pub(crate) const NUDGED: &str = "rollguard.dev/nudged";
/// Workload annotation: the true `status.observedGeneration`, while that field is held back.
pub(crate) const OBSERVED_GENERATION: &str = "rollguard.dev/observed-generation";

/// Pod-template annotation or namespace label that asks for a readiness probe.
pub(crate) const READINESS: &str = "rollguard.dev/readiness";
/// Pod-template annotation: readiness waits for leadership.
pub(crate) const LEADER_GATED: &str = "rollguard.dev/leader-gated";
/// Pod-template annotation that names the election's lock.
pub(crate) const LEADER_LOCK: &str = "rollguard.dev/leader-lock";
/// Label on the pod that holds the lock.
pub(crate) const LEADER: &str = "rollguard.dev/leader";
/// Pod-template annotation: the record of an injected readiness probe.
pub(crate) const INJECTED_READINESS: &str = "rollguard.dev/injected-readiness";
/// Pod-template annotation: the record of injected leader-election probes.
pub(crate) const INJECTED_LEADER_PROBES: &str = "rollguard.dev/injected-leader-probes";
/// Workload annotation: rollguard, not the user, set `maxUnavailable`.
pub(crate) const DEADLOCK_GUARD: &str = "rollguard.dev/deadlock-guard";

/// Event label: the rule whose finding the Event reports.
pub(crate) const RULE: &str = "rollguard.dev/rule";

/// The names in the value of [`SKIP`], [`REPAIRED`] or [`GROWN`].
pub(crate) fn rules_in(value: Option<&str>) -> impl Iterator<Item = &str> {
    value.unwrap_or_default().split(',').map(str::trim).filter(|name| !name.is_empty())
}
