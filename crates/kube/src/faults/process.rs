//! One scheduler, from its start to its end.

use std::time::Duration;

use closeranks_manifests::{Detection, Scope};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::Instant;

use super::network::{Message, connect};
use super::scenario::Millis;
use crate::metrics::Metrics;
use crate::{Dashboard, Election, Onlooker, Settings};

pub const FINISH_WITHIN: Millis = 10_000;
/// A busy watch lets changes gather. The end of a batch and the model's own steps take a millisecond each.
const READING: Millis = crate::watch::GATHER.as_millis() as Millis + 3;
/// Paused time stands still while a task has work, so one that always has would hang the test.
const MOST_POLLS_AT_ONCE: u32 = 2000;

pub struct Process {
    task: JoinHandle<()>,
    stop: Option<oneshot::Sender<()>>,
    pub started: Millis,
    pub is_alive: bool,
    /// Until when, and whether only from the Lease.
    pub isolation: (Millis, bool),
    /// When it was shown the pods, and up to which version.
    pub shown: Vec<(Millis, u64)>,
    /// When the last of its writes lands.
    pub echoes_until: Millis,
}

struct Obituary(usize, mpsc::UnboundedSender<Message>);

impl Drop for Obituary {
    fn drop(&mut self) {
        let _ = self.1.send(Message::Exited { process: self.0, has_panicked: std::thread::panicking() });
    }
}

impl Process {
    pub fn start(id: usize, started: Millis, has_lease: bool, server: &mpsc::UnboundedSender<Message>) -> Process {
        let (api, (stop, stopped)) = (connect(id, server.clone()), oneshot::channel());
        let obituary = Obituary(id, server.clone());
        let task = spawn_local(async move {
            let (_obituary, settings, metrics, (_onlooker, askers)) =
                (obituary, settings(has_lease), Metrics::default(), Onlooker::new());
            let stopped = Box::pin(async { drop(stopped.await) });
            let mut serving = Box::pin(crate::serve(api, &settings, &metrics, askers, stopped));
            let mut polls = (Instant::now(), 0);
            let outcome = std::future::poll_fn(|context| {
                polls = if polls.0 == Instant::now() { (polls.0, polls.1 + 1) } else { (Instant::now(), 0) };
                assert!(polls.1 < MOST_POLLS_AT_ONCE, "the scheduler spins");
                serving.as_mut().poll(context)
            });
            let outcome = outcome.await;
            tracing::info!("MODEL process {id} exits: {outcome:?}");
        });
        Process {
            task,
            stop: Some(stop),
            started,
            is_alive: true,
            isolation: (0, false),
            shown: Vec::new(),
            echoes_until: 0,
        }
    }

    /// The tasks that it has detached run to their ends, but nothing that they send is taken.
    pub fn kill(&mut self) {
        self.task.abort();
        self.is_alive = false;
    }

    pub fn terminate(&mut self) {
        self.stop.take().map(|stop| stop.send(()));
    }

    /// The version of the pods that it had had time to read before this moment.
    pub fn knew(&self, at: Millis) -> u64 {
        self.shown.iter().rfind(|(when, _)| when + READING < at).map_or(0, |(_, version)| *version)
    }
}

/// Patience is short, since the time that passes is most of what a seed costs.
fn settings(has_lease: bool) -> Settings {
    Settings {
        kubeconfig: None,
        scope: Scope::cluster(vec!["closeranks".into()]),
        listen: None,
        dashboard: Dashboard::Off,
        is_shadow: false,
        election: has_lease.then(|| Election { lease_name: "closeranks".into(), namespace: None }),
        concurrent_binds: 2,
        finish_within: Duration::from_millis(FINISH_WITHIN),
        sharing: closeranks_engine::Settings {
            reserve_after: Some(15_000),
            stop_within: 60_000,
            hold_within: 60_000,
            repair_within: 20_000,
            ..closeranks_engine::Settings::default()
        },
        stuck_after: 20_000,
        detection: Detection { unready_grace: 5000, flap_backoff: 5000, ..Detection::default() },
        disown: true,
    }
}
