//! `plan`, `audit` and `simulate` on a Slurm cluster, which change nothing.

use closeranks_lab::slurm::Layout;
use serde_json::{Value, json};

use crate::site::{Site, assert_says, site};

fn report(site: &Site, arguments: &str) -> Value {
    let (_, text) = site.try_sh(&format!("PATH=$PWD/first:$PATH closeranks {arguments} --slurm -o json 2> complaints"));
    serde_json::from_str(&text).unwrap_or_else(|_| panic!("{}", site.sh("cat complaints")))
}

#[test]
fn a_site_can_try_it_and_nothing_is_written() {
    let site = site!(Layout::of(&[3, 1, 3]));
    site.intercept(r#"[[ " $* " == *" show "* ]] || touch written"#);
    let split = site.fill("n[003,005]", "--time=60");
    let (fits, waits) = (site.sbatch("--hold -N2 --gres=gpu:4"), site.submit(3, "required=leaf", ""));

    let plan = report(&site, "plan");
    let job = |id: &str| plan["workloads"].as_array().unwrap().iter().find(|it| it["name"] == id).unwrap().clone();
    assert_eq!([&job(&fits)["state"], &job(&waits)["state"], &job(&split)["state"]], ["placed", "waiting", "running"]);
    assert_eq!([&job(&fits)["members"][0]["node"], &job(&fits)["members"][1]["node"]], ["n001", "n002"]);
    assert_says(site.try_sh("closeranks plan --slurm"), 1, &["NODES", "needs 3 nodes in one leaf"]);
    assert_says(site.try_sh("closeranks plan --slurm -p q"), 2, &["no partition `q`", "--partition: p"]);

    let audit = report(&site, "audit");
    assert_eq!(json!([audit["jobs"][0]["name"], audit["jobs"][0]["nodes"]]), json!([split, ["n003", "n005"]]));
    assert_eq!(audit["fragmentation"]["racks"]["lost"], 1);

    // This cluster has no accounting database.
    let history = "JobID|Submit|Start|End|ElapsedRaw|AllocTRES|NNodes|TimelimitRaw\n\
        1|1700000000|1700000000|1700003600|3600|cpu=8,gres/gpu=8,node=2|2|60\n\
        2|1700000100|1700003600|1700005400|1800|cpu=28,gres/gpu=28,node=7|7|60";
    site.sh(&format!("printf '#!/bin/sh\\necho \"%s\"' '{history}' > first/sacct; chmod +x first/sacct"));
    let run = report(&site, "simulate --policy closeranks")["runs"][0].take();
    assert_eq!([&run["jobs"], &run["finished"]], [2, 2]);
    assert!(run["p99_wait_s"].as_f64().unwrap() > 3000.0, "the second job needs all seven nodes: {run}");
    assert!(!site.dir().join("written").exists());
}
