//! Gangs get their devices, and give them back.

use closeranks_lab::objects::{self, REGION};
use closeranks_lab::{Action, Gate, Phase};
use serde_json::json;

use super::cluster::*;
use crate::stage::{Stage, binds, racks};
use crate::workloads::URGENT;

#[test]
fn claims_are_allocated_before_any_pod_is_bound() {
    let stage = stage();
    for (region, name, nodes) in
        [("domain", "small", 2), ("domain", "large", 3), ("gpus", "server", 1), ("busy", "busy", 2)]
    {
        add_rack(&stage, region, name, nodes);
    }
    let _scheduler = stage.scheduler().start().unwrap();
    a_compute_domain_starts_in_one_clique(&stage);
    gpus_follow_selectors_and_constraints(&stage);
    preemption_waits_for_the_victims_channel(&stage);
}

fn a_compute_domain_starts_in_one_clique(stage: &Stage) {
    let gate = Gate::new();
    stage.proxy.set_fault(1, Action::Hold(gate.clone()), |request| writes_status(request, "train"));
    stage.create(&job("train", 3, "domain", &["channel"]).build());
    stage.cluster.wait_for("all claims but one to be allocated", || allocated(stage, "train") == 2);
    stage.sync();
    assert!(!stage.proxy.requests().iter().any(|request| binds(request, "train")));
    gate.release();

    assert_eq!(racks(&stage.wait_until_bound("train", 3)), ["large"]);
    stage.cluster.wait_for("the pods to run", || stage.pods("train").iter().all(|pod| pod.phase == Phase::Running));
    stage.pods("train").iter().for_each(|pod| assert_eq!(devices_of(stage, pod), ["channel-0"]));
    for claim in claims(stage, "train") {
        let config = &claim["status"]["allocation"]["devices"]["config"][0];
        assert_eq!(
            (&config["source"], &config["opaque"]["parameters"]["domainID"]),
            (&json!("FromClaim"), &json!("d1"))
        );
        assert_eq!(claim["metadata"]["finalizers"], json!(["resource.kubernetes.io/delete-protection"]));
    }
    stage.create(&job("next", 3, "domain", &["channel"]).build());
    stage.wait_until_told("next", 3, "compute-domain-default-channel.nvidia.com");
    stage.delete_job("train");
    assert_eq!(racks(&stage.wait_until_bound("next", 3)), ["large"]);
}

fn gpus_follow_selectors_and_constraints(stage: &Stage) {
    let request = |count: u32, test: &str| {
        let expression = format!("cel.bind(gpu, device.attributes['{GPUS}'], {test})");
        let exactly =
            json!({"deviceClassName": GPUS, "count": count, "selectors": [{"cel": {"expression": expression}}]});
        json!([{"name": "gpus", "exactly": exactly}])
    };
    let large = "device.capacity['gpu.nvidia.com'].memory.isGreaterThan(quantity('100Gi'))";
    stage.create_all(&[
        object("ResourceClaim", "second", json!({"devices": {"requests": request(1, "gpu.index == 1")}})),
        template(
            "pair",
            json!({"requests": request(2, large), "constraints": [{"matchAttribute": "gpu.nvidia.com/partition2"}]}),
        ),
        template("faulty", json!({"requests": request(1, "gpu.colour == 'green'")})),
    ]);
    let sharing = objects::job("sharing", 2, 0).pod_field("nodeSelector", json!({REGION: "gpus"}));
    let sharing = sharing.pod_field("resourceClaims", json!([{"name": "gpu", "resourceClaimName": "second"}]));
    stage.run(&sharing.build()).iter().for_each(|pod| assert_eq!(devices_of(stage, pod), ["gpu-1"]));
    let paired = stage.run(&job("paired", 1, "gpus", &["pair"]).build());
    assert_eq!(devices_of(stage, &paired[0]), ["gpu-2", "gpu-3"]);
    stage.create(&job("faulty", 1, "gpus", &["faulty"]).build());
    stage.wait_until_told("faulty", 1, "no such key: colour");
    stage.delete_job("sharing");
    stage.cluster.wait_for("the shared claim to be deallocated", || allocated(stage, "second") == 0);
}

fn preemption_waits_for_the_victims_channel(stage: &Stage) {
    let running = ["low1", "low2"].map(|name| {
        stage.create(&claiming(objects::pod(name, 0), "busy", &["channel"]).build());
        stage.wait_until_bound(name, 1);
        stage.pods(name).remove(0)
    });
    stage.create(&job("urgent", 1, "busy", &["channel"]).pod_field("priorityClassName", URGENT).build());
    let node = stage.wait_until_bound("urgent", 1).remove(0);
    let spared: Vec<_> = running.into_iter().filter(|pod| pod.node.as_ref() != Some(&node)).collect();
    stage.assert_untouched(&spared);
    assert_eq!((spared.len(), allocated(stage, "low"), allocated(stage, "urgent")), (1, 1, 1));
}

#[test]
fn a_hundred_rounds_of_claims_leak_nothing() {
    const LANES: usize = 5;
    let stage = stage();
    add_rack(&stage, "rounds", "rounds", 4);
    stage.create(&template(
        "gpus",
        json!({"requests": [{"name": "gpus", "exactly": {"deviceClassName": GPUS, "count": 3}}]}),
    ));
    let _scheduler = stage.scheduler().start().unwrap();
    // There is room for four of the five, and each round begins while the devices of the last are still leaving.
    for first in (0..100).step_by(LANES) {
        let names: Vec<_> = (first..first + LANES).map(|round| format!("round-{round}")).collect();
        let pods = names.iter().map(|name| claiming(objects::pod(name, 0), "rounds", &["channel", "gpus"]).build());
        stage.create_all(&pods.collect::<Vec<_>>());
        stage.cluster.wait_for("four to be bound", || names.iter().flat_map(|name| stage.nodes(name)).count() == 4);
        assert!(allocated(&stage, "round") >= 8);
        names.iter().for_each(|name| stage.remove_pod(name));
    }
    stage.cluster.wait_for("the claims to go", || claims(&stage, "").is_empty());
    let last = stage.run(&job("last", 4, "rounds", &["channel", "gpus"]).build());
    last.iter().for_each(|pod| assert_eq!(devices_of(&stage, pod).len(), 4));
}
