//! Encodings, files and folders.

use std::fs;
use std::path::Path;

use closeranks_documents::{read_path_with, read_stream};
use serde_json::Value;
use tempfile::TempDir;

use crate::HEAD;

fn note(bytes: &[u8]) -> Result<String, String> {
    let mut note = String::new();
    read_stream("f", &mut &*bytes, &mut |document| {
        note = document.parse::<Value>(&mut Vec::new())?["note"].as_str().unwrap_or_default().to_owned();
        Ok(())
    })
    .map_err(|error| error.to_string())?;
    Ok(note)
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().expect("a scratch folder");
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().expect("a parent")).expect("a new folder");
        fs::write(path, text).expect("a new file");
    }
    root
}

/// The file of each object, then the warnings, then any error, all relative to `root`.
fn read(root: &TempDir, path: &str) -> Vec<String> {
    let (mut lines, mut skipped) = (Vec::new(), Vec::new());
    let result = read_path_with(
        &root.path().join(Path::new(path)),
        &mut |document| {
            lines.push(document.location().file.to_string());
            Ok(())
        },
        &mut |warning| skipped.push(warning.to_string()),
    );
    let prefix = format!("{}/", root.path().display());
    let all = lines.into_iter().chain(skipped).chain(result.err().map(|error| error.to_string()));
    all.map(|line| line.replace(&prefix, "")).collect()
}

#[test]
fn utf16_is_read_in_either_order_with_or_without_a_mark() {
    for mark in ["", "\u{feff}"] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<u8> = format!("{mark}{HEAD}note: é😀\r\n").encode_utf16().flat_map(order).collect();
            assert_eq!(note(&bytes).as_deref(), Ok("é😀"));
        }
    }
}

#[test]
fn windows_1252_is_read_beside_utf8() {
    let bytes = [b"# Jos\xe9 \x96 \x81\n", HEAD.as_bytes(), "note: é".as_bytes(), b"\x80\n"].concat();
    assert_eq!(note(&bytes).as_deref(), Ok("é€"));
}

#[test]
fn archives_and_binary_files_are_named() {
    assert!(note(b"\x1f\x8b\x08\0\0\0\0\0").unwrap_err().starts_with("f: this file is compressed with gzip"));
    assert!(note(b"\x7fELF\x02\x01\x01\0\0\x03").unwrap_err().contains("binary file"));
}

#[test]
fn a_folder_is_read_in_name_order_without_hidden_entries() {
    let names = ["d/z.yml", "d/b/c.YAML", "d/a.json", "d/.hidden.yaml", "d/..data/x.yaml", "d/notes.txt"];
    assert_eq!(read(&folder(&names.map(|name| (name, HEAD))), "d"), ["d/a.json", "d/b/c.YAML", "d/z.yml"]);
}

#[cfg(unix)]
#[test]
fn links_are_followed_once() {
    let root = folder(&[("d/..data/a.yaml", HEAD)]);
    for (target, link) in [("..data/a.yaml", "d/a.yaml"), ("a.yaml", "d/b.yaml"), (".", "d/loop"), ("self", "d/self")] {
        std::os::unix::fs::symlink(target, root.path().join(link)).unwrap();
    }
    assert_eq!(read(&root, "d"), ["d/a.yaml"]);
}

#[test]
fn other_tools_files_are_skipped_in_a_folder_only() {
    let root = folder(&[
        ("d/Chart.yaml", "apiVersion: v2\nname: c\n"),
        ("d/node.yaml", HEAD),
        ("d/package.json", r#"{"name": "p", "version": "1"}"#),
        ("d/tsconfig.json", "{\"a\": 1 // why\n\"b\": 2}"),
        ("d/values.yaml", "items: [{a: 1}]\nservice: {kind: x}\n"),
    ]);
    let lines = read(&root, "d");
    let foreign = "this is not a Kubernetes object: it has no `apiVersion` and no `kind`";
    assert_eq!((lines.len(), lines[0].as_str()), (5, "d/node.yaml"));
    assert!(lines[1..].iter().all(|line| line.contains(": skipped: ")), "{lines:?}");
    assert_eq!(lines[4], format!("d/values.yaml: skipped: {foreign}"));
    assert_eq!(read(&root, "d/values.yaml"), [format!("d/values.yaml:1:1: {foreign}")]);
}

#[test]
fn a_broken_manifest_in_a_folder_is_not_skipped() {
    for text in ["apiversion: v1\nKind: Node\n", "kind: Node\nx: [\n", &format!("a: 1\n---\n{HEAD}")] {
        let lines = read(&folder(&[("d/a.yaml", text), ("d/b.yaml", HEAD)]), "d");
        assert!(
            matches!(&lines[..], [only] if only.starts_with("d/a.yaml:") && !only.contains("skipped")),
            "{lines:?}"
        );
    }
}

#[test]
fn a_path_with_nothing_to_read_is_an_error() {
    let root = folder(&[("jobs/notes.txt", ""), ("nodes.yaml", HEAD)]);
    assert_eq!(read(&root, "jobs"), ["jobs: this folder has no Kubernetes objects in .yaml, .yml or .json files"]);
    for (path, near) in [("node.yaml", "nodes.yaml"), ("nodes", "nodes.yaml"), ("jbos/a.yaml", "jobs")] {
        assert_eq!(read(&root, path), [format!("{path}: no such file or folder; did you mean `{near}`?")]);
    }
    assert_eq!(read(&root, "other"), ["other: no such file or folder"]);
}
