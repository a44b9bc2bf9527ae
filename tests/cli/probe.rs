//! `rollguard probe` with no API server to ask. tests/cluster/probes has it in real pods.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

/// With no environment it cannot find an API server, even when the tests run in a pod.
fn probe(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rollguard"));
    command.arg("probe").args(args.split_whitespace()).env_clear().env("PATH", "/usr/bin:/bin");
    command
}

/// The exit code, and standard output followed by standard error.
fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn ready(script: &str) -> Command {
    let mut command = probe("ready --lock lease/op -- sh -c");
    command.arg(script);
    command
}

#[test]
fn the_original_gets_its_arguments_and_environment_and_is_heard() {
    let mut command = ready(r#"echo "$GREETING|$1|$2|$3""#);
    command.args(["sh", "--lock", "--", "a b"]).env("GREETING", "hi");
    assert_eq!(outcome(&mut command), (0, "hi|--lock|--|a b\nrollguard: the original probe passed\n".into()));
}

#[test]
fn a_slow_original_may_outlast_the_deadline_for_the_lock() {
    assert_eq!(outcome(&mut ready("sleep 2.5")), (0, "rollguard: the original probe passed\n".into()));
}

#[test]
fn without_the_lock_a_failing_original_fails() {
    let (code, said) = outcome(&mut ready("echo not leading; exit 3"));
    assert_eq!(code, 1);
    assert!(said.starts_with("not leading\nrollguard: the original probe failed, and "), "{said}");
}

#[test]
fn a_missing_original_fails_and_is_named() {
    let (code, said) = outcome(&mut probe("ready --lock lease/op -- /no/such/check"));
    assert_eq!(code, 1);
    assert!(said.contains("cannot run /no/such/check") && said.contains("could not take over"), "{said}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_hung_original_dies_with_the_wrapper() {
    let mut wrapper = ready("echo started; read -r line; echo survived");
    let mut wrapper = wrapper.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (input, mut output) = (wrapper.stdin.take(), BufReader::new(wrapper.stdout.take().unwrap()));
    let mut said = String::new();
    output.read_line(&mut said).unwrap();

    wrapper.kill().unwrap();
    wrapper.wait().unwrap();
    drop(input);
    output.read_to_string(&mut said).unwrap();
    assert_eq!(said, "started\n");
}

#[test]
fn liveness_passes_when_it_cannot_tell() {
    let (code, said) = outcome(&mut probe("alive --lock lease/op"));
    assert_eq!(code, 0);
    assert!(said.starts_with("rollguard: cannot ") && said.contains("lease/op"), "{said}");
}

#[test]
fn a_bad_lock_is_refused_with_the_accepted_forms() {
    for (args, forms) in [
        ("ready --lock secret/op -- true", "expected lease/NAME or configmap/NAME\n"),
        ("alive --lock configmap/op", "expected lease/NAME\n"),
    ] {
        let (code, said) = outcome(&mut probe(args));
        assert!(code == 2 && said.contains(forms), "{code}: {said}");
    }
}

#[test]
fn install_leaves_one_binary_that_anyone_can_run() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("rollguard");
    fs::write(&copy, "an older one").unwrap();
    assert_eq!(outcome(probe("install").arg(folder.path())).0, 0);

    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(fs::metadata(&copy).unwrap().permissions().mode() & 0o777, 0o755);
    assert!(outcome(Command::new(&copy).arg("--version")).1.starts_with("rollguard "));

    let (code, said) = outcome(probe("install").arg(folder.path().join("missing")));
    assert!(code == 1 && said.contains("cannot install in") && said.contains("missing"), "{code}: {said}");
}
