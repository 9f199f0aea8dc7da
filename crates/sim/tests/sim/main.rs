mod baselines;
mod clusters;
mod faults;
mod metrics;
mod support;
