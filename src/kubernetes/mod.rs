//! The parts of Kubernetes that rollguard reads.
//!
//! A [`resource::Resource`] describes one API resource. [`meta::Meta`], [`template::PodTemplate`], [`service::Service`]
//! and [`claim::Claim`] are views of objects. [`image`], [`version`], [`quantity`], [`selector`] and [`lock`] parse and
//! compare the values in them. [`schema`] gives a manifest the defaults that the API server would.
//! [`difference`] compares pod templates, and [`unwatched`] lists the immutable fields of the kinds that no webhook sees.

pub(crate) mod claim;
pub(crate) mod condition;
pub(crate) mod difference;
pub(crate) mod event;
pub(crate) mod image;
pub(crate) mod lock;
pub(crate) mod meta;
pub(crate) mod quantity;
pub(crate) mod resource;
pub(crate) mod schema;
pub(crate) mod selector;
pub(crate) mod service;
pub(crate) mod template;
pub(crate) mod unwatched;
pub(crate) mod version;
pub(crate) mod well_known;
