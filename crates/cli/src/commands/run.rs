//! `closeranks run`.

use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use closeranks_engine::Name;
use closeranks_kube::{Dashboard, Election, Settings};
use closeranks_manifests::Detection;
use socket2::{Domain, Socket, Type};

use super::logging::Logging;
use super::serving::Serving;
use super::settings::{self, HEADING, Span, duration};
use crate::{Error, Verdict};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    config: super::config::File,
    /// Unset: $KUBECONFIG, then ~/.kube/config, then the pod's service account
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    serving: Serving,
    /// Where to serve /healthz, /readyz and /metrics; `:PORT` is every interface [default: 127.0.0.1:9470]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Where to serve the dashboard, which shows every tenant's jobs. Unset: with --listen if that is on loopback, or
    /// else on 127.0.0.1:9471
    #[arg(long, value_name = "ADDR|off", value_parser = dashboard)]
    dashboard: Option<Dashboard>,
    /// Plan and report, but write nothing: for a trial beside the scheduler that --scheduler-name names
    #[arg(long)]
    shadow: bool,
    /// Schedule without holding a Lease. Only for when no other instance can be running
    #[arg(long)]
    no_leader_election: bool,
    /// The Lease that instances compete for
    #[arg(long, value_name = "NAME", default_value = "closeranks")]
    lease_name: String,
    /// Unset: the pod's own namespace, or the kubeconfig's
    #[arg(long, value_name = "NAME")]
    lease_namespace: Option<String>,
    /// The most bind requests under way at once
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..))]
    concurrent_binds: u16,
    /// A gang that is bound in part and cannot be finished gives its nodes back after this long
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = duration)]
    finish_within: Duration,
    /// The same for a gang that was running and cannot replace a member
    #[arg(long, value_name = "DURATION", default_value_t = Span(closeranks_engine::Settings::default().repair_within))]
    repair_within: Span,
    #[command(flatten)]
    logging: Logging,
    #[command(flatten)]
    sharing: settings::Arguments,
    /// A victim whose pods have not begun to leave by then is given up on
    #[arg(long, value_name = "DURATION", help_heading = HEADING, default_value_t = Span(closeranks_engine::Settings::default().stop_within))]
    stop_within: Span,
    /// A pod that is still terminating this long after its grace period is no longer waited for
    #[arg(long, value_name = "DURATION", help_heading = HEADING, default_value = "2m")]
    stuck_after: Span,
    #[command(flatten)]
    failures: Failures,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Failed nodes")]
struct Failures {
    /// How long a node may be unready, or short of GPUs, before its pods are replaced
    #[arg(long, value_name = "DURATION", default_value_t = Span(Detection::default().unready_grace))]
    unready_grace: Span,
    /// A node condition that means failed, with the status True unless stated. Repeat it for several, or give `none`
    #[arg(long = "failure-condition", value_name = "TYPE[=STATUS]", value_parser = condition, default_values_t = default_conditions())]
    conditions: Vec<Condition>,
    /// A node whose kubelet rejects this many pods in ten minutes is avoided for a while; 0 is never
    #[arg(long, value_name = "N", default_value_t = Detection::default().rejections)]
    most_rejections: u32,
    /// While more than this share of the nodes looks dead, suspect the network and hold still
    #[arg(long, value_name = "SHARE", value_parser = share, default_value_t = Detection::default().most_failed)]
    most_failed: f64,
    /// How long a node is avoided after its second failure. It doubles with each more
    #[arg(long, value_name = "DURATION", default_value_t = Span(Detection::default().flap_backoff))]
    flap_backoff: Span,
    /// Never have a Job with a podFailurePolicy replace a pod that is still terminating on a failed node
    #[arg(long)]
    no_disowning: bool,
}

impl Failures {
    fn detection(&self) -> Detection {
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

/// IPv6's wildcard where that takes in IPv4 too, since a pod may have an address of either alone.
fn every_interface() -> &'static str {
    let only_v6 = Socket::new(Domain::IPV6, Type::STREAM, None).and_then(|socket| socket.only_v6());
    if matches!(only_v6, Ok(false)) { "[::]" } else { "0.0.0.0" }
}

pub fn address(text: &str) -> Result<SocketAddr, String> {
    let host = if text.starts_with(':') { every_interface() } else { "" };
    let found = format!("{host}{text}").to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    found.ok_or_else(|| "expected HOST:PORT, such as 127.0.0.1:9470".into())
}

fn dashboard(text: &str) -> Result<Dashboard, String> {
    if text == "off" { Ok(Dashboard::Off) } else { address(text).map(Dashboard::At).map_err(|hint| hint + ", or off") }
}

pub fn run(arguments: Arguments) -> Result<Verdict, Error> {
    arguments.logging.start();
    let election = Election { lease_name: arguments.lease_name, namespace: arguments.lease_namespace };
    let settings = Settings {
        kubeconfig: arguments.kubeconfig,
        scope: arguments.serving.scope(),
        listen: arguments.listen,
        dashboard: arguments.dashboard.unwrap_or(Dashboard::Local),
        is_shadow: arguments.shadow,
        election: (!arguments.no_leader_election).then_some(election),
        concurrent_binds: arguments.concurrent_binds.into(),
        finish_within: arguments.finish_within,
        sharing: closeranks_engine::Settings {
            stop_within: arguments.stop_within.0,
            repair_within: arguments.repair_within.0,
            ..arguments.sharing.settings()
        },
        stuck_after: arguments.stuck_after.0,
        detection: arguments.failures.detection(),
        disown: !arguments.failures.no_disowning,
    };
    closeranks_kube::run(&settings, crate::dashboard::routes)?;
    Ok(Verdict::Fine)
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
    fn a_bare_port_is_reached_by_either_protocol() {
        let listener = std::net::TcpListener::bind(address(":0").unwrap()).unwrap();
        let port = listener.local_addr().unwrap().port();
        for host in ["127.0.0.1", "::1"].into_iter().filter(|host| std::net::TcpListener::bind((*host, 0)).is_ok()) {
            assert!(std::net::TcpStream::connect((host, port)).is_ok(), "{host}");
        }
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
