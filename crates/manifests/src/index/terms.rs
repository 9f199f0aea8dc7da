//! The terms on which a gang shares the cluster: its queue, its priority, its protection and its times.

use closeranks_engine::{Disruption, Gang, Name, Reason, Survival, Timing};

use super::Index;
use crate::membership::Membership;
use crate::pod::{Phase, Pod};
use crate::queue::Described;
use crate::rules::{self, QUEUE, clipped, malformed};
use crate::scope::Scope;
use crate::template::Template;
use crate::workloads::Workload;

/// A PriorityClass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Class {
    pub value: i32,
    pub is_default: bool,
    pub never_preempts: bool,
}

impl Index {
    pub(super) fn set_class(&mut self, name: &Name, class: Option<Class>) {
        if self.priorities.remove(name) != class {
            self.stale.extend(self.entries.keys().cloned());
        }
        self.priorities.extend(class.map(|class| (name.clone(), class)));
    }

    pub(super) fn set_queue(&mut self, name: &Name, described: Option<Described>) {
        let before = self.queues.remove(name);
        // Whether a Queue exists decides where the gangs that name another scheduler's queue count.
        if before.is_some() != described.is_some() {
            self.policies.reconsider_queues();
            self.stale.extend(self.entries.keys().cloned());
        }
        let Some(mut described) = described else { return self.world.remove_queue(name) };
        if before.as_ref().is_none_or(|before| before.queue != described.queue) {
            self.world.set_queue(name.clone(), described.queue.clone());
        }
        // A manifest that is planned on top of a dump changes the Queue's spec, not its past.
        described.history = described.history.or(before.and_then(|before| before.history));
        self.queues.insert(name.clone(), described);
    }

    /// Completes the terms that the gang's dialect has given it. A mistake is returned, and the gang still counts in the first queue named.
    pub(super) fn settle_terms(
        &self,
        gang: &mut Gang,
        workload: &Workload,
        warnings: &mut Vec<String>,
    ) -> Option<Reason> {
        let mut named = workload.all_rules().filter_map(|rules| rules.queue.as_ref());
        gang.terms.disruption =
            workload.all_rules().filter_map(|rules| rules.disruption).max().or(gang.terms.disruption);
        let manager = workload.manager.as_ref().filter(|manager| !(&***manager == "Kueue" && workload.is_claimed()));
        gang.terms.survives = workload.survives.filter(|_| manager.is_none()).unwrap_or(Survival::Nothing);
        let says_movable = matches!(gang.terms.disruption, Some(Disruption::Movable | Disruption::PreemptibleMovable));
        if says_movable && gang.terms.survives == Survival::Nothing {
            warnings.push(match manager {
                Some(manager) => format!("it says movable, but is never moved: only {manager} may suspend it"),
                None => "it says movable, but is never moved: that needs an owner that restarts it whole".into(),
            });
        }
        let first = gang.terms.queue.clone();
        // Work in an unknown queue is never evicted, which must not be had by relabelling it as it runs.
        if let Some(queue) = self.ran_in(gang).filter(|_| !self.world.has_queue(&first)) {
            gang.terms.queue = queue.clone();
        }
        let other = named.find(|other| !rules::is_same_queue(other, &first))?;
        let (first, other) = (clipped(&first), clipped(other));
        Some(malformed(QUEUE, format!("It names two queues, `{first}` and `{other}`; a gang has one")))
    }

    /// The queue that a running gang has counted in until now.
    pub(super) fn ran_in(&self, gang: &Gang) -> Option<&Name> {
        self.world
            .gang(&gang.id)
            .filter(|before| before.has_bound() && gang.has_bound())
            .map(|before| &before.terms.queue)
    }

    /// The highest priority of the templates, and `Never` if any has that preemption policy.
    ///
    /// The API server resolves the class for pods that exist. While none does, as when the gang is suspended, and the
    /// class is not known, the gang keeps what it had.
    pub(super) fn settle_priority<'a>(
        &self,
        gang: &mut Gang,
        templates: impl Iterator<Item = &'a Template>,
        warnings: &mut Vec<String>,
    ) {
        let mut templates: Vec<_> = templates.collect();
        templates.dedup_by(|a, b| std::ptr::eq(*a, *b));
        let mut priority = None;
        for template in templates {
            let class = self.class_of(template);
            if let (None, None, Some(name), Scope::Files) =
                (template.priority, class, &template.priority_class, &self.scope)
            {
                warnings.push(format!("PriorityClass `{name}` is not in the input, so its priority is taken as 0"));
            }
            priority = priority.max(template.priority.or(class.map(|class| class.value)));
            gang.terms.never_preempts |=
                template.never_preempts.or(class.map(|class| class.never_preempts)) == Some(true);
        }
        let before = self.world.gang(&gang.id).filter(|_| self.scope != Scope::Files);
        gang.priority = priority.or(before.map(|before| before.priority)).unwrap_or(0);
    }

    pub(super) fn class_named(&self, name: &str) -> Option<Class> {
        self.priorities.get(name).copied().or_else(|| built_in(name))
    }

    fn class_of(&self, template: &Template) -> Option<Class> {
        match &template.priority_class {
            Some(name) => self.class_named(name),
            // A pod that was admitted without a class has none, whatever the default is now.
            None if template.priority.is_some() => None,
            None => self.priorities.values().copied().filter(|class| class.is_default).min(),
        }
    }

    /// The gang's members must have been added.
    pub(super) fn timing(
        &self,
        gang: &Gang,
        workload: &Workload,
        pods: &[(&Pod, &Membership)],
        warnings: &mut Vec<String>,
    ) -> Timing {
        // Pods that succeeded may be from before an eviction, so only those that run tell when this run began. It has
        // not begun anew just because its first pods have gone.
        let running = || pods.iter().filter(|(pod, _)| pod.phase == Phase::Active && pod.node.is_some());
        let first_bind = running().filter_map(|(_, member)| member.bound_at.or(member.created)).min();
        let is_final = first_bind.is_none() || self.entries.get(&gang.id).is_some_and(|entry| entry.has_run);
        let known = self.world.gang(&gang.id).and_then(|before| before.timing.started).filter(|_| is_final);
        let promised = self.now.filter(|_| running().next().is_none());
        let started = first_bind.into_iter().chain(known).min().or(promised).filter(|_| gang.has_bound());

        let on_owner = workload.all_rules().filter_map(|rules| rules.checkpoint.as_ref());
        let reports = on_owner.chain(pods.iter().filter_map(|(_, member)| member.checkpoint.as_ref()));
        warnings.extend(reports.clone().find_map(|report| report.as_ref().err()).map(ToString::to_string));
        let latest = reports.filter_map(|report| report.as_ref().ok().copied()).max();
        let checkpoint = latest.map(|time| self.now.map_or(time, |now| time.min(now)));
        Timing {
            wait: workload.all_rules().find_map(|rules| rules.wait),
            max_runtime: workload.max_runtime(),
            started,
            checkpoint: checkpoint.filter(|&time| gang.has_bound() && started.is_none_or(|started| started <= time)),
            checkpoint_every: workload.all_rules().filter_map(|rules| rules.checkpoint_every).max(),
            interrupted: false,
        }
    }
}

/// Every cluster has these classes, so nobody writes them down.
fn built_in(class: &str) -> Option<Class> {
    let value = match class {
        "system-cluster-critical" => 2_000_000_000,
        "system-node-critical" => 2_000_001_000,
        _ => return None,
    };
    Some(Class { value, ..Class::default() })
}
