//! The JSON of a probe's handler. Unknown fields are ignored, and so is `port`, which may be a name.

use std::str::FromStr;

use serde::Deserialize;

#[derive(Clone, Debug)]
pub(crate) enum Handler {
    Http(HttpGet),
    Tcp(TcpSocket),
    Grpc(Grpc),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HttpGet {
    host: Option<String>,
    pub(super) scheme: Option<String>,
    pub(super) path: Option<String>,
    pub(super) http_headers: Option<Vec<Header>>,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Header {
    pub(super) name: String,
    pub(super) value: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct TcpSocket {
    host: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Grpc {
    pub(super) service: Option<String>,
}

impl Handler {
    /// The host to check, unless that is the pod itself.
    pub(super) fn host(&self) -> Option<&str> {
        match self {
            Self::Http(HttpGet { host, .. }) | Self::Tcp(TcpSocket { host }) => {
                host.as_deref().filter(|host| !host.is_empty())
            }
            Self::Grpc(_) => None,
        }
    }
}

impl FromStr for Handler {
    type Err = String;

    fn from_str(json: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase", expecting = "an object")]
        struct Keys {
            http_get: Option<HttpGet>,
            tcp_socket: Option<TcpSocket>,
            grpc: Option<Grpc>,
        }

        let keys: Keys = serde_json::from_str(json).map_err(|error| error.to_string())?;
        match (keys.http_get, keys.tcp_socket, keys.grpc) {
            (Some(get), None, None) => Ok(Self::Http(get)),
            (None, Some(socket), None) => Ok(Self::Tcp(socket)),
            (None, None, Some(grpc)) => Ok(Self::Grpc(grpc)),
            _ => Err("expected exactly one of httpGet, tcpSocket and grpc".to_owned()),
        }
    }
}
