//! The log of the commands that keep running.

use std::sync::atomic::{AtomicBool, Ordering};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
pub struct Logging {
    /// One of error, warn, info, debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    /// `json` writes one object a line
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

static IS_JSON: AtomicBool = AtomicBool::new(false);

/// Whether all that goes to stderr must go through the log.
pub fn is_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

impl Logging {
    pub const WARNINGS: Logging = Logging { log_level: LevelFilter::WARN, log_format: Format::Text };

    pub fn start(&self) {
        IS_JSON.store(matches!(self.log_format, Format::Json) && self.log_level != LevelFilter::OFF, Ordering::Relaxed);
        let log = tracing_subscriber::fmt::layer().with_target(false).with_writer(anstream::stderr);
        let log = match self.log_format {
            Format::Text => log.boxed(),
            Format::Json => log.json().flatten_event(true).boxed(),
        };
        // The HTTP client logs each failed request, which the scheduler reports itself and with its meaning.
        tracing_subscriber::registry().with(log).with(Targets::new().with_target("closeranks", self.log_level)).init();
    }
}
