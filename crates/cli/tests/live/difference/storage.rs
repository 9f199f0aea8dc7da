//! The claims of a scene's new pod, with the volumes, classes and drivers that they could get.

use serde_json::{Value, json};

use super::scene::Scene;

const STORAGE: &str = "storage.k8s.io/v1";

impl Scene {
    pub(super) fn add_volumes(&mut self) {
        let (class, driver) = (self.name.clone(), format!("{}.example.com", self.name));
        let is_dynamic = self.one_in(2);
        let mut fields = json!({"provisioner": if is_dynamic { &driver } else { "kubernetes.io/no-provisioner" }});
        let waits = !is_dynamic || !self.one_in(6);
        fields["volumeBindingMode"] = json!(if waits { "WaitForFirstConsumer" } else { "Immediate" });
        if self.one_in(3) {
            fields["allowedTopologies"] =
                json!([{"matchLabelExpressions": [{"key": self.zone_key(), "values": ["x"]}]}]);
        }
        self.add(STORAGE, "StorageClass", &class, fields);
        if is_dynamic && self.one_in(3) {
            self.add(STORAGE, "CSIDriver", &driver, json!({"spec": {"storageCapacity": true}}));
            let nodes = json!({"matchLabels": {self.zone_key(): self.pick(&["x", "y"])}});
            let fields = json!({"storageClassName": class, "nodeTopology": nodes, "capacity": self.pick(&["1Gi", "9Gi", "9Gi"])});
            self.add(STORAGE, "CSIStorageCapacity", &class, fields);
        }
        for node in self.nodes.clone() {
            if self.one_in(4) {
                let drivers = json!([{"name": driver, "nodeID": node, "allocatable": {"count": self.pick(&[1, 2])}}]);
                self.add(STORAGE, "CSINode", &node, json!({"spec": {"drivers": drivers}}));
            }
        }
        for at in 0..if waits && !is_dynamic { self.dice.u32(1..=4) } else { 0 } {
            self.add_volume(&format!("{class}-free{at}"), &class, "ReadWriteOnce");
        }
        let mounts = (0..self.pick(&[1, 1, 2]))
            .map(|at| json!({"name": format!("v{at}"), "persistentVolumeClaim": {"claimName": self.add_claim(at)}}));
        self.pod["spec"]["volumes"] = mounts.collect();
    }

    fn add(&mut self, version: &str, kind: &str, name: &str, mut fields: Value) {
        (fields["apiVersion"], fields["kind"], fields["metadata"]["name"]) = (json!(version), json!(kind), json!(name));
        self.objects.push(fields);
    }

    fn add_volume(&mut self, name: &str, class: &str, mode: &str) {
        let mut volume = json!({"spec": {
            "storageClassName": class,
            "accessModes": [mode],
            "capacity": {"storage": if class.is_empty() { "5Gi" } else { self.pick(&["1Gi", "5Gi", "5Gi"]) }},
            "csi": {"driver": format!("{}.example.com", self.name), "volumeHandle": name},
        }});
        let (key, value) = match self.dice.u32(..5) {
            0 | 1 => ("kubernetes.io/hostname".to_owned(), self.any_node()),
            2 | 3 => (self.zone_key(), self.pick(&["x", "y"]).to_owned()),
            _ => ("scene".to_owned(), self.name.clone()),
        };
        let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
        volume["spec"]["nodeAffinity"] = json!({"required": {"nodeSelectorTerms": [term]}});
        if class.is_empty() && self.one_in(3) {
            volume["metadata"]["labels"] = json!({"topology.kubernetes.io/zone": self.pick(&["x", "y", "x__y"])});
        }
        self.add("v1", "PersistentVolume", name, volume);
    }

    fn add_claim(&mut self, at: u32) -> String {
        let name = format!("{}-claim{at}", self.name);
        let mut spec = json!({"storageClassName": self.name, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "2Gi"}}});
        match self.dice.u32(..12) {
            0 => return name,
            1..=5 => {
                let mode = self.pick(&["ReadWriteOnce", "ReadWriteOnce", "ReadWriteOncePod"]);
                self.add_volume(&name, "", mode);
                (spec["storageClassName"], spec["volumeName"], spec["accessModes"]) =
                    (json!(""), json!(name), json!([mode]));
                if self.one_in(3) {
                    let mut user = self.any_pod(&format!("user{at}"));
                    user["spec"]["nodeName"] = json!(self.any_node());
                    user["spec"]["volumes"] = json!([{"name": "v", "persistentVolumeClaim": {"claimName": name}}]);
                    self.objects.push(user);
                }
            }
            _ => {}
        }
        let labels = json!({"for": self.pod["metadata"]["name"]});
        self.add("v1", "PersistentVolumeClaim", &name, json!({"metadata": {"labels": labels}, "spec": spec}));
        name
    }
}
