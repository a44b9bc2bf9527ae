//! Where manifests come from, and input that cannot be checked.

use std::fs::File;

use super::{among, command, example, run, upgrade};

#[test]
fn a_pipe_and_a_folder_read_as_a_file_does() {
    let (old, new) = example("selector");
    let expected = upgrade(&old, &new).findings();
    assert_eq!(expected.len(), 2);

    let piped = run(&mut command("check --old examples/selector/old.yaml --output json -"), &new);
    assert_eq!(piped.findings(), expected);
    assert_eq!(piped.json()["findings"][0]["location"]["file"], "<stdin>");

    let (service, deployment) = new.split_once("---\n").unwrap();
    let files = [
        ("old.yaml", &*old),
        ("new/service.yml", service),
        ("new/apps/deployment.YAML", deployment),
        ("new/values.yaml", "replicas: 3\n"),
        ("new/kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n"),
        ("new/README.md", "{{"),
        ("new/.git/broken.yaml", "{{"),
    ];
    assert_eq!(among(&files, "check --old old.yaml new --output json").findings(), expected);
}

#[test]
fn an_export_is_matched_with_manifests_that_state_no_namespace() {
    let (old, new) = example("selector");
    let run = upgrade(&old.replace("\nmetadata:\n", "\nmetadata:\n  namespace: prod\n"), &new);
    assert_eq!((run.code, &run.json()["findings"][0]["namespace"]), (1, &"prod".into()));
}

#[test]
fn an_empty_side_is_not_a_clean_release() {
    let (old, new) = example("selector");
    upgrade(&old, "# nothing\n").could_not_check("the input holds no Kubernetes objects");
    upgrade("", &new).could_not_check("--old holds no Kubernetes objects");
}

#[test]
fn bad_input_exits_2_with_its_place() {
    let (old, new) = example("selector");
    upgrade(&old, &new.replace("8080", "{{ .Values.port }}")).could_not_check("new.yaml:10: this is an unrendered");
    upgrade(&format!("{old}---\n{old}"), &new).could_not_check("Service/shop is already defined at old.yaml:5");
    upgrade(&old, &new.replace("  ports:", "\tports:")).could_not_check("new.yaml:9: invalid YAML");
    among(&[], "check gone.yaml").could_not_check("gone.yaml: cannot be read");
    run(&mut command("check --old - -"), &new).could_not_check("standard input can be read only once");
    among(&[("a.yaml", &new), ("policy.yaml", "mode: loud")], "check a.yaml --config policy.yaml")
        .could_not_check("policy.yaml");
}

#[test]
fn an_oversized_file_is_refused_unread() {
    let folder = tempfile::tempdir().unwrap();
    File::create(folder.path().join("huge.yaml")).unwrap().set_len(2 << 30).unwrap();
    run(command("check huge.yaml").current_dir(&folder), "").could_not_check("the limit of 1024 MiB");
}

#[test]
fn a_cluster_that_cannot_be_reached_exits_2() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let kubeconfig = format!(
        "current-context: c\ncontexts: [{{name: c, context: {{cluster: c}}}}]\n\
         clusters: [{{name: c, cluster: {{server: 'http://127.0.0.1:{port}'}}}}]\n"
    );
    let files = [("kubeconfig", &*kubeconfig), ("new.yaml", &example("selector").1)];
    for args in ["check --live new.yaml", "audit", "audit --relying"] {
        among(&files, &format!("{args} --kubeconfig kubeconfig")).could_not_check("onnection refused");
    }
}
