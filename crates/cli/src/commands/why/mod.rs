//! `closeranks why`.

pub mod answer;
pub mod changes;
mod find;
mod recorded;

use std::collections::HashMap;

use closeranks_engine::GangId;
use closeranks_manifests::Kind;

use self::answer::Answer;
use self::find::{Found, Query};
use self::recorded::Disruptions;
use super::cluster::{self, Loaded, Source};
use super::format::Format;
use super::slurm;
use super::survey::Survey;
use crate::{Error, Verdict, print, print_json, render};

#[derive(clap::Args)]
#[group(id = "why")]
#[command(after_help = "\
Examples:
  closeranks why train
  closeranks why --slurm 1234
  closeranks why jobset/train -n research
  closeranks why train -f dump.json --now 2026-01-31T12:00:00Z

Exit status: 0 it runs or has finished; 1 it waits or is invalid; 2 bad input, or it was not found.")]
pub struct Arguments {
    /// NAME, KIND/NAME such as job/train, or the name of one of its pods
    #[arg(value_name = "WORKLOAD", required_unless_present = "files")]
    workload: Option<String>,
    /// WORKLOAD is the id of a job of Slurm's. That is assumed for a number, where squeue is installed
    #[arg(long, conflicts_with_all = ["files", "namespace", "access"])]
    slurm: bool,
    /// Unset: the context's
    #[arg(short, long, value_name = "NAME", value_parser = cluster::namespace)]
    namespace: Option<String>,
    /// `wide` cuts no list short
    #[arg(short, long, value_name = "FORMAT", default_value = "text", value_parser = Format::bare())]
    output: Format,
    #[command(flatten)]
    source: Source,
}

pub fn run(mut arguments: Arguments) -> Result<Verdict, Error> {
    let name = workload(&mut arguments)?;
    let Source { files, access, .. } = &arguments.source;
    let names_cluster = !files.is_empty() || access.login.is_stated() || arguments.namespace.is_some();
    if arguments.slurm || (!names_cluster && crate::program() == "closeranks" && slurm::why::is_meant(&name)) {
        return slurm::why::run(&name, arguments.output);
    }
    let query = Query::parse(&name)?;
    let (mut foreign, mut disruptions) = (Vec::new(), Disruptions::default());
    let Loaded { mut index, now, reading } =
        arguments.source.load(arguments.namespace.as_deref(), &mut |object, json, served| {
            foreign.extend(query.foreign(object, json, served));
            disruptions.notice(object, json);
        })?;
    if let Some(reading) = reading.as_ref().filter(|reading| !reading.has_own(Kind::Pod)) {
        return Err(Error::Usage(format!(
            "you may not list pods in namespace {}\nhint: name your own with -n, or ask for the verb `list` on pods there",
            reading.namespace
        )));
    }

    // This assembles the gangs, without planning for them.
    index.default_topology();
    let namespace = reading.as_ref().map(|reading| &reading.namespace).or(arguments.namespace.as_ref());
    let found = query.find(&index, namespace.map(String::as_str), foreign).map_err(|error| match &reading {
        Some(reading) if !reading.has_own(Kind::Job) => {
            Error::Usage(format!("{error}\nnote: you may not list Jobs there, so one that has no pods is not found"))
        }
        _ => error,
    })?;
    let answer = match (found, &reading) {
        (Found::Foreign(foreign), _) => recorded::of_other_scheduler(foreign, index.scope().names(), now),
        (Found::Gangs(ids), Some(reading)) if !reading.is_whole() => {
            let waits = |id: &GangId| index.roster(id).is_some_and(|it| it.pods().any(|(pod, _)| pod.is_unbound()));
            let (id, note) = choose(ids, waits);
            let last_eviction = disruptions.of(&index, &id);
            let mut answer = recorded::from_pods(&index, id, reading, now);
            answer.notes.extend(note);
            answer.last_eviction = last_eviction;
            answer
        }
        (Found::Gangs(ids), _) => {
            let evictions: HashMap<_, _> = ids.iter().map(|id| (id.clone(), disruptions.of(&index, id))).collect();
            let mut survey = Survey::take(index, now);
            let (id, note) = choose(ids, |id| survey.world().gang(id).is_some_and(|it| survey.state(it).is_stuck()));
            let last_eviction = evictions.get(&id).cloned().flatten();
            let mut answer = Answer::work_out(&mut survey, id, reading.is_some());
            answer.notes.extend(note);
            answer.last_eviction = last_eviction;
            // The process is about to end, and freeing a large cluster piece by piece would only delay that.
            std::mem::forget(survey);
            answer
        }
    };
    match arguments.output {
        Format::Json => print_json(&answer)?,
        format => print(&render::why::answer(&answer, format == Format::Wide))?,
    }
    Ok(if answer.state.is_stuck() { Verdict::Found } else { Verdict::Fine })
}

/// Of an owner's gangs, the first that waits or else the first, with a note on the others.
fn choose(mut ids: Vec<GangId>, waits: impl Fn(&GangId) -> bool) -> (GangId, Option<String>) {
    let waiting: Vec<_> = (0..ids.len()).filter(|&at| waits(&ids[at])).collect();
    let note = format!("This is one of its owner's {} gangs. Waiting or invalid: {}.", ids.len(), waiting.len());
    let id = ids.swap_remove(waiting.first().copied().unwrap_or(0));
    (id, Some(note).filter(|_| !ids.is_empty()))
}

/// `-f` takes every word that follows it, so in `why -f dump.json train` the last of them is the workload.
fn workload(arguments: &mut Arguments) -> Result<String, Error> {
    let files = &mut arguments.source.files;
    let has_several = files.len() > 1;
    let last = || files.pop_if(|last| has_several && !last.is_file() && last.as_os_str() != "-");
    arguments.workload.take().or_else(|| Some({ last }()?.to_string_lossy().into_owned())).ok_or_else(|| {
        Error::Usage(format!("no workload is named\nhint: as in `{} why train -f dump.json`", crate::program()))
    })
}
