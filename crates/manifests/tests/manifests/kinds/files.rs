use super::{IN_A_RACK, RACK, owner, small, whole};
use crate::support::{assert_has, load, object, plan, racks};

fn jobs(name: &str, replicas: usize, pods: usize, metadata: &str) -> String {
    let job = format!(
        "{{metadata: {{{metadata}}}, spec: {{parallelism: {pods}, completions: {pods}, template: {}}}}}",
        whole("")
    );
    format!("{{name: {name}, replicas: {replicas}, template: {job}}}")
}

#[test]
fn a_cron_job_is_planned_as_one_run_with_the_rules_of_both_levels() {
    let cron = |own: &str, of_job: &str| {
        let job = format!("{{metadata: {{{of_job}}}, spec: {{parallelism: 3, template: {}}}}}", whole(""));
        owner("batch/v1", "CronJob", own, &format!("schedule: '@daily', jobTemplate: {job}"))
    };
    for cron in [cron(IN_A_RACK, ""), cron("", IN_A_RACK)] {
        assert_eq!(plan(&racks(&[2, 3]), std::slice::from_ref(&cron)).racks("j"), "bbb");
        assert_eq!(plan(&racks(&[2, 2]), &[cron]).racks("j"), "---");
    }

    let owned = "ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: j}]";
    let run = object("batch/v1", "Job", "j-1", owned, &format!("spec: {{parallelism: 3, template: {}}}", whole("")));
    for objects in [[cron(IN_A_RACK, ""), run.clone()], [run, cron(IN_A_RACK, "")]] {
        let planned = plan(&racks(&[2, 2]), &objects);
        assert_eq!((planned.racks("j-1").as_str(), planned.find("j")), ("---", None));
    }
}

#[test]
fn each_exclusive_job_gets_a_domain_of_its_own() {
    let exclusive = format!("annotations: {{alpha.jobset.sigs.k8s.io/exclusive-topology: {RACK}}}");
    let set = |own: &str, of_job: &str| {
        let jobs = jobs("w", 2, 2, of_job);
        [owner("jobset.x-k8s.io/v1alpha2", "JobSet", own, &format!("replicatedJobs: [{jobs}]"))]
    };
    for set in [set(&exclusive, ""), set("", &exclusive)] {
        let placed = plan(&racks(&[4, 1, 2]), &set).racks("j");
        assert!(["aacc", "ccaa"].contains(&placed.as_str()), "{placed}");
        assert_eq!(plan(&racks(&[4, 1]), &set).racks("j"), "----");
    }
}

#[test]
fn an_mpi_launcher_is_in_a_segment_only_if_it_works() {
    let mpi = |more: &str, workers: usize| {
        let specs = format!("Launcher: {{template: {0}}}, Worker: {{replicas: {workers}, template: {0}}}", whole(""));
        let rule = format!("annotations: {{closeranks.dev/segments: 2@{RACK}}}");
        [owner("kubeflow.org/v2beta1", "MPIJob", &rule, &format!("{more} mpiReplicaSpecs: {{{specs}}}"))]
    };
    let apart = plan(&racks(&[1, 2]), &mpi("launcherCreationPolicy: WaitForWorkersReady,", 2));
    assert_eq!(apart.seats("j"), "MPIJob: Launcher 0, Worker 0, Worker 1");
    assert_eq!(apart.racks("j"), "abb");
    assert_eq!(plan(&racks(&[1, 2]), &mpi("runLauncherAsWorker: true,", 2)).racks("j"), "bba");
}

#[test]
fn the_other_kubeflow_jobs_put_their_chief_before_their_workers() {
    let specs = ["Worker", "Chief", "PS"].map(|role| format!("{role}: {{template: {}}}", small())).join(", ");
    let job = owner("kubeflow.org/v1", "TFJob", "", &format!("tfReplicaSpecs: {{{specs}}}"));
    assert_eq!(plan(&racks(&[1]), &[job]).seats("j"), "TFJob: PS 0, Chief 0, Worker 0");
    let job =
        owner("kubeflow.org/v1", "JAXJob", "", &format!("jaxReplicaSpecs: {{Wroker: {{template: {}}}}}", small()));
    assert_has(&plan(&racks(&[1]), &[job]).why("j"), "did you mean `Worker`?");
}

fn runtime(kind: &str, policy: &str, jobs: &[(&str, &str)]) -> String {
    let jobs = jobs.iter().map(|(name, step)| {
        let labels = format!("labels: {{trainer.kubeflow.org/trainjob-ancestor-step: {step}}}");
        let pod = "{spec: {containers: [{name: node}]}}";
        format!("{{name: {name}, template: {{metadata: {{{labels}}}, spec: {{template: {pod}}}}}}}")
    });
    let spec = format!(
        "mlPolicy: {{{policy}}}, template: {{spec: {{replicatedJobs: [{}]}}}}",
        Vec::from_iter(jobs).join(", ")
    );
    object("trainer.kubeflow.org/v1alpha1", kind, "r", "", &format!("spec: {{{spec}}}"))
}

#[test]
fn a_train_job_is_its_runtime_at_its_own_size() {
    let train = |more: &str| {
        let trainer = "trainer: {numNodes: 3, resourcesPerNode: {limits: {nvidia.com/gpu: 8}}}";
        owner("trainer.kubeflow.org/v1alpha1", "TrainJob", IN_A_RACK, &format!("{trainer}, {more}"))
    };
    let (job, torch) =
        (train("runtimeRef: {name: r}"), runtime("ClusterTrainingRuntime", "numNodes: 1", &[("node", "trainer")]));
    for objects in [[job.clone(), torch.clone()], [torch.clone(), job.clone()]] {
        let planned = plan(&racks(&[2, 3]), &objects);
        assert_eq!(
            (planned.seats("j").as_str(), planned.racks("j").as_str()),
            ("TrainJob: node 0, node 1, node 2", "bbb")
        );
    }
    assert_has(&plan(&racks(&[3]), &[job]).why("j"), "awaiting: It waits for ClusterTrainingRuntime `r`");

    let pod = format!("{{spec: {{nodeSelector: {{{RACK}: b}}}}}}");
    let patch = format!("{{spec: {{replicatedJobs: [{{name: node, template: {{spec: {{template: {pod}}}}}}}]}}}}");
    let patched =
        train(&format!("runtimeRef: {{name: r}}, runtimePatches: [{{trainingRuntimeSpec: {{template: {patch}}}}}]"));
    assert_eq!(plan(&racks(&[3, 4]), &[patched, torch]).racks("j"), "bbb");

    let mpi =
        runtime("TrainingRuntime", "mpi: {runLauncherAsNode: true}", &[("launcher", "trainer"), ("node", "none")]);
    let planned = plan(&racks(&[2, 3]), &[train("runtimeRef: {name: r, kind: TrainingRuntime}"), mpi]);
    assert_eq!(
        (planned.seats("j").as_str(), planned.racks("j").as_str()),
        ("TrainJob: launcher 0, node 0, node 1", "bbb")
    );
}

#[test]
fn a_ray_cluster_starts_with_its_least_replicas_and_each_of_those_whole() {
    let cluster = |group: &str| {
        let (head, worker) = (small(), whole(""));
        format!(
            "headGroupSpec: {{template: {head}}}, workerGroupSpecs: [{{groupName: g, {group}, template: {worker}}}]"
        )
    };
    let placed = |nodes: usize, group: &str| {
        let planned = plan(&racks(&[nodes]), &[owner("ray.io/v1", "RayCluster", "", &cluster(group))]);
        planned.gang("j").bound().count()
    };
    assert_eq!(placed(3, "replicas: 4"), 0);
    assert_eq!(placed(3, "replicas: 4, minReplicas: 2"), 1 + 3);
    assert_eq!(placed(3, "replicas: 9, maxReplicas: 2"), 1 + 2);
    assert_eq!(placed(5, "replicas: 3, minReplicas: 1, numOfHosts: 2"), 1 + 4);

    for (kind, field) in [("RayJob", "rayClusterSpec"), ("RayService", "rayClusterConfig")] {
        let parent = owner("ray.io/v1", kind, IN_A_RACK, &format!("{field}: {{{}}}", cluster("replicas: 2")));
        let planned = plan(&racks(&[1, 2]), &[parent]);
        assert_eq!((planned.seats("j"), planned.racks("j")), (format!("{kind}: head 0, g 0, g 1"), "bbb".into()));
    }
}

#[test]
fn a_mistake_inside_a_parent_has_its_position() {
    let cron = owner("batch/v1", "CronJob", "", "jobTemplate: {spec: {parallelism: many, template: {}}}");
    let error = load(&[cron]).err().expect("it is refused");
    assert_has(&error, "in:1:");
    assert_has(&error, "parallelism: expected a whole number");
}
