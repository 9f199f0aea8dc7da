//! Carries a process's requests to the model, in place of sockets.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{Method, Response, Uri};
use http_body::Frame;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use crate::api::Api;

pub struct Request {
    pub process: usize,
    pub sent: Instant,
    pub method: Method,
    pub uri: Uri,
    pub body: Bytes,
}

/// Dropping it resets the connection.
pub type Caller = oneshot::Sender<Response<Chunks>>;
/// Dropping it ends the body.
pub type Feed = mpsc::UnboundedSender<io::Result<Bytes>>;

pub enum Message {
    Request(Request, Caller),
    Exited { process: usize, has_panicked: bool },
}

impl Request {
    /// The plural, the name and the subresource. Those that it lacks are empty.
    pub fn target(&self) -> (&str, &str, &str) {
        let path = self.uri.path();
        let mut steps = path.split('/').skip(if path.starts_with("/api/") { 3 } else { 4 });
        let mut next = || steps.next().unwrap_or_default();
        match (next(), next(), next()) {
            ("namespaces", "default", kind) => (kind, next(), next()),
            target => target,
        }
    }

    pub fn parameter(&self, key: &str) -> Option<&str> {
        self.uri.query()?.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
    }
}

pub struct Chunks(mpsc::UnboundedReceiver<io::Result<Bytes>>);

impl http_body::Body for Chunks {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.poll_recv(context).map_ok(Frame::data)
    }
}

/// Sends the head of a response.
pub fn respond(caller: Caller, status: u16) -> Feed {
    let (feed, chunks) = mpsc::unbounded_channel();
    let response = Response::builder().status(status).body(Chunks(chunks)).expect("the status is valid");
    let _ = caller.send(response);
    feed
}

pub fn connect(process: usize, server: mpsc::UnboundedSender<Message>) -> Api {
    Api::of(kube::Client::new(Link { process, server }, "default"))
}

struct Link {
    process: usize,
    server: mpsc::UnboundedSender<Message>,
}

impl tower_service::Service<http::Request<kube::client::Body>> for Link {
    type Response = Response<Chunks>;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Response<Chunks>>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<kube::client::Body>) -> Self::Future {
        let (process, server) = (self.process, self.server.clone());
        Box::pin(async move {
            let ((head, body), (caller, response)) = (request.into_parts(), oneshot::channel());
            let body = body.collect_bytes().await.map_err(io::Error::other)?;
            let request = Request { process, sent: Instant::now(), method: head.method, uri: head.uri, body };
            let _ = server.send(Message::Request(request, caller));
            response.await.map_err(|_| io::ErrorKind::ConnectionReset.into())
        })
    }
}
