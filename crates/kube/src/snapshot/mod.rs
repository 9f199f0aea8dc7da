//! Reads a cluster once, as the user whose kubeconfig it is. Every request is a GET, but for those of [`nodes`].

pub mod nodes;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use closeranks_manifests::Kind;
use kube::client::AuthError;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::runtime::Runtime;

use crate::api::{Api, Failure, causes, collection_path_at, encoded, root};
use crate::discovery;

const PAGE: usize = 500;
/// How often a page is asked for while the server says that it is busy.
const ATTEMPTS: u32 = 4;
/// Without one of these, nothing that is worked out from the rest can be trusted.
const ESSENTIAL: [Kind; 5] = [Kind::Node, Kind::Pod, Kind::Job, Kind::Topology, Kind::Queue];

#[derive(Clone, Debug)]
pub struct Login {
    /// `None` is `$KUBECONFIG`, `~/.kube/config` or the pod's service account.
    pub kubeconfig: Option<PathBuf>,
    /// `None` is the current one.
    pub context: Option<String>,
    /// For each request.
    pub timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "no cluster is configured: {0}\nhint: set KUBECONFIG or pass --kubeconfig; or give a dump of the cluster with -f"
    )]
    NoConfig(String),
    #[error("cannot use the kubeconfig: {0}")]
    Config(String),
    #[error("cannot log in to {server}: {why}")]
    Credentials { server: String, why: String },
    #[error("cannot reach the cluster at {server}: {why}")]
    Unreachable { server: String, why: String },
    #[error(
        "the cluster at {server} does not accept your credentials\nhint: they may have expired; log in as you do for kubectl"
    )]
    Unauthorized { server: String },
    #[error("the cluster at {server} did not list {}: {why}", resource(*kind))]
    Refused { server: String, kind: Kind, why: String },
    #[error("cannot start: {0}")]
    Runtime(#[from] std::io::Error),
}

/// A kind that the cluster has, but that could not be read in all namespaces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    pub kind: Kind,
    /// `None` if the user may not list it; otherwise what went wrong.
    pub failure: Option<String>,
    /// Those of the user's own namespace were read.
    pub read_in_namespace: bool,
}

impl Gap {
    pub fn is_essential(&self) -> bool {
        ESSENTIAL.contains(&self.kind)
    }
}

/// As `kubectl auth can-i list` takes it.
impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&resource(self.kind))
    }
}

fn resource(kind: Kind) -> String {
    if kind.group().is_empty() { kind.plural().to_owned() } else { format!("{}.{}", kind.plural(), kind.group()) }
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct PageMeta {
    #[serde(default)]
    r#continue: String,
}

pub struct Cluster {
    api: Api,
    server: String,
    timeout: Duration,
    runtime: Option<Runtime>,
}

impl Cluster {
    /// Reads the kubeconfig and runs its credential plugin, if it has one. Nothing is sent yet.
    pub fn connect(login: &Login) -> Result<Cluster, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let config = runtime.block_on(configure(login))?;
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let api = runtime.block_on(async { Api::new(config) }).map_err(|error| match error {
            kube::Error::Auth(error) => Error::Credentials { server: server.clone(), why: login_failure(&error) },
            error => Error::Config(causes(&error)),
        })?;
        Ok(Cluster { api, server, timeout: login.timeout, runtime: Some(runtime) })
    }

    /// The context's.
    pub fn namespace(&self) -> &str {
        self.api.namespace()
    }

    /// Hands over the JSON of every object of every [`Kind`], and returns the kinds that are missing from that.
    ///
    /// What may not be listed in all namespaces is listed in `namespace`. A kind that is not installed is no gap.
    pub fn snapshot(&self, namespace: &str, each: &mut dyn FnMut(Kind, &str)) -> Result<Vec<Gap>, Error> {
        let mut gaps = Vec::new();
        let served = match self.get("/apis") {
            Err(failure) if failure.code().is_none_or(|code| code == 401) => {
                return Err(self.error(Kind::Node, failure));
            }
            answer => answer.and_then(|body| discovery::parse(&body)).ok(),
        };
        for kind in Kind::watched() {
            let mut outcomes = discovery::candidates(kind, served.as_ref())
                .into_iter()
                .map(|version| (version, self.list(&collection_path_at(version, kind), &mut |json| each(kind, json))));
            let is_absent = |failure: &Failure| failure.code() == Some(404) && kind.is_custom();
            let outcome = outcomes.find(|(_, outcome)| !outcome.as_ref().is_err_and(is_absent));
            let Some((version, Err(failure))) = outcome else { continue };
            match failure.code() {
                // Rights are checked first, so this is also the answer for a kind that is not installed.
                Some(403) if kind.is_custom() && self.lacks(version, kind) => {}
                Some(403) => {
                    let read_in_namespace = kind.is_namespaced() && self.list_in(version, kind, namespace, each)?;
                    gaps.push(Gap { kind, failure: None, read_in_namespace });
                }
                Some(code) if code != 401 && !ESSENTIAL.contains(&kind) => {
                    gaps.push(Gap { kind, failure: Some(failure.to_string()), read_in_namespace: false });
                }
                _ => return Err(self.error(kind, failure)),
            }
        }
        gaps.sort_by_key(|gap| ESSENTIAL.iter().position(|&kind| kind == gap.kind).unwrap_or(usize::MAX));
        Ok(gaps)
    }

    /// Hands over the JSON of every object of one kind. One that is not installed has none.
    pub fn list_all(&self, kind: Kind, each: &mut dyn FnMut(&str)) -> Result<(), Error> {
        for version in kind.versions() {
            match self.list(&collection_path_at(version, kind), each) {
                Err(failure) if kind.is_custom() && failure.code() == Some(404) => {}
                Err(failure) if kind.is_custom() && failure.code() == Some(403) && self.lacks(version, kind) => {}
                outcome => return outcome.map_err(|failure| self.error(kind, failure)),
            }
        }
        Ok(())
    }

    /// Returns whether the user may.
    fn list_in(
        &self,
        version: &str,
        kind: Kind,
        namespace: &str,
        each: &mut dyn FnMut(Kind, &str),
    ) -> Result<bool, Error> {
        let path = format!("{}/namespaces/{}/{}", root(version), encoded(namespace), kind.plural());
        match self.list(&path, &mut |json| each(kind, json)) {
            Ok(()) => Ok(true),
            Err(failure) if matches!(failure.code(), Some(403 | 404)) => Ok(false),
            Err(failure) => Err(self.error(kind, failure)),
        }
    }

    fn list(&self, path: &str, each: &mut dyn FnMut(&str)) -> Result<(), Failure> {
        let mut token = String::new();
        loop {
            let body = self.get(&format!("{path}?limit={PAGE}&continue={}", encoded(&token)))?;
            let page: Page = serde_json::from_slice(&body)
                .map_err(|_| Failure::NoAnswer("what answers there is not a Kubernetes API server".into()))?;
            page.items.iter().flatten().for_each(|item| each(item.get()));
            token = page.metadata.r#continue;
            if token.is_empty() {
                return Ok(());
            }
        }
    }

    /// Whether discovery, which is open to every user, shows that the kind is not served.
    fn lacks(&self, version: &str, kind: Kind) -> bool {
        match self.get(&root(version)).map(|body| serde_json::from_slice::<serde_json::Value>(&body)) {
            Ok(Ok(group)) => {
                group["resources"].as_array().is_some_and(|all| all.iter().all(|one| one["name"] != kind.plural()))
            }
            Ok(Err(_)) => false,
            Err(failure) => failure.code() == Some(404),
        }
    }

    fn get(&self, path: &str) -> Result<Bytes, Failure> {
        let timed_out = || Failure::NoAnswer(format!("no answer within {:?}", self.timeout));
        let request = async {
            let mut attempt = 1;
            loop {
                match self.api.get(path).await {
                    Err(failure) if failure.code() == Some(429) && attempt < ATTEMPTS => {
                        tokio::time::sleep(failure.delay(attempt, Duration::from_secs(2))).await;
                        attempt += 1;
                    }
                    outcome => return outcome,
                }
            }
        };
        let runtime = self.runtime.as_ref().ok_or_else(timed_out)?;
        runtime.block_on(async { tokio::time::timeout(self.timeout, request).await }).map_err(|_| timed_out())?
    }

    fn error(&self, kind: Kind, failure: Failure) -> Error {
        let server = self.server.clone();
        match failure {
            Failure::NoAnswer(why) => {
                let why = why.trim_start_matches("ServiceError: ").trim_start_matches("client error (Connect): ");
                Error::Unreachable { server, why: why.to_owned() }
            }
            _ if failure.code() == Some(401) => Error::Unauthorized { server },
            _ => Error::Refused { server, kind, why: failure.to_string() },
        }
    }
}

/// A name lookup that hangs would otherwise hold up the exit, long after its request has timed out.
impl Drop for Cluster {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

async fn configure(login: &Login) -> Result<kube::Config, Error> {
    let paths = login.kubeconfig.clone().map_or_else(default_paths, |path| vec![path]);
    // Like kubectl, it passes over the files of $KUBECONFIG that do not exist.
    let mut found = paths.iter().filter(|path| login.kubeconfig.is_some() || path.exists()).peekable();
    if found.peek().is_none() {
        let tried: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        let in_pod = login.context.is_none().then(kube::Config::incluster).and_then(Result::ok);
        return in_pod.ok_or_else(|| Error::NoConfig(format!("there is no file {}", tried.join(" or "))));
    }
    let file = found.try_fold(Kubeconfig::default(), |merged, path| {
        merged.merge(read(path)?).map_err(|error| Error::Config(causes(&error)))
    })?;

    let names: Vec<_> = file.contexts.iter().map(|context| context.name.as_str()).collect();
    match login.context.as_deref().or(file.current_context.as_deref()).filter(|name| !name.is_empty()) {
        _ if names.is_empty() => return Err(Error::NoConfig("the kubeconfig has no context".into())),
        Some(name) if names.contains(&name) => {}
        chosen => {
            let lack = chosen.map_or("no current context".to_owned(), |name| format!("no context `{name}`"));
            return Err(Error::Config(format!("it has {lack}\nhint: pass --context with one of {}", names.join(", "))));
        }
    }
    let options = KubeConfigOptions { context: login.context.clone(), ..KubeConfigOptions::default() };
    kube::Config::from_custom_kubeconfig(file, &options).await.map_err(|error| Error::Config(causes(&error)))
}

fn default_paths() -> Vec<PathBuf> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let paths: Vec<_> = std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).collect();
    let home = || std::env::home_dir().unwrap_or_else(|| "~".into()).join(".kube").join("config");
    if paths.is_empty() { vec![home()] } else { paths }
}

fn read(path: &Path) -> Result<Kubeconfig, Error> {
    Kubeconfig::read_from(path).map_err(|error| {
        let why = match error {
            kube::config::KubeconfigError::ReadConfig(error, _) => error.to_string(),
            // The parser goes on to quote the lines nearby, which may hold a token.
            error => error.to_string().lines().next().unwrap_or_default().to_owned(),
        };
        Error::Config(format!("{}: {why}", path.display()))
    })
}

/// The client's own words would quote what the plugin printed, which may be a token.
fn login_failure(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecRun { cmd, out } => {
            let said = String::from_utf8_lossy(&out.stderr);
            format!("the credential plugin `{cmd}` failed ({})\n{said}", out.status).trim_end().to_owned()
        }
        AuthError::AuthExecStart(error) => format!("the kubeconfig's credential plugin cannot be run: {error}"),
        AuthError::AuthExecParse(_) => "the kubeconfig's credential plugin did not print an ExecCredential".into(),
        error => causes(error),
    }
}
