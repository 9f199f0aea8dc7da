//! The Kubernetes scheduler: watch, plan, check, bind and report.
//!
//! One task, the [`scheduler`], owns all state. Watches and writes run beside it and send it messages. It decides
//! nothing about nodes, and keeps nothing that a restart cannot rebuild from the cluster or has not [stored](storing) there.

mod api;
mod binding;
mod claiming;
mod clock;
mod context;
mod devices;
mod discovery;
mod drift;
mod events;
#[cfg(test)]
mod faults;
mod groups;
mod lease;
mod listing;
mod looking;
mod metrics;
mod preemption;
mod pulse;
mod release;
mod repairs;
mod reporting;
mod scheduler;
mod serving;
mod shadow;
mod sight;
pub mod snapshot;
mod standby;
mod stopping;
mod storing;
mod volumes;
mod watch;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use api::Api;
use lease::{Fence, Lease};
use looking::Askers;
pub use looking::{Happening, Look, Onlooker};
use metrics::Metrics;
use standby::Standby;
use watch::Watches;

#[derive(Clone, Debug)]
pub struct Settings {
    /// `None` is `$KUBECONFIG`, `~/.kube/config` or the pod's service account.
    pub kubeconfig: Option<PathBuf>,
    pub scope: closeranks_manifests::Scope,
    /// `None` is [`DEFAULT_LISTEN`], if it is free.
    pub listen: Option<SocketAddr>,
    pub dashboard: Dashboard,
    /// It plans and reports, and writes nothing, not even a lease.
    pub is_shadow: bool,
    /// `None` runs without a lease.
    pub election: Option<Election>,
    pub concurrent_binds: usize,
    /// How long a gang that never started whole may hold some of its nodes.
    pub finish_within: Duration,
    pub sharing: closeranks_engine::Settings,
    /// How long past its grace period a terminating pod is still expected to leave.
    pub stuck_after: closeranks_engine::Millis,
    pub detection: closeranks_manifests::Detection,
    /// Whether a Job may be made to let go of a pod that stays in Terminating on a failed node.
    pub disown: bool,
}

#[derive(Clone, Debug)]
pub struct Election {
    pub lease_name: String,
    /// `None` is the pod's own namespace, or the kubeconfig's.
    pub namespace: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum Dashboard {
    /// Beside the metrics if those are on loopback, and otherwise at [`DEFAULT_DASHBOARD`].
    Local,
    At(SocketAddr),
    Off,
}

pub const DEFAULT_LISTEN: &str = "127.0.0.1:9470";
pub const DEFAULT_DASHBOARD: &str = "127.0.0.1:9471";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach for a cluster: {0}")]
    Config(String),
    #[error("cannot listen on {address}: {source}")]
    Listen { address: SocketAddr, source: std::io::Error },
    #[error("cannot start: {0}")]
    Runtime(#[from] std::io::Error),
    #[error("lost the lease, so another instance may be scheduling")]
    LostLease,
}

/// Schedules until SIGINT or SIGTERM. `pages` gives the dashboard's routes, for the address that they are served on.
pub fn run(settings: &Settings, pages: impl FnOnce(Onlooker, SocketAddr) -> axum::Router) -> Result<(), Error> {
    // Planning happens on the calling thread and all I/O on the worker, so a long search never delays the lease.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let outcome = runtime.block_on(async {
        let (stop, api) = (std::pin::pin!(stop_signal()?), Api::connect(settings.kubeconfig.as_deref()).await?);
        let (metrics, (onlooker, askers)) = (Metrics::default(), Onlooker::new());
        serving::serve(settings, &metrics, onlooker, pages).await?;
        serve(api, settings, &metrics, askers, stop).await
    });
    runtime.shutdown_background();
    outcome
}

async fn serve(
    api: Api,
    settings: &Settings,
    metrics: &Metrics,
    mut askers: Askers,
    mut stop: impl Future<Output = ()> + Unpin,
) -> Result<(), Error> {
    let fresh = || Watches::new(api.clone(), settings.scope.clone());
    let Some(election) = settings.election.as_ref().filter(|_| !settings.is_shadow) else {
        let writer = if settings.is_shadow { api.clone().fenced_by(Fence::default()) } else { api.clone() };
        scheduler::run(writer, settings, fresh(), (metrics, &mut askers), stop).await;
        return Ok(());
    };

    let (mut lease, mut standby) = (Lease::new(api.clone(), election), None);
    if !lease.acquire_at_once().await {
        let standby = standby.insert(Standby::start(&api, &settings.scope));
        let is_warm = AtomicBool::new(false);
        tokio::select! {
            biased;
            () = &mut stop => return Ok(()),
            () = lease.acquire(metrics, || is_warm.load(Ordering::Relaxed)) => {}
            () = standby.keep_up(&mut askers, &is_warm) => {}
        }
    }
    let (resign, resigned) = tokio::sync::oneshot::channel();
    let (writer, handover) = (api.clone().fenced_by(lease.fence()), lease.handover);
    let mut keeper = tokio::spawn(lease.keep(resigned));
    let lead = async {
        let warm =
            if let Some(standby) = standby { standby.take_over(&api, &settings.scope, handover).await } else { None };
        scheduler::run(writer, settings, warm.unwrap_or_else(fresh), (metrics, &mut askers), stop).await
    };
    let settled = tokio::select! {
        biased;
        _ = &mut keeper => return Err(Error::LostLease),
        settled = lead => settled,
    };
    // With a bind or a suspension still in doubt, a successor must wait for the lease to run out.
    if settled.is_some_and(|handover| resign.send(handover).is_ok()) {
        let _ = keeper.await;
    }
    Ok(())
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
