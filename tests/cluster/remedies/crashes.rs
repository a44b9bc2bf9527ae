//! A rollguard that is killed in mid-remedy, that runs twice, or that is uninstalled. The simulator tries every point.

use std::{fs, thread};

use super::{Edition, FIRST, assert_ends_as, await_blocked, claims, installed, journals, refuse, start, uids};
use crate::client::Client;
use crate::harness::{Cluster, Cmd, Helm, Namespace, Rollguard, Setup, assert_mentions, eventually, repo_path};
use crate::shop::{Shop, deployment, stateful_set};

const NEXT: Edition = Edition { version: "2.0.0", tier: "new", size: Some("2Gi"), ..FIRST };

/// A shop whose remedy has come as far as `step`, with the UIDs of its PVCs.
fn stopped_at<'a>(ns: &'a Namespace, step: &str) -> (Shop<'a>, Vec<String>) {
    let shop = installed(ns, Client::ServerSideApply, vec![stateful_set("store", 1)], FIRST);
    let volumes = uids(&claims(ns));
    refuse(ns, Some(step));
    NEXT.send(&shop, Client::ServerSideApply).ok();
    await_blocked(ns, "not now");
    (shop, volumes)
}

fn in_parallel<'a, T: Send>(namespaces: &'a [Namespace], steps: &[&str], work: fn(&'a Namespace, &str) -> T) -> Vec<T> {
    thread::scope(|scope| {
        let threads: Vec<_> =
            namespaces.iter().zip(steps).map(|(ns, step)| scope.spawn(move || work(ns, step))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn it_ends_right_after_sigkill_with_two_leaders_and_after_an_uninstall() {
    let Some((cluster, mut rollguard)) = start(Setup::node()) else { return };
    let steps = ["trial", "delete", "label", "unfinalize", "create", "finish"];
    let namespaces = steps.map(|_| cluster.namespace());
    let shops = in_parallel(&namespaces, &steps, stopped_at);
    assert!(shops[4].0.workloads().is_empty() && shops[4].0.all_run("1.0.0"));

    rollguard.kill(0);
    for index in [0, 3] {
        FIRST
            .send(&shops[index].0, Client::ServerSideApply)
            .fails(&["failed calling webhook", "remedies.rollguard.dev"]);
    }
    namespaces.iter().for_each(|ns| refuse(ns, None));
    rollguard.revive();

    for (shop, volumes) in &shops {
        assert_ends_as(shop, NEXT);
        assert_eq!(uids(&claims(shop.ns)), *volumes);
        NEXT.send(shop, Client::ServerSideApply).ok().silent();
    }

    let mut rival = Rollguard::on(&cluster).flags("--config remedies.yaml --lease rival").start();
    rival.leader();
    let back = Edition { version: "3.0.0", tier: "newer", size: Some("3Gi"), ..FIRST };
    shops.iter().for_each(|(shop, _)| drop(back.send(shop, Client::ServerSideApply).ok()));
    for (shop, volumes) in &shops {
        assert_ends_as(shop, back);
        assert_eq!(uids(&claims(shop.ns)), *volumes);
    }
    rival.kill(0);
    rollguard.unregister();
    rollguard.revive();
    drop(shops);

    release_finishes_or_withdraws_each_remedy(&mut rollguard, &[(); 3].map(|()| cluster.namespace()));
}

fn release_finishes_or_withdraws_each_remedy(rollguard: &mut Rollguard, namespaces: &[Namespace; 3]) {
    let shops = in_parallel(&namespaces[..2], &["create", "unfinalize"], stopped_at);
    let ns = &namespaces[2];
    let stuck = installed(ns, Client::Apply, vec![stateful_set("store", 1), deployment("gateway", 0)], FIRST);
    ns.kubectl("create quota sets --hard count/statefulsets.apps=1").ok();
    eventually("the quota's count", || ns.get("quota/sets")["status"]["used"].is_object());
    Edition { tier: "new", ..FIRST }.send(&stuck, Client::Apply).ok();
    await_blocked(ns, "exceeded quota");
    rollguard.kill(0);

    let report = as_uninstall_hook(&ns.cluster, "release --all -A").ok().stdout;

    assert_mentions(&report, &["is re-created as requested", "withdrawn (cannot create it again", "exceeded quota"]);
    for (shop, volumes) in &shops {
        assert_ends_as(shop, NEXT);
        assert_eq!(uids(&claims(shop.ns)), *volumes);
    }
    let set = stuck.get("store");
    assert!(journals(ns).is_empty() && !set["metadata"].to_string().contains("rollguard.dev/remedy"), "{set}");
    assert_eq!(set["spec"]["updateStrategy"]["type"], "RollingUpdate");
}

/// rollguard's command line, with no more than the chart grants its uninstall hook.
fn as_uninstall_hook(cluster: &Cluster, args: &str) -> Cmd {
    let render = "template rollguard -n default -s templates/uninstall.yaml --set policy.remedies={grow-volumes,recreate-workloads}";
    let hook = cluster.helm(Helm::V4, render).arg(repo_path("charts/rollguard")).ok().stdout;
    let roles = hook.split("\n---\n").filter(|document| document.contains("\nkind: ClusterRole"));
    cluster.kubectl("apply -f -").stdin(&Vec::from_iter(roles).join("\n---\n")).ok();
    let user = "system:serviceaccount:default:rollguard-uninstall";
    eventually("its role", || {
        cluster.kubectl(&format!("auth can-i delete statefulsets --as {user}")).run().succeeded()
    });
    let mut config = cluster.kubectl("config view --raw --output json").json();
    config["users"][0]["user"]["as"] = user.into();
    fs::write(cluster.dir().join("kubeconfig-hook"), config.to_string()).unwrap();
    cluster.rollguard(args).words("--kubeconfig kubeconfig-hook")
}
