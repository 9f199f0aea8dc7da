use closeranks_fabric::write::slurm::{Layout, Plugin};
use closeranks_fabric::write::{graphviz, kubernetes};
use closeranks_fabric::{Fabric, Level, Node};
use fastrand::Rng;
use serde_json::json;

use crate::fixtures::BLOCKS;
use crate::support::{assert_notes, fabric, outline, source};

const AWKWARD: [&str; 34] = [
    "a",
    "b",
    "A",
    "a_2",
    "root",
    "unlabelled",
    "007",
    "1e3",
    "true",
    "null",
    "~",
    "-",
    "no",
    "a b",
    " a ",
    "a,b",
    "s[0-1]",
    "#1",
    "a=b",
    "\"quoted\"",
    "back\\",
    "\\N",
    "&amp;",
    "<b>x</b>",
    "label=\"",
    "a -> b",
    "}",
    "葉",
    "é: x",
    "lldp",
    "apiVersion",
    "(null)",
    "me@host:~$",
    "==NVSMI LOG==",
];
const HOSTS: [&str; 9] = ["n", "n0", "gpu-", "10.0.0.", "", "Rack1.node", "1e", "0x", "a:b/c+"];

fn random_fabric(random: &mut Rng, for_slurm: bool) -> Fabric {
    let long = "x".repeat(70);
    let mut names = Vec::from_iter(AWKWARD.into_iter().chain([&long[..], &long[1..]]));
    random.shuffle(&mut names);
    let level = |name: &&str| Level { is_nvlink: name.len() == 1, ..Level::named(name) };
    let levels = Vec::from_iter(names[..random.usize(1..5)].iter().map(level));
    random.shuffle(&mut names);
    let mut nodes = std::collections::BTreeMap::new();
    for at in 0..random.usize(1..25) {
        let name = match for_slurm || random.bool() {
            true => format!("{}{at}", HOSTS[random.usize(..HOSTS.len())]),
            false => names[random.usize(..names.len())].into(),
        };
        let path = Vec::from_iter(levels.iter().map(|_| (random.u8(..8) > 0).then(|| names[random.usize(..4)].into())));
        nodes.insert(name.clone(), Node::new(name.into(), path));
    }
    Fabric::new(levels, nodes.into_values().collect())
}

pub fn assert_survives_every_export(original: &Fabric) {
    let objects = Vec::from_iter(kubernetes::objects(original, "default"));
    let yaml = objects.iter().map(|it| closeranks_documents::to_yaml(it).expect("it is plain data"));
    let mut texts = vec![
        Vec::from_iter(yaml).join("---\n"),
        json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
        graphviz::draw(original),
    ];
    let blocks = original.blocks.as_ref().map(|_| Plugin::Block);
    for plugin in [false, true].map(|adds_root| Plugin::Tree { adds_root }).into_iter().chain(blocks) {
        texts.extend(Layout::of(original, plugin).iter().flat_map(|layout| [layout.conf(), layout.yaml("default")]));
    }
    let places = |fabric: &Fabric| Vec::from_iter(fabric.nodes.iter().map(|it| (it.name.clone(), it.path.clone())));
    for text in texts {
        let read = source(&text);
        let again = read.fabric.expect("it describes a fabric");
        assert_eq!(outline(&again), outline(original), "{text}");
        assert_eq!(places(&again), places(original), "{text}");
    }
    assert_eq!(&fabric(&json!({"fabric": original}).to_string()), original);
}

#[test]
fn importing_an_export_gives_the_same_fabric() {
    for seed in 0..300 {
        println!("seed {seed}");
        let original = random_fabric(&mut Rng::with_seed(seed), seed % 2 == 0);
        assert!(seed % 2 == 1 || Layout::of(&original, Plugin::Block).is_ok());
        assert_survives_every_export(&original);
    }
}

#[test]
fn blocks_keep_their_sizes_and_order() {
    let original = fabric(&BLOCKS.replace("b1", "z").replace("BlockSizes", "BlockName=spare\nBlockSizes"));
    let layout = Layout::of(&original, Plugin::Block).unwrap();
    assert_eq!([fabric(&layout.conf()), fabric(&layout.yaml("t"))], [original.clone(), original]);
    assert_survives_every_export(&fabric(&BLOCKS.replace("b1", "\"rack 1\"")));
}

#[test]
fn blocks_of_another_fabric_are_its_nvlink_domains() {
    let layout = Layout::of(&fabric("host,leaf,clique\nn[1-2],l,a\nn[3-5],l,b\nn6,l,\n"), Plugin::Block).unwrap();
    assert_notes(&layout.notes, &["each clique is one block", "`unlabelled`"]);
    assert!(layout.conf().ends_with("BlockName=b Nodes=n[3-5]\nBlockName=unlabelled Nodes=n6\nBlockSizes=2\n"));
    assert_eq!(outline(&fabric(&layout.conf())), "clique*: a=n1,n2 b=n3,n4,n5 ?=n6");
}

#[test]
fn labels_are_such_as_kubernetes_takes() {
    let is_valid = |text: &str| {
        let ends = |c: char| c.is_ascii_alphanumeric();
        text.len() <= 63
            && text.starts_with(ends)
            && text.ends_with(ends)
            && text.chars().all(|c| ends(c) || "-_.".contains(c))
    };
    for seed in 0..100 {
        let fabric = random_fabric(&mut Rng::with_seed(seed), false);
        let keys = Vec::from_iter(fabric.levels.iter().map(Level::key));
        for (key, value) in fabric.nodes.iter().flat_map(|node| kubernetes::labels(&keys, node)) {
            assert!(is_valid(key.strip_prefix(kubernetes::OWN_PREFIX).unwrap()) && is_valid(&value), "{key}={value}");
        }
    }
}

#[test]
fn a_name_that_slurm_would_misread_is_refused() {
    let error = Layout::of(&fabric("host,leaf\n\"a,b\",l\n"), Plugin::Block).err();
    assert_eq!(error.as_deref(), Some("Slurm cannot have a node called `a,b`"));
}
