//! Objects written on one line each, and the one way to plan them.

use closeranks_engine::{Gang, MemberState, Reason};
use closeranks_manifests::files::Loader;

use crate::redacting::redacted;

/// The pod spec of a member that takes a whole node.
pub const WHOLE: &str = "containers: [{name: main, resources: {limits: {nvidia.com/gpu: 8}}}]";

pub fn object(api_version: &str, kind: &str, name: &str, metadata: &str, rest: &str) -> String {
    format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {name}, {metadata}}}, {rest}}}")
}

pub fn node(name: &str, labels: &str, spec: &str) -> String {
    let rest = format!("spec: {{{spec}}}, status: {{allocatable: {{cpu: 64, memory: 512Gi, nvidia.com/gpu: 8}}}}");
    object("v1", "Node", name, &format!("labels: {{{labels}}}"), &rest)
}

/// Racks `a`, `b` and so on, of nodes `a0`, `a1` and so on.
pub fn racks(sizes: &[usize]) -> Vec<String> {
    let rack = |(size, rack): (&usize, char)| {
        (0..*size).map(move |at| node(&format!("{rack}{at}"), &format!("nvidia.com/gpu.clique: {rack}"), ""))
    };
    sizes.iter().zip('a'..).flat_map(rack).collect()
}

pub fn template(annotations: &str, pod: &str) -> String {
    format!("template: {{metadata: {{annotations: {{{annotations}}}}}, spec: {{{pod}}}}}")
}

/// The Job `j`. `spec` ends with a comma unless it is empty.
pub fn job(annotations: &str, spec: &str, pod: &str, status: &str) -> String {
    let rest = format!("spec: {{{spec} {}}}, status: {{{status}}}", template("", pod));
    object("batch/v1", "Job", "j", &format!("annotations: {{{annotations}}}"), &rest)
}

pub fn pod(name: &str, metadata: &str, spec: &str, status: &str) -> String {
    object("v1", "Pod", name, metadata, &format!("spec: {{{spec}}}, status: {{{status}}}"))
}

/// Object `n`, counted from 1, is on line `n` of the file `in`.
pub fn load(objects: &[String]) -> Result<Loader, String> {
    let text: String = objects.iter().map(|object| format!("--- {object}\n")).collect();
    let mut loader = Loader::default();
    loader.read_str("in", &text).map_err(|error| error.to_string())?;
    Ok(loader)
}

pub struct Planned(pub Loader);

/// Also checks that what a snapshot keeps of the objects gives the same plan, so a reader cannot outgrow snapshots.
pub fn plan(cluster: &[String], objects: &[String]) -> Planned {
    let objects = [objects, cluster].concat();
    let kept = Vec::from_iter(objects.iter().map(|text| redacted(text).unwrap_or_else(|| text.clone())));
    let (planned, replayed) = (settle(&objects), settle(&kept));
    for (original, replay) in planned.outcome().into_iter().zip(replayed.outcome()) {
        assert_eq!(original, replay, "redacting changed the plan: {kept:#?}");
    }
    assert_eq!(planned.outcome().len(), replayed.outcome().len());
    planned
}

fn settle(objects: &[String]) -> Planned {
    let mut loader = load(objects).expect("the objects are readable");
    while loader.index.has_work() {
        assert_eq!(loader.index.cycle().violations.len(), 0);
    }
    Planned(loader)
}

impl Planned {
    fn outcome(&self) -> Vec<(&Gang, Option<&Reason>)> {
        let world = self.0.index.world();
        let mut gangs = Vec::from_iter(world.gangs().map(|gang| (gang, world.reason(&gang.id))));
        gangs.sort_by_key(|(gang, _)| &gang.id);
        gangs
    }

    pub fn find(&self, name: &str) -> Option<&Gang> {
        self.0.index.world().gangs().find(|gang| &*gang.id.name == name)
    }

    pub fn gang(&self, name: &str) -> &Gang {
        self.find(name).expect("the gang exists")
    }

    /// The node of each rank; `-` if it has none and `done` if it has finished.
    pub fn nodes(&self, name: &str) -> Vec<&str> {
        let members = self.gang(name).members.iter();
        members.map(|m| m.node().map_or(if m.state == MemberState::Finished { "done" } else { "-" }, |n| n)).collect()
    }

    /// The first letter of each of [`nodes`](Self::nodes), which is the rack.
    pub fn racks(&self, name: &str) -> String {
        self.nodes(name).iter().map(|node| &node[..1]).collect()
    }

    pub fn reason(&self, name: &str) -> Option<&Reason> {
        self.0.index.world().reason(&self.gang(name).id)
    }

    /// The code of its reason and then its text; nothing if it has none.
    pub fn why(&self, name: &str) -> String {
        self.reason(name).map_or(String::new(), |reason| format!("{}: {reason}", reason.code()))
    }

    /// Every warning, of the files and of the gangs.
    pub fn warnings(&self) -> Vec<String> {
        let (loader, mut all) = (&self.0, Vec::new());
        all.extend(loader.warnings.iter().cloned().chain(loader.closing_warnings()).map(|warning| warning.to_string()));
        for gang in loader.index.world().gangs() {
            all.extend(loader.index.roster(&gang.id).into_iter().flat_map(|roster| roster.warnings().to_vec()));
            all.extend(loader.slips(gang));
        }
        all
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}
