//! Output of `sacct -P`.

use crate::support::{assert_refused, jobs, shape, skipped, trace};

const HEADER: &str = "JobID|End|Submit|Start|Elapsed|AllocTRES|Timelimit|JobName\n";
const ROWS: &str = "\
70|2026-01-02T01:10:00|2026-01-01T00:00:00|2026-01-01T00:10:00|1-01:00:00|cpu=8,gres/gpu:a100=4,gres/gpu=4,node=1|2-00:00:00|\"a
70.batch|2026-01-02T01:10:00|2026-01-01T00:10:00|2026-01-01T00:10:00|1-01:00:00|cpu=8,gres/gpu=4,node=1||batch
71_3|2026-01-01T00:03:30|2026-01-01T00:01:00|2026-01-01T00:02:00|01:30|cpu=1,gres/gpu:a=1,gres/gpu:b=2,node=2|UNLIMITED|b\"
71_3.0|2026-01-01T00:03:30|2026-01-01T00:02:00|2026-01-01T00:02:00|01:30|cpu=1,gres/gpu=3,node=2||python
71_[4-9%2]|Unknown|2026-01-01T00:01:00|Unknown|00:00:00||10:00|b
72|2026-01-01T00:09:00|2026-01-01T00:04:00|2026-01-01T00:04:00|00:05:00|cpu=1,gres/gpumem=0,node=1|10:00|c
73+0|Unknown|2026-01-01T00:05:00|2026-01-01T00:06:00|02:00:00|cpu=1,gres/gpu=8,gres/gpuutil=90,node=1|04:00:00|d
";
const JOBS: [(f64, f64, u32); 3] = [(0.0, 90_000.0, 4), (60.0, 90.0, 3), (300.0, 7200.0, 8)];

#[test]
fn steps_arrays_and_typed_gpus() {
    let trace = trace(&format!("{HEADER}{ROWS}"), "");
    assert_eq!(shape(&trace), JOBS);
    assert_eq!(skipped(&trace), [("a step of a job", 2), ("never started", 1), ("no GPU", 1)]);
    assert_eq!(trace.jobs.iter().map(|job| job.limit_s).collect::<Vec<_>>(), [Some(172_800.0), None, Some(14_400.0)]);
    assert!(trace.notes.iter().any(|note| note.contains("had not ended") && note.ends_with(": 1")));
}

#[test]
fn fields_are_recognised_without_a_header_or_named_by_a_flag() {
    assert_eq!(jobs(ROWS, ""), JOBS);
    assert_eq!(jobs(ROWS, "--fields jobid%20,end,submit,start,elapsed,alloctres,timelimit,jobname"), JOBS);
    let two_times = "70|2026-01-01T00:00:00|2026-01-01T00:10:00|cpu=1,gres/gpu=1,node=1\n";
    assert_refused(two_times, "", Some(1), &["no header", "--fields"]);
}

#[test]
fn a_gres_request_is_for_each_node() {
    for heading in ["gres", "TRES_PER_NODE"] {
        let found = trace(&format!("submit,duration,nodes,{heading}\n0,9,2,gpu:8\n5,9,1,gres/gpu:a100:2\n"), "");
        assert_eq!(found.jobs.iter().map(|job| job.gpus).collect::<Vec<_>>(), [16, 2], "{heading}");
    }
}

#[test]
fn raw_fields_a_closing_bar_and_the_old_gres_field() {
    let trace =
        trace("JobID|Submit|Elapsed|ElapsedRaw|TimelimitRaw|AllocGRES|\n5|1767225600|01:40|100|30|gpu:v100:2|\n", "");
    assert_eq!((shape(&trace), trace.jobs[0].limit_s), (vec![(0.0, 100.0, 2)], Some(1800.0)));
}

#[test]
fn a_bar_in_the_last_fields_text_is_harmless() {
    assert_eq!(jobs(&format!("{HEADER}{}", ROWS.replace("|d\n", "|d|e\n")), ""), JOBS);
}

#[test]
fn exports_that_cannot_be_replayed_say_what_to_run() {
    assert_refused("JobID|State|Start|End\n1|FAILED|Unknown|Unknown\n", "", Some(1), &["the GPUs", "AllocTRES"]);
    let aligned = "JobID  Submit  Elapsed  AllocTRES\n-----  ------  -------  ---------\n1  0  01:00  billing=1+\n";
    assert_refused(aligned, "", Some(1), &["aligned", "-P"]);
    let steps: String = ROWS.lines().filter(|row| row.contains("batch")).collect();
    assert_refused(format!("{HEADER}{steps}"), "", Some(1), &["a step of a job: 1"]);
}
