//! The shapes that a file may have.

use closeranks_documents::{Error, read_str};
use serde_json::{Value, json};

use crate::{HEAD, objects, parse, value};

const NODE: &str = r#"{"apiVersion":"v1","kind":"Node"}"#;

#[test]
fn empty_and_comment_only_documents_are_passed_over() {
    let text = format!("# top\n---\n---\n# only a comment\n---\n{HEAD}...\n---\napiVersion: a/v1\nkind: Odd\n---\n");
    assert_eq!(objects(&text), ["v1 Node 6:1", "a/v1 Odd 10:1"]);
    for nothing in ["", "\n", "# no more", "[]", "null"] {
        assert!(objects(nothing).is_empty(), "{nothing:?}");
    }
}

#[test]
fn every_line_ending_gives_the_same_positions() {
    for ending in ["\n", "\r\n", "\r"] {
        let text = format!("{}{HEAD}---\n{HEAD}", "# padding\n".repeat(700)).replace('\n', ending);
        assert_eq!(objects(&text), ["v1 Node 701:1", "v1 Node 704:1"], "{ending:?}");
    }
}

#[test]
fn byte_order_marks_and_padding_are_dropped() {
    let text = format!("\u{feff}{HEAD}\u{feff}---\n\u{feff}{HEAD}\u{1a}\0\0");
    assert_eq!(objects(&text), ["v1 Node 1:1", "v1 Node 4:1"]);
    assert_eq!(objects(&format!("\u{feff}{NODE}\u{feff}{NODE}")), ["v1 Node 1:1", "v1 Node 1:34"]);
}

#[test]
fn json_may_be_an_array_a_run_of_objects_or_lines() {
    assert_eq!(objects(&format!("[\n\t{NODE},\n\t{NODE}\n]")), ["v1 Node 2:2", "v1 Node 3:2"]);
    assert_eq!(objects(&format!("{NODE}{NODE}\r\n{NODE}\n")), ["v1 Node 1:1", "v1 Node 1:34", "v1 Node 2:1"]);
}

#[test]
fn json_that_goes_on_as_yaml_gives_each_object_once() {
    assert_eq!(objects(&format!("{NODE}\n---\n{NODE}\n---\n{HEAD}")), ["v1 Node 1:1", "v1 Node 3:1", "v1 Node 5:1"]);
    assert_eq!(objects(&format!("[{NODE},\n# why\n{NODE},]")), ["v1 Node 1:2", "v1 Node 3:1"]);
    assert_eq!(objects("{apiVersion: v1, kind: Node}"), ["v1 Node 1:1"]);
}

#[test]
fn json_values_come_through_unchanged() {
    let text = r#"{"apiVersion":"v1","kind":"Node","a\u0062":["\ud83d\ude00\/\n",{},[[]],null,true,-1.5,"no",""]}"#;
    assert_eq!(parse::<Value>(text), Ok(serde_json::from_str(text).unwrap()));
}

#[test]
fn a_list_may_give_its_kind_after_its_items() {
    let text = "apiVersion: v1\nitems:\n- {apiVersion: batch/v1, kind: Job}\nkind: List\nmetadata: {}\n";
    assert_eq!(objects(text), ["batch/v1 Job 3:3"]);
}

#[test]
fn items_of_a_typed_list_inherit_their_type() {
    let before = "kind: PodList\napiVersion: v1\nitems:\n- metadata: {}\n";
    let after = "  items:\n  - metadata: {}\n  - kind: Node\n  apiVersion: v1\n  kind: NodeList\n";
    assert_eq!(objects(&format!("{before}---\n{after}")), ["v1 Pod 4:3", "v1 Node 7:5", "v1 Node 8:5"]);
    let json = format!("{NODE}\n{}", r#"{"items":[{},{}],"kind":"JobList","apiVersion":"batch/v1"}"#);
    assert_eq!(objects(&json), ["v1 Node 1:1", "batch/v1 Job 2:11", "batch/v1 Job 2:14"]);
}

#[test]
fn lists_may_be_nested_or_empty() {
    let nested = "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, items: [{}], kind: PodList}\n-\n";
    assert_eq!(objects(nested), ["v1 Pod 4:28"]);
    for items in ["items: null\n", "items:\n", "items: []\n", ""] {
        assert!(objects(&format!("apiVersion: v1\n{items}kind: List\n")).is_empty(), "{items}");
    }
}

#[test]
fn another_kind_keeps_a_field_called_items() {
    for text in
        ["apiVersion: a/v1\nitems: [1, {b: 2}]\nkind: Cart\n", "apiVersion: a/v1\nkind: Cart\nitems: [1, {b: 2}]"]
    {
        assert_eq!(parse::<Value>(text).unwrap()["items"], json!([1, {"b": 2}]));
    }
    assert_eq!(objects("apiVersion: a/v1\nkind: AllowList\nspec: {}\n"), ["a/v1 AllowList 1:1"]);
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let merged = value::<Value>("[&a {p: 1, q: 1}, &b {q: 2, r: 2, s: 2}, {s: 3, <<: [*a, *b]}]").unwrap();
    assert_eq!(merged[2], json!({"p": 1, "q": 1, "r": 2, "s": 3}));
}

#[test]
fn an_anchor_outlives_the_item_that_defines_it() {
    let text = "apiVersion: v1\nkind: PodList\nitems:\n- {x: &a [1, 2], y: [3]}\n- {x: [4, 5, 6]}\n- {z: [7], x: *a}\n";
    assert_eq!(parse::<Value>(text), Ok(json!({"z": [7], "x": [1, 2]})));
}

#[test]
fn one_template_serves_25000_nodes() {
    let labels: String = (0..100).map(|n| format!("    example.com/label-{n}: value\n")).collect();
    let mut text = format!("x-node: &node\n  apiVersion: v1\n  kind: Node\n  labels:\n{labels}items:\n");
    text.extend((0..25_000).map(|n| format!("- {{<<: *node, name: n{n}}}\n")));
    text.push_str("apiVersion: v1\nkind: List\n");
    let found = objects(&text);
    assert_eq!((found.len(), found[24_999].as_str()), (25_000, "v1 Node 25105:3"));
}

#[test]
fn keys_are_found_by_path_and_by_name() {
    let yaml = format!("{HEAD}spec:\n  parts:\n  - size: 1\n  - {{é: é, size: 04}}\n  size: [9]\n");
    let json = "{\"apiVersion\":\"v1\",\n\"kind\":\"Node\",\n\"spec\":\n {\"parts\":[\n   {\"size\":1},\n    {      \"size\":\"04\"}],\n\"size\":[9]}}";
    for text in [yaml.as_str(), json] {
        let result = read_str("f", text, &mut |document| {
            assert_eq!(document.locate(&["spec", "parts", "1", "size"]).to_string(), "f:6:12");
            assert_eq!(document.locate(&["spec", "parts", "1"]).to_string(), "f:6:5");
            assert_eq!(document.locate(&["spec", "parts", "7", "size"]).to_string(), "f:4:3");
            assert_eq!(document.locate(&["status"]), document.location());
            let found = document.find_entries(&|key| key == "size");
            let found: Vec<_> = found.iter().map(|(key, text, at)| format!("{key}={text} {}", at.line)).collect();
            assert_eq!(found, ["size=1 5", "size=04 6", "size= 7"]);
            let keys = document.keys_at(&["*", "parts", "*"]).into_iter().filter(|(key, _)| *key == "size");
            assert_eq!(keys.map(|(_, at)| at.line).collect::<Vec<_>>(), [5, 6]);
            Ok(())
        });
        assert_eq!(result, Ok(()));
    }
}

#[test]
fn the_callers_error_stops_the_reading() {
    let mut calls = 0;
    let result = read_str("f", &format!("[{NODE},{NODE}]"), &mut |document| {
        calls += 1;
        Err(Error::at(document.location(), "enough"))
    });
    assert_eq!((calls, result.unwrap_err().to_string().as_str()), (1, "f:1:2: enough"));
}
