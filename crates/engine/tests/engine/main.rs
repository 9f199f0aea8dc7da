mod checker;
mod exhaustive;
mod incremental;
mod reasons;
mod scenarios;
mod support;
