//! `rollguard check`.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use kube::{Client, ResourceExt};

use super::kubectl::{Kubectl, duration, within};
use super::reader::{ClusterReader, Format, emit, read_sources, refuse_second_stdin};
use super::{Exit, Failure, complain};
use crate::check::{Live, ManifestSet};
use crate::client::{self, Raw};
use crate::config::read_policy;
use crate::manifests::DryRun;
use crate::policy::Policy;
use crate::report::Subject;
use crate::snapshot::Kind;

const READS_AT_ONCE: usize = 8;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Exit code: 0 admitted, 1 denied, 2 could not check. An update is modelled as a replace.

Examples:
  helm template shop ./chart -n prod | rollguard check --live -n prod -
  rollguard check --old <(helm get manifest shop) new.yaml
  rollguard check manifests/ --output sarif --fail-on-warning")]
pub(super) struct Args {
    /// The new manifests: files, folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    new: Vec<PathBuf>,

    /// What runs now, as manifests or an export; repeatable
    #[arg(long, value_name = "PATH", conflicts_with = "live")]
    old: Vec<PathBuf>,

    /// Read what runs now from the cluster
    #[arg(long)]
    live: bool,

    /// PATH holds what `helm upgrade --dry-run=server -o json` prints
    #[arg(long)]
    from_helm: bool,

    /// With --from-helm, leave out the release's hooks
    #[arg(long, requires = "from_helm")]
    no_hooks: bool,

    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// Exit 1 for a warning or a repair too
    #[arg(long)]
    fail_on_warning: bool,

    /// The policy that the webhook runs with [default: enforce every rule]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// How long to wait for the cluster
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration)]
    timeout: Duration,

    #[command(flatten)]
    kubectl: Kubectl,
}

impl Args {
    pub async fn run(self) -> Exit {
        refuse_second_stdin(self.old.iter().chain(&self.new))?;
        self.kubectl.refuse_a_cluster_unless(self.live)?;
        let policy = read_policy(self.config.as_deref())?;
        let (old, mut new) = (read_sources(&self.old)?, read_sources(&self.new)?);
        let mut helm_namespace = None;
        if self.from_helm {
            let [printed] = &new[..] else { return Err("--from-helm reads exactly one file".into()) };
            let dry_run = DryRun::read(printed)?;
            helm_namespace = Some(dry_run.namespace.clone());
            new = dry_run.into_sources(!self.no_hooks)?;
        }
        let client = if self.live { Some(self.kubectl.connect().await?) } else { None };
        let namespace = client.as_ref().map(Client::default_namespace).or(self.kubectl.namespace.as_deref());
        let set =
            ManifestSet::read((!self.old.is_empty()).then_some(&old), &new, helm_namespace.as_deref().or(namespace))?;
        if let Some([old, new]) = set.mismatch() {
            let example = format!("{old} in {} is not {new} in {}", old.namespace, new.namespace);
            complain(&format!("nothing in --old matches, so every object counts as new: {example}"));
        }
        let live = match &client {
            Some(client) => within(self.timeout, read_for(client, &set, &policy)).await?,
            None => Live::default(),
        };

        let report = set.check(live, &policy, Timestamp::now())?;
        emit(|out| match self.output {
            Format::Text => report.write_text(out),
            Format::Json => report.write_json(out),
            Format::Sarif => report.write_sarif(out),
        })?;
        let summary = report.summary();
        Ok(ExitCode::from(u8::from(summary.denied > 0 || (self.fail_on_warning && summary.warnings > 0))))
    }
}

async fn read_for(client: &Client, set: &ManifestSet<'_>, policy: &Policy) -> Result<Live, Failure> {
    let mut live = read_live(client, set.subjects()).await?;
    for (subject, claims) in set.growing(&live, policy) {
        match client::remedy::fixed_claim(client, &subject.namespace, &subject.name, &claims).await {
            Ok(fixed) => live.fixed_claims.extend(fixed.map(|claim| (subject, claim))),
            Err(error) => {
                complain(&format!("assuming that the volumes of {subject} can grow: {}", client::describe(&error)))
            }
        }
    }
    Ok(live)
}

async fn read_live(client: &Client, subjects: BTreeSet<Subject>) -> Result<Live, Failure> {
    let (named, wanted): (BTreeSet<_>, BTreeSet<_>) = subjects.into_iter().partition(|it| it.kind.is_only_checked());
    let mut namespaces: Vec<_> =
        wanted.iter().map(|subject| &*subject.namespace).filter(|name| !name.is_empty()).collect();
    namespaces.dedup();
    let mut objects = HashMap::new();
    let mut keep = |kind: Kind, raw: &Raw| {
        let subject = Subject::new(kind, &raw.namespace().unwrap_or_default(), &raw.name_any());
        if wanted.contains(&subject) {
            objects.insert(subject, raw.json().to_owned());
        }
    };
    let mut reader = ClusterReader::new(client)?;
    // A cluster-wide order that comes alone can be compared only with the whole cluster.
    let mut whole = None;
    if namespaces.is_empty() && wanted.iter().any(|it| matches!(it.kind, Kind::Order(_))) {
        let read = reader.snapshot(None, &mut keep).await;
        whole = read.inspect_err(|Failure(why)| complain(&format!("not comparing orders with workloads: {why}"))).ok();
    }
    let cluster = match whole {
        Some(cluster) => cluster,
        None => reader.snapshot(Some(&namespaces), keep).await?,
    };
    for name in namespaces.into_iter().filter(|name| cluster.namespace(name).is_none()) {
        complain(&format!("found nothing in the namespace {name}, so every object there counts as new"));
    }

    // These are read by name, so that `check` needs no permission to list Secrets.
    let get = async |subject: Subject| {
        (client::objects(client, subject.kind, Some(&subject.namespace)).get_opt(&subject.name).await, subject)
    };
    let mut answers = stream::iter(named).map(get).buffered(READS_AT_ONCE);
    let is_refused = |subject: &Subject| reader.was_refused(subject.kind) && !objects.contains_key(subject);
    let mut unread: BTreeSet<_> =
        wanted.into_iter().filter(|it| is_refused(it) && !matches!(it.kind, Kind::Order(_))).collect();
    while let Some((answer, subject)) = answers.next().await {
        match answer {
            Ok(found) => objects.extend(found.map(|raw| (subject, raw.json().to_owned()))),
            Err(error) => {
                reader.excuse_if(true, subject.kind, error)?;
                unread.insert(subject);
            }
        }
    }
    Ok(Live { cluster, objects, unread, ..Live::default() })
}
