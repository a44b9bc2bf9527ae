//! The draft for an application that no preset knows.

use serde_json::json;

use super::application::Application;
use super::draft::Draft;
use super::found::Found;
use super::labels::object_name;
use super::versions;
use crate::api::crd::StageSpec;
use crate::api::limits;
use crate::kubernetes::well_known::HELM_RELEASE_LABELS;

pub(super) fn draft(application: &Application<'_>) -> Draft {
    let Application { selector, component_label, instance_label, members, .. } = application;
    let spec = json!({
        "selector": {}, "instanceLabel": instance_label, "componentLabel": component_label, "stages": [],
        "whenEarly": "Hold", "clientsWait": true,
    });
    let name = selector.first().map_or_else(|| "app".into(), |(_, value)| object_name(value));
    let mut draft = Draft::new(name, serde_json::from_value(spec).expect("these are the fields of a spec"));
    draft.header = vec![
        "A draft by `rollguard init`. The sequence of the stages is a guess: Jobs, then StatefulSets, then the rest. \
         Rearrange them as the application's upgrade guide says. Components that share a stage move together."
            .into(),
    ];
    draft.spec.stages = stages(application);
    draft.narrow(selector);
    if selector.is_empty() {
        draft.require(component_label, "In", application.components().into_keys());
        draft.note("selector", "The workloads share no label, so the selector lists the components.");
    }
    if !HELM_RELEASE_LABELS.contains(instance_label) {
        draft.note("instanceLabel", "No label names the release on every member. This one makes them one instance.");
    }
    draft.note("whenEarly", "One `helm upgrade` may change every component. The later stages start in their turn.");
    draft.note("clientsWait", "`helm upgrade --wait` returns after the last stage. Give it a --timeout for them all.");
    let (versions, why) = versions::guess(members);
    draft.spec.versions = versions;
    draft.note("versions", why);
    draft
}

/// A stage for each component, so that rearranging them is moving lines.
fn stages(application: &Application<'_>) -> Vec<StageSpec> {
    let components = application.components().into_iter();
    let mut ranked = Vec::from_iter(components.map(|(name, members)| (rank(&members), name)));
    ranked.sort();
    let is_crowded = ranked.len() > limits::STAGES;
    let stage = |components: &[(Rank, &str)]| StageSpec {
        components: components.iter().map(|(_, name)| (*name).into()).collect(),
        // Hooks and TTLs delete Jobs, so their stage is often empty.
        required: (components[0].0 == Rank::Job).then_some(false),
        soak: None,
        until: None,
    };
    ranked.chunk_by(|a, b| is_crowded && a.0 == b.0).map(stage).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Job,
    KeepsData,
    Other,
}

fn rank(members: &[&Found]) -> Rank {
    let rollouts = members.iter().filter_map(|member| member.key.kind.rollout());
    rollouts.map(|rollout| if rollout.keeps_data { Rank::KeepsData } else { Rank::Other }).min().unwrap_or(Rank::Job)
}
