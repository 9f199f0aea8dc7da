//! A real Kubernetes control plane on loopback, for tests and for trying closeranks.
//!
//! A [`Cluster`] runs etcd, kube-apiserver and kube-controller-manager. Its nodes are only objects, and a stand-in
//! plays their kubelets. [`Scheduler`] runs the closeranks binary against it, and a [`Proxy`] between the two makes
//! the faults that a real API server will not make on demand. Everything blocks, and everything stops when dropped.
//! [`slurm`] runs a real Slurm in the same way.
//!
//! This crate uses no other crate of the workspace, so that what it observes does not depend on the code under test.

mod api;
mod cluster;
mod control_plane;
mod credentials;
mod error;
mod follow;
mod kube_scheduler;
mod kubelet;
mod mirror;
pub mod objects;
mod pod;
mod process;
pub mod programs;
mod proxy;
mod scheduler;
pub mod slurm;
mod sync;

pub use api::{Api, ApiError};
pub use cluster::Cluster;
pub use error::Error;
pub use kube_scheduler::KubeScheduler;
pub use kubelet::Kubelet;
pub use mirror::{Change, Mirror, Overcommit};
pub use pod::{Phase, Pod};
pub use process::{Usage, free_port};
pub use proxy::{Action, Gate, Proxy, Request};
pub use scheduler::{Scheduler, SchedulerBuilder, install_crds};
pub use sync::{PATIENCE, wait_for, wait_for_some};
