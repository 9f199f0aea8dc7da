//! Where persistent volumes let a pod go.

use crate::support::*;

const RACK: &str = "nvidia.com/gpu.clique";
const HOST: &str = "kubernetes.io/hostname";
const BY_HAND: &str = "kubernetes.io/no-provisioner";

fn class(provisioner: &str, more: &str) -> String {
    let rest = format!("provisioner: {provisioner}, volumeBindingMode: WaitForFirstConsumer, {more}");
    object("storage.k8s.io/v1", "StorageClass", "fast", "", &rest)
}

fn wish(size: &str, mode: &str) -> String {
    format!("storageClassName: fast, accessModes: [{mode}], resources: {{requests: {{storage: {size}}}}}")
}

fn claim(name: &str, spec: &str) -> String {
    object("v1", "PersistentVolumeClaim", name, "", &format!("spec: {{{spec}}}"))
}

fn volume(name: &str, size: &str, (key, value): (&str, &str), more: &str) -> String {
    let term = format!("{{matchExpressions: [{{key: {key}, operator: In, values: [{value}]}}]}}");
    let spec = format!("storageClassName: fast, accessModes: [ReadWriteOnce], capacity: {{storage: {size}}}, {more}");
    object(
        "v1",
        "PersistentVolume",
        name,
        "",
        &format!("spec: {{nodeAffinity: {{required: {{nodeSelectorTerms: [{term}]}}}}, {spec}}}"),
    )
}

fn mounting(claim: &str) -> String {
    format!("volumes: [{{name: v, persistentVolumeClaim: {{claimName: {claim}}}}}]")
}

/// The gang `g`, whose pods have a claim each.
fn gang_with_claims(pods: usize) -> Vec<String> {
    let tags = format!("annotations: {{closeranks.dev/gang: g, closeranks.dev/gang-size: '{pods}'}}");
    let member = |at| {
        [
            pod(&format!("g{at}"), &tags, &mounting(&format!("c{at}")), ""),
            claim(&format!("c{at}"), &wish("1Gi", "ReadWriteOnce")),
        ]
    };
    (0..pods).flat_map(member).collect()
}

fn sorted(mut nodes: Vec<&str>) -> String {
    nodes.sort();
    nodes.join(" ")
}

#[test]
fn a_bound_volume_keeps_its_pods_within_its_affinity_and_its_zone() {
    let objects = [claim("c", "volumeName: v"), job("", "parallelism: 2,", &format!("{WHOLE}, {}", mounting("c")), "")];
    let with = |volume: String, cluster: Vec<String>| plan(&cluster, &[&objects[..], &[volume]].concat());
    assert_eq!(with(volume("v", "1Gi", (RACK, "b"), ""), racks(&[2, 3])).racks("j"), "bb");
    assert_has(&with(volume("v", "1Gi", (RACK, "b"), ""), racks(&[2, 1])).why("j"), "2 out of reach of its volumes");

    let zoned =
        Vec::from_iter(["x", "y", "z"].map(|zone| node(zone, &format!("topology.kubernetes.io/zone: {zone}"), "")));
    let labelled = object("v1", "PersistentVolume", "v", "labels: {failure-domain.beta.kubernetes.io/zone: x__z}", "");
    assert_eq!(with(labelled, zoned).nodes("j"), ["x", "z"]);
}

#[test]
fn a_claim_that_cannot_be_used_says_why_and_where() {
    let deleted = object("v1", "PersistentVolumeClaim", "c", "deletionTimestamp: '2026-01-01T00:00:00Z'", "");
    for (object, words) in [
        (claim("other", ""), "which is not in the input"),
        (claim("c", ""), "which is not bound yet"),
        (claim("c", "storageClassName: slow"), "which has the missing StorageClass slow"),
        (claim("c", "volumeName: gone"), "which is bound to a missing PersistentVolume, gone"),
        (deleted, "which is being deleted"),
    ] {
        let text = job("", "", &mounting("c"), "");
        let planned = plan(&racks(&[1]), &[text.clone(), object]);
        assert_has(&planned.why("j"), &format!("awaiting: It waits for PersistentVolumeClaim c, {words}"));
        let column = planned.0.locate(&planned.gang("j").id, planned.reason("j")).unwrap().column as usize;
        assert!(format!("--- {text}")[column - 1..].starts_with("persistentVolumeClaim"));
    }
}

#[test]
fn a_volume_is_made_only_where_its_class_allows_and_has_room() {
    let allowed = format!("allowedTopologies: [{{matchLabelExpressions: [{{key: {RACK}, values: [b, c]}}]}}]");
    let ephemeral = format!(
        "volumes: [{{name: v, ephemeral: {{volumeClaimTemplate: {{spec: {{{}}}}}}}}}]",
        wish("5Gi", "ReadWriteOnce")
    );
    let mut objects = vec![class("csi.example.com", &allowed), job("", "", &format!("{WHOLE}, {ephemeral}"), "")];
    assert_eq!(plan(&racks(&[1, 2, 3]), &objects).racks("j"), "b");

    objects.push(object("storage.k8s.io/v1", "CSIDriver", "csi.example.com", "", "spec: {storageCapacity: true}"));
    assert_has(&plan(&racks(&[1, 2, 3]), &objects).why("j"), "6 out of reach of a 5Gi volume of class fast");
    objects.extend([("a", "9Gi"), ("b", "4Gi"), ("c", "5Gi")].map(|(rack, size)| {
        let rest =
            format!("storageClassName: fast, capacity: {size}, nodeTopology: {{matchLabels: {{{RACK}: {rack}}}}}");
        object("storage.k8s.io/v1", "CSIStorageCapacity", rack, "", &rest)
    }));
    assert_eq!(plan(&racks(&[1, 2, 3]), &objects).racks("j"), "c");
}

#[test]
fn each_pod_of_a_gang_gets_a_local_disk_of_its_own() {
    let disks = [("1Gi", "a0"), ("1Gi", "a1"), ("2Gi", "a1"), ("1Mi", "a2")].into_iter().enumerate();
    let disks = disks.map(|(at, (size, host))| volume(&format!("d{at}"), size, (HOST, host), ""));
    let cluster = [racks(&[4]), vec![class(BY_HAND, "")], disks.collect()].concat();
    assert_eq!(sorted(plan(&cluster, &gang_with_claims(3)).nodes("g")), "a0 a1 a1");
    assert_has(&plan(&cluster, &gang_with_claims(4)).why("g"), "needs 4 pods, and the cluster has room for 3");
}

#[test]
fn volumes_that_several_nodes_reach_go_to_one_claim_each() {
    let shared =
        ["a", "b", "b"].into_iter().enumerate().map(|(at, rack)| volume(&format!("s{at}"), "1Gi", (RACK, rack), ""));
    let cluster = [racks(&[1, 1]), vec![class(BY_HAND, "")], shared.collect()].concat();
    assert_eq!(sorted(plan(&cluster, &gang_with_claims(3)).nodes("g")), "a0 b0 b0");
    assert_has(&plan(&cluster, &gang_with_claims(4)).why("g"), "It waits for a free volume for PersistentVolumeClaim");

    let lone = |at| {
        [
            pod(&format!("p{at}"), "", &mounting(&format!("c{at}")), ""),
            claim(&format!("c{at}"), &wish("1Gi", "ReadWriteOnce")),
        ]
    };
    let planned = plan(&cluster, &Vec::from_iter((0..4).flat_map(lone)));
    assert_eq!(sorted(["p0", "p1", "p2", "p3"].map(|name| planned.nodes(name)[0]).to_vec()), "- a0 b0 b0");
}

#[test]
fn a_pod_with_two_claims_goes_where_there_are_two_volumes() {
    let volumes = [
        volume("v0", "5Gi", (HOST, "a0"), ""),
        volume("v1", "5Gi", (HOST, "b1"), ""),
        volume("v2", "1Gi", (RACK, "b"), ""),
    ];
    let mounts = "volumes: [{persistentVolumeClaim: {claimName: small}}, {persistentVolumeClaim: {claimName: large}}]";
    let claims = [claim("small", &wish("1Gi", "ReadWriteOnce")), claim("large", &wish("5Gi", "ReadWriteOnce"))];
    let objects = [&volumes[..], &claims, &[class(BY_HAND, ""), pod("p", "", mounts, "")]].concat();
    assert_eq!(plan(&racks(&[1, 2]), &objects).nodes("p"), ["b1"]);
}

#[test]
fn pods_that_share_an_unbound_claim_stay_where_one_volume_can_reach() {
    let allowed = format!("allowedTopologies: [{{matchLabelExpressions: [{{key: {RACK}, values: [a, b]}}]}}]");
    let objects = |pods: usize| {
        let job = job("", &format!("parallelism: {pods},"), &format!("{WHOLE}, {}", mounting("c")), "");
        [class("csi.example.com", &allowed), claim("c", &wish("1Gi", "ReadWriteMany")), job]
    };
    assert_eq!(plan(&racks(&[2, 3]), &objects(3)).racks("j"), "bbb");
    assert_has(&plan(&racks(&[2, 3]), &objects(4)).why("j"), "sharing the unbound claim c leaves room for 3");
}

#[test]
fn some_volumes_bear_only_one_pod_and_some_nodes_only_so_many_volumes() {
    let bound = |at: u32, mode: &str| {
        let csi = format!("spec: {{csi: {{driver: csi.example.com}}, accessModes: [{mode}]}}");
        vec![
            object("v1", "PersistentVolume", &format!("v{at}"), "", &csi),
            claim(&format!("c{at}"), &format!("volumeName: v{at}, accessModes: [{mode}]")),
        ]
    };
    let users = |second: &str| {
        vec![pod("first", "", &format!("nodeName: a0, {}", mounting("c0")), ""), pod("p", "", &mounting(second), "")]
    };
    let planned = plan(&racks(&[2]), &[bound(0, "ReadWriteOncePod"), users("c0")].concat());
    assert_has(&planned.why("p"), "2 barred by the ReadWriteOncePod claim c0");

    let limit = object(
        "storage.k8s.io/v1",
        "CSINode",
        "a0",
        "",
        "spec: {drivers: [{name: csi.example.com, allocatable: {count: 1}}]}",
    );
    let objects = [bound(0, "ReadWriteOnce"), bound(1, "ReadWriteOnce"), users("c1"), vec![limit]].concat();
    assert_has(&plan(&racks(&[1]), &objects).why("p"), "1 short of csi.example.com/volumes");
    assert_eq!(plan(&racks(&[2]), &objects).nodes("p"), ["a1"]);

    for (read_only, node) in [(true, "a0"), (false, "-")] {
        let disk =
            |read_only| format!("volumes: [{{name: v, gcePersistentDisk: {{pdName: d, readOnly: {read_only}}}}}]");
        let pods = [pod("first", "", &format!("nodeName: a0, {}", disk(true)), ""), pod("p", "", &disk(read_only), "")];
        assert_eq!(plan(&racks(&[1]), &pods).nodes("p"), [node]);
    }
}
