//! Slurm's nodes and topology as the engine's.

use closeranks_engine::{
    Closure, Effect, GPU_PRODUCT_LABELS, HOST_LABEL, Level, Link, Name, Node, POD_SLOTS, Taint, Topology,
};

use super::FEATURES;
use crate::ask::SLOTS;
use crate::{Error, Options, Site, read};

pub(super) fn taint(key: String) -> Taint {
    Taint { key: key.into(), value: Name::default(), effect: Effect::NoSchedule }
}

fn label(level: &str) -> Name {
    format!("slurm/{level}").into()
}

pub(super) fn topology(site: &Site, options: &Options) -> Result<Topology, Error> {
    let fabric = &site.fabric;
    let named = [("--nvlink", options.nvlink.as_ref()), ("--spares", options.spares.as_ref().map(|it| &it.level))];
    if let Some((flag, Some(level))) = named.iter().find(|(_, it)| it.is_some_and(|it| fabric.depth_of(it).is_none())) {
        let known = Vec::from_iter(fabric.levels.iter().map(|level| &*level.name)).join(", ");
        return Err(Error::Setting(format!("{flag} names the level `{level}`, and the topology has: {known}")));
    }
    let has_several_roots = site.is_binding && fabric.domain_counts().first() > Some(&1);
    let levels = fabric.levels.iter().enumerate().map(|(depth, level)| Level {
        required: depth == 0 && has_several_roots,
        link: if level.is_nvlink || options.nvlink.as_ref() == Some(&level.name) {
            Link::Nvlink
        } else {
            Link::Network
        },
        ..Level::new(level.name.clone(), label(&level.name))
    });
    Topology::new(levels.collect()).map_err(|why| Error::Setting(format!("the topology cannot be used: {why}")))
}

pub(super) fn describe(
    node: &read::Node,
    site: &Site,
    options: &Options,
    path: &[Option<Name>],
    barred: Option<String>,
) -> Node {
    let place = site.fabric.levels.iter().zip(path).filter_map(|(level, it)| Some((label(&level.name), it.clone()?)));
    let model = options.gpu.clone().or(node.gpu_type().map(Name::from)).map(|it| (GPU_PRODUCT_LABELS[0].into(), it));
    let own = [(HOST_LABEL.into(), node.name.clone()), (FEATURES.into(), node.features.join(",").into())];
    let mut allocatable = node.has.clone();
    allocatable.set(&POD_SLOTS.into(), SLOTS);
    Node {
        name: node.name.clone(),
        labels: place.chain(model).chain(own).collect(),
        taints: barred.map(taint).into_iter().collect(),
        allocatable,
        closed: node.closure().or((!site.is_up).then_some(Closure::NotReady)),
    }
}
