//! The context of one gang's searches, and the choice of a method for each problem.

use super::alike::{self, Run, Scene, Touched};
use super::cost::Weights;
use super::problem::{Class, Problem};
use super::table::{Table, TableId, Tables};
use super::{entangled, unlike};
use crate::fleet::{DomainId, Fleet, Tree, Vantage};
use crate::{Name, Resources};

/// What the backtracking behind one side question, such as whether waiting can help, may take.
pub(super) const SIDE_STEPS: u64 = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Miss {
    Certain,
    /// Or, inside a search, any failure that proves nothing.
    OutOfSteps,
}

pub(super) struct Search<'a> {
    fleet: &'a mut Fleet,
    tables: &'a mut Tables,
    topology: &'a str,
    pub vantage: Vantage,
    /// The gang is opportunistic.
    pub may_use_spares: bool,
    /// Steps left for backtracking.
    pub steps: u64,
    /// Whether a larger or more compact answer may have been missed.
    pub cut_short: bool,
}

impl<'a> Search<'a> {
    pub fn new(fleet: &'a mut Fleet, tables: &'a mut Tables, topology: &'a str, vantage: Vantage, steps: u64) -> Self {
        Search { fleet, tables, topology, vantage, may_use_spares: false, steps, cut_short: false }
    }

    pub fn renew(&mut self, steps: u64) -> &mut Self {
        (self.steps, self.cut_short) = (steps, true);
        self
    }

    /// A host for each slot, compact down to the depth `preferred`.
    pub fn best(&mut self, problem: &Problem, preferred: usize) -> Result<Vec<DomainId>, Miss> {
        match problem.is_entangled() {
            true => entangled::place(self, problem, preferred),
            false => self.untangled(problem, preferred),
        }
    }

    /// The same without regard to the relations that its classes defer.
    pub fn untangled(&mut self, problem: &Problem, preferred: usize) -> Result<Vec<DomainId>, Miss> {
        let weights = Weights::new(self.tree(), problem.slots.len(), preferred);
        let Some((class, run)) = Run::of(problem, problem.all()) else {
            // Backtracking is slow to prove a plain shortage among pods that are nearly alike; counting them is not.
            let is_short = |search: &mut Self, relaxed: Problem| {
                search.optionally(|search| search.fits_untangled(&relaxed)) == Err(Miss::Certain)
            };
            return match problem.relaxed().is_some_and(|relaxed| is_short(self, relaxed)) {
                true => Err(Miss::Certain),
                false => unlike::place(self, problem, &weights),
            };
        };
        let table = self.open(&problem.classes[class]);
        let scene =
            Scene { tree: self.tree(), table: self.table(table), weights: &weights, touched: &Touched::default() };
        let found = alike::place(scene, &run, DomainId::ROOT).ok_or(Miss::Certain)?;
        self.cut_short |= found.cut_short;
        Ok(found.hosts().collect())
    }

    /// A host for each slot, however spread out.
    pub fn any(&mut self, problem: &Problem) -> Result<Vec<DomainId>, Miss> {
        self.best(problem, 0)
    }

    pub fn fits(&mut self, problem: &Problem) -> Result<(), Miss> {
        if problem.is_entangled() { self.any(problem).map(drop) } else { self.fits_untangled(problem) }
    }

    fn fits_untangled(&mut self, problem: &Problem) -> Result<(), Miss> {
        let Some((class, run)) = Run::of(problem, problem.all()) else { return self.untangled(problem, 0).map(drop) };
        let table = self.open(&problem.classes[class]);
        alike::fits(self.tree(), self.table(table), &run).then_some(()).ok_or(Miss::Certain)
    }

    /// For trying out something that the gang can do without, which may use a quarter of the steps that are left.
    pub fn optionally<T>(&mut self, search: impl FnOnce(&mut Self) -> Result<T, Miss>) -> Result<T, Miss> {
        let kept = self.steps - self.steps / 4;
        self.steps -= kept;
        let answer = search(self);
        self.steps += kept;
        self.cut_short |= matches!(answer, Err(Miss::OutOfSteps));
        answer
    }

    pub fn surely_fits(&mut self, problem: &Problem) -> bool {
        self.optionally(|search| search.fits(problem)).is_ok()
    }

    /// Asks what would be from another vantage, with steps of its own.
    pub fn from<T>(&mut self, vantage: Vantage, search: impl FnOnce(&mut Search) -> T) -> T {
        let side = Search::new(self.fleet, self.tables, self.topology, vantage, SIDE_STEPS);
        search(&mut Search { may_use_spares: self.may_use_spares, ..side })
    }

    /// Even if all other work ended, the gang's own members would stay. `tables` are by class.
    pub fn with_own_load<T>(
        &mut self,
        problem: &Problem,
        tables: &[TableId],
        search: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let own_load = |search: &mut Self, pods: i32| {
            let is_unseen = !search.vantage.sees_load();
            for slot in problem.slots.iter().filter(|_| is_unseen) {
                slot.bound.into_iter().for_each(|leaf| search.try_on(leaf, tables[slot.class], pods));
            }
        };
        own_load(self, 1);
        tables.iter().for_each(|&table| self.catch_up(table));
        let answer = search(self);
        own_load(self, -1);
        answer
    }

    pub fn spend(&mut self, steps: usize) {
        self.steps = self.steps.saturating_sub(steps as u64);
    }

    pub fn fleet(&self) -> &Fleet {
        self.fleet
    }

    pub fn tree(&self) -> &Tree {
        tree(self.fleet, self.topology)
    }

    /// The table of a class, brought up to date.
    pub fn open(&mut self, class: &Class) -> TableId {
        let serial = self.tree().serial();
        let id = self.tables.open(self.fleet, serial, class, self.vantage);
        self.catch_up(id);
        id
    }

    /// Needed before reading a table after [`try_on`](Self::try_on).
    pub fn catch_up(&mut self, id: TableId) {
        self.tables.catch_up(id, self.fleet, tree(self.fleet, self.topology));
    }

    pub fn table(&self, id: TableId) -> &Table {
        self.tables.get(id)
    }

    /// Puts pods of a table's class on a host tentatively, or takes them off again if `pods` is negative.
    pub fn try_on(&mut self, leaf: DomainId, table: TableId, pods: i32) {
        if let Some(node) = self.tree().node(leaf) {
            self.fleet.add_trial(node, &self.tables.get(table).demand, pods);
        }
    }

    /// The same for any pod.
    pub fn try_load(&mut self, node: &str, requests: &Resources, pods: i32) {
        if let Some(node) = self.fleet.find(node) {
            let demand = self.fleet.demand(requests);
            self.fleet.add_trial(node, &demand, pods);
        }
    }

    pub fn leaf(&self, node: &str) -> Option<DomainId> {
        self.tree().leaf(self.fleet.find(node)?)
    }

    pub fn node_name(&self, leaf: DomainId) -> Name {
        self.tree().name(leaf).cloned().unwrap_or_default()
    }
}

fn tree<'f>(fleet: &'f Fleet, topology: &str) -> &'f Tree {
    fleet.tree(topology).expect("a search is begun only on a topology that exists")
}
