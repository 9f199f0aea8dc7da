//! A replay's events, told as a timeline.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use closeranks_engine::text::counted;
use closeranks_sim::{Event, Resumption, What};
use serde::Serialize;

use super::day::{LENGTH_S, batch_of};
use super::racks::{Racks, map, rack_of};
use crate::render::BOLD;
use crate::render::words::few;

/// All that happened at one instant.
#[derive(Serialize)]
pub struct Entry {
    time_s: f64,
    sentences: Vec<String>,
    /// As `simulate --events` writes them.
    events: Vec<serde_json::Value>,
    #[serde(skip)]
    map: Vec<String>,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let minutes = (self.time_s / 60.0) as u32;
        let mut lead = format!("{BOLD}{:02}:{:02}{BOLD:#}", minutes / 60, minutes % 60);
        for sentence in &self.sentences {
            writeln!(f, "{:5}  {sentence}", std::mem::take(&mut lead))?;
        }
        match self.map.is_empty() {
            true => Ok(()),
            false => writeln!(f, "\n       {}\n", self.map.join("\n       ")),
        }
    }
}

#[derive(Default)]
struct Moment {
    time_s: f64,
    events: Vec<serde_json::Value>,
    before: Racks,
    failed: Vec<String>,
    mended: Vec<String>,
    finished: Vec<String>,
    submitted: Vec<String>,
    started: Vec<String>,
    /// What the scheduler did, beyond starting jobs.
    deeds: Vec<String>,
    is_drawn: bool,
}

#[derive(Default)]
pub struct Story {
    entries: Vec<Entry>,
    moment: Moment,
    racks: Racks,
    /// The seconds of work lost by each job that stands still or is being moved.
    lost: BTreeMap<String, f64>,
    /// The jobs that are being moved whole.
    moving: BTreeSet<String>,
}

impl Story {
    pub fn hear(&mut self, event: &Event) {
        if event.time_s >= LENGTH_S {
            return;
        }
        if event.time_s > self.moment.time_s {
            self.turn_page(event.time_s);
        }
        self.moment.events.extend(serde_json::to_value(event));
        match event.what {
            What::Submit { job, .. } => self.moment.submitted.push(job.into()),
            What::Start { job, ref nodes, .. } => self.start(job, nodes),
            What::Resume { job, how, ref nodes, .. } => self.resume(job, how, nodes),
            What::Resize { job, ref nodes, .. } => drop(self.seat(job, nodes)),
            What::Finish { job } => {
                self.racks.jobs.remove(job);
                self.moment.finished.push(job.into());
            }
            What::Stall { job, lost_s, .. } => *self.lost.entry(job.into()).or_default() += lost_s,
            What::Move { job, for_job, whole: true, lost_s, .. } => {
                *self.lost.entry(job.into()).or_default() += lost_s;
                let why = format!("{for_job} does not fit: enough nodes are free, but not together.");
                if job != for_job && !self.moment.deeds.contains(&why) {
                    self.moment.deeds.push(why);
                }
                self.moving.insert(job.into());
                self.moment.is_drawn = true;
            }
            What::Preempt { job, cause: "repair", .. } => {
                self.unseat(job, |nodes| format!("The spare {nodes} is taken back from {job}."));
                self.moment.is_drawn = true;
            }
            What::Preempt { job, for_job, .. } => self.unseat(job, |_| format!("{job} makes way for {for_job}.")),
            What::Evict { job, .. } => self.unseat(job, |_| format!("{job} has to wait again.")),
            What::GiveUp { job } => {
                self.unseat(job, |_| format!("{job} cannot be repaired, and gives its nodes back."))
            }
            What::Down { node } => {
                self.racks.down.insert(node.into());
                self.moment.failed.push(node.into());
            }
            What::Up { node } => {
                self.racks.down.remove(node);
                self.moment.mended.push(node.into());
            }
            // The `resume` that follows a move of some pods shows which they were.
            What::Move { .. } | What::Release { .. } | What::TooLarge { .. } => {}
        }
    }

    pub fn close(mut self) -> Vec<Entry> {
        self.turn_page(LENGTH_S);
        self.entries
    }

    /// Returns the nodes that the job had.
    fn seat(&mut self, job: &str, nodes: &[&str]) -> Vec<String> {
        self.racks.jobs.insert(job.into(), nodes.iter().map(|&node| node.into()).collect()).unwrap_or_default()
    }

    fn unseat(&mut self, job: &str, sentence: impl FnOnce(String) -> String) {
        self.lost.remove(job);
        self.moment.deeds.push(sentence(list(&self.racks.jobs.remove(job).unwrap_or_default())));
    }

    fn loss(&mut self, job: &str) -> String {
        format!("{:.0} min of work", self.lost.remove(job).unwrap_or(0.0) / 60.0)
    }

    fn start(&mut self, job: &str, nodes: &[&str]) {
        let before = self.seat(job, nodes);
        if !self.moving.remove(job) {
            return self.moment.started.push(job.into());
        }
        let loss = self.loss(job);
        self.moment.deeds.push(format!(
            "{job} is moved from {} to {}; it loses {loss}.",
            racks_of(&before),
            racks_of(nodes)
        ));
    }

    fn resume(&mut self, job: &str, how: Resumption, nodes: &[&str]) {
        let (before, loss) = (self.seat(job, nodes), self.loss(job));
        let new = Vec::from_iter(nodes.iter().copied().filter(|node| !before.iter().any(|old| old == node)));
        let stay = format!("Its other {} stay put; it loses {loss}.", counted((nodes.len() - new.len()) as u64, "pod"));
        self.moment.deeds.push(match how {
            Resumption::InPlace if new.is_empty() => format!("{job} is whole again; it lost {loss}."),
            Resumption::InPlace => format!("{job} swaps to {}. {stay}", list(&new)),
            Resumption::Moved => format!("Out of spares, {job} moves a slice to {}. {stay}", racks_of(&new)),
            Resumption::Smaller => format!("{job} goes on with {}.", counted(nodes.len() as u64, "pod")),
        });
    }

    fn turn_page(&mut self, time_s: f64) {
        let next = Moment { time_s, before: self.racks.clone(), ..Moment::default() };
        let mut moment = std::mem::replace(&mut self.moment, next);
        moment.submitted.retain(|job| !moment.started.contains(job));
        let mut sentences = Vec::from_iter(clause(&moment.failed, "fails", "fail").map(|text| text + "."));
        sentences.extend(clause(&moment.mended, "is back", "are back").map(|text| text + "."));
        sentences.extend(clause(&moment.finished, "finishes", "finish").map(|text| text + "."));
        sentences.append(&mut moment.deeds);
        let nodes = Vec::from_iter(moment.started.iter().filter_map(|job| self.racks.jobs.get(job)).flatten());
        let place = format!(" on {} in {}.", counted(nodes.len() as u64, "node"), racks_of(&nodes));
        sentences.extend(clause(&moment.started, "starts", "start").map(|text| text + &place));
        sentences.extend(clause(&moment.submitted, "waits", "wait").map(|text| text + "."));
        let map = if moment.is_drawn { map(&moment.before, &self.racks) } else { Vec::new() };
        if !sentences.is_empty() {
            self.entries.push(Entry { time_s: moment.time_s, sentences, events: moment.events, map });
        }
    }
}

/// "a fails", "a and b fail", "11 sweep jobs start".
fn clause(names: &[String], one: &str, several: &str) -> Option<String> {
    let batch = |name: &String| batch_of(name).map(|(_, batch)| batch.name);
    let subject = |alike: &[String]| match (alike, batch(&alike[0])) {
        ([_, _, ..], Some(batch)) => format!("{} {batch} jobs", alike.len()),
        _ => alike[0].clone(),
    };
    let subjects = Vec::from_iter(names.chunk_by(|a, b| batch(a).is_some() && batch(a) == batch(b)).map(subject));
    (!names.is_empty()).then(|| format!("{} {}", list(&subjects), if names.len() == 1 { one } else { several }))
}

fn racks_of(nodes: &[impl AsRef<str>]) -> String {
    match Vec::from_iter(BTreeSet::from_iter(nodes.iter().map(|node| rack_of(node.as_ref())))) {
        racks if racks.len() > 2 => counted(racks.len() as u64, "rack"),
        racks => list(&racks),
    }
}

fn list(names: &[impl fmt::Display]) -> String {
    few(names.iter(), usize::MAX)
}
