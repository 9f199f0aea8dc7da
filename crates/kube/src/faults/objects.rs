//! Nodes, Jobs and pods: the fields that the model acts on, and the JSON that the scheduler is shown.

use serde_json::Value;

use super::scenario::{Ailment, Ask, Level, Millis, NODE_GPUS, RACKS_IN_BLOCK, SECOND};

pub const ORIGIN: &str = "2030-01-01T00:00:00Z";
pub const JOB_TRACKING: &str = "batch.kubernetes.io/job-tracking";
pub const SUSPENDED: &str = "closeranks.dev/suspended";
pub const GRACE: Millis = 10 * SECOND;

fn time(at: Millis) -> String {
    format!("2030-01-01T{:02}:{:02}:{:02}Z", at / 3_600_000, at / 60_000 % 60, at / 1000 % 60)
}

fn only_if(is_so: bool, text: &str) -> &str {
    if is_so { text } else { "" }
}

pub fn topology(version: u64) -> String {
    format!(
        r#"{{"metadata":{{"name":"default","uid":"topology","resourceVersion":"{version}"}},"spec":{{"levels":[{},{}]}}}}"#,
        r#"{"name":"block","nodeLabel":"example.com/block"}"#, r#"{"name":"rack","nodeLabel":"example.com/rack"}"#
    )
}

pub struct Node {
    pub name: String,
    pub rack: usize,
    pub ailment: Option<Ailment>,
    /// When that began or ended.
    pub since: Millis,
}

impl Node {
    pub fn domain(&self, level: Level) -> usize {
        match level {
            Level::Rack => self.rack,
            Level::Block => self.rack / RACKS_IN_BLOCK,
        }
    }

    pub fn has_kubelet(&self) -> bool {
        matches!(self.ailment, None | Some(Ailment::Sick))
    }

    pub fn text(&self, version: u64) -> String {
        let (name, rack, block, since) = (&self.name, self.rack, self.domain(Level::Block), time(self.since));
        let ready = if self.has_kubelet() { "True" } else { "Unknown" };
        let sick = only_if(self.ailment == Some(Ailment::Sick), r#",{"type":"KernelDeadlock","status":"True"}"#);
        format!(
            concat!(
                r#"{{"metadata":{{"name":"{name}","uid":"{name}","resourceVersion":"{version}","#,
                r#""labels":{{"example.com/block":"b{block}","example.com/rack":"r{rack}"}}}},"#,
                r#""status":{{"allocatable":{{"pods":"110","nvidia.com/gpu":"{gpus}"}},"#,
                r#""conditions":[{{"type":"Ready","status":"{ready}","lastTransitionTime":"{since}"}}{sick}]}}}}"#,
            ),
            name = name,
            version = version,
            block = block,
            rack = rack,
            gpus = NODE_GPUS,
            ready = ready,
            since = since,
            sick = sick,
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Live,
    Complete,
    Deleted,
}

pub struct Job {
    /// Its UID too.
    pub name: String,
    pub ask: Ask,
    pub created: Millis,
    pub version: u64,
    pub life: Life,
    pub is_suspended: bool,
    /// It has the annotation [`SUSPENDED`].
    pub is_marked: bool,
}

impl Job {
    pub fn text(&self) -> String {
        let Ask { pods, least, gpus, required, segment, priority } = self.ask;
        let annotations = [
            required.map(|level| format!(r#""closeranks.dev/required":"{level:?}""#).to_lowercase()),
            (segment > 1).then(|| format!(r#""closeranks.dev/segments":"{segment}@rack""#)),
            (least < pods).then(|| format!(r#""closeranks.dev/min-members":"{least}""#)),
            self.is_marked.then(|| format!(r#""{SUSPENDED}":"v1""#)),
        ];
        let complete = format!(r#""succeeded":{pods},"conditions":[{{"type":"Complete","status":"True"}}]"#);
        format!(
            concat!(
                r#"{{"metadata":{{"name":"{name}","namespace":"default","uid":"{name}","resourceVersion":"{}","#,
                r#""creationTimestamp":"{}","annotations":{{{}}}}},"spec":{{"completionMode":"Indexed","#,
                r#""completions":{pods},"parallelism":{pods},"suspend":{},"template":{{"spec":{{{}}}}}}},"status":{{{}}}}}"#,
            ),
            self.version,
            time(self.created),
            Vec::from_iter(annotations.into_iter().flatten()).join(","),
            self.is_suspended,
            pod_spec("closeranks", gpus, priority),
            only_if(self.life == Life::Complete, &complete),
            name = self.name,
            pods = pods,
        )
    }
}

fn pod_spec(scheduler: &str, gpus: u32, priority: i32) -> String {
    let container = format!(r#"{{"name":"main","resources":{{"limits":{{"nvidia.com/gpu":"{gpus}"}}}}}}"#);
    format!(r#""schedulerName":"{scheduler}","priority":{priority},"containers":[{container}]"#)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    /// Failed, since its kubelet had no room for it.
    Rejected,
}

#[derive(Default)]
pub struct Pod {
    /// Its UID too.
    pub name: String,
    /// `None` is another scheduler's.
    pub job: Option<usize>,
    pub index: usize,
    pub gpus: u32,
    pub priority: i32,
    pub created: Millis,
    pub first_version: u64,
    pub version: u64,
    pub node: Option<usize>,
    pub phase: Phase,
    pub deleted: Option<Millis>,
    /// It has the finalizer [`JOB_TRACKING`].
    pub is_tracked: bool,
    /// Each one's type, and its JSON.
    pub conditions: Vec<(String, String)>,
    pub nominated: Value,
}

impl Pod {
    pub fn has_ended(&self) -> bool {
        !matches!(self.phase, Phase::Pending | Phase::Running)
    }

    pub fn is_active(&self) -> bool {
        self.deleted.is_none() && !self.has_ended()
    }

    pub fn set_condition(&mut self, kind: &str, text: String) {
        self.conditions.retain(|(other, _)| other != kind);
        self.conditions.push((kind.to_owned(), text));
    }

    pub fn affirm(&mut self, kind: &str, now: Millis) {
        self.set_condition(
            kind,
            format!(r#"{{"type":"{kind}","status":"True","lastTransitionTime":"{}"}}"#, time(now)),
        );
    }

    pub fn text(&self, nodes: &[Node]) -> String {
        let owned = self.job.map(|job| {
            format!(
                concat!(
                    r#","annotations":{{"batch.kubernetes.io/job-completion-index":"{}"}},"ownerReferences":"#,
                    r#"[{{"apiVersion":"batch/v1","kind":"Job","name":"job{job}","uid":"job{job}","controller":true}}]"#,
                ),
                self.index,
                job = job,
            )
        });
        let metadata = [
            owned,
            self.is_tracked.then(|| format!(r#","finalizers":["{JOB_TRACKING}"]"#)),
            self.deleted.map(|at| format!(r#","deletionTimestamp":"{}""#, time(at + GRACE))),
        ];
        let phase = match self.phase {
            Phase::Rejected => r#""Failed","reason":"OutOfnvidia.com/gpu""#.to_owned(),
            phase => format!(r#""{phase:?}""#),
        };
        format!(
            concat!(
                r#"{{"metadata":{{"name":"{name}","namespace":"default","uid":"{name}","resourceVersion":"{}","#,
                r#""creationTimestamp":"{}"{}}},"spec":{{{}{}}},"status":{{"phase":{},"conditions":[{}]{}}}}}"#,
            ),
            self.version,
            time(self.created),
            String::from_iter(metadata.into_iter().flatten()),
            pod_spec(if self.job.is_some() { "closeranks" } else { "default-scheduler" }, self.gpus, self.priority),
            self.node.map_or(String::new(), |node| format!(r#","nodeName":"{}""#, nodes[node].name)),
            phase,
            Vec::from_iter(self.conditions.iter().map(|(_, text)| text.as_str())).join(","),
            self.nominated.as_str().map_or(String::new(), |node| format!(r#","nominatedNodeName":"{node}""#)),
            name = self.name,
        )
    }
}
