//! The priority and the protection that a gang has in another scheduler's words.

use closeranks_engine::{Disruption, Gang, Name, Reason};

use super::{Index, awaiting};
use crate::policies::{PolicyKind, Record, kai};
use crate::rules::kueue::PRIORITY_CLASS;
use crate::rules::{Dialect, clipped};
use crate::scope::Scope;
use crate::workloads::Workload;

impl Index {
    /// `dialect` is that of its queue.
    pub(super) fn settle_class(
        &self,
        gang: &mut Gang,
        workload: &Workload,
        dialect: Option<Dialect>,
        warnings: &mut Vec<String>,
    ) -> Result<(), Reason> {
        let of_kueue = workload.all_rules().find_map(|rules| rules.hints.workload_class.as_ref());
        if let Some(name) = of_kueue.filter(|_| dialect == Some(Dialect::Kueue)) {
            match self.policies.named(PolicyKind::WorkloadPriorityClass, name) {
                Some(&Record::Class(value)) => {
                    gang.priority = value;
                    return Ok(());
                }
                _ if self.scope == Scope::Files => warnings.push(unknown("WorkloadPriorityClass", name)),
                _ => return Err(awaiting(PRIORITY_CLASS, format!("the WorkloadPriorityClass `{}`", clipped(name)))),
            }
        }
        let is_kais = dialect == Some(Dialect::Kai);
        let shipped = |name: &Name| kai::shipped_class(name).filter(|_| is_kais && self.scope == Scope::Files);
        let on_group = workload.all_rules().filter_map(|rules| rules.priority_class.as_ref());
        let on_label = workload.all_rules().filter_map(|rules| rules.hints.kai_class.as_ref()).filter(|_| is_kais);
        for name in on_group.chain(on_label) {
            let class = self.class_named(name);
            let Some(value) = class.map(|class| class.value).or_else(|| shipped(name)) else {
                warnings.push(unknown("PriorityClass", name));
                continue;
            };
            gang.priority = value;
            gang.terms.never_preempts |= class.is_some_and(|class| class.never_preempts);
            return Ok(());
        }
        if !is_kais {
            return Ok(());
        }
        let templates = || workload.roles.iter().map(|role| &role.template);
        for name in templates().filter(|template| template.priority.is_none()).flat_map(|t| &t.priority_class) {
            if let Some(value) = shipped(name).filter(|_| self.class_named(name).is_none()) {
                gang.priority = gang.priority.max(value);
                warnings.retain(|warning| !warning.starts_with(&format!("PriorityClass `{name}`")));
            }
        }
        if gang.priority == 0 && templates().all(|template| template.priority_class.is_none()) {
            gang.priority = self.class_named(kai::default_class(&gang.id.kind)).map_or(0, |class| class.value);
        }
        Ok(())
    }

    /// The gang must have its queue and its priority.
    pub(super) fn settle_protection(&self, gang: &mut Gang, workload: &Workload, dialect: Option<Dialect>) {
        // One of closeranks' own Queues has its own say on what is protected.
        let goes_by_priority = match self.policies.queues.get(&gang.terms.queue) {
            Some(((kind, _), _)) => *kind == PolicyKind::KaiQueue,
            None => dialect == Some(Dialect::Kai) && self.queues.is_empty(),
        };
        let stated =
            workload.rules.preemptible.or_else(|| workload.all_rules().filter_map(|rules| rules.preemptible).min());
        let preemptible = stated.or((goes_by_priority && gang.priority >= kai::PROTECTED_FROM).then_some(false));
        gang.terms.disruption = preemptible.map(|is| if is { Disruption::Preemptible } else { Disruption::Never });
    }
}

fn unknown(kind: &str, name: &str) -> String {
    format!("{kind} `{}` is not known, so it is passed over", clipped(name))
}
