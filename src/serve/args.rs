//! The flags of `rollguard serve`, and what they default to in and outside a cluster.

use std::io::IsTerminal;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use tracing_subscriber::EnvFilter;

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
    log_format: Option<LogFormat>,

    #[command(flatten)]
    pub(super) tls: tls::Args,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

impl Args {
    pub(super) fn is_in_cluster(&self) -> bool {
        self.kubeconfig.is_none() && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some_and(|host| !host.is_empty())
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

    pub(super) async fn cluster(&self) -> Result<Option<Client>, String> {
        let config = match &self.kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path).map_err(|error| error.to_string())?;
                Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
                    .await
                    .map_err(|error| error.to_string())?
            }
            None if self.is_in_cluster() => Config::incluster().map_err(|error| error.to_string())?,
            None => return Ok(None),
        };
        Client::try_from(config).map(Some).map_err(|error| error.to_string())
    }

    pub(super) fn start_logging(&self) {
        // The libraries' reports would repeat rollguard's on every retry, and the client's can quote an object.
        let wanted = std::env::var("RUST_LOG").unwrap_or_default();
        let filter = format!("info,kube_client=off,kube_runtime=error,kube_lease_manager=error,{wanted}");
        let is_terminal = std::io::stderr().is_terminal();
        let logs = tracing_subscriber::fmt()
            .with_env_filter(EnvFilter::new(filter))
            .with_target(false)
            .with_writer(std::io::stderr)
            .log_internal_errors(false);
        match self.log_format.unwrap_or(if is_terminal { LogFormat::Text } else { LogFormat::Json }) {
            LogFormat::Json => logs.json().flatten_event(true).init(),
            LogFormat::Text => logs.with_ansi(is_terminal && std::env::var_os("NO_COLOR").is_none()).init(),
        }
    }
}
