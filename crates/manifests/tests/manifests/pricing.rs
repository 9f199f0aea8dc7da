//! The annotations and Topology fields that feed the cost model.

use closeranks_engine::Patience;

use crate::support::*;

const HALF: &str = "containers: [{name: main, resources: {limits: {nvidia.com/gpu: 4}}}]";

fn topology(level: &str) -> String {
    let levels = format!("spec: {{levels: [{{name: rack, nodeLabel: nvidia.com/gpu.clique, {level}}}]}}");
    object("closeranks.dev/v1alpha1", "Topology", "default", "", &levels)
}

#[test]
fn a_layout_on_the_owner_counts_the_master_as_rank_0() {
    let role = |name: &str, replicas: u32| format!("{name}: {{replicas: {replicas}, {}}}", template("", WHOLE));
    let spec = format!("spec: {{pytorchReplicaSpecs: {{{}, {}}}}}", role("Worker", 3), role("Master", 1));
    let job = object("kubeflow.org/v1", "PyTorchJob", "j", "annotations: {closeranks.dev/parallelism: tp=16}", &spec);
    assert_eq!(plan(&racks(&[3, 2]), &[job]).racks("j"), "aabb");
}

#[test]
fn a_layout_on_a_template_covers_its_role_and_takes_the_owners_model() {
    let role = |name: &str, rules: &str| {
        format!("{{name: {name}, template: {{spec: {{parallelism: 2, {}}}}}}}", template(rules, WHOLE))
    };
    let spec = format!(
        "spec: {{replicatedJobs: [{}, {}]}}",
        role("free", ""),
        role("tied", "closeranks.dev/parallelism: tp=16")
    );
    let set =
        object("jobset.x-k8s.io/v1alpha2", "JobSet", "j", "annotations: {closeranks.dev/model: llama3-70b}", &spec);
    let mut planned = plan(&racks(&[1, 2, 1]), &[set]);
    assert_eq!(planned.racks("j"), "acbb");
    let id = planned.gang("j").id.clone();
    assert!(!planned.0.index.predict(&id).unwrap().model_assumed);
}

#[test]
fn a_rule_on_each_job_does_not_replace_the_derived_rules() {
    let each = format!(
        "metadata: {{annotations: {{closeranks.dev/required: zone}}}}, spec: {{parallelism: 2, {}}}",
        template("", WHOLE)
    );
    let spec = format!("spec: {{replicatedJobs: [{{name: w, replicas: 2, template: {{{each}}}}}]}}");
    let set =
        object("jobset.x-k8s.io/v1alpha2", "JobSet", "j", "annotations: {closeranks.dev/parallelism: tp=16}", &spec);
    let in_zone =
        |name: &str| node(name, &format!("topology.kubernetes.io/zone: z, nvidia.com/gpu.clique: {}", &name[..1]), "");
    assert_has(&plan(&["a0", "a1", "a2", "b0"].map(in_zone), &[set]).why("j"), "needs 2 segments of up to 2 pods");
}

#[test]
fn bare_pods_share_one_layout() {
    let tags = "closeranks.dev/gang: g, closeranks.dev/gang-size: '2', closeranks.dev/parallelism: tp=8";
    let mut objects = ["p0", "p1"].map(|name| pod(name, &format!("annotations: {{{tags}}}"), HALF, "")).to_vec();
    objects.extend(["a0", "b0"].map(|node| pod(&format!("on-{node}"), "", &format!("nodeName: {node}, {HALF}"), "")));
    assert_has(&plan(&racks(&[1, 1]), &objects).why("g"), "each tensor-parallel group must lie in one NVLink domain");
}

#[test]
fn times_are_read_and_a_deadline_stands_in_for_a_promise() {
    let timing =
        |rules: &str| plan(&racks(&[1]), &[job(rules, "activeDeadlineSeconds: 90,", WHOLE, "")]).gang("j").timing;
    assert_eq!(timing("").max_runtime, Some(90_000));
    let stated = timing("closeranks.dev/max-runtime: 2d, closeranks.dev/wait: 1h30m");
    assert_eq!((stated.max_runtime, stated.wait), (Some(172_800_000), Some(Patience::For(5_400_000))));
}

#[test]
fn mistakes_in_them_are_named_at_their_line() {
    for (rule, words) in [
        ("parallelism: 'tp=8,dp=8'", "64 GPUs, but the job has 8"),
        ("parallelism: tpp=8", "did you mean"),
        ("model: lama3-70b", "llama3-70b"),
        ("wait: soon", "a duration such as 30m, or auto"),
        ("wait: auto", "needs the job's parallelism or model"),
    ] {
        let planned = plan(&racks(&[1]), &[job(&format!("closeranks.dev/{rule}"), "", WHOLE, "")]);
        assert_has(&planned.why("j"), "malformed");
        assert_has(&planned.why("j"), words);
        let (id, reason) = (&planned.gang("j").id, planned.reason("j"));
        assert!(planned.0.locate(id, reason) > planned.0.locate(id, None), "{rule}");
    }
}

#[test]
fn a_levels_figures_change_the_prediction_and_absurd_ones_are_refused() {
    let step = |level: &str| {
        let mut planned = plan(
            &racks(&[2]),
            &[topology(level), job("closeranks.dev/model: llama3-8b", "parallelism: 2,", WHOLE, "")],
        );
        let id = planned.gang("j").id.clone();
        planned.0.index.predict(&id).unwrap().step_s
    };
    for slower in ["bandwidth: 0.1", "latency: 75ms", "efficiency: 0.01"] {
        assert!(step(slower) > 1.1 * step(""), "{slower}");
    }
    for (level, words) in [("latency: fast", "a duration such as 5us"), ("efficiency: 80", "from 0.001 to 1, not 80")] {
        assert_has(&load(&[topology(level)]).err().unwrap(), words);
    }
}

#[test]
fn the_links_between_the_widest_domains_have_figures_of_their_own() {
    let step = |sizes: &[usize], cluster: &str| {
        let topology = topology("").replace("spec: {", &format!("spec: {{cluster: {{{cluster}}}, "));
        let mut planned =
            plan(&racks(sizes), &[topology, job("closeranks.dev/model: llama3-8b", "parallelism: 2,", WHOLE, "")]);
        let id = planned.gang("j").id.clone();
        planned.0.index.predict(&id).unwrap().step_s
    };
    assert!(step(&[1, 1], "latency: 75ms") > 1.1 * step(&[1, 1], ""));
    assert_eq!(step(&[2], "latency: 75ms"), step(&[2], ""));
}
