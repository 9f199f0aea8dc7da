//! `closeranks lint`.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::PathBuf;

use closeranks_documents::{Location, read_str};
use closeranks_engine::Name;
use closeranks_engine::text::counted;
use closeranks_manifests::Kind;
use closeranks_manifests::files::Loader;
use closeranks_manifests::lint::{self, Code, Finding, Notes};
use serde::Serialize;
use serde_json::{Value, json};

use super::cluster::{self, Access, Cluster};
use super::dry_run;
use super::format::Format;
use crate::render::{BOLD, DIM, WARNING, complain, printable, warn};
use crate::{Error, Verdict, print, print_json};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  closeranks lint -f job.yaml
  closeranks lint --live -f job.yaml
  closeranks lint --live -n research")]
pub struct Arguments {
    /// Manifests or `kubectl get -o yaml|json` dumps: files, folders, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", required_unless_present = "live", num_args = 1..)]
    files: Vec<PathBuf>,
    /// Judge the files by the nodes and queues of your cluster; with no files, judge all that is in it
    #[arg(long)]
    live: bool,
    /// With files, for the objects that name none. Without, the only one to report on
    #[arg(short, long, value_name = "NAME", requires = "live", value_parser = cluster::namespace)]
    namespace: Option<String>,
    #[arg(short, long, value_name = "FORMAT", default_value = "text", value_parser = Format::bare())]
    output: Format,
    #[command(flatten)]
    access: Access,
}

#[derive(Serialize)]
struct Entry {
    code: Code,
    kind: Option<Name>,
    namespace: Option<Name>,
    name: Option<Name>,
    /// `file:line:column`, or in a cluster the field's path.
    position: String,
    file: Option<Name>,
    line: Option<u32>,
    column: Option<u32>,
    message: String,
    fix: String,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let Arguments { files, access, namespace, .. } = arguments;
    let mut loader = Loader::default();
    loader.index.set_time(jiff::Timestamp::now().as_millisecond());
    loader.notes = Some(Notes::default());
    let mut texts = HashMap::new();
    if files.is_empty() {
        texts = read_cluster(&mut loader, access)?;
    } else if arguments.live {
        let overlay = dry_run::read_cluster(&mut loader, access, namespace.as_deref())?;
        files.iter().try_for_each(|file| overlay.read_path(&mut loader, file))?;
        // Lint has its own, finer, word on the scheduler's name.
        loader.warnings.retain(|warning| !warning.message.starts_with("its pods name the scheduler"));
    } else {
        files.iter().try_for_each(|file| loader.read_path(file))?;
    }

    let (mut findings, notes) = lint::findings(&mut loader, &access.serving.scheduler_names, arguments.live);
    if let Some(namespace) = namespace.as_ref().filter(|_| files.is_empty()) {
        findings.retain(|finding| finding.object.as_ref().is_some_and(|object| *object.namespace == **namespace));
    }
    notes.iter().for_each(|note| complain(WARNING, "note", note));
    let entries = Vec::from_iter(findings.into_iter().map(|finding| Entry::new(finding, &texts)));
    match arguments.output {
        Format::Json => print_json(&json!({"findings": entries}))?,
        _ => print(&render(&entries))?,
    }
    Ok(if entries.is_empty() { Verdict::Fine } else { Verdict::Found })
}

/// Reads each object as a file of its own, whatever scheduler it names. Returns the texts that findings may point into.
fn read_cluster(loader: &mut Loader, access: &Access) -> Result<HashMap<Name, String>, Error> {
    let (mut texts, mut failures) = (HashMap::new(), Vec::new());
    let reading = access.read(None, &mut |object, json| {
        let Ok(Value::Object(mut fields)) = serde_json::from_str(json) else { return };
        let is_made = fields.get("metadata").is_some_and(|meta| meta["ownerReferences"][0].is_object());
        if object.unreadable.is_some() || object.key.kind == Kind::Node || (object.key.kind == Kind::Pod && is_made) {
            return loader.add_object(object);
        }
        fields.get_mut("metadata").and_then(Value::as_object_mut).map(|meta| meta.remove("managedFields"));
        fields.entry("apiVersion").or_insert(object.key.kind.api_version().into());
        fields.insert("kind".into(), object.key.kind.name().into());
        let (name, text) =
            (format!("{} {}", object.key.kind.group(), object.key), format!("{:#}", Value::Object(fields)));
        failures
            .extend(loader.read_str(&name, &text).err().map(|error| format!("{}: {}", object.key, error.message())));
        texts.insert(name.into(), text);
    })?;
    reading.require_whole()?;
    warn(&failures);
    Ok(texts)
}

/// The path of the key at a position, as in `metadata.annotations[closeranks.dev/required]`.
fn field_at(text: &str, location: &Location) -> String {
    let Ok(object) = serde_json::from_str::<Value>(text) else { return String::new() };
    let (mut path, mut shown) = (Vec::<String>::new(), String::new());
    let _ = read_str(&location.file, text, &mut |document| {
        let mut value = &object;
        loop {
            let items = (0usize..).map(|at| at.to_string()).zip(value.as_array().into_iter().flatten());
            let steps = value.as_object().into_iter().flatten().map(|(key, inner)| (key.clone(), inner)).chain(items);
            let at = |step: &str| document.locate(&Vec::from_iter(path.iter().map(String::as_str).chain([step])));
            let before = steps.map(|(step, inner)| (at(&step), step, inner)).filter(|step| step.0 <= *location);
            let Some((_, step, inner)) = before.max_by(|a, b| a.0.cmp(&b.0)) else { return Ok(()) };
            shown += &match step.chars().all(|c| c.is_ascii_alphabetic()) {
                true => format!("{}{step}", if path.is_empty() { "" } else { "." }),
                false => format!("[{step}]"),
            };
            path.push(step);
            value = inner;
        }
    });
    shown
}

impl Entry {
    fn new(Finding { location, code, object, message, fix }: Finding, texts: &HashMap<Name, String>) -> Entry {
        let field = texts.get(&location.file).map(|text| field_at(text, &location));
        let written = field.is_none().then_some(&location);
        let mut letters = message.chars();
        let first =
            letters.next().map(|first| if message.starts_with("It") { first.to_ascii_lowercase() } else { first });
        Entry {
            code,
            kind: object.as_ref().map(|object| object.kind.clone()),
            namespace: object.as_ref().map(|object| object.namespace.clone()).filter(|name| !name.is_empty()),
            name: object.map(|object| object.name),
            file: written.map(|location| location.file.clone()),
            line: written.map(|location| location.line),
            column: written.map(|location| location.column),
            position: field.map_or(location.to_string(), |field| if field.is_empty() { "spec".into() } else { field }),
            message: first.into_iter().chain(letters).collect(),
            fix,
        }
    }
}

fn render(entries: &[Entry]) -> String {
    let mut text = String::new();
    for entry in entries {
        let namespace = entry.namespace.as_ref().map_or(String::new(), |namespace| format!("{namespace}/"));
        let object =
            entry.kind.as_ref().zip(entry.name.as_ref()).map(|(kind, name)| format!("{kind} {namespace}{name}"));
        let mut parts = [Some(entry.position.clone()), object];
        parts.rotate_left(usize::from(entry.file.is_none()));
        let place = printable(&Vec::from_iter(parts.into_iter().flatten()).join(": "));
        let (message, fix, code) = (printable(&entry.message), printable(&entry.fix), json!(entry.code));
        let _ = writeln!(
            text,
            "{BOLD}{place}:{BOLD:#} {message} {DIM}[{}]{DIM:#}\n  fix: {fix}",
            code.as_str().unwrap_or_default()
        );
    }
    text + &if entries.is_empty() {
        "No findings.\n".into()
    } else {
        format!("\n{}.\n", counted(entries.len() as u64, "finding"))
    }
}
