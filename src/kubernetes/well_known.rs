//! The labels and annotations of Kubernetes, Helm and Argo CD that rollguard reads.

pub(crate) const ARGO_CD_HOOK: &str = "argocd.argoproj.io/hook";
/// The field manager of Argo CD's applies and dry runs.
pub(crate) const ARGO_CD_MANAGER: &str = "argocd-controller";
pub(crate) const ARGO_CD_WAVE: &str = "argocd.argoproj.io/sync-wave";
/// On a claim, this picks the storage class.
pub(crate) const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";
pub(crate) const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";
pub(crate) const HELM_HOOK: &str = "helm.sh/hook";
pub(crate) const HELM_RELEASE: &str = "meta.helm.sh/release-name";
pub(crate) const HELM_RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
/// The labels in which charts give the name of their release.
pub(crate) const HELM_RELEASE_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "release"];
pub(crate) const JOB_NAME: &str = "job-name";
/// The pod labels that the API server adds to a new Job.
pub(crate) const JOB_LABELS: [&str; 4] =
    ["controller-uid", JOB_NAME, "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];
pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
pub(crate) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The StatefulSet controller gives each pod these two labels.
pub(crate) const POD_INDEX: &str = "apps.kubernetes.io/pod-index";
pub(crate) const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";
pub(crate) const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
/// A DaemonSet counts its pod templates in this annotation.
pub(crate) const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

/// The labels that say which chart, version and tool made an object. None of them says what a pod is for.
pub(crate) const HELM_BOOKKEEPING: [&str; 5] =
    ["heritage", "chart", "helm.sh/chart", MANAGED_BY, "app.kubernetes.io/version"];
