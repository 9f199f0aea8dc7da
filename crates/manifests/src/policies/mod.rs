//! Other schedulers' queues and topologies.

pub(crate) mod claim;
pub(crate) mod cohorts;
pub(crate) mod hypernodes;
pub(crate) mod kai;
pub(crate) mod kueue;
pub(crate) mod volcano;

use closeranks_engine::{Amounts, Name, Queue};
use serde::Deserialize;

pub use self::claim::{Selection, Unclaimed, release};
use crate::api::{KaiTopologySpec, Meta, Quantities};
use crate::kind::Names;
use crate::reader::{Reader, Source};
use crate::topologies::Declared;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum PolicyKind {
    KaiQueue,
    ClusterQueue,
    Cohort,
    LocalQueue,
    ResourceFlavor,
    KueueTopology,
    WorkloadPriorityClass,
    VolcanoQueue,
    HyperNode,
}

impl PolicyKind {
    pub(crate) const ALL: [Self; 9] = [
        Self::KaiQueue,
        Self::ClusterQueue,
        Self::Cohort,
        Self::LocalQueue,
        Self::ResourceFlavor,
        Self::KueueTopology,
        Self::WorkloadPriorityClass,
        Self::VolcanoQueue,
        Self::HyperNode,
    ];

    pub(crate) fn names(self) -> Names {
        const KUEUE: &[&str] = &["kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1", "kueue.x-k8s.io/v1alpha1"];
        match self {
            Self::KaiQueue => Names::global(&["scheduling.run.ai/v2"], "Queue", "queues"),
            Self::ClusterQueue => Names::global(KUEUE, "ClusterQueue", "clusterqueues"),
            Self::Cohort => Names::global(KUEUE, "Cohort", "cohorts"),
            Self::LocalQueue => Names::namespaced(KUEUE, "LocalQueue", "localqueues"),
            Self::ResourceFlavor => Names::global(KUEUE, "ResourceFlavor", "resourceflavors"),
            Self::KueueTopology => Names::global(KUEUE, "Topology", "topologies"),
            Self::WorkloadPriorityClass => Names::global(KUEUE, "WorkloadPriorityClass", "workloadpriorityclasses"),
            Self::VolcanoQueue => Names::global(&["scheduling.volcano.sh/v1beta1"], "Queue", "queues"),
            Self::HyperNode => Names::global(&["topology.volcano.sh/v1alpha1"], "HyperNode", "hypernodes"),
        }
    }
}

/// What one such object contributes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Record {
    KaiQueue(kai::Queue),
    /// A ClusterQueue or a Cohort.
    Pool(kueue::Pool),
    LocalQueue(kueue::LocalQueue),
    Flavor(kueue::Flavor),
    Topology(Declared),
    Class(i32),
    VolcanoQueue(volcano::Queue),
    HyperNode(hypernodes::HyperNode),
    /// Completes the sentence "it is invalid: …".
    Broken(String),
}

/// A field that has no effect, or not all of its effect.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Remark {
    /// Under `spec`.
    pub field: &'static str,
    pub text: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object<Spec: Default, Status: Default = Unread> {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
struct Unread {}

impl Record {
    pub fn read<S: Source>(kind: PolicyKind, source: &mut S, reader: &mut Reader) -> Result<(Record, Meta), S::Error> {
        fn of<Spec: Default + serde::de::DeserializeOwned, S: Source>(
            source: &mut S,
            translate: impl FnOnce(Spec) -> Result<Record, String>,
        ) -> Result<(Record, Meta), S::Error> {
            let Object { metadata, spec, status: Unread {} } = source.parse()?;
            Ok((translate(spec).unwrap_or_else(Record::Broken), metadata))
        }
        match kind {
            PolicyKind::KaiQueue => of(source, |spec| kai::Queue::new(spec).map(Record::KaiQueue)),
            PolicyKind::ClusterQueue | PolicyKind::Cohort => {
                of(source, |spec| kueue::Pool::new(spec).map(Record::Pool))
            }
            PolicyKind::LocalQueue => of(source, |spec| Ok(Record::LocalQueue(spec))),
            PolicyKind::ResourceFlavor => of(source, |spec| kueue::Flavor::new(spec, reader).map(Record::Flavor)),
            PolicyKind::KueueTopology => of(source, |spec: KaiTopologySpec| Ok(Record::Topology(Declared::kai(&spec)))),
            PolicyKind::HyperNode => of(source, |spec| hypernodes::HyperNode::new(spec).map(Record::HyperNode)),
            PolicyKind::WorkloadPriorityClass => {
                let class: crate::api::PriorityClass = source.parse()?;
                Ok((Record::Class(class.value), class.metadata))
            }
            PolicyKind::VolcanoQueue => {
                let Object { metadata, spec, status } = source.parse()?;
                Ok((Record::VolcanoQueue(volcano::Queue::new(spec, &status)), metadata))
            }
        }
    }

    /// For an object of a live cluster that cannot be read.
    pub fn broken(kind: PolicyKind, why: &str) -> Record {
        match kind {
            PolicyKind::KueueTopology => Record::Topology(Declared::broken(why)),
            _ => Record::Broken(format!("it cannot be read: {why}")),
        }
    }

    pub fn remarks(&self) -> &[Remark] {
        match self {
            Record::KaiQueue(queue) => &queue.remarks,
            Record::Pool(pool) => &pool.remarks,
            Record::VolcanoQueue(queue) => &queue.remarks,
            _ => &[],
        }
    }
}

/// The queue that stands for a record which could not be read.
pub(crate) fn faulty(why: &str) -> Queue {
    Queue { fault: Some(why.to_owned()), ..Queue::default() }
}

fn amounts(quantities: &Quantities) -> Amounts {
    quantities
        .iter()
        .map(|(resource, &quantity)| (Name::from(resource.as_str()), quantity.amount_of(resource)))
        .collect()
}

/// Other schedulers let the limit win, where closeranks' own queues would be invalid.
fn within_limit(mut queue: Queue) -> Queue {
    for (resource, quota) in &mut queue.quota {
        *quota = queue.limit.get(resource).map_or(*quota, |&limit| limit.min(*quota));
    }
    queue
}
