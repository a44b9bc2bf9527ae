//! Images for the node, which has no registry to pull from.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::{Cluster, Cmd, repo_path};

/// A shell and the usual commands. It sleeps until told to stop.
pub(crate) const BUSYBOX_IMAGE: &str = "registry.example/busybox:1";
/// The binary under test, at `/rollguard` and as the entry point.
pub(crate) const ROLLGUARD_IMAGE: &str = "registry.example/rollguard:test";

const BINARY: &str = env!("CARGO_BIN_EXE_rollguard");

/// The image archive that `scripts/package` makes of the binary under test.
static PACKAGED_IMAGE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let binary = folder.path().join("rollguard");
    copy_binary(&binary);
    let package = Cmd::new(repo_path("scripts/package")).args(["--image", ROLLGUARD_IMAGE]);
    package.arg("--binary").arg(binary).arg("--output").arg(folder.path()).ok();
    fs::read(folder.path().join(concat!("rollguard-", env!("CARGO_PKG_VERSION"), "-image.tar"))).unwrap()
});

impl Cluster {
    /// Gives `image` more names, such as `registry.example/web:1.2.0`. A name needs its host and its tag.
    pub(crate) fn alias_image(&self, image: &str, names: impl IntoIterator<Item: AsRef<str>>) {
        let names = names.into_iter().map(|name| name.as_ref().to_owned());
        self.node_script("alias").arg(image).args(names).ok();
    }

    /// Loads an image whose files `fill` writes into the folder that it is given.
    ///
    /// Every image gets the libraries that the binary under test needs (none if it is static),
    /// since injected probes run that binary inside other images.
    pub(crate) fn load_image(&self, name: &str, entrypoint: &[&str], fill: impl FnOnce(&Path)) {
        let root = tempfile::tempdir_in(self.dir()).unwrap();
        fs::set_permissions(&root, fs::Permissions::from_mode(0o755)).unwrap();
        for library in libraries() {
            let copy = root.path().join(library.strip_prefix("/").unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(library, copy).unwrap();
        }
        fill(root.path());
        self.node_script("image").arg(name).arg(root.path()).args(entrypoint).ok();
    }

    pub(super) fn load_standard_images(&self) {
        let sleep = ["/bin/sh", "-c", "trap exit TERM; sleep 999999 & wait"];
        self.load_image(BUSYBOX_IMAGE, &sleep, add_busybox);
        if libraries().is_empty() {
            let archive = tempfile::NamedTempFile::new_in(self.dir()).unwrap();
            fs::write(&archive, &*PACKAGED_IMAGE).unwrap();
            self.node_script("import").arg(archive.path()).ok();
        } else {
            // `scripts/package` takes only a static binary, which CI builds and a plain `cargo test` does not.
            self.load_image(ROLLGUARD_IMAGE, &["/rollguard"], |root| copy_binary(&root.join("rollguard")));
        }
    }

    fn node_script(&self, verb: &str) -> Cmd {
        self.command(repo_path("scripts/node")).arg(verb)
    }
}

/// Fills an image's folder with a shell and the usual commands.
pub(crate) fn add_busybox(root: &Path) {
    let (bin, tmp) = (root.join("bin"), root.join("tmp"));
    fs::create_dir(&bin).unwrap();
    fs::create_dir(&tmp).unwrap();
    fs::set_permissions(tmp, fs::Permissions::from_mode(0o1777)).unwrap();
    fs::copy("/bin/busybox", bin.join("busybox")).unwrap();
    let applets = Cmd::new("/bin/busybox").arg("--list").ok().stdout;
    for applet in applets.lines().filter(|&applet| applet != "busybox") {
        symlink("busybox", bin.join(applet)).unwrap();
    }
}

/// Leaves out the symbols, which are most of a debug build and slow to load.
fn copy_binary(to: &Path) {
    Cmd::new("strip").arg("-o").arg(to).arg(BINARY).ok();
}

fn libraries() -> Vec<PathBuf> {
    let listing = Cmd::new("ldd").arg(BINARY).run().stdout;
    let paths = listing.split_whitespace().filter(|word| word.starts_with('/'));
    paths.map(PathBuf::from).collect()
}
