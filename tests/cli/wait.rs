//! `rollguard wait` against a scripted API server, which has one order with one member.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::check::{Run, among};

#[derive(Clone, Copy, PartialEq)]
enum Cluster {
    Rolling,
    Stalled,
    Complete,
    Failing,
    Silent,
}

fn items(path: &str, cluster: Cluster) -> Value {
    let labels = json!({"app": "shop", "app.kubernetes.io/component": "db"});
    let metadata = json!({"name": "shop", "namespace": "zoo", "labels": labels, "generation": 1});
    let template = json!({"spec": {"containers": [{"name": "main", "image": "zoo/shop:1.0"}]}});
    if path.contains("/upgradeorders") {
        let spec = json!({"selector": {"matchLabels": {"app": "shop"}}, "stages": [{"components": ["db"]}]});
        json!([{"metadata": metadata, "spec": spec}])
    } else if path.contains("/jobs") {
        // A Job that has failed is a stall at once.
        let conditions = match cluster {
            Cluster::Stalled => json!([{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}]),
            Cluster::Complete => json!([{"type": "Complete", "status": "True"}]),
            _ => json!([]),
        };
        json!([{"metadata": metadata, "spec": {"template": template}, "status": {"conditions": conditions}}])
    } else {
        json!([])
    }
}

/// Runs the command, and returns how long it took. `script` says what the cluster is like at each poll, from 0.
fn wait(timeout: &str, script: fn(usize) -> Cluster) -> (Run, Duration) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = json!({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "me", "namespace": "zoo"}}],
        "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        "users": [{"name": "me", "user": {}}],
    });
    std::thread::spawn(move || {
        let (mut polls, mut unanswered) = (0, Vec::new());
        for mut stream in listener.incoming().map_while(Result::ok) {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            polls += usize::from(head.contains("/upgradeorders"));
            let (code, body) = match script(polls.saturating_sub(1)) {
                Cluster::Silent => {
                    unanswered.push(stream);
                    continue;
                }
                Cluster::Failing => (500, json!({"status": "Failure", "code": 500, "message": "etcd has no leader"})),
                cluster => (200, json!({"metadata": {}, "items": items(&head, cluster)})),
            };
            let _ = write!(stream, "HTTP/1.1 {code} \r\nconnection: close\r\n\r\n{body}");
        }
    });
    let started = Instant::now();
    let run =
        among(&[("config", &kubeconfig.to_string())], &format!("wait shop --kubeconfig config --timeout {timeout}"));
    (run, started.elapsed())
}

#[track_caller]
fn assert_ends(run: &Run, code: i32, cause: &str) {
    assert!(run.code == code && run.stderr.contains(cause), "{}: {}{}", run.code, run.stdout, run.stderr);
}

#[test]
fn a_lasting_api_error_is_not_called_a_timeout() {
    let (run, _) = wait("5s", |poll| if poll == 0 { Cluster::Rolling } else { Cluster::Failing });
    assert_ends(&run, 2, "cannot tell whether shop is complete: etcd has no leader");
}

#[test]
fn a_server_that_falls_silent_is_not_called_a_timeout() {
    let (run, _) = wait("10s", |poll| if poll == 0 { Cluster::Rolling } else { Cluster::Silent });
    assert_ends(&run, 2, "no answer from the API server");
}

#[test]
fn an_outage_that_ends_is_waited_out() {
    let (run, _) = wait("5s", |poll| if matches!(poll, 1 | 2) { Cluster::Failing } else { Cluster::Rolling });
    assert_ends(&run, 1, "timed out");
    assert!(run.stderr.contains("etcd has no leader; trying again"));
}

#[test]
fn an_old_stall_gets_time_for_its_cure_to_show() {
    let (run, _) = wait("1m", |poll| if poll < 4 { Cluster::Stalled } else { Cluster::Complete });
    assert_ends(&run, 0, "");
}

#[test]
fn an_old_stall_that_stays_fails() {
    let (run, took) = wait("1m", |_| Cluster::Stalled);
    assert_ends(&run, 1, "stalled (JobFailed)");
    assert!((10..40).contains(&took.as_secs()), "{took:?}");
    assert_ends(&wait("3s", |_| Cluster::Stalled).0, 1, "stalled (JobFailed)");
}

#[test]
fn a_new_stall_fails_without_delay() {
    let (run, took) = wait("1m", |poll| if poll == 0 { Cluster::Rolling } else { Cluster::Stalled });
    assert_ends(&run, 1, "stalled (JobFailed)");
    assert!(took.as_secs() < 10, "{took:?}");
}
