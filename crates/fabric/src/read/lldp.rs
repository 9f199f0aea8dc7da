//! `lldpctl`, as text or with `-f json` or `-f json0`.

use closeranks_documents::Error;
use serde_json::Value;

use super::{Input, Source};
use crate::{Host, Neighbour, clipped};

pub(super) fn text(input: &Input) -> Result<Source, Error> {
    let (mut neighbours, mut open) = (Vec::new(), None::<(u32, Neighbour)>);
    for (number, line) in input.lines() {
        let (key, value) = line.split_once(':').map_or((line, ""), |(key, value)| (key, value.trim()));
        // An id begins with its type, such as `mac` or `ifname`.
        let id = || value.split_once(' ').map_or(value, |(_, id)| id.trim());
        match (key, &mut open) {
            ("Interface", None) => {
                let interface = value.split(',').next().unwrap_or_default().into();
                open = Some((number, Neighbour { interface, ..Neighbour::default() }));
            }
            ("Interface", Some(_)) => break,
            ("ChassisID", Some((_, own))) if own.switch.is_empty() => own.switch = id().into(),
            ("SysName", Some((_, own))) if !value.is_empty() => own.switch = value.into(),
            ("PortID", Some((_, own))) => own.port = Some(id().into()),
            (_, Some((_, own))) if line.starts_with("-----") && !own.switch.is_empty() => {
                neighbours.extend(open.take().map(|it| it.1))
            }
            _ => {}
        }
    }
    match open {
        Some((line, own)) => Err(input.error(
            line,
            format!(
                "the neighbour on {} has no chassis or no closing rule, so the file is cut short",
                clipped(&own.interface)
            ),
        )),
        None => Ok(source(neighbours)),
    }
}

pub(super) fn json(input: &Input) -> Result<Source, Error> {
    let mut neighbours = Vec::new();
    input.documents(&mut |document| {
        let all: Value = document.parse(&mut Vec::new())?;
        let fail = |what: &str| Error::at(document.locate(&["lldp"]), format!("this is not lldpctl's JSON: {what}"));
        if all["lldp"].is_null() {
            return Err(fail("it has no `lldp`"));
        }
        for (interface, entry) in items(&all["lldp"]).flat_map(|lldp| named(&lldp["interface"])) {
            let chassis = named(&entry["chassis"]).next();
            let switch = chassis.and_then(|(name, chassis)| name.or_else(|| word(&chassis["id"])));
            let (Some(interface), Some(switch)) = (interface, switch) else {
                return Err(fail("an interface lacks its name or its chassis"));
            };
            let port = items(&entry["port"]).next().and_then(|port| word(&port["id"])).map(String::from);
            neighbours.push(Neighbour { interface: interface.into(), switch: switch.into(), port, gb_s: None });
        }
        Ok(())
    })?;
    Ok(source(neighbours))
}

fn source(neighbours: Vec<Neighbour>) -> Source {
    let notes = Vec::from_iter(neighbours.is_empty().then(|| "it lists no neighbour".to_owned()));
    Source { notes, ..Source::of_host(Host { neighbours, ..Host::default() }) }
}

/// lldpctl writes a list only where there are several.
fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter(|item| !item.is_null())
}

/// `json` makes a thing's name its key, and `json0` a field. A chassis may have none.
fn named(value: &Value) -> impl Iterator<Item = (Option<&str>, &Value)> {
    items(value).flat_map(|item| match item.as_object() {
        Some(fields) if !["id", "via", "chassis"].iter().any(|key| fields.contains_key(*key)) => {
            fields.iter().map(|(name, inner)| (Some(name.as_str()), inner)).collect()
        }
        _ => vec![(word(&item["name"]), item)],
    })
}

fn word(value: &Value) -> Option<&str> {
    let first = items(value).next()?;
    first.as_str().or(first["value"].as_str())
}
