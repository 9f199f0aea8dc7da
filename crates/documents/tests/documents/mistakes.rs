//! What is said about text that cannot be read.

use crate::{HEAD, refusal};

#[track_caller]
fn check(text: &str, start: &str) {
    let message = refusal(text);
    assert!(message.starts_with(start), "{text:?} gave {message:?}, not {start:?}");
}

#[test]
fn an_object_must_say_what_it_is() {
    check("apiVersion: v1\nKind: Node\n", "f:2:1: this object has `Kind` but no `kind`; did you mean `kind`?");
    check("kind: Node\napiversion: v1\n", "f:2:1: this object has `apiversion` but no `apiVersion`");
    check("kind: Node\n", "f:1:1: this object has no `apiVersion`");
    check("apiVersion: v1\nkind:\n", "f:2:1: kind: expected a name, found no value");
    check("hello\n", "f:1:1: expected a Kubernetes object with `apiVersion` and `kind`, found `hello`");
    check(&format!("a: 1\n---\n{HEAD}"), "f:1:1: this is not a Kubernetes object");
    check(&format!("{HEAD}---\na: 1\n"), "f:4:1: this is not a Kubernetes object");
    check("apiVersion: v1\nitems:\n- metadata: {}\nkind: List\n", "f:3:3: this is not a Kubernetes object");
}

#[test]
fn a_list_must_have_a_list_kind_and_a_list_of_items() {
    check(
        "apiVersion: v1\nkind: Lsit\nitems: []\n",
        "f:2:7: the kind `Lsit` cannot have `items`; did you mean `List`?",
    );
    check("apiVersion: v1\nkind: List\nitem: []\n", "f:3:1: this object has `item` but no `items`");
    check("apiVersion: v1\nkind: List\nitems: {}\n", "f:3:8: items: expected a list, found a mapping");
}

#[test]
fn a_repeated_key_names_both_lines() {
    check(&format!("{HEAD}{HEAD}"), "f:3:1: the key `apiVersion` appears twice, on lines 1 and 3; is a `---` missing");
    check("{\"a\": 1,\n\"a\": 2}", "f:2:1: the key `a` appears twice, on lines 1 and 2");
    let many: String = (0..50).map(|n| format!("k{n}: 1\n")).collect();
    check(&format!("{HEAD}{many}k3: 2\n"), "f:53:1: the key `k3` appears twice, on lines 6 and 53");
}

#[test]
fn indentation_mistakes_are_named() {
    check(&format!("{HEAD}metadata:\n\tname: a\n"), "f:4:1: this line is indented with a tab");
    check(&format!("{HEAD}metadata:\n  name: a\n\tuid: b\n"), "f:5:1: this line is indented with a tab");
    check(&format!("{HEAD}metadata:\n  name: a\n   uid: b\n"), "f:5:7: a `:` is not allowed here; check this line's");
    check(&format!("{HEAD}metadata:\n    name: a\n  uid: b\n"), "f:5:3: this does not line up");
}

#[test]
fn what_pasting_leaves_behind_is_named() {
    check(&format!("{HEAD}metadata:\n\u{a0}\u{a0}name: a\n"), "f:4:1: this is a no-break space");
    check("apiVersion:\u{a0}v1\nkind: Node\n", "f:1:12: this is a no-break space");
    check(&format!("```yaml\n{HEAD}```\n"), "f:1:1: this is a Markdown code fence");
    check(&format!("{HEAD}<<<<<<< HEAD\na: 1\n=======\n"), "f:3:1: this file has an unresolved merge conflict");
}

#[test]
fn helm_templates_are_recognised() {
    check(&format!("{HEAD}name: {{{{ .Values.name }}}}\n"), "f:3:7: `{{ }}` is a template");
    check(&format!("{{{{- if .Values.on }}}}\n{HEAD}{{{{- end }}}}\n"), "f:1:1: `{{ }}` is a template");
    check(&format!("{HEAD}labels:\n  {{{{- include \"labels\" . | nindent 2 }}}}\n"), "f:4:3: `{{ }}` is a template");
}

#[test]
fn other_kubectl_output_is_recognised() {
    check("Name:     gpu-1\nRoles:    <none>\nLabels:   a=b\n", "f: this is the output of `kubectl describe`");
    check("Error from server (Forbidden): nodes is forbidden: no\n", "f: this is a message from kubectl");
    check("NAME    STATUS   AGE\ngpu-1   Ready    3d\n", "f: this is a table from `kubectl get`");
}

#[test]
fn a_file_that_is_cut_short_is_recognised() {
    for text in [
        "{\"apiVersion\": \"v1\", \"items\": [{\"kind\": \"No",
        "apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Node\n",
        "apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Node\n  metad",
        "apiVersion: v1\nkind: \"No",
        "apiVersion: v1\nkind: Node\nx: [1, 2",
    ] {
        assert!(refusal(text).contains("cut short"), "{text:?} gave {}", refusal(text));
    }
}

#[test]
fn broken_json_is_reported_as_json() {
    let good = "{\"apiVersion\":\"v1\",\"kind\":\"Node\"}\n";
    check(&format!("{good}{good}{{\"é\": \"a\" \"b\": 1}}"), "f:3:11: not valid JSON: expected `,` or `}`");
    check(&format!("{good}---\n{HEAD}x:\n\ty: 1\n"), "f:6:1: this line is indented with a tab");
}

#[test]
fn a_bad_alias_is_explained() {
    check(
        &format!("{HEAD}a: &worker 1\nb: *wroker\n"),
        "f:4:4: no anchor `wroker` is defined earlier in this document; did you mean `worker`?",
    );
    check(&format!("{HEAD}a: &a [*a]\n"), "f:3:8: this alias is inside the value that it refers to");
    check(&format!("{HEAD}<<: 1\n"), "f:3:1: `<<` merges a mapping or a list of mappings, found `1`");
}

#[test]
fn control_characters_are_escaped() {
    check("\"\\e[2J\\n\": 1\n\"\\e[2J\\n\": 2\n", "f:2:1: the key `\\u{1b}[2J\\n` appears twice");
    check(&format!("{HEAD}x: \0y\n"), "f:3:4: found a NUL byte");
}
