//! Each order's mismatches. Finding them looks at every workload in the order's namespaces, so they are kept from one
//! status to the next.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::api::order::OrderKey;
use crate::order::{Fit, Mismatch};
use crate::snapshot::Cluster;

/// How long a result stands, for each workload that was looked at. That is a second for 1,000 workloads.
const REST_PER_WORKLOAD: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Fits(HashMap<OrderKey, Found>);

struct Found {
    mismatches: Vec<Mismatch>,
    /// The uid and the generation of the order that was compared.
    order: (String, Option<i64>),
    rested_at: Instant,
}

impl Fits {
    pub fn of(&self, key: &OrderKey) -> &[Mismatch] {
        self.0.get(key).map_or(&[], |found| &found.mismatches)
    }

    /// Compares the order with its workloads again, or says when that may be done. An edit of the order need not wait.
    pub fn refresh(&mut self, cluster: &Cluster, key: &OrderKey, now: Instant) -> Option<Instant> {
        let Some((stored, Ok(order))) = cluster.order(key).map(|stored| (stored, &stored.order)) else {
            self.0.remove(key);
            return None;
        };
        let compared = (stored.uid.clone(), stored.generation);
        if let Some(found) = self.0.get(key).filter(|found| found.order == compared && found.rested_at > now) {
            return Some(found.rested_at);
        }
        let fit = Fit::new(order, cluster);
        let rested_at = now + REST_PER_WORKLOAD.mul_f64(fit.size() as f64);
        let mismatches = fit.mismatches(&stored.unknown_fields);
        self.0.insert(key.clone(), Found { mismatches, order: compared, rested_at });
        None
    }
}
