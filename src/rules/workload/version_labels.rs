use crate::json::pointer_to_key;
use crate::rules::claims::pairs::POINTER;
use crate::rules::{Check, Finding, InAudit, Kinds, Pass, Rule, WorkloadChange};

pub(crate) static RULE: Rule = Rule::new(
    Pass::Repair,
    "version-labels",
    Check::Workload(Kinds::Rolling, check),
    include_str!("version_labels.md"),
)
.audited_as(InAudit::Hazard);

fn check(change: &WorkloadChange<'_>) -> Vec<Finding> {
    if change.old.is_some() {
        return Vec::new();
    }
    let (spec, workload) = (&change.new.spec, change.new.metadata.display_name());
    let mut findings = Vec::new();
    let mut inspect = |parent: &str, place: &str, key: &str, value: &str| {
        if changes_with_upgrades(key, value, workload) {
            let message = format!(
                "{place} has the label {key}={value}, which cannot be changed there when an upgrade gives it a new value"
            );
            findings.push(Finding::advise(
                pointer_to_key(parent, key),
                message,
                "put that label only in the pod template",
            ));
        }
    };
    for (key, value) in spec.selector.or_default().match_labels.iter().flatten() {
        inspect("/spec/selector/matchLabels", "spec.selector", key, value);
    }
    for (index, claim) in spec.volume_claim_templates.or_default().iter().enumerate() {
        let (parent, place) =
            (format!("{POINTER}/{index}/metadata/labels"), format!("volumeClaimTemplates {:?}", claim.name()));
        for (key, value) in claim.metadata.labels.or_default().iter() {
            inspect(&parent, &place, key, value);
        }
    }
    findings
}

/// Whether an upgrade is likely to give this label a new value, as with `helm.sh/chart: shop-1.2.0`.
pub(super) fn changes_with_upgrades(key: &str, value: &str, workload: &str) -> bool {
    let has_dotted_number =
        value.as_bytes().windows(3).any(|w| w[0].is_ascii_digit() && w[1] == b'.' && w[2].is_ascii_digit());
    let is_version = match key {
        "app.kubernetes.io/version" => true,
        "helm.sh/chart" | "chart" => has_dotted_number,
        "version" | "appVersion" | "app-version" | "chart-version" => value.contains(|c: char| c.is_ascii_digit()),
        _ => false,
    };
    // A workload named for its version, such as reviews-v2, is replaced, not upgraded.
    is_version
        && ![value.to_owned(), value.replace('.', "-")].iter().any(|suffix| workload.ends_with(&format!("-{suffix}")))
}
