//! The kinds of object that rules judge.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub(crate) enum Kind {
    Service,
    Deployment,
    StatefulSet,
    /// Observed as a member of an order; no rule judges one.
    Job,
    UpgradeOrder,
    ClusterUpgradeOrder,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Service, Self::Deployment, Self::StatefulSet, Self::Job, Self::UpgradeOrder, Self::ClusterUpgradeOrder];

    /// `None` for anything else, such as Knative's `Service` or OpenKruise's `StatefulSet`.
    pub fn identify(group: &str, version: &str, kind: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.as_str() == kind && known.group_version() == (group, version))
    }

    /// Whether kubectl would take `word` for this kind: `sts`, `StatefulSet` or `statefulsets.apps`.
    pub fn is_called(self, word: &str) -> bool {
        let word = word.split('.').next().unwrap_or_default().to_lowercase();
        let is_short = matches!((self, word.as_str()), (Self::Deployment, "deploy") | (Self::StatefulSet, "sts"));
        is_short || word.strip_suffix('s').unwrap_or(&word).eq_ignore_ascii_case(self.as_str())
    }

    pub fn group_version(self) -> (&'static str, &'static str) {
        match self {
            Self::Service => ("", "v1"),
            Self::Deployment | Self::StatefulSet => ("apps", "v1"),
            Self::Job => ("batch", "v1"),
            Self::UpgradeOrder | Self::ClusterUpgradeOrder => ("rollguard.dev", "v1alpha1"),
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Service => "Service",
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
            Self::Job => "Job",
            Self::UpgradeOrder => "UpgradeOrder",
            Self::ClusterUpgradeOrder => "ClusterUpgradeOrder",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
