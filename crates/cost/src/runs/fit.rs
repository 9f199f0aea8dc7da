//! Fits the constants to measured runs.
//!
//! It minimises a robust loss on the logarithm of predicted over measured time, by damped Gauss-Newton steps in the
//! logarithms of the constants. A fit costs a few hundred predictions of each run. It finds a local minimum only,
//! and always starts from `Constants::PRIOR`, so a fit that leaves a source out inherits nothing from that source.

use std::collections::BTreeMap;

use super::Run;
use crate::Constants;

/// Beyond this error a run pulls less and less: published runs include some that were simply broken.
const OUTLIER: f64 = 0.1;
/// The pull towards the prior, which decides only the constants that the runs leave open.
const PRIOR_WEIGHT: f64 = 0.002;
const MOST_STEPS: usize = 25;

/// Predicts each run with the constants fitted to the runs of all the other sources.
pub fn leave_one_source_out(runs: &[Run]) -> Vec<f64> {
    let without = |source: &str| fit(runs.iter().filter(|run| run.source != source));
    let mut fits = BTreeMap::new();
    runs.iter().map(|run| run.predict(fits.entry(&run.source).or_insert_with(|| without(&run.source)))).collect()
}

fn sizes<'a>(runs: impl IntoIterator<Item = &'a Run>) -> BTreeMap<&'a str, f64> {
    let mut sizes = BTreeMap::new();
    for run in runs.into_iter().filter(|run| run.measured_s.is_some()) {
        *sizes.entry(run.source.as_str()).or_default() += 1.0;
    }
    sizes
}

/// The constants that best predict the measured ones among `runs`.
pub fn fit<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Constants {
    let runs: Vec<(&Run, f64)> = runs.into_iter().filter_map(|run| Some((run, run.measured_s?))).collect();
    // Runs of one source share its software and cluster, so a hundred of them say less than a hundred sources would.
    let sizes = sizes(runs.iter().map(|(run, _)| *run));
    let total: f64 = sizes.values().map(|size| size.sqrt()).sum();
    let weights: Vec<f64> = runs.iter().map(|(run, _)| 1.0 / (sizes[run.source.as_str()].sqrt() * total)).collect();

    let mut start = Constants::PRIOR;
    let (prior, bounds): (Vec<f64>, Vec<[f64; 2]>) =
        start.each_mut().into_iter().map(|(_, value, bounds)| (value.ln(), bounds.map(f64::ln))).unzip();
    let errors_at = |point: &[f64]| {
        let constants = constants_at(point);
        runs.iter().map(|(run, measured)| (run.predict(&constants) / measured).ln()).collect::<Vec<f64>>()
    };
    let loss = |point: &[f64], errors: &[f64]| {
        let misses: f64 = errors
            .iter()
            .zip(&weights)
            .map(|(error, weight)| weight * OUTLIER / 2.0 * (error / OUTLIER).powi(2).ln_1p())
            .sum();
        misses + PRIOR_WEIGHT / 2.0 * point.iter().zip(&prior).map(|(at, prior)| (at - prior).powi(2)).sum::<f64>()
    };

    let mut point = prior.clone();
    let mut errors = errors_at(&point);
    for _ in 0..MOST_STEPS {
        let slopes = (0..point.len()).map(|at| {
            let mut nudged = point.clone();
            nudged[at] -= 1e-3;
            errors.iter().zip(errors_at(&nudged)).map(|(here, there)| (here - there) / 1e-3).collect::<Vec<f64>>()
        });
        let slopes: Vec<Vec<f64>> = slopes.collect();
        let pulls: Vec<f64> = errors
            .iter()
            .zip(&weights)
            .map(|(error, weight)| weight * OUTLIER / (error.powi(2) + OUTLIER.powi(2)))
            .collect();
        let product =
            |a: &[f64], b: &[f64]| a.iter().zip(b).zip(&pulls).map(|((a, b), pull)| a * b * pull).sum::<f64>();
        let downhill: Vec<f64> = (0..point.len())
            .map(|at| -product(&slopes[at], &errors) - PRIOR_WEIGHT * (point[at] - prior[at]))
            .collect();
        let pinned = |at: usize| point[at] == bounds[at][usize::from(downhill[at] > 0.0)];

        let before = loss(&point, &errors);
        let better = [0.0, 0.01, 0.1, 1.0, 10.0].into_iter().find_map(|damping| {
            let rows = (0..point.len()).map(|at| {
                let mut row: Vec<f64> = slopes.iter().map(|other| product(&slopes[at], other)).collect();
                row[at] += PRIOR_WEIGHT + if pinned(at) { 1e9 } else { damping };
                row.push(downhill[at]);
                row
            });
            let moves = solve(rows.collect()).into_iter().zip(&point).zip(&bounds);
            let next: Vec<f64> = moves.map(|((step, at), [least, most])| (at + step).clamp(*least, *most)).collect();
            let errors = errors_at(&next);
            (loss(&next, &errors) < before).then_some((next, errors))
        });
        let Some(better) = better else { break };
        (point, errors) = better;
        if before - loss(&point, &errors) < 1e-6 {
            break;
        }
    }
    constants_at(&point)
}

fn constants_at(point: &[f64]) -> Constants {
    let mut constants = Constants::PRIOR;
    constants.each_mut().into_iter().zip(point).for_each(|((_, value, _), at)| *value = at.exp());
    constants
}

/// Solves equations whose last column is the right side. They are positive definite, so no pivot is zero.
fn solve(mut rows: Vec<Vec<f64>>) -> Vec<f64> {
    for at in 0..rows.len() {
        let pivot = rows[at].clone();
        for (_, row) in rows.iter_mut().enumerate().filter(|(other, _)| *other != at) {
            let factor = row[at] / pivot[at];
            row.iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= factor * pivot);
        }
    }
    rows.iter().enumerate().map(|(at, row)| row[rows.len()] / row[at]).collect()
}
