//! The gang that each kind of owner declares.

use crate::support::*;

const RACK: &str = "closeranks.dev/required: rack";

#[test]
fn a_job_is_the_pods_that_it_runs_at_once() {
    for (spec, status, expected) in [
        ("", "", "a"),
        ("parallelism: 3,", "", "aaa"),
        ("completions: 3,", "", "a"),
        ("parallelism: 3, completions: 2,", "", "aa"),
        ("parallelism: 2, completions: 9,", "", "aa"),
        ("parallelism: 3, completions: 9,", "succeeded: 8", "add"),
        ("parallelism: 2,", "succeeded: 1", "dd"),
        ("parallelism: 4, completions: 4, completionMode: Indexed,", "succeeded: 3, completedIndexes: '0,2-3'", "dadd"),
        ("parallelism: 2, completions: 2, completionMode: Indexed,", "failedIndexes: '0'", "da"),
        ("parallelism: 5,", "", "-----"),
        ("parallelism: 2, suspend: true,", "", "--"),
    ] {
        assert_eq!(plan(&racks(&[4]), &[job("", spec, WHOLE, status)]).racks("j"), expected, "{spec} {status}");
    }
    for end in ["Complete", "Failed"] {
        let ended = job("", "", WHOLE, &format!("conditions: [{{type: {end}, status: 'True'}}]"));
        assert!(plan(&racks(&[1]), &[ended]).find("j").is_none());
    }
}

fn job_pod(index: u32, node: &str, phase: &str) -> String {
    let metadata = format!(
        "ownerReferences: [{{apiVersion: batch/v1, kind: Job, name: j, uid: u1, controller: true}}], \
         labels: {{batch.kubernetes.io/job-completion-index: '{index}'}}"
    );
    pod(&format!("j-{index}"), &metadata, &format!("nodeName: '{node}', {WHOLE}"), &format!("phase: {phase}"))
}

const INDEXED_PAIR: &str = "parallelism: 2, completions: 2, completionMode: Indexed,";

#[test]
fn bound_members_fix_the_domain() {
    let planned = plan(&racks(&[2, 3]), &[job(RACK, INDEXED_PAIR, WHOLE, ""), job_pod(1, "b2", "Running")]);
    assert_eq!((planned.racks("j").as_str(), planned.nodes("j")[1]), ("bb", "b2"));
    assert_has(&plan(&racks(&[2]), &[job_pod(0, "", "Pending")]).why("j"), "owner_missing");
}

#[test]
fn a_finished_job_that_is_submitted_again_starts_afresh() {
    let finished = job("", INDEXED_PAIR, WHOLE, "conditions: [{type: Complete, status: 'True'}]");
    let objects =
        [finished, job_pod(0, "a0", "Succeeded"), job_pod(1, "a1", "Succeeded"), job("", INDEXED_PAIR, WHOLE, "")];
    assert_eq!(plan(&racks(&[2]), &objects).racks("j"), "aa");
}

#[test]
fn objects_with_only_a_generate_name_are_distinct() {
    let unnamed = job("", "", WHOLE, "").replace("name: j,", "generateName: run,");
    let planned = plan(&racks(&[2]), &[unnamed.clone(), unnamed]);
    assert_eq!((planned.racks("run#1") + &planned.racks("run#2"), planned.warnings()), ("aa".into(), vec![]));
}

/// `rules` are on the Job template and on the pod template.
fn replicated(name: &str, replicas: u32, pods: u32, rules: [&str; 2], more: &str) -> String {
    let spec = format!("parallelism: {pods}, completions: {pods}, {}", template(rules[1], WHOLE));
    format!(
        "{{name: {name}, replicas: {replicas}, template: {{metadata: {{annotations: {{{}}}}}, spec: {{{spec}}}}}, {more}}}",
        rules[0]
    )
}

fn job_set(rules: &str, jobs: &[String], more: &str) -> String {
    let spec = format!("spec: {{replicatedJobs: [{}], {more}}}", jobs.join(", "));
    object("jobset.x-k8s.io/v1alpha2", "JobSet", "s", &format!("annotations: {{{rules}}}"), &spec)
}

#[test]
fn a_job_set_rule_covers_what_it_is_written_on() {
    let placed = |sizes: &[usize], [set, job, pod]: [&str; 3]| {
        let jobs = [replicated("x", 2, 2, [job, pod], ""), replicated("y", 1, 1, ["", ""], "")];
        !plan(&racks(sizes), &[job_set(set, &jobs, "")]).racks("s").contains('-')
    };
    for (rules, enough, too_little) in [
        ([RACK, "", ""], &[5][..], &[4, 4][..]),
        (["", "", RACK], &[4, 1], &[3, 3]),
        (["", RACK, ""], &[2, 2, 1], &[3, 1, 1]),
    ] {
        assert!(placed(enough, rules) && !placed(too_little, rules), "{rules:?}");
    }
}

#[test]
fn room_is_planned_for_later_jobs_unless_they_wait_for_one_to_complete() {
    let after = |name: &str, on: &str, status: &str| {
        replicated(name, 1, 1, ["", ""], &format!("dependsOn: [{{name: {on}, status: {status}}}]"))
    };
    let plain = |name: &str| replicated(name, 1, 1, ["", ""], "");
    for (jobs, more, nodes, expected) in [
        (vec![plain("x"), after("y", "x", "Ready")], "", 1, "--"),
        (vec![plain("x"), after("y", "x", "Ready")], "", 2, "aa"),
        (vec![plain("x"), plain("y")], "startupPolicy: {startupPolicyOrder: InOrder}", 1, "--"),
        (vec![plain("x"), after("y", "x", "Complete")], "", 2, "a-"),
        (vec![plain("x"), after("y", "x", "Complete"), after("z", "y", "Ready")], "", 1, "a--"),
    ] {
        assert_eq!(plan(&racks(&[nodes]), &[job_set("", &jobs, more)]).racks("s"), expected, "{jobs:?}");
    }
}

fn pytorch(rules: &str, workers: u32, worker_rules: &str, more: &str) -> String {
    let (master, worker) = (template("", WHOLE), template(worker_rules, WHOLE));
    let spec = format!(
        "spec: {{pytorchReplicaSpecs: {{Worker: {{replicas: {workers}, {worker}}}, Master: {{{master}}}}}, {more}}}"
    );
    object("kubeflow.org/v1", "PyTorchJob", "t", &format!("annotations: {{{rules}}}"), &spec)
}

#[test]
fn the_master_is_rank_0_of_our_segments_and_outside_kais() {
    let planned = plan(&racks(&[2, 2]), &[pytorch("closeranks.dev/segments: 2@rack", 3, "", "")]);
    assert_eq!(&*planned.gang("t").members[0].role, "Master");
    assert!(["aabb", "bbaa"].contains(&&*planned.racks("t")));
    let kai = "kai.scheduler/segment-size: '2', kai.scheduler/segment-topology-required-placement: rack";
    assert!(["caabb", "cbbaa"].contains(&&*plan(&racks(&[2, 2, 1]), &[pytorch("", 4, kai, "")]).racks("t")));
}

#[test]
fn an_elastic_gang_starts_as_large_as_fits_lowest_ranks_first() {
    for (text, name, expected) in [
        (pytorch("", 4, "", "elasticPolicy: {minReplicas: 2}"), "t", "aaa--"),
        (
            pytorch("", 4, "", "elasticPolicy: {minReplicas: 2}, runPolicy: {schedulingPolicy: {minAvailable: 4}}"),
            "t",
            "-----",
        ),
        (job("kai.scheduler/batch-min-member: '2'", "parallelism: 4,", WHOLE, ""), "j", "aaa-"),
    ] {
        assert_eq!(plan(&racks(&[3]), &[text]).racks(name), expected);
    }
}

#[test]
fn a_pytorch_role_that_does_not_exist_is_a_mistake() {
    let text = pytorch("", 1, "", "").replace("Worker:", "Workers:");
    assert_has(&plan(&racks(&[2]), &[text]).why("t"), "did you mean `Worker`?");
}

fn member(name: &str, size: u32, tags: &str, node: &str) -> String {
    let metadata = format!("annotations: {{closeranks.dev/gang: g, closeranks.dev/gang-size: '{size}', {tags}}}");
    pod(name, &metadata, &format!("nodeName: '{node}', {WHOLE}"), "")
}

#[test]
fn bare_pods_make_a_gang() {
    let rank = |rank: u32| format!("closeranks.dev/rank: '{rank}', {RACK}");
    let planned = plan(&racks(&[2, 3]), &[member("p", 2, &rank(1), "b1"), member("q", 2, &rank(0), "")]);
    assert_eq!((planned.racks("g").as_str(), planned.nodes("g")[1]), ("bb", "b1"));
    let role = |role: &str| format!("closeranks.dev/role: {role}");
    let planned = plan(&racks(&[2]), &[member("p", 2, &role("x"), ""), member("q", 2, &role("X"), "")]);
    assert_eq!((planned.racks("g").as_str(), planned.gang("g").root.groups.len()), ("aa", 2));
    for (pods, why) in [
        ([member("p", 3, "", ""), member("q", 3, "", "")], "Only 2 of the 3"),
        ([member("p", 2, "", ""), member("q", 3, "", "")], "disagree on closeranks.dev/gang-size"),
        ([member("p", 2, &rank(0), ""), member("q", 2, &rank(0), "")], "Two of its pods have the rank 0"),
        ([member("p", 2, &rank(1), ""), member("q", 2, &rank(2), "")], "ranks count from 0"),
    ] {
        let planned = plan(&racks(&[3]), &pods);
        assert_has(&planned.why("g"), why);
        assert!(!planned.racks("g").contains('a'));
    }
}

#[test]
fn priority_comes_before_age_and_age_before_name() {
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "high", "", "value: 10");
    let old = "creationTimestamp: '2026-01-01T00:00:00Z'";
    for (first, second, winner) in [
        (("", ""), ("", ""), "p"),
        (("", ""), (old, ""), "q"),
        ((old, ""), ("", "priorityClassName: high"), "q"),
        (("", "priority: 11"), (old, "priorityClassName: high"), "p"),
        (("", "priority: 11"), ("", "priorityClassName: system-node-critical"), "q"),
    ] {
        let make = |name, (metadata, spec): (&str, &str)| pod(name, metadata, &format!("{WHOLE}, {spec}"), "");
        let planned = plan(&racks(&[1]), &[make("q", second), make("p", first), class.clone()]);
        assert_eq!((planned.racks(winner), planned.warnings()), ("a".into(), vec![]), "{first:?} {second:?}");
    }
}

#[test]
fn the_order_of_the_input_does_not_matter() {
    let mut objects = racks(&[3, 4, 2]);
    objects.extend([job(RACK, INDEXED_PAIR, WHOLE, ""), job_pod(1, "b2", "Running"), pytorch(RACK, 2, "", "")]);
    objects.extend([
        member("p", 2, "", ""),
        member("q", 2, "", ""),
        job_set("", &[replicated("x", 3, 1, ["", ""], "")], ""),
    ]);
    let outcome = |objects: &[String]| {
        let planned = plan(&[], objects);
        ["j", "t", "g", "s"].map(|name| planned.nodes(name).concat() + &planned.why(name))
    };
    let expected = outcome(&objects);
    for step in 1..objects.len() {
        objects.rotate_left(step);
        objects[step..].reverse();
        assert_eq!(outcome(&objects), expected);
    }
}
