//! What one owner object declares.

use std::sync::Arc;

use closeranks_engine::GangId;

use super::kept::Kept;
use super::replicas::{self, Replicas};
use super::{Handle, Workload, job, job_set, kubeflow, leader_worker, parents, ray, site};
use crate::api::{self, Meta};
use crate::kind::{Key, Kind};
use crate::reader::{Reader, Source};
use crate::rules::malformed;
use crate::scope::Scope;

#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    /// The gang that it states by itself; the first, if it states several alike.
    pub workload: Option<Workload>,
    pub part: Part,
}

#[derive(Clone, Debug)]
pub(crate) enum Part {
    /// `workload` is all there is to it.
    Alone,
    /// Its gangs depend on other objects, or on the pods that exist.
    Kept(Arc<Kept>),
    Replicas(Arc<Replicas>),
}

impl Declaration {
    pub fn read<S: Source>(kind: Kind, source: &mut S, reader: &mut Reader) -> Result<(Self, Meta), S::Error> {
        if matches!(kind, Kind::Deployment | Kind::StatefulSet) {
            return Ok(replicas::read(kind, source.parse()?, reader));
        }
        let (workload, meta) = translate(kind, source, reader)?;
        let key = reader.key(kind, &meta);
        let parent = parents::parent_of(&key, &meta);
        let is_kept = match (kind, &workload) {
            _ if kind.is_parent() || kind.is_runtime() => true,
            (Kind::Job, Some(workload)) => parent.is_some() && !workload.ended,
            (Kind::LeaderWorkerSet, Some(_)) => true,
            (_, Some(_)) => parent.is_some(),
            (_, None) => kind.may_be_handed_over() && reader.scope != Scope::Files,
        };
        let part = match is_kept {
            true => Part::Kept(Arc::new(Kept::new(source.parse()?, &meta, parent, &reader.scope))),
            false => Part::Alone,
        };
        Ok((Declaration { workload, part }, meta))
    }

    /// For an object of a live cluster that cannot be read.
    pub fn broken(key: &Key, meta: &Meta, why: &str) -> Self {
        let workload = Workload::refused(meta, malformed("", format!("{key} cannot be read: {why}")));
        let workload = Workload { source: Some(Handle::of(key.clone(), meta)), ..workload };
        Declaration { workload: Some(workload).filter(|_| key.kind.is_workload()), part: Part::Alone }
    }

    /// The gangs that it may become in files, and how many pods they have in all, as far as it alone tells.
    pub fn gangs(&self, key: &Key) -> (Vec<GangId>, usize) {
        let size = self.workload.as_ref().map_or(0, Workload::size);
        match &self.part {
            Part::Replicas(replicas) if self.workload.is_none() => replicas.gangs(key),
            Part::Kept(_) if key.kind.is_runtime() => (Vec::new(), 0),
            Part::Kept(kept) if key.kind == Kind::LeaderWorkerSet => {
                let groups = leader_worker::replicas(kept).min(leader_worker::MOST_GROUPS);
                ((0..groups).map(|at| leader_worker::gang(key, at)).collect(), size.saturating_mul(groups as usize))
            }
            Part::Kept(kept) if key.kind.is_parent() => (vec![key.gang()], parents::stated_size(key, kept)),
            Part::Kept(kept) => (vec![kept.gang(key)], size),
            _ => (self.workload.iter().map(|_| key.gang()).collect(), size),
        }
    }
}

/// The gang that an object states by itself.
pub(super) fn translate<S: Source>(
    kind: Kind,
    source: &mut S,
    reader: &mut Reader,
) -> Result<(Option<Workload>, Meta), S::Error> {
    let (workload, meta) = match kind {
        Kind::Job => {
            let mut object: api::Job = source.parse()?;
            (job(&mut object, reader), object.metadata)
        }
        Kind::JobSet => {
            let mut set: api::JobSet = source.parse()?;
            (job_set(&mut set, reader), set.metadata)
        }
        Kind::LeaderWorkerSet => {
            let mut set: leader_worker::LeaderWorkerSet = source.parse()?;
            (leader_worker::group(&mut set, 0, reader), set.metadata)
        }
        Kind::RayCluster => {
            let mut cluster: ray::RayCluster = source.parse()?;
            (ray::cluster(&mut cluster, reader), cluster.metadata)
        }
        Kind::Kubeflow(framework) => {
            let mut object: api::KubeflowJob = source.parse()?;
            (kubeflow::job(framework, &mut object, reader), object.metadata)
        }
        Kind::Site(site) => {
            let meta = source.parse::<api::Bare>()?.metadata;
            (site::workload(site, &source.parse()?, &meta, reader), meta)
        }
        _ => (None, parents::check(source)?),
    };
    let with_source = |mut workload: Workload| {
        workload.source.get_or_insert_with(|| Handle::of(reader.key(kind, &meta), &meta));
        workload
    };
    Ok((workload.map(with_source), meta))
}
