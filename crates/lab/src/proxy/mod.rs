//! A plain-HTTP proxy in front of the API server, for faults that the real one will not make on demand.

mod connection;
mod wire;

use std::collections::HashMap;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::thread;

use ureq::tls::RootCerts;

use self::connection::{Connection, Feed};
pub use self::wire::Request;
use crate::api::Api;
use crate::cluster::Cluster;
use crate::credentials::{tls_config, write_kubeconfig};
use crate::error::{Error, cannot};
use crate::sync::{Stop, TICK, lock};

/// What to do with a request.
#[derive(Clone, Debug)]
pub enum Action {
    Pass,
    /// Answer with a Status of this code, without forwarding. A 429 says `Retry-After: 1`.
    Refuse(u16),
    /// Forward, and close the connection in place of the reply: the write happens and the client cannot know.
    LoseReply,
    /// Close the connection without forwarding.
    LoseRequest,
    /// Forward once the gate is released, even if the client has died meanwhile.
    Hold(Gate),
    /// Answer a watch with 200 and a single ERROR event of 410 Gone. Any other request passes.
    ExpireWatch,
}

/// Holds requests until it is released, and none after that.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    released: Arc<AtomicBool>,
    arrivals: Arc<AtomicUsize>,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn release(&self) {
        self.released.store(true, Ordering::SeqCst);
    }

    /// How many requests have come to the gate so far.
    pub fn arrivals(&self) -> usize {
        self.arrivals.load(Ordering::SeqCst)
    }

    /// Gives false if the proxy stopped first.
    fn wait(&self, stop: &Stop) -> bool {
        self.arrivals.fetch_add(1, Ordering::SeqCst);
        while !self.released.load(Ordering::SeqCst) && !stop.requested() {
            thread::sleep(TICK);
        }
        !stop.requested()
    }
}

type Rule = dyn Fn(&Request) -> Action + Send + Sync;

struct Shared {
    upstream: Api,
    rule: Mutex<Arc<Rule>>,
    requests: Mutex<Vec<Request>>,
    /// By connection, both.
    sockets: Mutex<HashMap<usize, TcpStream>>,
    watches: Mutex<HashMap<usize, Sender<Feed>>>,
    stop: Stop,
}

/// Kubernetes clients send no token over plain HTTP, so the proxy adds one to each request that has none.
pub struct Proxy {
    shared: Arc<Shared>,
    address: SocketAddr,
    api: Api,
    kubeconfig: PathBuf,
}

impl Proxy {
    /// A proxy whose clients act as the administrator.
    pub fn start(cluster: &Cluster) -> Result<Self, Error> {
        Self::start_for(cluster, cluster.api().clone())
    }

    /// A proxy whose clients act as the owner of `token`, such as one from [`Cluster::token_for`].
    pub fn start_with_token(cluster: &Cluster, token: &str) -> Result<Self, Error> {
        Self::start_for(cluster, cluster.api().with_token(token))
    }

    fn start_for(cluster: &Cluster, upstream: Api) -> Result<Self, Error> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(cannot("listen on loopback"))?;
        let address = listener.local_addr().map_err(cannot("listen on loopback"))?;
        let url = format!("http://{address}");
        let kubeconfig = write_kubeconfig(cluster.dir(), "proxy", &url, None)?;
        let shared = Arc::new(Shared {
            upstream,
            rule: Mutex::new(Arc::new(|_| Action::Pass)),
            requests: Mutex::default(),
            sockets: Mutex::default(),
            watches: Mutex::default(),
            stop: Stop::default(),
        });
        let serving = shared.clone();
        thread::spawn(move || accept(&listener, &serving));
        Ok(Self { shared, address, api: Api::new(url, None, tls_config(RootCerts::WebPki)), kubeconfig })
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// A client that goes through the proxy.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// Decides the fate of every later request. It is called from several threads at once.
    pub fn set_rule(&self, rule: impl Fn(&Request) -> Action + Send + Sync + 'static) {
        *lock(&self.shared.rule) = Arc::new(rule);
    }

    /// Sets a rule that applies `action` to the next `times` requests that match, and passes all others.
    pub fn set_fault(&self, times: usize, action: Action, matches: impl Fn(&Request) -> bool + Send + Sync + 'static) {
        let seen = AtomicUsize::new(0);
        self.set_rule(move |request| {
            if matches(request) && seen.fetch_add(1, Ordering::SeqCst) < times { action.clone() } else { Action::Pass }
        });
    }

    pub fn clear_rule(&self) {
        self.set_rule(|_| Action::Pass);
    }

    /// Every request so far, in order of arrival, whatever became of it.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.shared.requests).clone()
    }

    /// Ends every open watch cleanly, as the server's own timeout does.
    pub fn end_watches(&self) {
        self.tell_watches(|| Feed::End);
    }

    /// Ends every open watch with an ERROR event of 410 Gone, so that its client must list again.
    pub fn expire_watches(&self) {
        self.tell_watches(|| Feed::Expire);
    }

    fn tell_watches(&self, feed: impl Fn() -> Feed) {
        for watch in lock(&self.shared.watches).values() {
            // A watch that no longer listens has ended by itself.
            let _ = watch.send(feed());
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.stop.request();
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
        for socket in lock(&self.shared.sockets).values() {
            let _ = socket.shutdown(Shutdown::Both);
        }
        self.end_watches();
    }
}

fn accept(listener: &TcpListener, shared: &Arc<Shared>) {
    for (id, socket) in listener.incoming().take_while(|_| !shared.stop.requested()).flatten().enumerate() {
        let shared = shared.clone();
        thread::spawn(move || {
            // An error ends the connection, which is how the client hears of it.
            let _ = Connection::open(id, socket, &shared).and_then(Connection::serve);
        });
    }
}
