//! `aws ec2 describe-instance-topology`, one page or several in a row.

use std::collections::BTreeMap;

use closeranks_documents::Error;
use closeranks_engine::MAX_LEVELS;
use serde::Deserialize;

use super::{Input, Names, Source};
use crate::clipped;
use crate::model::{Fabric, Level, Node};

/// With `--query Instances`, each document is an instance.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Page {
    instances: Vec<Page>,
    next_token: Option<String>,
    instance_id: Option<String>,
    /// From the top down.
    network_nodes: Vec<String>,
}

pub(super) fn read(input: &Input) -> Result<Source, Error> {
    let (mut paths, mut has_more, mut names) = (BTreeMap::new(), false, Names::default());
    input.documents(&mut |document| {
        let mut page: Page = document.parse(&mut Vec::new())?;
        has_more = page.next_token.as_ref().is_some_and(|token| !token.is_empty());
        let listed = std::mem::take(&mut page.instances).into_iter().zip(document.items_at(&["Instances"]));
        for (instance, location) in listed.chain(page.instance_id.is_some().then(|| (page, document.location()))) {
            let path = Vec::from_iter(instance.network_nodes.iter().map(|name| Some(names.of(name))));
            let problem = match instance.instance_id {
                None => "this instance has no InstanceId".into(),
                Some(id) if !(1..=MAX_LEVELS).contains(&path.len()) => {
                    format!("`{}` must have 1 to {MAX_LEVELS} NetworkNodes", clipped(&id))
                }
                Some(id) if *paths.entry(id.clone()).or_insert(path.clone()) != path => {
                    format!("`{}` is listed twice, in two places", clipped(&id))
                }
                Some(_) => continue,
            };
            return Err(Error::at(location, problem));
        }
        Ok(())
    })?;
    let mut source = Source::default();
    let depth = paths.values().map(Vec::len).max().unwrap_or(0);
    if has_more {
        source
            .notes
            .push("it ends with a NextToken, so there are more instances than these; append the other pages".into());
    }
    if paths.values().any(|path| path.len() < depth) {
        source.notes.push("instances differ in their number of network nodes; the last of a shorter list also stands for the layers below".into());
    }
    let node = |(id, mut path): (String, Vec<_>)| {
        path.resize(depth, path.last().cloned().flatten());
        Node::new(id.into(), path)
    };
    let fabric = Fabric::new((0..depth).rev().map(Level::of_switches).collect(), paths.into_iter().map(node).collect());
    Ok(Source { fabric: Some(fabric), ..source })
}
