//! The presets, as the API server's schema and the webhook see them.

use std::fs;

use crate::harness::{repo_path, shared};

#[test]
fn every_preset_is_accepted_in_silence() {
    let Some(ns) = shared::control_plane() else { return };
    let presets = Vec::from_iter(fs::read_dir(repo_path("deploy/presets")).unwrap());
    assert!(!presets.is_empty());
    for preset in presets {
        ns.kubectl("apply -f").arg(preset.unwrap().path()).ok().silent();
    }
}
