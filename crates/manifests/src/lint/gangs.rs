//! Each gang of the input, as the scheduler would see it.

use std::collections::BTreeSet;

use closeranks_documents::Location;
use closeranks_engine::text::{counted, nearest};
use closeranks_engine::{Gang, Group, Minimum, Preference, Reason, Topology};

use super::{Blind, Code, Finding, Flaw, Gaps, ranks, remedies};
use crate::files::Loader;
use crate::groups::forming::UNKNOWN_SCHEDULER;
use crate::policies::claim::DEFAULT_SCHEDULER;
use crate::rules::{Dialect, Stated, clipped};
use crate::workloads::{Start, Workload};

/// Also returns where each gang is that states a rule or names a scheduler of ours. The others are not judged.
pub(super) fn find(
    loader: &mut Loader,
    served: &[String],
    blind: Blind,
    gaps: &mut Gaps,
) -> (Vec<Finding>, Vec<Location>) {
    loader.index.default_topology();
    let (mut found, mut ours) = (Vec::new(), Vec::new());
    for gang in
        Vec::from_iter(loader.index.world().gangs().filter(|gang| loader.locate(&gang.id, None).is_some()).cloned())
    {
        let Some(workload) = loader.index.workload_of(&gang.id) else { continue };
        let mut flaws = Vec::from_iter(wrong_scheduler(&workload, served));
        let is_served = workload.roles.iter().any(|role| served.iter().any(|name| **name == *role.template.scheduler));
        let is_grouped =
            loader.index.roster(&gang.id).is_some_and(|roster| roster.owner().is_none()) && gang.members.len() > 1;
        if flaws.is_empty() && !is_served && !is_grouped && workload.all_rules().all(says_nothing) {
            continue;
        }
        let stated = workload.all_rules().filter_map(|rules| rules.obstacle.clone()).chain(gang.blocked.clone());
        let mut reasons = Vec::from_iter(stated.chain(loader.index.impediments(&gang, !blind.nodes)));
        for later in later_roles(&gang, &workload) {
            reasons.extend(loader.index.impediments(&later, !blind.nodes));
        }
        let topology = loader.index.world().topology(&gang.topology);
        let unlabelled =
            topology.filter(|_| !blind.nodes).map_or(Vec::new(), |levels| unlabelled(loader, &gang, levels));
        // No node serves a claim that is at fault, which needs no second finding.
        let is_explained =
            !unlabelled.is_empty() || reasons.iter().any(|it| it.culprit().is_some_and(|it| it == "resourceClaims"));
        let reasons = reasons.iter().filter(|reason| !(is_explained && matches!(reason, Reason::NoRoom(_))));
        flaws.extend(reasons.filter_map(|reason| remedies::of_reason(reason, &loader.slips(&gang), blind)));
        let warnings = loader.index.roster(&gang.id).map(|roster| roster.warnings()).unwrap_or_default();
        let lacks_queue = flaws.iter().any(|flaw| flaw.code == Code::MissingQueue)
            || warnings.iter().any(|it| it.contains("so no quota of"));
        let warnings = warnings.iter().filter(|it| !(gaps.takes(it) || (lacks_queue && it.contains("ResourceFlavor"))));
        flaws.extend(warnings.filter_map(|it| remedies::of_warning(it)).filter(|flaw| blind.can_judge(flaw.code)));
        flaws.extend(
            unlabelled.into_iter().chain(alone(&gang, &workload)).chain(ranks::find(&gang, &workload, topology)),
        );

        ours.extend(loader.locate(&gang.id, None).cloned());
        found.extend(flaws.into_iter().filter_map(|Flaw { code, near, message, fix }| {
            Some(Finding { location: loader.locate_any(&gang.id, &near)?.clone(), code, object: None, message, fix })
        }));
    }
    (found, ours)
}

/// For each role that starts once others have completed, the gang as it is when only that role runs.
fn later_roles(gang: &Gang, workload: &Workload) -> Vec<Gang> {
    const MOST: usize = 16;
    fn single_out(group: &mut Group, name: &str) {
        match group.name.strip_prefix("role ") {
            Some(own) => group.minimum = if own == name { Minimum::All } else { Minimum::Members(0) },
            None => group.groups.iter_mut().for_each(|inner| single_out(inner, name)),
        }
    }
    let later = workload.roles.iter().filter(|role| role.start == Start::AfterComplete && role.rules.minimum.is_none());
    let alone = later.take(MOST).map(|role| {
        let mut gang = gang.clone();
        single_out(&mut gang.root, &role.name);
        gang
    });
    alone.collect()
}

impl Blind {
    pub(super) fn can_judge(self, code: Code) -> bool {
        match code {
            Code::MissingQueue => !self.queues,
            Code::UnknownLevel => !self.levels,
            Code::MissingObject => !self.nodes,
            _ => true,
        }
    }
}

fn says_nothing(rules: &Stated) -> bool {
    !rules.has_placement()
        && (rules.minimum.is_none() && rules.layout.is_none() && rules.obstacle.is_none())
        && (rules.queue.is_none() && rules.foreign_queue.is_none())
}

fn wrong_scheduler(workload: &Workload, served: &[String]) -> Option<Flaw> {
    let names = workload.roles.iter().map(|role| &*role.template.scheduler).filter(|name| *name != UNKNOWN_SCHEDULER);
    let names =
        Vec::from_iter(BTreeSet::from_iter(names.map(|name| if name.is_empty() { DEFAULT_SCHEDULER } else { name })));
    let (ours, is_served) = (served.first()?, |name: &str| served.iter().any(|served| served == name));
    let flaw = |code, message: String, name: &str| {
        Some(Flaw::new(
            code,
            &[name, "schedulerName", "closeranks.dev/", "kai.", "kueue.", "volcano."],
            message,
            format!("Set `schedulerName: {ours}` in every pod template."),
        ))
    };
    let other = names.iter().copied().find(|name| !is_served(name))?;
    let shown = clipped(other);
    if let Some(first) = names.iter().find(|name| is_served(name)) {
        return flaw(
            Code::NotOneGang,
            format!("some of its pods name `{first}` and others `{shown}`, so they do not start together"),
            other,
        );
    } else if nearest(other, served.iter().map(String::as_str)).is_some() {
        return flaw(
            Code::WrongScheduler,
            format!("its pods name the scheduler `{shown}`, so they would wait for ever"),
            other,
        );
    }
    let has_kueue = workload.all_rules().any(|rules| matches!(rules.foreign_queue, Some((Dialect::Kueue, _))));
    let reads = |dialect: Dialect| match dialect {
        Dialect::Native => false,
        Dialect::Labels => true,
        Dialect::Kai => other.contains("kai") || other.contains("runai"),
        Dialect::Kueue => has_kueue,
        Dialect::Volcano => {
            other.contains("volcano")
                || workload.source.as_ref().is_some_and(|s| s.key.kind.group().contains("volcano"))
        }
    };
    let dialects = workload.all_rules().flat_map(|rules| {
        let native = (rules.queue.is_some() || rules.layout.is_some()).then_some(Dialect::Native);
        let minimum = rules.minimum.filter(|(_, key)| key.starts_with("closeranks.dev/")).map(|_| Dialect::Native);
        [
            rules.has_placement().then_some(rules.dialect),
            native,
            minimum,
            rules.foreign_queue.as_ref().map(|queue| queue.0),
        ]
    });
    match dialects.flatten().find(|&dialect| !reads(dialect))? {
        Dialect::Kueue => {
            let (message, fix) =
                ("it has Kueue's topology rules but no Kueue queue", "Add the label kueue.x-k8s.io/queue-name.");
            Some(Flaw::new(
                Code::MissingQueue,
                &["kueue."],
                format!("{message}, so `{shown}` places it without them"),
                fix,
            ))
        }
        dialect => flaw(
            Code::WrongScheduler,
            format!("its pods go to `{shown}`, which does not read {} rules", dialect.owner()),
            other,
        ),
    }
}

/// A rule that ties a pod to no other.
fn alone(gang: &Gang, workload: &Workload) -> Option<Flaw> {
    let ties = |rules: &Stated| rules.required.is_some() || !rules.segments.is_empty();
    let fix = match &*gang.id.kind {
        _ if gang.members.len() > 1 || !workload.all_rules().any(ties) => return None,
        "Pod" | "Deployment" | "StatefulSet" => {
            "Give the pods closeranks.dev/gang and closeranks.dev/gang-size, or make them with a Job, a JobSet or a LeaderWorkerSet."
        }
        _ => return None,
    };
    Some(Flaw::new(
        Code::NotOneGang,
        &["required", "segment"],
        "each pod is a gang by itself, so the rule keeps nothing together",
        fix,
    ))
}

/// The levels that the gang names and no node has.
fn unlabelled(loader: &Loader, gang: &Gang, topology: &Topology) -> Vec<Flaw> {
    let named = gang.root.walk().flat_map(|group| {
        let preferred =
            group.preferred.iter().filter_map(|p| if let Preference::Level(level) = p { Some(level) } else { None });
        let parts = group.segments.iter().map(|segment| &segment.level).chain(group.ties.iter().map(|tie| &tie.level));
        group.required.iter().chain(preferred).chain(parts)
    });
    let flaws = BTreeSet::from_iter(named).into_iter().filter_map(|word| {
        let level = topology.levels().get(topology.depth_of(word)? - 1)?;
        let nodes = || loader.index.world().nodes().map(|view| view.node);
        let open = Vec::from_iter(nodes().filter(|node| {
            let takes = |shape: &closeranks_engine::Shape| {
                shape.requests.real().all(|(name, amount)| node.allocatable.get(name) >= amount)
            };
            gang.members
                .chunk_by(|a, b| a.shape == b.shape)
                .any(|run| run[0].shape.filter.selects(&node.name, &node.labels) && takes(&run[0].shape))
        }));
        (!open.is_empty() && open.iter().all(|node| level.value(&node.labels).is_none())).then(|| {
            let label = clipped(&level.label);
            let message = format!(
                "of the {} that it could use, none has `{label}`, the label of the level `{}`",
                counted(open.len() as u64, "node"),
                clipped(word)
            );
            Flaw::new(
                Code::UnlabelledLevel,
                &[word],
                message,
                format!("Label the nodes with `{label}`, or name a level that they have."),
            )
        })
    });
    flaws.collect()
}
