//! The images of one pod or pod template.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::names;
use crate::kubernetes::template::PodTemplate;
use crate::kubernetes::version::{LONGEST_VERSION, Version};

/// All that an order can read a version from. A hold's annotation stores this.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Images {
    /// The default container first, init containers last. Pods share this list with their workload, to save memory.
    pub containers: Arc<[ContainerImage]>,
    /// The value of `rollguard.dev/version`, which stands in for the tags.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Box<str>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ContainerImage {
    pub name: Box<str>,
    pub image: Box<str>,
}

impl Images {
    pub fn of(template: &PodTemplate<'_>) -> Self {
        let all = template.spec.containers.iter().chain(template.spec.init_containers.iter());
        let mut containers: Vec<_> = all
            .map(|container| ContainerImage {
                name: container.name.as_str().into(),
                image: container.image.as_str().into(),
            })
            .collect();
        if let Some(through_default) = containers.get_mut(..=template.default_container()) {
            through_default.rotate_right(1);
        }
        let version = template.annotation(names::VERSION).map(str::trim).filter(|version| !version.is_empty());
        let kept = |text: &str| match text.len() > LONGEST_VERSION {
            true => Version::parse(text).to_string().into(),
            false => text.into(),
        };
        Self { containers: containers.into(), version: version.map(kept) }
    }

    pub fn container(&self, name: &str) -> Option<&ContainerImage> {
        self.containers.iter().find(|container| *container.name == *name)
    }
}
