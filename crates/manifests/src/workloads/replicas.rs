//! Deployments and StatefulSets. Their pods are placed one by one, unless a rule says that they belong together.

use std::sync::Arc;

use closeranks_engine::{GangId, MAX_MEMBERS, Name, Preference, Survival};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::declaration::{Declaration, Part};
use super::place::is_part_of_another;
use super::{Handle, KUEUE_QUEUE, Progress, Role, Sizing, WORKER, Workload};
use crate::SCHEDULER_NAME;
use crate::api::{self, Meta, PodTemplate};
use crate::kind::{Key, Kind};
use crate::membership::Owner;
use crate::pod::{self, Pod};
use crate::reader::Reader;
use crate::rules::{Dialect, GANG, Stated, malformed};
use crate::scope::Scope;

#[derive(Deserialize)]
pub(super) struct Object {
    #[serde(default)]
    metadata: Meta,
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    replicas: Option<u32>,
    template: PodTemplate,
    #[serde(default)]
    pod_management_policy: Management,
    #[serde(default)]
    ordinals: Ordinals,
    #[serde(default)]
    volume_claim_templates: Vec<IgnoredAny>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
enum Management {
    #[default]
    #[serde(alias = "")]
    OrderedReady,
    Parallel,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ordinals {
    start: u32,
}

#[derive(Debug)]
pub(crate) struct Replicas {
    /// What it states, for pods that are not its one gang.
    pub rules: Arc<Stated>,
    pub count: u32,
    first: u32,
    /// In files: the pod that stands for each of those that do not exist.
    model: Option<Pod>,
}

pub(super) fn read(kind: Kind, Object { metadata: meta, spec }: Object, reader: &mut Reader) -> (Declaration, Meta) {
    let (key, is_written) = (reader.key(kind, &meta), reader.scope == Scope::Files);
    let pod = &spec.template;
    // In a dump, the services of other schedulers are load, not workloads to report on.
    let is_foreign = is_written && !meta.resource_version.is_empty() && pod.spec.scheduler_name != SCHEDULER_NAME;
    if is_foreign || is_part_of_another(pod) {
        return (Declaration { workload: None, part: Part::Alone }, meta);
    }
    let (rules, count) = (Stated::read(&meta), spec.replicas.unwrap_or(1));
    let workload = match count as usize > MAX_MEMBERS && is_written {
        true => {
            Some(Workload::refused(&meta, malformed("", format!("It has {count} pods, and may have {MAX_MEMBERS}"))))
        }
        false => gang(kind, &meta, &rules, &spec, reader),
    };
    let workload = workload.map(|it| Workload { source: Some(Handle::of(key.clone(), &meta)), ..it });
    if workload.is_none()
        && !is_written
        && rules == Stated::read(&Meta::default())
        && !reader.scope.serves(&pod.metadata, &pod.spec)
    {
        return (Declaration { workload, part: Part::Alone }, meta);
    }
    let first = spec.ordinals.start;
    let model = (is_written && workload.is_none() && meta.deletion_timestamp.is_none()).then(|| {
        let metadata = Meta { creation_timestamp: meta.creation_timestamp, ..spec.template.metadata };
        let pod = api::Pod { metadata, spec: spec.template.spec, ..api::Pod::default() };
        pod::translate(&pod, Key { kind: Kind::Pod, ..key }, None, reader)
    });
    let replicas = Replicas { rules: Arc::new(rules), count, first, model: model.flatten() };
    (Declaration { workload, part: Part::Replicas(Arc::new(replicas)) }, meta)
}

fn gang(kind: Kind, meta: &Meta, rules: &Stated, spec: &Spec, reader: &mut Reader) -> Option<Workload> {
    let pod = &spec.template;
    if pod.metadata.tag(GANG).is_some() || !reader.scope.serves(&pod.metadata, &pod.spec) {
        return None;
    }
    let gathers = |rules: &Stated| {
        rules.required.is_some() || !rules.segments.is_empty() || matches!(rules.preferred, Some(Preference::Level(_)))
    };
    let (count, of_pods) = (spec.replicas.unwrap_or(1), Stated::read(&pod.metadata));
    // KAI and Kueue take the pods of a Deployment one at a time, whatever it states.
    let together = match kind {
        Kind::Deployment => gathers(rules) && !matches!(rules.dialect, Dialect::Kai | Dialect::Kueue),
        _ => gathers(rules) || gathers(&of_pods) || rules.layout.is_some() || meta.labels.contains_key(KUEUE_QUEUE),
    };
    // A group would wait for pods that are made only once the first is ready.
    let in_turn = kind == Kind::StatefulSet && spec.pod_management_policy == Management::OrderedReady;
    let together = together || (in_turn && crate::groups::is_named(&pod.metadata, &pod.spec));
    if !together && rules.minimum.is_none() {
        return None;
    }
    let mut role = Role { progress: Progress::Endless, ..Role::new(WORKER, count, pod, reader)? };
    if kind == Kind::StatefulSet {
        role.is_led = spec.pod_management_policy == Management::OrderedReady;
        (role.first_index, role.has_own_volumes) = (spec.ordinals.start, !spec.volume_claim_templates.is_empty());
    }
    let mut workload = Workload::new(meta, false, false, vec![role]);
    // It may be scaled below its minimum, which is no mistake.
    workload.rules.minimum = workload.rules.minimum.map(|(least, key)| (least.min(count as usize), key));
    workload.sizing = if kind == Kind::Deployment { Sizing::Surge } else { Sizing::Owner };
    Some(workload.surviving(Survival::Parts, meta, None, ""))
}

/// The number that a StatefulSet puts at the end of a pod's name.
pub(crate) fn ordinal(pod: &str) -> Option<u32> {
    pod.rsplit_once('-')?.1.parse().ok()
}

impl Replicas {
    /// The names of the pods that are taken to exist, as a StatefulSet would give them.
    pub fn names(&self, owner: &Key) -> impl Iterator<Item = Name> {
        let count = if self.model.is_some() { self.count } else { 0 };
        (0..count).map(move |at| format!("{}-{}", owner.name, u64::from(self.first) + u64::from(at)).into())
    }

    /// A pod that is a gang of its own is reported under its owner's kind.
    pub fn pod(&self, owner: &Key, name: &Name) -> Option<Pod> {
        let mut pod = self.model.clone()?;
        // No real pod has a `#` in its name, and a Deployment's must not take the place of one.
        pod.key.name = if owner.kind == Kind::Deployment { format!("{name}#").into() } else { name.clone() };
        pod.uid = pod.key.name.clone();
        if let Some(member) = &mut pod.member {
            member.gang = self.gang(owner, name)?;
        }
        Some(pod)
    }

    fn gang(&self, owner: &Key, pod: &Name) -> Option<GangId> {
        let member = self.model.as_ref()?.member.as_ref()?;
        Some(match &member.seat.owner {
            Owner::Pods(tags) if !tags.named => GangId { name: pod.clone(), ..owner.gang() },
            _ => member.gang.clone(),
        })
    }

    pub(super) fn gangs(&self, owner: &Key) -> (Vec<GangId>, usize) {
        let mut gangs: Vec<_> = self.names(owner).filter_map(|name| self.gang(owner, &name)).collect();
        let pods = gangs.len();
        gangs.dedup();
        (gangs, pods)
    }
}
