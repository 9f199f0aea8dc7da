//! Reasons in words. The text holds no ages, so that it changes only when the situation does.

use std::fmt::{self, Display, Formatter};

use super::{Exclusion, Hint, Limit, Reason, Shortfall, sharing};
use crate::text::counted;
use crate::{CPU, Cause, Closure, Implied, Name, POD_SLOTS};

const EXCLUSIONS_SHOWN: usize = 6;

impl Display for Reason {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Reason::NoRoom(shortfall) => shortfall.fmt(f),
            Reason::HoldingOut { wait, wider, slowdown_percent } => {
                let spans = wider.iter().map(|(level, now, best)| format!("span {}, not {best}", counted(*now, level)));
                let slower = slowdown_percent.iter().map(|percent| format!("take a predicted {percent}% longer"));
                let (harm, seconds) =
                    (spans.chain(slower).collect::<Vec<_>>().join(", and "), (*wait as u64).div_ceil(1000));
                let until =
                    if seconds < 120 { counted(seconds, "second") } else { counted((seconds + 30) / 60, "minute") };
                write!(f, "It could start now but would {harm}, so it holds out until {until} after its submission.")
            }
            Reason::SearchLimit { steps } => write!(
                f,
                "The search stopped after {steps} steps without finding a placement; one may still exist. \
                 Fewer kinds of pod, or more free room, make the search easier."
            ),
            Reason::AlreadySplit { level, nodes: [a, b] } => write!(
                f,
                "Its members must share one {level}, but those on {a} and {b} do not, so no other can join them. \
                 The nodes' labels or the rule may have changed since they were bound."
            ),
            Reason::UnknownLevel { level, topology, nearest, known } => {
                write!(f, "`{level}` is not a level of topology `{topology}`")?;
                suggest(f, nearest)?;
                write!(f, " Its levels are {}.", known.join(", "))
            }
            Reason::UnknownTopology { name, nearest } => {
                write!(f, "No Topology is called `{name}`")?;
                suggest(f, nearest)
            }
            Reason::Malformed { problem, .. } => {
                write!(f, "{problem}{}", if problem.ends_with('?') { "" } else { "." })
            }
            Reason::Unsupported { what, .. } => {
                write!(f, "It uses {what}, which closeranks does not support yet. It waits rather than ignore that.")
            }
            Reason::Awaiting { what, .. } => write!(f, "It waits for {what}."),
            Reason::MembersMissing { present, needed } => {
                write!(f, "Only {present} of the {needed} pods that must start together exist so far.")
            }
            Reason::Gated { pods, gate } => {
                write!(f, "The scheduling gate {gate} holds back {} of the gang.", counted(*pods as u64, "pod"))
            }
            Reason::FailedCheck { fault } => {
                write!(f, "The placement found for it was dropped, because {fault}. Please report this as a bug.")
            }
            Reason::UnknownQueue { name, nearest } => {
                write!(f, "No Queue is called `{name}`")?;
                suggest(f, nearest)
            }
            Reason::InvalidQueue { queue, problem } => write!(f, "Queue {queue} is invalid: {problem}."),
            Reason::NotAdmitted { queue, namespace } => {
                write!(f, "Queue {queue} does not take work from namespace {namespace}.")
            }
            Reason::OverLimit(excess) => sharing::over_limit(f, excess),
            Reason::OverQuota(excess) => sharing::over_quota(f, excess),
            Reason::Reserved { holder, start, backfill_until } => sharing::reserved(f, holder, *start, *backfill_until),
            Reason::MakingRoom { victims } if victims.count == 0 => {
                f.write_str("Its nodes are held for it, and it starts when the pods that are leaving them have gone.")
            }
            Reason::MakingRoom { victims } => {
                write!(f, "Its nodes are held for it, and it starts when the evicted pods of {victims} have gone.")
            }
            Reason::Evicted { cause: cause @ (Cause::Repair | Cause::Tighten), .. } => {
                write!(f, "It is being moved, because {cause}. Its new nodes are held for it.")
            }
            Reason::Evicted { for_gang, cause: cause @ Cause::Defragment } => {
                write!(f, "It is being moved for {for_gang}, because {cause}. Its new nodes are held for it.")
            }
            Reason::Evicted { for_gang, cause } => {
                write!(f, "It is evicted for {for_gang}, because {cause}. It keeps its place in its queue.")
            }
            Reason::Suspended => f.write_str("It is suspended, so it has no pods to place."),
            Reason::OwnerMissing { kind, name } => {
                write!(f, "Its size and rules are on {kind} {name}, which has not been seen.")
            }
            Reason::BindRefused { pod, node, answer } => {
                write!(f, "Binding pod {pod} to node {node} was refused, and will be tried again: {answer}")
            }
            Reason::Releasing => f.write_str(
                "It could not be completed, so its bound pods are being stopped; it will start again whole.",
            ),
        }
    }
}

fn suggest(f: &mut Formatter<'_>, nearest: &Option<Name>) -> fmt::Result {
    match nearest {
        Some(word) => write!(f, "; did you mean `{word}`?"),
        None => f.write_str("."),
    }
}

impl Display for Shortfall {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.growing, &*self.group) {
            (false, "") => f.write_str("It")?,
            (false, group) => write!(f, "Its {group}")?,
            (true, "") => f.write_str("To grow, it")?,
            (true, group) => write!(f, "To grow, its {group}")?,
        }
        write!(f, " {}.", self.limit)?;
        if self.derived == Some(Implied::Slice) {
            f.write_str(" The topology's slices ask for that: a gang with no rule as tight is cut into slices.")?;
        } else if let Some(kind) = self.derived {
            let kind = if kind == Implied::Tensor { "tensor" } else { "expert" };
            write!(f, " Its parallelism asks for that: each {kind}-parallel group must lie in one NVLink domain.")?;
        }
        if let Some(pod) = &self.pod {
            write!(f, " Each pod takes {pod}.")?;
        }
        if !self.exclusions.is_empty() {
            let mut parts: Vec<_> = self.exclusions.iter().take(EXCLUSIONS_SHOWN).map(exclusion).collect();
            let rest: u32 = self.exclusions.iter().skip(EXCLUSIONS_SHOWN).map(|(_, nodes)| nodes).sum();
            parts.extend((rest > 0).then(|| format!("{rest} ruled out otherwise")));
            write!(f, " Nodes: {}.", parts.join(", "))?;
        }
        self.in_the_way.iter().try_for_each(|gangs| write!(f, " In the way: {gangs}."))?;
        if let Some(protection) = &self.protection {
            write!(f, " It could evict its way in, but {protection}.")?;
        }
        match &self.unmoved {
            Some(Some(budget)) => write!(f, " The disruption budget {budget} keeps it from moving elsewhere.")?,
            Some(None) => {
                f.write_str(" There is no room to move it to, so it will give its nodes back if that lasts.")?
            }
            None => {}
        }
        self.moves.iter().try_for_each(|moves| write!(f, " {moves}."))?;
        match self.waiting_helps {
            _ if self.reserved.is_some() => sharing::holder(f, self.reserved)?,
            Some(true) => f.write_str(" It can start when other work ends.")?,
            Some(false) => {
                let ceiling = self.ceiling.as_ref().map_or(String::new(), |limit| format!(": then it {limit}"));
                write!(f, " It would not fit even if all other work ended{ceiling}.")?;
            }
            None => {}
        }
        self.hint.iter().try_for_each(|hint| write!(f, " {hint}."))
    }
}

impl Display for Limit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let room = |pods: u32| if pods == 0 { "no room".to_owned() } else { format!("room for {pods}") };
        match self {
            Limit::Cluster { need, fits } => {
                write!(f, "needs {}, and the cluster has {}", counted(*need, "pod"), room(*fits))
            }
            Limit::Domain { level, need, best, total } => {
                write!(f, "needs {} in one {level}, and ", counted(*need, "pod"))?;
                match best {
                    Some((name, fits)) => write!(f, "the best {level} ({name}) has {}", room(*fits))?,
                    None => write!(f, "no {level} has room for any")?,
                }
                if total >= need { write!(f, "; {total} would fit if it could be split") } else { Ok(()) }
            }
            Limit::Pinned { level, domain: Some(domain), need, fits } => write!(
                f,
                "needs {} in {level} {domain}, where its bound members are, and that {level} has {}",
                counted(*need, "more pod"),
                room(*fits)
            ),
            Limit::Pinned { level, domain: None, need, .. } => write!(
                f,
                "needs {} in the {level} of its bound members, but their node has no {level} label",
                counted(*need, "more pod")
            ),
            Limit::Segments { level, size, need, fits, within } => {
                write!(
                    f,
                    "needs {} of up to {}, each in one {level}",
                    counted(*need, "segment"),
                    counted(*size, "pod")
                )?;
                match within {
                    Some((wider, best)) => {
                        write!(f, " and all in one {wider}, and the best {wider} ({best}) has {}", room(*fits))
                    }
                    None => write!(f, ", and the cluster has {}", room(*fits)),
                }
            }
            Limit::Accelerators { need, free, within: Some(level) } => {
                write!(f, "needs {} in one {level}, and the best {level} has {free} free", counted(*need, "GPU"))
            }
            Limit::Accelerators { need, free, within: None } => {
                write!(f, "needs {}, and the cluster has {free} free", counted(*need, "GPU"))
            }
            Limit::Related { need, fits, what } => {
                write!(f, "needs {}, and {what} leaves {}", counted(*need, "pod"), room(*fits))
            }
            Limit::Combination { pods, within } => {
                write!(f, "needs {}", counted(*pods, "pod"))?;
                within.iter().try_for_each(|level| write!(f, " in one {level}"))?;
                f.write_str(", and while each of its roles and rules could be met alone, no arrangement meets them all")
            }
        }
    }
}

fn exclusion((cause, nodes): &(Exclusion, u32)) -> String {
    let resource = |name: &Name| match &**name {
        POD_SLOTS => "pod slots".to_owned(),
        CPU => "CPU".to_owned(),
        other => other.to_owned(),
    };
    match cause {
        Exclusion::Selector => format!("{nodes} outside its node selector or affinity"),
        Exclusion::Closed(Closure::NotReady) => format!("{nodes} not ready"),
        Exclusion::Closed(Closure::Leaving) => format!("{nodes} about to be drained or reclaimed"),
        Exclusion::Closed(Closure::Unhealthy) => format!("{nodes} unhealthy"),
        Exclusion::Closed(Closure::Flapping) => format!("{nodes} resting after repeated failures"),
        Exclusion::InDoubt => format!("{nodes} whose place in the topology is in doubt"),
        Exclusion::Sliced => format!("{nodes} that would hold it only in slices"),
        Exclusion::Spare => format!("{nodes} kept as spares"),
        Exclusion::Held => format!("{nodes} held for other gangs"),
        Exclusion::Closed(Closure::UnknownLoad) => format!("{nodes} running a pod whose size cannot be read"),
        Exclusion::Taint(key) if key.ends_with("/unschedulable") => format!("{nodes} cordoned"),
        Exclusion::Taint(key) => format!("{nodes} with the taint {key}"),
        Exclusion::Related(what) => format!("{nodes} barred by {what}"),
        Exclusion::OnePod(what) => format!("{nodes} limited to one pod by {what}"),
        Exclusion::Confined(what) => format!("{nodes} out of reach of {what}"),
        Exclusion::MissingLabel(label) => format!("{nodes} without the label {label}"),
        Exclusion::Short(name) => format!("{nodes} short of {}", resource(name)),
        Exclusion::Limited(name) => format!("{nodes} limited by {}", resource(name)),
    }
}

impl Display for Hint {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Hint::Widen { from, to: Some(to) } => write!(f, "Requiring {to} instead of {from} would start it now"),
            Hint::Widen { from, to: None } => write!(f, "Without its {from} rule it would start now"),
            Hint::Shrink { members } => write!(f, "With {} it would start now", counted(*members as u64, "pod")),
        }
    }
}
