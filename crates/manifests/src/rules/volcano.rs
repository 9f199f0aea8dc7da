//! Volcano's `networkTopology`, and its annotations for that, the queue and preemption.

use closeranks_engine::{Name, Preference};
use serde::Deserialize;

use super::{Dialect, Stated, Strays, bad_value, clipped, malformed, name};
use crate::api::Meta;

const MODE: &str = "volcano.sh/network-topology-mode";
const HIGHEST_TIER: &str = "volcano.sh/network-topology-highest-tier";
const QUEUES: [&str; 2] = ["scheduling.volcano.sh/queue-name", "volcano.sh/queue-name"];
const PREEMPTABLE: &str = "volcano.sh/preemptable";
/// These two stand for levels until the HyperNodes are known. No tier's name has a space.
pub(crate) const LOWEST_TIER: &str = "lowest tier";
pub(crate) const HIGHEST_LEVEL: &str = "highest tier";

/// The field of that name in a PodGroup, a Job, a partition policy or a subgroup policy.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NetworkTopology {
    pub mode: Option<String>,
    pub highest_tier_allowed: Option<u32>,
    pub highest_tier_name: Option<String>,
    #[serde(flatten)]
    strays: Strays,
}

impl NetworkTopology {
    /// Its levels stand for tiers, and are turned into those that the HyperNodes have when the gang is assembled.
    pub fn stated(&self) -> Stated {
        let obstacle = self.strays.mistake("networkTopology", &["mode", "highestTierAllowed", "highestTierName"]);
        let mut stated = Stated { dialect: Dialect::Volcano, obstacle, ..Stated::default() };
        let named = self.highest_tier_name.as_deref().map(str::trim).filter(|name| !name.is_empty());
        match (self.mode.as_deref().unwrap_or_default(), self.highest_tier_allowed, named) {
            ("soft", ..) => stated.preferred = Some(Preference::Level(LOWEST_TIER.into())),
            ("hard" | "", Some(_), Some(_)) => {
                let problem = "Its networkTopology has both highestTierAllowed and highestTierName; it may have one";
                stated.refuse(malformed("highestTierName", problem.into()));
            }
            ("hard" | "", Some(tier), None) => stated.required = Some(tier_level(tier)),
            ("hard" | "", None, Some(name)) => {
                stated.required = Some(name.chars().take(253).collect::<String>().into())
            }
            ("hard" | "", None, None) if stated.obstacle.is_some() => {}
            ("hard" | "", None, None) => {
                stated.required = Some(HIGHEST_LEVEL.into());
                let warning = "its network topology is hard but names no tier, which Volcano would not enforce; \
                               it is kept under one HyperNode of any tier";
                stated.warnings.push(warning.into());
            }
            (mode, ..) => {
                let problem = format!("Its networkTopology has the mode `{}`; there are hard and soft", clipped(mode));
                stated.refuse(malformed("mode", problem));
            }
        }
        stated
    }
}

pub(crate) fn tier_level(tier: u32) -> Name {
    format!("tier-{tier}").into()
}

pub(super) fn read(meta: &Meta) -> Stated {
    let get = |key: &str| meta.annotations.get(key).map(|value| value.trim()).filter(|value| !value.is_empty());
    let (mode, tier) = (get(MODE), get(HIGHEST_TIER));
    let mut stated = match (mode.map(str::to_lowercase), tier.map(str::parse).transpose()) {
        (None, Ok(None)) => Stated::default(),
        (Some(mode), _) if mode != "hard" && mode != "soft" => {
            Stated { obstacle: Some(bad_value(MODE, &mode, "it must be hard or soft")), ..Stated::default() }
        }
        (mode, Ok(tier)) => NetworkTopology { mode, highest_tier_allowed: tier, ..Default::default() }.stated(),
        (_, Err(_)) => {
            let obstacle = bad_value(HIGHEST_TIER, tier.unwrap_or_default(), "it must be a tier's number");
            Stated { obstacle: Some(obstacle), ..Stated::default() }
        }
    };
    let queue = QUEUES.into_iter().find_map(|key| name(key, meta.tag(key)?).ok());
    stated.foreign_queue = queue.map(|queue| (Dialect::Volcano, queue));
    let preemptable = meta.annotations.get(PREEMPTABLE).or_else(|| meta.labels.get(PREEMPTABLE));
    stated.preemptible = preemptable.map(|value| super::boolean(value) == Some(true));
    stated
}
