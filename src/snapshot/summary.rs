//! What the snapshot keeps of an object: a few hundred bytes, never the object.

use ecow::EcoString;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::moment::Moment;
use crate::api::hold::Hold;
use crate::api::images::Images;
use crate::api::kept_selector::KeptSelector;
use crate::api::{names, remedy, upgrading};
use crate::kubernetes::service::Service;
use crate::kubernetes::version::Version;
use crate::kubernetes::well_known;
use crate::workload::{Progress, Workload, WorkloadKey, WorkloadKind};

/// Labels in one allocation, as `key=value,` repeated. Kubernetes allows no comma or equals sign in a label.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Labels(Box<str>);

impl Labels {
    pub fn new<'l>(pairs: impl Iterator<Item = (&'l str, &'l str)>) -> Self {
        Self(pairs.flat_map(|(key, value)| [key, "=", value, ","]).collect::<Vec<_>>().concat().into())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split(',').filter_map(|pair| pair.split_once('='))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        find(self.0.split(','), key)
    }
}

fn find<'l>(mut pairs: impl Iterator<Item = &'l str>, key: &str) -> Option<&'l str> {
    pairs.find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
}

/// The labels of a pod template, then [`OWN`], then those of its workload that differ from them.
///
/// Keys are stored without [`COMMON_PREFIX`], which makes up half of a typical workload's. They keep its slash, with
/// which no other key can start.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WorkloadLabels(Labels);

const COMMON_PREFIX: &str = "app.kubernetes.io";
const OWN: (&str, &str) = ("", "");

impl WorkloadLabels {
    fn of(workload: &Workload<'_>) -> Self {
        let of_pods = &workload.spec.template.metadata.labels;
        let own = workload.metadata.labels.iter().filter(|(key, value)| of_pods.get(key) != Some(value));
        Self(Labels::new(of_pods.iter().chain([OWN]).chain(own).map(|(key, value)| (Self::short(key), value))))
    }

    /// A label of the workload or, failing that, of its pod template.
    pub fn get(&self, key: &str) -> Option<&str> {
        find(self.0.0.rsplit(','), Self::short(key))
    }

    /// A label of the pod template.
    pub fn of_pods(&self, key: &str) -> Option<&str> {
        find(self.0.0.split(',').take_while(|pair| *pair != "="), Self::short(key))
    }

    /// The keys of the workload's labels and of its pod template's.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        let whole = |key: &str| if key.starts_with('/') { format!("{COMMON_PREFIX}{key}") } else { key.into() };
        self.0.iter().filter(|pair| *pair != OWN).map(move |(key, _)| whole(key))
    }

    /// The values of the pod template's labels.
    pub fn values_of_pods(&self) -> impl Iterator<Item = &str> {
        self.0.iter().take_while(|pair| *pair != OWN).map(|(_, value)| value)
    }

    fn short(key: &str) -> &str {
        key.strip_prefix(COMMON_PREFIX).filter(|rest| rest.starts_with('/')).unwrap_or(key)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WorkloadSummary {
    pub key: WorkloadKey,
    pub resource_version: EcoString,
    pub created: Option<Moment>,
    pub labels: WorkloadLabels,
    pub kept_selector: Option<Box<KeptSelector>>,
    pub images: Images,
    /// A hash of the pod template's JSON, or zero for an object that is not stored yet.
    pub template: u64,
    /// The hold, if one is recorded and the brake is on.
    pub hold: Option<Box<Hold>>,
    /// The value of `rollguard.dev/override`.
    pub override_version: Option<Box<str>>,
    pub labelled_ordered: bool,
    /// It has `rollguard.dev/upgrading`, so its clients wait.
    pub labelled_upgrading: bool,
    /// A remedy has yet to re-create it, or has done so and its pods are not yet as requested.
    pub under_remedy: bool,
    /// A remedy has re-created it, and its first rollout has yet to end.
    pub recreated: bool,
    /// Another controller owns it, and would undo a hold.
    pub owned: bool,
    pub deleting: bool,
    /// It is being deleted with `--cascade=orphan`, so its pods will outlive it.
    pub orphaning: bool,
    pub progress: Progress,
    /// The value of `helm.sh/hook`, such as `pre-upgrade`.
    pub helm_hook: Option<Box<str>>,
}

impl WorkloadSummary {
    pub fn of(kind: WorkloadKind, workload: &Workload<'_>) -> Self {
        let (meta, spec) = (&workload.metadata, &workload.spec);
        let mut progress = upgrading::true_progress(kind, workload);
        // A Job that is about to be replaced has its real run ahead of it.
        progress.end.take_if(|_| meta.annotations.has(names::REMEDY));
        Self {
            key: WorkloadKey::new(kind, meta.display_name()),
            resource_version: meta.resource_version.as_str().into(),
            created: meta.created().map(Moment::of),
            labels: WorkloadLabels::of(workload),
            kept_selector: KeptSelector::of(workload).map(Box::new),
            images: Images::of(&spec.template),
            template: 0,
            hold: Hold::in_force_on(kind, workload).map(Box::new),
            override_version: meta.annotations.get(names::OVERRIDE).map(|version| version.trim().into()),
            labelled_ordered: meta.labels.get(names::ORDERED) == Some("true"),
            labelled_upgrading: upgrading::is_labelled(meta),
            under_remedy: remedy::is_under_remedy(meta),
            recreated: meta.annotations.has(names::RECREATED_FROM),
            owned: meta.controller().is_some(),
            deleting: meta.deletion_timestamp.is_set(),
            orphaning: meta.is_orphaning(),
            progress,
            helm_hook: meta.annotations.get(well_known::HELM_HOOK).map(Into::into),
        }
    }

    /// Whether a hold or a remedy stands between it and the pods that were asked for.
    pub fn is_stopped(&self) -> bool {
        self.hold.is_some() || self.under_remedy
    }

    /// Whether it is not stopped, and its own status says that it has rolled out. A status does not count terminating
    /// pods, so old pods may still be running.
    pub fn reports_complete(&self) -> bool {
        !self.is_stopped() && self.progress.is_rolled_out()
    }

    /// Whether it is complete, so that its template's version counts as one that it has run. With no replicas, that is
    /// so only for a kind that keeps no data: a StatefulSet's volumes are still as its last pods left them.
    pub fn has_run_its_template(&self) -> bool {
        let is_stateless = self.key.kind.rollout().is_some_and(|rollout| !rollout.keeps_data);
        self.reports_complete() && (self.progress.desired > 0 || is_stateless)
    }

    /// Whether this differs from `before`, which was rolled out, only by writes that change no pod. Such a write can
    /// raise the generation, which makes the status look out of date though it is not.
    pub fn is_untouched_since(&self, before: &Self) -> bool {
        let (is, was) = (&self.progress, &before.progress);
        before.reports_complete()
            && (self.template, self.created, is.desired, &is.revision)
                == (before.template, before.created, was.desired, &was.revision)
    }

    /// Whether it has a label of rollguard's or a hold, which the controller removes when no order wants them.
    pub fn bears_marks(&self) -> bool {
        self.labelled_ordered || self.labelled_upgrading || self.hold.is_some()
    }

    pub fn leaves_orphans(&self) -> bool {
        self.orphaning && self.progress.desired > 0
    }

    pub fn overrides(&self, version: &Version) -> bool {
        self.override_version.as_deref().is_some_and(|admitted| Version::parse(admitted) == *version)
    }

    /// The images that pods are created with. Under a hold, those are the ones from before the held change.
    pub fn started_images(&self) -> &Images {
        self.hold.as_ref().map_or(&self.images, |hold| &hold.from)
    }
}

/// Where a Service sends TCP traffic.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ServiceSummary {
    pub selector: Labels,
    pub tcp_targets: Box<[ServiceTarget]>,
}

/// One TCP port of a Service.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ServiceTarget {
    pub name: EcoString,
    pub app_protocol: EcoString,
    pub port: i32,
    pub target_port: IntOrString,
}

impl ServiceSummary {
    /// `None` for a Service that selects no pods.
    pub fn of(service: &Service<'_>) -> Option<Self> {
        let selector = Labels::new(service.spec.selector.get()?.iter());
        selector.iter().next()?;
        let tcp = service.spec.ports.iter().filter(|port| port.protocol() == "TCP");
        let tcp_targets = tcp.map(|port| ServiceTarget {
            name: port.name.as_str().into(),
            app_protocol: port.app_protocol.as_str().into(),
            port: port.port,
            target_port: port.target_port.get().unwrap_or(IntOrString::Int(port.port)),
        });
        Some(Self { selector, tcp_targets: tcp_targets.collect() })
    }
}
