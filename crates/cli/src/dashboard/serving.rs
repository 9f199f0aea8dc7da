//! The routes, which only read, and the one view that all browsers share.

use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use closeranks_kube::Look;
use closeranks_web::dashboard::{CONTENT_SECURITY_POLICY, FILES};
use tokio::sync::Mutex;

use super::view::{Estimates, Written};

/// A little under the page's second, so that one browser never gets the same view twice.
const LEAST_AGE: Duration = Duration::from_millis(900);
/// A view is also kept for this many times as long as it took, which bounds the dashboard's share of a core.
const REST: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Cluster,
    Simulation,
}

type Looking = Pin<Box<dyn Future<Output = Option<Look>> + Send>>;

struct Dashboard {
    subject: Subject,
    look: Box<dyn Fn() -> Looking + Send + Sync>,
    latest: Mutex<Latest>,
}

#[derive(Default)]
struct Latest {
    /// `None` if there was nothing to see.
    written: Option<Arc<Written>>,
    fresh_until: Option<Instant>,
    estimates: Estimates,
}

/// `look` is called only while a browser asks, and never twice at once.
pub fn pages<F>(subject: Subject, address: SocketAddr, look: impl Fn() -> F + Send + Sync + 'static) -> Router
where
    F: Future<Output = Option<Look>> + Send + 'static,
{
    let dashboard = Dashboard { subject, look: Box::new(move || Box::pin(look())), latest: Mutex::default() };
    let mut router = Router::new().route("/view.json", get(view)).with_state(Arc::new(dashboard));
    for file in FILES {
        router = router.route(file.path, get(move || async move { ([(header::CONTENT_TYPE, file.kind)], file.text) }));
    }
    router.route_layer(from_fn_with_state(address, guard))
}

/// A page that has the floor plan already says so with `?floor=VERSION`.
async fn view(State(dashboard): State<Arc<Dashboard>>, uri: Uri) -> Response {
    // In a task of its own, so that a browser that hangs up cannot have a second view begun beside the first.
    match tokio::spawn(dashboard.current()).await {
        Ok(Some(written)) => {
            let known = uri.query().and_then(|query| query.strip_prefix("floor="));
            ([(header::CONTENT_TYPE, "application/json")], written.json(known)).into_response()
        }
        _ => (StatusCode::SERVICE_UNAVAILABLE, "This replica is a standby, or has yet to read the cluster.\n")
            .into_response(),
    }
}

impl Dashboard {
    async fn current(self: Arc<Self>) -> Option<Arc<Written>> {
        let mut latest = self.latest.lock().await;
        let asked = Instant::now();
        if latest.fresh_until.is_none_or(|until| until <= asked) {
            let (look, subject) = ((self.look)().await, self.subject);
            let (began, mut estimates) = (Instant::now(), std::mem::take(&mut latest.estimates));
            let write = move || (look.map(|look| Written::of(look, subject, &mut estimates)), estimates);
            let (written, estimates) = tokio::task::spawn_blocking(write).await.unwrap_or_default();
            let fresh_until = (asked + LEAST_AGE).max(began + REST * began.elapsed());
            *latest = Latest { written: written.map(Arc::new), fresh_until: Some(fresh_until), estimates };
        }
        latest.written.clone()
    }
}

/// Any web site can point a name of its own at 127.0.0.1, and then read what a visitor's loopback serves to that name.
async fn guard(State(address): State<SocketAddr>, request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    if address.ip().to_canonical().is_loopback() && !host.is_some_and(needs_no_lookup) {
        let refusal = "The dashboard listens on loopback, so it answers only to localhost or an IP address.\n";
        return (StatusCode::FORBIDDEN, refusal).into_response();
    }
    let mut response = next.run(request).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn needs_no_lookup(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    let literal = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name);
    name.eq_ignore_ascii_case("localhost") || literal.parse::<IpAddr>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_localhost_and_addresses_need_no_lookup() {
        let good = ["localhost", "LOCALHOST:9470", "127.0.0.1", "127.0.0.1:80", "[::1]", "[::1]:9470"];
        let bad = ["", "example.com", "localhost.example.com:9470", "127.0.0.1.example.com", "localhost:x"];
        assert_eq!((good.map(needs_no_lookup), bad.map(needs_no_lookup)), ([true; 6], [false; 5]));
    }
}
