//! The unit of times that are bare numbers under a heading that names none.

use crate::time::{DAY_S, SPREADSHEET_DAYS, TimeUnit, YEAR_S, epoch_unit, roughly};

/// No cluster's log is longer.
const LONGEST_TRACE_S: f64 = 10.0 * YEAR_S;

/// Fewer times than this may be round because someone typed them.
const MANY: usize = 10;

pub struct Doubt {
    pub cause: String,
    pub hint: &'static str,
}

/// The unit of submit times, and why where it is not the obvious one. `work` gives the jobs' mean run time and their
/// GPU time, in seconds, under a unit.
pub fn of_instants(counts: &[f64], work: impl Fn(TimeUnit) -> (f64, f64)) -> Result<(TimeUnit, String), Doubt> {
    let (first, last) = counts.iter().fold((f64::MAX, f64::MIN), |(low, high), &at| (low.min(at), high.max(at)));
    let span = (last - first).max(0.0);
    let doubt = |cause| Doubt { cause, hint: "pass `--time-unit` with one of ns, us, ms, s, min, h, d" };
    let are_multiples = |of: f64| counts.iter().all(|count| count % of == 0.0);

    // Many times that all end in six zeros are whole seconds in a finer unit, however little of a log they cover.
    let has_zeros = |least: usize| counts.len() >= least && span > 0.0 && are_multiples(1e6);
    if let Some(unit) = epoch_unit(first).filter(|&unit| epoch_unit(last) == Some(unit))
        && unit.to_seconds(span) <= LONGEST_TRACE_S
        && !(unit == TimeUnit::Seconds && has_zeros(3) || unit == TimeUnit::Milliseconds && has_zeros(MANY))
    {
        return Ok((unit, " from 1970".to_owned()));
    }
    let (mean_s, gpu_s) = work(TimeUnit::Seconds);
    let has_fractions = !are_multiples(1.0);
    if SPREADSHEET_DAYS.contains(&first) && SPREADSHEET_DAYS.contains(&last) && has_fractions && span < mean_s {
        return Err(Doubt {
            cause: "they could be seconds, or dates as a spreadsheet counts days".to_owned(),
            hint: "pass `--time-unit s`, or `--time-unit d --duration-unit s`",
        });
    }
    // Over a year, a cluster that keeps less than one GPU busy more likely has its unit wrong.
    if !has_zeros(MANY) && (span <= YEAR_S || span <= LONGEST_TRACE_S && gpu_s >= span) {
        return Ok((TimeUnit::Seconds, String::new()));
    }

    let finer = [(TimeUnit::Nanoseconds, 1e9), (TimeUnit::Microseconds, 1e6), (TimeUnit::Milliseconds, 1e3)];
    let possible = || finer.into_iter().filter(|(unit, _)| unit.to_seconds(span) <= LONGEST_TRACE_S);
    let whole_seconds = possible().find(|&(_, per_second)| counts.len() >= 3 && are_multiples(per_second));
    let mut roomy = possible().filter(|&(unit, _)| unit.to_seconds(span) >= work(unit).0);
    let only = roomy.next().filter(|_| span > LONGEST_TRACE_S && roomy.next().is_none());
    match whole_seconds.or(only) {
        Some((unit, _)) => Ok((unit, format!(" (as seconds they would span {})", roughly(span)))),
        None => Err(doubt(format!(
            "they span {} as seconds, {} as milliseconds and {} as microseconds",
            roughly(span),
            roughly(span / 1e3),
            roughly(span / 1e6)
        ))),
    }
}

/// Run times are seconds, unless they are incredible as such or may share the unit of the submit times.
pub fn check_lengths(mut counts: Vec<f64>, instants: TimeUnit) -> Result<(), Doubt> {
    counts.sort_by(f64::total_cmp);
    let Some(&median) = counts.get(counts.len().saturating_sub(1) / 2) else { return Ok(()) };
    let cause = match instants {
        TimeUnit::Seconds if median <= YEAR_S => return Ok(()),
        TimeUnit::Seconds => format!("as seconds, half of the jobs would run for at least {}", roughly(median)),
        TimeUnit::Nanoseconds | TimeUnit::Microseconds | TimeUnit::Milliseconds if median < DAY_S / 4.0 => {
            return Ok(());
        }
        unit => format!("they could be seconds, or {} as the submit times are", unit.name()),
    };
    Err(Doubt { cause, hint: "pass `--duration-unit` with one of ns, us, ms, s, min, h, d" })
}
