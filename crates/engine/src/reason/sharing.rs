//! The words for queues, reservations and evictions.

use std::fmt::{self, Display, Formatter};

use super::{Excess, Few, Moves};
use crate::text::{clock_time, counted};
use crate::{Cause, GangId, Millis, Protection, describe};

pub(super) fn over_limit(f: &mut Formatter<'_>, excess: &Excess) -> fmt::Result {
    needs(f, excess, "limit")?;
    f.write_str(match excess.need > excess.bound {
        true => " Waiting cannot help: it needs a higher limit, or fewer pods.",
        false => " It can start when other work of that queue ends.",
    })
}

pub(super) fn over_quota(f: &mut Formatter<'_>, excess: &Excess) -> fmt::Result {
    needs(f, excess, "quota")?;
    f.write_str(" Work that cannot be preempted may not borrow. Marked preemptible, it could.")
}

fn needs(f: &mut Formatter<'_>, excess: &Excess, bound_name: &str) -> fmt::Result {
    let Excess { queue, resource, need, used, bound, growing } = excess;
    let [need, used, bound] = [need, used, bound].map(|&amount| describe(resource, amount));
    let subject = if *growing { "To grow, it" } else { "It" };
    write!(f, "{subject} needs {need}, and queue {queue} has a {bound_name} of {bound}, with {used} in use.")
}

pub(super) fn reserved(
    f: &mut Formatter<'_>,
    holder: &GangId,
    start: Option<Millis>,
    backfill_until: Option<Millis>,
) -> fmt::Result {
    write!(f, "It would fit, but the room is reserved for {holder}")?;
    start.iter().try_for_each(|&start| write!(f, ", which should start by {}", clock_time(start)))?;
    match backfill_until {
        // Rounded down, so that a job which goes by this does end in time.
        Some(until) => write!(
            f,
            ". With a max-runtime that ends by {}, or as opportunistic work, it could start now.",
            clock_time(until.saturating_sub(59_999))
        ),
        None => f.write_str(". As opportunistic work it could start now."),
    }
}

pub(super) fn holder(f: &mut Formatter<'_>, reserved: Option<(usize, Option<Millis>)>) -> fmt::Result {
    let Some((nodes, start)) = reserved else { return Ok(()) };
    write!(f, " It has reserved {}, and ", counted(nodes as u64, "node"))?;
    match start {
        Some(start) => write!(f, "should start by {}.", clock_time(start)),
        None => f.write_str("starts when the work there ends, some of which has no known end."),
    }
}

/// "a, b, c and 4 more".
impl<T: Display> Display for Few<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let more = self.count - self.first.len();
        for (at, name) in self.first.iter().enumerate() {
            let is_last = more == 0 && at + 1 == self.first.len();
            write!(
                f,
                "{}{name}",
                if at == 0 {
                    ""
                } else if is_last {
                    " and "
                } else {
                    ", "
                }
            )?;
        }
        if more > 0 { write!(f, " and {more} more") } else { Ok(()) }
    }
}

impl Display for Moves {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let why =
            if self.is_dry_run { "defragmentation is a dry run" } else { "the hour's budget for moves is too small" };
        write!(f, "Moving {} ({}) would start it, but {why}", self.gangs, counted(self.accelerators, "GPU"))
    }
}

/// Follows "because", said of the victim.
impl Display for Cause {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Cause::Priority => "it has a lower priority in the same queue",
            Cause::Quota => "its queue had borrowed beyond its quota",
            Cause::Opportunistic => "it is opportunistic",
            Cause::Overrun => "it overran its max-runtime on reserved nodes",
            Cause::Spare => "it is opportunistic, and its nodes are needed for a repair",
            Cause::Defragment => "it is movable, and free GPUs are too scattered for that gang",
            Cause::Repair => "it lacks a member, and there is no room for one where it must go",
            Cause::Tighten => "it is spread out, and will gain more from a restart than it loses",
            Cause::Lent => "it was lent nodes that were reserved",
        })
    }
}

/// A clause about the work in a gang's way.
impl Display for Protection {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Protection::NoRight => f.write_str("the waiting gang does not preempt such work"),
            Protection::Marked(disruption) => write!(f, "that work's disruption is `{disruption}`"),
            Protection::Priority => f.write_str("that work's priority is no lower"),
            Protection::WithinQuota(queue) => write!(f, "queue {queue} is within its quota"),
            Protection::Borrowing => f.write_str("only a gang that stays within its quota takes from another queue"),
            Protection::QueueUnusable => f.write_str("that work's queue is invalid or gone"),
            Protection::MinRuntime { until } => {
                write!(f, "that work's minimum run time lasts until {}", clock_time(*until))
            }
            Protection::Budget(budget) => write!(f, "the disruption budget {budget} does not allow it"),
            Protection::JustStarted => f.write_str("room has only just been made for that work"),
            Protection::Unresponsive => f.write_str("that work did not stop when it was last evicted"),
        }
    }
}
