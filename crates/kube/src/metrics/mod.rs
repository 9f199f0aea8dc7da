//! What `/metrics` serves. Counters are kept as things happen, and `gauges` are worked out when they are asked for.

mod gauges;

use closeranks_engine::{Millis, World};
use closeranks_manifests::Cycle;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::Look;
use crate::pulse::Pulse;

type Labels = Vec<(&'static str, String)>;

/// Clones share their values.
#[derive(Clone)]
pub(crate) struct Metrics {
    pub leader: Gauge,
    /// In step with the cluster, or standing by and able to take over.
    pub ready: Gauge,
    pub pulse: Pulse,
    pub binds: Counter,
    pub bind_failures: Counter,
    pub repairs: Counter,
    pub members_lost: Counter,
    decision_seconds: Histogram,
    wait_seconds: Histogram,
    placements: Counter,
    evictions: Family<Labels, Counter>,
    failed_checks: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let evictions = Family::<Labels, Counter>::default();
        // A series that begins at 0 lets a rate see its first rise.
        for cause in ["preempt", "reclaim", "defragment", "repair"] {
            evictions.get_or_create(&vec![("cause", cause.into())]).inc_by(0);
        }
        Metrics {
            leader: Gauge::default(),
            ready: Gauge::default(),
            pulse: Pulse::default(),
            binds: Counter::default(),
            bind_failures: Counter::default(),
            repairs: Counter::default(),
            members_lost: Counter::default(),
            // The alert's threshold is one of these.
            decision_seconds: Histogram::new([0.0001, 0.0005, 0.002, 0.01, 0.05, 0.2, 1.0, 2.0, 10.0]),
            wait_seconds: Histogram::new([1.0, 10.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0]),
            placements: Counter::default(),
            evictions,
            failed_checks: Counter::default(),
        }
    }
}

impl Metrics {
    /// `world` is as the cycle has left it.
    pub fn count(&self, cycle: &Cycle, seconds: f64, world: &World, now: Millis) {
        let plan = &cycle.plan;
        if !(plan.placements.is_empty() && plan.clearings.is_empty() && plan.waits.is_empty()) {
            self.decision_seconds.observe(seconds);
        }
        self.placements.inc_by(plan.placements.len() as u64);
        self.failed_checks.inc_by(cycle.violations.len() as u64);
        for placement in &plan.placements {
            let starts = world.gang(&placement.gang).filter(|gang| gang.bound().count() == placement.assignments.len());
            starts.inspect(|gang| self.wait_seconds.observe(now.saturating_sub(gang.submitted).max(0) as f64 / 1000.0));
        }
        for victim in plan.clearings.iter().flat_map(|clearing| &clearing.victims) {
            self.evictions.get_or_create(&vec![("cause", victim.cause.code().into())]).inc();
        }
    }

    /// In the OpenMetrics text format.
    pub fn text(self, look: Option<Look>) -> String {
        let mut all = Registry::with_prefix("closeranks");
        let build = Family::<Labels, Gauge>::default();
        build.get_or_create(&vec![("version", env!("CARGO_PKG_VERSION").into())]).set(1);
        all.register("build_info", "Always 1", build);
        all.register("leader", "Whether this instance schedules", self.leader);
        all.register("ready", "Whether it is in step with the cluster, or stands by", self.ready);
        all.register("decision_seconds", "The length of each cycle that tried a gang", self.decision_seconds);
        all.register("wait_seconds", "From a gang's submission to its placement", self.wait_seconds);
        all.register("placements", "Gangs that were given nodes", self.placements);
        all.register("binds", "Pods that were bound", self.binds);
        all.register("bind_failures", "Requests to bind that failed or went unanswered", self.bind_failures);
        all.register("evictions", "Gangs that were chosen to stop, shrink or move", self.evictions);
        all.register("repairs", "Lost members that were bound again", self.repairs);
        all.register("members_lost", "Pods that were evicted from failed nodes", self.members_lost);
        all.register("failed_checks", "Plans that the checker dropped, each of which is a bug", self.failed_checks);
        look.into_iter().for_each(|look| gauges::register(look, &mut all));
        let mut text = String::new();
        encode(&mut text, &all).map_or(String::new(), |()| text)
    }
}
