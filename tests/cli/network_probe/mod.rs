//! `rollguard probe ready --handler`, against small servers on loopback.

mod arguments;
mod grpc;
mod http;
mod https;
#[cfg(target_os = "linux")]
mod pod;
mod redirects;
mod servers;
mod tcp;

use std::process::Command;

use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_rollguard");
/// A timeout that only a probe that hangs can reach, even on a busy machine.
const PATIENT: u32 = 60;

fn arguments(port: u16, timeout: u32, handler: &Value) -> Vec<String> {
    let words = format!("probe ready --lock lease/op --port {port} --timeout {timeout} --handler");
    words.split(' ').map(str::to_owned).chain([handler.to_string()]).collect()
}

/// The route to this API server starts at 127.0.0.1, which makes that the pod's IP. With no port, it is never asked.
fn probe(port: u16, timeout: u32, handler: &Value) -> Command {
    let mut command = Command::new(BINARY);
    command.args(arguments(port, timeout, handler)).env_clear().env("KUBERNETES_SERVICE_HOST", "127.0.0.2");
    command
}

/// The exit code, and what was printed.
fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn get(path: &str) -> Value {
    json!({"httpGet": {"path": path, "port": "web", "scheme": "HTTP"}})
}

#[track_caller]
fn assert_passes(port: u16, handler: &Value) {
    let passed = (0, "rollguard: the original probe passed\n".into());
    assert_eq!(outcome(&mut probe(port, PATIENT, handler)), passed, "{handler}");
}

#[track_caller]
fn assert_fails(port: u16, handler: &Value, reason: &str) {
    assert_failure(&mut probe(port, PATIENT, handler), port, reason);
}

#[track_caller]
fn assert_times_out(port: u16, handler: &Value) {
    assert_failure(&mut probe(port, 1, handler), port, "timed out after 1 s");
}

#[track_caller]
fn assert_failure(command: &mut Command, port: u16, reason: &str) {
    let (code, said) = outcome(command);
    let given = said.strip_prefix(&format!("rollguard: the original probe failed (127.0.0.1:{port}: "));
    let given = given.and_then(|rest| rest.split_once("), and "));
    assert!(code == 1 && given.is_some_and(|(given, _)| given.contains(reason)), "no {reason:?} in {code}: {said}");
}
