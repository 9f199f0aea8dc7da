//! The labels in `kubectl describe node` and in `kubectl get nodes --show-labels`.

use closeranks_documents::Error;
use closeranks_engine::is_accelerator;

use super::kubernetes::Cluster;
use super::{Input, Source};
use crate::clipped;
use crate::model::Node;

pub(super) fn read(input: &Input) -> Result<Source, Error> {
    let mut cluster = Cluster::default();
    match input.lines().find(|(_, line)| line.starts_with("Name:") || line.starts_with("NAME")) {
        Some((number, header)) if header.starts_with("NAME") => listed(input, number, header, &mut cluster)?,
        _ => described(input, &mut cluster)?,
    }
    cluster.finish(None).map_err(|why| input.error(0, why))
}

fn listed(input: &Input, start: u32, header: &str, cluster: &mut Cluster) -> Result<(), Error> {
    if !header.ends_with("LABELS") {
        return Err(
            input.error(start, "this table has no labels; add --show-labels, or use `kubectl get nodes -o json`")
        );
    }
    for (number, line) in input.lines().filter(|(number, _)| *number > start) {
        let words = Vec::from_iter(line.split_whitespace());
        let labels =
            words[words.len() - 1].split(',').filter(|label| *label != "<none>").map(|label| label.split_once('='));
        match labels.collect::<Option<Vec<_>>>().filter(|_| words.len() >= header.split_whitespace().count()) {
            Some(labels) => cluster.add_labelled(Node::new(words[0].into(), Vec::new()), labels.into_iter()),
            None => {
                return Err(input
                    .error(number, format!("`{}` is not a whole row; it may be wrapped or cut short", clipped(line))));
            }
        }
    }
    Ok(())
}

fn described(input: &Input, cluster: &mut Cluster) -> Result<(), Error> {
    let (mut open, mut labels) = (None, None::<Vec<(&str, &str)>>);
    let mut last = None::<(Node, Vec<(&str, &str)>)>;
    let mut is_allocatable = false;
    for (number, line) in input.lines() {
        let (key, value) = line.split_once(':').map_or(("", line), |(key, value)| (key, value.trim()));
        is_allocatable &= !value.is_empty();
        match key {
            "Allocatable" => {
                is_allocatable = true;
                last.iter_mut().for_each(|(node, _)| node.without_gpus = true);
            }
            _ if is_allocatable && is_accelerator(key) && value != "0" => {
                last.iter_mut().for_each(|(node, _)| node.without_gpus = false);
            }
            "Name" if open.is_none() => open = Some((number, value)),
            "Labels" if open.is_some() => labels = Some(Vec::from_iter(value.split_once('='))),
            "Annotations" if labels.is_some() => {
                let node = open.take().map(|(_, name)| Node::new(name.into(), Vec::new())).zip(labels.take());
                std::mem::replace(&mut last, node)
                    .into_iter()
                    .for_each(|(node, labels)| cluster.add_labelled(node, labels.into_iter()));
            }
            "ProviderID" => last.iter_mut().for_each(|(node, _)| {
                node.alias = value.rsplit('/').next().filter(|id| !id.is_empty()).map(Into::into)
            }),
            _ => labels.iter_mut().for_each(|labels| labels.extend(line.split_once('='))),
        }
    }
    last.into_iter().for_each(|(node, labels)| cluster.add_labelled(node, labels.into_iter()));
    open.map_or(Ok(()), |(line, name)| {
        Err(input.error(line, format!("the labels of `{}` do not end, so the file is cut short", clipped(name))))
    })
}
