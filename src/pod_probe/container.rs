//! How long the container around this process has been running.

use std::{fs, io, path::Path, time::Duration};

/// The unit of times in /proc, on every architecture that Kubernetes supports.
const MILLIS_PER_TICK: u64 = 10;

pub(super) struct Container {
    /// When its first process started, in ticks since boot. Differs after every restart.
    pub(super) started: u64,
    pub(super) age: Duration,
}

impl Container {
    pub(super) fn this() -> io::Result<Self> {
        Self::read(Path::new("/proc"))
    }

    fn read(proc: &Path) -> io::Result<Self> {
        let cgroup = |process: &Path| fs::read(process.join("cgroup")).ok();
        let (this, init) = (proc.join("self"), proc.join("1"));
        let ours = cgroup(&this);
        // This process has just started, so its start time serves as "now". /proc/uptime would not do, because lxcfs
        // puts it on a different clock.
        let now = start_of(&this)?;

        let started = if cgroup(&init) == ours {
            start_of(&init)?
        } else {
            // Under shareProcessNamespace or hostPID, PID 1 outlives this container's restarts.
            fs::read_dir(proc)?
                .flatten()
                .map(|entry| entry.path())
                .filter(|process| cgroup(process) == ours)
                .filter_map(|process| start_of(&process).ok())
                .fold(now, u64::min)
        };
        let age = Duration::from_millis(now.saturating_sub(started) * MILLIS_PER_TICK);
        Ok(Self { started, age })
    }
}

fn start_of(process: &Path) -> io::Result<u64> {
    let stat = fs::read(process.join("stat"))?;
    // The second field is the command, in parentheses, and can hold any byte. The 22nd is the start.
    String::from_utf8_lossy(&stat)
        .rsplit_once(')')
        .and_then(|(_, fields)| fields.split_whitespace().nth(19)?.parse().ok())
        .ok_or_else(|| io::Error::other(format!("{} has no start time", process.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn age(processes: &[(&str, &str, u64)]) -> Duration {
        let proc = tempfile::tempdir().unwrap();
        for (pid, cgroup, start) in processes {
            let dir = proc.path().join(pid);
            fs::create_dir(&dir).unwrap();
            fs::write(dir.join("cgroup"), format!("0::{cgroup}\n")).unwrap();
            let stat = format!("7 (a) b c) S {}{start} 4096\n", "0 ".repeat(18));
            fs::write(dir.join("stat"), stat).unwrap();
        }
        fs::write(proc.path().join("uptime"), "1 1").unwrap();
        Container::read(proc.path()).unwrap().age
    }

    #[test]
    fn a_container_is_as_old_as_its_pid_1() {
        let processes = [("1", "/", 500), ("self", "/", 1_750)];
        assert_eq!(age(&processes), Duration::from_millis(12_500));
    }

    #[test]
    fn the_pause_process_and_other_containers_do_not_count() {
        let processes = [
            ("1", "/../pause", 100),
            ("7", "/../sidecar", 200),
            ("40", "/", 9_100),
            ("90", "/", 9_000),
            ("self", "/", 9_300),
        ];
        assert_eq!(age(&processes), Duration::from_secs(3));
    }
}
