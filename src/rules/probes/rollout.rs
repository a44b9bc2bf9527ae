//! The arithmetic of a Deployment's rolling update.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::json::Lazy;
use crate::workload::WorkloadSpec;

pub(super) const DEFAULT_SHARE: &str = "25%";
pub(super) const MAX_UNAVAILABLE: &str = "/spec/strategy/rollingUpdate/maxUnavailable";

/// `maxUnavailable` and `maxSurge`, with their defaults.
pub(super) fn limits(spec: &WorkloadSpec<'_>) -> (IntOrString, IntOrString) {
    let or_default =
        |limit: Option<&Lazy<'_, IntOrString>>| limit.and_then(Lazy::get).unwrap_or_else(|| share(DEFAULT_SHARE));
    let rolling = spec.strategy.rolling_update.as_ref();
    (or_default(rolling.map(|rolling| &rolling.max_unavailable)), or_default(rolling.map(|rolling| &rolling.max_surge)))
}

pub(super) fn share(text: &str) -> IntOrString {
    IntOrString::String(text.into())
}

/// How many old pods may go before a new one is Ready.
pub(super) fn unavailable(spec: &WorkloadSpec<'_>) -> i64 {
    unavailable_of(spec.replicas().into(), spec)
}

/// The same, if the workload had this many `replicas`.
pub(super) fn unavailable_of(replicas: i64, spec: &WorkloadSpec<'_>) -> i64 {
    if !spec.strategy.is_rolling() {
        return replicas;
    }
    let hundredths = |limit| match limit {
        IntOrString::Int(count) => i64::from(count) * 100,
        IntOrString::String(share) => share.trim_end_matches('%').parse::<i32>().map_or(0, i64::from) * replicas,
    };
    let (unavailable, surge) = limits(spec);
    // Kubernetes rounds maxUnavailable down, and makes it 1 if maxSurge is 0 too. So the default of 25% lets no pod go
    // at 3 replicas, and one at 4.
    match (hundredths(unavailable) / 100, hundredths(surge)) {
        (0, 0) => 1,
        (unavailable, _) => unavailable,
    }
}
