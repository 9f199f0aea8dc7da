//! The README and the pages under `docs/`: their commands, their manifests and their links.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::support::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// These read nothing but their arguments.
const SELF_CONTAINED: [&str; 6] = ["capacity", "completions", "crds", "demo", "estimate", "simulate"];
/// These look at a cluster unless they are given a file.
const READERS: [&str; 6] = ["audit", "lint", "plan", "status", "topology", "why"];
/// With one of these a command reaches a cluster, listens or writes.
const OUTWARD: [&str; 10] =
    ["--live", "--slurm", "--kubeconfig", "--context", "--serve", "--listen", "--html", "label", "agent", "-"];
const ENDINGS: [&str; 8] = [".yaml", ".json", ".csv", ".gz", ".txt", ".log", ".conf", "/"];

struct Page {
    path: PathBuf,
    /// All but the blocks.
    prose: String,
    /// Each with its language.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn read(path: &Path) -> Page {
        let text = std::fs::read_to_string(Path::new(ROOT).join(path)).expect("the page is readable");
        let mut page = Page { path: path.to_owned(), prose: String::new(), blocks: Vec::new() };
        for (at, part) in text.split("```").enumerate() {
            match part.split_once('\n').filter(|_| at % 2 == 1) {
                Some((language, block)) => page.blocks.push((language.into(), block.into())),
                None => page.prose += part,
            }
        }
        page
    }

    fn blocks_in<'a>(&'a self, languages: &'a [&str]) -> impl Iterator<Item = &'a String> {
        self.blocks.iter().filter(|(language, _)| languages.contains(&language.as_str())).map(|(_, block)| block)
    }

    /// What stands between backticks.
    fn quoted(&self) -> impl Iterator<Item = &str> {
        self.prose.split('`').skip(1).step_by(2)
    }

    /// As GitHub makes them of headings.
    fn anchors(&self) -> impl Iterator<Item = String> {
        self.prose.lines().filter(|line| line.starts_with('#')).map(|line| {
            let words = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.chars().filter(|&c| c.is_alphanumeric() || c == '-' || c == '_').collect()
        })
    }
}

fn pages() -> Vec<Page> {
    let docs = std::fs::read_dir(Path::new(ROOT).join("docs")).expect("the folder exists").flatten();
    let docs = docs.map(|entry| Path::new("docs").join(entry.file_name()));
    let all = ["README.md", "ARCHITECTURE.md"].map(PathBuf::from).into_iter().chain(docs);
    all.filter(|path| path.extension().is_some_and(|it| it == "md")).map(|path| Page::read(&path)).collect()
}

/// The arguments of each call of closeranks in a block.
fn calls(block: &str) -> Vec<Vec<String>> {
    let (mut block, mut calls) = (block.replace("\\\n", " "), Vec::new());
    for line in block.clone().lines() {
        if let Some((name, value)) = line.strip_suffix('"').and_then(|line| line.split_once("=\"")) {
            block = block.replace(&format!("${name}"), value);
        }
    }
    for line in block.lines().filter_map(|line| line.split(" #").next()).filter(|line| !line.starts_with('#')) {
        for call in line.split(['|', ';', '(', ')', '>', '&']).map(|call| call.trim().trim_start_matches("$ ")) {
            let programs = ["closeranks ", "kubectl closeranks ", "cargo run --release -- "];
            let arguments = programs.iter().find_map(|program| call.strip_prefix(program));
            calls.extend(arguments.map(|it| it.split_whitespace().map(|word| word.replace(['"', '\''], "")).collect()));
        }
    }
    calls
}

/// Whether it needs no cluster, and no file that is not in the repository.
fn can_run(call: &[String]) -> bool {
    let files = Vec::from_iter(call.iter().filter(|word| ENDINGS.iter().any(|ending| word.ends_with(ending))));
    let is_offline = SELF_CONTAINED.contains(&&*call[0]) || (READERS.contains(&&*call[0]) && !files.is_empty());
    is_offline
        && files.iter().all(|file| Path::new(ROOT).join(file).exists())
        && !call.iter().any(|word| OUTWARD.contains(&word.as_str()))
}

/// A debug build is slow to simulate thousands of jobs.
fn shortened(call: &[String]) -> String {
    let word = |at: usize| if at > 0 && call[at - 1] == "--generate" { "40" } else { &call[at] };
    Vec::from_iter((0..call.len()).map(word)).join(" ")
}

/// The first subcommand or flag that the help does not know. `helps` remembers each command's.
fn unknown_word(call: &[String], helps: &mut BTreeMap<String, String>) -> Option<String> {
    let mut help_of =
        |path: &str| helps.entry(path.into()).or_insert_with(|| run(&format!("{path}--help"), "").out).clone();
    let (mut path, mut help) = (String::new(), help_of(""));
    for word in call {
        let flag = word.split('=').next().unwrap_or_default();
        if flag.starts_with('-') && flag.trim_start_matches('-').starts_with(char::is_alphabetic) {
            if !help.split(|c: char| c != '-' && !c.is_alphanumeric()).any(|known| known == flag) {
                return Some(word.clone());
            }
        } else if let Some((_, commands)) = help.split_once("Commands:") {
            if !commands.lines().any(|line| line.starts_with(&format!("  {word} "))) {
                return Some(word.clone());
            }
            path += &format!("{word} ");
            help = help_of(&path);
        }
    }
    None
}

#[test]
fn every_command_runs_or_at_least_has_real_flags() {
    let (mut faults, mut helps, mut ran) = (Vec::new(), BTreeMap::new(), 0);
    for page in pages() {
        let shown = page.blocks_in(&["text"]).flat_map(|block| block.lines()).filter(|line| line.starts_with("$ "));
        let written = page.blocks_in(&["sh", "console"]).map(String::as_str).chain(shown).flat_map(calls);
        let mentioned = page.quoted().flat_map(|words| calls(&words.replace('\n', " ")));
        for (call, is_whole) in written.map(|call| (call, true)).chain(mentioned.map(|call| (call, false))) {
            let mut fault = unknown_word(&call, &mut helps).map(|word| format!("there is no `{word}`"));
            if fault.is_none() && is_whole && can_run(&call) {
                let outcome = finish(command(&shortened(&call)).env("KUBECONFIG", "no-cluster"), "");
                fault = (outcome.status > 1).then_some(outcome.err);
                ran += 1;
            }
            faults
                .extend(fault.map(|fault| format!("{}: closeranks {}: {fault}", page.path.display(), call.join(" "))));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(ran >= 20, "only {ran} were run");
}

#[test]
fn every_whole_manifest_is_planned_and_valid() {
    let (mut faults, mut planned) = (Vec::new(), 0);
    for page in pages() {
        for block in page.blocks_in(&["yaml"]).filter(|block| block.lines().any(|it| it.starts_with("apiVersion:"))) {
            let kinds = if block.contains("kind: WorkloadKind") { "--kinds" } else { "-f" };
            let ran = run(&format!("plan -o json -f examples/nvl72.yaml {kinds} -"), block);
            let is_valid = || {
                let (report, none) = (ran.json(), Vec::new());
                let all = |field: &str| report[field].as_array().unwrap_or(&none).iter();
                // A Topology of the page's may lack a level that the example's own jobs name.
                let is_own =
                    |it: &&serde_json::Value| it["source"].as_str().is_some_and(|at| at.starts_with("<stdin>"));
                all("workloads").filter(is_own).all(|it| it["state"] != "invalid")
                    && all("queues").all(|it| it["problem"].is_null())
            };
            if ran.status > 1 || !is_valid() {
                faults.push(format!("{}:\n{block}{}", page.path.display(), ran.err));
            }
            planned += 1;
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(planned >= 6, "only {planned} were planned");
}

#[test]
fn every_relative_link_leads_somewhere() {
    let mut faults = Vec::new();
    for page in pages() {
        let links = page.prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_anchor = || anchor.is_empty() || Page::read(&target).anchors().any(|known| known == anchor);
            if !(Path::new(ROOT).join(&target).exists() && has_anchor()) {
                faults.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_reference_has_every_command() {
    let (help, reference) = (run("--help", "").out, Page::read(Path::new("docs/reference.md")));
    let listed = help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    for name in
        listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).filter(|it| !["", "help"].contains(it))
    {
        assert!(reference.quoted().any(|words| words.split(' ').next() == Some(name)), "it lacks `{name}`");
    }
}
