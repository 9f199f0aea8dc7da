//! A few nodes, the pods on them, and one new pod. Each scene has labels of its own, so many share one cluster.

use fastrand::Rng;
use serde_json::{Value, json};

pub const OTHER_NAMESPACE: &str = "other";
const HOST: &str = "kubernetes.io/hostname";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub struct Scene {
    pub objects: Vec<Value>,
    pub pod: Value,
    pub(super) name: String,
    pub(super) nodes: Vec<String>,
    pub(super) dice: Rng,
}

impl Scene {
    pub fn new(seed: u64) -> Scene {
        let (name, dice) = (format!("s{seed}"), Rng::with_seed(seed));
        let mut scene = Scene { objects: Vec::new(), pod: Value::Null, name, nodes: Vec::new(), dice };
        (0..scene.dice.usize(1..=3)).for_each(|at| scene.add_node(at));
        (0..scene.dice.usize(0..=4)).for_each(|at| scene.add_resident(at));
        scene.pod = scene.new_pod();
        if scene.one_in(3) {
            scene.add_volumes();
        }
        scene
    }

    pub(super) fn one_in(&mut self, chances: u32) -> bool {
        self.dice.u32(..chances) == 0
    }

    pub(super) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.dice.usize(..choices.len())].clone()
    }

    pub(super) fn zone_key(&self) -> String {
        format!("{}.example.com/zone", self.name)
    }

    pub(super) fn any_node(&mut self) -> String {
        self.pick(&self.nodes.clone())
    }

    fn key(&mut self) -> String {
        self.pick(&[self.zone_key(), self.zone_key(), HOST.to_owned()])
    }

    fn app(&mut self) -> String {
        format!("{}-{}", self.name.clone(), self.pick(&["a", "a", "b"]))
    }

    fn add_node(&mut self, at: usize) {
        let name = format!("{}-n{at}", self.name);
        let mut labels = json!({HOST: name, "scene": self.name, "size": self.pick(&["1", "5"])});
        if !self.one_in(6) {
            labels[self.zone_key()] = json!(self.pick(&["x", "y"]));
        }
        if self.one_in(2) {
            labels["topology.kubernetes.io/zone"] = json!(self.pick(&["x", "y"]));
        }
        let taint =
            json!({"key": "t", "value": "v", "effect": self.pick(&["NoSchedule", "NoExecute", "PreferNoSchedule"])});
        let spec = json!({"taints": Vec::from_iter(self.one_in(6).then_some(taint)), "unschedulable": self.one_in(15)});
        let size =
            json!({"cpu": "4", "memory": "8Gi", "pods": self.pick(&["2", "9", "9", "9"]), "nvidia.com/gpu": "2"});
        let status =
            json!({"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]});
        let metadata = json!({"name": name, "labels": labels});
        self.objects
            .push(json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec, "status": status}));
        self.nodes.push(name);
    }

    pub(super) fn any_pod(&mut self, name: &str) -> Value {
        let resources = json!({"requests": {"cpu": self.pick(&["100m", "1", "1500m"])}, "limits": {"nvidia.com/gpu": self.pick(&[0, 0, 1])}});
        let mut container = json!({"name": "main", "image": "none", "resources": resources});
        if self.one_in(3) {
            let (protocol, address) =
                (self.pick(&["TCP", "TCP", "UDP"]), self.pick(&["", "0.0.0.0", "10.0.0.1", "10.0.0.2"]));
            container["ports"] =
                json!([{"containerPort": 80, "hostPort": 80, "protocol": protocol, "hostIP": address}]);
        }
        let labels = json!({"app": self.app(), "scene": self.name, "version": self.pick(&["1", "2"])});
        let metadata = json!({"name": format!("{}-{name}", self.name), "namespace": "default", "labels": labels});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}})
    }

    fn add_resident(&mut self, at: usize) {
        let mut pod = self.any_pod(&format!("old{at}"));
        pod["metadata"]["namespace"] = json!(self.pick(&["default", "default", "default", OTHER_NAMESPACE]));
        pod["spec"]["nodeName"] = json!(self.any_node());
        if self.one_in(5) {
            pod["spec"]["affinity"] = json!({"podAntiAffinity": {REQUIRED: [self.term()]}});
        }
        self.objects.push(pod);
    }

    fn selector(&mut self) -> Value {
        let (app, scene) = (self.app(), json!({"scene": self.name}));
        match self.dice.u32(..8) {
            0 => {
                json!({"matchLabels": scene, "matchExpressions": [{"key": "app", "operator": "NotIn", "values": [app]}]})
            }
            1 => json!({"matchExpressions": [{"key": "app", "operator": "In", "values": [app, self.app()]}]}),
            2 => json!({"matchLabels": scene}),
            _ => json!({"matchLabels": {"app": app}}),
        }
    }

    fn term(&mut self) -> Value {
        let mut term = json!({"topologyKey": self.key(), "labelSelector": self.selector()});
        match self.dice.u32(..12) {
            0 => term["namespaces"] = json!([OTHER_NAMESPACE]),
            1 => term["namespaceSelector"] = json!({}),
            2 => term["namespaceSelector"] = json!({"matchLabels": {"tier": "infra"}}),
            3 => term["matchLabelKeys"] = json!(["version"]),
            4 => term["mismatchLabelKeys"] = json!(["version"]),
            5 => term["labelSelector"] = Value::Null,
            _ => {}
        }
        term
    }

    fn spread(&mut self, key: String) -> Value {
        let mode = self.pick(&["DoNotSchedule", "DoNotSchedule", "DoNotSchedule", "ScheduleAnyway"]);
        let mut spread = json!({"topologyKey": key, "maxSkew": self.pick(&[1, 1, 2]), "whenUnsatisfiable": mode});
        spread["labelSelector"] = self.selector();
        match self.dice.u32(..8) {
            0 if mode == "DoNotSchedule" => spread["minDomains"] = json!(3),
            1 | 2 => spread["nodeAffinityPolicy"] = json!("Ignore"),
            3 => spread["nodeTaintsPolicy"] = json!("Honor"),
            4 => spread["matchLabelKeys"] = json!(["version"]),
            5 if key != HOST => (spread["labelSelector"], spread["nodeAffinityPolicy"]) = (json!({}), json!("Ignore")),
            _ => {}
        }
        spread
    }

    fn new_pod(&mut self) -> Value {
        let mut pod = self.any_pod("new");
        let spec = &mut pod["spec"];
        spec["nodeSelector"] = json!({"scene": self.name});
        // With one node to choose from, the two must agree on that very node.
        let test = match self.dice.u32(..6) {
            0..=2 => Some(json!({"key": HOST, "operator": "In", "values": [self.any_node()]})),
            3 => Some(json!({"key": "size", "operator": self.pick(&["Gt", "Lt"]), "values": ["3"]})),
            _ => None,
        };
        if let Some(test) = test {
            spec["affinity"]["nodeAffinity"][REQUIRED] = json!({"nodeSelectorTerms": [{"matchExpressions": [test]}]});
        }
        for kind in ["podAffinity", "podAntiAffinity"] {
            if self.one_in(5) {
                spec["affinity"][kind][REQUIRED] = (0..self.dice.u32(1..=2)).map(|_| self.term()).collect();
            }
        }
        if self.one_in(3) {
            let keys =
                self.pick(&[vec![self.zone_key()], vec![HOST.to_owned()], vec![self.zone_key(), HOST.to_owned()]]);
            spec["topologySpreadConstraints"] = keys.into_iter().map(|key| self.spread(key)).collect();
        }
        if self.one_in(2) {
            spec["tolerations"] = json!([{"key": "t", "operator": "Exists", "effect": self.pick(&["", "NoSchedule"])}]);
        }
        if self.one_in(40) {
            spec["schedulingGates"] = json!([{"name": "example.com/gate"}]);
        }
        pod
    }
}
