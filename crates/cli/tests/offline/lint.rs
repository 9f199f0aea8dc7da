//! `closeranks lint` on files.

use serde_json::{Value, json};

use crate::support::{node, run};

const POD: &str = "schedulerName: closeranks, containers: [{resources: {limits: {nvidia.com/gpu: 4}}}]";
const KAI_POD: &str = "schedulerName: kai-scheduler, containers: [{resources: {limits: {nvidia.com/gpu: 4}}}]";

/// Two racks of four nodes.
fn cluster() -> String {
    let nodes = (0..8).map(|at| format!("--- {}", node(&format!("n{at}"), if at < 4 { "a" } else { "b" })));
    let topology = {
        let levels = "[{name: rack, nodeLabel: nvidia.com/gpu.clique, link: nvlink}]";
        format!(
            "--- {{apiVersion: closeranks.dev/v1alpha1, kind: Topology, metadata: {{name: default}}, spec: {{levels: {levels}}}}}\n"
        )
    };
    nodes.chain([topology]).collect()
}

fn job(metadata: &str, spec: &str, template: &str, pod: &str) -> String {
    let spec = format!("{spec} template: {{metadata: {{{template}}}, spec: {{{pod}}}}}");
    format!("{{apiVersion: batch/v1, kind: Job, metadata: {{name: j, {metadata}}}, spec: {{{spec}}}}}")
}

fn indexed(pods: u32) -> String {
    format!("parallelism: {pods}, completions: {pods}, completionMode: Indexed, backoffLimit: 99,")
}

fn ruled(pods: u32, rules: &str) -> String {
    job(&format!("annotations: {{{rules}}}"), &indexed(pods), "", POD)
}

fn pytorch(own: &str, workers: u32, theirs: &str, policy: &str) -> String {
    let role = |pods, notes| {
        format!("{{replicas: {pods}, template: {{metadata: {{annotations: {{{notes}}}}}, spec: {{{POD}}}}}}}")
    };
    let spec = format!("{policy} pytorchReplicaSpecs: {{Master: {}, Worker: {}}}", role(1, ""), role(workers, theirs));
    format!(
        "{{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {{name: j, annotations: {{{own}}}}}, spec: {{{spec}}}}}"
    )
}

fn custom(api_version: &str, kind: &str, notes: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: j, annotations: {{{notes}}}}}, spec: {{{spec}}}}}"
    )
}

fn pods(notes: &str) -> String {
    format!("{{metadata: {{annotations: {{{notes}}}}}, spec: {{{POD}}}}}")
}

fn leader_worker(notes: &str, groups: u32, of_workers: &str, more: &str) -> String {
    let templates = format!("leaderTemplate: {}, workerTemplate: {}, {more}", pods(""), pods(of_workers));
    let spec = format!("replicas: {groups}, leaderWorkerTemplate: {{size: 4, {templates}}}");
    custom("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", notes, &spec)
}

fn job_set(notes: &str, jobs: &[(u32, &str, &str)]) -> String {
    let job = |(at, (size, of_pods, more)): (usize, &(u32, &str, &str))| {
        format!("{{name: r{at}, template: {{spec: {{{} template: {}}}}}, {more}}}", indexed(*size), pods(of_pods))
    };
    let jobs = Vec::from_iter(jobs.iter().enumerate().map(job)).join(",");
    custom("jobset.x-k8s.io/v1alpha2", "JobSet", notes, &format!("replicatedJobs: [{jobs}]"))
}

fn mpi(spec: &str, of_workers: &str) -> String {
    let roles =
        format!("Launcher: {{template: {}}}, Worker: {{replicas: 3, template: {}}}", pods(""), pods(of_workers));
    custom("kubeflow.org/v2beta1", "MPIJob", "", &format!("{spec} mpiReplicaSpecs: {{{roles}}}"))
}

fn volcano(more: &str) -> String {
    let task = format!("{{name: t, replicas: 2, template: {}, {more}}}", pods(""));
    custom("batch.volcano.sh/v1alpha1", "Job", "", &format!("tasks: [{task}]"))
}

fn findings(input: &str) -> Vec<Value> {
    let ran = run("lint -f - -o json", input);
    let findings = ran.json()["findings"].as_array().cloned().expect("findings is a list");
    assert_eq!(ran.status, i32::from(!findings.is_empty()), "{}", ran.err);
    findings
}

#[test]
fn each_mistake_has_one_finding_with_its_position_and_its_fix() {
    let (required, segments) = ("closeranks.dev/required", "closeranks.dev/segments");
    let rack = "annotations: {closeranks.dev/required: rack}";
    let kai = "kai.scheduler/topology: default, kai.scheduler/topology-required-placement: rack";
    let failing = "podFailurePolicy: {rules: [{action: FailJob, onPodConditions: [{type: DisruptionTarget}]}]},";
    let (of_groups, of_jobs) =
        ("leaderworkerset.sigs.k8s.io/exclusive-topology", "alpha.jobset.sigs.k8s.io/exclusive-topology");
    let clique = "nvidia.com/gpu.clique";
    let deployment = format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: j}}, spec: {{replicas: 3, template: {{metadata: {{{rack}}}, spec: {{{POD}}}}}}}}}"
    );
    let bare = format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: j, annotations: {{closeranks.dev/gang: g, closeranks.dev/gang-size: '2'}}}}, spec: {{{POD}}}}}"
    );
    for (object, code, at, fix) in [
        (job(rack, &indexed(2), "", "containers: [{}]"), "wrong_scheduler", required, "schedulerName: closeranks"),
        (job("", "", "", "schedulerName: closerank"), "wrong_scheduler", "schedulerName", "schedulerName: closeranks"),
        (job(rack, &indexed(2), "", KAI_POD), "wrong_scheduler", "schedulerName", "schedulerName: closeranks"),
        (
            job("labels: {closeranks.dev/queue: absent}", "", "", POD),
            "missing_queue",
            "closeranks.dev/queue",
            "Create the queue",
        ),
        (deployment, "not_one_gang", required, "closeranks.dev/gang"),
        (bare, "not_one_gang", "closeranks.dev/gang-size", "lower its stated size"),
        (
            job(&format!("annotations: {{{kai}}}"), &indexed(2), "", KAI_POD),
            "not_one_gang",
            "kai.scheduler/topology-req",
            "batch-min-member",
        ),
        (
            ruled(8, &format!("{segments}: 4@rack, closeranks.dev/min-members: '3'")),
            "minimum_too_low",
            "closeranks.dev/min",
            "by 1",
        ),
        (
            ruled(8, "closeranks.dev/parallelism: tp=16, closeranks.dev/min-members: '2'"),
            "minimum_too_low",
            "closeranks.dev/min",
            "by 2",
        ),
        (
            pytorch("", 3, "", "runPolicy: {schedulingPolicy: {minAvailable: 2}},"),
            "minimum_too_low",
            "minAvailable",
            "set it to 4",
        ),
        (ruled(2, &format!("{required}: rakc")), "unknown_level", required, "Write `rack`"),
        (
            ruled(2, "closeranks.dev/requierd: rack"),
            "misspelt",
            "closeranks.dev/requierd",
            "Write `closeranks.dev/required`",
        ),
        (job("labels: {kueue.x-k8s.io/queue-nmae: q}", "", "", POD), "misspelt", "kueue", "kueue.x-k8s.io/queue-name"),
        (job("labels: {closeranks.dev/required: rack}", "", "", POD), "wrong_object", required, "metadata.annotations"),
        (job("annotations: {kai.scheduler/queue: q}", "", "", KAI_POD), "wrong_object", "kai", "metadata.labels"),
        (
            job("", "", "annotations: {kai.scheduler/batch-min-member: '1'}", KAI_POD),
            "wrong_object",
            "kai",
            "the Job's own metadata",
        ),
        (
            format!("{{apiVersion: v1, kind: Service, metadata: {{name: j, {rack}}}}}"),
            "wrong_object",
            required,
            "to the workload",
        ),
        (ruled(6, &format!("{required}: rack")), "segment_too_large", required, "at most 4 pods"),
        (ruled(8, &format!("{segments}: 5@rack")), "segment_too_large", segments, "wider level than rack"),
        (ruled(9, ""), "never_fits", "{apiVersion", "at most 8 pods"),
        (job("", "parallelism: 8,", "", POD), "fragile", "spec", "podFailurePolicy"),
        (job("", "parallelism: 2, backoffLimit: 0,", "", POD), "fragile", "backoffLimit", "to 2 or more"),
        (pytorch("", 4, &format!("{segments}: 2@rack"), ""), "out_of_step", segments, "2@rack` on the PyTorchJob"),
        (pytorch(&format!("{segments}: 2@rack"), 4, "", ""), "out_of_step", segments, "Give it 3 Workers"),
        (
            ruled(8, &format!("{segments}: 2@rack, closeranks.dev/parallelism: tp=16")),
            "out_of_step",
            segments,
            "multiple of 4 pods",
        ),
        (
            job(&format!("annotations: {{{segments}: 2@rack}}"), "parallelism: 4,", "", POD),
            "out_of_step",
            "spec",
            "Indexed",
        ),
        (
            ruled(1, &format!("{required}: host, closeranks.dev/preferred: rack")),
            "no_effect",
            "closeranks.dev/pref",
            "narrower",
        ),
        (job("", "parallelism: 2, backoffLimitPerIndex: 0,", "", POD), "fragile", "backoffLimitPer", "PerIndex to 1"),
        (job("", &format!("{} {failing}", indexed(2)), "", POD), "fragile", "podFailurePolicy", "Ignore"),
        (pytorch("", 4, "closeranks.dev/parallelism: tp=8", ""), "out_of_step", "closeranks.dev/par", "own metadata"),
        (mpi("runLauncherAsWorker: true,", &format!("{segments}: 2@rack")), "out_of_step", segments, "the Launcher"),
        (mpi("runPolicy: {schedulingPolicy: {minAvailable: 2}},", ""), "minimum_too_low", "minAvailable", "to 4"),
        (leader_worker("", 1, &format!("{segments}: 2@rack"), ""), "out_of_step", segments, "counts the leader"),
        (
            leader_worker(&format!("{segments}: 3@rack"), 1, "", "subGroupPolicy: {subGroupSize: 2}"),
            "out_of_step",
            "subGroupSize",
            "multiple of 2",
        ),
        (leader_worker(&format!("{of_groups}: {clique}"), 3, "", ""), "never_fits", of_groups, "at most 2 groups"),
        (leader_worker(&format!("{of_groups}: a/b"), 1, "", ""), "unlabelled_level", of_groups, "Label the nodes"),
        (leader_worker("", 1, &format!("{of_groups}: {clique}"), ""), "wrong_object", of_groups, "own"),
        (leader_worker("", 1, "", &format!("metadata: {{{rack}}}")), "wrong_object", "metadata: {ann", "template"),
        (job_set(&format!("{of_jobs}: {clique}"), &[(1, "", "replicas: 3")]), "never_fits", of_jobs, "at most 2 Jobs"),
        (
            job_set(
                "",
                &[(1, "", ""), (5, "closeranks.dev/required: rack", "dependsOn: [{name: r0, status: Complete}]")],
            ),
            "segment_too_large",
            required,
            "at most 4 pods",
        ),
        (volcano("networkTopology: {highestTierAllowed: 1}"), "malformed", "networkTopology", "partitionPolicy"),
        (
            volcano("partitionPolicy: {totalPartitions: 1, partitionSize: 2, mode: hard}"),
            "malformed",
            "partitionPolicy",
            "Correct",
        ),
        (job("", "", "labels: {pod-group-name: g}", KAI_POD), "wrong_object", "pod-group-name", "annotations"),
    ] {
        let text = format!("--- {object}");
        let found = findings(&format!("{text}\n{}", cluster()));
        assert_eq!(Vec::from_iter(found.iter().map(|finding| &finding["code"])), [code], "{object}\n{found:#?}");
        assert_eq!((&found[0]["line"], &found[0]["name"]), (&json!(1), &json!("j")), "{object}");
        let rest = &text[found[0]["column"].as_u64().unwrap() as usize - 1..];
        assert!(rest.starts_with(at), "{code} points at {rest}");
        assert!(found[0]["fix"].as_str().unwrap().contains(fix), "{found:#?}");
    }
}

#[test]
fn a_kueue_queue_that_exists_is_not_called_missing() {
    let kueue = |kind, spec: &str| custom("kueue.x-k8s.io/v1beta2", kind, "", spec);
    let flavors = "flavors: [{name: j, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]";
    let pool = format!("namespaceSelector: {{}}, resourceGroups: [{{coveredResources: [nvidia.com/gpu], {flavors}}}]");
    let objects = [
        job("labels: {kueue.x-k8s.io/queue-name: j}", "", "", POD),
        kueue("LocalQueue", "clusterQueue: j"),
        kueue("ClusterQueue", &pool),
        kueue("ResourceFlavor", ""),
    ];
    let sound = String::from_iter(objects.map(|object| format!("--- {object}\n"))) + &cluster();
    for (from, to, code) in [
        ("clusterQueue: j", "clusterQueue: absent", "missing_queue"),
        ("flavors: [{name: j", "flavors: [{name: absent", "missing_object"),
        ("namespaceSelector", "stopPolicy: Hold, namespaceSelector", "queue_refuses"),
        ("limits: {", "limits: {cpu: 1, ", "queue_refuses"),
        ("limits: {", "limits: {example.com/nic: 1, ", "queue_refuses"),
    ] {
        let found = findings(
            &sound.replace(from, to).replace(r#""allocatable":{"#, r#""allocatable":{"cpu":1,"example.com/nic":1,"#),
        );
        assert_eq!(Vec::from_iter(found.iter().map(|finding| &finding["code"])), [code], "{to}\n{found:#?}");
    }
}

#[test]
fn a_level_that_nodes_lack_is_found_on_the_topology_and_on_the_job() {
    let input = cluster().replace("levels: [", "levels: [{name: block, nodeLabel: example.com/block},");
    let found = findings(&format!("--- {}\n{input}", ruled(2, "closeranks.dev/preferred: block")));
    let summary = Vec::from_iter(found.iter().map(|finding| json!([finding["code"], finding["kind"]])));
    assert_eq!(summary, [json!(["unlabelled_level", "Job"]), json!(["unlabelled_level", "Topology"])]);
}

#[test]
fn sound_manifests_have_no_findings() {
    let ignoring =
        "podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}, parallelism: 8,";
    let kai = "kai.scheduler/topology: default, kai.scheduler/topology-required-placement: rack, kai.scheduler/batch-min-member: '2'";
    for object in [
        ruled(8, "closeranks.dev/segments: 4@rack, closeranks.dev/min-members: '4', closeranks.dev/parallelism: tp=8"),
        job("", ignoring, "", POD),
        job(&format!("annotations: {{{kai}}}"), &indexed(2), "", KAI_POD),
        job("labels: {example.com/queue: x}", "parallelism: 64,", "", "containers: [{}]"),
        pytorch("closeranks.dev/segments: 2@rack", 3, "", ""),
    ] {
        assert_eq!(findings(&format!("--- {object}\n{}", cluster())), [""; 0], "{object}");
    }
}

#[test]
fn a_job_by_itself_is_judged_only_by_what_it_says() {
    let sound =
        job("labels: {closeranks.dev/queue: q}, annotations: {closeranks.dev/required: block}", &indexed(64), "", POD);
    let ran = run("lint -f -", &sound);
    assert_eq!((ran.status, ran.out.as_str()), (0, "No findings.\n"));
    assert!(ran.err.contains("not checked: sizes, levels, queues"), "{}", ran.err);

    let ran = run("lint -f -", &sound.replace("required: block", "segments: \"\\e[2J\""));
    assert_eq!(ran.status, 1);
    assert!(
        ran.out.contains(":1:") && ran.out.contains("[malformed]\n  fix: ") && !ran.out.contains('\x1b'),
        "{}",
        ran.out
    );
    assert_eq!(run("lint -f -", "kind: [").status, 2);
}

#[test]
fn what_the_files_leave_out_is_a_note_and_no_finding() {
    let kueue = "annotations: {kueue.x-k8s.io/podset-required-topology: nvidia.com/gpu.clique}";
    for (object, note) in [
        (job("labels: {kueue.x-k8s.io/queue-name: q}", &indexed(2), kueue, "containers: [{}]"), "queues"),
        (job("labels: {kai.scheduler/queue: q}", "", "", KAI_POD), "queues"),
        (custom("example.com/v1", "Sweep", "closeranks.dev/required: rack", &format!("pods: {}", pods(""))), "--kinds"),
    ] {
        let ran = run("lint -f -", &format!("--- {object}\n{}", cluster()));
        assert_eq!(ran.out, "No findings.\n", "{object}");
        assert!(ran.err.contains(note), "{object}: {}", ran.err);
    }
}

#[test]
fn a_group_whose_rule_has_an_unknown_field_is_refused() {
    let group = custom("scheduling.run.ai/v2alpha2", "PodGroup", "", "topologyConstraint: {requiredLevel: rack}");
    let member = job("", "", "annotations: {pod-group-name: j}", KAI_POD);
    let found = findings(&format!("--- {group}\n--- {member}\n{}", cluster()));
    assert_eq!((&found[0]["code"], &found[0]["fix"]), (&json!("malformed"), &json!("Write `requiredTopologyLevel`.")));
}

#[test]
fn a_pod_in_no_subgroup_is_not_taken_for_another_schedulers() {
    let spec =
        "topologyConstraint: {topology: default, requiredTopologyLevel: rack}, subGroups: [{name: a, minMember: 1}]";
    let group = custom("scheduling.run.ai/v2alpha2", "PodGroup", "", spec);
    let member = custom("v1", "Pod", "pod-group-name: j", KAI_POD);
    let found = findings(&format!("--- {group}\n--- {member}\n{}", cluster()));
    assert!(!found.is_empty() && found.iter().all(|finding| finding["code"] != "wrong_scheduler"), "{found:#?}");
}

#[test]
fn the_examples_survive_losing_a_node() {
    for example in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples")).unwrap() {
        let Ok(text) = std::fs::read_to_string(example.unwrap().path()) else { continue };
        let found = findings(&text);
        assert!(found.iter().all(|finding| finding["code"] != "fragile"), "{found:#?}");
    }
}
