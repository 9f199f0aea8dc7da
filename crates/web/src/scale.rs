//! An axis: its range, and round values to mark on it.

use crate::Unit;
use crate::text::{TIME_UNITS, trimmed};

/// Larger values are not drawn, so that no difference or product of two overflows.
const LARGEST: f64 = 1e30;
const MOST_STEPS: f64 = 7.0;
const CLOCK_STEPS: [f64; 18] = [
    1.0, 2.0, 5.0, 10.0, 20.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1200.0, 1800.0, 3600.0, 7200.0, 14_400.0, 21_600.0,
    43_200.0, 86_400.0,
];

pub fn is_drawn(value: f64) -> bool {
    value.abs() <= LARGEST
}

pub struct Scale {
    low: f64,
    high: f64,
    pub ticks: Vec<(f64, String)>,
}

impl Scale {
    /// Covers `values`, of which there is at least one. With `round_off`, the axis ends on a mark.
    pub fn new(unit: Unit, values: impl Iterator<Item = f64>, round_off: bool) -> Scale {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        // A ratio's natural floor is 1; anything else is compared with nothing.
        let low = low.min(if unit == Unit::Ratio && low >= 1.0 { 1.0 } else { 0.0 });
        let high = if high - low > 1e-9 * low.abs().max(1.0) { high } else { low + low.abs().max(1.0) };
        let least = (high - low) / MOST_STEPS;
        let step = match unit {
            Unit::Seconds if least > 86_400.0 => round_up(least / 86_400.0) * 86_400.0,
            Unit::Seconds if least > 1.0 => CLOCK_STEPS.into_iter().find(|&step| step >= least).unwrap_or(86_400.0),
            Unit::Count if high >= 1.0 => round_up(least).max(1.0),
            _ => round_up(least),
        };
        // The allowance keeps a sum that is a hair over 100% from adding a step.
        let (first, last) = ((low / step + 1e-6).floor(), (high / step - 1e-6).ceil());
        let high = if round_off { last * step } else { high };
        let marks =
            (first as i64..=last as i64).map(|count| count as f64 * step).filter(|&mark| mark <= high * 1.000_001);
        Scale { low: first * step, high, ticks: marks.map(|mark| (mark, label(mark, step, unit))).collect() }
    }

    /// Where a value lies, from 0 to 1.
    pub fn place(&self, value: f64) -> f64 {
        ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }
}

/// To 1, 2 or 5 times a power of ten.
fn round_up(value: f64) -> f64 {
    let power = 10f64.powf(value.log10().floor());
    [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= value).unwrap_or(10.0) * power
}

/// The marks of one axis share the unit of its `step`.
fn label(mark: f64, step: f64, unit: Unit) -> String {
    let round =
        |value: f64| if value != 0.0 && value.abs() < 1e-6 { format!("{value:.0e}") } else { trimmed(value, 6) };
    match unit {
        Unit::Share => round(mark * 100.0) + "%",
        Unit::Ratio => round(mark) + "×",
        Unit::Count => round(mark),
        Unit::Seconds if mark == 0.0 => "0".to_owned(),
        Unit::Seconds => {
            let (size, name) = TIME_UNITS.into_iter().find(|unit| step >= unit.0).unwrap_or(TIME_UNITS[3]);
            format!("{} {name}", round(mark / size))
        }
    }
}
