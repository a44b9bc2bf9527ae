//! Reaching the API server with the same kubeconfig and environment as kubectl.

mod proxy;

use std::fs;

use serde_json::{Value, json};

use self::proxy::Proxy;
use crate::harness::{Cmd, Namespace, eventually, shared};

/// Only the proxy knows this name.
const HIDDEN: &str = "https://api.corp.invalid:6443";

/// The cluster's kubeconfig for `ns`, and a proxy to its API server.
fn kubeconfig_and_proxy(ns: &Namespace) -> (Value, Proxy) {
    let mut kubeconfig = ns.kubectl("config view --raw --output json").json();
    kubeconfig["contexts"][0]["context"]["namespace"] = ns.name.clone().into();
    let cluster = &mut kubeconfig["clusters"][0]["cluster"];
    cluster["tls-server-name"] = "kubernetes.default.svc".into();
    let proxy = Proxy::to(cluster["server"].as_str().unwrap().trim_start_matches("https://").parse().unwrap());
    (kubeconfig, proxy)
}

/// Writes `kubeconfig` with the fields of `cluster` laid over its own, and returns the file's name.
fn write(ns: &Namespace, name: &str, mut kubeconfig: Value, cluster: Value) -> String {
    json_patch::merge(&mut kubeconfig["clusters"][0]["cluster"], &cluster);
    let name = format!("{}-{name}", ns.name);
    fs::write(ns.cluster.dir().join(&name), kubeconfig.to_string()).unwrap();
    name
}

/// Sets variables that are written like `A=1 B=2`.
fn with_environment(command: Cmd, environment: &str) -> Cmd {
    let pairs = environment.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.fold(command.env("NO_PROXY", "").env("no_proxy", ""), |command, (name, value)| command.env(name, value))
}

#[test]
fn commands_take_the_same_route_as_kubectl() {
    let Some(ns) = shared::control_plane() else { return };
    let (kubeconfig, proxy) = kubeconfig_and_proxy(&ns);
    let (at, hidden) = (proxy.address, json!({"server": HIDDEN}));
    let via = |scheme: &str| json!({"server": HIDDEN, "proxy-url": format!("{scheme}{at}")});
    for (cluster, environment, route) in [
        (hidden.clone(), format!("HTTPS_PROXY=http://me:p@ss@{at}"), &["http me:p@ss api.corp.invalid"][..]),
        (hidden.clone(), format!("https_proxy={at}/ no_proxy=,corp.invalid:443,a/b,"), &["http  api.corp.invalid"]),
        (hidden, format!("HTTPS_PROXY=socks5://{at}"), &["socks5  api.corp.invalid"]),
        (via("http://"), "NO_PROXY=*".into(), &["http  api.corp.invalid"]),
        (via("socks5://me:p%40ss@"), format!("HTTPS_PROXY=http://{at}"), &["socks5 me:p@ss api.corp.invalid"]),
        (json!({}), format!("HTTPS_PROXY=http://{at}"), &[]),
        (json!({}), "HTTPS_PROXY=<none>".into(), &[]),
    ] {
        let file = write(&ns, "proxied", kubeconfig.clone(), cluster);
        for command in [ns.cluster.kubectl("get --raw /version"), ns.cluster.rollguard("status")] {
            let output = with_environment(command.env("KUBECONFIG", &file), &environment).ok();
            assert_eq!(proxy.take_requests(), route, "{environment}: {output}");
        }
    }
}

#[test]
fn serve_fills_its_cache_through_a_proxy() {
    let Some(ns) = shared::control_plane() else { return };
    let (mut kubeconfig, proxy) = kubeconfig_and_proxy(&ns);
    // It shares the running rollguard's Lease, so that it stays a follower and writes nothing.
    shared::rollguard(&ns).leader();
    kubeconfig["contexts"][0]["context"]["namespace"] = "default".into();
    let file = write(&ns, "proxied", kubeconfig, json!({"server": HIDDEN}));
    let serve = "exec \"$0\" serve --kubeconfig \"$1\" --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 2>&1";
    let serve = ns.cluster.command("sh").args(["-c", serve, env!("CARGO_BIN_EXE_rollguard"), &file]);

    let serve = with_environment(serve, &format!("HTTPS_PROXY=http://{} RUST_LOG=info", proxy.address)).spawn();

    eventually("the server", || serve.stdout().contains(r#""message":"ready""#));
    assert_eq!(proxy.take_requests(), ["http  api.corp.invalid"]);
}

#[test]
fn a_list_of_kubeconfigs_may_have_missing_and_blank_files() {
    let Some(ns) = shared::control_plane() else { return };
    let blank = format!("{}-blank", ns.name);
    fs::write(ns.cluster.dir().join(&blank), "apiVersion: v1\nkind: Config\nclusters: null\ncurrent-context: \"\"\n")
        .unwrap();
    let list = format!("missing::{blank}:kubeconfig:also/missing");

    ns.kubectl("get pods").env("KUBECONFIG", &list).ok();
    assert_eq!(ns.rollguard("status").env("KUBECONFIG", &list).ok().stdout, "No orders found.\n");
}
