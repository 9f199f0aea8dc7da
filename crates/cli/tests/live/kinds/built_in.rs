//! Kubernetes' own kinds, with their real controllers.

use serde_json::{Value, json};

use super::{assert_answers, owned_by, owner, template};
use crate::stage::Stage;
use crate::workloads::rack_job;

#[test]
fn cron_jobs_stateful_sets_and_deployments() {
    let stage = Stage::new(&[("cron", &[1, 1]), ("ordered", &[1, 3]), ("web", &[1, 1]), ("joined", &[1, 3])]);
    let mut scheduler = stage.scheduler().start().unwrap();

    a_run_has_the_rules_of_its_cron_job(&stage);
    a_deployment_s_pods_start_one_by_one(&stage);
    a_deployment_with_a_rule_is_one_gang_through_a_rollout(&stage);

    // The first pod does not become ready, so the controller makes no other.
    stage.cluster.kubelet().set_enabled(false);
    stage.create(&replicated("StatefulSet", "ordered", 3));
    stage.expect_in_rack("ordered", 1, "ordered1");
    scheduler.restart().unwrap();
    stage.create(&rack_job("rival", 2, "ordered"));
    stage.wait_until_told("rival", 2, "has room for 1");
    stage.cluster.kubelet().set_enabled(true);
    stage.expect_in_rack("ordered", 3, "ordered1");
    assert_answers(&stage, &["why", "sts/ordered"], 0, "StatefulSet default/ordered");
    stage.assert_no_overcommit();
}

fn replicated(kind: &str, name: &str, replicas: u32) -> Value {
    let mut template = template(name);
    template["spec"]["restartPolicy"] = json!("Always");
    template["metadata"] = json!({"labels": {"app": name}});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    owner("apps/v1", kind, name, spec)
}

fn a_run_has_the_rules_of_its_cron_job(stage: &Stage) {
    let job = json!({"parallelism": 2, "template": template("cron")});
    let spec = json!({"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": job}});
    let cron = stage.create(&owner("batch/v1", "CronJob", "cron", spec));
    // The controller would wait for the next minute.
    stage.create(&owned_by(owner("batch/v1", "Job", "cron-1", job), &cron));
    stage.wait_until_told("cron", 2, "has room for 1");
    assert_answers(stage, &["why", "cronjob/cron"], 1, "Job default/cron-1");

    let api = stage.cluster.api();
    api.patch(&api.path_of(&cron).expect("its kind is served"), &json!({"metadata": {"annotations": null}}))
        .expect("it exists");
    stage.wait_until_bound("cron", 2);
}

fn a_deployment_s_pods_start_one_by_one(stage: &Stage) {
    let mut deployment = replicated("Deployment", "web", 3);
    deployment["metadata"]["annotations"] = Value::Null;
    stage.create(&deployment);
    stage.wait_until_bound("web", 2);
    stage.wait_until_told("web", 1, "is waiting");
    assert_answers(stage, &["why", "deploy/web"], 1, "one of its owner's 3 gangs. Waiting or invalid: 1.");
}

fn a_deployment_with_a_rule_is_one_gang_through_a_rollout(stage: &Stage) {
    let deployment = stage.create(&replicated("Deployment", "joined", 2));
    stage.expect_in_rack("joined", 2, "joined1");
    let (api, change) =
        (stage.cluster.api(), json!({"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}}));
    api.patch(&api.path_of(&deployment).expect("its kind is served"), &change).expect("it exists");
    stage
        .cluster
        .wait_for("the rollout to end", || stage.pods("joined").iter().all(|pod| pod.label("version").is_some()));
    stage.expect_in_rack("joined", 2, "joined1");
}
