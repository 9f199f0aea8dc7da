//! YuniKorn's task groups. An application's first pod describes them all, so room is kept for pods that it will make.

use closeranks_engine::{Millis, Reason};
use serde::Deserialize;
use serde_json::Value;

use super::joins::tag;
use super::spec::repeated;
use super::{Branch, Family, Filling, Join, Least, Sorting, Spec, bounded};
use crate::api::{self, Meta, PodSpec, PodStatus, Quantities, Strings};
use crate::reader::Reader;
use crate::redact::Copying;
use crate::rules::{Stated, clipped, malformed};
use crate::template::Template;

pub(crate) const TASK_GROUPS: &str = "yunikorn.apache.org/task-groups";
const TASK_GROUP: &str = "yunikorn.apache.org/task-group-name";
const PARAMETERS: &str = "yunikorn.apache.org/schedulingPolicyParameters";
const APPLICATION: [&str; 3] = ["yunikorn.apache.org/app-id", "applicationId", "spark-app-selector"];
/// At the end of an application's id, it makes each pod an application of its own.
const UNIQUE: &str = "-uniqueautogen";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TaskGroup {
    name: String,
    min_member: u32,
    min_resource: Quantities,
    node_selector: Option<Strings>,
    tolerations: Option<Vec<api::Toleration>>,
    affinity: Option<api::Affinity>,
    topology_spread_constraints: Option<Vec<api::SpreadConstraint>>,
    labels: Option<Strings>,
}

pub(super) fn join(meta: &Meta) -> Option<Join> {
    let leaf = tag(meta, TASK_GROUP);
    leaf.or_else(|| tag(meta, TASK_GROUPS))?;
    let application = match APPLICATION.into_iter().find_map(|key| tag(meta, key)) {
        Some(id) => match id.strip_suffix(UNIQUE) {
            Some(stem) => format!("{stem}-{}", meta.name),
            None => id.to_owned(),
        },
        None => "yunikorn-autogen".into(),
    };
    Some(Join { leaf: leaf.map(bounded), ..Join::new(Family::YuniKorn, &application) })
}

pub(super) fn task_groups(meta: &Meta, reader: &mut Reader) -> Option<Spec> {
    Some(match branches(tag(meta, TASK_GROUPS)?, reader) {
        Ok(branches) if branches.is_empty() => return None,
        Ok(mut branches) => {
            // For a pod that describes the groups and is in none.
            branches.push(Branch::default());
            let root = Branch::whole(Least::All, Stated::default(), branches);
            Spec { root, patience: Some(patience(meta)), sorting: Sorting::ByName(TASK_GROUP), ..Spec::default() }
        }
        Err(mistake) => Spec::default().refused(mistake),
    })
}

/// What is read of the annotation. A group may carry any annotations for its pods.
pub(crate) fn redacted_task_groups(json: &str) -> String {
    if json.trim().is_empty() {
        return String::new();
    }
    let mut kept = Value::Null;
    Copying { from: &serde_json::from_str(json).unwrap_or_default(), to: &mut kept }.keep::<Vec<TaskGroup>>();
    kept.to_string()
}

fn patience(meta: &Meta) -> Millis {
    let mut parameters = tag(meta, PARAMETERS).unwrap_or_default().split_whitespace();
    let stated = parameters.find_map(|one| one.strip_prefix("placeholderTimeoutInSeconds=")?.parse::<u32>().ok());
    Millis::from(stated.filter(|&seconds| seconds > 0).unwrap_or(900)) * 1000
}

fn branches(json: &str, reader: &mut Reader) -> Result<Vec<Branch>, Reason> {
    let wrong = |why: String| malformed(TASK_GROUPS, format!("The annotation {TASK_GROUPS} is wrong: {why}"));
    let groups: Vec<TaskGroup> = serde_json::from_str(json).map_err(|error| wrong(clipped(&error.to_string())))?;
    if let Some(name) = repeated(groups.iter().map(|group| &*group.name)) {
        return Err(wrong(format!("two groups are called `{}`", clipped(name))));
    }
    let branch = |group: TaskGroup| {
        if group.name.is_empty() || group.min_member == 0 {
            return Err(wrong("each group needs a name, and a minMember above 0".into()));
        }
        let resources = api::Requirements { requests: group.min_resource, ..Default::default() };
        let pod = PodSpec {
            containers: vec![api::Container { resources, ..Default::default() }],
            node_selector: group.node_selector.unwrap_or_default(),
            tolerations: group.tolerations.unwrap_or_default(),
            affinity: group.affinity.unwrap_or_default(),
            topology_spread_constraints: group.topology_spread_constraints.unwrap_or_default(),
            ..PodSpec::default()
        };
        let meta = Meta { labels: group.labels.unwrap_or_default(), ..Meta::default() };
        let filling = Filling::StandIn(Box::new(Template::new(&meta, &pod, &PodStatus::default(), reader)));
        let least = Least::Pods(group.min_member as usize);
        Ok(Branch { filling, ..Branch::new("task group", &group.name, least, Stated::default()) })
    };
    groups.into_iter().map(branch).collect()
}
