//! The images of one pod or pod template.

use std::ops::Deref;
use std::sync::Arc;

use ecow::EcoString;
use serde::{Deserialize, Serialize};

use super::names;
use crate::kubernetes::template::PodTemplate;
use crate::kubernetes::version::{LONGEST_VERSION, Version};

/// All that an order can read a version from. A hold's annotation stores this. Pods share their workload's, to save
/// memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Images(Arc<ImageList>);

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ImageList {
    /// The default container first, init containers last.
    pub containers: Box<[ContainerImage]>,
    /// The value of `rollguard.dev/version`, which stands in for the tags.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Box<str>>,
}

impl Deref for Images {
    type Target = ImageList;

    fn deref(&self) -> &ImageList {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ContainerImage {
    pub name: EcoString,
    pub image: Box<str>,
}

impl Images {
    pub fn of(template: &PodTemplate<'_>) -> Self {
        let all = template.spec.containers.iter().chain(template.spec.init_containers.iter());
        let mut containers: Box<[_]> = all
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
        Self(Arc::new(ImageList { containers, version: version.map(kept) }))
    }

    /// The same containers, as if the template stated `version`.
    pub fn stating(&self, version: &Version) -> Self {
        Self(Arc::new(ImageList { containers: self.containers.clone(), version: Some(version.to_string().into()) }))
    }

    pub fn container(&self, name: &str) -> Option<&ContainerImage> {
        self.containers.iter().find(|container| *container.name == *name)
    }
}
