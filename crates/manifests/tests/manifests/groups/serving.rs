//! Disaggregated serving: prefill and decode start together, each in one rack and both in one zone.

use super::{IN_RACK, RACK, gangs, in_subgroup, kai_group, named_job, pods, roles};
use crate::support::{Planned, WHOLE, assert_has, node, object, plan};

const ZONE: &str = "topology.kubernetes.io/zone";

/// Writes so many pods of a subgroup.
type Owner<'a> = &'a dyn Fn(&str, usize) -> Vec<String>;

/// Racks `a` and `b` are in one zone, and `c` and `d` in another.
fn zones(sizes: [usize; 4]) -> Vec<String> {
    let rack = |(size, rack): (usize, char)| {
        let labels = format!("{RACK}: {rack}, {ZONE}: {}", if rack < 'c' { "east" } else { "west" });
        (0..size).map(move |at| node(&format!("{rack}{at}"), &labels, ""))
    };
    sizes.into_iter().zip('a'..).flat_map(rack).collect()
}

/// Prefill has two pods and decode three. Returns the plan in which they fit.
#[track_caller]
fn assert_served(name: &str, objects: &[String]) -> Planned {
    let neither = plan(&zones([3, 1, 2, 2]), objects);
    assert_eq!(neither.racks(name), "-----", "{}", neither.why(name));
    let both = plan(&zones([3, 1, 2, 3]), objects);
    let mut racks = Vec::from_iter(both.racks(name).chars());
    racks.sort_unstable();
    assert_eq!(String::from_iter(racks), "ccddd", "{}", both.why(name));
    both
}

fn two_subgroups() -> String {
    kai_group(&format!(
        "topologyConstraint: {{requiredTopologyLevel: zone}}, \
         subGroups: [{{name: prefill, minMember: 2, {IN_RACK}}}, {{name: decode, minMember: 3, {IN_RACK}}}]"
    ))
}

fn template(metadata: &str) -> String {
    format!("{{metadata: {{{metadata}}}, spec: {{{WHOLE}}}}}")
}

fn leader_worker_set(name: &str, replicas: usize, size: usize, annotations: &str, leaves: [&str; 2]) -> String {
    let [leader, worker] = leaves.map(|leaf| template(&in_subgroup(leaf)));
    let spec = format!(
        "spec: {{replicas: {replicas}, leaderWorkerTemplate: {{size: {size}, leaderTemplate: {leader}, workerTemplate: {worker}}}}}"
    );
    object("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", name, &format!("annotations: {{{annotations}}}"), &spec)
}

#[test]
fn a_kai_group_spans_owners_of_any_kind() {
    let replicated = |kind: &'static str| {
        move |name: &str, size: usize| {
            let spec = format!("spec: {{replicas: {size}, template: {}}}", template(&in_subgroup(name)));
            vec![object("apps/v1", kind, name, "", &spec)]
        }
    };
    let owners: [Owner; 5] = [
        &|name, size| pods(name, size, &in_subgroup(name), ""),
        &|name, size| vec![named_job(name, size, "", &in_subgroup(name))],
        &replicated("Deployment"),
        &replicated("StatefulSet"),
        &|name, size| vec![leader_worker_set(name, 1, size, "", [name, name])],
    ];
    for (prefill, decode) in owners.iter().zip(owners.iter().cycle().skip(1)) {
        let planned = assert_served("g", &[prefill("prefill", 2), decode("decode", 3), vec![two_subgroups()]].concat());
        assert_eq!((gangs(&planned), planned.racks("g")), ("PodGroup g".into(), "ccddd".into()));
    }
}

#[test]
fn an_owners_own_rule_holds_across_the_subgroups_that_it_is_in() {
    let leaves = |of: &str, workers: usize| {
        format!(
            "{{name: {of}}}, {{name: {of}-workers, parent: {of}, minMember: {workers}}}, \
             {{name: {of}-leader, parent: {of}, minMember: 1}}"
        )
    };
    let (prefill, decode) = (leaves("prefill", 1), leaves("decode", 2));
    let group =
        kai_group(&format!("topologyConstraint: {{requiredTopologyLevel: zone}}, subGroups: [{prefill}, {decode}]"));
    let set = |name: &str, replicas, size| {
        let leaves = [format!("{name}-leader"), format!("{name}-workers")];
        leader_worker_set(name, replicas, size, "closeranks.dev/required: rack", [&leaves[0], &leaves[1]])
    };
    let planned = assert_served("g", &[group.clone(), set("prefill", 1, 2), set("decode", 1, 3)]);
    assert_eq!(roles(&planned, "g"), "decode-leader:d decode-workers:dd prefill-leader:c prefill-workers:c");

    let interleaved = plan(&zones([9; 4]), &[group, set("prefill", 2, 2), set("decode", 1, 3)]);
    assert_has(&interleaved.why("g"), "on pods that its group's subgroups take apart");
}

#[test]
fn the_replicas_in_a_subgroup_each_start_whole() {
    let objects = [kai_group("minMember: 2"), leader_worker_set("s", 3, 2, "", ["", ""])];
    assert_eq!(plan(&zones([5, 0, 0, 0]), &objects).racks("g"), "aaaa--");
}

#[test]
fn a_pod_gang_serves() {
    let pack = |label: &str| format!("topologyConstraint: {{packConstraint: {{required: {label}}}}}");
    let spec = format!(
        "spec: {{podgroups: [{{name: p, minReplicas: 2, {0}}}, {{name: dl, minReplicas: 1}}, {{name: dw, minReplicas: 2}}], \
         topologyConstraintGroupConfigs: [{{name: d, podGroupNames: [dl, dw], {0}}}], {1}}}",
        pack(RACK),
        pack(ZONE)
    );
    let clique = |(name, size): (&str, usize)| {
        let metadata = format!(
            "labels: {{grove.io/podgang: g, grove.io/podclique: {name}}}, annotations: {{pod-group-name: g}}, \
             ownerReferences: [{{apiVersion: grove.io/v1alpha1, kind: PodClique, name: {name}}}]"
        );
        pods(name, size, &metadata, "")
    };
    let gang = object("scheduler.grove.io/v1alpha1", "PodGang", "g", "", &spec);
    let planned = assert_served("g", &[[("p", 2), ("dl", 1), ("dw", 2)].map(clique).concat(), vec![gang]].concat());
    assert_eq!((gangs(&planned), roles(&planned, "g")), ("PodGang g".into(), "p:cc dl:d dw:dd".into()));
}

#[test]
fn a_pod_clique_set_serves_and_scales() {
    let set = |replicas: usize, decoders: usize| {
        let clique = |name: &str, size: usize, more: &str| {
            format!("{{name: {name}, spec: {{roleName: {name}, replicas: {size}, podSpec: {{{WHOLE}}}}}, {more}}}")
        };
        let in_rack = "topologyConstraint: {pack: {required: rack}}";
        let cliques = [clique("prefill", 2, in_rack), clique("leader", 1, ""), clique("worker", 2, "")].join(", ");
        let spec = format!(
            "spec: {{replicas: {replicas}, template: {{topologyConstraint: {{packDomain: zone}}, cliques: [{cliques}], \
             podCliqueScalingGroups: [{{name: d, cliqueNames: [leader, worker], replicas: {decoders}, {in_rack}}}]}}}}"
        );
        [object("grove.io/v1alpha1", "PodCliqueSet", "s", "", &spec)]
    };
    assert_served("s-0", &set(1, 1));
    let scaled = plan(&zones([2, 7, 0, 0]), &set(2, 3));
    assert_eq!(gangs(&scaled), "PodGang s-0, PodGang s-1");
    assert_eq!((scaled.racks("s-0"), scaled.racks("s-1")), ("aabbbbbb---".into(), "-".repeat(11)));
    assert_has(&plan(&zones([1; 4]), &set(4_000_000_000, 1)).why("s-0"), "more than 100000 cliques");
}

#[test]
fn a_volcano_job_serves() {
    let hyper_node = |name: &str, tier: usize, kind: &str, pattern: &str| {
        let members = format!("members: [{{type: {kind}, selector: {{regexMatch: {{pattern: '{pattern}'}}}}}}]");
        object("topology.volcano.sh/v1alpha1", "HyperNode", name, "", &format!("spec: {{tier: {tier}, {members}}}"))
    };
    let mut objects = Vec::from(["a", "b", "c", "d"].map(|rack| hyper_node(rack, 1, "Node", &format!("^{rack}"))));
    objects.extend([hyper_node("east", 2, "HyperNode", "^[ab]$"), hyper_node("west", 2, "HyperNode", "^[cd]$")]);
    let task = |name: &str, size: usize| {
        format!(
            "{{name: {name}, replicas: {size}, template: {}, partitionPolicy: {{totalPartitions: 1, partitionSize: {size}, \
             networkTopology: {{highestTierAllowed: 1}}}}}}",
            template("")
        )
    };
    let spec =
        format!("spec: {{networkTopology: {{highestTierAllowed: 2}}, tasks: [{}, {}]}}", task("p", 2), task("d", 3));
    objects.push(object("batch.volcano.sh/v1alpha1", "Job", "v", "", &spec));
    assert_served("v", &objects);
}

#[test]
fn a_job_set_serves_and_kais_minimum_takes_the_jobs_that_fit() {
    let set = |annotations: &str, spec: &str| {
        let pods = template("annotations: {closeranks.dev/required: rack}");
        let jobs = [("decode", 3), ("prefill", 2)].map(|(name, size)| {
            format!("{{name: {name}, template: {{spec: {{parallelism: {size}, template: {pods}}}}}}}")
        });
        let spec = format!("spec: {{replicatedJobs: [{}], {spec}}}", jobs.join(", "));
        [object("jobset.x-k8s.io/v1alpha2", "JobSet", "s", &format!("annotations: {{{annotations}}}"), &spec)]
    };
    assert_served("s", &set("closeranks.dev/required: zone", ""));
    let (one, cluster) = ("kai.scheduler/batch-min-member: '1'", zones([2, 0, 0, 0]));
    assert_eq!(plan(&cluster, &set(one, "")).racks("s"), "---aa");
    assert_eq!(plan(&cluster, &set(one, "startupPolicy: {startupPolicyOrder: InOrder}")).racks("s"), "-----");
}
