//! When waiting gangs should start. A forecast can take far longer than a view, so it runs on a thread of its own.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::time::{Duration, Instant};

use closeranks_engine::{GangId, Millis, World};

/// A forecast that takes longer shows in a later view.
const PATIENCE: Duration = Duration::from_millis(150);
/// The next begins no sooner than this many times as long after one began as that took.
const REST: u32 = 8;

/// The starts, and when they are due to be worked out again.
type Forecast = (BTreeMap<GangId, Millis>, Instant);

#[derive(Default)]
pub struct Starts {
    latest: Option<Forecast>,
    coming: Option<Receiver<Forecast>>,
}

impl Starts {
    pub fn update(&mut self, world: &World) {
        self.collect();
        let is_due = self.coming.is_none() && self.latest.as_ref().is_none_or(|(_, due)| *due <= Instant::now());
        if is_due && world.gangs().any(|gang| !gang.has_bound() && gang.has_pending()) {
            let (world, began, (sender, coming)) = (world.clone(), Instant::now(), channel());
            std::thread::spawn(move || sender.send((world.forecast(), began + REST * began.elapsed())));
            match coming.recv_timeout(PATIENCE) {
                Ok(forecast) => self.latest = Some(forecast),
                Err(_) => self.coming = Some(coming),
            }
        }
    }

    fn collect(&mut self) {
        match self.coming.as_ref().map(Receiver::try_recv) {
            Some(Ok(forecast)) => (self.latest, self.coming) = (Some(forecast), None),
            Some(Err(TryRecvError::Disconnected)) => self.coming = None,
            Some(Err(TryRecvError::Empty)) | None => {}
        }
    }

    pub fn of(&self, id: &GangId) -> Option<Millis> {
        self.latest.as_ref()?.0.get(id).copied()
    }
}
