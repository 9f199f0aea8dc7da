//! Serves one client of the proxy.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::net::TcpStream;
use std::sync::mpsc::{self, Sender};
use std::thread;

use serde_json::{Value, json};
use ureq::Body;
use ureq::http::{self, HeaderMap, Response};

use super::wire::{self, Request};
use super::{Action, Shared};
use crate::sync::lock;

const JSON: (&str, &str) = ("content-type", "application/json");

/// What happens next on a watch.
pub(super) enum Feed {
    Event(Vec<u8>),
    End,
    Expire,
    /// The API server went away.
    Break,
}

pub(super) struct Connection<'a> {
    id: usize,
    client: TcpStream,
    shared: &'a Shared,
}

impl<'a> Connection<'a> {
    pub fn open(id: usize, client: TcpStream, shared: &'a Shared) -> io::Result<Self> {
        client.set_nodelay(true)?;
        lock(&shared.sockets).insert(id, client.try_clone()?);
        Ok(Self { id, client, shared })
    }

    pub fn serve(mut self) -> io::Result<()> {
        let mut reader = BufReader::new(self.client.try_clone()?);
        while let Some(request) = wire::read_request(&mut reader)?.filter(|_| !self.shared.stop.requested()) {
            let rule = lock(&self.shared.rule).clone();
            let action = rule(&request);
            // Recorded after the rule has run, so that a test that sees it may safely change the rule.
            lock(&self.shared.requests).push(request.clone());
            match action {
                Action::Refuse(code) => self.refuse(code)?,
                Action::LoseRequest => break,
                Action::LoseReply => return self.forward(&request).map(drop),
                Action::Hold(gate) if !gate.wait(&self.shared.stop) => break,
                Action::ExpireWatch if request.is_watch() => {
                    wire::begin_stream(&mut self.client, &[JSON])?;
                    self.expire()?;
                }
                Action::Pass | Action::Hold(_) | Action::ExpireWatch => self.pass(&request)?,
            }
        }
        Ok(())
    }

    fn refuse(&mut self, code: u16) -> io::Result<()> {
        let mut status = status(code);
        let mut headers = vec![JSON];
        if code == 429 {
            status["details"] = json!({"retryAfterSeconds": 1});
            headers.push(("retry-after", "1"));
        }
        wire::write_reply(&mut self.client, code, &headers, status.to_string().as_bytes())
    }

    fn expire(&mut self) -> io::Result<()> {
        let event = json!({"type": "ERROR", "object": status(410)});
        wire::write_chunk(&mut self.client, format!("{event}\n").as_bytes())?;
        wire::write_chunk(&mut self.client, b"")
    }

    fn pass(&mut self, request: &Request) -> io::Result<()> {
        let (head, body) = self.forward(request)?.into_parts();
        let headers = passed_headers(&head.headers);
        if request.is_watch() && head.status.is_success() {
            return self.stream(&headers, body);
        }
        let mut bytes = Vec::new();
        body.into_reader().read_to_end(&mut bytes)?;
        wire::write_reply(&mut self.client, head.status.as_u16(), &headers, &bytes)
    }

    fn stream(&mut self, headers: &[(&str, &str)], body: Body) -> io::Result<()> {
        let (sender, feed) = mpsc::channel();
        lock(&self.shared.watches).insert(self.id, sender.clone());
        // A read from the API server cannot be interrupted, so it has a thread of its own.
        thread::spawn(move || read_events(body, &sender));
        wire::begin_stream(&mut self.client, headers)?;
        loop {
            match feed.recv() {
                Ok(Feed::Event(line)) => wire::write_chunk(&mut self.client, &line)?,
                Ok(Feed::End) => return wire::write_chunk(&mut self.client, b""),
                Ok(Feed::Expire) => return self.expire(),
                Ok(Feed::Break) | Err(_) => return Err(ErrorKind::ConnectionAborted.into()),
            }
        }
    }

    fn forward(&self, request: &Request) -> io::Result<Response<Body>> {
        let upstream = &self.shared.upstream;
        let separator = if request.query.is_empty() { "" } else { "?" };
        let uri = format!("{}{}{separator}{}", upstream.url, request.path, request.query);
        let mut outgoing = http::Request::builder().method(request.method.as_str()).uri(uri);
        for (name, value) in &request.headers {
            // Watches are relayed line by line, so they must be uncompressed JSON.
            let is_encoding = name == "accept-encoding" || (name == "accept" && value.contains("protobuf"));
            if !(wire::is_hop_header(name) || (is_encoding && request.is_watch())) {
                outgoing = outgoing.header(name, value);
            }
        }
        if let (None, Some(token)) = (request.header("authorization"), &upstream.token) {
            outgoing = outgoing.header("authorization", format!("Bearer {token}"));
        }
        let run = || match request.body.as_slice() {
            [] => upstream.agent.run(outgoing.body(())?),
            body => upstream.agent.run(outgoing.body(body)?),
        };
        run().map_err(io::Error::other)
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        lock(&self.shared.sockets).remove(&self.id);
        lock(&self.shared.watches).remove(&self.id);
    }
}

/// Whole lines only, so that a watch which a test ends never stops within an event.
fn read_events(body: Body, feed: &Sender<Feed>) {
    let mut events = BufReader::new(body.into_reader());
    let last = loop {
        let mut line = Vec::new();
        match events.read_until(b'\n', &mut line) {
            Ok(0) => break Feed::End,
            Ok(_) if feed.send(Feed::Event(line)).is_ok() => {}
            _ => break Feed::Break,
        }
    };
    let _ = feed.send(last);
}

fn passed_headers(headers: &HeaderMap) -> Vec<(&str, &str)> {
    let passed = headers.iter().filter(|(name, _)| !wire::is_hop_header(name.as_str()));
    passed.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?))).collect()
}

fn status(code: u16) -> Value {
    let reason = match code {
        400 => "BadRequest",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        422 => "Invalid",
        429 => "TooManyRequests",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "InternalError",
    };
    json!({
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": {},
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": format!("{reason}, made up by the lab's proxy"),
    })
}
