//! Forms one group's gang of its units, and moves their pods there.

use std::borrow::Cow;
use std::collections::BTreeSet;

use closeranks_engine::text::natural_order;
use closeranks_engine::{GangId, Millis};

use super::{Index, Unit, templates};
use crate::api::{Meta, PodSpec, PodStatus};
use crate::groups::forming::{Formed, Joiner, Party, Setting, UNKNOWN_SCHEDULER, form, is_loose};
use crate::groups::{Family, GroupId, GroupKind, Join, Spec, stated_by};
use crate::kind::{Key, Kind};
use crate::pod::Phase;
use crate::reader::Reader;
use crate::scope::Scope;
use crate::template::Template;

impl Index {
    pub(super) fn form(&mut self, root: &GroupId) {
        let is_top = self.groups.root_of(root) == *root;
        let mut names = BTreeSet::from_iter(self.groups.tree_of(root));
        names.retain(|name| is_top && self.groups.root_of(name) == *root);
        let units: BTreeSet<_> = names.iter().filter_map(|name| self.groups.named_by.get(name)).flatten().collect();
        let mut units: Vec<_> = units.into_iter().cloned().collect();
        units.sort_by(|a, b| natural_order(&a.name, &b.name));

        let mut waits_until = None;
        let (joined, formed) = self.try_forming(root, &names, &units, &mut waits_until).unzip();
        self.groups.timers.extend(waits_until.map(|until| (until, root.clone())));
        let joined: BTreeSet<_> = joined.unwrap_or_default();
        let own = formed.as_ref().filter(|formed| !formed.is_owners).map(|_| self.free_id(root));
        self.claim(root, own.clone());
        let id = own.or_else(|| joined.first().cloned());
        for unit in &units {
            let is_elsewhere = self.groups.units.get(unit).is_some_and(|unit| !unit.groups.is_subset(&names));
            match joined.contains(unit) {
                true if id.as_ref() != Some(unit) => self.set_workload(unit.clone(), None),
                false if !(is_elsewhere && self.may_join(unit, false)) => self.let_through(unit),
                _ => {}
            }
        }
        let Some((id, Formed { workload, places, .. })) = id.zip(formed) else { return };
        self.set_workload(id.clone(), Some(Box::new(workload)));
        for (key, place) in places {
            self.move_pod(&key, Some((id.clone(), place)));
        }
    }

    /// With the units that are in it. `None` if the group makes no gang.
    fn try_forming(
        &self,
        root: &GroupId,
        names: &BTreeSet<GroupId>,
        units: &[GangId],
        waits_until: &mut Option<Millis>,
    ) -> Option<(BTreeSet<GangId>, Formed)> {
        let names_it =
            |t: &Template| t.joins.group.as_ref().is_some_and(|join| names.contains(&join.id(&root.namespace)));
        let parties = |is_alone: bool| {
            let party = |id| Some(self.party(id, self.groups.units.get(id)?, names, &names_it));
            Vec::from_iter(units.iter().filter(|id| self.may_join(id, is_alone)).filter_map(party))
        };
        let mut joined = parties(true);
        let spec = self.spec_for(root, &joined)?;
        let is_active =
            |party: &Party| party.workload.is_some() || party.pods.iter().any(|pod| pod.phase == Phase::Active);
        // In files, a group that someone has written and nothing names is reported for what it lacks.
        let is_forlorn =
            self.scope == Scope::Files && units.is_empty() && spec.head.uid.is_none() && spec.maker.is_none();
        let is_forlorn = is_forlorn && self.groups.spec_of(root).is_ok() && root.within.is_none();
        if spec.is_void || !(joined.iter().any(is_active) || spec.declares() || is_forlorn) {
            return None;
        }
        let mut reader = Reader::new(self.scope.clone());
        let unknown = PodSpec { scheduler_name: UNKNOWN_SCHEDULER.into(), ..PodSpec::default() };
        let blank = Template::new(&Meta::default(), &unknown, &PodStatus::default(), &mut reader);
        let until = spec.patience.and_then(|patience| Some(self.first_bind(&joined)?.saturating_add(patience)));
        let has_waited = until.zip(self.now).is_some_and(|(until, now)| until <= now);
        *waits_until = until.filter(|_| !has_waited);
        let setting = Setting { names_it: &names_it, blank: &blank, is_final: self.scope == Scope::Files, has_waited };
        let mut formed = form(&spec, &joined, &setting);
        // Only a gang that is its owner's can be reported as suspended, and resumed.
        if !formed.is_owners && joined.iter().any(|party| !self.may_join(party.id, false)) {
            joined = parties(false);
            if !joined.iter().any(is_active) {
                return None;
            }
            formed = form(&spec, &joined, &setting);
        }
        Some((joined.iter().map(|party| party.id.clone()).collect(), formed))
    }

    fn first_bind(&self, parties: &[Party]) -> Option<Millis> {
        let pods = parties.iter().flat_map(|party| &party.pods).filter_map(|pod| self.pods.get(pod.key));
        let running = pods.filter(|pod| pod.phase == Phase::Active && pod.node.is_some());
        running.filter_map(|pod| pod.member.as_ref()).filter_map(|member| member.bound_at.or(member.created)).min()
    }

    fn spec_for(&self, root: &GroupId, parties: &[Party]) -> Option<Cow<'_, Spec>> {
        let declared = parties.iter().filter_map(|party| party.workload).flat_map(templates);
        let mut pods: Vec<_> = parties.iter().flat_map(|party| &party.pods).collect();
        pods.sort_by_key(|pod| (pod.phase != Phase::Active, pod.created));
        let of_pods = pods.iter().filter(|pod| pod.phase != Phase::Terminating).map(|pod| &pod.seat.template);
        let joins = declared.chain(of_pods).filter_map(|template| template.joins.group.as_deref());
        let mut joins = joins.filter(|join| (join.family, &join.name) == (root.family, &root.name));
        if !matches!(root.family, Family::Object(_)) {
            return Some(Cow::Owned(stated_by(root.family, joins)));
        }
        // A role that may not read KAI's groups still serves the owners that merely name one.
        let is_plain = |join: &Join| join.leaf.is_none();
        let may_ignore = root.family == Family::Object(GroupKind::Kai)
            && self.groups.is_blind_to_kai
            && parties.iter().all(|party| party.workload.is_some());
        match self.groups.spec_of(root) {
            Ok(spec) => Some(spec),
            Err(_) if may_ignore && joins.all(is_plain) => None,
            Err(reason) => Some(Cow::Owned(Spec::default().refused(reason))),
        }
    }

    /// Not if its owner has ended or has not been seen, nor, unless it `is_alone`, if that is suspended.
    fn may_join(&self, id: &GangId, is_alone: bool) -> bool {
        let Some(unit) = self.groups.units.get(id) else { return false };
        let Some(workload) = &unit.workload else { return unit.pods.values().all(|pod| is_loose(&pod.seat)) };
        let is_stopped =
            workload.marked || (workload.suspended && !(self.scope == Scope::Files && self.admits(workload)));
        !workload.ended && (is_alone || !is_stopped)
    }

    fn party<'a>(
        &'a self,
        id: &'a GangId,
        unit: &'a Unit,
        names: &BTreeSet<GroupId>,
        names_it: &impl Fn(&Template) -> bool,
    ) -> Party<'a> {
        // A pod that names no group goes with the first of its unit's.
        let is_first = unit.groups.first().is_some_and(|first| names.contains(first));
        let is_here = |template: &Template| names_it(template) || (is_first && template.joins.group.is_none());
        // In files, a pod that is only taken to exist goes by its owner's kind and name, and a number.
        let made_for = id.name.rsplit_once('-').filter(|_| *id.kind != *Kind::Pod.name()).map(|(owner, _)| owner);
        let joiner = |(key, offered): (&'a Key, &'a super::Offered)| {
            let pod = self.pods.get(key).filter(|_| is_here(&offered.seat.template))?;
            let (has_node, member) = (pod.holder().is_some(), pod.member.as_ref()?);
            let owner = member.family.as_ref().map(|owner| &*owner.name).or(made_for);
            Some(Joiner { key, seat: &offered.seat, phase: pod.phase, has_node, created: member.created, owner })
        };
        let mut pods: Vec<_> = unit.pods.iter().filter_map(joiner).collect();
        pods.sort_by_key(|pod| (pod.created, pod.key));
        Party { id, workload: unit.workload.as_deref(), pods, is_divided: !unit.groups.is_subset(names) }
    }

    /// A group keeps its id for as long as it has a gang.
    fn free_id(&self, group: &GroupId) -> GangId {
        self.groups.gangs.get(group).cloned().unwrap_or_else(|| {
            let id = group.gang(false);
            let is_used = self.entries.get(&id).is_some_and(|entry| entry.workload.is_some() || !entry.pods.is_empty());
            group.gang(is_used || self.groups.units.contains_key(&id))
        })
    }
}
