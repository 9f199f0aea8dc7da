//! Every mistake is named, and nothing ordinary is taken for one.

use crate::support::*;

fn error(objects: &[String]) -> String {
    load(objects).err().expect("the input is refused")
}

#[test]
fn a_wrong_annotation_makes_the_gang_invalid_and_is_located() {
    for (annotation, advice) in [
        ("closeranks.dev/requried: rack", "`closeranks.dev/required`?"),
        ("closeranks.io/required: rack", "`closeranks.dev/required`?"),
        ("closeranks.dev.required: rack", "`closeranks.dev/required`?"),
        ("closerank.dev/gang: g", "`closeranks.dev/gang`?"),
        ("closeranks.dev/required: rakc", "`rack`?"),
        ("closeranks.dev/required: ''", "must not be empty"),
        ("closeranks.dev/segments: 2@rak", "`rack`?"),
        ("closeranks.dev/segments: 0@rack", "above 0"),
        ("closeranks.dev/min-members: two", "whole number"),
        ("closeranks.dev/min-members: '3'", "only 2"),
        ("closeranks.dev/disruption: moveable", "`movable`?"),
        ("closeranks.dev/max-runtime: soon", "duration"),
        ("closeranks.dev/gang: g", "for bare pods"),
        ("kai.scheduler/topology-requried-placement: rack", "topology-required-placement`?"),
        ("kai.scheduler/required-placement: rack", "`kai.scheduler/topology-required-placement`?"),
        ("kai.schedular/topology-required-placement: rack", "`kai.scheduler/topology-required-placement`?"),
        ("kai.scheduler/segment-topology-required-placement: rack", "needs kai.scheduler/segment-size"),
    ] {
        let text = job(&format!("note.example.com/about: rak, {annotation}"), "parallelism: 2,", WHOLE, "");
        let planned = plan(&racks(&[2]), std::slice::from_ref(&text));
        assert!(planned.reason("j").is_some_and(|reason| reason.is_invalid()), "{annotation}");
        assert_has(&planned.why("j"), advice);
        let column = planned.0.locate(&planned.gang("j").id, planned.reason("j")).unwrap().column as usize;
        assert!(format!("--- {text}")[column - 1..].starts_with(annotation), "{annotation}");
    }
    let stray = pod("p", "annotations: {closeranks.dev/rank: '1'}", WHOLE, "");
    assert_has(&plan(&racks(&[1]), &[stray]).why("p"), "needs closeranks.dev/gang");
}

#[test]
fn a_rule_that_is_not_supported_is_named() {
    for (key, value) in [("gpu-fraction", "'0.5'"), ("gpu-memory", "'2000'")] {
        let why = plan(&racks(&[1]), &[pod("p", &format!("annotations: {{{key}: {value}}}"), WHOLE, "")]).why("p");
        assert!(why.starts_with("unsupported") && why.contains(key), "{key}: {why}");
    }
}

#[test]
fn what_people_and_tools_add_is_no_mistake() {
    let metadata = "labels: {gpu-memory: 80gb, app.kubernetes.io/name: closeranks, closeranks.example.com/role: x, \
        closeranks.dev/queue: default, kai.scheduler/queue: default-queue, kueue.x-k8s.io/queue-name: q}, \
        annotations: {gpu-memory-utilization: '0.9', cni.projectcalico.org/podIP: x, kai.scheduler/preemption-delay: 5m, \
        pod-group-name: pg-p-0a1b2c3d-0000-4000-8000-0123456789ab, closeranks.dev/max-runtime: 1h30m, \
        kai.scheduler/topology-required-placement: '', volcano.sh/topology: x}";
    let planned = plan(&racks(&[1]), &[pod("p", metadata, WHOLE, "hostIP: x, hostIPs: [], podIP: x, qosClass: x")]);
    assert_eq!((planned.why("p"), planned.warnings()), (String::new(), vec![]));
}

#[test]
fn kinds_are_passed_over_mentioned_or_corrected() {
    let of = |kind: &str| {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        [object(api_version, kind, "x", "", "spec: {}")]
    };
    for kind in [
        "v1 Service",
        "v1 ConfigMap",
        "v1 PodTemplate",
        "rbac.authorization.k8s.io/v1 Role",
        "kueue.x-k8s.io/v1beta1 Topology",
        "karpenter.sh/v1 NodePool",
        "longhorn.io/v1beta2 Node",
        "metrics.k8s.io/v1beta1 NodeMetrics",
        "kai.scheduler/v1 Config",
        "rabbitmq.com/v1beta1 Queue",
        "policy/v1beta1 PodDisruptionBudget",
    ] {
        assert_eq!(plan(&[], &of(kind)).warnings(), [""; 0], "{kind}");
    }
    for kind in ["apps/v1 DaemonSet", "ray.io/v1 RayCronJob"] {
        assert_has(&plan(&[], &of(kind)).warnings().concat(), kind.rsplit(' ').next().unwrap());
    }
    for (kind, meant) in [
        ("batch/v1 job", "`Job`"),
        ("v1 job", "`Job` of `batch/v1`"),
        ("v1 Ndoe", "`Node`"),
        ("batch Job", "`batch/v1`"),
        ("batch/v2 Job", "`batch/v1`"),
        ("kubeflow.org/v1 PytorchJob", "`PyTorchJob`"),
        ("training.kubeflow.org/v1 PyTorchJob", "`kubeflow.org/v1`"),
        ("jobset.sigs.k8s.io/v1alpha2 JobSet", "`jobset.x-k8s.io/v1alpha2`"),
        ("kai.scheduler Topology", "`kai.scheduler/v1alpha1`"),
        ("closeranks.io/v1alpha1 Topology", "`closeranks.dev/v1alpha1`"),
        ("closeranks.dev/v1alpha1 Qeue", "`Queue`"),
    ] {
        let error = error(&of(kind));
        assert!(error.starts_with("in:1:") && error.ends_with(&format!("did you mean {meant}?")), "{kind}: {error}");
    }
}

#[test]
fn a_field_that_would_do_nothing_or_fit_nowhere_gets_a_warning() {
    for (spec, pod, warning) in [
        ("paralelism: 2,", WHOLE, "did you mean `parallelism`?"),
        ("parallelism: 0,", WHOLE, "Job default/j has no pods"),
        ("replicas: 2,", WHOLE, "a Job has `parallelism`"),
        ("nodeSelector: {pool: x},", WHOLE, "`nodeSelector` is ignored here; it belongs in the pod's `spec`"),
        ("annotations: {},", WHOLE, "it belongs under `metadata`"),
        ("", "containers: [{resources: {nvidia.com/gpu: 8}}]", "it belongs under `requests` or `limits`"),
        ("", "containers: [{limits: {nvidia.com/gpu: 8}}]", "it belongs under a container's `resources`"),
        ("", "containers: [{resources: {limits: {nvidia.com/gpus: 8}}}]", "did you mean `nvidia.com/gpu`?"),
        ("", "nodeSelector: {nvidia.com/gpu.cliqe: a}", "did you mean `nvidia.com/gpu.clique`?"),
        ("", "nodeSelector: {nvidia.com/gpu.clique: A}", "did you mean `a`?"),
        ("", "priorityClassName: absent", "PriorityClass `absent` is not in the input"),
    ] {
        let warnings = plan(&racks(&[1]), &[job("", spec, pod, "")]).warnings();
        assert!(warnings.len() == 1 && warnings[0].contains(warning), "{spec} {pod}: {warnings:?}");
    }
    let lost = pod("p", "", "nodeName: gone", "");
    assert_has(&plan(&racks(&[1]), &[lost]).warnings().concat(), "node `gone` is not in the input");
}

#[test]
fn a_bad_value_is_an_error_with_its_line_and_field() {
    for (spec, pod, message) in [
        ("parallelism: -1,", WHOLE, "spec.parallelism"),
        ("completionMode: indexed,", WHOLE, "`Indexed`"),
        ("", "containers: [{resources: {limits: {memory: 64GB}}}]", "did you mean `64G`?"),
        ("", "tolerations: [{operator: Exist}]", "`Exists`"),
    ] {
        let error = error(&[node("n", "", ""), job("", spec, pod, "")]);
        assert!(error.starts_with("in:2:") && error.contains(message), "{error}");
    }
}

#[test]
fn absurd_sizes_are_refused_before_anything_is_built() {
    let jobs = format!(
        "spec: {{replicatedJobs: [{{name: x, replicas: 4000000000, template: {{spec: {{{}}}}}}}]}}",
        template("", WHOLE)
    );
    for text in [
        job("", "parallelism: 2147483647,", WHOLE, ""),
        object("jobset.x-k8s.io/v1alpha2", "JobSet", "j", "", &jobs),
        pod("p", "labels: {closeranks.dev/gang: j, closeranks.dev/gang-size: '4000000000'}", WHOLE, ""),
    ] {
        assert_has(&plan(&racks(&[1]), &[text]).why("j"), "a gang may have 100000");
    }
    let large = job("", "parallelism: 100000,", WHOLE, "").replace("name: j,", "generateName: j,");
    assert_has(&error(&vec![large; 30]), "pods in all");
    let error = error(&[node(&"n".repeat(100_000), "", "")]);
    assert!(error.len() < 200 && error.contains("longer than 253"), "{error}");
}
