//! What to do about the reasons and warnings that planning gives.

use closeranks_engine::text::counted;
use closeranks_engine::{Limit, Name, Reason, Shortfall};

use super::{Blind, Code, Flaw};

/// A phrase of a warning, the key to point at, and what to do. With no code, nothing is wrong with what was written.
const WARNINGS: [(&str, &str, Option<Code>, &str); 20] = [
    ("so it is not planned now", "", None, ""),
    ("is not in the input", "", None, ""),
    ("nothing to plan", "", None, ""),
    ("NVLink clique", "", None, ""),
    ("only on a pod template", "", None, ""),
    ("which KAI takes as 0", "", Some(Code::QueueRefuses), "State each limit."),
    ("alone in its pod set group", "podset-group-name", Some(Code::NotOneGang), "Give the roles the same group name."),
    (
        "so that is not counted",
        "queue",
        Some(Code::QueueRefuses),
        "Give it one, unless Kueue is set to exclude that resource.",
    ),
    ("so no quota of", "queue", Some(Code::MissingQueue), "Create the queue, or name one that exists."),
    ("this one replaces it", "", Some(Code::NoEffect), "Remove one of the two, or rename it."),
    (
        "no kai.scheduler/topology",
        "placement",
        Some(Code::NoEffect),
        "Add the annotation kai.scheduler/topology, with a Topology's name.",
    ),
    (
        "no kai.scheduler/batch-min-member",
        "placement",
        Some(Code::NotOneGang),
        "Set kai.scheduler/batch-min-member to the number of its pods.",
    ),
    (
        "has no segment placement",
        "segment-size",
        Some(Code::NoEffect),
        "Add kai.scheduler/segment-topology-required-placement.",
    ),
    ("names no tier", "networkTopology", Some(Code::NoEffect), "State the highest tier allowed."),
    ("topology annotations", "kai.", Some(Code::NoEffect), "Keep the annotations of one scheduler."),
    (
        "says movable",
        "disruption",
        Some(Code::NoEffect),
        "Remove `movable`, or make its pods with a Job or a JobSet of its own.",
    ),
    ("no quota or limit of", "queue", Some(Code::MissingQueue), "Create the queue, or name one that exists."),
    (
        "no ResourceFlavor with a topologyName",
        "podset-",
        Some(Code::MissingObject),
        "Set topologyName on a ResourceFlavor of its ClusterQueue.",
    ),
    ("has the level", "required", Some(Code::UnknownLevel), "Name that Topology in closeranks.dev/topology."),
    (
        "no node has the label",
        "",
        Some(Code::UnlabelledLevel),
        "Label the nodes, or take the level out of the Topology.",
    ),
];

/// A text without the suggestion at its end, and that as a fix.
fn suggested(text: &str) -> (&str, Option<String>) {
    let text = text.trim_end_matches('.');
    if let Some((problem, meant)) = text.split_once("; did you mean ") {
        (problem, Some(format!("Write {}.", meant.split('?').next().unwrap_or(meant))))
    } else if let Some((problem, home)) = text.split_once("; it belongs ").filter(|(_, home)| !home.starts_with("to "))
    {
        (problem, Some(format!("Move it so that it is {home}.")))
    } else {
        (text, None)
    }
}

pub(super) fn of_warning(warning: &str) -> Option<Flaw> {
    let (message, suggestion) = suggested(warning);
    let (near, code, fix) = match WARNINGS.iter().find(|known| warning.contains(known.0)) {
        Some(&(_, near, code, fix)) => (near, code?, fix),
        None if warning.contains("did you mean") => ("", Code::Misspelt, ""),
        None if warning.contains("it belongs") => ("", Code::WrongObject, "Use that field instead."),
        None if warning.contains("is invalid") => ("", Code::Malformed, "Correct that field."),
        None => ("", Code::NoEffect, "Correct the field, or remove it."),
    };
    Some(Flaw::new(code, &[near], message, suggestion.unwrap_or(fix.into())))
}

/// `slips` are what the gang's pods ask for and no node has.
pub(super) fn of_reason(reason: &Reason, slips: &[String], blind: Blind) -> Option<Flaw> {
    let (code, near, fix): (_, &[&str], String) = match reason {
        Reason::NoRoom(shortfall) => return Some(of_shortfall(shortfall, slips)),
        Reason::Malformed { .. } => (Code::Malformed, &[], "Correct it; the gang is refused until then.".into()),
        Reason::Unsupported { .. } => {
            (Code::Unsupported, &[], "Remove it, or leave this workload to the scheduler that it names.".into())
        }
        Reason::UnknownLevel { known, .. } => {
            (Code::UnknownLevel, &[], format!("Name one of {}, or add the level to the Topology.", known.join(", ")))
        }
        Reason::UnknownTopology { .. } => {
            (Code::UnknownLevel, &[], "Create that Topology, or name one that exists.".into())
        }
        Reason::UnknownQueue { .. } => {
            (Code::MissingQueue, &["queue"], "Create the queue, or name one that exists.".into())
        }
        Reason::InvalidQueue { .. } => (Code::QueueRefuses, &["queue"], "Correct the queue, or name another.".into()),
        Reason::NotAdmitted { .. } => {
            (Code::QueueRefuses, &["queue"], "Name a queue that takes this namespace, or have it added.".into())
        }
        Reason::OverLimit(_) => {
            (Code::QueueRefuses, &["queue"], "Make the gang smaller, or have the limit raised.".into())
        }
        Reason::OverQuota(_) => {
            (Code::QueueRefuses, &["queue"], "Make the gang smaller or preemptible, or have the quota raised.".into())
        }
        Reason::Awaiting { culprit, what }
            if what.starts_with("a LocalQueue") || what.starts_with("the ClusterQueue") =>
        {
            (Code::MissingQueue, &[culprit], "Create the queue, or name one that exists.".into())
        }
        Reason::Awaiting { what, .. }
            if ["ClusterQueue ", "LocalQueue ", "queue ", "a flavor of"].iter().any(|it| what.starts_with(it)) =>
        {
            (Code::QueueRefuses, &["queue"], "Correct the queue, or name another.".into())
        }
        Reason::Awaiting { what, .. } if what.starts_with("PersistentVolumeClaim") && !is_absence(what) => {
            (Code::MissingObject, &[], "Put the claim right, or give it a volume.".into())
        }
        Reason::Awaiting { .. } => (Code::MissingObject, &[], "Create it, or add it to the input if it exists.".into()),
        Reason::MembersMissing { .. } => (
            Code::NotOneGang,
            &["size", "count", "min"],
            "Make every pod name the same gang, or lower its stated size.".into(),
        ),
        _ => return None,
    };
    let text = reason.to_string();
    let (message, suggestion) = suggested(&text);
    let mut flaw = Flaw::new(code, near, message, suggestion.unwrap_or(fix));
    flaw.near.splice(..0, reason.culprit().map(Name::from));
    blind.can_judge(code).then_some(flaw)
}

fn is_absence(what: &str) -> bool {
    what.ends_with("does not exist") || what.ends_with("is not in the input")
}

/// What a warning shows the input to be silent on. Of a cluster the same would be a finding.
pub(super) fn gap_in_files(warning: &str) -> Option<&'static str> {
    if warning.to_lowercase().contains("queues is known") {
        Some("the input has none of the other scheduler's queues, so they were not checked; add --live or a dump")
    } else {
        warning
            .contains("has no ResourceSlices")
            .then_some("the input has no ResourceSlice, so each node of a clique is taken to have a channel")
    }
}

fn of_shortfall(shortfall: &Shortfall, slips: &[String]) -> Flaw {
    let message =
        format!("even on an empty cluster, i{}", shortfall.to_string().trim_start_matches('I').trim_end_matches('.'));
    let smaller = |most: u32| {
        if most > 0 {
            format!("Ask for at most {} together, or", counted(most, "pod"))
        } else {
            "Check its requests, or".into()
        }
    };
    let (code, near, fix): (_, &[&str], _) = match (&shortfall.limit, slips.first().map(|slip| suggested(slip))) {
        (_, Some((slip, fix))) => (
            Code::NeverFits,
            &[],
            format!("Note that {slip}. {}", fix.unwrap_or("Ask for what the nodes have.".into())),
        ),
        _ if shortfall.derived.is_some() => {
            (Code::SegmentTooLarge, &["parallelism"], "Make that group smaller, or the gang.".into())
        }
        (Limit::Segments { level, size, .. }, _) => (
            Code::SegmentTooLarge,
            &["segment", "slice", "Policy"],
            format!("Make the segments smaller than {size} pods, or name a wider level than {level}."),
        ),
        (Limit::Domain { level, best, .. }, _) => {
            let fix = format!("{} name a wider level than {level}.", smaller(best.as_ref().map_or(0, |best| best.1)));
            (Code::SegmentTooLarge, &["required", "segment", "slice", "Topology"], fix)
        }
        (Limit::Cluster { fits, .. } | Limit::Related { fits, .. }, _) => {
            (Code::NeverFits, &[], format!("{} add nodes that it can use.", smaller(*fits)))
        }
        _ => (Code::NeverFits, &["segment", "required"], "Make the gang smaller, or widen its rules.".into()),
    };
    Flaw::new(code, near, message, fix)
}
