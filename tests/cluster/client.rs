//! The ways in which people send a chart to a cluster.

use crate::chart::Chart;
use crate::harness::{Helm, Namespace, Output, eventually_some};

/// The release that [`Client::send_manifests`] makes.
pub(crate) const RELEASE: &str = "rendered";

#[derive(Clone, Copy, Debug)]
pub(crate) enum Client {
    Helm3,
    Helm4,
    Apply,
    ServerSideApply,
    Replace,
}

impl Client {
    /// Installs or upgrades. `chart` is Helm's arguments: the release, the chart and its values.
    pub(crate) fn send(self, ns: &Namespace, chart: &[String]) -> Output {
        let helm = |helm| ns.helm(helm, "upgrade --install").args(chart).run();
        let manifest = || ns.helm(Helm::V4, "template").args(chart).ok().stdout;
        match self {
            Self::Helm3 => helm(Helm::V3),
            Self::Helm4 => helm(Helm::V4),
            Self::Apply => ns.apply(&manifest()).run(),
            Self::ServerSideApply => ns.apply(&manifest()).arg("--server-side").run(),
            Self::Replace => ns.replace(&manifest()),
        }
    }

    /// As [`Self::send`], for manifests that are rendered already.
    pub(crate) fn send_manifests(self, ns: &Namespace, manifests: &str) -> Output {
        match self {
            Self::Helm3 | Self::Helm4 => self.send(ns, &Chart::of(manifests).release(RELEASE)),
            Self::Apply => ns.apply(manifests).run(),
            Self::ServerSideApply => ns.apply(manifests).arg("--server-side").run(),
            Self::Replace => ns.replace(manifests),
        }
    }

    /// The client that creates what this one then updates.
    pub(crate) fn installer(self) -> Self {
        match self {
            Self::Replace => Self::Apply,
            other => other,
        }
    }
}

/// Helm 3's `upgrade --force` of the release that [`Client::send_manifests`] has made. A race with a controller's write
/// is retried.
pub(crate) fn force(ns: &Namespace, manifests: &str) -> Output {
    eventually_some("a replace without a conflict", || {
        let output = ns.helm(Helm::V3, "upgrade --force").args(Chart::of(manifests).release(RELEASE)).run();
        (!output.is_conflict()).then_some(output)
    })
}
