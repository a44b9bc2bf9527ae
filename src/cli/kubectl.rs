//! The flags that commands share with kubectl.

use std::path::PathBuf;
use std::time::Duration;

use kube::Client;

use super::Failure;
use crate::client::Target;
use crate::text::parse_duration;

const HEADING: &str = "Cluster";
const LONGEST_TIMEOUT: Duration = Duration::from_hours(24 * 365);

#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Kubectl {
    /// The kubeconfig to use, in place of KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    kubeconfig: Option<PathBuf>,

    /// The context to use, in place of the current one
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    context: Option<String>,

    /// The namespace, in place of the context's
    #[arg(short, long, value_name = "NAME", help_heading = HEADING)]
    pub namespace: Option<String>,
}

/// kubectl's connection flags, with `-A`, for commands that can span the cluster.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub(super) struct Scope {
    #[command(flatten)]
    pub kubectl: Kubectl,

    /// Every namespace
    #[arg(short = 'A', long, help_heading = HEADING)]
    pub all_namespaces: bool,
}

impl Kubectl {
    /// Without `--live` no cluster is read, which someone who names one does not expect.
    pub fn refuse_a_cluster_unless(&self, live: bool) -> Result<(), Failure> {
        match !live && (self.kubeconfig.is_some() || self.context.is_some()) {
            true => Err("--kubeconfig and --context need --live".into()),
            false => Ok(()),
        }
    }

    /// Connects to the cluster. The client's default namespace is `--namespace`, or else the context's.
    pub async fn connect(&self) -> Result<Client, Failure> {
        let target = Target {
            kubeconfig: self.kubeconfig.as_deref(),
            context: self.context.as_deref(),
            namespace: self.namespace.as_deref(),
        };
        target.connect().await.map_err(|cause| Failure(format!("no cluster to use: {cause}")))
    }
}

impl Scope {
    /// The namespace to work in, or `None` for all of them.
    pub fn namespace<'c>(&self, client: &'c Client) -> Option<&'c str> {
        (!self.all_namespaces).then(|| client.default_namespace())
    }
}

/// The parser of `--timeout`.
pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    parse_duration(text).filter(|duration| *duration <= LONGEST_TIMEOUT).ok_or("expected a duration such as 30s or 10m")
}

/// Gives `work` up after `timeout`, which is no limit when zero.
pub(super) async fn within<T>(timeout: Duration, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    if timeout.is_zero() {
        return work.await;
    }
    tokio::time::timeout(timeout, work)
        .await
        .map_err(|_| Failure(format!("the cluster did not answer within {timeout:?}")))?
}

pub(super) fn refused(error: kube::Error) -> Failure {
    Failure(crate::client::describe(&error))
}
