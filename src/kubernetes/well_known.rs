//! The labels and annotations of Kubernetes and Helm that rollguard reads.

pub(crate) const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";
pub(crate) const HELM_HOOK: &str = "helm.sh/hook";
pub(crate) const HELM_RELEASE: &str = "meta.helm.sh/release-name";
pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
pub(crate) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
