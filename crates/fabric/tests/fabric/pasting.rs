use closeranks_fabric::read::{self, Options};

use crate::fixtures;

/// As terminals, editors and Windows leave it.
fn variants(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let coloured = String::from_iter(text.lines().map(|line| format!("\x1b[01;32m{line}\x1b[0m\x1b[K\n")));
    let (spaced, crlf) = (text.replace('\t', "    "), text.replace('\n', "\r\n"));
    let between = |prompt: &str, text: &str| format!("{prompt}./show-it --all\n{text}{prompt}");
    let wide = |bytes: fn(u16) -> [u8; 2]| Vec::from_iter(format!("\u{feff}{crlf}").encode_utf16().flat_map(bytes));
    let bash = "\x1b]0;ana@login1: ~\x07\x1b[01;32mana@login1\x1b[00m:\x1b[01;34m~\x1b[00m$ ";
    vec![
        ("UTF-16LE", wide(u16::to_le_bytes)),
        ("UTF-16BE", wide(u16::to_be_bytes)),
        ("a byte-order mark", format!("\u{feff}{text}").into()),
        ("bash's prompt", between("(base) ana@login1:~/work$ ", text).into()),
        ("root's prompt", between("[root@ufm01 ~]# ", text).into()),
        ("a bare prompt", between("$ ", text).into()),
        ("PowerShell's prompt", between("PS C:\\Users\\ana> ", &crlf).into()),
        ("a fence", format!("```console\n{text}```\n").into()),
        ("all at once", between(bash, &coloured.replace('\t', "        ").replace('\n', "\r\n")).into()),
        ("no-break spaces", spaced.replace("  ", "\u{a0} ").into()),
        ("colours", coloured.into()),
        ("spaces for tabs", spaced.into()),
        ("CRLF", crlf.into()),
    ]
}

pub fn assert_reads_the_same_when_pasted(name: &str, text: &str) {
    let folder = tempfile::tempdir().expect("there is room for a folder");
    let read = |how: &str, bytes: &[u8]| {
        let path = folder.path().join("pasted");
        std::fs::write(&path, bytes).expect("the folder takes a file");
        let source = read::path(&path, &Options::default()).unwrap_or_else(|why| panic!("{name} with {how}: {why}"));
        (source.format, source.facts, source.fabric, source.hosts, source.notes.len())
    };
    let clean = read("nothing", text.as_bytes());
    for (how, bytes) in variants(text) {
        assert!(read(how, &bytes) == clean, "{name} reads otherwise with {how}");
    }
}

#[test]
fn every_format_is_recognised_and_reads_the_same_when_pasted() {
    for (format, text) in fixtures::all() {
        assert_eq!(crate::support::source(&text).format, format);
        assert_reads_the_same_when_pasted(&format!("{format:?}"), &text);
    }
}

#[test]
fn a_prompt_counts_as_a_line() {
    crate::support::refused("$ cat topology.conf\r\nSwitchName=a Nodes=n[1-\r\n$ ", 2, "lacks a `]`");
}
