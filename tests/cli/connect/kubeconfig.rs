//! Kubeconfig files that are missing or broken.

use super::{Home, assert_fails};
use crate::check::command;

#[test]
fn a_kubeconfig_that_cannot_be_loaded_never_means_the_pods_own_cluster() {
    let home = Home::new();
    let mut lost = home.kubeconfig();
    lost["current-context"] = "gone".into();
    for (content, cause) in [
        ("clusters: [".to_owned(), "cannot read the kubeconfig"),
        (String::new(), "failed to determine current context"),
        (lost.to_string(), "failed to load current context: gone"),
    ] {
        home.write(".kube/config", content);
        for args in ["status", "audit", "wait shop", "release --all", "check --live -"] {
            assert_fails(&mut home.command(args), cause);
            assert_fails(home.command(args).env("KUBECONFIG", "missing:.kube/config"), cause);
        }
        assert_fails(&mut home.command("serve --kubeconfig .kube/config"), cause);
    }
}

#[test]
fn a_file_that_was_asked_for_must_exist() {
    let home = Home::new();
    assert_fails(home.command("status").env("KUBECONFIG", "a:b"), r#"files in KUBECONFIG exists: ["a", "b"]"#);
    assert_fails(&mut home.command("status --kubeconfig a"), r#"cannot read the kubeconfig "a""#);
    assert_fails(&mut home.command("status --context far"), "--context needs a kubeconfig");
    assert_fails(command("status").env("HOME", home.path()), "there is no kubeconfig");
}

#[test]
fn a_fault_does_not_quote_the_credentials_beside_it() {
    let home = Home::new();
    home.write("broken", "users:\n- name: me\n  user:\n    token: hunter2\n   as: [\n");
    let said = assert_fails(&mut home.command("status --kubeconfig broken"), "line 5");
    assert!(!said.contains("hunter2"), "{said}");

    home.write(
        "proxied",
        home.kubeconfig().to_string().replace(r#""server""#, r#""proxy-url":"ftp://me:hunter2@a","server""#),
    );
    let said =
        assert_fails(&mut home.command("status --kubeconfig proxied"), "proxy-url is not an http, https or socks5");
    assert!(!said.contains("hunter2"), "{said}");
}
