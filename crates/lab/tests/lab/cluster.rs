//! One real cluster, taken through each part of the harness in turn, since starting it is the slow part.

use std::thread;

use closeranks_lab::objects::{self, Rack};
use closeranks_lab::{Action, Api, ApiError, Cluster, Gate, Overcommit, Phase, Pod, Proxy, Scheduler, install_crds};
use serde_json::{Value, json};

use crate::write_script;

#[test]
fn a_real_cluster_shows_what_is_done_to_it() {
    let cluster = Cluster::start().unwrap();
    cluster.api().create_all(&Rack::new("r0", 2).nodes()).unwrap();
    let proxy = Proxy::start(&cluster).unwrap();

    a_job_is_bound_through_faults(&cluster, &proxy);
    a_bind_onto_a_terminating_pod_is_an_overcommit(&cluster);
    watches_stream_and_end_on_demand(&cluster, &proxy);
    a_service_account_has_only_its_own_rights(&cluster);
    a_scheduler_is_run_and_signalled(&cluster);
    the_mirror_outlives_the_api_server(&cluster, &proxy);
}

fn bind(api: &Api, pod: &Pod, node: &str) -> Result<Value, ApiError> {
    let binding = json!({"metadata": {"name": pod.name, "uid": pod.uid}, "target": {"name": node}});
    api.post(&format!("{}/binding", pod.path()), &binding)
}

fn a_job_is_bound_through_faults(cluster: &Cluster, proxy: &Proxy) {
    let mirror = cluster.pods();
    cluster.api().create(&objects::job("train", 2, 8).build()).unwrap();
    let pods = cluster.wait_for_some("the Job's pods", || Some(mirror.of_job("train")).filter(|pods| pods.len() == 2));
    assert_eq!(pods.iter().map(|pod| (pod.index(), pod.gpus)).collect::<Vec<_>>(), [(Some(0), 8), (Some(1), 8)]);

    let first_bind_under = |action| {
        proxy.set_fault(1, action, |request| request.binds().is_some());
        bind(proxy.api(), &pods[0], "r0-00").unwrap_err().status
    };
    assert_eq!(first_bind_under(Action::Refuse(429)), Some(429));
    assert_eq!(first_bind_under(Action::LoseRequest), None);
    mirror.catch_up();
    assert!(mirror.binds().is_empty());
    assert_eq!(first_bind_under(Action::LoseReply), None);
    assert_eq!(bind(proxy.api(), &pods[0], "r0-00").unwrap_err().status, Some(409));

    let gate = Gate::new();
    proxy.set_fault(1, Action::Hold(gate.clone()), |_| true);
    let (api, second) = (proxy.api().clone(), pods[1].clone());
    let held = thread::spawn(move || bind(&api, &second, "r0-01"));
    cluster.wait_for("the bind to reach the gate", || gate.arrivals() == 1);
    mirror.catch_up();
    assert_eq!(mirror.nodes_of_job("train"), ["r0-00"]);
    gate.release();
    held.join().unwrap().unwrap();

    cluster.wait_for("both pods to run", || mirror.matching(|pod| pod.phase == Phase::Running).len() == 2);
    assert_eq!(mirror.nodes_of_job("train"), ["r0-00", "r0-01"]);
    assert_eq!(mirror.overcommits(), []);
    let targets: Vec<Value> = proxy.requests().iter().map(|request| request.json()["target"]["name"].take()).collect();
    assert_eq!(targets, ["r0-00", "r0-00", "r0-00", "r0-00", "r0-01"]);

    for pod in &pods {
        cluster.kubelet().succeed(pod).unwrap();
    }
    let job = "/apis/batch/v1/namespaces/default/jobs/train";
    cluster.wait_for("the Job to succeed", || cluster.api().get(job).unwrap()["status"]["succeeded"] == 2);
    cluster.api().delete(job).unwrap();
    cluster.wait_for("the garbage collector", || mirror.removals().len() == 2);
}

fn a_bind_onto_a_terminating_pod_is_an_overcommit(cluster: &Cluster) {
    let (api, mirror) = (cluster.api(), cluster.pods());
    cluster.kubelet().set_enabled(false);
    let [old, exact, extra] = [("old", 6), ("exact", 2), ("extra", 1)]
        .map(|(name, gpus)| Pod::new(api.create(&objects::pod(name, gpus).build()).unwrap()));
    bind(api, &old, "r0-00").unwrap();
    // While the API server's cache still shows the pod unbound, a delete may give it no grace period.
    mirror.catch_up();
    api.delete(&old.path()).unwrap();
    bind(api, &exact, "r0-00").unwrap();
    bind(api, &extra, "r0-00").unwrap();

    mirror.catch_up();
    assert_eq!(
        mirror.overcommits(),
        [Overcommit { node: "r0-00".into(), pod: "extra".into(), used: 9, allocatable: 8 }]
    );
    assert_eq!(mirror.named("exact").unwrap().phase, Phase::Pending);

    cluster.kubelet().set_enabled(true);
    let gone = cluster.wait_for_some("the old pod to go", || mirror.removals().get(2).cloned());
    assert_eq!((gone.pod.name.as_str(), gone.pod.phase), ("old", Phase::Failed));
}

fn watches_stream_and_end_on_demand(cluster: &Cluster, proxy: &Proxy) {
    let open = || proxy.api().watch("/api/v1/nodes?watch=true&resourceVersion=0&fieldSelector=metadata.name=r0-01");
    let codes = |events: Vec<Value>| events.iter().map(|event| event["object"]["code"].clone()).collect::<Vec<_>>();

    let mut watch = open().unwrap();
    assert_eq!(watch.next().unwrap()["type"], "ADDED");
    cluster.api().patch("/api/v1/nodes/r0-01", &json!({"spec": {"unschedulable": true}})).unwrap();
    assert_eq!(watch.next().unwrap()["object"]["spec"]["unschedulable"], true);
    proxy.end_watches();
    assert_eq!(watch.next(), None);

    let mut watch = open().unwrap();
    assert_eq!(watch.next().unwrap()["type"], "ADDED");
    proxy.expire_watches();
    assert_eq!(codes(watch.collect()), [410]);

    proxy.set_fault(1, Action::ExpireWatch, |request| request.is_watch());
    assert_eq!(codes(open().unwrap().collect()), [410]);
}

fn a_service_account_has_only_its_own_rights(cluster: &Cluster) {
    cluster.kubectl(&["create", "serviceaccount", "guest"]).unwrap();
    let kubeconfig = cluster.kubeconfig_for("default", "guest").unwrap();
    let proxy = Proxy::start_with_token(cluster, &cluster.token_for("default", "guest").unwrap()).unwrap();

    for kubeconfig in [kubeconfig.as_path(), proxy.kubeconfig()] {
        let kubeconfig = format!("--kubeconfig={}", kubeconfig.display());
        let user = cluster.kubectl(&[&kubeconfig, "auth", "whoami", "-o=jsonpath={.status.userInfo.username}"]);
        assert_eq!(user.unwrap(), "system:serviceaccount:default:guest");
    }
    assert_eq!(proxy.api().list("/api/v1/nodes").unwrap_err().status, Some(403));
    assert_eq!(proxy.api().with_token("wrong").list("/api/v1/nodes").unwrap_err().status, Some(401));
}

fn a_scheduler_is_run_and_signalled(cluster: &Cluster) {
    let binary = cluster.dir().join("made-up-scheduler");
    let crds = json!({"kind": "List", "items": objects::stand_in_crds()});
    let body = format!(
        r#"if [ "$1" = crds ]; then echo '{crds}'; exit; fi
           trap 'exit 7' TERM
           echo "$@"
           while :; do sleep 0.1; done"#
    );
    write_script(&binary, &body);
    let mut scheduler = Scheduler::builder(cluster, &binary).args(["--scheduler-name", "other"]).spawn().unwrap();

    cluster.wait_for("the first log line", || scheduler.log().ends_with('\n'));
    let (kubeconfig, address) = (cluster.kubeconfig().display(), scheduler.url().trim_start_matches("http://"));
    let line =
        format!("run --kubeconfig {kubeconfig} --listen {address} --no-leader-election --scheduler-name other\n");
    assert_eq!(scheduler.log(), line);
    assert!(scheduler.usage().unwrap().peak_rss_bytes > 0);
    assert_eq!(scheduler.terminate().unwrap().code(), Some(7));
    assert!(scheduler.wait_until_ready().unwrap_err().to_string().starts_with("closeranks stopped (exit status: 7)"));
    scheduler.respawn().unwrap();
    assert!(scheduler.is_alive());
    scheduler.kill();
    assert!(!scheduler.is_alive());

    install_crds(cluster, &binary).unwrap();
    let topology = cluster.api().create(&objects::kai_topology("default")).unwrap();
    assert_eq!(cluster.api().path_of(&topology).unwrap(), "/apis/kai.scheduler/v1alpha1/topologies/default");
    assert_eq!(topology["spec"]["levels"][0]["nodeLabel"], objects::REGION);
}

fn the_mirror_outlives_the_api_server(cluster: &Cluster, proxy: &Proxy) {
    cluster.stop_api_server();
    assert_eq!(proxy.api().list("/api/v1/nodes").unwrap_err().status, None);
    cluster.start_api_server().unwrap();
    assert_eq!(proxy.api().list("/api/v1/nodes").unwrap().len(), 2);

    let mirror = cluster.pods();
    cluster.api().create(&objects::pod("late", 5).pod_field("nodeName", "r0-00").build()).unwrap();
    cluster.wait_for("the late pod to run", || mirror.named("late").is_some_and(|pod| pod.phase == Phase::Running));
    let bound: Vec<String> = mirror.binds().iter().skip(2).map(|bind| bind.pod.name.clone()).collect();
    assert_eq!(bound, ["old", "exact", "extra", "late"]);
    assert_eq!(mirror.overcommits().len(), 1, "the old pod's GPUs were free again");
}
