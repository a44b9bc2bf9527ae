//! A TCP relay on loopback to a control plane's API server, whose connections a test can break.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use super::Cluster;

pub(crate) struct Relay {
    pub(super) port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    mode: Mode,
    /// Every connection so far, in the order of arrival.
    clients: Vec<Option<TcpStream>>,
    /// The connections before this one carry nothing any more.
    first_alive: usize,
    most_at_once: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Open,
    Silent,
    Cut,
}

impl Relay {
    pub(crate) fn to(cluster: &Cluster) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let (state, upstream) = (relay.state.clone(), cluster.api_port());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || carry(&client, upstream, &state));
            }
        });
        relay
    }

    /// Drops every byte, and closes nothing, as a firewall does that has forgotten its connections.
    pub(crate) fn silence(&self) {
        self.state.lock().unwrap().mode = Mode::Silent;
    }

    /// Closes every connection, and each new one at once.
    pub(crate) fn cut(&self) {
        let mut state = self.state.lock().unwrap();
        state.mode = Mode::Cut;
        for client in state.clients.iter().flatten() {
            let _ = client.shutdown(Shutdown::Both);
        }
    }

    /// Carries new connections again. Those that were silenced stay so.
    pub(crate) fn restore(&self) {
        let mut state = self.state.lock().unwrap();
        (state.mode, state.first_alive) = (Mode::Open, state.clients.len());
    }

    /// The most connections that were open at once.
    pub(crate) fn most_connections(&self) -> usize {
        self.state.lock().unwrap().most_at_once
    }
}

fn carry(client: &TcpStream, upstream: u16, state: &Mutex<State>) -> io::Result<()> {
    let server = TcpStream::connect(("127.0.0.1", upstream))?;
    let number = {
        let mut state = state.lock().unwrap();
        if state.mode == Mode::Cut {
            return Ok(());
        }
        state.clients.push(Some(client.try_clone()?));
        state.most_at_once = state.most_at_once.max(state.clients.iter().flatten().count());
        state.clients.len() - 1
    };
    let is_alive = || {
        let state = state.lock().unwrap();
        state.mode == Mode::Open && number >= state.first_alive
    };
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        let mut buffer = [0; 16 * 1024];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            if is_alive() && to.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            pump(&server, client);
            if is_alive() {
                let _ = client.shutdown(Shutdown::Both);
            }
        });
        pump(client, &server);
        state.lock().unwrap().clients[number] = None;
        server.shutdown(Shutdown::Both)
    })
}
