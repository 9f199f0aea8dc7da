//! `estimate --nccl-tests`: the fields of a Topology's level, from a benchmark of the site's own fabric.

use closeranks_cost::nccl::{self, Known, Reach};
use serde::Serialize;

use super::show::digits;
use super::{Arguments, Format, about, read_text};
use crate::render::printable;
use crate::render::words::sections;
use crate::{Error, print, print_json};

#[derive(Serialize)]
struct Report {
    benchmarks: Vec<Benchmark>,
}

#[derive(Serialize)]
struct Benchmark {
    file: String,
    collective: &'static str,
    gpus: u64,
    hosts: u64,
    rows: usize,
    peak_bus_gb_s: f64,
    /// `host`, `nvlink` or `network`.
    crosses: &'static str,
    level: Level,
    notes: Vec<String>,
}

/// As a Topology spells them.
#[derive(Serialize)]
struct Level {
    bandwidth: f64,
    efficiency: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    latency: Option<String>,
    /// What the benchmark lost to it is in the bandwidth already.
    oversubscription: f64,
}

pub fn run(arguments: &Arguments) -> Result<(), Error> {
    let known = Known {
        gpu: arguments.gpu.clone(),
        gpus: arguments.gpus,
        gpus_per_node: arguments.gpus_per_node.map(u64::from),
    };
    let rounded = |number: f64| digits(number, 3).parse().unwrap_or(number);
    let mut benchmarks = Vec::new();
    for file in &arguments.nccl_tests {
        for benchmark in nccl::read(&read_text(file)?).map_err(|cause| about(file, cause))? {
            let found = nccl::calibrate(&benchmark, &known).map_err(|cause| about(file, cause))?;
            benchmarks.push(Benchmark {
                file: file.display().to_string(),
                collective: benchmark.collective.name(),
                gpus: found.gpus,
                hosts: found.hosts,
                rows: benchmark.rows.len(),
                peak_bus_gb_s: found.peak_bus_gb_s,
                crosses: match found.reach {
                    Reach::Host => "host",
                    Reach::NvlinkDomain => "nvlink",
                    Reach::Network => "network",
                },
                level: Level {
                    bandwidth: rounded(found.bandwidth_gb_s),
                    efficiency: rounded(found.efficiency),
                    latency: found.latency_us.map(|us| format!("{}us", rounded(us))),
                    oversubscription: 1.0,
                },
                notes: found.notes,
            });
        }
    }
    match arguments.output {
        Format::Json => print_json(&Report { benchmarks }),
        Format::Text => print(&sections(benchmarks.iter().map(yaml))),
    }
}

fn yaml(benchmark: &Benchmark) -> String {
    let Benchmark { collective, gpus, hosts, peak_bus_gb_s, level, .. } = benchmark;
    let hosts = if *hosts == 1 { "1 host".into() } else { format!("{hosts} hosts") };
    let mut lines = vec![
        format!("# {}", printable(&benchmark.file)),
        format!("# {collective} on {gpus} GPUs in {hosts}, with a peak bus bandwidth of {peak_bus_gb_s} GB/s"),
    ];
    lines.extend(benchmark.notes.iter().map(|note| format!("# note: {note}")));
    lines.push(match benchmark.crosses {
        "host" => "# For the inside of a host:".into(),
        "nvlink" => "# For the level with `link: nvlink`:".into(),
        _ => "# For the narrowest level that holds all these hosts:".into(),
    });
    lines.push(format!("bandwidth: {}", level.bandwidth));
    lines.push(format!("efficiency: {}", level.efficiency));
    lines.extend(level.latency.iter().map(|latency| format!("latency: {latency}")));
    lines.push(format!("oversubscription: {}\n", level.oversubscription));
    lines.join("\n")
}
