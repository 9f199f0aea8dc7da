//! What a file does not settle is refused with its cause, and a flag then settles it.

use proptest::prelude::*;

use crate::support::{assert_refused, jobs, read, skipped, trace};

#[test]
fn day_or_month_first() {
    let text = "submit,duration,gpus\n01/02/2026,5,1\n01/03/2026,5,1\n";
    assert_refused(text, "", Some(2), &["`01/02/2026`", "--date-order"]);
    assert_eq!(jobs(text, "--date-order mdy")[1].0, 86_400.0);
    assert_eq!(jobs(text, "--date-order dmy")[1].0, 28.0 * 86_400.0);
}

#[test]
fn a_thousand_or_a_fraction() {
    let text = "submit;duration;gpus\n0;1,500;1\n";
    assert_refused(text, "", Some(2), &["1.5 or 1500", "--decimal"]);
    assert_eq!(jobs(text, "--decimal point")[0].1, 1500.0);
    assert_eq!(jobs(text, "--decimal comma")[0].1, 1.5);
    assert_eq!(jobs("submit;duration;gpus\n0,5;1.500;1\n", "")[0].1, 1500.0);
    assert_eq!(jobs("submit,duration,gpus\n0,1.500,1\n", "")[0].1, 1.5);
}

#[test]
fn hours_or_minutes_before_a_colon() {
    let text = "submit,duration,gpus\n0,1:30,1\n";
    assert_refused(text, "", Some(2), &["`1:30`", "--duration-unit"]);
    assert_eq!([jobs(text, "--duration-unit h")[0].1, jobs(text, "--duration-unit min")[0].1], [5400.0, 90.0]);
}

#[test]
fn the_unit_of_bare_numbers() {
    let text = "submit,duration_s,gpus\n0,5,1\n50000000001,5,1\n";
    assert_refused(text, "", Some(1), &["`submit`", "14 hours as microseconds", "--time-unit"]);
    assert_eq!(jobs(text, "--time-unit us")[1].0, 50_000.000_001);

    let serials = "submit,duration,gpus\n45000.25,600,1\n45001.75,600,1\n";
    assert_refused(serials, "", Some(1), &["spreadsheet"]);
    assert_eq!(jobs(serials, "--time-unit d --duration-unit s")[1], (129_600.0, 600.0, 1));

    assert_refused("submit_h,duration,gpus\n0,2,1\n", "", Some(1), &["`duration`", "hours", "--duration-unit"]);
    assert_refused("submit_ms,duration,gpus\n0,600000,1\n", "", Some(1), &["milliseconds", "--duration-unit"]);
}

#[test]
fn two_columns_for_one_role() {
    let text = "submit,duration,runtime,gpus\n0,5,7,1\n";
    assert_refused(text, "", Some(1), &["`duration` and `runtime`", "--column duration="]);
    assert_eq!(jobs(text, "--column duration=runtime")[0].1, 7.0);
    assert_eq!(jobs("submit,duration,runtime,gpus\n0,5,5,1\n", "")[0].1, 5.0);
}

#[test]
fn unknown_headings_are_listed_and_can_be_mapped() {
    let text = "Weekly export\nwhen,took_min,cards\n0,5,2\n";
    assert_refused(text, "", Some(2), &["`when`, `took_min`, `cards`", "--column gpus=HEADER"]);
    assert_eq!(jobs(text, "--column submit=when --column duration=took_min --column gpus=3"), [(0.0, 300.0, 2)]);
    assert_refused(text, "--column gpus=crads", Some(2), &["`crads`", "`cards`"]);
    assert_refused(text, "--column colour=cards", None, &["no role `colour`", "gpus-per-worker"]);
}

#[test]
fn a_file_with_no_header_keeps_its_first_row() {
    let (text, wanted) = ("0,5,2\n3,6,4\n", [(0.0, 5.0, 2), (3.0, 6.0, 4)]);
    assert_refused(text, "", Some(1), &["no header", "--fields"]);
    assert_eq!(jobs(text, "--fields submit,duration,gpus"), wanted);
    assert_eq!(jobs(text, "--column submit=1 --column duration=2 --column gpus=3"), wanted);
}

#[test]
fn a_few_bad_rows_are_counted_and_many_refuse_the_file() {
    let trace = trace("submit,duration,gpus\n0,5,1\n1,soon,1\n2,5,-1\n3,5,5,1\n4,1e300,1\n5,5", "");
    assert_eq!(skipped(&trace), [("unreadable", 4), ("a run time of over ten years", 1)]);
    assert!(trace.notes.iter().any(|note| note.contains("line 3: `soon` in column `duration`")), "{:?}", trace.notes);
    let many = format!("submit,duration,gpus\n0,5,1\n{}", "1,5,many\n".repeat(9));
    assert_refused(many, "", Some(3), &["`many`", "9 of 10 rows"]);
}

#[test]
fn files_that_are_no_trace() {
    assert_refused("\n", "", None, &["empty"]);
    assert_refused("submit,duration,gpus\n", "", Some(1), &["no row"]);
    assert_refused("[{\"submit\": 0}]", "", None, &["JSON"]);
    assert_refused(b"PK\x03\x04\x14", "", None, &["Excel"]);
    assert_refused("hello\n", "", None, &["not a table"]);
    assert_refused("submit,duration,gpus\n2026-01-01,5,1\n7,5,1\n", "", Some(1), &["both dates and plain numbers"]);
}

proptest! {
    #[test]
    fn any_cells_give_a_sound_trace_or_an_error(
        header in "(submit|interval|start)\\|(duration|end|Elapsed)\\|(gpus|AllocTRES)\\|(limit|nodes|id)\n|",
        rows in prop::collection::vec("(([0-9]{1,4}|[-+:/.,T \"#é]|1e308|gpu=|Jan|pm|d|2026-01-01T00:00:00){0,4}\\|){3}[0-9]?\n", 0..6),
    ) {
        if let Ok(trace) = read(header + &rows.concat(), "") {
            prop_assert_eq!(trace.jobs[0].submit_s, 0.0);
            prop_assert!(trace.jobs.is_sorted_by(|a, b| a.submit_s <= b.submit_s));
            prop_assert!(trace.jobs.iter().all(|job| job.duration_s > 0.0 && job.gpus > 0));
            prop_assert!(trace.gpu_seconds().is_finite() && trace.span_s().is_finite());
        }
    }
}
