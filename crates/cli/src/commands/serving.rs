//! The flags that say which pods are closeranks' to place.

use closeranks_manifests::policies::Selection;
use closeranks_manifests::{SCHEDULER_NAME, Scope};

#[derive(clap::Args)]
#[group(id = "serving")]
pub struct Serving {
    /// Serve the pods whose schedulerName is this; repeat it for several
    #[arg(long = "scheduler-name", value_name = "NAME", default_value = SCHEDULER_NAME)]
    pub scheduler_names: Vec<String>,
    /// Admit and place Kueue's jobs in its stead: all, or those of NAMESPACE or NAMESPACE/LOCALQUEUE; repeat it for several
    #[arg(long, value_name = "WHICH", num_args = 0..=1, require_equals = true, default_missing_value = "*")]
    claim_kueue: Vec<Selection>,
}

impl Serving {
    pub fn scope(&self) -> Scope {
        Scope::claiming(self.scheduler_names.clone(), self.claim_kueue.clone())
    }
}
