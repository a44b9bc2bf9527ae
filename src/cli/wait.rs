//! `rollguard wait`.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget};
use kube::Client;
use tokio::time::{Instant, sleep};

use super::kubectl::{Scope, duration, refused};
use super::status::{describe_instance, headline};
use super::{Exit, Failure, complain, orders, print};
use crate::api::order::InstanceKey;
use crate::api::status::{InstanceStatus, Phase, Reason};
use crate::client;
use crate::order::NO_MEMBERS;
use crate::snapshot::Cluster;
use crate::text::listed;

const POLL: Duration = Duration::from_millis(500);

/// How long past its usual time a read must be unanswered to count as an outage.
const OVERDUE: Duration = Duration::from_secs(5);

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Exit codes: 0 complete, 1 stalled or timed out, 2 could not tell.

Examples:
  helm upgrade milvus ./chart && rollguard wait milvus --timeout 30m
  rollguard wait clusterupgradeorder/pulsar -n team-a --instance orders")]
pub(super) struct Args {
    /// NAME or KIND/NAME of the order
    order: String,

    /// Wait for one instance, such as a Helm release [default: all in the namespace]
    #[arg(long, value_name = "NAME")]
    instance: Option<String>,

    /// How long to wait; 0 for ever
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = duration)]
    timeout: Duration,

    #[command(flatten)]
    scope: Scope,
}

type Instances = BTreeMap<InstanceKey, InstanceStatus>;

impl Args {
    pub async fn run(self) -> Exit {
        let client = self.scope.kubectl.connect().await?;
        let mut instances = Instances::new();
        let (progress, mut contact) = (Progress::new(), Contact::default());
        let limit = if self.timeout.is_zero() { Duration::MAX } else { self.timeout };
        let ended = tokio::time::timeout(limit, self.follow(&client, &mut instances, &mut contact, &progress)).await;
        drop(progress);

        let worst = instances.values().min_by_key(|instance| instance.phase);
        let cause = match (ended, worst) {
            (Ok(Err(failure)), _) => return Err(failure),
            (_, None) => return Err(Failure(format!("the cluster did not answer within {:?}", self.timeout))),
            (_, Some(worst)) if worst.phase == Phase::Complete => {
                return print(&match instances.values().find(|instance| instance.reason == Reason::PartlyUpgraded) {
                    Some(partly) => format!(
                        "{} is complete, but a later stage was not sent the new version: {}\n",
                        self.order,
                        headline(partly)
                    ),
                    None => format!("{} is complete\n", self.order),
                });
            }
            (Ok(Ok(())), Some(worst)) => format!("stalled ({:?})", worst.reason),
            (Err(_), Some(worst)) => match contact.outage() {
                Some(cause) => {
                    let last = headline(worst);
                    return Err(Failure(format!(
                        "cannot tell whether {} is complete: {cause}; last seen: {last}",
                        self.order
                    )));
                }
                None if worst.phase == Phase::Stalled => format!("stalled ({:?})", worst.reason),
                None => format!("timed out after {:?}", self.timeout),
            },
        };
        complain(&format!("{} {cause}: {}", self.order, worst.map(headline).unwrap_or_default()));
        Ok(ExitCode::FAILURE)
    }

    /// Returns when everything is complete or something has stalled.
    async fn follow(
        &self,
        client: &Client,
        instances: &mut Instances,
        contact: &mut Contact,
        progress: &Progress,
    ) -> Result<(), Failure> {
        let namespace = self.scope.namespace(client);
        let mut was_stalled = false;
        let mut found_stalled = None;
        loop {
            let started = Instant::now();
            contact.asked = Some(started);
            let loaded = orders::load(client, namespace).await;
            contact.asked = None;
            match loaded {
                Ok(cluster) => {
                    *contact = Contact { usual: started.elapsed(), ..Contact::default() };
                    let now = self.instances(&cluster, namespace, instances)?;
                    progress.show(instances, &now)?;
                    let phase = now.values().map(|instance| instance.phase).min();
                    let is_stalled = phase == Some(Phase::Stalled);
                    if instances.is_empty() && is_stalled {
                        found_stalled = Some(Instant::now());
                    }
                    *instances = now;
                    // Kinds are read one after another, so any stall must be seen twice.
                    let stays = was_stalled
                        && (instances.values().filter(|instance| instance.phase == Phase::Stalled))
                            .any(|stalled| found_stalled.is_none_or(|at| at.elapsed() >= patience(stalled.reason)));
                    if phase == Some(Phase::Complete) || stays {
                        return Ok(());
                    }
                    was_stalled = is_stalled;
                }
                // The API server may restart mid-upgrade, so after one good read only a 401 or 403 is fatal.
                Err(error) if !instances.is_empty() && !matches!(client::status_code(&error), Some(401 | 403)) => {
                    contact.failures += 1;
                    contact.error = client::describe(&error);
                    if contact.failures == Contact::LASTING {
                        progress.warn(&format!("{}; trying again", contact.error));
                    }
                }
                Err(error) => return Err(refused(error)),
            }
            // The larger the listing, the less often it is asked for.
            sleep(POLL.max(started.elapsed().min(Duration::from_secs(2)) * 4)).await;
        }
    }

    fn instances(&self, cluster: &Cluster, namespace: Option<&str>, earlier: &Instances) -> Result<Instances, Failure> {
        let named: Vec<_> = cluster.orders().filter(|(key, _)| orders::is_named(key, &self.order)).collect();
        if named.is_empty() {
            return Err(Failure(orders::not_found(&self.order, namespace)));
        }
        let mut instances = Instances::new();
        for (key, stored) in named {
            if let Err(faults) = &stored.order {
                return Err(Failure(format!(
                    "{key} is invalid: {}",
                    listed(faults.iter().map(|fault| fault.message()))
                )));
            }
            instances.extend(orders::instances(cluster, stored, namespace, |key| earlier.get(key)));
        }
        instances.retain(|key, _| self.instance.as_deref().is_none_or(|wanted| *key.name == *wanted));
        match &self.instance {
            _ if !instances.is_empty() => Ok(instances),
            Some(name) => Err(Failure(format!("{} has no instance {name}; `rollguard status` lists them", self.order))),
            None => Err(Failure(format!("{} has no members to wait for: {NO_MEMBERS}", self.order))),
        }
    }
}

/// How long a stall that is older than the command gets to clear, since its cure may have been sent just before.
///
/// A cure removes the stall's cause within seconds. The reason is then `NoProgress` until the first new pod appears,
/// which can take an old pod's whole grace period: 30 seconds by default.
fn patience(reason: Reason) -> Duration {
    Duration::from_secs(if reason == Reason::NoProgress { 60 } else { 10 })
}

/// How the latest reads of the cluster went.
#[derive(Default)]
struct Contact {
    /// How long the last good read took.
    usual: Duration,
    /// When the read that is under way began.
    asked: Option<Instant>,
    /// How many reads have failed since the last good one, and the latest one's error.
    failures: u32,
    error: String,
}

impl Contact {
    /// This many failures in a row are an outage.
    const LASTING: u32 = 2;

    /// Why what was last read may no longer be true, if the cluster has stopped answering.
    fn outage(&self) -> Option<String> {
        if self.failures >= Self::LASTING {
            return Some(self.error.clone());
        }
        let silent = self.asked?.elapsed();
        (silent > self.usual * 2 + OVERDUE).then(|| format!("no answer from the API server for {}s", silent.as_secs()))
    }
}

/// A table that redraws itself on a terminal, and a line for each change elsewhere.
struct Progress(Option<ProgressBar>);

impl Progress {
    fn new() -> Self {
        Self(std::io::stdout().is_terminal().then(|| {
            let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout());
            bar.set_style(indicatif::ProgressStyle::default_spinner());
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        }))
    }

    fn warn(&self, message: &str) {
        match &self.0 {
            Some(bar) => bar.suspend(|| complain(message)),
            None => complain(message),
        }
    }

    fn show(&self, before: &Instances, now: &Instances) -> Result<(), Failure> {
        if let Some(bar) = &self.0 {
            let mut shown: Vec<_> = now.values().collect();
            shown.sort_by_key(|instance| instance.phase);
            bar.set_message(shown.into_iter().take(3).map(describe_instance).collect::<String>());
            return Ok(());
        }
        let changed = now.iter().filter(|(key, is)| before.get(key).map(headline) != Some(headline(is)));
        print(&changed.map(|(_, instance)| headline(instance) + "\n").collect::<String>()).map(drop)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish);
    }
}
