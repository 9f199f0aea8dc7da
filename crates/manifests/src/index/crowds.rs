//! Which pods are in which of the selections that rules are about.
//!
//! A selection is kept only while a gang has a rule on it, or a pod repels it, so other pods pay nothing.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use closeranks_engine::{Bond, GangId, HOST_LABEL, Labels, Name, NodeFilter, Reason, Relation, Resources};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Index;
use super::needs::Needs;
use crate::kind::Kind;
use crate::neighbours::{Anchor, Selection};
use crate::pod::Pod;
use crate::rules::clipped;
use crate::scope::Scope;
use crate::template::Traits;

/// A selection, and the node label on which its pods are repelled, if they are.
type Interest = (Selection, Option<Name>);

struct Kept {
    crowd: Name,
    /// How many pods and gangs have each interest in it.
    interests: BTreeMap<Option<Name>, u32>,
}

#[derive(Default)]
pub(super) struct Crowds {
    kept: FxHashMap<Anchor, FxHashMap<Selection, Kept>>,
    by_gang: FxHashMap<GangId, FxHashSet<Interest>>,
    /// Those of the gang that is being assembled.
    wanted: RefCell<FxHashSet<Interest>>,
    /// The selections whose pods have yet to be told of a change.
    changed: FxHashSet<Selection>,
}

impl Crowds {
    pub fn has_work(&self) -> bool {
        !self.changed.is_empty()
    }

    fn count(&mut self, (selection, key): &Interest, times: i32) {
        let anchor = selection.anchor();
        let anchored = self.kept.entry(anchor.clone()).or_default();
        let fresh = || Kept { crowd: selection.crowd(), interests: BTreeMap::new() };
        let interests = &mut anchored.entry(selection.clone()).or_insert_with(fresh).interests;
        let before = interests.remove(key).unwrap_or(0);
        let (is_alone, after) = (interests.is_empty(), before.saturating_add_signed(times));
        interests.extend((after > 0).then(|| (key.clone(), after)));
        if (before == 0 || after == 0) && (is_alone || key.is_some()) {
            self.changed.insert(selection.clone());
        }
        if interests.is_empty() && anchored.remove(selection).is_some() && anchored.is_empty() {
            self.kept.remove(&anchor);
        }
    }

    /// Counts what a pod repels, or with -1 stops doing so.
    pub fn count_pod(&mut self, pod: &Pod, times: i32) {
        for (selection, key) in repelled(&pod.key.namespace, &pod.traits) {
            if pod.phase.is_live() {
                self.count(&(selection, Some(key.clone())), times);
            }
        }
    }

    /// Keeps the selections that the gang asked for as it was just assembled, and no others.
    pub fn settle(&mut self, id: &GangId) {
        let wanted = self.wanted.take();
        if wanted.is_empty() && self.by_gang.is_empty() {
            return;
        }
        let before = self.by_gang.remove(id).unwrap_or_default();
        wanted.difference(&before).for_each(|interest| self.count(interest, 1));
        before.difference(&wanted).for_each(|interest| self.count(interest, -1));
        self.by_gang.extend((!wanted.is_empty()).then(|| (id.clone(), wanted)));
    }

    /// Gives the pod that is being assembled a relation to a selection.
    pub fn relate(&self, needs: &mut Needs, selection: Selection, bond: Bond, key: &str, what: Name) {
        Arc::make_mut(needs).filter.relations.push(Relation { bond, crowd: selection.crowd(), key: key.into(), what });
        self.wanted.borrow_mut().insert((selection, None));
    }
}

fn repelled<'a>(namespace: &'a Name, traits: &'a Traits) -> impl Iterator<Item = (Selection, &'a Name)> {
    let terms = traits.manners.iter().flat_map(|manners| &manners.terms);
    terms.filter(|term| term.bond == Bond::Apart).map(|term| (term.selection(namespace), &term.key))
}

impl Index {
    pub(super) fn set_namespace(&mut self, name: &Name, labels: Option<Labels>) {
        if self.namespaces.remove(name) != labels {
            self.stale_pending();
            self.disturb_crowds();
        }
        self.namespaces.extend(labels.map(|labels| (name.clone(), labels)));
    }

    /// Has every pod's crowds worked out again.
    pub(super) fn disturb_crowds(&mut self) {
        let Crowds { kept, changed, .. } = &mut self.crowds;
        changed.extend(kept.values().flat_map(FxHashMap::keys).cloned());
    }

    /// Tells the pods and gangs of the selections that have come or gone.
    pub(super) fn review_crowds(&mut self) {
        const FEW: usize = 8;
        let changed = std::mem::take(&mut self.crowds.changed);
        if changed.is_empty() {
            return;
        }
        let may_be_in = |pod: &&Pod| changed.len() > FEW || changed.iter().any(|selection| selection.has(&pod.traits));
        for key in Vec::from_iter(self.pods.values().filter(may_be_in).map(|pod| pod.key.clone())) {
            self.recharge(&key);
            self.stale.extend(self.pods[&key].member.as_ref().map(|member| member.gang.clone()));
        }
        let lacks_pods = self.entries.iter().filter(|(_, entry)| entry.seated.contains(&None));
        self.stale.extend(lacks_pods.map(|(id, _)| id.clone()));
    }

    /// Adds the crowds that a pod is in.
    pub(super) fn add_crowds(&self, namespace: &Name, traits: &Traits, mut add: impl FnMut(&Name)) {
        self.selections_of(namespace, traits).for_each(|(_, kept)| add(&kept.crowd));
        repelled(namespace, traits).for_each(|(selection, key)| add(&Selection::repellers(&selection.crowd(), key)));
    }

    /// Adds a pod's own rules on other pods, and theirs on it.
    pub(super) fn add_relations(&self, namespace: &Name, traits: &Traits, needs: &mut Needs) -> Result<(), Reason> {
        let (crowds, manners) = (&self.crowds, traits.manners.as_deref());
        if let Some(excess) = manners.filter(|it| it.is_excessive).and_then(|it| it.mistake.clone()) {
            return Err(excess);
        }
        let terms = || manners.into_iter().flat_map(|manners| &manners.terms);
        terms().for_each(|term| crowds.relate(needs, term.selection(namespace), term.bond, &term.key, term.what()));
        for (selection, what) in manners.into_iter().flat_map(|manners| manners.clashes()) {
            crowds.relate(needs, selection, Bond::Apart, HOST_LABEL, what);
        }
        crowds.wanted.borrow_mut().extend(repelled(namespace, traits).map(|(them, key)| (them, Some(key.clone()))));
        for relation in self.repulsions(namespace, traits) {
            Arc::make_mut(needs).filter.relations.push(relation);
        }
        match terms().find(|term| term.needs_namespace_labels() && self.unseen.contains(&Kind::Namespace)) {
            Some(term) => {
                let what = "closeranks to be able to read namespaces, which its namespaceSelector needs".into();
                Err(Reason::Awaiting { culprit: term.field().into(), what })
            }
            None => manners.and_then(|manners| manners.mistake.clone()).map_or(Ok(()), Err),
        }
    }

    /// Whether a pod that is charged to a node with these requests has no pod beside it that bars it, by now.
    pub(super) fn is_welcome(&self, pod: &Pod, node: &str, filter: &NodeFilter, charged: &Resources) -> bool {
        let others =
            NodeFilter { relations: self.repulsions(&pod.key.namespace, &pod.traits), ..NodeFilter::default() };
        self.world.is_apart(node, filter, charged) && self.world.is_apart(node, &others, charged)
    }

    fn repulsions(&self, namespace: &Name, traits: &Traits) -> Vec<Relation> {
        let terms = || traits.manners.iter().flat_map(|manners| &manners.terms);
        let keys = self.selections_of(namespace, traits).flat_map(|(them, kept)| {
            let is_news = move |key: &&Name| !terms().any(|term| term.mirrors(namespace, them, key));
            kept.interests.keys().flatten().filter(is_news).map(|key| Relation {
                bond: Bond::Apart,
                crowd: Selection::repellers(&kept.crowd, key),
                key: key.clone(),
                what: format!("other pods' anti-affinity on {}", clipped(key)).into(),
            })
        });
        let mut relations = Vec::from_iter(keys);
        relations.sort();
        relations.dedup();
        relations
    }

    fn selections_of<'a>(
        &'a self,
        namespace: &'a Name,
        traits: &'a Traits,
    ) -> impl Iterator<Item = (&'a Selection, &'a Kept)> {
        let anchors = (!self.crowds.kept.is_empty()).then(|| Anchor::all_of(traits)).into_iter().flatten();
        let labels = move || {
            let own = [("kubernetes.io/metadata.name".into(), namespace.clone())];
            let stated =
                self.namespaces.get(namespace).map(|labels| labels.iter().map(|(k, v)| (k.clone(), v.clone())));
            (stated.is_some() || self.scope == Scope::Files).then(|| stated.into_iter().flatten().chain(own).collect())
        };
        let candidates = anchors.filter_map(|anchor| self.crowds.kept.get(&anchor)).flatten();
        candidates.filter(move |(them, _)| them.has(traits) && them.covers(namespace, &labels))
    }
}
