//! `closeranks topology agent`.

mod tools;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use closeranks_fabric::{Host, REPORT};
use closeranks_kube::snapshot::Cluster;
use serde_json::json;

use self::tools::Tools;
use super::sources::unmatched;
use crate::commands::cluster::{Login, timeout};
use crate::render::{BOLD, WARNING, complain};
use crate::{Error, Verdict, print_json};

/// A report that has not changed is written again this often, in case its Node was made anew.
const REWRITE: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
#[group(id = "agent")]
#[command(after_help = "\
Examples:
  closeranks topology agent --print
  closeranks topology agent --node gpu-17 --interface 'rdma*'

It runs nvidia-smi, lldpctl, ibstat and smpquery, as far as the host has them.")]
pub struct Arguments {
    /// The Node that this host is
    #[arg(long, value_name = "NAME", required_unless_present = "print")]
    node: Option<String>,
    /// Print the report once, and write to no cluster
    #[arg(long)]
    print: bool,
    /// Write the report once, and end
    #[arg(long, conflicts_with = "print")]
    once: bool,
    /// How often to look
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = timeout)]
    interval: Duration,
    /// How long a tool may take
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = timeout)]
    tool_timeout: Duration,
    /// Report only the neighbours of these interfaces and adapters; a name may end in *
    #[arg(long = "interface", value_name = "NAME", value_delimiter = ',')]
    interfaces: Vec<String>,
    /// In a container: where the host's files are. A tool that the container lacks is run there, by chroot
    #[arg(long, value_name = "FOLDER")]
    host_root: Option<PathBuf>,
    #[command(flatten)]
    login: Login,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let Some(node) = arguments.node.as_deref().filter(|_| !arguments.print) else {
        let host = Host { name: arguments.node.as_deref().map(Into::into), ..look(arguments)? };
        return print_json(&json!({"host": host})).map(|()| Verdict::Fine);
    };
    let (cluster, mut written) = (arguments.login.connect()?, None);
    loop {
        match look(arguments).and_then(|host| report(&cluster, node, host.to_report(), &mut written)) {
            outcome if arguments.once => return outcome.map(|()| Verdict::Fine),
            Err(error) => complain(WARNING, "warning", &error),
            Ok(()) => {}
        }
        std::thread::sleep(arguments.interval);
    }
}

fn look(arguments: &Arguments) -> Result<Host, Error> {
    let mut tools = Tools::new(arguments.tool_timeout, arguments.host_root.clone());
    let host = tools.examine();
    tools.failures.iter().for_each(|failure| complain(WARNING, "warning", failure));
    let mut host = host.ok_or_else(|| {
        Error::Usage("none of nvidia-smi, lldpctl and ibstat gave an answer, so there is nothing to report".into())
    })?;
    unmatched(&arguments.interfaces, [&host].into_iter()).iter().for_each(|note| complain(WARNING, "warning", note));
    host.keep_interfaces(&arguments.interfaces);
    Ok(host)
}

fn report(cluster: &Cluster, node: &str, report: String, written: &mut Option<(String, Instant)>) -> Result<(), Error> {
    if written.as_ref().is_some_and(|(before, at)| *before == report && at.elapsed() < REWRITE) {
        return Ok(());
    }
    if let Some((_, why)) =
        cluster.patch_nodes([(node.into(), json!({"annotations": {REPORT: report}}))]).failures.pop()
    {
        return Err(Error::Usage(format!("cannot write the report of the node {node}: {why}")));
    }
    complain(BOLD, "done", &format!("wrote the report of {node}"));
    *written = Some((report, Instant::now()));
    Ok(())
}
