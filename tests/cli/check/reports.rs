//! The three forms of a report, and the exit code.

use serde_json::json;

use super::{among, check_example, command, example, read, run, upgrade};

/// Each `$ rollguard check` line in `page`, with the output that the page shows for it.
fn transcripts(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").filter_map(|block| block.strip_prefix("console\n$ rollguard ")?.split_once('\n'))
}

#[test]
fn the_pages_show_real_output() {
    let pages = ["README.md", "examples/README.md", "docs/check.md"].map(read).join("\n");
    let mut shown = 0;
    for (args, output) in transcripts(&pages).filter(|(args, _)| args.starts_with("check ")) {
        assert_eq!(run(&mut command(args), "").stdout, output, "{args}");
        shown += 1;
    }
    assert!(shown >= 6, "only {shown} transcripts");
}

#[test]
fn warnings_fail_only_on_request_and_holds_never() {
    let code = |name, flags| run(&mut check_example(name, flags), "").code;
    assert_eq!([code("elasticsearch", ""), code("elasticsearch", "--fail-on-warning")], [0, 1]);
    assert_eq!([code("milvus", "--fail-on-warning"), code("navigator", "")], [0, 1]);
}

#[test]
fn colour_follows_the_stream_and_no_color() {
    let is_coloured = |variables: &[(&str, &str)]| {
        run(check_example("selector", "").envs(variables.iter().copied()), "").stdout.contains('\u{1b}')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn live_values_follow_a_list_item_that_moved() {
    let case = read("tests/cases/immutable/sts-vct-grow.yaml");
    let (old, new) = case.split_once("\n---\n").unwrap();
    let first = "  volumeClaimTemplates:\n";
    let logs = "  - {metadata: {name: logs}, spec: {resources: {requests: {storage: 9Gi}}}}\n";
    let report = upgrade(&old.replace(first, &format!("{first}{logs}")), new).json();
    let grown = report["findings"].as_array().unwrap().iter().find(|finding| finding["requested"] == "2Gi");
    assert_eq!(grown.unwrap()["live"], "1Gi");
}

#[test]
fn sarif_has_a_rule_and_a_region_for_each_result() {
    let (old, new) = example("selector");
    let sarif = among(&[("old.yaml", &old), ("new/a é.yaml", &new)], "check --old old.yaml new --output sarif").json();
    let run = &sarif["runs"][0];
    assert_eq!(sarif["version"], "2.1.0");
    for (index, (rule, level)) in [("selector", "error"), ("service-endpoints", "warning")].into_iter().enumerate() {
        assert_eq!(run["tool"]["driver"]["rules"][index]["id"], rule);
        assert_eq!((&run["results"][index]["ruleId"], &run["results"][index]["level"]), (&json!(rule), &json!(level)));
    }
    assert_eq!(
        run["results"][1]["locations"][0]["physicalLocation"],
        json!({
            "artifactLocation": {"uri": "new/a%20%C3%A9.yaml"},
            "region": {"startLine": 7, "startColumn": 3, "endColumn": 11},
        })
    );
}

#[test]
fn sarif_links_to_no_stream() {
    let (_, new) = example("selector");
    for stream in ["-", "/dev/stdin", "/dev/fd/0"] {
        let mut check = command(&format!("check --old examples/selector/old.yaml {stream} --output sarif"));
        let sarif = run(&mut check, &new).json();
        let location = sarif["runs"][0]["results"][0]["locations"][0].as_object().unwrap();
        assert_eq!(Vec::from_iter(location.keys()), ["logicalLocations"], "{stream}");
        assert!(location["logicalLocations"][0]["fullyQualifiedName"].as_str().unwrap().contains("Deployment/"));
    }
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let hostile = r"\e]0;x\a\x9b2J\u202e\r";
    let is_clean = |text: &str| !text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}');
    let spoil = |release: &str| {
        release
            .replace("\n  name: milvus-proxy", &format!("\n  name: \"proxy{hostile}\""))
            .replace("instance: milvus", &format!("instance: \"{hostile}\""))
            .replace(
                "registry.example/milvus:v2.6.5",
                &format!("\"registry.example/milvus:v2.6.5-{hostile}\" # \u{202e}\u{85}\t."),
            )
            .replace("whenEarly: Hold", "whenEarly: Deny")
    };
    let (old, new) = example("milvus");
    let (old, new) = (spoil(&old), spoil(&new));
    for output in ["text", "json", "sarif"] {
        let run = among(
            &[("old.yaml", &old), ("new/\u{1b}[2J.yaml", &new)],
            &format!("check --old old.yaml new --output {output}"),
        );
        assert_eq!(run.code, 1, "{}", run.stderr);
        assert!(is_clean(&run.stdout), "{output}: {:?}", run.stdout);
    }
    let twice = upgrade(&format!("{}---\n{0}", old.split("---\n").nth(2).unwrap()), &new);
    twice.could_not_check("Deployment/proxy");
    assert!(is_clean(&twice.stderr), "{:?}", twice.stderr);
}

#[test]
fn every_help_has_examples_and_every_command_completes() {
    let stdout = |args: &str| run(&mut command(args), "").stdout;
    let (help, completions) = (stdout("--help"), stdout("completions bash"));
    let listed = help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let commands: Vec<_> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect();
    assert!(commands.contains(&"check") && commands.contains(&"audit"), "{commands:?}");
    for name in commands {
        assert!(stdout(&format!("{name} --help")).contains("Examples:"), "{name}");
        assert!(completions.contains(&format!("rollguard,{name})")), "{name}");
    }
}
