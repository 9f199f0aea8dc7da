//! The flags that say when a node counts as failed.

use std::fmt;

use closeranks_engine::Name;
use closeranks_manifests::Detection;

use super::settings::Span;

pub const HEADING: &str = "Failed nodes";

#[derive(clap::Args)]
pub struct Failures {
    /// How long a node may be unready, or short of GPUs, before its pods are replaced
    #[arg(long, help_heading = HEADING, value_name = "DURATION", default_value_t = Span(Detection::default().unready_grace))]
    unready_grace: Span,
    /// A node condition that means failed, with the status True unless stated. Repeat it for several, or give `none`
    #[arg(long = "failure-condition", help_heading = HEADING, value_name = "TYPE[=STATUS]", value_parser = condition, default_values_t = default_conditions())]
    conditions: Vec<Condition>,
    /// A node whose kubelet rejects this many pods in ten minutes is avoided for a while; 0 is never
    #[arg(long, help_heading = HEADING, value_name = "N", default_value_t = Detection::default().rejections)]
    most_rejections: u32,
    /// While more than this share of the nodes looks dead, suspect the network and hold still
    #[arg(long, help_heading = HEADING, value_name = "SHARE", value_parser = share, default_value_t = Detection::default().most_failed)]
    most_failed: f64,
    /// How long a node is avoided after its second failure. It doubles with each more
    #[arg(long, help_heading = HEADING, value_name = "DURATION", default_value_t = Span(Detection::default().flap_backoff))]
    flap_backoff: Span,
}

impl Failures {
    pub fn detection(&self) -> Detection {
        Detection {
            unready_grace: self.unready_grace.0,
            conditions: self.conditions.iter().filter_map(|condition| condition.0.clone()).collect(),
            rejections: self.most_rejections,
            most_failed: self.most_failed,
            flap_backoff: self.flap_backoff.0,
        }
    }
}

/// A type and the status that means failed, or the word `none`.
#[derive(Clone)]
struct Condition(Option<(Name, bool)>);

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some((kind, true)) => f.write_str(kind),
            Some((kind, false)) => write!(f, "{kind}=False"),
            None => f.write_str("none"),
        }
    }
}

fn default_conditions() -> Vec<Condition> {
    Detection::default().conditions.into_iter().map(Some).map(Condition).collect()
}

fn condition(text: &str) -> Result<Condition, String> {
    let (kind, status) = text.split_once('=').unwrap_or((text, "True"));
    if kind.is_empty() || kind.contains(|c: char| c == ',' || c.is_whitespace()) {
        return Err("expected one condition's type, such as KernelDeadlock; repeat the flag for several".into());
    }
    if kind == "Ready" {
        return Err("Ready is always watched; --unready-grace says for how long it may be lacking".into());
    }
    let status = status.to_ascii_lowercase().parse().map_err(|_| "expected the status True or False")?;
    Ok(Condition((text != "none").then(|| (kind.into(), status))))
}

fn share(text: &str) -> Result<f64, String> {
    let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| "expected a number from 0 to 1, such as 0.3".into())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        failures: Failures,
    }

    fn parse(flags: &str) -> Result<Detection, String> {
        let command = Command::try_parse_from(["run"].into_iter().chain(flags.split_whitespace()));
        command.map(|command| command.failures.detection()).map_err(|error| error.to_string())
    }

    #[test]
    fn signs_of_failure_are_read_or_refused() {
        assert_eq!(parse(""), Ok(Detection::default()));
        let stated = parse("--failure-condition Hot --failure-condition Well=false").unwrap();
        assert_eq!(stated.conditions, [("Hot".into(), true), ("Well".into(), false)]);
        assert_eq!(parse("--failure-condition none").unwrap().conditions, []);
        assert!(parse("--failure-condition Hot=Unknown").unwrap_err().contains("True or False"));
        assert!(parse("--failure-condition Hot,Cold").unwrap_err().contains("repeat the flag"));
        assert!(parse("--failure-condition Ready").unwrap_err().contains("--unready-grace"));
        assert!(parse("--most-failed 30").unwrap_err().contains("from 0 to 1"));
    }
}
