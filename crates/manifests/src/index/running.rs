//! All GPU work that runs, as gangs, whoever placed it and however little is known of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use closeranks_engine::text::natural_order;
use closeranks_engine::{
    Gang, GangId, Group, Member, MemberState, Name, NodeFilter, Resources, Shape, Terms, Timing, Toleration,
};
use rustc_hash::FxHashSet;

use super::Index;
use crate::pod::{Phase, Pod};
use crate::workloads::{Progress, Role};

impl Index {
    /// Pods whose owner is not in the input are a gang with no rules. A pod that is in no gang, or in a work
    /// queue, is one by itself.
    pub fn running_gangs(&mut self) -> Vec<Gang> {
        self.refresh();
        let mut gangs =
            Vec::from_iter(self.world.gangs().filter(|gang| gang.has_bound() && !self.is_work_queue(gang)).cloned());
        let seats = gangs.iter().filter_map(|gang| self.entries.get(&gang.id)).flat_map(|entry| &entry.seated);
        let seated = FxHashSet::from_iter(seats.flatten());
        let mut others = BTreeMap::<GangId, Vec<&Pod>>::new();
        for pod in self.pods().filter(|pod| pod.phase == Phase::Active && !seated.contains(&pod.key)) {
            let own =
                || GangId { name: pod.key.name.clone(), namespace: pod.key.namespace.clone(), kind: "Pod".into() };
            let id = pod.member.as_ref().map(|member| &member.gang).filter(|id| self.world.gang(id).is_none());
            others.entry(id.cloned().unwrap_or_else(own)).or_default().push(pod);
        }
        gangs.extend(others.into_iter().map(|(id, pods)| self.gang_of(id, pods)).filter(Gang::has_bound));
        gangs
    }

    /// Whether it is a Job of more tasks than run at once, which therefore cannot all talk, and states no layout.
    pub fn is_work_queue(&self, gang: &Gang) -> bool {
        let has_more = |role: &Role| matches!(role.progress, Progress::Counted { completions: Some(all), .. } if all as usize > role.size);
        let workload = self.entries.get(&gang.id).and_then(|entry| entry.workload.as_deref());
        matches!(&*gang.id.kind, "Job" | "CronJob")
            && workload.is_some_and(|workload| workload.roles.iter().any(has_more))
            && gang.root.walk().all(|group| group.work.is_none())
    }

    /// In no order.
    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values()
    }

    fn gang_of(&self, id: GangId, mut pods: Vec<&Pod>) -> Gang {
        let seat = |pod: &Pod| pod.member.as_ref().map(|it| (it.seat.role.clone(), it.seat.copy, it.seat.index));
        pods.sort_by(|a, b| seat(a).cmp(&seat(b)).then_with(|| natural_order(&a.key.name, &b.key.name)));
        let member = |(pod, index): (&&Pod, u32)| {
            let node = self.nodes.get(pod.node.as_ref()?)?;
            // All that is known of a mere load's filter is that it passed on this node.
            let as_here = || {
                let tolerations =
                    node.taints.iter().map(|it| Toleration { key: Some(it.key.clone()), value: None, effect: None });
                NodeFilter { tolerations: tolerations.collect(), ..NodeFilter::default() }
            };
            let filter = pod.member.as_ref().map_or_else(as_here, |it| it.seat.template.shape.filter.clone());
            let shape = Arc::new(Shape { requests: Resources::clone(pod.requests.as_ref()?), filter });
            let role = seat(pod).map(|seat| seat.0).unwrap_or_default();
            Some(Member { role, index, shape, state: MemberState::Bound(node.name.clone()) })
        };
        let members = Vec::from_iter(pods.iter().zip(0..).filter_map(member));
        let started =
            pods.iter().filter_map(|pod| pod.member.as_ref()).filter_map(|it| it.bound_at.or(it.created)).min();
        Gang {
            id,
            priority: 0,
            submitted: started.unwrap_or(0),
            timing: Timing { started, ..Timing::default() },
            terms: Terms::default(),
            topology: Name::default(),
            root: Group { ranks: 0..members.len(), ..Group::default() },
            members,
            blocked: None,
        }
    }
}
