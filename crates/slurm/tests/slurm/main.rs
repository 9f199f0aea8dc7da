//! Reading Slurm's output, and deciding from it, with no Slurm.

mod deciding;
mod reading;
