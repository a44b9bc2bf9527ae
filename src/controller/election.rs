//! The election of the replica that runs the controller.
//!
//! Every write of the Lease names the resourceVersion that it was decided for, so of two replicas that race only one
//! wins. A replica measures a term from when it saw the Lease change, so the nodes' clocks need not agree. A leader
//! that cannot renew stops leading before another replica can take over.
//!
//! kube has no election. kube-lease-manager gives its requests no deadline, and takes an expired Lease with an unguarded
//! patch.

use std::mem;
use std::pin::pin;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tracing::warn;

use crate::client::{describe, status_code};

/// The Lease's duration, which is how long holds can wait for a new leader after the old one is killed.
const LEASE_SECONDS: i32 = 10;
/// How long a replica leads after it began its last successful renewal.
const LEAD_FOR: Duration = Duration::from_secs(8);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// This leaves a leader time for a second attempt, on another connection.
const ATTEMPT_DEADLINE: Duration = Duration::from_secs(5);
const HANDOVER_DEADLINE: Duration = Duration::from_secs(2);

/// Keeps `leading` current. When `shutdown` completes, hands the Lease over and returns.
pub(crate) async fn run_election(
    client: Client,
    name: &str,
    leading: watch::Sender<bool>,
    shutdown: impl Future<Output = ()>,
) {
    let mut candidate = Candidate { leases: Api::default_namespaced(client), name, identity: identity(), rival: None };
    tokio::select! {
        () = candidate.compete(&leading) => {}
        () = shutdown => {}
    }
    announce(&leading, false);
    // If this fails, the Lease runs out instead.
    let _ = timeout(HANDOVER_DEADLINE, async {
        while candidate.hand_over().await.is_err_and(|error| is_lost_race(&error)) {}
    })
    .await;
}

struct Candidate<'a> {
    leases: Api<Lease>,
    name: &'a str,
    identity: String,
    /// The Lease as another replica last wrote it, and when that term ends.
    rival: Option<(LeaseSpec, Instant)>,
}

impl Candidate<'_> {
    async fn compete(&mut self, leading: &watch::Sender<bool>) {
        let (mut leads_until, mut is_failing) = (Instant::now(), false);
        loop {
            let began = Instant::now();
            let mut next = began + LOOK_EVERY;
            let error = match lapsing(leading, leads_until, timeout(ATTEMPT_DEADLINE, self.try_to_hold())).await {
                Ok(Ok(true)) => {
                    (leads_until, next) = (began + LEAD_FOR, began + RENEW_EVERY);
                    None
                }
                Ok(Ok(false)) => {
                    leads_until = began;
                    next = self.rival.as_ref().map_or(next, |(_, term_ends)| next.min(*term_ends));
                    None
                }
                Ok(Err(error)) => (!is_lost_race(&error)).then(|| describe(&error)),
                Err(_) => Some("the API server did not answer in time".into()),
            };
            if !mem::replace(&mut is_failing, error.is_some()) && is_failing {
                warn!(lease = self.name, error, "cannot take part in the leader election; trying again");
            }
            announce(leading, Instant::now() < leads_until);
            lapsing(leading, leads_until, sleep_until(next)).await;
        }
    }

    /// Renews, takes or creates the Lease. Returns false if it is another replica's.
    async fn try_to_hold(&mut self) -> kube::Result<bool> {
        let found = self.leases.get_opt(self.name).await?;
        // A deleted Lease leaves the rival's term running, because its holder still leads.
        if let Some(lease) = &found {
            self.observe(lease.spec.clone().unwrap_or_default());
        }
        if self.rival.as_ref().is_some_and(|(_, term_ends)| Instant::now() < *term_ends) {
            return Ok(false);
        }
        match found {
            Some(lease) => self.leases.replace(self.name, &self.params(), &self.claim(lease)).await?,
            None => {
                let metadata = ObjectMeta { name: Some(self.name.into()), ..ObjectMeta::default() };
                self.leases.create(&self.params(), &self.claim(Lease { metadata, spec: None })).await?
            }
        };
        Ok(true)
    }

    fn observe(&mut self, spec: LeaseSpec) {
        if spec.holder_identity.as_ref().is_none_or(|holder| holder.is_empty() || *holder == self.identity) {
            self.rival = None;
        } else if self.rival.as_ref().is_none_or(|(seen, _)| *seen != spec) {
            let seconds = spec.lease_duration_seconds.unwrap_or(LEASE_SECONDS).unsigned_abs();
            self.rival = Some((spec, Instant::now() + Duration::from_secs(seconds.into())));
        }
    }

    fn claim(&self, mut lease: Lease) -> Lease {
        let (spec, now) = (lease.spec.get_or_insert_default(), MicroTime(Timestamp::now()));
        if spec.holder_identity.replace(self.identity.clone()).as_ref() != Some(&self.identity) {
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.unwrap_or_default().saturating_add(1));
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(LEASE_SECONDS);
        lease
    }

    async fn hand_over(&self) -> kube::Result<()> {
        let mut lease = self.leases.get(self.name).await?;
        if let Some(held) = lease.spec.take().filter(|spec| spec.holder_identity.as_ref() == Some(&self.identity)) {
            // Version 0.1.0 takes a free Lease with an apply, which would conflict with any other field left here.
            lease.spec = Some(LeaseSpec { lease_transitions: held.lease_transitions, ..LeaseSpec::default() });
            self.leases.replace(self.name, &self.params(), &lease).await?;
        }
        Ok(())
    }

    /// Each replica is its own field manager, so that an apply by version 0.1.0 cannot take a held Lease.
    fn params(&self) -> PostParams {
        PostParams { field_manager: Some(self.identity.clone()), ..PostParams::default() }
    }
}

/// Awaits `work`, and stops leading if `leads_until` comes first.
async fn lapsing<T>(leading: &watch::Sender<bool>, leads_until: Instant, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if let Ok(result) = timeout_at(leads_until, &mut work).await {
        return result;
    }
    announce(leading, false);
    work.await
}

fn announce(leading: &watch::Sender<bool>, leads: bool) {
    leading.send_if_modified(|led| mem::replace(led, leads) != leads);
}

fn is_lost_race(error: &kube::Error) -> bool {
    status_code(error) == Some(409)
}

/// The pod's name, and something that tells this process from one that ran there before.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "rollguard".into());
    format!("{host}_{:016x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id()))
}

/// Starts `work` anew each time this replica leads, and drops it when the lead is lost. Returns when `work` does, or
/// when the election has ended.
pub(super) async fn while_leading<F: Future<Output = ()>>(mut leading: watch::Receiver<bool>, work: impl Fn() -> F) {
    while leading.wait_for(|leads| *leads).await.is_ok() {
        tokio::select! {
            () = work() => return,
            _ = leading.wait_for(|leads| !leads) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::sync::{Arc, Mutex};

    use hyper::Method;
    use serde_json::{Value, json};
    use tokio::sync::Notify;
    use tokio::time::sleep;

    use super::*;
    use crate::client::stub::{self, Answer, Call};

    /// The Lease, if it exists, and the last resourceVersion.
    #[derive(Clone, Default)]
    struct Server(Arc<Mutex<(Option<Value>, u32)>>);

    struct Replica {
        leading: watch::Receiver<bool>,
        is_cut_off: Arc<AtomicBool>,
        shutdown: Arc<Notify>,
    }

    impl Server {
        fn answer(&self, call: Call) -> Answer {
            let version = |lease: &Value| lease["metadata"]["resourceVersion"].clone();
            match (call.method, self.lease()) {
                (Method::GET, Some(lease)) => Answer::Object(lease),
                (Method::GET | Method::PUT, None) => Answer::Refusal(404),
                (Method::POST, None) => Answer::Object(self.store(call.body)),
                (Method::PUT, Some(old)) if version(&old) == version(&call.body) => {
                    Answer::Object(self.store(call.body))
                }
                _ => Answer::Refusal(409),
            }
        }

        fn store(&self, mut lease: Value) -> Value {
            let (stored, version) = &mut *self.0.lock().unwrap();
            *version += 1;
            lease["metadata"]["resourceVersion"] = version.to_string().into();
            stored.insert(lease).clone()
        }

        fn lease(&self) -> Option<Value> {
            self.0.lock().unwrap().0.clone()
        }

        fn replica(&self) -> Replica {
            let (leads, leading) = watch::channel(false);
            let replica = Replica { leading, is_cut_off: Arc::default(), shutdown: Arc::default() };
            let (server, is_cut_off, shutdown) = (self.clone(), replica.is_cut_off.clone(), replica.shutdown.clone());
            let client =
                stub::client(
                    move |call| {
                        if is_cut_off.load(Ordering::Relaxed) { Answer::Silence } else { server.answer(call) }
                    },
                );
            tokio::spawn(async move { run_election(client, "rollguard", leads, shutdown.notified()).await });
            replica
        }

        async fn leader_and_follower(&self) -> (Replica, Replica) {
            let mut leader = self.replica();
            leader.seconds_until(true).await;
            let follower = self.replica();
            sleep(Duration::from_millis(4500)).await;
            (leader, follower)
        }
    }

    impl Replica {
        async fn seconds_until(&mut self, leads: bool) -> u64 {
            let start = Instant::now();
            timeout(Duration::from_secs(60), self.leading.wait_for(|now| *now == leads)).await.unwrap().unwrap();
            start.elapsed().as_secs()
        }

        fn leads(&self) -> bool {
            *self.leading.borrow()
        }
    }

    #[tokio::test(start_paused = true)]
    async fn of_replicas_that_race_for_a_missing_or_a_free_lease_one_leads() {
        let free = Server::default();
        free.store(json!({"spec": {}}));
        for server in [Server::default(), free] {
            let replicas = [(); 3].map(|()| server.replica());
            for _ in 0..300 {
                sleep(Duration::from_millis(100)).await;
                assert_eq!(replicas.iter().filter(|replica| replica.leads()).count(), 1);
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_is_cut_off_stops_before_another_starts_and_can_lead_again() {
        let (mut old, mut new) = Server::default().leader_and_follower().await;
        old.is_cut_off.store(true, Ordering::Relaxed);
        let start = Instant::now();
        old.seconds_until(false).await;
        assert!(new.seconds_until(true).await >= 1);
        assert!(start.elapsed() < Duration::from_secs(11));

        old.is_cut_off.store(false, Ordering::Relaxed);
        new.shutdown.notify_one();
        assert!(old.seconds_until(true).await <= 5);
    }

    #[tokio::test(start_paused = true)]
    async fn one_request_on_a_dead_connection_costs_no_leadership() {
        let (leader, _follower) = Server::default().leader_and_follower().await;
        leader.is_cut_off.store(true, Ordering::Relaxed);
        sleep(RENEW_EVERY).await;
        leader.is_cut_off.store(false, Ordering::Relaxed);
        sleep(Duration::from_secs(30)).await;
        assert!(!leader.leading.has_changed().unwrap());
    }

    #[tokio::test(start_paused = true)]
    async fn a_deleted_lease_is_created_again_by_its_holder() {
        let server = Server::default();
        let (leader, follower) = server.leader_and_follower().await;
        let deleted = server.0.lock().unwrap().0.take().unwrap();
        sleep(RENEW_EVERY).await;
        assert_eq!(server.lease().unwrap()["spec"]["holderIdentity"], deleted["spec"]["holderIdentity"]);
        assert!(leader.leads() && !follower.leading.has_changed().unwrap());
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_shuts_down_leaves_a_free_lease() {
        let server = Server::default();
        let (leader, mut follower) = server.leader_and_follower().await;
        leader.shutdown.notify_one();
        sleep(Duration::from_millis(100)).await;
        assert_eq!((leader.leads(), &server.lease().unwrap()["spec"]), (false, &json!({"leaseTransitions": 1})));
        assert_eq!(follower.seconds_until(true).await, 0);
    }

    #[tokio::test(start_paused = true)]
    async fn a_holder_with_a_slow_clock_keeps_the_lease_while_it_renews() {
        let server = Server::default();
        let mut replica = server.replica();
        for second in (10..60).step_by(5) {
            let renewed = format!("2001-01-01T00:00:{second}.000000Z");
            server.store(json!({"spec": {"holderIdentity": "old", "leaseDurationSeconds": 10, "renewTime": renewed}}));
            sleep(Duration::from_secs(5)).await;
            assert!(!replica.leads());
        }
        assert_eq!(replica.seconds_until(true).await, 5);
    }
}
