//! Kinds that a site describes, by pointers into their objects.

mod description;

use closeranks_engine::{Reason, Survival};
use serde_json::Value;

use self::description::{Description, Pointer, RoleAt};
pub use self::description::{SiteKind, SiteKinds};
use super::kept::Json;
use super::stamp::label;
use super::untyped::scalar;
use super::{Role, Workload, has_ended};
use crate::api::{Condition, Meta, PodTemplate};
use crate::reader::{Reader, Source};
use crate::redact::Copying;
use crate::rules::{clipped, malformed};

pub(super) fn workload(kind: SiteKind, object: &Value, meta: &Meta, reader: &mut Reader) -> Option<Workload> {
    read(kind.description(), object, meta, reader).unwrap_or_else(|reason| Some(Workload::refused(meta, reason)))
}

fn read(kind: &Description, object: &Value, meta: &Meta, reader: &mut Reader) -> Result<Option<Workload>, Reason> {
    let (mut roles, mut has_templates) = (Vec::new(), false);
    for at in &kind.roles {
        for (name, item) in items(at, object)? {
            // A role that may be left out has no template then.
            let Some(template) = get(item, &at.template) else { continue };
            let unreadable = |why| malformed("", format!("Its template at {} cannot be read: {why}", at.template.0));
            let mut pod: PodTemplate = Json(template).parse().map_err(unreadable)?;
            if pod.spec.containers.is_empty() {
                return Err(unreadable("it has no `spec.containers`".into()));
            }
            let labels = [(&kind.pods.name_label, meta.name.as_str()), (&kind.pods.role_label, name)];
            labels.iter().for_each(|(key, value)| key.iter().for_each(|key| label(&mut pod, &[(key, value)])));
            let role = Role::new(name, number(item, &at.replicas)?.unwrap_or(1), &pod, reader);
            roles.extend(role.map(|role| Role { start: at.start, first_index: kind.pods.first_index, ..role }));
            has_templates = true;
        }
    }
    if !has_templates {
        return Err(malformed("", "It has no pod template where the description of its kind points".into()));
    } else if roles.is_empty() {
        return Ok(None);
    }

    let ended = match &kind.finished {
        Some(end) => get(object, &end.at).is_some_and(|state| end.values.iter().any(|value| state == value)),
        None => Json(&object["status"]["conditions"]).parse::<Vec<Condition>>().is_ok_and(|all| has_ended(&all)),
    };
    let suspended = kind.suspend.as_ref().and_then(|pointer| get(object, pointer)).is_some_and(|flag| flag == true);
    let mut workload = Workload::new(meta, suspended, ended, roles);
    let own_minimum = number(object, &kind.minimum)?.map(|least| (least.max(1) as usize, "its minimum"));
    workload.rules.minimum = workload.rules.minimum.or(own_minimum);
    workload.refuse_repeated_roles("roles");
    workload.set_helpers_aside();
    let survives = if kind.suspend.is_some() { Survival::Whole } else { Survival::Nothing };
    Ok(Some(workload.surviving(survives, meta, None, "")))
}

/// Copies all that [`read`] looks at.
pub(super) fn keep_read(kind: SiteKind, mut object: Copying) {
    let kind = kind.description();
    let keep_role = |mut item: Copying, role: &RoleAt| {
        item.outline();
        item.by_ref().at(&role.template.0).into_iter().for_each(Copying::keep::<PodTemplate>);
        for pointer in role.replicas.iter().chain(&role.name_at) {
            item.by_ref().at(&pointer.0).into_iter().for_each(scalar);
        }
        item.at("/name").into_iter().for_each(scalar);
    };
    for role in &kind.roles {
        let Some(each) = &role.each else {
            keep_role(object.by_ref(), role);
            continue;
        };
        let Some(mut all) = object.by_ref().at(&each.0) else { continue };
        all.outline();
        for step in all.steps() {
            all.by_ref().inner(&step).into_iter().for_each(|item| keep_role(item, role));
        }
    }
    for pointer in kind.minimum.iter().chain(&kind.suspend).chain(kind.finished.as_ref().map(|end| &end.at)) {
        object.by_ref().at(&pointer.0).into_iter().for_each(scalar);
    }
    object.at("/status/conditions").into_iter().for_each(Copying::keep::<Vec<Condition>>);
}

/// Each role's name, and where its pointers start.
fn items<'a>(role: &'a RoleAt, object: &'a Value) -> Result<Vec<(&'a str, &'a Value)>, Reason> {
    let Some(each) = &role.each else { return Ok(vec![(role.name.as_deref().unwrap_or_default(), object)]) };
    let keyed: Vec<_> = match get(object, each) {
        None => Vec::new(),
        Some(Value::Array(items)) => items.iter().map(|item| (item["name"].as_str(), item)).collect(),
        Some(Value::Object(entries)) => entries.iter().map(|(key, item)| (Some(key.as_str()), item)).collect(),
        Some(_) => return Err(malformed("", format!("What it has at {} is not a list or a mapping", each.0))),
    };
    let named = |(key, item): (Option<&'a str>, &'a Value)| {
        let name = role.name_at.as_ref().map_or(key, |pointer| get(item, pointer)?.as_str());
        Ok((name.ok_or_else(|| malformed("", format!("One of its roles at {} has no name", each.0)))?, item))
    };
    keyed.into_iter().map(named).collect()
}

fn get<'a>(object: &'a Value, pointer: &Pointer) -> Option<&'a Value> {
    object.pointer(&pointer.0).filter(|value| !value.is_null())
}

fn number(object: &Value, pointer: &Option<Pointer>) -> Result<Option<u32>, Reason> {
    let Some((pointer, value)) = pointer.as_ref().and_then(|it| Some((it, get(object, it)?))) else { return Ok(None) };
    let number = value.as_u64().and_then(|number| u32::try_from(number).ok());
    let problem = || format!("It has {} at {}, where a number of pods belongs", clipped(&value.to_string()), pointer.0);
    number.map(Some).ok_or_else(|| malformed("", problem()))
}
