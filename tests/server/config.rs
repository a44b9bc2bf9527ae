//! `--config`, at the start and on reload.

use serde_json::json;

use crate::harness::{Server, Setup, assert_mentions, eventually, reviews};

const FLAGS: &str = "--config policy.yaml";
const VALID: &str = "rollguard_config_valid";

fn outcome(server: &Server) -> serde_json::Value {
    server.mutate(reviews::other_address()).response()["auditAnnotations"]["service-address"].take()
}

#[test]
fn a_bad_config_stops_the_start_with_its_line_and_key() {
    for (config, parts) in [
        ("mode: warn\nrulez: {}\n", ["line 2", "rulez"]),
        ("rules:\n  selector: warn\n  selektor: warn\n", ["line 3", "selektor"]),
        ("\nmode: loud\n", ["line 2", "mode"]),
        ("rules:\n  selector: loud\n", ["line 2", "selector"]),
        ("rules:\n  selector:\n    lokced: true\n", ["line 3", "lokced"]),
        ("exempt:\n  users: {a: b}\n", ["line 2", "users"]),
    ] {
        let mut server = Setup { flags: FLAGS, files: &[("policy.yaml", config)], ..Setup::default() }.spawn();
        assert_eq!(server.await_exit().code(), Some(2));
        assert_mentions(&server.read("stderr"), &["policy.yaml", parts[0], parts[1]]);
    }
}

#[test]
fn a_missing_config_stops_the_start() {
    let mut server = Setup { flags: FLAGS, ..Setup::default() }.spawn();
    assert_eq!(server.await_exit().code(), Some(2));
    assert_mentions(&server.read("stderr"), &["cannot read the config policy.yaml"]);
}

#[test]
fn a_bad_reload_keeps_the_last_good_config_until_the_next_good_one() {
    let server = Setup { flags: FLAGS, files: &[("policy.yaml", "mode: warn")], ..Setup::default() }.start();
    assert_eq!(outcome(&server), "would_deny");

    server.replace("policy.yaml", "mode: enforce\nrulez: {}\n");
    eventually("the failed reload", || {
        server.metric(r#"rollguard_config_reloads_total{outcome="error"}"#) == Some(1.0)
    });
    assert_eq!(server.metric(VALID), Some(0.0));
    assert_mentions(server.logged("keeping the last good config")[0]["error"].as_str().unwrap(), &["line 2", "rulez"]);
    assert_eq!(outcome(&server), "would_deny");

    server.replace("policy.yaml", "mode: enforce");
    eventually("the reload", || server.metric(r#"rollguard_config_reloads_total{outcome="ok"}"#) == Some(1.0));
    assert_eq!(server.metric(VALID), Some(1.0));
    assert_eq!(outcome(&server), "denied");
}

#[test]
fn exempt_senders_and_namespaces_pass_untouched() {
    let config = json!({"exempt": {"users": ["operator"], "namespaces": ["lab"]}}).to_string();
    let server = Setup { flags: FLAGS, files: &[("policy.yaml", &config)], ..Setup::default() }.start();
    assert_eq!(outcome(&server), "denied");
    for (from, to) in [("deployer", "operator"), ("shop", "lab"), ("shop", "kube-system")] {
        server.mutate(reviews::other_address().replace(from, to)).assert_untouched();
    }
}
