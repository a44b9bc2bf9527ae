//! Each order's mismatches. Finding them looks at every workload in the order's namespaces, so they are kept from one
//! status to the next.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::api::order::OrderKey;
use crate::controller::events::Announcement;
use crate::order::{Fit, Mismatch};
use crate::policy::Policy;
use crate::rules::ORDER_MISMATCH;
use crate::snapshot::Cluster;

/// How long a result stands, for each workload that was looked at. That is a second for 1,000 workloads.
const REST_PER_WORKLOAD: Duration = Duration::from_millis(1);
/// A mismatch gets an Event when it has lasted this long. An install that is under way has some that pass.
const ANNOUNCE_AFTER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Fits(HashMap<OrderKey, Found>);

struct Found {
    mismatches: Vec<Mismatch>,
    /// The uid and the generation of the order that was compared.
    order: (String, Option<i64>),
    rested_at: Instant,
    /// When the mismatches get their Event, unless they have had it.
    announce_at: Option<Instant>,
}

/// What a look at an order has given.
#[derive(Default)]
pub(super) struct Look {
    pub announcement: Option<Announcement>,
    pub again_at: Option<Instant>,
}

impl Fits {
    /// The mismatches to report, which are none where the rule is off or skipped.
    pub fn of(&self, cluster: &Cluster, policy: &Policy, key: &OrderKey) -> &[Mismatch] {
        let skip = cluster.order(key).and_then(|stored| stored.skip.as_deref());
        let is_told = !policy.waives(&ORDER_MISMATCH, cluster, &key.namespace, skip);
        self.0.get(key).filter(|_| is_told).map_or(&[], |found| &found.mismatches)
    }

    /// Compares the order with its workloads again, unless the last result still stands. An edit of the order ends that.
    pub fn look(&mut self, cluster: &Cluster, policy: &Policy, key: &OrderKey, now: Instant) -> Look {
        let Some((stored, Ok(order))) = cluster.order(key).map(|stored| (stored, &stored.order)) else {
            self.0.remove(key);
            return Look::default();
        };
        let (before, compared) = (self.0.get(key), (stored.uid.clone(), stored.generation));
        if let Some(found) = before.filter(|found| found.order == compared && found.rested_at > now) {
            return Look { announcement: None, again_at: Some(found.rested_at) };
        }
        let fit = Fit::new(order, cluster);
        let rested_at = now + REST_PER_WORKLOAD.mul_f64(fit.size() as f64);
        let mismatches = fit.mismatches(&stored.unknown_fields);
        let mut announce_at =
            match before.filter(|before| before.order.0 == stored.uid && before.mismatches == mismatches) {
                Some(same) => same.announce_at,
                None => (!mismatches.is_empty()).then(|| now + ANNOUNCE_AFTER),
            };
        let is_due = announce_at.take_if(|at| *at <= now).is_some();
        self.0.insert(key.clone(), Found { mismatches, order: compared, rested_at, announce_at });
        let told = Some(self.of(cluster, policy, key)).filter(|told| is_due && !told.is_empty());
        Look {
            announcement: told.map(|told| Announcement::of_mismatches(key, &stored.uid, told)),
            again_at: announce_at,
        }
    }
}
