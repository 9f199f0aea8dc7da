//! A small blocking client for the Kubernetes API, in plain JSON.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::io::{BufRead, BufReader};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::{self, Response};
use ureq::tls::TlsConfig;
use ureq::{Agent, Body};

use crate::sync::{PATIENCE, lock, map_in_parallel, poll};

const JSON: &str = "application/json";
const CONNECTIONS: usize = 16;
/// How long `create` waits for a kind whose definition may have just been made.
const DEFINITION_DELAY: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, thiserror::Error)]
pub struct ApiError {
    /// The method and path.
    pub request: String,
    /// The HTTP status, or none if no whole reply came.
    pub status: Option<u16>,
    pub message: String,
}

impl Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "{} gave {status}: {}", self.request, self.message),
            None => write!(f, "{} failed: {}", self.request, self.message),
        }
    }
}

impl ApiError {
    fn new(method: &str, path: &str, status: Option<u16>, message: impl Display) -> Self {
        Self { request: format!("{method} {path}"), status, message: message.to_string() }
    }
}

#[derive(Clone)]
struct Resource {
    plural: String,
    namespaced: bool,
}

/// Paths are those of the REST API, such as `/api/v1/namespaces/default/pods/a`, and may carry a query.
#[derive(Clone)]
pub struct Api {
    pub(crate) agent: Agent,
    pub(crate) url: String,
    pub(crate) token: Option<String>,
    /// By the path of the API version, and the kind.
    resources: Arc<Mutex<HashMap<(String, String), Resource>>>,
}

impl Api {
    pub(crate) fn new(url: String, token: Option<String>, tls: TlsConfig) -> Self {
        let config = Agent::config_builder()
            .tls_config(tls)
            .proxy(None)
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(CONNECTIONS)
            .max_idle_connections_per_host(CONNECTIONS)
            .timeout_connect(Some(PATIENCE))
            .timeout_recv_response(Some(PATIENCE));
        Self { agent: config.build().new_agent(), url, token, resources: Arc::default() }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// A client for the same server that acts as someone else.
    pub fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.to_owned()), ..self.clone() }
    }

    pub fn get(&self, path: &str) -> Result<Value, ApiError> {
        self.call("GET", path, JSON, None)
    }

    /// The items of a collection.
    pub fn list(&self, path: &str) -> Result<Vec<Value>, ApiError> {
        Ok(take_items(&mut self.get(path)?))
    }

    /// Creates an object where its own kind and namespace say, and returns it as stored.
    pub fn create(&self, object: &Value) -> Result<Value, ApiError> {
        let path = self.collection_of(object)?;
        let attempt = || self.post(&path, object);
        // Discovery can list a new kind before it is served. Any other 404 is about a missing namespace.
        let too_early = |error: &ApiError| error.status == Some(404) && !error.message.starts_with("namespaces ");
        poll(DEFINITION_DELAY, || Some(attempt()).filter(|outcome| !outcome.as_ref().is_err_and(too_early)))
            .unwrap_or_else(attempt)
    }

    /// Creates objects concurrently, so in no particular order, and returns them in the order given.
    pub fn create_all(&self, objects: &[Value]) -> Result<Vec<Value>, ApiError> {
        map_in_parallel(objects, CONNECTIONS, |object| self.create(object)).into_iter().collect()
    }

    /// Creates CustomResourceDefinitions, and waits until discovery lists each of their served versions.
    pub fn define(&self, definitions: &[Value]) -> Result<(), ApiError> {
        for definition in self.create_all(definitions)? {
            let spec = &definition["spec"];
            for version in spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true)
            {
                let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
                self.collection_of(&json!({"apiVersion": api_version, "kind": spec["names"]["kind"]}))?;
            }
        }
        Ok(())
    }

    /// For subresources such as `binding` and `eviction`.
    pub fn post(&self, path: &str, body: &Value) -> Result<Value, ApiError> {
        self.call("POST", path, JSON, Some(body))
    }

    /// A JSON merge patch: a list replaces the whole list, and null removes a key.
    pub fn patch(&self, path: &str, patch: &Value) -> Result<Value, ApiError> {
        self.call("PATCH", path, "application/merge-patch+json", Some(patch))
    }

    /// Patches the status of the built-in object at `path`. Conditions merge by their type.
    pub fn patch_status(&self, path: &str, status: &Value) -> Result<Value, ApiError> {
        self.patch_strategically(&format!("{path}/status"), &json!({"status": status}))
    }

    pub(crate) fn patch_strategically(&self, path: &str, patch: &Value) -> Result<Value, ApiError> {
        self.call("PATCH", path, "application/strategic-merge-patch+json", Some(patch))
    }

    /// Deletes as kubectl does: gracefully, and with the object's dependents.
    pub fn delete(&self, path: &str) -> Result<Value, ApiError> {
        self.delete_with(path, &json!({"propagationPolicy": "Background"}))
    }

    pub fn delete_with(&self, path: &str, options: &Value) -> Result<Value, ApiError> {
        self.call("DELETE", path, JSON, Some(options))
    }

    /// The path of an object, from its kind, namespace and name.
    pub fn path_of(&self, object: &Value) -> Result<String, ApiError> {
        Ok(format!("{}/{}", self.collection_of(object)?, text(&object["metadata"]["name"])))
    }

    /// The events of a watch, one by one, until it ends or breaks. `path` includes `watch=true`.
    pub fn watch(&self, path: &str) -> Result<impl Iterator<Item = Value> + use<>, ApiError> {
        let lines = BufReader::new(self.send("GET", path, JSON, None)?.into_body().into_reader()).lines();
        Ok(lines.map_while(|line| serde_json::from_str(&line.ok()?).ok()))
    }

    fn collection_of(&self, object: &Value) -> Result<String, ApiError> {
        let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
        let root = if version == "v1" { "/api/v1".to_owned() } else { format!("/apis/{version}") };
        let unknown = || ApiError::new("GET", &root, Some(404), format!("the kind {kind:?} is not served"));
        let Resource { plural, namespaced } =
            poll(DEFINITION_DELAY, || self.discover(&root, kind).transpose()).unwrap_or_else(|| Err(unknown()))?;
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
        Ok(if namespaced { format!("{root}/namespaces/{namespace}/{plural}") } else { format!("{root}/{plural}") })
    }

    fn discover(&self, root: &str, kind: &str) -> Result<Option<Resource>, ApiError> {
        let key = (root.to_owned(), kind.to_owned());
        let mut known = lock(&self.resources);
        if !known.contains_key(&key) {
            let listing = match self.get(root) {
                Err(error) if matches!(error.status, Some(404 | 503)) => return Ok(None),
                outcome => outcome?,
            };
            let entries = listing["resources"].as_array().into_iter().flatten();
            for entry in entries.filter(|entry| !text(&entry["name"]).contains('/')) {
                let resource =
                    Resource { plural: text(&entry["name"]).into(), namespaced: entry["namespaced"] == true };
                known.insert((root.to_owned(), text(&entry["kind"]).into()), resource);
            }
        }
        Ok(known.get(&key).cloned())
    }

    /// A reply that is not JSON, such as that of `/readyz`, comes back as a string.
    fn call(&self, method: &str, path: &str, content_type: &str, body: Option<&Value>) -> Result<Value, ApiError> {
        let reply = self.send(method, path, content_type, body)?;
        read_json(reply).map_err(|error| ApiError::new(method, path, None, error))
    }

    fn send(&self, method: &str, path: &str, kind: &str, body: Option<&Value>) -> Result<Response<Body>, ApiError> {
        let mut request = http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let run = || match body {
            Some(body) => self.agent.run(request.header("Content-Type", kind).body(body.to_string())?),
            None => self.agent.run(request.body(())?),
        };
        let reply = run().map_err(|error| ApiError::new(method, path, None, error))?;
        let status = reply.status();
        if status.is_success() {
            return Ok(reply);
        }
        let refusal = read_json(reply).unwrap_or_default();
        let message = refusal["message"].as_str().unwrap_or(text(&refusal));
        Err(ApiError::new(method, path, Some(status.as_u16()), message))
    }
}

fn read_json(reply: Response<Body>) -> Result<Value, ureq::Error> {
    // The default limit is less than a list of a few thousand pods.
    let bytes = reply.into_body().into_with_config().limit(u64::MAX).read_to_vec()?;
    Ok(serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into()))
}

pub(crate) fn take_items(list: &mut Value) -> Vec<Value> {
    match list.get_mut("items").map(Value::take) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

/// The string, or an empty one for any other value.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
