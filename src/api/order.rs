//! An order that has been checked and can be evaluated.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use ecow::EcoString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::jiff::SignedDuration;

use super::crd::{ClusterUpgradeOrderSpec, Coupling, Downgrade, OrderKind, Step, Trigger, Until, WhenEarly};
use super::images::{ContainerImage, Images};
use super::limits;
use super::order_check::{Fault, compile};
use crate::kubernetes::image::{ImageRef, ends_with_path};
use crate::kubernetes::selector;
use crate::kubernetes::version::Version;
use crate::text::{printable, shortened};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct OrderKey {
    /// Empty for a ClusterUpgradeOrder.
    pub namespace: EcoString,
    pub name: EcoString,
}

impl OrderKey {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn kind(&self) -> OrderKind {
        if self.namespace.is_empty() { OrderKind::ClusterWide } else { OrderKind::Namespaced }
    }

    /// The command that ends this order's suspension, in backquotes.
    pub fn resume_command(&self) -> String {
        match self.kind() {
            OrderKind::Namespaced => format!("`rollguard resume {} -n {}`", self.name, self.namespace),
            OrderKind::ClusterWide => format!("`rollguard resume {}`", self.to_string().to_lowercase()),
        }
    }
}

impl fmt::Display for OrderKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind().resource().kind, self.name)
    }
}

/// Names one instance: the members of an order that share a namespace and a value of the instance label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct InstanceKey {
    pub order: OrderKey,
    pub namespace: EcoString,
    pub name: EcoString,
}

impl InstanceKey {
    pub fn new(order: &OrderKey, namespace: &str, name: &str) -> Self {
        Self { order: order.clone(), namespace: namespace.into(), name: name.into() }
    }
}

/// A valid order of either kind, with its durations and versions parsed. `crd.rs` documents the fields of the spec.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Order {
    pub key: OrderKey,
    pub namespace_selector: Option<LabelSelector>,
    pub selector: LabelSelector,
    pub instance_label: String,
    pub component_label: String,
    pub(super) stage_of: HashMap<String, usize>,
    pub image: Option<String>,
    pub stages: Vec<Stage>,
    pub when_early: WhenEarly,
    pub clients_wait: bool,
    pub suspend: bool,
    pub trigger: Trigger,
    pub stall_after: SignedDuration,
    pub settle: SignedDuration,
    pub coupling: Coupling,
    pub downgrade: Downgrade,
    pub max_step: Option<Step>,
    pub stay_within: Option<Step>,
    pub waypoints: Vec<Waypoint>,
    pub denied: Vec<DeniedMove>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stage {
    /// Safe to show. The status of every instance shares this list.
    pub components: Arc<[String]>,
    pub required: bool,
    /// It states `required`, true or false, and so expects to be empty at times.
    pub may_be_empty: bool,
    pub soak: SignedDuration,
    pub until: Until,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Waypoint {
    pub before: Version,
    pub reach: Version,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DeniedMove {
    pub from: Option<Version>,
    pub to: Version,
}

/// A workload's place in an order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Place<'l> {
    pub instance: &'l str,
    pub component: &'l str,
    pub stage: usize,
}

/// A version, with the repository of the image that it was read from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ImageVersion {
    pub version: Version,
    /// The repository without its registry, such as `milvusdb/milvus`.
    pub repository: EcoString,
    /// The order sets `versions.image`, but no container runs that image and no annotation states the version. Such a
    /// version is on a line of its own, and is not compared with other members'.
    pub foreign: bool,
}

impl ImageVersion {
    /// Whether both are versions of one image. A mirror may add a prefix, so `hub/zoo/otter` matches `zoo/otter`.
    pub fn shares_repository(&self, other: &Self) -> bool {
        ends_with_path(&self.repository, &other.repository) || ends_with_path(&other.repository, &self.repository)
    }

    /// Whether Lockstep coupling puts both on one version line. Numbered versions share a line across images. Dated and
    /// prefixed tags are usually stamped by each image's own build, so they do not.
    pub fn shares_line(&self, other: &Self) -> bool {
        let is_stamped = self.version.is_dated_or_prefixed() || other.version.is_dated_or_prefixed();
        !self.foreign && !other.foreign && (!is_stamped || self.shares_repository(other))
    }
}

impl Order {
    /// Reads the JSON of either kind's `spec`. One that is too large is not parsed.
    pub fn read(key: OrderKey, spec: &str) -> Result<Self, Vec<Fault>> {
        limits::check_size(spec).map_err(|fault| vec![fault])?;
        match serde_json::from_str::<ClusterUpgradeOrderSpec>(if spec.is_empty() { "{}" } else { spec }) {
            Ok(spec) => compile(key, spec),
            Err(error) => Err(vec![Fault::unreadable(&error)]),
        }
    }

    pub fn covers_namespace<'l>(&self, name: &str, label: impl Fn(&str) -> Option<&'l str>) -> bool {
        match self.key.kind() {
            OrderKind::Namespaced => *self.key.namespace == *name,
            OrderKind::ClusterWide => {
                self.namespace_selector.as_ref().is_none_or(|wanted| selector::matches(wanted, label))
            }
        }
    }

    pub fn stage_of(&self, component: &str) -> Option<usize> {
        self.stage_of.get(component).copied()
    }

    /// The place of a workload whose labels `label` looks up, or `None` if it is not a member.
    pub fn place<'l>(&self, label: impl Fn(&str) -> Option<&'l str>) -> Option<Place<'l>> {
        let component = label(&self.component_label)?;
        let stage = self.stage_of(component)?;
        let instance = label(&self.instance_label).unwrap_or_default();
        selector::matches(&self.selector, label).then_some(Place { instance, component, stage })
    }

    /// The version of a pod template: its `rollguard.dev/version` if it has one, or else an image's tag. The image is
    /// the one that matches `versions.image`, or else the default container's.
    pub fn template_version(&self, images: &Images) -> ImageVersion {
        self.version_in(images, None)
    }

    /// The version of a pod. Other webhooks put sidecars in front and move images to mirrors, so the pod's container is
    /// found by the name that it has in the `template`.
    pub fn pod_version(&self, pod: &Images, template: &Images) -> ImageVersion {
        let chosen = self.matching(template).or(template.containers.first());
        let mut image = self.version_in(pod, chosen.map(|container| &*container.name));
        image.foreign &= self.matching(template).is_none();
        image
    }

    fn matching<'i>(&self, images: &'i Images) -> Option<&'i ContainerImage> {
        let wanted = ImageRef::parse(self.image.as_deref()?).path();
        images.containers.iter().find(|container| ends_with_path(ImageRef::parse(&container.image).repository, wanted))
    }

    fn version_in(&self, images: &Images, name: Option<&str>) -> ImageVersion {
        let matching = self.matching(images);
        let named = name.and_then(|name| images.container(name));
        let chosen = named.or(matching).or(images.containers.first());
        let image = ImageRef::parse(chosen.map_or("", |container| &container.image));
        ImageVersion {
            version: images.version.as_deref().map_or_else(|| version_of(image), Version::parse),
            repository: printable(&shortened(image.path(), limits::REPOSITORY)).into(),
            foreign: self.image.is_some() && matching.is_none() && images.version.is_none(),
        }
    }
}

/// The version of a pod template as an order without `versions.image` reads it.
pub(crate) fn plain_version(images: &Images) -> Version {
    let image = images.containers.first().map_or("", |container| &container.image);
    images.version.as_deref().map_or_else(|| version_of(ImageRef::parse(image)), Version::parse)
}

/// An image's version is its tag. The digest counts only if there is no tag, or if the tag is not numbered, as `latest`.
fn version_of(image: ImageRef<'_>) -> Version {
    let tag = Version::parse(image.tag.unwrap_or("latest"));
    match (image.tag, image.digest) {
        (None, Some(digest)) => Version::parse(digest),
        (Some(name), Some(digest)) if !tag.is_numbered() => Version::parse(&format!("{name}@{digest}")),
        _ => tag,
    }
}
