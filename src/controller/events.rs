//! The Events that the controller writes. On an order, they say that a member is held or released, or that an instance
//! stalls, is out of order or completes, or that the order does not fit its workloads. On a workload, they say that a pod fails an injected probe.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::Event;
use k8s_openapi::jiff::Timestamp;

use crate::api::order::{InstanceKey, OrderKey};
use crate::api::status::{InstanceStatus, MemberStatus, Phase, Reason, State};
use crate::kubernetes::event::{event, reference};
use crate::order::{Mismatch, Plan};
use crate::rules::FailingProbeReport;
use crate::text::{printable, shortened};
use crate::workload::WorkloadKey;

const MISMATCH: &str = "Mismatch";

/// An Event on an order that has yet to be written.
#[derive(Clone)]
pub(crate) struct Announcement {
    pub reason: &'static str,
    pub instance: InstanceKey,
    order_uid: String,
    pub is_warning: bool,
    message: String,
}

impl Announcement {
    /// The Events for what has changed from the instance's status `before` to its status in `plan`.
    pub fn between(instance: &InstanceKey, order_uid: &str, before: Option<&InstanceStatus>, plan: &Plan) -> Vec<Self> {
        let now = &plan.status;
        let mut announcements = Vec::new();
        let mut announce = |reason, is_warning, message| {
            announcements.push(Self {
                reason,
                instance: instance.clone(),
                order_uid: order_uid.into(),
                is_warning,
                message,
            });
        };
        let held = before.into_iter().flat_map(InstanceStatus::members).filter(|was| was.state == State::Held);
        let held: HashMap<_, _> = held.map(|was| ((was.kind, &was.name), was)).collect();
        for member in now.members().filter(|member| matches!(member.state, State::Held | State::Rolling)) {
            let (kind, name) = (member.kind, &member.name);
            let target = |held: &MemberStatus| match held.template.is_some() && held.running.is_empty() {
                true => format!("a new pod template of {}", member.version),
                false => member.version.to_string(),
            };
            match (held.get(&(kind, name)), member.state) {
                (None, State::Held) => {
                    announce("Held", false, format!("{kind}/{name} is held on its way to {}", target(member)))
                }
                (Some(was), State::Rolling) => {
                    announce("Released", false, format!("{kind}/{name} is released to {}", target(was)))
                }
                _ => {}
            }
        }
        match (now.phase, now.reason) {
            (_, Reason::OutOfOrder) if before.is_none_or(|before| before.reason != now.reason) => {
                announce("OutOfOrder", true, now.message.clone())
            }
            (_, Reason::OutOfOrder) => {}
            (Phase::Stalled, reason)
                if before.is_none_or(|before| (before.phase, before.reason) != (now.phase, reason)) =>
            {
                announce("Stalled", true, format!("{reason:?}: {}", now.message));
            }
            (Phase::Complete, _) if before.is_some_and(|before| before.phase != Phase::Complete) => {
                announce("Complete", false, now.message.clone())
            }
            _ => {}
        }
        announcements
    }

    /// The Event for an order's mismatches. It is about no one instance.
    pub fn of_mismatches(order: &OrderKey, order_uid: &str, mismatches: &[Mismatch]) -> Self {
        let instance = InstanceKey::new(order, &order.namespace, "");
        let message = Vec::from_iter(mismatches.iter().map(|it| format!("{}; {}", it.message, it.way_out))).join(". ");
        Self { reason: MISMATCH, instance, order_uid: order_uid.into(), is_warning: true, message }
    }

    pub fn text(&self) -> String {
        let InstanceKey { namespace, name, .. } = &self.instance;
        let subject = if self.reason == MISMATCH { String::new() } else { format!("instance {namespace}/{name}: ") };
        printable(&shortened(&format!("{subject}{}", self.message), 900)).into_owned()
    }

    pub fn into_event(self, now: Timestamp) -> Event {
        let order = &self.instance.order;
        let object = reference(order.kind().resource(), &order.namespace, &order.name, &self.order_uid);
        event(object, self.reason, self.is_warning, self.text(), now)
    }
}

/// A Warning Event on a workload that has yet to be written.
pub(crate) struct ProbeWarning {
    pub namespace: Box<str>,
    pub workload: WorkloadKey,
    pub report: FailingProbeReport,
}

impl ProbeWarning {
    pub const REASON: &str = "InjectedProbeFailing";

    pub fn text(&self) -> String {
        printable(&shortened(&format!("{}; {}", self.report.message, self.report.way_out), 1000)).into_owned()
    }

    /// `kubectl describe` finds an object's Events by its `uid`.
    pub fn event(&self, uid: &str, now: Timestamp) -> Event {
        let object = reference(self.workload.kind.resource(), &self.namespace, &self.workload.name, uid);
        event(object, Self::REASON, true, self.text(), now)
    }
}
