//! `docs/tutorial.md`, and `scripts/tutorial`, which replays it.

use std::path::Path;
use std::{env, fs};

use crate::harness::{Cmd, ROLLGUARD_IMAGE, Setup, add_busybox, assert_mentions, eventually, repo_path};

const BINARY: &str = env!("CARGO_BIN_EXE_rollguard");

/// `scripts/tutorial` runs this test by its name, to get a cluster.
#[test]
fn the_page_is_true() {
    let Some(cluster) = Setup::node().start() else { return };
    // This stands in for the page's "Before you start", and for the registry that has busybox.
    cluster.alias_image(ROLLGUARD_IMAGE, [concat!("localhost/rollguard:", env!("CARGO_PKG_VERSION"))]);
    for image in ["busybox:1.36.1", "busybox:1.37.0"] {
        cluster.load_image(image, &[], add_busybox);
    }
    let tool = |name| Cmd::new(repo_path("scripts/tools")).args(["path", name]).ok().stdout;
    let built = Path::new(BINARY).parent().unwrap().to_str().unwrap();
    let path = [built, tool("helm4").trim(), tool("kubernetes").trim(), &env::var("PATH").unwrap()].join(":");

    let script = cluster.command(repo_path("scripts/tutorial")).words("--kubeconfig kubeconfig");
    let mut replay = script.env("PATH", path).env("TMPDIR", cluster.dir()).spawn();
    // Someone may be watching, so each line is passed on as it comes.
    let (mut passed_on, mut ended) = (0, false);
    while !ended {
        eventually("the next line of the replay", || {
            ended = replay.has_ended();
            let output = replay.stdout();
            let whole_lines = output.rfind('\n').map_or(0, |last| last + 1);
            let new = &output[passed_on..whole_lines];
            print!("{new}");
            passed_on = whole_lines;
            ended || !new.is_empty()
        });
    }
    let end = replay.finish();
    assert!(end.succeeded(), "{}", end.stderr);
    assert_mentions(&end.stdout, &["[selector]", "[readiness-probe]", "[upgrade-hold]", "commands did what"]);
}

#[test]
fn the_readme_shows_output_from_the_page() {
    let read = |page| fs::read_to_string(repo_path(page)).unwrap();
    let (readme, page) = (read("README.md"), read("docs/tutorial.md"));
    let block = readme.split("```").find(|block| block.starts_with("console\n")).unwrap();
    let output: Vec<_> =
        block.lines().skip(1).filter(|line| !line.is_empty() && !line.starts_with(['$', '#'])).collect();
    assert!(output.len() >= 3, "{block}");
    assert_mentions(&page, &output);
}

/// Replays `page` with a copy of the script. A stub plays kubectl on a cluster that has only `namespace`.
fn replay(page: &str, namespace: &str, judge: impl FnOnce(Cmd)) {
    let root = tempfile::tempdir().unwrap();
    let at = |path: &str| root.path().join(path);
    for folder in ["charts", "docs", "examples", "scripts"] {
        fs::create_dir(at(folder)).unwrap();
    }
    fs::copy(repo_path("scripts/tutorial"), at("scripts/tutorial")).unwrap();
    fs::write(at("docs/tutorial.md"), page).unwrap();
    fs::write(at("scratch"), "kind: Config").unwrap();
    let stubs = format!("kubectl() {{ echo namespace/{namespace}; }}; helm() {{ :; }}; rollguard() {{ :; }}");
    let start = format!("{stubs}; export -f kubectl helm rollguard; exec bash \"$0\" --kubeconfig \"$1\"");
    judge(Cmd::new("bash").args(["-c", &start]).args([at("scripts/tutorial"), at("scratch")]));
}

#[test]
fn a_page_that_is_untrue_fails_the_replay() {
    for (block, fault) in [
        ("$ echo one\ntwo", "did not print: two"),
        ("$ echo one two\none", "did not print: one"),
        ("$ echo one\none\none", "did not print: one"),
        ("$ echo one; echo two\ntwo\none", "did not print: one"),
        ("$ echo a\n[abc]", "did not print: [abc]"),
        ("$ true\n... done", "did not print: ... done"),
        ("$ exit 3", "ended with status 3"),
        ("$ echo Error: no\nError: no", "succeeded, and the page shows an error"),
        ("$ echo Error: other; false\nError: no", "did not print: Error: no"),
    ] {
        replay(&format!("```console\n{block}\n```\n"), "default", |script| {
            script.fails(&["docs/tutorial.md:2: the command", fault]);
        });
    }
}

#[test]
fn output_may_be_trimmed_and_a_read_may_be_repeated() {
    let page = "
```sh
$ false
```
```console
$ echo first; echo 'a   long [line] here'; \\
  echo Error: no >&2; false
a long ...
... [line] ...
Error: no
```
```console repeat
$ echo >> tries; grep -c '' tries
2
```";
    replay(page, "default", |script| assert_mentions(&script.ok().stdout, &["All 2 commands"]));
}

#[test]
fn the_replay_keeps_to_a_new_cluster_that_it_was_given() {
    let page =
        "```console\n$ echo $KUBECONFIG in ${HELM_KUBECONTEXT:-its own context}\n.../scratch in its own context\n```";
    replay(page, "default", |script| {
        script.env("KUBECONFIG", "/production").env("HELM_KUBECONTEXT", "production").ok();
    });
    replay(page, "pilot", |script| {
        assert_eq!(script.fails(&["would delete", "namespace/pilot"]).stdout, "");
    });
}
