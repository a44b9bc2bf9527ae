//! Puts this binary where the application's container can run it.

use std::{env, fs, io, os::unix::fs::PermissionsExt, path::Path};

/// Copies the running binary to `directory/rollguard`, executable by any user.
///
/// The kubelet may run an init container again, so a copy that is there, even a running one, is
/// replaced in one step.
pub(crate) fn install(directory: &Path) -> io::Result<()> {
    let partial = directory.join("rollguard.partial");
    let copied = fs::copy(env::current_exe()?, &partial)
        .and_then(|_| fs::set_permissions(&partial, fs::Permissions::from_mode(0o755)))
        .and_then(|()| fs::rename(&partial, directory.join("rollguard")));
    if copied.is_err() {
        let _ = fs::remove_file(partial);
    }
    copied
}
