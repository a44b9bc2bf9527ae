//! From an order as written to one that can be evaluated, or to all that is wrong with it.

use std::cmp::Ordering;
use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::jiff::SignedDuration;

use super::crd::{ClusterUpgradeOrderSpec, OrderKind, StageSpec, VersionsSpec};
use super::limits;
use super::order::{DeniedMove, Order, OrderKey, Stage, Waypoint};
use crate::kubernetes::image::ImageRef;
use crate::kubernetes::selector;
use crate::kubernetes::version::Version;
use crate::text::{parse_duration, printable, shortened};

const LONGEST_DURATION: SignedDuration = SignedDuration::from_hours(24 * 365);

/// One thing that is wrong with an order's spec.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    pub pointer: String,
    pub problem: String,
    pub way_out: &'static str,
}

impl Fault {
    pub(super) fn unreadable(error: &serde_json::Error) -> Self {
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
        Self {
            pointer: "/spec".into(),
            problem: format!("cannot be read: {}", shortened(cause, limits::FAULT_LENGTH)),
            way_out: "see `kubectl explain upgradeorder.spec`",
        }
    }

    /// Such as `spec.stages[1].soak is "soon"`.
    pub fn message(&self) -> String {
        format!("{} {}", crate::json::field_path(&self.pointer), self.problem)
    }
}

pub(super) fn compile(key: OrderKey, spec: ClusterUpgradeOrderSpec) -> Result<Order, Vec<Fault>> {
    limits::check_counts(&spec).map_err(|fault| vec![fault])?;
    let ClusterUpgradeOrderSpec { namespace_selector, order: spec } = spec;
    let mut check = Check::default();

    if selector::terms(&spec.selector).is_empty() {
        check.fault("/spec/selector", "is empty", "name the application's labels");
    }
    check.selector("/spec/selector", &spec.selector);
    if let Some(selector) = &namespace_selector {
        check.selector("/spec/namespaceSelector", selector);
        if key.kind() == OrderKind::Namespaced {
            check.fault("/spec/namespaceSelector", "is set on an UpgradeOrder", "use a ClusterUpgradeOrder");
        }
    }
    check.label_key("/spec/instanceLabel", &spec.instance_label);
    check.label_key("/spec/componentLabel", &spec.component_label);
    if spec.instance_label == spec.component_label {
        check.fault(
            "/spec/instanceLabel",
            "is the same as componentLabel",
            "name a label that differs between installations, such as app.kubernetes.io/instance",
        );
    }
    let stall_after = check.duration("/spec/stallAfter", &spec.stall_after);
    if stall_after.is_some_and(|duration| duration.is_zero()) {
        check.fault("/spec/stallAfter", "is zero", "allow a rollout some time, such as 10m");
    }
    check.image(&spec.versions);

    let order = Order {
        key,
        stage_of: check.components(&spec.stages),
        stages: spec.stages.into_iter().enumerate().map(|(index, stage)| check.stage(index, stage)).collect(),
        stall_after: stall_after.unwrap_or_default(),
        settle: check.duration("/spec/settle", &spec.settle).unwrap_or_default(),
        waypoints: check.waypoints(&spec.versions),
        denied: check.denied(&spec.versions),
        namespace_selector,
        selector: spec.selector,
        instance_label: spec.instance_label,
        component_label: spec.component_label,
        when_early: spec.when_early,
        clients_wait: spec.clients_wait,
        suspend: spec.suspend,
        trigger: spec.trigger.unwrap_or_default(),
        image: spec.versions.image,
        coupling: spec.versions.coupling,
        downgrade: spec.versions.downgrade,
        max_step: spec.versions.max_step,
        stay_within: spec.versions.stay_within,
    };
    if check.faults.is_empty() { Ok(order) } else { Err(check.faults) }
}

#[derive(Default)]
struct Check {
    faults: Vec<Fault>,
}

impl Check {
    fn fault(&mut self, pointer: &str, problem: impl Into<String>, way_out: &'static str) {
        if self.faults.len() < limits::FAULTS {
            self.faults.push(Fault { pointer: pointer.into(), problem: problem.into(), way_out });
        }
    }

    fn label_key(&mut self, pointer: &str, key: &str) {
        if !is_label_key(key) {
            self.fault(
                pointer,
                format!("has {}, which is not a label key", quoted(key)),
                "write one such as app.kubernetes.io/name",
            );
        }
    }

    fn selector(&mut self, pointer: &str, selector: &LabelSelector) {
        for (key, value) in selector.match_labels.iter().flatten() {
            let pointer = format!("{pointer}/matchLabels");
            self.label_key(&pointer, key);
            if !value.is_empty() && !is_label_value(value) {
                self.fault(
                    &pointer,
                    format!("has {}, which is not a label value", quoted(value)),
                    "write the value that the workloads carry",
                );
            }
        }
        for (index, requirement) in selector.match_expressions.iter().flatten().enumerate() {
            let at = |field| format!("{pointer}/matchExpressions/{index}/{field}");
            self.label_key(&at("key"), &requirement.key);
            let has_values = requirement.values.as_ref().is_some_and(|values| !values.is_empty());
            match (requirement.operator.as_str(), has_values) {
                ("In" | "NotIn", true) | ("Exists" | "DoesNotExist", false) => {}
                ("In" | "NotIn", false) => self.fault(&at("values"), "is empty", "list at least one value"),
                ("Exists" | "DoesNotExist", true) => self.fault(&at("values"), "is set", "this operator takes none"),
                (other, _) => self.fault(
                    &at("operator"),
                    format!("is {}", quoted(other)),
                    "use In, NotIn, Exists or DoesNotExist",
                ),
            }
        }
    }

    fn components(&mut self, stages: &[StageSpec]) -> HashMap<String, usize> {
        if stages.is_empty() {
            self.fault("/spec/stages", "is empty", "list at least one stage");
        }
        let mut stage_of = HashMap::new();
        for (index, stage) in stages.iter().enumerate() {
            if stage.components.is_empty() {
                self.fault(&format!("/spec/stages/{index}/components"), "is empty", "list at least one component");
            }
            for (position, component) in stage.components.iter().enumerate() {
                let pointer = format!("/spec/stages/{index}/components/{position}");
                if !is_label_value(component) {
                    self.fault(
                        &pointer,
                        format!("is {}, which is not a label value", quoted(component)),
                        "write the value that the workloads carry",
                    );
                } else if let Some(first) = stage_of.insert(component.clone(), index) {
                    self.fault(
                        &pointer,
                        format!("is {}, which spec.stages[{first}] lists too", quoted(component)),
                        "list each component once",
                    );
                }
            }
        }
        stage_of
    }

    fn stage(&mut self, index: usize, stage: StageSpec) -> Stage {
        let soak = stage.soak.and_then(|soak| self.duration(&format!("/spec/stages/{index}/soak"), &soak));
        Stage {
            components: stage.components.iter().map(|component| printable(component).into_owned()).collect(),
            required: stage.required.unwrap_or_default(),
            may_be_empty: stage.required.is_some(),
            soak: soak.unwrap_or_default(),
            until: stage.until.unwrap_or_default(),
        }
    }

    fn duration(&mut self, pointer: &str, text: &str) -> Option<SignedDuration> {
        let duration = parse_duration(text).and_then(|duration| duration.try_into().ok());
        let duration = duration.filter(|duration| *duration <= LONGEST_DURATION);
        if duration.is_none() {
            self.fault(
                pointer,
                format!("is {}, which is not a duration", quoted(text)),
                "write one such as 30s, 10m or 1h30m, up to a year",
            );
        }
        duration
    }

    fn image(&mut self, versions: &VersionsSpec) {
        let Some(image) = &versions.image else { return };
        if ImageRef::parse(image).repository != image
            || image.is_empty()
            || image.ends_with('/')
            || image.contains(char::is_whitespace)
        {
            self.fault(
                "/spec/versions/image",
                format!("is {}, which is not a repository", quoted(image)),
                "write one with no tag, such as milvusdb/milvus",
            );
        }
    }

    fn version(&mut self, pointer: &str, text: &str) -> Option<Version> {
        let version = Version::parse_numeric(text);
        if version.is_none() {
            self.fault(
                pointer,
                format!("is {}, which is not a version", quoted(text)),
                "write numbers and dots, such as \"2.6\" or \"2.5.16\"",
            );
        }
        version
    }

    fn waypoints(&mut self, versions: &VersionsSpec) -> Vec<Waypoint> {
        let checked = versions.waypoints.iter().enumerate().filter_map(|(index, waypoint)| {
            let at = |field| format!("/spec/versions/waypoints/{index}/{field}");
            let (before, reach) =
                (self.version(&at("before"), &waypoint.before), self.version(&at("reach"), &waypoint.reach));
            let (before, reach) = (before?, reach?);
            if reach.compare_cores(&before) != Some(Ordering::Less) {
                self.fault(
                    &at("reach"),
                    format!("is {reach}, which is not below {before}"),
                    "name the version to run first",
                );
            }
            Some(Waypoint { before, reach })
        });
        checked.collect()
    }

    fn denied(&mut self, versions: &VersionsSpec) -> Vec<DeniedMove> {
        let checked = versions.denied.iter().enumerate().filter_map(|(index, denied)| {
            let at = |field| format!("/spec/versions/denied/{index}/{field}");
            let from = denied.from.as_ref().and_then(|from| self.version(&at("from"), from));
            Some(DeniedMove { from, to: self.version(&at("to"), &denied.to)? })
        });
        checked.collect()
    }
}

fn quoted(text: &str) -> String {
    format!("{:?}", shortened(text, limits::FAULT_LENGTH))
}

pub(crate) fn is_label_key(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').unwrap_or(("none", key));
    is_label_text(name, 63) && is_label_text(prefix, 253)
}

/// Whether `text` is a label's value, and not the empty one.
pub(crate) fn is_label_value(text: &str) -> bool {
    is_label_text(text, 63)
}

fn is_label_text(text: &str, longest: usize) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= longest
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|c| is_edge(c) || matches!(c, '-' | '_' | '.'))
}
