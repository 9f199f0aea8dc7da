//! Resource claims, with the real claim controller.

mod allocating;
mod cluster;
mod undoing;
