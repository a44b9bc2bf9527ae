//! The user's own probe command, run as a child.

use std::{env, ffi::OsString, io, os::unix::process::CommandExt, process};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    process::{Child, Command},
    time::{Instant, timeout_at},
};

use super::original::Original;

/// A shell's exit code for a command that it cannot find, and ours for one that we cannot start.
pub(crate) const CANNOT_RUN: u8 = 127;

pub(super) struct RunningCommand(Child);

impl RunningCommand {
    /// Starts `command` by way of [`become_original`]. It writes to this process's own output.
    pub(super) fn start(command: &[OsString]) -> io::Result<Self> {
        Command::new(env::current_exe()?)
            .args(["probe", "original", "--"])
            .args(command)
            .process_group(0)
            .spawn()
            .map(Self)
    }
}

impl Original for RunningCommand {
    async fn passes(&mut self) -> bool {
        self.0.wait().await.is_ok_and(|status| status.success())
    }

    /// The command has written its own reason to the output.
    fn failure(&self) -> Option<&str> {
        None
    }

    fn is_missing(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(Some(status)) if status.code() == Some(CANNOT_RUN.into()))
    }

    /// Lets the command finish until `deadline`, then kills it and its children, since the
    /// container runtime waits for everything that holds the probe's output open.
    async fn end_by(&mut self, deadline: Instant) {
        if timeout_at(deadline, self.passes()).await.is_ok() {
            return;
        }
        let group = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        if group.is_some_and(|group| kill_process_group(group, Signal::KILL).is_ok()) {
            // Reap the child here, since the container's PID 1 may never reap an orphan.
            self.passes().await;
        }
    }
}

/// Replaces this process with `command`, set to die with its parent. Returns only to say why not.
///
/// On a timeout the container runtime kills the process that it started, which is now the wrapper.
/// Without this step a command that hangs would be left behind on every run.
pub(crate) fn become_original(command: &[OsString]) -> String {
    let [program, arguments @ ..] = command else {
        return "there is no command to run".to_owned();
    };
    // A sandbox that refuses this must still get its probe run.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
    let error = process::Command::new(program).args(arguments).exec();
    format!("cannot run {}: {error}", program.display())
}
