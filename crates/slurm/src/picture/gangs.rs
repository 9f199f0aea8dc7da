//! A job as a gang with one member on each node.

use std::sync::Arc;

use closeranks_engine::{
    Bond, Disruption, Gang, GangId, Group, HOST_LABEL, Link, MAX_MEMBERS, Member, MemberState, Millis, Minimum, Name,
    NodeFilter, Relation, Requirement, Segment, Shape, Subject, Survival, Terms, Test, Timing, Toleration, Topology,
    Work, crowd,
};

use super::{FEATURES, Picture, SPARE, TOPOLOGY};
use crate::ask::Ask;
use crate::comment::Rules;
use crate::{Job, features};

const KIND: &str = "job";

pub(crate) fn gang_id(job: &Job) -> GangId {
    GangId { name: job.id.clone(), namespace: job.user.clone(), kind: KIND.into() }
}

impl Picture<'_> {
    /// With no member bound.
    pub(crate) fn gang(&self, job: &Job, rules: &Rules, range: (u32, u32)) -> Gang {
        let ask = Ask::of(job, range, self.site, &self.largest);
        // Only so many nodes could ever serve it.
        let size = (ask.most as usize).min(self.snapshot.nodes.len().max(ask.least as usize)).min(MAX_MEMBERS);
        let mut shape = Shape { requests: ask.each.clone(), filter: self.filter(job) };
        if ask.could_double(&self.largest) {
            let (own, what) = (crowd(&job.id), "having one of its members".into());
            shape.requests.set(&own, 1);
            shape.filter.relations.push(Relation { bond: Bond::Apart, crowd: own, key: HOST_LABEL.into(), what });
        }
        let (shape, role) = (Arc::new(shape), Name::from("node"));
        let member = |index| Member { role: role.clone(), index, shape: shape.clone(), state: MemberState::Pending };

        let levels = self.world.topology(TOPOLOGY).map_or(&[][..], Topology::levels);
        let leaf = levels.iter().find(|level| &*level.name == "leaf").or(levels.last()).map(|level| &level.name);
        let block = levels.iter().find(|level| level.link == Link::Nvlink).map(|level| &level.name).or(leaf);
        let mut segments = rules.segments.clone();
        let one_leaf = (self.most_leaves(job) == Some(1)).then_some(size);
        for (size, level) in [(rules.segment.or(job.wants.segment), block), (one_leaf, leaf)] {
            segments.extend(size.zip(level).map(|(size, level)| Segment {
                size,
                level: level.clone(),
                required: true,
            }));
        }
        let has_work = rules.layout.is_some() || rules.model.is_some();
        let work = has_work.then(|| Work { layout: rules.layout.unwrap_or_default(), model: rules.model.clone() });
        Gang {
            id: gang_id(job),
            priority: 0,
            submitted: job.submitted,
            timing: Timing {
                wait: rules.wait,
                max_runtime: job.time_limit,
                checkpoint_every: rules.checkpoint_every,
                interrupted: job.restarts > 0,
                ..Timing::default()
            },
            terms: Terms { disruption: Some(Disruption::Never), survives: Survival::Whole, ..Terms::default() },
            topology: TOPOLOGY.into(),
            members: (0..size as u32).map(member).collect(),
            root: Group {
                ranks: 0..size,
                minimum: if (ask.least as usize) < size { Minimum::Members(ask.least as usize) } else { Minimum::All },
                required: rules.required.clone(),
                preferred: rules.preferred.clone(),
                segments,
                work: work.map(Arc::new),
                ..Group::default()
            },
            blocked: None,
        }
    }

    /// Its `--switches`, until the time that it waits for them is up.
    pub(crate) fn most_leaves(&self, job: &Job) -> Option<usize> {
        let since = job.submitted.max(job.eligible.filter(|&at| at <= self.now && job.restarts > 0).unwrap_or(0));
        job.wants.switches.filter(|(_, wait)| self.now < since + wait).map(|(most, _)| most)
    }

    fn filter(&self, job: &Job) -> NodeFilter {
        let mut filter = NodeFilter::default();
        if !job.wants.features.is_empty() {
            let sets =
                self.feature_sets.iter().filter(|(_, set)| features::meets(&job.wants.features, set) == Some(true));
            let test = Test::In(sets.map(|(name, _)| name.clone()).collect());
            filter.all.push(Requirement { subject: Subject::Label(FEATURES.into()), test });
        }
        let ends = job.time_limit.map_or(Millis::MAX, |limit| self.now + limit);
        let coming = self.snapshot.reservations.iter().filter(|it| self.now < it.start && it.start < ends);
        let barred = Vec::from_iter(job.excluded_nodes.iter().chain(coming.flat_map(|it| &it.nodes)).cloned());
        filter.all.extend(
            (!barred.is_empty()).then_some(Requirement { subject: Subject::NodeName, test: Test::NotIn(barred) }),
        );
        filter
    }
}

/// With exactly this many members, all like its first, and all needed.
pub(crate) fn resized(mut gang: Gang, size: usize) -> Gang {
    if let Some(first) = gang.members.first().cloned() {
        let more = (gang.members.len()..size).map(|index| Member { index: index as u32, ..first.clone() });
        gang.members.extend(Vec::from_iter(more));
    }
    gang.members.truncate(size);
    (gang.root.ranks, gang.root.minimum) = (0..gang.members.len(), Minimum::All);
    gang
}

pub(crate) fn open_spares(shape: &Shape) -> Arc<Shape> {
    let mut shape = shape.clone();
    shape.filter.tolerations.push(Toleration { key: Some(SPARE.into()), value: None, effect: None });
    Arc::new(shape)
}
