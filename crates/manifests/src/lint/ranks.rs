//! A gang's tree of rules against its own ranks and levels.

use closeranks_engine::text::counted;
use closeranks_engine::{Gang, Group, Minimum, Preference, Segment, Topology};

use super::{Code, Flaw};
use crate::workloads::Workload;

const SEGMENTS: &[&str] =
    &["segment-size", "/segments", "slice-size", "slice-required", "subGroupPolicy", "partitionPolicy"];
const MINIMUM: &[&str] = &["min-member", "minMember", "minAvailable", "minReplicas", "min-parallelism"];

pub(super) fn find(gang: &Gang, workload: &Workload, topology: Option<&Topology>) -> Vec<Flaw> {
    let head = head(gang, workload);
    let (mut flaws, mandatory) = (Vec::new(), gang.mandatory());
    let mut stack = vec![(&gang.root, None)];
    while let Some((group, mut within)) = stack.pop() {
        let depth = |level: &str| topology?.depth_of(level);
        within = within.max(group.required.as_ref().and_then(|level| Some((depth(level)?, &**level))));
        let wider = |level: &str| within.filter(|&(own, _)| depth(level).is_some_and(|depth| depth < own)).map(|w| w.1);
        if let Some(Preference::Level(level)) = &group.preferred
            && let Some(required) = wider(level)
        {
            let message = format!("preferring one {level} adds nothing to requiring one {required}");
            flaws.push(Flaw::new(Code::NoEffect, &["preferred"], message, "Prefer a narrower level, or swap the two."));
        }
        for segment in &group.segments {
            if let Some(required) = wider(&segment.level) {
                let message = format!("segments in one {} add nothing to requiring one {required}", segment.level);
                flaws.push(Flaw::new(
                    Code::NoEffect,
                    SEGMENTS,
                    message,
                    "Give the segments a narrower level, or swap the two.",
                ));
            }
        }
        let hard = || group.segments.iter().filter(|segment| segment.required);
        flaws.extend(hard().find_map(|segment| {
            head.and_then(|head| behind_head(gang, group, segment, head))
                .or_else(|| across_layout(gang, group, segment))
        }));
        flaws.extend(head.and_then(|head| layout_behind_head(gang, group, head)));
        if gang.root.walk().any(|group| matches!(group.minimum, Minimum::Members(1..))) {
            let least = group.ranks.clone().filter(|&rank| mandatory[rank]).count();
            flaws.extend(below_group(gang, group, least, hard().map(|segment| segment.size).min()));
        }
        stack.extend(group.groups.iter().map(|inner| (inner, within)));
    }
    flaws
}

fn gpus(gang: &Gang, rank: usize) -> u64 {
    gang.members.get(rank).map_or(0, |member| member.shape.requests.accelerators())
}

/// What the owner calls a first pod that has a template of its own, and yet computes as rank 0.
fn head(gang: &Gang, workload: &Workload) -> Option<&'static str> {
    let name = match &*gang.id.kind {
        "PyTorchJob" => "Master",
        "LeaderWorkerSet" => "leader",
        "MPIJob" if workload.roles.last()?.first_index == 1 => "Launcher",
        _ => return None,
    };
    (gang.members.first()?.role.eq_ignore_ascii_case(name) && gpus(gang, 0) > 0).then_some(name)
}

fn behind_head(gang: &Gang, group: &Group, segment: &Segment, head: &str) -> Option<Flaw> {
    let (size, pods, level, kind) = (segment.size, gang.members.len(), &segment.level, &gang.id.kind);
    let (message, fix) = match group.ranks.start {
        _ if size < 2 || size >= pods => return None,
        // A LeaderWorkerSet may have its leader beside whole subgroups.
        _ if head == "leader" && !pods.is_multiple_of(size) => return None,
        1 => (
            format!(
                "the {head} is rank 0, so the workers' first segment is ranks 1 to {size}, and every group of {size} ranks lies in two"
            ),
            format!(
                "Move the rule, as `closeranks.dev/segments: {size}@{level}` on the {kind}, which counts the {head}."
            ),
        ),
        0 if pods % size == 1 => (
            format!(
                "the {head} is rank 0 of the first segment, so of {pods} pods the last Worker is alone in its segment"
            ),
            format!(
                "Give it {}, so that with the {head} they fill segments of {size}.",
                counted(pods as u64 - 2, "Worker")
            ),
        ),
        _ => return None,
    };
    Some(Flaw::new(Code::OutOfStep, SEGMENTS, message, fix))
}

fn layout_behind_head(gang: &Gang, group: &Group, head: &str) -> Option<Flaw> {
    let (span, kind) = nvlink_group(gang, group).filter(|_| group.work.is_some() && group.ranks.start == 1)?;
    let message =
        format!("the {head} is rank 0, but the parallelism leaves it out, so {kind} group can lie in two domains");
    let fix = format!("Move closeranks.dev/parallelism to the {}'s own metadata.", gang.id.kind);
    (span > gpus(gang, 1)).then(|| Flaw::new(Code::OutOfStep, &["parallelism"], message, fix))
}

/// The GPUs of the largest group of a layout over these ranks that needs NVLink, and what kind of group it is.
fn nvlink_group(gang: &Gang, group: &Group) -> Option<(u64, &'static str)> {
    let covers = |outer: &&Group| outer.ranks.start <= group.ranks.start && group.ranks.end <= outer.ranks.end;
    let outer = gang.root.walk().filter(covers).filter(|outer| outer.work.is_some()).last()?;
    let all = outer.ranks.clone().map(|rank| gpus(gang, rank)).fold(0, u64::saturating_add);
    let layout = outer.work.as_ref()?.layout.resolve(all).ok()?;
    [(layout.expert_span(), "an expert-parallel"), (layout.tensor_span(), "a tensor-parallel")]
        .into_iter()
        .max_by_key(|span| span.0)
}

fn across_layout(gang: &Gang, group: &Group, segment: &Segment) -> Option<Flaw> {
    let ((span, kind), each) = (nvlink_group(gang, group)?, gpus(gang, group.ranks.end.checked_sub(1)?));
    let held = each.saturating_mul(segment.size as u64);
    (segment.size < group.ranks.len() && each > 0 && !held.is_multiple_of(span.max(1))).then(|| {
        let message = format!("a segment has {}, so {kind} group of {span} can lie in two", counted(held, "GPU"));
        let fix = format!(
            "Make the segments a multiple of {} pods, or remove them: the parallelism implies its own.",
            span.div_ceil(each)
        );
        Flaw::new(Code::OutOfStep, SEGMENTS, message, fix)
    })
}

/// `least` of the group's pods are in the gang's minimum.
fn below_group(gang: &Gang, group: &Group, least: usize, segment: Option<usize>) -> Option<Flaw> {
    let each = gpus(gang, group.ranks.end.checked_sub(1)?).max(1);
    let copy = group.work.as_ref().map(|work| work.layout.with_any_dp().least_gpus().div_ceil(each) as usize);
    let units =
        segment.map(|size| (size, "a segment")).into_iter().chain(copy.map(|pods| (pods, "one copy of its model")));
    let is_cut = |&(size, _): &(usize, &str)| least < group.ranks.len() && !least.is_multiple_of(size.max(1));
    let (size, unit) = units.filter(is_cut).max()?;
    let message =
        format!("its minimum gives {} where {unit} takes {size}, which need each other", counted(least as u64, "pod"));
    let more = least.next_multiple_of(size).min(group.ranks.len()) - least;
    Some(Flaw::new(Code::MinimumTooLow, MINIMUM, message, format!("Raise the minimum by {more}.")))
}
