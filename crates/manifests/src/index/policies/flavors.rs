//! Gives each role of a gang a ResourceFlavor from each of its ClusterQueue's resource groups that it draws on.

use std::ops::Range;

use closeranks_engine::{
    CPU, Confinement, Earmark, Gang, MEMORY, Name, POD_SLOTS, Reason, Reclaim, Requirement, Resources, Shape, Subject,
    Test, is_accelerator,
};
use rustc_hash::FxHashMap;

use super::trials::Options;
use super::{Index, awaiting, role_ranks};
use crate::index::needs::reshape;
use crate::policies::kueue::{Flavor, Pool, ResourceGroup};
use crate::policies::{PolicyKind, Record};
use crate::rules::kueue::QUEUE;
use crate::rules::{Dialect, Stated, clipped, malformed};
use crate::workloads::{Role, Workload};

/// Beyond so many ways to give out flavors, only those are tried in which all roles go down their lists in step.
const MOST_OPTIONS: usize = 64;

/// Ranks that get one and the same flavor of a resource group.
struct Slot<'a> {
    group: &'a ResourceGroup,
    /// Pod sets of one group share a slot.
    shared_by: Option<&'a Name>,
    ranks: Vec<Range<usize>>,
    has_rules: bool,
    /// Those that could serve, in order. Never empty.
    flavors: Vec<(&'a Name, &'a Flavor)>,
}

impl Index {
    pub(super) fn settle_flavors(
        &self,
        gang: &mut Gang,
        workload: &Workload,
        (name, pool): (&Name, &Pool),
        warnings: &mut Vec<String>,
    ) -> Result<(), Reason> {
        let slots = self.slots(gang, workload, (name, pool))?;
        let picks = if gang.has_bound() {
            self.forget_trial(&gang.id);
            slots.iter().map(|slot| self.flavor_held(gang, slot)).collect()
        } else {
            let mut options = options(&slots);
            let needs = options.iter().map(|picks| self.need(gang, &slots, picks)).collect();
            let evicts = pool.preempts || pool.reclaims != Reclaim::Never;
            let at = self.try_option(gang, Options { needs, evicts, borrows_last: pool.borrows_last });
            options.swap_remove(at)
        };
        gang.terms.earmarks = self.earmarks(gang, &slots, &picks);
        let chosen = || slots.iter().zip(&picks).map(|(slot, &pick)| (slot, slot.flavors[pick]));
        for (slot, (name, flavor)) in chosen() {
            let label = |(key, value): (&Name, &Name)| Requirement {
                subject: Subject::Label(key.clone()),
                test: Test::In(vec![value.clone()]),
            };
            let nodes = Confinement { what: called(name), terms: vec![flavor.labels.iter().map(label).collect()] };
            for ranks in &slot.ranks {
                reshape(gang, ranks.clone(), |Shape { filter, .. }| {
                    filter.confinements.push(nodes.clone());
                    // A pod that has been given them is still like one that has not.
                    filter.tolerations.retain(|own| !flavor.tolerations.contains(own));
                    filter.tolerations.extend(flavor.tolerations.iter().cloned());
                });
            }
        }
        let topologies = chosen().filter_map(|(slot, (_, flavor))| Some((!slot.has_rules, flavor.topology.as_ref()?)));
        gang.topology =
            topologies.min_by_key(|&(is_free, _)| is_free).map(|(_, name)| name.clone()).unwrap_or_default();
        uncovered(workload, name, pool, warnings)
    }

    fn slots<'a>(
        &'a self,
        gang: &Gang,
        workload: &'a Workload,
        (queue, pool): (&Name, &'a Pool),
    ) -> Result<Vec<Slot<'a>>, Reason> {
        let roles: FxHashMap<_, &Role> = workload.roles.iter().map(|role| (&role.name, role)).collect();
        let (runs, mut slots) = (role_ranks(gang), Vec::<Slot>::new());
        for group in &pool.groups {
            let flavor = |name: &'a Name| match self.policies.named(PolicyKind::ResourceFlavor, name) {
                Some(Record::Flavor(flavor)) => Ok((name, flavor)),
                Some(Record::Broken(why)) => Err(malformed(QUEUE, format!("ResourceFlavor {name} is invalid: {why}"))),
                _ => Err(awaiting(QUEUE, format!("the ResourceFlavor `{}` of ClusterQueue {queue}", clipped(name)))),
            };
            let all = group.flavors.iter().map(flavor).collect::<Result<Vec<_>, _>>()?;
            for (name, ranks) in &runs {
                let shape = &gang.members[ranks.start].shape;
                let draws = group.resources.iter().any(|resource| shape.requests.get(resource) > 0);
                let Some(role) = roles.get(name).filter(|_| draws) else { continue };
                let rules = [&workload.rules, &role.rules, &role.copy_rules].into_iter();
                let levels =
                    Vec::from_iter(rules.filter(|rules| rules.dialect == Dialect::Kueue).flat_map(Stated::levels));
                let shared_by = role.rules.hints.pod_set.group.as_ref();
                let is_shared = |slot: &Slot| shared_by.is_some() && slot.shared_by == shared_by && slot.group == group;
                let at = slots.iter().position(is_shared).unwrap_or_else(|| {
                    slots.push(Slot { group, shared_by, ranks: Vec::new(), has_rules: false, flavors: all.clone() });
                    slots.len() - 1
                });
                let slot = &mut slots[at];
                slot.ranks.push(ranks.clone());
                slot.has_rules |= !levels.is_empty();
                // Work that runs has had its flavor, whatever they say now.
                if !narrow(&mut slot.flavors, |flavor| flavor.suits(&shape.filter)) && !gang.has_bound()
                    || all.is_empty()
                {
                    let what = format!("a flavor of ClusterQueue {queue} whose labels and taints suit role {name}");
                    return Err(awaiting(QUEUE, what));
                }
                if slot.has_rules && narrow(&mut slot.flavors, |flavor| flavor.topology.is_some()) {
                    narrow(&mut slot.flavors, |flavor| {
                        let choice = self.topologies.choose(Dialect::Kueue, flavor.topology.as_ref());
                        choice.is_ok_and(|choice| levels.iter().all(|level| choice.topology.depth_of(level).is_some()))
                    });
                }
            }
        }
        Ok(slots)
    }

    /// The flavor that it had, if that agrees with the nodes that it is on; else the first that does.
    fn flavor_held(&self, gang: &Gang, slot: &Slot) -> usize {
        let before = self.world.gang(&gang.id).and_then(|before| before.members.get(slot.ranks[0].start));
        let had =
            |name: &Name| before.is_some_and(|m| m.shape.filter.confinements.iter().any(|c| c.what == called(name)));
        let mut nodes =
            slot.ranks.iter().flat_map(|ranks| &gang.members[ranks.clone()]).filter_map(|member| member.node());
        let node = nodes.find_map(|node| self.nodes.get(node));
        let order = |&at: &usize| {
            let (name, flavor) = slot.flavors[at];
            (node.is_some_and(|node| !flavor.has_node(&node.labels)), !had(name))
        };
        (0..slot.flavors.len()).min_by_key(order).unwrap_or(0)
    }

    fn earmarks(&self, gang: &Gang, slots: &[Slot], picks: &[usize]) -> Vec<Earmark> {
        let Some((_, queue)) = self.policies.queues.get(&gang.terms.queue) else { return Vec::new() };
        let mut earmarks = Vec::new();
        for (slot, &pick) in slots.iter().zip(picks) {
            for resource in &slot.group.resources {
                let name = Earmark::name(resource, slot.flavors[pick].0);
                let ranks = slot.ranks.iter().filter(|_| queue.quota.contains_key(&name)).cloned();
                earmarks.extend(ranks.map(|ranks| Earmark { ranks, resource: resource.clone(), name: name.clone() }));
            }
        }
        earmarks
    }

    /// What the gang's minimum would take from its queue with these flavors.
    fn need(&self, gang: &Gang, slots: &[Slot], picks: &[usize]) -> Resources {
        let (mut need, missing) = (Resources::default(), Vec::from_iter(gang.missing()));
        missing.iter().for_each(|&rank| need.add(&gang.members[rank].shape.requests));
        for Earmark { ranks, resource, name } in self.earmarks(gang, slots, picks) {
            let members = missing.iter().filter(|rank| ranks.contains(rank)).map(|&rank| &gang.members[rank]);
            let amounts = members.map(|member| member.shape.requests.get(&resource));
            need.set(&name, amounts.fold(need.get(&name), u64::saturating_add));
        }
        need
    }
}

fn called(flavor: &str) -> Name {
    format!("flavor {flavor}").into()
}

/// Keeps those that pass, unless none does. Returns whether any did.
fn narrow(flavors: &mut Vec<(&Name, &Flavor)>, passes: impl Fn(&Flavor) -> bool) -> bool {
    let any = flavors.iter().any(|(_, flavor)| passes(flavor));
    flavors.retain(|(_, flavor)| !any || passes(flavor));
    any
}

/// The ways to pick a flavor for each slot, in the order of preference.
fn options(slots: &[Slot]) -> Vec<Vec<usize>> {
    let counts = || slots.iter().map(|slot| slot.flavors.len());
    if counts().fold(1, usize::saturating_mul) > MOST_OPTIONS {
        return (0..counts().max().unwrap_or(1))
            .map(|step| counts().map(|count| step.min(count - 1)).collect())
            .collect();
    }
    counts().fold(vec![Vec::new()], |options, count| {
        options.iter().flat_map(|picks| (0..count).map(move |pick| [&picks[..], &[pick]].concat())).collect()
    })
}

/// Kueue admits nothing that asks for a resource without a quota, unless its configuration, which cannot be seen,
/// excludes that resource. Nobody excludes CPUs, memory or accelerators.
fn uncovered(workload: &Workload, queue: &Name, pool: &Pool, warnings: &mut Vec<String>) -> Result<(), Reason> {
    let asked =
        workload.roles.iter().filter(|role| role.count() > 0).flat_map(|role| role.template.shape.requests.real());
    for (resource, _) in asked.filter(|(resource, _)| ***resource != *POD_SLOTS) {
        if pool.groups.iter().all(|group| !group.resources.contains(resource)) {
            if is_accelerator(resource) || [CPU, MEMORY].contains(&&**resource) {
                return Err(awaiting(resource, format!("ClusterQueue {queue} to have a quota of {resource}")));
            }
            warnings
                .push(format!("ClusterQueue {queue} has no quota of {}, so that is not counted", clipped(resource)));
        }
    }
    Ok(())
}
