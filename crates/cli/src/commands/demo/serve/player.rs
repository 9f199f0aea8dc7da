//! Holds a replay to the pace of the clock, and shows its world to whoever asks meanwhile.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use closeranks_engine::{Millis, World};
use closeranks_kube::Look;
use closeranks_sim::{Error, Policy, Scenario, TOPOLOGY, replay_watched};

use super::DAY;
use super::happenings::Happenings;

pub type Request = tokio::sync::oneshot::Sender<Look>;

/// A replay that has fallen further behind than this goes on from where it is, and does not race to catch up.
const MOST_LAG: Duration = Duration::from_secs(1);
/// One cycle may leave some gangs to the next.
const EXPLAINING_CYCLES: usize = 4;

pub struct Player {
    requests: Receiver<Request>,
    speed: u32,
    /// A time of the day, and when it was due.
    reached: (Millis, Instant),
    is_deserted: bool,
}

impl Player {
    pub fn new(requests: Receiver<Request>, speed: u32) -> Self {
        Player { requests, speed, reached: (0, Instant::now()), is_deserted: false }
    }

    /// Plays the day from `skip`, and then from its start, until no request can come any more.
    pub fn play(mut self, scenario: &Scenario, mut skip: Millis) -> Result<(), Error> {
        while !self.is_deserted {
            let happenings = RefCell::new(Happenings::default());
            self.reached = (std::mem::take(&mut skip), Instant::now());
            let mut watch = |world: &World, until: Millis| {
                self.linger(world, until.min(DAY), &happenings.borrow());
                if until >= DAY || self.is_deserted { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            };
            replay_watched(scenario, Policy::Closeranks, &mut |event| happenings.borrow_mut().hear(event), &mut watch)?;
        }
        Ok(())
    }

    /// Answers requests until the time `until` is due.
    fn linger(&mut self, world: &World, until: Millis, happenings: &Happenings) {
        let (from, since) = self.reached;
        if until <= from {
            return;
        }
        let due = Duration::from_millis(until.abs_diff(from)).checked_div(self.speed).map(|wait| since + wait);
        loop {
            let wait = due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
            match self.requests.recv_timeout(wait) {
                Ok(request) => {
                    let passed = (since.elapsed().as_secs_f64() * 1000.0 * f64::from(self.speed)) as Millis;
                    // Whoever asked may have gone.
                    let _ = request.send(look(world, from + passed.min(until - from - 1), happenings));
                }
                Err(error) => break self.is_deserted = error == RecvTimeoutError::Disconnected,
            }
        }
        self.reached = (until, due.filter(|due| due.elapsed() < MOST_LAG).unwrap_or_else(Instant::now));
    }
}

/// A replay spares itself the explaining of waits, so that is done on the copy.
fn look(world: &World, now: Millis, happenings: &Happenings) -> Look {
    let mut world = world.clone();
    world.set_time(now);
    world.reconsider_all();
    for _ in 0..EXPLAINING_CYCLES {
        if world.has_work() {
            world.plan();
        }
    }
    Look { world, topology: Some(TOPOLOGY.into()), recent: happenings.latest(), now, is_shadow: false }
}
