use closeranks_manifests::workloads::SiteKinds;

use super::{IN_A_RACK, owner, small, whole};
use crate::support::{assert_has, plan, racks};

const RUN: &str = "\
apiVersion: closeranks.dev/v1alpha1
kind: WorkloadKind
spec:
  group: example.com
  version: v1
  kind: Rollout2
  plural: rollout2s
  roles:
    - {name: learner, template: /spec/learner}
    - {each: /spec/actors, replicas: /count, template: /pod}
  minimum: /spec/least
  suspend: /spec/paused
  finished: {at: /status/phase, values: [Done]}
  pods: {roleLabel: example.com/role, indexLabel: example.com/index}
";

#[test]
fn a_described_kind_is_planned_like_any_other() {
    SiteKinds::read_str("kinds", RUN).expect("the description is valid").install();
    let saved = serde_json::json!(SiteKinds::installed()).to_string();
    SiteKinds::read_str("snapshot", &saved).expect("a snapshot's copy is valid too");
    let run = |more: &str, count: &str| {
        let spec = format!("{more} learner: {}, actors: [{{name: fast, count: {count}, pod: {}}}]", small(), whole(""));
        [owner("example.com/v1", "Rollout2", IN_A_RACK, &spec)]
    };
    let planned = plan(&racks(&[1, 2]), &run("", "2"));
    assert_eq!(
        (planned.seats("j").as_str(), planned.racks("j").as_str()),
        ("Rollout2: learner 0, fast 0, fast 1", "bbb")
    );
    assert_eq!(plan(&racks(&[1]), &run("", "2")).racks("j"), "---");
    assert_eq!(plan(&racks(&[1]), &run("least: 2,", "2")).racks("j"), "aa-");
    assert_has(&plan(&racks(&[2]), &run("paused: true,", "2")).why("j"), "suspended");
    assert_has(&plan(&racks(&[2]), &run("", "-1")).why("j"), "It has -1 at /count");
    assert_has(&plan(&racks(&[2]), &[owner("example.com/v1", "Rollout2", "", "")]).why("j"), "no pod template");
}

#[test]
fn a_mistake_in_a_description_has_its_position() {
    for (right, wrong, complaint) in [
        ("v1alpha1", "v2", "kinds:1:1: only a WorkloadKind of closeranks.dev/v1alpha1"),
        ("kind: Rollout2", "kind: Job", "kinds:6:3: there is a kind called Job already"),
        ("/spec/least", "spec.least", "kinds:11:12: spec.minimum: `spec.least` is not a JSON pointer"),
        ("suspend:", "suspnd:", "kinds:12:"),
        ("name: learner, ", "", "kinds:9:7: a role has either a `name` or `each`"),
        ("roleLabel: example.com/role, ", "", "kinds:14:3: with several roles, pods.roleLabel"),
        ("plural: rollout2s", "plural: ../x", "kinds:7:3: the plural"),
    ] {
        let error = SiteKinds::read_str("kinds", &RUN.replace(right, wrong)).err().expect("it is refused");
        assert_has(&error.to_string(), complaint);
    }
}
