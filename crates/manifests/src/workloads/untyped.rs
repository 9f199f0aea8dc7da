//! The fields of owners that are read from their JSON and not into a type, which a snapshot must keep as well.

use super::site;
use crate::api::{Meta, Named, PodSpec, PodTemplate, Strings};
use crate::kind::Kind;
use crate::redact::Copying;

type Keep = fn(Copying);

/// What `parents.rs` and `train_job.rs` read. `*` is every item of a list.
const OF_PARENTS: [(&str, Keep); 18] = [
    ("status.lastScheduleTime", scalar),
    ("spec.clusterSelector", |it| it.keep::<Strings>()),
    ("spec.runtimeRef.name", scalar),
    ("spec.runtimeRef.kind", scalar),
    ("spec.labels", |it| it.keep::<Strings>()),
    ("spec.annotations", |it| it.keep::<Strings>()),
    ("spec.template.metadata", |it| it.keep::<Meta>()),
    ("spec.mlPolicy.numNodes", scalar),
    ("spec.mlPolicy.mpi", scalar),
    ("spec.mlPolicy.mpi.runLauncherAsNode", scalar),
    ("spec.podSpecOverrides.*", |it| it.keep::<PodSpec>()),
    ("spec.podSpecOverrides.*.targetJobs", |it| it.keep::<Vec<Named>>()),
    ("spec.podTemplateOverrides.*", |it| it.keep::<PodTemplate>()),
    ("spec.podTemplateOverrides.*.targetJobs", |it| it.keep::<Vec<Named>>()),
    ("spec.runtimePatches.*.trainingRuntimeSpec.template.metadata", |it| it.keep::<Meta>()),
    ("spec.runtimePatches.*.trainingRuntimeSpec.template.spec.replicatedJobs.*", |it| it.keep::<Named>()),
    ("spec.runtimePatches.*.trainingRuntimeSpec.template.spec.replicatedJobs.*.template.metadata", |it| {
        it.keep::<Meta>()
    }),
    ("spec.runtimePatches.*.trainingRuntimeSpec.template.spec.replicatedJobs.*.template.spec.template", |it| {
        it.keep::<PodTemplate>()
    }),
];

pub(crate) fn keep_untyped(kind: Kind, mut object: Copying) {
    match kind {
        Kind::Site(kind) => site::keep_read(kind, object),
        _ if kind.is_parent() || kind.is_runtime() => {
            for (path, keep) in OF_PARENTS {
                follow(object.by_ref(), &Vec::from_iter(path.split('.')), keep);
            }
        }
        _ => {}
    }
}

pub(super) fn scalar(mut it: Copying) {
    it.outline();
}

fn follow(mut at: Copying, path: &[&str], keep: Keep) {
    let [step, rest @ ..] = path else { return keep(at) };
    for step in if *step == "*" { at.steps() } else { vec![(*step).to_owned()] } {
        at.by_ref().inner(&step).into_iter().for_each(|inner| follow(inner, rest, keep));
    }
}
