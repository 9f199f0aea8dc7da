//! Kubeflow's jobs, which have one role for each of their replica specs.

use closeranks_engine::Survival;
use closeranks_engine::text::nearest;

use super::stamp::label;
use super::{Handle, Role, Start, Workload, has_ended};
use crate::api::{self, LauncherPolicy};
use crate::kind::{Kind, Names};
use crate::reader::Reader;
use crate::rules::{Dialect, clipped, malformed};

pub(crate) const JOB_NAME: &str = "training.kubeflow.org/job-name";
pub(crate) const JOB_ROLE: &str = "training.kubeflow.org/job-role";
pub(crate) const REPLICA_TYPE: &str = "training.kubeflow.org/replica-type";
pub(crate) const REPLICA_INDEX: &str = "training.kubeflow.org/replica-index";
pub(crate) const OPERATOR: &str = "training.kubeflow.org/operator-name";
pub(crate) const MPI_OPERATOR: &str = "mpi-operator";
const V1: &str = "kubeflow.org/v1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Framework {
    PyTorch,
    Mpi,
    TensorFlow,
    Jax,
    XgBoost,
    Paddle,
    MxNet,
}

impl Framework {
    pub(crate) const ALL: [Self; 7] =
        [Self::PyTorch, Self::Mpi, Self::TensorFlow, Self::Jax, Self::XgBoost, Self::Paddle, Self::MxNet];

    pub(crate) fn names(self) -> Names {
        match self {
            Self::PyTorch => Names::namespaced(&[V1], "PyTorchJob", "pytorchjobs"),
            Self::Mpi => Names::namespaced(&["kubeflow.org/v2beta1", V1], "MPIJob", "mpijobs"),
            Self::TensorFlow => Names::namespaced(&[V1], "TFJob", "tfjobs"),
            Self::Jax => Names::namespaced(&[V1], "JAXJob", "jaxjobs"),
            Self::XgBoost => Names::namespaced(&[V1], "XGBoostJob", "xgboostjobs"),
            Self::Paddle => Names::namespaced(&[V1], "PaddleJob", "paddlejobs"),
            Self::MxNet => Names::namespaced(&[V1], "MXJob", "mxjobs"),
        }
    }

    /// What comes before `ReplicaSpecs` in its spec.
    pub(crate) fn prefix(self) -> &'static str {
        match self {
            Self::PyTorch => "pytorch",
            Self::Mpi => "mpi",
            Self::TensorFlow => "tf",
            Self::Jax => "jax",
            Self::XgBoost => "xgb",
            Self::Paddle => "paddle",
            Self::MxNet => "mx",
        }
    }

    /// In rank order, and how many at the start have no rank among those that train.
    fn roles(self) -> (&'static [&'static str], usize) {
        match self {
            Self::PyTorch | Self::XgBoost | Self::Paddle => (&["Master", "Worker"], 0),
            Self::Mpi => (&["Launcher", "Worker"], 1),
            Self::TensorFlow => (&["PS", "Evaluator", "Chief", "Master", "Worker"], 2),
            Self::Jax => (&["Worker"], 0),
            Self::MxNet => (&["Scheduler", "Server", "TunerTracker", "TunerServer", "Tuner", "Worker"], 5),
        }
    }
}

pub(super) fn job(framework: Framework, job: &mut api::KubeflowJob, reader: &mut Reader) -> Option<Workload> {
    let api::KubeflowJob { api_version, metadata: meta, spec, status } = job;
    let (kind, (known, helpers)) = (Kind::Kubeflow(framework), framework.roles());
    let position = |name: &str| known.iter().position(|role| role.eq_ignore_ascii_case(name));
    let is_mpi_operator = framework == Framework::Mpi && api_version != V1;
    let operator = if is_mpi_operator { MPI_OPERATOR.into() } else { kind.name().to_lowercase() + "-controller" };
    let mut roles = Vec::new();
    for (name, replicas) in &mut spec.replica_specs {
        let (lower, role_label) = (name.to_lowercase(), if is_mpi_operator { JOB_ROLE } else { REPLICA_TYPE });
        label(&mut replicas.template, &[(JOB_NAME, &meta.name), (OPERATOR, &operator), (role_label, &lower)]);
        let unstated = u32::from(!(framework == Framework::Mpi && lower == "worker"));
        let Some(mut role) = Role::new(name, replicas.replicas.unwrap_or(unstated), &replicas.template, reader) else {
            continue;
        };
        if lower == "launcher" && spec.launcher_creation_policy == LauncherPolicy::WaitForWorkersReady {
            role.start = Start::AfterReady;
        }
        role.first_index = u32::from(lower == "worker" && spec.run_launcher_as_worker);
        roles.push(role);
    }
    roles.sort_by_key(|role| position(&role.name).unwrap_or(usize::MAX));
    if roles.is_empty() {
        return None;
    }

    let mut workload = Workload::new(meta, spec.run_policy.suspend, has_ended(&status.conditions), roles);
    let mistake = spec.replica_specs.keys().find(|name| position(name).is_none()).map(|name| {
        let hint = nearest(name, known.iter().copied()).map_or(String::new(), |it| format!("; did you mean `{it}`?"));
        let all = match known {
            ["Master" | "Launcher", _] => format!("a {} and Workers", known[0]),
            _ => format!("the roles {}", known.join(", ")),
        };
        malformed(name, format!("A {} has only {all}, not `{}`{hint}", kind.name(), clipped(name)))
    });
    workload.rules.refuse(mistake);
    if !workload.rules.segments.is_empty() && !spec.run_launcher_as_worker {
        workload.helpers = workload.roles.iter().filter(|it| position(&it.name).is_some_and(|at| at < helpers)).count();
    }
    let own_minimum = (spec.run_policy.scheduling_policy.min_available.map(|least| (least, "minAvailable")))
        .or(spec.elastic_policy.min_replicas.map(|least| (least, "minReplicas")));
    if let Some((least, key)) = own_minimum.filter(|_| workload.rules.minimum.is_none()) {
        workload.rules.minimum = Some((in_whole_segments(&workload, least.max(1) as usize), key));
    }
    let version = if is_mpi_operator { kind.api_version() } else { V1 };
    workload.source = Some(Handle { version, ..Handle::of(reader.key(kind, meta), meta) });
    let own = if is_mpi_operator { "kubeflow.org/mpi-operator" } else { "kubeflow.org/training-operator" };
    let workload = workload.surviving(Survival::Whole, meta, spec.run_policy.managed_by.as_deref(), own);
    Some(workload.with_deadline(spec.run_policy.active_deadline_seconds))
}

/// KAI makes every segment mandatory that the minimum reaches into.
fn in_whole_segments(workload: &Workload, least: usize) -> usize {
    let Some(workers) = workload.roles.last().filter(|role| role.rules.dialect == Dialect::Kai) else { return least };
    let others = workload.size() - workers.count();
    match workers.rules.segments.first() {
        Some(segment) if (others..=workload.size()).contains(&least) => {
            others + (least - others).next_multiple_of(segment.size).min(workers.count())
        }
        _ => least,
    }
}
