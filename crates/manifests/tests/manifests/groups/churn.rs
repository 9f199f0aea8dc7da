//! However groups, owners and pods have come and gone, the gangs are those that a fresh start would find.

use closeranks_manifests::Kind;
use closeranks_manifests::groups::GroupKind;
use serde_json::{Value, json};

use crate::stage::Stage;

struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % sides
    }

    fn pick(&mut self, names: &[&'static str]) -> &'static str {
        names[self.roll(names.len())]
    }

    /// A pod or a template that names one of KAI's groups, one of Kubernetes', or none.
    fn member(&mut self) -> Value {
        let mut member = json!({"metadata": {}, "spec": {"schedulerName": "closeranks", "containers": [{}]}});
        match self.roll(4) {
            0 => {}
            1 => member["spec"]["schedulingGroup"] = json!({"podGroupName": self.pick(&["u", "v"])}),
            _ => {
                member["metadata"]["annotations"] = json!({"pod-group-name": self.pick(&["g", "g", "h"])});
                member["metadata"]["labels"] = json!({"kai.scheduler/subgroup-name": self.pick(&["x", "y"])});
            }
        }
        member
    }

    fn object(&mut self) -> (Kind, &'static str, Value) {
        let parent = [None, Some("c"), Some("d")][self.roll(3)];
        let policy = json!({"gang": {"minCount": 1 + self.roll(2), "minGroupCount": 1}});
        let upstream = json!({"spec": {"schedulingPolicy": policy, "parentCompositePodGroupName": parent}});
        match self.roll(8) {
            0 => {
                let leaves = ["x", "y"].map(|name| json!({"name": name, "minMember": self.roll(3)}));
                let specs = [json!({"minMember": self.roll(4)}), json!({"minSubGroup": 1, "subGroups": leaves})];
                (Kind::Group(GroupKind::Kai), self.pick(&["g", "h"]), json!({"spec": specs[self.roll(2)]}))
            }
            1 => (Kind::Group(GroupKind::Upstream), self.pick(&["u", "v"]), upstream),
            2 => (Kind::Group(GroupKind::Composite), self.pick(&["c", "d"]), upstream),
            3 | 4 => {
                let spec = json!({"parallelism": 2, "suspend": self.roll(5) == 0, "template": self.member()});
                (Kind::Job, self.pick(&["j", "k"]), json!({"spec": spec}))
            }
            _ => {
                let (name, mut pod) = (self.pick(&["j-0", "j-1", "k-0", "k-1", "p", "q"]), self.member());
                if let Some((job, _)) = name.split_once('-') {
                    pod["metadata"]["ownerReferences"] =
                        json!([{"apiVersion": "batch/v1", "kind": "Job", "name": job, "uid": job}]);
                }
                pod["status"]["phase"] = json!(self.pick(&["Pending", "Pending", "Pending", "Failed"]));
                (Kind::Pod, name, pod)
            }
        }
    }
}

fn gangs(stage: &Stage) -> Vec<String> {
    let describe = |gang: &closeranks_engine::Gang| {
        let roster = stage.index.roster(&gang.id).expect("the gang exists");
        let seats = gang
            .members
            .iter()
            .enumerate()
            .map(|(rank, member)| (&member.role, roster.pod_of(rank).map(|pod| &pod.key.name)));
        format!("{}: {:?} {:?}", gang.id, Vec::from_iter(seats), gang.blocked)
    };
    let mut all: Vec<_> = stage.index.world().gangs().map(describe).collect();
    all.sort();
    all
}

#[test]
fn the_gangs_do_not_depend_on_the_past() {
    for seed in 0..400 {
        let (mut dice, mut stage) = (Dice(seed), Stage::of(0));
        for _ in 0..40 {
            let (kind, name, mut object) = dice.object();
            (object["metadata"]["name"], object["metadata"]["uid"]) = (json!(name), json!(name));
            if dice.roll(5) == 0 {
                stage.delete(kind, name)
            } else {
                stage.put(kind, object)
            }
            if dice.roll(2) == 0 {
                stage.settle();
            }
        }
        stage.settle();
        let before = gangs(&stage);
        stage.restart();
        assert_eq!(before, gangs(&stage), "seed {seed}");
    }
}
