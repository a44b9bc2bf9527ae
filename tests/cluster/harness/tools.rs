//! Where the programs are, and what happens when they are missing.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, io};

use super::Cmd;

/// The absolute form of a path in the repository.
pub(crate) fn repo_path(relative: &str) -> String {
    format!("{}/{relative}", env!("CARGO_MANIFEST_DIR"))
}

/// Helm 3 merges on the client; Helm 4 applies on the server.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Helm {
    V3,
    V4,
}

/// The programs of one cluster.
pub(super) struct Tools {
    /// The pinned release's folder, which also has the node's programs.
    pub(super) kubernetes: PathBuf,
    pub(super) etcd: PathBuf,
    pub(super) api_server: PathBuf,
    pub(super) controller_manager: PathBuf,
    pub(super) kubectl: PathBuf,
    pub(super) helm3: PathBuf,
    pub(super) helm4: PathBuf,
}

impl Tools {
    /// Finds the programs of `version`, or of the default release. Those in `assets` come first.
    pub(super) fn find(version: Option<&str>, assets: Option<&Path>) -> Result<Self, String> {
        let kubernetes = version.map_or("kubernetes".into(), |v| format!("kubernetes-{v}"));
        let find = |tool: &str, program: &str| {
            let folders = assets.map(Path::to_owned).into_iter().chain([folder(tool)]);
            let mut paths = folders.map(|folder| folder.join(program));
            paths.find(|path| path.exists()).ok_or(format!("{program} is missing: scripts/tools install {tool}"))
        };
        if Command::new("curl").arg("--version").output().is_err() {
            return Err("curl is missing: install it".into());
        }
        Ok(Self {
            etcd: find("etcd", "etcd")?,
            api_server: find(&kubernetes, "kube-apiserver")?,
            controller_manager: find(&kubernetes, "kube-controller-manager")?,
            kubectl: find(&kubernetes, "kubectl")?,
            helm3: find("helm3", "helm")?,
            helm4: find("helm4", "helm")?,
            kubernetes: folder(&kubernetes),
        })
    }
}

pub(super) fn folder(tool: &str) -> PathBuf {
    let path = Cmd::new(repo_path("scripts/tools")).args(["path", tool]);
    path.ok().stdout.trim().into()
}

/// Says once, past the test runner's capture, that a tier is skipped. In CI that is a failure.
pub(crate) fn skip(tier: &str, reason: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let message = format!("the {tier} tier cannot run: {}", reason.trim());
    assert!(!env::var("CI").is_ok_and(|ci| ci == "true"), "{message}");
    if SAID.lock().unwrap().insert(message.clone()) {
        let note = "Its tests are listed as ok, but they check nothing.";
        let _ = writeln!(io::stderr(), "\n!!! SKIPPED: {message}\n!!! {note}\n");
    }
}
