//! Real Kubernetes clusters for tests.
//!
//! Most tests take a fresh namespace on a shared cluster where rollguard already runs:
//!
//! ```ignore
//! let Some(ns) = shared::control_plane() else { return }; // or `shared::node()`, where pods run
//! ns.apply(MANIFEST).ok();
//! let denial = ns.apply(CHANGED).denied();
//! eventually("the rollout", || ns.get("deployment/web")["status"]["readyReplicas"] == 1);
//! ```
//!
//! A test that kills rollguard, configures it or installs the chart starts a cluster of its own:
//!
//! ```ignore
//! let Some(cluster) = Setup::node().start() else { return };
//! let mut rollguard = Rollguard::on(&cluster).replicas(2).start();
//! let ns = cluster.namespace();
//! ```
//!
//! `None` means that this machine cannot run the tier. The harness has then said why, or panicked in CI.

mod argo_cd;
mod cluster;
mod command;
mod credentials;
mod images;
mod namespace;
mod registration;
mod relay;
mod rollguard;
mod sandbox;
pub(crate) mod shared;
mod tools;
mod wait;

pub(crate) use argo_cd::{Application, ArgoCd};
pub(crate) use cluster::{Cluster, Setup};
pub(crate) use command::{Cmd, Output, Running};
pub(crate) use images::{BUSYBOX_IMAGE, ROLLGUARD_IMAGE, add_busybox};
pub(crate) use namespace::Namespace;
pub(crate) use relay::Relay;
pub(crate) use rollguard::Rollguard;
pub(crate) use tools::{Helm, repo_path, skip};
pub(crate) use wait::{eventually, eventually_some};

/// A default StorageClass with no driver. [`Namespace::bind_claim`] plays that.
pub(crate) const DEFAULT_CLASS: &str = "
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}
provisioner: storage.example/none
";

/// Asserts that `text` holds every one of `parts`.
#[track_caller]
pub(crate) fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}
