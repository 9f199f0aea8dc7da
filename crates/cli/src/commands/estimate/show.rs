//! A job's estimate as text, and the numbers in it.

use super::job::Report;
use crate::render::words::sections;
use crate::render::{BOLD, DIM, Table, plain, printable};

pub fn job(report: &Report) -> String {
    let model = &report.model;
    let mut size = format!("{} parameters", scaled(model.parameters, &["", "k", "M", "B", "T"]));
    if model.active_parameters < model.parameters {
        size += &format!(", {} active", scaled(model.active_parameters, &["", "k", "M", "B", "T"]));
    }
    let step = match (report.phase, report.micro_batches) {
        ("train", 1.0) => "a training step is 1 micro-batch and".into(),
        ("train", count) => format!("a training step is {count} micro-batches and"),
        (phase, _) => format!("a {phase} step is"),
    };
    let heading = format!(
        "{BOLD}{}{BOLD:#} ({size}) on {} x {}, {}\n{step} {} tokens, and needs {} of each GPU's {}\n",
        printable(&model.name),
        report.gpus,
        report.gpu,
        report.parallelism,
        report.tokens_per_step,
        bytes(report.memory.needed_bytes),
        bytes(report.memory.available_bytes),
    );

    let mut steps = Table::new(&[
        "PLACEMENT",
        "COMPUTE",
        "+ TRAFFIC",
        "+ BUBBLE",
        "+ OPTIMIZER",
        "= STEP",
        "SLOWDOWN",
        "TOKENS/S/GPU",
    ]);
    let mut kinds = Table::new(&[
        "PLACEMENT",
        "KIND",
        "WITHIN",
        "COLLECTIVES",
        "MESSAGE",
        "SENT",
        "GB/S",
        "TRANSFER",
        "LATENCY",
        "EXPOSED",
        "SLOWDOWN",
    ]);
    for placement in &report.placements {
        steps.row(plain([
            printable(&placement.name),
            seconds(placement.compute_s),
            seconds(placement.traffic.iter().map(|traffic| traffic.exposed_s).sum()),
            seconds(placement.bubble_s),
            seconds(placement.optimizer_s),
            seconds(placement.step_s),
            format!("{:.2}x", placement.slowdown),
            digits(placement.tokens_s_gpu, 3),
        ]));
        for (at, traffic) in placement.traffic.iter().enumerate() {
            kinds.row(plain([
                if at == 0 { printable(&placement.name) } else { String::new() },
                traffic.kind.into(),
                traffic.within.clone(),
                format!("{:.0}", traffic.collectives),
                bytes(traffic.message_bytes),
                bytes(traffic.bytes),
                digits(traffic.bytes / traffic.transfer_s / 1e9, 3),
                seconds(traffic.transfer_s),
                seconds(traffic.latency_s),
                seconds(traffic.exposed_s),
                format!("{:.2}x", traffic.slowdown),
            ]));
        }
    }
    let mut transfers = Table::new(&["KV CACHE TO A DECODER WITHIN", "SENT", "TIME"]);
    for transfer in &report.kv_transfers {
        transfers.row(plain([transfer.within.clone(), bytes(transfer.bytes), seconds(transfer.seconds)]));
    }
    let note = format!("{DIM}These are predictions. SENT is per GPU; EXPOSED is what compute does not hide.{DIM:#}\n");
    sections([heading, steps.to_string(), kinds.to_string(), transfers.to_string(), note])
}

pub fn bytes(bytes: f64) -> String {
    scaled(bytes, &[" B", " kB", " MB", " GB", " TB", " PB"])
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        0.0 => "-".into(),
        ..0.001 => format!("{} us", digits(seconds * 1e6, 3)),
        ..1.0 => format!("{} ms", digits(seconds * 1e3, 3)),
        _ => format!("{} s", digits(seconds, 4)),
    }
}

fn scaled(number: f64, units: &[&str]) -> String {
    let thousands = (number.max(1.0).log10() as usize / 3).min(units.len() - 1);
    digits(number / 1e3_f64.powi(thousands as i32), 3) + units[thousands]
}

/// With at least this many significant digits, and no exponent.
pub fn digits(number: f64, digits: usize) -> String {
    let decimals = (digits as f64 - 1.0 - number.abs().log10().floor()).clamp(0.0, 9.0) as usize;
    format!("{number:.decimals$}")
}
