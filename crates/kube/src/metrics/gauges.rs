//! The state of the cluster, in numbers.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;

use closeranks_engine::{Amounts, Customs, DomainView, Earmark, World, is_accelerator};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::Labels;
use crate::Look;

/// A tenant can name any number of queues that do not exist.
const UNKNOWN_QUEUE: &str = "(unknown)";

#[derive(Default)]
struct Series(BTreeMap<Labels, f64>);

impl Series {
    fn at(&mut self, labels: &[(&'static str, &str)]) -> &mut f64 {
        // The encoder writes a value as it is given.
        let escaped = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        self.0.entry(labels.iter().map(|&(name, value)| (name, escaped(value))).collect()).or_default()
    }

    fn register(self, name: &str, help: &str, all: &mut Registry) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in self.0 {
            family.get_or_create(&labels).set(value);
        }
        all.register(name, help, family);
    }
}

fn register_one(value: f64, name: &str, help: &str, all: &mut Registry) {
    let gauge = Gauge::<f64, AtomicU64>::default();
    gauge.set(value);
    all.register(name, help, gauge);
}

pub(super) fn register(Look { mut world, topology, now, .. }: Look, all: &mut Registry) {
    let [mut waiting, mut running, mut longest, mut queues] = <[Series; 4]>::default();
    for report in world.queues().iter().filter(|report| world.has_queue(&report.name)) {
        let (queue, described) = (("queue", &*report.name), report.described.as_ref());
        let bounds = [("quota", described.map(|it| &it.quota)), ("limit", described.map(|it| &it.limit))];
        for (kind, amounts) in [("used", Some(&report.used)), ("wanted", Some(&report.wanted))] {
            *queues.at(&[queue, ("kind", kind)]) += amounts.and_then(gpus).unwrap_or(0.0);
        }
        for (kind, amount) in bounds.into_iter().filter_map(|(kind, amounts)| Some((kind, gpus(amounts?)?))) {
            *queues.at(&[queue, ("kind", kind)]) += amount;
        }
        running.at(&[queue]);
        longest.at(&[queue]);
    }
    let mut harms = Vec::new();
    for gang in world.gangs() {
        let queue = world.rights(gang).queue;
        let queue = ("queue", if world.has_queue(&queue) { &*queue } else { UNKNOWN_QUEUE });
        let held = gang.bound().map(|(rank, _)| gang.members[rank].shape.requests.accelerators() as f64);
        harms.extend(gang.has_bound().then(|| (gang.id.clone(), held.sum::<f64>(), gang.is_running())));
        if gang.has_bound() && gang.is_running() {
            *running.at(&[queue]) += 1.0;
        } else if let Some(reason) = world.reason(&gang.id) {
            *waiting.at(&[queue, ("reason", reason.code())]) += 1.0;
            if gang.blocked.is_none() && !reason.is_invalid() {
                let longest = longest.at(&[queue]);
                *longest = longest.max(now.saturating_sub(gang.submitted) as f64 / 1000.0);
            }
        }
    }
    waiting.register("gangs_waiting", "By the code of their reason", all);
    running.register("gangs_running", "Gangs that have their minimum", all);
    longest.register("longest_wait_seconds", "The age of the oldest gang that waits for room", all);
    queues.register("queue_gpus", "With those of the queues below it", all);
    register_one(world.reservations().count() as f64, "reservations", "Gangs for which nodes are reserved", all);

    let lost = |(id, gpus, runs): (_, f64, bool)| match runs {
        true => world.predict(&id).map_or(0.0, |prediction| gpus * (1.0 - 1.0 / prediction.slowdown().max(1.0))),
        false => gpus,
    };
    let lost: f64 = harms.into_iter().map(lost).sum();
    register_nodes(&world, topology.as_deref(), lost, all);
}

/// `lost` is the GPUs' worth of work that is not done, because gangs are slowed or stand still.
fn register_nodes(world: &World, topology: Option<&str>, lost: f64, all: &mut Registry) {
    let [mut nodes, mut spares, mut fragmentation, mut by_state] = <[Series; 4]>::default();
    let (mut used, mut free, mut down) = (0.0, 0.0, 0.0);
    for state in ["up", "down"] {
        nodes.at(&[("state", state)]);
    }
    for view in world.nodes().filter(|view| view.node.allocatable.accelerators() > 0) {
        let (has, idle) = (view.node.allocatable.accelerators() as f64, view.free_accelerators() as f64);
        *nodes.at(&[("state", if view.node.is_in_service() { "up" } else { "down" })]) += 1.0;
        used += has - idle;
        *(if view.node.is_in_service() { &mut free } else { &mut down }) += idle;
    }
    for (state, count) in [("used", used), ("free", free), ("down", down)] {
        *by_state.at(&[("state", state)]) = count;
    }
    let own = Vec::from_iter(topology.iter().flat_map(|name| world.spares(name)));
    let is_idle =
        |name: &str| world.node(name).is_some_and(|it| it.free_accelerators() == it.node.allocatable.accelerators());
    let idle = own.iter().filter(|name| is_idle(name)).count();
    for (state, count) in [("idle", idle), ("lent", own.len() - idle)] {
        *spares.at(&[("state", state)]) = count as f64;
    }
    if let Some((levels, root)) = topology.and_then(|name| world.topology(name).zip(world.domains(name))) {
        let mut whole = vec![0.0; levels.host_depth() + 1];
        count_whole(root, &mut whole);
        for (depth, whole) in whole.iter().enumerate().skip(1) {
            *fragmentation.at(&[("level", levels.level_name(depth))]) =
                if free > 0.0 { 1.0 - whole / free } else { 0.0 };
        }
    }
    nodes.register("nodes", "Those with GPUs", all);
    by_state.register("gpus", "Idle ones on nodes that are out of service are down", all);
    spares.register("spare_nodes", "Healthy nodes beyond their domain's slice", all);
    fragmentation.register("fragmentation_ratio", "The share of free GPUs that are in no wholly free domain", all);
    let goodput = (used - lost).max(0.0) / (used + free + down).max(1.0);
    register_one(goodput, "goodput_ratio", "The share of all GPUs that work, less their predicted slowdown", all);
}

/// Returns a domain's free GPUs and whether none is in use, and adds to `whole` at the depth of each that is so.
fn count_whole(domain: DomainView, whole: &mut [f64]) -> (f64, bool) {
    let (free, is_unused) = match domain.node() {
        Some(view) if view.node.is_in_service() => {
            (view.free_accelerators() as f64, view.free_accelerators() == view.node.allocatable.accelerators())
        }
        Some(_) => (0.0, true),
        None => domain.children().map(|it| count_whole(it, whole)).fold((0.0, true), |a, b| (a.0 + b.0, a.1 && b.1)),
    };
    whole[domain.depth()] += if is_unused && domain.name().is_some() { free } else { 0.0 };
    (free, is_unused)
}

/// `None` if it names no accelerator.
fn gpus(amounts: &Amounts) -> Option<f64> {
    let counts = |name: &str, amount: u64| {
        is_accelerator(name) && Earmark::split(name).is_none() && amount != Customs::UNLIMITED
    };
    amounts
        .iter()
        .filter(|(name, amount)| counts(name, **amount))
        .map(|(_, &amount)| amount as f64)
        .reduce(|a, b| a + b)
}
