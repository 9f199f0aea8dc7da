//! `closeranks slurm hosts`.

use std::env;

use crate::render::{WARNING, complain};
use crate::{Error, Verdict, print};

#[derive(clap::Args)]
#[group(id = "slurm-hosts")]
#[command(after_help = "\
Examples, in a job's script:
  closeranks slurm hosts > hosts; SLURM_HOSTFILE=hosts srun --distribution=arbitrary ./train
  closeranks slurm hosts > hosts; mpirun --hostfile hosts --map-by seq ./train
  srun bash -c 'torchrun $(closeranks slurm hosts --torchrun) --nproc-per-node=4 train.py'")]
pub struct Arguments {
    /// Unset: $SLURM_JOB_ID
    #[arg(long, value_name = "ID")]
    job: Option<String>,
    /// How many lines each host gets. Unset: the job's tasks, shared out evenly
    #[arg(long, value_name = "TASKS", value_parser = clap::value_parser!(u16).range(1..))]
    per_node: Option<u16>,
    /// Print this node's --nnodes, --node-rank and --master-addr instead
    #[arg(long, conflicts_with = "per_node")]
    torchrun: bool,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    // The id of an array's last task is also that of the whole array.
    let task =
        env::var("SLURM_ARRAY_JOB_ID").and_then(|array| Ok(format!("{array}_{}", env::var("SLURM_ARRAY_TASK_ID")?)));
    let id = arguments.job.clone().or(task.ok()).or_else(|| env::var("SLURM_JOB_ID").ok());
    let job = super::find(&id.ok_or_else(|| Error::Usage("this is no job's script; name a job with --job".into()))?)?;
    if job.nodes.is_empty() {
        return Err(Error::Usage(format!("job {} has no nodes", job.id)));
    }
    let hosts = job.in_planned_order(&job.nodes).unwrap_or_else(|| {
        complain(WARNING, "warning", &"closeranks did not choose these nodes, so they are in Slurm's order");
        job.nodes.clone()
    });
    if arguments.torchrun {
        let own = env::var("SLURMD_NODENAME").ok().and_then(|own| hosts.iter().position(|host| **host == own));
        let rank =
            own.ok_or_else(|| Error::Usage("--torchrun must run on one of the job's nodes, under srun".into()))?;
        print(&format!("--nnodes={} --node-rank={rank} --master-addr={}\n", hosts.len(), hosts[0]))?;
        return Ok(Verdict::Fine);
    }
    let tasks = arguments.per_node.map_or(job.wants.tasks as usize, |each| usize::from(each) * hosts.len());
    let lines = |at: usize| (tasks / hosts.len() + usize::from(at < tasks % hosts.len())).max(1);
    print(&String::from_iter(hosts.iter().enumerate().map(|(at, host)| format!("{host}\n").repeat(lines(at)))))?;
    Ok(Verdict::Fine)
}
