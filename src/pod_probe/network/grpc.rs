//! The `grpc` check: one call of `grpc.health.v1.Health/Check`, without TLS.

use std::time::Duration;

use http_body_util::{BodyExt, Full};
use hyper::{
    Request, StatusCode,
    header::{self, HeaderMap},
};
use percent_encoding::percent_decode;

use super::connection::{connect, explain, send_http2};
use super::handler::Grpc;
use super::stream::Stream;
use super::{BODY_LIMIT, USER_AGENT, url};
use crate::text::shortened;

const CONTENT_TYPE: &str = "application/grpc";
/// `grpc-timeout` has room for eight digits.
const MAX_SECONDS: u64 = 99_999_999;

/// The protobuf key of the request's `service`: field 1, with a length.
const SERVICE_KEY: u8 = 0x0a;
/// The protobuf key of the response's `status`: field 1, a varint.
const STATUS_KEY: u64 = 0x08;

pub(super) async fn check(handler: &Grpc, host: &str, port: u16, timeout: Duration) -> Result<(), String> {
    let request = Request::post(format!("http://{}/grpc.health.v1.Health/Check", url::authority(host, port)))
        .header(header::CONTENT_TYPE, CONTENT_TYPE)
        .header(header::USER_AGENT, USER_AGENT)
        .header(header::TE, "trailers")
        .header("grpc-timeout", format!("{}S", timeout.as_secs().min(MAX_SECONDS)))
        .body(Full::from(encode(handler.service.as_deref().unwrap_or_default())))
        .map_err(explain)?;
    let (head, mut body) = send_http2(Stream::new(connect(host, port).await?), request).await?.into_parts();
    let content_type = head.headers.get(header::CONTENT_TYPE);
    if head.status != StatusCode::OK
        || !content_type.is_some_and(|it| it.as_bytes().starts_with(CONTENT_TYPE.as_bytes()))
    {
        return Err(format!("the answer, with HTTP status {}, is not gRPC", head.status.as_u16()));
    }

    let (mut message, mut trailers) = (Vec::new(), None);
    while let Some(frame) = body.frame().await {
        match frame.map_err(explain)?.into_data() {
            Ok(data) if message.len() + data.len() > BODY_LIMIT => return Err("the gRPC answer is too long".to_owned()),
            Ok(data) => message.extend_from_slice(&data),
            Err(frame) => trailers = frame.into_trailers().ok(),
        }
    }
    // A call that fails at once has no message, and its status is among the headers.
    call_status(&trailers.or(message.is_empty().then_some(head.headers)).unwrap_or_default())?;

    let status = match decode(&message).ok_or("the gRPC answer is malformed")? {
        1 => return Ok(()),
        0 => "UNKNOWN",
        2 => "NOT_SERVING",
        3 => "SERVICE_UNKNOWN",
        other => &other.to_string(),
    };
    Err(format!("the health status is {status}"))
}

fn call_status(trailers: &HeaderMap) -> Result<(), String> {
    let text = |name| Some(percent_decode(trailers.get(name)?.as_bytes()).decode_utf8_lossy());
    let code = text("grpc-status").ok_or("the answer has no gRPC status")?;
    let meaning = match &*code {
        "0" => return Ok(()),
        "5" => ", the service is unknown",
        "12" => ", the server does not implement grpc.health.v1.Health",
        _ => "",
    };
    let message = text("grpc-message").filter(|message| !message.is_empty());
    let message = message.map(|message| format!(": {}", shortened(&message, 200))).unwrap_or_default();
    Err(format!("gRPC status {}{meaning}{message}", shortened(&code, 10)))
}

/// A `HealthCheckRequest`, after the flag for compression and the length that precede every gRPC message.
fn encode(service: &str) -> Vec<u8> {
    let mut message = Vec::new();
    if !service.is_empty() {
        message.push(SERVICE_KEY);
        let mut length = service.len();
        while length >= 0x80 {
            message.push(length as u8 | 0x80);
            length >>= 7;
        }
        message.push(length as u8);
        message.extend_from_slice(service.as_bytes());
    }
    [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat()
}

/// The status in a body of exactly one `HealthCheckResponse`. A later version may add fields, so others are skipped.
fn decode(body: &[u8]) -> Option<u64> {
    let (length, mut fields) = body.strip_prefix(&[0])?.split_first_chunk()?;
    if u32::from_be_bytes(*length) as usize != fields.len() {
        return None;
    }
    let mut status = 0;
    while !fields.is_empty() {
        let key = take_varint(&mut fields)?;
        // The key's low bits are the wire type, which says how long the value is.
        let length = match key & 7 {
            0 => {
                let value = take_varint(&mut fields)?;
                if key == STATUS_KEY {
                    status = value;
                }
                0
            }
            1 => 8,
            2 => take_varint(&mut fields)?.try_into().ok()?,
            5 => 4,
            _ => return None,
        };
        fields = fields.get(length..)?;
    }
    Some(status)
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)?;
    let varint = bytes.split_off(..=last)?;
    Some(varint.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}
