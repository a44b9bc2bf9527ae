//! A proxy for tests that speaks HTTP CONNECT and SOCKS5, and leads to one address whatever it is asked for.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

pub(super) struct Proxy {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    pub fn to(upstream: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let requests = proxy.requests.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let requests = requests.clone();
                thread::spawn(move || relay(client, upstream, &requests));
            }
        });
        proxy
    }

    /// The different requests since the last call, each as `PROTOCOL USER:PASSWORD HOST`.
    pub fn take_requests(&self) -> Vec<String> {
        let mut requests = std::mem::take(&mut *self.requests.lock().unwrap());
        requests.dedup();
        requests
    }
}

fn relay(mut client: TcpStream, upstream: SocketAddr, requests: &Mutex<Vec<String>>) -> io::Result<()> {
    let (request, answer) = match bytes(&mut client, 1)?[0] {
        5 => (socks(&mut client)?, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0][..]),
        _ => (connect(&mut client)?, &b"HTTP/1.1 200 OK\r\n\r\n"[..]),
    };
    requests.lock().unwrap().push(request);
    client.write_all(answer)?;
    let server = TcpStream::connect(upstream)?;
    let pump = |mut from: &TcpStream, mut to: &TcpStream| io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both));
    thread::scope(|scope| {
        scope.spawn(|| pump(&client, &server));
        pump(&server, &client)
    })
}

fn connect(client: &mut TcpStream) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(bytes(client, 1)?[0].into());
    }
    let credentials = head.lines().find_map(|line| line.strip_prefix("Proxy-Authorization: Basic "));
    let credentials = String::from_utf8(BASE64_STANDARD.decode(credentials.unwrap_or_default()).unwrap()).unwrap();
    Ok(format!("http {credentials} {}", head.split([' ', ':']).nth(1).unwrap()))
}

/// Takes a password if the client offers one, and expects the destination as a name.
fn socks(client: &mut TcpStream) -> io::Result<String> {
    const PASSWORD: u8 = 2;
    let mut credentials = String::new();
    if counted(client)?.contains(char::from(PASSWORD)) {
        client.write_all(&[5, PASSWORD])?;
        bytes(client, 1)?;
        credentials = format!("{}:{}", counted(client)?, counted(client)?);
        client.write_all(&[1, 0])?;
    } else {
        client.write_all(&[5, 0])?;
    }
    bytes(client, 4)?;
    let host = counted(client)?;
    bytes(client, 2)?;
    Ok(format!("socks5 {credentials} {host}"))
}

fn counted(client: &mut TcpStream) -> io::Result<String> {
    let length = bytes(client, 1)?[0];
    Ok(String::from_utf8(bytes(client, length.into())?).unwrap())
}

fn bytes(client: &mut TcpStream, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    client.read_exact(&mut bytes).map(|()| bytes)
}
