//! Volcano's HyperNodes, and the rules that name their tiers.

use closeranks_manifests::Kind;
use closeranks_manifests::policies::PolicyKind;
use serde_json::json;

use super::*;
use crate::stage::Stage;

fn hypernode(name: &str, tier: u32, kind: &str, selectors: &[&str]) -> String {
    let members =
        Vec::from_iter(selectors.iter().map(|selector| format!("{{type: {kind}, selector: {{{selector}}}}}")));
    let spec = format!("spec: {{tier: {tier}, tierName: level{tier}, members: [{}]}}", members.join(", "));
    object("topology.volcano.sh/v1alpha1", "HyperNode", name, "", &spec)
}

/// Racks of 1, 2, 4 and 5. The first two are in one HyperNode of tier 2, which is in one of tier 4 with the third.
fn cluster() -> Vec<String> {
    let hypernodes = vec![
        hypernode("ra", 1, "Node", &["exactMatch: {name: a0}"]),
        hypernode("rb", 1, "Node", &["regexMatch: {pattern: '^b[0-9]+$'}"]),
        hypernode("rc", 1, "Node", &["labelMatch: {matchLabels: {nvidia.com/gpu.clique: c}}"]),
        hypernode("ab", 2, "HyperNode", &["regexMatch: {pattern: '^r[ab]'}"]),
        hypernode("top", 4, "HyperNode", &["exactMatch: {name: ab}", "exactMatch: {name: rc}"]),
    ];
    [racks(&[1, 2, 4, 5]), hypernodes].concat()
}

fn ruled(pods: usize, mode: &str, tier: &str) -> [String; 1] {
    let notes =
        format!("volcano.sh/network-topology-mode: '{mode}', volcano.sh/network-topology-highest-tier: '{tier}'");
    [sized("j", pods, "", &notes, "")]
}

#[test]
fn a_hard_rule_keeps_a_gang_under_one_hypernode_of_that_tier_or_a_lower() {
    for (pods, mode, tier, racks) in [
        (2, "hard", "1", "bb"),
        (3, "hard", "1", "ccc"),
        (4, "", "2", "cccc"),
        (5, "hard", "3", "-----"),
        (7, "hard", "9", "abbcccc"),
        (7, "hard", "", "abbcccc"),
        (8, "hard", "", "--------"),
    ] {
        let mut found = Vec::from_iter(plan(&cluster(), &ruled(pods, mode, tier)).racks("j").chars());
        found.sort();
        assert_eq!(String::from_iter(found), racks, "{pods} {mode} {tier}");
    }
    assert_has(&plan(&cluster(), &ruled(2, "hard", "")).warnings().concat(), "names no tier");
    assert_eq!(plan(&cluster(), &ruled(12, "soft", "1")).why("j"), "");
}

#[test]
fn without_hypernodes_a_hard_rule_waits_and_a_soft_one_does_not() {
    assert_has(&plan(&racks(&[2]), &ruled(2, "hard", "1")).why("j"), "It waits for HyperNodes");
    assert_eq!(plan(&racks(&[2]), &ruled(2, "soft", "")).racks("j"), "aa");
}

#[test]
fn a_tree_that_is_none_is_refused() {
    for (extra, problem) in [
        (hypernode("x", 2, "HyperNode", &["exactMatch: {name: ra}"]), "`ra` has two parents, `ab` and `x`"),
        (hypernode("x", 1, "Node", &["exactMatch: {name: b0}"]), "node b0 has two parents"),
        (hypernode("x", 2, "HyperNode", &["exactMatch: {name: x}"]), "cycle"),
        (hypernode("x", 1, "Node", &["regexMatch: {pattern: '('}"]), "not a regular expression"),
        (hypernode("x", 1, "Node", &[""]), "exactly one of"),
    ] {
        let planned = plan(&[cluster(), vec![extra]].concat(), &ruled(2, "hard", "1"));
        assert_has(&planned.why("j"), problem);
    }
    assert_has(&plan(&cluster(), &ruled(2, "firm", "1")).why("j"), "hard or soft");
}

#[test]
fn nodes_follow_the_hypernodes_as_either_changes() {
    let (mut stage, kind) = (Stage::of(2), Kind::Policy(PolicyKind::HyperNode));
    let members = json!([{"type": "Node", "selector": {"labelMatch": {"matchLabels": {"rack": "r"}}}}]);
    stage.put(kind, json!({"metadata": {"name": "r"}, "spec": {"tier": 1, "members": members}}));
    let home = |stage: &mut Stage| {
        stage.settle();
        stage.index.world().node("n0").unwrap().node.labels.get("topology.volcano.sh/tier-1").cloned()
    };
    assert_eq!(home(&mut stage), None);
    stage.edit(Kind::Node, "n0", |node| node["metadata"]["labels"] = json!({"rack": "r"}));
    assert_eq!(home(&mut stage), Some("r".into()));
    stage.delete(kind, "r");
    assert_eq!(home(&mut stage), None);
}
