//! HTTP/1.1 written out by hand, so that a test can stop at any byte, and HTTP/2 through hyper.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::Value;
use tokio_rustls::TlsConnector;

use super::PATIENCE;
use super::reviews::UID;

/// A throw-away CA.
pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub(crate) fn new() -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "test CA");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub(crate) fn pem(&self) -> String {
        self.0.pem()
    }

    pub(super) fn issue(&self) -> (Certificate, KeyPair) {
        let key = KeyPair::generate().unwrap();
        (CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &self.0).unwrap(), key)
    }

    /// A caller that trusts this CA, and shows a certificate from `own` if there is one.
    pub(crate) fn caller(&self, own: Option<&Self>) -> ClientConfig {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        #[allow(deprecated, reason = "ring is the provider that rollguard links")]
        let builder = ClientConfig::builder().with_root_certificates(roots);
        match own.map(Self::issue) {
            Some((certificate, key)) => builder.with_client_auth_cert(vec![certificate.into()], key.into()).unwrap(),
            None => builder.with_no_client_auth(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    /// Whether it says `Connection: close`.
    pub(crate) closes: bool,
    pub(crate) body: String,
}

impl Reply {
    pub(super) fn read(from: &mut impl BufRead) -> io::Result<Self> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if from.read_line(&mut head)? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        let head = head.to_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.expect("a content length")];
        from.read_exact(&mut body)?;
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        Ok(Self { status, closes: head.contains("connection: close"), body: String::from_utf8(body).unwrap() })
    }

    /// The response inside an AdmissionReview that an API server would accept.
    #[track_caller]
    pub(crate) fn response(&self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        let mut review: Value = serde_json::from_str(&self.body).unwrap();
        assert_eq!(review["kind"], "AdmissionReview");
        assert_eq!(review["response"]["uid"], UID);
        review["response"].take()
    }

    #[track_caller]
    pub(crate) fn assert_untouched(&self) {
        assert_eq!(self.response(), serde_json::json!({"uid": UID, "allowed": true}));
    }

    /// `object` as the API server would store it.
    #[track_caller]
    pub(crate) fn patched(&self, object: &Value) -> Value {
        let response = self.response();
        assert!(response["allowed"] == true && response["patchType"] == "JSONPatch", "{response}");
        let patch = BASE64_STANDARD.decode(response["patch"].as_str().unwrap()).unwrap();
        let mut object = object.clone();
        json_patch::patch(&mut object, &serde_json::from_slice::<json_patch::Patch>(&patch).unwrap()).unwrap();
        object
    }

    #[track_caller]
    pub(crate) fn denial(&self) -> String {
        let response = self.response();
        let status = &response["status"];
        assert!(response["allowed"] == false && status["code"] == 403 && status["reason"] == "Forbidden", "{response}");
        status["message"].as_str().unwrap().into()
    }

    /// Why a review with a known uid could not be read.
    #[track_caller]
    pub(crate) fn complaint(&self) -> String {
        let response = self.response();
        assert!(response["status"]["code"] == 400 && response["patch"].is_null(), "{response}");
        response["status"]["message"].as_str().unwrap().into()
    }
}

/// A whole HTTP/1.1 request.
pub(crate) fn request(path: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    let head = format!("POST {path} HTTP/1.1\r\nHost: rollguard\r\nContent-Length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

pub(crate) struct Connection(BufReader<StreamOwned<ClientConnection, TcpStream>>);

impl Connection {
    pub(crate) fn open(address: SocketAddr, caller: ClientConfig) -> io::Result<Self> {
        let mut socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        let mut tls = ClientConnection::new(Arc::new(caller), address.ip().into()).unwrap();
        tls.complete_io(&mut socket)?;
        Ok(Self(BufReader::new(StreamOwned::new(tls, socket))))
    }

    pub(crate) fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)?;
        self.0.get_mut().flush()
    }

    pub(crate) fn reply(&mut self) -> io::Result<Reply> {
        Reply::read(&mut self.0)
    }

    pub(crate) fn try_post(&mut self, path: &str, body: impl AsRef<[u8]>) -> io::Result<Reply> {
        self.send(&request(path, body))?;
        self.reply()
    }

    #[track_caller]
    pub(crate) fn post(&mut self, path: &str, body: impl AsRef<[u8]>) -> Reply {
        self.try_post(path, body).unwrap()
    }

    #[track_caller]
    pub(crate) fn await_close(&mut self) {
        match self.0.read(&mut [0]) {
            Ok(read) => assert_eq!(read, 0, "more came"),
            Err(error) => {
                assert!(matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset), "{error}")
            }
        }
    }
}

/// One HTTP/2 connection. Calls from several threads share it.
pub(crate) struct Http2 {
    runtime: tokio::runtime::Runtime,
    sender: http2::SendRequest<Full<Bytes>>,
}

impl Http2 {
    pub(super) fn open(address: SocketAddr, mut caller: ClientConfig) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        caller.alpn_protocols = vec![b"h2".into()];
        let sender = runtime.block_on(async {
            let socket = tokio::net::TcpStream::connect(address).await.unwrap();
            socket.set_nodelay(true).unwrap();
            let tls = TlsConnector::from(Arc::new(caller)).connect(address.ip().into(), socket).await.unwrap();
            assert_eq!(tls.get_ref().1.alpn_protocol(), Some(&b"h2"[..]));
            let (sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(tls)).await.unwrap();
            tokio::spawn(connection);
            sender
        });
        Self { runtime, sender }
    }

    #[track_caller]
    pub(crate) fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Reply {
        let body = Full::new(Bytes::copy_from_slice(body.as_ref()));
        let request = hyper::Request::post(format!("https://rollguard{path}")).body(body).unwrap();
        let call = async {
            let (head, body) = self.sender.clone().send_request(request).await?.into_parts();
            let body = String::from_utf8(body.collect().await?.to_bytes().into()).unwrap();
            Ok::<_, hyper::Error>(Reply { status: head.status.as_u16(), closes: false, body })
        };
        self.runtime.block_on(async { tokio::time::timeout(PATIENCE, call).await }).unwrap().unwrap()
    }
}
