//! The command line and the handler's JSON.

use std::process::Command;

use serde_json::json;

use super::servers::{fixed, status};
use super::{BINARY, assert_passes, outcome};

#[test]
fn a_wrong_command_line_is_refused_with_its_fault() {
    let one = "expected exactly one of httpGet, tcpSocket and grpc";
    for (args, fault) in [
        ("", "not provided:\n  <COMMAND>"),
        (r#"--port 1 --timeout 1 --handler {"grpc":{}} -- true"#, "cannot be used with"),
        (r#"--handler {"grpc":{}} -- true"#, "cannot be used with"),
        ("--port 1 -- true", "cannot be used with"),
        ("--timeout 1 -- true", "cannot be used with"),
        (r#"--timeout 1 --handler {"grpc":{}}"#, "not provided:\n  --port"),
        (r#"--port 1 --handler {"grpc":{}}"#, "not provided:\n  --timeout"),
        (r#"--port 0 --timeout 1 --handler {"grpc":{}}"#, "invalid value '0' for '--port"),
        (r#"--port 1 --timeout 0 --handler {"grpc":{}}"#, "invalid value '0' for '--timeout"),
        (r#"--port 1 --timeout 1 --handler {"exec":{}}"#, one),
        (r#"--port 1 --timeout 1 --handler {"grpc":{},"tcpSocket":{}}"#, one),
        ("--port 1 --timeout 1 --handler {", "EOF while parsing"),
    ] {
        let mut command = Command::new(BINARY);
        command.args(format!("probe ready --lock lease/op {args}").split_whitespace());
        let (code, said) = outcome(command.env_clear().env("KUBERNETES_SERVICE_HOST", "127.0.0.2"));
        assert!(code == 2 && said.contains(fault), "{args}: {code}: {said}");
    }
}

#[test]
fn unknown_null_and_empty_fields_are_ignored() {
    let server = fixed(status(200));
    let get = json!({"port": 1, "host": "", "scheme": "", "path": null, "httpHeaders": null, "later": [1]});
    assert_passes(server.port, &json!({"httpGet": get, "grpc": null, "later": {}}));
    assert_eq!(server.requests()[0][0], "GET / HTTP/1.1");
}
