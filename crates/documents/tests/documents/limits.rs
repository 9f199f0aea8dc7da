//! Input that is too large, too deep or without end.

use std::io::{self, Read};

use closeranks_documents::{MAX_DEPTH, MAX_FILE_BYTES, read_path, read_stream};
use serde_json::Value;

use crate::{HEAD, parse, refusal};

const JSON_HEAD: &str = r#"{"apiVersion":"v1","kind":"Node","x":"#;

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[track_caller]
fn check(text: &str, end: &str) {
    let message = refusal(text);
    assert!(message.ends_with(end), "{message}");
}

#[test]
fn nesting_is_read_up_to_the_limit_and_no_further() {
    let forms: [fn(usize) -> String; 4] = [
        |depth| format!("{JSON_HEAD}{}}}", nested(depth)),
        |depth| format!("{JSON_HEAD}{}1{}}}", "{\"a\":".repeat(depth), "}".repeat(depth)),
        |depth| format!("{HEAD}x: {}", nested(depth)),
        |depth| format!("{HEAD}x:\n{}1", "- ".repeat(depth)),
    ];
    for form in forms {
        parse::<Value>(&form(MAX_DEPTH - 1)).unwrap();
        check(&form(MAX_DEPTH), "the limit of 120 levels");
        check(&form(100_000), "the limit of 120 levels");
    }
}

#[test]
fn depth_is_counted_through_aliases() {
    let chain: String = (0..200).map(|n| format!("a{}: &a{} [*a{n}]\n", n + 1, n + 1)).collect();
    check(&format!("{HEAD}a0: &a0 1\n{chain}"), "the limit of 120 levels");
}

/// Each level holds ten of the one before.
fn tower(levels: usize) -> String {
    let level = |n| format!("a{}: &a{} [{}]\n", n + 1, n + 1, format!("*a{n},").repeat(10));
    format!("a0: &a0 []\n{}", (0..levels).map(level).collect::<String>())
}

#[test]
fn a_billion_laughs_are_refused() {
    check(&format!("{HEAD}{}", tower(9)), "aliases expand past the limit of 256 MiB for one object");
}

#[test]
fn expansion_spread_over_many_objects_is_refused() {
    let items = "- {x: *a7}\n".repeat(200);
    check(&format!("apiVersion: v1\nkind: PodList\n{}items:\n{items}", tower(7)), "the limit of 8 GiB for one file");
}

#[test]
fn a_file_over_the_limit_is_not_read() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(MAX_FILE_BYTES + 1).unwrap();
    let error = read_path(file.path(), &mut |_| Ok(())).unwrap_err();
    assert!(error.message().contains("the limit of 8 GiB"), "{error}");
}

#[test]
fn an_endless_stream_of_something_else_is_refused() {
    let refusal = |stream: &mut dyn Read| read_stream("<stdin>", stream, &mut |_| Ok(())).unwrap_err().to_string();
    assert_eq!(refusal(&mut io::repeat(0)), "<stdin>: this is a binary file, not text");
    assert_eq!(
        refusal(&mut io::repeat(b'y')),
        "<stdin>: no `apiVersion` or `kind` within the limit of the first 64 MiB"
    );
}
