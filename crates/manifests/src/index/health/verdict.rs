//! Judges one node: whether it has failed, and which of its pods that costs.

use std::cmp::Reverse;

use closeranks_engine::{Closure, Effect, Millis, Name, Node, Taint, is_accelerator};

use super::History;
use crate::index::Index;
use crate::kind::Key;
use crate::node::UNREADY_TAINTS;
use crate::pod::{Phase, Pod};
use crate::rules::clipped;
use crate::scope::Scope;

#[derive(Default)]
pub(super) struct Verdict {
    /// It shows a sign of failure, whether or not the grace has passed.
    pub looks_dead: bool,
    /// It has failed, by a fault of its own.
    pub is_down: bool,
    pub closure: Option<Closure>,
    /// Each with why. Of two for one pod, the first counts.
    pub lost: Vec<(Key, String)>,
    /// When a grace ends.
    pub due: Option<Millis>,
}

impl Verdict {
    fn has_come(&mut self, due: Millis, now: Millis) -> bool {
        self.looks_dead = true;
        if due > now {
            self.due = Some(self.due.map_or(due, |other| other.min(due)));
        }
        due <= now
    }

    fn lose<'a>(&mut self, pods: impl IntoIterator<Item = &'a Pod>, why: &str) {
        let pods = pods.into_iter().filter(|pod| can_be_lost(pod));
        self.lost.extend(pods.map(|pod| (pod.key.clone(), why.to_owned())));
    }
}

fn can_be_lost(pod: &Pod) -> bool {
    pod.phase == Phase::Active && pod.member.as_ref().is_some_and(|member| !member.foreign)
}

impl Index {
    pub(super) fn judge(&self, name: &Name, history: &mut History, now: Millis) -> Verdict {
        let (health, mut verdict) = (&self.health, Verdict::default());
        let pods: Vec<_> = self.residents(name).collect();
        // Files show one moment, so what carries no time is taken to have lasted.
        let first_seen = if self.scope == Scope::Files { Millis::MIN } else { now };
        let clock = |since: &mut Option<Millis>, runs: bool| {
            *since = since.or(Some(first_seen)).filter(|_| runs);
            *since
        };
        let grace_ends = |since: Millis| since.max(health.calm_since).saturating_add(health.detection.unready_grace);
        let at_once = grace_ends(Millis::MIN);

        let node = self.nodes.get(name).zip(health.signs.get(name));
        let is_missing = node.is_none() && self.scope != Scope::Files && !health.unreadable.contains(name);
        // Watches are not in step, so a pod may name a node that is yet to be seen. One that was deleted has no grace.
        if let Some(since) = clock(&mut history.missing_since, is_missing && pods.iter().any(|pod| can_be_lost(pod)))
            && verdict.has_come(grace_ends(since), now)
        {
            verdict.lose(pods.iter().copied(), &format!("its node {name} was deleted"));
        }
        let unready = node.and_then(|(_, signs)| signs.unready);
        let seen_unready = clock(&mut history.unready_since, unready.is_some());
        let shortages = node.map(|(node, _)| shortages(node, &pods)).unwrap_or_default();
        let seen_short = clock(&mut history.short_since, !shortages.is_empty());
        let Some((node, signs)) = node else { return verdict };

        // A node's clock may be ahead of ours.
        if let Some(since) = unready.flatten().filter(|&since| since <= now).or(seen_unready)
            && verdict.has_come(grace_ends(since), now)
        {
            verdict.is_down = true;
            verdict.lose(pods.iter().copied(), &format!("its node {name} is not ready"));
        }
        if let Some((condition, status)) = signs.conditions.iter().find(|c| health.detection.conditions.contains(c)) {
            verdict.closure = Some(Closure::Unhealthy);
            if verdict.has_come(at_once, now) {
                verdict.is_down = true;
                let status = if *status { "True" } else { "False" };
                verdict.lose(pods.iter().copied(), &format!("its node {name} has {}={status}", clipped(condition)));
            }
        }
        // In these two cases the node is closed until the pods have gone, so that they take up no place in its slice.
        for pod in &pods {
            if let Some(taint) = expelling(node, pod)
                && verdict.has_come(at_once, now)
            {
                verdict.closure = Some(Closure::Unhealthy);
                verdict.lose([*pod], &format!("its node {name} has the NoExecute taint {}", clipped(&taint.key)));
            }
        }
        if seen_short.is_some_and(|since| verdict.has_come(grace_ends(since), now)) {
            (verdict.is_down, verdict.closure) = (true, Some(Closure::Unhealthy));
            for resource in shortages {
                let left = node.allocatable.get(resource);
                let why = format!("its node {name} has only {left} {} left", clipped(resource));
                verdict.lose(excess(&pods, resource, left), &why);
            }
        }
        verdict
    }
}

fn expelling<'a>(node: &'a Node, pod: &Pod) -> Option<&'a Taint> {
    let expels = |taint: &&Taint| taint.effect == Effect::NoExecute && !UNREADY_TAINTS.contains(&&*taint.key);
    let member = pod.member.as_ref().filter(|member| !member.foreign && member.seat.template.obstacle.is_none())?;
    member.seat.template.shape.filter.untolerated(node.taints.iter().filter(expels))
}

fn held(pod: &Pod, resource: &str) -> u64 {
    pod.requests.as_ref().map_or(0, |requests| requests.get(resource))
}

fn total<'a>(pods: impl IntoIterator<Item = &'a &'a Pod>, resource: &str) -> u64 {
    pods.into_iter().map(|pod| held(pod, resource)).fold(0, u64::saturating_add)
}

/// The accelerators of which its pods hold more than it has.
fn shortages<'a>(node: &Node, pods: &[&'a Pod]) -> Vec<&'a Name> {
    let requested = pods.iter().filter_map(|pod| pod.requests.as_deref()).flat_map(|requests| requests.iter());
    let mut resources: Vec<_> = requested.map(|(name, _)| name).filter(|name| is_accelerator(name)).collect();
    resources.sort();
    resources.dedup();
    resources.retain(|resource| total(pods, resource) > node.allocatable.get(resource));
    resources
}

/// The pods that no longer fit. Which device broke cannot be seen from here, so the youngest go.
fn excess<'a>(pods: &[&'a Pod], resource: &str, left: u64) -> Vec<&'a Pod> {
    let mut over = total(pods.iter().filter(|pod| pod.phase == Phase::Active), resource).saturating_sub(left);
    let mut pods: Vec<_> = pods.iter().copied().filter(|pod| can_be_lost(pod) && held(pod, resource) > 0).collect();
    pods.sort_by_key(|&pod| Reverse((pod.member.as_ref().and_then(|m| m.bound_at.or(m.created)), &pod.key)));
    pods.retain(|pod| {
        let goes = over > 0;
        over = over.saturating_sub(held(pod, resource));
        goes
    });
    pods
}
