//! Which nodes a job gets, and when.

use closeranks_lab::slurm::Layout;

use crate::site::{assert_says, site};

#[test]
fn a_job_waits_for_one_leaf_and_another_starts_in_segments() {
    let site = site!(Layout::of(&[4, 4, 4, 4]));
    let blocker = site.fill("n001", "");
    site.fill("n[005-006,009-010,013-016]", "");
    let foreign = site.sbatch("--hold --comment='my own' --gres=gpu:1");
    site.steer("");

    let whole = site.submit(4, "required=leaf", "");
    site.told(&whole, "It needs 4 nodes in one leaf, and the best leaf (r0) has room for 3");
    assert_says(
        site.try_sh(&format!("closeranks why {whole}")),
        1,
        &["is waiting", "7 would fit if it could be split"],
    );
    let by_switches = site.submit(4, "", "--switches=1");
    site.told(&by_switches, "in one leaf");
    let wide = site.submit(7, "", "--switches=2");
    site.told(&wide, "room under 2 switches");
    site.sh(&format!("scancel {by_switches} {wide}"));
    let halves = site.submit(4, "segments=2@leaf", "");
    assert_eq!(site.nodes_of(&halves), "n[007-008,011-012]");
    assert_says(site.try_sh(&format!("closeranks why --slurm {halves}")), 0, &["is running", "2 leaves"]);

    let misspelt = site.submit(1, "requird=leaf", "");
    site.told(&misspelt, "did you mean `required`?");
    assert_says(site.try_sh(&format!("closeranks why {misspelt} -o json")), 1, &["\"state\": \"invalid\""]);
    site.sh(&format!("scontrol update JobId={misspelt} Comment='closeranks: required=rack'"));
    site.told(&misspelt, "`rack` is not a level");

    site.sh(&format!("scancel {blocker}"));
    assert_eq!(site.nodes_of(&whole), "n[001-004]");
    assert_eq!([site.field(&foreign, "Reason"), site.field(&foreign, "admin_comment")], ["JobHeldUser", "(null)"]);
}

#[test]
fn each_kind_of_request_is_met_or_left_to_slurm() {
    let site = site!(Layout::of(&[3, 3]));
    site.steer("");
    let plain = |flags: &str| site.sbatch(&format!("--hold --comment=closeranks: {flags}"));
    for (flags, nodes) in [
        ("-N2 --gres=gpu:b200:4", "n[004-005]"),
        ("-N2 --gpus-per-node=4 -C 'odd&r1' -x n004", "n[005-006]"),
        ("--gpus=12", "n[001-003]"),
        ("-n8 --gpus-per-task=1 -C '(r1|r0)&odd'", "n[004-005]"),
        ("-N2-8 --gres=gpu:4 -x n002", "n[001,003-006]"),
    ] {
        let id = plain(flags);
        assert_eq!(site.nodes_of(&id), nodes, "{flags}");
        site.told(&id, "stage=released");
        site.clear();
    }

    // Two small jobs share nodes, each on two of them. The others would not fit beside them.
    for flags in ["-N2 --gres=gpu:1 --mem=3000", "-N2 --gres=gpu:1 --mem-per-cpu=1500 -c2"] {
        assert_eq!(site.nodes_of(&plain(flags)), "n[001-002]");
    }
    assert_eq!(site.nodes_of(&plain("--gres=gpu:1 --mem=3000")), "n003");
    assert_eq!(site.nodes_of(&plain("--gres=gpu:1 --exclusive")), "n004");
    site.told(&plain("-N3 --exclusive"), "needs 3 nodes");
    site.clear();

    for (flags, why) in
        [("-N2 --contiguous", "contiguous"), ("-w n006", "names its own nodes"), ("-N2 -C '[r0|r1]'", "constraint")]
    {
        let id = plain(flags);
        assert!(site.told(&id, "Left to Slurm").contains(why));
        site.nodes_of(&id);
    }
}

#[test]
fn arrays_keep_their_throttle_and_dependencies_their_meaning() {
    let site = site!(Layout::of(&[2, 2, 2]));
    site.steer("");
    let array = site.submit(2, "required=leaf", "--array=1-200%2");
    let mut nodes = [1, 2].map(|task| site.nodes_of(&format!("{array}_{task}")));
    nodes.sort();
    assert_eq!(nodes, ["n[001-002]", "n[003-004]"]);
    site.told(&format!("{array}_200"), "earlier tasks of its array");
    let after = site.submit(1, "", &format!("--dependency=afterany:{array}_1"));
    let later = site.submit(1, "", "--begin=now+1hour");
    site.told(&after, "its dependency");
    site.told(&later, "its begin time");
    assert_eq!(site.sh("squeue -h -t running | wc -l"), "2");

    site.sh(&format!("scancel {array}_1"));
    site.nodes_of(&format!("{array}_3"));
    site.nodes_of(&after);
    site.told(&after, "stage=released");
    assert_eq!(site.field(&later, "State"), "PENDING");
    let records = site.sh("scontrol -o show jobs | wc -l").parse::<u32>().unwrap();
    assert!(records < 12, "the waiting tasks were split into {records} records");
}

#[test]
fn slurms_priority_decides_and_time_limits_let_short_jobs_through() {
    let settings = vec!["PriorityType=priority/multifactor".into(), "PriorityWeightJobSize=100000".into()];
    let site = site!(Layout { settings, ..Layout::of(&[2]) });
    let (humble, eager) = (site.submit(2, "", "--nice=500"), site.submit(2, "", ""));
    site.steer("--reserve-after 0s");
    site.nodes_of(&eager);
    assert_eq!(site.field(&humble, "State"), "PENDING");
    site.clear();

    let running = site.fill("n001", "--time=60");
    let large = site.submit(2, "", "");
    site.told(&large, "stage=reserved");
    site.kill_placer();
    let long = site.submit(1, "", "--time=600");
    site.steer("--reserve-after 0s");
    assert!(site.told(&long, &format!("reserved for job root/{large}")).contains("With a time limit that ends by"));
    let short = site.submit(1, "", "--time=10");
    assert_eq!(site.nodes_of(&short), "n002");
    site.sh(&format!("scancel {running} {short}"));
    assert_eq!(site.nodes_of(&large), "n[001-002]");
}

#[test]
fn ranks_follow_the_plan_where_host_names_would_not() {
    let wiring = ("wiring.csv".into(), "host,leaf\nn001,a\nn002,b\nn003,a\nn004,b\n".into());
    let script = "#!/bin/bash\ncloseranks slurm hosts > hosts\n\
        SLURM_HOSTFILE=hosts srun -m arbitrary bash -c 'echo $SLURM_PROCID $SLURMD_NODENAME' | sort > ranks\n\
        srun -n4 --ntasks-per-node=1 bash -c 'echo $SLURMD_NODENAME $(closeranks slurm hosts --torchrun)' | sort > flags\ntouch done\n";
    let site = site!(Layout { files: vec![wiring, ("job.sh".into(), script.into())], ..Layout::of(&[4]) });
    site.steer("--fabric wiring.csv");
    site.sh("sbatch --hold -N4 -n8 --gres=gpu:4 --comment='closeranks: segments=2@leaf' job.sh");
    site.wait_for("the job to end", || site.dir().join("done").exists());
    assert_eq!(
        site.sh("cut -d' ' -f2 ranks | xargs"),
        "n001 n001 n003 n003 n002 n002 n004 n004",
        "{}",
        site.sh("cat slurm-1.out")
    );
    assert_eq!(site.sh("grep n002 flags"), "n002 --nnodes=4 --node-rank=2 --master-addr=n001");
}
