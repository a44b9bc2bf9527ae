//! Clusters with a default rollguard that tests share, a namespace each. Leave their servers alone.

use std::sync::LazyLock;

use super::{Cluster, Namespace, Rollguard, Setup};

type Shared = LazyLock<Option<(Cluster, Rollguard)>>;

static CONTROL_PLANE: Shared = LazyLock::new(|| start(Setup::control_plane()));
static NODE: Shared = LazyLock::new(|| start(Setup::node()));

fn start(setup: Setup) -> Option<(Cluster, Rollguard)> {
    let cluster = setup.start()?;
    let rollguard = Rollguard::on(&cluster).start();
    Some((cluster, rollguard))
}

/// A namespace on a cluster where no pod runs.
pub(crate) fn control_plane() -> Option<Namespace> {
    CONTROL_PLANE.as_ref().map(|(cluster, _)| cluster.namespace())
}

/// A namespace on a cluster where pods run.
pub(crate) fn node() -> Option<Namespace> {
    NODE.as_ref().map(|(cluster, _)| cluster.namespace())
}

/// The rollguard that serves a shared namespace, for its metrics and its log.
pub(crate) fn rollguard(ns: &Namespace) -> &'static Rollguard {
    let shared = if ns.cluster.has_node() { &NODE } else { &CONTROL_PLANE };
    &shared.as_ref().expect("a shared cluster").1
}
