//! Plays one seed: an agenda of what is due in the model, beside schedulers that run on the same paused clock.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::time::Duration;

use http::Method;
use rustc_hash::FxHasher;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::LocalSet;
use tokio::time::{Instant, sleep, timeout_at};

use super::checks::{Judge, Writer, loose_ends};
use super::cluster::{Cluster, Controller};
use super::network::{Caller, Message, Request, respond};
use super::objects::ORIGIN;
use super::process::Process;
use super::requests::Outcome;
use super::scenario::{Happening, Millis, SECOND, Scenario};
use super::watches::{Delivery, Watches};
use super::weather::{Answer, Blow, Fate, Weather};

/// Most clusters are at rest after this long without a bind or an eviction.
pub const HASTY: Millis = 10 * SECOND;
/// This outlasts every back-off of the scheduler's.
pub const PATIENT: Millis = 400 * SECOND;
const BOOKMARK_EVERY: Millis = 60 * SECOND;
/// Binds and evictions must stop within this long of the last fault.
const LONGEST_UNREST: Millis = 1800 * SECOND;
/// Longer than a node's grace, which a new process may count anew.
const FRESH_START: Millis = 7 * SECOND;

enum Step {
    Play(Happening),
    Strike(Blow),
    Run(Controller),
    Start,
    /// With whom to tell the truth, and how much later.
    Land(Request, Option<(Caller, Millis)>),
    /// With the process and the version, if it is a list of pods.
    Reply(Caller, Outcome, Option<(usize, u64)>),
    Reset(Caller),
    Deliver(Delivery),
    Bookmarks,
}

pub struct Report {
    pub judge: Judge,
    /// By schedulers before the weather clears, but for those of the Lease.
    pub writes: usize,
    /// When the weather's fatal write was sent.
    pub killed_at: Option<Millis>,
    /// Of every request and its time.
    pub digest: u64,
}

/// The cluster is at rest once no bind or eviction has been made for `patience`, or with loose ends for [`PATIENT`].
pub fn play(seed: u64, scenario: &Scenario, weather: Weather, patience: Millis) -> Report {
    fastrand::seed(seed);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    LocalSet::new().block_on(&runtime.expect("a runtime starts"), async {
        let mut run = Run::new(scenario, weather);
        run.until(run.weather.clears_at).await;
        let writes = run.writes;
        run.settle(patience).await;
        run.judge.complain(&run.cluster, loose_ends(&run.cluster));
        run.start_afresh().await;
        Report { judge: run.judge, writes, killed_at: run.killed_at, digest: run.digest.finish() }
    })
}

struct Run {
    began: Instant,
    agenda: BTreeMap<(Millis, usize), Step>,
    steps: usize,
    cluster: Cluster,
    /// Those that are on the agenda.
    controllers: Vec<Controller>,
    watches: Watches,
    weather: Weather,
    processes: Vec<Process>,
    has_lease: bool,
    /// The last to write the Lease.
    leader: usize,
    address: UnboundedSender<Message>,
    inbox: UnboundedReceiver<Message>,
    judge: Judge,
    last_deed: Millis,
    writes: usize,
    killed_at: Option<Millis>,
    digest: FxHasher,
}

impl Run {
    fn new(scenario: &Scenario, weather: Weather) -> Run {
        let (began, (address, inbox)) = (Instant::now(), mpsc::unbounded_channel());
        crate::clock::ORIGIN.set(Some((ORIGIN.parse().expect("the origin is a time"), began)));
        let script = scenario.script.iter().map(|(at, happening)| (*at, Step::Play(happening.clone())));
        let blows = weather.blows.iter().map(|&(at, blow)| (at, Step::Strike(blow)));
        let starts = (0..scenario.candidates.max(1)).map(|_| (0, Step::Start));
        let steps = script.chain(blows).chain(starts).chain([(BOOKMARK_EVERY, Step::Bookmarks)]);
        let agenda = BTreeMap::from_iter(steps.enumerate().map(|(serial, (at, step))| ((at, serial), step)));
        Run {
            began,
            steps: agenda.len(),
            agenda,
            cluster: Cluster::new(scenario),
            controllers: Vec::new(),
            watches: Watches::default(),
            weather,
            processes: Vec::new(),
            has_lease: scenario.candidates > 0,
            leader: 0,
            address,
            inbox,
            judge: Judge::default(),
            last_deed: 0,
            writes: 0,
            killed_at: None,
            digest: FxHasher::default(),
        }
    }

    async fn settle(&mut self, patience: Millis) {
        tracing::info!("MODEL the weather clears");
        self.weather.clear();
        if !self.weather.silence_lasts {
            self.watches.end_silent();
        }
        self.last_deed = self.cluster.now;
        while self.cluster.now < self.last_deed + if loose_ends(&self.cluster).is_empty() { patience } else { PATIENT }
        {
            if self.last_deed > self.weather.clears_at + LONGEST_UNREST {
                return self.judge.complain(&self.cluster, ["binds and evictions never stop".to_owned()]);
            }
            self.until(self.cluster.now + HASTY).await;
        }
    }

    async fn start_afresh(&mut self) {
        tracing::info!("MODEL a fresh start");
        self.agenda.retain(|_, step| !matches!(step, Step::Start));
        self.processes.iter_mut().for_each(Process::kill);
        (self.has_lease, self.judge.is_final) = (false, true);
        self.after(100, Step::Start);
        self.until(self.cluster.now + FRESH_START).await;
    }

    fn after(&mut self, delay: Millis, step: Step) {
        self.steps += 1;
        self.agenda.insert((self.cluster.now + delay, self.steps), step);
    }

    fn time_of(&self, instant: Instant) -> Millis {
        (instant - self.began).as_millis() as Millis
    }

    async fn until(&mut self, end: Millis) {
        while self.cluster.now < end {
            let next = self.agenda.first_key_value().map_or(end, |((at, _), _)| end.min(*at));
            let mut messages = Vec::new();
            if let Ok(first) = timeout_at(self.began + Duration::from_millis(next), self.inbox.recv()).await {
                // Tokio wakes the readers of a `watch` channel in an order that no seed fixes. So every task runs
                // until it waits, and what they have sent is sorted.
                sleep(Duration::from_millis(1)).await;
                messages.extend(first.into_iter().chain(std::iter::from_fn(|| self.inbox.try_recv().ok())));
                messages.sort_by(|a, b| order(a).cmp(&order(b)));
            }
            self.cluster.now = self.time_of(Instant::now());
            messages.into_iter().for_each(|message| self.receive(message));
            while let Some(due) = self.agenda.first_entry().filter(|entry| entry.key().0 <= self.cluster.now) {
                let (step, version) = (due.remove(), self.cluster.store.version());
                self.take(step);
                if self.cluster.store.version() != version || !self.cluster.woken.is_empty() {
                    self.spread();
                }
            }
        }
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Request(request, caller) if self.processes[request.process].is_alive => {
                self.route(request, caller)
            }
            Message::Request(..) => {}
            Message::Exited { process, has_panicked } => {
                self.judge.complain(&self.cluster, has_panicked.then(|| "the scheduler panicked".to_owned()));
                self.bury(process);
            }
        }
    }

    fn route(&mut self, request: Request, caller: Caller) {
        let (now, id, is_lease) = (self.cluster.now, request.process, request.target().0 == "leases");
        (now, id, request.uri.path(), request.uri.query(), &request.body).hash(&mut self.digest);
        let (mut fate, (isolated_until, only_lease)) = (self.weather.fate(&request), self.processes[id].isolation);
        if now < isolated_until && (is_lease || !only_lease) {
            fate = Fate { lands: None, answer: (SECOND, Answer::Reset) };
        } else if now < isolated_until && request.method != Method::GET {
            fate = Fate::straggling(&request);
        }
        let mut is_fatal = false;
        if request.method != Method::GET && !is_lease {
            if let Some((_, lands)) = self.weather.fatal_write.filter(|(write, _)| *write == self.writes) {
                (is_fatal, fate.lands) = (true, fate.lands.filter(|_| lands));
            }
            self.writes += 1;
            let process = &mut self.processes[id];
            process.echoes_until = process.echoes_until.max(now + fate.lands.unwrap_or(0));
            tracing::debug!("MODEL process {id} sends {} {}: {fate:?}", request.method, request.uri);
        }
        let mut truth = None;
        match fate.answer {
            (delay, Answer::True) => truth = fate.lands.map(|lands| (caller, delay - lands)),
            (delay, Answer::Status(code)) => self.after(delay, Step::Reply(caller, Err(code), None)),
            (delay, Answer::Reset) => self.after(delay, Step::Reset(caller)),
        }
        if let Some(delay) = fate.lands {
            self.after(delay, Step::Land(request, truth));
        }
        if is_fatal {
            self.killed_at = Some(now);
            self.bury(id);
        }
    }

    /// Ends the process, and has another start.
    fn bury(&mut self, id: usize) {
        let process = &mut self.processes[id];
        if process.is_alive {
            tracing::info!("MODEL process {id} is dead");
            process.kill();
            self.watches.close(id);
            // Only a Lease keeps a successor from planning before the last writes land.
            let echo = if self.has_lease { 0 } else { process.echoes_until.saturating_sub(self.cluster.now) };
            let delay = echo + self.weather.downtime();
            self.after(delay, Step::Start);
        }
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Play(happening) => {
                tracing::info!("MODEL {happening:?}");
                self.cluster.play(happening);
            }
            Step::Strike(blow) => self.strike(blow),
            Step::Run(controller) => {
                self.controllers.retain(|other| *other != controller);
                self.cluster.run(controller);
            }
            Step::Start => self.processes.push(Process::start(
                self.processes.len(),
                self.cluster.now,
                self.has_lease,
                &self.address,
            )),
            Step::Land(request, truth) => self.land(&request, truth),
            Step::Reply(caller, outcome, shown) => {
                let feed = respond(caller, *outcome.as_ref().err().unwrap_or(&200));
                if feed.send(Ok(outcome.unwrap_or_default().into())).is_ok() {
                    self.note(shown);
                }
            }
            Step::Reset(caller) => drop(caller),
            Step::Deliver(delivery) => {
                let shown = self.watches.deliver(&self.cluster.store, delivery);
                self.note(shown);
            }
            Step::Bookmarks => {
                self.watches.send_bookmarks(&self.cluster.store);
                self.after(BOOKMARK_EVERY, Step::Bookmarks);
            }
        }
    }

    fn note(&mut self, shown: Option<(usize, u64)>) {
        if let Some((process, version)) = shown {
            self.processes[process].shown.push((self.cluster.now, version));
        }
    }

    fn land(&mut self, request: &Request, truth: Option<(Caller, Millis)>) {
        let (id, (kind, name, _)) = (request.process, request.target());
        if let Some(version) = request.parameter("resourceVersion").and_then(|version| version.parse().ok()) {
            if let Some((caller, _)) = truth.filter(|_| self.processes[id].is_alive) {
                self.watches.open(&self.cluster.store, id, kind, version, caller);
                self.dispatch();
            }
            return;
        }
        let writer =
            Writer { knew: self.processes[id].knew(self.time_of(request.sent)), started: self.processes[id].started };
        let outcome = self.cluster.serve(request, |cluster, deed| {
            self.last_deed = cluster.now;
            self.judge.witness(cluster, deed, writer);
        });
        if request.method != Method::GET && kind == "leases" && outcome.is_ok() {
            self.leader = id;
        }
        if request.method != Method::GET && !matches!(kind, "events" | "leases") {
            let (method, path, body) = (&request.method, request.uri.path(), &request.body);
            tracing::info!("MODEL process {id} lands {method} {path} {outcome:?} {}", String::from_utf8_lossy(body));
        }
        if let Some((caller, delay)) = truth {
            let is_list = kind == "pods" && name.is_empty() && request.parameter("fieldSelector").is_none();
            self.after(delay, Step::Reply(caller, outcome, is_list.then(|| (id, self.cluster.store.version()))));
        }
    }

    fn strike(&mut self, blow: Blow) {
        tracing::info!("MODEL {blow:?}");
        let alive = Vec::from_iter((0..self.processes.len()).filter(|&id| self.processes[id].is_alive));
        let leader = Some(self.leader).filter(|id| alive.contains(id));
        let one = |pick: usize| leader.filter(|_| pick % 4 < 3).unwrap_or(alive[pick / 4 % alive.len()]);
        match blow {
            Blow::Compact => self.cluster.store.compact(),
            Blow::Watch(pick, cut) => self.watches.cut(pick, cut),
            _ if alive.is_empty() => {}
            Blow::Kill(pick) => self.bury(one(pick)),
            Blow::Terminate(pick) => self.processes[one(pick)].terminate(),
            Blow::Isolate { pick, lasts, only_lease } => {
                self.processes[one(pick)].isolation = (self.cluster.now + lasts, only_lease);
            }
        }
    }

    /// Lets a change reach the judge, the controllers and the watches.
    fn spread(&mut self) {
        if !self.cluster.woken.is_empty() {
            self.judge.observe(&self.cluster);
        }
        for controller in std::mem::take(&mut self.cluster.woken) {
            if !self.controllers.contains(&controller) {
                self.controllers.push(controller);
                let delay = self.weather.reaction(controller);
                self.after(delay, Step::Run(controller));
            }
        }
        self.dispatch();
    }

    fn dispatch(&mut self) {
        for (delay, delivery) in self.watches.dispatch(&self.cluster.store, &mut self.weather) {
            self.after(delay, Step::Deliver(delivery));
        }
    }
}

fn order(message: &Message) -> (usize, Option<&str>) {
    match message {
        Message::Request(request, _) => (request.process, Some(request.uri.path())),
        Message::Exited { process, .. } => (*process, None),
    }
}
