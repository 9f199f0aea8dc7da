//! Coscheduling, Kueue's plain pods and YuniKorn.

use closeranks_lab::objects::REGION;
use serde_json::json;

use super::{definition, object, owned_by};
use crate::stage::{MARK, Stage};
use crate::workloads::{REQUIRED, job, pod, rack_job, urgent_job};

const COSCHEDULING: &str = "scheduling.x-k8s.io/v1alpha1";

#[test]
fn pods_that_are_counted_or_foretold_start_together() {
    let stage = Stage::new(&[("co", &[3]), ("kueue", &[2, 3]), ("spark", &[3])]);
    stage.cluster.api().define(&[definition(COSCHEDULING, "PodGroup")]).unwrap();
    let _scheduler = stage.scheduler().start().unwrap();

    a_job_in_a_pod_group_takes_its_minimum_and_is_still_suspended_as_a_whole(&stage);
    kueues_plain_pods_wait_for_their_count(&stage);
    a_spark_driver_starts_with_room_kept_for_its_executors(&stage);
    stage.assert_no_overcommit();
}

fn a_job_in_a_pod_group_takes_its_minimum_and_is_still_suspended_as_a_whole(stage: &Stage) {
    let mut elastic = job("co", 4, "co").build();
    elastic["spec"]["template"]["metadata"]["labels"] = json!({"scheduling.x-k8s.io/pod-group": "group"});
    stage.create(&elastic);
    stage.wait_until_told("co", 4, "waits for the PodGroup `group`");
    stage.create(&object(COSCHEDULING, "PodGroup", "group", json!({"minMember": 2, "scheduleTimeoutSeconds": 10})));
    stage.wait_until_bound("co", 3);

    stage.create(&urgent_job("urgent", 3, "co"));
    stage.wait_until_bound("urgent", 3);
    stage.cluster.wait_for("the Job to be resumed", || stage.job("co")["metadata"]["annotations"][MARK].is_null());
    stage.assert_resumed_without_blame("co");
    assert!(
        stage.proxy.requests().iter().any(|request| request.method == "PATCH" && request.path.ends_with("/jobs/co"))
    );
}

fn kueues_plain_pods_wait_for_their_count(stage: &Stage) {
    let member = |index: u32| {
        pod(&format!("plain-{}", 9 - index), 8, "kueue")
            .label("kueue.x-k8s.io/pod-group-name", "plain")
            .label("kueue.x-k8s.io/pod-group-pod-index", &index.to_string())
            .annotation("kueue.x-k8s.io/pod-group-total-count", "3")
            .annotation(REQUIRED, "rack")
            .build()
    };
    stage.create_all(&[member(0), member(2)]);
    stage.wait_until_told("plain", 2, "Only 2 of the 3 pods");
    stage.create(&member(1));
    stage.expect_in_rack("plain", 3, "kueue1");
    assert!(stage.nodes("plain").iter().rev().is_sorted(), "nodes follow the indexes, not the names");
}

fn a_spark_driver_starts_with_room_kept_for_its_executors(stage: &Stage) {
    let group = |name: &str, size: u32| {
        json!({
            "name": name, "minMember": size, "minResource": {"nvidia.com/gpu": "8"}, "nodeSelector": {REGION: "spark"},
            "tolerations": [{"operator": "Exists"}],
        })
    };
    let member = |name: &str, role: &str| {
        pod(name, 8, "spark")
            .label("spark-app-selector", "spark-1f0c")
            .label("spark-role", role)
            .annotation("yunikorn.apache.org/task-group-name", role)
    };
    let groups = json!([group("driver", 1), group("executor", 2)]).to_string();
    let driver =
        stage.create(&member("driver", "driver").annotation("yunikorn.apache.org/task-groups", &groups).build());
    stage.wait_until_bound("driver", 1);

    stage.create(&rack_job("rival", 1, "spark"));
    stage.wait_until_told("rival", 1, "room for");
    for at in 1..=2 {
        stage.create(&owned_by(&driver, member(&format!("executor-{at}"), "executor").build()));
        stage.wait_until_bound("executor", at);
    }
    assert_eq!(stage.ever_bound("rival"), [""; 0]);
}
