//! The probes' decisions, free of clocks, files and requests.
//!
//! Moments that one run remembers for the next are ages of the container, which no change to the
//! wall clock can move.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Verdict;
use crate::kubernetes::lock::{Holder, Lock};

/// An image that crashes sooner than this never replaces a working leader.
const MIN_AGE: Duration = Duration::from_secs(10);
/// How long a standby stays ready while the lock changes hands. operator-lib retries up to 19.2 s apart.
const HANDOVER: Duration = Duration::from_secs(30);
/// How long a holder gets to reconnect after an outage. client-go takes 45 s to give up on a dead connection.
const RECOVERY: Duration = Duration::from_secs(45);

/// Some clients cut `renewTime` to the second, which can put a first renewal before the container's start.
const ROUNDING: Duration = Duration::from_secs(2);

/// What one run of a probe found.
pub(super) struct Seen {
    pub(super) holder: Option<Holder>,
    pub(super) pod: String,
    pub(super) host: String,
    pub(super) age: Duration,
    pub(super) now: Timestamp,
}

/// What one run of the readiness probe remembers for the next about being a standby.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Standby {
    /// Another pod held the lock at the last run.
    Waiting,
    /// No other pod has held it since the container was this old.
    HandoverSince(Duration),
}

pub(super) fn too_young(age: Duration) -> Option<Verdict> {
    let (age, min) = (age.as_secs(), MIN_AGE.as_secs());
    (age < min)
        .then(|| Verdict::Fail(format!("this container has been up for {age} s of the {min} s that a standby needs")))
}

/// Whether this container is ready as a standby, and what to remember for the next run.
pub(super) fn standby(lock: &Lock, seen: &Seen, before: Option<Standby>) -> (Verdict, Option<Standby>) {
    let reason = match &seen.holder {
        None => format!("nobody holds {lock}"),
        // With hostNetwork or spec.hostname, a process goes by a name that is not its pod's.
        Some(holder) if holder.is(&seen.pod) || holder.is(&seen.host) => {
            format!("this pod holds {lock}")
        }
        Some(holder) if holder.is_anonymous() => {
            format!("the holder of {lock}, {}, names no pod", holder.identity)
        }
        Some(holder) if holder.is_expired(seen.now) => {
            format!("{} has let {lock} expire", holder.identity)
        }
        Some(holder) => {
            let reason = format!("standing by while {} holds {lock}", holder.identity);
            return (Verdict::Pass(reason), Some(Standby::Waiting));
        }
    };

    // Between the old leader's exit and the new one's first success, the original probe fails in every pod. A container
    // that was a standby therefore stays ready for a while, so that the pods do not all turn unready.
    let since = match before {
        None => return (Verdict::Fail(reason), None),
        Some(Standby::Waiting) => seen.age,
        Some(Standby::HandoverSince(since)) => since,
    };
    if seen.age.saturating_sub(since) >= HANDOVER {
        return (Verdict::Fail(reason), None);
    }
    let verdict = Verdict::Pass(format!("standing by through a handover: {reason}"));
    (verdict, Some(Standby::HandoverSince(since)))
}

/// Fails only for a holder that renewed `lock` in this container's life and then stopped.
pub(super) fn renewing(lock: &Lock, seen: &Seen, last_outage: Option<Duration>) -> Verdict {
    // Only the pod's name counts here. Pods can share a host name, and a standby must never be restarted.
    let Some(holder) = seen.holder.as_ref().filter(|holder| holder.is(&seen.pod)) else {
        return Verdict::Pass(format!("this pod does not hold {lock}"));
    };
    let Some(term) = holder.term.filter(|_| holder.is_expired(seen.now)) else {
        return Verdict::Pass(format!("this pod holds {lock}"));
    };

    let silence = seen.now.duration_since(term.renewed).unsigned_abs();
    if silence > seen.age + ROUNDING {
        return Verdict::Pass(format!("{lock} was last renewed before this container started"));
    }
    if last_outage.is_some_and(|outage| seen.age.saturating_sub(outage) < RECOVERY) {
        return Verdict::Pass(format!("{lock} has expired, but the API server has only just come back"));
    }
    Verdict::Fail(format!(
        "this pod holds {lock}, which lasts {} s, and last renewed it {} s ago",
        term.duration.as_secs(),
        silence.as_secs(),
    ))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::SignedDuration;

    use super::{Verdict::*, *};
    use crate::kubernetes::lock::Term;

    const fn secs(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    fn lock() -> Lock {
        "lease/op".parse().unwrap()
    }

    /// What a container of `op-1` that is `age` seconds old sees of a 15 s Lease.
    fn seen(age: u64, holder: Option<(&str, u64)>) -> Seen {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        let holder = holder.map(|(identity, renewed_ago)| Holder {
            identity: identity.to_owned(),
            term: Some(Term { renewed: now - secs(renewed_ago), duration: SignedDuration::from_secs(15) }),
        });
        let (pod, host, age) = ("op-1".to_owned(), "node-a".to_owned(), secs(age));
        Seen { holder, pod, host, age, now }
    }

    #[test]
    fn a_standby_needs_ten_seconds() {
        let reason = "this container has been up for 9 s of the 10 s that a standby needs";
        let almost = Duration::from_millis(9_990);
        assert_eq!(too_young(almost), Some(Fail(reason.to_owned())));
        assert_eq!(too_young(secs(10)), None);
    }

    #[test]
    fn only_another_pod_with_a_live_term_makes_a_standby() {
        let verdict = |holder| standby(&lock(), &seen(60, holder), None).0;
        assert_eq!(verdict(Some(("op-10_a", 2))), Pass("standing by while op-10_a holds lease/op".to_owned()));
        let uuid = "0b0e9b0c-5f0c-4a61-9d0a-3c1f7d1e2a44";
        let anonymous = format!("the holder of lease/op, {uuid}, names no pod");
        for (holder, reason) in [
            (None, "nobody holds lease/op"),
            (Some(("op-1_a", 2)), "this pod holds lease/op"),
            (Some(("node-a_a", 2)), "this pod holds lease/op"),
            (Some(("op-2_a", 16)), "op-2_a has let lease/op expire"),
            (Some((uuid, 2)), &anonymous),
        ] {
            assert_eq!(verdict(holder), Fail(reason.to_owned()));
        }
    }

    #[test]
    fn a_standby_stays_ready_through_a_handover_but_not_for_ever() {
        let mut note = None;
        for (age, holder, ready) in [
            (10, Some(("op-2", 1)), true),
            (70, None, true),
            (80, Some(("op-3", 1)), true),
            (90, Some(("op-3", 20)), true),
            (119, Some(("op-1", 1)), true),
            (120, Some(("op-1", 1)), false),
            (130, None, false),
        ] {
            let verdict;
            (verdict, note) = standby(&lock(), &seen(age, holder), note);
            assert_eq!(matches!(verdict, Pass(_)), ready, "at {age} s: {verdict:?}");
        }
    }

    #[test]
    fn only_a_holder_that_stopped_renewing_is_dead() {
        let verdict = |age, holder| renewing(&lock(), &seen(age, holder), None);
        let reason = "this pod holds lease/op, which lasts 15 s, and last renewed it 16 s ago";
        assert_eq!(verdict(60, Some(("op-1_a", 16))), Fail(reason.to_owned()));
        assert_eq!(verdict(15, Some(("op-1_a", 16))), Fail(reason.to_owned()), "its one renewal was cut to the second");

        let restarted = "lease/op was last renewed before this container started";
        for (age, holder, reason) in [
            (60, Some(("op-1_a", 15)), "this pod holds lease/op"),
            (60, None, "this pod does not hold lease/op"),
            (60, Some(("op-10_a", 30)), "this pod does not hold lease/op"),
            (60, Some(("node-a", 30)), "this pod does not hold lease/op"),
            (600, Some(("op-1_a", 603)), restarted),
        ] {
            assert_eq!(verdict(age, holder), Pass(reason.to_owned()));
        }
    }

    #[test]
    fn a_holder_gets_time_to_reconnect_after_an_outage() {
        let verdict = |age| renewing(&lock(), &seen(age, Some(("op-1", 90))), Some(secs(100)));
        assert!(matches!(verdict(144), Pass(_)));
        assert!(matches!(verdict(145), Fail(_)));
    }
}
