//! Lays files over a cluster, as if they had just been applied.

use std::path::Path;
use std::sync::Arc;

use closeranks_documents::{Document, Location, Warning, read_path_with};
use closeranks_engine::{GangId, Reason};
use closeranks_manifests::files::Loader;
use closeranks_manifests::{Index, Kind};
use serde_json::Value;

use super::cluster::{Cluster, scheduler_of};
use crate::Error;
use crate::report::Time;

/// Reads the cluster into `loader`, and returns what its scheduler knows and the namespace for objects that name none.
pub fn read_cluster<'a>(
    loader: &mut Loader,
    source: &'a dyn Cluster,
    namespace: Option<&str>,
) -> Result<Overlay<'a>, Error> {
    let mut cluster = Index::new(source.scope());
    let reading = source.read(namespace, &mut |object, _| {
        cluster.apply(object.clone());
        loader.add_object(object);
    })?;
    reading.require_whole()?;
    // This assembles the gangs, without planning for them.
    cluster.default_topology();
    Ok(Overlay { cluster, namespace: reading.namespace, served: &source.serving().scheduler_names })
}

pub struct Overlay<'a> {
    /// Unlike a loader's, this index does not take pods to exist that have not been created.
    cluster: Index,
    namespace: String,
    served: &'a [String],
}

impl Overlay<'_> {
    pub fn read_path(&self, loader: &mut Loader, path: &Path) -> Result<(), closeranks_documents::Error> {
        let (mut files, mut warnings, mut passed_over) = (Vec::<Rewritten>::new(), Vec::new(), Vec::new());
        let mut rewrite = |document: Document| {
            let mut object: Value = document.parse(&mut warnings)?;
            warnings.extend(self.admit(&document, &mut object));
            let name = document.location().file;
            if files.last().is_none_or(|file| file.name != name) {
                files.push(Rewritten { name, text: String::new(), line: 1, column: 1 });
            }
            files.last_mut().into_iter().for_each(|file| file.object(&document, &object));
            Ok(())
        };
        let read = read_path_with(path, &mut rewrite, &mut |warning| passed_over.push(warning));
        loader.warnings.extend(warnings.into_iter().chain(passed_over));
        read?;
        files.iter().try_for_each(|file| loader.read_str(&file.name, &file.text))
    }

    /// Does to an object what the API server would. A workload that is there already keeps its place in line.
    fn admit(&self, document: &Document, object: &mut Value) -> Option<Warning> {
        // An item of a typed list states neither.
        let fields = object.as_object_mut()?;
        fields.insert("apiVersion".into(), document.api_version().into());
        fields.insert("kind".into(), document.kind().into());
        let kind = Kind::find(document.api_version(), document.kind()).filter(|kind| kind.is_namespaced())?;
        let is_placed = object["spec"]["nodeName"].as_str().is_some_and(|node| !node.is_empty());
        let scheduler = scheduler_of(kind, object).filter(|_| !is_placed);

        let meta = object.get_mut("metadata")?.as_object_mut()?;
        if meta.get("namespace").is_none_or(|namespace| namespace.is_null() || namespace == "") {
            meta.insert("namespace".into(), self.namespace.as_str().into());
        }
        let scheduler = scheduler?;
        let text = |field: &str| meta.get(field).and_then(Value::as_str).unwrap_or_default().into();
        let id = GangId { kind: kind.name().into(), namespace: text("namespace"), name: text("name") };
        let submitted = self.cluster.world().gang(&id).map(|gang| Time(gang.submitted));
        meta.remove("uid");
        meta.insert("creationTimestamp".into(), serde_json::json!(submitted));
        object.as_object_mut()?.remove("status");

        let message = format!(
            "its pods name the scheduler `{scheduler}`, so closeranks would not place them; set `schedulerName: {}`",
            self.served.first()?
        );
        (!self.served.contains(&scheduler)).then(|| Warning { location: document.location(), message })
    }

    /// Call once all files are read.
    pub fn finish(self, loader: &mut Loader) {
        for gang in self.cluster.world().gangs() {
            if loader.locate(&gang.id, None).is_none() {
                let lacks_pods = gang.blocked.clone().filter(|reason| matches!(reason, Reason::MembersMissing { .. }));
                loader.index.hold_back(&gang.id, lacks_pods);
            } else if let Some(roster) = self.cluster.roster(&gang.id).filter(|roster| roster.owner().is_some()) {
                // Pods that wait were made from the template that the file replaces.
                roster.pods().filter(|(pod, _)| pod.is_unbound()).for_each(|(pod, _)| loader.index.remove(&pod.key));
            }
        }
    }
}

/// A file's objects as JSON, with every key on the line that it had, so that messages still point into the user's file.
struct Rewritten {
    name: Arc<str>,
    text: String,
    line: u32,
    column: u32,
}

impl Rewritten {
    fn object(&mut self, document: &Document, object: &Value) {
        self.advance(&document.location());
        self.value(document, &mut Vec::new(), object);
    }

    fn value(&mut self, document: &Document, path: &mut Vec<String>, value: &Value) {
        let (mut steps, brackets): (Vec<_>, _) = match value {
            Value::Object(entries) => (entries.iter().map(|(key, value)| (key.clone(), value)).collect(), ["{", "}"]),
            Value::Array(items) => ((0usize..).map(|at| at.to_string()).zip(items).collect(), ["[", "]"]),
            scalar => return self.write(&scalar.to_string()),
        };
        let locate = |path: &[String], step: &str| {
            document.locate(&path.iter().map(String::as_str).chain([step]).collect::<Vec<_>>())
        };
        if value.is_object() {
            steps.sort_by_cached_key(|(step, _)| locate(path, step));
        }
        self.write(brackets[0]);
        for (at, (step, inner)) in steps.into_iter().enumerate() {
            self.write(if at > 0 { "," } else { "" });
            if value.is_object() {
                self.advance(&locate(path, &step));
                self.write(&format!("{}:", Value::from(step.as_str())));
            }
            path.push(step);
            self.value(document, path, inner);
            path.pop();
        }
        self.write(brackets[1]);
    }

    fn advance(&mut self, to: &Location) {
        if to.line > self.line {
            self.text += &"\n".repeat((to.line - self.line) as usize);
            (self.line, self.column) = (to.line, 1);
        }
        if to.line == self.line {
            self.write(&" ".repeat(to.column.saturating_sub(self.column) as usize));
        }
    }

    fn write(&mut self, text: &str) {
        self.text += text;
        self.column = self.column.saturating_add(text.chars().count() as u32);
    }
}
