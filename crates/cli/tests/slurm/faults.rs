//! Kills, races, hostile text, and a Slurm that has other ideas.

use closeranks_lab::slurm::Layout;

use crate::site::{assert_says, site};

#[test]
fn a_kill_between_update_and_release_loses_nothing() {
    let site = site!(Layout::of(&[2, 3]));
    site.intercept(
        r#"[[ $* == *ReqNodeList=n* ]] && touch pinned; [[ $1 == release && -e pinned ]] && kill -9 $PPID && exit 1"#,
    );
    let job = site.submit(2, "required=leaf", "");
    site.steer("");
    site.told(&job, "stage=released");
    site.wait_for_its_death();
    assert_eq!([site.field(&job, "Reason"), site.field(&job, "ReqNodes")], ["JobHeldAdmin", "n[001-002]"]);
    site.intercept("");
    site.steer("");
    assert_eq!(site.nodes_of(&job), "n[001-002]");
}

#[test]
fn a_hand_back_that_is_cut_short_is_finished_later() {
    let site = site!(Layout::of(&[2]));
    let (job, paused) = (site.submit(1, "", ""), site.submit(1, "hold=true", ""));
    site.intercept("[[ $1 == release || $1 == uhold ]] && exit 1");
    assert_says(site.try_sh("PATH=$PWD/first:$PATH closeranks slurm release"), 2, &["only 0 of 2 jobs"]);
    assert_says(site.try_sh("closeranks slurm release"), 0, &["handed 2 jobs back"]);
    site.nodes_of(&job);
    assert_eq!(site.field(&paused, "Reason"), "JobHeldUser");

    // One that names its own nodes is left to Slurm. The placer dies before its release, and then just after it.
    let own = site.submit(1, "", "-w n001 --begin=now+3600");
    for script in ["kill -9 $PPID; exit", r#"$real "$@"; kill -9 $PPID; exit"#] {
        site.intercept(&format!("if [[ $1 == release ]]; then touch dying; {script}; fi"));
        site.steer("");
        site.wait_for("the release", || site.try_sh("rm dying").0 == 0);
        site.wait_for_its_death();
        site.told(&own, "stage=leaving");
    }
    site.steer("");
    site.told(&own, "stage=left");
    assert_ne!(site.field(&own, "PriorityLong"), "0");
}

#[test]
fn a_placer_that_is_killed_after_every_write_still_gets_there() {
    let site = site!(Layout::of(&[3, 3]));
    site.intercept(
        r#"case $1 in hold) ;; update|release|requeuehold|create|delete) $real "$@"; kill -9 $PPID; exit;; esac"#,
    );
    let run = "PATH=$PWD/first:$PATH closeranks slurm run --interval 100ms --spares 1@leaf";
    site.sh(&format!("while true; do {run} || echo killed; done >> closeranks.log 2>&1 &"));
    site.fill("n004", "");
    let gap = site.fill("n[002,005]", "");
    let small = site.submit(1, "disruption=movable", "");
    assert_eq!(site.nodes_of(&small), "n001");
    site.sh(&format!("scancel {gap}"));
    let (large, hopeless) = (site.submit(2, "required=leaf", ""), site.submit(5, "required=leaf", ""));
    assert_eq!([site.nodes_of(&large), site.nodes_of(&small)], ["n[001-002]", "n005"]);
    site.sh("scontrol update NodeName=n002 State=DOWN Reason=test");
    site.wait_for("the spare to be used", || site.field(&large, "NodeList") == "n[001,003]");
    site.told(&hopeless, "would not fit");
    assert!(site.sh("grep -c ^killed closeranks.log").parse::<u32>().unwrap() >= 10);
}

#[test]
fn races_with_other_jobs_and_with_administrators_are_survived() {
    let site = site!(Layout::of(&[2, 2]));
    let runs = "until [ \"$(squeue -h -j $id -O State:)\" = RUNNING ]; do sleep 0.1; done";
    site.intercept(&format!(
        "if [[ $* == *ReqNodeList=n* ]] && mkdir once; then id=$(sbatch --parsable -w n001 --gres=gpu:4 --wrap 'sleep 3000'); {runs}; fi"
    ));
    site.steer("");
    assert_eq!(site.nodes_of(&site.submit(2, "required=leaf", "")), "n[003-004]");
    site.clear();

    // An administrator starts the job after the placer has decided. A new list would now shrink it.
    site.intercept(&format!(
        "if [[ $1 == hold ]] && mkdir twice; then id=$2; $real update JobId=$id ReqNodeList=n[002-003]; $real release $id; {runs}; fi"
    ));
    let job = site.submit(2, "required=leaf", "");
    assert_eq!(site.nodes_of(&job), "n[002-003]");
    site.nodes_of(&site.submit(1, "", ""));
    assert_eq!(site.nodes_of(&job), "n[002-003]");
    site.clear();

    site.intercept("[[ $1 == release ]] && $real update JobId=$2 ReqNodeList=n[002-003]");
    site.told(&site.submit(2, "required=leaf", ""), "Slurm started it on n[002-003]; the plan was n[001-002]");
    assert_says(site.try_sh("closeranks slurm run"), 2, &["is steering this partition"]);
}

#[test]
fn names_and_comments_are_only_text() {
    let site = site!(Layout::of(&[2]));
    site.steer("");
    let nasty = "$(touch pwned) `touch pwned` |;'\"\n7|PENDING| JobId=1 {v1 stage=left} \u{1b}[31m é";
    let submit = |comment: String| {
        let script =
            "sbatch --parsable --hold --gres=gpu:4 -J \"$0\" --comment=\"$1\" -o /dev/null --wrap 'sleep 3000'";
        let ran = site.command(script).args([nasty, &comment]).output().unwrap();
        String::from_utf8(ran.stdout).unwrap().trim().to_owned()
    };
    let (sound, unsound) =
        (submit(format!("closeranks: required=leaf # {nasty}")), submit(format!("closeranks: {nasty}")));
    site.nodes_of(&sound);
    site.told(&unsound, "stage=invalid");
    site.sh(&format!("scontrol update JobId={unsound} AdminComment=ticket-7 Comment=closeranks:"));
    site.nodes_of(&unsound);
    assert!(site.told(&unsound, "stage=released").contains("ticket-7"));
    assert!(!site.dir().join("pwned").exists());
}

#[test]
fn a_limit_of_slurms_frees_the_nodes_for_others() {
    let site = site!(Layout { settings: vec!["Licenses=seat:1".into()], ..Layout::of(&[2]) });
    site.fill("n001", "--licenses=seat");
    site.steer("");
    let limited = site.submit(1, "", "--licenses=seat");
    site.told(&limited, "Slurm did not start it (Licenses)");
    assert_eq!(site.nodes_of(&site.submit(1, "", "")), "n002");
    assert_eq!(site.field(&limited, "ReqNodes"), "");
}

#[test]
fn the_block_plugin_is_warned_of_and_holds_no_job_for_good() {
    let site = site!(Layout { has_blocks: true, ..Layout::of(&[4, 4]) });
    let gap = site.fill("n[001-002]", "");
    site.fill("n[005-006]", "");
    site.steer("");
    assert_eq!(site.nodes_of(&site.submit(1, "required=block", "")), "n003");
    assert!(site.sh("cat closeranks.log").contains("Set TopologyPlugin=topology/tree"));
    let split = site.submit(3, "", "");
    site.told(&split, "Slurm refused the nodes");
    site.sh(&format!("scancel {gap}"));
    assert_eq!(site.nodes_of(&split), "n[001-002,004]");
}

#[test]
fn like_jobs_on_one_node_all_start_and_the_rest_can_be_handed_back() {
    let site = site!(Layout::of(&[1, 1]));
    let small = [(); 3].map(|()| site.sbatch("--hold --comment=closeranks: --gres=gpu:h100:1"));
    let (paused, own) = (site.submit(1, "hold=true", ""), site.submit(1, "hold=true", "-w n002"));
    let split = site.sbatch("--hold -N2 --comment='closeranks: required=leaf' --array=1-3");
    site.steer("");
    small.iter().for_each(|job| assert_eq!(site.nodes_of(job), "n001"));
    site.told(&format!("{split}_3"), "in one leaf");
    site.told(&own, "hold=true");
    assert!(!site.sh("cat closeranks.log").contains("WARN"));
    assert_says(site.try_sh("closeranks slurm release"), 2, &["stop it first"]);

    site.kill_placer();
    assert_says(site.try_sh("closeranks slurm release"), 0, &["handed 5 jobs back", "there are 3"]);
    assert_eq!(site.nodes_of(&format!("{split}_3")), "n[001-002]");
    assert_eq!([site.field(&paused, "Reason"), site.field(&own, "ReqNodes")], ["JobHeldUser", "n002"]);
    assert_says(site.try_sh("closeranks why 9999"), 2, &["Slurm has no job 9999"]);
}
