//! Kubernetes.

pub(crate) mod claim;
pub(crate) mod condition;
pub(crate) mod image;
pub(crate) mod lock;
pub(crate) mod meta;
pub(crate) mod quantity;
pub(crate) mod resource;
pub(crate) mod schema;
pub(crate) mod selector;
pub(crate) mod service;
pub(crate) mod template;
pub(crate) mod version;
pub(crate) mod well_known;
