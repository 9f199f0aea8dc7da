//! What closeranks keeps in a job's AdminComment, which users can read and cannot write.
//!
//! It is a sentence for people and then the state, as in `closeranks: Placed on n[1-2]. {v1 stage=released …}`.

use std::fmt::{self, Write};

use closeranks_engine::{Millis, Name};
use closeranks_fabric::hostlist;

use crate::MARK;
use crate::read::{names, seconds};

const VERSION: &str = "v1";
const LONGEST_TEXT: usize = 900;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Waiting,
    Invalid,
    /// It waits, and its nodes are kept for it as the work on them ends.
    Reserved,
    /// It was released and did not start, so it sits out for a while.
    Resting,
    /// Its nodes are held while other jobs move off them.
    Promised,
    /// It is to be requeued onto its nodes.
    Moving,
    /// It has been given its nodes, and may be running on them.
    Released,
    /// Slurm has started it on other nodes than were planned.
    Astray,
    /// It is being given to Slurm, and may still be held.
    Leaving,
    /// It is Slurm's, for good.
    Left,
}

const STAGES: [(Stage, &str); 10] = [
    (Stage::Waiting, "waiting"),
    (Stage::Invalid, "invalid"),
    (Stage::Reserved, "reserved"),
    (Stage::Resting, "resting"),
    (Stage::Promised, "promised"),
    (Stage::Moving, "moving"),
    (Stage::Released, "released"),
    (Stage::Astray, "astray"),
    (Stage::Leaving, "leaving"),
    (Stage::Left, "left"),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Note {
    /// What the site had written there.
    pub before: String,
    pub text: String,
    pub stage: Stage,
    /// That of the placer whose job it is.
    pub partition: String,
    /// The stable name of the reason that it waits.
    pub code: String,
    /// In rank order.
    pub nodes: Vec<Name>,
    /// When it got those, or began to rest.
    pub since: Option<Millis>,
    /// Slurm's count at that time. A higher one shows a requeue.
    pub restarts: u32,
    /// It is not held, but has a start time in the future: Slurm works out neither the priority nor the dependencies of
    /// a held job.
    pub is_parked: bool,
    /// Its nodes are under more switches than its `--switches`, for which Slurm would wait anew.
    pub is_wide: bool,
    /// What Slurm last made it, and when.
    pub priority: u32,
    pub weighed: Option<Millis>,
    pub moved: Option<Millis>,
    /// The numbers of nodes that it was submitted with, once one of them has been set.
    pub range: Option<(u32, u32)>,
}

impl Stage {
    pub fn name(self) -> &'static str {
        STAGES.iter().find(|(stage, _)| *stage == self).map_or("", |(_, name)| name)
    }
}

impl Note {
    /// `None` if there is none. The error is for one that a later release has written.
    pub fn read(comment: &str) -> Result<Option<Note>, String> {
        let parts = comment.split_once(MARK).and_then(|(before, own)| Some((before, own.rsplit_once(" {v")?)));
        let Some((before, (text, state))) = parts else { return Ok(None) };
        let (state, after) = state.split_once('}').ok_or("its note is cut short")?;
        if state.split(' ').next() != VERSION.strip_prefix('v') {
            return Err(format!("its note is not of version {VERSION}"));
        }
        let value = |key: &str| state.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='));
        let number = |text: &str| text.parse::<u32>().ok();
        let stage =
            STAGES.iter().find(|(_, name)| Some(*name) == value("stage")).ok_or("its note has no known stage")?;
        let range = value("range").and_then(|range| range.split_once('-'));
        Ok(Some(Note {
            before: format!("{} {}", before.trim(), after.trim()).trim().into(),
            text: text.trim().into(),
            stage: stage.0,
            partition: value("partition").unwrap_or_default().into(),
            code: value("code").unwrap_or_default().into(),
            nodes: names(value("nodes").unwrap_or_default())?,
            since: value("since").and_then(seconds),
            restarts: value("restarts").and_then(number).unwrap_or(0),
            is_parked: value("parked").is_some(),
            is_wide: value("wide").is_some(),
            priority: value("priority").and_then(number).unwrap_or(0),
            weighed: value("weighed").and_then(seconds),
            moved: value("moved").and_then(seconds),
            range: range.and_then(|(least, most)| number(least).zip(number(most))),
        }))
    }

    /// The same job at another stage, with no nodes.
    pub(crate) fn at(&self, stage: Stage, text: impl Into<String>) -> Note {
        Note {
            stage,
            text: text.into(),
            code: String::new(),
            nodes: Vec::new(),
            since: None,
            is_wide: false,
            ..self.clone()
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.before.is_empty() {
            write!(f, "{} ", self.before.replace(MARK, "closeranks;"))?;
        }
        write!(f, "{MARK} ")?;
        // The text may quote the user, and goes on to terminals and into `sacct -P`.
        let plain = |c: char| if c.is_control() || "{}|".contains(c) { '?' } else { c };
        self.text.chars().take(LONGEST_TEXT).try_for_each(|c| f.write_char(plain(c)))?;
        write!(f, " {{{VERSION} stage={}", self.stage.name())?;
        let time = |time: Option<Millis>| time.map_or(String::new(), |time| (time / 1000).to_string());
        let count = |count: u32| if count == 0 { String::new() } else { count.to_string() };
        let fields = [
            ("partition", self.partition.clone()),
            ("code", self.code.clone()),
            ("nodes", hostlist::compress(&self.nodes)),
            ("since", time(self.since)),
            ("restarts", count(self.restarts)),
            ("parked", count(self.is_parked.into())),
            ("wide", count(self.is_wide.into())),
            ("priority", count(self.priority)),
            ("weighed", time(self.weighed)),
            ("moved", time(self.moved)),
            ("range", self.range.map_or(String::new(), |(least, most)| format!("{least}-{most}"))),
        ];
        fields
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .try_for_each(|(key, value)| write!(f, " {key}={value}"))?;
        f.write_char('}')
    }
}
