//! Typos in an order, as `check` sees them.

use serde_json::json;

use super::{Run, among};

const ORDER: &str = "\
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: shop
spec:
  selector:
    matchLabels:
      app: shop
  componentLabel: part
  stages:
  - components: [db]
  - components: [api]
  whenEarly: Hold
  versions:
    image: store
    downgrade: Deny
";

fn workloads(parts: &[&str], tag: &str) -> String {
    let workload = |part: &&str| {
        let labels = json!({"app": "shop", "part": part});
        let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": format!("zoo/store:{tag}")}]}});
        let spec = json!({"selector": {"matchLabels": labels}, "template": pod});
        format!(
            "---\n{}\n",
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": part}, "spec": spec})
        )
    };
    parts.iter().map(workload).collect()
}

fn check(order: &str, old: &[&str], new: &[&str], args: &str) -> Run {
    let (old, new) = (workloads(old, "1.0"), workloads(new, "2.0"));
    among(
        &[("order.yaml", order), ("old.yaml", &old), ("new.yaml", &new)],
        &format!("check {args} --fail-on-warning -o json"),
    )
}

const BOTH: &[&str] = &["db", "api"];
const WAYS: [&str; 3] =
    ["--old old.yaml order.yaml new.yaml", "--old old.yaml --old order.yaml new.yaml", "order.yaml new.yaml"];

#[test]
fn each_typo_fails_the_check_at_its_line_and_the_right_order_passes() {
    for args in WAYS {
        assert_eq!(check(ORDER, BOTH, BOTH, args).code, 0, "{args}");
        for (right, wrong, line, nearest) in [
            ("app: shop", "app: shopp", 8, "app=shop"),
            ("[db]", "[database]", 11, "db"),
            ("  whenEarly", "whenEarly: Deny\nx:\n  whenEarly", 13, "spec.whenEarly"),
            ("image: store", "image: stor", 15, "store"),
            ("downgrade:", "downgrades:", 16, "spec.versions.downgrade"),
        ] {
            let run = check(&ORDER.replace(right, wrong), BOTH, BOTH, args);
            let report = run.json();
            let found = report["findings"].as_array().unwrap().iter().find(|it| it["rule"] == "order-mismatch");
            let found = found.unwrap_or_else(|| panic!("{args} {wrong}: {report}"));
            assert!(found["message"].as_str().unwrap().contains(&format!("the nearest is {nearest}")), "{found}");
            assert_eq!((run.code, &found["location"]["line"]), (1, &json!(line)), "{found}");
        }
    }
}

#[test]
fn a_component_that_the_upgrade_adds_is_reported_and_one_that_it_prunes_is_not() {
    let three = &["db", "api", "cache"];
    for args in &WAYS[..2] {
        assert!(check(ORDER, BOTH, three, args).findings().contains(&"warned order-mismatch shop".into()));
        assert_eq!(check(ORDER, three, BOTH, args).code, 0);
    }
}

#[test]
fn an_order_alone_is_checked_only_for_its_fields() {
    assert_eq!(check(ORDER, BOTH, BOTH, "order.yaml").code, 0);
    assert_eq!(check(&ORDER.replace("whenEarly", "whenearly"), BOTH, BOTH, "order.yaml").code, 1);
}

#[test]
fn an_order_in_another_namespace_than_its_members_is_reported() {
    let order = ORDER.replace("  name: shop", "  name: shop\n  namespace: prd");
    let report = check(&order, BOTH, BOTH, "-n prod order.yaml new.yaml").json();
    assert_eq!(report["findings"][0]["message"], "it is in the namespace prd, and its members are in prod");
}

#[test]
fn a_typo_that_makes_an_order_invalid_or_no_order_at_all_is_named() {
    let invalid = check(&ORDER.replace("matchLabels", "matchLabel"), BOTH, BOTH, "order.yaml");
    assert_eq!(invalid.findings(), ["denied order-spec shop", "warned order-mismatch shop"]);
    assert!(invalid.stdout.contains("the nearest is spec.selector.matchLabels"));

    check(&ORDER.replace("UpgradeOrder", "Upgradeorder"), BOTH, BOTH, "order.yaml").could_not_check("Upgradeorder");
    check(&ORDER.replace("rollguard.dev", "rolguard.dev"), BOTH, BOTH, "order.yaml")
        .could_not_check("rollguard.dev/v1alpha1");
    assert_eq!(check(&ORDER.replace("rollguard.dev", "other.example"), BOTH, BOTH, "order.yaml").code, 0);
}
