//! The command, run as a user runs it.

use std::process::Command;

use serde_json::Value;

fn run(arguments: &str) -> (Option<i32>, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_closeranks"));
    command.args(["capacity", "--color", "never"]).args(arguments.split_whitespace());
    let output = command.output().expect("the binary runs");
    let text = |bytes| String::from_utf8(bytes).expect("the output is UTF-8");
    (output.status.code(), text(output.stdout), text(output.stderr))
}

fn json(arguments: &str) -> Value {
    serde_json::from_str(&run(&format!("{arguments} -o json")).1).expect("the output is JSON")
}

/// In units of `unit`, to one decimal.
fn rounded(value: &Value, unit: f64) -> f64 {
    (value.as_f64().expect("it is a number") / unit * 10.0).round() / 10.0
}

#[test]
fn json_has_each_size_in_the_order_asked() {
    let report = json("--racks 128 --rack-size 18 --unavailable 2% --slice 16,18");
    let slices = report["slices"].as_array().unwrap().iter();
    let got: Vec<_> = slices.map(|slice| (slice["size"].as_u64(), rounded(&slice["usable_nodes"], 1.0))).collect();
    assert_eq!(got, [(Some(16), 2037.3), (Some(18), 1601.6)]);
    assert_eq!(report["scenarios"][0]["best_size"], 16);
    assert_eq!(report["scenarios"][0]["best_large_size"], 17);
}

#[test]
fn interruptions_follow_from_one_nodes_rate() {
    let (report, hour, day) = (json("--slice 16"), 3600.0, 86_400.0);
    assert_eq!(rounded(&report["rack_mtbi_s"], day), 27.2);
    assert_eq!(rounded(&report["fleet_mtbi_s"], hour), 5.1);
    assert_eq!(rounded(&report["scenarios"][0]["repair_s"], day), 10.0);
    assert_eq!(rounded(&report["slices"][0]["job_mtbi_s"], hour), 5.8);
    assert_eq!(rounded(&report["slices"][0]["time_between_moves_s"], day), 5.4);
}

#[test]
fn a_percentage_a_fraction_and_a_repair_time_agree() {
    assert_eq!(json("--unavailable 0.02"), json(""));
    assert_eq!(json("--unavailable 2%,2%"), json(""));
    assert_eq!(json("--node-mtbi 490d --repair 240h"), json(""));
}

#[test]
fn several_unavailabilities_give_every_pair() {
    let report = json("--unavailable 0.5%,5% --slice 18,16");
    let usable =
        report["slices"].as_array().unwrap().iter().map(|slice| slice["usable_nodes"].as_f64().unwrap().round());
    assert_eq!(usable.collect::<Vec<_>>(), [2105.0, 2048.0, 915.0, 1929.0]);
    assert_eq!([&report["scenarios"][0]["best_size"], &report["scenarios"][1]["best_size"]], [18, 16]);
}

#[test]
fn the_example_in_the_manual_is_what_it_prints() {
    let manual = include_str!("../../../../docs/capacity.md");
    let example = manual.split("```text\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    assert_eq!(run("--racks 128 --rack-size 18 --unavailable 2% --slice 16,18").1, example);
}

#[test]
fn extremes_print_no_nonsense() {
    let cases = ["", "--unavailable 0%", "--unavailable 100%", "--rack-outage 100%", "--racks 1 --rack-size 1"];
    for arguments in cases.into_iter().chain(["--rack-size 576 --unavailable 90%"]) {
        let (status, out, _) = run(arguments);
        assert_eq!(status, Some(0), "{arguments}");
        assert!(!out.contains("NaN") && !out.contains("inf") && !out.contains(" %"), "{out}");
        assert!(out.lines().all(|line| line.len() <= 120), "{out}");
    }
}

#[test]
fn bad_input_is_named() {
    for (arguments, wanted) in [
        ("--unavailable 2", "write 2% for a percentage"),
        ("--unavailable 101%", "from 0% to 100%"),
        ("--unavailable -0.1", "from 0% to 100%"),
        ("--unavailable nan", "from 0% to 100%"),
        ("--slice 64", "counts nodes, not GPUs"),
        ("--slice 0", "a slice of 0 nodes"),
        ("--racks 0", "--racks 0"),
        ("--rack-size 0", "--rack-size 0"),
        ("--racks 4000000000", "10,000,000"),
        ("--confidence 100%", "at most 99.9999%"),
        ("--node-mtbi 490", "with its unit"),
        ("--repair 1d --unavailable 2%", "cannot be used with"),
    ] {
        let (status, out, err) = run(arguments);
        assert_eq!((status, out.as_str()), (Some(2), ""), "{arguments}");
        assert!(err.contains(wanted), "{arguments}: {err}");
    }
}
