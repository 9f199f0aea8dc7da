//! What runs on a Kubernetes cluster, from dumps or from its API.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use closeranks_cost::nccl;
use closeranks_engine::text::counted;
use closeranks_engine::{Gang, Millis, Name};
use closeranks_fabric::{Format, read};
use closeranks_manifests::files::Loader;
use closeranks_manifests::{Index, Scope};

use super::Arguments;
use super::jobs::gpus;
use crate::Error;
use crate::commands::cluster::read_files;

/// The owners whose pods are known to work each by itself. A Job's are alone only in a work queue.
const OF_LONE_PODS: [&str; 3] = ["ReplicaSet", "DaemonSet", "Job"];

/// Every workload counts, whatever scheduler it names. `None` if only logs and benchmarks are asked about.
pub fn load(arguments: &Arguments, now: Millis) -> Result<Option<Index>, Error> {
    let (mut loader, files) = (Loader::default(), arguments.dumps());
    loader.index.set_time(now);
    let hinted = |why: String| Error::Usage(files.iter().find_map(|file| flag_for(file)).unwrap_or(why));
    if !files.is_empty() {
        read_files(&mut loader, &files, &Loader::read_path).map_err(|why| hinted(why.to_string()))?;
    } else if arguments.live
        || arguments.login.is_stated()
        || (arguments.nccl_log.is_empty() && arguments.nccl_tests.is_empty())
    {
        arguments.login.read(Scope::Files, None, &mut |object, _| loader.add_object(object))?.require_whole()?;
    } else if arguments.fabric.is_empty() && arguments.topology.is_none() {
        return Ok(None);
    } else {
        return Err(Error::Usage("--fabric and --topology need a cluster; add --live or -f".into()));
    }
    // This brings the world up to date, with the GPUs of ResourceSlices too.
    loader.index.default_topology();
    if loader.index.node_count() == 0 {
        return Err(hinted(
            "there is no Node to audit\nhint: dump all with `kubectl get nodes,pods,jobs -A -o json`".into(),
        ));
    }
    if loader.index.world().nodes().all(|view| view.node.allocatable.accelerators() == 0) {
        return Err(Error::Usage(
            "no node has GPUs\nhint: a file that only describes the network goes after --fabric".into(),
        ));
    }
    Ok(Some(loader.index))
}

/// Says which flag a file belongs to, if it is no dump but something else that is read.
fn flag_for(path: &Path) -> Option<String> {
    let (name, text) = closeranks_documents::read_whole(Some(path).filter(|path| path.is_file())?).ok()?;
    let (what, flag) = if nccl::read(&text).is_ok() {
        ("the output of nccl-tests", "--nccl-tests")
    } else if nccl::log::Log::default().read(&text).is_ok() {
        ("a log of NCCL's", "--nccl-log")
    } else {
        read::path(path, &read::Options::default())
            .ok()
            .filter(|it| !matches!(it.format, Format::Kubernetes | Format::KubectlText))?;
        ("a description of a fabric", "--fabric")
    };
    Some(format!("{name} is {what}, not a dump of a cluster\nhint: give it after {flag}"))
}

/// Notes on the GPU work that is not judged.
pub fn left_out(index: &Index, running: &[Gang]) -> Vec<String> {
    let owners: HashMap<_, _> =
        index.pods().map(|pod| ((&pod.key.namespace, &pod.key.name), pod.owner_kind.as_deref())).collect();
    let mut loose = BTreeMap::<Option<&str>, Vec<&Gang>>::new();
    for gang in running.iter().filter(|gang| &*gang.id.kind == "Pod" && gpus(gang) > 0) {
        loose.entry(owners.get(&(&gang.id.namespace, &gang.id.name)).copied().flatten()).or_default().push(gang);
    }
    let spans_nodes =
        |pods: &[&Gang]| BTreeSet::<&Name>::from_iter(pods.iter().flat_map(|it| it.bound()).map(|it| it.1)).len() > 1;
    loose.retain(|owner, pods| spans_nodes(pods) && !owner.is_some_and(|kind| OF_LONE_PODS.contains(&kind)));
    let mut notes = Vec::from_iter(loose.iter().map(|(owner, pods)| {
        let (whose, remedy) = match owner {
            None => ("no owner".into(), "the label closeranks.dev/gang joins such pods"),
            Some(kind @ "StatefulSet") => (format!("owner {kind}"), "the label closeranks.dev/gang joins such pods"),
            Some(kind) => (format!("owner {kind}"), "--kinds describes such a kind"),
        };
        let gpus = counted(pods.iter().map(|pod| gpus(pod)).fold(0, u64::saturating_add), "GPU");
        format!("{} pods with {gpus} are in no known job ({whose}), and count only as load; {remedy}", pods.len())
    }));
    let queues = index.world().gangs().filter(|gang| gang.has_bound() && gpus(gang) > 0 && index.is_work_queue(gang));
    let queues = BTreeSet::from_iter(queues.map(|gang| &gang.id));
    notes.extend(queues.first().map(|first| {
        let count = counted(queues.len() as u64, "work queue");
        format!(
            "left out: {count}, such as {}; a Job with more completions than pods is taken for independent tasks",
            first.name
        )
    }));
    notes.extend(
        index
            .pods()
            .next()
            .is_none()
            .then(|| "no pod runs in the input; a dump needs `kubectl get nodes,pods,jobs -A`".into()),
    );
    notes
}
