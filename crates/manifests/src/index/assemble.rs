//! Makes the engine's gang from what its owner declares and the pods that exist.

use closeranks_engine::text::natural_order;
use closeranks_engine::{Gang, GangId, Group, Member, MemberState, Millis, Name, Reason, Terms, Timing, Topology};

use super::seating::{self, Occupant, SeatedRole};
use super::{Entry, Index};
use crate::devices::Claims;
use crate::kind::Key;
use crate::limits::MOST_CLAIMS;
use crate::membership::{Membership, Owner};
use crate::pod::{Phase, Pod};
use crate::rules::worst;
use crate::scope::Scope;
use crate::template::Template;
use crate::workloads::{self, Start, Workload};

pub(super) struct Assembled {
    pub gang: Gang,
    /// By rank.
    pub pods: Vec<Option<Key>>,
    /// The levels of the gang's topology, if the world does not have them yet.
    pub new_topology: Option<Topology>,
    pub warnings: Vec<String>,
    /// The ranks that lost their pods before this process could see it.
    pub unseen: Vec<usize>,
    /// The ranks that name resource claims.
    pub claims: Vec<(usize, Claims)>,
}

/// One member, before it is decided whether room is wanted for it.
struct Draft<'a> {
    pod: Option<&'a Pod>,
    template: &'a Template,
    start: Start,
    /// Its pod exists, or for files is taken to, and no gate holds it back.
    ready: bool,
    /// Its pod has gone, and another is expected.
    vacant: bool,
    /// Why it cannot be placed, if it comes to that.
    obstacle: Option<Reason>,
}

impl Index {
    /// `None` if there is nothing to place or report.
    pub(super) fn assemble(&self, id: &GangId, entry: &Entry) -> Option<Assembled> {
        let pods = self.current_pods(entry);
        let from_pods = workloads::from_pods(&pods.iter().map(|&(_, member)| member).collect::<Vec<_>>());
        let mut assembled = Assembled {
            gang: Gang {
                id: id.clone(),
                priority: 0,
                submitted: Millis::MAX,
                timing: Timing::default(),
                terms: Terms::default(),
                topology: Name::default(),
                members: Vec::new(),
                root: Group::default(),
                blocked: None,
            },
            pods: Vec::new(),
            new_topology: None,
            warnings: Vec::new(),
            unseen: Vec::new(),
            claims: Vec::new(),
        };
        match entry.workload.as_deref().or(from_pods.as_ref()) {
            Some(workload) if workload.ended => return None,
            Some(_) if from_pods.is_some() && pods.iter().all(|(pod, _)| pod.phase != Phase::Active) => return None,
            Some(workload) => self.fill(&mut assembled, &seating::fitted(workload, &pods), entry, &pods),
            None if pods.iter().any(|(pod, _)| pod.is_unbound()) => {
                assembled.gang.blocked = Some(Reason::OwnerMissing { kind: id.kind.clone(), name: id.name.clone() });
            }
            None => return None,
        }
        Some(assembled)
    }

    /// The pods that count as members, in an order that does not depend on when they were seen.
    fn current_pods(&self, entry: &Entry) -> Vec<(&Pod, &Membership)> {
        let owner_uid = entry.workload.as_ref().and_then(|workload| workload.uid.as_ref());
        let members = entry
            .pods
            .iter()
            .filter_map(|key| self.pods.get(key))
            .filter_map(|pod| Some((pod, pod.member.as_deref()?)));
        let mut pods: Vec<_> = members
            .filter(|(pod, _)| matches!(pod.phase, Phase::Active | Phase::Succeeded))
            .filter(|(_, member)| match (&member.seat.owner, owner_uid) {
                (Owner::Object { uid: Some(uid) }, Some(owner)) => uid == owner,
                _ => true,
            })
            .collect();
        pods.sort_by(|a, b| {
            a.1.seat.index.cmp(&b.1.seat.index).then_with(|| natural_order(&a.0.key.name, &b.0.key.name))
        });
        pods
    }

    fn fill(&self, assembled: &mut Assembled, workload: &Workload, entry: &Entry, pods: &[(&Pod, &Membership)]) {
        let Assembled { gang, warnings, .. } = assembled;
        let is_lost = |pod: &Pod| self.health.why_lost(&pod.key).is_some();
        let seated = seating::seat(workload, pods, &is_lost);
        let mut drafts = self.draft_members(gang, workload, entry, &seated);
        let not_due = |(role, seated): (&workloads::Role, &SeatedRole)| {
            role.start == Start::AfterComplete && seated.seats.iter().all(|seat| matches!(seat, Occupant::Nobody))
        };
        let free: Vec<_> =
            workload.roles.iter().zip(&seated).map(|pair| pair.1.in_later_wave || not_due(pair)).collect();
        if self.scope == Scope::Files {
            let late = workload.roles.iter().zip(&seated).filter(|&pair| not_due(pair) && pair.0.count() > 0);
            warnings.extend(late.map(|(role, _)| {
                format!("role {} starts only once earlier Jobs have completed, so it is not planned now", role.name)
            }));
        }
        let groups = workload.groups(&free);
        gang.root = groups.clone().unwrap_or_else(|_| Group { ranks: 0..drafts.len(), ..Group::default() });
        gang.submitted = workload.created.or(self.now).unwrap_or(Millis::MAX);
        gang.timing = self.timing(gang, workload, pods, warnings);
        // A cluster admits the priority of pods, not that of templates.
        let pods_only = self.scope != Scope::Files && drafts.iter().any(|draft| draft.pod.is_some());
        let templates = drafts.iter().filter(|draft| !pods_only || draft.pod.is_some()).map(|draft| draft.template);
        self.settle_priority(gang, templates, warnings);
        let by_dialect = self.settle_dialect(gang, workload, warnings);
        let by_terms = self.settle_terms(gang, workload, warnings);
        gang.terms.guards = self.budgets.guards(&gang.id.namespace, drafts.iter().map(|draft| draft.pod));

        let choice = self.topology_for(gang, workload, warnings);
        gang.topology = choice.as_ref().map(|choice| choice.name.clone()).unwrap_or_default();
        let is_new = self.world.topology(&gang.topology).is_none();
        assembled.new_topology =
            choice.as_ref().ok().filter(|_| is_new).map(|choice| choice.topology.clone().into_owned());
        if self.scope != Scope::Files && entry.workload.is_some() && entry.seated.is_empty() && entry.is_meant_to_run()
        {
            assembled.unseen = unseen_vacancies(gang, &mut drafts);
        }
        let incomplete = self.settle_absent(gang, entry, &drafts);
        let pending = || gang.members.iter().zip(&drafts).filter(|(member, _)| member.state == MemberState::Pending);
        let by_topology = choice.map_or_else(Some, |choice| self.awaited_node(gang, &choice.topology));
        let stated = workload.all_rules().map(|rules| rules.obstacle.clone());
        let own = pending().map(|(_, draft)| draft.obstacle.clone());
        let obstacle = worst(stated.chain([groups.err(), by_dialect, by_terms, by_topology]).chain(own));

        let suspended = match (self.is_stopped(workload), workload.marked) {
            (true, true) => Some(Reason::Releasing),
            (suspended, _) => suspended.then_some(Reason::Suspended),
        };
        if gang.has_pending() || workload.roles.is_empty() {
            gang.blocked = entry.evicted.clone().or(obstacle).or(suspended).or(entry.held_back.clone()).or(incomplete);
        }
        warnings.extend(workload.all_rules().flat_map(|rules| rules.warnings.iter().cloned()));
        warnings.sort();
        warnings.dedup();
        let claims = drafts.iter().map(|draft| &draft.template.traits.claims).enumerate();
        let claims = claims.filter(|(_, claims)| (1..=MOST_CLAIMS).contains(&claims.entries().len()));
        assembled.claims = claims.map(|(rank, claims)| (rank, claims.clone())).collect();
        assembled.pods = drafts.iter().map(|draft| draft.pod.map(|pod| pod.key.clone())).collect();
    }

    /// A deleted node may come back with its pods, so nothing is planned around them until they are lost.
    fn awaited_node(&self, gang: &Gang, topology: &Topology) -> Option<Reason> {
        let applies = self.scope != Scope::Files && gang.has_pending();
        let node = applies.then(|| gang.unknown_anchor(topology, |node| self.nodes.contains_key(node)))??;
        let is_unreadable = self.health.unreadable().any(|other| other == node);
        let until = if is_unreadable { "become readable or be deleted" } else { "be seen or given up on" };
        let what = format!("the node {node} to {until}, since others must be near the member there");
        Some(Reason::Awaiting { culprit: node.clone(), what })
    }

    /// Adds the members, with every one that has no node as pending.
    fn draft_members<'a>(
        &self,
        gang: &mut Gang,
        workload: &'a Workload,
        entry: &Entry,
        seated: &[SeatedRole<'a>],
    ) -> Vec<Draft<'a>> {
        let mut drafts = Vec::<Draft>::with_capacity(workload.size());
        for (role, seated) in workload.roles.iter().zip(seated) {
            // Admission may have added to the template, so a pod that exists is the better guide to those to come.
            let mut siblings = vec![None; role.variants.len() + 1];
            for (index, seat) in seated.seats.iter().enumerate().rev().filter(|_| !role.has_own_volumes) {
                if let Occupant::Pod(_, member) = seat
                    && member.seat.template.gate.is_none()
                {
                    siblings[role.variant_at(index)] = Some(&member.seat.template);
                }
            }
            for (index, seat) in (0..).zip(&seated.seats) {
                let at = index as usize;
                let (pod, template) = match *seat {
                    Occupant::Pod(pod, member) => (Some(pod), &member.seat.template),
                    Occupant::Nobody | Occupant::Finished => {
                        (None, siblings[role.variant_at(at)].unwrap_or(role.template_at(at)))
                    }
                };
                let held = || entry.holds.get(&(role.name.clone(), index)).map(|hold| &hold.node);
                let state = match pod.and_then(Pod::holder).or_else(held) {
                    _ if matches!(seat, Occupant::Finished) => MemberState::Finished,
                    Some(node) => MemberState::Bound(node.clone()),
                    None => MemberState::Pending,
                };
                // Pods that do not exist yet differ only in their volumes, and an owner may declare very many.
                let has_volumes = template.traits.manners.as_ref().is_some_and(|it| !it.mounts.is_empty());
                let twin = drafts.last().zip(gang.members.last()).filter(|(last, _)| {
                    pod.is_none() && last.pod.is_none() && std::ptr::eq(last.template, template) && !has_volumes
                });
                let (shape, obstacle) = match twin {
                    Some((draft, member)) => (member.shape.clone(), draft.obstacle.clone()),
                    None => self.shape_of(gang, template, pod),
                };
                gang.members.push(Member { role: role.name.clone(), index, shape, state });
                let exists = pod.is_some() || (self.scope == Scope::Files && entry.workload.is_some());
                let vacant = pod.is_none() && entry.vacancies.contains_key(&(role.name.clone(), index));
                let ready = exists && template.gate.is_none();
                drafts.push(Draft { pod, template, start: role.start_at(at), ready, vacant, obstacle });
            }
        }
        drafts
    }

    /// Decides which members without a pod get room, and says what is missing if the gang cannot start yet.
    ///
    /// Nothing is planned until the pods of the minimum exist, since a quota can hold some back for good. From then on
    /// room is planned for all, so that a gang whose pods come in batches starts where it fits whole. A gang that has
    /// started plans only for the missing part of its minimum, and only when some pod is there to be placed; and for
    /// its vacancies at once, so that nobody else takes their room. The same goes for the pods that wait for its first
    /// to be ready, whose room a restart forgets.
    fn settle_absent(&self, gang: &mut Gang, entry: &Entry, drafts: &[Draft]) -> Option<Reason> {
        let (mandatory, started) = (gang.mandatory(), gang.has_bound());
        let is_pending = |rank: &usize| gang.members[*rank].state == MemberState::Pending;
        let pending: Vec<_> = (0..drafts.len()).filter(is_pending).collect();
        let due =
            |rank: usize| drafts[rank].start != Start::AfterComplete || mandatory[rank] || drafts[rank].pod.is_some();
        let any_ready = pending.iter().any(|&rank| drafts[rank].ready && due(rank));

        let awaited = |&&rank: &&usize| mandatory[rank] && (drafts[rank].start != Start::AfterReady || !any_ready);
        let needed: Vec<_> = pending.iter().filter(awaited).map(|&rank| &drafts[rank]).collect();
        let mut gates = needed.iter().filter_map(|draft| draft.template.gate.as_ref());
        let present = needed.iter().filter(|draft| draft.ready).count();
        // Files hold all that will ever be known, so there a started gang is told what it lacks as well.
        let incomplete = match gates.next() {
            _ if started && self.scope != Scope::Files => None,
            Some(gate) => Some(Reason::Gated { pods: 1 + gates.count(), gate: gate.clone() }),
            None => (present < needed.len()).then_some(Reason::MembersMissing { present, needed: needed.len() }),
        };
        let fresh = !started && mandatory.contains(&true);
        let leads = drafts.iter().any(|draft| draft.pod.is_some_and(|pod| pod.holder().is_some()))
            && entry.is_meant_to_run()
            && self.world.eviction(&gang.id).is_none();
        for rank in pending {
            let follows = leads && mandatory[rank] && drafts[rank].start == Start::AfterReady;
            let planned_ahead = incomplete.is_some()
                || (any_ready && (mandatory[rank] || (fresh && self.scope != Scope::Files)))
                || (started && (drafts[rank].vacant || follows) && !self.movers.contains(&gang.id));
            if !(due(rank) && (drafts[rank].ready || planned_ahead)) {
                gang.members[rank].state = MemberState::Absent;
            }
        }
        incomplete
    }
}

/// A gang starts only when the pods of its minimum exist, so those that a started gang lacks have gone since.
fn unseen_vacancies(gang: &Gang, drafts: &mut [Draft]) -> Vec<usize> {
    let is_gone = |&rank: &usize| drafts[rank].pod.is_none() && drafts[rank].start == Start::AtOnce;
    let ranks: Vec<_> = if gang.has_bound() { gang.missing().filter(is_gone).collect() } else { Vec::new() };
    ranks.iter().for_each(|&rank| drafts[rank].vacant = true);
    ranks
}
