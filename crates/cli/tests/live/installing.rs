//! The Helm chart and the plain manifest, on a real API server.
//!
//! The lab runs no containers, so a test starts the binary with the arguments and the files that a pod would get.

mod helm;
mod rendering;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use closeranks_lab::objects::{self, Rack};
use closeranks_lab::{Cluster, KubeScheduler, Phase, Scheduler};
use serde_json::{Value, json};

use self::helm::{CHART, helm, install, render};
use crate::stage::{ACCOUNT, BINARY, Stage, project_file};
use crate::user::kubectl;
use crate::workloads::{job, rack_job};

const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/closeranks/deployments/closeranks";
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/closeranks/leases/closeranks";
const QUEUES: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/queues.closeranks.dev";

const KINDS: &str = "\
apiVersion: closeranks.dev/v1alpha1
kind: WorkloadKind
spec: {group: example.com, version: v1, kind: Rollout, plural: rollouts, roles: [{name: all, replicas: /spec/count, template: /spec/pod}]}
";

#[test]
fn the_chart_installs_as_a_shadow_is_upgraded_to_schedule_and_leaves_its_definitions() {
    let cluster = Cluster::start().unwrap();
    let restricted = json!({"name": ACCOUNT, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}});
    cluster.api().create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": restricted})).unwrap();
    let older = cluster.dir().join("older");
    copy(&chart(), &older);
    let definitions = older.join("files/crds.yaml");
    fs::write(&definitions, fs::read_to_string(&definitions).unwrap().replace("- closeranks\n", "- older\n")).unwrap();
    install(&cluster, &older, &["--set=shadow=true"]);
    let stage = Stage::on(cluster, &[("east", &[2, 2])]);
    let api = stage.cluster.api();
    assert_eq!(api.get(QUEUES).unwrap()["spec"]["names"]["categories"], json!(["older"]));
    stage.create(&objects::topology("default"));
    stage.create(&objects::queue("default", json!({"quota": {"nvidia.com/gpu": 16}})));

    let mut shadow = start_as_deployed(&stage);
    stage.create(&rack_job("train", 2, "east"));
    stage.create(&rack_job("vast", 3, "east"));
    stage.cluster.wait_for("the shadow to plan", || metrics(&shadow).contains("closeranks_gangs_waiting{"));
    assert!(!shadow.log().contains("may not read"), "{}", shadow.log());
    assert!(shadow.terminate().unwrap().success());
    assert_eq!(stage.proxy.requests().iter().find(|request| request.method != "GET").map(|it| &it.path), None);
    assert_eq!(api.get(DEPLOYMENT).unwrap()["spec"]["replicas"], 1);

    let kinds = stage.cluster.dir().join("kinds.yaml");
    fs::write(&kinds, KINDS).unwrap();
    let kinds = format!("--set-file=kinds={}", kinds.display());
    let rules =
        r#"--set-json=rbac.extraRules=[{"apiGroups":["example.com"],"resources":["*"],"verbs":["list","watch"]}]"#;
    let settings = "--set=settings.scheduler-name={closeranks,second},settings.defragment=false,\
                    settings.move-budget=2000000,settings.tighten=false,settings.claim-kueue=true";
    install(&stage.cluster, &chart(), &["--reset-values", settings, &kinds, rules]);
    assert_eq!(api.get(QUEUES).unwrap()["spec"]["names"]["categories"], json!(["closeranks"]));
    assert_the_replicas_spread(&stage);

    let (mut leader, standby) = (start_as_deployed(&stage), start_as_deployed(&stage));
    stage.wait_until_bound("train", 2);
    assert!(metrics(&standby).contains("\ncloseranks_leader 0"));
    assert_all_that_is_watched_is_served(&stage, &leader);
    assert!(leader.log().lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{}", leader.log());
    assert_its_requests_have_their_own_flows(&stage);
    assert!(leader.terminate().unwrap().success());
    stage.run(&job("after", 2, "east").scheduler("second").build());
    assert!(api.get(LEASE).is_ok());

    helm(Some(&stage.cluster), &["uninstall", "closeranks"]).unwrap();
    assert_eq!(api.get(QUEUES).unwrap()["metadata"]["deletionTimestamp"], Value::Null);
    assert_eq!(api.list("/apis/closeranks.dev/v1alpha1/queues").unwrap().len(), 1);
    assert!(api.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/closeranks").is_err());
    install(&stage.cluster, &chart(), &[]);
}

#[test]
fn the_manifest_applies_over_the_single_files_and_the_chart_takes_all_of_it_over() {
    let cluster = Cluster::start().unwrap();
    let monitoring = [("ServiceMonitor", "servicemonitors"), ("PrometheusRule", "prometheusrules")]
        .map(|(kind, plural)| objects::stand_in_crd("monitoring.coreos.com", "v1", kind, plural, "Namespaced"));
    cluster.api().define(&monitoring).unwrap();
    for file in ["rbac", "kueue", "viewer", "agent", "closeranks"] {
        cluster.kubectl(&["apply", "-f", &project_file(&format!("deploy/{file}.yaml"))]).unwrap();
    }
    let stage = Stage::on(cluster, &[("east", &[2])]);
    let _scheduler = start_as_deployed(&stage);
    stage.run(&job("train", 2, "east").build());

    let everything = "--set=agent.enabled=true,viewer.enabled=true,viewer.subjects[0].kind=Group,\
                      viewer.subjects[0].name=people,serviceMonitor.enabled=true,prometheusRule.enabled=true,\
                      grafanaDashboard.enabled=true,settings.claim-kueue={research},image.tag=next";
    let version = helm(None, &["version", "--short"]).unwrap();
    let force = if version.starts_with("v3") { "--take-ownership" } else { "--force-conflicts" };
    install(&stage.cluster, &chart(), &["--take-ownership", force, everything]);
    let pod = stage.cluster.api().get(DEPLOYMENT).unwrap()["spec"]["template"]["spec"].take();
    assert_eq!(pod["containers"][0]["image"], "example.invalid/closeranks:next");
    kubectl(&stage, "auth can-i list pods --all-namespaces --as someone --as-group people");
    stage.sync();
}

fn chart() -> PathBuf {
    project_file(CHART).into()
}

/// Runs what the Deployment's container would. Only the addresses differ, and a flag wins over the file.
fn start_as_deployed(stage: &Stage) -> Scheduler {
    let api = stage.cluster.api();
    let pod = api.get(DEPLOYMENT).expect("the Deployment exists")["spec"]["template"]["spec"].take();
    let container = &pod["containers"][0];
    assert_eq!(pod["serviceAccountName"], ACCOUNT);

    let name = text(&pod["volumes"][0]["configMap"]["name"]);
    let files = api.get(&format!("/api/v1/namespaces/{ACCOUNT}/configmaps/{name}")).expect("the ConfigMap exists");
    let mount = tempfile::tempdir_in(stage.cluster.dir()).expect("there is room for a folder").keep();
    for (name, content) in files["data"].as_object().expect("it has files") {
        fs::write(mount.join(name), text(content)).expect("the folder is writable");
    }
    let listen = format!("listen: \":{}\"", container["ports"][0]["containerPort"]);
    assert!(text(&files["data"]["settings.yaml"]).contains(&listen));

    let mounted_at = text(&container["volumeMounts"][0]["mountPath"]);
    let mut arguments =
        items(&container["args"]).iter().map(|it| text(it).replace(mounted_at, &mount.to_string_lossy()));
    assert_eq!(arguments.next().as_deref(), Some("run"));
    let builder = Scheduler::builder(&stage.cluster, BINARY).kubeconfig(stage.proxy.kubeconfig()).leader_election();
    let scheduler = builder.args(arguments).start().expect("the scheduler starts");
    for probe in ["livenessProbe", "readinessProbe"] {
        stage.cluster.wait_for(probe, || scheduler.get(text(&container[probe]["httpGet"]["path"])).is_ok());
    }
    scheduler
}

/// One node is so much roomier that kube-scheduler would choose it for both. Pod security admits them, too.
fn assert_the_replicas_spread(stage: &Stage) {
    for (name, cpus) in [("roomy", "1000"), ("tight", "260m")] {
        let mut node = Rack::new(name, 1).region(name).gpus(0).nodes().remove(0);
        node["metadata"]["labels"]["kubernetes.io/os"] = "linux".into();
        node["status"]["allocatable"]["cpu"] = cpus.into();
        stage.create(&node);
    }
    let _kube_scheduler = KubeScheduler::spawn(&stage.cluster, &[]).expect("kube-scheduler starts");
    let nodes = stage.cluster.wait_for_some("the rollout", || {
        let status = stage.cluster.api().get(DEPLOYMENT).ok()?["status"].take();
        let pods = stage.cluster.pods().matching(|pod| pod.namespace == ACCOUNT);
        let hashes = BTreeSet::from_iter(pods.iter().map(|pod| pod.label("pod-template-hash")));
        let all_run = pods.len() == 2 && hashes.len() == 1 && pods.iter().all(|pod| pod.phase == Phase::Running);
        (all_run && status["updatedReplicas"] == 2)
            .then(|| BTreeSet::from_iter(pods.iter().map(|pod| pod.node.clone())))
    });
    assert_eq!(nodes.len(), 2, "{nodes:?}");
}

/// Each metric, and each label or value that is selected, of the alerts and of Grafana's dashboard.
fn assert_all_that_is_watched_is_served(stage: &Stage, leader: &Scheduler) {
    let objects = render(&["--set=prometheusRule.enabled=true,grafanaDashboard.enabled=true"]);
    let dashboard = text(&find(&objects, "ConfigMap", "closeranks-grafana")["data"]["closeranks.json"]);
    let dashboard: Value = serde_json::from_str(dashboard).expect("the dashboard is JSON");
    let alerts = items(&find(&objects, "PrometheusRule", "closeranks")["spec"]["groups"][0]["rules"]);
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let queries = Vec::from_iter(targets.chain(alerts).map(|query| text(&query["expr"])));
    assert!(!alerts.is_empty() && queries.len() > alerts.len());

    // This leaves two nodes free, in different racks.
    stage.run(&job("single", 1, "east").build());
    stage.create_all(&Rack::new("east2", 1).region("east").nodes());
    stage.create(&rack_job("split", 2, "east"));
    let served = stage.cluster.wait_for_some("a gang to wait for fragmentation", || {
        Some(metrics(leader)).filter(|served| served.contains(r#"reason="fragmented""#))
    });
    for query in queries {
        let mut labels = String::new();
        for selector in query.split("closeranks_").skip(1) {
            let (name, rest) = selector.split_once('{').expect("each metric is narrowed to one release");
            let (matchers, _) = rest.split_once('}').expect("the braces match");
            let is_named = |line: &&str| line.split(['{', ' ']).next() == Some(&format!("closeranks_{name}"));
            let series = String::from_iter(served.lines().filter(is_named));
            assert!(!series.is_empty(), "{name} is not served, but is in: {query}");
            for (label, values) in matchers.split(',').filter_map(|it| it.split_once('=')) {
                let values = values.trim_matches(['~', '"']).split('|');
                for value in values.filter(|it| !it.starts_with('$') && !["job", "namespace"].contains(&label)) {
                    assert!(series.contains(&format!("{label}=\"{value}\"")), "no {name} has {label}={value}: {query}");
                }
            }
            labels += &series;
        }
        for label in query.split("by (").skip(1).flat_map(|rest| rest.split(')').take(1).flat_map(|it| it.split(", ")))
        {
            assert!(labels.contains(&format!("{label}=\"")), "no series has the label {label}: {query}");
        }
    }
    stage.delete_job("split");
    stage.delete_job("train");
}

fn assert_its_requests_have_their_own_flows(stage: &Stage) {
    let counts = stage.cluster.kubectl(&["get", "--raw", "/metrics"]).expect("the API server has metrics");
    for (schema, level) in [("closeranks", "workload-high"), ("closeranks-lease", "leader-election")] {
        let series = format!("dispatched_requests_total{{flow_schema=\"{schema}\",priority_level=\"{level}\"}}");
        assert!(counts.contains(&series), "no request went through {schema}");
    }
}

fn metrics(scheduler: &Scheduler) -> String {
    text(&scheduler.get("/metrics").expect("the metrics are served")).to_owned()
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir(to).expect("the folder is new");
    for entry in fs::read_dir(from).expect("the folder exists").flatten() {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy(&from, &to);
        } else {
            fs::copy(from, to).expect("the file is readable");
        }
    }
}

#[track_caller]
fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("there is no {kind} {name}"))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().expect("it is a string")
}
