//! The flags that name a cluster or a dump of one, and reading it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use closeranks_engine::Millis;
use closeranks_kube::snapshot::{self, Gap};
use closeranks_manifests::files::Loader;
use closeranks_manifests::{Index, Kind, Object, Reader, Scope};
use serde_json::Value;

use super::needs::{Needs, listed};
use super::serving::Serving;
use super::settings::{self, duration};
use super::snapshot::{Recorded, Replay};
use crate::Error;
use crate::render::warn;

const HEADING: &str = "Cluster";
/// The flags that mean nothing without a live cluster.
const LOGIN_FLAGS: [&str; 3] = ["kubeconfig", "context", "request_timeout"];

#[derive(clap::Args)]
#[group(id = "access", multiple = true, args = LOGIN_FLAGS, args = ["scheduler_names", "claim_kueue"])]
pub struct Access {
    #[command(flatten)]
    pub login: Login,
    #[command(flatten, next_help_heading = HEADING)]
    pub serving: Recorded<Serving>,
}

#[derive(clap::Args)]
#[group(id = "login", multiple = true)]
pub struct Login {
    /// Unset: $KUBECONFIG, then ~/.kube/config
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    kubeconfig: Option<PathBuf>,
    /// Unset: the kubeconfig's current context
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    context: Option<String>,
    /// How long to wait for each answer from the cluster
    #[arg(long, value_name = "DURATION", help_heading = HEADING, default_value = "30s", value_parser = timeout)]
    request_timeout: Duration,
}

pub fn timeout(text: &str) -> Result<Duration, String> {
    duration(text).and_then(|limit| if limit.is_zero() { Err("it must be above zero".into()) } else { Ok(limit) })
}

pub fn namespace(text: &str) -> Result<String, String> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    match (1..=63).contains(&text.len()) && text.chars().all(is_allowed) {
        true => Ok(text.to_owned()),
        false => Err("a namespace is up to 63 lower-case letters, digits and hyphens".into()),
    }
}

/// The scheduler that a workload's pods name. `None` for an object that has no pods.
pub fn scheduler_of(kind: Kind, object: &Value) -> Option<String> {
    fn pod_spec(at: &Value) -> Option<&Value> {
        match at {
            Value::Object(fields) if fields.get("containers").is_some_and(Value::is_array) => Some(at),
            Value::Object(fields) => fields.values().find_map(pod_spec),
            _ => at.as_array()?.iter().find_map(pod_spec),
        }
    }
    // A TrainJob only amends the pods of its runtime.
    let has_pods = kind == Kind::Pod || (kind.is_workload() && kind != Kind::TrainJob);
    let spec = pod_spec(object.get("spec").filter(|_| has_pods)?)?;
    Some(spec["schedulerName"].as_str().unwrap_or("default-scheduler").to_owned())
}

/// What a reading of a cluster leaves, beside its objects.
pub struct Reading {
    /// The one asked for, or else the context's.
    pub namespace: String,
    gaps: Vec<Gap>,
    needs: Needs,
}

/// A live cluster, or a snapshot of one.
pub trait Cluster {
    fn serving(&self) -> &Serving;

    /// Hands over each object, with the JSON that it was read from.
    fn read(&self, namespace: Option<&str>, each: &mut dyn FnMut(Object, &str)) -> Result<Reading, Error>;

    fn scope(&self) -> Scope {
        self.serving().scope()
    }
}

impl Cluster for Access {
    fn serving(&self) -> &Serving {
        &self.serving
    }

    fn read(&self, namespace: Option<&str>, each: &mut dyn FnMut(Object, &str)) -> Result<Reading, Error> {
        self.login.read(self.scope(), namespace, each)
    }
}

type ReadPath<'a> = dyn Fn(&mut Loader, &Path) -> Result<(), closeranks_documents::Error> + 'a;

/// Prints the warnings too, even if a file cannot be read.
pub fn read_files(loader: &mut Loader, files: &[PathBuf], read_path: &ReadPath) -> Result<(), Error> {
    let read = files.iter().try_for_each(|file| read_path(loader, file));
    let warnings = loader.warnings.iter().cloned().chain(loader.closing_warnings().filter(|_| read.is_ok()));
    warn(&Vec::from_iter(warnings.map(|warning| warning.to_string())));
    Ok(read?)
}

pub fn read_object(reader: &mut Reader, kind: Kind, json: &str, warnings: &mut Vec<String>) -> Option<Object> {
    let unnamed = |error| warnings.push(format!("a {} has no readable name: {error}", kind.name()));
    let object = reader.read_json(kind, json).map_err(unnamed).ok()?;
    warnings.extend(object.unreadable.iter().map(|why| format!("{} cannot be read: {why}", object.key)));
    Some(object)
}

impl Login {
    pub fn connect(&self) -> Result<snapshot::Cluster, Error> {
        let (kubeconfig, context) = (self.kubeconfig.clone(), self.context.clone());
        Ok(snapshot::Cluster::connect(&snapshot::Login { kubeconfig, context, timeout: self.request_timeout })?)
    }

    /// Whether a cluster is named.
    pub fn is_stated(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    pub fn read(
        &self,
        scope: Scope,
        namespace: Option<&str>,
        each: &mut dyn FnMut(Object, &str),
    ) -> Result<Reading, Error> {
        let cluster = self.connect()?;
        let namespace = namespace.unwrap_or(cluster.namespace()).to_owned();
        let mut needs = Needs::of(scope.names());
        let (mut reader, mut warnings) = (Reader::new(scope), Vec::new());
        let gaps = cluster.snapshot(&namespace, &mut |kind, json| {
            if let Some(object) = read_object(&mut reader, kind, json, &mut warnings) {
                needs.notice(kind, json);
                each(object, json);
            }
        })?;
        let reading = Reading { namespace, gaps, needs };
        if reading.is_whole() {
            let failed = reading.gaps.iter().filter_map(|gap| Some((gap, gap.failure.as_ref()?)));
            warnings.extend(
                failed.map(|(gap, why)| format!("{gap} could not be listed, so the answer leaves them out: {why}")),
            );
            let forbidden = listed(reading.forbidden());
            if !forbidden.is_empty() {
                warnings.push(format!(
                    "you may not list {forbidden} across the cluster, so the answer may differ from the scheduler's"
                ));
            }
        }
        warn(&warnings);
        Ok(reading)
    }
}

impl Reading {
    pub fn whole(namespace: &str) -> Self {
        Reading { namespace: namespace.to_owned(), gaps: Vec::new(), needs: Needs::of(&[]) }
    }

    /// The resources that were not listed, for whatever reason, of those that may bear on the answer.
    pub fn missing(&self) -> Vec<String> {
        let matters = |gap: &&Gap| gap.failure.is_some() || self.needs.includes(gap.kind);
        self.gaps.iter().filter(matters).map(Gap::to_string).collect()
    }

    /// Whether enough was read to work out what the scheduler would do.
    pub fn is_whole(&self) -> bool {
        !self.gaps.iter().any(Gap::is_essential)
    }

    pub fn has_own(&self, kind: Kind) -> bool {
        self.gaps.iter().all(|gap| gap.kind != kind || gap.read_in_namespace)
    }

    /// The resources that the user may not list across the cluster, of those that bear on the answer.
    pub fn forbidden(&self) -> Vec<String> {
        self.gaps
            .iter()
            .filter(|gap| gap.failure.is_none() && self.needs.includes(gap.kind))
            .map(Gap::to_string)
            .collect()
    }

    pub fn require_whole(&self) -> Result<(), Error> {
        if self.is_whole() {
            return Ok(());
        }
        let mut message = format!(
            "you may not list these across the cluster: {}\nhint: ask for the verb `list` on them, in a ClusterRole",
            self.forbidden().join(", ")
        );
        if self.has_own(Kind::Pod) {
            message += &format!("; `{} why WORKLOAD` works without", crate::program());
        }
        Err(Error::Usage(message))
    }
}

/// What `why` and `status` look at.
#[derive(clap::Args)]
pub struct Source {
    /// Look at a snapshot, manifests or `kubectl get -o yaml|json` dumps, not at a cluster: files, folders, or -
    #[arg(short = 'f', long = "filename", value_name = "FILE", num_args = 1.., conflicts_with_all = LOGIN_FLAGS)]
    pub files: Vec<PathBuf>,
    /// Answer as at this time, such as 2026-01-31T12:00:00Z, rather than by the clock
    #[arg(long, value_name = "TIME")]
    now: Option<jiff::Timestamp>,
    #[command(flatten)]
    pub access: Access,
    #[command(flatten)]
    sharing: Recorded<settings::Foretelling>,
}

type Notice<'a> = dyn FnMut(&Object, &str, &[String]) + 'a;

pub struct Loaded {
    pub index: Index,
    pub now: Millis,
    /// `None` for manifests and dumps.
    pub reading: Option<Reading>,
}

impl Source {
    /// `notice` sees each object of a cluster or a snapshot, with its JSON and the scheduler's names.
    pub fn load(&self, namespace: Option<&str>, notice: &mut Notice) -> Result<Loaded, Error> {
        let (replay, files) = Replay::among(&self.files, &self.access, &self.sharing)?;
        let (now, settings, detection) = Replay::conditions(replay.as_ref(), self.now, &self.sharing);
        let prepared = |mut index: Index| {
            index.set_time(now);
            index.set_settings(settings);
            index.set_detection(detection.clone());
            index
        };
        if files.is_empty() {
            let cluster = replay.as_ref().map_or(&self.access as &dyn Cluster, |replay| replay);
            let mut index = prepared(Index::new(cluster.scope()));
            let reading = cluster.read(namespace, &mut |object, json| {
                notice(&object, json, &cluster.serving().scheduler_names);
                index.apply(object);
            })?;
            return Ok(Loaded { index, now, reading: Some(reading) });
        }
        if replay.is_some() {
            let hint = "hint: `plan` lays other files over one";
            return Err(Error::Usage(format!("a snapshot cannot be used with other files here\n{hint}")));
        } else if let Some(flag) = self.access.serving.given() {
            return Err(Error::Usage(format!("{flag} cannot be used with files, unless they are a snapshot")));
        }
        let mut loader = Loader::default();
        loader.index = prepared(loader.index);
        read_files(&mut loader, &self.files, &Loader::read_path)?;
        if loader.index.node_count() == 0 {
            return Err(Error::Usage(
                "the input has no Node, so there is no cluster to look at\n\
                 hint: leave out -f to look at the live cluster, or add a dump: `kubectl get nodes,pods,jobs -A -o json`"
                    .into(),
            ));
        }
        Ok(Loaded { index: loader.index, now, reading: None })
    }
}
