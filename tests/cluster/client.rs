//! The ways in which people send a chart to a cluster.

use crate::harness::{Helm, Namespace, Output};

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

    /// The client that creates what this one then updates.
    pub(crate) fn installer(self) -> Self {
        match self {
            Self::Replace => Self::Apply,
            other => other,
        }
    }
}
