//! Open watches. Each keeps its own order, and lags the others.

use std::collections::BTreeMap;
use std::io;

use super::network::{Caller, Feed, respond};
use super::scenario::Millis;
use super::store::{Store, event};
use super::weather::{Cut, Weather};

/// The kinds that change, and so the watches that are worth a fault.
const BUSY: [&str; 4] = ["pods", "jobs", "nodes", "reservations"];

struct Watch {
    process: usize,
    kind: String,
    feed: Feed,
    /// How much of the kind's history has been sent, and how much is on its way.
    sent: usize,
    due: usize,
    is_silent: bool,
}

/// Has a watch catch up to that place in the history.
pub struct Delivery {
    watch: usize,
    until: usize,
}

#[derive(Default)]
pub struct Watches {
    busy: BTreeMap<usize, Watch>,
    idle: Vec<(usize, Feed)>,
    opened: usize,
}

impl Watches {
    pub fn open(&mut self, store: &Store, process: usize, kind: &str, version: u64, caller: Caller) {
        let feed = respond(caller, 200);
        match store.resume(kind, version) {
            None => expire(&feed),
            Some(_) if !BUSY.contains(&kind) => self.idle.push((process, feed)),
            Some(sent) => {
                self.opened += 1;
                self.busy
                    .insert(self.opened, Watch { process, kind: kind.into(), feed, sent, due: sent, is_silent: false });
            }
        }
    }

    /// What has happened since the last call, with the delay of each delivery.
    pub fn dispatch(&mut self, store: &Store, weather: &mut Weather) -> Vec<(Millis, Delivery)> {
        let mut deliveries = Vec::new();
        for (&id, watch) in &mut self.busy {
            let until = store.history(&watch.kind).len();
            if std::mem::replace(&mut watch.due, until) < until {
                deliveries.push((weather.lag(&watch.kind), Delivery { watch: id, until }));
            }
        }
        deliveries
    }

    /// If it shows pods, returns to which process, and up to which version.
    pub fn deliver(&mut self, store: &Store, Delivery { watch, until }: Delivery) -> Option<(usize, u64)> {
        let watch = self.busy.get_mut(&watch).filter(|watch| !watch.is_silent && watch.sent < until)?;
        let events = &store.history(&watch.kind)[std::mem::replace(&mut watch.sent, until)..until];
        watch.feed.send(Ok(String::from_iter(events.iter().map(|(_, line)| line.as_str())).into())).ok()?;
        events.last().filter(|_| watch.kind == "pods").map(|(version, _)| (watch.process, *version))
    }

    pub fn send_bookmarks(&mut self, store: &Store) {
        self.busy.retain(|_, watch| !watch.feed.is_closed());
        let line = event("BOOKMARK", &format!(r#"{{"metadata":{{"resourceVersion":"{}"}}}}"#, store.version()));
        let current = self.busy.values().filter(|it| !it.is_silent && it.sent == store.history(&it.kind).len());
        for feed in current.map(|watch| &watch.feed).chain(self.idle.iter().map(|(_, feed)| feed)) {
            let _ = feed.send(Ok(line.clone().into()));
        }
    }

    /// Any number picks one of the watches.
    pub fn cut(&mut self, pick: usize, cut: Cut) {
        let Some(&id) = self.busy.keys().nth(pick % self.busy.len().max(1)) else { return };
        let Some(watch) = self.busy.remove(&id) else { return };
        tracing::info!("MODEL process {}'s watch of {}: {cut:?}", watch.process, watch.kind);
        match cut {
            Cut::End => {}
            Cut::Expire => expire(&watch.feed),
            Cut::Reset => {
                let _ = watch.feed.send(Ok(r#"{"type":"MODI"#.into()));
                let _ = watch.feed.send(Err(io::ErrorKind::ConnectionReset.into()));
            }
            Cut::Silence => drop(self.busy.insert(id, Watch { is_silent: true, ..watch })),
        }
    }

    pub fn end_silent(&mut self) {
        self.busy.retain(|_, watch| !watch.is_silent);
    }

    pub fn close(&mut self, process: usize) {
        self.busy.retain(|_, watch| watch.process != process);
        self.idle.retain(|(owner, _)| *owner != process);
    }
}

fn expire(feed: &Feed) {
    let _ = feed.send(Ok(event("ERROR", r#"{"code":410,"message":"too old resource version"}"#).into()));
}
