//! Finds the rule that keeps a gang from fitting, and what would change that.

use std::ops::Range;

use super::entangled;
use super::problem::{Class, Problem};
use super::rules::Rule;
use super::search::{Miss, Search};
use super::sizes::indivisible;
use super::table::Table;
use crate::fleet::{DomainId, Tree, Vantage};
use crate::{Gang, Hint, Implied, Limit, Name, Shortfall};

/// A limit, the group that it is on, and the class of pod that it counts.
struct Binding {
    group: Name,
    limit: Limit,
    class: Option<Class>,
    derived: Option<Implied>,
}

/// For a problem that certainly has no answer.
pub(super) fn shortfall(
    search: &mut Search,
    gang: &Gang,
    rules: &[Rule],
    chosen: &[bool],
    problem: &Problem,
) -> Shortfall {
    let now = binding(search, problem, rules);
    let hint = search.from(Vantage::Now, |search| {
        (!gang.has_bound())
            .then(|| widen(search, gang, rules, chosen).or_else(|| shrink(search, gang, rules, chosen)))?
    });
    let waiting_helps = match search.from(Vantage::Idle, |search| search.fits(problem)) {
        Ok(()) => Some(true),
        Err(Miss::Certain) => Some(false),
        Err(Miss::OutOfSteps) => None,
    };
    // If the gang can never fit, what other work holds now is beside the point.
    let vantage = if waiting_helps == Some(false) { Vantage::Idle } else { Vantage::Now };
    let ceiling = (vantage == Vantage::Idle).then(|| search.from(vantage, |search| binding(search, problem, rules)));
    let ceiling = ceiling
        .filter(|idle| idle.limit != now.limit && idle.group == now.group && idle.class.is_some())
        .map(|idle| idle.limit);
    let found = search.from(vantage, |search| described(search, now));
    Shortfall { ceiling, waiting_helps, hint, growing: gang.is_running(), ..found }
}

/// The rule that binds, as the search sees the cluster, and nothing of what would help.
pub(super) fn lasting(search: &mut Search, rules: &[Rule], problem: &Problem) -> Shortfall {
    let binding = binding(search, problem, rules);
    described(search, binding)
}

fn described(search: &mut Search, Binding { group, limit, class, derived }: Binding) -> Shortfall {
    let exclusions = class.as_ref().map(|class| search.open(class)).map(|id| search.table(id).census());
    Shortfall {
        group,
        limit,
        ceiling: None,
        derived,
        pod: class.map(|class| class.shape.requests.clone()),
        exclusions: exclusions.unwrap_or_default(),
        waiting_helps: None,
        hint: None,
        growing: false,
        in_the_way: None,
        protection: None,
        unmoved: None,
        moves: None,
        reserved: None,
    }
}

/// Counts each class of pod alone, then those that are nearly alike together, then all GPUs.
fn binding(search: &mut Search, problem: &Problem, rules: &[Rule]) -> Binding {
    let counted = by_class(search, problem, rules).or_else(|| by_class(search, &problem.relaxed()?, rules));
    let related = |search: &mut Search| {
        let (limit, class) = problem.is_entangled().then(|| entangled::shortage(search, problem))??;
        Some(Binding { group: Name::default(), limit, class: Some(problem.classes[class].clone()), derived: None })
    };
    counted.or_else(|| related(search)).unwrap_or_else(|| {
        let facts = Facts::new(search, problem);
        let (floor, needs) = (problem.floor(problem.all()), problem.needs(problem.all()));
        let within = (floor > 0).then(|| facts.level(floor));
        let (limit, derived) = match facts.too_few_accelerators(floor) {
            Some((need, free)) => (Limit::Accelerators { need, free, within }, None),
            None => (
                Limit::Combination { pods: needs.iter().map(|need| need.1).sum(), within },
                rules.iter().find_map(kind),
            ),
        };
        Binding { group: Name::default(), limit, class: None, derived }
    })
}

fn kind(rule: &Rule) -> Option<Implied> {
    rule.derived.as_ref().map(|listed| listed.kind)
}

/// Tries the plainest explanations first: one domain too small, then the cluster, then too few whole segments of one
/// rule, and then of all the rules on one level.
fn by_class(search: &mut Search, problem: &Problem, rules: &[Rule]) -> Option<Binding> {
    let facts = Facts::new(search, problem);
    let of_gang = |(limit, class): (Limit, usize), derived| Binding {
        group: Name::default(),
        limit,
        class: Some(problem.classes[class].clone()),
        derived,
    };
    let on = |rule: &Rule, found: (Limit, usize)| match problem.slots_of(&rule.ranks) == problem.all() {
        true => of_gang(found, kind(rule)),
        false => Binding { group: rule.group.name.clone(), ..of_gang(found, kind(rule)) },
    };
    let in_cluster = || {
        let fits = |class: usize| facts.tables[class].row(DomainId::ROOT).fit;
        let (class, need) = problem.needs(problem.all()).into_iter().find(|&(class, need)| fits(class) < need)?;
        Some(of_gang((Limit::Cluster { need, fits: fits(class) }, class), None))
    };
    let in_segments = |rule: &Rule| {
        let ties = rule.ties().map(|tie| problem.slots_of(&tie));
        Some(on(rule, facts.too_few_segments(rule, problem.slots_of(&rule.ranks), ties)?))
    };
    let on_level = |rule: &Rule| {
        let parts = problem.parts(problem.all(), rule.depth.checked_sub(1)?).filter(|part| part.len() > 1);
        Some(of_gang(facts.too_few_segments(rule, problem.all(), parts)?, kind(rule)))
    };
    let mut one_a_level: Vec<_> = rules.iter().filter(|rule| rule.depth > problem.floor(problem.all())).collect();
    one_a_level.sort_by_key(|rule| rule.depth);
    one_a_level.dedup_by_key(|rule| rule.depth);
    (rules.iter().find_map(|rule| Some(on(rule, facts.domain_too_small(rule)?))))
        .or_else(in_cluster)
        .or_else(|| rules.iter().filter(|rule| rule.segment.is_some()).find_map(in_segments))
        .or_else(|| one_a_level.into_iter().find_map(on_level))
}

struct Facts<'a> {
    tree: &'a Tree,
    /// By class.
    tables: Vec<&'a Table>,
    problem: &'a Problem,
}

impl<'a> Facts<'a> {
    fn new(search: &'a mut Search, problem: &'a Problem) -> Self {
        let ids: Vec<_> = problem.classes.iter().map(|class| search.open(class)).collect();
        Facts { tree: search.tree(), tables: ids.iter().map(|&id| search.table(id)).collect(), problem }
    }

    /// The GPUs needed, and the most that are free in one domain at `depth`.
    fn too_few_accelerators(&self, depth: usize) -> Option<(u64, u64)> {
        let need = self.problem.accelerators(&self.problem.needs(self.problem.all()));
        let within =
            self.problem.pin(self.problem.all()).map_or(DomainId::ROOT, |leaf| self.tree.ancestor(leaf, depth));
        let (table, domains) = (self.tables.first()?, self.tree.descendants(within, depth, |_| true));
        let free = domains.into_iter().map(|domain| u64::from(table.row(domain).free)).max()?;
        (free < need).then_some((need, free))
    }

    fn level(&self, depth: usize) -> Name {
        self.tree.topology().level_name(depth).into()
    }

    fn level_of(&self, rule: &Rule) -> Name {
        if kind(rule).is_some_and(|kind| kind != Implied::Slice) {
            "NVLink domain".into()
        } else {
            self.level(rule.depth)
        }
    }

    /// The first of the domains at `depth` in `within` with the highest score above 0.
    fn best(
        &self,
        class: usize,
        within: DomainId,
        depth: usize,
        score: impl Fn(DomainId) -> u32,
    ) -> Option<(Name, u32)> {
        let domains = self.tree.descendants(within, depth, |domain| self.tables[class].row(domain).fit > 0);
        let (domain, score) =
            domains.into_iter().rev().map(|domain| (domain, score(domain))).max_by_key(|best| best.1)?;
        Some((self.tree.nearest_name(domain).clone(), score))
    }

    /// The same by the pods that fit, which each parent knows without a look at its children.
    fn roomiest(&self, class: usize, depth: usize) -> Option<(Name, u32)> {
        let table = self.tables[class];
        let parents = self.tree.descendants(DomainId::ROOT, depth.checked_sub(1)?, |domain| table.row(domain).fit > 0);
        let parent = parents.into_iter().rev().max_by_key(|&parent| table.row(parent).widest_child)?;
        self.best(class, parent, depth, |domain| table.row(domain).fit)
    }

    fn domain_too_small(&self, rule: &Rule) -> Option<(Limit, usize)> {
        let (level, is_only_tie) = (self.level_of(rule), rule.ties().nth(1).is_none());
        rule.ties().map(|tie| self.problem.slots_of(&tie)).find_map(|slots| {
            let pin = self.problem.pin(slots.clone()).map(|leaf| self.tree.ancestor(leaf, rule.depth));
            self.problem.needs(slots).into_iter().find_map(|(class, need)| {
                let fit = |domain: DomainId| self.tables[class].row(domain).fit;
                let limit = match pin {
                    Some(domain) if fit(domain) < need => Limit::Pinned {
                        level: level.clone(),
                        domain: (!rule.needs_label || self.tree.name(domain).is_some())
                            .then(|| self.tree.nearest_name(domain).clone()),
                        need,
                        fits: fit(domain),
                    },
                    None if is_only_tie => {
                        let best = self.roomiest(class, rule.depth);
                        if best.as_ref().is_some_and(|best| best.1 >= need) {
                            return None;
                        }
                        Limit::Domain { level: level.clone(), need, best, total: fit(DomainId::ROOT) }
                    }
                    _ => return None,
                };
                Some((limit, class))
            })
        })
    }

    fn too_few_segments(
        &self,
        rule: &Rule,
        all: Range<usize>,
        ties: impl Iterator<Item = Range<usize>>,
    ) -> Option<(Limit, usize)> {
        let problem = self.problem;
        let open = ties.filter(|slots| problem.pin(slots.clone()).is_none());
        let segments: Vec<_> = open.flat_map(|slots| problem.needs(slots)).collect();
        let floor = Some(problem.floor(all.clone())).filter(|&floor| floor < rule.depth).unwrap_or(0);
        let within = problem.pin(all.clone()).map_or(DomainId::ROOT, |leaf| self.tree.ancestor(leaf, floor));
        problem.needs(all).into_iter().find_map(|(class, _)| {
            let sizes = segments.iter().filter(|segment| segment.0 == class).map(|segment| segment.1);
            let size = sizes.clone().max()?;
            let short = sizes.clone().rfind(|&pods| pods < size);
            let need = sizes.filter(|&pods| pods == size).count() as u32 + u32::from(short.is_some());
            let fit = |domain: DomainId| self.tables[class].row(domain).fit;
            let holds = |outer: DomainId| {
                let inner = self.tree.descendants(outer, rule.depth, |domain| fit(domain) > 0);
                let holds_short = short.is_some_and(|short| inner.iter().any(|&domain| fit(domain) % size >= short));
                inner.iter().map(|&domain| fit(domain) / size).fold(holds_short.into(), u32::saturating_add)
            };
            let (best, fits) = self.best(class, within, floor, holds)?;
            let within = (floor > 0).then(|| (self.level(floor), best));
            (fits < need).then(|| (Limit::Segments { level: self.level_of(rule), size, need, fits, within }, class))
        })
    }
}

fn fits(search: &mut Search, gang: &Gang, rules: &[Rule], chosen: &[bool]) -> bool {
    Problem::new(search, gang, rules, chosen).is_ok_and(|problem| search.surely_fits(&problem))
}

/// The least widening of the rules on one level that would do.
fn widen(search: &mut Search, gang: &Gang, rules: &[Rule], chosen: &[bool]) -> Option<Hint> {
    if rules.is_empty() || !fits(search, gang, &[], chosen) {
        return None;
    }
    let is_at = |rule: &Rule, depth: usize| rule.depth == depth && rule.derived.is_none();
    let depths = (1..=search.tree().host_depth()).rev().filter(|&depth| rules.iter().any(|rule| is_at(rule, depth)));
    let mut changes: Vec<_> = depths.flat_map(|from| (0..from).map(move |to| (from, to))).collect();
    changes.sort_by_key(|(from, to)| from - to);
    let (from, to) = changes.into_iter().find(|&(from, to)| {
        let widened =
            rules.iter().map(|rule| Rule { depth: if is_at(rule, from) { to } else { rule.depth }, ..rule.clone() });
        fits(search, gang, &widened.collect::<Vec<_>>(), chosen)
    })?;
    let level = |depth: usize| Name::from(search.tree().topology().level_name(depth));
    Some(Hint::Widen { from: level(from), to: (to > 0).then(|| level(to)) })
}

/// The most whole segments that would fit, for a gang of one role whose size no layout fixes.
fn shrink(search: &mut Search, gang: &Gang, rules: &[Rule], chosen: &[bool]) -> Option<Hint> {
    if gang.root.groups.len() > 1 || gang.root.walk().any(|group| group.work.is_some()) {
        return None;
    }
    let joined = indivisible(gang, rules);
    let ends: Vec<_> = (0..chosen.len()).filter(|&rank| chosen[rank] && !joined[rank]).collect();
    let first = |last: usize| -> Vec<_> { chosen.iter().enumerate().map(|(rank, &on)| on && rank <= last).collect() };
    let fitting = ends.partition_point(|&last| fits(search, gang, rules, &first(last)));
    let last = ends[fitting.checked_sub(1)?];
    Some(Hint::Shrink { members: chosen[..=last].iter().filter(|&&on| on).count() })
}
