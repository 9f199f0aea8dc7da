//! Which of Kueue's jobs are taken over, and with what patch.

use closeranks_manifests::{Kind, Reader, Scope};
use serde_json::{Value, json};

use super::assert_has;

fn patch(selection: Option<&str>, kind: Kind, job: &Value) -> Option<Result<Value, String>> {
    let selection = selection.map(|text| text.parse().expect("the selection is valid"));
    let mut reader = Reader::new(Scope::claiming(vec!["closeranks".into()], Vec::from_iter(selection)));
    Some(reader.read_json(kind, &job.to_string()).expect("it has a name").unclaimed?.patch)
}

fn job(spec: Value) -> Value {
    let labels = json!({"kueue.x-k8s.io/queue-name": "team"});
    json!({"metadata": {"name": "j", "namespace": "lab", "resourceVersion": "7", "labels": labels}, "spec": spec})
}

fn template() -> Value {
    json!({"spec": {"containers": [], "schedulingGates": [{"name": "example.com/own"}]}})
}

#[test]
fn only_the_selected_jobs_that_wait_are_claimed() {
    let waiting = job(json!({"suspend": true, "template": template()}));
    for (selection, is_claimed) in [("*", true), ("lab", true), ("*/team", true), ("lab/other", false), ("else", false)]
    {
        assert_eq!(patch(Some(selection), Kind::Job, &waiting).is_some(), is_claimed, "{selection}");
    }
    assert_eq!(patch(None, Kind::Job, &waiting), None);

    let changed = |change: &dyn Fn(&mut Value)| {
        let mut job = waiting.clone();
        change(&mut job);
        patch(Some("*"), Kind::Job, &job)
    };
    let parent = |version: &str, kind: &str| json!([{"apiVersion": version, "kind": kind, "name": "p"}]);
    assert_eq!(changed(&|job| job["metadata"]["ownerReferences"] = parent("jobset.x-k8s.io/v1alpha2", "JobSet")), None);
    assert!(changed(&|job| job["metadata"]["ownerReferences"] = parent("batch/v1", "CronJob")).is_some());
    assert_eq!(
        changed(&|job| job["spec"]["template"]["metadata"]["labels"]["closeranks.dev/claimed"] = "v1".into()),
        None
    );
    assert_has(&changed(&|job| job["spec"]["suspend"] = false.into()).unwrap().unwrap_err(), "not suspended");
    let elsewhere = changed(&|job| job["spec"]["template"]["spec"]["schedulerName"] = "volcano".into());
    assert_has(&elsewhere.unwrap().unwrap_err(), "`volcano`");
}

#[test]
fn one_patch_gates_every_template_and_resumes_the_version_that_was_read() {
    let roles = json!({"Master": {"template": template()}, "Worker": {"template": template()}});
    let job = job(json!({"runPolicy": {"suspend": true}, "pytorchReplicaSpecs": roles}));
    let patch = patch(Some("*"), Kind::find("kubeflow.org/v1", "PyTorchJob").unwrap(), &job).unwrap().unwrap();
    let set = |path: &str| patch.as_array().unwrap().iter().find(|step| step["path"] == path).unwrap()["value"].clone();
    assert_eq!([set("/metadata/resourceVersion"), set("/spec/runPolicy/suspend")], [json!("7"), json!(false)]);
    for role in ["Master", "Worker"] {
        let gates = set(&format!("/spec/pytorchReplicaSpecs/{role}/template/spec/schedulingGates"));
        assert_eq!(gates, json!([{"name": "example.com/own"}, {"name": "closeranks.dev/claimed"}]));
    }
}
