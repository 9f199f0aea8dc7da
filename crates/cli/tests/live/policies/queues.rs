//! KAI's and Volcano's Queues and Volcano's HyperNodes hold as they change, and are never written to.

use closeranks_lab::objects::{GPU, stand_in_crd};
use serde_json::json;

use super::object;
use crate::stage::Stage;
use crate::workloads::job;

#[test]
fn kais_and_volcanos_objects_are_followed() {
    let stage = Stage::new(&[("kai", &[2]), ("volcano", &[1, 1])]);
    let api = stage.cluster.api();
    let definitions = [
        stand_in_crd("scheduling.run.ai", "v2", "Queue", "queues", "Cluster"),
        stand_in_crd("scheduling.volcano.sh", "v1beta1", "Queue", "queues", "Cluster"),
        stand_in_crd("topology.volcano.sh", "v1alpha1", "HyperNode", "hypernodes", "Cluster"),
    ];
    api.define(&definitions).unwrap();
    let members = |pattern: &str| json!([{"type": "Node", "selector": {"regexMatch": {"pattern": pattern}}}]);
    stage.create_all(&[
        object("scheduling.run.ai/v2", "Queue", "team", json!({"resources": {"gpu": {"quota": 8, "limit": 8}}})),
        object("scheduling.volcano.sh/v1beta1", "Queue", "default", json!({"capability": {GPU: 8}})),
        object(
            "topology.volcano.sh/v1alpha1",
            "HyperNode",
            "leaf",
            json!({"tier": 1, "members": members("^volcano0")}),
        ),
    ]);
    let _scheduler =
        stage.scheduler().args(["--scheduler-name=closeranks", "--scheduler-name=volcano"]).start().unwrap();

    stage.create(&job("capped", 2, "kai").label("kai.scheduler/queue", "team").build());
    stage.wait_until_told("capped", 2, "queue team has a limit of 8");
    api.patch("/apis/scheduling.run.ai/v2/queues/team", &json!({"spec": {"resources": {"gpu": {"limit": -1}}}}))
        .unwrap();
    stage.wait_until_bound("capped", 2);

    let mut tiered = job("tiered", 2, "volcano").scheduler("volcano").build();
    tiered["spec"]["template"]["metadata"]["annotations"] = json!({"volcano.sh/network-topology-highest-tier": "1"});
    stage.create(&tiered);
    stage.wait_until_told("tiered", 2, "queue default (Volcano) has a limit of 8");
    api.patch("/apis/scheduling.volcano.sh/v1beta1/queues/default", &json!({"spec": {"capability": null}})).unwrap();
    stage.wait_until_told("tiered", 2, "tier-1");
    let wider = json!({"spec": {"members": members("^volcano")}});
    api.patch("/apis/topology.volcano.sh/v1alpha1/hypernodes/leaf", &wider).unwrap();
    stage.wait_until_bound("tiered", 2);

    let writes = stage.proxy.requests().into_iter().filter(|request| request.method != "GET");
    assert_eq!(
        writes.filter(|request| request.path.contains("/queues") || request.path.contains("/hypernodes")).count(),
        0
    );
}
