//! The flags of `rollguard serve`, and what they default to in and outside a cluster.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use kube::Client;

use super::logging;
use crate::client::{self, ConnectError, Target};
use crate::tls;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Where to serve /mutate and /validate, over TLS [default: 127.0.0.1:8443; in a cluster 0.0.0.0:10250]
    #[arg(long, value_name = "ADDR:PORT")]
    listen: Option<SocketAddr>,

    /// Where to serve /healthz, /readyz and /metrics [default: 127.0.0.1:8080; in a cluster 0.0.0.0:8080]
    #[arg(long, value_name = "ADDR:PORT")]
    admin_listen: Option<SocketAddr>,

    /// The policy: modes and exemptions; reloaded when its content changes
    #[arg(long, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,

    /// The rollguard image that pods copy their leader-election probes from
    #[arg(long, value_name = "REF")]
    pub(super) probe_image: Option<String>,

    /// Use this cluster. Outside a cluster, none is used without it, whatever KUBECONFIG says
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The Lease that elects the replica which runs the controller
    #[arg(long, value_name = "NAME", default_value = "rollguard")]
    pub(super) lease: String,

    /// Keep the label rollguard.dev/leader on the pods that hold their lock
    #[arg(long, value_name = "BOOL", default_value_t = true, action = clap::ArgAction::Set)]
    pub(super) leader_labels: bool,

    /// RUST_LOG sets the level [default: text on a terminal, else json]
    #[arg(long, value_name = "FORMAT")]
    pub(super) log_format: Option<logging::Format>,

    #[command(flatten)]
    pub(super) tls: tls::Args,
}

impl Args {
    pub(super) fn is_in_cluster(&self) -> bool {
        self.kubeconfig.is_none() && client::is_in_pod()
    }

    /// The webhook's address. In a cluster the default port is 10250, because a private GKE control plane reaches only
    /// ports 443 and 10250.
    pub(super) fn listen(&self) -> SocketAddr {
        self.listen.unwrap_or_else(|| self.default_address(if self.is_in_cluster() { 10250 } else { 8443 }))
    }

    pub(super) fn admin_listen(&self) -> SocketAddr {
        self.admin_listen.unwrap_or_else(|| self.default_address(8080))
    }

    fn default_address(&self, port: u16) -> SocketAddr {
        (if self.is_in_cluster() { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST }, port).into()
    }

    pub(super) async fn cluster(&self) -> Result<Option<Client>, ConnectError> {
        match self.kubeconfig.as_deref() {
            Some(path) => Target { kubeconfig: Some(path), ..Target::default() }.connect().await.map(Some),
            None => self.is_in_cluster().then(client::connect_in_pod).transpose(),
        }
    }
}
