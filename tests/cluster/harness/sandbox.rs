//! A folder and a process group that cannot outlive the test run.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, kill_process};

use super::{Cmd, eventually, eventually_some, repo_path};

pub(super) struct Sandbox {
    pub(super) dir: PathBuf,
    /// Leads the process group, and holds the network namespace if there is one.
    anchor: Child,
    isolated: bool,
    janitor: Child,
}

impl Sandbox {
    /// With `isolated`, its commands run in a network namespace of their own.
    pub(super) fn new(isolated: bool) -> Self {
        let mut folder = tempfile::Builder::new();
        folder.prefix("rollguard-test-").permissions(Permissions::from_mode(0o700));
        let dir = folder.tempdir().unwrap().keep();

        let mut anchor = Command::new(if isolated { "unshare" } else { "sleep" });
        if isolated {
            anchor.args(["--net", &repo_path("scripts/node"), "network"]);
        } else {
            anchor.arg("2147483647");
        }
        let anchor = detach(anchor.current_dir(&dir).stdin(Stdio::null()));
        let mut janitor = Command::new(repo_path("scripts/janitor"));
        let janitor = detach(janitor.arg(anchor.id().to_string()).arg(&dir).stdin(Stdio::piped()));

        let sandbox = Self { dir, anchor, isolated, janitor };
        if isolated {
            eventually("the network", || sandbox.dir.join("network.ready").exists());
        }
        sandbox
    }

    /// A command that runs inside, and sends its traffic nowhere else.
    pub(super) fn command(&self, program: impl AsRef<OsStr>) -> Cmd {
        let mut cmd = if self.isolated {
            let network = format!("--net=/proc/{}/ns/net", self.anchor.id());
            Cmd::new("nsenter").arg(network).arg(program)
        } else {
            Cmd::new(program)
        };
        cmd.command.current_dir(&self.dir).process_group(self.anchor.id() as i32);
        for proxy in ["http_proxy", "https_proxy", "all_proxy"] {
            cmd.command.env_remove(proxy).env_remove(proxy.to_uppercase());
        }
        // Tests that run in a pod must not reach the cluster around it.
        cmd.command.env_remove("KUBERNETES_SERVICE_HOST").env_remove("KUBERNETES_SERVICE_PORT");
        cmd
    }

    /// Starts a server, which appends to `NAME.log`.
    pub(super) fn daemon(&self, name: &str, mut cmd: Cmd) -> Daemon {
        let log = self.dir.join(format!("{name}.log"));
        let file = File::options().create(true).append(true).open(&log).unwrap();
        cmd.command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        let child = cmd.command.spawn().unwrap();
        Daemon { child, log }
    }

    pub(super) fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.dir.join(name);
        fs::write(&path, content).unwrap();
        path
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Waiting closes the janitor's standard input, which is its cue.
        let _ = self.janitor.wait();
        let _ = self.anchor.wait();
    }
}

/// Starts a command in a new process group, out of reach of the terminal's Ctrl-C.
fn detach(command: &mut Command) -> Child {
    command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().unwrap()
}

/// A server. Dropping it kills it with SIGKILL.
pub(super) struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Daemon {
    pub(super) fn freeze(&self) {
        kill_process(Pid::from_child(&self.child), Signal::STOP).unwrap();
    }

    /// Sends SIGTERM, and waits until the server has ended well.
    pub(super) fn stop(mut self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        let end = eventually_some("the server to end", || self.child.try_wait().unwrap());
        assert!(end.success(), "{end}:\n{}", tail(&self.log));
    }

    pub(super) fn resident_kib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    }

    /// Waits until `ready`, but fails at once, with the log, if the server has ended.
    #[track_caller]
    pub(super) fn await_ready(&mut self, mut ready: impl FnMut() -> bool) {
        let name = self.log.display().to_string();
        eventually(&format!("the server behind {name}"), || {
            let end = self.child.try_wait().unwrap();
            assert!(end.is_none(), "{name} ends:\n{}", tail(&self.log));
            ready()
        });
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The last lines of a log.
pub(super) fn tail(log: &Path) -> String {
    let text = fs::read_to_string(log).unwrap_or_default();
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(30)..].join("\n")
}

/// A free loopback port below the ephemeral range, so that no client takes it while its server restarts.
pub(super) fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    // Runs side by side start far apart.
    let start = process::id() % 100 * 100;
    let next = || 20_000 + ((start + TAKEN.fetch_add(1, Ordering::Relaxed)) % 10_000) as u16;
    let mut ports = std::iter::repeat_with(next).take(10_000);
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}
