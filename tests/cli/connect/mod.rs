//! How commands find their cluster, and what they say when they cannot use it. `tests/cluster` covers proxies.

mod keys;
mod kubeconfig;

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::check::{command, run};

/// A home folder in what looks like a pod. Both its own cluster and its kubeconfig's are a port of the test's own.
struct Home {
    folder: TempDir,
    server: TcpListener,
}

impl Home {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), server: TcpListener::bind("127.0.0.1:0").unwrap() }
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    fn write(&self, name: &str, content: impl ToString) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.to_string()).unwrap();
    }

    fn kubeconfig(&self) -> Value {
        let server = format!("https://{}", self.server.local_addr().unwrap());
        json!({
            "current-context": "far",
            "contexts": [{"name": "far", "context": {"cluster": "far", "user": "me"}}],
            "clusters": [{"name": "far", "cluster": {"server": server, "certificate-authority-data": ""}}],
            "users": [{"name": "me", "user": {}}],
        })
    }

    fn command(&self, args: &str) -> Command {
        let mut command = command(args);
        let port = self.server.local_addr().unwrap().port().to_string();
        command.envs([("KUBERNETES_SERVICE_HOST", "127.0.0.1"), ("KUBERNETES_SERVICE_PORT", &port)]);
        command.current_dir(self.path()).env("HOME", self.path());
        command
    }
}

/// Asserts that `command` cannot do its job for the given `cause`, and returns all that it said.
#[track_caller]
fn assert_fails(command: &mut Command, cause: &str) -> String {
    let ended = run(command, "");
    assert!(ended.code == 2 && ended.stderr.contains(cause), "{command:?} should say {cause:?}: {}", ended.stderr);
    ended.stderr
}
