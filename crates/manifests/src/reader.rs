//! Turns one Kubernetes object into a compact record, and forgets the rest of it.

use std::hash::Hash;
use std::sync::Arc;

use closeranks_engine::{Labels, Name, Node, Resources, Shape};
use closeranks_fabric::Host;
use rustc_hash::FxHashSet;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::{self, Meta};
use crate::budget::Budget;
use crate::crd::TopologyObject;
use crate::crd::reservation::ReservationSpec;
use crate::index::Class;
use crate::kind::{Key, Kind};
use crate::pod::{self, Pod};
use crate::policies::{Unclaimed, claim};
use crate::queue::Described;
use crate::scope::Scope;
use crate::topologies::Declared;
use crate::workloads::Declaration;
use crate::{devices, groups, node, policies, record, storage};

/// What an object contributes.
#[derive(Clone, Debug)]
pub struct Object {
    pub key: Key,
    pub resource_version: String,
    /// Why it could not be read in full.
    pub unreadable: Option<String>,
    /// Set for a job that is to be taken over from Kueue.
    pub unclaimed: Option<Box<Unclaimed>>,
    /// It has only a `generateName`.
    pub(crate) is_unnamed: bool,
    pub(crate) content: Content,
}

impl Object {
    pub(crate) fn rename(&mut self, key: Key) {
        match &mut self.content {
            Content::Node(node, ..) => node.name = key.name.clone(),
            Content::Pod(pod) => {
                pod.key = key.clone();
                let own_gang = pod.member.as_mut().filter(|member| &*member.gang.kind == Kind::Pod.name());
                own_gang.into_iter().for_each(|member| member.gang.name = key.name.clone());
            }
            _ => {}
        }
        self.key = key;
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    /// Nothing that bears on scheduling, such as a finished pod of another scheduler.
    Nothing,
    Node(Node, node::Signs, Option<Arc<Host>>),
    Pod(Pod),
    Namespace(Labels),
    Owner(Box<Declaration>),
    Group(Box<groups::Record>),
    Policy(Box<policies::Record>),
    Device(Box<devices::Record>),
    Storage(Box<storage::Record>),
    Topology(Box<Declared>),
    Priority(Class),
    Queue(Box<Described>),
    /// `None` if it is not understood.
    Record(Option<Box<ReservationSpec>>),
    Budget(Budget),
}

/// Something that holds one object and can be read as any type.
pub(crate) trait Source {
    type Error;

    fn parse<T: DeserializeOwned>(&mut self) -> Result<T, Self::Error>;
}

impl Source for &str {
    type Error = serde_json::Error;

    fn parse<T: DeserializeOwned>(&mut self) -> serde_json::Result<T> {
        // The API server writes `null` for some empty lists.
        serde_json::from_str(self).or_else(|error| {
            let mut value = serde_json::from_str(self)?;
            drop_nulls(&mut value);
            serde_json::from_value(value).map_err(|_| error)
        })
    }
}

pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

pub struct Reader {
    pub(crate) scope: Scope,
    pub(crate) names: Interner<str>,
    pub(crate) shapes: Interner<Shape>,
    pub(crate) requests: Interner<Resources>,
}

impl Reader {
    pub fn new(scope: Scope) -> Self {
        Reader { scope, names: Interner::default(), shapes: Interner::default(), requests: Interner::default() }
    }

    /// Reads an object as the API server sends it.
    ///
    /// One that cannot be understood costs only itself: its gang is invalid, a node that it runs on is closed, and a
    /// node is left out. This fails only if not even its name can be read.
    pub fn read_json(&mut self, kind: Kind, mut json: &str) -> serde_json::Result<Object> {
        let why = match self.read(kind, &mut json) {
            Ok(object) => return Ok(Object { unclaimed: self.unclaimed(&object, json).map(Box::new), ..object }),
            Err(error) => error.to_string(),
        };
        // The position counts characters of JSON that no user sees, and moves whenever the object is written.
        let why = why.split(" at line ").next().unwrap_or_default().chars().take(300).collect::<String>();
        let (meta, content) = if kind == Kind::Pod {
            let pod = api::Pod::from(serde_json::from_str::<api::BarePod>(json)?);
            let record = pod::translate(&pod, self.key(kind, &pod.metadata), Some(&why), self);
            (pod.metadata, record.map_or(Content::Nothing, Content::Pod))
        } else {
            let meta = serde_json::from_str::<api::Bare>(json)?.metadata;
            let key = self.key(kind, &meta);
            let content = match kind {
                Kind::Topology | Kind::KaiTopology => Content::Topology(Declared::broken(&why).into()),
                Kind::Node | Kind::Pod | Kind::Namespace | Kind::PriorityClass => Content::Nothing,
                Kind::Queue => Content::Queue(Described::broken(&meta, &why).into()),
                Kind::Reservation => Content::Record(None),
                Kind::PodDisruptionBudget => Content::Budget(Budget::broken()),
                Kind::Group(kind) => Content::Group(groups::Record::broken(kind, &meta, &why).into()),
                Kind::Policy(kind) => Content::Policy(policies::Record::broken(kind, &why).into()),
                Kind::Device(kind) => Content::Device(devices::Record::broken(kind, &meta, &why).into()),
                Kind::Storage(_) => Content::Storage(storage::Record::Nothing.into()),
                _ => Content::Owner(Declaration::broken(&key, &meta, &why).into()),
            };
            (meta, content)
        };
        Ok(Object { unreadable: Some(why), ..self.object(kind, meta, content) })
    }

    fn unclaimed(&self, object: &Object, json: &str) -> Option<Unclaimed> {
        if !matches!(object.content, Content::Owner(_)) || self.scope == Scope::Files || !self.scope.reads_kueue() {
            return None;
        }
        let meta = serde_json::from_str::<api::Bare>(json).ok()?.metadata;
        self.scope.claims_object(&meta).then(|| Unclaimed::read(&object.key, &meta, json, self.scope.names()))?
    }

    pub(crate) fn read<S: Source>(&mut self, kind: Kind, source: &mut S) -> Result<Object, S::Error> {
        let mut unreadable = None;
        let (content, meta) = match kind {
            Kind::Node => {
                let node: api::Node = source.parse()?;
                let (name, written) = (self.key(kind, &node.metadata).name, self.scope == Scope::Files);
                let signs = node::signs(&node, &mut self.names);
                let report = node::report(&node, &name);
                (Content::Node(node::translate(&node, &name, written, &mut self.names), signs, report), node.metadata)
            }
            Kind::Pod => {
                let mut pod: api::Pod = source.parse()?;
                claim::unpin(&pod.metadata, &mut pod.spec);
                let record = pod::translate(&pod, self.key(kind, &pod.metadata), None, self);
                (record.map_or(Content::Nothing, Content::Pod), pod.metadata)
            }
            Kind::Namespace => {
                let meta = source.parse::<api::Bare>()?.metadata;
                (Content::Namespace(self.labels(&meta)), meta)
            }
            Kind::Topology => {
                let topology: TopologyObject = source.parse()?;
                (Content::Topology(Declared::native(&topology.metadata, &topology.spec).into()), topology.metadata)
            }
            Kind::KaiTopology => {
                let topology: api::KaiTopology = source.parse()?;
                (Content::Topology(Declared::kai(&topology.spec).into()), topology.metadata)
            }
            Kind::Queue => {
                let meta = source.parse::<api::Bare>()?.metadata;
                let described = Described::read(&meta, &source.parse()?);
                unreadable = described.lost_history.as_ref().map(|why| format!("its past use is ignored: {why}"));
                (Content::Queue(described.into()), meta)
            }
            Kind::Reservation => {
                let record = record::read(&source.parse()?).map_err(|why| unreadable = Some(why));
                (Content::Record(record.ok().map(Box::new)), source.parse::<api::Bare>()?.metadata)
            }
            Kind::PodDisruptionBudget => {
                let object: api::PodDisruptionBudget = source.parse()?;
                let budget = Budget::read(&object, self.scope == Scope::Files).map_err(|why| unreadable = Some(why));
                (Content::Budget(budget.unwrap_or_else(|()| Budget::broken())), object.metadata)
            }
            Kind::PriorityClass => {
                let class: api::PriorityClass = source.parse()?;
                let never_preempts = class.preemption_policy == Some(api::PreemptionPolicy::Never);
                (
                    Content::Priority(Class { value: class.value, is_default: class.global_default, never_preempts }),
                    class.metadata,
                )
            }
            Kind::Group(kind) => wrap(groups::Record::read(kind, source, self)?, Content::Group),
            Kind::Policy(kind) => wrap(policies::Record::read(kind, source, self)?, Content::Policy),
            Kind::Device(kind) => wrap(devices::Record::read(kind, source, self)?, Content::Device),
            Kind::Storage(kind) => wrap(storage::Record::read(kind, source, self)?, Content::Storage),
            _ => wrap(Declaration::read(kind, source, self)?, Content::Owner),
        };
        Ok(Object { unreadable, ..self.object(kind, meta, content) })
    }

    pub(crate) fn labels(&mut self, meta: &Meta) -> Labels {
        meta.labels.iter().map(|(key, value)| (self.names.text(key), self.names.text(value))).collect()
    }

    fn object(&mut self, kind: Kind, meta: Meta, content: Content) -> Object {
        let key = match &content {
            Content::Pod(pod) => pod.key.clone(),
            _ => self.key(kind, &meta),
        };
        Object {
            key,
            is_unnamed: meta.name.is_empty(),
            resource_version: meta.resource_version,
            unreadable: None,
            unclaimed: None,
            content,
        }
    }

    pub(crate) fn key(&mut self, kind: Kind, meta: &Meta) -> Key {
        let namespace = match meta.namespace.as_str() {
            _ if !kind.is_namespaced() => "",
            "" => "default",
            namespace => namespace,
        };
        let name = if meta.name.is_empty() { &meta.generate_name } else { &meta.name };
        let name = if kind == Kind::Node { self.names.text(name) } else { Name::from(name.as_str()) };
        Key { kind, namespace: self.names.text(namespace), name }
    }
}

fn wrap<T>((record, meta): (T, Meta), content: impl FnOnce(Box<T>) -> Content) -> (Content, Meta) {
    (content(Box::new(record)), meta)
}

/// Shares equal values, and lets go of those that nothing else holds whenever it has doubled.
pub(crate) struct Interner<T: ?Sized> {
    values: FxHashSet<Arc<T>>,
    sweep_at: usize,
}

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Interner { values: FxHashSet::default(), sweep_at: 0 }
    }
}

impl<T: ?Sized + Eq + Hash> Interner<T> {
    fn add(&mut self, value: Arc<T>) -> Arc<T> {
        if self.values.len() >= self.sweep_at {
            self.values.retain(|value| Arc::strong_count(value) > 1);
            self.sweep_at = 2 * self.values.len() + 256;
        }
        self.values.insert(value.clone());
        value
    }
}

impl<T: Eq + Hash> Interner<T> {
    pub fn value(&mut self, value: T) -> Arc<T> {
        self.values.get(&value).cloned().unwrap_or_else(|| self.add(Arc::new(value)))
    }
}

impl Interner<str> {
    pub fn text(&mut self, text: &str) -> Name {
        self.values.get(text).cloned().unwrap_or_else(|| self.add(text.into()))
    }
}
