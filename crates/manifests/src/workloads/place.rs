//! Where a pod stands in its owner's gang, as each controller's labels tell it.

use std::borrow::Cow;

use super::{WORKER, job_set, kubeflow, leader_worker as lws, ray, replicas};
use crate::api::{Meta, PodTemplate};
use crate::kind::{Key, Kind};
use crate::workloads::{Framework, SiteKind};

const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";

pub(crate) struct Place<'a> {
    pub kind: Kind,
    /// The owner's name, and the gang's.
    owner: &'a str,
    pub gang: Cow<'a, str>,
    pub uid: Option<&'a str>,
    pub role: &'a str,
    pub copy: Option<u32>,
    pub index: Option<u32>,
    /// The size of the gang, if the pod knows it better than its owner.
    pub size: Option<u32>,
}

impl<'a> Place<'a> {
    pub fn under(kind: Kind, owner: &'a str, uid: Option<&'a str>, role: &'a str) -> Self {
        Place { kind, owner, gang: owner.into(), uid, role, copy: None, index: None, size: None }
    }

    /// `None` if no owner makes a gang of it, or only might.
    pub fn of(meta: &'a Meta) -> Option<Place<'a>> {
        let number = |key: &str| meta.tag(key).and_then(|text| text.parse::<u32>().ok());
        let owner = meta.owner();
        let kind = owner.and_then(|owner| Kind::find(&owner.api_version, &owner.kind));
        let by_label = |site: SiteKind| Some((site, meta.tag(site.description().pods.name_label.as_ref()?)?, None));
        let of_site = match (kind, owner) {
            (Some(Kind::Site(site)), Some(owner)) => Some((site, &*owner.name, Some(&*owner.uid))),
            _ => SiteKind::all().find_map(by_label),
        };
        if let Some((site, name, uid)) = of_site {
            let description = site.description();
            let role = match &description.pods.role_label {
                Some(label) => meta.tag(label),
                None => description.roles.first().and_then(|role| role.name.as_deref()),
            };
            let index = description.pods.index_label.as_deref().and_then(number);
            return Some(Place { index, ..Place::under(Kind::Site(site), name, uid, role.unwrap_or_default()) });
        }
        if let (Some(name), Some(group)) = (meta.tag(lws::NAME), number(lws::GROUP_INDEX)) {
            let index = number(lws::WORKER_INDEX);
            let (role, size) = if index == Some(0) { (lws::LEADER, number(lws::SIZE)) } else { (WORKER, None) };
            let gang = format!("{name}-{group}").into();
            return Some(Place { gang, index, size, ..Place::under(Kind::LeaderWorkerSet, name, None, role) });
        }

        let (owner, kind) = (owner?, kind?);
        let own = |role| Place::under(kind, &owner.name, Some(&owner.uid), role);
        let tag = |key: &str| meta.tag(key).unwrap_or_default();
        Some(match kind {
            Kind::Job if let Some(set) = meta.tag(job_set::NAME) => Place {
                copy: number(job_set::JOB_INDEX),
                index: number(COMPLETION_INDEX),
                ..Place::under(
                    Kind::JobSet,
                    set,
                    meta.tag("jobset.sigs.k8s.io/jobset-uid"),
                    tag(job_set::REPLICATED_JOB),
                )
            },
            Kind::Job if let Some(job) = launched(meta, &owner.name) => {
                Place::under(Kind::Kubeflow(Framework::Mpi), job, None, "launcher")
            }
            Kind::Job => Place { index: number(COMPLETION_INDEX), ..own(WORKER) },
            Kind::Kubeflow(_) => {
                let role = meta.tag(kubeflow::REPLICA_TYPE).unwrap_or(tag(kubeflow::JOB_ROLE));
                Place { index: number(kubeflow::REPLICA_INDEX), ..own(role) }
            }
            Kind::RayCluster if tag(ray::NODE_TYPE) == ray::HEAD => own(ray::HEAD),
            // The replicas of one host are interchangeable, and their indexes have gaps once some are scaled away.
            Kind::RayCluster => match number(ray::HOST_INDEX) {
                Some(host) => Place { copy: number(ray::REPLICA_INDEX), index: Some(host), ..own(tag(ray::GROUP)) },
                None => own(tag(ray::GROUP)),
            },
            _ => return None,
        })
    }

    /// The owner, if that object alone may not settle which gang the pod is in.
    pub fn family(&self, pod: &Key) -> Option<Key> {
        let may_vary = self.kind.may_be_handed_over() || matches!(self.kind, Kind::JobSet | Kind::LeaderWorkerSet);
        may_vary.then(|| Key { kind: self.kind, namespace: pod.namespace.clone(), name: self.owner.into() })
    }
}

/// Whether the pods of this template say that their gang is that of some owner further up.
pub(super) fn is_part_of_another(pod: &PodTemplate) -> bool {
    let mut labels =
        SiteKind::all().filter_map(|site| site.description().pods.name_label.as_deref()).chain([lws::NAME]);
    labels.any(|label| pod.metadata.tag(label).is_some())
}

/// The MPIJob whose launcher Job this is.
fn launched<'a>(pod: &'a Meta, job: &str) -> Option<&'a str> {
    let name = pod.tag(kubeflow::JOB_NAME).filter(|_| pod.tag(kubeflow::JOB_ROLE) == Some("launcher"))?;
    (pod.tag(kubeflow::OPERATOR) == Some(kubeflow::MPI_OPERATOR) || job.strip_suffix("-launcher") == Some(name))
        .then_some(name)
}

/// The StatefulSet or Deployment of a pod. A Deployment names each ReplicaSet after itself and its template's hash.
pub(crate) fn replicated_by(meta: &Meta, pod: &Key) -> Option<Key> {
    let owner = meta.owner().filter(|owner| owner.api_version.starts_with("apps/"))?;
    let (kind, name) = match &*owner.kind {
        "StatefulSet" if replicas::ordinal(&pod.name).is_some() => (Kind::StatefulSet, &*owner.name),
        "ReplicaSet" => {
            let hash = meta.labels.get("pod-template-hash")?;
            (Kind::Deployment, owner.name.strip_suffix(hash.as_str())?.strip_suffix('-')?)
        }
        _ => return None,
    };
    Some(Key { kind, namespace: pod.namespace.clone(), name: name.into() })
}
