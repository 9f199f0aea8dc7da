//! Writing YAML.

use closeranks_documents::to_yaml;
use serde_json::{Value, json};

use crate::parse;

#[test]
fn strings_that_look_like_something_else_are_quoted() {
    let words = "yes No on OFF y n true null ~ 1 010 08 0x1F 0o7 0b1 1_000 1e3 1.10 .5 +1 .inf .NaN 2026-01-02 <<";
    for word in words.split(' ').chain([""]) {
        let written = to_yaml(&json!({word: word})).unwrap();
        assert_eq!(written.replace('\'', "\""), format!("\"{word}\": \"{word}\"\n"));
    }
}

#[test]
fn what_is_written_reads_back_the_same() {
    let long = "a long description with spaces,  some of them doubled. ".repeat(8);
    let strings =
        ["a: b", "a #b", " a", "a ", "- a", "*a", "{a}", "a\nb", "a\n\n", " a\n b\n", "\t", "\u{1b}", "^\\d+$"];
    let value = json!({
        "apiVersion": "v1", "kind": "Node", "long": [&long, long.trim(), format!("{long}\n{long}")],
        "strings": strings, "others": [1, -1.5, true, null, [], {}, [[1]], [{"a": {}}]],
    });
    assert_eq!(parse::<Value>(&to_yaml(&value).unwrap()), Ok(value));
}
