//! What needs a pod's own network or files. Linux namespaces stand in for the pod.

use std::{
    env, fs,
    io::{self, Write},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use rustls::version::TLS13;
use serde_json::json;

use super::servers::{fixed, http1, silent_port, status, tls};
use super::{BINARY, PATIENT, arguments, get, outcome};

/// Runs the shell commands of `setup` in new namespaces, and then the program that the caller adds.
fn unshared(namespaces: &str, setup: &str) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", namespaces, "sh", "-ec", &format!("{setup}\nexec \"$@\""), "sh"]);
    command.env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
    command
}

/// Whether this machine allows `setup`. If not, that is said past the test runner's capture, and in CI it is a failure.
fn is_possible(namespaces: &str, setup: &str) -> bool {
    let output = unshared(namespaces, setup).arg("true").output();
    if output.as_ref().is_ok_and(|output| output.status.success()) {
        return true;
    }
    let message = format!("a test of the probes needs user namespaces, unshare and ip: {output:?}");
    assert!(!env::var("CI").is_ok_and(|ci| ci == "true"), "{message}");
    let _ = writeln!(io::stderr(), "\n!!! SKIPPED: {message}\n");
    false
}

#[test]
fn the_check_goes_to_the_pods_ip() {
    // This network has no uplink, and nothing listens in it.
    let network = "ip link add eth0 type veth peer name peer
        for link in lo eth0 peer; do ip link set $link up; done
        ip address add 10.1.0.5/24 dev eth0; ip route add default dev eth0
        ip address add fd01::5/64 dev eth0 nodad; ip -6 route add default dev eth0";
    if !is_possible("--net", network) {
        return;
    }
    for (api_server, more, address) in [
        (Some("10.96.0.1"), "", "10.1.0.5"),
        (Some("fd96::1"), "", "[fd01::5]"),
        (Some("10.96.0.1"), "ip address add 10.96.0.1/32 dev peer", "10.1.0.5"),
        (Some("127.0.0.1"), "", "10.1.0.5"),
        (Some("api.example"), "", "10.1.0.5"),
        (None, "", "10.1.0.5"),
        (None, "ip route del default", "[fd01::5]"),
    ] {
        let mut command = unshared("--net", &format!("{network}\n{more}"));
        command.arg(BINARY).args(arguments(8080, PATIENT, &get("/")));
        let (code, said) = outcome(command.envs(api_server.map(|host| ("KUBERNETES_SERVICE_HOST", host))));
        let refused = format!("({address}:8080: Connection refused");
        assert!(code == 1 && said.contains(&refused), "{api_server:?}, {more}: {said}");
    }
}

#[test]
fn a_standby_passes_without_waiting_for_a_check_that_hangs() {
    let mounts = "mount -t tmpfs none /var/run; mount -t tmpfs none /dev/shm";
    if !is_possible("--mount", mounts) {
        return;
    }
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let api_server = http1(tls(identity.cert.der().to_vec(), &identity.signing_key, &TLS13, &[]), |_, wire| {
        let spec = json!({"holderIdentity": "other_a", "leaseDurationSeconds": 15, "renewTime": "2999-01-01T00:00:00.000000Z"});
        let lease = json!({"metadata": {}, "spec": spec}).to_string();
        write!(wire, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{lease}", lease.len())
    });
    let account = tempfile::tempdir().unwrap();
    for (file, text) in [("token", "a"), ("namespace", "ops"), ("ca.crt", &identity.cert.pem())] {
        fs::write(account.path().join(file), text).unwrap();
    }
    let setup = format!(
        "{mounts}; mkdir -p /var/run/secrets/kubernetes.io; cp -r . /var/run/secrets/kubernetes.io/serviceaccount"
    );
    let run = |port| {
        let mut command = unshared("--mount", &setup);
        command.arg(BINARY).args(arguments(port, PATIENT, &json!({"httpGet": {"host": "127.0.0.1"}})));
        command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env("KUBERNETES_SERVICE_PORT", api_server.port.to_string());
        outcome(command.current_dir(&account))
    };

    // The tests may run in a container that is too young for a standby.
    let failing = fixed(status(503));
    while run(failing.port).1.contains("that a standby needs") {
        thread::sleep(Duration::from_millis(200));
    }
    let standby = (0, "rollguard: standing by while other_a holds lease/op\n".to_owned());
    assert_eq!(run(failing.port), standby);

    let ((_listener, hanging), start) = (silent_port(), Instant::now());
    assert_eq!(run(hanging), standby);
    assert!(start.elapsed() < Duration::from_secs((PATIENT / 2).into()), "it waited for the check");
}
