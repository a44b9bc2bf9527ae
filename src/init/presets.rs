//! The orders in `deploy/presets`, and how well each fits a set of workloads.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::draft::Draft;
use super::error::InitError;
use super::found::Found;
use super::labels::Label;
use super::{versions, yaml};
use crate::api::crd::{Coupling, UpgradeOrder, UpgradeOrderSpec};
use crate::api::order::plain_version;
use crate::kubernetes::selector;
use crate::kubernetes::well_known::HELM_RELEASE_LABELS;

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../deploy/presets/", $name, ".yaml")))),*] };
}

/// Each preset's name and text.
pub(super) const PRESETS: &[(&str, &str)] = embedded![
    "consul",
    "elasticsearch",
    "istio-ambient",
    "jaeger",
    "milvus-2.3-2.5",
    "milvus-2.5-to-2.6",
    "milvus-2.6",
    "mongodb-sharded",
    "pulsar",
];

/// A preset as it is written, with `namespace` in its metadata.
pub(crate) fn preset(name: &str, namespace: Option<&str>) -> Result<String, InitError> {
    let (_, text) = PRESETS.iter().find(|(known, _)| *known == name).ok_or_else(|| InitError::Preset(name.into()))?;
    let line = namespace.map(|name| format!("  namespace: {}\n", yaml::scalar(name))).unwrap_or_default();
    Ok(text.replacen("\nspec:\n", &format!("\n{line}spec:\n"), 1))
}

/// A preset that puts workloads in two or more of its stages.
pub(super) struct Fit<'f> {
    name: &'static str,
    order: UpgradeOrder,
    pub members: Vec<&'f Found>,
    pub instances: usize,
    /// Every required stage has a member.
    pub is_complete: bool,
}

/// The presets that fit `workloads`, the best first.
pub(super) fn fits<'f>(workloads: &[&'f Found]) -> Vec<Fit<'f>> {
    let mut fits = Vec::from_iter(PRESETS.iter().filter_map(|(name, text)| Fit::of(name, text, workloads)));
    // A preset with a required stage is for the one upgrade that brings that stage, so it is second to one without.
    fits.sort_by_key(|fit| {
        let stages = &fit.order.spec.stages;
        let required = stages.iter().filter(|stage| stage.required == Some(true)).count();
        (Reverse(fit.members.len()), required, stages.len())
    });
    fits
}

impl<'f> Fit<'f> {
    fn of(name: &'static str, text: &str, workloads: &[&'f Found]) -> Option<Self> {
        let order: UpgradeOrder = serde_saphyr::from_str(text).expect("the presets are orders");
        let spec = &order.spec;
        let members = Vec::from_iter(workloads.iter().copied().filter(|found| stage_of(spec, found).is_some()));
        let filled: BTreeSet<_> = members.iter().filter_map(|member| stage_of(spec, member)).collect();
        let mut stages = spec.stages.iter().enumerate();
        let is_complete = stages.all(|(index, stage)| stage.required != Some(true) || filled.contains(&index));
        let instances = BTreeSet::from_iter(members.iter().map(|member| member.label(&spec.instance_label))).len();
        (filled.len() > 1).then_some(Self { name, order, members, instances, is_complete })
    }

    /// The preset as a draft. It names the others of `fits`, and also selects by the `given` labels.
    pub fn draft(&self, fits: &[&Fit<'_>], given: &[Label]) -> Draft {
        let Self { name, order, members, .. } = self;
        let mut draft = Draft::new(order.metadata.name.clone().unwrap_or_default(), order.spec.clone());
        draft.narrow(given);
        draft.header.push(format!(
            "A draft by `rollguard init`. The preset {name} fits these workloads, so the sequence of the stages and \
             the version path are the preset's. `rollguard init --preset {name}` prints the original, with its notes."
        ));
        let others = Vec::from_iter(fits.iter().map(|fit| fit.name).filter(|other| other != name));
        if !others.is_empty() {
            draft.header.push(format!("Other presets that match some or all of them: {}.", others.join(", ")));
        }

        let [default, _] = HELM_RELEASE_LABELS;
        if members.iter().all(|member| member.label(&order.spec.instance_label).is_none()) {
            draft.spec.instance_label = default.into();
        }
        if let Some(image) = &order.spec.versions.image
            && members.iter().all(|member| versions::version(member, image).is_none())
        {
            let (guess, why) = versions::guess(members);
            (draft.spec.versions.image, draft.spec.versions.coupling) = (guess.image, guess.coupling);
            draft.note("versions", format!("No member runs the preset's image, {image}. {why}"));
        } else if self.has_mixed_versions() {
            let why = "The members' versions differ. Unless an upgrade is under way, take out the stage that stays \
                       behind: the later ones would wait until it runs their version.";
            draft.note("versions", why);
        }
        draft
    }

    fn has_mixed_versions(&self) -> bool {
        let spec = &self.order.spec.versions;
        let versions = self.members.iter().filter_map(|member| match &spec.image {
            Some(image) => versions::version(member, image),
            None => Some(plain_version(&member.images)),
        });
        self.instances == 1 && spec.coupling == Coupling::Lockstep && versions::common(versions).is_none()
    }
}

/// The index of the stage that `found` is a member of.
pub(super) fn stage_of(spec: &UpgradeOrderSpec, found: &Found) -> Option<usize> {
    let component = found.label(&spec.component_label)?;
    let stage = spec.stages.iter().position(|stage| stage.components.iter().any(|listed| listed == component))?;
    selector::matches(&spec.selector, |key| found.label(key)).then_some(stage)
}
