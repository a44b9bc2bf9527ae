//! What the injected probes run inside the application's container. [`ready`], [`ready_by_network`] and [`alive`] each
//! give a [`Verdict`], and [`install()`] copies the binary into the pod. A *standby* is a pod that waits while another
//! holds the lock, and the *original* is the user's own readiness probe: a command or a [`NetworkProbe`].
//!
//! The container pays for every run, so there is one thread, at most one request to the API server, and no logging
//! set-up. `verdict` decides; the other modules gather what it needs. docs/leader-probes.md has the reasoning.

mod command;
mod container;
mod install;
mod network;
mod notes;
mod original;
mod pod;
mod verdict;

use std::{ffi::OsString, io, time::Duration};

use k8s_openapi::jiff::Timestamp;
use tokio::time::{Instant, timeout};

use self::command::RunningCommand;
use self::container::Container;
use self::notes::Notes;
use self::original::Original;
use self::pod::Pod;
use self::verdict::Seen;
pub(crate) use self::{
    command::{CANNOT_RUN, become_original},
    install::install,
    network::{Handler, NetworkProbe},
};
use crate::kubernetes::lock::Lock;

/// How long the original probe runs alone. One that passes by then costs no request.
const HEAD_START: Duration = Duration::from_millis(500);
/// A second inside the shortest `timeoutSeconds` of a wrapped readiness probe.
const READY_DEADLINE: Duration = Duration::from_secs(2);
/// Well inside the liveness probe's `timeoutSeconds`, where a timeout would count as a failure.
const ALIVE_DEADLINE: Duration = Duration::from_secs(3);

/// A probe's result, with the reason that the kubelet puts in the pod's Events.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Pass(String),
    Fail(String),
}

/// Passes if `command` does, or if this container is a standby for `lock`.
pub(crate) fn ready(lock: &Lock, command: &[OsString]) -> Verdict {
    block_on(race_original(lock, || RunningCommand::start(command))).flatten().unwrap_or_else(cannot_run)
}

/// Passes if `probe` does, or if this container is a standby for `lock`.
pub(crate) fn ready_by_network(lock: &Lock, probe: NetworkProbe) -> Verdict {
    block_on(race_original(lock, || Ok(probe.start()))).flatten().unwrap_or_else(cannot_run)
}

fn cannot_run(error: io::Error) -> Verdict {
    Verdict::Fail(format!("cannot run the original probe: {error}"))
}

/// Fails only if this container holds `lock` and has stopped renewing it.
pub(crate) fn alive(lock: &Lock) -> Verdict {
    block_on(check_renewal(lock, Instant::now() + ALIVE_DEADLINE))
        .flatten()
        .unwrap_or_else(|error| Verdict::Pass(format!("cannot check {lock}: {error}")))
}

fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // Dropping the runtime would wait for a name lookup that hangs.
    runtime.shutdown_background();
    Ok(result)
}

/// Runs the original probe and, unless that passes within [`HEAD_START`], checks meanwhile whether this container is a
/// standby. Either is enough to pass.
async fn race_original<O: Original>(lock: &Lock, start: impl FnOnce() -> io::Result<O>) -> io::Result<Verdict> {
    let deadline = Instant::now() + READY_DEADLINE;
    let mut original = start()?;
    let container = Container::this();
    let passed = || {
        // The container leads now, so its standby note is dropped: a later failure of the original must count at once.
        if let Ok(container) = &container {
            Notes::of(container).set_standby(None);
        }
        Ok(Verdict::Pass("the original probe passed".to_owned()))
    };

    if let Ok(true) = timeout(HEAD_START, original.passes()).await {
        return passed();
    }
    if original.is_missing() {
        let reason = "the original probe's command is missing, so this pod could not take over";
        return Ok(Verdict::Fail(reason.to_owned()));
    }
    let standby = async {
        match &container {
            Ok(container) => check_standby(lock, container, deadline).await,
            Err(error) => Verdict::Fail(format!("this container's age is unknown: {error}")),
        }
    };
    let standby = tokio::select! {
        true = original.passes() => return passed(),
        standby = standby => standby,
    };

    match standby {
        Verdict::Pass(reason) => {
            // Some checks hang until their process leads. That must not time this probe out.
            original.end_by(deadline).await;
            Ok(Verdict::Pass(reason))
        }
        Verdict::Fail(_) if original.passes().await => passed(),
        Verdict::Fail(reason) => {
            let failure = original.failure().map(|failure| format!(" ({failure})")).unwrap_or_default();
            Ok(Verdict::Fail(format!("the original probe failed{failure}, and {reason}")))
        }
    }
}

async fn check_standby(lock: &Lock, container: &Container, deadline: Instant) -> Verdict {
    if let Some(too_young) = verdict::too_young(container.age) {
        return too_young;
    }
    let seen = match look(lock, container, deadline).await {
        Ok(seen) => seen,
        Err(error) => return Verdict::Fail(format!("{lock} cannot be read: {error}")),
    };
    let notes = Notes::of(container);
    let (verdict, standby) = verdict::standby(lock, &seen, notes.standby());
    notes.set_standby(standby);
    verdict
}

async fn check_renewal(lock: &Lock, deadline: Instant) -> io::Result<Verdict> {
    let container = Container::this()?;
    let notes = Notes::of(&container);
    Ok(match look(lock, &container, deadline).await {
        Ok(seen) => verdict::renewing(lock, &seen, notes.last_outage()),
        Err(error) => {
            notes.set_last_outage(container.age);
            Verdict::Pass(format!("cannot read {lock}: {error}"))
        }
    })
}

async fn look(lock: &Lock, container: &Container, deadline: Instant) -> Result<Seen, pod::Error> {
    // Taken before the request, so that a slow answer cannot make a renewal look late.
    let now = Timestamp::now();
    let pod = Pod::this()?;
    Ok(Seen { holder: pod.read(lock, deadline).await?, pod: pod.name, host: pod.host, age: container.age, now })
}
