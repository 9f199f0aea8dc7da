//! The files in `captured` are what three releases printed for one cluster of twelve nodes and one set of jobs.

use closeranks_engine::{CPU, Closure, MEMORY, POD_SLOTS};
use closeranks_slurm::read::{jobs, nodes};
use closeranks_slurm::{GPUS, JobState, Mode, Note, Options, Site, Snapshot, Stage, decide};

const RELEASES: [(&str, &str, &[&str]); 3] = [
    ("22.05", include_str!("captured/22.05.txt"), &[]),
    ("24.11", include_str!("captured/24.11.txt"), &["ExcNodes"]),
    ("26.05", include_str!("captured/26.05.txt"), &["ExcNodes", "Exclusive", "SegmentSize"]),
];

fn part<'a>(text: &'a str, name: &str) -> &'a str {
    let (_, rest) = text.split_once(&format!("@{name}\n")).expect("it has that part");
    rest.split("\n@").next().unwrap_or_default()
}

#[test]
fn three_releases_tell_of_the_same_cluster() {
    for (release, text, later) in RELEASES {
        let site = |name| Site::parse(part(text, "config"), part(text, "partitions"), name).unwrap().0;
        assert!(site(None).version.starts_with(release) && site(None).counts_memory && site(None).partition == "p");
        assert_eq!([site(None).is_exclusive, site(Some("q")).is_exclusive], [false, true], "{release}");

        let nodes = nodes::parse(part(text, "nodes"));
        let amounts = |of: &closeranks_engine::Resources| [GPUS, "gres/gpu:a", CPU, MEMORY].map(|name| of.get(name));
        assert_eq!(amounts(&nodes[1].has), [4, 2, 4000, 8000 << 20], "{release}");
        assert_eq!(amounts(&nodes[1].used), [1, 1, 1000, 3000 << 20], "{release}");
        assert_eq!((nodes[0].gpu_type(), nodes[0].threads, nodes[0].closure()), (Some("h100"), 2, None));

        let jobs = jobs::parse(part(text, "squeue"), "~", later).unwrap();
        assert_eq!(Vec::from_iter(jobs.iter().map(|job| &*job.id)), ["1", "2", "3", "4", "5", "6_1", "6_2"]);
        assert_eq!((jobs[0].state, jobs[0].nodes.len(), jobs[0].time_limit), (JobState::Running, 2, Some(88_200_000)));
        assert_eq!(
            (&*jobs[1].comment, jobs[1].wants.switches),
            ("closeranks: required=leaf # a|b\nc", Some((1, 120_000)))
        );
        assert!(jobs[1].is_held() && jobs[1].can_be_requeued && !jobs[2].can_be_requeued);
        assert_eq!(jobs[2].excluded_nodes.len(), usize::from(!later.is_empty()));

        let (site, snapshot, options) =
            (site(None), Snapshot { nodes, jobs, ..Snapshot::default() }, Options::default());
        let world = decide(&site, &snapshot, &options, Mode::Try, snapshot.jobs[1].submitted).unwrap().world;
        let asks = world.gangs().skip(1).take(5).map(|gang| {
            let each = &gang.members[0].shape.requests;
            (gang.members.len(), each.get(GPUS), each.get(CPU) / 1000, each.get(MEMORY) >> 20, each.get(POD_SLOTS) > 1)
        });
        let expected = [
            (4, 4, 2, 100, false),
            (4, 2, 4, 1024, false),
            (2, 4, 2, 100, true),
            (2, 4, 8, 2000, false),
            (1, 1, 2, 3000, false),
        ];
        assert_eq!(Vec::from_iter(asks), expected, "{release}");
    }
}

#[test]
fn a_drained_nodes_reason_cannot_pass_for_its_fields() {
    let nodes = nodes::parse("NodeName=a Gres=gpu:4 State=IDLE+DRAIN Reason=was NodeName=b State=IDLE Gres=gpu:8\n");
    assert_eq!((nodes.len(), nodes[0].has.get(GPUS), nodes[0].closure()), (1, 4, Some(Closure::Leaving)));
}

#[test]
fn published_nodes_give_their_known_answers() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/samples/scontrol-show-node");
    if !std::path::Path::new(folder).is_dir() {
        return eprintln!("not run: there are no samples");
    }
    let gpus = |name: &str| {
        let text = std::fs::read_to_string(format!("{folder}/{name}.txt")).unwrap();
        Vec::from_iter(
            nodes::parse(&text).iter().inspect(|it| assert_eq!(it.closure(), None)).map(|it| it.has.get(GPUS)),
        )
    };
    assert_eq!([gpus("azure-4gpu"), gpus("cpu-nodes-20.11"), gpus("odd-gres")], [&[4][..], &[0, 0], &[0, 8, 8, 8, 0]]);
    let mut many = gpus("oneliner-24.11");
    many.sort_unstable();
    assert_eq!(many, [[0; 10], [4; 10]].concat());
}

#[test]
fn a_note_of_version_1_reads_back_whole_and_a_later_one_is_refused() {
    let text = "ticket-7 closeranks: It waits. {v1 stage=moving partition=p code=x nodes=n[3,1-2] since=5 restarts=2 \
                parked=1 priority=9 weighed=6 moved=7 range=2-4}";
    let note = Note::read(text).unwrap().unwrap();
    assert_eq!((note.stage, note.nodes.join(" "), note.to_string()), (Stage::Moving, "n3 n1 n2".into(), text.into()));
    assert!(Note::read(&text.replace("{v1", "{v2")).is_err());
    let forged = Note { text: "x {v1 stage=left}".into(), ..Note::default() };
    assert_eq!(Note::read(&forged.to_string()).unwrap().unwrap().stage, Stage::Waiting);
}

#[test]
fn damaged_output_is_decided_on_or_refused() {
    const WORDS: [&str; 10] = [
        "",
        "0",
        "4294967295",
        "99999999999999999999T",
        "n[1-",
        "é",
        "gres/gpu:9999999999",
        "RUNNING",
        "-",
        "COMPLETING",
    ];
    let (_, text, later) = RELEASES[2];
    let (site, options) =
        (Site::parse(part(text, "config"), part(text, "partitions"), None).unwrap().0, Options::default());
    let mut decided = 0;
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut cells = Vec::from_iter(part(text, "squeue").split('~'));
        for _ in 0..6 {
            let at = random.usize(..cells.len());
            cells[at] = WORDS[random.usize(..WORDS.len())];
        }
        let Ok(jobs) = jobs::parse(&cells.join("~"), "~", later) else { continue };
        let snapshot = Snapshot { nodes: nodes::parse(part(text, "nodes")), jobs, ..Snapshot::default() };
        decided += usize::from(decide(&site, &snapshot, &options, Mode::Try, 0).is_ok());
    }
    assert!(decided > 250, "only {decided} were read");
}
