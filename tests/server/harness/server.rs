//! `rollguard serve` as a child process, on free loopback ports.

use std::fs::{self, File};
use std::io::{BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::{Authority, Connection, Http2, Reply, eventually};

/// A server to start.
#[derive(Default)]
pub(crate) struct Setup<'s> {
    pub(crate) flags: &'s str,
    /// Names and contents of files in its working folder.
    pub(crate) files: &'s [(&'s str, &'s str)],
    pub(crate) log_level: Option<&'s str>,
    pub(crate) open_files: Option<u32>,
    /// Leaves it to make a certificate of its own.
    pub(crate) self_signed: bool,
}

/// Dropping it kills it.
pub(crate) struct Server {
    pub(crate) authority: Authority,
    child: Child,
    dir: TempDir,
}

impl Setup<'_> {
    pub(crate) fn spawn(self) -> Server {
        let (dir, authority) = (TempDir::new().unwrap(), Authority::new());
        let (certificate, key) = authority.issue();
        let pair = [("tls.crt", &*certificate.pem()), ("tls.key", &*key.serialize_pem())];
        for (name, content) in self.files.iter().chain(&pair) {
            fs::write(dir.path().join(name), content).unwrap();
        }
        let limit = self.open_files.map(|count| format!("ulimit -n {count}; ")).unwrap_or_default();
        let tls = if self.self_signed { "" } else { "--tls-cert tls.crt --tls-key tls.key" };
        let line =
            format!("{limit}exec \"$0\" serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 {tls} {}", self.flags);
        let output = |name| File::create(dir.path().join(name)).unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", &line, env!("CARGO_BIN_EXE_rollguard")]).current_dir(&dir);
        command.env_remove("KUBERNETES_SERVICE_HOST").env("RUST_LOG", self.log_level.unwrap_or("info"));
        let child = command.stdout(output("stdout")).stderr(output("stderr")).spawn().unwrap();
        Server { authority, child, dir }
    }

    pub(crate) fn start(self) -> Server {
        let mut server = self.spawn();
        eventually("the server", || {
            assert!(server.child.try_wait().unwrap().is_none(), "it ended:\n{}", server.read("stderr"));
            !server.logged("ready").is_empty()
        });
        server
    }
}

impl Server {
    pub(crate) fn start() -> Self {
        Setup::default().start()
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.listening("webhook")
    }

    #[track_caller]
    pub(crate) fn connect(&self) -> Connection {
        Connection::open(self.address(), self.authority.caller(None)).unwrap()
    }

    pub(crate) fn connect_http2(&self) -> Http2 {
        Http2::open(self.address(), self.authority.caller(None))
    }

    #[track_caller]
    pub(crate) fn mutate(&self, body: impl AsRef<[u8]>) -> Reply {
        self.connect().post("/mutate", body)
    }

    /// Calls over HTTP/1.1 and over HTTP/2, which must answer alike.
    #[track_caller]
    pub(crate) fn post_both(&self, path: &str, body: impl AsRef<[u8]>) -> Reply {
        let (first, second) = (self.connect().post(path, &body), self.connect_http2().post(path, &body));
        assert_eq!((first.status, &first.body), (second.status, &second.body));
        first
    }

    pub(crate) fn admin(&self, path: &str) -> Reply {
        let mut socket = TcpStream::connect(self.listening("admin")).unwrap();
        socket.write_all(format!("GET {path} HTTP/1.1\r\nHost: rollguard\r\n\r\n").as_bytes()).unwrap();
        Reply::read(&mut BufReader::new(socket)).unwrap()
    }

    /// The value of a series, spelled as it is served.
    pub(crate) fn metric(&self, series: &str) -> Option<f64> {
        let text = self.admin("/metrics").body;
        text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    /// The log lines with this message.
    pub(crate) fn logged(&self, message: &str) -> Vec<Value> {
        let log = self.read("stderr");
        let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        lines.filter(|line| line["message"] == message).collect()
    }

    /// A file in its folder, such as `stdout` or `stderr`.
    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.dir.path().join(name)).unwrap()
    }

    /// Swaps a file at once, as the kubelet does.
    pub(crate) fn replace(&self, name: &str, content: &str) {
        let draft = self.dir.path().join("draft");
        fs::write(&draft, content).unwrap();
        fs::rename(draft, self.dir.path().join(name)).unwrap();
    }

    pub(crate) fn terminate(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    pub(crate) fn await_exit(&mut self) -> ExitStatus {
        eventually("its exit", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    fn listening(&self, port: &str) -> SocketAddr {
        self.logged("listening")[0][port].as_str().unwrap().parse().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
