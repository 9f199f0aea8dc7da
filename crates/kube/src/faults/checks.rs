//! Judges what the scheduler does from the model's own state. Nothing here comes from the engine.

use std::collections::BTreeMap;

use super::cluster::Cluster;
use super::objects::{Life, Node, Phase, Pod};
use super::process::FINISH_WITHIN;
use super::requests::Deed;
use super::scenario::{Ask, Level, Millis, NODE_GPUS, SECOND};

/// A scheduler may act on a reason that ended this long ago: a silent watch takes 90 s to notice.
const STALEST: Millis = 120 * SECOND;

#[derive(Clone, Default)]
struct Standing {
    /// The last time at which there was a reason to stop it. `Millis::MAX` while there is one.
    excused_until: Option<Millis>,
    /// The same, counting a higher priority whose room is still being vacated: a new process carries that on.
    pressed_until: Option<Millis>,
    half_bound_since: Option<Millis>,
}

#[derive(Default)]
pub struct Judge {
    jobs: Vec<Standing>,
    pub complaints: Vec<String>,
    pub binds: usize,
    pub evictions: usize,
    pub suspensions: usize,
    /// When each pod that had a node was first stopped, by either means.
    pub stopped: BTreeMap<String, Millis>,
    /// Nothing is left to do, so any deed is wrong.
    pub is_final: bool,
}

/// The process behind a deed.
#[derive(Clone, Copy)]
pub struct Writer {
    /// The version of the pods that it had been shown.
    pub knew: u64,
    pub started: Millis,
}

impl Judge {
    pub fn witness(&mut self, cluster: &Cluster, deed: Deed, Writer { knew, started }: Writer) {
        self.observe(cluster);
        let complaint = match deed {
            _ if self.is_final => Some(format!("a fresh start differs: {deed:?}")),
            Deed::Bind { pod, node } => {
                self.binds += 1;
                judge_bind(cluster, &cluster.pods[pod], node, knew)
            }
            Deed::Evict { pod } => {
                self.evictions += 1;
                self.note_stopped(cluster, [&cluster.pods[pod]]);
                self.judge_stop(cluster, &cluster.pods[pod], started)
            }
            Deed::Suspend { job } => {
                self.suspensions += 1;
                self.note_stopped(cluster, cluster.members(job));
                // It stops a whole run, which may have had a member replaced since the write was sent.
                let oldest = cluster.members(job).filter(|pod| pod.node.is_some()).min_by_key(|pod| pod.created);
                oldest.and_then(|pod| self.judge_stop(cluster, pod, started))
            }
        };
        self.complain(cluster, complaint);
    }

    fn note_stopped<'a>(&mut self, cluster: &Cluster, pods: impl IntoIterator<Item = &'a Pod>) {
        for pod in pods.into_iter().filter(|pod| pod.node.is_some()) {
            self.stopped.entry(pod.name.clone()).or_insert(cluster.now);
        }
    }

    pub fn complain(&mut self, cluster: &Cluster, complaints: impl IntoIterator<Item = String>) {
        for complaint in complaints {
            tracing::error!("MODEL {complaint}");
            self.complaints.push(format!("{complaint}, at {} ms", cluster.now));
        }
    }

    /// A pod that has a node may be stopped only for a reason that held in its lifetime and the writer's, and lately.
    fn judge_stop(&self, cluster: &Cluster, pod: &Pod, started: Millis) -> Option<String> {
        let lately = pod.created.max(cluster.now.saturating_sub(STALEST));
        let standing = pod.job.map(|job| &self.jobs[job]);
        let is_excused =
            standing.is_some_and(|it| it.excused_until >= Some(lately) && it.pressed_until >= Some(started));
        (pod.node.is_some() && pod.is_active() && !is_excused).then(|| format!("needless eviction of {}", pod.name))
    }

    /// To be called after every change.
    pub fn observe(&mut self, cluster: &Cluster) {
        self.jobs.resize(cluster.jobs.len(), Standing::default());
        let is_trusted = |node: &Node| is_healthy(node) && (node.since == 0 || node.since + STALEST < cluster.now);
        let (mut working, mut is_hurt) = (vec![0; self.jobs.len()], vec![false; self.jobs.len()]);
        for pod in &cluster.pods {
            let Some((job, node)) = pod.job.zip(pod.node) else { continue };
            working[job] += usize::from(pod.is_active() && is_healthy(&cluster.nodes[node]));
            is_hurt[job] |= (pod.is_active() && !is_trusted(&cluster.nodes[node]))
                || (pod.phase == Phase::Rejected && pod.is_tracked);
        }
        let is_short = |job: usize| cluster.jobs[job].life == Life::Live && working[job] < cluster.jobs[job].ask.least;
        let wants = |job: usize| match cluster.jobs[job].life {
            Life::Live => working[job] < cluster.jobs[job].ask.pods,
            _ => cluster.members(job).any(|pod| pod.node.is_none()),
        };
        let needy = Vec::from_iter((0..self.jobs.len()).filter(|&job| is_short(job)).map(|job| {
            let ask = &cluster.jobs[job].ask;
            let has_room = working[job] == 0 && fits(cluster, ask, is_trusted, Pod::is_active);
            (job, ask.priority, has_room, has_room && fits(cluster, ask, is_trusted, |_| true))
        }));
        for (at, (job, standing)) in cluster.jobs.iter().zip(&mut self.jobs).enumerate() {
            let is_long_half_bound =
                standing.half_bound_since.is_some_and(|since| since + FINISH_WITHIN <= cluster.now);
            standing.half_bound_since =
                standing.half_bound_since.or(Some(cluster.now)).filter(|_| working[at] > 0 && is_short(at));
            let is_stuck = standing.half_bound_since.is_some() && is_cornered(cluster, at, is_trusted);
            // Room that a gang would fit in may have been promised to a third, or to the rest of this one.
            let is_in_the_way = needy.iter().any(|&(other, priority, has_room, _)| {
                let has_rival = || {
                    (0..working.len()).any(|third| third != other && (third != at || working[at] > 0) && wants(third))
                };
                priority > job.ask.priority && (!has_room || has_rival())
            });
            let is_excused = is_hurt[at] || is_in_the_way || is_long_half_bound || is_stuck || job.life != Life::Live;
            let is_pressed = needy.iter().any(|&(_, priority, _, is_free)| priority > job.ask.priority && !is_free);
            let until = |last: Option<Millis>, holds| {
                if holds { Some(Millis::MAX) } else { last.map(|it| it.min(cluster.now)) }
            };
            standing.excused_until = until(standing.excused_until, is_excused);
            standing.pressed_until = until(standing.pressed_until, is_excused || is_pressed);
        }
    }
}

/// What may be so for a while, but not in a cluster that is at rest.
pub fn loose_ends(cluster: &Cluster) -> Vec<String> {
    let (is_reserved, mut found) = (cluster.store.all("reservations").next().is_some(), Vec::new());
    for (at, job) in cluster.jobs.iter().enumerate() {
        let bound = Vec::from_iter(cluster.members(at).filter_map(|pod| Some((pod.index, pod.node?))));
        let has_record = cluster.store.get("reservations", &format!("job.default.{}", job.name)).is_some();
        let flaws = match job.life {
            Life::Live => vec![
                (job.is_suspended || job.is_marked, "left suspended"),
                ((1..job.ask.least).contains(&bound.len()), "half bound for good"),
                (bound.iter().any(|&(_, node)| !is_healthy(&cluster.nodes[node])), "left on a failed node"),
                (!keeps_rules(cluster, &job.ask, &bound), "a rule is broken for good"),
                (
                    bound.is_empty() && !is_reserved && fits(cluster, &job.ask, is_healthy, |_| true),
                    "left waiting beside room",
                ),
                (bound.len() == job.ask.pods && has_record, "a Reservation outlives its use"),
            ],
            Life::Complete | Life::Deleted => vec![(has_record, "a Reservation outlives its job")],
        };
        found.extend(flaws.into_iter().filter(|(is_so, _)| *is_so).map(|(_, flaw)| format!("{flaw}: {}", job.name)));
    }
    found
}

fn judge_bind(cluster: &Cluster, pod: &Pod, node: usize, knew: u64) -> Option<String> {
    let (job, to) = (pod.job.expect("only a Job's pods are unbound"), &cluster.nodes[node].name);
    // No scheduler can allow for another's bind that it has not been shown.
    if cluster.load(node, |other| other.job.is_some() || other.first_version <= knew) + pod.gpus > NODE_GPUS {
        return Some(format!("overcommit of {to} by {}", pod.name));
    }
    // A pod whose node has failed under it may have been written off, even if the node is back.
    let counts = |other: &&Pod| {
        other.node.map(|node| &cluster.nodes[node]).is_some_and(|it| it.ailment.is_none() && it.since <= other.created)
    };
    let others = cluster.members(job).filter(counts).filter_map(|other| Some((other.index, other.node?)));
    let bound = Vec::from_iter(others.chain([(pod.index, node)]));
    (!keeps_rules(cluster, &cluster.jobs[job].ask, &bound)).then(|| format!("a rule is broken by {} on {to}", pod.name))
}

/// `bound` has indices and nodes.
fn keeps_rules(cluster: &Cluster, ask: &Ask, bound: &[(usize, usize)]) -> bool {
    bound.iter().all(|&(index, node)| {
        bound.iter().all(|&(other_index, other_node)| {
            let share = |level| cluster.nodes[node].domain(level) == cluster.nodes[other_node].domain(level);
            ask.required.is_none_or(share) && (index / ask.segment != other_index / ask.segment || share(Level::Rack))
        })
    })
}

/// Whether the rest of the job's minimum has no nodes beside those that are bound, as when another scheduler took one.
fn is_cornered(cluster: &Cluster, job: usize, is_open: impl Fn(&Node) -> bool) -> bool {
    let mut bound = Vec::from_iter(cluster.members(job).filter_map(|pod| Some((pod.index, pod.node?))));
    let free = |(at, node)| if is_open(node) { NODE_GPUS.saturating_sub(cluster.load(at, |_| true)) } else { 0 };
    let mut free = Vec::from_iter(cluster.nodes.iter().enumerate().map(free));
    !can_be_completed(cluster, &cluster.jobs[job].ask, &mut bound, &mut free)
}

fn can_be_completed(cluster: &Cluster, ask: &Ask, bound: &mut Vec<(usize, usize)>, free: &mut [u32]) -> bool {
    let Some(index) = (0..ask.least).find(|index| bound.iter().all(|(taken, _)| taken != index)) else { return true };
    // No rule tells the nodes of a rack apart, and the pods are alike.
    let mut nodes = Vec::from_iter((0..free.len()).filter(|&node| free[node] >= ask.gpus));
    nodes.dedup_by_key(|node| cluster.nodes[*node].rack);
    nodes.into_iter().any(|node| {
        bound.push((index, node));
        free[node] -= ask.gpus;
        let can = keeps_rules(cluster, ask, bound) && can_be_completed(cluster, ask, bound, free);
        free[node] += ask.gpus;
        bound.pop();
        can
    })
}

fn is_healthy(node: &Node) -> bool {
    node.ailment.is_none()
}

/// Whether the job's minimum fits on the open nodes, beside the pods that stay.
fn fits(cluster: &Cluster, ask: &Ask, is_open: impl Fn(&Node) -> bool, stays: impl Fn(&Pod) -> bool) -> bool {
    let mut free = Vec::from_iter(cluster.nodes.iter().map(|node| if is_open(node) { NODE_GPUS } else { 0 }));
    for pod in cluster.pods.iter().filter(|pod| !pod.has_ended()) {
        let Some(node) = pod.node else { continue };
        free[node] = free[node].saturating_sub(if stays(pod) { pod.gpus } else { 0 });
    }
    let mut racks = vec![(0, 0); cluster.nodes.len()];
    for (node, free) in cluster.nodes.iter().zip(free) {
        let domain = ask.required.map_or(0, |level| node.domain(level));
        racks[node.rack] = (domain, racks[node.rack].1 + (free / ask.gpus) as usize);
    }
    let mut domains = vec![0; racks.len()];
    racks.into_iter().for_each(|(domain, pods)| domains[domain] += pods - pods % ask.segment);
    domains.into_iter().any(|pods| pods >= ask.least)
}
