//! An order's version path: the moves between versions that no amount of waiting makes legal.

use std::cmp::Ordering;

use crate::api::crd::{Downgrade, Step};
use crate::api::order::{DeniedMove, ImageVersion, Order, Waypoint};
use crate::kubernetes::version::Version;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct IllegalMove {
    /// Such as "2.4.1 to 2.6.0 skips the waypoint 2.5.16".
    pub problem: String,
    pub way_out: String,
}

/// Why the order forbids going to `target` from one of the versions in `runs`, or `None` if it allows them all.
pub(crate) fn illegal_move(order: &Order, runs: &[&Version], target: &ImageVersion) -> Option<IllegalMove> {
    let to = &target.version;
    let mut origins: Vec<_> = runs.iter().copied().filter(|from| *from != to && !target.foreign).collect();
    origins.sort_by_key(|from| [0, 1, 2].map(|index| from.part(index)));
    origins.into_iter().find_map(|from| {
        let (problem, way_out) = downgrade(order, from, to)
            .or_else(|| leaves_series(order, from, to))
            .or_else(|| too_far(order, from, to))
            .or_else(|| denied(order, from, to))?;
        Some(IllegalMove { problem: format!("{from} to {to} {problem}"), way_out })
    })
}

/// A move that some of an order's path rules cannot judge, because of the form of its tags.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UncheckedMove<'v> {
    pub from: &'v Version,
    /// The fields of `versions` that do not apply, such as `maxStep`.
    pub rules: Vec<&'static str>,
}

/// The first move from one of the versions in `runs` to `target` that a path rule of the order cannot judge.
pub(crate) fn unchecked_move<'v>(
    order: &Order,
    runs: &[&'v Version],
    target: &ImageVersion,
) -> Option<UncheckedMove<'v>> {
    let to = &target.version;
    runs.iter().copied().filter(|from| *from != to && !target.foreign).find_map(|from| {
        let shared_depth = from.compare_cores(to).map_or(0, |_| from.depth().min(to.depth()));
        let lacks_series = |step: Option<Step>| step.is_some_and(|step| shared_depth < depth(step));
        // The order's own versions are numbered. Where the target rules an entry out, the origin does not matter.
        let may_miss = |waypoint: &Waypoint| {
            !to.is_numbered() || (!from.is_numbered() && to.compare_cores(&waypoint.before) != Some(Ordering::Less))
        };
        let may_match = |denied: &DeniedMove| match (to.is_numbered(), &denied.from) {
            (true, series) => series.is_some() && !from.is_numbered() && to.is_in(&denied.to),
            (false, series) => series.as_ref().is_none_or(|series| !from.is_numbered() || from.is_in(series)),
        };
        let rules = [
            ("downgrade", order.downgrade == Downgrade::Deny && from.precedence(to).is_none()),
            ("stayWithin", lacks_series(order.stay_within)),
            ("maxStep", lacks_series(order.max_step)),
            ("waypoints", order.waypoints.iter().any(may_miss)),
            ("denied", order.denied.iter().any(may_match)),
        ];
        let rules: Vec<_> = rules.into_iter().filter_map(|(name, is_unchecked)| is_unchecked.then_some(name)).collect();
        (!rules.is_empty()).then_some(UncheckedMove { from, rules })
    })
}

/// How many leading numbers name a series: 2 is a major one, and 2.6 a minor one.
fn depth(step: Step) -> usize {
    match step {
        Step::Major => 1,
        Step::Minor => 2,
    }
}

/// Finds a move out of the series that `stayWithin` names. A tag such as 16 states no minor version, so only its major
/// one is compared.
fn leaves_series(order: &Order, from: &Version, to: &Version) -> Option<(String, String)> {
    from.compare_cores(to)?;
    let wanted = depth(order.stay_within?).min(from.depth());
    (0..wanted.min(to.depth())).any(|index| from.part(index) != to.part(index)).then(|| {
        let series = (0..wanted).map(|index| from.part(index).to_string()).collect::<Vec<_>>().join(".");
        (format!("leaves the series {series}"), format!("stay on {series}.x"))
    })
}

fn downgrade(order: &Order, from: &Version, to: &Version) -> Option<(String, String)> {
    (order.downgrade == Downgrade::Deny && from.is_above(to))
        .then(|| ("is a downgrade".into(), format!("stay on {from} or later")))
}

fn denied(order: &Order, from: &Version, to: &Version) -> Option<(String, String)> {
    let listed = order
        .denied
        .iter()
        .any(|denied| to.is_in(&denied.to) && denied.from.as_ref().is_none_or(|series| from.is_in(series)));
    listed.then(|| ("is a denied move".into(), "choose another version".into()))
}

/// Finds a missed waypoint or a step longer than `maxStep`. If a move has both faults, this reports the one whose way
/// out is the nearer version.
fn too_far(order: &Order, from: &Version, to: &Version) -> Option<(String, String)> {
    let below = |a: &Version, b: &Version| a.compare_cores(b) == Some(Ordering::Less);
    let missed = order
        .waypoints
        .iter()
        .filter(|waypoint| waypoint.reach.is_above(from) && to.is_numbered() && !below(to, &waypoint.before));
    let waypoint = missed.reduce(|a, b| if below(&b.reach, &a.reach) { b } else { a });
    let goal = waypoint.map_or(to, |waypoint| &waypoint.reach);
    match order.max_step.and_then(|step| Some((step, next_series(step, from, goal)?))) {
        Some((Step::Minor, next)) => Some(("skips a minor version".into(), format!("go to {next} first"))),
        Some((Step::Major, next)) => Some(("skips a major version".into(), format!("go to {next}.x first"))),
        None => waypoint.map(|_| (format!("skips the waypoint {goal}"), format!("go to {goal} first"))),
    }
}

/// The series to visit next, if `to` is more than one `step` away: from 2.4 to 2.6 by minors, that is 2.5. Nothing says
/// which minor is a major's last, so any 2.x may go on to 3.0. A date is in no series.
fn next_series(step: Step, from: &Version, to: &Version) -> Option<Version> {
    from.compare_cores(to).filter(|_| from.depth() > 0 && to.depth() > 0)?;
    let toward = |from: u64, to: u64| if to > from { from + 1 } else { from.saturating_sub(1) };
    let ((major, minor), (to_major, to_minor)) = ((from.part(0), from.part(1)), (to.part(0), to.part(1)));
    let next = match (step, to_major.cmp(&major)) {
        (Step::Major, _) => (major.abs_diff(to_major) > 1).then(|| toward(major, to_major).to_string()),
        (_, Ordering::Equal) => (minor.abs_diff(to_minor) > 1).then(|| format!("{major}.{}", toward(minor, to_minor))),
        (_, Ordering::Greater) => (to_major - major > 1 || to_minor > 0).then(|| format!("{}.0", major + 1)),
        (_, Ordering::Less) if minor > 0 => Some(format!("{major}.{}", minor - 1)),
        (_, Ordering::Less) => (major - to_major > 1).then(|| (major - 1).to_string()),
    };
    next.as_deref().map(Version::parse)
}
