//! How close predictions come to measurements.

use std::collections::BTreeMap;

use super::Run;

/// Two layouts of one job count as different when their measured speeds differ by more than this factor.
const DIFFERENT: f64 = 1.1;

#[derive(Clone, Debug, PartialEq)]
pub struct Score {
    pub measured: usize,
    /// Of |predicted / measured - 1|.
    pub median_error: f64,
    pub p90_error: f64,
    /// Pairs of runs of one job whose time for a token on a GPU differs by over 10%.
    pub pairs: usize,
    /// Those that the predictions put in the same order. A tie counts as half.
    pub pairs_in_order: f64,
}

impl Score {
    /// Scores runs, each with its predicted seconds. `None` if none of them was measured.
    pub fn of<'a>(predicted: impl IntoIterator<Item = (&'a Run, f64)>) -> Option<Score> {
        let mut errors = Vec::new();
        let mut jobs: BTreeMap<_, Vec<(f64, f64)>> = BTreeMap::new();
        for (run, predicted) in predicted {
            let Some(measured) = run.measured_s else { continue };
            errors.push((predicted / measured - 1.0).abs());
            if !run.same_job.is_empty() {
                // A job's runs may differ in batch and size.
                let per_token = run.layout.gpus() as f64 / run.model.tokens_per_step(&run.layout);
                jobs.entry((&run.source, &run.same_job))
                    .or_default()
                    .push((measured * per_token, predicted * per_token));
            }
        }
        errors.sort_by(f64::total_cmp);
        let (mut pairs, mut pairs_in_order) = (0, 0.0);
        for runs in jobs.values() {
            for slow in runs {
                for fast in runs.iter().filter(|fast| slow.0 > fast.0 * DIFFERENT) {
                    let tie = (slow.1 / fast.1 - 1.0).abs() < 1e-9;
                    pairs += 1;
                    pairs_in_order += if tie { 0.5 } else { f64::from(slow.1 > fast.1) };
                }
            }
        }
        let (median_error, p90_error) = (quantile(&errors, 0.5)?, quantile(&errors, 0.9)?);
        Some(Score { measured: errors.len(), median_error, p90_error, pairs, pairs_in_order })
    }

    pub fn share_in_order(&self) -> Option<f64> {
        (self.pairs > 0).then(|| self.pairs_in_order / self.pairs as f64)
    }
}

/// The baseline that a model has to beat: each run at the median share of the peak that the other sources reached.
pub fn constant_mfu(runs: &[Run]) -> Vec<f64> {
    let at_peak = |run: &Run| {
        let flops = run.model.flops_per_token() * run.model.tokens_per_step(&run.layout);
        flops / (run.layout.gpus() as f64 * run.gpu.tflops * 1e12)
    };
    let mut shares: BTreeMap<&str, f64> = BTreeMap::new();
    let predictions = runs.iter().map(|run| {
        let share = shares.entry(&run.source).or_insert_with(|| {
            let others = runs.iter().filter(|other| other.source != run.source);
            let mut shares: Vec<f64> = others.filter_map(|other| Some(at_peak(other) / other.measured_s?)).collect();
            shares.sort_by(f64::total_cmp);
            quantile(&shares, 0.5).unwrap_or(0.4)
        });
        at_peak(run) / *share
    });
    predictions.collect()
}

fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    let at = share * sorted.len().checked_sub(1)? as f64;
    let (below, above) = (sorted[at.floor() as usize], sorted[at.ceil() as usize]);
    Some(below + (above - below) * at.fract())
}
