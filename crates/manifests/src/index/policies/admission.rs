//! What Kueue would check before it admits a job.

use closeranks_engine::text::nearest;
use closeranks_engine::{Gang, Labels, Name, Reason};

use super::{Index, awaiting};
use crate::groups::forming::UNKNOWN_SCHEDULER;
use crate::kind::Kind;
use crate::policies::claim::{DEFAULT_LOCAL_QUEUE, DEFAULT_SCHEDULER};
use crate::policies::kueue::{Pool, StopPolicy};
use crate::policies::{PolicyKind, Record};
use crate::rules::kueue::QUEUE;
use crate::rules::{CLAIMED, Dialect, clipped};
use crate::scope::Scope;
use crate::selector::selects;
use crate::workloads::Workload;

/// Without one of these, what a queue allows is not known.
const NEEDED: [PolicyKind; 4] =
    [PolicyKind::LocalQueue, PolicyKind::ClusterQueue, PolicyKind::Cohort, PolicyKind::ResourceFlavor];

impl Workload {
    /// Whether closeranks has taken it over from Kueue.
    pub(crate) fn is_claimed(&self) -> bool {
        self.roles.iter().any(|role| role.template.traits.labels.get(CLAIMED).is_some())
    }
}

impl Index {
    /// The LocalQueue of a workload that is closeranks' to admit.
    pub(super) fn local_queue_of(&self, namespace: &Name, workload: &Workload) -> Option<Name> {
        if !self.scope.reads_kueue() {
            return None;
        }
        let stated = || workload.all_rules().filter_map(|rules| rules.foreign_queue.as_ref());
        let named = stated().find(|(dialect, _)| *dialect == Dialect::Kueue).map(|(_, name)| name.clone());
        let is_implied = || {
            let mut schedulers = workload.roles.iter().map(|role| &*role.template.scheduler);
            self.has_default_local_queue(namespace)
                && workload.all_rules().all(|rules| rules.queue.is_none() && rules.foreign_queue.is_none())
                && schedulers.all(|name| ["", DEFAULT_SCHEDULER, UNKNOWN_SCHEDULER].contains(&name))
        };
        let name = named.or_else(|| is_implied().then(|| DEFAULT_LOCAL_QUEUE.into()))?;
        (self.scope == Scope::Files || self.scope.claims(namespace, &name) || workload.is_claimed()).then_some(name)
    }

    pub(super) fn enter_local_queue(
        &self,
        gang: &mut Gang,
        workload: &Workload,
        name: &Name,
        warnings: &mut Vec<String>,
    ) -> Result<(), Reason> {
        let (policies, namespace) = (&self.policies, gang.id.namespace.clone());
        let unseen = NEEDED.into_iter().find(|&kind| self.unseen.contains(&Kind::Policy(kind)) && !policies.any(kind));
        if unseen.is_none() && !policies.any(PolicyKind::LocalQueue) && !policies.any(PolicyKind::ClusterQueue) {
            match self.queues.contains_key(name) {
                true => gang.terms.queue = name.clone(),
                false => warnings
                    .push(format!("none of Kueue's queues is known, so no quota of `{}` applies", clipped(name))),
            }
            return Ok(());
        }
        // No queue has such a name, so work that runs meanwhile is not evicted.
        if gang.has_bound() {
            gang.terms.queue = format!("{namespace}/{name}").into();
        }
        if let Some(kind) = unseen {
            return Err(awaiting(QUEUE, format!("Kueue's {} to be readable", kind.names().plural)));
        }
        let Some(Record::LocalQueue(local)) = policies.get(PolicyKind::LocalQueue, &namespace, name) else {
            let others = policies.all(PolicyKind::LocalQueue).filter(|(key, _)| key.namespace == namespace);
            let hint =
                nearest(name, others.map(|(key, _)| &*key.name)).map(|meant| format!(" (the nearest is `{meant}`)"));
            let (name, hint) = (clipped(name), hint.unwrap_or_default());
            return Err(awaiting(QUEUE, format!("a LocalQueue `{name}` in namespace {namespace}{hint}")));
        };
        let above = Name::from(local.cluster_queue.as_str());
        let Some(called) = policies.queues.name_of(PolicyKind::ClusterQueue, &above) else {
            if self.queues.contains_key(&above) {
                gang.terms.queue = above;
                return Ok(());
            }
            return Err(awaiting(QUEUE, format!("the ClusterQueue `{}` of LocalQueue {name}", clipped(&above))));
        };
        gang.terms.queue = called.clone();
        self.remark(PolicyKind::ClusterQueue, &above, warnings);
        if let Some(Record::Pool(pool)) = policies.named(PolicyKind::ClusterQueue, &above) {
            self.enter_cluster_queue(gang, workload, (&above, pool), warnings)?;
        }
        is_open("LocalQueue", name, local.stop_policy)
    }

    pub(super) fn enter_cluster_queue(
        &self,
        gang: &mut Gang,
        workload: &Workload,
        (name, pool): (&Name, &Pool),
        warnings: &mut Vec<String>,
    ) -> Result<(), Reason> {
        let by_flavors = self.settle_flavors(gang, workload, (name, pool), warnings);
        let namespace = &gang.id.namespace;
        let stated = self.namespaces.get(namespace).into_iter().flat_map(Labels::iter);
        let labels =
            stated.map(|(key, value)| (&**key, &**value)).chain([("kubernetes.io/metadata.name", &**namespace)]);
        let labels = Labels::from_iter(labels);
        if !pool.namespaces.as_ref().is_some_and(|all| selects(all, &labels)) {
            if pool.namespaces.is_none() {
                warnings.push(format!(
                    "ClusterQueue {name} has no namespaceSelector, so it admits nothing; {{}} admits all"
                ));
            }
            return Err(Reason::NotAdmitted { queue: name.clone(), namespace: namespace.clone() });
        }
        if pool.has_checks {
            let what = format!("the admission checks of ClusterQueue {name}");
            return Err(Reason::Unsupported { culprit: QUEUE.into(), what });
        }
        is_open("ClusterQueue", name, pool.stop).and(by_flavors)
    }
}

fn is_open(kind: &str, name: &str, stop: StopPolicy) -> Result<(), Reason> {
    match stop {
        StopPolicy::None => Ok(()),
        _ => Err(awaiting(QUEUE, format!("{kind} {name}, whose stopPolicy is {stop:?}"))),
    }
}
