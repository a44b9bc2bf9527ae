//! Running a program and judging how it ended.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::wait::patience;

/// At this verbosity kubectl logs each response's status line, and still ends with the error as users see it.
pub(super) const SHOW_STATUS: &str = "-v=6";

/// A command that has not run yet. End with the outcome that the test expects: `ok`, `fails` or `denied`.
#[must_use]
pub(crate) struct Cmd {
    pub(super) command: Command,
    stdin: String,
}

impl Cmd {
    pub(crate) fn new(program: impl AsRef<OsStr>) -> Self {
        let command = Command::new(program);
        let stdin = String::new();
        Self { command, stdin }
    }

    /// Adds one argument, which may hold spaces.
    pub(crate) fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Adds arguments, split at white space.
    pub(crate) fn words(self, line: &str) -> Self {
        self.args(line.split_whitespace())
    }

    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(crate) fn stdin(mut self, text: &str) -> Self {
        self.stdin = text.into();
        self
    }

    /// Starts the command in the background.
    pub(crate) fn spawn(mut self) -> Running {
        let line = format!("{:?} {:?}", self.command.get_program(), self.command.get_args().collect::<Vec<_>>());
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(self.stdin.as_bytes()).unwrap();
        stdin.rewind().unwrap();
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let writer = |file: &NamedTempFile| File::create(file).unwrap();
        self.command.stdin(stdin).stdout(writer(&stdout)).stderr(writer(&stderr));
        let child = self.command.spawn().unwrap_or_else(|error| panic!("cannot run {line}: {error}"));
        Running { line, child, stdout, stderr }
    }

    /// Runs the command, however it ends.
    #[track_caller]
    pub(crate) fn run(self) -> Output {
        self.spawn().finish()
    }

    /// Runs the command, which must succeed.
    #[track_caller]
    pub(crate) fn ok(self) -> Output {
        self.run().ok()
    }

    /// Runs the command, which must fail and say every one of `reasons`.
    #[track_caller]
    pub(crate) fn fails(self, reasons: &[&str]) -> Output {
        self.run().fails(reasons)
    }

    /// Runs the command, which must succeed and print JSON.
    #[track_caller]
    pub(crate) fn json(self) -> Value {
        self.ok().json()
    }

    /// Runs kubectl, which must get a 403 from a webhook, and returns the webhook's message.
    #[track_caller]
    pub(crate) fn denied(self) -> String {
        self.arg(SHOW_STATUS).run().denied()
    }
}

/// A command in the background. Dropping it kills it.
pub(crate) struct Running {
    line: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    /// What it has printed so far.
    pub(crate) fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub(crate) fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for its end.
    #[track_caller]
    pub(crate) fn finish(mut self) -> Output {
        let start = Instant::now();
        while !self.has_ended() {
            assert!(start.elapsed() < patience() * 2, "it never ended: {}", self.output());
            sleep(Duration::from_millis(5));
        }
        self.output()
    }

    fn output(&mut self) -> Output {
        Output {
            line: self.line.clone(),
            code: self.child.try_wait().unwrap().and_then(|end| end.code()),
            stdout: self.stdout(),
            stderr: read(&self.stderr),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into()
}

/// How a command ended.
pub(crate) struct Output {
    line: String,
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Output {
    pub(crate) fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// Whether another write, such as a controller's, came between this one's read and its write.
    pub(crate) fn is_conflict(&self) -> bool {
        self.stderr.contains("the object has been modified")
    }

    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        assert!(self.succeeded(), "expected success: {self}");
        self
    }

    #[track_caller]
    pub(crate) fn fails(self, reasons: &[&str]) -> Self {
        assert!(!self.succeeded(), "expected failure: {self}");
        for reason in reasons {
            let said = self.stdout.contains(reason) || self.stderr.contains(reason);
            assert!(said, "expected {reason:?}: {self}");
        }
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }

    /// As [`Cmd::denied`].
    #[track_caller]
    pub(crate) fn denied(self) -> String {
        const DENIED: &str = "denied the request: ";
        let output = self.fails(&["403 Forbidden", DENIED]);
        let (_, message) = output.stderr.rsplit_once(DENIED).unwrap();
        // Old releases of kubectl go on with a stack trace.
        message.split("\ngoroutine ").next().unwrap().trim().into()
    }

    /// The API server's warnings, as kubectl prints them, or as Helm logs them in quotes.
    pub(crate) fn warnings(&self) -> Vec<&str> {
        let lines = self.stderr.lines();
        lines
            .filter_map(|line| {
                line.strip_prefix("Warning: ").or_else(|| line.split_once("] \"Warning: ")?.1.strip_suffix('"'))
            })
            .collect()
    }

    /// Asserts that kubectl printed no warning.
    #[track_caller]
    pub(crate) fn silent(self) -> Self {
        assert!(self.warnings().is_empty(), "expected no warning: {self}");
        self
    }

    /// Asserts that kubectl printed a warning from `rule`, and returns the first.
    #[track_caller]
    pub(crate) fn warning(&self, rule: &str) -> String {
        let tag = format!("[{rule}]");
        match self.warnings().iter().find(|text| text.ends_with(&tag)) {
            Some(warning) => warning.to_string(),
            None => panic!("expected a warning from {rule}: {self}"),
        }
    }
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { line, code, stdout, stderr } = self;
        write!(f, "{line} ended with {code:?}\n{stdout}{stderr}")
    }
}
