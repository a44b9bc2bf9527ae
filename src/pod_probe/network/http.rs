//! The `httpGet` check.

use http_body_util::{BodyExt, Full};
use hyper::{
    Request, Response,
    body::Incoming,
    header::{CONNECTION, HOST, HeaderMap, HeaderValue, LOCATION, REFERER},
};

use super::connection::{connect, explain, send_http1, send_http2};
use super::handler::HttpGet;
use super::stream::Stream;
use super::url::{Reference, Url};
use super::{BODY_LIMIT, headers, tls};
use crate::text::shortened;

/// The kubelet fails at the tenth redirect, so it follows nine.
const MAX_REQUESTS: usize = 10;

pub(super) async fn check(handler: &HttpGet, host: &str, port: u16) -> Result<(), String> {
    let scheme = handler.scheme.as_deref().filter(|scheme| !scheme.is_empty()).unwrap_or("http");
    let mut url = Url::new(scheme, host, port, handler.path.as_deref().unwrap_or_default());
    let mut headers = headers::with_defaults(handler.http_headers.as_deref().unwrap_or_default())?;
    let has_own_referer = headers.contains_key(REFERER);

    for redirects in 0..MAX_REQUESTS {
        let locate = |reason| match redirects {
            0 => reason,
            _ => format!("redirected to {}: {reason}", shortened(&url.to_string(), 200)),
        };
        let response = get(&url, headers.clone()).await.map_err(locate)?;
        let Some(location) = location(&response) else {
            return judge(response).await.map_err(locate);
        };
        let invalid = || format!("redirected to an invalid location, {}", shortened(&location, 200));
        let reference = Reference::parse(&location).ok_or_else(invalid)?;
        let next = url.join(&reference);
        // The kubelet does not follow a redirect to another host, and judges the redirect itself, which passes.
        if next.host() != host {
            return judge(response).await.map_err(locate);
        }
        if reference.is_absolute() {
            headers.remove(HOST);
        }
        if !has_own_referer {
            headers.remove(REFERER);
            if url.scheme == "http" || next.scheme == "https" {
                headers.insert(REFERER, url.to_string().try_into().map_err(explain)?);
            }
        }
        url = next;
    }
    Err(format!("stopped after {MAX_REQUESTS} redirects"))
}

async fn get(url: &Url, mut headers: HeaderMap) -> Result<Response<Incoming>, String> {
    let tcp = connect(url.host(), url.port()?).await?;
    let (stream, is_http2) = if url.scheme == "https" {
        let tls = tls::handshake(url.host(), tcp).await?;
        let is_http2 = tls.get_ref().1.alpn_protocol() == Some(tls::HTTP2);
        (Stream::new(tls), is_http2)
    } else {
        (Stream::new(tcp), false)
    };

    let host = match headers.remove(HOST) {
        Some(host) => host,
        None => url.authority.as_str().try_into().map_err(explain)?,
    };
    let request = |uri: String| Request::get(uri).body(Full::default()).map_err(explain);
    if is_http2 {
        let mut request = request(format!("https://{}{}", host.to_str().map_err(explain)?, url.target()))?;
        *request.headers_mut() = headers;
        send_http2(stream, request).await
    } else {
        let mut request = request(url.target())?;
        request.headers_mut().insert(HOST, host);
        request.headers_mut().extend(headers);
        if !request.headers().get(CONNECTION).is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"close")) {
            request.headers_mut().append(CONNECTION, HeaderValue::from_static("close"));
        }
        send_http1(stream, request).await
    }
}

/// Where `response` redirects to, if it does.
fn location(response: &Response<Incoming>) -> Option<String> {
    let location = response.headers().get(LOCATION).filter(|location| !location.is_empty())?;
    matches!(response.status().as_u16(), 301..=303 | 307 | 308)
        .then(|| String::from_utf8_lossy(location.as_bytes()).into_owned())
}

/// The reason never quotes the body, because it ends up in Events and the body may be private.
async fn judge(response: Response<Incoming>) -> Result<(), String> {
    let status = response.status().as_u16();
    if !(200..400).contains(&status) {
        return Err(format!("HTTP status {status}"));
    }
    let (mut body, mut read) = (response.into_body(), 0);
    while read < BODY_LIMIT
        && let Some(frame) = body.frame().await
    {
        read += frame.map_err(explain)?.data_ref().map_or(0, |data| data.len());
    }
    Ok(())
}
