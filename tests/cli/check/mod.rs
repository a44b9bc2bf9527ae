//! `rollguard check` on files, and what `check` and `audit` do with no cluster to read.

mod cases;
mod input;
mod mismatches;
mod presets;
mod refusals;
mod release;
mod reports;
mod waits;

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

pub(crate) struct Run {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Run {
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.stderr))
    }

    /// Each finding as `outcome rule name`.
    #[track_caller]
    fn findings(&self) -> Vec<String> {
        let line =
            |finding: &Value| ["outcome", "rule", "name"].map(|field| finding[field].as_str().unwrap()).join(" ");
        self.json()["findings"].as_array().unwrap().iter().map(line).collect()
    }

    #[track_caller]
    fn could_not_check(&self, cause: &str) {
        assert_eq!((self.code, &*self.stdout), (2, ""), "{}", self.stderr);
        assert!(self.stderr.contains(cause), "{cause:?} is missing from: {}", self.stderr);
    }
}

pub(crate) fn command(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rollguard"));
    command.args(args.split_whitespace()).current_dir(env!("CARGO_MANIFEST_DIR")).env_clear();
    command
}

pub(crate) fn run(command: &mut Command, stdin: &str) -> Run {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that fails early closes its end.
    let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { code: output.status.code().unwrap(), stdout, stderr }
}

/// Runs rollguard in a fresh folder that holds `files`.
pub(crate) fn among(files: &[(&str, &str)], args: &str) -> Run {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    run(command(args).current_dir(&folder), "")
}

fn upgrade(old: &str, new: &str) -> Run {
    among(&[("old.yaml", old), ("new.yaml", new)], "check --old old.yaml new.yaml --output json")
}

pub(crate) fn read(path: &str) -> String {
    fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The old and the new manifests of an example.
fn example(name: &str) -> (String, String) {
    (read(&format!("examples/{name}/old.yaml")), read(&format!("examples/{name}/new.yaml")))
}

fn check_example(name: &str, flags: &str) -> Command {
    command(&format!("check --old examples/{name}/old.yaml examples/{name}/new.yaml {flags}"))
}
