//! The lists of public names in `*/interface`. Each test binary holds the ones that its harness can reach.

use std::fs;
use std::path::Path;

/// Asserts that `is_kept` holds for each line of `list`. New names need no line.
#[track_caller]
pub(crate) fn assert_kept(list: &str, is_kept: impl FnMut(&str) -> bool) {
    let gone = gone(list, is_kept);
    assert!(gone.is_empty(), "these were released, and are gone:\n{}", gone.join("\n"));
}

/// The lines of `list`, in every release that has one, for which `is_kept` is false. Each comes with its place.
#[track_caller]
pub(crate) fn gone(list: &str, mut is_kept: impl FnMut(&str) -> bool) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let releases = fs::read_dir(root.join("tests/released")).unwrap();
    let files = releases.map(|release| release.unwrap().path().join(format!("interface/{list}.txt")));
    let (mut checked, mut gone) = (0, Vec::new());
    for file in files.filter(|file| file.exists()) {
        for (number, line) in (1..).zip(fs::read_to_string(&file).unwrap().lines()) {
            checked += 1;
            if !is_kept(line) {
                gone.push(format!("{}:{number}: {line}", file.strip_prefix(root).unwrap().display()));
            }
        }
    }
    assert!(checked > 0, "no release has the list {list}");
    gone
}
