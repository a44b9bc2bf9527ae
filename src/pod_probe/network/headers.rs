//! The headers of an HTTP probe: the user's own, and the kubelet's defaults for the rest.

use hyper::header::{
    ACCEPT, CONTENT_LENGTH, HOST, HeaderMap, HeaderName, HeaderValue, TRAILER, TRANSFER_ENCODING, USER_AGENT,
};

use super::handler::Header;

/// The result has a `Host` only if the user chose one.
pub(super) fn with_defaults(own: &[Header]) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for Header { name, value } in own {
        let value = value.as_deref().unwrap_or_default().trim_matches([' ', '\t']);
        let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::from_bytes(value.as_bytes())) else {
            return Err(format!("the header {name} is invalid"));
        };
        // The kubelet sends only the first of these two.
        if !(headers.contains_key(&name) && [HOST, USER_AGENT].contains(&name)) {
            headers.append(name, value);
        }
    }
    headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(super::USER_AGENT));
    headers.entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
    // An empty value takes one of these away. Any other header is sent empty.
    for name in [HOST, USER_AGENT, ACCEPT] {
        if headers.get(&name).is_some_and(HeaderValue::is_empty) {
            headers.remove(name);
        }
    }
    // These would announce a body that never comes.
    for name in [CONTENT_LENGTH, TRANSFER_ENCODING, TRAILER] {
        headers.remove(name);
    }
    Ok(headers)
}
