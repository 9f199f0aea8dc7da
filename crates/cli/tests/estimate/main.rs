//! `closeranks estimate`, run as a user would. All the inputs here were written for these tests.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

const SEVENTY: &str = "--model params=70B,layers=80,hidden=8192,seq=8192,batch=1 --parallelism tp=8 --textbook";
const RUNS: &str = "id,source,same_job,model,gpu,gpus,tp,global_batch,step_s\n\
                    a,x,j,llama3-8b,H100,16,2,64,3.5\n\
                    b,x,j,llama3-8b,H100,16,16,64,8.25\n\
                    c,y,,llama2-7b,A100,8,1,64,9.5\n\
                    d,y,,llama2-7b,A100,8,8,64,\n";

struct Ran {
    status: Option<i32>,
    out: String,
    err: String,
}

fn estimate(arguments: &str, input: &str) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_closeranks"));
    command.arg("estimate").args(arguments.split_whitespace()).env_remove("CLICOLOR_FORCE");
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("it starts");
    // A command that refuses its arguments exits without reading.
    let _ = child.stdin.take().expect("stdin is piped").write_all(input.as_bytes());
    let output = child.wait_with_output().expect("it ends");
    let text = |bytes| String::from_utf8(bytes).expect("the output is UTF-8");
    Ran { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
}

fn json(arguments: &str, input: &str) -> Value {
    let ran = estimate(&format!("{arguments} -o json"), input);
    assert_eq!(ran.status, Some(0), "{}", ran.err);
    serde_json::from_str(&ran.out).expect("the output is JSON")
}

/// One field of each entry of a list, to two decimals.
fn each(list: &Value, field: &str) -> Vec<f64> {
    let entries = list.as_array().expect("it is a list").iter();
    entries.map(|entry| (entry[field].as_f64().expect("it is a number") * 100.0).round() / 100.0).collect()
}

#[test]
fn placements_stand_side_by_side() {
    let report = json(&format!("{SEVENTY} --placement packed,4+4,6+2,7+1"), "");
    assert_eq!(each(&report["placements"], "slowdown"), [1.0, 1.17, 1.47, 2.07]);
    let report = json(&format!("{SEVENTY} --nics 1x400 --placement packed,4+4"), "");
    assert_eq!(each(&report["placements"], "slowdown"), [1.0, 2.07]);

    let ran = estimate(SEVENTY, "");
    for shown in ["one node", "4 + 4", "across racks", "across regions", "134 MB", "75.2 GB", "1.087 s", "1.17x"] {
        assert!(ran.out.contains(shown), "{shown} is not in\n{}", ran.out);
    }
    assert!(ran.err.contains("does not fit in memory") && ran.status == Some(0));
    assert_eq!(estimate("--model llama3-8b", "").err, "");
}

#[test]
fn a_level_can_be_overridden() {
    let job = "--model params=2B,syncs=100 --parallelism dp=2 --gpu A100 --textbook --placement regions";
    let exposed = |more: &str| each(&json(&format!("{job} {more}"), "")["placements"][0]["traffic"], "exposed_s");
    assert_eq!(exposed(""), [15.32]);
    assert_eq!(exposed("--level cluster:latency=5ms,bandwidth=4,oversubscription=2,efficiency=0.5"), [5.0]);
}

#[test]
fn serving_shows_the_forward_pass_and_the_cache_transfer() {
    let ran = estimate(&format!("{SEVENTY} --serve prefill --nics 1x400"), "");
    for shown in ["37.6 GB", "83.5 ms", "752 ms", "KV CACHE"] {
        assert!(ran.out.contains(shown), "{shown} is not in\n{}", ran.out);
    }
}

#[test]
fn a_config_gives_its_parameters_and_its_name_stays_text() {
    let config = r#"{"model_type": "x\u001b[2J", "num_hidden_layers": 1, "hidden_size": 100, "num_attention_heads": 1,
                     "intermediate_size": 200, "vocab_size": 10}"#;
    let model = &json("--model -", config)["model"];
    assert_eq!((model["parameters"].as_f64(), model["active_parameters"].as_f64()), (Some(102e3), Some(102e3)));
    let ran = estimate("--model - --color always", config);
    assert!(!ran.out.contains("\u{1b}[2J") && ran.err.contains("tp=8 does not divide the 1 heads"));
}

#[test]
fn runs_are_predicted_whether_or_not_they_were_measured() {
    let report = json("--runs -", RUNS);
    assert_eq!(report["runs"][3]["id"], "d");
    assert!(report["runs"][3]["error"].is_null() && report["runs"][3]["step_s"].as_f64() > Some(0.0));
    assert_eq!((&report["scores"][2]["measured"], &report["scores"][2]["pairs"]), (&3.into(), &1.into()));

    let other_measurements = json("--runs -", &RUNS.replace("3.5", "350"));
    assert_eq!(each(&other_measurements["runs"], "step_s"), each(&report["runs"], "step_s"));
    let from_a_spreadsheet = format!("\u{feff}Runs of May\r\n\r\n{}", RUNS.replace(',', ";").replace('.', ","));
    assert_eq!(json("--runs -", &from_a_spreadsheet), report);
}

#[test]
fn a_fit_prints_constants_that_can_be_used() {
    let ran = estimate("--runs - --validate", RUNS);
    assert!(ran.out.contains("by a fit that leaves it out"), "{}", ran.err);
    let flag = ran.out.lines().last().expect("there is output");
    let error = |flag| json(&format!("--runs - {flag}"), RUNS)["scores"][2]["p90_error"].as_f64();
    assert!(error(flag) < error(""));
}

#[test]
fn nccl_tests_give_a_levels_fields() {
    let log = "#  Rank 0 Group 0 Pid 1 on a device 0 [0x01] NVIDIA H100\n\
               #  Rank 1 Group 0 Pid 1 on b device 0 [0x01] NVIDIA H100\n\
               8 2 float sum -1 64.1 0.00 0.00 0 64.1 0.00 0.00 0\n\
               1000000000 250000000 float sum -1 25000 40.00 40.00 0 25000 40.00 40.00 0\n";
    let ran = estimate("--nccl-tests -", log);
    assert!(ran.out.ends_with("bandwidth: 40\nefficiency: 1\nlatency: 10us\noversubscription: 1\n"), "{}", ran.out);
}

#[test]
fn bad_input_is_named() {
    for (arguments, input, message) in [
        ("--model lama3-8b", "", "did you mean \"llama3-8b\"?"),
        ("--model missing.json", "", "missing.json: "),
        ("--model -", "{}", "no num_hidden_layers"),
        ("--parallelism tp=8,dp=8 --gpus 32", "", "is 64 GPUs, but the job has 32"),
        ("--parallelism tp=99999,dp=99999", "", "more than 1048576 GPUs"),
        ("--gpu H10", "", "did you mean \"H100\"?"),
        ("--placement 4+3", "", "has 7 GPUs, but the job has 8"),
        ("--placement 4+4@moon", "", "unknown placement"),
        ("--level rack:latency=5", "", "a duration such as 5us"),
        ("--level spine:bandwidth=5", "", "must start with one of"),
        ("--constants overlap=7", "", "overlap must be from"),
        ("--runs - --model llama3-8b", RUNS, "cannot be used with"),
        ("--runs -", "id,model,gpu\na,llama3-8b,H100\n", "no column gpus"),
        ("--runs -", "id,model,gpu,gpus,tp\na,llama3-8b,H100,8,16\n", ":2: tp=16 is 16 GPUs"),
        ("--runs -", "id,model,gpu,gpus,seq_len\na,llama3-8b,H100,8,0\n", "seq_len must be"),
        ("--runs - --validate", "id,model,gpu,gpus\na,llama3-8b,H100,8\n", "nothing to fit"),
        ("--nccl-tests -", "hello", "no table"),
    ] {
        let ran = estimate(arguments, input);
        assert!(ran.status == Some(2) && ran.err.contains(message), "{arguments}: {}", ran.err);
    }
}
