//! The placements that users name, on a cluster of regions, zones, racks and hosts.

use closeranks_cost::Placement;

/// Widest first. A placement's paths have an id for each of these but the cluster.
pub const LEVELS: [&str; 5] = ["cluster", "region", "zone", "rack", "host"];
const HOST: usize = 3;

/// The sizes of the hardware.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub node_gpus: u64,
    pub rack_nodes: u64,
}

/// From the best that a scheduler could do to the worst.
pub fn usual(gpus: u64, sizes: Sizes) -> Vec<String> {
    let mut names = vec!["packed".to_owned()];
    if gpus > 1 {
        let halves = format!("{}+{}", gpus.div_ceil(2), gpus / 2);
        names.extend((sizes.node_gpus > 1).then(|| if gpus <= sizes.node_gpus { halves } else { "half-nodes".into() }));
        names.extend(["racks", "zones", "regions"].map(String::from));
    }
    names
}

/// The placement that `text` names, and a title for it.
pub fn parse(text: &str, gpus: u64, sizes: Sizes) -> Result<(String, Placement), String> {
    let text = text.to_lowercase().replace(' ', "");
    let halves = [gpus.div_ceil(2), gpus / 2];
    if let Some(level) = text.strip_suffix('s').and_then(path_index) {
        return Ok((format!("across {text}"), lay_out(&halves, level, sizes)));
    }
    match text.as_str() {
        "packed" => {
            let title = if gpus <= sizes.node_gpus { "one node" } else { "packed" };
            return Ok((title.into(), lay_out(&[gpus], HOST, sizes)));
        }
        "half-nodes" => {
            let sizes = Sizes { node_gpus: sizes.node_gpus.div_ceil(2), ..sizes };
            return Ok(("half of each node".into(), lay_out(&[gpus], HOST, sizes)));
        }
        _ => {}
    }
    let (parts, level) = text.split_once('@').unwrap_or((&text, "host"));
    let parts = parts.split('+').map(|part| part.parse::<u32>().ok().filter(|gpus| *gpus > 0).map(u64::from));
    let (Some(parts), Some(index)) = (parts.collect::<Option<Vec<u64>>>(), path_index(level)) else {
        return Err(format!(
            "unknown placement {text:?}\nhint: use packed, half-nodes, racks, zones or regions, or GPUs in parts, such \
             as 6+2 or 120+8@rack"
        ));
    };
    let sum: u64 = parts.iter().sum();
    if sum != gpus {
        return Err(format!("the placement {text} has {sum} GPUs, but the job has {gpus}"));
    }
    let title = parts.iter().map(u64::to_string).collect::<Vec<_>>().join(" + ");
    Ok((if index == HOST { title } else { format!("{title} across {level}s") }, lay_out(&parts, index, sizes)))
}

fn path_index(level: &str) -> Option<usize> {
    LEVELS[1..].iter().position(|name| *name == level || (*name == "host" && level == "node"))
}

/// Packs each part into nodes and racks, and starts each in a new domain at `level` of the path.
fn lay_out(parts: &[u64], level: usize, sizes: Sizes) -> Placement {
    let mut placement = Placement::default();
    let mut path = [0; 4];
    let mut nodes_in_rack = 0;
    for &part in parts {
        let mut left = part;
        while left > 0 {
            if nodes_in_rack == sizes.rack_nodes {
                (path[HOST - 1], nodes_in_rack) = (path[HOST - 1] + 1, 0);
            }
            let gpus = left.min(sizes.node_gpus);
            placement.push(gpus as u32, &path);
            (path[HOST], nodes_in_rack, left) = (path[HOST] + 1, nodes_in_rack + 1, left - gpus);
        }
        path[level..].iter_mut().for_each(|id| *id += 1);
        if level < HOST {
            nodes_in_rack = 0;
        }
    }
    placement
}
