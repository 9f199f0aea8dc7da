//! One release takes over from another, and a cluster whose roles or definitions are older still schedules.

use closeranks_lab::objects::{self, GPU};
use closeranks_lab::{Scheduler, install_crds};
use serde_json::json;

use crate::stage::{ACCOUNT, BINARY, Stage, proxy_for_the_account};
use crate::workloads::{URGENT, job, rack_job};

const ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/closeranks";

#[test]
fn an_older_role_schedules_and_evicts_nothing_until_it_is_brought_up_to_date() {
    let stage = Stage::without_definitions(&[("old", &[2])]);
    let api = stage.cluster.api();
    let current = api.get(ROLE).unwrap()["rules"].take();
    let mut older = current.as_array().unwrap().clone();
    let added = ["queues", "queues/status", "reservations", "poddisruptionbudgets"];
    older.retain(|rule| !added.iter().any(|resource| rule["resources"][0] == *resource));
    api.patch(ROLE, &json!({"rules": older})).unwrap();
    stage.cluster.wait_for("the role to take effect", || {
        stage.proxy.api().get("/apis/policy/v1/poddisruptionbudgets").is_err_and(|error| error.status == Some(403))
    });

    let urgent = |name, region| job(name, 2, region).pod_field("priorityClassName", URGENT).build();
    let scheduler = stage.scheduler().start().unwrap();
    let spared = stage.run(&job("spared", 2, "old").build());
    stage.create(&urgent("blind", "old"));
    assert_eq!(stage.wait_until_told("blind", 2, "when other work ends")["reason"], "Unschedulable");
    assert!(scheduler.log().contains("the role may not read poddisruptionbudgets"));
    stage.assert_untouched(&spared);

    // The definitions are still missing, so the clearing cannot be stored, and goes ahead.
    api.patch(ROLE, &json!({"rules": current})).unwrap();
    stage.cluster.wait_for("the watches", || {
        let log = scheduler.log();
        log.contains("watching poddisruptionbudgets") && log.contains("queues (closeranks.dev/v1alpha1) are not served")
    });
    stage.wait_until_bound("blind", 2);
    assert_eq!(scheduler.log().matches("cannot store the Reservation").count(), 1);
    stage.assert_no_overcommit();
}

/// `CLOSERANKS_PREVIOUS` names the binary to upgrade from. Unset, it is this one.
#[test]
fn a_rolling_upgrade_keeps_reservations_and_past_use() {
    const QUEUE: &str = "/apis/closeranks.dev/v1alpha1/queues/default";
    let previous = std::env::var("CLOSERANKS_PREVIOUS").unwrap_or(BINARY.into());
    let stage = Stage::without_definitions(&[("east", &[4])]);
    install_crds(&stage.cluster, &previous).unwrap();
    stage.create_all(&[objects::topology("default"), objects::queue("default", json!({"usageHalfLife": "1h"}))]);
    let proxy = proxy_for_the_account(&stage.cluster);
    let old = Scheduler::builder(&stage.cluster, previous).kubeconfig(proxy.kubeconfig()).leader_election();
    let mut old = old.args(["--lease-namespace", ACCOUNT, "--reserve-after", "1s"]).start().unwrap();
    stage.cluster.wait_for("a history", || stage.cluster.api().get(QUEUE).unwrap()["status"]["history"].is_object());
    old.terminate().unwrap();
    // Past use that no process could have gathered in this test can only have been read back.
    let past = json!({"status": {"history": {"mean": {GPU: 1000.0}}}});
    stage.cluster.api().patch(&format!("{QUEUE}/status"), &past).unwrap();
    old.restart().unwrap();
    let long = stage.run(&job("long", 2, "east").annotation("closeranks.dev/max-runtime", "2h").build());
    stage.create(&rack_job("large", 4, "east"));
    stage.cluster.wait_for("the record", || !stage.reservations().is_empty());

    let definitions = stage.cluster.dir().join("crds.yaml");
    std::fs::write(&definitions, std::process::Command::new(BINARY).arg("crds").output().unwrap().stdout).unwrap();
    stage.cluster.kubectl(&["apply", "-f", definitions.to_str().unwrap()]).unwrap();
    // This process would make no reservation of its own.
    let _new = stage.scheduler().leader_election().args(["--reserve-after", "1h"]).start().unwrap();
    assert!(old.terminate().unwrap().success());
    stage.create(&job("endless", 1, "east").build());
    stage.wait_until_told("endless", 1, "reserved for Job default/large");
    long.iter().for_each(|pod| stage.cluster.kubelet().succeed(pod).unwrap());
    stage.wait_until_bound("large", 4);
    let status = stage.cluster.wait_for_some("the new leader's account", || {
        Some(stage.cluster.api().get(QUEUE).ok()?["status"].take()).filter(|status| status["used"][GPU] == "32")
    });
    assert!((500.0..1000.0).contains(&status["history"]["mean"][GPU].as_f64().unwrap()), "{status}");
}
