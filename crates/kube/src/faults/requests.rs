//! What the API server does with each request that the driver makes. Any other is a panic, so that none goes untested.

use http::Method;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::network::Request;
use super::objects::{JOB_TRACKING, Life, SUSPENDED};

const GROUPS: &str = r#"{"groups":[{"versions":[{"groupVersion":"closeranks.dev/v1alpha1"}]}]}"#;
const SERVED: [&str; 7] = [
    "/api/v1/",
    "/apis/apps/",
    "/apis/batch/",
    "/apis/policy/",
    "/apis/storage.",
    "/apis/closeranks.",
    "/apis/coordination.",
];

/// A write that the checks judge.
#[derive(Clone, Copy, Debug)]
pub enum Deed {
    Bind { pod: usize, node: usize },
    Evict { pod: usize },
    Suspend { job: usize },
}

/// The body, or the status of a failure.
pub type Outcome = Result<String, u16>;

impl Cluster {
    /// `witness` sees each deed just before it takes effect.
    pub fn serve(&mut self, request: &Request, witness: impl FnOnce(&Cluster, Deed)) -> Outcome {
        let (kind, name, part) = request.target();
        if request.method == Method::GET {
            return self.read(request);
        } else if kind == "events" {
            return Ok(String::new());
        }
        let body: Value = serde_json::from_slice(&request.body).expect("a write is JSON");
        let is_dry = request.parameter("dryRun").is_some() || body["dryRun"].is_array();
        let find_pod = || self.pods.iter().position(|pod| pod.name == name).ok_or(404_u16);
        match (request.method.as_str(), kind, part) {
            ("POST", "pods", "binding") => self.bind(find_pod()?, &body, is_dry, witness)?,
            ("POST", "pods", "eviction") | ("DELETE", "pods", "") => self.evict(find_pod()?, is_dry, witness),
            ("PATCH", "pods", "status") => self.patch_pod(find_pod()?, &body)?,
            ("PATCH", "jobs", "") => self.patch_job(name, &body, witness)?,
            ("PATCH", "reservations", "") => self.keep("reservations", body),
            ("DELETE", "reservations", "") => self.store.remove("reservations", name).then_some(()).ok_or(404_u16)?,
            ("PATCH", "topologies", "status") => {}
            ("POST" | "PUT", "leases", "") => self.update_lease(body)?,
            _ => panic!("the model lacks {} {}", request.method, request.uri),
        }
        Ok(String::new())
    }

    fn read(&self, request: &Request) -> Outcome {
        let ((kind, name, _), path) = (request.target(), request.uri.path());
        if path == "/apis" {
            return Ok(GROUPS.into());
        } else if kind != "priorityclasses" && !SERVED.iter().any(|root| path.starts_with(root)) {
            return Err(404);
        } else if !name.is_empty() {
            return self.store.get(kind, name).map(String::from).ok_or(404);
        }
        Ok(match request.parameter("fieldSelector").map(|selector| selector.split_once("%3D")) {
            None => self.store.list(self.store.all(kind)),
            Some(Some(("metadata.name", name))) => self.store.list(self.store.get(kind, name)),
            Some(Some(("spec.schedulerName", _))) => {
                let own = self.pods.iter().filter(|pod| pod.job.is_some());
                self.store.list(own.filter_map(|pod| self.store.get(kind, &pod.name)))
            }
            Some(_) => panic!("the model lacks the selector of {}", request.uri),
        })
    }

    /// As in Kubernetes, the node need neither exist nor have room.
    fn bind(&mut self, at: usize, body: &Value, is_dry: bool, witness: impl FnOnce(&Cluster, Deed)) -> Result<(), u16> {
        let node = self.nodes.iter().position(|node| body["target"]["name"] == node.name).expect("a node is named");
        if self.pods[at].node.is_some() || self.pods[at].deleted.is_some() {
            return Err(409);
        } else if !is_dry {
            witness(self, Deed::Bind { pod: at, node });
            let pod = &mut self.pods[at];
            (pod.node, pod.nominated) = (Some(node), Value::Null);
            pod.affirm("PodScheduled", self.now);
            self.save_pod(at);
        }
        Ok(())
    }

    fn evict(&mut self, at: usize, is_dry: bool, witness: impl FnOnce(&Cluster, Deed)) {
        if !is_dry && self.pods[at].deleted.is_none() {
            witness(self, Deed::Evict { pod: at });
            self.pods[at].deleted = Some(self.now);
            self.pods[at].affirm("DisruptionTarget", self.now);
            self.save_pod(at);
        }
    }

    fn patch_pod(&mut self, at: usize, patch: &Value) -> Result<(), u16> {
        let (pod, metadata) = (&mut self.pods[at], &patch["metadata"]);
        require_version(metadata, pod.version)?;
        if metadata["finalizers"][0] == JOB_TRACKING {
            if pod.deleted.is_some() && !pod.is_tracked {
                return Err(422);
            }
            pod.is_tracked = true;
        }
        pod.is_tracked &= metadata["$deleteFromPrimitiveList/finalizers"][0] != JOB_TRACKING;
        for condition in patch["status"]["conditions"].as_array().into_iter().flatten() {
            pod.set_condition(condition["type"].as_str().expect("a condition has a type"), condition.to_string());
        }
        if let Some(node) = patch["status"].get("nominatedNodeName") {
            pod.nominated = node.clone();
        }
        self.save_pod(at);
        Ok(())
    }

    fn patch_job(&mut self, name: &str, patch: &Value, witness: impl FnOnce(&Cluster, Deed)) -> Result<(), u16> {
        let at = self.jobs.iter().position(|job| job.name == name && job.life != Life::Deleted).ok_or(404_u16)?;
        let (job, metadata) = (&self.jobs[at], &patch["metadata"]);
        require_version(metadata, job.version)?;
        let is_suspended = patch["spec"]["suspend"].as_bool().unwrap_or(job.is_suspended);
        let is_marked = metadata["annotations"].get(SUSPENDED).map_or(job.is_marked, Value::is_string);
        if is_suspended && !job.is_suspended {
            witness(self, Deed::Suspend { job: at });
        }
        if (is_suspended, is_marked) != (job.is_suspended, job.is_marked) {
            (self.jobs[at].is_suspended, self.jobs[at].is_marked) = (is_suspended, is_marked);
            self.save_job(at);
        }
        Ok(())
    }

    fn update_lease(&mut self, lease: Value) -> Result<(), u16> {
        let last = self.store.history("leases").last().map(|(version, _)| version.to_string());
        if lease["metadata"]["resourceVersion"].as_str() != last.as_deref() {
            return Err(409);
        }
        self.keep("leases", lease);
        Ok(())
    }

    fn keep(&mut self, kind: &'static str, mut object: Value) {
        let name = object["metadata"]["name"].as_str().expect("an object has a name").to_owned();
        self.store.put(kind, &name, |version| {
            object["metadata"]["resourceVersion"] = json!(version.to_string());
            object.to_string()
        });
    }
}

fn require_version(metadata: &Value, version: u64) -> Result<(), u16> {
    if metadata["resourceVersion"].as_str().is_some_and(|named| named != version.to_string()) {
        Err(409)
    } else {
        Ok(())
    }
}
