//! Reaching the API server through the proxy that kubectl would use.
//!
//! kube's own proxy features are off. They apply `NO_PROXY` to a kubeconfig's `proxy-url`, refuse some lists that
//! kubectl accepts, and send no SOCKS5 password.

use hyper::Uri;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use kube::client::ConfigExt;
use kube::{Client, Config};

use super::no_proxy;
use super::transport::{client_over, tcp};

const SOCKS_PORT: u16 = 1080;

/// Names the setting and not its value, which may hold a password.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0} is not an http, https or socks5 URL")]
pub(crate) struct BadUrl(&'static str);

pub(super) struct Proxy {
    address: Uri,
    credentials: Intercept,
}

impl Proxy {
    /// The proxy for `server`: the kubeconfig's `proxy_url` whatever the environment says, or else the environment's.
    pub fn choose(
        server: &Uri,
        proxy_url: Option<String>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, BadUrl> {
        if let Some(url) = proxy_url {
            return Self::parse(&url, server).map(Some).ok_or(BadUrl("the kubeconfig's proxy-url"));
        }
        let either_case = |name: &str| {
            [name, &name.to_ascii_lowercase()].into_iter().filter_map(&variable).find(|value| !value.is_empty())
        };
        let (name, port) = if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
        let list = either_case("NO_PROXY").unwrap_or_default();
        if no_proxy::exempts(&list, server.host().unwrap_or_default(), server.port_u16().unwrap_or(port)) {
            return Ok(None);
        }
        either_case(name).map(|url| Self::parse(&url, server).ok_or(BadUrl(name))).transpose()
    }

    fn parse(url: &str, server: &Uri) -> Option<Self> {
        // Unlike the matcher, kubectl takes a trailing slash without a scheme, and an unescaped `@` in a password.
        let url = url.trim_end_matches('/').replacen('@', "%40", url.matches('@').count().saturating_sub(1));
        let credentials = Matcher::builder().all(url).build().intercept(server)?;
        let uri = credentials.uri();
        let address = match uri.scheme_str()? {
            "http" | "https" => uri.clone(),
            "socks5" | "socks5h" => {
                format!("socks5://{}:{}", uri.host()?, uri.port_u16().unwrap_or(SOCKS_PORT)).parse().ok()?
            }
            _ => return None,
        };
        Some(Self { address, credentials })
    }

    pub fn client(self, config: Config) -> kube::Result<Client> {
        if self.address.scheme_str() == Some("socks5") {
            let mut socks = SocksV5::new(self.address, tcp());
            if let Some((user, password)) = self.credentials.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            return client_over(socks, config);
        }
        // As in kubectl, the cluster's TLS settings also apply to an https proxy.
        let mut tunnel = Tunnel::new(self.address, config.rustls_https_connector_with_connector(tcp())?);
        if let Some(header) = self.credentials.basic_auth() {
            tunnel = tunnel.with_auth(header.clone());
        }
        client_over(tunnel, config)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The chosen proxy's address, or `direct`. The `environment` reads like `A=1 B=2`.
    fn route(server: &str, proxy_url: Option<&str>, environment: &str) -> Result<String, BadUrl> {
        let variable = |name: &str| {
            environment.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).map(str::to_owned)
        };
        let proxy = Proxy::choose(&server.parse().unwrap(), proxy_url.map(str::to_owned), variable)?;
        Ok(proxy.map_or("direct".into(), |proxy| proxy.address.to_string()))
    }

    #[test]
    fn the_environment_is_read_as_kubectl_reads_it() {
        for (environment, expected) in [
            ("", "direct"),
            ("HTTPS_PROXY=http://a:1 https_proxy=http://b:2", "http://a:1/"),
            ("HTTPS_PROXY= https_proxy=b:2/", "http://b:2/"),
            ("HTTPS_PROXY=https://me:secret@a", "https://a/"),
            ("HTTPS_PROXY=socks5h://a", "socks5://a:1080/"),
            ("HTTP_PROXY=http://a:1 ALL_PROXY=http://a:1", "direct"),
            ("HTTPS_PROXY=http://a:1 NO_PROXY= no_proxy=api.example:443", "direct"),
            ("HTTPS_PROXY=http://a:1 NO_PROXY=other no_proxy=*", "http://a:1/"),
        ] {
            assert_eq!(route("https://api.example", None, environment).unwrap(), expected, "{environment}");
        }
        assert_eq!(route("http://api.example", None, "HTTPS_PROXY=a:1 http_proxy=b:2").unwrap(), "http://b:2/");
    }

    #[test]
    fn a_proxy_url_applies_whatever_the_environment_says() {
        let chosen = route("https://127.0.0.1:6443", Some("socks5://c:3"), "HTTPS_PROXY=http://a:1 NO_PROXY=*");
        assert_eq!(chosen.unwrap(), "socks5://c:3/");
    }

    #[test]
    fn a_proxy_of_another_kind_is_an_error_and_not_a_direct_connection() {
        assert_eq!(route("https://api.example", None, "HTTPS_PROXY=socks4://a:1"), Err(BadUrl("HTTPS_PROXY")));
        assert_eq!(route("https://api.example", Some("ftp://a"), ""), Err(BadUrl("the kubeconfig's proxy-url")));
    }
}
