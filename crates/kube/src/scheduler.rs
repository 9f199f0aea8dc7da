//! The one task that owns the state: it takes in changes and replies, runs cycles, and starts writes.

use std::time::Duration;

use closeranks_engine::text::counted;
use closeranks_engine::{Defragment, GangId, Name, Placement};
use closeranks_manifests::{Index, Kind};
use rustc_hash::FxHashSet;
use tokio::sync::mpsc::{self, Receiver, UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::api::Api;
use crate::binding::Binder;
use crate::claiming::Claimer;
use crate::context::{Context, Reply};
use crate::devices::Allocator;
use crate::drift::DriftTeller;
use crate::events::Events;
use crate::groups::Greeter;
use crate::lease::Handover;
use crate::looking::Askers;
use crate::metrics::Metrics;
use crate::preemption::Preemptor;
use crate::release::Releaser;
use crate::repairs::Repairs;
use crate::reporting::Reporter;
use crate::shadow::Shadow;
use crate::sight::Sight;
use crate::stopping::Stopper;
use crate::stopping::lost::Rescuer;
use crate::storing::{Records, Statuses};
use crate::volumes::Provisioner;
use crate::watch::{BACKLOG, Change, Watches};
use crate::{Look, Settings};

/// Every waiting gang is tried this often whatever has happened, which keeps the numbers in its reason current.
const RECONSIDER: Duration = Duration::from_secs(60);
/// While paused, it looks this often whether the lease has been renewed.
const PAUSED_POLL: Duration = Duration::from_millis(250);
/// How long gangs that are being bound get to finish when the process is asked to stop.
const STOPPING: Duration = Duration::from_secs(10);
/// How long the watch then gets to show their binds, which spares the next leader a costly question.
const LAST_BINDS: Duration = Duration::from_millis(250);

struct Scheduler {
    context: Context,
    binder: Binder,
    allocator: Allocator,
    provisioner: Provisioner,
    greeter: Greeter,
    claimer: Claimer,
    reporter: Reporter,
    releaser: Releaser,
    preemptor: Preemptor,
    stopper: Stopper,
    rescuer: Rescuer,
    repairs: Repairs,
    records: Records,
    statuses: Statuses,
    topology_statuses: Statuses,
    drift: DriftTeller,
    events: Events,
    sight: Sight,
    sharing: closeranks_engine::Settings,
    reconsider_at: Instant,
    shadow: Option<Shadow>,
}

/// Schedules until `stop`. Returns `None` unless the outcome of every bind and suspension that was sent is known.
pub(crate) async fn run(
    api: Api,
    settings: &Settings,
    mut watches: Watches,
    (metrics, askers): (&Metrics, &mut Askers),
    mut stop: impl Future<Output = ()> + Unpin,
) -> Option<Handover> {
    let (replies, mut answers) = mpsc::unbounded_channel();
    watches.start(Kind::watched());
    let mut scheduler = Scheduler::new(api, settings, metrics, replies);

    std::mem::take(&mut watches.backlog).into_iter().for_each(|change| scheduler.on_change(change));
    let changes = &mut watches.changes;
    let (mut was_ready, mut next_cycle, mut batches) = (false, Instant::now(), Vec::new());
    loop {
        let ready = scheduler.is_ready();
        if ready && !was_ready {
            let nodes = counted(scheduler.context.index.node_count() as u64, "node");
            let doing = if settings.is_shadow { "as a shadow, only planning for" } else { "scheduling" };
            tracing::info!("in step with {nodes}; {doing} pods that name {}", settings.scope.names().join(" or "));
            scheduler.binder.forgive();
        }
        was_ready = ready;
        metrics.pulse.beat();
        metrics.ready.set(ready.into());
        metrics.leader.set(scheduler.context.may_write().into());
        let wake_at = if ready { scheduler.work(&mut next_cycle) } else { Instant::now() + PAUSED_POLL };

        // Changes and replies are taken below whichever branch wins, so a fixed order starves neither.
        tokio::select! {
            biased;
            () = &mut stop => {
                return if scheduler.wind_down(&mut answers).await { Some(scheduler.hand_over(changes).await) } else { None };
            }
            Some(Err(error)) = watches.tasks.join_next() => panic!("a watch has died, so what is known would go stale: {error}"),
            Some(asker) = askers.recv() => drop(ready.then(|| asker.send(scheduler.look()).is_ok())),
            _ = changes.recv_many(&mut batches, BACKLOG) => {}
            Some(reply) = answers.recv() => scheduler.on_reply(reply),
            () = sleep_until(wake_at) => {}
        }
        batches.extend(std::iter::from_fn(|| changes.try_recv().ok()).take(BACKLOG));
        batches.drain(..).flatten().for_each(|change| scheduler.on_change(change));
        std::iter::from_fn(|| answers.try_recv().ok()).for_each(|reply| scheduler.on_reply(reply));
    }
}

impl Scheduler {
    fn new(api: Api, settings: &Settings, metrics: &Metrics, replies: UnboundedSender<Reply>) -> Self {
        let mut index = Index::new(settings.scope.clone());
        index.set_stuck_after(settings.stuck_after);
        index.set_detection(settings.detection.clone());
        Scheduler {
            context: Context::new(index, api, metrics.clone(), replies),
            binder: Binder::new(settings.concurrent_binds),
            allocator: Allocator::new(settings),
            provisioner: Provisioner::default(),
            greeter: Greeter::default(),
            claimer: Claimer::default(),
            reporter: Reporter::default(),
            releaser: Releaser::new(settings),
            events: Events::new(metrics.clone()),
            preemptor: Preemptor::default(),
            stopper: Stopper::new(),
            rescuer: Rescuer::new(settings.disown),
            repairs: Repairs::default(),
            records: Records::new(settings.scope.names()),
            statuses: Statuses::of(Kind::Queue),
            topology_statuses: Statuses::of(Kind::Topology),
            drift: DriftTeller::default(),
            sight: Sight::new(),
            sharing: if settings.is_shadow { Shadow::settings(settings.sharing) } else { settings.sharing },
            reconsider_at: Instant::now() + RECONSIDER,
            shadow: settings.is_shadow.then(Shadow::default),
        }
    }

    fn is_ready(&self) -> bool {
        self.sight.may_plan() && (self.shadow.is_some() || self.context.may_write())
    }

    fn look(&mut self) -> Look {
        let topology = self.context.index.default_topology();
        // A topology that is new to the world makes it forget why gangs wait.
        if self.context.index.has_work() {
            self.cycle();
        }
        let (index, now) = (&self.context.index, crate::clock::now().as_millisecond());
        let recent = self.events.recent.iter().cloned().collect();
        Look { world: index.world().clone(), topology, recent, now, is_shadow: self.shadow.is_some() }
    }

    fn on_change(&mut self, change: Change) {
        match change {
            Change::Applied(mut object) => {
                self.claimer.seen(&mut object);
                match object.key.kind {
                    Kind::Queue => self.statuses.touch(),
                    Kind::Reservation => self.records.seen(&object.key.name),
                    _ => {}
                }
                self.context.index.apply(object);
            }
            Change::Deleted(key) => {
                self.context.index.remove(&key);
                self.claimer.deleted(&key);
                self.lost(key.kind, Some(&key.name));
            }
            Change::InStep(kind, listed) => {
                self.context.index.retain(kind, &listed);
                self.claimer.retain(kind, &listed);
                self.sight.in_step(kind);
                self.context.index.set_seen(kind, true);
                self.lost(kind, None);
                self.preemptor.wake_deferred(&mut self.context);
            }
            Change::Broken { kind, forbidden } => {
                self.sight.broken(kind, forbidden);
                self.context.index.set_seen(kind, false);
            }
        }
    }

    /// What was written to this object, or to any of the kind, may be there no longer.
    fn lost(&mut self, kind: Kind, name: Option<&Name>) {
        match kind {
            Kind::Queue => self.statuses.lost(name),
            Kind::Topology => self.topology_statuses.lost(name),
            Kind::Reservation => self.records.lost(name),
            _ => {}
        }
    }

    fn on_reply(&mut self, reply: Reply) {
        let Scheduler { context, events, .. } = self;
        match reply {
            Reply::Bind(answer) => {
                self.binder.on_reply(context, *answer).into_iter().for_each(|event| events.push(event))
            }
            Reply::Condition(answer) => self.reporter.on_reply(context, events, *answer),
            Reply::Event(outcome) => events.on_reply(outcome),
            Reply::Stopped(answer) => self.stopper.on_reply(context, *answer),
            Reply::Rescued(answer) => self.rescuer.on_reply(context, events, *answer),
            Reply::Record(answer) => {
                self.records.on_reply(*answer);
                self.preemptor.wake_deferred(context);
            }
            Reply::Status(answer) if answer.kind == Kind::Queue => self.statuses.on_reply(*answer),
            Reply::Status(answer) => self.topology_statuses.on_reply(*answer),
            Reply::Allocated(answer) => self.allocator.on_reply(context, *answer),
            Reply::Provisioned(answer) => self.provisioner.on_reply(context, *answer),
            Reply::Greeted(answer) => self.greeter.on_reply(context, *answer),
            Reply::Claimed(answer) => self.claimer.on_reply(events, *answer),
        }
    }

    /// Runs a cycle if one is due, starts what writes it can, and returns when there is next something to do.
    fn work(&mut self, next_cycle: &mut Instant) -> Instant {
        let began = Instant::now();
        let mut wake_at = *next_cycle;
        if began >= *next_cycle {
            self.cycle();
            // After a long cycle, changes gather for as long again, so that a large gang is not assembled once a pod.
            let took = began.elapsed();
            *next_cycle = if took > Duration::from_millis(2) {
                Instant::now() + took.min(Duration::from_millis(200))
            } else {
                began
            };
            wake_at = self.reconsider_at;
        }
        let for_writes = if self.shadow.is_some() { None } else { self.write() };
        let for_gangs = self.shadow.as_ref().map_or(self.context.next_wakeup(), |shadow| shadow.review_at);
        let for_index = self.context.index.has_work().then_some(began);
        let for_patience = self.context.index.next_deadline().map(|deadline| {
            let left = deadline.saturating_sub(crate::clock::now().as_millisecond()).max(1);
            Instant::now() + Duration::from_millis(left as u64).min(RECONSIDER)
        });
        let for_cycle = [for_gangs, for_index, for_patience].into_iter().flatten().min().map(|at| at.max(*next_cycle));
        [for_writes, for_cycle].into_iter().flatten().fold(wake_at, Instant::min)
    }

    /// Returns when there may next be something to write.
    fn write(&mut self) -> Option<Instant> {
        let context = &mut self.context;
        let for_others =
            [self.allocator.pump(context), self.greeter.pump(context), self.claimer.pump(context, &mut self.events)];
        self.provisioner.pump(context);
        self.binder.pump(context);
        let (for_records, mut for_statuses) = (self.records.pump(&self.context), None);
        if !self.binder.has_backlog() {
            self.reporter.pump(&self.context);
            if self.drift.pump(&mut self.context, &mut self.events) {
                self.topology_statuses.touch();
            }
            let statuses = [self.statuses.pump(&self.context), self.topology_statuses.pump(&self.context)];
            for_statuses = statuses.into_iter().chain([self.drift.review_at]).flatten().min();
        }
        let for_events = self.events.pump(&self.context, self.binder.last_active());
        [for_events, for_records, for_statuses].into_iter().chain(for_others).flatten().min()
    }

    fn cycle(&mut self) {
        let settings = self.settings();
        let context = &mut self.context;
        let now = Instant::now();
        if now >= self.reconsider_at {
            self.reconsider_at = now + RECONSIDER;
            context.index.reconsider_all();
            self.records.touch();
        }
        context.index.set_settings(settings);
        let (time, began) = (crate::clock::now().as_millisecond(), std::time::Instant::now());
        context.index.set_time(time);
        let mut cycle = context.index.cycle();
        context.metrics.count(&cycle, began.elapsed().as_secs_f64(), context.index.world(), time);
        if context.review_suspicion() {
            self.releaser.wake_all(context);
        }
        for violation in &cycle.violations {
            tracing::error!("a plan failed its check and was dropped; please report this as a bug: {violation}");
        }
        if let Some(shadow) = &mut self.shadow {
            context.forget_wakeups();
            return shadow.follow(&mut context.index, &cycle.plan);
        }
        cycle.plan.placements.iter().for_each(|placement| log_placement(&context.index, "placed", placement));
        for clearing in &cycle.plan.clearings {
            self.records.begun(clearing);
            self.preemptor.begun(clearing);
            self.preemptor.wake_deferred(context);
        }
        if !cycle.changed.is_empty() {
            self.records.touch();
            self.statuses.touch();
        }

        cycle.changed.extend(context.take_woken(now));
        let mut visited = FxHashSet::default();
        for gang in cycle.changed.iter().filter(|&gang| visited.insert(gang)) {
            self.visit(gang);
        }
    }

    /// Has each part compare what is with what should be, for one gang.
    fn visit(&mut self, gang: &GangId) {
        let Scheduler { context, events, .. } = self;
        let refused_volume = self.provisioner.visit(context, gang);
        let has_regained = self.rescuer.has_regained(&context.index, gang);
        self.rescuer.visit(context, events, gang);
        self.binder.visit(context, gang, !self.rescuer.is_undecided(gang) && !self.stopper.may_suspend(gang));
        let setbacks = [refused_volume, self.allocator.visit(context, gang)];
        if let Some(reason) = setbacks.into_iter().flatten().next() {
            self.binder.call_off(context, gang, Some(reason));
        } else if has_regained {
            self.binder.call_off(context, gang, None);
        }
        self.repairs.visit(context, events, gang);
        let release = self.releaser.visit(context, events, gang, self.rescuer.is_barred(gang));
        let preemption = self.preemptor.visit(context, events, (&self.records, &self.sight), gang);
        self.stopper.visit(context, gang, preemption.or(release));
        self.reporter.visit(context, events, gang);
    }

    fn settings(&self) -> closeranks_engine::Settings {
        // Without sight of who is protected, nobody is chosen to go.
        let mut settings = self.sharing;
        if self.sight.lacking().is_some() {
            settings.evict = false;
            (settings.repair_moves, settings.defragment, settings.tighten) = (false, Defragment::Off, false);
        }
        settings
    }

    /// Returns whether no bind or suspension is left in doubt.
    async fn wind_down(&mut self, answers: &mut UnboundedReceiver<Reply>) -> bool {
        tracing::info!("stopping");
        let deadline = Instant::now() + STOPPING;
        self.binder.drop_unbegun(&self.context);
        loop {
            if self.is_ready() {
                self.binder.pump(&mut self.context);
            }
            if self.binder.is_idle() && !self.stopper.is_suspending() {
                return !self.binder.is_in_doubt() && !self.stopper.is_in_doubt();
            }
            let Ok(Some(reply)) = timeout_at(deadline, answers.recv()).await else { return false };
            self.on_reply(reply);
        }
    }

    async fn hand_over(&mut self, changes: &mut Receiver<Vec<Change>>) -> Handover {
        let deadline = Instant::now() + LAST_BINDS;
        while !self.binder.has_seen_all(&self.context.index) {
            let Ok(Some(batch)) = timeout_at(deadline, changes.recv()).await else { return Handover::default() };
            batch.into_iter().for_each(|change| self.on_change(change));
        }
        let mut versions = self.context.index.member_versions();
        let newest = versions.try_fold(0, |newest: u64, version| Some(newest.max(version.parse().ok()?)));
        Handover { newest_pod: newest.filter(|_| self.sight.may_plan()) }
    }
}

pub(crate) fn log_placement(index: &Index, verb: &str, placement: &Placement) {
    let Some(gang) = index.world().gang(&placement.gang) else { return };
    let spread: Vec<_> = index.world().spread(gang).iter().map(ToString::to_string).collect();
    tracing::info!(
        gang = %gang.id,
        pods = placement.assignments.len(),
        "{verb} {} of {}: {}",
        counted(placement.assignments.len() as u64, "pod"),
        gang.id,
        spread.join(", ")
    );
}
