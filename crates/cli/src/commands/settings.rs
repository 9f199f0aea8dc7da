//! The flags that tune the engine, for every command that schedules or foretells scheduling.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use closeranks_engine::{Defragment, Millis, Settings};

use super::failures::Failures;

#[derive(Clone, clap::Args)]
#[group(id = "sharing")]
pub struct Arguments {
    /// How long a gang waits before it may reserve nodes
    #[arg(long, value_name = "DURATION|never", help_heading = HEADING, default_value_t = OrNever(Settings::default().reserve_after))]
    reserve_after: OrNever,
    /// How long a reservation may keep its gang's GPUs idle behind work with no known end, before it lends them
    #[arg(long, value_name = "DURATION", help_heading = HEADING, default_value_t = Span(Settings::default().reserve_idle))]
    reserve_idle: Span,
    /// When reservations follow each other without a break, the longest that each leaves its nodes to short work
    #[arg(long, value_name = "DURATION", help_heading = HEADING, default_value_t = Span(Settings::default().reserve_slack))]
    reserve_slack: Span,
    /// Evict nothing to make room
    #[arg(long, help_heading = HEADING)]
    no_preemption: bool,
    /// How far past its promise backfilled work may run before it may be evicted
    #[arg(long, value_name = "DURATION", help_heading = HEADING, default_value_t = Span(Settings::default().overrun_grace))]
    overrun_grace: Span,
    /// What starting again costs an evicted gang, beside the work since its last checkpoint
    #[arg(long, value_name = "DURATION", help_heading = HEADING, default_value_t = Span(Settings::default().restart))]
    restart_cost: Span,
    /// Whether movable gangs are moved for a gang that only fragmentation blocks
    #[arg(long, value_name = "MODE", help_heading = MOVING, default_value = "on")]
    defragment: Mode,
    /// The most GPUs that are moved for that in any hour
    #[arg(long, value_name = "GPUS", help_heading = MOVING, default_value_t = Settings::default().move_budget)]
    move_budget: u64,
    /// How long a gang that was moved is left alone
    #[arg(long, value_name = "DURATION", help_heading = MOVING, default_value_t = Span(Settings::default().move_cooldown))]
    move_cooldown: Span,
    /// While nothing waits, move a movable gang that is spread out, if the cost model says that the restart pays
    #[arg(long, help_heading = MOVING)]
    tighten: bool,
    /// Never move a segment or a gang to replace a lost member
    #[arg(long, help_heading = MOVING)]
    no_repair_moves: bool,
}

// All that a command which foretells the Kubernetes scheduler must be given as that was.
#[derive(clap::Args)]
pub struct Foretelling {
    #[command(flatten)]
    pub sharing: Arguments,
    #[command(flatten)]
    pub failures: Failures,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mode {
    On,
    Off,
    /// Only say what would be moved
    DryRun,
}

const MOVING: &str = "Moving gangs";
pub const HEADING: &str = "Reservations and preemption";

impl Arguments {
    pub fn settings(&self) -> Settings {
        Settings {
            reserve_after: self.reserve_after.0,
            reserve_idle: self.reserve_idle.0,
            reserve_slack: self.reserve_slack.0,
            evict: !self.no_preemption,
            overrun_grace: self.overrun_grace.0,
            restart: self.restart_cost.0,
            defragment: match self.defragment {
                Mode::On => Defragment::On,
                Mode::Off => Defragment::Off,
                Mode::DryRun => Defragment::DryRun,
            },
            move_budget: self.move_budget,
            move_cooldown: self.move_cooldown.0,
            tighten: self.tighten,
            repair_moves: !self.no_repair_moves,
            ..Settings::default()
        }
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
    let duration = text.parse::<jiff::SignedDuration>().ok().and_then(|duration| Duration::try_from(duration).ok());
    duration.map(|duration| duration.min(LONGEST)).ok_or_else(|| "expected a duration such as 30s, 10m or 1h30m".into())
}

/// A duration as a flag's value.
#[derive(Clone, Copy)]
pub struct Span(pub Millis);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        duration(text).map(|duration| Span(duration.as_millis() as Millis))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:#}", jiff::SignedDuration::from_millis(self.0)).replace(' ', ""))
    }
}

#[derive(Clone, Copy)]
struct OrNever(Option<Millis>);

impl FromStr for OrNever {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "never" => Ok(OrNever(None)),
            _ => text.parse().map(|Span(span)| OrNever(Some(span))).map_err(|error| format!("{error}, or never")),
        }
    }
}

impl fmt::Display for OrNever {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(span) => Span(span).fmt(f),
            None => f.pad("never"),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        sharing: Arguments,
    }

    fn parse(flags: &[&str]) -> Result<Settings, String> {
        let command = Command::try_parse_from(["closeranks"].iter().chain(flags));
        command.map(|command| command.sharing.settings()).map_err(|error| error.to_string())
    }

    #[test]
    fn the_defaults_are_the_engines() {
        assert_eq!(parse(&[]), Ok(Settings::default()));
    }

    #[test]
    fn durations_are_read_or_refused() {
        assert_eq!(parse(&["--reserve-after", "never"]).unwrap().reserve_after, None);
        assert_eq!(parse(&["--restart-cost", "1h30m"]).unwrap().restart, 90 * 60_000);
        assert!(parse(&["--reserve-after", "soon"]).unwrap_err().contains("1h30m, or never"));
        assert!(parse(&["--overrun-grace=-1m"]).unwrap_err().contains("expected a duration"));
    }
}
