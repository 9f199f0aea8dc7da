//! What a placement costs: the step time of a [`Model`] in a [`Layout`] on a [`Placement`] in a [`Fabric`].
//!
//! Everything here is arithmetic on its arguments. It knows no scheduler and does no I/O. `docs/cost-model.md` has
//! the formulas and their measured accuracy. Beside that, [`availability`] counts the slices that node faults leave,
//! and [`nccl`] reads NCCL's benchmarks and logs.

pub mod availability;
mod collective;
mod compute;
mod constants;
mod fabric;
mod gpu;
mod layout;
mod memory;
mod model;
pub mod nccl;
mod placement;
pub mod runs;
pub mod serving;
mod step;
mod words;

pub use collective::Operation;
pub use constants::Constants;
pub use fabric::{Fabric, Link, Network, Tier};
pub use gpu::Gpu;
pub use layout::{Layout, LayoutSpec};
pub use memory::Memory;
pub use model::{Latent, Model, Precision, Recompute, Training};
pub use placement::Placement;
pub use step::{Estimate, Kind, Traffic, estimate, step_seconds};
