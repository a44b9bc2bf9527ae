//! The warnings of the rule `annotations` about rollguard's labels on a namespace.

use crate::api::names;
use crate::api::readiness::ReadinessSetting;
use crate::rules::{Finding, Mode};
use crate::text::shortened;

/// A warning for each label that has no effect: it has an invalid value, or asks for more than the mode that the policy
/// has `granted` the namespace. `whose` starts the message.
pub(crate) fn idle_labels<'l>(
    whose: &str,
    namespace: &str,
    granted: Mode,
    label: impl Fn(&str) -> Option<&'l str>,
) -> Vec<Finding> {
    let warning = |key: &str, value: &str, problem: &str, way_out: &str| {
        Finding::advise("/metadata/name", format!("{whose} label {key}={} {problem}", shortened(value, 63)), way_out)
    };
    let set = |key| label(key).filter(|value| !value.is_empty());
    let mode = set(names::MODE).and_then(|value| match Mode::parse(value) {
        None => Some(warning(names::MODE, value, "has no effect", "write warn or off or enforce")),
        Some(asked) if asked > granted => {
            let way_out = format!(
                "rollguard's administrator can, with the chart value policy.namespaces.{namespace}={value} or the config \
                 key `namespaces`"
            );
            Some(warning(names::MODE, value, &format!("cannot raise the mode above {}", granted.name()), &way_out))
        }
        Some(_) => None,
    });
    let readiness = set(names::READINESS).filter(|value| ReadinessSetting::parse(value).is_none());
    let readiness = readiness.map(|value| warning(names::READINESS, value, "has no effect", "write auto or off"));
    mode.into_iter().chain(readiness).collect()
}
