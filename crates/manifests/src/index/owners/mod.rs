//! Owner objects, and the gangs that they declare.
//!
//! Most owners are one gang and are passed straight on. The others are kept by their *root*: the parent, if they have
//! one, or else themselves. Whenever one of them changes, all the gangs of its root are made again.

mod families;

use std::collections::BTreeSet;
use std::sync::Arc;

use closeranks_engine::GangId;
use rustc_hash::FxHashMap;

use self::families::{Families, Family};
use super::Index;
use crate::kind::{Key, Kind};
use crate::workloads::{Declaration, Kept, Part, Replicas, Workload, leader_worker, parents};

#[derive(Default)]
pub(super) struct Owners {
    kept: FxHashMap<Key, Arc<Kept>>,
    /// With whether their pods are one gang.
    replicated: FxHashMap<Key, (Arc<Replicas>, bool)>,
    families: Families,
    children: FxHashMap<Key, BTreeSet<Key>>,
    /// By root.
    offered: FxHashMap<Key, BTreeSet<GangId>>,
    /// How many groups each LeaderWorkerSet declares.
    groups: FxHashMap<Key, u32>,
}

impl Index {
    /// The gangs that have come of an owner, by name.
    pub fn gangs_of(&self, owner: &Key) -> Vec<GangId> {
        let Owners { kept, offered, families, .. } = &self.owners;
        let mut gangs = offered.get(owner).cloned().unwrap_or_default();
        gangs.extend([kept.get(owner).map_or_else(|| owner.gang(), |kept| kept.gang(owner))]);
        let pods = families.by_owner.get(owner).into_iter().flat_map(Family::keys).filter_map(|key| self.pods.get(key));
        gangs.extend(pods.filter_map(|pod| Some(pod.member.as_ref()?.gang.clone())));
        let gangs: BTreeSet<_> = gangs.into_iter().map(|id| self.gang_for(id)).collect();
        let mut gangs: Vec<_> = gangs.into_iter().filter(|id| self.entries.contains_key(id)).collect();
        gangs.sort_by(|a, b| closeranks_engine::text::natural_order(&a.name, &b.name));
        gangs
    }

    pub fn has_object(&self, key: &Key) -> bool {
        self.known.get(&key.kind).is_some_and(|known| known.contains(key))
    }

    pub(super) fn set_owner(&mut self, key: &Key, declaration: Option<Declaration>) {
        let is_there = declaration.is_some();
        let (workload, part) = declaration.map_or((None, Part::Alone), |it| (it.workload, it.part));
        let kept = match part {
            Part::Kept(kept) => Some(kept),
            Part::Replicas(replicas) => {
                self.owners.replicated.insert(key.clone(), (replicas, workload.is_some()));
                None
            }
            Part::Alone => {
                self.owners.replicated.remove(key);
                None
            }
        };
        let before = self.owners.kept.get(key).cloned();
        if kept.is_some() && before == kept {
            return;
        }
        self.keep(key, before.as_deref(), kept.clone());
        let root = |kept: &Arc<Kept>| kept.parent.clone().unwrap_or_else(|| key.clone());
        let (old_root, new_root) = (before.as_ref().map(root), kept.as_ref().map(root));
        match (&old_root, &new_root) {
            (Some(old), _) if old_root != new_root => self.redeclare(old),
            (None, Some(_)) => self.offer_workload(key.gang(), None),
            _ => {}
        }
        match &new_root {
            Some(root) => self.redeclare(root),
            // A parent that has gone may have left its name to the gang of its child.
            None if self.owners.children.contains_key(key) || key.kind.is_runtime() => {}
            None => self.offer_workload(key.gang(), workload.map(Box::new)),
        }
        if key.kind.is_runtime() {
            let jobs = self.owners.kept.keys().filter(|key| key.kind == Kind::TrainJob);
            let waiting: Vec<_> = jobs.filter(|job| !self.owners.children.contains_key(job)).cloned().collect();
            waiting.iter().for_each(|job| self.redeclare(job));
        }
        self.settle_family(key, is_there);
    }

    fn keep(&mut self, key: &Key, before: Option<&Kept>, now: Option<Arc<Kept>>) {
        let Owners { kept, children, .. } = &mut self.owners;
        if let Some(parent) = before.and_then(|before| before.parent.as_ref())
            && children.get_mut(parent).is_some_and(|all| all.remove(key) && all.is_empty())
        {
            children.remove(parent);
        }
        let Some(now) = now else { return drop(kept.remove(key)) };
        if let Some(parent) = &now.parent {
            children.entry(parent.clone()).or_default().insert(key.clone());
        }
        kept.insert(key.clone(), now);
    }

    fn redeclare(&mut self, root: &Key) {
        let gangs = self.gangs_under(root);
        let now: BTreeSet<_> = gangs.iter().map(|(id, _)| id.clone()).collect();
        let before = self.owners.offered.remove(root).unwrap_or_default();
        before.difference(&now).for_each(|id| self.offer_workload(id.clone(), None));
        gangs.into_iter().for_each(|(id, workload)| self.offer_workload(id, Some(Box::new(workload))));
        self.owners.offered.extend((!now.is_empty()).then(|| (root.clone(), now)));
    }

    fn gangs_under(&mut self, root: &Key) -> Vec<(GangId, Workload)> {
        let Owners { kept, children, families, groups, .. } = &mut self.owners;
        let find = |key: &Key| kept.get(key).map(|kept| &**kept);
        let has_pods = |key: &Key| families.by_owner.get(key).is_some_and(Family::has_pods);
        groups.remove(root);
        match find(root) {
            parent if root.kind.is_parent() => {
                let children = children.get(root).into_iter().flatten();
                let children = children.filter_map(|key| Some((key, find(key)?, has_pods(key)))).collect();
                parents::gangs(root, parent, children, &find)
            }
            Some(set) if root.kind == Kind::LeaderWorkerSet => {
                let (gangs, declared) =
                    leader_worker::gangs(root, set, families.by_owner.get(root).into_iter().flat_map(Family::groups));
                groups.insert(root.clone(), declared);
                gangs
            }
            Some(owner) if owner.parent.is_none() && (has_pods(root) || owner.is_marked) => {
                Vec::from_iter(parents::alone(root, owner, true).map(|workload| (root.gang(), workload)))
            }
            _ => Vec::new(),
        }
    }
}
