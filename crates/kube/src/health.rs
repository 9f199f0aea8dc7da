//! `/healthz` and `/readyz`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use tokio::net::TcpListener;

use crate::{DEFAULT_LISTEN, Error};

/// Ready means in step with the cluster, or standing by for the lease.
#[derive(Clone, Default)]
pub(crate) struct Health(Arc<AtomicBool>);

impl Health {
    pub fn set_ready(&self, ready: bool) {
        self.0.store(ready, Ordering::Relaxed);
    }

    fn readiness(&self) -> (StatusCode, &'static str) {
        match self.0.load(Ordering::Relaxed) {
            true => (StatusCode::OK, "ok\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "not in step with the API server\n"),
        }
    }
}

pub(crate) async fn serve(address: Option<SocketAddr>) -> Result<Health, Error> {
    let health = Health::default();
    let listener = match address {
        Some(address) => TcpListener::bind(address).await.map_err(|source| Error::Listen { address, source })?,
        None => match TcpListener::bind(DEFAULT_LISTEN).await {
            Ok(listener) => listener,
            Err(error) => {
                tracing::warn!("serving no health checks, since {DEFAULT_LISTEN} is not free ({error}); see --listen");
                return Ok(health);
            }
        },
    };
    tracing::info!("serving /healthz and /readyz on {}", listener.local_addr()?);
    let shared = health.clone();
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(move || std::future::ready(shared.readiness())));
    tokio::spawn(async move { axum::serve(listener, routes).await });
    Ok(health)
}
