//! `closeranks slurm` against a real slurmctld, with one slurmd for each fake node.

mod agreeing;
mod faults;
mod placing;
mod recovering;
mod routing;
mod site;
mod trying;
