//! `squeue`.

use std::hash::{BuildHasher, RandomState};

use closeranks_engine::{Millis, Name, Resources};
use rustc_hash::FxHashMap;

use super::fields::set;
use super::{gres, is_same_set, names, seconds, span};
use crate::words::clipped;
use crate::{Error, MARK, Note, Stage, output};

const COLUMNS: [&str; 40] = [
    "JobID",
    "ArrayJobID",
    "ArrayTaskID",
    "HetJobID",
    "UserName",
    "Partition",
    "State",
    "Reason",
    "PriorityLong",
    "RestartCnt",
    "Requeue",
    "BatchFlag",
    "SubmitTime",
    "EligibleTime",
    "StartTime",
    "TimeLimit",
    "Dependency",
    "NodeList",
    "ReqNodes",
    "NumNodes",
    "MaxNodes",
    "MinCpus",
    "MinMemory",
    "tres-alloc",
    "tres-per-node",
    "tres-per-job",
    "tres-per-task",
    "tres-per-socket",
    "NumTasks",
    "cpus-per-task",
    "cpus-per-tres",
    "mem-per-tres",
    "OverSubscribe",
    "Contiguous",
    "Feature",
    "Reservation",
    "ReqSwitch",
    "Wait4Switch",
    "Comment",
    "admin_comment",
];
/// 22.05 has none of these, and 26.05 all.
const LATER_COLUMNS: [&str; 3] = ["ExcNodes", "Exclusive", "SegmentSize"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JobState {
    #[default]
    Pending,
    /// It has nodes, even if it is suspended or they are starting up.
    Running,
    /// It has ended or is being requeued.
    Completing,
    Over,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    /// As Slurm's commands take it: `12`, or `12_3` for a task.
    pub id: Name,
    /// Its array, and its index in that.
    pub task: Option<(u32, u32)>,
    pub is_heterogeneous: bool,
    pub user: Name,
    pub partitions: Vec<String>,
    pub state: JobState,
    pub reason: String,
    /// 0 while it is held.
    pub priority: u32,
    pub restarts: u32,
    pub can_be_requeued: bool,
    pub submitted: Millis,
    pub eligible: Option<Millis>,
    pub started: Option<Millis>,
    pub time_limit: Option<Millis>,
    pub dependency: String,
    pub nodes: Vec<Name>,
    pub required_nodes: Vec<Name>,
    pub excluded_nodes: Vec<Name>,
    pub wants: Wants,
    pub comment: String,
    pub admin_comment: String,
}

/// A job's request, as Slurm states it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wants {
    /// The least and the most.
    pub nodes: (u32, u32),
    /// `cpu=16,mem=4G,node=4`: what it asks for in all, or has been given.
    pub total: String,
    pub cpus_per_node: u64,
    /// For a node, a CPU or a GPU; squeue does not say which.
    pub memory: u64,
    pub tasks: u64,
    pub cpus_per_task: u64,
    pub cpus_per_gpu: u64,
    pub memory_per_gpu: u64,
    pub per_node: Resources,
    pub per_job: Resources,
    pub per_task: Resources,
    pub per_socket: Resources,
    pub is_exclusive: bool,
    pub is_contiguous: bool,
    pub features: String,
    pub reservation: String,
    /// The most leaves, and how long it waits for so few.
    pub switches: Option<(usize, Millis)>,
    pub segment: Option<usize>,
}

impl Job {
    /// `None` if it has none, or one that cannot be read.
    pub(crate) fn note(&self) -> Option<Note> {
        Note::read(&self.admin_comment).ok().flatten()
    }

    /// `nodes` in the order of ranks, if they are the ones that closeranks chose.
    pub fn in_planned_order(&self, nodes: &[Name]) -> Option<Vec<Name>> {
        self.note().map(|note| note.nodes).filter(|planned| is_same_set(planned, nodes))
    }

    /// Whether its node list is its owner's, and not what closeranks gave it.
    pub(crate) fn has_own_nodes(&self, note: &Note) -> bool {
        let was_given = note.stage == Stage::Released || (self.restarts > 0 && self.admin_comment.contains(MARK));
        !self.required_nodes.is_empty() && !was_given
    }

    pub fn is_held(&self) -> bool {
        self.state == JobState::Pending && self.priority == 0
    }
}

/// Those that this Slurm knows, of the columns that some lack.
pub(super) fn later_columns() -> Vec<&'static str> {
    LATER_COLUMNS
        .into_iter()
        .filter(|column| output("squeue", &["--noheader", "--me", "--Format", column]).is_ok())
        .collect()
}

/// Comments and names may hold any character, so each call ends its fields with a word that nobody can foresee.
pub fn list(selection: &[&str], later: &[&str]) -> Result<Vec<Job>, Error> {
    let end = format!("~{:016x}~", RandomState::new().hash_one(0));
    let format = Vec::from_iter(COLUMNS.iter().chain(later).map(|column| format!("{column}:{end}"))).join(",");
    let text = output("squeue", &[&["--noheader", "--array", "--sort=i"], selection, &["--Format", &format]].concat())?;
    parse(&text, &end, later).map_err(|problem| Error::Unreadable { command: "squeue", problem })
}

/// For a Slurm that shows them only in its older form of output.
pub(super) fn add_exclusions(jobs: &mut [Job]) -> Result<(), Error> {
    let text = output("squeue", &["--noheader", "--array", "--all", "--states=pending", "--format=%i %x"])?;
    let lists = FxHashMap::from_iter(text.lines().filter_map(|line| line.split_once(' ')));
    for job in jobs {
        job.excluded_nodes = written(lists.get(&*job.id).map_or("", |list| set(list.trim())));
    }
    Ok(())
}

/// A user may name nodes in a way that Slurm takes by accident, and that must not hide the other jobs.
fn written(list: &str) -> Vec<Name> {
    names(list).unwrap_or_else(|_| vec![clipped(list).into()])
}

/// Each field is followed by `end`.
pub fn parse(text: &str, end: &str, later: &[&str]) -> Result<Vec<Job>, String> {
    let (columns, mut cells) = ([&COLUMNS[..], later].concat(), Vec::from_iter(text.split(end)));
    let places = FxHashMap::from_iter(columns.iter().copied().zip(0..));
    if cells.pop().is_some_and(|rest| !rest.trim().is_empty()) || !cells.len().is_multiple_of(columns.len()) {
        return Err("its last line is cut short".into());
    }
    let of_row = |row: &[&str]| {
        let cell = |name: &str| places.get(name).map_or("", |&at: &usize| set(row[at].trim()));
        job(&cell).map_err(|why| format!("job {}: {why}", clipped(cell("JobID"))))
    };
    cells.chunks(columns.len()).map(of_row).collect()
}

fn job<'a>(cell: &dyn Fn(&str) -> &'a str) -> Result<Job, String> {
    let number = |name: &str| cell(name).parse::<u32>().ok();
    let count = |name: &str| gres::amount(cell(name)).unwrap_or(0);
    let need = |name: &str| number(name).ok_or_else(|| format!("its {name} is not a number"));
    let per_gpu = |name: &str| gres::parse(cell(name)).get(crate::GPUS);
    let (task, own) = (number("ArrayJobID").zip(number("ArrayTaskID")), need("JobID")?);
    let least = cell("NumNodes").split('-').next().and_then(gres::amount).unwrap_or(1).max(1) as u32;
    Ok(Job {
        id: task.map_or(own.to_string(), |(array, index)| format!("{array}_{index}")).into(),
        task,
        is_heterogeneous: number("HetJobID").is_some_and(|id| id > 0),
        user: cell("UserName").into(),
        partitions: cell("Partition").split(',').map(String::from).collect(),
        state: match cell("State") {
            "PENDING" | "REQUEUED" | "REQUEUE_HOLD" => JobState::Pending,
            "RUNNING" | "CONFIGURING" | "SUSPENDED" | "STOPPED" | "RESIZING" | "SIGNALING" => JobState::Running,
            "COMPLETING" => JobState::Completing,
            _ => JobState::Over,
        },
        reason: cell("Reason").into(),
        priority: need("PriorityLong")?,
        restarts: number("RestartCnt").unwrap_or(0),
        can_be_requeued: count("Requeue") > 0 && count("BatchFlag") > 0,
        submitted: seconds(cell("SubmitTime")).ok_or("its SubmitTime is not a number")?,
        eligible: seconds(cell("EligibleTime")),
        started: seconds(cell("StartTime")),
        time_limit: span(cell("TimeLimit")),
        dependency: cell("Dependency").into(),
        nodes: names(cell("NodeList"))?,
        required_nodes: written(cell("ReqNodes")),
        excluded_nodes: written(cell("ExcNodes")),
        wants: Wants {
            nodes: (least, (count("MaxNodes") as u32).max(least)),
            total: cell("tres-alloc").into(),
            cpus_per_node: count("MinCpus"),
            memory: count("MinMemory"),
            tasks: count("NumTasks"),
            cpus_per_task: count("cpus-per-task"),
            cpus_per_gpu: per_gpu("cpus-per-tres"),
            memory_per_gpu: per_gpu("mem-per-tres").saturating_mul(1 << 20),
            per_node: gres::parse(cell("tres-per-node")),
            per_job: gres::parse(cell("tres-per-job")),
            per_task: gres::parse(cell("tres-per-task")),
            per_socket: gres::parse(cell("tres-per-socket")),
            is_exclusive: match cell("Exclusive") {
                "" => ["NO", "USER", "MCS", "TOPO"].contains(&cell("OverSubscribe")),
                stated => stated != "NO",
            },
            is_contiguous: count("Contiguous") > 0,
            features: cell("Feature").into(),
            reservation: cell("Reservation").into(),
            switches: Some(count("ReqSwitch") as usize).filter(|&most| most > 0).zip(span(cell("Wait4Switch"))),
            segment: number("SegmentSize").filter(|&size| size > 0 && size < 0xfffe).map(|size| size as usize),
        },
        comment: cell("Comment").into(),
        admin_comment: cell("admin_comment").into(),
    })
}
