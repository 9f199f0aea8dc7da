//! The rules in a job's comment.

use closeranks_cost::{LayoutSpec, Model};
use closeranks_engine::text::{duration, nearest};
use closeranks_engine::{Disruption, MAX_LEVELS, Millis, Name, Patience, Preference, Segment};

use crate::MARK;
use crate::words::clipped;

const KEYS: [&str; 11] = [
    "required",
    "preferred",
    "segments",
    "segment",
    "wait",
    "parallelism",
    "model",
    "disruption",
    "checkpoint-every",
    "hold",
    "topology",
];
/// Keys of the same family that Slurm has its own words for.
const SLURMS: [(&str, &str); 3] =
    [("queue", "--account or --qos"), ("max-runtime", "--time"), ("min-members", "--nodes=LEAST-MOST")];
const LONGEST: usize = 4096;

#[derive(Debug, Default)]
pub struct Rules {
    pub required: Option<Name>,
    pub preferred: Option<Preference>,
    pub segments: Vec<Segment>,
    /// As `--segment`.
    pub segment: Option<usize>,
    pub wait: Option<Patience>,
    pub layout: Option<LayoutSpec>,
    pub model: Option<Model>,
    pub is_movable: bool,
    pub checkpoint_every: Option<Millis>,
    pub is_on_hold: bool,
}

impl Rules {
    /// A comment that is not for closeranks has none. Whatever follows a `#` is the user's own.
    pub fn read(comment: &str) -> Result<Rules, String> {
        let text = comment.strip_prefix(MARK).and_then(|rest| rest.split('#').next()).unwrap_or_default();
        if text.len() > LONGEST {
            return Err(format!("Its comment has more than {LONGEST} bytes of rules"));
        }
        let (mut rules, mut seen) = (Rules::default(), Vec::new());
        for word in text.split_whitespace() {
            let (key, value) = word.split_once('=').unwrap_or((word, ""));
            let key = key.trim_start_matches("closeranks.dev/");
            let fault = |why: String| format!("Its comment has `{}`: {why}", clipped(word));
            if seen.contains(&key) {
                return Err(fault("that key is given twice".into()));
            }
            seen.push(key);
            rules.take(key, value).map_err(fault)?;
        }
        Ok(rules)
    }

    fn take(&mut self, key: &str, value: &str) -> Result<(), String> {
        let time = || duration(value).ok_or("it must be a duration such as 30m");
        match key {
            _ if let Some((_, flag)) = SLURMS.iter().find(|(own, _)| *own == key) => return Err(format!("use {flag}")),
            _ if !KEYS.contains(&key) => {
                return Err(nearest(key, KEYS).map_or_else(
                    || "there is no such key; put text of your own after a #".into(),
                    |meant| format!("did you mean `{meant}`?"),
                ));
            }
            _ if value.is_empty() => return Err(format!("write {key}=VALUE, with no blanks")),
            "required" => self.required = Some(value.into()),
            "preferred" if value == "none" => self.preferred = Some(Preference::None),
            "preferred" => self.preferred = Some(Preference::Level(value.into())),
            "segments" if value.split(',').count() > MAX_LEVELS => return Err("it lists too many".into()),
            "segments" => self.segments = Segment::parse_list(value)?,
            "segment" => self.segment = Some(value.parse().ok().filter(|&n| n > 0).ok_or("it must be 1 or more")?),
            "wait" if value == "auto" => self.wait = Some(Patience::Auto),
            "wait" => self.wait = Some(Patience::For(time()?)),
            "parallelism" => self.layout = Some(LayoutSpec::parse(value)?),
            "model" => self.model = Some(Model::parse(value)?),
            "disruption" => self.is_movable = Disruption::parse(value)?.is_movable(),
            "checkpoint-every" => self.checkpoint_every = Some(time()?),
            "hold" => self.is_on_hold = value.parse().map_err(|_| "it must be true or false")?,
            _ if value == crate::TOPOLOGY => {}
            _ => return Err("a partition has one topology".into()),
        }
        Ok(())
    }
}
