//! No operator runs for these, so the tests make the Jobs, StatefulSets and pods that theirs would.

use closeranks_lab::objects::{RACK, stand_in_crd};
use serde_json::{Value, json};

use super::{assert_answers, owned_by, owner, template};
use crate::stage::{MARK, Stage};
use crate::workloads::{pod, rack_job, urgent_job};

const SITE_KIND: &str = "\
apiVersion: closeranks.dev/v1alpha1
kind: WorkloadKind
spec:
  {group: example.com, version: v1, kind: Sweep, plural: sweeps, suspend: /spec/control/paused,
   roles: [{name: trial, replicas: /spec/trials, template: /spec/pod}], pods: {indexLabel: example.com/trial}}
";

#[test]
fn operators_gangs_start_whole_and_are_stopped_through_their_top_owner() {
    let regions = ["lws", "mpi", "train", "ray", "tf", "sweep"].map(|region| (region, &[1, 3][..]));
    let stage = Stage::new(&[&regions[..], &[("own", &[4, 1, 2])]].concat());
    let definitions = [
        ("leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet"),
        ("jobset.x-k8s.io", "v1alpha2", "JobSet"),
        ("kubeflow.org", "v2beta1", "MPIJob"),
        ("kubeflow.org", "v1", "TFJob"),
        ("trainer.kubeflow.org", "v1alpha1", "TrainJob"),
        ("ray.io", "v1", "RayCluster"),
        ("ray.io", "v1", "RayJob"),
        ("example.com", "v1", "Sweep"),
    ];
    let define = |(group, version, kind): (_, _, &str)| {
        stand_in_crd(group, version, kind, &(kind.to_lowercase() + "s"), "Namespaced")
    };
    stage.cluster.api().define(&definitions.map(define)).unwrap();
    for command in [
        "create clusterrole sweeps --verb list,watch,patch --resource sweeps.example.com",
        "create clusterrolebinding sweeps --clusterrole sweeps --serviceaccount closeranks:closeranks",
    ] {
        stage.cluster.kubectl(&command.split(' ').collect::<Vec<_>>()).unwrap();
    }
    let kinds = stage.cluster.dir().join("kinds.yaml").display().to_string();
    std::fs::write(&kinds, SITE_KIND).unwrap();
    let _scheduler = stage.scheduler().args(["--kinds", &kinds]).start().unwrap();

    workers_come_after_their_leader(&stage);
    a_launcher_comes_after_its_workers(&stage);
    followers_come_after_the_first_pod_of_an_exclusive_job(&stage);
    a_train_job_is_suspended_in_place_of_its_job_set(&stage);
    a_ray_job_is_placed_through_its_cluster(&stage);
    a_tf_job_waits_for_its_chief(&stage);
    a_described_kind_is_placed_and_suspended(&stage, &kinds);
    stage.assert_no_overcommit();
}

fn member(name: &str, region: &str, owner: &Value, labels: Value) -> Value {
    let mut pod = owned_by(pod(name, 8, region).build(), owner);
    pod["metadata"]["labels"] = labels;
    pod
}

/// The room that is held for the pods to come is not given away.
fn assert_room_is_held(stage: &Stage, region: &str) {
    let rival = format!("rival{region}");
    stage.create(&rack_job(&rival, 2, region));
    stage.wait_until_told(&rival, 2, "has room for 1");
    stage.delete_job(&rival);
}

/// Has an urgent Job take the gang's rack, and waits until the owner is suspended for it.
fn assert_is_suspended_by(stage: &Stage, owner: &Value, region: &str, flag: &str) {
    stage.create(&urgent_job(&format!("urgent{region}"), 3, region));
    let path = stage.cluster.api().path_of(owner).expect("its kind is served");
    stage.cluster.wait_for(&format!("{path} to be suspended"), || {
        let is_suspended =
            |it: Value| it.pointer(flag) == Some(&json!(true)) && it["metadata"]["annotations"][MARK] == "v1";
        stage.cluster.api().get(&path).is_ok_and(is_suspended)
    });
    stage.pods(region).iter().for_each(|pod| stage.remove_pod(&pod.name));
}

fn workers_come_after_their_leader(stage: &Stage) {
    let spec =
        json!({"startupPolicy": "LeaderReady", "leaderWorkerTemplate": {"size": 3, "workerTemplate": template("lws")}});
    let set = stage.create(&owner("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "lws", spec));
    let key = |word: &str| format!("leaderworkerset.sigs.k8s.io/{word}");
    // A webhook labels each pod with its index, so a StatefulSet for each stands in for the workers' one.
    let stateful_set = |name: &str, index: u32, parent: &Value| {
        let labels = json!({key("name"): "lws", key("group-index"): "0", key("worker-index"): index.to_string()});
        let mut template = template("lws");
        template["spec"]["restartPolicy"] = json!("Always");
        template["metadata"] = json!({"labels": labels, "annotations": {key("size"): "3"}});
        let spec = json!({"ordinals": {"start": index}, "selector": {"matchLabels": labels}, "template": template});
        stage.create(&owned_by(owner("apps/v1", "StatefulSet", name, spec), parent));
    };
    stateful_set("lws", 0, &set);
    stage.expect_in_rack("lws", 1, "lws1");
    assert_room_is_held(stage, "lws");
    let leader = stage.cluster.api().get("/api/v1/namespaces/default/pods/lws-0").expect("it exists");
    stateful_set("lws-0", 1, &leader);
    stateful_set("lws-0-b", 2, &leader);
    stage.expect_in_rack("lws", 3, "lws1");
    assert_answers(stage, &["why", "lws/lws"], 0, "LeaderWorkerSet default/lws-0");
}

fn a_launcher_comes_after_its_workers(stage: &Stage) {
    let specs =
        json!({"Launcher": {"template": template("mpi")}, "Worker": {"replicas": 2, "template": template("mpi")}});
    let spec =
        json!({"runLauncherAsWorker": true, "launcherCreationPolicy": "WaitForWorkersReady", "mpiReplicaSpecs": specs});
    let job = stage.create(&owner("kubeflow.org/v2beta1", "MPIJob", "mpi", spec));
    let labels = |role: &str, index: u32| {
        let tags = [
            ("operator-name", "mpi-operator"),
            ("job-name", "mpi"),
            ("job-role", role),
            ("replica-index", &index.to_string()),
        ];
        Value::from_iter(tags.map(|(key, value)| (format!("training.kubeflow.org/{key}"), value)))
    };
    stage.create_all(&[0, 1].map(|at| member(&format!("mpi-worker-{at}"), "mpi", &job, labels("worker", at + 1))));
    stage.expect_in_rack("mpi", 2, "mpi1");
    let mut template = template("mpi");
    template["metadata"] = json!({"labels": labels("launcher", 0)});
    stage.create(&owned_by(owner("batch/v1", "Job", "mpi-launcher", json!({"template": template})), &job));
    stage.expect_in_rack("mpi", 3, "mpi1");
    assert_is_suspended_by(stage, &job, "mpi", "/spec/runPolicy/suspend");
}

fn indexed(pods: u32, region: &str) -> Value {
    json!({"parallelism": pods, "completions": pods, "completionMode": "Indexed", "template": template(region)})
}

/// The Job `at` of the replicated Job `node`.
fn child_job(set: &Value, at: u32, mut spec: Value, more: &[(&str, &str)]) -> Value {
    let text = |field: &str| set["metadata"][field].as_str().expect("it has been created");
    let index = at.to_string();
    let tags = [
        ("jobset-name", text("name")),
        ("jobset-uid", text("uid")),
        ("replicatedjob-name", "node"),
        ("job-index", &index),
    ];
    let labels =
        Value::from_iter(tags.iter().chain(more).map(|&(key, value)| (format!("jobset.sigs.k8s.io/{key}"), value)));
    spec["template"]["metadata"] = json!({"labels": labels, "annotations": labels});
    owned_by(owner("batch/v1", "Job", &format!("{}-node-{at}", text("name")), spec), set)
}

fn followers_come_after_the_first_pod_of_an_exclusive_job(stage: &Stage) {
    const JOB_KEY: &str = "jobset.sigs.k8s.io/job-key";
    let spec = json!({"replicatedJobs": [{"name": "node", "replicas": 2, "template": {"spec": indexed(2, "own")}}]});
    let mut set = owner("jobset.x-k8s.io/v1alpha2", "JobSet", "own", spec);
    set["metadata"]["annotations"] = json!({"alpha.jobset.sigs.k8s.io/exclusive-topology": RACK});
    let set = stage.create(&set);
    // The webhook would refuse each Job's second pod until its first is bound, and give the first this affinity.
    for (at, key) in [(0, "first"), (1, "second")] {
        let term = |tests: Value| {
            let term =
                json!({"labelSelector": {"matchExpressions": tests}, "topologyKey": RACK, "namespaceSelector": {}});
            json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]})
        };
        let test = |operator: &str| json!({"key": JOB_KEY, "operator": operator, "values": [key]});
        let mut spec = indexed(2, "own");
        spec["parallelism"] = json!(1);
        spec["template"]["spec"]["affinity"] = json!({
            "podAffinity": term(json!([test("In")])),
            "podAntiAffinity": term(json!([{"key": JOB_KEY, "operator": "Exists"}, test("NotIn")])),
        });
        stage.create(&child_job(&set, at, spec, &[("job-key", key)]));
    }
    stage.wait_until_bound("own", 2);
    for at in 0..2 {
        let path = format!("/apis/batch/v1/namespaces/default/jobs/own-node-{at}");
        stage.cluster.api().patch(&path, &json!({"spec": {"parallelism": 2}})).expect("it exists");
    }
    let nodes = stage.wait_until_bound("own", 4);
    assert_eq!(crate::stage::racks(&nodes), ["own0", "own2"]);
    assert_eq!(crate::stage::racks(&stage.nodes("own-node-0")).len(), 1);
}

fn a_train_job_is_suspended_in_place_of_its_job_set(stage: &Stage) {
    let spec = json!({"runtimeRef": {"name": "torch"}, "trainer": {"numNodes": 2}});
    let job = stage.create(&owner("trainer.kubeflow.org/v1alpha1", "TrainJob", "train", spec));
    let spec = json!({"replicatedJobs": [{"name": "node", "template": {"spec": indexed(2, "train")}}]});
    let set = stage.create(&owned_by(owner("jobset.x-k8s.io/v1alpha2", "JobSet", "train", spec), &job));
    stage.create(&child_job(&set, 0, indexed(2, "train"), &[]));
    stage.expect_in_rack("train", 2, "train1");
    assert_answers(stage, &["why", "train"], 0, "TrainJob default/train");
    assert_is_suspended_by(stage, &job, "train", "/spec/suspend");
}

fn a_ray_job_is_placed_through_its_cluster(stage: &Stage) {
    let group = json!({"groupName": "gpu", "replicas": 1, "numOfHosts": 2, "template": template("ray")});
    let spec = json!({"headGroupSpec": {"template": template("ray")}, "workerGroupSpecs": [group]});
    let job = stage.create(&owner(
        "ray.io/v1",
        "RayJob",
        "ray",
        json!({"shutdownAfterJobFinishes": true, "rayClusterSpec": spec}),
    ));
    let cluster = stage.create(&owned_by(owner("ray.io/v1", "RayCluster", "ray-k2x7p", spec), &job));
    let node = |name: &str, kind: &str, group: &str| {
        let labels = json!({"ray.io/cluster": "ray-k2x7p", "ray.io/node-type": kind, "ray.io/group": group});
        member(name, "ray", &cluster, labels)
    };
    stage.create_all(&[node("ray-head", "head", "headgroup"), node("ray-gpu-b", "worker", "gpu")]);
    stage.wait_until_told("ray", 2, "RayJob default/ray is waiting. Only 2 of the 3 pods");
    stage.create(&node("ray-gpu-a", "worker", "gpu"));
    stage.expect_in_rack("ray", 3, "ray1");
    assert_is_suspended_by(stage, &job, "ray", "/spec/suspend");
}

fn a_tf_job_waits_for_its_chief(stage: &Stage) {
    let specs = json!({"Chief": {"template": template("tf")}, "Worker": {"template": template("tf")}});
    let job = stage.create(&owner("kubeflow.org/v1", "TFJob", "tf", json!({"tfReplicaSpecs": specs})));
    let replica = |role: &str| {
        let labels = json!({"training.kubeflow.org/replica-type": role, "training.kubeflow.org/replica-index": "0"});
        member(&format!("tf-{role}-0"), "tf", &job, labels)
    };
    stage.create(&replica("worker"));
    stage.wait_until_told("tf", 1, "Only 1 of the 2 pods");
    stage.create(&replica("chief"));
    stage.expect_in_rack("tf", 2, "tf1");
}

fn a_described_kind_is_placed_and_suspended(stage: &Stage, kinds: &str) {
    let sweep =
        stage.create(&owner("example.com/v1", "Sweep", "sweep", json!({"trials": 2, "pod": template("sweep")})));
    let trial = |at: u32| member(&format!("sweep-{at}"), "sweep", &sweep, json!({"example.com/trial": at.to_string()}));
    stage.create(&trial(1));
    stage.wait_until_told("sweep", 1, "Only 1 of the 2 pods");
    assert_answers(stage, &["why", "sweep/sweep", "--kinds", kinds], 1, "Only 1 of the 2 pods");
    assert_answers(stage, &["--kinds", kinds, "status"], 1, "sweep (Sweep)");
    stage.create(&trial(0));
    stage.expect_in_rack("sweep", 2, "sweep1");
    assert_is_suspended_by(stage, &sweep, "sweep", "/spec/control/paused");
}
