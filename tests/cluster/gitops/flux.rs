//! Flux itself does not run here. This sends as its kustomize-controller does: a forced server-side dry run of every
//! object, and then, if none was refused, a real apply of those that have drifted.

use serde_json::{Value, json};

use crate::client::Client;
use crate::harness::{Output, eventually_some, shared};
use crate::hold::{assert_finishes, awaited_spec};
use crate::order::{declare, set_when_early};
use crate::shop::{Fault, Shop, three_kinds};

const APPLY: &str = "--server-side --force-conflicts --field-manager kustomize-controller -o json";

/// What Flux compares.
fn compared(object: &Value) -> [&Value; 3] {
    [&object["metadata"]["labels"], &object["metadata"]["annotations"], &object["spec"]]
}

/// One reconciliation. It gives the components that it applied, or the first refusal.
fn reconcile<'s>(shop: &'s Shop, version: &str) -> Result<Vec<&'s str>, Output> {
    let mut drifted = Vec::new();
    for (name, manifest) in shop.names().into_iter().zip(shop.manifests(version)) {
        // A controller's write between the read and the dry run is no drift of rollguard's making.
        let (live, dry_run) = eventually_some("a dry run with no write beside it", || {
            let live = shop.get(name);
            let dry_run = shop.ns.apply(&manifest.to_string()).words(APPLY).arg("--dry-run=server").run();
            (shop.get(name) == live).then_some((live, dry_run))
        });
        if !dry_run.succeeded() {
            return Err(dry_run);
        }
        drifted.extend((compared(&dry_run.json()) != compared(&live)).then_some((name, manifest)));
    }
    let apply = |(name, manifest): (&'s str, Value)| {
        shop.ns.apply(&manifest.to_string()).words(APPLY).ok();
        name
    };
    Ok(drifted.into_iter().map(apply).collect())
}

#[test]
fn dry_runs_change_nothing_a_hold_is_no_drift_and_deny_stops_everything() {
    let Some(ns) = shared::node() else { return };
    let mut components = three_kinds();
    components[2]["spec"] = json!({"updateStrategy": {"type": "RollingUpdate"}});
    let shop = Shop::new(&ns, "shop", Client::ServerSideApply, components).installed();
    declare(&shop, awaited_spec(&shop));
    let applied = |version| reconcile(&shop, version).unwrap_or_else(|refusal| panic!("{refusal}"));

    set_when_early(&ns, "Deny");
    reconcile(&shop, "2.0.0").err().unwrap().fails(&["[upgrade-order]"]);
    assert!(shop.is_observed() && shop.journal().is_empty());

    set_when_early(&ns, "Hold");
    shop.inject(Fault::Unready, "store", "2.0.0");
    assert_eq!(applied("2.0.0"), shop.names());
    shop.await_journal("start store 2.0.0");
    assert_eq!((applied("2.0.0"), shop.held()), (vec![], vec!["gateway", "agent"]));

    shop.lift(Fault::Unready, "store", "2.0.0");
    assert_finishes(&shop, "2.0.0");
    shop.assert_rolled(&shop.names());
    assert_eq!(applied("2.0.0"), [""; 0]);
}
