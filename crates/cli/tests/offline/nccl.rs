//! `closeranks audit` on NCCL's logs and benchmarks.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{node, run};

const SAMPLES: &str = "../shared/samples";

fn has_samples() -> bool {
    let has = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(SAMPLES).is_dir();
    if !has {
        eprintln!("not run: there is no folder {SAMPLES}");
    }
    has
}

fn each(list: &Value, pick: impl Fn(&Value) -> Value) -> Value {
    list.as_array().expect("it is a list").iter().map(pick).collect()
}

fn codes(log: &Value) -> Value {
    each(&log["findings"], |finding| finding["code"].clone())
}

/// One rank on each of these hosts, in one ring. A host's clique is its first letter.
fn ring(hosts: &[&str], via: impl Fn(&str, &str) -> &'static str) -> String {
    let (size, mut lines) = (hosts.len(), Vec::new());
    for (rank, host) in hosts.iter().enumerate() {
        let (next, clique) = ((rank + 1) % size, &host[..1]);
        let mut say = |text: String| lines.push(format!("{host}:1:2 [0] NCCL INFO {text}\n"));
        say(format!("comm 0x1 rank {rank} nranks {size} cudaDev 0 - Init COMPLETE"));
        say(format!("MNNVL busId 0x801000 fabric UUID 12.34 cliqueId 0x{clique} state 3"));
        say(format!("Channel 00/01 : {}", Vec::from_iter((0..size).map(|rank| rank.to_string())).join(" ")));
        say(format!("Channel 00/0 : {rank}[0] -> {next}[0] via {}", via(clique, &hosts[next][..1])));
    }
    lines.concat()
}

/// An all-reduce on four GPUs of each of these hosts.
fn benchmark(hosts: &[&str], bus_gb_s: f64) -> String {
    let ranks = (0..4 * hosts.len()).map(|rank| {
        format!("#  Rank {rank} Group 0 Pid 7 on {} device {} [0x01] NVIDIA GB200\n", hosts[rank / 4], rank % 4)
    });
    let (bytes, gpus) = (8u64 << 30, 4.0 * hosts.len() as f64);
    let rate = bus_gb_s * gpus / (2.0 * (gpus - 1.0));
    let half = format!("{:.1} {rate:.2} {bus_gb_s:.2} 0", bytes as f64 / rate / 1e3);
    let header = "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong";
    format!("{}{header}\n{bytes} {} float sum -1 {half} {half}\n", String::from_iter(ranks), bytes / 4)
}

#[test]
fn rings_that_leave_nvlink_needlessly_or_use_sockets_are_flagged() {
    let sound = |a: &str, b: &str| if a == b { "P2P/MNNVL" } else { "NET/IB/0/GDRDMA" };
    for (log, expected) in [
        (ring(&["a1", "a2", "b1", "b2"], sound), json!([])),
        (ring(&["a1", "b1", "a2", "b2"], sound), json!(["ring_reenters"])),
        (ring(&["a1", "a2", "b1", "b2"], |_, _| "NET/IB/0/GDRDMA"), json!(["leaves_nvlink"])),
        (ring(&["a1", "b1"], |_, _| "NET/Socket/0"), json!(["sockets"])),
    ] {
        let ran = run("audit --nccl-log - -o json", &log);
        assert_eq!((ran.status, codes(&ran.json()["nccl_log"])), (i32::from(expected != json!([])), expected));
    }
    let refused = run("audit --nccl-log -", "step 1, loss 2.5\n");
    assert!(refused.status == 2 && refused.err.contains("NCCL_DEBUG=INFO"), "{}", refused.err);
}

#[test]
fn a_benchmark_tells_a_poor_placement_from_a_broken_link() {
    let folder = tempfile::tempdir().unwrap();
    let nodes = folder.path().join("nodes.json");
    std::fs::write(&nodes, ["a1", "a2", "b1", "b2"].map(|name| node(name, &name[..1])).concat()).unwrap();
    for (hosts, bus_gb_s, verdict) in [
        (["a1", "a2"], 700.0, "as_expected"),
        (["a1", "a2"], 400.0, "slow"),
        (["a1", "b1"], 170.0, "placement"),
        (["a1", "b1"], 40.0, "slow"),
    ] {
        let ran = run(&format!("audit -f {} --nccl-tests - -o json", nodes.display()), &benchmark(&hosts, bus_gb_s));
        assert_eq!(ran.json()["benchmarks"][0]["verdict"], verdict, "{}", ran.out);
        assert_eq!(ran.status, i32::from(verdict != "as_expected"));
    }
}

#[test]
fn a_shortfall_is_slow_inside_an_nvlink_domain_and_inconclusive_across_the_network() {
    let names = Vec::from_iter((0..36).map(|at| format!("n{at}")));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let judged = |hosts: &[&str], rate| {
        run("audit --nccl-tests - -o json", &benchmark(hosts, rate)).json()["benchmarks"][0].take()
    };
    for (hosts, share, verdict) in [
        (2, 0.8, "as_expected"),
        (2, 0.7, "slow"),
        (36, 0.8, "as_expected"),
        (36, 0.7, "inconclusive"),
        (36, 0.4, "slow"),
    ] {
        let expected = judged(&names[..hosts], 100.0)["expected_bus_gb_s"].as_f64().unwrap();
        assert_eq!(judged(&names[..hosts], share * expected)["verdict"], verdict, "{hosts} hosts at {share}");
    }
}

#[test]
fn a_run_that_failed_or_was_cut_does_not_pass() {
    let sound = benchmark(&["a1", "a2"], 700.0);
    let up_to = |bytes: u64| format!("# nThread 1 nGpus 1 minBytes 8 maxBytes {bytes}\n{sound}");
    for (text, status, expected) in [
        (sound.replace("700.00 0\n", "700.00 77\n"), 1, "line 10 reports wrong values"),
        (format!("{sound}# Out of bounds values : 462 FAILED\n"), 1, "line 11 reports wrong values"),
        (up_to(64 << 30), 0, "it is not judged; its table ends at line 11"),
        (up_to(64 << 30).replace("8589934592", "4096"), 0, "4 KiB"),
        (up_to(8 << 30), 0, "no problem"),
        (benchmark(&["a1"], 30.0).replace("GB200", "A100-PCIE-40GB"), 1, "assumes that NVSwitch"),
    ] {
        let ran = run("audit --nccl-tests -", &text);
        let out = Vec::from_iter(ran.out.split_whitespace()).join(" ");
        assert!(ran.status == status && out.contains(expected), "{expected}: {out}{}", ran.err);
    }
}

#[test]
fn a_log_with_no_link_is_judged_by_its_network_unless_it_has_one_node() {
    let chosen = "a:1:2 [0] NCCL INFO NET/IB : No device found.\na:1:2 [0] NCCL INFO Using network Socket\n";
    let ran = run("audit --nccl-log - -o json", chosen);
    assert!(ran.status == 1 && ran.out.contains("TCP sockets: no InfiniBand"), "{}", ran.out);
    let alone = format!("{chosen}a:1:2 [0] NCCL INFO comm 0x1 rank 0 nRanks 2 nNodes 1 localRanks 2\n");
    assert_eq!(run("audit --nccl-log -", &alone).status, 0);
}

#[test]
fn one_host_on_pcie_says_nothing_of_another_and_mixed_versions_are_noted() {
    let host = |name: &str, version: &str| ring(&[name], |_, _| "P2P/IPC") + &format!("NCCL version {version}\n");
    let text = host("a1", "2.1") + &host("b1", "2.2") + "a1:1:2 [0] NCCL INFO Pattern 4, crossNic 0, type PHB/PIX\n";
    let log = run("audit --nccl-log - -o json", &text).json()["nccl_log"].take();
    assert_eq!(each(&log["transports"], |it| it["transport"].clone()), json!(["nvlink", "pcie"]));
    assert!(log["notes"][0].as_str().unwrap().contains("2.1 and 2.2"));
}

#[test]
fn published_logs_give_their_known_answers() {
    if !has_samples() {
        return;
    }
    let answers = json!({
        "2.7.8-single-node-p2p": ["2.7.8+cuda10.2", 1, 4, ["IB"], [["P2P/IPC", 100]], []],
        "2.10.3-ib-4-nodes-a100": ["2.10.3+cuda11.3", 4, 32, ["IB"], [["P2P/IPC/read", 112], ["NET/IB", 40]], ["no_gpudirect"]],
        "2.26.2-roce-gdrdma": ["2.26.2+cuda.", 1, 8, ["IB"], [["P2P/direct", 6], ["NET/IB/GDRDMA/Shared", 4]], []],
        "2.27.3-socket-fallback": ["2.27.3+cuda12.9", 1, 4, ["Socket"], [["NET/Socket", 14]], ["sockets"]],
        "2.27.3-shm-no-p2p": ["2.27.3+cuda12.9", 1, 4, ["Libfabric"], [["SHM/direct/direct", 28]], ["shared_memory"]],
        "2.9.9-efa-mpirun-prefix":
            ["2.9.9+cuda11.2", 2, 16, ["AWS Libfabric"], [["P2P/IPC/read", 256], ["NET/AWS Libfabric/GDRDMA", 64]], []],
        "2.30.7-mnnvl.excerpt": ["2.30.7+cuda13.3", 1, 4, ["IB"], [["P2P/MNNVL", 1]], []],
    });
    for (name, answer) in answers.as_object().unwrap() {
        let log =
            run(&format!("audit -o json --nccl-log {SAMPLES}/nccl-debug-log/{name}.log"), "").json()["nccl_log"].take();
        let (hosts, lines) =
            (log["hosts"].as_array().unwrap().len(), each(&log["transports"], |it| json!([it["via"], it["lines"]])));
        assert_eq!(
            &json!([log["version"], hosts, log["ranks"], log["networks"], lines, codes(&log)]),
            answer,
            "{name}"
        );
        if name.contains("mnnvl") {
            assert_eq!(json!([log["multi_node_nvlink"], log["clique_size"]]), json!([true, 4]));
            assert!(log["cliques"][0].as_str().unwrap().ends_with(".0x2786"));
        }
    }
}

#[test]
fn published_benchmarks_give_their_known_answers() {
    if !has_samples() {
        return;
    }
    let answers = json!({
        "all_reduce-1x8-a100": [8, 1, 34, 235.26, 8192, "as_expected"],
        "alltoall-1x8-a100": [8, 1, 34, 224.31, 8192, "as_expected"],
        "all_reduce-1x8-h100": [8, 1, 32, 480.16, 8192, "as_expected"],
        "all_reduce-gb200-1-rack": [72, null, 5, 839.16, 4096, "unknown"],
        "all_reduce-gb200-20-racks": [1440, 360, 6, 405.74, 16384, "inconclusive"],
        "all_reduce-2x8-h100-a3mega": [16, 2, 31, 338.82, 8192, "as_expected"],
        // Without GPUDirect.
        "all_reduce-2x1-h100-roce": [2, 2, 13, 15.18, 3072, "slow"],
        "all_reduce-1x4-a100-pcie-pairs": [4, null, 31, 30.8, 1024, "unknown"],
        "all_gather-2x8-gke": [16, 2, 24, 261.57, 4096, "as_expected"],
    });
    for (name, answer) in answers.as_object().unwrap() {
        let it = run(&format!("audit -o json --nccl-tests {SAMPLES}/nccl-tests/{name}.txt"), "").json()["benchmarks"]
            [0]
        .take();
        let mebibytes = it["bytes"].as_u64().unwrap() >> 20;
        assert_eq!(
            &json!([it["gpus"], it["hosts"], it["rows"], it["peak_bus_gb_s"], mebibytes, it["verdict"]]),
            answer,
            "{name}: {it}"
        );
    }
}
