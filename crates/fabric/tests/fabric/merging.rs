use serde_json::json;

use crate::fixtures::{AWS, CSV, DESCRIBED, MATRIX, TREE, UUID, lldp, query};
use crate::support::{assert_notes, outline, try_survey};

#[track_caller]
fn check(files: &[(&str, &str)], expected: &str, notes: &[&str]) {
    let survey = try_survey(files).expect("they can be merged");
    assert_eq!(outline(&survey.fabric.expect("they describe a fabric")).replace(UUID, "u"), expected);
    assert_notes(&survey.notes, notes);
}

#[test]
fn sources_that_agree_need_no_note_whatever_they_call_things() {
    let renamed = CSV.replace("top,l", "top,switch").replace("n14,", "N14.example.com,") + "n20,top,switch1\n";
    check(&[("a", TREE), ("b", &renamed)], "spine/leaf: top/l0=n1,n2 top/l1=n3,n14,n20", &[]);
}

#[test]
fn where_they_disagree_the_first_is_believed() {
    let files = [("a", "host,leaf\nn[1-3],a\nn[4-6],b\n"), ("b", "host,leaf\nn[1-2],a\nn[3-6],b\n")];
    check(&files, "leaf: a=n1,n2,n3 b=n4,n5,n6", &["disagree on the leaf of n3;"]);
}

#[test]
fn an_nvlink_domain_goes_below_the_switches_that_hold_it() {
    let inside = "host,clique\nn[1-2],a\nn3,b\nn14,c\n";
    check(&[("a", TREE), ("b", inside)], "spine/leaf/clique*: top/l0/a=n1,n2 top/l1/b=n3 top/l1/c=n14", &[]);
    check(&[("b", inside), ("a", TREE)], "spine/leaf/clique*: top/l0/a=n1,n2 top/l1/b=n3 top/l1/c=n14", &[]);
    check(
        &[("a", TREE), ("b", "host,clique\nn[1-3],a\nn14,b\n")],
        "spine/clique*/leaf: top/a/l0=n1,n2 top/a/l1=n3 top/b/l1=n14",
        &[
            "NVLink domains do not nest in leaf domains, so `clique` is put above `leaf`, and a leaf that lies in several",
        ],
    );
}

#[test]
fn an_nvlink_domain_that_labels_cut_is_noted() {
    let text = "host,spine,leaf,clique\nn1,s,l0,a\nn2,s,l1,a\n";
    check(&[("a", text)], "spine/leaf/clique*: s/l0/a=n1 s/l1/a=n2", &["each part counts as a domain: a"]);
}

#[test]
fn instances_are_found_by_their_provider_id() {
    let one = AWS.replace("i-02", "n2");
    let nodes = DESCRIBED.replace("fabric.topograph.run", "example.com");
    check(&[("a", &nodes), ("b", &one)], "core/spine/leaf: nn-a/nn-b/nn-c=n1 nn-a/nn-b/nn-d=n2", &["a: no node has"]);
}

#[test]
fn sources_with_no_node_in_common_are_noted() {
    check(&[("a", "host,leaf\nn1,a\n"), ("b", "host,leaf\nm1,b\n")], "leaf: a=n1 b=m1", &["no node in common"]);
}

#[test]
fn files_about_one_host_are_joined() {
    let survey = try_survey(&[("topo.txt", MATRIX), ("q.txt", &query(&[7; 4])), ("lldp.txt", &lldp(&["l0"]))]).unwrap();
    let [host] = &survey.hosts[..] else { panic!("{:?}", survey.hosts) };
    assert!(survey.fabric.is_none() && host.clique.is_some());
    assert_eq!((host.nics, host.neighbours.len()), (Some(1), 1));
}

#[test]
fn hosts_are_named_after_their_files_or_folders() {
    let (rails, a, b) = (lldp(&["l0", "l1"]), query(&[1]), query(&[2]));
    let (expected, notes) = ("leaf/rack*: l0/u.1=n1 l0/u.2=n2", ["several leaves"]);
    check(&[("n1.lldp", &rails), ("n2.lldp", &rails), ("n1.smi", &a), ("n2.smi", &b)], expected, &notes);
    check(&[("n1/lldp", &rails), ("n2/lldp", &rails), ("n1/smi", &a), ("n2/smi", &b)], expected, &notes);
    check(&[("a", "host,leaf\nn[1-2],l0\n"), ("n1/smi", &a)], "leaf/rack*: l0/u.1=n1 l0/?=n2", &[]);
    assert!(try_survey(&[("a", TREE), ("<stdin>", &a)]).unwrap_err().contains("HOST=<stdin>"));
}

#[test]
fn what_import_prints_is_read_back_whatever_its_sources_were() {
    let printed = json!({"sources": [crate::support::source(&lldp(&["l0"]))], "fabric": crate::support::fabric(TREE)});
    assert_eq!(crate::support::fabric(&printed.to_string()), crate::support::fabric(TREE));
}

/// Of hosts `n0` and so on, with these LLDP neighbours.
#[track_caller]
fn check_neighbours(hosts: &[(usize, &str)], expected: &str, notes: &[&str]) {
    let each = hosts.iter().flat_map(|&(count, switches)| std::iter::repeat_n(switches, count)).enumerate();
    let files = Vec::from_iter(each.map(|(at, own)| (format!("n{at}"), lldp(&Vec::from_iter(own.split(' '))))));
    check(&Vec::from_iter(files.iter().map(|(name, text)| (&**name, &**text))), expected, notes);
}

#[test]
fn switches_that_every_group_has_are_no_leaves() {
    let hosts = [(3, "m1 m2 x"), (2, "m1 m2 y"), (1, "m1 y")];
    check_neighbours(&hosts, "leaf: x=n0,n1,n2 y=n3,n4,n5", &["left out: m1, m2; --interface", "no root"]);
}

#[test]
fn a_group_as_large_as_another_has_not_strayed_from_it() {
    let hosts = [(2, "m1 m2 a"), (2, "m1 m2 b"), (2, "m3 m4 c")];
    check_neighbours(&hosts, "leaf: a=n0,n1 b=n2,n3 c=n4,n5", &["several leaves", "no root"]);
}

#[test]
fn rails_outweigh_a_management_switch_in_each_cabinet() {
    let hosts = [(2, "a b c d m1"), (2, "a b c d m2")];
    check_neighbours(&hosts, "leaf: a=n0,n1,n2,n3", &["several leaves", "most of them: n2, n3"]);
}
