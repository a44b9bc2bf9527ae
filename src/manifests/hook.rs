//! Objects that Helm or Argo CD creates anew for each upgrade, and never updates.

use serde_json::Value;

use crate::kubernetes::well_known::{ARGO_CD_HOOK, HELM_HOOK};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Hook {
    /// It is created, and waited for, before the rest of the release is sent.
    pub runs_first: bool,
    /// It is created only when the rest of the release is ready.
    pub runs_last: bool,
    /// Argo CD sends it with the rest of the release, in its sync wave.
    pub runs_in_wave: bool,
    /// It has the word "delete" in a command, a script or a permission.
    pub mentions_delete: bool,
}

impl Hook {
    pub(crate) fn of(object: &Value) -> Option<Self> {
        let [helm, argo_cd] = [HELM_HOOK, ARGO_CD_HOOK].map(|key| object["metadata"]["annotations"][key].as_str());
        helm.or(argo_cd)?;
        let mut contents = object.as_object()?.iter().filter(|(field, _)| *field != "metadata");
        let runs_on = |for_helm, for_argo_cd| {
            helm.is_some_and(|on| on.contains(for_helm)) || argo_cd.is_some_and(|on| on.contains(for_argo_cd))
        };
        let runs_first = runs_on("pre-upgrade", "PreSync");
        Some(Self {
            runs_first,
            runs_last: !runs_first && runs_on("post-upgrade", "PostSync"),
            runs_in_wave: argo_cd.is_some_and(|on| on.split(',').any(|phase| phase.trim() == "Sync")),
            mentions_delete: contents.any(|(_, value)| mentions_delete(value)),
        })
    }
}

fn mentions_delete(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            text.split(|c: char| !c.is_ascii_alphabetic()).any(|word| word.eq_ignore_ascii_case("delete"))
        }
        Value::Array(items) => items.iter().any(mentions_delete),
        Value::Object(fields) => fields.values().any(mentions_delete),
        _ => false,
    }
}
