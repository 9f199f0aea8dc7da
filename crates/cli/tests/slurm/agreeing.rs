//! closeranks and Slurm read one another's files and lists alike.

use closeranks_fabric::hostlist;
use closeranks_lab::slurm::Layout;
use serde_json::Value;

use crate::site::site;

#[test]
fn exported_topologies_load_and_come_back_the_same() {
    let wiring = "host,spine,leaf\nn001,s 1,a/1\nn003,s 1,a/1\nn002,s2,b\nn004,s2,b\n";
    let exports = |form: &str| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("wiring.csv"), wiring).unwrap();
        let mut export = std::process::Command::new(env!("CARGO_BIN_EXE_closeranks"));
        export.args(["topology", "export", "wiring.csv", "-o", "topology.conf", form]).current_dir(&folder);
        vec![("topology.conf".to_owned(), String::from_utf8(export.output().unwrap().stdout).unwrap())]
    };
    for (form, has_blocks) in [("--root", false), ("--blocks", true)] {
        let site = site!(Layout { has_blocks, files: exports(form), ..Layout::of(&[4]) });
        let shown = site.sh("scontrol show topology | closeranks topology import -o json 2> /dev/null");
        let nodes = serde_json::from_str::<Value>(&shown).unwrap()["fabric"]["nodes"].take();
        let path = |at: usize| &nodes[at]["path"];
        assert!(path(0) == path(2) && path(1) == path(3) && path(0) != path(1), "{shown}");
    }
}

#[test]
fn hostlists_agree_with_slurms() {
    let site = site!(Layout::of(&[1]));
    let mut random = fastrand::Rng::with_seed(8);
    let range = |random: &mut fastrand::Rng| {
        let (low, width) = (random.u32(0..120), random.usize(0..5));
        [format!("{low:0width$}"), format!("{low:0width$}-{:0width$}", low + random.u32(0..12))][random.usize(0..2)]
            .clone()
    };
    for _ in 0..200 {
        let item = |random: &mut fastrand::Rng| {
            let pieces = (0..random.usize(1..3)).map(|_| {
                let ranges = Vec::from_iter((0..random.usize(1..4)).map(|_| range(random))).join(",");
                format!("{}[{ranges}]", ["n", "gpu-", "r1x", "a.b"][random.usize(0..4)])
            });
            String::from_iter(pieces)
        };
        let list = Vec::from_iter((0..random.usize(1..4)).map(|_| item(&mut random))).join(",");
        let ours = hostlist::expand(&list).unwrap();
        for form in [list, hostlist::compress(&ours)] {
            assert_eq!(Vec::from_iter(site.sh(&format!("scontrol show hostnames '{form}'")).lines()), ours, "{form}");
        }
    }
}
