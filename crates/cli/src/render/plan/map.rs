//! A map of the racks: a line for each domain of the narrowest level, and in it a mark for each GPU.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use closeranks_engine::{DomainView, Name, NodeView, Topology, World};
use unicode_width::UnicodeWidthStr;

use super::Key;
use crate::render::{BOLD, DIM, printable, width};
use crate::report::{State, Workload};

/// In a larger cluster, only the racks that the plan touches are drawn.
const RACKS_DRAWN: usize = 40;
/// A node with more GPUs gets one mark in all, and so do all nodes if a rack would take more lines than this.
const GPUS_DRAWN: u64 = 16;
const LINES_PER_RACK: usize = 3;

const FREE: Key = Key { letter: '.', style: DIM };
const OTHER: Key = Key { letter: '#', style: DIM };
const DOWN: Key = Key { letter: 'x', style: AnsiColor::Red.on_default() };
const SPARE: Key = Key { letter: '+', style: AnsiColor::Cyan.on_default() };
const PART_FREE: Key = Key { letter: ':', style: DIM };
const NO_GPUS: Key = Key { letter: '_', style: DIM };
const LEGEND: [(Key, &str); 6] = [
    (FREE, "free"),
    (SPARE, "spare"),
    (PART_FREE, "partly free"),
    (OTHER, "other work"),
    (DOWN, "down or cordoned"),
    (NO_GPUS, "no GPUs"),
];

struct Rack<'a> {
    /// The wider domains that it is in.
    heading: String,
    name: String,
    nodes: Vec<NodeView<'a>>,
}

/// For each node, the gangs on it and the GPUs of each of their pods.
type Tenants<'a> = HashMap<&'a str, Vec<(Key, u64, State)>>;

pub(super) fn draw(world: &World, default: Option<Name>, keyed: &[(&Workload, Option<Key>)], wide: bool) -> String {
    let used = keyed.iter().map(|(workload, _)| &workload.topology).find(|name| world.topology(name).is_some());
    let Some(name) = used.cloned().or(default) else { return String::new() };
    let Some((topology, root)) = world.topology(&name).zip(world.domains(&name)) else {
        return String::new();
    };
    let mut tenants = Tenants::new();
    for (workload, key) in keyed.iter().filter_map(|&(workload, key)| Some((workload, key?))) {
        for (node, member) in workload.members.iter().filter_map(|member| Some((member.node.as_deref()?, member))) {
            tenants.entry(node).or_default().push((key, member.accelerators, workload.state));
        }
    }

    let mut racks = Vec::new();
    collect(topology, root, &mut Vec::new(), &mut racks);
    let (all, is_large) = (racks.len(), racks.len() > RACKS_DRAWN || world.nodes().count() > 20 * RACKS_DRAWN);
    let is_touched =
        |view: &NodeView| tenants.get(&*view.node.name).is_some_and(|t| t.iter().any(|t| t.2 != State::Running));
    racks.retain(|rack| wide || !is_large || rack.nodes.iter().any(is_touched));

    let mut text = lines(&racks, &tenants, &world.spares(&name).into_iter().collect());
    if racks.len() < all {
        let _ = writeln!(
            text,
            "{DIM}Not drawn: {} of {all} racks, which the plan leaves alone; -o wide draws all.{DIM:#}",
            all - racks.len()
        );
    }
    text
}

/// Nodes that lack the narrowest label are drawn together, though they are not taken to be close.
fn collect<'a>(topology: &Topology, domain: DomainView<'a>, path: &mut Vec<String>, racks: &mut Vec<Rack<'a>>) {
    let name = domain.name().map(|name| printable(&format!("{} {name}", topology.level_name(domain.depth()))));
    if domain.depth() + 1 < topology.host_depth() {
        let above = path.len();
        path.extend(name);
        domain.children().for_each(|child| collect(topology, child, path, racks));
        return path.truncate(above);
    }
    let is_named = name.is_some();
    let nameless = || {
        if domain.depth() == 0 {
            "nodes".into()
        } else {
            printable(&format!("no {}", topology.level_name(domain.depth())))
        }
    };
    let (heading, name, nodes) =
        (path.join(" / "), name.unwrap_or_else(nameless), domain.children().filter_map(|host| host.node()));
    match racks.last_mut() {
        Some(last) if !is_named && last.name == name && last.heading == heading => last.nodes.extend(nodes),
        _ => racks.push(Rack { heading, name, nodes: nodes.collect() }),
    }
}

fn lines(racks: &[Rack], tenants: &Tenants, spares: &HashSet<Name>) -> String {
    let label = racks.iter().map(|rack| rack.name.width()).max().unwrap_or(0);
    let room = width().saturating_sub(label + 4).max(GPUS_DRAWN as usize + 1);
    let gpus = |view: &NodeView| view.node.allocatable.accelerators();
    let by_gpu = racks.iter().all(|rack| {
        rack.nodes.iter().all(|view| gpus(view) <= GPUS_DRAWN)
            && rack.nodes.iter().map(|view| gpus(view).max(1) as usize + 1).sum::<usize>() <= LINES_PER_RACK * room
    });

    let (mut text, mut heading, mut drawn) = (String::new(), "", [false; LEGEND.len()]);
    for rack in racks {
        if rack.heading != heading {
            heading = &rack.heading;
            let _ = writeln!(text, "{BOLD}{}{BOLD:#}", if heading.is_empty() { "elsewhere" } else { heading });
        }
        text += &format!("  {}{} ", rack.name, " ".repeat(label - rack.name.width()));
        let mut column = 0;
        for view in &rack.nodes {
            let here = tenants.get(&*view.node.name).map_or(&[][..], Vec::as_slice);
            let mut marks = if by_gpu { gpu_marks(view, here) } else { vec![node_mark(view, here)] };
            if spares.contains(&view.node.name) {
                marks.iter_mut().filter(|mark| **mark == FREE).for_each(|mark| *mark = SPARE);
            }
            if column + marks.len() > room {
                text += &format!("\n{}", " ".repeat(label + 3));
                column = 0;
            }
            if by_gpu || column == 0 {
                text.push(' ');
            }
            column += marks.len() + usize::from(by_gpu);
            for run in marks.chunk_by(|a, b| a == b) {
                text += &paint(run[0].style, &run[0].letter.to_string().repeat(run.len()));
                drawn.iter_mut().zip(LEGEND).for_each(|(drawn, (key, _))| *drawn |= key == run[0]);
            }
        }
        text.push('\n');
    }
    if !racks.is_empty() {
        let legend = LEGEND.iter().zip(drawn).filter(|(_, drawn)| *drawn);
        let legend: String = legend
            .map(|((key, meaning), _)| format!("   {} {meaning}", paint(key.style, &key.letter.to_string())))
            .collect();
        let unit = if by_gpu { "a GPU, and each group a node." } else { "a node." };
        let _ = writeln!(text, "{DIM}Each mark is {unit}{DIM:#}{legend}");
    }
    text
}

fn paint(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

/// Which GPU a pod gets is the kubelet's choice, so within a node the marks only count.
fn gpu_marks(view: &NodeView, here: &[(Key, u64, State)]) -> Vec<Key> {
    let all = view.node.allocatable.accelerators() as usize;
    if all == 0 {
        return vec![node_mark(view, here)];
    }
    let ours: Vec<_> =
        here.iter().flat_map(|&(key, gpus, _)| std::iter::repeat_n(key, gpus.min(GPUS_DRAWN) as usize)).collect();
    let mut marks = vec![OTHER; (all - view.free_accelerators() as usize).saturating_sub(ours.len())];
    marks.extend(ours);
    marks.resize(all, if view.node.is_in_service() { FREE } else { DOWN });
    marks
}

fn node_mark(view: &NodeView, here: &[(Key, u64, State)]) -> Key {
    match (
        here.iter().rev().max_by_key(|&&(_, gpus, state)| (state != State::Running, gpus)),
        view.node.allocatable.accelerators(),
    ) {
        (Some(&(key, ..)), _) => key,
        _ if !view.node.is_in_service() => DOWN,
        (_, 0) => NO_GPUS,
        (_, all) if view.free_accelerators() == all => FREE,
        _ if view.free_accelerators() == 0 => OTHER,
        _ => PART_FREE,
    }
}
