use closeranks_fabric::read::{self, Options};

use crate::fixtures::{BLOCKS, SLURM_YAML, TREE};
use crate::support::{check, outline, refused};

const TWO_LEAVES: &str = "spine/leaf: top/l0=n1,n2 top/l1=n3,n14";

#[test]
fn a_tree_in_every_spelling_that_slurm_takes() {
    check(TREE, TWO_LEAVES, &[]);
    let spelt = "switchname = l0 NODES = \"n1 n2\" LinkSpeed=9 # a comment \\\n\
                 SwitchName=l1 \\ # goes on\n  Nodes=n9 Nodes=n3,\\\nn14\nSwitchName=top Switches=l0,,l1\n";
    check(spelt, TWO_LEAVES, &[]);
    check("SwitchName=s[0-1] Nodes=a\\#1\n", "leaf: s[0-1]=a#1", &[]);
}

#[test]
fn levels_are_named_from_the_node_outward() {
    let chain = |tiers: usize| {
        String::from_iter((1..tiers).map(|at| format!("SwitchName=s{at} Switches=s{}\n", at - 1)))
            + "SwitchName=s0 Nodes=n\n"
    };
    check(&chain(4), "tier-3/core/spine/leaf: s3/s2/s1/s0=n", &[]);
    refused(&chain(17), 0, "more than 16 tiers");
}

#[test]
fn a_leaf_straight_under_the_core_is_its_own_spine() {
    let text = format!("{TREE}SwitchName=root Switches=top,far\nSwitchName=far Nodes=m\n");
    check(&text, "core/spine/leaf: root/far/far=m root/top/l0=n1,n2 root/top/l1=n3,n14", &[]);
}

#[test]
fn what_is_not_a_tree_is_read_with_a_note() {
    let parallel = format!("{TREE}SwitchName=twin Switches=l0,l1\n");
    check(&parallel, TWO_LEAVES, &["not a tree: spine switches that serve the same switches below (top, twin)"]);
    let cycle = parallel.replace("l[0-1]", "l[0-1],twin").replace("l0,l1", "l0,l1,top");
    check(&cycle, TWO_LEAVES, &["cycle", "not a tree"]);
    check(&TREE.replace("l[0-1]", "l[0-1],top"), TWO_LEAVES, &["cycle"]);
    check("SwitchName=a Nodes=n1\nSwitchName=b Nodes=n2\n", "leaf: a=n1 b=n2", &["no root"]);
    check(&TREE.replace("n3,", "n2,n3,n4,"), "spine/leaf: top/l0=n1 top/l1=n2,n3,n4,n14", &["most of them: n2"]);
    check(&format!("{TREE}SwitchName=spare\n"), TWO_LEAVES, &["nothing below: spare (line 4)"]);
}

#[test]
fn rails_in_a_conf_make_one_domain() {
    let text = "SwitchName=a0 Nodes=n[1-2]\nSwitchName=a1 Nodes=n[1-2]\nSwitchName=b0 Nodes=n[3-4]\n\
                SwitchName=b1 Nodes=n[3-4]\nSwitchName=top Switches=a[0-1],b[0-1]\n";
    check(text, "spine/leaf: top/a0=n1,n2 top/b0=n3,n4", &["several leaves"]);
}

#[test]
fn larger_blocks_are_neighbours_in_the_file() {
    check(BLOCKS, "block-4/block: b1/b1=n1,n2 b1/b2=n3,n4 b3/b3=n5,n6", &[]);
    check("BlockName=z Nodes=n[1-2]\nBlockName=a Nodes=n[2-3]\n", "block: a=n3 z=n1,n2", &["several blocks"]);
    for sizes in ["4,12", "8,4", "0", "4,4"] {
        refused(&BLOCKS.replace("2,4", sizes), 4, "power of two");
    }
}

#[test]
fn scontrol_lists_nodes_under_upper_switches_too() {
    let tree = "SwitchName=l0 Level=0 LinkSpeed=1 Nodes=n[1-2]\nSwitchName=l1 Level=0 LinkSpeed=1 Nodes=n[3,14]\n\
                SwitchName=top Level=1 LinkSpeed=1 Nodes=n[1-3,14] Switches=l[0-1]\n";
    check(tree, TWO_LEAVES, &[]);
    let blocks = "BlockName=b1 BlockIndex=0 Nodes=n[1-2] BlockSize=2\nBlockName=b2 BlockIndex=1 Nodes=n[3-4] BlockSize=2\n\
                  AggregatedBlock=b[1-2] BlockIndex=2 Nodes=n[1-4] BlockSize=4\n";
    check(blocks, "block-4/block: b1/b1=n1,n2 b1/b2=n3,n4", &[]);
}

#[test]
fn what_slurm_refuses_is_refused() {
    for (last, cause) in [
        ("SwitchName=l0 Nodes=m", "also on line 2"),
        ("SwitchName=x Switches=y", "`y`, which is not described"),
        ("SwitchName=x Nodes=m Switches=l0", "both Nodes and Switches"),
        ("SwitchName=x Node=m", "did you mean `Nodes`"),
        ("Nodes=m SwitchName=x", "must begin with SwitchName"),
        ("BlockName=x Nodes=m", "both switches and blocks"),
        ("SwitchName=x Nodes=m,", "unfinished"),
        ("SwitchName=x Nodes=\"m", "not closed"),
        ("SwitchName=x \\", "cut short"),
        ("Include more.conf", "only in a file"),
    ] {
        refused(&format!("{TREE}{last}\n"), 4, cause);
    }
}

#[test]
fn includes_are_found_beside_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let read = |leaves: &str| {
        std::fs::write(folder.path().join("main"), "include leaves # all\nSwitchName=top Switches=l[0-1]\n").unwrap();
        std::fs::write(folder.path().join("leaves"), leaves).unwrap();
        read::path(&folder.path().join("main"), &Options::default())
    };
    assert_eq!(outline(&read(TREE.split_once('\n').unwrap().1).unwrap().fabric.unwrap()), TWO_LEAVES);
    let error = read("\nSwitchName=l0 Nodes=n[\n").unwrap_err();
    assert!(error.location().file.ends_with("leaves") && error.location().line == 2, "{error}");
    assert!(read("Include main\n").unwrap_err().message().contains("circle"));
    assert!(read("Include absent\n").unwrap_err().message().contains("no file"));
}

#[test]
fn yaml_gives_its_default_or_the_one_asked_for() {
    check(SLURM_YAML, TWO_LEAVES, &["of its 2 topologies, `switches` is taken"]);
    let read = |name: &str| read::text("input", SLURM_YAML.into(), &Options { topology: Some(name.into()) });
    assert_eq!(outline(&read("racks").unwrap().fabric.unwrap()), "block: b1=n1,n2");
    assert!(read("rack").unwrap_err().message().contains("only racks, switches"));
    check("- tree:\n    switches:\n      - {switch: 7, nodes: n1}\n  topology: late\n", "leaf: 7=n1", &[]);
    check(r#"[{"topology": "t", "tree": {"switches": [{"switch": "host", "nodes": "n1"}]}}]"#, "leaf: host=n1", &[]);
}

#[test]
fn mistakes_in_yaml_have_their_line() {
    refused(&SLURM_YAML.replace("nodes: n3", "Nodes: n3"), 15, "Nodes");
    refused(&SLURM_YAML.replace("nodes: n3,n14", "nodes: [n3, n14]"), 15, "list");
    refused(&SLURM_YAML.replace("n3,n14", "n[3-1]"), 14, "backwards");
    refused(&SLURM_YAML.replace("  tree:", "  flat: true\n  tree:"), 6, "exactly one");
}
