//! All that several sources say of one cluster.

use std::collections::BTreeMap;

use closeranks_engine::{MAX_LEVELS, Name};

use crate::model::{Fabric, Finder, Level, Node, RACK};
use crate::wiring::Wiring;
use crate::{Host, Source, clipped, some_of};

#[derive(Debug, Default)]
pub struct Survey {
    /// `None` if the sources are about one host with no name.
    pub fabric: Option<Fabric>,
    pub hosts: Vec<Host>,
    /// What was assumed or left out.
    pub notes: Vec<String>,
}

impl Survey {
    /// Takes the fabric and the hosts out of each source. `interfaces` are as for [`Host::keep_interfaces`].
    pub fn of(sources: &mut [Source], interfaces: &[String]) -> Result<Survey, String> {
        let mut notes =
            Vec::from_iter(sources.iter().flat_map(|it| it.notes.iter().map(|note| format!("{}: {note}", it.file))));
        let fabrics = Vec::from_iter(sources.iter_mut().filter_map(|source| source.fabric.take()));
        let mut hosts = gather(sources, &fabrics)?;
        hosts.iter_mut().for_each(|host| host.keep_interfaces(interfaces));
        let is_one_host = fabrics.is_empty() && hosts.iter().all(|host| host.name.is_none());
        let of_hosts = if is_one_host || hosts.is_empty() { None } else { Some(Fabric::of_hosts(&hosts, &mut notes)) };
        let fabric = fabrics.into_iter().chain(of_hosts).reduce(|all, other| all.merge(other, &mut notes));
        if fabric.as_ref().is_some_and(|fabric| fabric.levels.len() > MAX_LEVELS) {
            return Err(format!("together the sources have more than {MAX_LEVELS} levels"));
        }
        fabric.iter().for_each(|fabric| fabric.note_cut_domains(&mut notes));
        Ok(Survey { fabric, hosts, notes })
    }
}

/// Files that name no host are about one, unless two are of one format or there is a fabric to find it in. Then each is
/// about the host that it is named after, or its folder is.
fn gather(sources: &mut [Source], fabrics: &[Fabric]) -> Result<Vec<Host>, String> {
    let unnamed = Vec::from_iter(sources.iter().filter(|source| source.hosts.iter().any(|host| host.name.is_none())));
    fn stem(path: Option<&std::ffi::OsStr>) -> Option<Name> {
        Some(Name::from(path?.to_str()?.split('.').next()?))
    }
    let ways: [fn(&std::path::Path) -> Option<Name>; 3] =
        [|_| None, |path| stem(path.file_name()), |path| stem(path.parent()?.file_name())];
    let name = |way: usize, source: &Source| ways[way](std::path::Path::new(&*source.file));
    let has_others =
        !fabrics.is_empty() || sources.iter().flat_map(|source| &source.hosts).any(|host| host.name.is_some());
    let tells_apart = |&way: &usize| {
        let names =
            std::collections::BTreeSet::from_iter(unnamed.iter().map(|source| (name(way, source), source.format)));
        names.len() == unnamed.len()
            && names.iter().all(|(name, _)| way == 0 || name.as_ref().is_some_and(|it| !it.starts_with('<')))
    };
    let finders = Vec::from_iter(fabrics.iter().filter(|_| !unnamed.is_empty()).map(|it| Finder::of(&it.nodes)));
    let finds_nodes = |&way: &usize| {
        let mut names = unnamed.iter().filter_map(|source| name(way, source));
        names.any(|name| finders.iter().any(|finder| finder.find(&name).is_some()))
    };
    let mut possible = (usize::from(has_others && !unnamed.is_empty())..ways.len()).filter(tells_apart);
    let Some(way) = possible.clone().find(finds_nodes).or_else(|| possible.next()) else {
        let file = clipped(unnamed.first().map_or("", |source| &source.file));
        return Err(format!("nothing says which host {file} is about; give it as HOST={file}"));
    };
    let mut hosts = BTreeMap::<Option<Name>, Host>::new();
    for source in sources {
        for mut host in std::mem::take(&mut source.hosts) {
            host.name = host.name.or_else(|| name(way, source));
            hosts.entry(host.name.clone()).or_default().absorb(host);
        }
    }
    Ok(hosts.into_values().collect())
}

impl Fabric {
    /// The leaves that named hosts hang off, and their cliques.
    pub fn of_hosts<'a>(hosts: impl IntoIterator<Item = &'a Host>, notes: &mut Vec<String>) -> Fabric {
        let (mut wiring, mut ids, mut racked) = (Wiring::default(), BTreeMap::new(), Vec::new());
        for (host, name) in hosts.into_iter().filter_map(|host| Some((host, host.name.clone()?))) {
            let leaves = Vec::from_iter(host.neighbours.iter().map(|neighbour| {
                *ids.entry(&neighbour.switch).or_insert_with(|| {
                    wiring.switches.push(neighbour.switch.clone());
                    wiring.switches.len() as u32 - 1
                })
            }));
            let node = Node { cables: host.cables(), ..Node::new(name.clone(), Vec::new()) };
            wiring.hosts.extend((!leaves.is_empty()).then_some((node, leaves)));
            let (flaws, without_clique) = (host.flaws(), host.is_without_clique());
            racked.push(Node { flaws, without_clique, ..Node::new(name, vec![host.clique.clone()]) });
        }
        let common = wiring.unplug_common_switches();
        if !common.is_empty() {
            notes.push(format!(
                "switches that every group of hosts hangs off are taken for a management network, and left out: {}; \
                 --interface says which interfaces count",
                some_of(common)
            ));
        }
        let mut levels = vec![Level { is_nvlink: true, ..Level::named(RACK) }];
        if racked.iter().all(|node| node.path[0].is_none()) {
            levels.clear();
            racked.iter_mut().for_each(|node| node.path.clear());
        }
        let racks = Fabric::new(levels, racked);
        // With no links between switches there is one tier, which is never too many.
        match Some(wiring).filter(|wiring| !wiring.hosts.is_empty()).and_then(|it| it.into_fabric(notes).ok()) {
            Some(leaves) => leaves.merge(racks, notes),
            None => racks,
        }
    }
}
