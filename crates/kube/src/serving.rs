//! `/healthz`, `/readyz` and `/metrics`, and where the dashboard listens.

use std::net::SocketAddr;

use axum::Router;
use axum::routing::get;
use http::{StatusCode, header};
use tokio::net::TcpListener;

use crate::metrics::Metrics;
use crate::{DEFAULT_DASHBOARD, DEFAULT_LISTEN, Dashboard, Error, Onlooker, Settings};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) async fn serve(
    settings: &Settings,
    metrics: &Metrics,
    onlooker: Onlooker,
    pages: impl FnOnce(Onlooker, SocketAddr) -> Router,
) -> Result<(), Error> {
    let own = bind(settings.listen, DEFAULT_LISTEN, "--listen").await?;
    let mut routes = routes(metrics.clone(), onlooker.clone());
    let local = own.as_ref().map(TcpListener::local_addr).transpose()?.filter(|address| address.ip().is_loopback());
    // The dashboard shows every tenant's jobs, so it is on no other address than loopback unless it is told so.
    match (settings.dashboard, local) {
        (Dashboard::Off, _) => {}
        (Dashboard::Local, Some(address)) => {
            tracing::info!("serving the dashboard at http://{address}/");
            routes = routes.merge(pages(onlooker, address));
        }
        (dashboard, _) => {
            let stated = if let Dashboard::At(address) = dashboard { Some(address) } else { None };
            if let Some(listener) = bind(stated, DEFAULT_DASHBOARD, "--dashboard").await? {
                let address = listener.local_addr()?;
                tracing::info!("serving the dashboard at http://{address}/");
                tokio::spawn(axum::serve(listener, pages(onlooker, address)).into_future());
            }
        }
    }
    if let Some(listener) = own {
        tracing::info!("serving /healthz, /readyz and /metrics on {}", listener.local_addr()?);
        tokio::spawn(axum::serve(listener, routes).into_future());
    }
    Ok(())
}

/// That the default is taken is no error.
async fn bind(stated: Option<SocketAddr>, default: &str, flag: &str) -> Result<Option<TcpListener>, Error> {
    if let Some(address) = stated {
        return TcpListener::bind(address).await.map(Some).map_err(|source| Error::Listen { address, source });
    }
    let warn = |error: &std::io::Error| {
        tracing::warn!("serving nothing on {default}, which is not free ({error}); see {flag}")
    };
    Ok(TcpListener::bind(default).await.inspect_err(warn).ok())
}

fn routes(metrics: Metrics, onlooker: Onlooker) -> Router {
    let (ready, pulse) = (metrics.ready.clone(), metrics.pulse.clone());
    let liveness = move || match pulse.has_stopped() {
        true => std::future::ready((StatusCode::SERVICE_UNAVAILABLE, "the scheduler hangs\n")),
        false => std::future::ready((StatusCode::OK, "ok\n")),
    };
    let readiness = move || match ready.get() {
        0 => std::future::ready((StatusCode::SERVICE_UNAVAILABLE, "not in step with the API server\n")),
        _ => std::future::ready((StatusCode::OK, "ok\n")),
    };
    // Each scrape copies the world, so they take turns.
    let turns = std::sync::Arc::new(tokio::sync::Mutex::new(()));
    let scrape = move || async move {
        let (turn, look) = (turns.lock_owned().await, onlooker.look().await);
        let text = tokio::task::spawn_blocking(move || (metrics.text(look), turn).0).await;
        text.map(|text| ([(header::CONTENT_TYPE, OPEN_METRICS)], text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    Router::new().route("/healthz", get(liveness)).route("/readyz", get(readiness)).route("/metrics", get(scrape))
}
