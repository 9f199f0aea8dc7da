use closeranks_fabric::{Format, Source};

use crate::fixtures;
use crate::support::{refused, source, try_read};

/// Lists of lines or of documents, in which nothing marks the end.
fn may_end_at_any_line(format: Format, text: &str) -> bool {
    use Format::*;
    matches!(format, TopologyConf | TopologyYaml | Csv | KubectlText | Lldp)
        || (format == Kubernetes && !text.starts_with('{'))
}

#[test]
fn a_file_cut_anywhere_is_refused_or_noted_or_has_lost_nothing() {
    let mut silent = Vec::new();
    for (format, text) in fixtures::all() {
        let whole = source(&text);
        let is_detectable =
            |cut: &&str| !(may_end_at_any_line(format, &text) && cut.trim_end_matches([' ', '\t']).ends_with('\n'));
        for cut in (1..text.len()).map(|end| &text[..end]).filter(is_detectable) {
            let is_told = match try_read(cut) {
                Ok(Source { fabric, hosts, notes, .. }) => {
                    (fabric == whole.fabric && hosts == whole.hosts) || notes.iter().any(|it| it.contains("cut short"))
                }
                Err(error) => error.location().line > 0 || error.message().contains("empty"),
            };
            if !is_told {
                silent.push(format!("{format:?} after {:?}: {:?}", cut.lines().last(), try_read(cut).err()));
            }
        }
    }
    silent.dedup_by(|a, b| a[..20] == b[..20]);
    assert!(silent.is_empty(), "{silent:#?}");
}

#[test]
fn a_last_line_with_no_end_is_read_with_a_note() {
    let cut = fixtures::TREE.trim_end_matches("4\n");
    let notes = ["most of them: n1", "line 3 has no line end"];
    crate::support::check(&cut.replace("n[1-2]", "n[1-2],n7"), "spine/leaf: top/l0=n1,n2,n7 top/l1=n3", &notes);
}

#[test]
fn an_unknown_file_gets_its_line_and_a_hint() {
    refused("# notes\n\nDear all,\nthe racks have come.\n", 3, "`Dear all,` begins no known format");
    refused("n1:1:1 [0] NCCL INFO Using network IB\n", 1, "closeranks audit");
    refused("{\"name\": \"package\"}\n", 1, "no known format");
    refused("<html></html>\n", 1, "no known format");
    refused("digraph G {\n a -> b;\n}\n", 1, "only the Graphviz files");
    refused("# nothing\n", 0, "empty");
}

#[test]
fn own_json_is_checked() {
    let with = |rest: &str| format!("{{\"fabric\": {{\"levels\": [\"leaf\"], {rest}}}}}");
    let node = r#"{"name": "n", "path": ["l"]}"#;
    for (rest, cause) in [
        (format!(r#""version": 2, "nodes": [{node}]"#), "version 2"),
        (format!(r#""nodes": [{node}, {node}]"#), "listed once"),
        (r#""nodes": [{"name": "n", "path": []}]"#.into(), "one step"),
        (r#""nodes": [{"name": "n\u001b", "path": ["l"]}]"#.into(), "control character"),
        (format!(r#""nodes": [{node}], "trunks": {{"switches": [], "cables": [[0, 1, null]]}}"#), "not listed"),
        (format!(r#""nodes": [{node}], "blocks": {{"sizes": [1], "order": ["other"]}}"#), "`blocks`"),
    ] {
        refused(&with(&rest), 0, cause);
    }
}
