//! Writes the allocations of claims before their pods are bound, and undoes those that are abandoned.

use closeranks_engine::{GangId, Reason};
use tokio::time::Instant;

use crate::Settings;
use crate::events::Events;
use crate::scheduler::Context;

pub(crate) struct Answer;

pub(crate) struct Allocator;

impl Allocator {
    pub fn new(_settings: &Settings) -> Self {
        Allocator
    }

    /// Called for each gang that changed or was woken. A reason calls its promises off, and has it rest.
    pub fn visit(&mut self, _context: &mut Context, _events: &mut Events, _id: &GangId) -> Option<Reason> {
        None
    }

    /// Called after every batch of changes and replies, so it must cost next to nothing when idle. Returns when it next
    /// has something to do.
    pub fn pump(&mut self, _context: &mut Context) -> Option<Instant> {
        None
    }

    pub fn on_reply(&mut self, _context: &mut Context, _answer: Answer) {}
}
