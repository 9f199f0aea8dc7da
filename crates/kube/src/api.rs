//! Single requests to the API server, each with a deadline and none retried behind the caller's back.

use std::path::Path;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use closeranks_manifests::{Key, Kind};
use http::{Method, Request, header};
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;

use crate::Error;
use crate::lease::Fence;

/// The server is told to give up on a write after this long, or sooner if the lease would run out.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
/// So this long after a write was sent, it has either happened or never will.
pub(crate) const WRITE_SETTLED: Duration = Duration::from_secs(15);
const READ_TIMEOUT: Duration = Duration::from_secs(70);

pub(crate) const JSON: &str = "application/json";
pub(crate) const APPLY_PATCH: &str = "application/apply-patch+yaml";
pub(crate) const JSON_PATCH: &str = "application/json-patch+json";
pub(crate) const MERGE_PATCH: &str = "application/merge-patch+json";
pub(crate) const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{message} (HTTP {code})")]
    Status { code: u16, message: String, retry_after: Option<Duration> },
    #[error("no answer: {0}")]
    NoAnswer(String),
}

impl Failure {
    pub fn code(&self) -> Option<u16> {
        match self {
            Failure::Status { code, .. } => Some(*code),
            Failure::NoAnswer(_) => None,
        }
    }

    /// Whether a write that ended so may have happened, or may still.
    pub fn is_uncertain(&self) -> bool {
        self.code().is_none_or(|code| code >= 500 || code == 408)
    }

    /// Whether the same request would fail again.
    pub fn is_refusal(&self) -> bool {
        matches!(self.code(), Some(400 | 403 | 404 | 405 | 413 | 415 | 422))
    }

    /// Whether the object has changed or gone since it was seen, which the watch will show.
    pub fn is_stale(&self) -> bool {
        matches!(self.code(), Some(404 | 409))
    }

    /// How long to wait after so many failures in a row: what the server asked for, or a doubling delay; with jitter.
    pub fn delay(&self, failures: u32, longest: Duration) -> Duration {
        let delay = match self {
            Failure::Status { retry_after: Some(asked), .. } => (*asked).min(Duration::from_secs(60)),
            _ => (Duration::from_millis(100) * 2u32.pow(failures.min(12))).min(longest),
        };
        delay.mul_f64(1.0 + fastrand::f64() / 4.0)
    }

    pub fn unanswered(error: &dyn std::error::Error) -> Failure {
        Failure::NoAnswer(causes(error))
    }
}

/// An error and its sources, without what one repeats of another.
pub(crate) fn causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    pub code: u16,
    pub message: String,
}

#[derive(Clone)]
pub(crate) struct Api {
    client: kube::Client,
    fence: Option<Fence>,
}

impl Api {
    pub async fn connect(kubeconfig: Option<&Path>) -> Result<Api, Error> {
        let refuse = |error: &dyn std::error::Error| Error::Config(causes(error));
        let config = match kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path).map_err(|error| refuse(&error))?;
                let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
                config.map_err(|error| refuse(&error))?
            }
            None => kube::Config::infer().await.map_err(|error| refuse(&error))?,
        };
        Api::new(config).map_err(|error| refuse(&error))
    }

    pub fn new(mut config: kube::Config) -> kube::Result<Api> {
        // A blind retry would hide that a write's outcome is unknown, and would hold a bind for minutes.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(5));
        let agent = concat!("closeranks/", env!("CARGO_PKG_VERSION"));
        config.headers.push((header::USER_AGENT, header::HeaderValue::from_static(agent)));
        tracing::info!("using the API server at {}", config.cluster_url);
        Ok(Api { client: kube::Client::try_from(config)?, fence: None })
    }

    /// On a stand-in for the network.
    #[cfg(test)]
    pub fn of(client: kube::Client) -> Api {
        Api { client, fence: None }
    }

    /// Sends no write unless the fence holds.
    pub fn fenced_by(self, fence: Fence) -> Api {
        Api { fence: Some(fence), ..self }
    }

    pub fn may_write(&self) -> bool {
        self.fence.as_ref().is_none_or(Fence::holds)
    }

    pub fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn get(&self, path: &str) -> Result<Bytes, Failure> {
        within(READ_TIMEOUT, async { collect(self.send(Method::GET, path, JSON, Vec::new()).await?).await }).await
    }

    /// Null if it is gone.
    pub async fn get_object(&self, key: &Key) -> Result<Value, Failure> {
        match self.get(&object_path(key)).await {
            Err(failure) if failure.code() == Some(404) => Ok(Value::Null),
            answer => from_json(&answer?),
        }
    }

    /// The same by a list, which the role allows for kinds that it may not get.
    pub async fn find_object(&self, version: &str, key: &Key) -> Result<Value, Failure> {
        let path = object_path_at(version, key);
        let collection = path.strip_suffix(&format!("/{}", key.name)).unwrap_or(&path);
        let body = self.get(&format!("{collection}?fieldSelector=metadata.name%3D{}", encoded(&key.name))).await?;
        Ok(from_json::<Value>(&body)?.pointer_mut("/items/0").map(Value::take).unwrap_or_default())
    }

    /// A list whose items may have only their metadata.
    pub async fn get_metadata(&self, path: &str) -> Result<Bytes, Failure> {
        let accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        collect(self.exchange(Request::get(path).header(header::ACCEPT, accept), Vec::new()).await?).await
    }

    pub async fn stream(&self, path: &str) -> Result<Body, Failure> {
        within(READ_TIMEOUT, self.send(Method::GET, path, JSON, Vec::new())).await
    }

    pub async fn write(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Result<Bytes, Failure> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let limit = self.fence.as_ref().map_or(WRITE_TIMEOUT, |fence| fence.leeway().min(WRITE_TIMEOUT));
        let path = format!("{path}{joint}timeout={}s", limit.as_secs());
        let exchange = async { collect(self.send(method, &path, content_type, body.to_string().into()).await?).await };
        // A process may be frozen between any two steps of a request, so the fence is looked at before each.
        let mut exchange = std::pin::pin!(exchange);
        let fenced = std::future::poll_fn(|context| match self.may_write() {
            true => exchange.as_mut().poll(context),
            false => Poll::Ready(Err(Failure::NoAnswer("given up, since the lease has not been renewed".into()))),
        });
        within(WRITE_TIMEOUT + Duration::from_secs(2), fenced).await
    }

    async fn send(&self, method: Method, path: &str, content_type: &str, body: Vec<u8>) -> Result<Body, Failure> {
        self.exchange(Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, content_type), body)
            .await
    }

    async fn exchange(&self, request: http::request::Builder, body: Vec<u8>) -> Result<Body, Failure> {
        let request = request.body(Body::from(body)).map_err(|error| Failure::unanswered(&error))?;
        let (head, body) = self.client.send(request).await.map_err(|error| Failure::unanswered(&error))?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let retry_after = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let body = collect(body).await.unwrap_or_default();
        let message = serde_json::from_slice::<Status>(&body).map(|status| status.message);
        let message = message.unwrap_or_else(|_| String::from_utf8_lossy(&body).trim().to_owned());
        Err(Failure::Status {
            code: head.status.as_u16(),
            message: message.chars().take(500).collect(),
            retry_after: retry_after.map(Duration::from_secs),
        })
    }
}

async fn collect(body: Body) -> Result<Bytes, Failure> {
    body.collect_bytes().await.map_err(|error| Failure::unanswered(&error))
}

async fn within<T>(limit: Duration, request: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    timeout(limit, request).await.unwrap_or_else(|_| Err(Failure::NoAnswer(format!("timed out after {limit:?}"))))
}

/// An answer that cannot be read counts as none.
pub(crate) fn from_json<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|error| Failure::unanswered(&error))
}

/// For a part of a path or a query.
pub(crate) fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

pub(crate) fn root(version: &str) -> String {
    format!("/{}/{version}", if version.contains('/') { "apis" } else { "api" })
}

/// Every object of a kind, in all namespaces.
pub(crate) fn collection_path(kind: Kind) -> String {
    collection_path_at(kind.api_version(), kind)
}

pub(crate) fn collection_path_at(version: &str, kind: Kind) -> String {
    format!("{}/{}", root(version), kind.plural())
}

pub(crate) fn object_path(key: &Key) -> String {
    object_path_at(key.kind.api_version(), key)
}

pub(crate) fn object_path_at(version: &str, key: &Key) -> String {
    match key.kind.is_namespaced() {
        true => format!("{}/namespaces/{}/{}/{}", root(version), key.namespace, key.kind.plural(), key.name),
        false => format!("{}/{}", collection_path_at(version, key.kind), key.name),
    }
}
