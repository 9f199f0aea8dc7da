//! As much of the server side of HTTP/1.1 as Kubernetes clients need.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use serde_json::Value;
use ureq::http::StatusCode;

/// A request as the client sent it.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// Without the `?`, and not decoded.
    pub query: String,
    /// The names are in lower case.
    pub headers: Vec<(String, String)>,
    /// Empty unless there is one. [`Request::json`] parses it.
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn is_watch(&self) -> bool {
        self.query.split('&').any(|pair| matches!(pair, "watch=true" | "watch=1"))
    }

    /// The name of the pod, if this is a bind.
    pub fn binds(&self) -> Option<&str> {
        self.path.strip_suffix("/binding").filter(|_| self.method == "POST")?.rsplit('/').next()
    }
}

/// Gives none if the client has closed the connection.
pub(super) fn read_request(client: &mut impl BufRead) -> io::Result<Option<Request>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if client.read_until(b'\n', &mut head)? == 0 {
            return Ok(None);
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(invalid)?;
    let target = parsed.path.unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let header = |header: &httparse::Header| (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into());
    let mut request = Request {
        method: parsed.method.unwrap_or_default().to_owned(),
        path: path.to_owned(),
        query: query.to_owned(),
        headers: parsed.headers.iter().map(header).collect(),
        body: Vec::new(),
    };
    if request.header("transfer-encoding").is_some() {
        read_chunks(client, &mut request.body)?;
    } else if let Some(length) = request.header("content-length") {
        read_exactly(client, length.parse().map_err(invalid)?, &mut request.body)?;
    }
    Ok(Some(request))
}

fn read_chunks(client: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<()> {
    loop {
        let mut line = String::new();
        client.read_line(&mut line)?;
        let length = u64::from_str_radix(line.trim(), 16).map_err(invalid)?;
        read_exactly(client, length, body)?;
        client.read_line(&mut line)?;
        if length == 0 {
            return Ok(());
        }
    }
}

fn read_exactly(client: &mut impl Read, length: u64, into: &mut Vec<u8>) -> io::Result<()> {
    if io::copy(&mut client.take(length), into)? == length { Ok(()) } else { Err(ErrorKind::UnexpectedEof.into()) }
}

/// Headers about one connection, which are not passed on to the next.
pub(super) fn is_hop_header(name: &str) -> bool {
    matches!(name, "connection" | "content-length" | "expect" | "host" | "keep-alive" | "transfer-encoding")
}

pub(super) fn write_reply(client: &mut impl Write, code: u16, headers: &[(&str, &str)], body: &[u8]) -> io::Result<()> {
    let head = head(code, headers, &format!("content-length: {}", body.len()));
    client.write_all(&[head.as_bytes(), body].concat())
}

pub(super) fn begin_stream(client: &mut impl Write, headers: &[(&str, &str)]) -> io::Result<()> {
    client.write_all(head(200, headers, "transfer-encoding: chunked").as_bytes())
}

/// An empty chunk ends the stream.
pub(super) fn write_chunk(client: &mut impl Write, data: &[u8]) -> io::Result<()> {
    client.write_all(&[format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"].concat())
}

fn head(code: u16, headers: &[(&str, &str)], framing: &str) -> String {
    let phrase = StatusCode::from_u16(code).ok().and_then(|code| code.canonical_reason()).unwrap_or_default();
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    format!("HTTP/1.1 {code} {phrase}\r\n{headers}{framing}\r\n\r\n")
}

fn invalid(error: impl std::error::Error + Send + Sync + 'static) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, error)
}
