//! `scontrol -d show nodes`.

use closeranks_engine::{CPU, Closure, MEMORY, Name, Resources};

use super::fields::Fields;
use super::gres;
use crate::GPUS;

/// The parts of a state that keep no job off a node. Reservations are read apart.
const HARMLESS: [&str; 13] = [
    "IDLE",
    "MIXED",
    "ALLOCATED",
    "COMPLETING",
    "PLANNED",
    "RESERVED",
    "CLOUD",
    "EXTERNAL",
    "DYNAMIC",
    "DYNAMIC_NORM",
    "DYNAMIC_FUTURE",
    "POWERED_DOWN",
    "POWERING_UP",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: Name,
    /// Such as `IDLE+DRAIN`.
    pub state: String,
    pub partitions: Vec<String>,
    pub features: Vec<String>,
    /// Of each core.
    pub threads: u64,
    pub has: Resources,
    pub used: Resources,
}

impl Node {
    pub fn closure(&self) -> Option<Closure> {
        let harms = Vec::from_iter(self.state.split('+').filter(|part| !HARMLESS.contains(part)));
        let is_planned = harms.iter().all(|part| ["DRAIN", "MAINTENANCE", "REBOOT_REQUESTED"].contains(part));
        (!harms.is_empty()).then_some(if is_planned { Closure::Leaving } else { Closure::NotReady })
    }

    /// What is in use. Where all of a resource is of one type, its total says as much, and that is what a job with no
    /// type takes and gives back.
    pub(crate) fn load(&self) -> Resources {
        let is_all =
            |name: &str| name.split_once(':').is_some_and(|(total, _)| self.has.get(total) == self.has.get(name));
        self.used.iter().filter(|(name, _)| !is_all(name)).map(|(name, amount)| (name.clone(), amount)).collect()
    }

    /// The first, if it has several.
    pub fn gpu_type(&self) -> Option<&str> {
        self.has.iter().find_map(|(name, _)| name.strip_prefix(GPUS)?.strip_prefix(':'))
    }
}

/// With one line for each node, or with many.
pub fn parse(text: &str) -> Vec<Node> {
    let node = |fields: Fields| {
        let with = |mut resources: Resources, cpus: &str, memory: &str| {
            resources.set(&CPU.into(), fields.number(cpus).saturating_mul(1000));
            resources.set(&MEMORY.into(), fields.number(memory).saturating_mul(1 << 20));
            resources
        };
        let mut has = gres::parse(fields.text("Gres"));
        let used = match fields.has("GresUsed") {
            true => gres::parse(fields.text("GresUsed")),
            false => Resources::from_iter([(GPUS, gres::tracked(fields.text("AllocTRES"), GPUS))]),
        };
        has = with(has, if fields.has("CPUEfctv") { "CPUEfctv" } else { "CPUTot" }, "RealMemory");
        let kept = fields.number("MemSpecLimit").saturating_mul(1 << 20);
        has.set(&MEMORY.into(), has.get(MEMORY).saturating_sub(kept));
        Node {
            name: fields.text("NodeName").into(),
            state: fields.text("State").into(),
            partitions: fields.list("Partitions"),
            features: fields.list("AvailableFeatures"),
            threads: fields.number("ThreadsPerCore").max(1),
            has,
            used: with(used, "CPUAlloc", "AllocMem"),
        }
    };
    Fields::records(text, "NodeName=").map(node).collect()
}
