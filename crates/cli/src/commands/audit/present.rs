//! An audit as sections of a table and remarks, for a terminal or a page.

use std::collections::BTreeSet;

use closeranks_engine::text::{clock_time, counted};
use closeranks_engine::{GangId, HOST};
use closeranks_web::{Chart, Section, Table, Unit};

use super::Report;
use super::benchmarks::{Benchmark, Verdict};
use super::jobs::{Cluster, Fragments, Job, Placement, TIGHT};
use super::logs::Log;
use crate::render::words::{cell, hanging, name};
use crate::render::{BOLD, columns};

/// The factor by which another layout must be slowed more for that to be said.
const LAYOUT_MATTERS: f64 = 1.1;
const JOBS_LISTED: usize = 30;
const JOBS_CHARTED: usize = 8;
const REPLAYED: &str =
    "Those that would be wholly free had closeranks placed all running GPU work, in the order that it started.";
/// Each is defined on the page if some column has its name.
const TERMS: [(&str, &str); 10] = [
    ("Spans", "The domains that a job's GPUs are in."),
    ("Needs", "The domains that they would be in with no other GPU work on the cluster."),
    ("Slowdown", "Predicted by the cost model, against the job's best placement. Nothing was measured on the job."),
    ("Wasted GPUs", "Those that the job would not need to be as fast on its best placement."),
    ("Wasted GPU-h", "The GPU time since the job started that its best placement would not have needed."),
    (
        "With closeranks",
        "Where it would be had closeranks placed all running GPU work, in the order that it started. Jobs that have ended are not known, so this flatters a little.",
    ),
    ("If restarted", "Where closeranks would put it now, with all other work left where it is."),
    (
        "Idle GPUs would fill",
        "The most nodes or racks that could be wholly free, model by model, with no less work running.",
    ),
    ("Free with closeranks", REPLAYED),
    ("Expected", "The cost model's bus bandwidth for that placement, at the size of message shown."),
];

pub fn text(report: &Report, wide: bool) -> String {
    let section = |Section { title, table, problems, remarks }: Section| {
        let rows = table.rows.iter().map(|row| row.iter().map(cell).collect());
        let headings = table.headings.iter().map(|heading| (heading.to_uppercase(), BOLD)).collect();
        let table = columns(&Vec::<Vec<_>>::from_iter([headings].into_iter().chain(rows)));
        format!(
            "{BOLD}{title}{BOLD:#}\n{table}{}",
            String::from_iter(problems.iter().chain(&remarks).map(|it| hanging("", it)))
        )
    };
    let mut sections = sections(report, wide, wide);
    for section in sections.iter_mut().filter(|it| it.table.headings.iter().any(|it| it == "Free with closeranks")) {
        section.remarks.push(format!("Free with closeranks: t{}", &REPLAYED[1..]));
    }
    Vec::from_iter(sections.into_iter().map(section)).join("\n")
}

pub fn html(report: &Report) -> String {
    let mut facts =
        vec![("Read from".to_owned(), report.inputs.join(", ")), ("As at".to_owned(), clock_time(report.now.0))];
    let mut charts = Vec::new();
    if let Some(cluster @ Cluster { jobs, fragmentation, .. }) = &report.cluster {
        facts.push((
            "Spread too wide".into(),
            format!("{} of {} jobs", jobs.len(), jobs.len() + cluster.compact_jobs.len()),
        ));
        facts.push(("GPUs wasted, predicted".into(), format!("{:.1}", cluster.wasted_gpus)));
        facts.push(("GPU-hours wasted so far, predicted".into(), format!("{:.0}", cluster.wasted_gpu_hours)));
        facts.push(("Whole nodes lost to fragmentation".into(), fragmentation.nodes.lost.to_string()));
        facts.extend(
            fragmentation
                .racks
                .iter()
                .map(|it| (format!("Whole {} lost", plural(&it.level)), format!("{} of {}", it.lost, it.total))),
        );
        let bars = |title: &str, unit, value: fn(&Job) -> Option<f64>| Chart::Bars {
            title: title.into(),
            unit,
            bars: jobs.iter().take(JOBS_CHARTED).filter_map(|job| Some((title_of(job), value(job)?))).collect(),
        };
        charts.extend(
            (!jobs.is_empty()).then(|| {
                bars("Time added to each step, predicted", Unit::Share, |job| Some(job.actual.slowdown? - 1.0))
            }),
        );
        charts.extend((!jobs.is_empty()).then(|| bars("GPUs wasted", Unit::Count, |job| Some(job.wasted_gpus))));
    }
    let sections = sections(report, true, false);
    if report.nccl_log.is_some() || !report.benchmarks.is_empty() {
        facts.push((
            "Problems in NCCL's output".into(),
            sections.iter().map(|it| it.problems.len()).sum::<usize>().to_string(),
        ));
    }
    let tables = || sections.iter().map(|section| &section.table).filter(|table| !table.rows.is_empty());
    let terms = TERMS.iter().filter(|(term, _)| tables().any(|table| table.headings.iter().any(|it| it == term)));
    let notes = terms.map(|&(term, meaning)| (term.to_owned(), meaning.to_owned())).collect();
    closeranks_web::render(&closeranks_web::Report {
        title: "closeranks audit".into(),
        facts,
        table: Table::default(),
        charts,
        sections,
        notes,
    })
}

/// `is_whole` cuts no list short, and `with_details` adds the lists of what is fine.
fn sections(report: &Report, is_whole: bool, with_details: bool) -> Vec<Section> {
    let mut sections = Vec::new();
    if let Some(cluster) = &report.cluster {
        sections.push(spread_jobs(report, cluster, if is_whole { usize::MAX } else { JOBS_LISTED }));
        let compact = Some(&cluster.compact_jobs).filter(|jobs| with_details && !jobs.is_empty());
        sections.extend(compact.map(|jobs| section("Other jobs that span nodes", job_table(jobs.iter()), Vec::new())));
        sections.push(fragmentation(cluster));
    }
    sections.extend(report.nccl_log.iter().map(transports));
    sections.extend(report.nccl_log.iter().filter(|_| with_details).map(links));
    sections.extend((!report.benchmarks.is_empty()).then(|| benchmarks(&report.benchmarks)));
    sections
}

fn section(title: &str, table: Table, remarks: Vec<String>) -> Section {
    Section { title: title.into(), table, problems: Vec::new(), remarks }
}

fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Table {
    Table { headings: headings.map(str::to_owned).into(), rows: rows.map(Vec::from).collect() }
}

fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    format!("{}{}.", letters.next().unwrap_or_default().to_uppercase(), letters.as_str())
}

/// Other schedulers name a level by its whole label.
fn noun(level: &str) -> &str {
    match level {
        HOST => "node",
        "nvlink" => "NVLink domain",
        _ => level.rsplit('/').next().unwrap_or(level),
    }
}

fn plural(level: &str) -> String {
    if noun(level) == "leaf" { "leaves".into() } else { format!("{}s", noun(level)) }
}

fn size(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes} B"),
        1024..0x10_0000 => format!("{} KiB", bytes >> 10),
        _ => format!("{} MiB", bytes >> 20),
    }
}

fn title_of(job: &Job) -> String {
    name(&GangId { name: job.name.clone(), namespace: job.namespace.clone(), kind: job.kind.clone() })
}

fn spread_jobs(report: &Report, cluster: &Cluster, most: usize) -> Section {
    let Cluster { jobs, compact_jobs, wasted_gpus, wasted_gpu_hours, .. } = cluster;
    let mut remarks =
        Vec::from_iter((jobs.len() > most).then(|| format!("{} more; -o wide lists all.", jobs.len() - most)));
    remarks.push(match (jobs.len(), jobs.len() + compact_jobs.len()) {
        (_, 0) => "No known job runs on more than one node.".into(),
        (0, 1) => "The one job that spans nodes is not spread too wide.".into(),
        (_, 1) => "The one job that spans nodes is spread too wide.".into(),
        (0, all) => format!("None of the {all} jobs that span nodes is spread too wide."),
        (count, all) => format!(
            "{count} of the {all} jobs that span nodes {} spread too wide.",
            if count == 1 { "is" } else { "are" }
        ),
    });
    remarks.extend((!jobs.is_empty()).then(|| {
        let hint = if report.may_be_late { " For an older dump, give its time with --now." } else { "" };
        format!(
            "Predicted waste: {wasted_gpus:.1} GPUs, and {wasted_gpu_hours:.0} GPU-hours as at {}.{hint}",
            clock_time(report.now.0)
        )
    }));
    let layouts = BTreeSet::from_iter(jobs.iter().filter_map(|job| job.assumed_layout.as_deref()));
    remarks.extend((!layouts.is_empty()).then(|| {
        let layouts = Vec::from_iter(layouts).join(" or ");
        format!("~ The job states no layout, so {layouts} on a typical model is assumed; --assume changes that.")
    }));
    let tight =
        jobs.iter().chain(compact_jobs).filter_map(|job| Some((job, job.actual.slowdown?, job.slowdown_with_tp8?)));
    let worst = tight.filter(|(_, now, then)| then / now > LAYOUT_MATTERS).max_by(|a, b| a.2.total_cmp(&b.2));
    remarks.extend(worst.map(|(job, now, then)| {
        format!("The layout matters: with {TIGHT}, {} would be slowed {then:.2}x, not {now:.2}x.", title_of(job))
    }));
    remarks.extend(cluster.notes.iter().map(|note| sentence(note)));
    section("Jobs that are spread wider than they need be", job_table(jobs.iter().take(most)), remarks)
}

fn job_table<'a>(jobs: impl Iterator<Item = &'a Job>) -> Table {
    let row = |job: &Job| {
        // The levels at which it is wider than it needs be, or else the narrowest two.
        let least = |at: usize| job.needs.as_ref().and_then(|needs| needs.spread.get(at)).map(|it| it.domains);
        let spread = &job.actual.spread;
        let mut shown =
            Vec::from_iter((0..spread.len()).filter(|&at| least(at).is_some_and(|least| least < spread[at].domains)));
        if shown.is_empty() {
            shown.extend(spread.len().saturating_sub(2)..spread.len());
        }
        let widths = |placement: &Placement| {
            let levels = shown.iter().filter_map(|&at| placement.spread.get(at));
            let words = levels.map(|it| match it.domains {
                1 => format!("1 {}", noun(&it.level)),
                count => format!("{count} {}", plural(&it.level)),
            });
            Vec::from_iter(words).join(", ")
        };
        let slowdown = |it: &Placement| {
            it.slowdown
                .map_or("-".into(), |by| format!("{}{by:.2}x", if job.assumed_layout.is_some() { "~" } else { "" }))
        };
        let other = |it: &Option<Placement>| {
            it.as_ref().map_or("waits".into(), |it| format!("{} ({})", widths(it), slowdown(it)))
        };
        [
            title_of(job),
            job.gpus.to_string(),
            widths(&job.actual),
            job.needs.as_ref().map_or("-".into(), widths),
            slowdown(&job.actual),
            format!("{:.1}", job.wasted_gpus),
            job.wasted_gpu_hours.map_or("-".into(), |hours| format!("{hours:.1}")),
            other(&job.with_closeranks),
            other(&job.if_restarted),
        ]
    };
    table(
        ["Job", "GPUs", "Spans", "Needs", "Slowdown", "Wasted GPUs", "Wasted GPU-h", "With closeranks", "If restarted"],
        jobs.map(row),
    )
}

fn fragmentation(Cluster { fragmentation, .. }: &Cluster) -> Section {
    let row = |it: &Fragments| {
        let [total, free, possible, lost] = [it.total, it.free, it.possible, it.lost].map(|count| count.to_string());
        [
            noun(&it.level).to_owned(),
            total,
            free,
            possible,
            lost,
            it.free_with_closeranks.map_or("-".into(), |count| count.to_string()),
        ]
    };
    let headings = ["Unit", "In service", "Wholly free", "Idle GPUs would fill", "Lost", "Free with closeranks"];
    section(
        "What fragmentation costs",
        table(headings, [&fragmentation.nodes].into_iter().chain(&fragmentation.racks).map(row)),
        Vec::new(),
    )
}

fn transports(log: &Log) -> Section {
    let rows =
        log.transports.iter().map(|it| [it.name.into(), it.via.clone(), it.links.to_string(), it.lines.to_string()]);
    let facts = [
        log.version.as_ref().map(|version| format!("NCCL {version}")),
        log.ranks.map(|ranks| counted(ranks, "rank")),
        Some(format!("lines from {}", counted(log.hosts.len() as u64, "host"))),
        log.networks.first().map(|network| format!("network {network}")),
        log.clique_size.map(|size| format!("an NVLink clique of {}", counted(size, "rank"))),
    ];
    let mut remarks = vec![sentence(&Vec::from_iter(facts.into_iter().flatten()).join(", "))];
    let problems = log.findings.iter().map(|finding| format!("Problem: {}.", finding.message)).collect();
    remarks.extend(log.notes.iter().map(|note| sentence(note)));
    let table = table(["Transport", "NCCL's name", "Links", "Lines"], rows);
    Section { problems, ..section("Transports in the NCCL log", table, remarks) }
}

fn links(log: &Log) -> Section {
    let name = |code: &str| log.transports.iter().find(|it| it.transport == code).map_or("", |it| it.name).to_owned();
    let rows = log.links.iter().map(|it| [it.from.to_string(), it.to.to_string(), name(it.transport), it.via.clone()]);
    section("Links", table(["From rank", "To rank", "Transport", "NCCL's name"], rows), Vec::new())
}

fn benchmarks(all: &[Benchmark]) -> Section {
    let folder = |it: &Benchmark| it.file.rfind('/').map_or("", |at| &it.file[..=at]).to_owned();
    let shares_folder = all.windows(2).all(|pair| folder(&pair[0]) == folder(&pair[1]));
    let short = |it: &Benchmark| it.file[if shares_folder { folder(it).len() } else { 0 }..].to_owned();
    let row = |it: &Benchmark| {
        let rates = [Some(it.peak_bus_gb_s), it.expected_bus_gb_s, it.best_bus_gb_s];
        let [peak, expected, best] = rates.map(|rate| rate.map_or("-".into(), |rate| format!("{rate:.0}")));
        let hosts = it.hosts.map(|hosts| format!("on {}", counted(hosts, "host")));
        let gpus = [it.gpus.map(|gpus| gpus.to_string()), it.gpu.map(Into::into), hosts];
        let gpus = Vec::from_iter(gpus.into_iter().flatten()).join(" ");
        [short(it), it.collective.into(), gpus, size(it.bytes), peak, expected, best]
    };
    let remark = |it: &Benchmark| {
        let share = |of: Option<f64>| format!("{:.0}%", 100.0 * it.peak_bus_gb_s / of.unwrap_or(it.peak_bus_gb_s));
        let (expected, best) = (share(it.expected_bus_gb_s), share(it.best_bus_gb_s));
        let verdict = match it.verdict {
            Verdict::Unknown => "nothing can be expected of it".into(),
            Verdict::AsExpected => format!("no problem, at {expected} of what is expected"),
            Verdict::WrongValues => "it failed its own check, so suspect a GPU, a link or NCCL".into(),
            Verdict::Incomplete => "it is not judged".into(),
            Verdict::Inconclusive => format!(
                "inconclusive, at {expected} of what is expected: low, but within the model's error across a network"
            ),
            Verdict::Placement => {
                format!("its placement is the cause: it gets {best} of what a compact one should give")
            }
            Verdict::Slow if it.placement_assumed => format!("slow, at {expected} of what packed hosts should give"),
            Verdict::Slow => format!(
                "its placement does not explain it: it gets {expected} of what that should give, so suspect a link, \
                 a node or NCCL's settings"
            ),
        };
        format!("{}: {}.", short(it), [&[verdict][..], &it.notes].concat().join("; "))
    };
    let those = |are_problems| all.iter().filter(|it| it.verdict.is_problem() == are_problems).map(remark).collect();
    let headings = ["Benchmark", "Collective", "GPUs", "Message", "Peak", "Expected", "At best"];
    Section {
        problems: those(true),
        ..section("Bus bandwidth in GB/s", table(headings, all.iter().map(row)), those(false))
    }
}
