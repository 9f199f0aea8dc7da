//! A snapshot, read in place of the cluster that it was taken of.

use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use closeranks_documents::{Location, printable, read_whole};
use closeranks_engine::{Millis, Settings};
use closeranks_manifests::workloads::SiteKinds;
use closeranks_manifests::{Detection, Kind, Object, Reader};
use serde::Deserialize;

use super::{File, KIND, Recorded, VERSION};
use crate::Error;
use crate::commands::cluster::{Access, Cluster, Reading, read_object};
use crate::commands::needs::listed;
use crate::commands::serving::Serving;
use crate::commands::settings;
use crate::render::warn;

/// How much of a file is searched for the mark of a snapshot.
const OPENING: u64 = 4096;

pub struct Replay {
    name: String,
    file: File,
    serving: Serving,
    time: jiff::Timestamp,
    settings: settings::Foretelling,
}

impl Replay {
    /// The snapshot among `files`, if there is one, and the other files. Flags that were given go before its own.
    pub fn among(
        files: &[PathBuf],
        access: &Access,
        sharing: &Recorded<settings::Foretelling>,
    ) -> Result<(Option<Replay>, Vec<PathBuf>), Error> {
        let (snapshots, others): (Vec<_>, _) = files.iter().cloned().partition(|path| is_snapshot(path));
        match &snapshots[..] {
            [] => Ok((None, others)),
            [path] => Ok((Some(Replay::open(path, access, sharing)?), others)),
            _ => Err(Error::Usage("only one snapshot can be replayed at a time".into())),
        }
    }

    /// The time and the settings to plan with. `now` is the flag's.
    pub fn conditions(
        replay: Option<&Replay>,
        now: Option<jiff::Timestamp>,
        sharing: &settings::Foretelling,
    ) -> (Millis, Settings, Detection) {
        let now = now.or(replay.map(|replay| replay.time)).unwrap_or_else(jiff::Timestamp::now);
        let flags = replay.map_or(sharing, |replay| &replay.settings);
        (now.as_millisecond(), flags.sharing.settings(), flags.failures.detection())
    }

    fn open(path: &Path, access: &Access, sharing: &Recorded<settings::Foretelling>) -> Result<Replay, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let (name, text) = read_whole(path)?;
        let damaged = |why: String| refusal(&name, format!("this snapshot cannot be read: {}", printable(&why)));
        let Versioned { version } = serde_json::from_str(&text).map_err(|why| damaged(why.to_string()))?;
        if version > VERSION {
            let message = format!(
                "this snapshot is of version {version}, and this closeranks reads up to version {VERSION}; \
                 replay it with the release that wrote it"
            );
            return Err(refusal(&name, message));
        }
        let file: File = serde_json::from_str(&text).map_err(|why| damaged(why.to_string()))?;
        if !file.kinds.is_empty() {
            SiteKinds::read_str(&name, &serde_json::json!(file.kinds).to_string())?.install();
        }
        let time = file.time.parse().map_err(|why| damaged(format!("time: {why}")))?;
        let serving = access.serving.over(&file.serving).map_err(damaged)?;
        let settings = sharing.over(&file.settings).map_err(damaged)?;
        Ok(Replay { name, file, serving, time, settings })
    }
}

impl Cluster for Replay {
    fn serving(&self) -> &Serving {
        &self.serving
    }

    fn read(&self, namespace: Option<&str>, each: &mut dyn FnMut(Object, &str)) -> Result<Reading, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Typed {
            api_version: String,
            kind: String,
        }
        let (mut reader, mut warnings) = (Reader::new(self.scope()), Vec::new());
        for (at, json) in self.file.objects.iter().map(|object| object.get()).enumerate() {
            let kind = serde_json::from_str(json).ok().and_then(|it: Typed| Kind::find(&it.api_version, &it.kind));
            let unknown = || refusal(&self.name, format!("objects[{at}] is of no kind that this closeranks reads"));
            if let Some(object) = read_object(&mut reader, kind.ok_or_else(unknown)?, json, &mut warnings) {
                each(object, json);
            }
        }
        if !self.file.missing.is_empty() {
            let missing = printable(&listed(self.file.missing.clone()));
            warnings.push(format!("the snapshot lacks {missing}, so the answer may differ from the scheduler's"));
        }
        warn(&warnings);
        Ok(Reading::whole(namespace.unwrap_or(&self.file.namespace)))
    }
}

fn refusal(file: &str, message: String) -> Error {
    closeranks_documents::Error::at(Location::whole_file(file), message).into()
}

/// It takes nothing from a pipe, which may have to be read as manifests after all.
fn is_snapshot(path: &Path) -> bool {
    let mut opening = Vec::new();
    if path == Path::new("-") {
        opening.extend(std::io::stdin().lock().fill_buf().unwrap_or_default());
    } else if path.is_file() {
        // A file that cannot be read is reported when it is read as manifests.
        _ = std::fs::File::open(path).and_then(|file| file.take(OPENING).read_to_end(&mut opening));
    }
    // This leaves out white space, and what UTF-16 adds.
    let marks: String = opening.into_iter().filter(u8::is_ascii_graphic).map(char::from).collect();
    marks.starts_with("{\"apiVersion\":\"closeranks.dev/") && marks.contains(&format!("\"kind\":\"{KIND}\""))
}
