//! How large an order and its status may be. Every limit is far above real use, and keeps one namespace's order from
//! using up the time and memory that all namespaces share.
//!
//! The CRDs' schemas state none of them, because the API server would then refuse edits of an order that is stored
//! already. The limit on a version is [`LONGEST_VERSION`].

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::crd::ClusterUpgradeOrderSpec;
use super::order_check::Fault;
use crate::kubernetes::version::LONGEST_VERSION;

const SPEC_BYTES: usize = 256 * 1024;
pub(crate) const STAGES: usize = 200;
/// In all stages together.
const COMPONENTS: usize = 5000;
/// The keys and values of one selector together.
const SELECTOR_ENTRIES: usize = 5000;
/// For `waypoints` and for `denied`, each.
const PATH_RULES: usize = 500;
/// The length of an image's repository. Registries allow no more.
pub(crate) const REPOSITORY: usize = 255;

/// How many of an order's faults are kept, and how many characters of the user's text each one quotes.
pub(crate) const FAULTS: usize = 20;
pub(super) const FAULT_LENGTH: usize = 200;

/// A status lists this many instances, with this many members in all, in this many bytes of JSON.
pub(crate) const LISTED_INSTANCES: usize = 50;
pub(crate) const LISTED_MEMBERS: usize = 1000;
pub(crate) const LISTED_BYTES: usize = 320 * 1024;
/// A status remembers this many versions, in this many bytes of JSON. With the largest spec, and kubectl's copy of that
/// in an annotation, the order is then still under etcd's 1.5 MiB for one object.
pub(crate) const REMEMBERED: usize = 1500;
pub(crate) const REMEMBERED_BYTES: usize = 448 * 1024;
/// The characters of one message in a status.
pub(crate) const MESSAGE_LENGTH: usize = 1000;

const SPLIT: &str = "split it into smaller orders";

/// Checks the JSON text of a spec, before anything is spent on parsing it.
pub(super) fn check_size(spec: &str) -> Result<(), Fault> {
    at_most("/spec", spec.len(), SPEC_BYTES, "bytes", SPLIT)
}

/// Finds the first count or length that is past its limit.
pub(super) fn check_counts(spec: &ClusterUpgradeOrderSpec) -> Result<(), Fault> {
    let (stages, versions) = (&spec.order.stages, &spec.order.versions);
    at_most("/spec/stages", stages.len(), STAGES, "stages", SPLIT)?;
    let components = stages.iter().map(|stage| stage.components.len()).sum();
    let share = "give workloads that move together one value of the component label";
    at_most("/spec/stages", components, COMPONENTS, "components", share)?;

    let selectors =
        [("/spec/selector", Some(&spec.order.selector)), ("/spec/namespaceSelector", spec.namespace_selector.as_ref())];
    for (pointer, selector) in selectors {
        at_most(pointer, selector.map_or(0, entries), SELECTOR_ENTRIES, "keys and values", "select by a shared label")?;
    }

    let prune = "remove those for versions that no longer run";
    at_most("/spec/versions/waypoints", versions.waypoints.len(), PATH_RULES, "entries", prune)?;
    at_most("/spec/versions/denied", versions.denied.len(), PATH_RULES, "entries", prune)?;
    let image = versions.image.as_ref().map_or(0, String::len);
    at_most("/spec/versions/image", image, REPOSITORY, "bytes", "write the end of the repository")?;

    let waypoints = versions.waypoints.iter().flat_map(|waypoint| [&waypoint.before, &waypoint.reach]);
    let denied = versions.denied.iter().flat_map(|denied| denied.from.iter().chain([&denied.to]));
    let longest = waypoints.chain(denied).map(String::len).max().unwrap_or(0);
    at_most("/spec/versions", longest, LONGEST_VERSION, "bytes in one version", "write one such as \"2.5.16\"")
}

fn entries(selector: &LabelSelector) -> usize {
    let expressions = selector.match_expressions.iter().flatten();
    let in_expressions: usize = expressions.map(|term| 1 + term.values.as_ref().map_or(0, Vec::len)).sum();
    in_expressions + 2 * selector.match_labels.as_ref().map_or(0, |labels| labels.len())
}

fn at_most(pointer: &str, count: usize, limit: usize, unit: &str, way_out: &'static str) -> Result<(), Fault> {
    if count <= limit {
        return Ok(());
    }
    Err(Fault { pointer: pointer.into(), problem: format!("has {count} {unit}, and the limit is {limit}"), way_out })
}
