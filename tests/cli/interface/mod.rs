//! What earlier releases made public is still there. `tests/server` has the routes, and `tests/cluster` the rest.

mod commands;
#[path = "../../released/fields.rs"]
mod fields;
#[path = "../../released/lists.rs"]
mod lists;
mod reports;
mod schemas;

use crate::check::{Run, command, run};

/// Runs rollguard beside this module's manifests.
fn rollguard(args: &str) -> Run {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/interface");
    run(command(args).current_dir(folder).env("PATH", "/usr/bin:/bin"), "")
}
