//! Notices failed nodes and the pods that are lost with them, and holds still when too many fail to be believed.
//!
//! A node is judged again when it or its pods change, and when one of its timers runs out.

mod history;
mod verdict;

use std::collections::BTreeSet;

use closeranks_engine::{Closure, Defragment, Millis, Name, Settings};
use rustc_hash::{FxHashMap, FxHashSet};

use self::history::History;
use super::Index;
use super::vacancies::Departure;
use crate::Detection;
use crate::kind::Key;
use crate::node::Signs;
use crate::pod::Pod;

/// Fewer dead nodes than this are believed, however small the cluster.
const FEWEST_SUSPECT: usize = 3;

pub(super) struct Health {
    detection: Detection,
    signs: FxHashMap<Name, Signs>,
    /// Nodes that exist, but are left out of the world.
    unreadable: FxHashSet<Name>,
    /// The bound pods that are ours, or hold accelerators.
    residents: FxHashMap<Name, Vec<Key>>,
    histories: FxHashMap<Name, History>,
    closures: FxHashMap<Name, Closure>,
    dead: FxHashSet<Name>,
    lost: FxHashMap<Key, String>,
    is_suspicious: bool,
    /// When it last stopped holding still. Nodes come back one by one, so every grace starts again then.
    calm_since: Millis,
    due: FxHashSet<Name>,
    timers: BTreeSet<(Millis, Name)>,
}

impl Health {
    pub fn new() -> Self {
        Health {
            detection: Detection::default(),
            signs: FxHashMap::default(),
            unreadable: FxHashSet::default(),
            residents: FxHashMap::default(),
            histories: FxHashMap::default(),
            closures: FxHashMap::default(),
            dead: FxHashSet::default(),
            lost: FxHashMap::default(),
            is_suspicious: false,
            calm_since: Millis::MIN,
            due: FxHashSet::default(),
            timers: BTreeSet::new(),
        }
    }

    pub fn closure(&self, node: &str) -> Option<Closure> {
        self.closures.get(node).copied()
    }

    pub fn why_lost(&self, pod: &Key) -> Option<&String> {
        self.lost.get(pod)
    }

    pub fn lost(&self) -> impl Iterator<Item = &Key> {
        self.lost.keys()
    }

    pub fn has_work(&self) -> bool {
        !self.due.is_empty()
    }

    pub fn next_deadline(&self) -> Option<Millis> {
        self.timers.first().map(|(at, _)| *at)
    }

    pub fn set_time(&mut self, now: Millis) {
        while self.next_deadline().is_some_and(|at| at <= now) {
            self.due.extend(self.timers.pop_first().map(|(_, node)| node));
        }
    }

    /// `None` for a node that was deleted.
    pub fn set_signs(&mut self, node: &Name, signs: Option<Signs>) {
        let was_known = self.unreadable.remove(node) | self.signs.remove(node).is_some();
        match signs {
            Some(signs) => drop(self.signs.insert(node.clone(), signs)),
            None if was_known => self.histories.entry(node.clone()).or_default().missing_since = Some(Millis::MIN),
            None => {}
        }
        self.due.insert(node.clone());
    }

    pub fn unreadable(&self) -> impl Iterator<Item = &Name> {
        self.unreadable.iter()
    }

    pub fn set_unreadable(&mut self, node: &Name) {
        self.unreadable.insert(node.clone());
    }

    /// Follows a change to one pod.
    pub fn set_pod(&mut self, before: Option<&Pod>, after: Option<&Pod>, now: Option<Millis>) {
        fn stay(pod: &Pod) -> Option<(&Name, &Pod)> {
            let matters = pod.member.is_some() || pod.requests.as_ref().is_some_and(|r| r.accelerators() > 0);
            pod.node.as_ref().filter(|_| matters && pod.holder().is_some()).map(|node| (node, pod))
        }
        let (left, came) = (before.and_then(stay), after.and_then(stay));
        if let Some((node, pod)) = left {
            if came.is_none_or(|(_, after)| (&after.uid, after.phase) != (&pod.uid, pod.phase)) {
                self.lost.remove(&pod.key);
            }
            let mut pods = self.residents.remove(node).unwrap_or_default();
            pods.retain(|key| *key != pod.key);
            self.residents.extend((!pods.is_empty()).then(|| (node.clone(), pods)));
            self.due.insert(node.clone());
        }
        if let Some((node, pod)) = came {
            self.residents.entry(node.clone()).or_insert_with(|| Vec::with_capacity(1)).push(pod.key.clone());
            self.due.insert(node.clone());
        }
        if let Some(Pod { node: Some(node), member: Some(member), uid, key, .. }) = after
            && member.rejected
            && let Some(at) = member.bound_at.or(member.created).or(now)
        {
            let pod = if uid.is_empty() { &key.name } else { uid };
            self.histories.entry(node.clone()).or_default().rejected(at, pod);
            self.due.insert(node.clone());
        }
    }
}

impl Index {
    pub fn set_detection(&mut self, detection: Detection) {
        if self.health.detection != detection {
            self.health.detection = detection;
            self.health.due.extend(self.nodes.keys().chain(self.health.residents.keys()).cloned());
        }
    }

    /// Set while so much of the cluster looks dead that closeranks holds still. A whole sentence.
    pub fn suspicion(&self) -> Option<String> {
        self.health.is_suspicious.then(|| {
            let (dead, all) = self.dead_of_all();
            format!(
                "{dead} of {all} nodes look dead at once, which may be a fault of the network, so closeranks holds \
                 still: no pod is taken for lost, and no gang is moved or gives its nodes back"
            )
        })
    }

    /// Gives the world the operator's settings, less what must not happen while holding still.
    pub(super) fn publish_settings(&mut self) {
        const NEVER: Millis = Millis::MAX / 4;
        let still = Settings {
            repair_within: NEVER,
            repair_moves: false,
            defragment: Defragment::Off,
            tighten: false,
            ..self.settings
        };
        self.world.set_settings(if self.health.is_suspicious { still } else { self.settings });
    }

    pub(super) fn residents(&self, node: &str) -> impl Iterator<Item = &Pod> {
        self.health.residents.get(node).into_iter().flatten().filter_map(|key| self.pods.get(key))
    }

    /// Judges the nodes that are due. Nothing is judged until the time is known.
    pub(super) fn review_health(&mut self) {
        let Some(now) = self.now.filter(|_| self.health.has_work()) else { return };
        let mut due = std::mem::take(&mut self.health.due);
        // First only count, since the count decides what any one node's signs mean.
        for name in &due {
            let looks_dead = self.judge(name, &mut History::default(), now).looks_dead;
            let _ = if looks_dead { self.health.dead.insert(name.clone()) } else { self.health.dead.remove(name) };
        }
        let (dead, all) = self.dead_of_all();
        let is_suspicious = dead >= FEWEST_SUSPECT && dead as f64 > self.health.detection.most_failed * all as f64;
        if std::mem::replace(&mut self.health.is_suspicious, is_suspicious) != is_suspicious {
            self.health.calm_since = if is_suspicious { self.health.calm_since } else { now };
            due.extend(self.health.dead.iter().cloned());
            self.noticed.extend(self.world.gangs().filter(|gang| gang.is_unfinished()).map(|gang| gang.id.clone()));
            self.publish_settings();
        }
        due.iter().for_each(|name| self.review_node(name, now));
    }

    fn dead_of_all(&self) -> (usize, usize) {
        let deleted = self.health.dead.iter().filter(|name| !self.nodes.contains_key(*name)).count();
        (self.health.dead.len(), self.nodes.len() + deleted)
    }

    fn review_node(&mut self, name: &Name, now: Millis) {
        let mut history = self.health.histories.remove(name).unwrap_or_default();
        let verdict = self.judge(name, &mut history, now);
        let Health { detection, is_suspicious, timers, histories, closures, .. } = &mut self.health;
        let backoff = history.advance(verdict.is_down && !*is_suspicious, detection, now);
        timers.extend(verdict.due.into_iter().chain(history.next_change()).min().map(|at| (at, name.clone())));
        histories.extend((history != History::default()).then(|| (name.clone(), history)));
        let (closure, before) = (verdict.closure.or(backoff), closures.remove(name));
        closures.extend(closure.map(|closure| (name.clone(), closure)));
        if closure != before {
            self.publish_node(name);
        }

        for key in self.health.residents.get(name).cloned().unwrap_or_default() {
            let lost = verdict.lost.iter().find(|(pod, _)| *pod == key).filter(|_| !self.health.is_suspicious);
            let was_lost = self.health.lost.remove(&key).is_some();
            self.health.lost.extend(lost.cloned());
            let member = self.pods.get(&key).and_then(|pod| pod.member.as_ref());
            if let Some(id) = member.filter(|_| was_lost != lost.is_some()).map(|member| member.gang.clone()) {
                if lost.is_some() {
                    self.note_departure(&id, &key, Departure::Lost);
                }
                self.stale.insert(id);
            }
        }
    }
}
