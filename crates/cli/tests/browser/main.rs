//! The dashboard, in real Chromium, driven through chromedriver.

mod browser;
mod cluster;
mod demo;
mod figures;
mod page;
mod program;
mod serving;

const BINARY: &str = env!("CARGO_BIN_EXE_closeranks");
