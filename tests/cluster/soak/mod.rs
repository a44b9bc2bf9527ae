//! Upgrades without a pause, while rollguard and the API server are killed.
//!
//! In each round every instance goes to a new version, and each meets another [`Mishap`] on the way. Half of them also
//! have their pods' tags rewritten. The pods' journal then shows whether anything started early.

mod mirror;
mod mishaps;

use std::env;
use std::time::{Duration, Instant};

use serde_json::json;

use self::mishaps::{Mishap, Upgrade};
use crate::client::Client;
use crate::harness::{Cluster, Rollguard, Setup};
use crate::order::{await_condition, await_guarded, declare};
use crate::shop::{Shop, deployment, stateful_set};

const RELEASES: [&str; 6] = ["ash", "beech", "cedar", "elm", "fir", "oak"];
const MIRRORED: [&str; 3] = ["ash", "cedar", "fir"];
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
    round: usize,
}

impl Soak<'_> {
    /// Upgrades every instance once, with `blow` in the middle, and returns the leader's resident memory.
    fn round(&mut self, blow: Blow) -> u64 {
        let previous = format!("1.{}.0", self.round);
        self.round += 1;
        let version = format!("1.{}.0", self.round);
        let mut upgrades = Vec::new();
        for (index, shop) in self.shops.iter().enumerate() {
            mirror::publish(shop, &version);
            let mishap = Mishap::of(self.round, index);
            println!("{} goes to {version} with {mishap:?}", shop.release);
            let upgrade = Upgrade::new(shop, &previous, &version, mishap);
            upgrade.start(&mut self.rollguard);
            upgrades.push(upgrade);
            if index == self.round % RELEASES.len() {
                match blow {
                    Blow::Leader => self.rollguard.kill(self.rollguard.leader()),
                    Blow::EveryReplica => (0..REPLICAS).for_each(|replica| self.rollguard.kill(replica)),
                    Blow::ApiServer => self.cluster.restart_api_server(),
                }
                self.rollguard.revive();
            }
        }
        for (shop, upgrade) in self.shops.iter().zip(upgrades) {
            upgrade.finish();
            shop.assert_rolled(&shop.names());
            assert_eq!(mirror::serves(shop), MIRRORED.contains(&shop.release), "{}", shop.release);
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
    let Some(cluster) = Setup::node().mutating_policies().start() else { return };
    let rollguard = Rollguard::on(&cluster).replicas(REPLICAS).start();
    let ns = cluster.namespace();
    let components = || vec![stateful_set("store", 1), deployment("worker", 1), stateful_set("queue", 1)];
    let shops = RELEASES.map(|release| Shop::new(&ns, release, Client::ServerSideApply, components()).installed());
    mirror::install(&ns, &MIRRORED);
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
