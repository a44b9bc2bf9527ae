//! What a newcomer sees.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::reviews::{self, live_service, service};
use crate::harness::{Server, Setup, assert_mentions};

#[test]
fn the_printed_curl_line_shows_a_repair() {
    let server = Setup { self_signed: true, ..Setup::default() }.start();
    let printed = server.read("stdout");
    let line = printed.lines().find(|line| line.starts_with("curl ")).expect("a curl line");

    let curl = Command::new("sh").args(["-c", line]).env("no_proxy", "127.0.0.1").output().unwrap();
    assert!(curl.status.success(), "{curl:?}");
    let response = &serde_json::from_slice::<Value>(&curl.stdout).unwrap()["response"];
    assert!(response["allowed"] == true && response["patch"].is_string(), "{response}");
    assert_mentions(response["warnings"][0].as_str().unwrap(), &["Service/demo", "10.96.0.7", "[service-address]"]);
}

#[test]
fn both_protocols_allow_repair_and_deny() {
    let server = Server::start();
    server.post_both("/mutate", reviews::harmless()).assert_untouched();
    server.post_both("/validate", reviews::harmless()).assert_untouched();

    let repaired = server.post_both("/mutate", reviews::blank_address()).patched(&service(json!({"clusterIPs": [""]})));
    assert_eq!(repaired["spec"], live_service()["spec"]);

    let denial = server.post_both("/mutate", reviews::other_address()).denial();
    assert_mentions(&denial, &["Service/web", "10.96.0.7", "10.96.0.8", "[service-address]"]);
}

#[test]
fn it_is_healthy_and_ready() {
    let server = Server::start();
    assert_eq!([server.admin("/healthz").status, server.admin("/readyz").status], [200, 200]);
}

#[test]
fn a_port_in_use_is_named() {
    let first = Server::start();
    let address = first.address().to_string();
    let mut second = Command::new(env!("CARGO_BIN_EXE_rollguard"));
    let second = second.args(["serve", "--listen", &address]).env_remove("KUBERNETES_SERVICE_HOST").output().unwrap();
    assert_eq!(second.status.code(), Some(2));
    assert_mentions(&String::from_utf8_lossy(&second.stderr), &["cannot listen on", &address]);
}
