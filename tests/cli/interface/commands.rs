//! Names that the binary must accept. It is asked about each, so a hidden alias counts and the help's wording does not.

use super::lists::assert_kept;
use super::rollguard;
use crate::check::among;

#[test]
fn commands_flags_and_their_values_are_kept() {
    // The parser judges what comes before `--help`, and then stops without running the command.
    let is_parsed = |line: &str| rollguard(&format!("{line} --help")).code == 0;
    for unknown in ["nothing", "probe nothing", "check --nothing", "check -Z", "check --output=x", "completions x"] {
        assert!(!is_parsed(unknown), "{unknown} passes, so a lost name would too");
    }
    assert_kept("commands", is_parsed);
}

#[test]
fn exit_codes_are_kept() {
    assert_kept("exit-codes", |line| {
        let (code, args) = line.split_once(' ').unwrap();
        let run = rollguard(args);
        // A command line that is no longer understood also ends with 2.
        run.code.to_string() == code && !run.stderr.contains("--help")
    });
}

#[test]
fn rule_names_are_kept() {
    let is_explained = |name: &str| {
        let run = rollguard(&format!("explain {name}"));
        run.code == 0 && !run.stdout.is_empty()
    };
    assert!(!is_explained("nothing"), "an unknown rule passes, so a lost one would too");
    assert_kept("rules", is_explained);
}

#[test]
fn config_keys_are_kept() {
    let is_read = |config: &str| {
        let files = [("config.yaml", config), ("new.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")];
        among(&files, "check --config config.yaml new.yaml").code == 0
    };
    for unknown in ["x: warn", "mode: x", "rules: {x: warn}", "rules: {selector: {x: true}}", "exempt: {x: [a]}"] {
        assert!(!is_read(unknown), "{unknown} passes, so a lost key would too");
    }
    assert_kept("config", is_read);
}
