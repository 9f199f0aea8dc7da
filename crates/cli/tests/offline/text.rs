//! The table and the map.

use serde_json::json;

use crate::support::*;

#[test]
fn the_map_shows_each_gpu_and_the_nodes_that_are_in_no_rack() {
    let input = [node("n0", "r0"), node("n1", "r0"), node("n2", "r1"), node("n3", ""), job("j", 2, json!({}))].concat();
    let expected = "   WORKLOAD  KIND  STATE   PODS  GPUS  WHERE
A  j         Job   placed  2/2   8     rack r0, 2 hosts

  rack r0  AAAA AAAA
  rack r1  ....
  no rack  ....
Each mark is a GPU, and each group a node.   . free

1 workload: 1 placed.
";
    assert_eq!(run("plan -f -", &input).out, expected);
    assert!(run("plan -f - -o wide", &input).out.contains("j         1     worker  1      n1\n"));
}

#[test]
fn in_a_large_cluster_only_wide_draws_the_racks_that_are_left_alone() {
    let nodes: String = (0..100).map(|at| node(&format!("n{at}"), &format!("r{}", at / 2))).collect();
    let input = nodes + &job("j", 2, json!({}));
    let drawn = |out: &str| out.lines().filter(|line| line.starts_with("  rack")).count();
    let out = run("plan -f -", &input).out;
    assert!(drawn(&out) == 1 && out.contains("Not drawn: 49 of 50 racks"), "{out}");
    assert_eq!(drawn(&run("plan -f - -o wide", &input).out), 50);
}

#[test]
fn colour_is_used_only_when_wanted() {
    for (arguments, variables, coloured) in [
        ("demo", &[][..], false),
        ("demo --color always", &["NO_COLOR"], true),
        ("demo", &["CLICOLOR_FORCE"], true),
        ("demo", &["CLICOLOR_FORCE", "NO_COLOR"], false),
        ("demo --color never", &["CLICOLOR_FORCE"], false),
        ("demo --color always -o json", &[], false),
    ] {
        let ran = finish(command(arguments).envs(variables.iter().map(|name| (name, "1"))), "");
        assert_eq!(ran.out.contains('\x1b'), coloured, "{arguments} {variables:?}");
    }
}

#[test]
fn names_can_neither_drive_nor_flood_the_terminal() {
    let odd = "\x1b]0;x\x07\u{9b}\u{202e}";
    let input = [
        node(&format!("n{odd}"), &odd.repeat(20_000)),
        job(&format!("j{odd}"), 1, json!({})),
        job("k", 1, json!({"closeranks.dev/required": odd, "closeranks.dev/topology": odd})),
        job("l", 2, json!({})).replace("nvidia.com/gpu", &"x".repeat(100_000)),
    ];
    for format in ["text", "wide", "json"] {
        let ran = run(&format!("plan -f - --color always -o {format}"), &input.concat());
        let all = ran.out + &ran.err;
        assert!(!all.contains("\x1b]") && !all.contains(['\x07', '\u{9b}', '\u{202e}']), "{format}");
        assert!(format == "json" || all.len() < 20_000, "{format}: {}", all.len());
    }
}
