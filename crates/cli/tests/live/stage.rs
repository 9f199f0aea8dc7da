//! A cluster that is ready for the scheduler, and what the tests ask about it.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use closeranks_lab::objects::{self, Rack, rack_of};
use closeranks_lab::{Cluster, Phase, Pod, Proxy, Request, Scheduler, SchedulerBuilder, install_crds};
use serde_json::{Value, json};

use crate::workloads::{URGENT, pod};

pub const BINARY: &str = env!("CARGO_BIN_EXE_closeranks");
/// The name of both the ServiceAccount and its namespace.
pub const ACCOUNT: &str = "closeranks";

pub const MARK: &str = "closeranks.dev/suspended";

/// A region's name and the number of nodes in each of its racks. The racks of `east` are `east0`, `east1` and so on.
pub type Region<'a> = (&'a str, &'a [u32]);

pub struct Stage {
    pub proxy: Proxy,
    pub cluster: Cluster,
    markers: AtomicU32,
}

impl Stage {
    /// With closeranks' definitions and the Topology `default`.
    pub fn new(regions: &[Region]) -> Self {
        let stage = Self::without_definitions(regions);
        install_crds(&stage.cluster, BINARY).expect("the definitions are valid");
        stage.create(&objects::topology("default"));
        stage
    }

    /// With the chart's account, roles and FlowSchemas. `installing` checks that the manifest is the chart's.
    pub fn without_definitions(regions: &[Region]) -> Self {
        let cluster = Cluster::start().expect("the cluster starts");
        for object in objects_in("deploy/closeranks.yaml").iter().filter(|object| gives_access(object)) {
            cluster.api().create(object).expect("the chart's objects are valid");
        }
        Self::on(cluster, regions)
    }

    /// On a cluster that has the account already.
    pub fn on(cluster: Cluster, regions: &[Region]) -> Self {
        let stage = Stage { proxy: proxy_for_the_account(&cluster), cluster, markers: AtomicU32::new(0) };
        stage.create(&objects::priority_class(URGENT, 100));
        for &(region, racks) in regions {
            for (index, &nodes) in racks.iter().enumerate() {
                stage.create_all(&Rack::new(&format!("{region}{index}"), nodes).region(region).nodes());
            }
        }
        stage
    }

    /// A scheduler that goes through the proxy.
    pub fn scheduler(&self) -> SchedulerBuilder {
        Scheduler::builder(&self.cluster, BINARY)
            .kubeconfig(self.proxy.kubeconfig())
            .args(["--lease-namespace", ACCOUNT])
    }

    pub fn create(&self, object: &Value) -> Value {
        self.cluster.api().create(object).expect("the object is valid")
    }

    pub fn create_all(&self, objects: &[Value]) {
        self.cluster.api().create_all(objects).expect("the objects are valid");
    }

    pub fn job(&self, name: &str) -> Value {
        self.cluster.api().get(&format!("/apis/batch/v1/namespaces/default/jobs/{name}")).expect("the Job exists")
    }

    pub fn cordon(&self, node: &str) {
        let patch = json!({"spec": {"unschedulable": true}});
        self.cluster.api().patch(&format!("/api/v1/nodes/{node}"), &patch).expect("the node exists");
    }

    /// Removes a pod at once, as if its kubelet had stopped it.
    pub fn remove_pod(&self, name: &str) {
        let path = format!("/api/v1/namespaces/default/pods/{name}");
        self.cluster.api().delete_with(&path, &json!({"gracePeriodSeconds": 0})).expect("the pod exists");
    }

    /// Returns once the scheduler has planned with every change to nodes and pods so far.
    ///
    /// A watch keeps its order, so a new pod that is bound to a new node shows that both watches have come this far.
    pub fn sync(&self) {
        let name = format!("marker{}", self.markers.fetch_add(1, Ordering::Relaxed));
        self.create_all(&Rack::new(&name, 1).region(&name).gpus(0).nodes());
        self.create(&pod(&name, 0, &name).build());
        self.wait_until_bound(&name, 1);
        self.cluster.pods().catch_up();
    }

    /// The live pods called `name` or `name-…`, by name.
    pub fn pods(&self, name: &str) -> Vec<Arc<Pod>> {
        self.cluster.pods().matching(|pod| belongs(&pod.name, name) && !pod.is_finished() && !pod.terminating)
    }

    /// The nodes of those of them that are bound.
    pub fn nodes(&self, name: &str) -> Vec<String> {
        self.pods(name).iter().filter_map(|pod| pod.node.clone()).collect()
    }

    /// The node of every bind that such a pod ever had, even one that is gone.
    pub fn ever_bound(&self, name: &str) -> Vec<String> {
        self.cluster.pods().catch_up();
        let binds = self.cluster.pods().binds().into_iter().filter(|bind| belongs(&bind.pod.name, name));
        binds.filter_map(|bind| bind.pod.node.clone()).collect()
    }

    /// The binds and dry runs of such pods that have reached the proxy.
    pub fn bind_requests(&self, name: &str) -> Vec<Request> {
        self.proxy.requests().into_iter().filter(|request| binds(request, name)).collect()
    }

    #[track_caller]
    pub fn wait_until_bound(&self, name: &str, count: usize) -> Vec<String> {
        let what = format!("{count} pods of {name} to be bound");
        self.cluster.wait_for_some(&what, || Some(self.nodes(name)).filter(|nodes| nodes.len() == count))
    }

    /// Creates a Job, and returns its pods by index once they all run.
    #[track_caller]
    pub fn run(&self, job: &Value) -> Vec<Arc<Pod>> {
        let name = job["metadata"]["name"].as_str().expect("a Job has a name");
        self.create(job);
        self.cluster.wait_for_some(&format!("the pods of {name} to run"), || {
            let pods = self.cluster.pods().of_job(name);
            let all_run = pods.iter().all(|pod| pod.phase == Phase::Running);
            (all_run && job["spec"]["parallelism"] == pods.len()).then_some(pods)
        })
    }

    /// Deletes a Job and its pods.
    pub fn delete_job(&self, name: &str) {
        self.cluster.api().delete(&format!("/apis/batch/v1/namespaces/default/jobs/{name}")).expect("the Job exists");
    }

    pub fn reservations(&self) -> Vec<Value> {
        self.cluster.api().list("/apis/closeranks.dev/v1alpha1/reservations").expect("the kind is served")
    }

    /// These pods as they are now, or `None` for one that is gone.
    pub fn again(&self, pods: &[Arc<Pod>]) -> Vec<Option<Arc<Pod>>> {
        pods.iter().map(|pod| self.cluster.pods().matching(|other| other.uid == pod.uid).pop()).collect()
    }

    #[track_caller]
    pub fn wait_until_terminating(&self, pods: &[Arc<Pod>]) -> Vec<Arc<Pod>> {
        self.cluster.wait_for_some("the victims to be terminating", || {
            self.again(pods).into_iter().map(|pod| pod.filter(|pod| pod.terminating)).collect()
        })
    }

    /// Asserts, once the scheduler has seen everything so far, that it has done nothing to these pods.
    #[track_caller]
    pub fn assert_untouched(&self, pods: &[Arc<Pod>]) {
        self.sync();
        for (before, now) in pods.iter().zip(self.again(pods)) {
            let is_whole = |pod: &Arc<Pod>| !pod.terminating && pod.condition("DisruptionTarget").is_none();
            assert!(now.as_ref().is_some_and(is_whole), "{before} is now {now:?}");
        }
    }

    #[track_caller]
    pub fn assert_resumed_without_blame(&self, name: &str) {
        let job = self.job(name);
        assert_eq!(job["spec"]["suspend"], false);
        assert_eq!(job["metadata"]["annotations"][MARK], Value::Null);
        assert_eq!(job["status"]["failed"], Value::Null, "{}", job["status"]);
    }

    /// Waits until `count` pods are bound, and asserts that all are in `rack`.
    #[track_caller]
    pub fn expect_in_rack(&self, name: &str, count: usize, rack: &str) {
        let nodes = self.wait_until_bound(name, count);
        assert_eq!(racks(&nodes), [rack], "{name} is on {nodes:?}");
    }

    /// Waits until `count` pods wait with `words` in their message, and returns their condition.
    #[track_caller]
    pub fn wait_until_told(&self, name: &str, count: usize, words: &str) -> Value {
        self.cluster.wait_for_some(&format!("{count} pods of {name} to be told {words:?}"), || {
            let mut told = self.pods(name);
            told.retain(|pod| pod.why_waiting().is_some_and(|why| why.contains(words)));
            told.first().filter(|_| told.len() == count)?.condition("PodScheduled").cloned()
        })
    }

    /// Waits for an event about the object of that name.
    #[track_caller]
    pub fn wait_for_event(&self, name: &str, reason: &str) -> Value {
        let path = format!("/api/v1/events?fieldSelector=involvedObject.name%3D{name},reason%3D{reason}");
        self.cluster
            .wait_for_some(&format!("a {reason} event on {name}"), || self.cluster.api().list(&path).ok()?.pop())
    }

    #[track_caller]
    pub fn assert_no_overcommit(&self) {
        self.cluster.pods().catch_up();
        assert_eq!(self.cluster.pods().overcommits(), []);
    }
}

pub fn proxy_for_the_account(cluster: &Cluster) -> Proxy {
    let token = cluster.token_for(ACCOUNT, ACCOUNT).expect("the account exists");
    Proxy::start_with_token(cluster, &token).expect("the proxy starts")
}

pub fn project_file(path: &str) -> String {
    format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR"))
}

pub fn objects_in(path: &str) -> Vec<Value> {
    parse_objects(&fs::read_to_string(project_file(path)).expect("the file exists"))
}

pub fn parse_objects(yaml: &str) -> Vec<Value> {
    let mut objects = Vec::new();
    let read = closeranks_documents::read_str("manifest", yaml, &mut |document| {
        document.parse(&mut Vec::new()).map(|object| objects.push(object))
    });
    read.expect("the manifest is YAML");
    objects
}

fn gives_access(object: &Value) -> bool {
    ["Namespace", "ServiceAccount", "FlowSchema"].iter().any(|kind| object["kind"] == *kind)
        || object["apiVersion"] == "rbac.authorization.k8s.io/v1"
}

/// Each once, in order.
pub fn racks(nodes: &[String]) -> Vec<&str> {
    nodes.iter().map(|node| rack_of(node)).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Whether this is a bind, or its dry run, of a pod called `name` or `name-…`.
pub fn binds(request: &Request, name: &str) -> bool {
    request.binds().is_some_and(|pod| belongs(pod, name))
}

pub fn is_dry_run(request: &Request) -> bool {
    request.query.contains("dryRun=All")
}

pub fn target(bind: &Request) -> String {
    bind.json()["target"]["name"].as_str().expect("a bind names a node").to_owned()
}

fn belongs(pod: &str, name: &str) -> bool {
    pod.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}
