//! What `check`, `audit` and `init` share: reading files, reading a cluster with progress, and printing.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kube::Client;

use super::kubectl::refused;
use super::{Failure, complain};
use crate::api::crd::OrderKind;
use crate::client::{self, Raw};
use crate::kubernetes::resource::Need;
use crate::manifests::Source;
use crate::snapshot::{Cluster, Kind};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
    Sarif,
}

pub(super) fn read_sources(paths: &[PathBuf]) -> Result<Vec<Source>, Failure> {
    let mut sources = Vec::new();
    for path in paths {
        sources.extend(Source::read(path)?);
    }
    Ok(sources)
}

pub(super) fn refuse_second_stdin<'p>(paths: impl Iterator<Item = &'p PathBuf>) -> Result<(), Failure> {
    match paths.filter(|path| *path == Path::new("-")).count() {
        0 | 1 => Ok(()),
        _ => Err("standard input can be read only once".into()),
    }
}

/// Writes a report to standard output, without colour unless that is a terminal.
pub(super) fn emit(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut report = Vec::new();
    write(&mut report)?;
    let buffered: Box<dyn Write> = Box::new(BufWriter::new(io::stdout()));
    let mut out = anstream::AutoStream::new(buffered, anstream::AutoStream::choice(&io::stdout()));
    match out.write_all(&report).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Reads a cluster a page at a time, and counts on standard error if that is a terminal.
pub(super) struct ClusterReader<'c> {
    client: &'c Client,
    progress: ProgressBar,
    /// The kinds that it was not allowed to read, and went on without.
    refused: BTreeSet<Kind>,
}

impl<'c> ClusterReader<'c> {
    pub fn new(client: &'c Client) -> Result<Self, Failure> {
        let style = ProgressStyle::with_template("{spinner} Reading {msg}; {human_pos} objects so far")?;
        let progress = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        progress.enable_steady_tick(Duration::from_millis(100));
        Ok(Self { client, progress, refused: BTreeSet::new() })
    }

    pub async fn list(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        mut each: impl FnMut(&Raw) -> kube::Result<()>,
    ) -> kube::Result<()> {
        self.progress.set_message(kind.plural());
        client::list(self.client, kind, namespace, |raw| each(raw).inspect(|()| self.progress.inc(1))).await
    }

    /// The snapshot that the webhook would have of `namespaces`, or of all. `each` sees the objects too.
    pub async fn snapshot(
        &mut self,
        namespaces: Option<&[&str]>,
        mut each: impl FnMut(Kind, &Raw),
    ) -> Result<Cluster, Failure> {
        let mut cluster = Cluster::default();
        cluster.server_version = client::server_version(self.client).await.map_err(refused)?;
        for kind in Kind::all() {
            let scopes = match namespaces {
                Some(names) if kind != Kind::Order(OrderKind::ClusterWide) => names.iter().copied().map(Some).collect(),
                _ => vec![None],
            };
            for scope in scopes {
                let read = match (kind, scope) {
                    (Kind::Namespace, Some(name)) => {
                        let namespace = client::get(self.client, kind, "", name).await;
                        namespace.map(|found| found.into_iter().for_each(|summary| cluster.apply(summary, None)))
                    }
                    _ => {
                        let apply = |raw: &Raw| {
                            each(kind, raw);
                            raw.summary(kind).map(|summary| cluster.apply(summary, None))
                        };
                        self.list(kind, scope, apply).await
                    }
                };
                read.or_else(|error| self.excuse(kind, error))?;
            }
        }
        Ok(cluster)
    }

    /// Lets the read go on after `error` if the command can do without this kind.
    fn excuse(&mut self, kind: Kind, error: kube::Error) -> Result<(), Failure> {
        // Someone confined to a namespace, or to the `view` role, may be refused these.
        self.excuse_if(kind.resource().need != Need::Required || !kind.is_namespaced(), kind, error)
    }

    pub fn was_refused(&self, kind: Kind) -> bool {
        self.refused.contains(&kind)
    }

    /// Lets the read go on after a refusal, if the kind `is_optional`. It says so once for each kind.
    pub fn excuse_if(&mut self, is_optional: bool, kind: Kind, error: kube::Error) -> Result<(), Failure> {
        match client::status_code(&error).filter(|_| is_optional) {
            // The CRD is not installed.
            Some(404) => Ok(()),
            Some(403) => {
                if self.refused.insert(kind) {
                    let message = format!("going on without {}: {}", kind.plural(), client::describe(&error));
                    self.progress.suspend(|| complain(&message));
                }
                Ok(())
            }
            _ => Err(refused(error)),
        }
    }
}
