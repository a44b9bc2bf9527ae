//! `rollguard probe`. Pod templates store these command lines, so they never change.

use std::{
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use clap::{Subcommand, value_parser};

use crate::kubernetes::lock::{Lock, LockKind};
use crate::pod_probe::{self, Handler, NetworkProbe, Verdict};
use crate::text::printable;

#[derive(Debug, Subcommand)]
pub(crate) enum Probe {
    /// Copy this binary to DIRECTORY/rollguard, for the other containers of a pod to run
    Install { directory: PathBuf },
    /// Pass if COMMAND or the handler does, or if another pod holds the lock and this container has been up for 10 s
    Ready {
        /// The lock of the leader election: lease/NAME or configmap/NAME
        #[arg(long)]
        lock: Lock,
        /// The port that the handler checks, in place of its own, which may be a name
        #[arg(long, value_name = "NUMBER", value_parser = value_parser!(u16).range(1..), conflicts_with = "command")]
        port: Option<u16>,
        /// How long the handler's whole check may take
        #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..), conflicts_with = "command")]
        timeout: Option<u32>,
        /// The original readiness probe, as {"httpGet":{...}}, {"tcpSocket":{...}} or {"grpc":{...}}
        #[arg(long, value_name = "JSON", requires_all = ["port", "timeout"], conflicts_with = "command")]
        handler: Option<Handler>,
        /// The original readiness probe, as a command
        #[arg(last = true, required_unless_present = "handler")]
        command: Vec<OsString>,
    },
    /// Fail only if this pod holds the Lease and has stopped renewing it
    Alive {
        /// The lock of the leader election: lease/NAME
        #[arg(long, value_parser = lease)]
        lock: Lock,
    },
    /// The step between `ready` and its COMMAND
    #[command(hide = true)]
    Original {
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
}

fn lease(text: &str) -> Result<Lock, &'static str> {
    let lock = text.parse::<Lock>().ok();
    lock.filter(|lock| lock.kind == LockKind::Lease).ok_or("expected lease/NAME")
}

impl Probe {
    pub(crate) fn run(self) -> ExitCode {
        let verdict = match self {
            Self::Ready { lock, port: Some(port), timeout: Some(seconds), handler: Some(handler), .. } => {
                let timeout = Duration::from_secs(seconds.into());
                pod_probe::ready_by_network(&lock, NetworkProbe { handler, port, timeout })
            }
            Self::Ready { lock, command, .. } => pod_probe::ready(&lock, &command),
            Self::Alive { lock } => pod_probe::alive(&lock),
            Self::Install { directory } => match (pod_probe::install(&directory), directory.display()) {
                (Ok(()), directory) => Verdict::Pass(format!("installed in {directory}")),
                (Err(error), directory) => Verdict::Fail(format!("cannot install in {directory}: {error}")),
            },
            Self::Original { command } => {
                return exit(pod_probe::CANNOT_RUN, &pod_probe::become_original(&command));
            }
        };
        match verdict {
            Verdict::Pass(reason) => exit(0, &reason),
            Verdict::Fail(reason) => exit(1, &reason),
        }
    }
}

fn exit(code: u8, reason: &str) -> ExitCode {
    // The reason is escaped because it can quote a holder's identity or a server's answer, which are untrusted text. A
    // write error is ignored so that a closed pipe cannot change the verdict.
    let _ = writeln!(io::stderr(), "rollguard: {}", printable(reason));
    ExitCode::from(code)
}
