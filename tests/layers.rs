//! Keeps the layout of `src/`: imports run one way, and the lower layers are pure.
//!
//! The layers are the rows of the table in `docs/architecture.md`, so that page cannot go out of date.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

const LAST_PURE_LAYER: &str = "engine";
/// These are pure, though they stand below a layer that is not.
const PURE_LATER_LAYERS: [&str; 1] = ["init"];
/// The controllers' decisions are pure too, though their loops are not.
const PURE_FILES: [&str; 8] = [
    "activity/outbox.rs",
    "controller/orders/fits.rs",
    "controller/queue.rs",
    "controller/events.rs",
    "controller/orders/effects.rs",
    "controller/orders/reconciler.rs",
    "controller/labels/plan.rs",
    "controller/remedies/intent.rs",
];
const IMPURE_WORDS: [&str; 13] = [
    "async",
    ".await",
    "::now",
    "now_utc",
    ".elapsed(",
    "fs::",
    "io::",
    "env::",
    "thread::",
    "tokio",
    "prometheus",
    "tracing",
    "println!",
];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Lowest first.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Layers")).unwrap();
    let names = section.lines().filter_map(|row| row.strip_prefix("| `")?.split(['/', '.']).next());
    names.map(str::to_owned).collect()
}

/// The Rust files below `folder`.
fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// Each file's path below `src/` and its text, without the crate's two roots.
fn sources() -> Vec<(String, String)> {
    let src = root().join("src");
    let read =
        |path: PathBuf| (path.strip_prefix(&src).unwrap().to_str().unwrap().into(), fs::read_to_string(&path).unwrap());
    files(&src).into_iter().map(read).filter(|(path, _)| path != "lib.rs" && path != "main.rs").collect()
}

fn layer_of(path: &str) -> &str {
    path.split(['/', '.']).next().unwrap()
}

fn without_comments(text: &str) -> String {
    text.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
}

/// What follows each path that reaches the crate's root. That is a layer's name, or nothing before a `{` or a `*`.
fn imports(path: &str, text: &str) -> BTreeSet<String> {
    let depth = path.trim_end_matches("/mod.rs").split('/').count();
    let code = without_comments(text);
    // A test module is one level deeper, so there the same `super`s stay inside the layer.
    let product = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let to_root = "super::".repeat(depth);
    let rests = code.split("crate::").skip(1).chain(product.split(&to_root).skip(1));
    rests.map(|rest| rest.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()).collect()
}

#[test]
fn the_architecture_page_lists_every_layer() {
    let sources = sources();
    let present: BTreeSet<_> = sources.iter().map(|(path, _)| layer_of(path).to_owned()).collect();
    assert_eq!(present, layers().into_iter().collect());
}

#[test]
fn a_layer_imports_only_from_those_before_it() {
    let layers = layers();
    for (path, text) in sources() {
        let allowed = &layers[..=layers.iter().position(|layer| layer == layer_of(&path)).unwrap()];
        for import in imports(&path, &text) {
            assert!(allowed.contains(&import), "src/{path} imports crate::{import}, but may use only {allowed:?}");
        }
    }
}

#[test]
fn imports_are_found_however_they_are_written() {
    let text = "use crate::cli::main;\n// crate::serve\nfn f() { super::super::tls::g(super::h) }\nuse crate::{a, b};";
    assert_eq!(Vec::from_iter(imports("order/gate.rs", text)), ["", "cli", "tls"]);
    assert_eq!(Vec::from_iter(imports("order/mod.rs", "use super::rules;")), ["rules"]);
}

#[test]
fn the_pure_layers_use_no_async_clock_file_or_metric() {
    let (layers, sources) = (layers(), sources());
    let pure = &layers[..=layers.iter().position(|layer| layer == LAST_PURE_LAYER).unwrap()];
    for file in PURE_FILES {
        assert!(sources.iter().any(|(path, _)| path == file), "src/{file} is gone");
    }
    for (path, text) in &sources {
        let mut pure = pure.iter().map(String::as_str).chain(PURE_LATER_LAYERS);
        if pure.any(|layer| layer == layer_of(path)) || PURE_FILES.contains(&path.as_str()) {
            let code = without_comments(text.split("#[cfg(test)]\nmod tests {").next().unwrap());
            let found: Vec<_> = IMPURE_WORDS.into_iter().filter(|word| code.contains(word)).collect();
            assert!(found.is_empty(), "src/{path} must be pure, but uses {found:?}");
        }
    }
}

#[test]
fn each_folder_opens_with_its_job() {
    for (path, text) in sources().iter().filter(|(path, _)| path.ends_with("/mod.rs")) {
        assert!(text.starts_with("//! "), "src/{path} has no opening paragraph");
    }
}
