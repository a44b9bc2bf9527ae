//! A DaemonSet in its turn.

use serde_json::json;

use super::{assert_finishes, holding, start_upgrade};
use crate::client::Client;
use crate::harness::{assert_mentions, shared};
use crate::order::{await_status, set_when_early};
use crate::shop::{Fault, daemon_set, deployment, stateful_set};

fn waits_its_turn_and_gets_its_own_strategy_back(client: Client) {
    let Some(ns) = shared::node() else { return };
    let mut components = vec![stateful_set("server", 1), daemon_set("agent"), deployment("gateway", 1)];
    let strategy = |surge| json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": 0}});
    components[1]["spec"] = json!({"updateStrategy": strategy(1)});
    let mut shop = holding(&ns, client, components);
    start_upgrade(&shop);
    assert_eq!(shop.get("agent")["spec"]["updateStrategy"], json!({"type": "OnDelete"}));

    shop.components[1]["spec"] = json!({"updateStrategy": strategy(2)});
    shop.upgrade("2.0.0").ok();
    assert_eq!(shop.held(), ["agent", "gateway"]);
    shop.lift(Fault::Unready, "server", "2.0.0");

    ns.rollguard("wait shop").ok();
    shop.assert_rolled(&["server", "agent", "gateway"]);
    assert_finishes(&shop, "2.0.0");
    assert_eq!(shop.get("agent")["spec"]["updateStrategy"], strategy(2));
    shop.upgrade("2.0.0").ok();
}

#[test]
fn it_waits_its_turn_with_helm_3() {
    waits_its_turn_and_gets_its_own_strategy_back(Client::Helm3);
}

#[test]
fn it_waits_its_turn_with_helm_4() {
    waits_its_turn_and_gets_its_own_strategy_back(Client::Helm4);
}

#[test]
fn an_early_change_and_an_invalid_strategy_are_refused_and_a_lost_pod_is_reported() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Apply, vec![deployment("server", 1), daemon_set("agent")]);
    set_when_early(&ns, "Deny");
    assert_mentions(&shop.set("agent", "2.0.0").denied(), &["DaemonSet/shop-agent", "[upgrade-order]"]);
    set_when_early(&ns, "Hold");
    let mut invalid = shop.manifests("2.0.0").remove(1);
    invalid["spec"]["updateStrategy"] = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}});
    let send_invalid = || ns.apply(&invalid.to_string()).fails(&["may not be set when maxUnavailable is non-zero"]);
    send_invalid();
    shop.set("agent", "2.0.0").ok().warning("upgrade-hold");
    send_invalid();
    shop.patch("agent", json!({"spec": {"updateStrategy": {"rollingUpdate": {}}}})).ok();
    assert_eq!(shop.held(), ["agent"]);

    ns.kubectl("delete pod -l app.kubernetes.io/component=agent").ok();

    await_status(&ns, "is held, but these pods started on 2.0.0");
}
