//! The URL that the kubelet makes of a probe's path, and of a redirect's location.
//!
//! The kubelet keeps what a browser's rules would change, such as `..` in a probe's path and the case of a host.

use std::fmt;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

/// What is escaped in a path that needs escaping.
const PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b'$')
    .remove(b'&')
    .remove(b'+')
    .remove(b',')
    .remove(b'/')
    .remove(b':')
    .remove(b';')
    .remove(b'=')
    .remove(b'@');
/// The kubelet sends a query as it is written. hyper cannot send these characters, so they are escaped.
const QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>');

pub(super) fn authority(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

pub(super) struct Url {
    /// It is in lower case.
    pub(super) scheme: String,
    pub(super) authority: String,
    /// It is escaped, and starts with a slash.
    path: String,
    query: Option<String>,
}

impl Url {
    /// A scheme or a host within `path` is dropped. A `path` that does not parse is escaped whole, even its `?`.
    pub(super) fn new(scheme: &str, host: &str, port: u16, path: &str) -> Self {
        let (path, query) = match Reference::parse(path) {
            Some(reference) => (reference.path, reference.query),
            None => (percent_encode(path.as_bytes(), PATH).to_string(), None),
        };
        let path = if path.starts_with('/') { path } else { format!("/{path}") };
        Self { scheme: scheme.to_ascii_lowercase(), authority: authority(host, port), path, query }
    }

    /// Resolves `reference` against this URL, by section 5.2 of RFC 3986.
    pub(super) fn join(&self, reference: &Reference) -> Self {
        let authority = reference.authority.or(reference.is_absolute().then_some(""));
        let mut query = reference.query.clone();
        let path = if authority.is_some() || reference.path.starts_with('/') {
            reference.path.clone()
        } else if reference.path.is_empty() {
            query = query.or_else(|| self.query.clone());
            self.path.clone()
        } else {
            let directory = self.path.rsplit_once('/').map_or("", |(directory, _)| directory);
            format!("{directory}/{}", reference.path)
        };
        Self {
            scheme: reference.scheme.unwrap_or(&self.scheme).to_ascii_lowercase(),
            authority: authority.unwrap_or(&self.authority).to_owned(),
            path: without_dots(&path),
            query,
        }
    }

    pub(super) fn host(&self) -> &str {
        split_port(&self.authority).0.trim_matches(['[', ']'])
    }

    /// Fails for a URL that cannot be requested.
    pub(super) fn port(&self) -> Result<u16, String> {
        match (self.scheme.as_str(), split_port(&self.authority).1) {
            ("http", "") => Ok(80),
            ("https", "") => Ok(443),
            ("http" | "https", port) => port.parse().map_err(|_| "the port is invalid".to_owned()),
            _ => Err("the scheme is neither HTTP nor HTTPS".to_owned()),
        }
    }

    /// The path with the query.
    pub(super) fn target(&self) -> String {
        self.query.as_ref().map_or_else(|| self.path.clone(), |query| format!("{}?{query}", self.path))
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}{}", self.scheme, self.authority, self.target())
    }
}

/// A URL that may be relative. Its path and its query are escaped.
pub(super) struct Reference<'a> {
    scheme: Option<&'a str>,
    authority: Option<&'a str>,
    path: String,
    query: Option<String>,
}

impl<'a> Reference<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
        if text.contains(|c: char| c.is_ascii_control()) || has_bad_escape(fragment) {
            return None;
        }
        let (text, query) = text.split_once('?').map_or((text, None), |(text, query)| (text, Some(query)));
        let (scheme, text) = match text.split_once(':').filter(|(before, _)| !before.contains('/')) {
            Some((scheme, rest)) if is_scheme(scheme) => (Some(scheme), rest),
            Some(_) => return None,
            None => (None, text),
        };
        let (authority, path) = match text.strip_prefix("//") {
            Some(rest) if scheme.is_some() || !rest.starts_with('/') => {
                let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                (authority.rsplit('@').next().filter(|authority| !authority.is_empty()), path)
            }
            _ => (None, text),
        };
        let port = authority.map_or("", |authority| split_port(authority).1);
        if has_bad_escape(path) || !port.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let query = query.map(|query| percent_encode(query.as_bytes(), QUERY).to_string());
        Some(Self { scheme, authority, path: escaped(path), query })
    }

    pub(super) fn is_absolute(&self) -> bool {
        self.scheme.is_some()
    }
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
}

fn split_port(authority: &str) -> (&str, &str) {
    authority.rsplit_once(':').filter(|_| !authority.ends_with(']')).unwrap_or((authority, ""))
}

fn has_bad_escape(text: &str) -> bool {
    text.split('%').skip(1).any(|rest| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() < 2)
}

/// A path that is valid stays as it is written. Any other is decoded and escaped afresh.
fn escaped(path: &str) -> String {
    if path.chars().all(|c| c.is_ascii_alphanumeric() || "-._~!$&'()*+,;=:@[]%/".contains(c)) {
        return path.to_owned();
    }
    percent_encode(&percent_decode_str(path).collect::<Vec<_>>(), PATH).to_string()
}

fn without_dots(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        segments.push("");
    }
    format!("/{}", segments.join("/"))
}
