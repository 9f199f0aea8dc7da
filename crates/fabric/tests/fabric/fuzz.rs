//! Mutates a file of each format, and puts what can still be read through all that takes a fabric.
//! `FUZZ_ROUNDS` is the number of mutants of each file.

use std::panic::catch_unwind;

use closeranks_fabric::diff::{self, Cover};
use closeranks_fabric::read::local_ports;
use closeranks_fabric::{Host, Survey, hostlist};
use fastrand::Rng;

use crate::support::{host, source, try_read};
use crate::{exports, fixtures};

const PIECES: [&str; 36] = [
    "\n",
    "\r",
    "\t",
    " ",
    "\"",
    "'",
    "\\",
    "[",
    "]",
    "{",
    "}",
    ",",
    ":",
    "=",
    "#",
    "-",
    "é",
    "葉",
    "\u{a0}",
    "\u{2003}",
    "\x1b",
    "\x1b[",
    "\x1b]",
    "\0",
    "0",
    "65535",
    "4294967295",
    "18446744073709551615",
    "[1-3]",
    "null",
    "&a ",
    "*a",
    "---\n",
    "$ ",
    "NV",
    "n1: ",
];

fn mutate(random: &mut Rng, text: &str, donor: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = (start + random.usize(..12)).min(bytes.len());
        let lines = Vec::from_iter(bytes.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::to_vec));
        let words = |bytes: &[u8]| {
            Vec::from_iter(
                bytes.chunk_by(|a, b| a.is_ascii_alphanumeric() == b.is_ascii_alphanumeric()).map(<[u8]>::to_vec),
            )
        };
        let piece = PIECES[random.usize(..PIECES.len())].as_bytes();
        match random.u8(..10) {
            0 => bytes.truncate(start),
            1 => drop(bytes.drain(start..end)),
            2 => drop(bytes.splice(start..start, piece.iter().copied())),
            3 => drop(bytes.splice(start..end, donor.bytes().skip(random.usize(..donor.len())).take(60))),
            _ if bytes.is_empty() => {}
            way => {
                let mut parts = if way < 7 { lines } else { words(&bytes) };
                let (a, b) = (random.usize(..parts.len()), random.usize(..parts.len()));
                match way {
                    4 => drop(parts.remove(a)),
                    5 => parts.insert(a, parts[b].clone()),
                    6 => parts.swap(a, b),
                    7 => parts[a] = piece.to_vec(),
                    _ => parts[a] = parts[b].clone(),
                }
                bytes = parts.concat();
            }
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Returns whether it could be read.
fn exercise(text: &str, other: &str) -> bool {
    let _ = (local_ports::active(text), local_ports::neighbour(text, text), hostlist::expand(text));
    let _ = Host::from_report(text).map(|host| (host.has_indirect_links(), host.slim()));
    let read = match try_read(text) {
        Ok(read) => read,
        Err(error) => {
            assert!(error.location().line as usize <= text.split(['\n', '\r']).count(), "{error}");
            return false;
        }
    };
    read.hosts.iter().for_each(|host| _ = (host.flaws(), host.has_indirect_links(), host.pairs()));
    let second = source(other);
    if let Some(fabric) = &read.fabric {
        assert!(fabric.nodes.iter().all(|node| node.path.len() == fabric.levels.len()));
        assert!(diff::examine(fabric).drift.iter().all(|it| it.kind != diff::Kind::Moved));
        second
            .fabric
            .iter()
            .for_each(|it| _ = (diff::compare(fabric, it, Cover::Same), diff::compare(it, fabric, Cover::Reports)));
        if fabric.nodes.len() < 100 {
            exports::assert_survives_every_export(fabric);
        }
    }
    if let Ok(Survey { fabric: Some(merged), .. }) = Survey::of(&mut [read, second], &[]) {
        assert!(merged.nodes.iter().all(|node| node.path.len() == merged.levels.len()));
    }
    true
}

#[test]
fn no_mutant_makes_a_reader_panic_or_hang() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(150, |rounds| rounds.parse::<u64>().unwrap());
    let files = Vec::from_iter(fixtures::all().into_iter().map(|(_, text)| text));
    let others = [
        host(fixtures::MATRIX).to_report(),
        "CA 'mlx5_0'\n\tPort 1:\n\t\tState: Active\n\t\tRate: 400\nNode Description:..MF0;a:b/U1\nGuid:..0x1\n".into(),
        "r[1-2]n[01-18,20],login".into(),
        String::from_iter(fixtures::lldp(&["l0"]).lines().map(|line| format!("n1: {line}\nn2: {line}\n"))),
    ];
    let (mut read, mut failures) = (0, Vec::new());
    for (at, text) in (0..).zip(files.iter().chain(&others)) {
        for round in 0..rounds {
            let mut random = Rng::with_seed(at << 32 | round);
            let other = &files[random.usize(..files.len())];
            let mutant = mutate(&mut random, text, other);
            match catch_unwind(|| exercise(&mutant, other)) {
                Ok(is_read) => read += u64::from(is_read),
                Err(_) => {
                    failures.push(format!("file {at}, round {round}: {mutant:?}"));
                    break;
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    println!("{} mutants, of which {read} were read", rounds * (files.len() + others.len()) as u64);
    assert!(read > rounds, "the mutants are too broken to reach the readers");
}
