//! The `--config` file, read at the start and again whenever its content changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use prometheus::{IntCounterVec, IntGauge, Registry};
use tokio::sync::watch;
use tracing::{error, info};

use crate::metrics::{counters, registered};
use crate::policy::Policy;
use crate::text::{plain_text, printable};

/// The file is polled because the kubelet updates a mounted ConfigMap by swapping a symlink, which notifications miss.
const POLL: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot read the config {}: {source}", path.display())]
    Read { path: PathBuf, source: std::io::Error },
    #[error("bad config {}: {problem}", path.display())]
    Invalid { path: PathBuf, problem: String },
    #[error(transparent)]
    Metrics(#[from] prometheus::Error),
}

pub(crate) fn read_policy(path: Option<&Path>) -> Result<Policy, Error> {
    let Some(path) = path else { return Ok(Policy::default()) };
    let bytes = std::fs::read(path).map_err(|source| Error::Read { path: path.into(), source })?;
    let invalid = |problem: &str| Error::Invalid { path: path.into(), problem: printable(problem).into_owned() };
    let text = plain_text(&bytes)
        .map_err(|line| invalid(&format!("line {line} is not UTF-8, or UTF-16 with a byte order mark")))?;
    Policy::parse(&text).map_err(|problem| invalid(&problem))
}

/// Publishes the current policy. If the file turns bad, the last good policy stays in use.
pub(crate) struct Config {
    path: Option<PathBuf>,
    own_namespace: Option<String>,
    policy: watch::Sender<Arc<Policy>>,
    valid: IntGauge,
    reloads: IntCounterVec,
}

impl Config {
    pub fn load(path: Option<PathBuf>, own_namespace: Option<String>, registry: &Registry) -> Result<Self, Error> {
        let policy = read_policy(path.as_deref())?.exempting(own_namespace.as_deref());
        let valid = registered(
            registry,
            IntGauge::new("rollguard_config_valid", "0 while the config file is bad and the last good one is in use.")?,
        )?;
        let reloads =
            counters(registry, "rollguard_config_reloads_total", "Changes of the config file.", &["outcome"])?;
        for outcome in ["ok", "error"] {
            reloads.with_label_values(&[outcome]);
        }
        valid.set(1);
        Ok(Self { path, own_namespace, policy: watch::Sender::new(Arc::new(policy)), valid, reloads })
    }

    pub fn policy(&self) -> watch::Receiver<Arc<Policy>> {
        self.policy.subscribe()
    }

    pub async fn reload(self) {
        let Some(path) = &self.path else { return std::future::pending().await };
        let mut current = Ok(Policy::clone(&self.policy.borrow()));
        let mut previous = current.clone();
        loop {
            tokio::time::sleep(POLL).await;
            let read = read_policy(Some(path))
                .map(|policy| policy.exempting(self.own_namespace.as_deref()))
                .map_err(|error| error.to_string());
            // A change counts only once two reads in a row agree. A file that is being written is empty for a moment,
            // and an empty file enforces everything.
            let is_settled = std::mem::replace(&mut previous, read.clone()) == read;
            if is_settled && read != current {
                self.adopt(&read);
                current = read;
            }
        }
    }

    fn adopt(&self, read: &Result<Policy, String>) {
        match read {
            Ok(policy) => {
                self.policy.send_replace(Arc::new(policy.clone()));
                info!("reloaded the config");
            }
            Err(error) => error!(error, "keeping the last good config"),
        }
        self.valid.set(read.is_ok().into());
        self.reloads.with_label_values(&[if read.is_ok() { "ok" } else { "error" }]).inc();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_from_powershell_is_the_same_policy() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let bytes: Vec<u8> = "\u{feff}mode: warn\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        std::fs::write(file.path(), bytes).unwrap();
        assert_eq!(read_policy(Some(file.path())).unwrap(), Policy::parse("mode: warn").unwrap());
    }
}
