//! The levels that a cluster is audited by.

use std::path::PathBuf;

use closeranks_engine::text::counted;
use closeranks_engine::{Level, Link, Name, Topology, World};
use closeranks_fabric::labels::LabelCounts;
use closeranks_fabric::{Fabric, Finder, Survey, read};
use closeranks_manifests::Index;

use crate::Error;

/// No object's name and no label's key has spaces, so this clashes with neither.
const IMPORTED: &str = "of --fabric";

/// A copy of a cluster's nodes and load, with the topology to judge it by.
pub struct View {
    pub world: World,
    pub topology: Name,
    pub notes: Vec<String>,
}

/// The Topology that is `wanted`; or else the default, the only one of any dialect, or the levels of well-known labels.
pub fn declared(index: &mut Index, wanted: Option<&str>) -> Result<View, Error> {
    let (default, all) = (index.default_topology(), index.declared_topologies());
    let listed = Vec::from_iter(all.iter().map(|it| &*it.0)).join(", ");
    let called = |word: &str| match all.iter().find(|it| *it.0 == *word) {
        Some(exact) => vec![exact],
        None => Vec::from_iter(all.iter().filter(|it| it.0.rsplit('/').next() == Some(word))),
    };
    let invalid = || Error::Usage("the default Topology is invalid; `closeranks lint` says why".into());
    let mut notes = Vec::new();
    let chosen = match wanted.map(|word| (word, called(word))) {
        Some((_, found)) if found.len() == 1 => Some(found[0]),
        Some((word, found)) => {
            let how_many = if found.is_empty() { "no" } else { "more than one" };
            return Err(Error::Usage(format!("--topology: {how_many} Topology of [{listed}] is called `{word}`")));
        }
        None => {
            let default = default.as_ref().ok_or_else(invalid)?;
            let only = || all.first().filter(|_| all.len() == 1);
            all.iter().find(|it| it.0 == *default).or_else(only).or_else(|| called("default").first().copied())
        }
    };
    let (name, topology) = match chosen {
        Some((name, Err(why))) => return Err(Error::Usage(format!("the Topology `{name}` is invalid: {why}"))),
        // Only closeranks' own can say which links are NVLink.
        Some((name, Ok(topology))) if name.contains('/') => {
            (name.clone(), with_nvlink(topology.levels().to_vec(), index.world())?)
        }
        Some((name, Ok(topology))) => (name.clone(), topology.clone()),
        None => {
            notes.extend(
                (!all.is_empty())
                    .then(|| format!("none of the Topologies [{listed}] is the default; choose one with --topology")),
            );
            let name = default.ok_or_else(invalid)?;
            (name.clone(), index.world().topology(&name).ok_or_else(invalid)?.clone())
        }
    };
    Ok(View { world: index.world().seen_by(name.clone(), topology, &|_| Vec::new()), topology: name, notes })
}

/// The levels of the fabric in `files`. `wanted` chooses among the topologies of one file.
pub fn imported(world: &World, files: &[PathBuf], wanted: Option<&str>) -> Result<View, Error> {
    let (options, mut sources) = (read::Options { topology: wanted.map(Into::into) }, Vec::new());
    for path in files {
        for file in closeranks_documents::visible_files(path)? {
            sources.push(read::path(&file, &options)?);
        }
    }
    let Survey { fabric, mut notes, .. } = Survey::of(&mut sources, &[]).map_err(Error::Usage)?;
    let Some(Fabric { levels, nodes, .. }) = fabric.filter(|fabric| !fabric.levels.is_empty()) else {
        return Err(Error::Usage("--fabric: it tells of no switch or rack of a named host".into()));
    };
    let finder = Finder::of(&nodes);
    let with_gpus = Vec::from_iter(world.nodes().filter(|view| view.node.allocatable.accelerators() > 0));
    let missing =
        Vec::from_iter(with_gpus.iter().map(|view| &view.node.name).filter(|name| finder.find(name).is_none()));
    if let Some(first) = missing.iter().min() {
        if missing.len() == with_gpus.len() {
            return Err(Error::Usage(format!(
                "--fabric: it has none of the cluster's nodes with GPUs, such as `{first}`"
            )));
        }
        notes.push(format!("the fabric lacks {} with GPUs, such as {first}", counted(missing.len() as u64, "node")));
    }
    let levels = Vec::from_iter(levels.iter().map(|level| Level {
        link: if level.is_nvlink { Link::Nvlink } else { Link::Network },
        ..Level::new(level.name.clone(), format!("{IMPORTED}/{}", level.name))
    }));
    let labels = |node: &Name| {
        let path = finder.find(node).into_iter().flat_map(|at| &nodes[at].path);
        levels.iter().zip(path).filter_map(|(level, domain)| Some((level.label.clone(), domain.clone()?))).collect()
    };
    let world = world.seen_by(IMPORTED.into(), with_nvlink(levels.clone(), world)?, &labels);
    Ok(View { world, topology: IMPORTED.into(), notes })
}

/// Levels that know of no NVLink would hide the dearest split of all, so they get the domains that labels tell of.
fn with_nvlink(mut levels: Vec<Level>, world: &World) -> Result<Topology, Error> {
    let mut counts = LabelCounts::default();
    world.nodes().for_each(|view| counts.count(&view.node.labels, 1));
    let known = counts.topology().levels().iter().find(|level| level.link == Link::Nvlink).cloned();
    if let Some(known) = known.filter(|_| levels.iter().all(|level| level.link != Link::Nvlink)) {
        let name =
            if levels.iter().any(|level| level.name == known.name) { "clique".into() } else { known.name.clone() };
        match levels.iter_mut().find(|level| level.label == known.label) {
            Some(level) => level.link = Link::Nvlink,
            None => levels.push(Level { name, ..known }),
        }
    }
    Topology::new(levels).map_err(|why| Error::Usage(format!("the levels make no topology: {why}")))
}
