//! The baselines' waiting jobs, in one line for each kind of demand.
//!
//! Jobs with equal demands fit or fail alike, so a cycle costs the number of lines however long they grow.

use std::collections::BTreeSet;

use closeranks_engine::Millis;
use rustc_hash::FxHashMap;

use crate::floor::Floor;
use crate::room::Demand;
use crate::workload::{JobId, Workload};

const ABSENT: Millis = Millis::MAX;

pub(super) type LineId = usize;

struct Line {
    demand: Demand,
    /// Every job of the trace with this demand, oldest first.
    jobs: Vec<JobId>,
    /// A binary tree from index 1 whose leaves are the waiting jobs' promised run times; a parent holds the least.
    shortest: Vec<Millis>,
    /// The floor's count of reliefs when the demand last failed to fit.
    refused_at: Option<u64>,
}

pub(super) struct Backlog {
    lines: Vec<Line>,
    /// By job, its line and its place there.
    seats: Vec<(LineId, usize)>,
    /// The oldest job of each line that has any.
    heads: BTreeSet<(JobId, LineId)>,
}

impl Backlog {
    pub fn new(workload: &Workload) -> Self {
        let (mut lines, mut known) = (Vec::new(), FxHashMap::default());
        let seat = |job| {
            let demand = workload.demand(job);
            let line = *known.entry(demand).or_insert_with(|| {
                lines.push(Line { demand, jobs: Vec::new(), shortest: Vec::new(), refused_at: None });
                lines.len() - 1
            });
            lines[line].jobs.push(job);
            (line, lines[line].jobs.len() - 1)
        };
        let seats = (0..workload.replayed()).map(seat).collect();
        for line in &mut lines {
            line.shortest = vec![ABSENT; 2 * line.jobs.len().next_power_of_two()];
        }
        Backlog { lines, seats, heads: BTreeSet::new() }
    }

    pub fn insert(&mut self, job: JobId, promise: Millis) {
        self.set(job, promise.min(ABSENT - 1));
    }

    pub fn remove(&mut self, job: JobId) {
        self.set(job, ABSENT);
    }

    fn set(&mut self, job: JobId, promise: Millis) {
        let (line, seat) = self.seats[job];
        if let Some(head) = self.oldest(line) {
            self.heads.remove(&(head, line));
        }
        let tree = &mut self.lines[line].shortest;
        let mut at = tree.len() / 2 + seat;
        tree[at] = promise;
        while at > 1 {
            at /= 2;
            tree[at] = tree[2 * at].min(tree[2 * at + 1]);
        }
        self.heads.extend(self.oldest(line).map(|head| (head, line)));
    }

    pub fn oldest(&self, line: LineId) -> Option<JobId> {
        self.oldest_within(line, ABSENT - 1)
    }

    /// The oldest job of the line that promises to run no longer than `limit`.
    pub fn oldest_within(&self, line: LineId, limit: Millis) -> Option<JobId> {
        let Line { jobs, shortest, .. } = &self.lines[line];
        let (mut at, limit) = (1, limit.min(ABSENT - 1));
        if shortest[at] > limit {
            return None;
        }
        while at < shortest.len() / 2 {
            at = 2 * at + usize::from(shortest[2 * at] > limit);
        }
        Some(jobs[at - shortest.len() / 2])
    }

    /// The oldest job of each line, oldest first, from `first` on.
    pub fn heads_from(&self, first: JobId) -> impl Iterator<Item = (JobId, LineId)> {
        self.heads.range((first, 0)..).copied()
    }

    pub fn demand(&self, line: LineId) -> Demand {
        self.lines[line].demand
    }

    /// False if counting alone, or an earlier refusal, shows that the line's demand does not fit now.
    pub fn may_fit(&self, line: LineId, floor: &Floor) -> bool {
        let Line { demand, refused_at, .. } = &self.lines[line];
        u64::from(demand.gpus()) <= floor.free_gpus()
            && *refused_at != Some(floor.reliefs())
            && demand.pods <= floor.places(demand.pod_gpus)
    }

    pub fn refuse(&mut self, line: LineId, floor: &Floor) {
        self.lines[line].refused_at = Some(floor.reliefs());
    }
}
