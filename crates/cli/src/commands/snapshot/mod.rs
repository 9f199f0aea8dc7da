//! `closeranks snapshot`, and the file that it writes.

mod flags;
mod replay;

use closeranks_manifests::workloads::SiteKinds;
use closeranks_manifests::{Kind, Reader};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

pub use self::flags::Recorded;
pub use self::replay::Replay;
use super::cluster::{self, Access, Cluster};
use super::settings;
use crate::{Error, Verdict, print_json};

const API_VERSION: &str = "closeranks.dev/v1alpha1";
const KIND: &str = "Snapshot";
/// To be raised when an earlier release would replay a new file wrongly.
const VERSION: u64 = 1;

#[derive(clap::Args)]
#[group(id = "snapshot")]
#[command(after_help = "\
Examples:
  closeranks snapshot > cluster.json
  closeranks plan -f cluster.json -f job.yaml
  closeranks why train -f cluster.json

It keeps only what scheduling reads: no environment, command, image or name of a Secret.")]
pub struct Arguments {
    /// The one in which a replay looks for workloads. Unset: the context's. All are saved
    #[arg(short, long, value_name = "NAME", value_parser = cluster::namespace)]
    namespace: Option<String>,
    /// Record this time, such as 2026-01-31T12:00:00Z, rather than the clock's
    #[arg(long, value_name = "TIME")]
    now: Option<jiff::Timestamp>,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    sharing: Recorded<settings::Foretelling>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct File {
    api_version: String,
    kind: String,
    version: u64,
    /// The release of closeranks that wrote it.
    release: String,
    time: String,
    namespace: String,
    /// The flags that say which pods are closeranks' to place.
    serving: Vec<String>,
    settings: Vec<String>,
    /// The descriptions that `--kinds` gave.
    kinds: Vec<Value>,
    /// What could not be listed, and may bear on an answer.
    missing: Vec<String>,
    objects: Vec<Box<RawValue>>,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let Arguments { namespace, now, access, sharing } = arguments;
    let time = now.unwrap_or_else(jiff::Timestamp::now);
    let (mut reader, mut objects) = (Reader::new(access.scope()), Vec::new());
    let reading = access.read(namespace.as_deref(), &mut |object, json| {
        objects.push(redacted(&mut reader, object.key.kind, json).map_err(|why| (object.key, why)));
    })?;
    reading.require_whole()?;
    let objects = objects.into_iter().collect::<Result<_, _>>();
    print_json(&File {
        api_version: API_VERSION.into(),
        kind: KIND.into(),
        version: VERSION,
        release: env!("CARGO_PKG_VERSION").into(),
        time: format!("{time:.3}"),
        missing: reading.missing(),
        namespace: reading.namespace,
        serving: access.serving.words(),
        settings: sharing.words(),
        kinds: SiteKinds::installed(),
        objects: objects.map_err(|(key, why)| Error::Usage(format!("{key} cannot be saved: {why}")))?,
    })?;
    Ok(Verdict::Fine)
}

fn redacted(reader: &mut Reader, kind: Kind, json: &str) -> serde_json::Result<Box<RawValue>> {
    to_raw_value(&reader.redact(kind, serde_json::from_str(json)?))
}
