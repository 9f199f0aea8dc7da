//! `closeranks run`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use closeranks_kube::{Dashboard, Election, Settings};
use socket2::{Domain, Socket, Type};

use super::failures::{self, Failures};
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
    /// Never have a Job with a podFailurePolicy replace a pod that is still terminating on a failed node
    #[arg(long, help_heading = failures::HEADING)]
    no_disowning: bool,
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
        disown: !arguments.no_disowning,
    };
    closeranks_kube::run(&settings, crate::dashboard::routes)?;
    Ok(Verdict::Fine)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_port_is_reached_by_either_protocol() {
        let listener = std::net::TcpListener::bind(address(":0").unwrap()).unwrap();
        let port = listener.local_addr().unwrap().port();
        for host in ["127.0.0.1", "::1"].into_iter().filter(|host| std::net::TcpListener::bind((*host, 0)).is_ok()) {
            assert!(std::net::TcpStream::connect((host, port)).is_ok(), "{host}");
        }
    }
}
