//! The scripts in `deploy/slurm`.

use closeranks_lab::slurm::Layout;

use crate::site::{assert_says, site};

const USER: &str = "setpriv --reuid=nobody --regid=nogroup --clear-groups";

#[test]
fn a_whole_partition_is_routed_and_its_users_cannot_undo_that() {
    let submit = include_str!("../../../../deploy/slurm/job_submit.lua").replace("{ gpu = true }", "{ p = true }");
    let filter = include_str!("../../../../deploy/slurm/cli_filter.lua");
    let settings = ["JobSubmitPlugins=lua", "CliFilterPlugins=lua", "PartitionName=other Nodes=n003"];
    let files = vec![("job_submit.lua".into(), submit), ("cli_filter.lua".into(), filter.into())];
    let site = site!(Layout { settings: settings.map(String::from).into(), files, ..Layout::of(&[3, 2, 2]) });
    let sbatch = |flags: &str| {
        site.sh(&format!("{USER} sbatch --parsable -o /dev/null --gres=gpu:4 --wrap 'sleep 3000' {flags}"))
    };
    let outside = sbatch("-p other");
    assert_eq!([site.nodes_of(&outside), site.field(&outside, "Comment")], ["n003", "(null)"]);
    site.steer("");

    let placed = sbatch("--comment='my run'");
    site.told(&placed, "Placed on n001");
    assert_eq!(site.field(&placed, "Comment"), "closeranks: # my run");
    let segmented = sbatch("-N3 --segment=3");
    site.told(&segmented, "needs 3 nodes in one leaf");
    for change in ["ReqNodeList=n[004-006]", "Comment=mine", "StartTime=now"] {
        let refusal = site.try_sh(&format!("{USER} scontrol update JobId={segmented} {change}"));
        assert_says(refusal, 1, &["closeranks places this job"]);
    }
    site.try_sh(&format!("{USER} scontrol release {segmented}"));
    assert_eq!(site.field(&segmented, "State"), "PENDING");

    let held = sbatch("--hold");
    site.told(&held, "`hold=true`");
    site.sh(&format!("{USER} scontrol release {held}"));
    assert_eq!(site.nodes_of(&held), "n002");
}
