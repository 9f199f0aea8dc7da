//! Keeps the pods of a ComputeDomain where NVLink joins them.
//!
//! A channel does not do that: the domain follows its pods into any clique, and traffic between cliques falls back to the
//! network without a word.

use std::collections::{BTreeMap, BTreeSet};

use closeranks_engine::text::counted;
use closeranks_engine::{
    Bond, Confinement, Gang, Group, Link, MemberState, Name, Node, Preference, Relation, Requirement, Resources,
    Subject, Test, Tie, Topology, crowd,
};
use rustc_hash::FxHashMap;

use super::Index;
use super::gangs::Claimant;
use crate::devices::{CLIQUE, Origin};
use crate::index::needs::reshape;
use crate::rules::clipped;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum OwnRule {
    None,
    /// Its author accepts a split.
    Preferred,
    /// Its author has said which ranks need NVLink.
    Required,
}

fn clique(node: &Node) -> Option<&Name> {
    node.labels.get(CLIQUE).filter(|clique| !clique.is_empty())
}

impl Index {
    pub(super) fn keep_to_cliques(&self, gang: &mut Gang, claimant: &Claimant, warnings: &mut Vec<String>) {
        let mut domains: BTreeMap<Vec<&Name>, Vec<usize>> = BTreeMap::new();
        for (rank, claims, _) in claimant.members.iter().filter(|(.., need)| need.has_channel) {
            let templates = claims.entries().iter().filter_map(|entry| match &entry.origin {
                Origin::Template(name, _) if self.is_for_channels(entry, &gang.id.namespace) => Some(name),
                _ => None,
            });
            domains.entry(templates.collect()).or_default().push(*rank);
        }
        let Some(topology) = self.world.topology(&gang.topology) else { return };
        for (templates, ranks) in domains {
            let what =
                templates.first().map_or("its channels".into(), |name| format!("the channels of `{}`", clipped(name)));
            self.keep_to_clique(gang, topology, &ranks, &what, warnings);
        }
    }

    fn is_for_channels(&self, entry: &crate::devices::Entry, namespace: &Name) -> bool {
        let has_channels =
            |selection| self.devices.catalogue.selected.get(selection).is_some_and(|own| own.summary.has_channels);
        let ask = self.ask_of(entry, namespace, None);
        ask.as_ref().is_ok_and(|ask| ask.requests.iter().flatten().any(|way| has_channels(&way.selection)))
    }

    fn keep_to_clique(
        &self,
        gang: &mut Gang,
        topology: &Topology,
        ranks: &[usize],
        what: &str,
        warnings: &mut Vec<String>,
    ) {
        let mut filters: Vec<_> = ranks.iter().map(|&rank| &gang.members[rank].shape.filter).collect();
        filters.dedup_by(|a, b| (&a.all, &a.any) == (&b.all, &b.any));
        let (mut sizes, mut is_served) = (FxHashMap::<&Name, usize>::default(), vec![false; filters.len()]);
        for (node, clique) in self.nodes.values().filter_map(|node| Some((node, clique(node)?))) {
            let mut is_of_use = false;
            for (filter, is_served) in filters.iter().zip(&mut is_served) {
                let is_open =
                    filter.selects(&node.name, &node.labels) && self.devices.catalogue.has_channel(&node.name);
                (*is_served, is_of_use) = (*is_served || is_open, is_of_use || is_open);
            }
            *sizes.entry(clique).or_default() += usize::from(is_of_use);
        }
        // A ComputeDomain also runs on nodes without multi-node NVLink, where it does nothing.
        if is_served.contains(&false) {
            return;
        }
        let labelled = [Test::Exists, Test::NotIn(vec![Name::default()])];
        let terms = vec![labelled.map(|test| Requirement { subject: Subject::Label(CLIQUE.into()), test }).into()];
        let confinement = Confinement { what: format!("an NVLink clique ({CLIQUE}), which {what} need").into(), terms };
        reshape(gang, ranks.iter().copied(), |shape| shape.filter.confinements.push(confinement.clone()));

        let own_rule = own_rule(gang, topology, ranks);
        let nodes = ranks.iter().filter_map(|&rank| self.nodes.get(gang.members[rank].node()?));
        let used: BTreeSet<_> = nodes.map(clique).collect();
        let depth = topology.depth_of(CLIQUE);
        let slice =
            topology.slices().filter(|(own, _)| Some(*own) == depth).map_or(usize::MAX, |(_, nodes)| nodes as usize);
        let largest = sizes.into_values().max().unwrap_or(0).min(slice);
        if used.len() > 1 && own_rule != OwnRule::Required {
            warnings.push(format!(
                "the {} with {what} are in {} NVLink cliques, and talk between those over the network; state \
                 closeranks.dev/segments or closeranks.dev/parallelism to say which ranks need NVLink",
                counted(ranks.len() as u64, "pod"),
                used.len()
            ));
        }
        if own_rule != OwnRule::None || !(2..=largest).contains(&ranks.len()) || used.len() > 1 || used.contains(&None)
        {
            return;
        }
        if gang.has_pending() && used.is_empty() {
            warnings.push(format!(
                "its pods share {what}, so they need room in one NVLink clique; state closeranks.dev/preferred to let \
                 them span several"
            ));
        }
        let is_tied = keep_together(gang, ranks, CLIQUE, depth.is_some(), what);
        if let Some(clique) = used.first().copied().flatten().filter(|_| !is_tied) {
            let same = Requirement { subject: Subject::Label(CLIQUE.into()), test: Test::In(vec![clique.clone()]) };
            let confinement =
                Confinement { what: "the NVLink clique of its other pods".into(), terms: vec![vec![same]] };
            reshape(gang, ranks.iter().copied(), |shape| shape.filter.confinements.push(confinement.clone()));
        }
    }
}

/// What the gang itself says of these ranks, at the level of cliques or below.
fn own_rule(gang: &Gang, topology: &Topology, ranks: &[usize]) -> OwnRule {
    let nvlink = topology.levels().iter().position(|level| level.link == Link::Nvlink).map(|at| at + 1);
    let depth = topology.depth_of(CLIQUE).or(nvlink).unwrap_or(topology.levels().len());
    let is_tight = |level: &Name| topology.depth_of(level).is_some_and(|own| own >= depth);
    let within = |span: &std::ops::Range<usize>| {
        ranks.partition_point(|rank| *rank < span.end) - ranks.partition_point(|rank| *rank < span.start)
    };
    let of_group = |group: &Group| {
        let segments = group.segments.iter().map(|segment| (&segment.level, segment.required));
        let ties = group.ties.iter().filter(|tie| within(&tie.ranks) > 0).map(|tie| (&tie.level, tie.required));
        // A rule on all of them together allows no split, so it is no reason to do without a clique.
        let required = group.required.iter().filter(|_| within(&group.ranks) < ranks.len()).map(|level| (level, true));
        let stated = segments.chain(ties).chain(required).filter(|(level, _)| is_tight(level));
        let stated = stated.map(|(_, is_required)| if is_required { OwnRule::Required } else { OwnRule::Preferred });
        let preferred = group.preferred.as_ref().is_some_and(|preference| match preference {
            Preference::Level(level) => is_tight(level),
            Preference::None => true,
        });
        let derived = (nvlink.is_some() && spans_pods(gang, group)).then_some(OwnRule::Required);
        stated.chain(preferred.then_some(OwnRule::Preferred)).chain(derived).max()
    };
    gang.root.walk().filter(|group| within(&group.ranks) > 0).filter_map(of_group).max().unwrap_or(OwnRule::None)
}

/// Whether the group's layout joins the GPUs of several pods by NVLink.
fn spans_pods(gang: &Gang, group: &Group) -> bool {
    let gpus = gang.members[group.ranks.clone()].iter().map(|member| member.shape.requests.accelerators());
    let layout =
        group.work.as_ref().and_then(|work| work.layout.resolve(gpus.clone().fold(0, u64::saturating_add)).ok());
    layout.is_some_and(|layout| Some(layout.tensor_span().max(layout.expert_span())) > gpus.max())
}

/// Keeps these ranks on nodes with one value of a label. Returns whether that holds for those that are bound as well.
pub(super) fn keep_together(gang: &mut Gang, ranks: &[usize], label: &str, is_level: bool, what: &str) -> bool {
    if let [first, .., last] = *ranks
        && is_level
        && last - first + 1 == ranks.len()
    {
        let tie = Tie { ranks: first..last + 1, level: label.into(), required: true };
        gang.root.ties.push(tie);
        return true;
    }
    let crowd = crowd(&format!("{} {what}", gang.id));
    let relation =
        Relation { bond: Bond::Near, crowd: crowd.clone(), key: label.into(), what: format!("sharing {what}").into() };
    let pending: Vec<_> =
        ranks.iter().copied().filter(|&rank| gang.members[rank].state == MemberState::Pending).collect();
    reshape(gang, pending, |shape| {
        shape.requests.add(&Resources::from_iter([(crowd.clone(), 1)]));
        shape.filter.relations.push(relation.clone());
    });
    false
}
