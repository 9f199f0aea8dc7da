use closeranks_fabric::read::{self, Options};
use closeranks_fabric::{Error, Fabric, Host, Source, Survey};

use crate::subnet::Subnet;

pub fn try_read(text: &str) -> Result<Source, Error> {
    read::text("input", text.into(), &Options::default())
}

#[track_caller]
pub fn source(text: &str) -> Source {
    match try_read(text) {
        Ok(source) => source,
        Err(error) => panic!("{error}\n{text}"),
    }
}

#[track_caller]
pub fn fabric(text: &str) -> Fabric {
    source(text).fabric.expect("it describes a fabric")
}

#[track_caller]
pub fn host(text: &str) -> Host {
    source(text).hosts.pop().expect("it describes a host")
}

/// Of files, each a name and its text.
pub fn try_survey(files: &[(&str, &str)]) -> Result<Survey, String> {
    let read = |&(file, text): &(&str, &str)| Source { file: file.into(), ..source(text) };
    Survey::of(&mut Vec::from_iter(files.iter().map(read)), &[])
}

/// As `spine/leaf: s0/l0=n1,n2 s0/l1=n3`. An NVLink level has a `*`, and a missing domain is `?`.
pub fn outline(fabric: &Fabric) -> String {
    let levels = fabric.levels.iter().map(|it| format!("{}{}", it.name, if it.is_nvlink { "*" } else { "" }));
    let nodes = fabric.in_tree_order();
    let domains = nodes.chunk_by(|a, b| a.path == b.path).map(|run| {
        let path = Vec::from_iter(run[0].path.iter().map(|name| name.as_deref().unwrap_or("?")));
        format!("{}={}", path.join("/"), Vec::from_iter(run.iter().map(|node| &*node.name)).join(","))
    });
    format!("{}: {}", Vec::from_iter(levels).join("/"), Vec::from_iter(domains).join(" "))
}

/// There is one note for each of `parts`, and it has that part.
#[track_caller]
pub fn assert_notes(notes: &[String], parts: &[&str]) {
    let is_each = notes.len() == parts.len() && notes.iter().zip(parts).all(|(note, part)| note.contains(part));
    assert!(is_each, "expected notes with {parts:?}, not {notes:#?}");
}

#[track_caller]
pub fn check(text: &str, expected: &str, notes: &[&str]) {
    let source = source(text);
    assert_eq!(outline(&source.fabric.expect("it describes a fabric")), expected);
    assert_notes(&source.notes, notes);
}

#[track_caller]
pub fn refused(text: &str, line: u32, cause: &str) {
    let Err(error) = try_read(text) else { panic!("this was read:\n{text}") };
    assert!(error.location().line == line && error.message().contains(cause), "not line {line}, `{cause}`: {error}");
}

impl Subnet {
    /// The first device whose description has these words.
    pub fn find(&self, words: &str) -> usize {
        let managed = format!("MF0;{words}:");
        self.devices.iter().position(|(_, own)| own == words || own.starts_with(&managed)).expect("it is there")
    }

    /// The first link that goes up from a device.
    pub fn uplink(&self, words: &str) -> usize {
        let device = self.find(words);
        self.links.iter().position(|link| link.lower == device).expect("it is plugged in")
    }

    pub fn plug(&mut self, description: &str, switch: &str) {
        let (lower, upper) = (self.devices.len(), self.find(switch));
        self.devices.push((false, description.into()));
        self.links.push(crate::subnet::Link { lower, upper, speed: "4xNDR" });
    }
}
