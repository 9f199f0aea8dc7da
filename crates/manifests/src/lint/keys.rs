//! Labels and annotations that are misspelt, or are written where their scheduler does not read them.

use closeranks_engine::text::nearest;
use serde_json::Value;

use super::{Code, Flaw};
use crate::rules::clipped;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Label,
    Annotation,
    Either,
}

/// Where a key is read. A bare pod is its own owner.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    Owner,
    /// Also the template of each of a JobSet's Jobs, and the pod templates of these kinds.
    OwnerOr(&'static [&'static str]),
    Pod,
    /// Also these kinds of owner.
    PodOr(&'static [&'static str]),
    Any,
}

const RAY: &[&str] = &["RayCluster", "RayJob", "RayService"];
const SERVING: &[&str] = &["Deployment", "StatefulSet", "LeaderWorkerSet"];
const LWS: &[&str] = &["LeaderWorkerSet"];

/// Each prefix, with the keys under it that bear on placement.
const KEYS: [(&str, Form, Home, &[&str]); 23] = [
    ("closeranks.dev/", Form::Annotation, Home::Any, &["required", "preferred", "segments", "min-members", "topology"]),
    ("closeranks.dev/", Form::Annotation, Home::Any, &["parallelism", "model", "wait", "max-runtime", "disruption"]),
    ("closeranks.dev/", Form::Either, Home::Any, &["queue", "gang", "gang-size", "role", "rank"]),
    ("kai.scheduler/", Form::Label, Home::Any, &["queue", "preemptibility"]),
    ("kai.scheduler/", Form::Annotation, Home::Any, &["topology"]),
    (
        "kai.scheduler/",
        Form::Annotation,
        Home::OwnerOr(RAY),
        &["topology-required-placement", "topology-preferred-placement"],
    ),
    ("kai.scheduler/", Form::Annotation, Home::OwnerOr(&[]), &["batch-min-member"]),
    ("kai.scheduler/", Form::Annotation, Home::PodOr(LWS), &["segment-size"]),
    ("kai.scheduler/segment-topology-", Form::Annotation, Home::Pod, &["required-placement", "preferred-placement"]),
    ("kai.scheduler/", Form::Label, Home::Pod, &["subgroup-name"]),
    ("", Form::Annotation, Home::Any, &["pod-group-name"]),
    (
        "kueue.x-k8s.io/",
        Form::Label,
        Home::OwnerOr(SERVING),
        &["queue-name", "priority-class", "max-exec-time-seconds"],
    ),
    (
        "kueue.x-k8s.io/podset-",
        Form::Annotation,
        Home::Pod,
        &["required-topology", "preferred-topology", "unconstrained-topology"],
    ),
    ("kueue.x-k8s.io/podset-", Form::Annotation, Home::Pod, &["slice-required-topology", "slice-size", "group-name"]),
    ("kueue.x-k8s.io/podset-", Form::Annotation, Home::Pod, &["slice-required-topology-constraints"]),
    ("kueue.x-k8s.io/", Form::Either, Home::Pod, &["pod-group-name", "pod-group-total-count"]),
    ("volcano.sh/", Form::Annotation, Home::PodOr(LWS), &["network-topology-mode", "network-topology-highest-tier"]),
    ("scheduling.volcano.sh/", Form::Annotation, Home::Owner, &["group-min-member"]),
    ("scheduling.k8s.io/", Form::Annotation, Home::Pod, &["group-name"]),
    ("scheduling.x-k8s.io/", Form::Label, Home::Pod, &["pod-group"]),
    ("yunikorn.apache.org/", Form::Annotation, Home::Pod, &["task-groups", "task-group-name"]),
    ("alpha.jobset.sigs.k8s.io/", Form::Annotation, Home::OwnerOr(&[]), &["exclusive-topology"]),
    (
        "leaderworkerset.sigs.k8s.io/",
        Form::Annotation,
        Home::Owner,
        &["exclusive-topology", "subgroup-exclusive-topology"],
    ),
];

/// Real keys that are a slip away from those above.
const LOOKALIKES: [&str; 3] =
    ["kueue.x-k8s.io/podset", "scheduling.volcano.sh/group-name", "kueue.x-k8s.io/pod-group-pod-index"];
/// Of the kinds that people put beside a workload, those that make no pods.
const PODLESS: [&str; 9] = [
    "Service",
    "ConfigMap",
    "Secret",
    "Namespace",
    "Node",
    "ServiceAccount",
    "PersistentVolumeClaim",
    "PodDisruptionBudget",
    "PriorityClass",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder {
    Podless,
    BarePod,
    Owner,
    /// Of Jobs, in a CronJob or a JobSet.
    JobTemplate,
    PodTemplate,
}

struct Walker<'a> {
    kind: &'a str,
    owner: &'a Value,
    known: Vec<(String, Form, Home)>,
    path: Vec<String>,
    found: Vec<(Vec<String>, Flaw)>,
}

/// Each with the path of its key.
pub(super) fn find(api_version: &str, kind: &str, object: &Value) -> Vec<(Vec<String>, Flaw)> {
    let known = KEYS
        .iter()
        .flat_map(|&(prefix, form, home, words)| words.iter().map(move |word| (format!("{prefix}{word}"), form, home)));
    let mut walker =
        Walker { kind, owner: &object["metadata"], known: known.collect(), path: Vec::new(), found: Vec::new() };
    let holder = match kind {
        "Pod" => Holder::BarePod,
        _ if PODLESS.contains(&kind) && !api_version.contains("knative") => Holder::Podless,
        _ => Holder::Owner,
    };
    walker.judge(object, holder);
    walker.path.push("spec".into());
    walker.descend(&object["spec"]);
    walker.found
}

impl Walker<'_> {
    fn descend(&mut self, value: &Value) {
        if value["spec"]["containers"].is_array() {
            return self.judge(value, Holder::PodTemplate);
        } else if value["spec"]["template"].is_object() {
            self.judge(value, Holder::JobTemplate);
        }
        let entries = value.as_object().into_iter().flatten().map(|(key, inner)| (key.clone(), inner));
        for (step, inner) in
            entries.chain((0usize..).map(|at| at.to_string()).zip(value.as_array().into_iter().flatten()))
        {
            self.path.push(step);
            self.descend(inner);
            self.path.pop();
        }
    }

    fn judge(&mut self, holder: &Value, what: Holder) {
        for (field, form) in [("labels", Form::Label), ("annotations", Form::Annotation)] {
            for key in holder["metadata"][field].as_object().into_iter().flatten().map(|(key, _)| key) {
                let is_also = |meta: &Value, field: &str| !meta[field][key].is_null();
                let flaw = match self.known.iter().find(|known| known.0 == *key) {
                    None => self.misspelt(key),
                    Some(_) if what == Holder::Podless => {
                        let message = format!("{key} does nothing on a {}, which makes no pods", clipped(self.kind));
                        // Charts put one set of labels on all that they make.
                        (form == Form::Annotation)
                            .then(|| Flaw::new(Code::WrongObject, &[], message, "Move it to the workload."))
                    }
                    Some(&(_, wanted, _)) if ![form, Form::Either].contains(&wanted) => {
                        let (other, one) = if wanted == Form::Label {
                            ("labels", "a label")
                        } else {
                            ("annotations", "an annotation")
                        };
                        let flaw = Flaw::new(
                            Code::WrongObject,
                            &[],
                            format!("{key} is read only as {one}"),
                            format!("Move it under metadata.{other}."),
                        );
                        (!is_also(&holder["metadata"], other)).then_some(flaw)
                    }
                    Some(_) if what == Holder::PodTemplate && is_also(self.owner, field) => None,
                    Some(&(.., home)) => self.misplaced(key, home, what),
                };
                let path = self.path.iter().cloned().chain(["metadata".into(), field.into(), key.clone()]);
                self.found.extend(flaw.map(|flaw| (path.collect(), flaw)));
            }
        }
    }

    fn misspelt(&self, key: &str) -> Option<Flaw> {
        const MOST_SLIPS: usize = 2;
        let (domain, word) = key.split_once('/').filter(|_| !LOOKALIKES.contains(&key))?;
        let is_close = |known: &&str| {
            let (known_domain, known_word) = known.split_once('/').unwrap_or_default();
            let near = |written: &str, meant: &str| {
                written.len().abs_diff(meant.len()) <= MOST_SLIPS && nearest(written, [meant]).is_some()
            };
            (domain == known_domain && near(word, known_word)) || (word == known_word && near(domain, known_domain))
        };
        let meant = nearest(key, self.known.iter().map(|known| known.0.as_str()).filter(is_close))?;
        let message = format!("no scheduler reads `{}`, so it does nothing", clipped(key));
        Some(Flaw::new(Code::Misspelt, &[], message, format!("Write `{meant}`.")))
    }

    fn misplaced(&self, key: &str, home: Home, holder: Holder) -> Option<Flaw> {
        let kind = clipped(self.kind);
        let (here, there) = match (home, holder) {
            (Home::OwnerOr(kinds), Holder::PodTemplate) | (Home::PodOr(kinds), Holder::Owner)
                if kinds.contains(&self.kind) =>
            {
                return None;
            }
            (Home::Owner | Home::OwnerOr(_), Holder::PodTemplate) => {
                ("a pod template".into(), format!("the {kind}'s own metadata"))
            }
            (Home::Pod | Home::PodOr(_), Holder::Owner) => (format!("a {kind}"), "the pod template's metadata".into()),
            (Home::Pod | Home::PodOr(_), Holder::JobTemplate) => {
                ("a Job's template".into(), "the pod template's metadata".into())
            }
            _ => return None,
        };
        let message = format!("{key} is on {here}, where the scheduler that defines it does not read it");
        Some(Flaw::new(Code::WrongObject, &[], message, format!("Move it to {there}.")))
    }
}
