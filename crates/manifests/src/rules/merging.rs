//! What several objects state, as one.

use super::{Stated, is_same_queue, malformed, worst};

impl Stated {
    /// What any of the pods states. With `placement`, they must also agree on where to go.
    pub fn merged<'a>(pods: impl Iterator<Item = &'a Stated>, placement: bool) -> Stated {
        fn agree<T: Clone + Default + PartialEq>(kept: &mut T, new: &T, what: &'static str) -> Option<&'static str> {
            if *kept == T::default() {
                kept.clone_from(new);
            }
            (*new != T::default() && kept != new).then_some(what)
        }
        let mut all = Stated::default();
        for rules in pods {
            let mut dispute = agree(&mut all.topology, &rules.topology, "the topology")
                .or(agree(&mut all.minimum, &rules.minimum, "the minimum"))
                .or(agree(&mut all.wait, &rules.wait, "the wait"));
            if let Some(queue) = &rules.queue
                && !is_same_queue(all.queue.get_or_insert_with(|| queue.clone()), queue)
            {
                dispute = dispute.or(Some("the queue"));
            }
            all.max_runtime = all.max_runtime.max(rules.max_runtime);
            all.checkpoint_every = all.checkpoint_every.max(rules.checkpoint_every);
            if placement {
                dispute = dispute
                    .or(agree(&mut all.required, &rules.required, "the required level"))
                    .or(agree(&mut all.preferred, &rules.preferred, "the preferred level"))
                    .or(agree(&mut all.segments, &rules.segments, "the segments"))
                    .or(agree(&mut all.hints.pod_set, &rules.hints.pod_set, "the pod set"))
                    .or(agree(&mut all.layout, &rules.layout, "the parallelism"))
                    .or(agree(&mut all.model, &rules.model, "the model"));
            }
            let dispute = dispute.map(|what| malformed("", format!("Its pods disagree on {what}")));
            all.obstacle = worst([all.obstacle.take(), rules.obstacle.clone(), dispute]);
            all.dialect = all.dialect.max(rules.dialect);
            all.disruption = all.disruption.max(rules.disruption);
            all.inherit_terms(rules);
            all.preemptible = all.preemptible.into_iter().chain(rules.preemptible).min();
            if all.warnings.is_empty() {
                all.warnings.clone_from(&rules.warnings);
            }
        }
        all
    }

    /// Takes from `outer` whatever it leaves unset, but for the minimum. Rules of placement are taken all or none.
    pub fn inherit(&mut self, outer: &Stated) {
        fn fill<T: Clone>(own: &mut Option<T>, outer: &Option<T>) {
            *own = own.take().or_else(|| outer.clone());
        }
        if !self.has_placement() && outer.has_placement() {
            (self.dialect, self.topology) = (outer.dialect, outer.topology.clone().or(self.topology.take()));
            (self.required, self.preferred) = (outer.required.clone(), outer.preferred.clone());
            self.segments.clone_from(&outer.segments);
            self.hints.pod_set.clone_from(&outer.hints.pod_set);
        } else if self.topology.is_none() && (self.dialect == outer.dialect || !self.has_placement()) {
            self.topology.clone_from(&outer.topology);
            self.dialect = if self.topology.is_some() { outer.dialect } else { self.dialect };
        }
        fill(&mut self.layout, &outer.layout);
        fill(&mut self.model, &outer.model);
        fill(&mut self.wait, &outer.wait);
        fill(&mut self.max_runtime, &outer.max_runtime);
        fill(&mut self.checkpoint_every, &outer.checkpoint_every);
        fill(&mut self.queue, &outer.queue);
        fill(&mut self.disruption, &outer.disruption);
        fill(&mut self.checkpoint, &outer.checkpoint);
        self.inherit_terms(outer);
        self.refuse(outer.obstacle.clone());
        self.warnings.extend(outer.warnings.iter().cloned());
    }

    /// Takes from `other` the foreign queue, priority class and preemptibility that it does not state itself.
    pub fn inherit_terms(&mut self, other: &Stated) {
        self.foreign_queue = self.foreign_queue.take().or_else(|| other.foreign_queue.clone());
        self.priority_class = self.priority_class.take().or_else(|| other.priority_class.clone());
        self.preemptible = self.preemptible.or(other.preemptible);
        let (own, other) = (&mut self.hints, &other.hints);
        own.workload_class = own.workload_class.take().or_else(|| other.workload_class.clone());
        own.kai_class = own.kai_class.take().or_else(|| other.kai_class.clone());
        own.project = own.project.take().or_else(|| other.project.clone());
    }
}
