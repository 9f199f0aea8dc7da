//! A Queue's status, which also stores its past use.

use std::collections::BTreeMap;

use closeranks_engine::{Amounts, CPU, History, QueueReport, is_accelerator};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::Time;
use crate::crd::Condition;
use crate::crd::queue::{Gpus, QueueStatus, StoredHistory};

const HISTORY_VERSION: i64 = 1;

pub(crate) fn status(report: &QueueReport, generation: i64) -> Value {
    let (state, ready) = if report.problem.is_none() { ("Active", "True") } else { ("Invalid", "False") };
    let queue = report.described.as_ref();
    let gpus = Gpus {
        quota: queue.and_then(|queue| accelerators(&queue.quota)).unwrap_or(0),
        limit: queue.and_then(|queue| accelerators(&queue.limit)),
        used: accelerators(&report.used).unwrap_or(0),
        borrowed: accelerators(&report.borrowed).unwrap_or(0),
        wanted: accelerators(&report.wanted).unwrap_or(0),
    };
    json!(QueueStatus {
        state: state.into(),
        problem: report.problem.clone(),
        conditions: vec![Condition {
            r#type: "Ready".into(),
            status: ready.into(),
            reason: state.into(),
            message: report.problem.clone().unwrap_or_default(),
        }],
        observed_generation: generation,
        used: quantities(&report.used),
        borrowed: quantities(&report.borrowed),
        wanted: quantities(&report.wanted),
        gpus,
        running: report.running as i64,
        waiting: report.waiting as i64,
        history: report.history.as_ref().map(stored),
    })
}

fn accelerators(amounts: &Amounts) -> Option<i64> {
    let counts = amounts.iter().filter(|(resource, _)| is_accelerator(resource)).map(|(_, &count)| count);
    counts.reduce(u64::saturating_add).map(|sum| sum.try_into().unwrap_or(i64::MAX))
}

fn quantities(amounts: &Amounts) -> BTreeMap<String, String> {
    amounts.iter().map(|(resource, &amount)| (resource.to_string(), quantity(resource, amount))).collect()
}

fn quantity(resource: &str, amount: u64) -> String {
    const UNITS: [(u32, &str); 3] = [(40, "Ti"), (30, "Gi"), (20, "Mi")];
    let unit = UNITS.iter().find(|&&(shift, _)| amount > 0 && amount.trailing_zeros() >= shift);
    match unit {
        _ if resource == CPU && amount.is_multiple_of(1000) => (amount / 1000).to_string(),
        _ if resource == CPU => format!("{amount}m"),
        Some((shift, suffix)) if !resource.contains('/') => format!("{}{suffix}", amount >> shift),
        _ => amount.to_string(),
    }
}

fn stored(history: &History) -> StoredHistory {
    let mean = history.mean.iter().map(|(resource, mean)| (resource.to_string(), (mean * 1e6).round() / 1e6));
    StoredHistory { version: HISTORY_VERSION, at: Time(history.at).to_string(), mean: mean.collect() }
}

/// The error completes the sentence "its stored past use is ignored: …".
pub(super) fn history(value: &Value) -> Result<Option<History>, String> {
    if value.is_null() {
        return Ok(None);
    }
    crate::crd::expect_version(value, HISTORY_VERSION)?;
    let stored = StoredHistory::deserialize(value).map_err(|why| crate::rules::clipped(&why.to_string()))?;
    if stored.mean.values().any(|mean| !(0.0..=u64::MAX as f64).contains(mean)) {
        return Err("a mean is out of range".into());
    }
    let mean = stored.mean.into_iter().map(|(resource, mean)| (resource.into(), mean)).collect();
    Ok(Some(History { at: Time::try_from(stored.at)?.0, mean }))
}
