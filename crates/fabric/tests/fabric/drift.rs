use closeranks_fabric::diff::{self, Cover, Kind};
use closeranks_fabric::{Fabric, Host, Level, Node};
use fastrand::Rng;

use crate::fixtures::{UUID, query};
use crate::subnet::{Shape, Subnet};
use crate::support::{assert_notes, fabric, host, try_survey};

/// Each kind with its node, or with nothing.
type Findings = Vec<(Kind, String)>;

#[track_caller]
fn assert_drift(declared: &Fabric, found: &Fabric, mut expected: Findings, seed: u64) {
    let drift = diff::compare(declared, found, Cover::Same).drift;
    let mut told = Vec::from_iter(drift.iter().map(|it| (it.kind, it.node.as_deref().unwrap_or_default().to_owned())));
    told.sort();
    expected.sort();
    assert_eq!(told, expected, "seed {seed}: {drift:#?}");
}

fn messages(declared: &str, found: &str, cover: Cover) -> Vec<String> {
    diff::compare(&fabric(declared), &fabric(found), cover).drift.into_iter().map(|it| it.message).collect()
}

/// Spines over two leaves over two racks. The names of the domains begin with `prefix`.
fn racks(count: usize, size: usize, prefix: &str) -> Fabric {
    let levels = vec![Level::named("spine"), Level::named("leaf"), Level { is_nvlink: true, ..Level::named("rack") }];
    let path = |rack: usize| {
        [("s", rack / 4), ("l", rack / 2), ("r", rack)].map(|(a, b)| Some(format!("{prefix}{a}{b}").into()))
    };
    Fabric::new(
        levels,
        (0..count * size).map(|at| Node::new(format!("n{at}").into(), path(at / size).into())).collect(),
    )
}

#[test]
fn what_is_planted_in_labels_is_found_and_nothing_else() {
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let (count, size) = (random.usize(12..20), random.usize(4..9));
        let (mut declared, mut found) =
            (racks(count, size, ""), racks(count, size, if random.bool() { "" } else { "x" }));
        let mut order = Vec::from_iter(0..count);
        random.shuffle(&mut order);
        let [a, b, c, d, e, f, g] = std::array::from_fn(|at| order[at] * size + random.usize(..size));
        let (mut expected, name) = (Findings::new(), |at: usize| format!("n{at}"));
        if random.bool() {
            (found.nodes[a].path, found.nodes[b].path) = (found.nodes[b].path.clone(), found.nodes[a].path.clone());
            expected.extend([(Kind::Moved, name(a)), (Kind::Moved, name(b))]);
        }
        if random.bool() {
            found.nodes[c].path = found.nodes[d].path.clone();
            expected.extend([(Kind::Moved, name(c)), (Kind::OddSize, String::new()), (Kind::OddSize, String::new())]);
        }
        if random.bool() {
            declared.nodes[e].path[random.usize(..3)] = None;
            expected.push((Kind::Unlabelled, name(e)));
        }
        if random.bool() {
            declared.nodes.remove(f);
            expected.push((Kind::Unlabelled, name(f)));
        }
        if random.bool() {
            found.nodes.remove(g);
            expected.extend([(Kind::Missing, name(g)), (Kind::OddSize, String::new())]);
        }
        assert_drift(&declared, &found, expected, seed);
    }
}

#[test]
fn what_is_planted_in_cables_is_found_and_nothing_else() {
    for seed in 0..60 {
        let mut random = Rng::with_seed(seed);
        let (groups, size, rails) = (random.usize(5..8), random.usize(4..7), random.choice([3, 4, 8]).unwrap());
        let shape = Shape { hosts: groups * size, rails, hosts_per_leaf: size, leaves_per_spine: 4, uplinks: 3 };
        let mut subnet = Subnet::of(&shape);
        let cabled = fabric(&subnet.print(false));
        // Labels know no cables, so then a fault shows only beside its fellows.
        let bare = cabled.nodes.iter().map(|node| Node::new(node.name.clone(), node.path.clone()));
        let labelled = Fabric::new(cabled.levels.clone(), bare.collect());
        let mut order = Vec::from_iter(0..groups);
        random.shuffle(&mut order);
        let [a, b, c, d, e] = std::array::from_fn(|at| order[at] * size + random.usize(..size));
        let (mut expected, name, rail) = (Findings::new(), |at: usize| format!("n{at}"), random.usize(..rails));
        let link = |subnet: &Subnet, host: usize, rail: usize| subnet.uplink(&format!("n{host} mlx5_{rail}"));
        if random.bool() {
            let at = link(&subnet, a, rail);
            let (group, rail) = if random.bool() { (b / size, rail) } else { (a / size, (rail + 1) % rails) };
            subnet.links[at].upper = subnet.find(&format!("leaf-{group}-{rail}"));
            expected.push((Kind::Miscabled, name(a)));
        }
        if random.bool() {
            let at = link(&subnet, b, rail);
            subnet.links[at].speed = random.choice(["2xNDR", "4xHDR", "1xSDR"]).unwrap();
            expected.push((Kind::Degraded, name(b)));
        }
        if random.bool() {
            subnet.links.remove(link(&subnet, c, rail));
            expected.push((Kind::Degraded, name(c)));
        }
        if random.bool() {
            for rail in 0..rails {
                let at = link(&subnet, d, rail);
                subnet.links[at].upper = subnet.find(&format!("leaf-{}-{rail}", c / size));
            }
            expected.push((Kind::Moved, name(d)));
        }
        if random.bool() {
            (0..rails).for_each(|rail| _ = subnet.links.remove(link(&subnet, e, rail)));
            expected.push((Kind::Missing, name(e)));
        }
        if random.bool() {
            let at = subnet.uplink(&format!("leaf-0-{rail}"));
            subnet.links[at].speed = "4xEDR";
            expected.push((Kind::Degraded, String::new()));
        }
        assert_drift(&labelled, &fabric(&subnet.print(random.bool())), expected.clone(), seed);
        if random.bool() {
            subnet.links.remove(subnet.uplink(&format!("leaf-1-{rail}")));
            expected.push((Kind::Degraded, String::new()));
        }
        assert_drift(&cabled, &fabric(&subnet.print(random.bool())), expected, seed);
    }
}

#[test]
fn one_of_two_rails_astray_is_miscabled() {
    let mut subnet = Subnet::of(&Shape { hosts: 8, rails: 2, hosts_per_leaf: 4, leaves_per_spine: 2, uplinks: 1 });
    let (declared, at) = (subnet.print(false), subnet.uplink("n1 mlx5_1"));
    subnet.links[at].upper = subnet.find("leaf-1-1");
    let told = messages(&declared, &subnet.print(false), Cover::Same);
    assert_eq!(told, ["n1: mlx5_1 leads to leaf-1-1, but on the other hosts of its leaf to leaf-0-1"]);
}

#[test]
fn a_move_is_told_in_both_sides_names() {
    let (declared, found) = ("host,row\nn[1-5],a\nn[6-9],b\n", "host,leaf\nn[1-4],x\nn[5-9],y\n");
    assert_eq!(messages(declared, found, Cover::Same), ["n5 is declared in row a, but found in row y"]);
}

#[test]
fn a_side_that_covers_less_is_not_blamed_for_it() {
    let (declared, found) = ("host,leaf\nn[1-2],a\n", "host,leaf\nn[2-3],a\n");
    let missing = "n1 is declared, but not found";
    assert_eq!(messages(declared, found, Cover::Same), [missing, "n3 is found, but not declared"]);
    assert_eq!(messages(declared, found, Cover::Cluster), [missing]);
    assert_eq!(messages(declared, found, Cover::Reports), [""; 0]);
}

#[test]
fn a_level_with_no_counterpart_is_noted() {
    let (declared, found) = (fabric("host,row\nn[1-2],a\nn[3-4],b\n"), fabric("host,leaf\nn1,x\nn3,x\nn2,y\nn4,y\n"));
    let difference = diff::compare(&declared, &found, Cover::Same);
    assert_eq!((difference.drift, difference.compared), (vec![], 0));
    assert_notes(&difference.notes, &["not compared: leaf"]);
}

#[test]
fn one_fabric_shows_a_rack_of_odd_size() {
    let drift = diff::examine(&fabric("host,rack\nn[1-4],a\nn[5-8],b\nn[9-11],c\n")).drift;
    assert_eq!(Vec::from_iter(drift.iter().map(|it| &it.message)), ["rack c has 3 nodes, and most have 4"]);
}

#[test]
fn nodes_without_gpus_count_toward_no_racks_size() {
    let plain = fabric("host,rack\nn[1-4],a\nn[5-8],b\nn[9-12],c\ncpu1,c\ncpu2,d\n");
    let mut known = plain.clone();
    known.nodes.iter_mut().for_each(|node| node.without_gpus = node.name.starts_with("cpu"));
    assert_eq!(diff::compare(&known, &Fabric::default(), Cover::Reports).drift, []);
    assert_eq!(diff::compare(&known, &plain, Cover::Cluster).drift, []);
    assert_eq!(diff::compare(&plain, &known, Cover::Same).drift, []);
}

/// As the scheduler has them.
fn against_reports(declared: &str, reports: &[(&str, &Host)]) -> Vec<(Kind, String)> {
    let slim = |&(name, host): &(&str, &Host)| Host { name: Some(name.into()), ..host.clone() }.slim();
    let found = Fabric::of_hosts(&Vec::from_iter(reports.iter().map(slim)), &mut Vec::new());
    let drift = diff::compare(&fabric(declared), &found, Cover::Reports).drift;
    drift.into_iter().map(|it| (it.kind, it.message)).collect()
}

#[test]
fn a_node_that_has_lost_its_clique_is_degraded() {
    let zeros = "00000000-0000-0000-0000-000000000000";
    let (sound, lost) = (host(&query(&[7, 7])), host(&query(&[0, 0]).replace(UUID, zeros)));
    let told =
        |level: &str| [(Kind::Degraded, format!("n2 is declared in {level} a, but its GPUs are in no NVLink clique"))];
    assert_eq!(against_reports("host,clique\nn[1-3],a\n", &[("n2", &lost), ("n3", &Host::default())]), told("clique"));
    // A mere cabinet promises NVLink only if its other nodes have it.
    let reports = [("n1", &sound), ("n2", &lost), ("n3", &lost), ("n4", &lost)];
    assert_eq!(against_reports("host,rack\nn[1-2],a\nn[3-4],b\n", &reports), told("rack"));
    assert_eq!(against_reports(&format!("host,clique\nn[1-3],{zeros}.0\n"), &[("n2", &lost)]), []);
}

#[test]
fn a_lone_report_of_another_racks_name_is_a_move() {
    let declared = "host,clique\nn[1-3],a\nn[4-6],b\n";
    let told =
        |clique: &str| against_reports(declared, &[("n1", &Host { clique: Some(clique.into()), ..Host::default() })]);
    assert_eq!(told("b"), [(Kind::Moved, "n1 is declared in clique a, but found in clique b".to_owned())]);
    assert_eq!((told("a"), told("unheard-of")), (vec![], vec![]));
}

#[test]
fn domains_that_have_exchanged_names_are_noted() {
    let (declared, found) = (fabric("host,leaf\nn[1-2],a\nn[3-4],b\n"), fabric("host,leaf\nn[1-2],b\nn[3-4],a\n"));
    let difference = diff::compare(&declared, &found, Cover::Same);
    assert_eq!((difference.drift, difference.compared), (vec![], 4));
    assert_notes(&difference.notes, &["one another's names: a as b, b as a"]);
}

#[test]
fn a_node_lacks_its_rack_only_beside_others_of_its_model() {
    let node = |(at, model): (usize, &str)| {
        let clique = if at < 3 { ",nvidia.com/gpu.clique=a" } else { "" };
        format!("n{at} Ready <none> 3d v1.34.1 nvidia.com/gpu.product={model}{clique}\n")
    };
    let nodes = String::from_iter(["GB200", "GB200", "GB200", "GB200", "H100"].into_iter().enumerate().map(node));
    let drift = diff::examine(&fabric(&format!("NAME STATUS ROLES AGE VERSION LABELS\n{nodes}"))).drift;
    assert_eq!(Vec::from_iter(drift.iter().map(|it| &it.message)), ["n3 is declared in no rack"]);
}

#[test]
fn every_rails_own_file_is_checked() {
    let first = Subnet::of(&Shape { hosts: 8, rails: 1, hosts_per_leaf: 4, leaves_per_spine: 2, uplinks: 2 });
    let mut second = first.clone();
    let merged = |second: &Subnet| {
        let other = second.print(false).replace("mlx5_0", "mlx5_1").replace("MF0;", "MF0;b-");
        let files = [("a", &*first.print(false)), ("b", &other), ("again", &other)];
        try_survey(&files).unwrap().fabric.unwrap()
    };
    let declared = merged(&second);
    assert_eq!((declared.nodes[0].cables.len(), declared.trunks.cables.len()), (2, 8));
    let slow = second.uplink("n1 mlx5_0");
    second.links[slow].speed = "4xHDR";
    second.links.remove(second.uplink("n6 mlx5_0"));
    second.links.remove(second.uplink("leaf-0-0"));
    let expected = ["", "n1", "n6"].map(|node| (Kind::Degraded, node.to_owned()));
    assert_drift(&declared, &merged(&second), expected.into(), 0);
}
