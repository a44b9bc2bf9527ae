//! The brake that sets `updateStrategy.type: OnDelete`.

use serde_json::Value;

use super::brake::{Brake, OwnStrategy, OwnValues};
use super::view::WorkloadSpec;
use crate::json::{Edit, Json};

pub(super) const ON_DELETE: &str = "OnDelete";
pub(super) const ROLLING_UPDATE: &str = "/spec/updateStrategy/rollingUpdate";
const TYPE: &str = "/spec/updateStrategy/type";

/// Under `OnDelete` no pod is replaced, whatever the strategy was. A pod that is lost comes back on the new template.
pub(super) struct OnDelete {
    /// Whether a `rollingUpdate` is valid for this kind.
    pub is_valid: fn(&Value) -> bool,
}

/// The number in a count of pods or a percentage up to 100, or `default` if it is absent. `None` for anything else.
pub(super) fn amount(value: &Value, default: u64) -> Option<u64> {
    match value {
        Value::Null => Some(default),
        Value::String(text) => {
            let digits = text.strip_suffix('%').filter(|digits| !digits.starts_with('+'))?;
            digits.parse().ok().filter(|percent| *percent <= 100)
        }
        number => number.as_u64(),
    }
}

impl Brake for OnDelete {
    fn is_on(&self, spec: &WorkloadSpec<'_>) -> bool {
        spec.strategy.is_on_delete()
    }

    fn stops(&self, _: &WorkloadSpec<'_>) -> bool {
        true
    }

    fn put_on(&self) -> Vec<Edit> {
        vec![Edit::set(TYPE, ON_DELETE), Edit::remove(ROLLING_UPDATE)]
    }

    fn can_restore(&self, own: &OwnValues) -> bool {
        let rolling = own.strategy.as_ref().filter(|strategy| strategy.is_rolling());
        rolling.and_then(|strategy| strategy.rolling_update.as_ref()).is_none_or(self.is_valid)
    }

    fn take_off(&self, _: &WorkloadSpec<'_>, own: OwnValues) -> Vec<Edit> {
        match own.strategy.filter(|strategy| !strategy.is_on_delete()) {
            Some(own) => vec![Edit::set(TYPE, own.r#type), Edit::set_or_remove(ROLLING_UPDATE, own.rolling_update)],
            None => self.put_on(),
        }
    }

    fn read(&self, spec: &WorkloadSpec<'_>, object: Json<'_>) -> OwnValues {
        let rolling_update = object.value_at(ROLLING_UPDATE);
        let strategy = OwnStrategy { r#type: spec.strategy.name().into(), rolling_update };
        OwnValues { strategy: Some(strategy), ..OwnValues::default() }
    }

    /// The brake leaves no `rollingUpdate`, so one that arrives is the user's.
    fn own_values(&self, recorded: OwnValues, sent: OwnValues, manifest_sets: &dyn Fn(&str) -> bool) -> OwnValues {
        match recorded.strategy.filter(|_| !manifest_sets(TYPE)) {
            Some(own) => {
                // Beside `OnDelete`, a DaemonSet's limits get no defaults. Those that the user left out arrive as 0.
                let is_stated = |limits: &Value| limits["maxUnavailable"] != 0 || limits["maxSurge"] != 0;
                let stated = sent.strategy.and_then(|sent| sent.rolling_update).filter(is_stated);
                let rolling_update = stated.or(own.rolling_update);
                OwnValues { strategy: Some(OwnStrategy { rolling_update, ..own }), ..OwnValues::default() }
            }
            None => sent,
        }
    }
}
