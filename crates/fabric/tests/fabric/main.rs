//! The fixtures here are written for these tests. Only `samples` reads captures from real machines.

mod bad_input;
mod drift;
mod exports;
mod fixtures;
mod fuzz;
mod hostlists;
mod hosts;
mod infiniband;
mod labels;
mod merging;
mod pasting;
mod samples;
mod slurm;
mod subnet;
mod support;
mod tables;
