//! One round after another.

use std::collections::BTreeSet;

use closeranks_engine::Millis;

use crate::read::{Site, Snapshot};
use crate::{Action, Error, Job, JobState, Mode, Options, Order, Stage, act, decide, spares};

/// How often the settings, the topology and the arrays' throttles are read again.
const REREAD: Millis = 60_000;
/// How often it plans though nothing has changed, since time limits and waits run out.
const REPLAN: Millis = 5000;
/// Reasons change with every job that starts, so each round brings only so many up to date.
const TOLD_AT_ONCE: usize = 16;

pub struct Placer {
    options: Options,
    site: (Site, Millis),
    /// The last that was planned for, and when.
    seen: (Snapshot, Millis),
    rounds: usize,
}

impl Placer {
    /// Fails if Slurm cannot be read, or the options do not fit it.
    pub fn new(options: Options, now: Millis) -> Result<Placer, Error> {
        let site = Site::read(&options)?;
        crate::Picture::of(&site, &Snapshot::default(), &options, now)?;
        Ok(Placer { options, site: (site, now), seen: (Snapshot::default(), 0), rounds: 0 })
    }

    pub fn site(&self) -> &Site {
        &self.site.0
    }

    /// Returns whether it has done something that the next round should follow up at once.
    pub fn round(&mut self, clock: impl Fn() -> Millis) -> Result<bool, Error> {
        if clock() - self.site.1 > REREAD {
            self.site = (Site::read(&self.options)?, clock());
            self.seen.0.throttles.clear();
        }
        let (site, snapshot) = (&self.site.0, Snapshot::take(&self.site.0, &self.seen.0.throttles)?);
        let now = clock();
        if snapshot == self.seen.0 && now - self.seen.1 < REPLAN {
            return Ok(false);
        }
        let decision = decide(site, &snapshot, &self.options, Mode::Steer, now)?;
        if let Err(error) = spares::reserve(site, &snapshot.reservations, &decision.spares, now) {
            tracing::warn!("cannot keep the spares: {error}");
        }
        self.rounds += 1;
        let orders = pace(decision.orders, self.rounds);
        let done = act::carry_out(&orders, now)?;
        done.iter().for_each(|order| log(order));
        let is_busy = done.iter().any(|order| matches!(order.action, Action::Park | Action::Start));
        self.seen = (snapshot, now);
        Ok(is_busy)
    }
}

/// Leaves out all but a few of the orders that only reword a reason, and takes turns among those.
fn pace(orders: Vec<Order>, round: usize) -> Vec<Order> {
    let rewords = |order: &Order| order.action == Action::Tell && order.note.stage == Stage::Waiting;
    let texts =
        Vec::from_iter(BTreeSet::from_iter(orders.iter().filter(|it| rewords(it)).map(|it| it.note.to_string())));
    let turn = texts.iter().cycle().skip(round * TOLD_AT_ONCE % texts.len().max(1));
    let chosen = BTreeSet::from_iter(turn.take(TOLD_AT_ONCE));
    orders.into_iter().filter(|order| !rewords(order) || chosen.contains(&order.note.to_string())).collect()
}

fn log(Order { job, action, note }: &Order) {
    match (action, note.stage) {
        (_, Stage::Astray | Stage::Resting) => tracing::warn!("job {}: {}", job.id, note.text.escape_debug()),
        (Action::Start | Action::Requeue | Action::HandBack, _) => tracing::info!("job {}: {}", job.id, note.text),
        _ => tracing::debug!("job {}: {action:?}: {:?}", job.id, note.text),
    }
}

/// Gives Slurm every job that waits for closeranks, and ends the reservation of spares. Returns how many jobs it has
/// given, how many it could not, and how many run with a node list of its own making.
pub fn hand_back(site: &Site, now: Millis) -> Result<[usize; 3], Error> {
    let snapshot = Snapshot::take(site, &Default::default())?;
    spares::reserve(site, &snapshot.reservations, &BTreeSet::new(), now)?;
    let orders = decide::hand_back(site, &snapshot);
    let done = act::carry_out(&orders, now)?.len();
    let is_pinned = |job: &&Job| {
        let note = job.note().filter(|note| note.partition == site.partition);
        job.state == JobState::Running && note.is_some_and(|note| !matches!(note.stage, Stage::Leaving | Stage::Left))
    };
    Ok([done, orders.len() - done, snapshot.jobs.iter().filter(is_pinned).count()])
}
