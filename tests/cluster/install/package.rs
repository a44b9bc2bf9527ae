//! The files that `scripts/package` writes. Every node loads its image too, if the binary under test is static.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::tool;
use crate::harness::{Cmd, assert_mentions, repo_path};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const AMD64: u16 = 62;
const ARM64: u16 = 183;
const LOADED: u8 = 1;
const INTERPRETER: u8 = 3;

/// An ELF file with one segment and a version stamp. The script reads no more, and a test run has one architecture.
fn program(machine: u16, segment: u8, version: &str) -> Vec<u8> {
    let mut elf = vec![0; 64 + 56];
    elf[..6].copy_from_slice(b"\x7fELF\x02\x01");
    elf[18..20].copy_from_slice(&machine.to_le_bytes());
    // The segment table's offset, entry size and length come before its entry.
    (elf[32], elf[54], elf[56], elf[64]) = (64, 56, 1, segment);
    elf.extend(format!("@(#)rollguard {version}\0").bytes());
    elf
}

/// Packages `programs` into `folder`/dist.
fn package(folder: &Path, programs: &[Vec<u8>]) -> Cmd {
    let mut command = Cmd::new(repo_path("scripts/package")).arg("--output").arg(folder.join("dist"));
    for (index, program) in programs.iter().enumerate() {
        let path = folder.join(index.to_string());
        fs::write(&path, program).unwrap();
        command = command.arg("--binary").arg(path);
    }
    command
}

#[test]
fn a_release_for_two_architectures_is_complete_and_reproducible() {
    let [first, second] = [[AMD64, ARM64], [ARM64, AMD64]].map(|machines| {
        let folder = tempfile::tempdir().unwrap();
        let programs = machines.map(|machine| program(machine, LOADED, VERSION));
        package(folder.path(), &programs).words("--image registry.example/team/guard").ok();
        folder
    });
    let dist = first.path().join("dist");
    let file = |suffix: &str| dist.join(format!("rollguard-{VERSION}{suffix}"));

    let sums = fs::read_to_string(dist.join("SHA256SUMS")).unwrap();
    assert_eq!(
        sums,
        Cmd::new("sh").args(["-c", "cd \"$0\" && LC_ALL=C && sha256sum rollguard-*"]).arg(&dist).ok().stdout
    );
    assert_eq!(sums, fs::read_to_string(second.path().join("dist/SHA256SUMS")).unwrap());

    let member = |name: &str| Cmd::new("tar").arg("-xOf").arg(file("-image.tar")).arg(name).json();
    let blob = |descriptor: &Value| member(&descriptor["digest"].as_str().unwrap().replace("sha256:", "blobs/sha256/"));
    let index = blob(&member("index.json")["manifests"][0]);
    for (position, architecture) in ["amd64", "arm64"].into_iter().enumerate() {
        let manifest = &index["manifests"][position];
        assert_eq!(manifest["platform"], json!({"os": "linux", "architecture": architecture}));
        let config = &blob(&blob(manifest)["config"])["config"];
        assert_eq!((&config["User"], &config["Entrypoint"]), (&json!("65532:65532"), &json!(["/rollguard"])));

        let name = format!("-linux-{architecture}");
        let sbom: Value = serde_json::from_slice(&fs::read(file(&format!("{name}.cdx.json"))).unwrap()).unwrap();
        let hash = sbom["metadata"]["component"]["hashes"][0]["content"].as_str().unwrap();
        assert_mentions(&sums, &[&format!("{hash}  rollguard-{VERSION}{name}\n")]);
        let lists = |name: &str| sbom["components"].as_array().unwrap().iter().any(|it| it["name"] == name);
        assert!(lists("rustls") && lists("ring"), "{sbom}");
        // These serve tests, macros, build scripts and Windows.
        assert!(!["proptest", "serde_derive", "cc", "windows-sys"].into_iter().any(lists), "{sbom}");
    }

    for helm in ["helm3", "helm4"].into_iter().filter_map(|helm| tool(helm, "helm")) {
        let template = || Cmd::new(&helm).words("template rollguard -n guard --kube-version 1.34.0");
        let source =
            template().arg(repo_path("charts/rollguard")).arg("--set=image.repository=registry.example/team/guard");
        assert_eq!(template().arg(file(".tgz")).ok().stdout, source.ok().stdout);
    }
}

#[test]
fn a_binary_that_cannot_be_released_is_refused() {
    let good = program(AMD64, LOADED, VERSION);
    for (programs, reason) in [
        (vec![program(AMD64, INTERPRETER, VERSION)], "is not static"),
        (vec![good.clone(), program(ARM64, LOADED, "0.0.1")], "is rollguard 0.0.1, but the chart is"),
        (vec![good.clone(), good.clone()], "for the same architecture"),
        (vec![good[..100].to_vec()], "is cut short"),
        (vec![b"#!/bin/sh\n".to_vec()], "is not a 64-bit Linux program"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        package(folder.path(), &programs).fails(&[reason]);
        assert!(!folder.path().join("dist").exists(), "{reason}");
    }
}

#[test]
fn the_image_the_release_and_ci_link_alike() {
    let read = |path| fs::read_to_string(repo_path(path)).unwrap();
    let dockerfile = read("Dockerfile");
    let flags = dockerfile.split_once("RUSTFLAGS=\"").unwrap().1.split_once('"').unwrap().0;
    for path in ["scripts/package", ".ci/run"] {
        assert_mentions(&read(path), &[&format!("\"{flags}\"")]);
    }
}
