//! Upgrades without a pause, while rollguard and the API server are killed.

use std::env;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::client::Client;
use crate::harness::{Cluster, Rollguard, Setup, eventually};
use crate::order::{await_condition, await_guarded, declare};
use crate::shop::{Shop, deployment, stateful_set};

const RELEASES: [&str; 6] = ["ash", "beech", "cedar", "elm", "fir", "oak"];
const REPLICAS: usize = 2;
/// The allocator's own drift, and the buffers of a relist.
const TOLERATED_GROWTH_KIB: u64 = 2048;

#[derive(Clone, Copy, Debug)]
enum Blow {
    Leader,
    EveryReplica,
    ApiServer,
}

struct Soak<'a> {
    cluster: &'a Cluster,
    rollguard: Rollguard,
    shops: Vec<Shop<'a>>,
    round: u32,
}

impl Soak<'_> {
    /// Upgrades every instance once, with `blow` in the middle, and returns the leader's resident memory.
    fn round(&mut self, blow: Blow) -> u64 {
        self.round += 1;
        let version = format!("1.{}.0", self.round);
        for (index, shop) in self.shops.iter().enumerate() {
            // A write may be refused while a server is away. As a pipeline would, try again.
            eventually("the upgrade to be admitted", || shop.upgrade(&version).succeeded());
            if index == self.round as usize % RELEASES.len() {
                match blow {
                    Blow::Leader => self.rollguard.kill(self.rollguard.leader()),
                    Blow::EveryReplica => (0..REPLICAS).for_each(|replica| self.rollguard.kill(replica)),
                    Blow::ApiServer => self.cluster.restart_api_server(),
                }
                self.rollguard.revive();
            }
        }
        for shop in &self.shops {
            shop.await_all(&version);
            shop.assert_rolled(&shop.names());
            assert!(shop.held().is_empty(), "{} still holds {:?}", shop.release, shop.held());
            shop.forget_journal();
        }
        await_condition(self.shops[0].ns, "Ready");
        let resident = self.rollguard.resident_kib(self.rollguard.leader());
        println!("{version} rolled in order through a kill of {blow:?}; the leader has {resident} KiB");
        resident
    }
}

#[test]
#[ignore = "a soak; ROLLGUARD_SOAK_MINUTES sets its length"]
fn no_order_is_broken_no_hold_is_stranded_and_memory_stays_flat() {
    let minutes = env::var("ROLLGUARD_SOAK_MINUTES").map_or(6, |minutes| minutes.parse().unwrap());
    let half = Duration::from_secs(minutes * 30);
    let Some(cluster) = Setup::node().start() else { return };
    let rollguard = Rollguard::on(&cluster).replicas(REPLICAS).start();
    let ns = cluster.namespace();
    let components = || vec![stateful_set("store", 1), deployment("worker", 1), deployment("gateway", 1)];
    let shops = RELEASES.map(|release| Shop::new(&ns, release, Client::ServerSideApply, components()).installed());
    declare(&shops[0], json!({"whenEarly": "Hold"}));
    shops.iter().for_each(await_guarded);
    let mut soak = Soak { cluster: &cluster, rollguard, shops: shops.into(), round: 0 };

    let start = Instant::now();
    while start.elapsed() < half {
        for blow in [Blow::Leader, Blow::ApiServer, Blow::EveryReplica] {
            soak.round(blow);
        }
    }

    // Only a replica that lives on can show a leak.
    let (start, settled) = (Instant::now(), soak.round(Blow::ApiServer));
    let mut last = soak.round(Blow::ApiServer);
    while start.elapsed() < half {
        last = soak.round(Blow::ApiServer);
    }
    assert!(last <= settled + TOLERATED_GROWTH_KIB, "memory grew from {settled} to {last} KiB");
}
