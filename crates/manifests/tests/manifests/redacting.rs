//! What a snapshot keeps of an object. That it is enough is checked by [`plan`](crate::support::plan), in every test.

use closeranks_documents::read_str;
use closeranks_manifests::{Kind, Reader, Scope};
use serde_json::{Value, json};

const SECRET: &str = "hunter2";

/// The object as a snapshot has it. `None` for what only a file can hold, such as the name `y` without its quotes.
pub fn redacted(yaml: &str) -> Option<String> {
    let mut object = Value::Null;
    read_str("in", yaml, &mut |document| document.parse(&mut Vec::new()).map(|it| object = it)).ok()?;
    quote_tags(&mut object);
    let kind = Kind::find(object["apiVersion"].as_str()?, object["kind"].as_str()?)?;
    let mut reader = Reader::new(Scope::Files);
    let is_readable = reader.read_json(kind, &object.to_string()).ok()?.unreadable.is_none();
    // The API server prunes the stray fields that the tests of queues are about.
    (is_readable && kind != Kind::Queue).then(|| reader.redact(kind, object).to_string())
}

/// Files may leave out the quotes that the API server insists on.
fn quote_tags(value: &mut Value) {
    value.as_array_mut().into_iter().flatten().for_each(quote_tags);
    for (key, field) in value.as_object_mut().into_iter().flatten() {
        if ["labels", "annotations", "nodeSelector", "matchLabels"].contains(&key.as_str()) {
            let tags = field.as_object_mut().into_iter().flat_map(|tags| tags.values_mut());
            tags.filter(|tag| tag.is_number() || tag.is_boolean()).for_each(|tag| *tag = tag.to_string().into());
        }
        quote_tags(field);
    }
}

fn metadata() -> Value {
    let groups = json!([{"name": "g", "minMember": 1, "minResource": {}, "annotations": {"token": SECRET}}]);
    let annotations = json!({
        "kubectl.kubernetes.io/last-applied-configuration": SECRET,
        "example.com/token": SECRET,
        "ray.io/redis-password": SECRET,
        "closerank.dev/required": SECRET,
        "yunikorn.apache.org/task-groups": groups.to_string(),
        "closeranks.dev/required": "rack",
    });
    json!({"name": "it", "annotations": annotations, "managedFields": [{"manager": SECRET}]})
}

fn template() -> Value {
    let container = json!({
        "name": "main", "image": SECRET, "command": [SECRET], "args": [SECRET], "workingDir": SECRET,
        "env": [{"name": SECRET, "value": SECRET}], "envFrom": [{"secretRef": {"name": SECRET}}],
        "readinessProbe": {"httpGet": {"httpHeaders": [{"name": "a", "value": SECRET}]}},
    });
    let volumes = json!([
        {"name": SECRET, "secret": {"secretName": SECRET}},
        {"name": "disk", "rbd": {"image": "a", "secretRef": {"name": SECRET}}},
        {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"metadata": metadata()}}},
    ]);
    let spec = json!({
        "containers": [container], "initContainers": [container], "ephemeralContainers": [container],
        "volumes": volumes, "imagePullSecrets": [{"name": SECRET}], "serviceAccountName": SECRET,
    });
    json!({"metadata": metadata(), "spec": spec})
}

/// Every field in which some kind has a template or free text.
fn spec_of_every_kind() -> Value {
    let (pod, env) = (template(), json!([{"name": "A", "value": SECRET}]));
    let job = json!({"metadata": metadata(), "spec": {"template": pod}});
    let jobs = json!([{"name": "node", "template": job}]);
    let role = json!({"name": "w", "groupName": "w", "template": pod, "rayStartParams": {"redis-password": SECRET}});
    let ray = json!({"headGroupSpec": role, "workerGroupSpecs": [role]});
    let config = json!([{"opaque": {"driver": "d", "parameters": {"key": SECRET}}}]);
    json!({
        "template": pod, "jobTemplate": job, "replicatedJobs": jobs, "tasks": [role],
        "pytorchReplicaSpecs": {"Worker": role}, "leaderWorkerTemplate": {"leaderTemplate": pod, "workerTemplate": pod},
        "headGroupSpec": role, "workerGroupSpecs": [role], "rayClusterSpec": ray,
        "entrypoint": SECRET, "runtimeEnvYAML": SECRET, "serveConfigV2": SECRET,
        "trainer": {"command": [SECRET], "env": env}, "annotations": metadata()["annotations"],
        "initializer": {"model": {"secretRef": {"name": SECRET}}}, "mlPolicy": {"mpi": {"sshAuthMountPath": SECRET}},
        "podSpecOverrides": [pod["spec"]], "podTemplateOverrides": [pod],
        "runtimePatches": [{"trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": jobs}}}}],
        "volumeClaimTemplates": [{"metadata": metadata()}], "csi": {"driver": "d", "volumeAttributes": {"key": SECRET}},
        "config": config, "devices": {"config": config},
    })
}

#[test]
fn no_kind_keeps_a_secret() {
    let status = json!({
        "message": SECRET,
        "conditions": [{"type": "Failed", "status": "False", "message": SECRET}],
        "containerStatuses": [{"name": "main", "image": SECRET, "state": {"terminated": {"message": SECRET}}}],
    });
    for kind in Kind::all() {
        let mut spec = spec_of_every_kind();
        match kind {
            Kind::Pod => spec = template()["spec"].take(),
            // Their schemas are closeranks' own, and have no room for any of this.
            Kind::Queue | Kind::Reservation => spec = json!({}),
            Kind::TrainingRuntime | Kind::ClusterTrainingRuntime => {
                spec["template"] = json!({"metadata": metadata(), "spec": {"replicatedJobs": spec["replicatedJobs"]}});
            }
            Kind::CronJob | Kind::TrainJob | Kind::RayJob | Kind::RayService => spec["template"] = Value::Null,
            _ => {}
        }
        let object = json!({"metadata": metadata(), "spec": spec, "status": status, "parameters": {"key": SECRET}});
        let mut reader = Reader::new(Scope::Files);
        let unreadable = reader.read_json(kind, &object.to_string()).unwrap().unreadable;
        assert!(
            unreadable.is_none() || !kind.is_workload() || matches!(kind, Kind::Site(_)),
            "{kind:?}: {unreadable:?}"
        );

        let kept = reader.redact(kind, object);
        assert!(!kept.to_string().contains(SECRET), "{kept:#}");
        assert_eq!(kept["metadata"]["annotations"]["closeranks.dev/required"], "rack", "{kind:?}");
        assert_eq!(kept["metadata"]["annotations"]["closerank.dev/required"], "");
        assert_eq!(reader.redact(kind, kept.clone()), kept);
    }
}

#[test]
fn a_running_pod_that_cannot_be_read_still_cannot() {
    let containers = json!([{"args": [SECRET], "resources": {"limits": {"cpu": "lots"}}}]);
    let pod = json!({"metadata": {"name": "p"}, "spec": {"containers": containers, "nodeName": "n"}});
    let mut reader = Reader::new(Scope::Files);
    let kept = reader.redact(Kind::Pod, pod.clone());
    assert!(!kept.to_string().contains(SECRET));
    let [before, after] = [pod, kept].map(|pod| reader.read_json(Kind::Pod, &pod.to_string()).unwrap());
    assert!(before.unreadable.is_some());
    assert_eq!(format!("{after:?}"), format!("{before:?}"));
}
