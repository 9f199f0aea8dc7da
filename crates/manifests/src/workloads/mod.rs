//! What a gang's owner declares: its roles, their sizes and their rules. One file translates each kind.

mod bare;
mod declaration;
mod grouping;
mod handle;
mod job;
mod job_set;
mod kept;
mod kubeflow;
pub(crate) mod leader_worker;
pub(crate) mod parents;
mod place;
mod ray;
mod replicas;
mod site;
mod stamp;
mod train_job;
mod tree;
mod untyped;

use std::ops::RangeInclusive;

use closeranks_engine::{MAX_MEMBERS, Millis, Name, Reason, Requirement, Shape, Subject, Survival, Test, Tie};

pub(crate) use bare::{Tags, from_pods};
pub(crate) use declaration::{Declaration, Part};
pub(crate) use grouping::{Body, Grouping, Node, Runs};
pub use handle::Handle;
pub(crate) use job::job;
pub(crate) use job_set::job_set;
pub(crate) use kept::Kept;
pub use kubeflow::Framework;
pub(crate) use place::{Place, replicated_by};
pub(crate) use replicas::{Replicas, ordinal};
pub use site::{SiteKind, SiteKinds};
pub(crate) use stamp::label;
pub(crate) use untyped::keep_untyped;

use crate::api::{Condition, Meta, PodStatus, PodTemplate};
use crate::limits;
use crate::reader::Reader;
use crate::rules::kueue::QUEUE as KUEUE_QUEUE;
use crate::rules::{self, SUSPENDED, Stated, malformed};
use crate::template::{Template, deadline, non_empty};

/// The role of pods whose owner has no name for it.
pub(crate) const WORKER: &str = "worker";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Workload {
    /// The object that answers for it. `None` if pods or a group state it.
    pub source: Option<Handle>,
    /// That of the object which its pods name as theirs.
    pub uid: Option<Name>,
    pub created: Option<Millis>,
    pub suspended: bool,
    /// It carries the mark of having been suspended by closeranks.
    pub marked: bool,
    /// It has ended or is being deleted, so none of its pods should start.
    pub ended: bool,
    /// The owner's own limit on its run time.
    pub deadline: Option<Millis>,
    /// In rank order.
    pub roles: Vec<Role>,
    pub rules: Stated,
    /// The minimum counts roles, not pods.
    pub minimum_in_roles: bool,
    /// So many roles at the start do not compute with the rest, and have no place in the gang's segments.
    pub helpers: usize,
    /// What its owner comes back from. `None` for bare pods.
    pub survives: Option<Survival>,
    /// Who else decides whether it is suspended, if anyone does.
    pub manager: Option<Name>,
    /// Rules on ranks that are neither a role nor its segments.
    pub ties: Vec<Tie>,
    pub sizing: Sizing,
    pub grouping: Grouping,
}

/// Who has the last word on the size of the last role.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Sizing {
    #[default]
    Owner,
    /// A rollout adds pods for a while, and each has a seat.
    Surge,
    /// The first pod states the size of the gang, which differs from the owner's until a rollout reaches it.
    Leader,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Role {
    pub name: Name,
    /// How many Jobs of `size` pods it has.
    pub copies: usize,
    pub size: usize,
    pub template: Template,
    pub rules: Stated,
    /// The rules on each of its Jobs alone.
    pub copy_rules: Stated,
    pub start: Start,
    /// The limit on the run time of its pods or its Jobs.
    pub deadline: Option<Millis>,
    pub progress: Progress,
    /// The first pod of each copy is created alone, and the others once it is bound or ready.
    pub is_led: bool,
    /// The index that its owner gives the first pod.
    pub first_index: u32,
    /// Where its pods differ in labels or affinity: the template from each index on. See [`Role::template_at`].
    pub variants: Vec<(usize, Template)>,
    /// Each pod has volumes of its own, so none is a guide to another.
    pub has_own_volumes: bool,
    /// Its copies are interchangeable and each starts whole. Any so many of them are its minimum.
    pub least_copies: Option<usize>,
    /// Of its owner's template. See [`limits::weight`].
    pub weight: usize,
}

/// When a role's pods are created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
pub(crate) enum Start {
    #[default]
    AtOnce,
    /// Once earlier roles run. Room is planned and held for them.
    AfterReady,
    /// Once earlier roles have finished. They are placed when they appear.
    AfterComplete,
}

/// What the owner's status knows of pods that have finished, which may have been deleted since.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Progress {
    /// Each index runs until it is done.
    Indexed { done: Vec<RangeInclusive<u32>> },
    /// Pods are made until `completions` have succeeded; with none stated, until the first has.
    Counted { completions: Option<u32>, succeeded: u32 },
    /// A pod that ends is replaced, even if it succeeded.
    Endless,
}

impl Workload {
    pub fn new(meta: &Meta, suspended: bool, ended: bool, roles: Vec<Role>) -> Self {
        let mut workload = Workload {
            uid: non_empty(&meta.uid),
            created: meta.created(),
            suspended,
            marked: meta.annotations.contains_key(SUSPENDED),
            ended: ended || meta.deletion_timestamp.is_some(),
            roles,
            rules: owned_rules(meta),
            ..Workload::default()
        };
        workload.refuse_if_too_large();
        workload
    }

    pub fn refused(meta: &Meta, reason: Reason) -> Self {
        let workload = Workload::new(meta, false, false, Vec::new());
        let queue = workload.rules.queue.clone();
        Workload { rules: Stated { obstacle: Some(reason), queue, ..Stated::default() }, ..workload }
    }

    pub fn size(&self) -> usize {
        self.roles.iter().fold(0, |sum, role| sum.saturating_add(role.count()))
    }

    /// The rules of the gang, of each role and of each role's Jobs.
    pub fn all_rules(&self) -> impl Iterator<Item = &Stated> + Clone {
        let of_roles = self.roles.iter().flat_map(|role| [&role.rules, &role.copy_rules]);
        std::iter::once(&self.rules).chain(self.grouping.rules()).chain(of_roles)
    }

    pub fn with_deadline(self, seconds: Option<i64>) -> Self {
        Workload { deadline: deadline(seconds), ..self }
    }

    /// `own` is the name by which its usual controller goes in `managedBy`.
    pub fn surviving(self, survives: Survival, meta: &Meta, managed_by: Option<&str>, own: &str) -> Self {
        let by_kueue = meta.labels.contains_key(KUEUE_QUEUE).then_some("Kueue");
        let by_parent = meta.owner().and_then(|owner| match &*owner.kind {
            "TrainJob" => Some("its TrainJob"),
            "RayJob" => Some("its RayJob"),
            "RayService" => Some("its RayService"),
            _ => None,
        });
        let manager = managed_by.filter(|name| !name.is_empty() && *name != own).or(by_kueue).or(by_parent);
        Workload { survives: Some(survives), manager: manager.map(|name| rules::clipped(name).into()), ..self }
    }

    /// What it promises. Failing that, the time after which Kubernetes stops the owner, or every one of its roles.
    pub fn max_runtime(&self) -> Option<Millis> {
        let in_turn = self.roles.iter().any(|role| role.start != Start::AtOnce);
        let join = |all: Millis, role: &Role| {
            Some(if in_turn { all.saturating_add(role.deadline?) } else { all.max(role.deadline?) })
        };
        let of_roles = self.roles.iter().filter(|role| role.count() > 0).try_fold(0, join).filter(|&all| all > 0);
        let stated = self.all_rules().filter_map(|rules| rules.max_runtime).max();
        stated.or(self.deadline.into_iter().chain(of_roles).min())
    }

    /// Puts the roles without GPUs first, and out of the gang's segments.
    fn set_helpers_aside(&mut self) {
        let computes = |role: &Role| role.template.shape.requests.accelerators() > 0;
        if !self.rules.segments.is_empty() && !self.minimum_in_roles && self.roles.iter().any(computes) {
            self.roles.sort_by_key(computes);
            self.helpers = self.roles.iter().filter(|role| !computes(role)).count();
        }
    }

    /// `what` is its owner's word for them.
    fn refuse_repeated_roles(&mut self, what: &str) {
        let mut names: Vec<_> = self.roles.iter().map(|role| role.name.to_lowercase()).collect();
        names.sort();
        let repeated = names.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| rules::clipped(&pair[0]));
        let mistake = repeated.map(|name| malformed("", format!("Two of its {what} are called `{name}`")));
        self.rules.refuse(mistake);
    }

    /// Done before any member is made, so that an absurd size costs nothing.
    pub fn refuse_if_too_large(&mut self) {
        if self.size() > MAX_MEMBERS {
            let problem = format!("It has {} pods, and a gang may have {MAX_MEMBERS}", self.size());
            (self.rules.obstacle, self.roles) = (Some(malformed("", problem)), Vec::new());
        } else if let Some(reason) = limits::too_heavy(self.roles.iter().map(Role::total_weight).sum()) {
            (self.rules.obstacle, self.roles) = (Some(reason), Vec::new());
        }
    }
}

impl Role {
    /// `None` if its pods are for another scheduler.
    pub fn new(name: &str, size: u32, pod: &PodTemplate, reader: &mut Reader) -> Option<Role> {
        if !reader.scope.serves(&pod.metadata, &pod.spec) {
            return None;
        }
        let role = Role::of(name.into(), size as usize, Role::template(pod, reader), owned_rules(&pod.metadata));
        Some(Role { weight: limits::weight(pod), ..role })
    }

    fn template(pod: &PodTemplate, reader: &mut Reader) -> Template {
        let mut template = Template::new(&pod.metadata, &pod.spec, &PodStatus::default(), reader);
        if let Some(node) = non_empty(&pod.spec.node_name) {
            let mut shape = Shape::clone(&template.shape);
            shape.filter.all.push(Requirement { subject: Subject::NodeName, test: Test::In(vec![node]) });
            template.shape = reader.shapes.value(shape);
        }
        template
    }

    pub fn of(name: Name, size: usize, template: Template, rules: Stated) -> Role {
        let progress = Progress::Indexed { done: Vec::new() };
        Role {
            name,
            copies: 1,
            size,
            deadline: template.deadline,
            template,
            rules,
            copy_rules: Stated::default(),
            start: Start::AtOnce,
            progress,
            is_led: false,
            first_index: 0,
            variants: Vec::new(),
            has_own_volumes: false,
            least_copies: None,
            weight: 0,
        }
    }

    /// `index` counts through all its copies.
    pub fn template_at(&self, index: usize) -> &Template {
        self.variant_at(index).checked_sub(1).map_or(&self.template, |at| &self.variants[at].1)
    }

    /// 0 for `template`, and from 1 for `variants`.
    pub fn variant_at(&self, index: usize) -> usize {
        self.variants.partition_point(|(from, _)| *from <= index)
    }

    pub fn start_at(&self, index: usize) -> Start {
        let follows = self.is_led && self.start == Start::AtOnce && !index.is_multiple_of(self.size);
        if follows { Start::AfterReady } else { self.start }
    }

    fn total_weight(&self) -> usize {
        self.count().saturating_mul(self.weight)
    }

    pub fn count(&self) -> usize {
        self.copies.saturating_mul(self.size)
    }
}

/// The rules on an owner or one of its templates, where the keys that make a gang of bare pods have no meaning.
pub(crate) fn owned_rules(meta: &Meta) -> Stated {
    let mut stated = Stated::read(meta);
    let key = [rules::GANG, rules::GANG_SIZE, rules::ROLE, rules::RANK].into_iter().find(|key| meta.tag(key).is_some());
    let mistake = key.map(|key| {
        malformed(key, format!("{key} is for bare pods; these pods form a gang through their owner, so leave it out"))
    });
    stated.refuse(mistake);
    stated
}

pub(crate) fn has_ended(conditions: &[Condition]) -> bool {
    const ENDS: [&str; 6] = ["Complete", "Completed", "Succeeded", "SuccessCriteriaMet", "Failed", "FailureTarget"];
    conditions.iter().any(|condition| condition.is_true() && ENDS.contains(&condition.r#type.as_str()))
}
