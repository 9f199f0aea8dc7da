//! What controllers and their webhooks add to a template as they make pods of it.

use serde_json::json;

use super::Role;
use crate::api::PodTemplate;
use crate::reader::Reader;
use crate::template::Template;

/// The pods with this value of a label share one value of a node label, and keep it from pods with another value.
pub(super) struct Exclusive<'a> {
    pub label: &'a str,
    pub value: &'a str,
    pub topology_key: &'a str,
    pub across_namespaces: bool,
}

/// As JobSet and LeaderWorkerSet make a label value of two names.
pub(super) fn hash(first: &str, second: &str) -> String {
    sha1_smol::Sha1::from(format!("{first}/{second}")).digest().to_string()
}

pub(crate) fn label(pod: &mut PodTemplate, labels: &[(&str, &str)]) {
    pod.metadata.labels.extend(labels.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())));
}

/// The template with these additions. `pod` is left as it was.
pub(super) fn stamped(
    pod: &mut PodTemplate,
    labels: &[(&str, &str)],
    exclusives: &[Exclusive],
    reader: &mut Reader,
) -> Template {
    let affinity = &mut pod.spec.affinity;
    let (near, apart) = (affinity.pod_affinity.required.len(), affinity.pod_anti_affinity.required.len());
    for Exclusive { label, value, topology_key, across_namespaces } in exclusives {
        let term = |expressions| {
            let mut term = json!({"labelSelector": {"matchExpressions": expressions}, "topologyKey": topology_key});
            if *across_namespaces {
                term["namespaceSelector"] = json!({});
            }
            serde_json::from_value(term).ok()
        };
        let test = |operator: &str| json!({"key": label, "operator": operator, "values": [value]});
        affinity.pod_affinity.required.extend(term(json!([test("In")])));
        affinity.pod_anti_affinity.required.extend(term(json!([{"key": label, "operator": "Exists"}, test("NotIn")])));
    }
    let written = pod.metadata.labels.clone();
    label(pod, labels);
    let template = Role::template(pod, reader);
    pod.metadata.labels = written;
    pod.spec.affinity.pod_affinity.required.truncate(near);
    pod.spec.affinity.pod_anti_affinity.required.truncate(apart);
    template
}
