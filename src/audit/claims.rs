//! The claims of a StatefulSet that are smaller than its template, as after a re-creation that did not grow them.

use std::collections::{BTreeMap, HashMap};

use crate::json::Json;
use crate::kubernetes::quantity::Quantity;
use crate::report::{Finding, Level, Subject};
use crate::rules::kubectl_object;
use crate::rules::reports::SMALL_CLAIM;
use crate::text::listed;
use crate::workload::Workload;

/// Takes in the StatefulSets first, and then the claims.
#[derive(Default)]
pub(super) struct ClaimSizes {
    /// Each claim template, by its namespace and the name of its claims without their ordinals.
    templates: HashMap<(String, String), Template>,
    /// The claims that are too small, each with its size.
    small: BTreeMap<Template, Vec<(String, String)>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Template {
    set: Subject,
    name: String,
    size: String,
}

impl ClaimSizes {
    pub fn note_set(&mut self, subject: &Subject, set: &Workload<'_>) {
        for claim in set.spec.volume_claim_templates.or_default() {
            let Some(size) = Json::new(claim.spec.text()).value_at("/resources/requests/storage") else { continue };
            let prefix = (subject.namespace.clone(), format!("{}-{}", claim.name(), subject.name));
            self.templates.insert(prefix, Template { set: subject.clone(), name: claim.name().into(), size });
        }
    }

    pub fn note_claim(&mut self, subject: &Subject, claim: Json<'_>) -> Option<()> {
        let (prefix, _) = subject.name.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok())?;
        let template = self.templates.get(&(subject.namespace.clone(), prefix.into()))?;
        let size: String = claim
            .value_at("/status/capacity/storage")
            .or_else(|| claim.value_at("/spec/resources/requests/storage"))?;
        (Quantity::parse(&size)? < Quantity::parse(&template.size)?)
            .then(|| self.small.entry(template.clone()).or_default().push((subject.name.clone(), size)))
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding<'static>> {
        self.small.iter().filter_map(|(Template { set, name, size }, claims)| {
            let small = listed(claims.iter().map(|(claim, size)| format!("{claim} ({size})")));
            let message = format!("volumeClaimTemplates {name:?} asks for {size}, but these PVCs are smaller: {small}");
            let patch = format!(r#"{{"spec":{{"resources":{{"requests":{{"storage":"{size}"}}}}}}}}"#);
            let first = kubectl_object("pvc", &claims.first()?.0, &set.namespace);
            let way_out = format!("if their class can expand, grow each as in `kubectl patch {first} -p '{patch}'`");
            Some(Finding::new(&SMALL_CLAIM, Level::Warned, set, &message, &way_out))
        })
    }
}
