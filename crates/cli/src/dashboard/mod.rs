//! The read-only web dashboard: a view of the scheduler's world, and the routes that serve it with its page.

mod serving;
mod view;

use std::net::SocketAddr;

use closeranks_kube::Onlooker;

pub use self::serving::{Subject, pages};

/// The dashboard of a scheduler that listens on `address`.
pub fn routes(onlooker: Onlooker, address: SocketAddr) -> axum::Router {
    pages(Subject::Cluster, address, move || {
        let onlooker = onlooker.clone();
        async move { onlooker.look().await }
    })
}
