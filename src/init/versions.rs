//! Finds where the members' version is written, and whether they share one.
//!
//! The two mistakes differ in cost. Under `Lockstep`, a member waits until the earlier stages run its new version,
//! which a database with a version line of its own never will. `Independent` only waits less exactly. So `Lockstep`
//! needs the evidence of equal versions.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeSet;

use super::found::Found;
use super::labels::VERSION;
use crate::api::crd::{Coupling, VersionsSpec};
use crate::api::limits;
use crate::api::order::plain_version;
use crate::kubernetes::image::{ImageRef, ends_with_path};
use crate::kubernetes::version::Version;
use crate::text::listed;

/// The `versions` of an order for `members`, and a comment that gives the reason.
pub(super) fn guess(members: &[&Found]) -> (VersionsSpec, String) {
    let plain = common(members.iter().map(|member| plain_version(&member.images)));
    // A version that all have is worth more than an image that only some have.
    let image = shared_image(members)
        .filter(|image| plain.is_none() || members.iter().all(|member| running(member).any(|it| it.path() == *image)));
    let foreign = Vec::from_iter(members.iter().filter(|it| image.is_some_and(|image| version(it, image).is_none())));
    let shared = image.and_then(|image| common(members.iter().filter_map(|member| version(member, image))));
    let (image, coupling, why) = match (image.zip(shared), plain) {
        (Some((image, version)), _) if foreign.is_empty() => {
            (Some(image), Coupling::Lockstep, format!("Every member runs this image at {version}."))
        }
        (Some((image, version)), _) => {
            let names = listed(foreign.iter().map(|member| &member.key));
            let why = format!(
                "This image is at {version}. Those without it take their turn, but their versions are not \
                 compared: {names}."
            );
            (Some(image), Coupling::Lockstep, why)
        }
        (None, Some(version)) => {
            let why = format!(
                "The members have images of their own, all at {version}, so a stage waits until the earlier ones run \
                 its new version. If they are not released together, write Independent."
            );
            (None, Coupling::Lockstep, why)
        }
        (None, None) => {
            let why =
                "The members' versions differ, so none are compared: a stage waits until the earlier ones are at rest.";
            (None, Coupling::Independent, why.into())
        }
    };
    (VersionsSpec { image: image.map(Into::into), coupling, ..VersionsSpec::default() }, why)
}

/// The repository that most members run, if two do. A sidecar may be as widespread, so it must be some member's default
/// container, or have the tag that the chart gives as the application's version.
fn shared_image<'f>(members: &[&'f Found]) -> Option<&'f str> {
    let is_stated = |member: &Found, image: &ImageRef<'_>| {
        let stated = member.label(VERSION).zip(image.tag);
        stated.is_some_and(|(stated, tag)| is_same(&Version::parse(stated), &Version::parse(tag)))
    };
    let stated = members.iter().flat_map(|member| running(member).filter(|image| is_stated(member, image)));
    let stated: BTreeSet<_> = stated.map(|image| image.path()).collect();
    let default: BTreeSet<_> = members.iter().filter_map(|it| Some(running(it).next()?.path())).collect();
    let users = |path| members.iter().filter(|member| running(member).any(|image| image.path() == path)).count();
    let candidates = stated.union(&default).map(|path| (*path, users(*path)));
    let shared = candidates.filter(|(path, users)| *users > 1 && is_repository(path));
    shared.min_by_key(|(path, users)| Reverse((stated.contains(path), *users))).map(|(path, _)| path)
}

/// The images of its containers, the default one first and without the init containers.
fn running(member: &Found) -> impl Iterator<Item = ImageRef<'_>> {
    member.images.containers.iter().take(member.containers).map(|container| ImageRef::parse(&container.image))
}

/// The version that an order with this `versions.image` reads, or `None` if the member is foreign to it.
pub(super) fn version(member: &Found, image: &str) -> Option<Version> {
    let mut images = member.images.containers.iter().map(|container| ImageRef::parse(&container.image));
    let mut tag = || Some(images.find(|it| ends_with_path(it.repository, image))?.tag.unwrap_or("latest"));
    member.images.version.as_deref().or_else(&mut tag).map(Version::parse)
}

/// The version that all have, if they have one.
pub(super) fn common(mut versions: impl Iterator<Item = Version>) -> Option<Version> {
    let first = versions.next()?;
    versions.all(|version| is_same(&first, &version)).then_some(first)
}

/// Two builds of one version, such as 1.14.3-r0 and 1.14.3-r2, count as the same.
fn is_same(a: &Version, b: &Version) -> bool {
    a == b || a.precedence(b) == Some(Ordering::Equal)
}

fn is_repository(path: &str) -> bool {
    let is_part = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    path.len() <= limits::REPOSITORY && path.split('/').all(is_part)
}
