//! The flags that say which pods are closeranks' to place.

use closeranks_manifests::{SCHEDULER_NAME, Scope};

#[derive(clap::Args)]
#[group(id = "serving")]
pub struct Serving {
    /// Serve the pods whose schedulerName is this; repeat it for several
    #[arg(long = "scheduler-name", value_name = "NAME", default_value = SCHEDULER_NAME)]
    pub scheduler_names: Vec<String>,
}

impl Serving {
    pub fn scope(&self) -> Scope {
        Scope::cluster(self.scheduler_names.clone())
    }
}
