//! The rules that the webhook cannot run, because they need a whole Helm release or a running cluster. This folder has
//! only each one's [`Rule`] and page. Their code is in `check/` and `audit/`.

use super::rule::{Control, Rule};

/// The reports about orders are turned off and locked together with `upgrade-order`.
const OF_ORDERS: Control = Control::SkipOnly(Some(&super::order::upgrade_order::RULE));

pub(crate) static REFUSED_UPDATE: Rule = Rule::reported("refused-update", include_str!("refused_update.md"));
pub(crate) static SMALL_CLAIM: Rule = Rule::reported("small-claim", include_str!("small_claim.md"));
pub(crate) static UNKNOWN_ALLOCATION: Rule =
    Rule::reported("unknown-allocation", include_str!("unknown_allocation.md"));
pub(crate) static LEASE_DEADLOCK: Rule = Rule::reported("lease-deadlock", include_str!("lease_deadlock.md"));
pub(crate) static FAILING_PROBE: Rule = Rule::reported("failing-probe", include_str!("failing_probe.md"));
pub(crate) static STUCK_PARTITION: Rule = Rule::reported("stuck-partition", include_str!("stuck_partition.md"));
pub(crate) static OUT_OF_ORDER: Rule =
    Rule::reported("out-of-order", include_str!("out_of_order.md")).controlled(OF_ORDERS);
pub(crate) static STALLED_UPGRADE: Rule =
    Rule::reported("stalled-upgrade", include_str!("stalled_upgrade.md")).controlled(OF_ORDERS);
pub(crate) static MISSED_UPGRADE: Rule =
    Rule::reported("missed-upgrade", include_str!("missed_upgrade.md")).controlled(OF_ORDERS);
pub(crate) static WAIT_DEADLOCK: Rule =
    Rule::reported("wait-deadlock", include_str!("wait_deadlock.md")).controlled(OF_ORDERS);
pub(crate) static BLOCKED_REMEDY: Rule = Rule::reported("blocked-remedy", include_str!("blocked_remedy.md"));
