//! One relation of one class while pods are placed and taken back: whether it can still hold once all have nodes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::fleet::DomainId;
use crate::placing::neighbourhood::Neighbourhood;
use crate::placing::problem::Problem;
use crate::placing::search::Search;
use crate::placing::table::TableId;
use crate::{Bond, Name};

#[derive(Clone, Copy, Default)]
struct Value {
    /// The pods that the relation is judged by. For [`Bond::Near`] those that do not lean on another themselves.
    members: u32,
    /// The gang's pods here that have the relation, and how many of those are in the crowd.
    holders: u32,
    founders: u32,
    /// What fitted at the start: of the class, and of all classes in the crowd.
    room: u32,
    crowd_room: u32,
    is_counted: bool,
}

/// How many values have each number of members.
#[derive(Default)]
struct Histogram(BTreeMap<u32, u32>);

impl Histogram {
    fn add(&mut self, members: u32, values: i32) {
        let count = self.0.remove(&members).unwrap_or(0).saturating_add_signed(values);
        self.0.extend((count > 0).then_some((members, count)));
    }
}

pub(super) struct Watch {
    table: TableId,
    /// Which of the table's neighbourhoods it is.
    at: usize,
    bond: Bond,
    what: Name,
    class: usize,
    pods: u32,
    /// By class: whether it is in the crowd, and whether it has the relation.
    parts: Vec<(bool, bool)>,
    values: Vec<Value>,
    unlabelled_room: u32,
    /// The gang's pods without a host yet that will count as `members`.
    to_come: u32,
    /// Nothing is in the crowd yet, so one value may do without, if one of the crowd is there.
    may_found: bool,
    /// The values that have holders and no members, and those of them that have founders.
    unfounded: u32,
    founded: u32,
    all: Histogram,
    /// Of the values with holders.
    held: Histogram,
    /// The fewest members that some value must be left with.
    ceiling: u32,
}

impl Watch {
    /// For a gang that goes into `scope`.
    pub fn all(search: &Search, problem: &Problem, tables: &[TableId], scope: DomainId) -> Vec<Watch> {
        let needs = problem.needs(problem.all());
        let deferred = needs.iter().flat_map(|&(class, _)| {
            let all = 0..search.table(tables[class]).neighbourhoods.len();
            all.filter(move |at| problem.classes[class].deferred >> at & 1 == 1).map(move |at| (class, at))
        });
        deferred.map(|(class, at)| Watch::new(search, problem, tables, scope, (class, at))).collect()
    }

    fn new(
        search: &Search,
        problem: &Problem,
        tables: &[TableId],
        scope: DomainId,
        (class, at): (usize, usize),
    ) -> Watch {
        let (tree, hood) = (search.tree(), &search.table(tables[class]).neighbourhoods[at]);
        let (relation, needs) = (&hood.relation, problem.needs(problem.all()));
        let parts = problem.classes.iter().enumerate().map(|(other, kind)| {
            let has_it = relation.bond == Bond::Near && kind.shape.filter.relations.contains(relation);
            (kind.shape.requests.get(&relation.crowd) > 0, other == class || has_it)
        });
        let values = hood.values.iter();
        let mut watch = Watch {
            table: tables[class],
            at,
            bond: relation.bond,
            what: relation.what.clone(),
            class,
            pods: needs.iter().find(|need| need.0 == class).map_or(0, |need| need.1),
            parts: parts.collect(),
            values: values
                .map(|v| Value { members: v.members, is_counted: v.counted > 0, ..Value::default() })
                .collect(),
            unlabelled_room: 0,
            to_come: 0,
            may_found: hood.members == 0,
            unfounded: 0,
            founded: 0,
            all: Histogram::default(),
            held: Histogram::default(),
            ceiling: 0,
        };
        for &(other, pods) in &needs {
            let (table, counts) = (search.table(tables[other]), watch.counts(other));
            watch.to_come += if counts { pods } else { 0 };
            for host in
                tree.descendants(scope, tree.host_depth(), |at| (counts || other == class) && table.row(at).fit > 0)
            {
                let (fit, own) = (table.row(host).fit.min(pods), u32::from(other == class));
                match hood.value_of(host).map(|value| &mut watch.values[value]) {
                    Some(value) => {
                        value.room = value.room.saturating_add(fit * own);
                        value.crowd_room = value.crowd_room.saturating_add(fit * u32::from(counts));
                    }
                    None => watch.unlabelled_room = watch.unlabelled_room.saturating_add(fit * own),
                }
            }
        }
        watch.may_found &= needs.iter().any(|&(other, _)| watch.parts[other] == (true, true));
        if let Bond::Spread(skew) = watch.bond {
            let counted = watch.values.iter().filter(|value| value.is_counted);
            counted.clone().for_each(|value| watch.all.add(value.members, 1));
            let fullest = counted.clone().map(|value| value.members.saturating_add(value.crowd_room)).min();
            watch.ceiling = fullest.filter(|_| counted.count() >= skew.least_domains as usize).unwrap_or(0);
        }
        watch
    }

    pub fn size(&self) -> usize {
        self.values.len()
    }

    /// If the relation cannot take all pods of its class: the class, its pods, the most that it can take, and its name.
    pub fn shortage(&self) -> Option<(usize, u32, u32, Name)> {
        let (is_member, values) = (self.parts[self.class].0, self.values.iter());
        let rooms: Vec<u32> = match self.bond {
            Bond::Apart if is_member => values.map(|value| value.room.min(1)).chain([self.unlabelled_room]).collect(),
            Bond::Spread(skew) if is_member => {
                let most = self.ceiling.saturating_add(skew.most);
                values.map(|value| value.room.min(most.saturating_sub(value.members))).collect()
            }
            Bond::Apart | Bond::Spread(_) => return None,
            Bond::Near => {
                let is_begun = |value: &&Value| value.members > 0 || value.holders > 0;
                let mut fresh = Vec::from_iter(values.clone().filter(|v| !is_begun(v)).map(|value| value.room));
                fresh.sort_unstable_by_key(|&room| Reverse(room));
                fresh.truncate((self.to_come + u32::from(self.may_found)).saturating_sub(self.unfounded) as usize);
                values.filter(is_begun).map(|value| value.room).chain(fresh).collect()
            }
        };
        let fits = rooms.into_iter().fold(0, u32::saturating_add);
        (fits < self.pods).then(|| (self.class, self.pods, fits, self.what.clone()))
    }

    /// The value that a pod of the class on this host would bear on, if any. [`Bond::Apart`] is left to the tables.
    pub fn value(&self, search: &Search, host: DomainId, class: usize) -> Option<usize> {
        let hood: &Neighbourhood = &search.table(self.table).neighbourhoods[self.at];
        hood.counted_value_of(host).filter(|_| self.bond != Bond::Apart && self.parts[class] != (false, false))
    }

    /// Adds a pod with 1, and takes it back with -1. Returns whether that began or ended a value for [`Bond::Near`].
    pub fn add(&mut self, value: Option<usize>, class: usize, pods: i32) -> bool {
        let ((is_member, holds), counts) = (self.parts[class], self.counts(class));
        let if_so = |amount: u32, is_so: bool| amount.saturating_add_signed(if is_so { pods } else { 0 });
        self.to_come = self.to_come.saturating_add_signed(if counts { -pods } else { 0 });
        let Some(at) = value else { return false };
        let before = self.values[at];
        let after = Value {
            members: if_so(before.members, counts),
            holders: if_so(before.holders, holds),
            founders: if_so(before.founders, holds && is_member),
            ..before
        };
        self.values[at] = after;
        for (value, times) in [(before, -1), (after, 1)] {
            if self.bond != Bond::Near {
                self.all.add(value.members, times);
                self.held.add(value.members, if value.holders > 0 { times } else { 0 });
            } else if value.holders > 0 && value.members == 0 {
                self.unfounded = self.unfounded.saturating_add_signed(times);
                self.founded = self.founded.saturating_add_signed(if value.founders > 0 { times } else { 0 });
            }
        }
        self.bond == Bond::Near && (counts || before.members + before.holders == 0)
    }

    /// Whether the pods to come could mend what is wrong. With none to come, whether it holds.
    pub fn is_viable(&self, is_finished: bool) -> bool {
        match self.bond {
            Bond::Apart => true,
            Bond::Near => {
                self.unfounded <= self.to_come + u32::from(self.may_found && (self.founded > 0 || !is_finished))
            }
            Bond::Spread(skew) => {
                let least = self.held.0.keys().next_back().map_or(0, |most| most.saturating_sub(skew.most));
                let lacking = self.all.0.range(..least).map(|(members, &n)| u64::from(least - members) * u64::from(n));
                least <= self.ceiling && lacking.sum::<u64>() <= self.to_come.into()
            }
        }
    }

    fn counts(&self, class: usize) -> bool {
        let (is_member, holds) = self.parts[class];
        is_member && !(holds && self.bond == Bond::Near)
    }
}
