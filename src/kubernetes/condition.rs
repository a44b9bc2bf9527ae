//! The view of a status condition.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use crate::json::Text;
use crate::text::shortened;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct Condition<'a> {
    r#type: Text<'a>,
    status: Text<'a>,
    pub reason: Text<'a>,
    message: Text<'a>,
    last_transition_time: Option<Time>,
}

impl Condition<'_> {
    pub fn is(&self, kind: &str, status: &str) -> bool {
        self.r#type == kind && self.status == status
    }

    pub fn since(&self) -> Option<Timestamp> {
        self.last_transition_time.as_ref().map(|time| time.0)
    }

    /// The reason, with the start of the message.
    pub fn cause(&self) -> Box<str> {
        match self.message.non_empty() {
            Some(message) => format!("{}: {}", self.reason, shortened(message, 160)).into(),
            None => self.reason.as_str().into(),
        }
    }
}
