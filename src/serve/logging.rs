//! The log's two formats. Both escape what a terminal would obey, so a log call may quote users' text as it is.

use std::io::{self, IsTerminal, Write};

use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format::debug_fn;

use crate::text::{printable, printable_json};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    Json,
    Text,
}

pub(super) fn start(format: Option<Format>) {
    // The libraries' reports would repeat rollguard's on every retry, and the client's can quote an object.
    let wanted = std::env::var("RUST_LOG").unwrap_or_default();
    let filter = format!("info,kube_client=off,kube_runtime=error,{wanted}");
    let is_terminal = io::stderr().is_terminal();
    let logs = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(filter))
        .with_target(false)
        .with_writer(io::stderr)
        .log_internal_errors(false);
    match format.unwrap_or(if is_terminal { Format::Text } else { Format::Json }) {
        Format::Json => logs.json().flatten_event(true).with_writer(|| JsonLines).init(),
        Format::Text => {
            let fields = debug_fn(|out, field, value| {
                let value = format!("{value:?}");
                match field.name() {
                    "message" => out.write_str(&printable(&value)),
                    name => write!(out, "{name}={}", printable(&value)),
                }
            });
            let is_coloured = is_terminal && std::env::var_os("NO_COLOR").is_none();
            logs.with_ansi(is_coloured).fmt_fields(fields.delimited(" ")).init();
        }
    }
}

/// Standard error. The subscriber writes a whole line at a time, so no write ends inside a character.
struct JsonLines;

impl Write for JsonLines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(printable_json(&String::from_utf8_lossy(line)).as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
