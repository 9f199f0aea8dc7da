//! Lists and then watches one kind, and sends the scheduler compact records of what it sees.
//!
//! kube's own watcher is not used because it hides two things that matter here: when a broken watch has caught up
//! again, and which object it was that did not parse. After any break this one lists afresh, so that "in step" is certain.

use std::time::Duration;

use closeranks_manifests::{Key, Kind, Object, Reader, Scope};
use http_body_util::BodyExt;
use kube::client::Body;
use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use crate::api::{Api, Failure, Status, collection_path_at, encoded, from_json};
use crate::discovery::{self, Discovered};
use crate::listing::{ListMeta, Listing};
use crate::storing::records::is_foreign;

const PAGE: usize = 500;
/// Batches of changes that may wait before the watches are made to.
pub(crate) const BACKLOG: usize = 64;
const LONGEST_RETRY: Duration = Duration::from_secs(4);
/// The server sends a bookmark about once a minute, so a longer silence may be a dead connection.
const SILENCE: Duration = Duration::from_secs(90);
/// Waking for an event costs more than reading it, so a watch that has just passed changes on lets more gather.
pub(crate) const GATHER: Duration = Duration::from_millis(25);
/// A batch ends at a gap this long, or at this size. A full one is followed at once by the next.
const BATCH: (Duration, usize) = (Duration::from_millis(1), 256 << 10);

// Nearly every change is of the large kind, so a box would only add an allocation to each.
#[allow(clippy::large_enum_variant)]
pub(crate) enum Change {
    Applied(Object),
    Deleted(Key),
    /// A full list has been applied. What it lacked is gone.
    InStep(Kind, FxHashSet<Key>),
    /// Changes may be missed until the next `InStep`.
    Broken {
        kind: Kind,
        forbidden: bool,
    },
}

#[derive(Deserialize)]
struct Bookmark {
    metadata: ListMeta,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// The watches of several kinds, which end when this is dropped.
pub(crate) struct Watches {
    /// What comes before `changes`.
    pub backlog: Vec<Change>,
    pub changes: Receiver<Vec<Change>>,
    sender: Sender<Vec<Change>>,
    api: Api,
    scope: Scope,
    discovered: Discovered,
    kinds: FxHashSet<Kind>,
    /// None ends before this is dropped, unless it panics.
    pub tasks: JoinSet<()>,
}

impl Watches {
    pub fn new(api: Api, scope: Scope) -> Self {
        let ((sender, changes), discovered) = (mpsc::channel(BACKLOG), discovery::start(api.clone()));
        Watches {
            backlog: Vec::new(),
            changes,
            sender,
            api,
            scope,
            discovered,
            kinds: FxHashSet::default(),
            tasks: JoinSet::new(),
        }
    }

    /// Those that are not watched yet.
    pub fn start(&mut self, kinds: impl IntoIterator<Item = Kind>) {
        for kind in kinds.into_iter().filter(|&kind| self.kinds.insert(kind)) {
            let watcher =
                Watcher::new(self.api.clone(), kind, &self.scope, self.discovered.clone(), self.sender.clone());
            self.tasks.spawn(watcher.run());
        }
    }
}

struct Watcher {
    api: Api,
    kind: Kind,
    reader: Reader,
    scope: Scope,
    discovered: Discovered,
    /// The one that was listed.
    api_version: &'static str,
    changes: Sender<Vec<Change>>,
    version: String,
    /// Objects already reported as unreadable.
    unreadable: FxHashSet<Key>,
}

impl Watcher {
    fn new(api: Api, kind: Kind, scope: &Scope, discovered: Discovered, changes: Sender<Vec<Change>>) -> Self {
        Watcher {
            api,
            kind,
            reader: Reader::new(scope.clone()),
            scope: scope.clone(),
            discovered,
            api_version: kind.api_version(),
            changes,
            version: String::new(),
            unreadable: FxHashSet::default(),
        }
    }

    async fn run(mut self) {
        let what = format!("{} ({})", self.kind.plural(), self.kind.api_version());
        let (mut failures, mut last_said, mut absent) = (0, String::new(), false);
        while !self.changes.is_closed() {
            let began = Instant::now();
            let failure = match self.list_if_served().await {
                Ok(false) => {
                    if !std::mem::replace(&mut absent, true) {
                        let absence =
                            format!("{what} are not served; they will be read once their definition is installed");
                        // Most clusters lack most other projects' kinds.
                        if self.kind.api_version().starts_with("closeranks.dev/") {
                            tracing::info!("{absence}");
                        } else {
                            tracing::debug!("{absence}");
                        }
                        self.send(vec![Change::InStep(self.kind, FxHashSet::default())]).await;
                    }
                    self.wait_for_definition().await;
                    continue;
                }
                Err(failure) => failure,
                Ok(true) => {
                    if absent || !last_said.is_empty() {
                        tracing::info!("watching {what}");
                    }
                    last_said.clear();
                    self.follow().await
                }
            };
            absent = false;
            self.send(vec![Change::Broken { kind: self.kind, forbidden: failure.code() == Some(403) }]).await;
            let said = failure.to_string();
            if failure.code() != Some(410) && said != last_said {
                tracing::warn!("cannot watch {what}, and will keep trying: {said}");
                last_said = said;
            }
            failures = if began.elapsed() > 4 * LONGEST_RETRY { 0 } else { failures + 1 };
            sleep(failure.delay(failures, LONGEST_RETRY)).await;
        }
    }

    fn candidates(&mut self) -> Vec<&'static str> {
        discovery::candidates(self.kind, self.discovered.borrow_and_update().as_ref().and_then(Option::as_ref))
    }

    async fn list_if_served(&mut self) -> Result<bool, Failure> {
        if self.kind.is_custom() {
            let _ = self.discovered.wait_for(Option::is_some).await;
        }
        for version in self.candidates() {
            self.api_version = version;
            match self.list().await {
                Err(failure) if failure.code() == Some(404) && self.kind.is_custom() => {}
                outcome => return outcome.map(|()| true),
            }
        }
        Ok(false)
    }

    /// A definition that joins a group which is served already does not show in discovery's list.
    async fn wait_for_definition(&mut self) {
        if !self.candidates().is_empty() || self.discovered.changed().await.is_err() {
            sleep(discovery::POLL).await;
        }
    }

    fn path(&self) -> String {
        collection_path_at(self.api_version, self.kind)
    }

    async fn list(&mut self) -> Result<(), Failure> {
        let (mut listed, mut token) = (FxHashSet::default(), String::new());
        loop {
            let page = self.list_page(&token, &mut listed).await?;
            (self.version, token) = (page.resource_version, page.r#continue);
            if token.is_empty() {
                self.unreadable.retain(|key| listed.contains(key));
                self.send(vec![Change::InStep(self.kind, listed)]).await;
                return Ok(());
            }
        }
    }

    async fn list_page(&mut self, token: &str, listed: &mut FxHashSet<Key>) -> Result<ListMeta, Failure> {
        let mut body = self.api.stream(&format!("{}?limit={PAGE}&continue={}", self.path(), encoded(token))).await?;
        let (mut listing, mut buffer, mut objects, mut is_open) = (Listing::default(), Vec::new(), Vec::new(), true);
        while is_open {
            is_open = gather(&mut body, &mut buffer).await?;
            listing
                .read(&mut buffer, |item| objects.extend(if self.is_foreign(item) { None } else { self.read(item) }))?;
        }
        listed.extend(objects.iter().map(|object| object.key.clone()));
        self.send(objects.into_iter().map(Change::Applied).collect()).await;
        listing.finish()
    }

    /// Watches until something goes wrong. A watch that merely ends is taken up where it left off.
    async fn follow(&mut self) -> Failure {
        loop {
            let began = Instant::now();
            if let Err(failure) = self.watch().await {
                return failure;
            }
            sleep_until(began + Duration::from_millis(200)).await;
        }
    }

    async fn watch(&mut self) -> Result<(), Failure> {
        let (path, seconds) = (self.path(), fastrand::u32(300..600));
        let query = format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}");
        let mut body = self.api.stream(&format!("{path}?{query}&resourceVersion={}", self.version)).await?;
        let (mut buffer, mut is_open) = (Vec::new(), true);
        while is_open {
            let (before, began) = (buffer.len(), Instant::now());
            let gathered = gather(&mut body, &mut buffer).await;
            is_open = matches!(gathered, Ok(true));
            let end = memchr::memrchr(b'\n', &buffer[before..]).map_or(0, |at| before + at + 1);
            let is_busy = is_open && began.elapsed() < GATHER && buffer.len() - before < BATCH.1;
            let (mut changes, mut start) = (Vec::new(), 0);
            let outcome = memchr::memchr_iter(b'\n', &buffer[..end]).try_for_each(|newline| {
                let line = &buffer[std::mem::replace(&mut start, newline + 1)..newline];
                self.take(line).map(|change| changes.extend(change))
            });
            self.send(changes).await;
            outcome.and(gathered)?;
            buffer.drain(..end);
            if is_busy {
                sleep(GATHER).await;
            }
        }
        Ok(())
    }

    fn take(&mut self, line: &[u8]) -> Result<Option<Change>, Failure> {
        if line.trim_ascii().is_empty() {
            return Ok(None);
        }
        let event: Event = from_json(line)?;
        let object = match event.r#type {
            "ERROR" => {
                let Status { code, message } = serde_json::from_str(event.object.get()).unwrap_or_default();
                return Err(Failure::Status { code, message, retry_after: None });
            }
            "BOOKMARK" => {
                if let Ok(bookmark) = serde_json::from_str::<Bookmark>(event.object.get()) {
                    self.version = bookmark.metadata.resource_version;
                }
                return Ok(None);
            }
            _ => self.read(event.object),
        };
        Ok(object.map(|object| {
            self.version.clone_from(&object.resource_version);
            if event.r#type == "DELETED" || self.is_foreign(event.object) {
                self.unreadable.remove(&object.key);
                Change::Deleted(object.key)
            } else {
                Change::Applied(object)
            }
        }))
    }

    fn is_foreign(&self, json: &RawValue) -> bool {
        self.kind == Kind::Reservation && is_foreign(json.get(), self.scope.names())
    }

    fn read(&mut self, json: &RawValue) -> Option<Object> {
        let object = self.reader.read_json(self.kind, json.get());
        let object =
            object.inspect_err(|error| tracing::error!("a {} has no readable name: {error}", self.kind.name())).ok()?;
        if let Some(why) = object.unreadable.as_ref().filter(|_| self.unreadable.insert(object.key.clone())) {
            tracing::warn!("{} cannot be read: {why}", object.key);
        }
        Some(object)
    }

    async fn send(&self, changes: Vec<Change>) {
        if !changes.is_empty() {
            // This fails only when the scheduler has stopped.
            let _ = self.changes.send(changes).await;
        }
    }
}

/// Waits for a response to say something, and adds all that it has ready. Returns whether more may come.
async fn gather(body: &mut Body, buffer: &mut Vec<u8>) -> Result<bool, Failure> {
    let (before, mut deadline) = (buffer.len(), Instant::now() + SILENCE);
    while buffer.len() - before < BATCH.1 {
        let Ok(frame) = timeout_at(deadline, body.frame()).await else { return Ok(buffer.len() > before) };
        let Some(frame) = frame else { return Ok(false) };
        if let Ok(data) = frame.map_err(|error| Failure::unanswered(&error))?.into_data() {
            buffer.extend_from_slice(&data);
            deadline = Instant::now() + BATCH.0;
        }
    }
    Ok(true)
}
