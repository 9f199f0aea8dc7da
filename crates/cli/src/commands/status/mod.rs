//! `closeranks status`.

pub mod overview;
pub mod racks;

use self::overview::Overview;
use super::cluster::{self, Loaded, Source};
use super::format::Format;
use super::survey::Survey;
use crate::{Error, Verdict, print, print_json, render};

#[derive(clap::Args)]
#[group(id = "status")]
#[command(after_help = "\
Examples:
  closeranks status
  closeranks status -n research -o wide
  closeranks status -f dump.json

Exit status: 0 nothing waits; 1 a gang waits or is invalid, or a queue is invalid; 2 bad input.")]
pub struct Arguments {
    /// List only this namespace's waiting gangs. Unset: those of all
    #[arg(short, long, value_name = "NAME", value_parser = cluster::namespace)]
    namespace: Option<String>,
    /// `wide` lists every rack and every waiting gang
    #[arg(short, long, value_name = "FORMAT", default_value = "text", value_parser = Format::bare())]
    output: Format,
    #[command(flatten)]
    source: Source,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let namespace = arguments.namespace.as_deref();
    let Loaded { index, now, reading } = arguments.source.load(namespace, &mut |_, _, _| {})?;
    reading.iter().try_for_each(|reading| reading.require_whole())?;
    let mut survey = Survey::take(index, now);
    let overview = Overview::make(&mut survey, namespace);
    // The process is about to end, and freeing a large cluster piece by piece would only delay that.
    std::mem::forget(survey);
    match arguments.output {
        Format::Json => print_json(&overview)?,
        format => print(&render::status::overview(&overview, format == Format::Wide))?,
    }
    let is_fine = overview.waiting.is_empty() && overview.queues.iter().all(|queue| queue.report.problem.is_none());
    Ok(if is_fine { Verdict::Fine } else { Verdict::Found })
}
