//! Servers on free loopback ports, which last as long as the test process.

use std::{
    convert::Infallible,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, mpsc},
    thread,
};

use http_body_util::{BodyExt, StreamBody};
use hyper::{
    Request, Response,
    body::{Bytes, Frame, Incoming},
    server::conn::http2,
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::{
    ServerConfig, ServerConnection, StreamOwned, SupportedProtocolVersion,
    crypto::ring,
    pki_types::PrivateKeyDer,
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio::net::TcpSocket;
use tokio_rustls::TlsAcceptor;

pub(super) struct Server<R> {
    pub(super) port: u16,
    requests: mpsc::Receiver<R>,
}

impl<R> Server<R> {
    /// The requests since the last call. Each is recorded before it is answered.
    pub(super) fn requests(&self) -> Vec<R> {
        self.requests.try_iter().collect()
    }
}

/// A port that refuses connections, and that no other test can take while the socket lasts.
pub(super) fn closed_port() -> (TcpSocket, u16) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

/// A port that takes connections and never answers.
pub(super) fn silent_port() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Gives each connection to `serve`, on a thread of its own.
pub(super) fn tcp<R: Send + 'static>(
    serve: impl Fn(TcpStream, mpsc::Sender<R>) -> io::Result<()> + Send + Sync + 'static,
) -> Server<R> {
    let ((listener, port), (record, requests), serve) = (silent_port(), mpsc::channel(), Arc::new(serve));
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (serve, record) = (serve.clone(), record.clone());
            thread::spawn(move || serve(stream, record));
        }
    });
    Server { port, requests }
}

pub(super) trait Wire: Read + Write {}
impl<T: Read + Write> Wire for T {}

/// Records the lines of each request's head, and lets `answer` write any bytes for the request's target.
pub(super) fn http1(
    tls: Option<Arc<ServerConfig>>,
    answer: impl Fn(&str, &mut dyn Wire) -> io::Result<()> + Send + Sync + 'static,
) -> Server<Vec<String>> {
    tcp(move |stream, record| {
        let mut wire: Box<dyn Wire> = match tls.clone() {
            Some(tls) => Box::new(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream)),
            None => Box::new(stream),
        };
        let lines = BufReader::new(&mut wire).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
        let _ = record.send(head.clone());
        answer(target, &mut wire)?;
        wire.flush()
    })
}

/// Answers every request with `answer`, and closes.
pub(super) fn fixed(answer: impl Into<String>) -> Server<Vec<String>> {
    let answer = answer.into();
    http1(None, move |_, wire| wire.write_all(answer.as_bytes()))
}

pub(super) fn status(code: u16) -> String {
    format!("HTTP/1.1 {code} Status\r\nContent-Length: 0\r\n\r\n")
}

pub(super) fn redirect(code: u16, location: &str) -> String {
    format!("HTTP/1.1 {code} Moved\r\nLocation: {location}\r\nContent-Length: 0\r\n\r\n")
}

pub(super) type Frames = Box<dyn Iterator<Item = Frame<Bytes>> + Send>;

pub(super) fn http2(
    tls: Option<Arc<ServerConfig>>,
    answer: impl Fn(&Request<Bytes>) -> Response<Frames> + Send + Sync + 'static,
) -> Server<Request<Bytes>> {
    let answer = Arc::new(answer);
    tcp(move |stream, record| {
        let service = service_fn(|request: Request<Incoming>| {
            let (answer, record) = (answer.clone(), record.clone());
            async move {
                let (head, body) = request.into_parts();
                let request = Request::from_parts(head, body.collect().await?.to_bytes());
                let response = answer(&request).map(|frames| futures::stream::iter(frames.map(Ok::<_, Infallible>)));
                let _ = record.send(request);
                hyper::Result::Ok(response.map(StreamBody::new))
            }
        });
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            stream.set_nonblocking(true)?;
            let (stream, server) =
                (tokio::net::TcpStream::from_std(stream)?, http2::Builder::new(TokioExecutor::new()));
            let served = match tls.clone().map(TlsAcceptor::from) {
                Some(tls) => server.serve_connection(TokioIo::new(tls.accept(stream).await?), service).await,
                None => server.serve_connection(TokioIo::new(stream), service).await,
            };
            served.map_err(io::Error::other)
        })
    })
}

/// Presents `certificate` as it is, without checking that it is sound.
pub(super) fn tls(
    certificate: Vec<u8>,
    key: &rcgen::KeyPair,
    version: &'static SupportedProtocolVersion,
    protocols: &[&str],
) -> Option<Arc<ServerConfig>> {
    let key = ring::sign::any_supported_type(&PrivateKeyDer::try_from(key.serialize_der()).unwrap()).unwrap();
    let resolver = SingleCertAndKey::from(CertifiedKey::new(vec![certificate.into()], key));
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is the provider that is linked")]
    let builder = ServerConfig::builder_with_provider(ring::default_provider().into());
    let builder = builder.with_protocol_versions(&[version]).unwrap();
    let mut config = builder.with_no_client_auth().with_cert_resolver(Arc::new(resolver));
    config.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
    Some(Arc::new(config))
}
