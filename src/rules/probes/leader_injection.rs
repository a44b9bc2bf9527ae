//! Decides which container gets leader-election probes, whether its network probe is wrapped, and which rollguard image
//! the probes come from. None of that changes in a write that would not replace the pods anyway.

use super::as_written::changes_template;
use super::containers::applications;
use super::delivery;
use super::election::{gated_probe, has_election_flag};
use super::wrapper::{NetworkProbe, own_command};
use crate::api::hold::Hold;
use crate::api::leader_probes::{DELIVERY, InjectedLeaderProbes, runs_rollguard};
use crate::api::names;
use crate::api::readiness::{Handler, InjectedReadiness};
use crate::kubernetes::lock::Lock;
use crate::kubernetes::template::{Container, PodTemplate};
use crate::rules::WorkloadChange;

/// The probes that a template is to have.
pub(super) struct Injection<'a> {
    pub lock: Lock,
    pub index: usize,
    pub container: &'a Container<'a>,
    /// The readiness probe to wrap, with its port's number, if it is not an exec probe.
    pub network: Option<(NetworkProbe, i32)>,
    /// The rollguard image that the probes are copied from.
    pub image: Option<String>,
    /// The application's image at the time when `image` was chosen.
    pub application_image: String,
    /// The record of an earlier injection, from the new template or the live one.
    pub earlier: Option<InjectedLeaderProbes>,
}

impl<'a> Injection<'a> {
    /// `None` unless the template names a valid lock and no other controller owns the workload.
    pub fn wanted(change: &WorkloadChange<'a>) -> Option<Self> {
        let template = &change.new.spec.template;
        let lock = template
            .annotation(names::LEADER_LOCK)?
            .parse()
            .ok()
            .filter(|_| change.new.metadata.controller().is_none())?;
        let old = change.old.map(|old| &old.spec.template);
        let live = old.and_then(InjectedLeaderProbes::on);
        let earlier = InjectedLeaderProbes::on(template).or(live.clone());
        let (index, container) = earlier
            .as_ref()
            .and_then(|record| template.container(&record.container))
            .or_else(|| contender(template))?;

        // Prefer the record that was made for the container's present image. A manifest that was exported from the
        // cluster keeps its first record while its image is edited, so the live record may be the one that fits.
        let network = network_probe(change, index, container);
        let can_run = |record: &InjectedLeaderProbes| record.network || network.is_none();
        let fits =
            |record: &InjectedLeaderProbes| container.image == record.application_image.as_str() && can_run(record);
        let earlier = earlier.clone().filter(fits).or(live.clone().filter(fits)).or(earlier);

        // The recorded probe image is kept until the application's own image changes, so that upgrading rollguard
        // restarts no pods.
        let is_new = |image: &str| container.image != image;
        let kept = earlier.as_ref().filter(|record| can_run(record)).filter(|record| {
            let was = old.and_then(|old| old.container(&container.name));
            earlier != live || !is_new(&record.application_image) || was.is_none_or(|(_, was)| !is_new(&was.image))
        });
        let recorded = earlier.as_ref().filter(|record| can_run(record)).map(|record| record.image.as_str());
        let image = match kept {
            Some(record) => Some(record.image.clone()),
            // A hold does not record whether the image that the pods run can check a network probe.
            None => live
                .filter(|_| network.is_none())
                .and_then(|live| running_image(change, container, &live))
                .or_else(|| change.world.probe_image.or(recorded).map(Into::into)),
        };
        let application_image = kept.map_or(container.image.as_str(), |record| &record.application_image).into();
        Some(Self { lock, index, container, network, image, application_image, earlier })
    }
}

/// The probe image of a held workload's pods, if `container` goes back to the image that they run. Any other would
/// restart pods that never left that version.
fn running_image(
    change: &WorkloadChange<'_>,
    container: &Container<'_>,
    live: &InjectedLeaderProbes,
) -> Option<String> {
    let old = change.old?;
    let running = Hold::in_force_on(change.kind, old)?.from;
    let returns = container.image == &*running.container(&container.name)?.image;
    // Where another webhook renames images, as for a mirror, the hold does not have the name that was injected.
    let is_as_injected = delivery::init_container(&old.spec.template)?.image == live.image.as_str();
    running.container(DELIVERY).filter(|_| returns && is_as_injected).map(|init| init.image.to_string())
}

/// The container's network probe and its port's number, if that probe is to be wrapped.
fn network_probe(change: &WorkloadChange<'_>, index: usize, container: &Container<'_>) -> Option<(NetworkProbe, i32)> {
    let template = &change.new.spec.template;
    let probe = NetworkProbe::of(change, index)?;
    let port = probe.port(container)?;
    // An inferred probe passes on a standby as it is.
    let is_inferred = InjectedReadiness::on(template).is_some_and(|record| container.name == record.container.as_str())
        && template.annotation(names::READINESS).and_then(Handler::parse).is_none();
    // 0.1.0 left network probes alone. Wrapping one now would restart its pods.
    let live = change.old.and_then(|old| old.spec.template.container(&container.name));
    let is_wrapped = live.and_then(|(_, live)| live.readiness_probe.as_ref()).is_some_and(runs_rollguard);
    (!is_inferred && (is_wrapped || changes_template(change))).then_some((probe, port))
}

/// The container that most likely takes part in the election: one whose readiness is known to wait for leadership, else
/// the application container with the most signs of it.
fn contender<'t, 'a>(template: &'t PodTemplate<'a>) -> Option<(usize, &'t Container<'a>)> {
    let proven = template.spec.containers.iter().enumerate().find(|(_, container)| gated_probe(container).is_some());
    proven.or_else(|| {
        applications(template).into_iter().min_by_key(|(_, container)| {
            let probe = &container.readiness_probe;
            (!has_election_flag(container), own_command(probe).is_empty(), probe.is_none())
        })
    })
}
