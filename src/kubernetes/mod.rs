//! Kubernetes.

pub(crate) mod claim;
pub(crate) mod image;
pub(crate) mod kind;
pub(crate) mod lock;
pub(crate) mod meta;
pub(crate) mod quantity;
pub(crate) mod selector;
pub(crate) mod service;
pub(crate) mod template;
pub(crate) mod version;
