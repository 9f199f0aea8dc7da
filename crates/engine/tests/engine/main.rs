mod checker;
mod exhaustive;
mod incremental;
mod pricing;
mod reasons;
mod scenarios;
mod support;
