//! How the dashboard and the metrics see the scheduler's state: each asks for a copy, so an idle scheduler does nothing.

use std::time::Duration;

use closeranks_engine::{GangId, Millis, Name, World};
use tokio::sync::{mpsc, oneshot};

/// A scheduler that is busy for longer gives no answer.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Look {
    pub world: World,
    /// The default one, unless that is invalid.
    pub topology: Option<Name>,
    /// The oldest first.
    pub recent: Vec<Happening>,
    pub now: Millis,
    /// Its placements are only what would have been.
    pub is_shadow: bool,
}

/// A repair, a lost member, an eviction or a move.
#[derive(Clone, Debug)]
pub struct Happening {
    pub at: Millis,
    pub gang: GangId,
    /// The reason of its event, such as `Repaired`.
    pub what: &'static str,
    pub note: String,
}

/// An asker that is dropped gets `None`.
pub(crate) type Askers = mpsc::Receiver<oneshot::Sender<Look>>;

#[derive(Clone)]
pub struct Onlooker(mpsc::Sender<oneshot::Sender<Look>>);

impl Onlooker {
    pub(crate) fn new() -> (Onlooker, Askers) {
        let (sender, askers) = mpsc::channel(4);
        (Onlooker(sender), askers)
    }

    /// `None` on a standby, and while the scheduler is out of step.
    pub async fn look(&self) -> Option<Look> {
        let (asker, answer) = oneshot::channel();
        let exchange = async { self.0.send(asker).await.ok().zip(answer.await.ok()) };
        tokio::time::timeout(PATIENCE, exchange).await.ok()?.map(|((), look)| look)
    }
}
